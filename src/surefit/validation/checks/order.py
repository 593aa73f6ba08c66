"""Rows that follow their neighbours, in the file or in time."""

import re
from dataclasses import dataclass

import numpy as np

from surefit.data.dataset import Variable
from surefit.numerics.arrays import Array, Indices, numbered
from surefit.validation.checks.intraclass import intraclass
from surefit.validation.checks.probe import LEAST_ROWS, ProbedDataset, narrowed

_FALSE_ALARMS = 0.004  # for a whole table
_MOST_CLOCKS = 3
_SHORT_RUN = 8
_FINE = 10  # levels
_TIME_NAME = re.compile(
    r"(?i)(?:^|[\W_])(?:t|ts|time\w*|date\w*|year|yr|month|week|day|period|batch|step|seq\w*)"
    r"(?:$|[\W_])"
)
_YEAR_NAME = re.compile(
    r"(?i)(?:(?:sale|order|fiscal|survey|calendar|report)[\W_]?)?(?:year|yr|period|timestamp|date)"
    r"(?:[\W_]?sold)?"
)
_AGE_NAME = re.compile(r"(?i)birth|born|(?:^|[\W_])(?:dob|hired?|built|founded)(?:$|[\W_])")


@dataclass(frozen=True)
class Series:
    clock: Variable | None  # the column that gives the order, if one does
    choices: int  # the orders that were tried


def find_series(data: ProbedDataset) -> Series | None:
    """Tries the file's own order, and that of each date or running number."""
    clocks = [column for column in data.variables if _may_be_clock(column)]
    clocks.sort(key=lambda column: (column.kind != "date", -len(column.sizes)))
    rows = np.arange(len(data))
    rising = [c for c in clocks if _is_sorted(c.levels, np.zeros_like(rows), True)]
    others = [
        c for c in clocks if c not in rising and (c.kind == "date" or not c.used or _is_year(c))
    ]
    # New rows will not be later in a date of birth.
    others = [c for c in others if not _AGE_NAME.search(c.name)][:_MOST_CLOCKS]
    # A fit to the clock itself would hide the change that goes with it.
    timeless = (
        ProbedDataset.of([c for c in data.variables if c not in rising], data.target)
        if rising
        else data
    )
    if _follow_each_other(timeless, rows, _FALSE_ALARMS, in_file_order=True):
        # A coarse clock would cut far from the share that is wanted.
        fine = (c for c in rising if len(c.sizes) >= _FINE or c.levels[0] > c.levels[-1])
        return Series(next(fine, None), 1 + len(others))
    for column in others:
        rows = np.argsort(column.values, kind="stable")[: np.isfinite(column.values).sum()]
        if _follow_each_other(data, rows, _FALSE_ALARMS / _MOST_CLOCKS, in_file_order=False):
            return Series(column, 1 + len(others))
    return None


def _is_year(column: Variable) -> bool:
    """Or a running count of periods. A month or a weekday comes round again."""
    return bool(_YEAR_NAME.fullmatch(column.name))


def _may_be_clock(column: Variable) -> bool:
    if not column.has_order or len(column.sizes) < 3:
        return False
    running = not column.used and 2 * len(column.sizes) > len(column.values)
    return column.kind == "date" or running or bool(_TIME_NAME.search(column.name))


def _follow_each_other(
    data: ProbedDataset, rows: Indices, level: float, in_file_order: bool
) -> bool:
    """Whether stretches of some length share their errors, beyond chance and enough to matter."""
    if (n := len(rows)) < LEAST_ROWS:
        return False
    residuals, strata = data.residuals[rows], sorted_runs(data, rows)
    features = narrowed(data.design[rows], 16)
    slopes = (narrowed(residuals, 2)[:, :, None] * features[:, None]).reshape(n, -1)
    # Within one class, the residuals tell of the columns alone, and slow change is harmless.
    drift_shows = not data.has_classes or _runs(strata, data.target[rows])[-1] > strata[-1]
    lengths = np.geomspace(2, n / 3, int(np.log(n) / 1.3)).astype(int)
    for length in lengths:
        # Neighbours that look alike and err alike can be memorised; a long stretch with slopes
        # of its own is a boundary that moves.
        slow = drift_shows and length >= n / 14
        tests = [(slopes, 0.02 / features.shape[1] if slow else 0.15)]
        if in_file_order:  # in a date's order, these could be that date's honest effect
            least = np.clip(5 / length, 0.003, 0.3) if drift_shows else 0.3
            tests += [(residuals, least), (np.linalg.norm(residuals, axis=1)[:, None], least)]
        blocks = _runs(strata, np.arange(n) // length)
        for signal, least_share in tests:
            found = intraclass(signal, blocks, strata)
            if found.share > least_share and found.chance < level / len(tests) / len(lengths):
                return True
    return False


def _runs(strata: Indices, values: Array) -> Indices:
    """The strata, cut again wherever the value changes."""
    return np.append(0, np.cumsum((np.diff(strata) != 0) | (np.diff(values) != 0)))


def sorted_runs(data: ProbedDataset, rows: Indices) -> Indices:
    """The runs that sorting by the target or by other columns made. Those are no dependence."""
    strata, target = np.zeros(len(rows), np.intp), numbered(data.target[rows])
    if data.has_classes and _runs(strata, target)[-1] < 3 * (target.max() + 1):
        strata = _runs(strata, target)  # perhaps of two or three files, end to end
    keys = [(target, not data.has_classes)] + [
        (c.levels[rows], c.has_order)
        for c in data.variables
        if not _may_be_clock(c) and (c.has_order or c.used) and not _TIME_NAME.search(c.name)
    ]
    while sorted_by := [levels for levels, ordered in keys if _is_sorted(levels, strata, ordered)]:
        runs = min((_runs(strata, levels) for levels in sorted_by), key=lambda runs: runs[-1])
        if runs[-1] > len(rows) / _SHORT_RUN:  # then several runs make a stratum
            return _runs(strata, runs * (len(rows) // _SHORT_RUN) // (runs[-1] + 1))
        strata = runs
    return strata


def _is_sorted(levels: Indices, strata: Indices, ordered: bool) -> bool:
    """Whether, within each stratum, numbers only rise or fall, or each category is one run."""
    steps = np.diff(levels)[np.diff(strata) == 0]
    if not (changes := np.count_nonzero(steps)):
        return False
    if ordered:
        return bool(steps.min() >= 0 or steps.max() <= 0)
    count = strata[-1] + 1
    return bool(changes <= count * levels.max()) and bool(
        changes + count == len(np.unique(levels * count + strata))
    )
