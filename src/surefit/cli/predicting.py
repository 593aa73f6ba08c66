"""From a saved model and a file to predictions, a part at a time so that memory stays flat."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from surefit.cli.console import collecting
from surefit.cli.inputs import model_input, needed_columns
from surefit.cli.options import Reading
from surefit.data.numbers import may_be_thousands
from surefit.data.readers import read_parts
from surefit.data.spelling import as_text, blank_out
from surefit.data.table import Table
from surefit.model.model import Model
from surefit.model.rules import SET_MARK, Interval, Predictions, PredictionSet, Threshold
from surefit.numerics.arrays import Floats, Indices, at
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import counted, listed, quoted
from surefit.numerics.progress import announce
from surefit.numerics.results import Finding
from surefit.store import serving
from surefit.validation.drift import DriftWatch
from surefit.validation.scope import covered_rows

Columns = dict[str, list[Any]]
_UNNAMED = (
    "--top changes the rows' order. Pass --keep COLUMN, such as an id, to tell which is which."
)


@dataclass(frozen=True)
class Wanted:
    keep: Sequence[str] = ()
    proba: bool = False
    top: int | None = None
    reasons: int | None = None
    to_sheet: bool = False  # whether kept numbers should be numbers
    adverse: bool = False
    scores: bool = False


def predict(
    path: Path, data: str, wanted: Wanted, reading: Reading, write: Callable[[Columns], None]
) -> tuple[int, list[Finding]]:
    """Hands the output to `write`, in parts. Returns its number of rows, and the warnings."""
    with collecting() as raised:
        model, certificate, profile = serving.read(path) or _from_estimator(path)
        reading.apply_to(model.encoder.table)
        watch, seen, typical = DriftWatch(profile, model.encoder.columns), 0, None
        if wanted.adverse:
            typical = profile.typical(model.features) if profile else {}
        wanted = replace(
            wanted, scores=bool(certificate and certificate.statement("top_precision"))
        )
        ranking = _TopRows(wanted.top) if wanted.top else None
        caveats, marks, uncovered = list[str](), False, [np.empty(0, np.intp)]
        for part in read_parts(data, reading.for_file(*needed_columns(model))):
            announce(f"Predicting: {seen:,} rows done")
            X, seen = model_input(model, part), seen + len(part)
            watch.see(X)
            results, rows = answers(model, X, wanted), np.arange(len(part))
            if certificate and not certificate.withheld:
                covered = covered_rows(model, profile, certificate, X)
                if seen == len(part):  # the first part settles the header
                    marks = bool(
                        (model.row_hashes and model.row_hashes.levels) or not covered.all()
                    )
                results |= {"covered": covered.tolist()} if marks else {}
                uncovered.append(part.lines[~covered])
            if ranking:
                rows = ranking.admit(np.array(results.get("score", results["prediction"])))
                results = {name: [cells[row] for row in rows] for name, cells in results.items()}
            if wanted.reasons:
                from surefit.cli.reasons import reasons

                results |= reasons(model, X, part, rows, wanted.reasons, caveats, typical)
            kept = [part.find(name) for name in wanted.keep]
            if clash := set(kept) & set(results):
                raise InputError(
                    f"The output has its own column {listed(clash)}. Rename the one to keep."
                )
            copied = {
                name: _kept(part, name, wanted.to_sheet).take(rows).to_pylist() for name in kept
            }
            (ranking.add if ranking else write)(copied | results)
        if ranking:
            write(ranking.columns)
    notices = raised()
    if len(lines := np.concatenate(uncovered)) and not marks:
        first = f"{part.place} {lines[0]:,}"
        message = f"The promise does not cover {counted(len(lines), 'row')}, from {first} on."
        notices.append(Finding("not_covered", message))
    if ranking and "score" in ranking.columns and (label := model.scored_class) is not None:
        scores = ranking.columns["score"]
        message = (
            f"About {round(sum(scores)):,} of these {len(scores):,} rows should be "
            f"{quoted(label)}: an estimate, from the model's own probabilities."
        )
        notices.append(Finding("expected_hits", message))
    if ranking and not wanted.keep:
        notices.append(Finding("unnamed_rows", _UNNAMED))
    if caveat := max(caveats, key=len, default=""):
        notices.append(Finding("approximate_reasons", f"The reasons are {caveat}."))
    return min(seen, wanted.top or seen), notices + watch.warnings()


def _from_estimator(path: Path) -> serving.Served:
    from surefit.cli.models import load_model  # these are slow to import
    from surefit.model.external import as_model

    estimator = load_model(path)
    certificate, profile = (getattr(estimator, k, None) for k in ("certificate_", "profile_"))
    return serving.Served(as_model(estimator), certificate, profile)


def _kept(table: Table, name: str, as_numbers: bool) -> pa.Array:
    """As text, or as numbers if no cell would lose a leading zero, a digit or its meaning."""
    text = as_text(table.columns[name])
    if not as_numbers or (table.may_group_by_points and may_be_thousands(text)):
        return text
    mark = "," if table.decimal_marks == [","] else "."
    cells = blank_out(text, (), [""])
    is_number = pc.match_substring_regex(cells, rf"^-?(?:0|[1-9]\d{{0,14}})(?:[{mark}]\d+)?$")
    if not pc.all(is_number).as_py():
        return text
    return pc.replace_substring(cells, ",", ".").cast(pa.float64())


def answers(model: Model, X: Any, wanted: Wanted) -> Columns:
    """`prediction`, which is None where the model gives no answer, and what goes with it."""
    if model.predicts_number and wanted.proba:
        raise InputError("This model predicts a number, not a class. Leave out --proba.")
    scored = bool(
        wanted.scores or wanted.top or wanted.reasons or isinstance(model.rule, Threshold)
    )
    said = Predictions(
        labels=model.labels,
        answers=np.empty(0, int),
        scores=np.empty((0, len(model.labels))),
        rule=model.rule,
    )
    if len(X):
        said = model.predictions(X, scores=scored or wanted.proba)
    if model.predicts_number:
        ends = (
            zip(("low", "high"), said.ranges.T.tolist(), strict=True)
            if isinstance(model.rule, Interval)
            else ()
        )
        return {"prediction": said.answers.tolist(), **dict(ends)}
    columns = {
        "prediction": np.array([*said.labels, None], object)[
            np.where(said.answered, said.answers, -1)
        ].tolist()
    }
    if scored:
        columns["score"] = at(said.scores, said.places(model.scored_class)).tolist()
    if isinstance(model.rule, PredictionSet):
        columns["set"] = [SET_MARK.join(map(str, compress(said.labels, row))) for row in said.sets]
    for label, shares in zip(said.labels, said.scores.T, strict=True) if wanted.proba else ():
        columns[f"probability_{label}"] = np.maximum(shares, 0).tolist()
    return columns


class _TopRows:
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
