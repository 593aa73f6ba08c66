"""The y of a call to fit, as data frames hand it over."""

import warnings
from typing import Any

import narwhals as nw
import numpy as np

from surefit.core.errors import DataWarning


def targets_for(X: Any, y: Any) -> Any:
    """y, with boxed numbers and booleans unboxed. Warns if its index pairs the rows otherwise."""
    ours, theirs = _index(X), _index(y)
    if ours is not None and theirs is not None and _is_reordered(ours, theirs):
        message = (
            "X and y have the same index in different orders. Rows are paired by position, not "
            "by index: pass y.loc[X.index] if they belong together by index."
        )
        warnings.warn(message, DataWarning, 3)
    if (theirs is not None or isinstance(y, np.ndarray)) and (cells := np.asarray(y)).dtype == "O":
        kinds = set(map(type, cells.ravel()))
        if all(issubclass(kind, int | float | np.number | np.bool_) for kind in kinds):
            return np.array(cells.tolist())
    return y


def _index(data: Any) -> Any:
    is_pandas = nw.dependencies.is_pandas_dataframe(data) or nw.dependencies.is_pandas_series(data)
    return data.index if is_pandas else None


def _is_reordered(ours: Any, theirs: Any) -> bool:
    return len(ours) == len(theirs) and not ours.equals(theirs) and set(ours) == set(theirs)
