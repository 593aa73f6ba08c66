"""Tunes the kernel by gradient descent on the left-out loss of small blocks of rows."""

from typing import Any

import numpy as np

from surefit.core.data import Floats, Indices
from surefit.core.progress import announce
from surefit.core.threads import Mapper
from surefit.local.walls import random_cell
from surefit.span.sample import Sample
from surefit.span.space import Setting, Space

_ROWS, _STEPS, _LOCAL_STEPS = (1500, 8000, 50_000), (16, 30, 40), 20
_BLOCKS, _BLOCK_ROWS = 2, 375  # in each step
_CELLS_FROM = 2500  # rows
_VISITS = 4
_DAMPING = 0.5  # a gradient well below this moves nothing far
_FARTHEST = 5.5


def tune(
    space: Space, sample: Sample, odds: Floats, run: Mapper, local: bool, effort: float = 1.0
) -> tuple[Setting, list[dict[str, Any]]]:
    """Adam's steps, each on fresh blocks, and the mean of the later ones. Also a row a step.

    Random blocks show the broad shape, and cells show how rows fare among as many neighbours as
    they will have in the end. A `local` machine is tuned on cells alone.
    """
    rng, n = np.random.default_rng(0), len(sample)
    steps = _LOCAL_STEPS if local else round(np.interp(np.log(n), np.log(_ROWS), _STEPS))
    steps, block_rows = round(steps * effort), round(_BLOCK_ROWS * effort)
    vector = np.zeros(len(space.precisions))
    mean, square, path, selection = vector, vector, [], []
    for step in range(1, steps + 1):
        announce(f"Weighing the columns{' for the detail' * local}: step {step} of {steps}")
        setting = space.setting(vector)
        blocks = _blocks(sample, odds, block_rows, setting, local, rng)
        results = run(_gradient, space, [(vector, sample.take(rows)) for rows in blocks])
        size = sum(map(len, blocks))
        value, gradient = (sum(parts) / size for parts in zip(*results, strict=True))
        selection.append({"step": step, "score": value, "ridge": setting.ridge})
        # The prior yields to as many rows as the steps will see a few times each.
        evidence = min(n, steps * _BLOCKS * block_rows / _VISITS)
        gradient = evidence * gradient + space.precisions * vector
        mean, square = (mean + gradient) / 2, 0.8 * square + 0.2 * gradient**2
        direction = mean / (1 - 0.5**step) / (np.sqrt(square / (1 - 0.8**step)) + _DAMPING)
        pace = min(1, 1.7 - 1.4 * step / steps)
        vector = np.clip(vector - pace * space.strides * direction, -_FARTHEST, _FARTHEST)
        path.append(vector)
    return space.setting(np.mean(path[steps // 2 + 1 :], axis=0)), selection


def _blocks(
    sample: Sample, odds: Floats, size: int, setting: Setting, local: bool, rng: np.random.Generator
) -> list[Indices]:
    if len(sample) <= 1.25 * size:
        return [np.arange(len(sample))]
    rows = thinned(odds, _BLOCKS * size, rng)
    n_cells = _BLOCKS if local else int(len(sample) > _CELLS_FROM)
    spread = setting.kernel.spread
    cells = [random_cell(sample.points, rows, size * 4 // 3, spread, rng) for _ in range(n_cells)]
    drawn = rng.choice(rows, min(len(rows), _BLOCKS * size), replace=False)
    return [*cells, *map(np.sort, [drawn[:size], drawn[-size:]][n_cells:])]


def thinned(odds: Floats, least: int, rng: np.random.Generator) -> Indices:
    """Rows drawn with these odds: all the likeliest, and at least `least` if there are as many."""
    lots = rng.random(len(odds)) / odds
    rows = np.flatnonzero(lots * odds.max() < 1)
    return rows if len(rows) >= least else np.sort(np.argsort(lots)[:least])


def _gradient(space: Space, job: tuple[Floats, Sample]) -> tuple[float, Floats]:
    try:
        return space.gradient(*job)
    except np.linalg.LinAlgError:  # rounding has defeated the ridge, so ask for more
        return 0.0, -1.0 * (np.arange(len(job[0])) == 0)
