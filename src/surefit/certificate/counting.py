"""From a model's answers on fresh rows to the statements that they prove."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from surefit.certificate.costs import cost_matrix
from surefit.certificate.covering import count_ranges
from surefit.certificate.forecasts import Forecasts, Observed
from surefit.certificate.outcomes import Outcomes
from surefit.certificate.ranking import Ranking, curves
from surefit.certificate.rivals import comparison
from surefit.certificate.statements import (
    Draft,
    Statement,
    Tally,
    Terms,
    digest,
    goal_record,
    row_shares,
)
from surefit.numerics.arrays import Array, Indices
from surefit.numerics.errors import InputError

_METHODS = {"rows": "binomial_upper", "groups": "group_kl_upper"}


def count(outcomes: Observed, terms: Terms) -> Draft:
    if isinstance(outcomes, Forecasts):
        return count_ranges(outcomes, terms)
    truth, labels, groups = outcomes.truth, outcomes.labels, outcomes.groups
    unit, shares = "rows" if groups is None else "groups", row_shares(groups, len(truth))
    sizes, ranking = np.bincount(truth, shares), Ranking.of(outcomes)
    of_scores = tuple(ranking.statements(terms)) if ranking else ()
    facts = {
        "unit": unit,
        "baseline_label": labels[sizes.argmax()],
        "curves": curves(outcomes, ranking),
    }
    facts["baseline_error"] = round(max(1 - sizes.max(), 0.0), 14)
    if outcomes.predicted is None:
        if outcomes.by or terms.costs is not None or outcomes.rival is not None or terms.anytime:
            raise InputError(
                "Subgroups, costs, a rival and --anytime need answers, and scores alone have no "
                "cut. Give a goal, or the predicted labels too."
            )
        if len(labels) < 2 or len(np.unique(truth)) < 2:
            raise InputError("Every row has the same label, so the scores have nothing to rank.")
        statements = of_scores
        return Draft(
            statements, terms, "auc_lower", facts, digest(truth), statements[0], (outcomes,)
        )

    tally = Tally(groups, terms.delta, terms.anytime)
    # Where a class is flagged from a cut that these rows chose, the bound must hold at every cut.
    flags = outcomes.cut is not None and outcomes.rule is not None and outcomes.rule.flags
    mistakes = by_class = tally
    if flags:
        at_cut = replace(tally, any_cut=True)
        mistakes = replace(at_cut.shared(outcomes.guesses), rising=truth != outcomes.focus)
        # A class's rows are as random as ever given the labels, which settle the guess.
        by_class = at_cut if groups is None else at_cut.shared(outcomes.guesses)
    statements = (
        mistakes.rate("error", outcomes.wrong),
        *_by_class(outcomes, by_class),
        *_by_rule(outcomes, tally),
        *of_scores,
        *_by_subgroup(outcomes, tally, mistakes),
        *([] if terms.costs is None else [_cost(outcomes, mistakes, terms.costs)]),
        *([] if outcomes.rival is None else comparison(outcomes, terms)),
    )
    rows = zip(labels, _confusion(truth, outcomes.predicted, len(labels)), strict=True)
    facts["confusion"] = {true: dict(zip(labels, row, strict=True)) for true, row in rows}
    promise = outcomes.rule and outcomes.rule.name != "cost" and _promise(outcomes, tally, terms)
    facts["goal"] = goal_record(outcomes.rule, outcomes.cut, terms, tally.units(len(truth)))
    method = "anytime_upper" if flags or terms.anytime else _METHODS[unit]
    data_hash = digest(truth, outcomes.predicted)
    return Draft(statements, terms, method, facts, data_hash, promise or statements[0], (outcomes,))


def _promise(outcomes: Outcomes, tally: Tally, terms: Terms) -> Statement:
    """What the rule is for: the goal's level or, for an older rule, what these rows prove."""
    name, among, lost = outcomes.at_stake()
    statement = tally.rate(name, lost, among, label=outcomes.rule and outcomes.rule.positive)
    if outcomes.cut is None or terms.goal is None:
        return statement
    return replace(statement, limit=terms.goal.risk) if outcomes.cut.met else statement.unproved()


def _by_class(outcomes: Outcomes, tally: Tally) -> Iterator[Statement]:
    """Each of the two families holds as a whole."""
    truth, answers, labels = outcomes.truth, outcomes.predicted, outcomes.labels
    assert answers is not None
    classes = np.union1d(np.flatnonzero(np.bincount(truth)), outcomes.known)
    for k in classes:
        own = replace(tally, any_cut=tally.any_cut and (k == outcomes.focus or outcomes.sways_cut))
        yield own.shared(len(classes)).rate("recall", outcomes.wrong, truth == k, label=labels[k])
    fixed_list = tally.groups is not None or tally.anytime
    given = np.arange(len(labels)) if fixed_list else np.flatnonzero(np.bincount(answers))
    for k in given:
        found = tally.shared(len(given)).rate("precision", outcomes.wrong, answers == k, labels[k])
        yield found.unproved() if tally.any_cut else found  # its rows depend on the cut


def _by_rule(
    outcomes: Outcomes, tally: Tally, among: Array | bool = True, subgroup: Any = None
) -> Iterator[Statement]:
    """What acting on the answers would mean, in all rows or in one subgroup."""
    rule, chosen = outcomes.rule, outcomes.cut is not None
    at_cut = replace(tally, any_cut=chosen, subgroup=subgroup)
    if rule and rule.name in ("max_error", "coverage"):
        assert outcomes.scores is not None
        name, counted, lost = outcomes.at_stake()
        if rule.name == "max_error":
            yield at_cut.rate("answered_share", ~counted, among)
        elif subgroup is None:
            sizes = rule.sets(outcomes.scores, outcomes.labels).sum(axis=1)
            yield Statement("width", int(sizes.sum()), len(sizes), 1.0).unproved()
        if subgroup is not None:
            found = at_cut.rate(name, lost, counted & among)
            yield found.unproved() if chosen and rule.name == "max_error" else found
    elif outcomes.focus >= 0:
        label, positive = outcomes.labels[outcomes.focus], outcomes.truth == outcomes.focus
        flagged = np.asarray(outcomes.predicted == outcomes.focus)
        at_cut = at_cut.shared(outcomes.guesses)
        if subgroup is None:
            others = replace(at_cut, any_cut=chosen and outcomes.sways_cut)
            yield others.rate("false_alarm_rate", flagged, ~positive, label)
        else:
            yield at_cut.rate("recall", ~flagged, positive & among, label)
        yield at_cut.rate("flagged_share", flagged, among, label)


def _by_subgroup(outcomes: Outcomes, tally: Tally, mistakes: Tally) -> Iterator[Statement]:
    for column, levels, codes in outcomes.by:
        own, errors = tally.shared(len(levels)), mistakes.shared(len(levels))
        for code, level in enumerate(levels):
            among, subgroup = codes == code, (column, level)
            error = replace(errors, subgroup=subgroup).rate("error", outcomes.wrong, among)
            for found in (error, *_by_rule(outcomes, own, among, subgroup)):
                yield found.unproved() if tally.anytime else found  # new rows may add subgroups


def _cost(outcomes: Outcomes, tally: Tally, costs: Any) -> Statement:
    """Costs take few values, so the chance of reaching each gets its own exact bound."""
    matrix = cost_matrix(costs, outcomes.labels)
    paid, levels = matrix[outcomes.truth, outcomes.predicted], np.union1d(matrix, [0.0])
    chances = []
    for level in levels[1:]:
        # Lowering a cut can only change a row's answer to the flagged class.
        rising = matrix[outcomes.truth, outcomes.focus] >= level if tally.any_cut else None
        own = replace(tally.shared(len(levels) - 1), rising=rising)
        chances.append(own.rate("cost", paid >= level).limit)
    mean, n = float(row_shares(outcomes.groups, len(paid)) @ paid), tally.units(len(paid))
    return Statement("cost", mean * n, n, float(np.diff(levels) @ chances), worst=float(levels[-1]))


def _confusion(truth: Indices, predicted: Indices, size: int) -> Indices:
    if size > 1000:
        raise InputError(
            f"There are {size:,} different labels. Are these classes, not measurements?"
        )
    return np.bincount(truth * size + predicted, minlength=size * size).reshape(size, size)
