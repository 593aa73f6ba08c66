"""From labelled rows, and a saved model or its predictions, to a certificate and its report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from surefit.certificate.certificate import naming, warned
from surefit.certificate.deciding import proved
from surefit.certificate.dependence.findings import groups_that_err_together
from surefit.certificate.forecasting import own_rule
from surefit.certificate.forecasts import Forecasts
from surefit.certificate.goals import DEFAULT_COVERAGE
from surefit.certificate.issuing import issue
from surefit.certificate.outcomes import Outcomes
from surefit.certificate.ranges import RangeRule
from surefit.certificate.scoring import Scores
from surefit.certificate.statements import Draft, Terms
from surefit.certificate.views import Anatomy
from surefit.certificate.wild_values import wild_notices
from surefit.data.encoder import TableEncoder
from surefit.data.frames import as_amounts
from surefit.data.labels import (
    Labelled,
    filled_amounts_in,
    is_yes,
    labelled_rows,
    predictions_in,
    require_unit,
    respelled,
)
from surefit.data.readers import read_table
from surefit.data.table import Table
from surefit.jobs.notices import collecting
from surefit.jobs.requests import Aiming, Certifying, Reading
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.errors import InputError
from surefit.numerics.files import replacing
from surefit.numerics.formatting import listed, quoted
from surefit.report import page
from surefit.report.summary import Summary

_MOST_LABELS = 1000


@dataclass(frozen=True)
class Request:
    target: str | None
    rival: str | None
    anytime: bool
    asked: Certifying
    aiming: Aiming
    reading: Reading

    def terms(self, labels: Sequence[Any], positive: Any) -> Terms:
        asked, goal = self.asked, self.aiming.goal(positive)
        costs = asked.costs(labels)
        return Terms(asked.confidence, asked.models_tried, costs, goal, asked.decide, self.anytime)

    def rows(self, table: Table, target: str | None, task: str, origin: Any = None) -> Labelled:
        """`origin` is what a model knows of its training file."""
        origin, asked, reading = origin or {}, self.asked, self.reading
        missing, group = [*origin.get("missing", ()), *reading.missing], origin.get("group")
        return labelled_rows(
            table, target, missing, asked.group or group, asked.by, (), task, reading.decimal_mark
        )


@dataclass(frozen=True)
class Answers:
    """The columns that hold what another model said."""

    predicted: str | None
    score: str | None
    low: str | None
    high: str | None


def of_predictions(path: str, given: Answers, request: Request) -> Summary:
    target, names = request.target or "", list(filter(None, vars(given).values()))
    if request.asked.repeats == "copies":
        raise InputError("A file of predictions does not show which rows are copies. Use --group.")
    table = read_table(path, request.reading.for_file(target, *names))
    if table.find(target) in map(table.find, names):
        raise InputError("--target and the predictions name the same column. Name different ones.")
    rows = _rows_of_predictions(table, given, request)
    if rows.of_amounts:
        draft, classes = _of_amounts(rows, given, request), None
    else:
        draft, classes = _of_classes(rows, given.predicted, given.score, request)
    if rows.groups is None:
        others = rows.table.without(map(table.find, filter(None, [*names, request.rival])))
        columns = TableEncoder(**request.reading.for_encoder()).raw_columns(others)
        draft = draft.warned(*groups_that_err_together(columns, draft.samples[0].lost))
    data = {"rows": len(rows.labels), "columns": len(table.columns), "classes": classes}
    data |= {"source": table.source, "target": rows.target}  # type: ignore[dict-item]
    return Summary(data, naming(warned(issue(draft), rows.warnings), rows.target))


def _rows_of_predictions(table: Table, given: Answers, request: Request) -> Labelled:
    """Many numbers are still classes if the predictions are picked from among them."""
    task = request.aiming.task
    if given.low and task == "classify":
        raise InputError("--low and --high are for a number. Leave out --task classify.")
    if task == "auto" and given.score and not given.low:
        task = "classify"
    elif task == "auto" and (given.low or request.aiming.coverage):
        task = "regress"
    rows = request.rows(table, request.target, task)
    if task == "auto" and rows.of_amounts and len(np.unique(rows.labels)) <= _MOST_LABELS:
        answers = numbers_in(rows, given.predicted or "", request.reading)
        strange = answers[~np.isin(answers, rows.labels)]
        if 2 * len(strange) < len(answers) and not np.any(strange % 1):
            return request.rows(table, request.target, "classify")
    return rows


def _of_amounts(rows: Labelled, given: Answers, request: Request) -> Draft:
    request.aiming.refuse_for_amounts(
        rows.target, request.asked, rival=request.rival, score=given.score
    )
    y, terms = as_amounts(rows.labels, quoted(rows.target)), request.terms((), None)
    predicted, low, high = (
        as_amounts(numbers_in(rows, name, request.reading), quoted(name)) if name else None
        for name in (given.predicted, given.low, given.high)
    )
    forecasts = Forecasts.of(
        y, predicted, np.ones(len(y)), RangeRule(), rows.groups, rows.subgroups
    )
    if low is None or high is None:
        terms = replace(terms, goal=terms.goal or DEFAULT_COVERAGE)
    elif (crossed := low > high).any():
        where = rows.table.where(int(crossed.argmax()), rows.table.find(given.low or ""))
        raise InputError(f"{where} lies above the high end. Are --low and --high swapped?")
    else:
        forecasts = replace(forecasts, given=np.column_stack([low, high]))
    return proved(forecasts, terms).warned(*wild_notices(y))


def _of_classes(
    rows: Labelled, predicted: str | None, score: str | None, request: Request
) -> tuple[Draft, int]:
    labels, positive = rows.labels, request.aiming.positive_among(rows.labels)
    answers = predictions_in(rows, predicted) if predicted else None
    rival = predictions_in(rows, request.rival) if request.rival else None
    scores = None
    if score:
        positive = _scored_class(labels) if positive is None else positive
        if len(classes := sorted(set(labels))) != 2:  # one score tells one class from the rest
            labels, answers, rival = (_or_not(v, positive) for v in (labels, answers, rival))
            classes = [positive, f"not {positive}"]
        others = [label for label in classes if label != positive]
        scores = Scores.of([*others, positive], numbers_in(rows, score, request.reading))
    terms = request.terms([*labels, *(() if answers is None else answers)], positive)
    known = scores.classes if scores else ()
    outcomes = Outcomes.of(labels, answers, known, rows.groups, rows.subgroups, rival)
    outcomes = (scores.into(outcomes) if scores else outcomes).focused(positive, terms.goal)
    return proved(outcomes, terms), len(outcomes.labels)


def _scored_class(labels: Array) -> str:
    classes = sorted(set(labels))
    if len(named := list(filter(is_yes, classes))) != 1 or len(classes) > 2:
        raise InputError(
            f"Which of {listed(classes)} does a high score stand for? Name it with --positive."
        )
    return named[0]


def _or_not(labels: Any, positive: str) -> Any:
    return labels if labels is None else np.where(labels == positive, labels, f"not {positive}")


def numbers_in(rows: Labelled, name: str, reading: Reading) -> Floats:
    """A column in which every row has a number, however it is spelled."""
    return filled_amounts_in(
        rows.table, rows.table.find(name), reading.missing, reading.decimal_mark
    )


def of_model(path: str, data: str, out: Path | None, request: Request) -> Summary:
    """With `out`, the model is saved there with this certificate, and any new rule."""
    from surefit.jobs.models import described, load_model, model_input  # slow to import
    from surefit.store import as_bytes
    from surefit.workflow.calibrating import certified

    asked, reading, rival = request.asked, request.reading, request.rival
    model = load_model(Path(path), reading)
    anatomy, amounts = Anatomy.of(model), own_rule(model) is not None
    task, target = (
        "regress" if amounts else "classify",
        request.target or anatomy.origin.get("target"),
    )
    if request.aiming.task not in ("auto", task):
        kind = "a number" if amounts else "classes"
        raise InputError(f"This model predicts {kind}. Leave out --task.")
    table = read_table(data, reading.for_file(target))
    rows, other = request.rows(table, target, task, anatomy.origin), None
    if amounts:
        require_unit(rows, anatomy.origin.get("unit", ""))
        replace(request.aiming, task="regress").refuse_for_amounts(rows.target, asked, rival=rival)
    classes = [] if amounts else model.classes_.tolist()
    labels = rows.labels if amounts else respelled(rows.labels, classes)
    if rival and table.match(rival) is None and Path(rival).is_file():
        other = load_model(Path(rival), reading)
    elif rival:
        other = respelled(predictions_in(rows, rival), classes)
    positive = request.aiming.positive_among(classes)
    model = certified(
        model,
        model_input(model, rows.table),
        labels,
        request.terms([*labels, *classes], positive),
        groups=rows.groups,
        by=rows.subgroups,
        rival=other,
        repeats=asked.repeats if asked.repeats != "check" else anatomy.repeats,
        positive=positive,
    )
    model.certificate_ = naming(warned(model.certificate_, rows.warnings), rows.target)
    content = as_bytes(model) if out else Path(path).read_bytes()
    if out:
        with replacing(out) as stream:
            stream.write(content)
    about = {"rows": len(labels), "source": table.source, "target": rows.target}
    return described(model, content, rows.table, **about)


def publish(work: Callable[[], Summary], report: Path, command: str) -> Summary:
    """Does the work, adds the warnings that it raised, and writes the report."""
    with collecting() as notices:
        summary = work()
    assert summary.certificate
    summary = replace(summary, certificate=warned(summary.certificate, notices))
    with replacing(report) as stream:
        stream.write(page.render(summary, command))
    return summary
