# The public names. lazy-loader reads this file, and imports each on first use.

from . import bounds as bounds
from . import lab as lab
from .api.audit import audit as audit
from .api.certified import CertifiedClassifier as CertifiedClassifier
from .api.certified import CertifiedRegressor as CertifiedRegressor
from .api.certify import calibrate as calibrate
from .api.certify import certify as certify
from .api.certify import certify_predictions as certify_predictions
from .api.explain import diagnose as diagnose
from .api.explain import explain as explain
from .api.files import load as load
from .api.files import save as save
from .api.files import write_report as write_report
from .api.monitor import monitor as monitor
from .api.search import SRMSearch as SRMSearch
from .data.encoder import TableEncoder as TableEncoder
from .export.files import to_onnx as to_onnx
from .export.sql import to_sql as to_sql
from .learners.auto import AutoClassifier as AutoClassifier
from .learners.auto import AutoRegressor as AutoRegressor
from .learners.span.estimators import SpanClassifier as SpanClassifier
from .learners.span.estimators import SpanRegressor as SpanRegressor
from .learners.svm.estimator import SRMSVC as SRMSVC
from .learners.tree.estimator import SRMTreeClassifier as SRMTreeClassifier
from .risk.certificate import Certificate as Certificate
from .risk.fixed_goals import Budget as Budget
from .risk.fixed_goals import Profit as Profit
from .risk.goals import Coverage as Coverage
from .risk.goals import MaxError as MaxError
from .risk.goals import Precision as Precision
from .risk.goals import Recall as Recall
from .risk.planning import plan as plan

__version__: str
