"""From a saved model and a file to predictions, a part at a time so that memory stays flat."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_regressor

from surefit.certificate.scoring import scores_for
from surefit.certificate.views import Anatomy
from surefit.data.readers import read_parts
from surefit.data.spelling import as_text
from surefit.data.table import Table
from surefit.jobs.models import load_model, model_input, needed_columns
from surefit.jobs.notices import collecting
from surefit.jobs.reasons import worded
from surefit.jobs.requests import Reading
from surefit.numerics.arrays import Floats, Indices
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import listed
from surefit.numerics.progress import announce
from surefit.numerics.results import Record, notice
from surefit.workflow.answering import Columns, decided, rule_of, scored_class
from surefit.workflow.explaining import explain_in_batches
from surefit.workflow.profiling import DriftWatch

_UNNAMED = (
    "--top changes the rows' order. Pass --keep COLUMN, such as an id, to tell which is which."
)


@dataclass(frozen=True)
class Wanted:
    keep: Sequence[str] = ()
    proba: bool = False
    top: int | None = None
    reasons: int | None = None


def predict(
    path: Path, data: str, wanted: Wanted, reading: Reading, write: Callable[[Columns], None]
) -> tuple[int, list[Record]]:
    """Hands the output to `write`, in parts. Returns its number of rows, and the warnings."""
    with collecting() as notices:
        model = load_model(path, reading)
        watch, seen = DriftWatch.of_columns(model), 0
        ranking = _Ranking(wanted.top) if wanted.top else None
        caveats: list[str] = []
        for part in read_parts(data, reading.for_file(*(f.name for f in needed_columns(model)))):
            announce(f"Predicting: {seen:,} rows done")
            X, seen = model_input(model, part), seen + len(part)
            watch.see(X)
            results, rows = answers(model, X, wanted), np.arange(len(part))
            if ranking:
                rows = ranking.admit(np.array(results.get("score", results["prediction"])))
                results = {name: [cells[row] for row in rows] for name, cells in results.items()}
            if wanted.reasons:
                results |= _reasons(model, X, part, rows, wanted.reasons, caveats)
            kept = [part.find(name) for name in wanted.keep]
            if clash := set(kept) & set(results):
                raise InputError(
                    f"The output has its own column {listed(clash)}. Rename the one to keep."
                )
            copied = {name: as_text(part.columns[name].take(rows)).to_pylist() for name in kept}
            (ranking.add if ranking else write)(copied | results)
        if ranking:
            write(ranking.columns)
    notices += [notice("unnamed_rows", _UNNAMED)] * bool(ranking and not wanted.keep)
    if caveat := max(caveats, key=len, default=""):
        notices.append(notice("approximate_reasons", f"The reasons are {caveat}."))
    return min(seen, wanted.top or seen), notices + watch.warnings()


def answers(model: Any, X: Any, wanted: Wanted) -> Columns:
    if is_regressor(model):
        if wanted.proba:
            raise InputError("This model predicts a number, not a class. Leave out --proba.")
        results = {"prediction": model.predict(X).tolist() if len(X) else []}
        if Anatomy.of(model).ranges:
            ends = model.predict_interval(X) if len(X) else np.empty((0, 2))
            results |= dict(zip(("low", "high"), ends.T.tolist(), strict=True))
        return results
    scored = wanted.top or wanted.reasons or rule_of(model).name not in ("likeliest", "cost")
    empty = np.empty((0, len(model.classes_)))
    if scored:
        results = decided(model, scores_for(model, X) if len(X) else empty)
    else:
        results = {"prediction": model.predict(X).tolist() if len(X) else []}
    if wanted.proba:
        shares = model.predict_proba(X) if len(X) else empty
        for label, column in zip(model.classes_, shares.T, strict=True):
            results[f"probability_{label}"] = column.tolist()
    return results


def _reasons(
    model: Any, X: Any, part: Table, rows: Indices, count: int, caveats: list[str]
) -> Columns:
    count = min(count, len(needed_columns(model)) or model.n_features_in_)
    columns: Columns = {f"reason_{rank + 1}": [] for rank in range(count)}
    label = None if is_regressor(model) else scored_class(model)
    for some, found in explain_in_batches(model, X, rows, label):
        caveats.append(found.caveat)
        for name, words in worded(found, part, some, count).items():
            columns[name] += words
    return columns


class _Ranking:
    """The rows with the highest scores so far, the highest first. Ties keep the file's order."""

    def __init__(self, size: int) -> None:
        self._size, self._scores = size, np.empty(0)
        self._order = np.empty(0, np.intp)
        self.columns: Columns = {}

    def admit(self, scores: Floats) -> Indices:
        """The new rows that make the list. `add` must then be given their cells."""
        held, scores = len(self._scores), np.append(self._scores, scores)
        order = np.argsort(-scores, kind="stable")[: self._size]
        new = order >= held
        self._scores, self._order = scores[order], np.where(new, held + new.cumsum() - 1, order)
        return order[new] - held

    def add(self, columns: Columns) -> None:
        for name, new in columns.items():
            cells = self.columns.get(name, []) + new
            self.columns[name] = [cells[place] for place in self._order.tolist()]
