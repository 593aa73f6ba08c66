"""What a search returns: an exact number, or the bounds that it had reached when it stopped."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, NoReturn, Self

from surefit.numerics.errors import InputError
from surefit.numerics.parameters import is_number, is_whole, require


class Exact(int):
    """A number that was proved by computation. `witness` holds the points that attain it."""

    exact = True
    witness: tuple[Any, ...]

    def __new__(cls, value: int, witness: Iterable[Any] = ()) -> Self:
        number = super().__new__(cls, value)
        number.witness = tuple(witness)
        return number

    @property
    def lower(self) -> int:
        return int(self)

    @property
    def upper(self) -> int:
        return int(self)


@dataclass(frozen=True)
class Between:
    """Bounds on a number. `witness` attains the lower one.

    It is no int and equals none, so that it cannot be taken for the number itself.
    """

    lower: int
    upper: float
    witness: tuple[Any, ...]
    exact: ClassVar[bool] = False

    def __str__(self) -> str:
        ceiling = f" and at most {self.upper:,}" if is_whole(self.upper) else ""
        return f"at least {self.lower:,}{ceiling}"

    def __int__(self) -> NoReturn:
        raise InputError(f"This number is only known to be {self}. Read .lower or .upper.")


def settled(lower: int, upper: int, witness: Iterable[Any]) -> Exact | Between:
    return Exact(lower, witness) if lower == upper else Between(lower, upper, tuple(witness))


def require_count(name: str, value: Any, least: int = 1) -> None:
    require(is_whole(value) and value >= least, name, value, f"a whole number, {least} or more")


def require_budget(budget: Any) -> None:
    require(is_number(budget) and budget >= 1, "budget", budget, "a number, 1 or more")
