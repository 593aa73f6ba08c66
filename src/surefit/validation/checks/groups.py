"""Columns whose levels may be cases, such as patients, that each bring several rows."""

import re
from dataclasses import dataclass, replace

import numpy as np

from surefit.data.dataset import Variable
from surefit.numerics.arguments import argument
from surefit.numerics.arrays import Floats, Indices, numbered
from surefit.numerics.formatting import quoted
from surefit.numerics.results import Finding, Narrowing
from surefit.validation.checks.intraclass import intraclass
from surefit.validation.checks.probe import ProbedDataset, ranked

_FALSE_ALARMS = 0.004  # for a whole table
_HINT = 0.05  # a chance that is small enough once the rows also look alike
LEAST_GROUPS = 10
_MANY_GROUPS = 30
_MOST_MEASUREMENTS = 12
_CASES = "patient|subject|participant|volunteer|person|user|customer|client|speaker|household"
_NAME = re.compile(rf"(?:^|[\W_])(?i:q?id|key|uuid|(?:{_CASES})(?:[\W_]?n\w*)?)$|[a-z](?:Id|ID)$")
_OTHER_CASES = re.compile(
    r"(?i)account|employee|member|student|pupil|respondent|animal|device|session"
)
_PLACE_CODE = re.compile(r"(?i)(?:^|[\W_])(?:zip|post(?:al)?)(?:[\W_]?code)?$|(?:^|[\W_])code$")
_RECURRING = re.compile(
    r"(?i)(?:^|[\W_])(?:zip|post(?:al)?|city|town|county|district|neighbou?rhood|region|state|country"
    r"|area|location|store|shop|branch|station|airport|origin|dest(?:ination)?|carrier|product|item"
    r"|sku|brand|make|model|category|type|class|department|division|occupation|job|title|channel"
    r"|campaign|merchant)(?:code|name|id)?(?:$|[\W_\d])"
)
_CASE_NAME = re.compile(rf"(?i)(?:{_CASES})(?:[\W_]?(?:id|no|nr|number))?")


@dataclass(frozen=True)
class Grouping:
    name: str
    share: float  # of the target's variance that a level's rows have in common
    recurs: bool  # whether new rows will have these levels, as of a product, or are too few to part
    is_alone: bool  # without it, the model would have no column
    choices: int = 1  # the columns like it that could have been named


def narrowing_to(column: str, n_levels: int) -> Finding:
    name, way_on = quoted(column), f"pass {argument('groups', column)}"
    if n_levels < LEAST_GROUPS:
        way_on = f"collect at least {LEAST_GROUPS} of them, and {way_on}"
    return Narrowing(
        "likely_groups",
        f"Rows with the same {name} belong together, so the promise is only about its known "
        f"values. If new rows will bring new ones, {way_on}.",
        f"with one of the {n_levels:,} known values of {name}",
    )


def find_grouping(data: ProbedDataset) -> Grouping | None:
    # A measurement is never a group, but a lone one may show copies.
    codes = (
        c
        for c in data.variables
        if not (c.has_order and np.any(c.values % 1 > 0)) or data.inputs == [c]
    )
    possible = list(filter(_could_group, codes))
    numbers = [c for c in possible if c.has_order and not _is_named(c.name)]
    # Of many such, a list of cases is among those whose values are about equally frequent.
    numbers.sort(key=lambda c: (-_effective_count(c.sizes) / len(c.sizes), c.name))
    candidates = [column for column in possible if column not in numbers[_MOST_MEASUREMENTS:]]
    found, named = {}, [names_cases(column.name) for column in candidates]
    for column, is_named in zip(candidates, named, strict=True):
        if grouping := _judge(column, data, _FALSE_ALARMS / len(candidates) / 2):
            rank = not grouping.recurs, is_named, not column.has_order, grouping.share
            found[rank] = replace(grouping, choices=named.count(is_named))
    return found[max(found)] if found else None


def names_cases(name: str) -> bool:
    """As patient_id does, and product_id does not."""
    return bool(_NAME.search(name) or _OTHER_CASES.fullmatch(name)) and not recurs(name)


def recurs(name: str) -> bool:
    return bool(_RECURRING.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)))


def _is_named(name: str) -> bool:
    """Whether its numbers are codes."""
    return bool(_NAME.search(name) or _PLACE_CODE.search(name) or names_cases(name))


def blocks_of(values: Floats) -> Indices:
    """A number for each level, and for each missing cell."""
    gaps, levels = np.isnan(values), numbered(values)
    return np.where(gaps, levels + np.cumsum(gaps) - 1, levels)


def levels_of(values: Floats) -> Floats:
    return np.unique(values[~np.isnan(values)])


def _could_group(column: Variable) -> bool:
    least = 3 if _CASE_NAME.fullmatch(column.name) else LEAST_GROUPS
    if not column.name or column.kind == "date" or np.count_nonzero(column.sizes > 1) < least:
        return False
    sizes, n = np.bincount(blocks_of(column.values)), len(column.values)
    if _NAME.search(column.name):
        return bool(sizes.max() <= n / 2)
    return bool(len(sizes) <= 0.7 * n and _effective_count(sizes) >= 0.8 * LEAST_GROUPS)


def _effective_count(sizes: Indices) -> float:
    return float(sizes.sum() ** 2 / np.square(sizes).sum())


def _judge(column: Variable, data: ProbedDataset, level: float) -> Grouping | None:
    """The more a column looks like a list of cases, the less its rows need to share."""
    named, blocks = bool(_NAME.search(column.name)), blocks_of(column.values)
    # A measurement's rows also agree with those at the next values. An identifier's do not.
    is_number = column.has_order and not _is_named(column.name)
    strata = blocks // 4 if is_number else None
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
    if not enough or (is_number and _follows_target(column, data, len(sizes))):
        return None
    is_alone = data.inputs == [column]
    is_case = names_cases(column.name) or (not recurs(column.name) and (alike or is_alone))
    lasts = not is_case or len(sizes) < LEAST_GROUPS
    return None if is_number and lasts else Grouping(column.name, best.share, lasts, is_alone)


def _follows_target(column: Variable, data: ProbedDataset, n_levels: int) -> bool:
    """A whole number that the target rises or falls with measures something."""
    answers = data.answers - data.answers.mean(axis=0)
    explained = np.square(ranked(column) @ answers).sum() / len(answers) / np.square(answers).sum()
    return bool(explained > 6 / n_levels)
