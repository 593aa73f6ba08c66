"""What the span machine's classifier and regressor share."""

import copy
from abc import abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from surefit.data.dataset import Dataset
from surefit.data.frames import targets_for
from surefit.learners.base import Described, TunesByGroup
from surefit.learners.span import inputs, reasons
from surefit.model.shapley import Contributions
from surefit.numerics.arrays import Array, Floats, Indices


class SpanEstimator(Described, TunesByGroup, BaseEstimator):
    takes = "worded"
    predictor_: Any  # it has a `machine`
    selection_: list[dict[str, Any]]

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Tune and fit. A weight of k equals k copies of the row.

        Rows with the same label in `groups` are left out together, so that they cannot flatter
        the tuning.
        """
        y = validate_data(self, y=targets_for(X, y))
        return self._fit(inputs.learn_columns(self, X), y, sample_weight, groups)

    @abstractmethod
    def _fit(
        self, table: Dataset, y: Array, weights: Any, groups: Any, like: Self | None = None
    ) -> Self:
        """Given a model to be `like`, it keeps that one's kernel."""

    def refitted(self, X: Any, y: Any, sample_weight: Any) -> Self:
        rows = self._rows(X), np.asarray(y), sample_weight
        return copy.copy(self)._fit(*rows, None, like=self)  # noqa: SLF001

    def _rows(self, X: Any) -> Dataset:
        check_is_fitted(self)
        return inputs.code_rows(self, X, self.predictor_.machine.features)

    @property
    def column_weights_(self) -> Floats:
        check_is_fitted(self)
        return inputs.by_given_column(self, self.predictor_.machine.column_weights())

    @property
    def method_(self) -> str:
        check_is_fitted(self)
        return self.predictor_.machine.method

    def contributions(self, X: Any, sources: Indices, classes: Indices) -> Contributions:
        return reasons.contributions(self.predictor_, self._rows(X), classes)

    def __sklearn_is_fitted__(self) -> bool:
        return "predictor_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags
