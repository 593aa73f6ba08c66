"""Certifies what another model said of some rows, without the model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from surefit.data.encoder import TableEncoder
from surefit.data.frames import as_amounts, as_labels, number
from surefit.data.gaps import Gaps
from surefit.data.labels import is_yes, no_positives, read_amounts
from surefit.data.subgroups import subgroup_columns
from surefit.model.external import are_amounts, finite_scores
from surefit.model.rules import NO_ANSWER, Declining, Interval, Predictions
from surefit.numerics import parameters
from surefit.numerics.arguments import argument
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import counted, listed
from surefit.numerics.results import Finding
from surefit.risk.certificate import Certificate
from surefit.risk.goals import DEFAULT_COVERAGE, Coverage, Request
from surefit.risk.issuing import issue, lean
from surefit.risk.outcomes import Outcomes, require_like_labels
from surefit.risk.ranking import Ranking
from surefit.risk.risk_bounds import Draft, Subsample, prove
from surefit.validation.checks.target import outlier_findings
from surefit.validation.recounts import equal_scores, groups_that_err_together, in_file_order
from surefit.validation.strata import by_strata

_ROWS_TO_JUDGE = 30


@dataclass(frozen=True)
class Said:
    """Each has one value for each row, or is None."""

    answers: Any = None
    scores: Any = None
    low: Any = None
    high: Any = None
    rival: Any = None
    table: Any = None  # the same rows' other columns, for a goal that reads some
    unlabelled: int = 0  # how many rows, at the end, have no label
    where: Callable[[int], str] | None = None  # names a row's low end in a file


def outcomes_of(
    request: Request, y: Any, said: Said, task: str, groups: Any, by: Any
) -> tuple[Outcomes, int, Request, list[Finding]]:
    """Also how many rows have a label, the request with any default goal, and what is odd."""
    parameters.require_choice("task", task, ("auto", "classify", "regress"))
    y, findings = as_labels(y, "y_true"), []
    if (said.low is None) != (said.high is None):
        raise InputError(
            f"A range has two ends. Give both {argument('low')} and {argument('high')}."
        )
    if said.answers is None and said.scores is None and said.low is None:
        raise InputError("There is nothing to certify. Give predictions, scores or ranges.")
    n, y = len(y), np.resize(y, len(y) + said.unlabelled)  # they hold the others' places
    if said.unlabelled:
        groups = None if groups is None else np.resize(as_labels(groups, "groups", n), len(y))
        by = {name: np.resize(cells, len(y)) for name, cells in subgroup_columns(by, n).items()}
    if task == "regress" or (task == "auto" and _is_about_numbers(y, said, request)):
        request.require_ranges()
        if said.low is None:
            request = replace(request, goal=request.goal or DEFAULT_COVERAGE)
        y = read_amounts(y)
        o = Outcomes.of(y, _of_numbers(said, y), groups, by)
        findings = outlier_findings(y[:n]) + _odd_ranges(said)
    else:
        o = _of_classes(y, said, request, groups, by)
        findings = _scores_of_own_class(o.take(np.arange(n))) if np.ndim(said.scores) == 1 else []
    o = o.beside(said.rival) if not o.labels else o
    if request.goal and request.goal.is_fixed:
        o = replace(o, stakes=request.goal.stakes(o.truth if said.table is None else said.table))
    return o, n, request, findings


def certify_said(
    request: Request,
    y: Any,
    said: Said,
    task: str,
    groups: Any,
    by: Any,
    others: Any,
    repeats: str = "check",
) -> Certificate:
    """`others` is a table of more columns, or their variables."""
    everyone, n, request, findings = outcomes_of(request, y, said, task, groups, by)
    o = everyone.take(np.arange(n)) if said.unlabelled else everyone
    draft = _recounted(o, request, others, request.repeats(repeats))
    if said.unlabelled:
        draft = by_strata(draft, o, everyone.take(np.arange(n, len(everyone))), request)
    kind = "none" if groups is None else "groups"
    return issue(draft.noting(*findings), request, split=kind, split_column=request.group)


def _recounted(o: Outcomes, request: Request, others: Any, repeats: str) -> Draft:
    if o.groups is not None or request.independent:
        return prove(o, request)
    ways = (equal_scores(o) if repeats == "check" else []) or [Subsample()]
    rows = np.arange(len(o)) if ways[0].rows is None else ways[0].rows
    if not isinstance(others, list):
        others = [] if others is None else TableEncoder().variables(others)

    def from_losses(counted: Outcomes) -> list[Subsample]:
        columns = [column.take(rows[counted.origins]) for column in others]
        return groups_that_err_together(columns, counted) or in_file_order(counted)

    return prove(o, request, ways, None, from_losses)


def _is_about_numbers(y: Array, said: Said, request: Request) -> bool:
    if said.low is not None or said.scores is not None:
        return said.low is not None
    if Gaps.among(said.answers):  # only a class may be left unanswered
        return y.dtype.kind == "f" and bool(np.any(y % 1))
    answers = as_labels(said.answers, "y_pred", len(y))
    return are_amounts(answers, y, number(y)[0], isinstance(request.goal, Coverage))


def _of_numbers(said: Said, y: Floats) -> Predictions:
    if said.scores is not None:
        raise InputError(f"Scores are for classes. Leave out {argument('scores')}.")
    answers = None if said.answers is None else as_amounts(said.answers, "y_pred", len(y))
    if said.low is None:
        return Predictions(answers=answers, rule=Interval())
    low, high = _ends(said.low, "low", len(y)), _ends(said.high, "high", len(y))
    if (crossed := low > high).mean() > 0.5:
        row = int(crossed.argmax())
        raise InputError(
            f"{said.where(row) if said.where else f'The low end of row {row + 1:,}'} lies above "
            f"the high end, as most do. Are {argument('low')} and {argument('high')} swapped?"
        )
    if np.any((low == np.inf) | (high == -np.inf)):
        raise InputError("A range starts at inf or ends at -inf. Give it finite ends.")
    # An open end holds the same rows as one at the farthest value, and that has a width.
    given = np.column_stack([low, high])
    known = np.append(y, given[np.isfinite(given)])
    return Predictions(answers=answers, given=given.clip(known.min(), known.max()), rule=Interval())


def _ends(values: Any, name: str, n: int) -> Floats:
    cells = as_labels(values, name, n)
    ends = [cells == -np.inf, cells == np.inf]
    return np.select(
        ends, [-np.inf, np.inf], as_amounts(np.where(ends[0] | ends[1], 0, cells), name)
    )


def _odd_ranges(said: Said) -> list[Finding]:
    if said.low is None:
        return []
    low, high, found = np.asarray(said.low, float), np.asarray(said.high, float), []
    if crossed := int(np.sum(low > high)):
        message = (
            f"In {counted(crossed, 'range')}, the low end lies above the high end. Such a range "
            "holds nothing, and counts as a miss."
        )
        found.append(Finding("crossed_ranges", message))
    if unbounded := int(np.sum(np.isinf(low) | np.isinf(high))):
        message = (
            f"In {counted(unbounded, 'range')}, an end is open. For the widths, it was put at the "
            "farthest value in these rows."
        )
        found.append(Finding("open_ranges", message))
    return found


def _of_classes(y: Array, said: Said, request: Request, groups: Any, by: Any) -> Outcomes:
    if said.low is not None:
        raise InputError(f"Ranges are for a number. Leave out {argument('task', 'classify')}.")
    answers, rival, scored = said.answers, said.rival, None
    labels, positive = number(y)[0], request.positive_class
    if gaps := None if answers is None else Gaps.among(answers):
        require_like_labels(as_labels(gaps.labelled(answers)[0], "y_pred"), y)
        answers = as_labels(
            np.where(gaps.is_blank, NO_ANSWER, np.asarray(answers, object).ravel()),
            "y_pred",
            len(y),
        )
    elif answers is not None:
        require_like_labels(answers := as_labels(answers, "y_pred", len(y)), y)
    if said.scores is not None and np.shape(said.scores)[1:] in ((), (1,)):
        positive = _scored_class(labels) if positive is None else positive
        if len(labels) == 1 and positive not in labels:
            raise InputError(no_positives(positive))
        if positive not in labels:
            raise InputError(
                f"The positive class {positive!r} is none of the labels, {listed(labels)}."
            )
        if len(labels) != 2:  # one score tells one class from the rest
            y, answers = _or_not(y, positive), _or_not(answers, positive)
            rival = rival if np.asarray(rival).dtype.kind == "f" else _or_not(rival, positive)
            labels = [positive, f"not {positive}"]
        labels = sorted(labels, key=lambda label: label == positive)
    if said.scores is not None:
        scored = Predictions.of_scores(labels, finite_scores(said.scores))
        if len(scored) != len(y):
            raise InputError(f"There are {len(scored):,} scores for {len(y):,} labels.")
    predictions = cast(Predictions, scored) if answers is None else Predictions.of_labels(answers)
    predictions = predictions.with_scores(scored) if scored else predictions
    o = Outcomes.of(y, replace(predictions, rule=Declining()) if gaps else predictions, groups, by)
    return o.focused(positive, request.flags_a_class).beside(rival)


def _scores_of_own_class(o: Outcomes) -> list[Finding]:
    """Many tools write the probability of whichever class they predict."""
    scores = o.scores[:, o.focus]
    if o.answers is None:
        is_own = o.probable and scores.min() >= 0.5 and len(o) >= _ROWS_TO_JUDGE
        is_own = is_own and abs(lean(Ranking(scores, o.truth == o.focus))[0] - 0.5) < 0.2
        sign = "No score is under 0.5, and they rank the rows poorly"
    else:
        flagged = o.answers == o.focus
        is_own = min(flagged.sum(), (~flagged).sum()) >= _ROWS_TO_JUDGE / 6
        is_own = is_own and 0.02 < lean(Ranking(scores, flagged))[0] < 0.9
        sign = "The scores do not follow the predictions"
        sign += ", and none is under 0.5" if scores.min() >= 0.5 else ""
    message = (
        f"{sign}. If each is the probability of the predicted class, give that of "
        f"{listed([o.positive])} instead: with two classes, 1 - score where the other is predicted."
    )
    return [Finding("own_class_scores", message)] if is_own else []


def _scored_class(labels: list[Any]) -> Any:
    if len(labels) == 1 and not is_yes(labels[0]):
        raise InputError(f"Every label is {listed(labels)}. {no_positives()}")
    if len(named := list(filter(is_yes, labels))) != 1 or len(labels) > 2:
        raise InputError(
            f"Which of {listed(labels)} does a high score stand for? Name it with "
            f"{argument('positive')}."
        )
    return named[0]


def _or_not(labels: Any, positive: Any) -> Any:
    if labels is None:
        return None
    return np.where(np.asarray(labels) == positive, np.array(positive, object), f"not {positive}")
