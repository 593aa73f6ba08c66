"""scikit-learn checks the order of columns only where their names are text. This does the rest."""

from typing import Any

from surefit.core.errors import InputError
from surefit.core.words import listed


def untexted_names(X: Any) -> list[str] | None:
    """A data frame's column names, written out, if they are numbers, tuples or the like."""
    names = list(getattr(X, "columns", ())) if hasattr(X, "iloc") else []
    return None if all(isinstance(name, str) for name in names) else list(map(str, names))


def check_order(trained: list[str] | None, X: Any) -> None:
    given = untexted_names(X)
    if not trained or not given:
        return
    moved = any(new != old and new in trained for new, old in zip(given, trained, strict=False))
    unnamed = trained == [str(place) for place in range(len(trained))]  # pandas made them up
    if moved and (sorted(given) == sorted(trained) or not unnamed):
        raise InputError(
            f"The columns are {listed(given)}, but in training they were {listed(trained)}. "
            "Give the same columns in the same order."
        )
