"""Tunes the kernel by gradient descent on the left-out loss of small blocks of rows."""

from typing import Any

import numpy as np

from surefit.learners.span.hyperparameters import Hyperparameters, Setting
from surefit.learners.span.partition_tree import random_cell
from surefit.learners.span.units import Points
from surefit.numerics.arrays import Floats, Indices
from surefit.numerics.progress import announce
from surefit.numerics.threads import Mapper

_ROWS, _STEPS, _LOCAL_STEPS = (1500, 8000, 50_000), (30, 40), 20
_BLOCKS = 2  # in each step
_CELLS_FROM = 2500  # rows
_VISITS = 4
_FIRST_STEPS = 0.47  # of all
_WHOLE = 1.25  # blocks; so few rows are taken whole
_DAMPING = 0.5  # a gradient well below this moves nothing far
_FARTHEST = 5.5


def tune(
    space: Hyperparameters,
    sample: Points,
    odds: Floats,
    run: Mapper,
    local: bool,
    effort: float = 1.0,
    block_rows: tuple[int, int] = (375, 500),
    first_share: float = 1.0,
) -> tuple[Setting, list[dict[str, Any]]]:
    """Adam's steps, each on fresh blocks, and the mean of the later ones. Also a row a step.

    Random blocks show the broad shape, and cells show how rows fare among as many neighbours as
    they will have in the end. A `local` machine is tuned on cells alone. `block_rows` are the
    sizes of a random block and of a cell. The first steps, which need only head the right way,
    take `first_share` of those.
    """
    rng, n = np.random.default_rng(0), len(sample)
    by_size = np.interp(np.log(n), np.log(_ROWS), (space.loss.least_steps, *_STEPS))
    steps = _LOCAL_STEPS if local else round(by_size)
    steps, size, cell_size = (round(each * effort) for each in (steps, *block_rows))
    vector, shared = np.zeros(len(space.precisions)), (space, sample)
    mean, square, path, selection = vector, vector, [], []
    for step in range(1, steps + 1):
        announce(f"Weighing the columns{' for the detail' * local}: step {step} of {steps}")
        share = first_share if step < _FIRST_STEPS * steps and n > _WHOLE * size else 1
        blocks = _blocks(n, odds, round(share * size), round(share * cell_size), local, rng)
        jobs = [(vector, *block) for block in blocks]
        values, gradients, sizes = zip(*run(_gradient, shared, jobs), strict=True)
        value, gradient = sum(values) / sum(sizes), sum(gradients) / sum(sizes)
        selection.append({"step": step, "score": value, "ridge": space.setting(vector).ridge})
        # The prior yields to as many rows as the steps will see a few times each.
        evidence = min(n, steps * _BLOCKS * size / _VISITS)
        gradient = evidence * gradient + space.precisions * vector
        mean, square = (mean + gradient) / 2, 0.8 * square + 0.2 * gradient**2
        direction = mean / (1 - 0.5**step) / (np.sqrt(square / (1 - 0.8**step)) + _DAMPING)
        pace = min(1, 1.7 - 1.4 * step / steps)
        vector = np.clip(vector - pace * space.strides * direction, -_FARTHEST, _FARTHEST)
        path.append(vector)
    return space.setting(np.mean(path[steps // 2 + 1 :], axis=0)), selection


def _blocks(
    n: int, odds: Floats, size: int, cell_size: int, local: bool, rng: np.random.Generator
) -> list[tuple[Indices, int, int]]:
    """Rows, and the size and seed of the cell to cut from them if they are more than that."""
    if n <= _WHOLE * size:
        return [(np.arange(n), n, 0)]
    rows = thinned(odds, _BLOCKS * size, rng)
    n_cells = _BLOCKS if local else int(n > _CELLS_FROM)
    cells = [(rows, cell_size, int(rng.integers(2**62))) for _ in range(n_cells)]
    drawn = rng.choice(rows, min(len(rows), _BLOCKS * size), replace=False)
    return cells + [(np.sort(part), size, 0) for part in (drawn[:size], drawn[-size:])[n_cells:]]


def thinned(odds: Floats, least: int, rng: np.random.Generator) -> Indices:
    """Rows drawn with these odds: all the likeliest, and at least `least` if there are as many."""
    lots = rng.random(len(odds)) / odds
    rows = np.flatnonzero(lots * odds.max() < 1)
    return rows if len(rows) >= least else np.sort(np.argsort(lots)[:least])


def _gradient(
    shared: tuple[Hyperparameters, Points], job: tuple[Floats, Indices, int, int]
) -> tuple[float, Floats, int]:
    (space, sample), (vector, rows, size, seed) = shared, job
    if len(rows) > size:
        spread = space.setting(vector).kernel.spread
        rows = random_cell(sample.points, rows, size, spread, np.random.default_rng(seed))
    try:
        return *space.gradient(vector, sample.take(rows)), len(rows)
    except np.linalg.LinAlgError:  # rounding has defeated the ridge, so ask for more
        return 0.0, -1.0 * (np.arange(len(vector)) == 0), len(rows)
