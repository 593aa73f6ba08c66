"""An SVM as a graph. One machine is treated as a single cell that holds every class."""

import numpy as np

from surefit.export.graph import DOUBLE, Graph, Value
from surefit.learners.svm.cells import ABSENT_CLASS, Cell, LocalSVMs
from surefit.learners.svm.machine import SupportVectors
from surefit.learners.svm.predictor import Duels
from surefit.numerics.arrays import Floats, Indices, dense


def chances(graph: Graph, duels: Duels, rows: Value) -> Value:
    machine, kernel = duels.machine, duels.kernel
    if isinstance(machine, SupportVectors):
        cells, width = (
            [Cell(np.arange(len(machine.class_sizes)), machine)],
            machine.vectors.shape[1],
        )
    else:
        cells, width, rows = machine.cells, len(machine.columns), rows.take(machine.columns, axis=1)
    size = len(cells[0].classes) if isinstance(machine, SupportVectors) else machine.n_classes
    *by_vector, biases = zip(*(_arrays(cell, size, width) for cell in cells), strict=True)
    vectors, owners, weights = map(np.concatenate, by_vector)
    if kernel.name == "rbf" and len(vectors):  # so that a large offset does not cancel distances
        middle = np.median(vectors, axis=0)
    else:
        middle = np.zeros(width)
    vectors = vectors - middle
    shared = [
        graph.value(each) for each in (vectors, np.square(vectors).sum(axis=1), owners, weights)
    ]
    gammas = np.array([cell.machine.kernel.gamma if cell.machine else 1.0 for cell in cells])
    present = np.array([np.isin(range(size), cell.classes) for cell in cells], np.float64)
    starts, above = np.cumsum([0, *map(len, by_vector[0])]), np.tri(size, k=-1)
    slopes = np.zeros((size, size))
    slopes[np.triu_indices(size, 1)] = duels.calibration.slopes

    def of_row(x: Value, cell: Value) -> Value:
        ends = cell.lifted().look_up(starts), (cell + 1).lifted().look_up(starts)
        vectors, norms, owners, weights = (
            graph("Slice", each, *ends) if len(cells) > 1 else each for each in shared
        )
        values, gamma = (vectors @ x.lifted()).shaped(-1), cell.look_up(gammas)
        if kernel.name == "rbf":
            values = (gamma * (2.0 * values - norms - (x * x).sum())).clip(-np.inf, 0.0).exp()
        elif kernel.name == "poly":
            values = graph("Pow", gamma * values + float(kernel.coef0), float(kernel.degree))
        sums = graph("Einsum", owners, weights * values.lifted(), equation="vi,vj->ij")
        # [i, j] is the value of the duel, positive if i beats j.
        won = (sums + graph("Transpose", sums) + cell.look_up(np.array(biases))) * (above - above.T)
        known = cell.look_up(present)
        shares = _coupled(graph, won * (slopes + slopes.T), known, size)
        return _agreeing(graph, shares, won, known, above, duels.first_wins_ties)

    if isinstance(machine, SupportVectors):
        return graph.each_row(lambda x: of_row(x, graph.value(0)), rows - middle)
    homes = _nearest(graph, machine, rows)
    shares = graph.each_row(of_row, rows - middle, homes)
    shares = shares + (1.0 - homes.look_up(present)) * (ABSENT_CLASS / size)
    return shares / shares.sum(keep=True)


def _arrays(cell: Cell, size: int, width: int) -> tuple[Floats, Floats, Floats, Floats]:
    """Vectors, their classes as one-hot rows, their weights against each class, and the biases."""
    biases, machine, classes = np.zeros((size, size)), cell.machine, cell.classes
    if machine is None:
        return np.zeros((1, width)), np.zeros((1, size)), np.zeros((1, size)), biases
    first, second = (classes[each] for each in np.triu_indices(len(classes), 1))
    biases[first, second] = biases[second, first] = machine.biases
    if machine.normals is not None:  # each pair's normal stands as its only vector
        return machine.normals, np.eye(size)[first], np.eye(size)[second], biases
    owners: Indices = classes.repeat(machine.class_sizes)
    weights = np.zeros((len(owners), size))
    rivals = np.isin(range(size), classes) & (np.arange(size) != owners[:, None])
    weights[rivals] = machine.coefficients.T.ravel()
    return dense(machine.vectors), np.eye(size)[owners], weights, biases


def _nearest(graph: Graph, machine: LocalSVMs, rows: Value) -> Value:
    middle = np.median(machine.centres, axis=0)
    centres = machine.centres - middle
    return ((rows - middle) @ centres.T - np.square(centres).sum(axis=1) / 2).argmax()


def _coupled(graph: Graph, log_odds: Value, known: Value, size: int) -> Value:
    """As `probabilities.couple`, among the known classes. Gauss and Jordan solve the system."""
    limit = (known.sum() > 2.0).where(16.0, 700.0)
    pairs = known.lifted() * known
    wins = pairs * (1 - np.eye(size)) / (1.0 + (0.0 - log_odds.clip(0.0 - limit, limit)).exp())
    if size == 2:
        return wins.sum() + known * (2.0 - known.sum())
    diagonal = (wins * wins).sum(axis=0) + (1.0 - known)
    system = pairs - wins * graph("Transpose", wins) + np.eye(size) * diagonal
    system = graph("Concat", system, known.lifted(), axis=1)
    for pivot, unit in enumerate(np.eye(size)):
        row = system.take(pivot)
        system = system - (system.take(pivot, axis=1) - unit).lifted() * (row / row.take(pivot))
    shares = system.take(size, axis=1).clip(1e-12) * known
    return shares / shares.sum()


def _agreeing(
    graph: Graph, shares: Value, won: Value, known: Value, above: Floats, first_wins_ties: bool
) -> Value:
    """As `SupportVectors`'s vote, and `probabilities.agreeing`."""
    beats = (won > 0.0).to(DOUBLE) * above + (won >= 0.0).to(DOUBLE) * above.T
    votes, strength = (beats * known).sum() + known * float(len(above)), won.sum()
    if not first_wins_ties:
        votes = votes + strength / (3.0 * (graph("Abs", strength) + 1.0))
    winner = votes.argmax()
    rivals = shares >= shares.take(winner)
    level = (shares * rivals.to(DOUBLE)).sum() / rivals.to(DOUBLE).sum()
    levelled = rivals.where(level, shares) * (1.0 + 1e-9 * winner.look_up(np.eye(len(above))))
    return shares.argmax().equals(winner).where(shares, levelled / levelled.sum())
