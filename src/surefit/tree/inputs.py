"""Arrays and data frames as the numbers that a tree splits: values, category codes and NaN."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np
from sklearn.utils.validation import check_array, validate_data

from surefit.core.data import UNSEEN, Array, CodedTable, Feature, Floats, is_missing
from surefit.core.errors import InputError
from surefit.core.words import listed, quoted

_CHECKS = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}


def learn_features(model: Any, X: Any, categorical: Any) -> CodedTable:
    """Code a training table. Like `validate_data`, it notes the columns on the model."""
    if isinstance(X, CodedTable):
        model.n_features_in_ = X.shape[1]
        vars(model).pop("feature_names_in_", None)
        return X
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    kinds = [_kind(t) for t in frame.schema.values()] if isinstance(frame, nw.DataFrame) else []
    if categorical is None and set(kinds) <= {"number"}:
        values = validate_data(model, X, **_CHECKS)
        return CodedTable(values, tuple(map(Feature, _names(model))))

    columns = _columns(model, X, reset=True)
    names = _names(model)
    kinds = kinds or ["number"] * len(names)
    for index in _places(categorical, names):
        kinds[index] = "category"
    features = [Feature(name, kind) for name, kind in zip(names, kinds, strict=True)]
    for index, cells in enumerate(columns):
        if kinds[index] == "category":
            levels = {cell for cell in cells.tolist() if not is_missing(cell)}
            ordered = sorted(levels, key=lambda level: (isinstance(level, str), level))
            features[index] = replace(features[index], levels=tuple(ordered))
    return CodedTable(_code(columns, features), tuple(features))


def code_rows(model: Any, X: Any, features: Sequence[Feature]) -> Floats:
    if isinstance(X, CodedTable):
        if X.features != tuple(features):
            raise InputError("These rows were coded by another encoder than the tree's own.")
        return X.values
    if all(feature.kind == "number" for feature in features):
        return validate_data(model, X, reset=False, **_CHECKS)
    return _code(_columns(model, X, reset=False), features)


def _kind(dtype: Any) -> str:
    if dtype.is_numeric():
        return "number"
    return "date" if dtype in (nw.Date, nw.Datetime) else "category"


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
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        X = check_array(
            np.array(X, object) if isinstance(X, list) else X, dtype=None, ensure_all_finite=False
        )
    validate_data(model, X, reset=reset, skip_check_array=True)
    if not isinstance(frame, nw.DataFrame):
        return list(X.T)
    return [
        np.array(series.to_list(), object)
        if _kind(series.dtype) == "category"
        else series.to_numpy()
        for series in frame.iter_columns()
    ]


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
            if feature.kind == "date":
                since = cells.astype("datetime64[us]") - np.datetime64(0, "s")
                values[:, index] = since / np.timedelta64(1, "s")
            elif cells.dtype.kind == "O":
                values[:, index] = [np.nan if is_missing(cell) else cell for cell in cells]
            else:
                values[:, index] = cells
        except (ValueError, TypeError) as error:
            raise InputError(
                f"Column {quoted(feature.name)} must hold a {feature.kind} in each row ({error}). "
                "If it holds categories, name it in categorical_features."
            ) from None
    return check_array(values, **_CHECKS)
