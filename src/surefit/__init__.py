"""Models that tune themselves and say how sure you can be."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from surefit import bounds as bounds
    from surefit.certificate import Certificate as Certificate
    from surefit.certificate import certify as certify
    from surefit.certificate import certify_predictions as certify_predictions
    from surefit.certificate.goals import Coverage as Coverage
    from surefit.certificate.goals import MaxError as MaxError
    from surefit.certificate.goals import Precision as Precision
    from surefit.certificate.goals import Recall as Recall
    from surefit.certificate.planning import plan as plan
    from surefit.data.encoder import TableEncoder as TableEncoder
    from surefit.export.files import to_onnx as to_onnx
    from surefit.learners.span import SpanClassifier as SpanClassifier
    from surefit.learners.span import SpanRegressor as SpanRegressor
    from surefit.learners.svm import SRMSVC as SRMSVC
    from surefit.learners.tree import SRMTreeClassifier as SRMTreeClassifier
    from surefit.store import load as load
    from surefit.store import save as save
    from surefit.workflow.audit import audit as audit
    from surefit.workflow.auto import AutoClassifier as AutoClassifier
    from surefit.workflow.calibrating import calibrate as calibrate
    from surefit.workflow.certified import CertifiedClassifier as CertifiedClassifier
    from surefit.workflow.certified_regressor import CertifiedRegressor as CertifiedRegressor
    from surefit.workflow.explaining import explain as explain
    from surefit.workflow.foreign import diagnose as diagnose
    from surefit.workflow.monitoring import monitor as monitor
    from surefit.workflow.search import SRMSearch as SRMSearch

__version__ = "0.1.0"

# Imported on first use, so that `import surefit` and `surefit --help` stay quick.
_HOMES = {
    "Certificate": "certificate",
    "CertifiedClassifier": "workflow.certified",
    "CertifiedRegressor": "workflow.certified_regressor",
    "SRMSVC": "learners.svm",
    "SpanClassifier": "learners.span",
    "SpanRegressor": "learners.span",
    "SRMSearch": "workflow.search",
    "audit": "workflow.audit",
    "diagnose": "workflow.foreign",
    "explain": "workflow.explaining",
    "monitor": "workflow.monitoring",
    "plan": "certificate.planning",
    "SRMTreeClassifier": "learners.tree",
    "AutoClassifier": "workflow.auto",
    "TableEncoder": "data.encoder",
    "certify": "certificate",
    "certify_predictions": "certificate",
    **dict.fromkeys(("Recall", "Precision", "MaxError", "Coverage"), "certificate.goals"),
    "calibrate": "workflow.calibrating",
    "to_onnx": "export.files",
    "load": "store",
    "save": "store",
}
_MODULES = ("bounds", "lab")
__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"surefit.{name}")
    if name in _HOMES:
        return getattr(import_module(f"surefit.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'surefit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
