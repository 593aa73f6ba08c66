"""More ways to count certifying rows that belong together, where no split is left to change."""

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from surefit.data.dataset import Variable
from surefit.numerics.arguments import argument
from surefit.numerics.arrays import Array, Floats, Indices, numbered, some_of
from surefit.numerics.results import Finding, Repair
from surefit.risk.outcomes import Outcomes
from surefit.risk.risk_bounds import Subsample
from surefit.risk.risks import Auc, leading_risk
from surefit.validation.checks.findings import Dependences, stretches
from surefit.validation.checks.groups import blocks_of, find_grouping, levels_of, narrowing_to
from surefit.validation.checks.intraclass import centred, intraclass
from surefit.validation.checks.order import sorted_runs
from surefit.validation.checks.probe import LEAST_ROWS, ProbedDataset, one_of_each, target_points
from surefit.validation.periods import (
    FILE_ORDER,
    as_runs,
    in_time_order,
    period_of,
    run_length,
    worse_periods,
)

COUNTED_ONCE = "the promise also holds where {} count once each"
_FALSE_ALARMS = 0.005
_LEAST_CASES, _LARGEST_CASE = 20, 50


@dataclass(frozen=True)
class Recount:
    """What is done about the findings on a fitted model's certifying rows."""

    probed: ProbedDataset
    found: Dependences
    rows: Indices  # those that are counted

    def ways(self) -> list[Subsample]:
        if not (grouping := self.found.cases):
            return []
        return as_groups(blocks_of(self._column(grouping.name).values), self.found.share)

    def from_losses(self, o: Outcomes) -> list[Subsample]:
        if not self.found.series:
            return []
        return (
            in_time_order(self._times.values, 1.0, o)
            if not self.found.cases
            else worse_periods(self._times.values[o.origins], _FALSE_ALARMS, o)
        )

    def findings(self, classes: Array | None, is_narrowed: bool) -> list[Finding]:
        found = self.found
        if found.interpolated:
            return [found.withholding(classes)]
        if found.grouping and found.grouping.recurs and not is_narrowed:
            return [
                narrowing_to(
                    found.grouping.name, len(levels_of(self._column(found.grouping.name).values))
                )
            ]
        return Dependences(found.cases).repairs(COUNTED_ONCE)

    def provenance(self) -> dict[str, Any]:
        if self.found.series:
            times = self._times
            return {
                "split": "time",
                "split_column": times.name,
                "split_found": True,
                "period": period_of(times),
            }
        if grouping := self.found.cases:
            return {"split": "groups", "split_column": grouping.name, "split_found": True}
        return {}

    def _column(self, name: str) -> Variable:
        return next(c for c in self.probed.variables if c.name == name).take(self.rows)

    @property
    def _times(self) -> Variable:
        clock = self.found.series and self.found.series.clock
        if clock and not np.isnan((times := self._column(clock.name)).values).any():
            return times
        return Variable.of(FILE_ORDER, "number", self.rows + 1)


def as_groups(blocks: Indices, share: float, finding: Finding | None = None) -> list[Subsample]:
    return [Subsample("{}_on_groups", None, blocks, lambda *_: finding, share), *by_rows(blocks)]


def by_rows(blocks: Indices) -> list[Subsample]:
    """A mean over groups can hide large ones that err, so the rows are bounded too."""
    sizes, rows = np.bincount(blocks), None
    if (worth := int(sizes.sum() ** 2 / np.square(sizes).sum())) < 0.7 * len(sizes):
        rows = some_of(len(blocks), worth)
    return [
        Subsample("{}_on_all_rows"),
        *([] if rows is None else [Subsample("{}_on_some_rows", rows)]),
    ]


def groups_that_err_together(columns: list[Variable], o: Outcomes) -> list[Subsample]:
    """For a file of predictions, where only the mistakes can show that rows belong together."""
    unused = [replace(column, used=False) for column in columns]
    data = ProbedDataset.of(unused, numbered(_mistakes(o) > 0))
    if not (grouping := find_grouping(data.take(stretches(len(data))))):
        return []
    found = Dependences(replace(grouping, recurs=False))
    blocks = blocks_of(next(c.values for c in columns if c.name == grouping.name))
    return as_groups(blocks, found.share, *found.repairs(COUNTED_ONCE))


def equal_scores(o: Outcomes) -> list[Subsample]:
    """Rows that a model gives one score of many digits, and perhaps one label, are one case."""
    if (values := said_of(o)) is None:
        return []
    sizes = np.bincount(cases := numbered(values))
    if np.count_nonzero(sizes > 1) < _LEAST_CASES or len(sizes) > 0.95 * len(o):
        return []
    some = np.unique(values)[some_of(len(sizes), 200)]
    is_fine = np.median([len(f"{value:.6g}".strip("-0.").replace(".", "")) for value in some]) >= 5
    if not (is_fine and np.quantile(sizes[cases], 0.9) <= _LARGEST_CASE):
        # A tree's leaf also has one score, but its rows are no more alike than the next leaf's.
        found = intraclass(centred(target_points(o.truth), cases // 4), cases, cases // 4)
        if found.share < 0.15 or found.chance > _FALSE_ALARMS:
            return []
    finding = Repair(
        "repeated_rows",
        f"These {len(o):,} rows have only {len(sizes):,} different predictions, as copies of a "
        "case would, so each counts once. If they are separate cases, pass "
        f"{argument('independent', True)}.",
    )
    everyone = Subsample("{}_on_all_rows", finding=lambda *_: finding)
    return [Subsample(rows=one_of_each(cases)), everyone]


def in_file_order(o: Outcomes) -> list[Subsample]:
    """Runs of mistakes, or a rise in them, beyond what sorting by label or score explains."""
    if len(o) < LEAST_ROWS:
        return []
    said = [v for v in (o.answers, said_of(o), *(s.codes for s in o.by)) if v is not None]
    columns = [Variable.of("", "number", values) for values in said]
    columns += [replace(column, kind="category") for column in columns if len(column.sizes) < 100]
    rows = stretches(len(o))
    strata = sorted_runs(ProbedDataset.of(columns, o.truth), rows)
    length = run_length(centred(_mistakes(o)[rows, None], strata), len(rows) // 2)
    places = np.arange(len(o))
    rising = [] if strata.any() else worse_periods(places, _FALSE_ALARMS, o)
    return [*as_runs(places, length, o), *rising]


def said_of(o: Outcomes) -> Floats | None:
    """One number for each row that the model gave it."""
    if not o.labels:
        return o.answers if o.answers is not None else cast(Floats, o.given)[:, 0]
    return (
        None if o.scores is None else o.scores[:, o.focus] if o.focus >= 0 else o.scores.max(axis=1)
    )


def _mistakes(o: Outcomes) -> Floats:
    """Scores alone are cut so as to flag as many rows as are positive."""
    if not Auc.leads(o):
        return (risk := leading_risk(o)).losses(o) * risk.counted(o) * 1.0
    positive, scores = o.truth == o.focus, o.scores[:, o.focus]
    return 1.0 * (positive != (scores > np.quantile(scores, 1 - positive.mean())))
