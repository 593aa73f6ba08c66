"""From labelled rows, and a saved model or its predictions, to a certificate and its report."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from surefit.certificate.certificate import warned
from surefit.certificate.deciding import proved
from surefit.certificate.issuing import issue
from surefit.certificate.outcomes import Outcomes
from surefit.certificate.scoring import Scores
from surefit.certificate.statements import Terms
from surefit.certificate.views import Anatomy
from surefit.core.data import Array, Floats
from surefit.core.errors import InputError
from surefit.core.files import replacing
from surefit.core.words import listed
from surefit.jobs.notices import collecting
from surefit.jobs.requests import Aiming, Certifying, Reading
from surefit.report import page
from surefit.report.summary import Summary
from surefit.tables.inference import Inference
from surefit.tables.labels import Labelled, is_yes, labelled_rows, predictions_in, respelled
from surefit.tables.readers import read_table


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


def of_predictions(
    path: str, predicted: str | None, score: str | None, request: Request
) -> Summary:
    asked, target, reading = request.asked, request.target or "", request.reading
    if asked.repeats == "copies":
        raise InputError("A file of predictions does not show which rows are copies. Use --group.")
    table = read_table(path, reading.for_file(target, predicted, score))
    if table.find(target) in map(table.find, filter(None, (predicted, score))):
        raise InputError("--target and the predictions name the same column. Name different ones.")
    rows = labelled_rows(table, target, reading.missing, asked.group, asked.by)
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
        scores = Scores.of([*others, positive], numbers_in(rows, score, reading))
    terms = request.terms([*labels, *(() if answers is None else answers)], positive)
    known = scores.classes if scores else ()
    outcomes = Outcomes.of(labels, answers, known, rows.groups, rows.subgroups, rival)
    outcomes = (scores.into(outcomes) if scores else outcomes).focused(positive, terms.goal)
    certificate = warned(issue(proved(outcomes, terms)), rows.warnings)
    data = {"rows": len(labels), "columns": len(table.columns), "classes": len(outcomes.labels)}
    return Summary(data | {"source": table.source, "target": rows.target}, certificate)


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
    table, name, style = rows.table, rows.table.find(name), reading.for_encoder()
    inference = Inference(table, (), {name}, {name}, reading.missing, style["decimal"], None)
    values = inference.column(name)[1]
    if (gaps := np.isnan(values)).any():
        raise InputError(f"{table.where(int(gaps.argmax()), name)} is empty. Give it a number.")
    return values


def of_model(path: str, data: str, out: Path | None, request: Request) -> Summary:
    """With `out`, the model is saved there with this certificate, and any new rule."""
    from surefit.jobs.models import load_classifier, model_input  # they load every learner
    from surefit.store import as_bytes
    from surefit.workflow.calibrating import certified

    asked, reading, rival = request.asked, request.reading, request.rival
    model = load_classifier(Path(path), reading)
    anatomy, classes = Anatomy.of(model), model.classes_.tolist()
    target, group = request.target or anatomy.origin.get("target"), anatomy.origin.get("group")
    table = read_table(data, reading.for_file(target))
    missing = [*anatomy.origin.get("missing", ()), *reading.missing]
    rows = labelled_rows(table, target, missing, asked.group or group, asked.by)
    labels, other = respelled(rows.labels, classes), None
    if rival and table.match(rival) is None and Path(rival).is_file():
        other = load_classifier(Path(rival), reading)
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
    model.certificate_ = warned(model.certificate_, rows.warnings)
    content = as_bytes(model) if out else Path(path).read_bytes()
    if out:
        with replacing(out) as stream:
            stream.write(content)
    summary = Summary.of(model, rows=len(labels), source=table.source, target=rows.target)
    return replace(summary, model_hash=hashlib.sha256(content).hexdigest())


def publish(work: Callable[[], Summary], report: Path, command: str) -> Summary:
    """Does the work, adds the warnings that it raised, and writes the report."""
    with collecting() as notices:
        summary = work()
    assert summary.certificate
    summary = replace(summary, certificate=warned(summary.certificate, notices))
    with replacing(report) as stream:
        stream.write(page.render(summary, command))
    return summary
