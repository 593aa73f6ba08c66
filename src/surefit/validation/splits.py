"""Sets rows aside without looking at their labels: at random, or the latest."""

import hashlib
import math
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from surefit.data.dataset import Dataset, Variable
from surefit.data.encoder import TableEncoder
from surefit.data.frames import name_of
from surefit.data.table import Table, as_table
from surefit.numerics.arrays import Array, Indices, first_rows, rarest
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import quoted
from surefit.numerics.results import Finding
from surefit.risk.goals import ClassGoal, Request
from surefit.risk.risk_bounds import Subsample
from surefit.risk.thresholds import rows_needed
from surefit.validation.checked_table import CheckedTable
from surefit.validation.checks.probe import ProbedDataset
from surefit.validation.periods import FILE_ORDER, period_of

_SIZES, _SHARES = np.log([500, 2000]), (0.4, 0.2)
_LARGEST_SHARE = 0.5


@dataclass(frozen=True)
class Split:
    """Which rows train, which certify, and how those are counted."""

    train: Indices
    held: Indices
    ways: tuple[Subsample, ...] = (Subsample(),)  # their rows are places among the held ones
    times: Variable | None = None  # of the first way's rows, if those are the latest
    train_groups: Indices | None = None
    known_column: str | None = None  # if the promise is only about its levels in training
    findings: tuple[Finding, ...] = ()
    provenance: dict[str, Any] = field(default_factory=dict)

    def noting(self, *findings: Finding, ways: Any = ()) -> Self:
        """`ways` count the first way's rows anew."""
        within = (way.within(self.ways[0]) for way in ways)
        return replace(self, findings=(*self.findings, *findings), ways=(*self.ways, *within))

    @property
    def counted(self) -> Indices:
        """The first way's rows."""
        return self.held if (rows := self.ways[0].rows) is None else self.held[rows]


def seeded(random_state: Any, table: CheckedTable, target: Array) -> np.random.RandomState:
    """Random numbers that no order of the rows can foresee, and no choice of columns redraws.

    With the seed alone, every table would hold out the same positions, and a sorted one the same
    kind of row. The manual's proofs say why the table's content must go in.
    """
    seed = check_random_state(random_state).randint(2**32, size=4, dtype=np.uint32).astype("<u4")
    labels = ProbedDataset.of([], target).target_column
    digest = hashlib.sha256(b"".join([seed.tobytes(), labels.digest(), *table.digests()]))
    return np.random.RandomState(np.frombuffer(digest.digest(), "<u4"))


def random_turns(units: Indices, random: Any) -> Indices:
    """For each row, its unit's place in a random order. A hold-out is the first so many."""
    # Units take their turn as they first occur, whatever they are called.
    in_turn = np.argsort(first_rows(units))[random.permutation(units.max() + 1)]
    return np.argsort(in_turn)[units]


def share_of(size: int, share: float) -> int:
    return min(math.ceil(round(share * size, 9)), size - 1)


def set_aside(turns: Indices, share: float) -> Split:
    """Each side's rows stay in their own order."""
    aside = turns < share_of(turns.max() + 1, share)
    return Split(np.flatnonzero(~aside), np.flatnonzero(aside))


def usual_share(n_units: int) -> float:
    """On a small table, more certifying rows tighten the bound by more than they cost the model."""
    return round(float(np.interp(np.log(n_units), _SIZES, _SHARES)), 2)


def share_for_goal(data: Dataset, turns: Indices, request: Request) -> float:
    """Twice the least that could prove the goal, as the rows that train in any case show it."""
    n, goal = int(turns.max()) + 1, request.goal
    if goal is None:
        return usual_share(n)
    counted, sure = 1.0, turns >= share_of(n, _LARGEST_SHARE)
    if isinstance(goal, ClassGoal) and data.classes is not None:
        positive = request.positive_class
        if positive is None:
            positive = data.classes[rarest(np.bincount(data.target[sure]))]
        counted = len(np.unique(turns[sure & (data.y == positive)])) / len(np.unique(turns[sure]))
    # A search is sized for a usual level, so that a second try at another meets the same rows.
    risk, delta = (0.1, 0.05) if goal.searches or goal.is_fixed else (goal.risk, request.delta)
    least = rows_needed(risk, delta, searched=goal.searches) or n
    return float(np.clip(2 * least / max(counted * n, 1), usual_share(n), _LARGEST_SHARE))


def read_times(order: Any, n: int, encoder: TableEncoder | None = None) -> Variable:
    """A date or a number for each row, from a column of values or a table of one column."""
    if not isinstance(order, Table) and np.shape(order) != (n,):
        raise InputError(f"order needs one time for each of {n:,} rows, not {np.shape(order)}.")
    table = order if isinstance(order, Table) else as_table({name_of(order) or "order": order})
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
    is_file_order = name == "order" and np.all(np.diff(values) == 1) and values[0] in (0, 1)
    return Variable.of(FILE_ORDER if is_file_order else name, kind, values)


def set_latest_aside(times: Variable, share: float, groups: Indices | None, random: Any) -> Split:
    """Trains only before a cut that keeps equal times together, and certifies only after it.

    No group is on both sides. If too few begin after the cut, others give up their earlier rows.
    """
    timed = ~np.isnan(times.values)
    moments, sizes = np.unique(times.values[timed], return_counts=True)
    left = timed.sum() - np.cumsum(sizes)[:-1]
    later = times.values > moments[np.abs(left - share_of(timed.sum(), share)).argmin()]
    aside = later
    if groups is not None:
        old = np.unique(groups[~later])
        wanted = share_of(groups.max() + 1, share) - (groups.max() + 1 - len(old))
        lasting = random.permutation(np.intersect1d(old, groups[later]))
        given_up = lasting[: np.clip(wanted, 0, len(old) // 2)]
        aside = ~np.isin(groups, np.setdiff1d(old, given_up))
    if not (held := np.flatnonzero(later & aside)).size:
        raise InputError(
            f"The latest rows by {quoted(times.name)} all belong to one earlier group. Hold out "
            "groups or the latest rows, not both."
        )
    latest = times.take(held)
    provenance = {"split": "time", "split_column": times.name, "period": period_of(latest)}
    return Split(np.flatnonzero(~later & ~aside), held, times=latest, provenance=provenance)
