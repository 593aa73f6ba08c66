"""Certifies what another model said of some rows, without the model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from surefit.data.encoder import TableEncoder
from surefit.data.frames import as_amounts, as_labels, number
from surefit.data.labels import is_yes, read_amounts
from surefit.model.external import are_amounts
from surefit.model.rules import Interval, Predictions
from surefit.numerics import parameters
from surefit.numerics.arguments import argument
from surefit.numerics.arrays import Array
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import listed
from surefit.risk.certificate import Certificate
from surefit.risk.goals import DEFAULT_COVERAGE, ClassGoal, Coverage, Request
from surefit.risk.issuing import issue
from surefit.risk.outcomes import Outcomes, require_like_labels, subgroup_columns
from surefit.risk.risk_bounds import Draft, Subsample, prove
from surefit.validation.checks.target import outlier_findings
from surefit.validation.recounts import equal_scores, groups_that_err_together, in_file_order
from surefit.validation.strata import prove_by_strata


@dataclass(frozen=True)
class Said:
    """Each has one value for each row, or is None."""

    answers: Any = None
    scores: Any = None
    low: Any = None
    high: Any = None
    rival: Any = None
    unlabelled: int = 0  # how many rows, at the end, have no label
    where: Callable[[int], str] | None = None  # names a row's low end in a file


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
        request.require_ranges(said.rival)
        if said.low is None:
            request = replace(request, goal=request.goal or DEFAULT_COVERAGE)
        y = read_amounts(y)
        o, findings = Outcomes.of(y, _of_numbers(said, len(y)), groups, by), outlier_findings(y[:n])
    else:
        o = _of_classes(y, said, request, groups, by)
    draft = None
    if said.unlabelled:
        o, rest = o.take(np.arange(n)), o.take(np.arange(n, len(y)))
        draft = prove_by_strata(o, rest, request)
    draft = draft or _recounted(o, request, others, request.repeats(repeats))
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
        columns = [column.take(rows) for column in others]
        return groups_that_err_together(columns, counted) or in_file_order(counted)

    return prove(o, request, ways, None, from_losses)


def _is_about_numbers(y: Array, said: Said, request: Request) -> bool:
    if said.low is not None or said.scores is not None:
        return said.low is not None
    answers = as_labels(said.answers, "y_pred", len(y))
    return are_amounts(answers, y, number(y)[0], isinstance(request.goal, Coverage))


def _of_numbers(said: Said, n: int) -> Predictions:
    if said.scores is not None:
        raise InputError(f"Scores are for classes. Leave out {argument('scores')}.")
    answers, low, high = (
        None if values is None else as_amounts(values, name, n)
        for name, values in (("y_pred", said.answers), ("low", said.low), ("high", said.high))
    )
    if low is None or high is None:
        return Predictions(answers=answers, rule=Interval())
    if (crossed := low > high).any():
        row = int(crossed.argmax())
        raise InputError(
            f"{said.where(row) if said.where else f'The low end of row {row + 1:,}'} lies above "
            f"the high end. Are {argument('low')} and {argument('high')} swapped?"
        )
    return Predictions(answers=answers, given=np.column_stack([low, high]), rule=Interval())


def _of_classes(y: Array, said: Said, request: Request, groups: Any, by: Any) -> Outcomes:
    if said.low is not None:
        raise InputError(f"Ranges are for a number. Leave out {argument('task', 'classify')}.")
    answers, rival, scored = said.answers, said.rival, None
    labels, positive = number(y)[0], request.positive_class
    if answers is not None:
        require_like_labels(answers := as_labels(answers, "y_pred", len(y)), y)
    if said.scores is not None and np.shape(said.scores)[1:] in ((), (1,)):
        positive = _scored_class(labels) if positive is None else positive
        if positive not in labels:
            raise InputError(
                f"The positive class {positive!r} is none of the labels, {listed(labels)}."
            )
        if len(labels) != 2:  # one score tells one class from the rest
            y, answers, rival = (_or_not(values, positive) for values in (y, answers, rival))
            labels = [positive, f"not {positive}"]
        labels = sorted(labels, key=lambda label: label == positive)
    if said.scores is not None:
        scored = Predictions.of_scores(labels, said.scores)
        if len(scored) != len(y):
            raise InputError(f"There are {len(scored):,} scores for {len(y):,} labels.")
    predictions = cast(Predictions, scored) if answers is None else Predictions.of_labels(answers)
    o = Outcomes.of(
        y, predictions.with_scores(scored) if scored else predictions, groups, by, rival
    )
    return o.focused(positive, isinstance(request.goal, ClassGoal))


def _scored_class(labels: list[Any]) -> Any:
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
