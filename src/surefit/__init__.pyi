# The public names. lazy-loader reads this file, and imports each on first use.

from . import bounds as bounds
from . import lab as lab
from .certificate import Certificate as Certificate
from .certificate import certify as certify
from .certificate import certify_predictions as certify_predictions
from .certificate.goals import Coverage as Coverage
from .certificate.goals import MaxError as MaxError
from .certificate.goals import Precision as Precision
from .certificate.goals import Recall as Recall
from .certificate.planning import plan as plan
from .data.encoder import TableEncoder as TableEncoder
from .export.files import to_onnx as to_onnx
from .learners.span import SpanClassifier as SpanClassifier
from .learners.span import SpanRegressor as SpanRegressor
from .learners.svm import SRMSVC as SRMSVC
from .learners.tree import SRMTreeClassifier as SRMTreeClassifier
from .store import load as load
from .store import save as save
from .workflow.audit import audit as audit
from .workflow.auto import AutoClassifier as AutoClassifier
from .workflow.calibrating import calibrate as calibrate
from .workflow.certified import CertifiedClassifier as CertifiedClassifier
from .workflow.certified_regressor import CertifiedRegressor as CertifiedRegressor
from .workflow.explaining import explain as explain
from .workflow.foreign import diagnose as diagnose
from .workflow.monitoring import monitor as monitor
from .workflow.search import SRMSearch as SRMSearch

__version__: str
