"""Certifying rows that come in time order: their error by period, and their runs."""

from dataclasses import replace
from typing import Any

import numpy as np

from surefit import bounds
from surefit.data.dataset import Variable
from surefit.numerics.arguments import argument
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.formatting import percent
from surefit.numerics.results import Finding
from surefit.risk.outcomes import Outcomes
from surefit.risk.risk_bounds import Draft, Subsample
from surefit.risk.risks import Auc, Error, leading_risk
from surefit.risk.statements import PERIOD, Bounder, Runs
from surefit.validation.checks.intraclass import intraclass

_PERIODS = 4
_FALSE_ALARMS = 0.005
_LEAST_RUN = 1.5


def with_periods(draft: Draft, times: Variable) -> Draft:
    """Adds what was seen in each quarter of its rows. Equal times stay together."""
    o, middles = draft.outcomes, np.cumsum(times.sizes) - times.sizes / 2
    quarters, seen = (middles * _PERIODS // len(times.levels))[times.levels], []
    risks = dict.fromkeys([*([Error()] if o.has_classes else []), leading_risk(o)])
    for rows in (quarters == quarter for quarter in np.unique(quarters)):
        ends = (_shown(end, times) for end in (times.values[rows].min(), times.values[rows].max()))
        period = " to ".join(map(str, dict.fromkeys(ends)))
        for risk in risks:
            found = risk.statement(o, Bounder(None, 0.05), rows)
            seen.append(found.unproved().replace(column=PERIOD, level=period))
    draft, last = replace(draft, statements=(*draft.statements, *seen)), seen[-1]
    floor = bounds.binomial_lower(last.errors, last.n, 0.05) if last.n else 0
    if o.groups is not None or floor <= draft.headline.limit:
        return draft
    message = (
        f"The last period erred {percent(last.errors / last.n)}, clearly more than is promised. "
        "The source is changing, and later rows may fare as badly. Monitor new rows, or lower "
        f"{argument('holdout')} and count both runs with {argument('models_tried', 2)}."
    )
    return draft.noting(Finding("rising_error", message))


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


def runs_as_groups(
    times: Array, expected: float, rows: Array | None, o: Outcomes
) -> list[Subsample]:
    """Where errors come in runs, a way to count each run once.

    `expected` is the length of a run as other rows showed it, and `times` are those of `rows`.
    """
    o, order = Subsample("", rows).of(o), np.argsort(times, kind="stable")
    if o.groups is not None or Auc.leads(o):
        return []
    risk = leading_risk(o)
    lost = risk.losses(o) * risk.counted(o)
    length = max(expected, run_length(lost[order, None].astype(float), len(order) // 2))
    if length < _LEAST_RUN:
        return []
    runs = max(int(len(order) / np.ceil(length)), 1)
    found = Runs(
        "errors_in_runs",
        f"Neighbouring rows err together, so these {len(order):,} are worth about {runs:,} "
        "independent ones, and the bound counts them so. A longer span of time would tighten it.",
    )
    return [
        Subsample(
            "kl_upper_on_runs", rows, np.argsort(order) * runs // len(order), lambda *_: found
        )
    ]
