"""Turns the warnings raised during a job into the notices of its result."""

import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from surefit.data.columns import UnseenCategoryWarning
from surefit.numerics.errors import DataWarning
from surefit.numerics.results import Record, notice


@contextmanager
def collecting() -> Iterator[list[Record]]:
    """Afterwards, the list holds each warning raised, once."""
    notices: list[Record] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DataWarning)
        yield notices
    notices += _as_notices([entry.message for entry in caught])


def _as_notices(raised: list[Any]) -> list[Record]:
    unseen: dict[str, Counter[str]] = {}
    codes = {}
    for warning in raised:
        if isinstance(warning, UnseenCategoryWarning):
            unseen.setdefault(warning.column, Counter()).update(warning.counts)
        else:
            codes[str(warning)] = "reading" if isinstance(warning, DataWarning) else "computing"
    codes |= {str(UnseenCategoryWarning(*entry)): "unseen_category" for entry in unseen.items()}
    return [notice(code, message) for message, code in codes.items()]
