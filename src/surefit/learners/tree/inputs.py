"""Arrays and data frames as the numbers that a tree splits: values, category codes and NaN."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import narwhals as nw
import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.utils.validation import check_array, validate_data

from surefit.data.dataset import UNSEEN, Dataset, Feature
from surefit.data.frames import check_order, untexted_names
from surefit.numerics.arrays import Array, Floats, Matrix, is_missing
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import listed, quoted
from surefit.numerics.parameters import is_number, is_whole

_CHECKS = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}
_UNDECLARED = nw.Object, nw.Unknown  # read in one of two ways, as the cells suggest
_MOST_CELLS_TO_FILL = 2**22  # a larger sparse matrix stays sparse


def learn_features(model: Any, X: Any, categorical: Any) -> Dataset:
    """Code a training table. Like `validate_data`, it notes the columns on the model."""
    if isinstance(X, Dataset):
        model.n_features_in_ = X.shape[1]
        vars(model).pop("feature_names_in_", None)
        return X
    model.untexted_names_ = untexted_names(X)
    if issparse(X) and categorical is not None:
        X = X.toarray()
    if categorical is None and _is_plain(X):
        return Dataset(_numbers(model, X, reset=True), tuple(map(Feature, _names(model))))

    columns = _columns(model, X, reset=True)
    names = _names(model)
    features, guessed = [Feature(name) for name in names], 0
    if (frame := _frame(X)) is not None:
        guessed = sum(dtype in _UNDECLARED for dtype in frame.schema.values())
        features = list(map(_feature, names, frame.schema.values(), columns))
    for index in _places(categorical, names):
        features[index] = Feature(names[index], "category")
    for index, cells in enumerate(columns):
        if features[index].kind == "category":
            levels = {cell for cell in cells.tolist() if not is_missing(cell)}
            ordered = sorted(levels, key=lambda level: (isinstance(level, str), level))
            features[index] = replace(features[index], levels=tuple(ordered))
    return Dataset(_code(columns, features), tuple(features), len(features) + guessed)


def code_rows(model: Any, X: Any, features: Sequence[Feature]) -> Matrix:
    if isinstance(X, Dataset):
        if X.features != tuple(features):
            raise InputError("These rows were coded by another encoder than the tree's own.")
        return X.values
    check_order(model.untexted_names_, X)
    if _is_plain(X) and all(feature.kind == "number" for feature in features):
        return _numbers(model, X, reset=False)
    return _code(_columns(model, X.toarray() if issparse(X) else X, reset=False), features)


def _frame(X: Any) -> Any:
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    return frame if isinstance(frame, nw.DataFrame) else None


def _is_plain(X: Any) -> bool:
    frame = _frame(X)
    return frame is None or all(t.is_integer() or t.is_float() for t in frame.schema.values())


def _numbers(model: Any, X: Any, reset: bool) -> Matrix:
    X = validate_data(model, X, reset=reset, accept_sparse="csr", **_CHECKS)
    if not issparse(X):
        return X
    if X.shape[0] * X.shape[1] <= _MOST_CELLS_TO_FILL:
        return X.toarray()
    X = csr_array(X, copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    return X


def _feature(name: str, dtype: Any, cells: Array) -> Feature:
    """By its declared type or, where that says nothing, by its cells'."""
    if dtype.is_numeric():
        return Feature(name)
    if dtype in (nw.Date, nw.Datetime, nw.Time):
        return Feature(name, "date", unit="UTC" if getattr(dtype, "time_zone", None) else "")
    if dtype == nw.Duration:
        return Feature(name, unit="s")
    if dtype in _UNDECLARED:
        known = [cell for cell in cells.tolist() if not is_missing(cell)]
        if known and all(is_number(cell) or isinstance(cell, Decimal) for cell in known):
            if dtype == nw.Unknown or not all(map(is_whole, known)):  # whole objects are codes
                return Feature(name)
        elif known and all(isinstance(cell, timedelta) for cell in known):
            return Feature(name, unit="s")
        elif known and all(isinstance(c, date | time) or hasattr(c, "start_time") for c in known):
            return Feature(name, "date", unit="UTC" if getattr(known[0], "tzinfo", None) else "")
    return Feature(name, "category")


def _number(cell: Any) -> Any:
    """Seconds for a duration, a time of day or a moment; a period counts by its start."""
    cell = getattr(cell, "start_time", cell)
    if is_missing(cell):
        return np.nan
    if isinstance(cell, time):
        cell = datetime.combine(date(1970, 1, 1), cell)
    if isinstance(cell, date):
        cell = cell if isinstance(cell, datetime) else datetime.combine(cell, time())
        return cell.replace(tzinfo=cell.tzinfo or UTC).timestamp()
    return cell.total_seconds() if isinstance(cell, timedelta) else cell


def _names(model: Any) -> list[str]:
    return list(getattr(model, "feature_names_in_", (f"x{i}" for i in range(model.n_features_in_))))


def _places(categorical: Any, names: list[str]) -> list[int]:
    given = [] if categorical is None else np.atleast_1d(np.array(categorical, object)).tolist()
    if len(given) == len(names) and all(isinstance(entry, bool | np.bool_) for entry in given):
        return [index for index, flag in enumerate(given) if flag]
    places = {key: index for index, name in enumerate(names) for key in (index, name)}
    if unknown := [entry for entry in given if entry not in places]:
        raise InputError(
            f"categorical_features names {listed(unknown)}, but the columns are {listed(names)}."
        )
    return [places[entry] for entry in given]


def _columns(model: Any, X: Any, reset: bool) -> list[Array]:
    if (frame := _frame(X)) is None:
        X = check_array(
            np.array(X, object) if isinstance(X, list) else X, dtype=None, ensure_all_finite=False
        )
    validate_data(model, X, reset=reset, skip_check_array=True)
    if frame is None:
        return list(X.T)
    return [
        series.to_numpy()
        if series.dtype.is_numeric() or series.dtype in (nw.Date, nw.Datetime, nw.Duration)
        else np.array(series.to_list(), object)
        for series in frame.iter_columns()
    ]


def _as_numbers(cells: Array, kind: str) -> Any:
    if kind == "date" and (cells.dtype.kind != "O" or any(isinstance(c, str) for c in cells)):
        cells = cells.astype("datetime64[us]") - np.datetime64(0, "s")
    if cells.dtype.kind == "m":
        return cells / np.timedelta64(1, "s")
    return list(map(_number, cells)) if cells.dtype.kind == "O" else cells


def _code(columns: Sequence[Array], features: Sequence[Feature]) -> Floats:
    values = np.empty((len(columns[0]), len(columns)))
    for index, (cells, feature) in enumerate(zip(columns, features, strict=True)):
        if feature.kind == "category":
            codes: dict[Any, float] = {level: code for code, level in enumerate(feature.levels)}
            for cell in set(listing := cells.tolist()) - set(codes):
                codes[cell] = np.nan if is_missing(cell) else UNSEEN
            values[:, index] = [codes[cell] for cell in listing]
            continue
        try:
            values[:, index] = _as_numbers(cells, feature.kind)
        except (ValueError, TypeError) as error:
            raise InputError(
                f"Column {quoted(feature.name)} must hold a {feature.kind} in each row ({error}). "
                "If it holds categories, name it in categorical_features."
            ) from None
    return check_array(values, **_CHECKS)
