"""Certifying rows that come in time order: their error by period, and their runs."""

from dataclasses import replace
from typing import Any

import numpy as np

from surefit import bounds
from surefit.certificate.counting import count
from surefit.certificate.dependence.sharing import sharing
from surefit.certificate.forecasts import Observed
from surefit.certificate.statements import PERIOD, Draft, Tally
from surefit.data.untyped import RawColumn
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.formatting import percent
from surefit.numerics.results import notice

_PERIODS = 4
_FALSE_ALARMS = 0.005
_LEAST_RUN = 1.5


def with_periods(draft: Draft, outcomes: Observed, times: RawColumn) -> Draft:
    """Adds what was seen in each quarter of these rows. Equal times stay together."""
    middles = np.cumsum(times.sizes) - times.sizes / 2
    quarters = (middles * _PERIODS // len(times.levels))[times.levels]
    name, counted, lost = outcomes.at_stake()
    seen = []
    for rows in (quarters == quarter for quarter in np.unique(quarters)):
        ends = (_shown(end, times) for end in (times.values[rows].min(), times.values[rows].max()))
        tally = Tally(None, 0.05, subgroup=(PERIOD, " to ".join(map(str, dict.fromkeys(ends)))))
        seen += [tally.rate("error", outcomes.wrong, rows)] * (
            name != "error" and bool(draft.named("error"))
        )
        seen.append(tally.rate(name, lost, rows & counted, draft.headline.label))
    last = seen[-1]
    draft = replace(draft, statements=(*draft.statements, *(s.unproved() for s in seen)))
    floor = bounds.binomial_lower(last.errors, last.n, 0.05) if last.n else 0
    if draft.facts["unit"] != "rows" or floor <= draft.headline.limit:
        return draft
    message = (
        f"The last period erred {percent(last.errors / last.n)}, clearly more than is promised. "
        "The source is changing, and later rows may fare as badly. Watch new rows with `surefit "
        "monitor`, or lower --holdout and count both runs with --models-tried 2."
    )
    return draft.warned(notice("rising_error", message))


def _shown(value: float, times: RawColumn) -> Any:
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
        found = sharing(signal, places // length, places // (8 * length))
        if found.chance > (_FALSE_ALARMS if length <= 4 and runs == 1 else 0.05):
            if length > 2:
                break
        else:
            runs = max(runs, 1 + found.share * (length - 1))
        length *= 2
    return runs


def allow_for_runs(draft: Draft, outcomes: Observed, times: Array, expected: float = 1.0) -> Draft:
    """Where errors come in runs, raise the bounds to those that count each run once.

    `expected` is the length of a run as other rows showed it.
    """
    order = np.argsort(times, kind="stable")
    # A cut that was chosen again to suit the runs must not change them.
    lost = outcomes.lost if outcomes.first_lost is None else outcomes.first_lost
    length = max(expected, run_length(lost[order, None].astype(float), len(order) // 2))
    if outcomes.groups is not None or length < _LEAST_RUN:
        return draft
    runs = max(int(len(order) / np.ceil(length)), 1)
    blocks = np.argsort(order) * runs // len(order)
    message = (
        f"Neighbouring rows err together, so these {len(order):,} are worth about {runs:,} "
        "independent ones, and the bound counts them so. A longer span of time would tighten it."
    )
    cautious = count(replace(outcomes, groups=blocks), draft.terms)
    return draft.loosened(cautious, "kl_upper_on_runs").warned(notice("errors_in_runs", message))
