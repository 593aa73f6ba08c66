"""Objects as plain data, and the way back for the few of scikit-learn's that a file may hold."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

from surefit.data.encoder import TableEncoder
from surefit.data.sparse_encoder import SparseEncoder
from surefit.learners.base import ConstantClassifier
from surefit.model.external import ExternalModel
from surefit.numerics.arrays import Array, is_sparse
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import quoted
from surefit.numerics.saved import Saved, expect, expect_array
from surefit.store.decoding import BUILDERS, TYPE, built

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
    if is_sparse(value):
        parts = {"values": value.data, "columns": value.indices, "starts": value.indptr}
        return {TYPE: "sparse", "width": value.shape[1], **parts}
    if isinstance(value, np.ndarray) and value.dtype.kind in "OU":
        return {TYPE: "labels", "values": value.tolist(), "as_objects": value.dtype.kind == "O"}
    if isinstance(value, Mapping):
        if TYPE in value:
            raise InputError(f"A model file cannot hold the label {quoted(TYPE)}. Rename it.")
        return {key: encode(entry) for key, entry in value.items()}
    return [encode(entry) for entry in value] if isinstance(value, list | tuple) else value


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
    scaler = built(StandardScaler, state, _SCALER)
    for values in (scaler.mean_, scaler.scale_, scaler.var_):
        if values is not None:
            expect_array(values, "f", (scaler.n_features_in_,), "scales")
    return scaler


BUILDERS.update(Pipeline=_pipeline, StandardScaler=_scaler)
