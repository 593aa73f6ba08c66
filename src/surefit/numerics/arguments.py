"""Names an argument in a message as the user would type it: in Python, or as a flag."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

Spelling = Callable[[str, Any], str]


def _as_keyword(name: str, value: Any) -> str:
    if name == "model":
        return {"span": "SpanClassifier", "tree": "SRMTreeClassifier", "svm": "SRMSVC"}[value]
    return f"{name}=" if value is None else f"{name}={value!r}"


_spelling: ContextVar[Spelling] = ContextVar("spelling", default=_as_keyword)


def argument(name: str, value: Any = None) -> str:
    """Takes Python's name and value, such as `argument("missing", ["-9"])`."""
    return _spelling.get()(name, value)


@contextmanager
def spelling_arguments(spelling: Spelling) -> Iterator[None]:
    token = _spelling.set(spelling)
    try:
        yield
    finally:
        _spelling.reset(token)
