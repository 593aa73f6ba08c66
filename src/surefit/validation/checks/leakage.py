"""Columns that give the target away: a trace of the outcome, or the rule that decides it."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import bdtr

from surefit.data.dataset import Variable
from surefit.data.identifiers import LEAST_ROWS_TO_JUDGE
from surefit.data.spelling import fold
from surefit.numerics.arguments import argument
from surefit.numerics.arrays import Array, Floats, Indices, numbered, some_of
from surefit.numerics.formatting import quoted
from surefit.numerics.results import Finding, Narrowing, Repair, Withholding
from surefit.validation.checks.probe import ProbedDataset, one_of_each, ranked

LEAK_ROWS = 20_000
_UNEXPLAINED = 0.01  # of the variance of the ranks
_LEAST_FILLED, _STRAYS = 0.25, 0.02  # of a class's rows; and other rows' rate, as a share of that
_CHANCE = 1e-6


@dataclass(frozen=True)
class Leak:
    name: str
    sign: str  # what the column does
    is_trace: bool  # else it may be the very rule that decides the target

    def finding(self, include: Collection[str], is_left_out: bool = False) -> Finding:
        name, keep = quoted(self.name), argument("include", [self.name])
        if fold(self.name) in map(fold, include):
            return Finding("leaky_column", f"Column {name} {self.sign}, and stays in as you asked.")
        cause = f"column {name} {self.sign}"
        if is_left_out:
            message = (
                f"Column {name} was left out: it {self.sign}. If it will be known when "
                f"predicting, pass {keep}."
            )
            return Repair("leaky_column", message)
        message = (
            f"Column {name} {self.sign}. If it will be known when predicting, pass {keep}. If "
            "not, fit the model without it."
        )
        if self.is_trace:
            return Withholding("leaky_column", message, cause)
        return Narrowing("leaky_column", message, f"whose {name} is known beforehand")


def find_leaks(
    data: ProbedDataset, skipped: Collection[str], groups: Indices | None = None
) -> list[Leak]:
    """Copies count once, and a group once for each label, or all columns would look leaky."""
    if groups is not None:
        data = data.take(one_of_each(numbered(groups * (data.bands.max() + 1) + data.bands)))
    data = data.take(some_of(len(data), LEAK_ROWS))
    if len(distinct := data.distinct()) >= LEAST_ROWS_TO_JUDGE:
        data = distinct
    columns = [c for c in data.inputs if len(c.sizes) > 1]
    if len(data) < LEAST_ROWS_TO_JUDGE or len(columns) < 2 or np.ptp(data.target) == 0:
        return []
    skipped = set(map(fold, skipped))
    found = [_leak(c, data) for c in columns if c.name and fold(c.name) not in skipped]
    leaks = list(filter(None, found))
    # Where every column tells the classes apart, the classes are simply far apart.
    return leaks if len(leaks) < len(columns) else [replace(leaks[0], is_trace=False)]


def _leak(column: Variable, data: ProbedDataset) -> Leak | None:
    name, truth = column.name, numbered(data.target)
    if not data.has_classes:
        if not _gives_quantity_away(column.levels, data.target):
            return None
        return Leak(name, "alone gives the target away", _others_tell_of_it(column, data))
    gaps = np.isnan(column.values)
    if _of_one_class(~gaps, truth) or _of_one_class(gaps, truth):
        return Leak(name, "is filled or empty for one class only", True)
    usual = column.levels == column.sizes.argmax()
    if column.has_order:  # a refund, say, is 0 for all who stay
        is_varied = len(column.sizes) > 5 and column.values[usual][0] == 0
    else:
        is_varied = len(column.sizes) > 3 and usual.mean() > 0.5
    if is_varied and _of_one_class(~usual & ~gaps, truth):
        return Leak(name, "varies for one class only", True)
    if column.kind == "text" or not _gives_label_away(column, truth):
        return None
    is_copy = len(column.sizes) == truth.max() + 1
    is_status = (
        not column.has_order
        and len(column.sizes) <= 3 * (truth.max() + 1)
        and _others_tell_of_it(column, data)
    )
    return Leak(name, "alone gives the label away", is_copy or is_status)


def _of_one_class(marked: Array, truth: Indices) -> bool:
    """Whether much of one class is marked, and hardly another row, beyond chance."""
    if not marked.any():
        return False
    own = truth == np.bincount(truth[marked]).argmax()
    rate, strays = marked[own].mean(), int(marked[~own].sum())
    if (
        rate < _LEAST_FILLED
        or strays > _STRAYS * rate * (~own).sum()
        or strays > 0.1 * marked.sum()
    ):
        return False
    chances = (
        bdtr(strays, int(marked.sum()), 1 - own.mean()),
        bdtr(strays, int((~own).sum()), marked.mean()),
    )
    return bool(min(chances) < _CHANCE)


def _others_tell_of_it(column: Variable, data: ProbedDataset) -> bool:
    """Beside a rule, the other columns are noise. Beside a trace, they explain a part."""
    others = ProbedDataset.of([c for c in data.used if c is not column], data.target)
    left = np.square(others.residuals).sum() / others.answers.var(axis=0).sum() / len(data)
    return bool(0.1 < left < 0.95 - 2 * others.design.shape[1] / len(data))


def _gives_quantity_away(levels: Indices, truth: Floats) -> bool:
    """Whether rows that are next to each other by this column have all but the same target."""
    shuffled = np.random.default_rng(0).permutation(len(levels))  # the file may be sorted by it
    ranks = ranked(Variable.of("", "number", truth))[
        shuffled[np.argsort(levels[shuffled], kind="stable")]
    ]
    return bool(np.square(np.diff(ranks)).mean() / 2 < _UNEXPLAINED * ranks.var())


def _gives_label_away(column: Variable, truth: Indices) -> bool:
    """Whether nearly every row has the label of the others at its value, or else next to it."""
    width = truth.max() + 1
    counts = np.bincount(column.levels * width + truth, minlength=len(column.sizes) * width)
    counts = counts.reshape(-1, width).astype(float)
    others = counts.copy()
    if column.has_order:
        others[1:] += counts[:-1] / (2 * counts.sum())
        others[:-1] += counts[1:] / (2 * counts.sum())
    top = np.sort(np.pad(others, ((0, 0), (1, 0))), axis=1)
    rival = np.where(others == top[:, -1:], top[:, -2:-1], top[:, -1:])
    mistakes = counts[others - 1 <= rival + 1e-12].sum()
    by_class = counts.sum(axis=0)
    boundaries = 2 * (np.count_nonzero(by_class) - 1)
    allowed = min(0.02 * counts.sum() + boundaries, (counts.sum() - by_class.max()) / 8)
    return bool(mistakes <= allowed and allowed > 0)
