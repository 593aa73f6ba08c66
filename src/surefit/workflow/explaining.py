"""explain: what each of the user's columns adds to a row's output."""

import warnings
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
from scipy.sparse import issparse
from sklearn.base import is_regressor
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

from surefit.certificate.outcomes import rarest
from surefit.certificate.scoring import scores_of
from surefit.certificate.views import Anatomy
from surefit.core.contributions import Contributions, dense, own, sampled, spaced
from surefit.core.data import Array, Floats, Indices
from surefit.core.errors import DataWarning, InputError
from surefit.core.protocols import Described, Learner
from surefit.core.threads import single_threaded_blas
from surefit.tables.sparse import SparseEncoder
from surefit.tables.table import Table, as_table
from surefit.workflow.splitting import Blank


@dataclass(frozen=True)
class Explanation:
    """For each row, `output` is `baseline` plus the sum of its `values`."""

    columns: list[str]
    values: Floats
    baseline: Floats
    output: Floats
    labels: Array | None
    caveat: str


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
    """
    return explain_classes(model, X, None)


def explain_classes(model: Any, X: Any, classes: Indices | None) -> Explanation:
    """`classes` gives each row's place in the model's `classes_`, if the default will not do."""
    check_is_fitted(model)
    anatomy, scores = Anatomy.of(model), _outputs(model, X)
    labels = None
    if is_regressor(model):
        classes = np.zeros(len(scores), np.intp)
    else:
        classes = focus(model, X, scores) if classes is None else classes
        labels = np.asarray(model.classes_)[classes]
    with warnings.catch_warnings(action="ignore", category=DataWarning), single_threaded_blas:
        columns, parts = _from_learner(anatomy, X, labels) or _by_trial(model, X, classes)
    # Single precision leaves a remainder, which goes to the columns by their size.
    output, sizes = own(scores, classes), np.abs(parts.values)
    remainder = output - parts.baseline - parts.values.sum(axis=1)
    values = parts.values + sizes * (remainder / (sizes.sum(axis=1) + 1e-300))[:, None]
    baseline = np.where(sizes.any(axis=1), parts.baseline, output)
    return Explanation(columns, values, baseline, output, labels, parts.caveat)


def positive_class(model: Any) -> Any:
    """The class that a goal names or, of two, the rarer. None where there are several."""
    anatomy, labels = Anatomy.of(model), np.asarray(model.classes_).tolist()
    if anatomy.rule and anatomy.rule.flags:
        return anatomy.rule.positive
    if len(labels) != 2:
        return None
    if anatomy.certificate and anatomy.certificate.positive in labels:
        return anatomy.certificate.positive
    sizes = anatomy.learner.class_sizes() if isinstance(anatomy.learner, Learner) else None
    return labels[1 if sizes is None or len(sizes) < 2 else rarest(sizes)]


def focus(model: Any, X: Any, scores: Floats) -> Indices:
    """For each row, the place of the positive class, or else of the predicted one."""
    labels, rule = np.asarray(model.classes_).tolist(), Anatomy.of(model).rule
    if (positive := positive_class(model)) is not None:
        return np.full(len(scores), labels.index(positive))
    return rule.answers(scores, labels) if rule else scores.argmax(axis=1)


def _outputs(model: Any, X: Any) -> Floats:
    if is_regressor(model):
        return np.asarray(model.predict(X), np.float64).reshape(-1, 1)
    if (scores := scores_of(model, X)) is None:
        raise InputError(
            "explain needs a fitted regressor, or a classifier with predict_proba or "
            "decision_function."
        )
    return scores.values


def _from_learner(
    anatomy: Anatomy, X: Any, labels: Array | None
) -> tuple[list[str], Contributions] | None:
    """None unless the learner is ours, and each of its inputs comes from one column."""
    learner, encoder, steps = anatomy.learner, anatomy.encoder, anatomy.steps
    traceable = Blank | StandardScaler | SparseEncoder
    if not isinstance(learner, Described):
        return None
    if not all(step is encoder or isinstance(step, traceable) for step in steps):
        return None
    rows = anatomy.transform(X)
    sources = encoder.sources() if encoder else np.arange(np.shape(rows)[1])
    classes, known = np.zeros(np.shape(rows)[0], np.intp), np.ones(np.shape(rows)[0], bool)
    if isinstance(learner, Learner) and labels is not None:
        known = np.isin(labels, learner.classes_)  # training may have seen no row of a class
        classes[known] = np.searchsorted(learner.classes_, labels[known])
    if (parts := learner.contributions(rows, sources, classes)) is None:
        return None
    if encoder:
        names = [column.name for column in encoder.columns_]
        used = np.array([column.kind != "unused" for column in encoder.columns_])
    else:
        sparse = steps[0] if steps and isinstance(steps[0], SparseEncoder) else None
        names = list(map(str, sparse.names_ or sparse.indices_)) if sparse else _names(X)
        used = np.ones(len(names), bool)
    values = np.zeros((len(classes), len(names)))
    values[:, used] = parts.values * known[:, None]
    return names, Contributions(values, parts.baseline, parts.caveat)


def _names(X: Any) -> list[str]:
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame | Table | dict):
        return list(map(str, frame if isinstance(frame, dict) else frame.columns))
    return [f"x{index}" for index in range(np.shape(X)[1])]


def _by_trial(model: Any, X: Any, classes: Indices) -> tuple[list[str], Contributions]:
    names, frame = _names(X), nw.from_native(X, eager_only=True, pass_through=True)
    if not is_regressor(model) and len(model.classes_) == 1:
        return names, Contributions(np.zeros((len(classes), len(names))), np.ones(len(classes)))
    if len(classes) < 2:
        raise InputError(
            "This model keeps no training rows to compare a row with. Give X more rows like those."
        )

    def mixed(picks: Indices) -> Any:
        if isinstance(frame, nw.DataFrame):
            columns = zip(frame.iter_columns(), picks.T, strict=True)
            parts = [nw.maybe_reset_index(cells[rows].to_frame()) for cells, rows in columns]
            return nw.concat(parts, how="horizontal").to_native()
        if isinstance(X, Table | dict):
            cells = zip(as_table(X).columns.items(), picks.T, strict=True)
            return Table({name: c.take(rows) for (name, c), rows in cells}, np.arange(len(picks)))
        return np.take_along_axis(np.asarray(dense(X) if issparse(X) else X), picks, axis=0)

    others = spaced(np.arange(len(classes)), 32)
    parts = sampled(lambda picks: _outputs(model, mixed(picks)), classes, others, len(names))
    return names, Contributions(parts.values, parts.baseline, f"{parts.caveat}, against X's rows")
