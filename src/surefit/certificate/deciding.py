"""Chooses a goal's rule on the certifying rows. docs/goal-proofs.md says why that is allowed."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from surefit.certificate.costs import cost_matrix
from surefit.certificate.counting import count
from surefit.certificate.cuts import Cut, covering_cut
from surefit.certificate.goals import Coverage, Goal, MaxError, Precision, Recall, Rule
from surefit.certificate.outcomes import Outcomes
from surefit.certificate.selective import Scored, selective_cut
from surefit.certificate.statements import Draft, Terms
from surefit.core.errors import InputError

_ROUNDING = 1e-9  # rows tied with the cut must stay inside, however their scores are summed


def proved(
    outcomes: Outcomes,
    terms: Terms,
    cautious: Callable[[Outcomes, Terms], Draft] = count,
    guide: Outcomes | None = None,
) -> Draft:
    """Chooses the rule, and counts. If `cautious` also counts other samples, it must suit them too.

    `guide` holds training rows with their left-out scores.
    """
    draft = cautious(_decided(outcomes, terms, [outcomes], guide), terms)
    if terms.goal is None or len(draft.samples) == 1:
        return draft
    samples = [outcomes.take(np.arange(0)) if s is None else s for s in draft.samples]
    return cautious(_decided(outcomes, terms, samples, guide), terms)


def _decided(
    outcomes: Outcomes, terms: Terms, proofs: Sequence[Outcomes], guide: Outcomes | None
) -> Outcomes:
    goal = terms.goal
    if goal is None and terms.decide != "cost":
        return outcomes
    if outcomes.scores is None or (goal is None and not outcomes.probable):
        needs = "scores (predict_proba or decision_function)" if goal else "probabilities"
        raise InputError(f"{'A goal' if goal else 'Deciding by cost'} needs a model with {needs}.")
    if goal is None:
        return outcomes.under(Rule("cost", costs=cost_matrix(terms.costs, outcomes.labels)))

    delta = terms.delta
    # Given the labels, the positive rows' scores are as random as ever. No other proof is so lucky.
    if outcomes.positive_is_guessed and not (isinstance(goal, Recall) and outcomes.groups is None):
        delta /= len(outcomes.labels) if isinstance(goal, Recall | Precision) else 1
    samples = [_scored(goal, sample) for sample in proofs]
    if isinstance(goal, Recall | Coverage):
        cuts = [covering_cut(rows.scores, goal.risk, delta, rows.groups) for rows in samples]
        lowest = min(cut.threshold for cut in cuts)
        cut = replace(next((c for c in cuts if not c.met), cuts[0]), threshold=lowest)
    else:
        cut = _selective(samples, goal.risk, delta, _scored(goal, guide) if guide else None)
    tested_in_advance = isinstance(goal, Precision | MaxError) and outcomes.groups is not None
    threshold = cut.threshold
    if math.isfinite(threshold) and not tested_in_advance:
        below = max(rows.scores[rows.scores < threshold].max(initial=-np.inf) for rows in samples)
        threshold = max(threshold - _ROUNDING * abs(threshold), math.nextafter(below, math.inf))
    positive = outcomes.labels[outcomes.focus] if isinstance(goal, Recall | Precision) else None
    return outcomes.under(Rule(goal.name, threshold, positive), cut)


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


def _selective(samples: list[Scored], risk: float, delta: float, guide: Scored | None) -> Cut:
    random = np.random.default_rng(0)
    if not all(len(rows.scores) for rows in samples):
        return Cut(math.inf, False)
    searched = samples if samples[0].groups is None else samples[:1]
    cuts = [selective_cut(rows, risk, delta, random, guide) for rows in searched]
    cut = max(cuts, key=lambda cut: (not cut.met, cut.threshold))
    # A cut above one that passes need not pass, so the highest is put to every sample again.
    for rows in samples[samples[0].groups is not None :] if len(samples) > 1 and cut.met else ():
        kept = rows.scores >= cut.threshold
        fixed = Scored(kept.astype(np.float64), rows.wrong | ~kept, rows.groups)
        if not selective_cut(
            fixed, risk, delta, random, guide if rows.groups is None else None
        ).met:
            return Cut(cut.threshold, False)
    return cut
