"""Which models a file can hold, and the ones that only wrap others."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

from surefit.certificate.drift import Profile
from surefit.certificate.views import Anatomy
from surefit.core.errors import InputError
from surefit.store import certificate, checks, encoder, parts, svm, tree
from surefit.store.parts import State
from surefit.svm import SRMSVC
from surefit.tables.encoder import TableEncoder
from surefit.tables.sparse import SparseEncoder
from surefit.tree import SRMTreeClassifier
from surefit.workflow.auto import AutoClassifier
from surefit.workflow.certified import CertifiedClassifier
from surefit.workflow.splitting import Blank


def encode(model: Any) -> State:
    for name, (kind, encode_kind, _) in _KINDS.items():
        if type(model) is kind:
            check_is_fitted(model)
            return {"type": name, **encode_kind(model)}
    raise InputError(
        f"A model file cannot hold a {type(model).__name__}: only surefit's own models, "
        "StandardScaler, and Pipelines of them. Use pickle or skops for the others."
    )


def decode(state: State) -> Any:
    return _KINDS[state["type"]][2](state)


def _decode_pipeline(state: State) -> Pipeline:
    steps = [(checks.typed(name, str, "step"), decode(step)) for name, step in state["steps"]]
    checks.expect(all(hasattr(step, "transform") for _, step in steps[:-1]), "pipeline")
    for (_, first), (_, second) in pairwise(steps):
        if isinstance(first, TableEncoder | SparseEncoder) and not isinstance(
            second, DummyClassifier
        ):
            outputs = (
                first.indices_
                if isinstance(first, SparseEncoder)
                else first.get_feature_names_out()
            )
            checks.expect(len(outputs) == second.n_features_in_, "columns")
    checks.expect(steps, "pipeline")
    return Pipeline(steps)


def _encode_scaler(scaler: StandardScaler) -> State:
    learnt = {name: getattr(scaler, f"{name}_") for name in ("mean", "scale", "var")}
    return parts.encode_estimator(scaler) | learnt


def _decode_scaler(state: State) -> StandardScaler:
    scaler = parts.decode_estimator(StandardScaler, state)
    width = scaler.n_features_in_
    for name in ("mean", "scale", "var"):
        value = state[name]
        setattr(
            scaler, f"{name}_", None if value is None else checks.array(value, "f", (width,), name)
        )
    return scaler


def _encode_constant(model: DummyClassifier) -> State:
    if len(model.classes_) > 1:
        raise InputError("A model file cannot hold a DummyClassifier. Use pickle or skops.")
    return {"classes": parts.encode_labels(model.classes_)}


def _decode_constant(state: State) -> DummyClassifier:
    return DummyClassifier(strategy="most_frequent").fit(
        [[0]], parts.decode_labels(state["classes"])
    )


def _encode_auto(model: AutoClassifier) -> State:
    return {
        "parameters": model.get_params(deep=False) | {"encoder": None},
        "comparison": model.comparison_,
        "estimator": encode(model.best_estimator_),
    }


def _decode_auto(state: State) -> AutoClassifier:
    model = AutoClassifier(**state["parameters"])
    model.best_estimator_ = checks.typed(decode(state["estimator"]), Pipeline, "pipeline")
    model.encoder = clone(model.best_estimator_[0])
    model.comparison_ = checks.records(state["comparison"], "comparison")
    for row in model.comparison_:
        checks.fields(row, "comparison", model=str, estimated_error=float, chosen=bool)
        checks.number(row["estimated_error"], "comparison", 0, 2)
    return model


def _encode_certified(model: CertifiedClassifier) -> State:
    parameters = model.get_params(deep=False) | {"random_state": model.certificate_.provenance.seed}
    del parameters["estimator"]
    return {
        "parameters": parameters,
        "origin": model._origin,
        "certificate": vars(model.certificate_),
        "classes": parts.encode_labels(model.classes_),
        "estimator": encode(model.estimator_),
        "footprint": parts.encode_footprint(model._footprint),
        "profile": model._profile and vars(model._profile),
    }


def _decode_certified(state: State) -> CertifiedClassifier:
    fitted = decode(state["estimator"])
    hides = isinstance(fitted, Pipeline) and isinstance(fitted[0], Blank)
    model = CertifiedClassifier(clone(fitted[1] if hides else fitted), **state["parameters"])
    model.estimator_, model.classes_ = fitted, parts.decode_labels(state["classes"])
    checks.expect(set(fitted.classes_) <= set(model.classes_), "labels")
    model.certificate_ = certificate.decode(state["certificate"])
    model._origin = certificate.decode_origin(state["origin"])
    model._footprint = parts.decode_footprint(state["footprint"])
    model._profile = state["profile"] and _decode_profile(state["profile"], Anatomy.of(fitted))
    return model


def _decode_profile(state: State, anatomy: Anatomy) -> Profile:
    profile = Profile(**state)
    size = len(anatomy.encoder._used_columns) + 1 if anatomy.encoder else None
    marks = checks.array(profile.landmarks, "f", (None,), "profile", finite=False)
    starts = checks.array(profile.starts, "i", (size,), "profile")
    checks.expect(
        starts[0] == 0 and starts[-1] == len(marks) and min(np.diff(starts)) >= 0, "profile"
    )
    counts = checks.array(profile.counts, "i", (len(marks) + len(starts) - 1,), "profile")
    checks.expect(
        0 <= counts.min() <= counts.max() <= checks.number(profile.rows, "profile", 1), "profile"
    )
    checks.number(profile.rows_per_group, "profile", 1, profile.rows)
    return profile


_KINDS: dict[str, tuple[type, Callable[[Any], State], Callable[[State], Any]]] = {
    "certified": (CertifiedClassifier, _encode_certified, _decode_certified),
    "svm": (SRMSVC, svm.encode, svm.decode),
    "auto": (AutoClassifier, _encode_auto, _decode_auto),
    "tree": (SRMTreeClassifier, tree.encode, tree.decode),
    "encoder": (TableEncoder, encoder.encode, encoder.decode),
    "sparse_encoder": (SparseEncoder, encoder.encode_sparse, encoder.decode_sparse),
    "scaler": (StandardScaler, _encode_scaler, _decode_scaler),
    "constant": (DummyClassifier, _encode_constant, _decode_constant),
    "pipeline": (
        Pipeline,
        lambda pipeline: {"steps": [[name, encode(step)] for name, step in pipeline.steps]},
        _decode_pipeline,
    ),
    "blank": (
        Blank,
        lambda blank: {"columns": blank.columns},
        lambda state: Blank(
            tuple(checks.typed(index, int, "column") for index in state["columns"])
        ),
    ),
}
