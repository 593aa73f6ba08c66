"""SRMSearch: structural risk minimisation over any scikit-learn classifier."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.model_selection import ParameterGrid
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted

from surefit.api.capacity import Capacity, ClassSize, Dimension, known_capacity
from surefit.data.duplicates import RowHashes, chance_explains, row_keys
from surefit.data.frames import as_coded, frame_names, rows_and_labels
from surefit.learners.base import TrainingTest
from surefit.learners.wrapping import MetaClassifier, fit_clone, inner_has
from surefit.model.external import as_model, with_names
from surefit.model.model import Model
from surefit.model.rules import Predictions
from surefit.numerics import parameters
from surefit.numerics.arguments import argument
from surefit.numerics.arrays import Array, Floats, numbered
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import quoted
from surefit.numerics.results import Finding, Withholding
from surefit.risk.goals import Request
from surefit.risk.issuing import issue
from surefit.risk.outcomes import Outcomes
from surefit.validation.checked_table import CheckedTable
from surefit.validation.checks.findings import examine
from surefit.validation.checks.leakage import find_leaks
from surefit.validation.hold_out import count_training

Capacities = int | Sequence[int] | Callable[[dict[str, Any]], int] | None


class SRMSearch(MetaEstimatorMixin, MetaClassifier):
    """Fits each candidate once, on all rows, and keeps the one with the least bound.

    Delta is split among the candidates, so the least bound is still a guarantee. The bounds are
    loose, and favour simple models unless there are many rows.

    Parameters
    ----------
    estimator, param_grid, n_jobs
        As in `GridSearchCV`. The grid must not have been picked by looking at the rows.
    vc_dim, n_hypotheses : a number, one for each candidate, or a function of its parameters
        An upper bound on the VC dimension, or the size, of all that the candidate could return on
        any data. Neither is needed for linear and polynomial classifiers or for trees.
    confidence : float
    independent : bool
        Your word that the rows are independent draws. Otherwise groups, order or a leak among them
        withhold the promise.

    Attributes
    ----------
    best_estimator_, best_params_, best_index_
    best_bound_ : float
    best_score_ : float
        One minus the bound: a floor on the accuracy.
    results_ : dict
        Columns `params`, `param_<name>`, `training_error`, `capacity`, `bound` and `rank`.
    certificate_ : Certificate
    """

    def __init__(
        self,
        estimator: Any,
        param_grid: Mapping[str, Any] | Sequence[Mapping[str, Any]],
        *,
        vc_dim: Capacities = None,
        n_hypotheses: Capacities = None,
        confidence: float = 0.95,
        independent: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.vc_dim = vc_dim
        self.n_hypotheses = n_hypotheses
        self.confidence = confidence
        self.independent = independent
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        request = Request(self.confidence, independent=self.independent)
        X, y = rows_and_labels(X, y)
        self._names = frame_names(X)
        grid, classes = list(ParameterGrid(self.param_grid)), np.unique(y)
        given = self._given_capacities(grid, len(classes))
        models = (clone(self.estimator).set_params(**params) for params in grid)
        fits = Parallel(self.n_jobs)(delayed(_fit)(model, X, y, sample_weight) for model in models)
        capacities = given or [known_capacity(model, len(classes)) for model, _ in fits]
        table = as_coded(X)
        keys = None if table is None else row_keys(table.values)
        copies = (
            None
            if table is None
            or keys is None
            or self.independent
            or chance_explains(table.values, keys)
            else keys
        )

        everyone = np.ones(len(y), bool)
        tests = [
            TrainingTest(c.method, answers != y, c.bound)
            for c, (_, answers) in zip(capacities, fits, strict=True)
        ]
        limits = np.array([test.on(everyone, request.delta / len(grid)) for test in tests])
        errors = np.array([test.marked.mean() for test in tests])
        # Bounds that all say nothing are still told apart, by a formula that is not cut off at 1.
        loose = errors + np.sqrt([capacity.nats(len(y)) / len(y) for capacity in capacities])
        order = np.lexsort((loose, limits))
        self.results_ = {
            "params": grid,
            **{f"param_{name}": [p.get(name) for p in grid] for name in sorted(set().union(*grid))},
            "training_error": errors,
            "capacity": [str(capacity) for capacity in capacities],
            "bound": limits,
            "rank": np.argsort(order) + 1,
        }
        best = self.best_index_ = int(order[0])
        (self.best_estimator_, answers), self.best_params_ = fits[best], grid[best]
        outcomes = Outcomes.of(y, Predictions.of_labels(answers))
        draft = count_training(outcomes, tests[best], everyone, request, 1 / len(grid), copies)
        self.certificate_ = issue(draft.noting(*self._findings(X, y, classes)), request)
        self.best_bound_ = self.certificate_.error_bound
        self.best_score_ = 1 - self.best_bound_
        seen = as_model(self.best_estimator_).encoder.seen(X)
        self._row_hashes = None if seen is None else RowHashes(row_keys(seen))
        return self

    def _findings(self, X: Any, y: Array, classes: Array) -> list[Finding]:
        if self.independent:
            return []
        probed = CheckedTable(X).probed(numbered(y))
        found = examine(probed, None, "check")
        found = replace(found, copies=found.near)  # the count allows for equal rows
        leaks = [leak for leak in find_leaks(probed, ()) if leak.is_trace]
        remedy = "A CertifiedClassifier around this search allows for that."
        if found.interpolated or found.needs_split:
            return [found.withholding(classes, remedy)]
        return [
            Withholding(
                "leaky_column",
                f"Leave {quoted(leak.name)} out or, if it will be known, pass "
                f"{argument('independent', True)}.",
                f"column {quoted(leak.name)} {leak.sign}",
            )
            for leak in leaks
        ]

    def inner(self) -> Any:
        return vars(self).get("best_estimator_", self.estimator)

    @property
    def model_(self) -> Model:
        check_is_fitted(self)
        own = {"positive": self.certificate_.positive, "row_hashes": self._row_hashes}
        return replace(
            with_names(as_model(self.best_estimator_), self._names), searched=True, **own
        )

    @inner_has("decision_function")
    def decision_function(self, X: Any) -> Floats:
        X = self.own_columns(X)
        return self.inner().decision_function(X)

    @property
    def classes_(self) -> Array:
        return self.best_estimator_.classes_

    def _given_capacities(self, grid: list[dict[str, Any]], n_classes: int) -> list[Capacity]:
        if not grid:
            raise InputError("param_grid has no candidates.")
        if self.vc_dim is not None and (self.n_hypotheses is not None or n_classes > 2):
            raise InputError("vc_dim is for two classes, and cannot be given with n_hypotheses.")
        name, least = ("n_hypotheses", 1) if self.vc_dim is None else ("vc_dim", 0)
        if (given := vars(self)[name]) is None:
            return []
        values = [given(p) for p in grid] if callable(given) else given
        values = [values] * len(grid) if np.ndim(values) == 0 else list(values)
        valid = len(values) == len(grid) and all(
            (parameters.is_whole(v) or (v == math.inf and not least)) and v >= least for v in values
        )
        parameters.require(valid, name, values, f"{len(grid)} whole numbers, {least} or more")
        return [ClassSize(value) if least else Dimension(value) for value in values]


def _fit(estimator: Any, X: Any, y: Array, weights: Any) -> tuple[Any, Array]:
    model = fit_clone(estimator, X, y, weights)
    return model, model.predict(X)
