"""From X and y to a split, and to what the checks make of the rows, before any model is fitted."""

import hashlib
import math
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from surefit.certificate.dependence.evidence import LEAST_ROWS, Evidence
from surefit.certificate.dependence.findings import Findings, cases, examine
from surefit.certificate.periods import run_length
from surefit.data.encoder import TableEncoder
from surefit.data.raw import with_near_texts
from surefit.data.table import Table, as_table
from surefit.data.untyped import RawColumn, plain_columns
from surefit.numerics.arrays import Array, Indices
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import quoted
from surefit.workflow.schemes import Sample
from surefit.workflow.splitting import Split, set_aside


def evidence_of(
    X: Any, target: Array, encoder: TableEncoder | None, hide_identifiers: bool, ignored: Any
) -> Evidence:
    """`target` has whole numbers for classes, and floats for a quantity."""
    reader = encoder or TableEncoder()
    if encoder is not None or isinstance(X, Table):
        columns = reader.raw_columns(X)
    else:
        columns = with_near_texts(plain_columns(X, hide_identifiers), X)
    if ignored is not None:
        if len(ignored) != len(target):
            raise InputError(f"ignored has {len(ignored):,} rows, but X has {len(target):,}.")
        columns += [replace(column, used=False) for column in reader.raw_columns(ignored)]
    return Evidence(columns, target)


def seeded(random_state: Any, evidence: Evidence) -> np.random.RandomState:
    """Random numbers that no order of the rows can foresee.

    With the seed alone, every table would hold out the same positions, and a sorted one the same
    kind of row. The manual's proofs say why the table's content must go in.
    """
    columns = [c for c in evidence.columns if c.used and len(c.sizes) > 1]
    seed = check_random_state(random_state).randint(2**32, size=4, dtype=np.uint32).astype("<u4")
    parts = [seed.tobytes(), evidence.target_column.digest(), *sorted(c.digest() for c in columns)]
    return np.random.RandomState(np.frombuffer(hashlib.sha256(b"".join(parts)).digest(), "<u4"))


def read_times(order: Any, n: int, encoder: TableEncoder | None = None) -> RawColumn:
    """A date or a number for each row, from a column of values or a table of one column."""
    if not isinstance(order, Table) and np.shape(order) != (n,):
        raise InputError(f"order needs one time for each of {n:,} rows, not {np.shape(order)}.")
    table = order if isinstance(order, Table) else as_table({"order": order})
    (name,) = table.columns
    reader = (encoder or TableEncoder()).with_output("coded")
    reader.set_params(categorical=(), numeric=(), text=(), include=[name])
    if len(set(table.columns[name].to_pylist())) < 2:
        raise InputError(f"{quoted(name)} is the same in every row, so no rows are the latest.")
    coded = reader.fit_transform(table)
    kind, values = coded.features[0].kind, coded.values[:, 0]
    if kind not in ("number", "date"):
        raise InputError(
            f"{quoted(name)} does not put rows in time order. It needs dates or numbers, and "
            f"holds {quoted(table.columns[name][0].as_py())}."
        )
    if (gaps := np.isnan(values)).any():
        raise InputError(f"{table.where(int(gaps.argmax()), name)} is empty. Give each row a time.")
    return RawColumn.of(name, kind, values)


def split_and_examine(
    sample: Sample, evidence: Evidence, share: float, random: Any
) -> tuple[Sample, Split, Findings]:
    """The checks read the training rows only, so a warning tells nothing of the held-out errors."""
    if sample.times is None:
        split = set_aside(sample.units, share, random)
    else:
        split = _set_latest_aside(sample.units, sample.times, share)
    training = evidence.take(split.train)
    findings = examine(
        training, sample.units[split.train] if sample.grouped else None, sample.repeats
    )
    if findings.clumped:
        sample = replace(sample, clumps=cases(evidence, findings.near), near=findings.near)
    if sample.times is not None and len(training) >= LEAST_ROWS:
        in_time = np.argsort(sample.times.values[split.train], kind="stable")
        length = max(
            run_length(training.residuals[in_time], len(split.held) // 2),
            # Over longer stretches, these would show drift as well as runs.
            run_length(training.residuals_across(in_time), 32),
        )
        sample, findings = replace(sample, run_length=length), replace(findings, series=None)
    return sample, split, findings


def _set_latest_aside(units: Indices, times: RawColumn, share: float) -> Split:
    """The cut nearest to this share that keeps equal times together. Groups go by their start."""
    starts = np.full(units.max() + 1, len(times.sizes))
    np.minimum.at(starts, units, times.levels)
    moments, sizes = np.unique(starts, return_counts=True)
    if len(moments) < 2:
        raise InputError(
            f"Every group starts at the same {quoted(times.name)}, so none is the latest. Hold out "
            "groups or the latest rows, not both."
        )
    later = len(starts) - np.cumsum(sizes)[:-1]
    cut = moments[np.abs(later - math.ceil(round(share * len(starts), 9))).argmin()]
    aside = starts[units] > cut
    return Split(np.flatnonzero(~aside), np.flatnonzero(aside), "time")
