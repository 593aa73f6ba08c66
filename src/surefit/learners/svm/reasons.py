"""An SVM's contributions, measured against its support vectors: the only rows that it keeps."""

import numpy as np
from scipy.sparse import csr_array

from surefit.learners.svm.cells import CellMachine
from surefit.learners.svm.machine import Machine
from surefit.learners.svm.predictor import Duels
from surefit.learners.svm.probabilities import couple
from surefit.model.product_kernel import Products
from surefit.model.shapley import (
    DRAWS,
    RESCALED,
    Contributions,
    dense,
    mean_slopes,
    own,
    sampled,
    spaced,
)
from surefit.numerics.arrays import Floats, Indices, Matrix


def contributions(duels: Duels, X: Matrix, sources: Indices, classes: Indices) -> Contributions:
    machine, X, n_columns = duels.machine, dense(X), sources.max() + 1
    if isinstance(machine, CellMachine) or machine.kernel.name == "poly":
        pool = np.vstack([X, _background(machine, X.shape[1])])
        inputs, others = np.arange(len(sources)), np.arange(len(X), len(pool))
        return sampled(
            lambda picks: duels.probabilities(pool[picks[:, sources], inputs]),
            np.arange(len(X)),
            classes,
            others,
            n_columns,
        )
    if machine.normals is not None:
        middle = np.ravel(machine.vectors.mean(axis=0))
        slopes, baseline = _slopes(duels, machine, machine.normals @ middle, X, classes)
        by_column = csr_array((np.ones(len(sources)), (np.arange(len(sources)), sources)))
        values = ((X - middle) * (slopes @ machine.normals)) @ by_column
    else:
        vectors = dense(machine.vectors)
        middle, metric = np.median(vectors, axis=0), [np.inf, 0, machine.kernel.gamma]
        shape = np.tile(metric, (len(sources), 1)), sources, spaced(vectors) - middle
        products = Products(vectors - middle, by_pair(machine), *shape)
        slopes, baseline = _slopes(duels, machine, products.mean, X, classes)
        values = products.values(np.clip(X - middle, -1e15, 1e15), slopes)
    return Contributions(values, baseline, RESCALED)


def by_pair(machine: Machine) -> csr_array:
    """The coefficients as support vectors by pairs of classes."""
    size = len(machine.class_sizes)
    pairs, upper = np.zeros((size, size), np.intp), np.triu_indices(size, 1)
    pairs[upper] = pairs.T[upper] = np.arange(len(upper[0]))
    duels = pairs[~np.eye(size, dtype=bool)].reshape(size, -1).repeat(machine.class_sizes, axis=0)
    vectors = np.indices(duels.shape)[0]
    entries = machine.coefficients.T.ravel(), (vectors.ravel(), duels.ravel())
    return csr_array(entries, (len(duels), len(upper[0])))


def _slopes(
    duels: Duels, machine: Machine, mean: Floats, X: Floats, classes: Indices
) -> tuple[Floats, Floats]:
    """How much each duel's value counts in each row's probability, and the baseline."""
    steepness, size = duels.calibration.slopes, len(machine.class_sizes)
    first, second = np.triu_indices(size, 1)
    sides = 1.0 * (second == classes[:, None]) - (first == classes[:, None])

    def gradient(values: Floats) -> Floats:
        """As if a class's odds against each rival were those of their duel."""
        shares = couple(steepness * values, size)
        return sides * steepness * shares[:, first] * shares[:, second]

    centre = (mean + machine.biases)[None]
    baseline = couple(steepness * centre, size)[0, classes]
    rise = own(duels.probabilities(X), classes) - baseline
    return mean_slopes(gradient, centre, machine.pair_values(X), rise), baseline


def _background(machine: Machine | CellMachine, width: int) -> Floats:
    if isinstance(machine, Machine):
        return dense(spaced(machine.vectors, DRAWS))
    rows = np.zeros((len(centres := spaced(machine.centres, DRAWS)), width))
    rows[:, machine.columns] = centres
    return rows


def class_sizes(duels: Duels) -> Floats:
    """Each class's support vectors."""
    if isinstance(duels.machine, Machine):
        return duels.machine.class_sizes.astype(np.float64)
    sizes = np.zeros(duels.machine.n_classes)
    for cell in duels.machine.cells:
        sizes[cell.classes] += cell.machine.class_sizes if cell.machine else 1
    return sizes
