"""Columns whose levels may be cases, such as patients, that each bring several rows."""

import re
from dataclasses import dataclass

import numpy as np

from surefit.data.dataset import Variable
from surefit.numerics.arrays import Indices
from surefit.validation.checks.intraclass import intraclass
from surefit.validation.checks.probe import ProbedDataset

_FALSE_ALARMS = 0.004  # for a whole table
_HINT = 0.05  # a chance that is small enough once the rows also look alike
LEAST_GROUPS = 10
_MANY_GROUPS = 30
_MOST_MEASUREMENTS = 12
_CASES = "patient|subject|participant|volunteer|person|user|customer|client|speaker|household"
_NAME = re.compile(rf"(?:^|[\W_])(?i:q?id|key|uuid|(?:{_CASES})(?:[\W_]?n\w*)?)$|[a-z](?:Id|ID)$")
_CASE_NAME = re.compile(rf"(?i)(?:^|[\W_])(?:{_CASES})(?:[\W_]?(?:id|no|nr|number))?$")


@dataclass(frozen=True)
class Grouping:
    name: str
    share: float  # of the target's variance that a level's rows have in common
    certain: bool  # else it may be a category, such as a product, whose levels will recur
    is_code: bool  # else it may be one of several measurements that a join repeated
    is_few: bool  # too few to hold some out
    has_gaps: bool
    is_alone: bool  # without it, the model would have no column


def find_grouping(data: ProbedDataset) -> Grouping | None:
    possible = [column for column in data.variables if _could_group(column)]
    numbers = [c for c in possible if c.has_order and not _NAME.search(c.name)]
    # Of many such, a list of cases is among those whose values are about equally frequent.
    numbers.sort(key=lambda c: (-_effective_count(c.sizes) / len(c.sizes), c.name))
    candidates = [column for column in possible if column not in numbers[_MOST_MEASUREMENTS:]]
    found = {
        (bool(_NAME.search(column.name)), not column.has_order, grouping.share): grouping
        for column in candidates
        if (grouping := _judge(column, data, _FALSE_ALARMS / len(candidates) / 2))
    }
    return found[max(found)] if found else None


def blocks_of(column: Variable) -> Indices:
    """The column's levels, with each missing cell a level of its own."""
    gaps = np.isnan(column.values)
    return np.where(gaps, column.levels + np.cumsum(gaps) - 1, column.levels)


def _could_group(column: Variable) -> bool:
    least = 3 if _CASE_NAME.search(column.name) else LEAST_GROUPS
    if not column.name or column.kind == "date" or np.count_nonzero(column.sizes > 1) < least:
        return False
    sizes, n = np.bincount(blocks_of(column)), len(column.values)
    if _NAME.search(column.name):
        return bool(sizes.max() <= n / 2)
    return bool(len(sizes) <= 0.7 * n and _effective_count(sizes) >= 0.8 * LEAST_GROUPS)


def _effective_count(sizes: Indices) -> float:
    return float(sizes.sum() ** 2 / np.square(sizes).sum())


def _judge(column: Variable, data: ProbedDataset, level: float) -> Grouping | None:
    """The more a column looks like a list of cases, the less its rows need to share."""
    named, blocks = bool(_NAME.search(column.name)), blocks_of(column)
    # A measurement's rows also agree with those at the next values. An identifier's do not.
    strata = blocks // 4 if column.has_order and not named else None
    signals = [data.answers] + [data.residuals] * (strata is None)
    tests = [intraclass(signal, blocks, strata) for signal in signals]
    best = min(tests, key=lambda test: test.chance)
    if best.chance > _HINT and not named:
        return None
    looks = intraclass(data.whitened, blocks, strata)
    # A direction or two of likeness is only a category that goes with some measurements.
    width = data.whitened.shape[1]
    least = max(0.25, min(2, width - 0.4) / width) if width > 1 else 1.0
    alike = looks.share > least and looks.chance < level
    share = max((test.share for test in tests if test.chance < level), default=0.0)
    sizes = np.bincount(column.levels[~np.isnan(column.values)])
    count = _effective_count(sizes)
    if named or alike:
        enough = (named and alike) or share > 0.02 or (alike and best.share > 0.02)
    elif count >= max(_MANY_GROUPS, len(sizes) / 3):
        enough = share > (0.15 if column.has_order else 0.05)
    else:  # a few cases bring about as many rows each, and a category's levels seldom do
        enough = share > 0.35 and count > 0.82 * len(sizes)
    if not enough:
        return None
    return Grouping(
        column.name,
        best.share,
        certain=named and alike,
        is_code=named or column.kind == "category",
        is_few=len(sizes) < LEAST_GROUPS,
        has_gaps=bool(sizes.sum() < len(blocks)),
        is_alone=[c for c in data.variables if c.used] == [column],
    )
