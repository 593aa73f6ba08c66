"""Rows are paired by position, so arguments whose pandas indexes say otherwise are refused."""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from itertools import combinations
from typing import Any, ParamSpec, TypeVar

from narwhals.dependencies import is_pandas_dataframe, is_pandas_series

from surefit.numerics.errors import InputError

_P = ParamSpec("_P")
_R = TypeVar("_R")
_OTHER_ROWS = ("X_train", "unlabelled", "costs", "X_val", "y_val", "eval_X", "eval_y")


def require_same_order(arguments: Mapping[str, Any]) -> None:
    """A dict among them, such as `by`, is searched too."""
    named = dict(arguments)
    for value in arguments.values():
        named = {**value, **named} if isinstance(value, dict) else named
    indexes = {
        name: value.index
        for name, value in named.items()
        if name not in _OTHER_ROWS and (is_pandas_dataframe(value) or is_pandas_series(value))
    }
    for (first, ours), (second, theirs) in combinations(indexes.items(), 2):
        if len(ours) == len(theirs) and not ours.equals(theirs) and set(ours) == set(theirs):
            raise InputError(
                f"{first} and {second} have the same index in different orders. Pass "
                f"{second}.loc[{first}.index] to pair their rows by index, or {second}.to_numpy() "
                "to pair them by position."
            )


def paired(function: Callable[_P, _R]) -> Callable[_P, _R]:
    names = list(inspect.signature(function).parameters)

    @wraps(function)
    def checked(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        require_same_order(dict(zip(names, args, strict=False)) | kwargs)
        return function(*args, **kwargs)

    return checked


class Paired:
    """An estimator whose `fit` and `score` are `paired`, whoever writes them."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name in ("fit", "score"):
            method = inspect.getattr_static(cls, name, None)
            if inspect.isfunction(method) and not hasattr(method, "__wrapped__"):
                setattr(cls, name, paired(method))
