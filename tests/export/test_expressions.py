"""Both back ends compute an expression as NumPy does."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from exported import by_onnx, by_sql

from surefit.data.dataset import Feature
from surefit.export.sql import to_sql
from surefit.model.encoder import Encoder
from surefit.model.links import Identity
from surefit.model.model import Model
from surefit.model.rules import Abstain, Interval
from surefit.model.terms import Linear, Term
from surefit.numerics.expression import lookup, stack, where

ENCODER = Encoder(features=(Feature("a"), Feature("{0}")))
ROWS = pd.DataFrame({"a": [-7.5, -2, 0, 1.1, 3, 8], "{0}": [2, -3, 0.5, np.nan, 3, -1.25]})
FULL = ROWS.fillna(1)
MATRIX = np.array([[1.0, 0, -2], [0.5, 3, 1]])

# Each as an expression, and in NumPy if that differs.
CASES = {
    "floor and mod": (lambda x: (x[0] * x[1]).floor() % 2, lambda x: np.floor(x[0] * x[1]) % 2),
    "a divisor's sign": (lambda x: x[0] % x[1], None),
    "arithmetic": (lambda x: 1 / (2 - -(abs(x[0]) ** 1.5)) - x[1] / 4, None),
    "flags as numbers": (lambda x: (x[0] > 0) / ((x[1] != 3) + 2), None),
    "logic": (lambda x: 1 * (~(x[0] >= 1) & (x[1] < 1) | (x[0] == x[1])), None),
    "matrices": (lambda x: (x[:, None] * MATRIX).transpose().sum(axis=0) @ x, None),
    "largest": (lambda x: (x @ MATRIX).max() + (x @ MATRIX).argmax(), None),
    "clip": (lambda x: x.clip([-3, 0], x[0] * x[0]).sum(), None),
    "stack": (lambda x: stack([x[0], 1, x[1]]).max(), lambda x: max(*x, 1)),
    "lookup": (lambda x: lookup(MATRIX, x[0] > 0)[2] * 3, lambda x: MATRIX[int(x[0] > 0), 2] * 3),
    "a long chain": (lambda x: sum([x[0]] * 1200), None),
}


@dataclass(frozen=True)
class _Formula(Term):
    function: object

    def outputs(self, rows):
        raise NotImplementedError

    def expression(self, x):
        return stack([self.function(x)])


def model_of(function):
    return Model(ENCODER, (_Formula(function),), Identity())


@pytest.mark.parametrize("name", CASES)
def test_operations(name, tmp_path):
    function, twin = CASES[name]
    model, expected = model_of(function), list(map(twin or function, FULL.to_numpy()))
    for found in (by_onnx(model, FULL, tmp_path), *by_sql(model, FULL)):
        assert found.prediction.tolist() == pytest.approx(expected, rel=1e-12)


def test_a_comparison_with_a_gap_is_false(tmp_path):
    model = model_of(lambda x: where(~(x[1] < 1), x[1].clip(0, 2).fill_gaps(9), -1))
    for found in (by_onnx(model, ROWS, tmp_path), *by_sql(model, ROWS)):
        assert found.prediction.tolist() == [2, -1, -1, 9, 2, -1]


def test_onnx_rounds_to_single_precision(tmp_path):
    found = by_onnx(model_of(lambda x: x.single()[0]), FULL, tmp_path)
    assert found.prediction.tolist() == FULL.a.astype(np.float32).tolist()


def test_ranges_in_sql():
    term = Linear(np.array([[1.0, 2.0]]), np.ones(1), np.zeros(2))
    model = Model(ENCODER, (term,), Identity(), rule=Interval(1.5, floor=0))
    said = model.predictions(FULL)
    for found in by_sql(model, FULL):
        assert found.to_numpy(float) == pytest.approx(np.column_stack([said.answers, said.ranges]))


def test_a_part_with_no_expression_is_refused():
    class Opaque(Term):
        def outputs(self, rows):
            return rows.values

    class Fussy(Abstain):
        def answered(self, said):
            return said.answers > 0

    model = Model(ENCODER, (Opaque(),), Identity(), np.arange(2))
    with pytest.raises(ValueError, match="Opaque"):
        to_sql(model, "data")
    with pytest.raises(ValueError, match="Fussy"):
        to_sql(replace(model, rule=Fussy(0.5)))


def test_an_expression_has_no_truth_value():
    with pytest.raises(TypeError, match="where"):
        to_sql(model_of(lambda x: 1 if x[0] > 0 else 0))
