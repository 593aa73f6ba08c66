"""An SRMSVC in a model file."""

import math
from dataclasses import replace
from typing import Annotated, Any, Literal, Self, TypedDict

import numpy as np
from msgspec import Meta, convert
from scipy.sparse import csr_array, issparse

from surefit.learners.svm import SRMSVC, kernels, machine, probabilities
from surefit.learners.svm.cells import Cell, CellMachine
from surefit.learners.svm.diagnostics import Diagnostics
from surefit.learners.svm.predictor import Duels
from surefit.numerics.arrays import Array, Matrix
from surefit.numerics.errors import InputError
from surefit.numerics.results import Record
from surefit.store.schema import Classifier, Count, Schema, Size, array, expect


class Kernel(Schema):
    name: Literal["rbf", "linear", "poly", "precomputed"]
    gamma: Size
    degree: Annotated[int, Meta(ge=1, le=kernels.MAX_DEGREE)]
    coef0: Size


class Calibration(Schema):
    slopes: np.ndarray
    margin_shares: np.ndarray


class Trial(TypedDict):
    C: float
    gamma: float | None
    degree: int | None
    score: float | None
    training_error: float
    n_support: Count
    chosen: bool


class SparseRows(Schema):
    values: np.ndarray
    columns: np.ndarray
    starts: np.ndarray

    def build(self, width: int) -> Matrix:
        values = array(self.values, "f", (None,), "vectors")
        columns = array(self.columns, "i", values.shape, "vectors")
        starts = array(self.starts, "i", (None,), "vectors")
        expect(np.all((columns >= 0) & (columns < width)) and starts.min() == starts[0], "vectors")
        expect(starts[0] == 0 <= np.diff(starts).min() and starts[-1] == len(values), "vectors")
        return csr_array((values, columns, starts), (len(starts) - 1, width))


class Machine(Schema):
    vectors: Any  # an array, or SparseRows
    class_sizes: np.ndarray
    coefficients: np.ndarray
    biases: np.ndarray
    normals: np.ndarray | None

    @classmethod
    def of(cls, source: Any) -> Self:
        stored, rows = super().of(source), source.vectors
        stored.vectors = (
            SparseRows(rows.data, rows.indices, rows.indptr) if issparse(rows) else rows
        )
        return stored

    def build(self, kernel: kernels.Kernel, n_classes: int, width: int) -> machine.Machine:
        if isinstance(self.vectors, dict):
            vectors = convert(self.vectors, SparseRows).build(width)
        else:
            shape = None, 0 if kernel.name == "precomputed" else width
            vectors = array(self.vectors, "f", shape, "vectors")
        sizes = array(self.class_sizes, "i", (n_classes,), "class sizes")
        count, n_pairs, linear = vectors.shape[0], math.comb(n_classes, 2), not kernel.has_gamma
        expect(n_pairs and sizes.min() >= 0 and sum(sizes.tolist()) == count, "class sizes")
        coefficients = array(self.coefficients, "f", (n_classes - 1, count), "coefficients")
        biases = array(self.biases, "f", (n_pairs,), "biases")
        normals = array(self.normals, "f", (n_pairs, width), "normals") if linear else None
        return machine.Machine(kernel, vectors, sizes, coefficients, biases, normals)


class Cells(Schema):
    """The cells' machines are laid end to end, array by array, so that the zip stays short."""

    columns: np.ndarray
    centres: np.ndarray
    present: np.ndarray
    gammas: np.ndarray
    vectors: np.ndarray
    class_sizes: np.ndarray
    coefficients: np.ndarray
    biases: np.ndarray
    normals: np.ndarray

    @classmethod
    def of(cls, source: CellMachine) -> Self:
        present = np.array([np.isin(range(source.n_classes), c.classes) for c in source.cells])
        machines = [cell.machine for cell in source.cells if cell.machine]
        joined = {"gammas": np.array([m.kernel.gamma for m in machines], float)}
        for name in Machine.__struct_fields__:
            arrays = [part.ravel() for m in machines if (part := vars(m)[name]) is not None]
            empty = np.empty(0, int if name == "class_sizes" else float)
            joined[name] = np.concatenate([empty, *arrays])
        return cls(source.columns, source.centres, present, **joined)

    def build(self, kernel: kernels.Kernel, n_classes: int, n_features: int) -> CellMachine:
        columns = array(self.columns, "i", (None,), "columns")
        expect(0 <= columns.min() <= columns.max() < n_features, "columns")
        centres = array(self.centres, "f", (None, len(columns)), "centres")
        present = array(self.present, "b", (len(centres), n_classes), "cells")
        expect(len(centres) and present.any(axis=1).all(), "cells")
        rest, cells, width = self.fields(), [], len(columns)

        def take(name: str, *shape: int) -> Array:
            taken, rest[name] = np.split(rest[name], [math.prod(shape)])
            return taken.reshape(shape)

        def next_machine(size: int) -> machine.Machine:
            sizes, n_pairs = take("class_sizes", size), math.comb(size, 2)
            count, gamma = int(sizes.sum()), convert(float(take("gammas")), Size)
            normals = take("normals", n_pairs, width) if kernel.name == "linear" else None
            vectors, weights = take("vectors", count, width), take("coefficients", size - 1, count)
            stored = Machine(vectors, sizes, weights, take("biases", n_pairs), normals)
            return stored.build(replace(kernel, gamma=gamma), size, width)

        for classes in map(np.flatnonzero, present):
            cells.append(Cell(classes, next_machine(len(classes)) if len(classes) > 1 else None))
        return CellMachine(columns, centres, cells, n_classes)


class Svm(Classifier, tag="svm"):
    holds = SRMSVC
    released_parameters = (
        "C cache_size class_weight coef0 criterion degree gamma kernel loss method n_jobs tol"
    )

    method: Literal["exact", "cells"]
    kernel: Kernel
    C: float
    machine: Any  # by `method`
    support: np.ndarray
    calibration: Calibration
    untuned: bool
    selection: list[Trial]
    diagnostics: dict[str, float]
    n_iter: np.ndarray | None = None
    untexted_names: list[str] | None = None

    @classmethod
    def of(cls, source: Any) -> Self:
        if callable(source.kernel):
            raise InputError(
                "A model file cannot hold a kernel that is a function. Use pickle or skops, "
                "or kernel='precomputed'."
            )
        duels = source.predictor_
        is_later = source.kernel == "precomputed" or source.gamma == "auto" or source.max_iter >= 0
        return cls(
            method=source.method_,
            kernel=Kernel.of(duels.kernel),
            C=source.C_,
            machine=_MACHINES[source.method_].of(duels.machine),
            support=source.support_,
            calibration=Calibration.of(duels.calibration),
            untuned=source.untuned_,
            selection=source.selection_,
            diagnostics=dict(source.diagnostics_),
            n_iter=getattr(source, "n_iter_", None) if is_later else None,
            untexted_names=source.untexted_names_,
            **cls.basics(source),
        )

    def build(self) -> SRMSVC:
        model, kernel = super().build(), kernels.Kernel(**self.kernel.fields())
        model.check_parameters()
        n_classes, stored = len(model.classes_), convert(self.machine, _MACHINES[self.method])
        n_slopes = math.comb(n_classes, 2) if self.method == "exact" else 1
        slopes = array(self.calibration.slopes, "f", (n_slopes,), "calibration")
        shares = array(self.calibration.margin_shares, "f", (5,), "calibration")
        expect(shares.max() > 0 and kernel.name == model.kernel, "kernel")
        built = stored.build(kernel, n_classes, self.n_features)
        calibration = probabilities.Calibration(slopes, shares)
        model.predictor_ = Duels(built, kernel, model.loss == "hinge", calibration)
        model.support_ = array(self.support, "i", (None,), "support")
        model.method_, model.C_, model.untuned_ = self.method, self.C, self.untuned
        model.selection_, model.untexted_names_ = self.selection, self.untexted_names
        if self.n_iter is not None:
            model.n_iter_ = array(self.n_iter, "i", (n_slopes,), "steps")
        model.diagnostics_ = Record({name: self.diagnostics[name] for name in Diagnostics.NAMES})
        return model


_MACHINES: dict[str, Any] = {"exact": Machine, "cells": Cells}
