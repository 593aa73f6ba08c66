"""Chooses a goal's rule on the certifying rows. docs/goal-proofs.md says why that is allowed."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from surefit.certificate.costs import cost_matrix
from surefit.certificate.counting import count
from surefit.certificate.covering import widened
from surefit.certificate.cuts import ROUNDING, covering_cut
from surefit.certificate.forecasts import Forecasts, Observed
from surefit.certificate.goals import Coverage, Goal, MaxError, Precision, Recall, Rule
from surefit.certificate.outcomes import Outcomes
from surefit.certificate.selective import Scored, selective_cut
from surefit.certificate.statements import Draft, Terms
from surefit.numerics.errors import InputError


def proved(
    outcomes: Observed,
    terms: Terms,
    cautious: Callable[[Observed, Terms], Draft] = count,
    guide: Outcomes | None = None,
) -> Draft:
    """Chooses the rule, and counts. If `cautious` also counts other samples, it must suit them too.

    `guide` holds training rows with their left-out scores.
    """
    first = _decided(outcomes, terms, [outcomes], guide)
    draft = cautious(first, terms)
    if terms.goal is None or len(draft.samples) == 1:
        return draft
    samples = [outcomes.take(np.arange(0)) if s is None else s for s in draft.samples]
    return cautious(
        replace(_decided(outcomes, terms, samples, guide), first_lost=first.lost), terms
    )


def _decided(
    outcomes: Observed, terms: Terms, proofs: Sequence[Any], guide: Outcomes | None
) -> Observed:
    if isinstance(outcomes, Forecasts):
        return widened(outcomes, terms, proofs)
    goal = terms.goal
    if goal is None and terms.decide != "cost":
        return outcomes
    if outcomes.scores is None or (goal is None and not outcomes.probable):
        needs = "scores (predict_proba or decision_function)" if goal else "probabilities"
        raise InputError(f"{'A goal' if goal else 'Deciding by cost'} needs a model with {needs}.")
    if goal is None:
        return outcomes.under(Rule("cost", costs=cost_matrix(terms.costs, outcomes.labels)))

    samples = [_scored(goal, sample) for sample in proofs]
    grouped = any(rows.groups is not None for rows in samples)
    # Given the labels, the positive rows' scores are as random as ever. No other proof is so lucky.
    pays = isinstance(goal, Precision) or (isinstance(goal, Recall) and grouped)
    delta = terms.delta / (outcomes.guesses if pays else 1)
    if isinstance(goal, Recall | Coverage):
        cuts = [covering_cut(rows.scores, goal.risk, delta, rows.groups) for rows in samples]
        lowest = min(cut.threshold for cut in cuts)
        cut = replace(next((c for c in cuts if not c.met), cuts[0]), threshold=lowest)
    else:
        cut = selective_cut(samples, goal.risk, delta, _scored(goal, guide) if guide else None)
    tested_in_advance = isinstance(goal, Precision | MaxError) and grouped and cut.met
    threshold = cut.threshold
    if math.isfinite(threshold) and not tested_in_advance:
        below = max(rows.scores[rows.scores < threshold].max(initial=-np.inf) for rows in samples)
        threshold = max(threshold - ROUNDING * abs(threshold), math.nextafter(below, math.inf))
    positive = outcomes.labels[outcomes.focus] if isinstance(goal, Recall | Precision) else None
    return outcomes.under(Rule(goal.name, threshold, positive), replace(cut, samples=len(samples)))


def _scored(goal: Goal, outcomes: Outcomes) -> Scored:
    """The score that the goal cuts, and which rows it would be a mistake to keep."""
    assert outcomes.scores is not None
    scores, truth, groups = outcomes.scores, outcomes.truth, outcomes.groups
    if isinstance(goal, Recall | Precision):
        rows = Scored(scores[:, outcomes.focus], truth != outcomes.focus, groups)
        return rows.take(~rows.wrong) if isinstance(goal, Recall) else rows
    wrong = scores.argmax(axis=1) != truth
    if isinstance(goal, MaxError):
        return Scored(scores.max(axis=1), wrong, groups)
    return Scored(np.where(wrong, scores[np.arange(len(truth)), truth], np.inf), wrong, groups)
