"""Whatever a span machine is given, as a coded table."""

from typing import Any

import narwhals as nw
import numpy as np
from scipy.sparse import issparse
from sklearn.utils.validation import validate_data

from surefit.data.dataset import Dataset, Feature
from surefit.data.encoder import TableEncoder
from surefit.data.frames import as_labels
from surefit.data.table import Table
from surefit.numerics.arrays import Floats, Indices
from surefit.numerics.errors import InputError

_CHECKS = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}


def learn_columns(model: Any, X: Any) -> Dataset:
    """Like `validate_data`, it notes the columns on the model, and any `encoder_` for them."""
    model.encoder_ = None
    vars(model).pop("feature_names_in_", None)
    if isinstance(X, Dataset):
        model.n_features_in_ = X.shape[1]
        return X
    is_frame = isinstance(nw.from_native(X, eager_only=True, pass_through=True), nw.DataFrame)
    named = is_frame or (isinstance(X, Table | dict) and not issparse(X))
    if not named and (issparse(X) or np.asarray(X).dtype.kind not in "OSU"):
        values = validate_data(model, X, **_CHECKS)
        return Dataset(values, tuple(Feature(f"x{k}") for k in range(values.shape[1])))
    model.encoder_ = TableEncoder(output="worded")
    table = model.encoder_.fit_transform(X)
    model.n_features_in_ = model.encoder_.n_features_in_
    if named:
        model.feature_names_in_ = np.array([c.name for c in model.encoder_.columns_], object)
    return table


def code_rows(model: Any, X: Any, features: tuple[Feature, ...]) -> Dataset:
    if isinstance(X, Dataset):
        if X.features != features:
            raise InputError("These rows were coded by another encoder than the model's own.")
        return X
    if model.encoder_:
        return model.encoder_.read(X)
    return Dataset(validate_data(model, X, reset=False, **_CHECKS), features)


def by_given_column(model: Any, values: Floats) -> Floats:
    """One value for each column in use becomes one for each column given."""
    if not model.encoder_:
        return values
    spread = np.zeros(model.n_features_in_)
    spread[[column.kind != "unused" for column in model.encoder_.columns_]] = values
    return spread


def group_codes(groups: Any, size: int) -> Indices | None:
    if groups is None:
        return None
    return np.unique(as_labels(groups, "groups", size), return_inverse=True)[1]
