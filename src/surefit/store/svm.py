"""An SRMSVC in a model file."""

import math
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array, issparse

from surefit.core.data import Matrix, Record
from surefit.store import checks
from surefit.store.parts import State, decode_classifier, encode_classifier
from surefit.svm import SRMSVC
from surefit.svm.cells import Cell, CellMachine
from surefit.svm.diagnostics import Diagnostics
from surefit.svm.kernels import KERNELS, MAX_DEGREE, Kernel
from surefit.svm.machine import Machine
from surefit.svm.probabilities import Calibration

_ARRAYS = ("vectors", "class_sizes", "coefficients", "biases", "normals")


def encode(model: SRMSVC) -> State:
    machine = model._machine
    return encode_classifier(model) | {
        "method": model.method_,
        "kernel": vars(model._kernel),
        "C": model.C_,
        "machine": _encode_machine(machine)
        if isinstance(machine, Machine)
        else _encode_cells(machine),
        "support": model.support_,
        "calibration": vars(model._calibration),
        "untuned": model._untuned,
        "selection": model.selection_,
        "diagnostics": dict(model.diagnostics_),
    }


def decode(state: State) -> SRMSVC:
    model = decode_classifier(SRMSVC, state)
    model._check_parameters()
    model._kernel = kernel = Kernel(**state["kernel"])
    checks.expect(kernel.name in KERNELS and kernel.name == model.kernel, "kernel")
    checks.number(kernel.gamma, "gamma", low=0)
    checks.number(kernel.coef0, "coef0", low=0)
    checks.number(checks.typed(kernel.degree, int, "degree"), "degree", 1, MAX_DEGREE)

    model.method_, n_classes = state["method"], len(model.classes_)
    decode_machine = {"exact": _decode_machine, "cells": _decode_cells}[model.method_]
    model._machine = decode_machine(state["machine"], kernel, n_classes, model.n_features_in_)
    n_slopes = math.comb(n_classes, 2) if model.method_ == "exact" else 1
    model._stored_calibration = Calibration(
        checks.array(state["calibration"]["slopes"], "f", (n_slopes,), "calibration"),
        checks.array(state["calibration"]["margin_shares"], "f", (5,), "calibration"),
    )
    checks.expect(model._stored_calibration.margin_shares.max() > 0, "calibration")
    model.support_ = checks.array(state["support"], "i", (None,), "support")
    model.C_ = checks.typed(state["C"], float, "C")
    model._untuned = checks.typed(state["untuned"], bool, "flag")
    model.selection_ = checks.records(state["selection"], "selection")
    for row in model.selection_:
        checks.fields(row, "selection", C=float, score=float | None, chosen=bool)
    figures = state["diagnostics"]
    model.diagnostics_ = Record({k: checks.typed(figures[k], float, k) for k in Diagnostics.NAMES})
    return model


def _encode_machine(machine: Machine) -> State:
    state, vectors = {name: getattr(machine, name) for name in _ARRAYS}, machine.vectors
    if issparse(vectors):
        state["vectors"] = {
            "values": vectors.data,
            "columns": vectors.indices,
            "starts": vectors.indptr,
        }
    return state


def _decode_vectors(state: State | Matrix, width: int) -> Matrix:
    if not isinstance(state, dict):
        return checks.array(state, "f", (None, width), "support vectors")
    values = checks.array(state["values"], "f", (None,), "support vectors")
    columns = checks.array(state["columns"], "i", values.shape, "support vectors")
    starts = checks.array(state["starts"], "i", (None,), "support vectors")
    checks.expect(
        np.all((columns >= 0) & (columns < width)) and starts.min() == starts[0] == 0,
        "support vectors",
    )
    checks.expect(np.all(np.diff(starts) >= 0) and starts[-1] == len(values), "support vectors")
    return csr_array((values, columns, starts), (len(starts) - 1, width))


def _decode_machine(state: State, kernel: Kernel, n_classes: int, width: int) -> Machine:
    vectors, n_pairs = _decode_vectors(state["vectors"], width), math.comb(n_classes, 2)
    sizes, count = (
        checks.array(state["class_sizes"], "i", (n_classes,), "class sizes"),
        vectors.shape[0],
    )
    checks.expect(n_pairs and sizes.min() >= 0 and sum(sizes.tolist()) == count, "class sizes")
    linear = kernel.name == "linear"
    return Machine(
        kernel,
        vectors,
        sizes,
        checks.array(state["coefficients"], "f", (n_classes - 1, count), "coefficients"),
        checks.array(state["biases"], "f", (n_pairs,), "biases"),
        checks.array(state["normals"], "f", (n_pairs, width), "normals") if linear else None,
    )


def _encode_cells(model: CellMachine) -> State:
    """Each kind of array is laid end to end over the cells, so the zip stays short."""
    present = np.zeros((len(model.cells), model.n_classes), bool)
    for row, cell in zip(present, model.cells, strict=True):
        row[cell.classes] = True
    machines = [cell.machine for cell in model.cells if cell.machine]
    state = {"columns": model.columns, "centres": model.centres, "present": present}
    state["gammas"] = np.array([machine.kernel.gamma for machine in machines], float)
    for name in _ARRAYS:
        arrays = [array.ravel() for m in machines if (array := getattr(m, name)) is not None]
        state[name] = np.concatenate(
            arrays or [np.empty(0, int if name == "class_sizes" else float)]
        )
    return state


def _decode_cells(state: State, kernel: Kernel, n_classes: int, n_features: int) -> CellMachine:
    columns = checks.array(state["columns"], "i", (None,), "columns")
    checks.expect(0 <= columns.min() <= columns.max() < n_features, "columns")
    centres = checks.array(state["centres"], "f", (None, len(columns)), "centres")
    present = checks.array(state["present"], "b", (len(centres), n_classes), "cells")
    checks.expect(len(centres) and present.any(axis=1).all(), "cells")
    rest = {name: state[name] for name in (*_ARRAYS, "gammas")}

    def take(name: str, *shape: int) -> Matrix:
        taken, rest[name] = np.split(rest[name], [math.prod(shape)])
        return taken.reshape(shape)

    cells, width = [], len(columns)
    for classes in map(np.flatnonzero, present):
        machine, size, n_pairs = None, len(classes), math.comb(len(classes), 2)
        if size > 1:
            own = {"class_sizes": take("class_sizes", size), "biases": take("biases", n_pairs)}
            count = int(own["class_sizes"].sum())
            own |= {
                "vectors": take("vectors", count, width),
                "coefficients": take("coefficients", size - 1, count),
            }
            if kernel.name == "linear":
                own["normals"] = take("normals", n_pairs, width)
            gamma = checks.number(float(take("gammas")), "gamma", low=0)
            machine = _decode_machine(own, replace(kernel, gamma=gamma), size, width)
        cells.append(Cell(classes, machine))
    return CellMachine(columns, centres, cells, n_classes)
