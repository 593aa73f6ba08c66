"""From a file to a certified model, its file and its report."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from surefit.certificate.certificate import naming, warned
from surefit.certificate.dependence.findings import FILE_ORDER
from surefit.data.encoder import TableEncoder
from surefit.data.labels import labelled_rows, require_classes
from surefit.data.readers import read_table
from surefit.data.sparse import SparseEncoder, as_columns
from surefit.data.table import Table
from surefit.jobs.models import described
from surefit.jobs.notices import collecting
from surefit.jobs.requests import Aiming, Certifying, Reading
from surefit.learners.span import SpanClassifier, SpanRegressor
from surefit.learners.svm import SRMSVC
from surefit.learners.tree import SRMTreeClassifier
from surefit.numerics.arrays import Array
from surefit.numerics.errors import InputError
from surefit.numerics.files import replacing
from surefit.numerics.formatting import amount, quoted
from surefit.numerics.results import Record
from surefit.report import page
from surefit.report.summary import Summary
from surefit.store import as_bytes
from surefit.workflow.auto import AutoClassifier
from surefit.workflow.certified import CertifiedClassifier
from surefit.workflow.certified_regressor import CertifiedRegressor
from surefit.workflow.certifying import CertifiedModel


@dataclass(frozen=True)
class Recipe:
    """The model to fit."""

    encoder: Any = field(default_factory=TableEncoder)
    model: str = "auto"
    kernel: str = "rbf"
    method: str = "auto"
    max_leaves: int | None = None
    class_weight: str | None = None
    n_jobs: int | None = None
    holdout: float = 0.2

    def estimator(self, sparse: bool = False) -> Any:
        if sparse:
            if self.model in ("tree", "span"):
                name = "A tree" if self.model == "tree" else "A span machine"
                raise InputError(f"{name} cannot be fitted to a wide sparse file. Use --model svm.")
            return replace(self, encoder=SparseEncoder()).estimator()
        if self.model == "auto":
            return AutoClassifier(self.encoder, class_weight=self.class_weight, n_jobs=self.n_jobs)
        if self.model == "tree":
            learner = SRMTreeClassifier(max_leaves=self.max_leaves, class_weight=self.class_weight)
            return Pipeline([("encoder", self.encoder.with_output("coded")), ("model", learner)])
        if self.model == "span":
            if not self.holdout:
                raise InputError(
                    "No theorem covers a span machine on its own training rows. "
                    "Keep a hold-out, or use --model svm or --model tree."
                )
            span = SpanClassifier(class_weight=self.class_weight, n_jobs=self.n_jobs)
            return Pipeline([("encoder", self.encoder.with_output("worded")), ("model", span)])
        svm = SRMSVC(
            kernel=self.kernel,
            method=self.method,
            loss="squared_hinge" if self.holdout else "hinge",  # fewer support vectors to count
            class_weight=self.class_weight,
            n_jobs=self.n_jobs,
        )
        return Pipeline([("encoder", self.encoder), ("model", svm)])

    def for_target(
        self, y: Array, name: str, aiming: Aiming, asked: Certifying, sparse: bool = False
    ) -> Any:
        """The estimator that suits the target, if the target and the flags suit each other."""
        if y.dtype.kind != "f":
            require_classes(y, name)
            return self.estimator(sparse)
        flags = {f"--model {self.model}": self.model in ("svm", "tree")}
        flags |= {"--holdout 0": not self.holdout, "--class-weight": bool(self.class_weight)}
        aiming.refuse_for_amounts(name, asked, **flags)
        if np.ptp(y) == 0:
            raise InputError(
                f"Column {quoted(name)} is {amount(y[0])} in every row, so there "
                "is nothing to predict. Pick another target."
            )
        if sparse:
            raise InputError(
                "A number cannot be predicted from a wide sparse file. In Python, put a regressor "
                "that takes sparse rows in a CertifiedRegressor."
            )
        span = SpanRegressor(n_jobs=self.n_jobs)
        return Pipeline([("encoder", self.encoder.with_output(span.takes)), ("model", span)])


@dataclass(frozen=True)
class Aside:
    """Columns that the model does not learn from."""

    ignore: Sequence[str] = ()
    time: str | None = None

    def parted(
        self, whole: Table, rows: Table, include: Sequence[str]
    ) -> tuple[Table, Table | None, Any]:
        """Of the labelled rows: the model's columns, the others, and each row's time."""

        def only(names: set[str]) -> Table:
            return replace(rows.without(set(rows.columns) - names), sparse=None)

        names = set(map(whole.find, self.ignore)) & set(rows.columns)
        kept, ignored = rows.without(names), only(names) if names else None
        if not self.time:
            return kept, ignored, None
        if self.time == FILE_ORDER and whole.match(FILE_ORDER) is None:
            return kept, ignored, np.arange(1, len(rows) + 1)
        if (name := whole.find(self.time)) not in rows.columns:
            raise InputError(f"Column {quoted(name)} is the target or the group, not a time.")
        return kept.without({name} - set(map(whole.match, include))), ignored, only({name})


def fit(
    data: str,
    target: str | None,
    aside: Aside,
    unlabelled: Path | None,
    recipe: Recipe,
    seed: int,
    asked: Certifying,
    aiming: Aiming,
    reading: Reading,
) -> tuple[CertifiedModel, Table, float]:
    """The certified model, its rows, and the seconds that it took once the file was read."""
    with collecting() as notices:
        table = read_table(data, reading.for_file(target))
        rows = labelled_rows(
            table,
            target,
            reading.missing,
            asked.group,
            asked.by,
            task=aiming.task,
            decimal=reading.decimal_mark,
        )
        kept, ignored, order = aside.parted(table, rows.table, recipe.encoder.include)
        table, extra = as_columns(kept), None
        if unlabelled:
            extra = read_table(str(unlabelled), reading.for_file(*kept.columns))
            if not len(extra):
                raise InputError(f"{unlabelled} has no rows. Leave out --unlabelled.")
        estimator = recipe.for_target(
            rows.labels, rows.target, aiming, asked, table.sparse is not None
        )
        if not table.columns and table.sparse is None:
            raise InputError(
                f"{table.source} has no column to learn from, besides {quoted(rows.target)}."
            )
        start, positive = time.perf_counter(), aiming.positive_among(rows.labels)
        model = (CertifiedRegressor if rows.of_amounts else CertifiedClassifier)(
            estimator,
            recipe.holdout,
            asked.confidence,
            seed,
            repeats=asked.repeats,
            models_tried=asked.models_tried,
            goal=aiming.goal(positive),
        )
        given: dict[str, Any] = {"order": order, "ignored": ignored}
        if rows.of_amounts:
            aiming.refuse_for_amounts(rows.target, asked, unlabelled=unlabelled)
        else:
            model.set_params(decide=asked.decide)
            given |= {"costs": asked.costs(rows.labels), "unlabelled": extra, "positive": positive}
        model.fit(table, rows.labels, groups=rows.groups, by=rows.subgroups or None, **given)
    model.certificate_ = naming(warned(model.certificate_, [*notices, *rows.warnings]), rows.target)
    origin = {"source": table.source, "target": rows.target, "group": rows.group}
    origin |= {"unit": rows.unit} if rows.unit else {}
    model.origin_ = Record(model.origin_, **origin, missing=tuple(rows.missing))
    return model, table, time.perf_counter() - start


def publish(model: Any, table: Table, out: Path, report: Path, command: str) -> Summary:
    """The report takes its place only once the model has, so it never tells of another one."""
    content = as_bytes(model)
    summary = described(model, content, table)
    with replacing(report) as stream, replacing(out) as model_file:
        stream.write(page.render(summary, command))
        stream.flush()
        model_file.write(content)
    return summary
