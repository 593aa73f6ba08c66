"""X, y and weights as Python hands them over: checked, and as numbers with nothing learnt."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

import narwhals as nw
import numpy as np
import pyarrow as pa

from surefit.data.dataset import Dataset, Feature
from surefit.data.duplicates import comparable
from surefit.data.pairing import require_same_order
from surefit.data.table import Table, as_table, named_cells
from surefit.numerics.arrays import (
    Array,
    Floats,
    Indices,
    first_rows,
    is_missing,
    is_sparse,
    numbered,
)
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import listed


def text_code(text: Any) -> float:
    """A number that stands for a text in any table and any process."""
    raw = str(text).encode(errors="replace")
    return float(int.from_bytes(hashlib.blake2b(raw, digest_size=5).digest(), "little"))


def text_codes(values: Array) -> Floats:
    texts = values.tolist()
    codes = {text: text_code(text) for text in dict.fromkeys(map(str, texts))}
    return np.array([codes[str(text)] for text in texts], dtype=np.float64)


def as_coded(X: Any, like: Sequence[Feature] = ()) -> Dataset | None:
    """Any table as numbers, or None if X is no table. `like` holds another table's columns."""
    if isinstance(X, Dataset):
        return X
    if hasattr(X, "tocsr"):
        return Dataset(comparable(X), (Feature("hash"), Feature("hash")))
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        named = {str(series.name): _as_array(series) for series in frame.iter_columns()}
    else:
        try:
            array = np.asarray(X)
        except (ValueError, TypeError):
            return None
        if array.ndim == 0 or array.size == 0:
            return None
        array = array.reshape(len(array), -1)
        if array.dtype.kind in "fiub":
            features = tuple(Feature(f"x{index}") for index in range(array.shape[1]))
            return Dataset(array.astype(np.float64, copy=False), features)
        named = {f"x{index}": values for index, values in enumerate(array.T)}
    if like and all(feature.name in named for feature in like):
        named = {feature.name: named[feature.name] for feature in like}
    texts = {name for name, f in zip(named, like, strict=False) if f.kind == "category"}
    coded = [_as_numbers(name, values, name in texts) for name, values in named.items()]
    return Dataset(np.array([values for _, values in coded]).T, tuple(f for f, _ in coded))


def _as_array(series: Any) -> Array:
    is_huge = series.dtype in (nw.Int128, nw.UInt128)  # NumPy has no such type
    return (series.cast(nw.Float64) if is_huge else series).to_numpy()


def _as_numbers(name: str, values: Array, is_text: bool) -> tuple[Feature, Floats]:
    if not is_text:
        with suppress(ValueError, TypeError):
            return Feature(name), values.astype(np.float64)
    return Feature(name, "category"), text_codes(values)


def targets_for(X: Any, y: Any) -> Any:
    """y, with boxed numbers and booleans unboxed, and durations in seconds."""
    require_same_order({"X": X, "y": y})
    if y is None or is_sparse(y) or not (hasattr(y, "__array__") or isinstance(y, list)):
        return y
    cells = np.asarray(y)
    kinds = set(map(type, cells.ravel())) if cells.dtype == "O" else set()
    if kinds and all(issubclass(kind, timedelta) for kind in kinds):
        cells = cells.astype("m8[us]")
    if cells.dtype.kind == "m":
        return cells / np.timedelta64(1, "s")
    if kinds and all(issubclass(kind, int | float | np.number | np.bool_) for kind in kinds):
        return np.array(cells.tolist())
    return y


def non_text_names(X: Any) -> list[str] | None:
    """A data frame's names if they are numbers or tuples, whose order scikit-learn ignores."""
    names = list(getattr(X, "columns", ())) if hasattr(X, "iloc") else []
    return None if all(isinstance(name, str) for name in names) else list(map(str, names))


def check_order(trained: list[str] | None, X: Any) -> None:
    given = non_text_names(X)
    if not trained or not given:
        return
    moved = any(new != old and new in trained for new, old in zip(given, trained, strict=False))
    unnamed = trained == [str(place) for place in range(len(trained))]  # pandas made them up
    if moved and (sorted(given) == sorted(trained) or not unnamed):
        raise InputError(
            f"The columns are {listed(given)}, but in training they were {listed(trained)}. "
            "Give the same columns in the same order."
        )


def as_labels(values: Any, name: str, n_rows: int | None = None) -> Array:
    """One label for each row, none of them missing."""
    labels = np.asarray(values)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1 or len(labels) == 0:
        raise InputError(
            f"{name} must hold one value for each row, but its shape is {labels.shape}."
        )
    if n_rows is not None and len(labels) != n_rows:
        raise InputError(f"{name} has {len(labels):,} values, but there are {n_rows:,} rows.")
    gaps = labels.dtype.kind == "f" and np.isnan(labels).any()
    if gaps or (labels.dtype.kind == "O" and any(map(is_missing, set(labels.tolist())))):
        raise InputError(f"{name} has missing values. Fill them in, or drop those rows.")
    return labels


def number(*columns: Any) -> tuple[list[Any], list[Indices]]:
    """The distinct values of all the columns in order, and each column's places among them."""
    lists, spreads = list[list[Any]](), list[Any]()
    for column in columns:  # a plain array is numbered once, so that a long one stays quick
        is_plain = isinstance(column, np.ndarray) and column.dtype.kind in "biuf"
        spread: Any = numbered(column) if is_plain and len(column) else slice(None)
        few = column if isinstance(spread, slice) else column[first_rows(spread)]
        lists.append(few.tolist() if isinstance(few, np.ndarray) else list(few))
        spreads.append(spread)
    values = sorted(set().union(*lists), key=lambda v: (isinstance(v, str), v))
    places = {value: place for place, value in enumerate(values)}
    codes = (np.fromiter(map(places.__getitem__, c), np.intp, len(c)) for c in lists)
    return values, [c[spread] for c, spread in zip(codes, spreads, strict=True)]


_LARGEST = 1e150  # so that squares can be summed


def as_amounts(values: Any, name: str, n_rows: int | None = None) -> Floats:
    """One finite number for each row."""
    cells = as_labels(values, name, n_rows)
    if cells.dtype.kind == "m":
        cells = cells / np.timedelta64(1, "s")
    if cells.dtype.kind == "M":
        raise InputError(f"{name} holds dates. Give numbers, such as days since a start.")
    if cells.dtype.kind == "c":
        raise InputError(f"Complex data not supported: {name} must hold real numbers.")
    try:
        amounts = cells.astype(
            np.float64, casting="unsafe" if cells.dtype.kind in "OU" else "same_kind"
        )
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold numbers, and nothing else.") from None
    if not np.all(np.abs(amounts) < _LARGEST):
        raise InputError(f"{name} must hold finite numbers below {_LARGEST:g}. Mend the others.")
    return amounts


def rows_and_labels(X: Any, y: Any) -> tuple[Any, Array]:
    """X in a form whose rows can be taken, and one class for each row."""
    from sklearn.utils import assert_all_finite, column_or_1d, indexable  # slow to import

    if y is None:
        raise InputError("This model requires y to be passed, but the target y is None.")
    (X,) = [X] if isinstance(X, Table | Dataset) else indexable(X)
    if isinstance(X, dict) or not (hasattr(X, "shape") or hasattr(X, "__len__")):
        raise InputError("X must be a data frame or an array, with one row for each case.")
    y = np.asarray(targets_for(X, y))
    y = column_or_1d(y, warn=True) if y.shape[1:] == (1,) else y
    y = as_labels(y, "y", count_rows(X))
    assert_all_finite(y, input_name="y")
    return X, y


def has_rows(value: Any, n: int) -> bool:
    """Whether a parameter of `fit` has one entry for each row."""
    return (len(value) if isinstance(value, list) else getattr(value, "shape", ())[:1]) in (n, (n,))


def has_names(X: Any) -> bool:
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    return isinstance(frame, nw.DataFrame | Table) or named_cells(X) is not None


def frame_names(X: Any) -> list[str] | None:
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    return list(map(str, frame.columns)) if isinstance(frame, nw.DataFrame) else None


def require_names(known: list[str] | None, X: Any) -> None:
    """Refuse a data frame with other columns, or with these in another order."""
    from sklearn.base import BaseEstimator  # slow to import
    from sklearn.utils.validation import validate_data

    if known is None:
        return
    if named_cells(X) is not None:
        raise InputError(f"This model takes a data frame, with the columns {listed(known)}.")
    if (given := frame_names(X)) is None or given == known:
        return
    witness, cause = BaseEstimator(), f"The columns are {listed(given)}.\n"
    witness.feature_names_in_ = np.array(known, object)
    try:
        if not non_text_names(X):
            validate_data(witness, X, reset=False, skip_check_array=True)
    except ValueError as error:  # programs know scikit-learn's wording
        cause = str(error)
    raise InputError(f"{cause}Give the model its own columns in their order: {listed(known)}.")


def as_frame(X: Any, order: Sequence[str] = ()) -> Any:
    """X in a form that scikit-learn reads. Records have no order of their own, and take this."""
    if named_cells(X) is not None:
        columns = as_table(X).columns
        return pa.table({k: columns[k] for k in order} if set(order) == set(columns) else columns)
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    schema = frame.schema if isinstance(frame, nw.DataFrame) else {}
    huge = [name for name, kind in schema.items() if kind in (nw.Int128, nw.UInt128)]
    return frame.with_columns(nw.col(*huge).cast(nw.Float64)).to_native() if huge else X


def holds_plain_numbers(X: Any) -> bool:
    """Whether X needs no encoder to be read."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return all(kind.is_integer() or kind.is_float() for kind in frame.schema.values())
    if isinstance(X, Dataset) or is_sparse(X):
        return True
    return not has_names(X) and np.asarray(X).dtype.kind not in "OSU"


def group_codes(groups: Any, n_rows: int) -> Indices | None:
    return None if groups is None else number(as_labels(groups, "groups", n_rows))[1][0]


def name_of(column: Any) -> str | None:
    series = nw.from_native(column, series_only=True, pass_through=True)
    return series.name if isinstance(series, nw.Series) and isinstance(series.name, str) else None


def count_rows(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(as_table(X) if isinstance(X, dict) else X)


def sample_weights(sample_weight: Any, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    weights = np.array(sample_weight, dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise InputError(
            f"sample_weight has shape {weights.shape}; give one weight for each of {n_rows} rows."
        )
    if not np.all(np.isfinite(weights) & (weights >= 0)):
        raise InputError("sample_weight must hold finite numbers, none of them negative.")
    if not weights.any():
        raise InputError("Every sample weight is zero. Give some rows a positive weight.")
    return weights


def weigh(
    y: Array, sample_weight: Any, class_weight: Any, part: Indices | None = None
) -> tuple[Array, Indices, Floats, Floats]:
    """The classes, each row's place among them, its sample weight, and each class's factor.

    Balanced factors are worked out on the rows `part`, if it is given.
    """
    classes, codes = np.unique(y, return_inverse=True)
    copies, rows = sample_weights(sample_weight, len(y)), slice(None) if part is None else part
    return classes, codes, copies, _class_weights(class_weight, classes, codes[rows], copies[rows])


def _class_weights(class_weight: Any, classes: Array, codes: Indices, weights: Floats) -> Floats:
    """One factor for each class. `codes` index `classes`."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, Mapping):
        labels = classes.tolist()
        unknown = [label for label in class_weight if label not in labels]
        # A rare class may be missing from a fold, so an unknown key alone is no mistake.
        if unknown and any(label not in class_weight for label in labels):
            raise InputError(f"class_weight names {unknown}, but the classes are {labels}.")
        factors = np.array([class_weight.get(label, 1.0) for label in labels], dtype=np.float64)
        if not np.all(np.isfinite(factors) & (factors >= 0)):
            raise InputError("class_weight must hold finite numbers, none of them negative.")
        return factors
    if class_weight != "balanced":
        raise InputError(f"class_weight must be None, 'balanced' or a dict, not {class_weight!r}.")
    totals = np.bincount(codes, weights, len(classes))
    present = totals > 0
    return np.divide(
        totals.sum() / max(present.sum(), 1), totals, out=np.ones(len(totals)), where=present
    )
