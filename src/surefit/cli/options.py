"""Flags that several commands share."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter, validators

from surefit.core.errors import InputError
from surefit.core.words import listed, quoted

if TYPE_CHECKING:
    from surefit.tables.readers import ReadOptions


def _share(_: Any, tokens: Any) -> float:
    """A number from 0 up to 1, which may be written as a percentage."""
    text = tokens[0].value
    try:
        value = float(text[:-1] + "e-2" if text.endswith("%") else text)
    except ValueError:
        value = -1.0
    if not 0 <= value < 1:
        raise ValueError(f"{quoted(text)} is not between 0 and 1. Write it like 0.95 or 95%.")
    return value


Share = Annotated[float, Parameter(converter=_share)]
OptionalShare = Annotated[float | None, Parameter(converter=_share)]
Seed = Annotated[int, Parameter(validator=validators.Number(gte=0, lt=2**32))]
Flag = Annotated[bool, Parameter(negative="", show_default=False)]
Names = Annotated[list[str], Parameter(negative="", show_default=False, json_list=False)]
Source = Annotated[str, Parameter(allow_leading_hyphen=True)]
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " "}


@Parameter(name="*", group=Group("Reading the file", sort_key=3))
@dataclass(frozen=True)
class Reading:
    """How to read a file. All of it is worked out where the file leaves no doubt.

    Parameters
    ----------
    separator
        The character between cells, or "tab".
    encoding
        Such as utf-8 or cp1250.
    header_line
        The line that names the columns; 0 if none does, and they are then called 1, 2, ...
    sheet
        The worksheet's name.
    decimal
        The decimal mark.
    dates
        Whether the day or the month comes first.
    missing
        Another spelling of a missing value. Repeat for more.
    """

    separator: str | None = None
    encoding: str | None = None
    header_line: int | None = None
    sheet: str | None = None
    decimal: Literal["point", "comma"] | None = None
    dates: Literal["dmy", "mdy"] | None = None
    missing: Annotated[Names, Parameter(allow_leading_hyphen=True)] = field(default_factory=list)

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


@Parameter(name="*", group=Group("The certificate", sort_key=2))
@dataclass(frozen=True)
class Certifying:
    """What is asked of a certificate.

    Parameters
    ----------
    confidence
        The chance that the guarantee holds.
    group
        A column, such as the patient, whose rows belong together.
    repeats
        What equal rows are: "copies" of one case, "natural" independent draws, or either.
    by
        Also bound the error for each value of this column.
    cost
        TRUE,PREDICTED,COST. Also bound the mean cost; other mistakes cost 1. Repeat for more.
    models_tried
        How many models were scored on the same rows before this one was picked.
    require
        Exit with status 1 unless the bound is at most this, such as 0.08 or 8%.
    """

    confidence: Share = 0.95
    group: str | None = None
    repeats: Literal["check", "copies", "natural"] = "check"
    by: str | None = None
    cost: Annotated[Names, Parameter(allow_leading_hyphen=True)] = field(default_factory=list)
    models_tried: int = 1
    require: OptionalShare = None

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


def default_output(data: str, suffix: str) -> Path:
    """The data's name with another ending, in the current folder."""
    return Path(("model" if data == "-" else Path(data.removesuffix(".gz")).stem) + suffix)


def check_outputs(outputs: list[Path | None], inputs: list[str | Path | None]) -> None:
    """Refuse, before any work is done, an output that cannot be written or would destroy a file."""
    taken = [Path(name) for name in inputs if name]
    for path in filter(None, outputs):
        for other in taken:
            both_exist = os.path.exists(path) and os.path.exists(other)
            if os.path.samefile(path, other) if both_exist else path.resolve() == other.resolve():
                raise InputError(
                    f"{path} is also read or written by this command. Choose another name."
                )
        if os.path.isdir(path):
            raise InputError(f"Cannot write {path}: it is a folder. Give a file name.")
        if not os.path.isdir(path.parent):
            raise InputError(
                f"Cannot write {path}: there is no folder {path.parent}. Create it first."
            )
        taken.append(path)
