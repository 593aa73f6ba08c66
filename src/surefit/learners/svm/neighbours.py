"""Nearest neighbours, the selection of columns for them, and k-means cells."""

import numpy as np

from surefit.learners.tree.estimator import SRMTreeClassifier
from surefit.numerics.arrays import Floats, Indices, members_of, squared_norms, typical_row
from surefit.numerics.compilation import compiled

_BLOCK_VALUES = 2**17
_TREE_ROWS, _PROBES, _REFERENCES, _VOTERS = 60_000, 2000, 20_000, 5

_LLOYD_STEPS, _LLOYD_ROWS_PER_CENTRE = 3, 50


def nearest(X: Floats, others: Floats, count: int) -> Indices:
    """For each row, its `count` nearest among the others, the nearest first."""
    centre = typical_row(others)
    others = others - centre
    halves, transposed = squared_norms(others) / 2, np.ascontiguousarray(others.T)
    found, step = np.zeros((len(X), count), np.intp), max(_BLOCK_VALUES // len(others), 16)
    for start in range(0, len(X), step):
        _keep_nearest(
            (X[start : start + step] - centre) @ transposed, halves, found[start : start + step]
        )
    return found


@compiled
def _keep_nearest(dots: Floats, halves: Floats, found: Indices) -> None:
    count = found.shape[1]
    for i in range(len(dots)):
        best, worst = np.full(count, np.inf), np.inf
        for k in range(len(halves)):
            distance = halves[k] - dots[i, k]
            if distance < worst:
                place = count - 1
                while place and best[place - 1] > distance:
                    best[place], found[i, place] = best[place - 1], found[i, place - 1]
                    place -= 1
                best[place], found[i, place] = distance, k
                worst = best[count - 1]


def telling_columns(X: Floats, codes: Indices, weights: Floats) -> Indices:
    """All columns, unless nearest neighbours are clearly more often right without some.

    Idle columns drown every distance. A tree ranks the columns, as it sees interactions cheaply.
    """
    rows = np.random.default_rng(0).permutation(len(codes))
    n_probes, n_columns = min(_PROBES, len(rows) // 4), X.shape[1]
    probes, rows = rows[:n_probes], rows[n_probes : n_probes + _TREE_ROWS]
    if len(rows) < 10 * _VOTERS:
        return np.arange(n_columns)
    tree = SRMTreeClassifier().fit(X[rows], codes[rows], weights[rows])
    ranked, rows = np.argsort(-tree.feature_importances_, kind="stable"), rows[:_REFERENCES]
    n_used = max(int(np.count_nonzero(tree.feature_importances_)), 1)

    def losses(size: int) -> Floats:
        part = X[np.ix_(np.append(probes, rows), ranked[:size])]
        voters = codes[rows][nearest(part[:n_probes], part[n_probes:], _VOTERS)]
        return np.mean(voters != codes[probes, None], axis=1) ** 2

    sizes: list[int] = sorted({min(round(1.35**k), n_used) for k in range(40)} | {n_columns})
    by_size = {size: losses(size) for size in sizes}
    best = min(sizes, key=lambda size: by_size[size].mean())

    def is_as_good(size: int) -> bool:
        excess = by_size[size] - by_size[best]
        return bool(excess.mean() <= 2 * excess.std() / np.sqrt(n_probes))

    return np.sort(ranked[: n_columns if is_as_good(n_columns) else best])


def partition(X: Floats, n_cells: int, cells_per_row: int) -> tuple[Floats, list[Indices]]:
    """The centres, and each one's rows. A row belongs to its nearest few, and no cell is empty."""
    centres = _centres(X, n_cells)
    members = members_of(nearest(X, centres, min(cells_per_row, len(centres))), len(centres))
    return centres[[len(rows) > 0 for rows in members]], [rows for rows in members if len(rows)]


def _centres(X: Floats, count: int) -> Floats:
    """A few of Lloyd's steps from random rows: more would chase outliers."""
    sample = X[np.random.default_rng(0).permutation(len(X))[: count * _LLOYD_ROWS_PER_CENTRE]]
    centres = sample[:count].copy()
    for _ in range(_LLOYD_STEPS):
        for index, rows in enumerate(members_of(nearest(sample, centres, 1), count)):
            if len(rows):
                centres[index] = sample[rows].mean(axis=0)
    return centres
