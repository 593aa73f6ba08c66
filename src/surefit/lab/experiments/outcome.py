"""What an experiment gives (claims, tables and a figure), and the helpers that make it."""

import os
import textwrap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from surefit.data.outputs import CsvWriter
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.errors import InputError
from surefit.numerics.files import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Columns = dict[str, list[Any]]

_STYLE: Any = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "legend.fontsize": 8.5,
    "legend.frameon": False,
    "lines.markersize": 4,
}

DELTA = 0.05
BLUE, ORANGE = "tab:blue", "tab:orange"


class Replication(NamedTuple):
    claim: str
    source: str
    measured: str
    reproduced: bool
    why_not: str | None


def replication(claim: str, source: str, measured: str, holds: Any, why_not: str) -> Replication:
    """A claim beside its measurement. `why_not` is kept only if the claim does not hold."""
    return Replication(claim, source, measured, bool(holds), None if holds else why_not)


class Measurements(NamedTuple):
    method: str
    findings: list[Replication]
    tables: dict[str, Columns]
    draw: Callable[["Figure"], None]


def table(rows: Iterable[Mapping[str, Any]]) -> Columns:
    """Rows as columns of plain values."""
    listed = list(rows)
    return {name: np.array([row[name] for row in listed]).tolist() for name in listed[0]}


def mean_table(runs: Iterable[Columns]) -> Columns:
    """The mean of each cell. The first column names the rows, and the shortest run ends them."""
    listed = list(runs)
    key, *names = listed[0]
    length = min(len(run[key]) for run in listed)
    means = {name: np.mean([run[name][:length] for run in listed], axis=0) for name in names}
    return {key: listed[0][key][:length]} | {name: mean.tolist() for name, mean in means.items()}


@dataclass(frozen=True)
class Outcome:
    """One run of an experiment. It prints as its claims beside what was measured.

    Attributes
    ----------
    name, title, seed, method
    findings : list
        Each has `claim`, `source`, `measured`, `reproduced` and `why_not`.
    tables : dict
        The figure's numbers: each table's name, with its columns.
    """

    name: str
    title: str
    seed: int
    method: str
    findings: list[Replication]
    tables: dict[str, Columns] = field(repr=False)
    _draw: Callable[["Figure"], None] = field(repr=False, compare=False)

    def figure(self) -> "Figure":
        """A new matplotlib figure."""
        from matplotlib import rc_context  # slow to import
        from matplotlib.figure import Figure

        with rc_context(_STYLE):
            figure = Figure(figsize=(9, 4), layout="constrained")
            figure.suptitle(self.title)
            self._draw(figure)
        return figure

    def save(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write the figure as PNG and each table as CSV, and return their paths."""
        paths = [make_folder(folder) / f"{self.name}.png"]
        with replacing(paths[0]) as stream:
            self.figure().savefig(stream, format="png", dpi=100)
        for name, columns in self.tables.items():
            paths.append(Path(folder, f"{self.name}-{name}.csv"))
            with replacing(paths[-1]) as stream:
                CsvWriter(stream).write(columns)
        return paths

    def to_dict(self) -> dict[str, Any]:
        about = {name: getattr(self, name) for name in ("name", "title", "seed", "method")}
        return about | {"findings": [x._asdict() for x in self.findings], "tables": self.tables}

    def __str__(self) -> str:
        return described(self)


def described(outcome: Outcome, width: int = 100) -> str:
    def entry(label: str, text: str) -> str:
        return textwrap.fill(
            text, width, initial_indent=f"  {label:10}", subsequent_indent=" " * 12
        )

    blocks = [f"{outcome.name}: {outcome.title}\n{entry('Method', outcome.method)}"]
    for found in outcome.findings:
        verdict = "Reproduced." if found.reproduced else f"Not reproduced. {found.why_not}"
        claim = entry("Claim", f"{found.claim} ({found.source})")
        blocks.append(f"{claim}\n{entry('Measured', found.measured)}\n{entry('Verdict', verdict)}")
    return "\n\n".join(blocks)


def make_folder(folder: str | os.PathLike[str]) -> Path:
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        reason = error.strerror or error
        raise InputError(f"Cannot make the folder {folder}: {reason}. Choose another.") from error
    return Path(folder)


def wave(n: int, rng: np.random.Generator, gap: float = 0.0) -> tuple[Floats, Array]:
    """Points of the square [-1, 1]^2, labelled by their side of a sine wave."""
    X = rng.uniform(-1, 1, (2 * n + 100, 2))
    height = X[:, 1] - 0.5 * np.sin(2 * np.pi * X[:, 0])
    kept = np.flatnonzero(np.abs(height) >= gap)[:n]
    return X[kept], height[kept] > 0


def flipped(labels: Array, share: float, rng: np.random.Generator) -> Array:
    return labels ^ (rng.random(len(labels)) < share)


def error(model: Any, X: Floats, y: Array) -> float:
    return float(np.mean(model.predict(X) != y))


def mark_least(axes: Any, xs: Any, ys: Any, label: str, color: str) -> None:
    """A curve with a ring around its least value."""
    axes.plot(xs, ys, "o-", color=color, label=label, markersize=3)
    axes.plot(xs[np.argmin(ys)], min(ys), "o", color=color, markersize=11, fillstyle="none")


def scatter_classes(axes: Any, X: Floats, y: Array, size: float) -> None:
    axes.scatter(*X[y].T, s=size, color=BLUE, marker="o")
    axes.scatter(*X[~y].T, s=size, color=ORANGE, marker="s")
