"""Bounds for all rows, where the chance that a row got a label follows what the model said of it.

Within a stratum, the labelled rows are taken for a random sample. docs/theory.md has the proof.
"""

from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from scipy.special import chdtrc, xlogy

from surefit import bounds
from surefit.numerics.arrays import Array, Floats, Indices, numbered
from surefit.numerics.results import Repair, Withholding
from surefit.risk.goals import Goal, Request
from surefit.risk.outcomes import Outcomes
from surefit.risk.risk_bounds import Draft, count, prove
from surefit.risk.risks import RISKS, Auc, Risk, leading_risk
from surefit.risk.statements import Bounder, Statement
from surefit.risk.thresholds import ROUNDING, Cut
from surefit.validation.recounts import said_of

_FALSE_ALARMS, _CLEAR_STEP = 0.005, 8.0  # the second is a gain in log likelihood
_LEAST_ROWS, _MOST_CUTS, _MOST_LABELS = 10, 4, 20
_FOR_SIZES = 0.2  # of delta
_PICTURED_ROWS = 20_000


def by_strata(plain: Draft, o: Outcomes, unlabelled: Outcomes, request: Request) -> Draft:
    """`plain` stands if the labelled rows look like a random sample. No other's `truth` is read."""
    names = (
        k for k in ("truth", "answers", "scores", "scales", "given") if getattr(o, k) is not None
    )
    joined: dict[str, Any] = {
        k: np.concatenate([getattr(o, k), getattr(unlabelled, k)]) for k in names
    }
    everyone = replace(o, **joined, by=(), groups=None, stakes=None)
    strata = _strata(everyone, np.arange(len(everyone)) < len(o))
    if not strata.any():
        return plain
    goal = request.goal
    cause = "the rows that got a label were picked by their predictions"
    is_dependent = o.groups is not None or any(isinstance(f, Repair) for f in plain.findings)
    is_covered = not (request.anytime or Auc.leads(plain.outcomes) or o.rule.risk == "profit")
    if is_dependent or not is_covered or (goal and (goal.searches or goal.is_fixed)):
        message = (
            "Which rows got a label follows the predictions, and no bound by strata covers this "
            "request. Label a random sample, or ask for the error or a recall of independent rows."
        )
        return plain.noting(Withholding("missing_labels", message, cause))
    o = replace(prove(o, request).outcomes, top_cut=None)
    sample = _Sample(
        everyone if o.rule == everyone.rule else everyone.under(o.rule), strata, len(o)
    )
    if goal:
        sample = sample.meeting(goal, request.delta / o.guesses, o)
        o = replace(o.under(sample.everyone.rule), cut=sample.everyone.cut)
    message = (
        f"Only {len(o):,} of {len(strata):,} rows have a label, and which do follows the "
        f"predictions. So each of {strata.max() + 1} strata was bounded by itself, and weighed by "
        "all its rows."
    )
    return sample.draft(o, request).noting(Repair("missing_labels", message))


@dataclass(frozen=True)
class _Sample:
    everyone: Outcomes
    strata: Indices
    n: int  # the first so many rows have a label

    def meeting(self, goal: Goal, delta: float, o: Outcomes) -> "_Sample":
        """Under the highest cut that passes. The limit only rises with the cut."""

        def at(cut: float) -> "_Sample":
            cut -= ROUNDING * abs(cut) * bool(o.labels)
            ruled = self.everyone.under(goal.rule(self.everyone, cut))
            return replace(self, everyone=replace(ruled, cut=Cut(cut, True)))

        def limit(cut: float) -> float:
            return (sample := at(cut)).limit(leading_risk(sample.everyone), delta)

        cuts = np.unique(goal.scored(o).scores).clip(-1e300, 1e300).tolist() or [0.0]
        passing = bisect_left(cuts, True, key=lambda cut: limit(cut) > goal.risk)
        best = at(cuts[max(passing - 1, 0)])
        cut = replace(cast(Cut, best.everyone.cut), met=passing > 0)
        return replace(best, everyone=replace(best.everyone, cut=cut))

    def limit(self, risk: Risk, delta: float) -> float:
        """Its rate is lost / (lost + kept), where each is a share of all rows."""
        o, sizes = self.everyone, np.bincount(self.strata)
        seen = np.bincount(self.strata[: self.n], minlength=len(sizes))
        events = self._events(risk, o)
        # Often the prediction settles an event: no flagged row is a miss, whatever its label.
        labels = range(len(o.labels)) if len(o.labels) <= _MOST_LABELS else ()
        others = [self._events(risk, replace(o, truth=np.full(len(o), k))) for k in labels]
        possible = np.any(others, axis=0) if others else np.ones_like(events)
        open_ = np.array([np.bincount(self.strata, each) > 0 for each in possible])
        # A cut that is being chosen must not move the shares of delta.
        for_rate = (1 - _FOR_SIZES) * delta / max(open_.size if o.cut else open_.sum(), 1)
        for_size = _FOR_SIZES * delta / (3 * len(sizes))
        ends, shares = (bounds.binomial_upper, bounds.binomial_lower), []
        for end, event, own, unknown in zip(ends, events, open_, (1.0, 0.0), strict=False):
            hits = np.bincount(self.strata[: self.n], event[: self.n], len(sizes)).astype(int)
            share = 0.0
            for s, size in enumerate(sizes):
                if not own[s]:  # then it is possible in none of all the stratum's rows
                    chance = end(0, size, for_size)
                else:
                    chance = end(hits[s], seen[s], for_rate) if seen[s] else unknown
                share += end(size, len(o), for_size) * chance
            shares.append(share)
        return float(
            min(shares[0], 1) if len(shares) == 1 else shares[0] / sum(shares) if shares[1] else 1
        )

    def _events(self, risk: Risk, o: Outcomes) -> Array:
        losses, counted = risk.losses(o), risk.counted(o)
        return np.array([losses] if counted is True else [losses & counted, ~losses & counted])

    def draft(self, o: Outcomes, request: Request) -> Draft:
        """What was seen is weighed too, by repeating each labelled row in its stratum's measure."""
        own = self.strata[: self.n]
        weights = np.bincount(self.strata)[own] / np.bincount(own)[own]
        weights *= min(max(_PICTURED_ROWS, 10 * self.n) / weights.sum(), 1)
        copies = np.diff(np.append(0, weights.cumsum()).round()).astype(int)
        weighed = count(
            replace(o, rival=None, rival_scores=None).take(np.arange(self.n).repeat(copies)),
            request,
        )
        plain = count(o, request)
        sizes = {s.key: s.n for s in (*plain.statements, plain.headline)}
        family = Counter(s.name for s in plain.statements if s.column is None)

        def restated(s: Statement, parts: int) -> Statement:
            s = s.replace(errors=s.errors * sizes[s.key] / max(s.n, 1), n=sizes[s.key])
            risk = RISKS[s.name](s.label, s.against)
            if o.cut or s.column or not s.proved or type(risk).statement is not Risk.statement:
                return s.unproved()
            bounder = cast(Bounder, risk.bounder(o, Bounder(None, request.delta / parts), False))
            is_binary = risk.losses(o).dtype == bool
            return s.replace(limit=self.limit(risk, bounder.delta)) if is_binary else s.unproved()

        head = restated(weighed.headline, 1)
        if o.cut and o.cut.met:
            head = head.replace(limit=weighed.headline.limit, proved=True)
        statements = tuple(restated(s, family[s.name]) for s in weighed.statements)
        return replace(weighed, statements=statements, headline=head, method="strata_upper")


def _strata(o: Outcomes, labelled: Array) -> Indices:
    """By predicted class, and then wherever along the score the share of labelled rows steps."""
    strata, values = np.zeros(len(o), np.intp), said_of(o)
    if o.has_classes:
        classes = numbered(o.answers)
        gain = _likelihood(np.bincount(classes, labelled), np.bincount(classes)).sum()
        gain -= _likelihood(labelled.sum(), len(o))
        strata = (
            classes if classes.any() and chdtrc(classes.max(), 2 * gain) < _FALSE_ALARMS else strata
        )
    for _ in range(_MOST_CUTS) if values is not None else ():
        assert values is not None
        steps = [_step(values[strata == s], labelled[strata == s]) for s in range(strata.max() + 1)]
        (gain, cut), best = max(steps), steps.index(max(steps))
        if gain < _CLEAR_STEP:
            break
        strata = np.where((strata == best) & (values > cut), len(steps), strata)
    return strata


def _step(values: Floats, labelled: Array) -> tuple[float, float]:
    """The best cut's gain in log likelihood, and the highest value below it."""
    order, n = np.argsort(values), len(values)
    values, hits, sizes = values[order], labelled[order].cumsum(), np.arange(1, n + 1)
    gains = (
        _likelihood(hits, sizes)
        + _likelihood(hits[-1] - hits, n - sizes)
        - _likelihood(hits[-1], n)
    )
    gains *= np.append(np.diff(values) > 0, False) & (np.minimum(sizes, n - sizes) >= _LEAST_ROWS)
    return float(gains.max()), float(values[gains.argmax()])


def _likelihood(hits: Array, sizes: Array | int) -> Floats:
    return xlogy(hits, hits) + xlogy(sizes - hits, sizes - hits) - xlogy(sizes, sizes)
