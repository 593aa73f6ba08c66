"""From a file to a certified model, its file and its report."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from surefit.api.audit import POPULATIONS, Audit, audit
from surefit.api.certified import CertifiedClassifier, CertifiedRegressor
from surefit.api.certified_model import CertifiedModel, Origin
from surefit.cli.console import collecting
from surefit.cli.models import labelled
from surefit.cli.options import Certifying, GoalOptions, Reading
from surefit.data.encoder import TableEncoder
from surefit.data.labels import filled_amounts_in, labelled_rows, require_classes
from surefit.data.readers import read_table
from surefit.data.sparse import as_columns
from surefit.data.sparse_encoder import SparseEncoder
from surefit.data.table import Table
from surefit.learners.auto import AutoClassifier, AutoRegressor
from surefit.learners.span.estimators import SpanClassifier, SpanRegressor
from surefit.learners.svm.estimator import SRMSVC
from surefit.learners.tree.estimator import SRMTreeClassifier
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import amount, quoted
from surefit.risk.goals import DEFAULT_COVERAGE
from surefit.validation.periods import FILE_ORDER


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
    holdout: float | str = "auto"
    monotone: Mapping[str, int] | None = None
    exposure: str | None = None
    loss: str = "auto"

    def estimator(self, sparse: bool = False) -> Any:
        if sparse:
            if self.model in ("tree", "span"):
                name = "A tree" if self.model == "tree" else "A span machine"
                raise InputError(f"{name} cannot be fitted to a wide sparse file. Use --model svm.")
            return replace(self, encoder=SparseEncoder()).estimator()
        if self.model == "auto":
            return AutoClassifier(
                self.encoder,
                monotone=self.monotone,
                class_weight=self.class_weight,
                n_jobs=self.n_jobs,
            )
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
        self, y: Array, name: str, goals: GoalOptions, asked: Certifying, sparse: bool = False
    ) -> Any:
        """The estimator that suits the target, if the target and the flags suit each other."""
        if y.dtype.kind != "f":
            if self.exposure or self.loss != "auto":
                raise InputError(
                    f"--exposure and --loss are for a number, and {quoted(name)} was read as "
                    "classes. Leave them out, or pass --task regress."
                )
            require_classes(y, name)
            return self.estimator(sparse)
        flags = {f"--model {self.model}": self.model in ("svm", "tree")}
        flags |= {"--holdout 0": not self.holdout, "--class-weight": bool(self.class_weight)}
        goals.refuse_for_amounts(name, asked, **flags)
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
        if self.model == "auto":
            settings: dict[str, Any] = {"loss": self.loss, "exposure": self.exposure}
            return AutoRegressor(
                self.encoder, monotone=self.monotone, n_jobs=self.n_jobs, **settings
            )
        span = SpanRegressor(n_jobs=self.n_jobs)
        return Pipeline([("encoder", self.encoder.with_output(span.takes)), ("model", span)])


@dataclass(frozen=True)
class Aside:
    """Columns that the model does not learn from."""

    ignore: Sequence[str] = ()
    time: str | None = None
    weight: str | None = None

    def weights(self, rows: Table, reading: Reading) -> Floats | None:
        if not self.weight:
            return None
        name = rows.find(self.weight)
        weights = filled_amounts_in(rows, name, reading.missing, reading.decimal_mark)[0]
        if (odd := ~np.isfinite(weights) | (weights < 0)).any():
            raise InputError(f"{rows.where(int(odd.argmax()), name)} is no weight. Give 0 or more.")
        return weights

    def parted(
        self, whole: Table, rows: Table, include: Sequence[str]
    ) -> tuple[Table, Table | None, Any]:
        """Of the labelled rows: the model's columns, the others, and each row's time."""

        def only(names: set[str]) -> Table:
            return replace(rows.without(set(rows.columns) - names), sparse=None)

        names = set(map(whole.find, filter(None, [*self.ignore, self.weight]))) & set(rows.columns)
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
    goals: GoalOptions,
    reading: Reading,
) -> tuple[CertifiedModel, Table, float]:
    """The certified model, its rows, and the seconds that it took once the file was read."""
    with collecting() as raised:
        table = read_table(data, reading.for_file(target))
        task = (
            "regress"
            if goals.task == "auto" and (recipe.exposure or recipe.loss != "auto")
            else goals.task
        )
        rows = labelled(table, target, task, Origin(), asked.group, reading, asked.by)
        kept, ignored, order = aside.parted(table, rows.table, recipe.encoder.include)
        table, extra = as_columns(kept), None
        if unlabelled:
            extra = read_table(str(unlabelled), reading.for_file(*kept.columns))
            if not len(extra):
                raise InputError(f"{unlabelled} has no rows. Leave out --unlabelled.")
        estimator = recipe.for_target(
            rows.labels, rows.target, goals, asked, table.sparse is not None
        )
        if not table.columns and table.sparse is None:
            raise InputError(
                f"{table.source} has no column to learn from, besides {quoted(rows.target)}."
            )
        start = time.perf_counter()
        request = asked.request(
            goals,
            rows.labels,
            target=rows.target,
            group=rows.group,
            noted=lambda: [*raised(), *rows.warnings],
        )
        settings: dict[str, Any] = {
            "repeats": asked.repeats,
            "independent": asked.independent,
            "models_tried": asked.models_tried,
            "goal": request.goal,
        }
        if rows.of_amounts:
            goals.refuse_for_amounts(rows.target, asked, unlabelled=unlabelled)
            request = replace(request, goal=request.goal or DEFAULT_COVERAGE)
        else:
            settings["decide"] = asked.decide
        kind = CertifiedRegressor if rows.of_amounts else CertifiedClassifier
        model = kind(estimator, recipe.holdout, asked.confidence, seed, **settings)
        given = {
            "by": rows.subgroups or None,
            "order": order,
            "ignored": ignored,
            "unlabelled": extra,
        }
        model.fit_for(
            request, table, rows.labels, aside.weights(rows.table, reading), rows.groups, **given
        )
    model.origin_ = Origin(
        len(table), table.source, rows.target, rows.group, rows.unit or None, tuple(rows.missing)
    )
    return model, table, time.perf_counter() - start


def audit_population(
    source: str,
    target: str | None,
    group: str | None,
    ignore: Sequence[str],
    model: str,
    goals: GoalOptions,
    reading: Reading,
    **settings: Any,
) -> Audit:
    encoder = TableEncoder(**reading.for_encoder())
    if target:
        table = read_table(source, reading.for_file(target))
        rows = labelled_rows(
            table, target, reading.missing, group, (), ignore, goals.task, reading.decimal_mark
        )
        # Identifiers would repeat in a sample, and pass for features.
        columns = encoder.with_output("worded").fit(rows.table).columns_
        X: Any = rows.table.without(column.name for column in columns if column.kind == "unused")
        y, groups = rows.labels, rows.groups
    elif source in POPULATIONS:
        X, y, groups = POPULATIONS[source](np.random.default_rng(0))
    else:
        raise InputError(
            f"A table needs --target. The built-in populations are {', '.join(POPULATIONS)}."
        )
    recipe = Recipe(encoder, model, holdout=settings["holdout"])
    estimator = recipe.for_target(y, target or source, goals, Certifying())
    return audit(
        X,
        y,
        estimator,
        groups=groups,
        goal=goals.goal(goals.positive_among(y.tolist())),
        **settings,
    )
