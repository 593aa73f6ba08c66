"""A model taken apart for export. What no export could follow is refused here."""

import json
import warnings
from dataclasses import dataclass
from typing import Any, Self

from sklearn.dummy import DummyClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

from surefit.certificate.views import Anatomy, Wrapper
from surefit.data.columns import Column
from surefit.data.dataset import Feature
from surefit.data.encoder import TableEncoder
from surefit.data.sparse import SparseEncoder
from surefit.data.steps import HideColumns
from surefit.learners.base import Learner
from surefit.learners.span.estimators import SpanClassifier, SpanRegressor
from surefit.learners.span.texts import TextMachine
from surefit.learners.svm.estimator import SRMSVC
from surefit.learners.svm.kernels import KERNELS
from surefit.learners.tree.estimator import SRMTreeClassifier
from surefit.numerics.errors import DataWarning, InputError
from surefit.numerics.formatting import listed, quoted
from surefit.risk.certificate import Certificate


@dataclass(frozen=True)
class Parts:
    features: list[Feature]  # the raw columns, as `encoder` or else the first step takes them
    encoder: TableEncoder | None
    steps: list[Any]  # those that follow it
    predictor: Any  # None for a model that knows one class
    learnt: list[Any]  # the predictor's classes
    certificate: Certificate | None

    @classmethod
    def of(cls, model: Any) -> Self:
        if isinstance(model, Wrapper | Learner):
            check_is_fitted(model)
        anatomy = Anatomy.of(model)
        steps, learner, encoder = list(anatomy.steps), anatomy.learner, None
        while (
            len(steps) > 1
            and isinstance(steps[0], HideColumns)
            and isinstance(steps[1], TableEncoder)
        ):
            del steps[0]  # the encoder found those columns constant, and left them out
        if steps and isinstance(steps[0], TableEncoder):
            encoder = steps.pop(0)
        _require_ours(steps, learner)
        check_is_fitted(learner)
        predictor = None if isinstance(learner, DummyClassifier) else learner.predictor_
        features = _features(encoder, steps, learner)
        if isinstance(learner, SpanClassifier | SpanRegressor) and isinstance(
            learner.predictor_.machine, TextMachine
        ):
            texts = listed(feature.name for feature in features if feature.kind == "text")
            raise InputError(
                f"The model reads the free text in {texts}, which an export cannot. Use surefit "
                "predict, or fit again with --categorical or --ignore for those columns."
            )
        learnt = [] if isinstance(learner, SpanRegressor) else learner.classes_.tolist()
        return cls(features, encoder, steps, predictor, learnt, anatomy.certificate)

    @property
    def missing(self) -> list[str]:
        return list(self.encoder.missing) if self.encoder else []

    def record(self) -> str:
        """The certificate as JSON, in ASCII and on one line."""
        return json.dumps(self.certificate and self.certificate.to_dict(), allow_nan=False)


def name_of(feature: Feature) -> str:
    """As the training file spelled it."""
    return (feature.header if isinstance(feature, Column) else None) or feature.name


def unlike(name: str, inputs: list[str]) -> str:
    """An output's name, which must be no input's."""
    free = name
    while free in inputs:
        free = f"output_{free}"
    if free != name:
        message = f"A column is called {quoted(name)}, so that output is called {quoted(free)}."
        warnings.warn(message, DataWarning, stacklevel=4)
    return free


def _require_ours(steps: list[Any], learner: Any) -> None:
    ours = SpanClassifier | SpanRegressor | SRMSVC | SRMTreeClassifier
    constant = isinstance(learner, DummyClassifier) and len(learner.classes_) == 1
    strange = [s for s in steps if not isinstance(s, HideColumns | StandardScaler | SparseEncoder)]
    if strange := strange + [learner] * (not (isinstance(learner, ours) or constant)):
        raise InputError(
            f"This model holds a {type(strange[0]).__name__}. An export can follow only surefit's "
            "own models, behind a TableEncoder or a StandardScaler."
        )
    if isinstance(learner, SRMSVC) and learner.kernel not in KERNELS:
        raise InputError(f"An export cannot compute your own kernel. Use one of {listed(KERNELS)}.")


def _features(encoder: TableEncoder | None, steps: list[Any], learner: Any) -> list[Feature]:
    first = next(part for part in [*steps, learner] if not isinstance(part, HideColumns))
    own = list(learner.predictor_.features) if isinstance(learner, SRMTreeClassifier) else []
    if own and first is learner and not encoder:
        return own
    if any(f.kind == "category" for f in own) and not (encoder and encoder.output != "scaled"):
        raise InputError(
            "This tree takes scaled numbers for categories, which an export cannot follow. Give it "
            "the raw table, or TableEncoder(output='coded')."
        )
    if encoder:
        return [block.column for block in encoder.blocks_]
    if isinstance(first, SparseEncoder):
        return [Feature(str(name)) for name in first.names_ or first.indices_]
    names = getattr(first, "feature_names_in_", [f"x{i}" for i in range(first.n_features_in_)])
    return [Feature(name) for name in names]
