"""Certifying rows that come in time order: their error by period, and their runs."""

import math
from dataclasses import replace
from typing import Any, cast

import numpy as np
from scipy.special import bdtrc

from surefit.data.dataset import Variable
from surefit.data.privacy import LEAST_ROWS
from surefit.numerics.arrays import Array, Floats, Indices, numbered
from surefit.numerics.formatting import percent, quoted
from surefit.numerics.results import Repair
from surefit.risk.outcomes import Outcomes
from surefit.risk.risk_bounds import Draft, Subsample
from surefit.risk.risks import Auc, Error, leading_risk
from surefit.risk.statements import PERIOD, Bounder
from surefit.validation.checks.intraclass import intraclass
from surefit.validation.checks.probe import one_of_each

FILE_ORDER = "row"  # the time that a user names where no column has the time
_PERIODS, _MOST_PERIODS, _PERIOD_ROWS = 4, 12, 300
_FALSE_ALARMS = 0.005
_RISING = 0.15  # a false alarm only loosens the bound
_LEAST_RUN = 1.5


def with_periods(draft: Draft, times: Variable) -> Draft:
    """Adds what was seen in each quarter of its rows. Equal times stay together."""
    o, times = draft.outcomes, times.take(cast(Indices, draft.outcomes.origins))
    middles = np.cumsum(times.sizes) - times.sizes / 2
    quarters, seen = (middles * _PERIODS // len(times.levels))[times.levels], []
    risks = dict.fromkeys([*([Error()] if o.has_classes else []), leading_risk(o)])
    for rows in (quarters == quarter for quarter in np.unique(quarters)):
        period = _ends(times.take(np.flatnonzero(rows)))
        for risk in risks:
            found = risk.statement(o, Bounder(o.groups, 0.05), rows)
            seen.append(found.unproved().replace(column=PERIOD, level=period))
    return replace(draft, statements=(*draft.statements, *seen))


def period_of(times: Variable) -> str:
    """What follows "new rows" in a promise about these."""
    if times.name == FILE_ORDER:
        return f"like the file's latest (rows {_ends(times)})"
    return f"like the latest ({quoted(times.name)} {_ends(times)})"


def _ends(times: Variable) -> str:
    """A few rows in from each end, so that no one's own time is shown."""
    rising = np.sort(times.values)
    skipped = 0 if times.name == FILE_ORDER else min(LEAST_ROWS, (len(rising) - 1) // 2)
    ends = (str(_shown(end, times)) for end in (rising[skipped], rising[-1 - skipped]))
    return " to ".join(dict.fromkeys(ends))


def worse_periods(times: Array, chance: float, o: Outcomes) -> list[Subsample]:
    """The last quarter of these rows, if it errs more but for this chance; and the worst period."""
    if Auc.leads(o):
        return []
    sizes = np.bincount(levels := numbered(times))
    places = (np.cumsum(sizes) - sizes / 2)[levels] / len(times)
    count = np.clip(len(times) // _PERIOD_ROWS, _PERIODS, _MOST_PERIODS)
    periods = (places * count).astype(np.intp)
    tests = [(places > 1 - 1 / _PERIODS, chance, "The last quarter")]
    others = [(periods == k, _FALSE_ALARMS / count, "One period") for k in np.unique(periods)]
    tests.append(max(others, key=lambda test: _rate(o, test[0])[0]))
    found: list[Subsample] = []
    for rows, level, name in tests:
        (rate, n), (usual, m) = _rate(o, rows), _rate(o, ~rows)
        if n and m and bdtrc(rate * n - 1, math.ceil(rate * n + usual * m), n / (n + m)) < level:
            message = (
                f"{name} of the certifying rows erred {percent(rate)}, and the others "
                f"{percent(usual)}, so the promise holds for it alone too."
            )
            finding = None if found else Repair("rising_error", message)
            found.append(Subsample("{}_on_worst_period", rows, finding=lambda *_, f=finding: f))
    return found


def _rate(o: Outcomes, rows: Array) -> tuple[float, int]:
    """The headline's mean loss in these rows, and how many it counts."""
    risk = Error() if (head := leading_risk(o)).is_gain else head
    losses = risk.losses(o)[risk.counted(o) & rows] / risk.worst
    return float(losses.mean()) if len(losses) else 0.0, len(losses)


def _shown(value: float, times: Variable) -> Any:
    if times.kind != "date":
        return int(value) if value % 1 == 0 and abs(value) < 2**53 else float(value)
    unit = "s" if np.any(times.values % 86400) else "D"
    return str(np.datetime64(int(value), "s").astype(f"datetime64[{unit}]")).replace("T", " ")


def run_length(signal: Floats, longest: int) -> float:
    """About how many rows in a row are worth one independent row.

    Each stretch is compared with those around it, so that a slow drift does not count: the
    binomial bound covers the mean of rates that differ.
    """
    places, length, runs = np.arange(len(signal)), 2, 1.0
    while length <= longest:
        found = intraclass(signal, places // length, places // (8 * length))
        if found.chance > (_FALSE_ALARMS if length <= 4 and runs == 1 else 0.05):
            if length > 2:
                break
        else:
            runs = max(runs, 1 + found.share * (length - 1))
        length *= 2
    return runs


def in_time_order(times: Array, expected: float, o: Outcomes) -> list[Subsample]:
    """Ways to count rows that follow each other. Others showed runs of the `expected` length."""
    times = times[o.origins]
    if o.groups is None and not Auc.leads(o):
        risk, order = leading_risk(o), np.argsort(times, kind="stable")
        lost = (risk.losses(o) * risk.counted(o))[order, None].astype(float)
        expected = max(expected, run_length(lost, len(order) // 2))
    return [*as_runs(times, expected, o), *worse_periods(times, _RISING, o)]


def as_runs(times: Array, length: float, o: Outcomes) -> list[Subsample]:
    """Where errors come in runs of this length, a way to count each run once."""
    if o.groups is not None or length < _LEAST_RUN:
        return []
    count = max(int(len(o) / np.ceil(length)), 1)
    runs = np.argsort(np.argsort(times, kind="stable")) * count // len(o)
    found = Repair(
        "errors_in_runs",
        f"Neighbouring rows err together, so these {len(o):,} count as {count:,} independent ones.",
    )
    way = Subsample("{}_on_runs", finding=lambda *_: found)
    return [replace(way, rows=one_of_each(runs)) if Auc.leads(o) else replace(way, groups=runs)]
