"""What a user asks of a job. The command line's help is drawn from here, so imports are light."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from surefit.core.errors import InputError
from surefit.core.words import listed, quoted

if TYPE_CHECKING:
    from surefit.tables.readers import ReadOptions

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " "}


@dataclass(frozen=True)
class Reading:
    """How to read a file. All of it is worked out where the file leaves no doubt.

    Args:
        separator: The character between cells, or "tab".
        encoding: Such as utf-8 or cp1250.
        header_line: The line that names the columns; 0 if none does, and they are then called 1, 2,
            ...
        sheet: The worksheet's name.
        decimal: The decimal mark.
        dates: Whether the day or the month comes first.
        missing: Another spelling of a missing value. Repeat for more.
    """

    separator: str | None = None
    encoding: str | None = None
    header_line: int | None = None
    sheet: str | None = None
    decimal: Literal["point", "comma"] | None = None
    dates: Literal["dmy", "mdy"] | None = None
    missing: list[str] = field(default_factory=list)

    def for_file(self, *expected: str | None) -> "ReadOptions":
        from surefit.tables.readers import ReadOptions

        separator = _SEPARATOR_NAMES.get(self.separator or "", self.separator)
        if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
            raise InputError(
                f'--separator must be one character or "tab", not {quoted(separator)}.'
            )
        if (self.header_line or 0) < 0:
            raise InputError("--header-line must be a line number, or 0 for no header.")
        return ReadOptions(
            separator, self.encoding, self.header_line, self.sheet, tuple(filter(None, expected))
        )

    def for_encoder(self) -> dict[str, Any]:
        decimal = self.decimal and {"point": ".", "comma": ","}[self.decimal]
        return {"decimal": decimal, "dates": self.dates, "missing": self.missing}

    def apply_to(self, encoder: Any) -> None:
        """Read a new file by the saved schema. The training file's marks no longer bind."""
        if encoder is not None:
            encoder.set_params(
                **self.for_encoder() | {"missing": [*encoder.missing, *self.missing]}
            )


@dataclass(frozen=True)
class Certifying:
    """What is asked of a certificate.

    Args:
        confidence: The chance that the guarantee holds.
        group: A column, such as the patient, whose rows belong together.
        repeats: What equal rows are: "copies" of one case, "natural" independent draws, or either.
        by: Also bound the error for each value of this column.
        cost: TRUE,PREDICTED,COST. Also bound the mean cost; other mistakes cost 1. Repeat for more.
        models_tried: How many models were scored on the same rows before this one was picked.
        require: Exit with status 1 unless the bound is at most this, such as 0.08 or 8%.
    """

    confidence: float = 0.95
    group: str | None = None
    repeats: Literal["check", "copies", "natural"] = "check"
    by: str | None = None
    cost: list[str] = field(default_factory=list)
    models_tried: int = 1
    require: float | None = None

    def costs(self, labels: Any) -> dict[tuple[Any, Any], float] | None:
        import csv

        import numpy as np

        from surefit.tables.labels import respelled

        known, costs = sorted(set(labels), key=str), {}
        for text in self.cost:
            try:
                true, predicted, amount = (cell.strip() for cell in next(csv.reader([text])))
                pair = respelled(np.array([true, predicted], object), known)
                costs[pair[0], pair[1]] = float(amount)
            except (ValueError, StopIteration, csv.Error):
                raise InputError(
                    f"--cost takes TRUE,PREDICTED,COST, not {quoted(text)}. The labels are "
                    f"{listed(known)}."
                ) from None
        return costs or None
