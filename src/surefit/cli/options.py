"""Flags that several commands share. The help is drawn from here, so imports are light."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter, validators

from surefit.numerics.errors import InputError
from surefit.numerics.formatting import exact_percent, listed

if TYPE_CHECKING:
    from surefit.data.readers import ReadOptions
    from surefit.risk.gates import Requirement
    from surefit.risk.goals import Request
from surefit.numerics.formatting import quoted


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


def _no_flag(_: Any, value: Any) -> None:
    """A file may be called -, so an unknown flag would pass for one."""
    if any(
        name.startswith("--") for name in (value if isinstance(value, tuple) else [value or ""])
    ):
        raise ValueError("It looks like a flag.")


Share = Annotated[float, Parameter(converter=_share)]
OptionalShare = Annotated[float | None, Parameter(converter=_share)]
Seed = Annotated[int, Parameter(validator=validators.Number(gte=0, lt=2**32))]
Switch = Annotated[bool, Parameter(negative="", show_default=False)]
Names = Annotated[list[str], Parameter(negative="", show_default=False, json_list=False)]
Text = Annotated[str, Parameter(allow_leading_hyphen=True)]
Source = Annotated[str, Parameter(allow_leading_hyphen=True, validator=_no_flag)]
Texts = Annotated[Names, Parameter(allow_leading_hyphen=True)]


def _amount_or_column(text: str) -> float | str:
    import numpy as np

    from surefit.data.labels import read_amounts

    try:
        return float(read_amounts(np.array([text]))[0])
    except InputError:
        return text


_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " "}


@Parameter(name="*", group=Group("Reading the file", sort_key=3))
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
    missing: Texts = field(default_factory=list)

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
            missing = [*encoder.missing, *self.missing]
            vars(encoder).update(self.for_encoder(), missing=missing)


@Parameter(name="*", group=Group("The goal", sort_key=0))
@dataclass(frozen=True)
class GoalOptions:
    """What the model is for. Give one goal at most.

    Args:
        recall: Catch at least this share of the positive class, such as 80%.
        precision: Flag rows of which at least this share have the positive class.
        max_error: Answer as many rows as can be, with at most this share of answers wrong.
        coverage: Give ranges, or sets of classes, that hold the truth in at least this share of
            rows. For a number, 90% unless given.
        budget: Flag this share of the rows, such as 10%: those that score highest.
        benefit: What catching a row of the positive class earns: an amount, or a column. With
            --spend, rows are flagged where acting pays, and the profit is promised.
        spend: What acting on a row costs: an amount, or a column.
        positive: The class to catch. By default the rarest or, for --score, 1, true or yes.
        task: Whether the target holds classes or a number. auto takes amounts, counts and
            durations as a number.
    """

    recall: OptionalShare = None
    precision: OptionalShare = None
    max_error: OptionalShare = None
    coverage: OptionalShare = None
    budget: OptionalShare = None
    benefit: Text | None = None
    spend: Text | None = None
    positive: Text | None = None
    task: Literal["auto", "classify", "regress"] = "auto"

    def __post_init__(self) -> None:
        if (self.benefit is None) != (self.spend is None):
            raise InputError("A profit needs both --benefit and --spend. Give the other too.")
        if len(self._levels()) + (self.benefit is not None) > 1:
            raise InputError(
                "Give one goal only: a rule has one cut. To check another figure, use --require."
            )

    def _levels(self) -> dict[str, float]:
        levels = {
            k: v for k, v in vars(self).items() if k not in ("benefit", "spend", "positive", "task")
        }
        return {name: level for name, level in levels.items() if level is not None}

    def goal(self, positive: Any = None) -> Any:
        from surefit.risk.fixed_goals import Profit, goal_named

        if self.benefit is not None and self.spend is not None:
            return Profit(_amount_or_column(self.benefit), _amount_or_column(self.spend), positive)
        return next((goal_named(*asked, positive) for asked in self._levels().items()), None)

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
        from surefit.data.labels import no_positives, respelled

        if self.positive is None:
            return None
        known = sorted(set(labels), key=str)
        if (label := respelled([self.positive], known)[0]) not in known:
            if len(known) == 1:
                raise InputError(no_positives(self.positive))
            raise InputError(
                f"--positive names {quoted(self.positive)}, but the labels are {listed(known)}."
            )
        return label


def monotone(increasing: list[str] | None, decreasing: list[str] | None) -> dict[str, int]:
    if both := set(increasing or ()) & set(decreasing or ()):
        raise InputError(f"{listed(sorted(both))} cannot be both increasing and decreasing.")
    return dict.fromkeys(increasing or (), 1) | dict.fromkeys(decreasing or (), -1)


@Parameter(name="*", group=Group("The certificate", sort_key=2))
@dataclass(frozen=True)
class Certifying:
    """What is asked of a certificate.

    Args:
        confidence: The chance that the guarantee holds.
        group: A column, such as the patient, whose rows belong together.
        repeats: What equal rows are: "copies" of one case, "natural" independent draws, or either.
        independent: Your word that the rows are independent draws. Groups, order and copies are
            then not looked for.
        by: Also give figures and gaps for the values of this column, or of two as in a,b. Repeat
            for more.
        cost: TRUE,PREDICTED,COST. Also bound the mean cost; other mistakes cost 1, and a gain is
            negative. Repeat for more.
        decide: With cost, each row gets the answer of least expected --cost.
        models_tried: How many models were scored on the same rows before this one was picked.
        require: Exit with status 1 unless this is guaranteed, such as 'recall>=80%', 'auc>=0.85',
            or 8% for the error. Repeat for more.
    """

    confidence: Share = 0.95
    group: str | None = None
    repeats: Literal["check", "copies", "natural"] = "check"
    independent: Switch = False
    by: Names = field(default_factory=list)
    cost: Texts = field(default_factory=list)
    decide: Literal["likeliest", "cost"] = "likeliest"
    models_tried: int = 1
    require: Names = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.require:
            self.requirements()  # so that a slip is refused before any work

    def requirements(self) -> list["Requirement"]:
        from surefit.risk.gates import Requirement

        return [Requirement.parse(text) for text in self.require]

    def request(self, goals: GoalOptions, labels: Any, **more: Any) -> "Request":
        """`labels` are those that a flag may name."""
        from surefit.risk.goals import Request

        positive, costs = goals.positive_among(labels), self.costs(labels)
        asked = self.confidence, self.models_tried, costs, goals.goal(positive), self.decide
        return Request(*asked, positive=positive, independent=self.independent, **more)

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


_FLAGS = {
    "groups": "group",
    "order": "time",
    "ignored": "ignore",
    "costs": "cost",
    "scores": "score",
}
_WORDS = {"decimal": {".": "point", ",": "comma"}}
_USERS_TEXT = ("groups", "order", "positive", "score", "sheet")  # and whatever comes in a list


def as_flag(name: str, value: Any) -> str:
    if name == "goal" and value is not None:
        return f"{as_flag(value.name, None)} {exact_percent(value.level)}"
    flag = "--" + _FLAGS.get(name, name).replace("_", "-")
    if value is None or value is True:
        return flag
    if value is False:
        return f"--no-{flag[2:]}"
    if isinstance(value, list):
        return " ".join(f"{flag} {quoted(each)}" for each in value)
    return (
        f"{flag} {quoted(value) if name in _USERS_TEXT else _WORDS.get(name, {}).get(value, value)}"
    )
