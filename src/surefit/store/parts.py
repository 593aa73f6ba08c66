"""What several kinds of model share in a file: parameters, labels, column names, footprints."""

from typing import Any

import numpy as np

from surefit.certificate.repeats import Footprint
from surefit.core.data import Array
from surefit.store import checks

State = dict[str, Any]


def encode_labels(labels: Array) -> State:
    return {"values": labels.tolist(), "as_objects": labels.dtype.kind == "O"}


def decode_labels(state: State) -> Array:
    values = checks.typed(state["values"], list, "labels")
    checks.expect(values and all(isinstance(v, str | int | float) for v in values), "labels")
    checks.expect(values == sorted(set(values)), "labels")
    return np.array(values, dtype=object if state["as_objects"] else None)


def encode_footprint(footprint: Footprint) -> State:
    return {name: np.sort(keys) for name, keys in vars(footprint).items()}


def decode_footprint(state: State) -> Footprint:
    kinds = {"keys": "u", "held_out_keys": "u", "group_keys": "f"}
    return Footprint(
        *(checks.array(state[name], kind, (None,), name) for name, kind in kinds.items())
    )


def encode_estimator(model: Any) -> State:
    names = getattr(model, "feature_names_in_", None)
    return {
        "parameters": model.get_params(deep=False),
        "n_features": model.n_features_in_,
        "feature_names": None if names is None else list(names),
    }


def decode_estimator(kind: Any, state: State) -> Any:
    model = kind(**state["parameters"])
    model.n_features_in_ = checks.typed(state["n_features"], int, "column count")
    if state["feature_names"] is not None:
        model.feature_names_in_ = np.array(checks.texts(state["feature_names"], "names"), object)
    return model


def encode_classifier(model: Any) -> State:
    return encode_estimator(model) | {
        "classes": encode_labels(model.classes_),
        "footprint": encode_footprint(model._footprint),
    }


def decode_classifier(kind: Any, state: State) -> Any:
    model = decode_estimator(kind, state)
    model.classes_ = decode_labels(state["classes"])
    model._footprint = decode_footprint(state["footprint"])
    return model
