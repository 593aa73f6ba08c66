"""Whether rows that are equal, in all columns or in most, are copies of one case or coincide."""

import numpy as np
from scipy.special import expit

from surefit.data.dataset import Variable, row_numbers
from surefit.data.duplicates import attributes, row_keys
from surefit.numerics.arrays import (
    Array,
    Floats,
    Indices,
    first_of_each,
    first_rows,
    numbered,
    some_of,
)
from surefit.validation.checks.intraclass import intraclass
from surefit.validation.checks.probe import (
    ProbedDataset,
    corners,
    is_measurement,
    narrowed,
    nearest,
    points,
    ranked,
    squared_distances,
)

_MOST_TESTS = 5
_PROBES = 100
_BURST = 1.5  # the mean number of copies, as seen from a row, from which they matter
_LARGEST_CASE = 50
_FEW_COPIES = 0.08  # of a class's rows


def may_be_copies(seen: Floats, keys: Array, target: Array) -> bool:
    """Of rows as the model sees them. `target` has whole numbers for classes, else floats."""
    distinct = 1 + np.count_nonzero(np.diff(np.sort(keys)))
    if distinct > 0.99 * len(keys):  # too few to be worth a test
        return bool(distinct < len(keys))
    columns = [
        Variable.of("", "number", part[:, 0])
        if part.shape[1] == 1
        else Variable.of("", "category", numbered(row_keys(part)))
        for part in (seen[:, span] for span in attributes(seen))
    ]
    return not _coincide(ProbedDataset.of(columns, target))


def has_copies(data: ProbedDataset) -> bool:
    """Whether equal rows are copies, and are many enough in some class to matter."""
    later = ~first_of_each(data.cells)
    least = np.maximum(_FEW_COPIES * np.bincount(data.bands), 5)
    if not np.any(np.bincount(data.bands, later) >= least):
        return False
    levels = np.transpose([column.levels for column in data.inputs]).astype(float)
    return may_be_copies(levels, data.cells, data.target)


def _coincide(data: ProbedDataset) -> bool:
    """Copies agree in every column. Different cases that agree in all but one do not."""
    columns = data.used
    if len(columns) < 2 or not _beyond_chance(columns):
        return True
    tested = sorted(columns, key=lambda column: column.sizes.max())[:_MOST_TESTS]
    return _first_free([data.target_column, *tested], columns, 0.04) is not None


def retold_cases(data: ProbedDataset) -> Indices | None:
    """For each row its case, if rows repeat a text, perhaps reworded, and its target with it."""
    if not (texts := [c for c in data.variables if c.used and c.kind == "text"]):
        return None
    wordless = np.all([np.isnan(column.values) for column in texts], axis=0)
    cases = numbered(np.where(wordless, -1 - data.cells, row_numbers(texts, len(data))))
    # A text that very many rows have is a category, unless the other columns repeat too.
    small = np.quantile(np.bincount(cases)[cases], 0.75) <= _LARGEST_CASE
    return cases if small and intraclass(data.answers, cases).share > 0.5 else None


def joined_cases(data: ProbedDataset) -> Indices | None:
    """For each row its case, if a join has repeated a case's columns beside columns that differ.

    Each row's closest match shows which columns those may be.
    """
    columns = [c for c in data.variables if c.used and len(c.sizes) > 1]
    repeating = [c for c in columns if len(c.sizes) < 0.9 * len(data)]
    shared = _shared_by_closest(repeating) if len(repeating) > 1 else []
    while len(shared) > 1:
        cases = row_numbers(shared, len(data))
        found = intraclass(data.residuals, cases)
        if found.share < 0.25 or found.chance > 1e-4 or not _beyond_chance(shared):
            return None
        tested = sorted(shared, key=lambda column: len(column.sizes))[:_MOST_TESTS]
        if (free := _first_free(tested, shared, 0.1)) is None:
            fanned = len(shared) < len(columns) and _pays_to_memorise(data, shared, cases)
            return cases if fanned else None
        shared = [column for column in shared if column is not free]
    return None


def _pays_to_memorise(data: ProbedDataset, shared: list[Variable], cases: Indices) -> bool:
    """Whether many rows are in small cases, which tell their target as the next case does not."""
    sizes, first, answers = np.bincount(cases), first_rows(cases), data.answers
    later = np.flatnonzero(first[cases] != np.arange(len(cases)))
    if len(later) < 0.15 * len(cases) or np.median(sizes[cases]) > _LARGEST_CASE:
        return False
    rows = later[some_of(len(later), 2 * _PROBES)]
    others = nearest(narrowed(points(shared)[first]), cases[rows], 1)[:, 0]
    inside, beyond = squared_distances(answers, rows, first[np.c_[cases[rows], others]]).mean(0)
    return bool(beyond - inside > 0.08)


def _shared_by_closest(columns: list[Variable]) -> list[Variable]:
    """A match counts for more the rarer its value is."""
    n = len(columns[0].levels)
    rows, scores, closest = some_of(n, _PROBES), list[float](), list[int]()
    narrow = [c.levels.astype(np.min_scalar_type(len(c.sizes))) for c in columns]
    for some in np.array_split(rows, min(1 + n * len(rows) // 2**22, len(rows))):
        matches = np.zeros((len(some), n), np.float32)
        for column, levels in zip(columns, narrow, strict=True):
            surprise = np.log(n / column.sizes[levels[some], None]).astype(np.float32)
            matches += (levels[some, None] == levels) * surprise
        matches[np.arange(len(some)), some] = 0
        scores.extend(matches.max(axis=1))
        closest.extend(matches.argmax(axis=1))
    best = np.argsort(-np.array(scores))[: len(rows) // 2]
    ours, theirs = rows[best], np.array(closest)[best]
    return [c for c in columns if np.mean(c.levels[ours] == c.levels[theirs]) > 0.75]


def _pairs(cells: Indices) -> float:
    sizes = np.bincount(cells)
    return float((sizes * (sizes - 1)).sum() / 2)


def _beyond_chance(columns: list[Variable]) -> bool:
    """Whether more rows are equal than if the columns had nothing to do with each other."""
    n = len(columns[0].levels)
    by_chance = n * (n - 1) / 2 * np.prod([_pairs(c.levels) / (n * (n - 1) / 2) for c in columns])
    return bool(_pairs(row_numbers(columns, n)) > 1.05 * by_chance + 2 * np.sqrt(by_chance))


def _first_free(tested: list[Variable], columns: list[Variable], least: float) -> Variable | None:
    """The first of the tested columns that varies freely among rows that are equal in the rest."""
    first = first_rows(equal := row_numbers(columns, len(columns[0].levels)))
    parts = [ranked(c)[first, None] if is_measurement(c) else _axes(c, first) for c in columns]
    owners = np.repeat(np.arange(len(parts)), [part.shape[1] for part in parts])
    axes = np.hstack(parts, dtype=np.float32)
    for column in tested:
        others = [place for place, other in enumerate(columns) if other is not column]
        cells = row_numbers([columns[place] for place in others], len(equal))
        places = axes[:, np.isin(owners, others)][equal[first_rows(cells)]]
        if _is_free(column, cells, narrowed(places, 100), least):
            return column
    return None


def _axes(column: Variable, rows: Indices) -> Floats:
    axes = corners(column.levels[rows])
    return axes[:, 1:] * 2**0.5 if axes.shape[1] == 2 else axes  # two levels need only one


def _is_free(column: Variable, cells: Indices, places: Floats, least: float) -> bool:
    """Whether rows that are equal in the other columns agree on this one no more than a fit says.

    Copies show as a strong correlation or, where few rows are possible and unlike cases meet, as
    sums that vary far more than those of independent rows.
    """
    yes = ranked(column) > 0 if column.has_order else column.levels == column.sizes.argmax()
    sizes, hits = np.bincount(cells), np.bincount(cells, yes)
    p = _logistic(places, hits, sizes)
    own = hits * (1 - p) ** 2 + (sizes - hits) * p**2
    products = np.square(hits - sizes * p) - own
    # Where the fit leaves nothing to agree on, the columns explain the repeats.
    burst = 1 + products.sum() / max(own.sum(), 0.01 * len(yes))
    correlation = (products / sizes).sum() / max((own * (1 - 1 / sizes)).sum(), 1e-9)
    return bool(correlation < (0.5 if burst < _BURST else least))


def _logistic(X: Floats, hits: Array, sizes: Indices) -> Floats:
    """A few Newton steps with a slight penalty."""
    X = np.column_stack([X - X.mean(axis=0), np.ones(len(X))])
    weights, penalty = np.zeros(X.shape[1]), np.eye(X.shape[1])
    rough = X.astype(np.float32)  # will do for the curvature
    for _ in range(5):
        p = expit(X @ weights)
        scaled = rough * np.sqrt(sizes * p * (1 - p), dtype=np.float32)[:, None]
        curvature = scaled.T @ scaled + penalty
        weights += np.linalg.solve(curvature, X.T @ (hits - sizes * p) - weights)
    return expit(X @ weights)
