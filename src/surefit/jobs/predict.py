"""From a saved model and a file to predictions, a part at a time so that memory stays flat."""

from collections.abc import Callable, Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from surefit.certificate.scoring import scores_for
from surefit.certificate.views import Anatomy
from surefit.core.data import Record
from surefit.core.errors import InputError
from surefit.core.progress import announce
from surefit.core.words import listed
from surefit.jobs.models import load_classifier, model_input, needed_columns
from surefit.jobs.notices import collecting
from surefit.jobs.requests import Reading
from surefit.tables.readers import read_parts
from surefit.tables.spelling import as_text
from surefit.workflow.monitoring import DriftWatch

Columns = dict[str, list[Any]]


def predict(
    path: Path,
    data: str,
    keep: Sequence[str],
    proba: bool,
    reading: Reading,
    write: Callable[[Columns], None],
) -> tuple[int, list[Record]]:
    """Hands each part's output to `write`. Returns the number of rows, and the warnings."""
    with collecting() as notices:
        model = load_classifier(path, reading)
        watch, rows = DriftWatch.of_columns(model), 0
        for part in read_parts(data, reading.for_file(*(f.name for f in needed_columns(model)))):
            announce(f"Predicting: {rows:,} rows done")
            X, rows = model_input(model, part), rows + len(part)
            watch.see(X)
            results = _answers(model, X, proba)
            kept = [part.find(name) for name in keep]
            if clash := set(kept) & set(results):
                raise InputError(
                    f"The output has its own column {listed(clash)}. Rename the one to keep."
                )
            write({name: as_text(part.columns[name]).to_pylist() for name in kept} | results)
    return rows, notices + watch.warnings()


def _answers(model: Any, X: Any, proba: bool) -> Columns:
    results = {"prediction": model.predict(X).tolist() if len(X) else []}
    anatomy, labels = Anatomy.of(model), model.classes_.tolist()
    if (rule := anatomy.rule) and rule.name != "cost":
        scores = scores_for(model, X) if len(X) else np.empty((0, len(labels)))
        results["score"] = rule.score(scores, labels).tolist()
        answered = zip(results["prediction"], rule.answered(scores), strict=True)
        results["prediction"] = [label if is_given else None for label, is_given in answered]
        if rule.name == "coverage":
            sets = rule.sets(scores, labels)
            results["set"] = ["|".join(map(str, compress(labels, row))) for row in sets]
    if proba:
        shares = model.predict_proba(X) if len(X) else np.empty((0, len(model.classes_)))
        for label, column in zip(model.classes_, shares.T, strict=True):
            results[f"probability_{label}"] = column.tolist()
    return results
