"""From labelled rows, and a saved model or its predictions, to a certificate or a verdict."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np

from surefit.api.certified_model import Origin, require_like_target
from surefit.api.certify import recertified
from surefit.api.monitor import Monitor, monitor_outcomes
from surefit.cli.console import collecting
from surefit.cli.inputs import model_input, needed_columns
from surefit.cli.models import (
    described,
    labelled,
    load_model,
    origin_of,
    publish,
    reported,
)
from surefit.cli.options import Certifying, GoalOptions, Reading
from surefit.cli.saving import Files
from surefit.data.encoder import TableEncoder
from surefit.data.labels import (
    Labelled,
    filled_amounts_in,
    has_labels,
    predictions_in,
    require_unit,
    respelled,
    text_of,
)
from surefit.data.readers import read_table
from surefit.data.table import Table, concatenate
from surefit.model.external import as_model
from surefit.model.rules import Flag
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import printable, quoted
from surefit.numerics.progress import announce
from surefit.numerics.results import Finding
from surefit.report.monitoring import Verdict
from surefit.report.summary import Summary
from surefit.risk.goals import Request
from surefit.validation.predictions import Said, certify_said, outcomes_of
from surefit.validation.sequential_test import Source

_MOST_LABELS = 1000


@dataclass(frozen=True)
class Certification:
    """The flags of `surefit certify`."""

    target: str | None
    rival: str | None
    anytime: bool
    include: Sequence[str]
    threshold: float | None
    asked: Certifying
    goals: GoalOptions
    reading: Reading
    raised: Callable[[], list[Finding]]
    monotone: Mapping[str, int] | None = None

    def of_predictions(self, path: str, columns: Said) -> Summary:
        """`columns` names those that hold what the model said."""
        table, rows, request, said = self.read(path, columns)
        others = rows.table.without(map(table.find, filter(None, vars(columns).values())))
        variables = TableEncoder(**self.reading.for_encoder()).variables(others)
        task, known = "regress" if rows.of_amounts else "classify", (rows.groups, rows.subgroups)
        c = certify_said(request, rows.labels, said, task, *known, variables, self.asked.repeats)
        classes = None if rows.of_amounts else len(c.per_class) or 2
        data = {"rows": len(rows.labels), "columns": len(table.columns), "classes": classes}
        names = (
            {"name": columns.answers or columns.scores, "rival": self.rival} if self.rival else {}
        )
        return Summary({**data, "source": table.source, "target": rows.target, **names}, c)

    def watch(self, paths: Sequence[str], columns: Said) -> Verdict:
        """Tests the one requirement on files of someone else's predictions."""
        batches = []
        for path in paths:
            table, rows, request, said = self.read(path, columns)
            task, n = "regress" if rows.of_amounts else "classify", len(rows.labels)
            o = outcomes_of(request, rows.labels, said, task, rows.groups, None)[0].take(
                np.arange(n)
            )
            o = o if self.threshold is None else o.under(Flag(self.threshold, o.positive))
            batches.append((o, rows.groups, Source(table.source, table.place, rows.table.lines)))
        verdict = monitor_outcomes(self.asked.requirements()[0], self.asked.confidence, batches)
        return replace(verdict, warnings=(*self.raised(), *verdict.warnings))

    def read(self, path: str, columns: Said) -> tuple[Table, Labelled, Request, Said]:
        target, names = self.target or "", list(filter(None, vars(columns).values()))
        if self.asked.repeats == "copies":
            raise InputError(
                "A file of predictions does not show which rows are copies. Use --group."
            )
        table = read_table(path, self.reading.for_file(target, *names))
        if table.find(target) in map(table.find, names):
            raise InputError(
                "--target and the predictions name the same column. Name different ones."
            )
        rows = self._rows_of_predictions(table, columns)
        if rows.of_amounts:
            self.goals.refuse_for_amounts(rows.target, self.asked, score=columns.scores)
        everyone, said = _with_unlabelled(rows, list(map(table.find, names))), {}
        for role, name in vars(columns).items():
            if role == "rival" and name and not rows.of_amounts:
                said[role] = self._rivals(everyone, name, bool(columns.scores))
            elif role == "answers" and name and not rows.of_amounts:
                said[role] = predictions_in(everyone, name, may_decline=True)
            elif name:
                said[role] = self._numbers(everyone, name)
        answers = (label for label in said.get("answers", ()) if label is not None)
        request = self._request(rows, () if rows.of_amounts else [*rows.labels, *answers])
        blank, where = (
            len(everyone.table) - len(rows.table),
            partial(everyone.table.where, name=columns.low),
        )
        return (
            table,
            rows,
            request,
            Said(**said, table=everyone.table, unlabelled=blank, where=where),
        )

    def _rivals(self, rows: Labelled, name: str, may_be_scores: bool) -> Array:
        is_many = len(set(text_of(rows.table, rows.table.find(name)))) > len(set(rows.labels)) + 1
        return (
            self._numbers(rows, name) if may_be_scores and is_many else predictions_in(rows, name)
        )

    def _rows_of_predictions(self, table: Table, columns: Said) -> Labelled:
        """Many numbers are still classes if the predictions are picked from among them."""
        task = self.goals.task
        if task == "auto" and columns.scores and not columns.low:
            task = "classify"
        elif task == "auto" and (columns.low or self.goals.coverage):
            task = "regress"
        rows = self._rows(table, self.target, task)
        if (
            task == "auto"
            and rows.of_amounts
            and len(values := np.unique(rows.labels)) <= _MOST_LABELS
        ):
            answers = self._numbers(rows, columns.answers)
            strange = answers[~np.isin(answers, values)]
            if 2 * len(strange) < len(answers) and not np.any(strange % 1):
                return self._rows(table, self.target, "classify")
        return rows

    def of_model(
        self, path: str, data: str, files: Files, out: Path | None, report: Path
    ) -> Summary:
        """With `out`, the model is saved there with this certificate, and any new rule."""
        estimator, rival = load_model(Path(path), self.reading), self.rival
        model, origin = as_model(estimator), origin_of(estimator)
        task, target = (
            "regress" if model.predicts_number else "classify",
            self.target or origin.target,
        )
        if self.goals.task not in ("auto", task):
            kind = "a number" if model.predicts_number else "classes"
            raise InputError(f"This model predicts {kind}. Leave out --task.")
        table = read_table(data, self.reading.for_file(target))
        rows, other = self._rows(table, target, task, origin), cast(Any, None)
        if model.predicts_number:
            require_like_target(estimator, rows.target, rows.labels, rows.unit)
            replace(self.goals, task="regress").refuse_for_amounts(rows.target, self.asked)
        y = rows.labels if model.predicts_number else respelled(rows.labels, model.labels)
        if rival and table.match(rival) is None and Path(rival).is_file():
            other = load_model(Path(rival), self.reading)
        elif rival and model.predicts_number:
            other = self._numbers(rows, rival)
        elif rival and (other := self._rivals(rows, rival, True)).dtype.kind != "f":
            other = respelled(other, model.labels)
        repeats = (
            self.asked.repeats
            if self.asked.repeats != "check"
            else getattr(estimator, "repeats", "check")
        )
        request = self._request(rows, [*y, *model.labels] if model.labels else ())
        given = {"groups": rows.groups, "by": rows.subgroups, "rival": other, "repeats": repeats}
        if rows.unlabelled is not None:
            given["unlabelled"] = model_input(model, rows.unlabelled)
        estimator = recertified(estimator, model_input(model, rows.table), y, request, **given)
        facts: dict[str, Any] = {"rows": len(y), "source": table.source, "target": rows.target}
        facts |= {"name": Path(path).name, "rival": Path(rival).name} if rival else {}
        if out:
            return publish(estimator, rows.table, self.asked, files, out, report, **facts)
        summary = described(estimator, Path(path).read_bytes(), rows.table, **facts)
        return reported(summary, self.asked, files, report)

    def _rows(
        self, table: Table, target: str | None, task: str, origin: Origin | None = None
    ) -> Labelled:
        return labelled(
            table, target, task, origin or Origin(), self.asked.group, self.reading, self.asked.by
        )

    def _request(self, rows: Labelled, labels: Any) -> Request:
        def noted() -> list[Finding]:
            return [*self.raised(), *rows.warnings]

        return self.asked.request(
            self.goals,
            labels,
            anytime=self.anytime,
            target=rows.target,
            group=rows.group,
            include=self.include,
            threshold=self.threshold,
            monotone=self.monotone,
            noted=noted,
        )

    def _numbers(self, rows: Labelled, name: str) -> Floats:
        """A column in which every row has a number, however it is spelled."""
        values, unit = filled_amounts_in(
            rows.table, rows.table.find(name), self.reading.missing, self.reading.decimal_mark
        )
        if rows.of_amounts:
            require_unit(name, values, unit, rows.unit, float(np.median(rows.labels)))
        return values


def _with_unlabelled(rows: Labelled, names: list[str]) -> Labelled:
    """The labelled rows, and then the others that have these columns filled."""
    if (blank := rows.unlabelled) is None:
        return rows
    blank = blank.take(
        np.flatnonzero(np.all([text_of(blank, name) != "" for name in names], axis=0))
    )
    parts = [
        table.without(set(table.columns) - set(rows.table.columns)) for table in (rows.table, blank)
    ]
    return replace(rows, table=concatenate(parts))


def monitor_files(
    path: Path, files: Sequence[str], target: str | None, group: str | None, reading: Reading
) -> Verdict:
    if len({Path(name).resolve() for name in files}) < len(files):
        raise InputError("A file is named twice, so its rows would count twice. Name each once.")
    with collecting() as raised:
        estimator, findings, found = load_model(path, reading), list[Finding](), False
        watch, origin = Monitor(estimator), origin_of(estimator)
        model, label = watch.model, target or origin.target
        task = "regress" if model.predicts_number else "classify"
        for name in files:
            announce(f"Reading {printable(name)}")
            table, rate = read_table(name, reading.for_file(*needed_columns(model))), None
            found |= bool(target and table.match(target))
            if has_labels(table, label, [*(origin.missing or ()), *reading.missing]):
                rows = labelled(table, label, task, origin, group, reading)
                require_like_target(estimator, rows.target, rows.labels, rows.unit)
                y = rows.labels if rows.of_amounts else respelled(rows.labels, model.labels)
                source = Source(table.source, table.place, rows.table.lines)
                rate = watch.test.add(model_input(model, rows.table), y, rows.groups, source)
                findings += rows.warnings
            column = table.match(label) if label else None
            watch.see(table.source, model_input(model, table.without([column or ""])), rate)
        if target and not found:
            table.find(target)
        verdict = watch.verdict()
    findings += raised()
    if verdict.promise and not watch.test.has_rows:
        where = f"in a column {quoted(label)}, or name theirs" if label else "and name their column"
        findings.append(
            Finding("no_labels", f"To test the promise too, add true labels {where} with --target.")
        )
    return replace(verdict, warnings=(*findings, *verdict.warnings))
