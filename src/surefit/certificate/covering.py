"""Ranges for a number: how wide they must be, and what they then prove.

The proof is in docs/goal-proofs.md.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from surefit.certificate.cuts import ROUNDING, covering_cut
from surefit.certificate.forecasts import Forecasts
from surefit.certificate.goals import Coverage
from surefit.certificate.statements import (
    Draft,
    Statement,
    Tally,
    Terms,
    digest,
    goal_record,
    row_shares,
)
from surefit.certificate.wild_values import wild_notices
from surefit.numerics.arrays import Floats
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import amount
from surefit.numerics.results import Record, notice

_CHARTED_ROWS, _MOST_BINS, _LEAST_BIN_ROWS = 1000, 5, 30
_NO_GAIN = 0.98


def require_ranges(terms: Terms, **for_classes: object) -> None:
    """Refuse what only a classifier can give."""
    if not isinstance(terms.goal, Coverage | None):
        raise InputError(
            "Recall, precision and a largest error are goals for classes. For a number, ask for a "
            "coverage, such as Coverage(0.9) or --coverage 90%."
        )
    for name, value in {"costs": terms.costs, **for_classes}.items():
        if value is not None:
            raise InputError(
                f"This model predicts a number, so it takes no {name}. Leave that out."
            )


def _delta(forecasts: Forecasts, terms: Terms) -> float:
    """A floor that these rows chose is one of two rules, which share delta."""
    return terms.delta / (2 if forecasts.floor_is_guessed else 1)


def widened(forecasts: Forecasts, terms: Terms, proofs: Sequence[Forecasts]) -> Forecasts:
    """Under the narrowest rule that every sample in `proofs` supports, if there is a goal."""
    if terms.goal is None:
        return forecasts
    risk, delta = terms.goal.risk, _delta(forecasts, terms)
    cuts = [covering_cut(-rows.reaches(), risk, delta, rows.groups) for rows in proofs]
    threshold = max(0.0, *(-cut.threshold for cut in cuts)) * (1 + ROUNDING)
    cut = next((cut for cut in cuts if not cut.met), cuts[0])
    return replace(forecasts, rule=replace(forecasts.rule, threshold=threshold), cut=cut)


def count_ranges(forecasts: Forecasts, terms: Terms) -> Draft:
    f, tally = forecasts, Tally(forecasts.groups, _delta(forecasts, terms), terms.anytime)
    head = tally.rate("coverage", f.wrong)
    method = "binomial_upper" if f.groups is None else "group_kl_upper"
    method = "anytime_upper" if terms.anytime else method
    if f.cut and terms.goal:
        head = replace(head, limit=terms.goal.risk) if f.cut.met else head.unproved()
        method = "order_statistic" if f.groups is None else method
    median = _median(f.truth, row_shares(f.groups, len(f.truth)))
    figures = _estimates(f) | _errors(f, median, "baseline_")
    statements = (head, *_stated(figures, head.n), *_by_subgroup(f, tally))
    kind = "given" if f.given is not None else "scaled" if f.rule.scaled else "even"
    facts = {
        "unit": "rows" if f.groups is None else "groups",
        "baseline_label": median,
        "baseline_error": None,
        "goal": goal_record(f.rule, f.cut, terms, head.n),
        "curves": _curves(f),
        "provenance": {"ranges": kind},
    }
    draft = Draft(statements, terms, method, facts, digest(f.truth, f.centres), head, (f,))
    return draft.warned(*_no_gain(f, figures))


def _estimates(f: Forecasts) -> dict[str, float]:
    """With no known limit to the target, none of these has a bound."""
    widths, shares = np.diff(f.ranges)[:, 0], row_shares(f.groups, len(f.truth))
    found = {"width": float(shares @ widths), "median_width": _median(widths, shares)}
    return found | ({} if f.predicted is None else _errors(f, f.predicted))


def _errors(f: Forecasts, answers: Floats | float, prefix: str = "") -> dict[str, float]:
    errors, shares = np.abs(f.truth - answers), row_shares(f.groups, len(f.truth))
    return {
        f"{prefix}mean_absolute_error": float(shares @ errors),
        f"{prefix}rmse": math.sqrt(shares @ errors**2),
    }


def _stated(
    figures: dict[str, float], n: int, subgroup: tuple[str, object] | None = None
) -> list[Statement]:
    return [Statement(k, v * n, n, 1.0, None, subgroup).unproved() for k, v in figures.items()]


def _median(values: Floats, shares: Floats) -> float:
    if shares.min() == shares.max():
        return float(np.median(values))
    return float(np.quantile(values, 0.5, weights=shares, method="inverted_cdf"))


def _by_subgroup(f: Forecasts, tally: Tally) -> Iterator[Statement]:
    for column, levels, codes in f.by:
        shared = replace(tally.shared(len(levels)), any_cut=f.cut is not None)
        for code, level in enumerate(levels):
            among, subgroup = codes == code, (column, level)
            found = replace(shared, subgroup=subgroup).rate("coverage", f.wrong, among)
            yield found.unproved() if tally.anytime else found  # new rows may add subgroups
            figures = _estimates(f.take(among)) if found.n else {}
            names = ("width", "mean_absolute_error")[: 1 + (f.predicted is not None)]
            yield from _stated({name: figures.get(name, 0.0) for name in names}, found.n, subgroup)


def _no_gain(f: Forecasts, figures: dict[str, float]) -> list[Record]:
    """The median is the best single answer for absolute errors, and the mean for squared ones."""
    if f.predicted is None or not (baseline := figures["baseline_mean_absolute_error"]):
        return []
    spread = _errors(f, float(row_shares(f.groups, len(f.truth)) @ f.truth))["rmse"]
    if figures["mean_absolute_error"] < _NO_GAIN * baseline or figures["rmse"] < _NO_GAIN * spread:
        return []
    if wild_notices(f.truth):  # they drown any gain
        return []
    message = (
        "The predictions are hardly better than always answering the median, which is off by "
        f"{amount(baseline)} on average. More rows or better columns may show a gain."
    )
    return [notice("no_better_than_baseline", message)]


def _curves(f: Forecasts) -> Record:
    """Points for the report's charts. Rows of equal width stay in one bin."""
    n, widths = len(f.truth), np.diff(f.ranges)[:, 0]
    some = np.sort(np.random.default_rng(0).choice(n, min(n, _CHARTED_ROWS), replace=False))
    count = int(np.clip(n // _LEAST_BIN_ROWS, 1, _MOST_BINS))
    sizes = widths.astype(np.float32) if widths.max() < 1e38 else widths  # equal but for rounding
    edges = np.quantile(sizes, np.arange(1, count) / count, method="lower")
    places = np.unique(edges).searchsorted(sizes)
    sums = (np.bincount(places, values) for values in (None, widths, ~f.wrong))
    return Record(
        true=f.truth[some],
        predicted=None if f.predicted is None else f.predicted[some],
        low=f.ranges[some, 0],
        high=f.ranges[some, 1],
        by_width=[
            Record(n=k, width=total / k, coverage=inside / k)
            for k, total, inside in zip(*sums, strict=True)
            if k
        ],
    )
