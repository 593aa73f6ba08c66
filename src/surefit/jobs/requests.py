"""What a user asks of a job. The command line's help is drawn from here, so imports are light."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from surefit.jobs.gates import Requirement
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import listed, quoted

if TYPE_CHECKING:
    from surefit.data.readers import ReadOptions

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
        from surefit.data.readers import ReadOptions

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

    @property
    def decimal_mark(self) -> str | None:
        return self.decimal and {"point": ".", "comma": ","}[self.decimal]

    def for_encoder(self) -> dict[str, Any]:
        return {"decimal": self.decimal_mark, "dates": self.dates, "missing": self.missing}

    def apply_to(self, encoder: Any) -> None:
        """Read a new file by the saved schema. The training file's marks no longer bind."""
        if encoder is not None:
            encoder.set_params(
                **self.for_encoder() | {"missing": [*encoder.missing, *self.missing]}
            )


@dataclass(frozen=True)
class Aiming:
    """What the model is for. Give one goal at most.

    Args:
        recall: Catch at least this share of the positive class, such as 80%.
        precision: Flag rows of which at least this share have the positive class.
        max_error: Answer as many rows as can be, with at most this share of answers wrong.
        coverage: Give ranges, or sets of classes, that hold the truth in at least this share of
            rows. For a number, 90% unless given.
        positive: The class to catch. By default the rarest or, for --score, 1, true or yes.
        task: Whether the target holds classes or a number. auto takes many different numbers as
            a number.
    """

    recall: float | None = None
    precision: float | None = None
    max_error: float | None = None
    coverage: float | None = None
    positive: str | None = None
    task: Literal["auto", "classify", "regress"] = "auto"

    def __post_init__(self) -> None:
        if len(self._levels()) > 1:
            raise InputError(
                "Give one goal only: a rule has one cut. To check another figure, use --require."
            )

    def _levels(self) -> dict[str, float]:
        names = ("recall", "precision", "max_error", "coverage")
        return {name: vars(self)[name] for name in names if vars(self)[name] is not None}

    def goal(self, positive: Any = None) -> Any:
        from surefit.certificate.goals import goal_of
        from surefit.numerics.results import Record

        asked = (Record(name=k, level=v, positive=positive) for k, v in self._levels().items())
        return next(map(goal_of, asked), None)

    def refuse_for_amounts(self, target: str, asked: "Certifying", **flags: Any) -> None:
        """Names the first flag that was given and needs classes."""
        own = {k: v for k, v in vars(self).items() if k not in ("coverage", "task")}
        for name, value in (
            own | {"cost": asked.cost, "--decide cost": asked.decide == "cost"} | flags
        ).items():
            if value not in (None, False, []):
                flag = name if name.startswith("-") else "--" + name.replace("_", "-")
                raise InputError(
                    f"{flag} is for classes, and {quoted(target)} is a number to predict. Leave it "
                    "out" + (", or pass --task classify." if self.task == "auto" else ".")
                )

    def positive_among(self, labels: Any) -> Any:
        """--positive, spelled as the labels are."""
        from surefit.data.labels import respelled

        if self.positive is None:
            return None
        known = sorted(set(labels), key=str)
        if (label := respelled([self.positive], known)[0]) not in known:
            raise InputError(
                f"--positive names {quoted(self.positive)}, but the labels are {listed(known)}."
            )
        return label


@dataclass(frozen=True)
class Certifying:
    """What is asked of a certificate.

    Args:
        confidence: The chance that the guarantee holds.
        group: A column, such as the patient, whose rows belong together.
        repeats: What equal rows are: "copies" of one case, "natural" independent draws, or either.
        by: Also give figures for each value of this column. Repeat for more.
        cost: TRUE,PREDICTED,COST. Also bound the mean cost; other mistakes cost 1. Repeat for more.
        decide: With cost, each row gets the answer of least expected --cost.
        models_tried: How many models were scored on the same rows before this one was picked.
        require: Exit with status 1 unless this is guaranteed, such as 'recall>=80%', 'auc>=0.85',
            or 8% for the error. Repeat for more.
    """

    confidence: float = 0.95
    group: str | None = None
    repeats: Literal["check", "copies", "natural"] = "check"
    by: list[str] = field(default_factory=list)
    cost: list[str] = field(default_factory=list)
    decide: Literal["likeliest", "cost"] = "likeliest"
    models_tried: int = 1
    require: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.requirements()  # so that a slip is refused before any work

    def requirements(self) -> list[Requirement]:
        return [Requirement.parse(text) for text in self.require]

    def costs(self, labels: Any) -> dict[tuple[Any, Any], float] | None:
        import csv

        import numpy as np

        from surefit.data.labels import respelled

        known, costs = sorted(set(labels), key=str) if self.cost else [], {}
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
