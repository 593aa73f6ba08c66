"""Objects as plain data and back. Only `Saved` classes, and a few of scikit-learn's, are built."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import pairwise
from types import UnionType
from typing import Any, Union, get_args, get_origin, is_typeddict

import msgspec
import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

from surefit.data.encoder import TableEncoder
from surefit.data.sparse import SparseEncoder
from surefit.learners.base import ConstantClassifier
from surefit.model.external import ExternalModel
from surefit.numerics.arrays import Array, Floats, Indices, Matrix
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import quoted
from surefit.numerics.saved import SAVED_TYPES, Saved, expect, expect_array, saved_hints
from surefit.risk.statements import Label

TYPE = "$type"
_SCALER = {
    "n_features_in_": int,
    "feature_names_in_": Array,
    "mean_": Any,
    "scale_": Any,
    "var_": Any,
}


def encode(value: Any, whole: bool = False) -> Any:
    """With `whole`, it is what the user asked to save, and so must be a fitted model."""
    if whole and isinstance(value, BaseEstimator):
        check_is_fitted(value)
    kind = type(value)
    if kind is Pipeline:
        return {
            TYPE: "Pipeline",
            "steps": [[name, encode(step, True)] for name, step in value.steps],
        }
    if kind is StandardScaler:
        state = {name: vars(value)[name] for name in _SCALER if name in vars(value)}
        return {TYPE: "StandardScaler", "parameters": value.get_params(), **encode(state)}
    if isinstance(value, Saved) and not isinstance(value, ExternalModel):
        parameters = {} if (given := value.saved_parameters()) is None else {"parameters": given}
        return {TYPE: kind.__name__, **encode(parameters | value.saved_state())}
    if whole or hasattr(value, "predict") or hasattr(value, "transform"):
        raise InputError(
            f"A model file cannot hold a {kind.__name__}: only surefit's own models, "
            "StandardScaler, and Pipelines of them. Use pickle or skops for the others."
        )
    if callable(value):
        raise InputError(
            "A model file cannot hold a function, such as a kernel. Use pickle or skops."
        )
    if issparse(value):
        parts = {"values": value.data, "columns": value.indices, "starts": value.indptr}
        return {TYPE: "sparse", "width": value.shape[1], **parts}
    if isinstance(value, np.ndarray) and value.dtype.kind in "OU":
        return {TYPE: "labels", "values": value.tolist(), "as_objects": value.dtype.kind == "O"}
    if isinstance(value, Mapping):
        if TYPE in value:
            raise InputError(f"A model file cannot hold the label {quoted(TYPE)}. Rename it.")
        return {key: encode(entry) for key, entry in value.items()}
    return [encode(entry) for entry in value] if isinstance(value, list | tuple) else value


def decode(value: Any, whole: bool = False) -> Any:
    if isinstance(value, list):
        return [decode(entry) for entry in value]
    if not isinstance(value, dict):
        expect(not whole, "model")
        return value
    state = {key: decode(entry) for key, entry in value.items()}
    if (name := state.pop(TYPE, None)) is None:
        expect(not whole, "model")
        return state
    return _BUILDERS[name](**state) if name in _BUILDERS else _built(SAVED_TYPES[name], state)


def _built(kind: Any, state: dict[str, Any], hints: Mapping[str, Any] | None = None) -> Any:
    parameters, hints = state.pop("parameters", None), hints or saved_hints(kind)
    state = {name: _conformed(value, hints[name]) for name, value in state.items()}
    if issubclass(kind, BaseEstimator):
        built = kind(**parameters)
        vars(built).update(state)
        optional = ("feature_names_in_", "n_iter_")
        expect(all(hasattr(built, name) or name in optional for name in hints), "attributes")
    else:
        built = kind(**state)
    if isinstance(built, Saved):
        built.check()
    return built


def _conformed(value: Any, hint: Any) -> Any:
    """The value as the annotation has it. msgspec checks whatever is plain data."""
    origin, parts = get_origin(hint), get_args(hint)
    if hint is Any:
        return value
    if origin in (Union, UnionType):
        for part in parts:
            with suppress(ValueError):
                return _conformed(value, part)
        raise ValueError(f"a {type(value).__name__} is out of place")
    if origin in (tuple, list) and (origin is list or parts[-1] is ...):
        expect(isinstance(value, list), "list")
        return origin(_conformed(entry, parts[0]) for entry in value)
    if hint in (Array, Floats, Indices):
        kinds = "f" if hint == Floats else "i" if hint == Indices else "fiubOU"
        expect(isinstance(value, np.ndarray) and value.dtype.kind in kinds, "array")
        return value
    if isinstance(hint, type) and not is_typeddict(hint) and hint is not float:
        expect(isinstance(value, hint) and (hint is not int or type(value) is int), hint.__name__)
        return value
    return msgspec.convert(value, hint)


def _pipeline(steps: list[Any]) -> Pipeline:
    pipeline = Pipeline([(msgspec.convert(name, str), step) for name, step in steps])
    for (_, first), (_, second) in pairwise(steps):
        expect(isinstance(first, TransformerMixin), "pipeline")
        if (
            isinstance(first, TableEncoder | SparseEncoder)
            and type(second) is not ConstantClassifier
        ):
            outputs = first.sources() if isinstance(first, TableEncoder) else first.indices_
            expect(len(outputs) == second.n_features_in_, "columns")
    expect(isinstance(steps[-1][1], BaseEstimator), "pipeline")
    return pipeline


def _scaler(**state: Any) -> StandardScaler:
    scaler = _built(StandardScaler, state, _SCALER)
    for values in (scaler.mean_, scaler.scale_, scaler.var_):
        if values is not None:
            expect_array(values, "f", (scaler.n_features_in_,), "scales")
    return scaler


def _sparse(width: int, values: Array, columns: Indices, starts: Indices) -> Matrix:
    expect_array(columns, "i", expect_array(values, "f", (None,), "vectors").shape, "vectors")
    matrix = csr_array(
        (values, columns, expect_array(starts, "i", (None,), "vectors")), (len(starts) - 1, width)
    )
    matrix.check_format(full_check=True)
    return matrix


def _labels(values: list[Any], as_objects: bool) -> Array:
    return np.array(msgspec.convert(values, list[Label]), object if as_objects else None)


_BUILDERS: dict[str, Callable[..., Any]] = {
    "Pipeline": _pipeline,
    "StandardScaler": _scaler,
    "sparse": _sparse,
    "labels": _labels,
}
