"""explain: what each of the user's columns adds to a row's output."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np
from scipy.sparse import issparse
from sklearn.base import is_regressor
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

from surefit.certificate.scoring import scores_of
from surefit.certificate.views import Anatomy, Wrapper
from surefit.data.dataset import Dataset
from surefit.data.encoder import TableEncoder
from surefit.data.sparse import SparseEncoder
from surefit.data.table import Table, as_table
from surefit.learners.base import Described
from surefit.model.shapley import DRAWS, Contributions, dense, own, sampled, spaced
from surefit.numerics.arrays import Array, Floats, Indices
from surefit.numerics.errors import DataWarning, InputError
from surefit.numerics.threads import single_threaded_blas
from surefit.workflow.answering import places, positive_class
from surefit.workflow.splitting import Blank, take_rows

_VALUES_AT_ONCE = 2**22


@dataclass(frozen=True)
class Explanation:
    """For each row, `output` is `baseline` plus the sum of its `values`."""

    columns: list[str]
    values: Floats
    baseline: Floats
    output: Floats
    labels: Array | None
    caveat: str
    words: dict[str, list[list[str]]]


def explain(model: Any, X: Any) -> Explanation:
    """Split each row's output among its columns, by their Shapley values.

    The output is the positive class's probability, the predicted class's where there are several
    and no goal names one, or the predicted number. Reasons describe the model, not causes.

    surefit's own models compare a row with their training rows, so its values do not depend on the
    other rows of X. For a model from another library, the rows of X take that part.

    Returns
    -------
    columns : list of str
        The training table's columns, in its order. One that the model does not use gets zeros.
    values : array, rows by columns
    baseline, output : array, one value for each row
        The output is the baseline plus the row's values.
    labels : array or None
        The class that each row's output is about.
    caveat : str
        Empty for exact Shapley values of the output. Otherwise it says what they are.
    words : dict
        For each text column and row, up to three words that most account for its value.
    """
    return explain_classes(model, X, None)


def explain_classes(model: Any, X: Any, classes: Indices | None) -> Explanation:
    """`classes` gives each row's place in the model's `classes_`, if the default will not do."""
    if isinstance(model, Wrapper | Described):
        check_is_fitted(model)
    elif not hasattr(model, "__sklearn_tags__"):
        raise InputError(
            f"explain needs a fitted scikit-learn estimator, not a {type(model).__name__}. "
            "Open a file with load, and give any other model a goal with calibrate."
        )
    scores = _outputs(model, X)
    if classes is None and not is_regressor(model):
        classes = places(model, scores, positive_class(model))
    return _Explainer(model, X, scores, classes).explain(np.arange(len(scores)))


def explain_in_batches(
    model: Any, X: Any, rows: Indices, label: Any
) -> Iterator[tuple[Indices, Explanation]]:
    """Some of X's rows, for this class or the predicted one. All of X shows how to read cells."""
    if not len(rows):
        return
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        scores = _outputs(model, X)
    classes = None if is_regressor(model) else places(model, scores, label)
    explainer = _Explainer(model, X, scores, classes)
    step = 1 + _VALUES_AT_ONCE // len(explainer.columns)
    for some in np.split(rows, range(step, len(rows), step)):
        yield some, explainer.explain(some)


class _Explainer:
    def __init__(self, model: Any, X: Any, scores: Floats, classes: Indices | None) -> None:
        self._model, self._X, self._anatomy = model, X, Anatomy.of(model)
        self._labels = None if classes is None else np.asarray(model.classes_)[classes]
        self._classes = np.zeros(len(scores), np.intp) if classes is None else classes
        self._output, self._inputs = own(scores, self._classes), None
        self.columns, steps = _names(X), self._anatomy.steps
        self._used = self._sources = np.arange(len(self.columns))
        # Our learners answer for themselves, if each of their inputs comes from one column.
        readers = [step for step in steps if not isinstance(step, Blank | StandardScaler)]
        if not isinstance(self._anatomy.learner, Described) or len(readers) > 1:
            return
        match readers:
            case [TableEncoder() as encoder]:
                self.columns, self._sources = [c.name for c in encoder.columns_], encoder.sources()
                self._used = np.flatnonzero([c.kind != "unused" for c in encoder.columns_])
            case [SparseEncoder() as sparse]:
                self.columns = list(map(str, sparse.names_ or sparse.indices_))
                self._used = self._sources = np.arange(len(self.columns))
            case [_]:
                return
        self._inputs = self._anatomy.transform(X)

    def explain(self, rows: Indices) -> Explanation:
        with warnings.catch_warnings(action="ignore", category=DataWarning), single_threaded_blas:
            parts = self._from_learner(rows) or _by_trial(self._model, self._X, rows, self._classes)
        # Single precision leaves a remainder, which goes to the columns by their size.
        output, sizes = self._output[rows], np.abs(parts.values)
        remainder = output - parts.baseline - parts.values.sum(axis=1)
        shares = sizes / (sizes.sum(axis=1, keepdims=True) + 1e-300)
        baseline = np.where(sizes.any(axis=1), parts.baseline, output)
        labels = None if self._labels is None else self._labels[rows]
        values = parts.values + shares * remainder[:, None]
        words = {self.columns[self._used[place]]: each for place, each in parts.words.items()}
        return Explanation(self.columns, values, baseline, output, labels, parts.caveat, words)

    def _from_learner(self, rows: Indices) -> Contributions | None:
        if not len(rows):
            return Contributions(np.zeros((0, len(self.columns))), np.zeros(0))
        if self._inputs is None:
            return None
        learner, classes, known = self._anatomy.learner, 0 * rows, np.ones(len(rows), bool)
        if self._labels is not None:
            known = np.isin(self._labels[rows], learner.classes_)  # training may have missed one
            classes[known] = np.searchsorted(learner.classes_, self._labels[rows][known])
        inputs = _taken(self._inputs, rows)
        if (parts := learner.contributions(inputs, self._sources, classes)) is None:
            return None
        values = np.zeros((len(rows), len(self.columns)))
        values[:, self._used] = parts.values * known[:, None]
        return replace(parts, values=values)


def _taken(X: Any, rows: Indices) -> Any:
    if isinstance(X, Dataset):
        return X.take(rows)
    return take_rows(X.tocsr() if issparse(X) else X, rows)


def _outputs(model: Any, X: Any) -> Floats:
    if is_regressor(model):
        return np.asarray(model.predict(X), np.float64).reshape(-1, 1)
    if (scores := scores_of(model, X)) is None:
        raise InputError(
            "explain needs a fitted regressor, or a classifier with predict_proba or "
            "decision_function."
        )
    return scores.values


def _names(X: Any) -> list[str]:
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame | Table | dict):
        return list(map(str, frame if isinstance(frame, dict) else frame.columns))
    return [f"x{index}" for index in range(np.shape(X)[1])]


def _by_trial(model: Any, X: Any, rows: Indices, classes: Indices) -> Contributions:
    width, frame = len(_names(X)), nw.from_native(X, eager_only=True, pass_through=True)
    if not is_regressor(model) and len(Anatomy.of(model).learner.classes_) == 1:
        return Contributions(np.zeros((len(rows), width)), np.ones(len(rows)))
    if len(classes) < 2:
        raise InputError(
            "This model keeps no training rows to compare a row with. Give X more rows like those."
        )

    def mixed(picks: Indices) -> Any:
        if isinstance(frame, nw.DataFrame):
            columns = zip(frame.iter_columns(), picks.T, strict=True)
            parts = [nw.maybe_reset_index(cells[some].to_frame()) for cells, some in columns]
            return nw.concat(parts, how="horizontal").to_native()
        if isinstance(X, Table | dict):
            cells = zip(as_table(X).columns.items(), picks.T, strict=True)
            return Table({name: c.take(some) for (name, c), some in cells}, np.arange(len(picks)))
        return np.take_along_axis(np.asarray(dense(X) if issparse(X) else X), picks, axis=0)

    others = spaced(np.arange(len(classes)), DRAWS)
    parts = sampled(lambda at: _outputs(model, mixed(at)), rows, classes[rows], others, width)
    return replace(parts, caveat=f"{parts.caveat}, against the rows given")
