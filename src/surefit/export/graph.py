"""Writes an ONNX graph as ordinary arithmetic. Python's floats are doubles, and its ints int64."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

DOUBLE, FLOAT, INT, BOOL = (
    TensorProto.DOUBLE,
    TensorProto.FLOAT,
    TensorProto.INT64,
    TensorProto.BOOL,
)
DOMAINS = {"": 20, "ai.onnx.ml": 3}


def _operator(name: str, swapped: bool = False) -> Any:
    return lambda a, b: a.graph(name, *((b, a) if swapped else (a, b)))


@dataclass(frozen=True, eq=False)
class Value:
    graph: "Graph"
    name: str

    __array_ufunc__ = None  # so that an array on the left leaves the work to these methods
    __add__, __radd__ = _operator("Add"), _operator("Add", True)
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", True)
    __mul__, __rmul__ = _operator("Mul"), _operator("Mul", True)
    __truediv__, __rtruediv__ = _operator("Div"), _operator("Div", True)
    __matmul__, __rmatmul__ = _operator("MatMul"), _operator("MatMul", True)
    __gt__, __ge__ = _operator("Greater"), _operator("GreaterOrEqual")
    __lt__, __le__ = _operator("Less"), _operator("LessOrEqual")
    __and__, __or__, equals = _operator("And"), _operator("Or"), _operator("Equal")

    def __invert__(self) -> "Value":
        return self.graph("Not", self)

    def to(self, kind: int) -> "Value":
        return self.graph("Cast", self, to=kind)

    def take(self, places: Any, axis: int = 0) -> "Value":
        return self.graph("Gather", self, places, axis=axis)

    def look_up(self, table: Any) -> "Value":
        return self.graph("Gather", table, self)

    def where(self, yes: Any, no: Any) -> "Value":
        return self.graph("Where", self, yes, no)

    def shaped(self, *shape: int) -> "Value":
        return self.graph("Reshape", self, shape)

    def lifted(self, axis: int = -1) -> "Value":
        return self.graph("Unsqueeze", self, [axis])

    def sum(self, axis: int = -1, keep: bool = False) -> "Value":
        return self.graph("ReduceSum", self, [axis], keepdims=keep)

    def argmax(self) -> "Value":
        return self.graph("ArgMax", self, axis=-1, keepdims=False)

    def clip(self, low: Any, high: Any = np.inf) -> "Value":
        return self.graph("Clip", self, low, high)

    def exp(self) -> "Value":
        return self.graph("Exp", self)


class Graph:
    def __init__(self, taken: list[str]) -> None:
        self._names: Iterator[str] = (name for k in count() if (name := f"_{k}") not in taken)
        self.nodes: list[Any] = []
        self._arrays: dict[str, Any] = {}
        self._used: set[str] = set()

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> Value:
        output, names = next(self._names), [self.value(each).name for each in inputs]
        self._used.update(names)
        domain = "ai.onnx.ml" if operator == "LabelEncoder" else ""
        self.nodes.append(helper.make_node(operator, names, [output], domain=domain, **attributes))
        return Value(self, output)

    def value(self, data: Any) -> Value:
        if isinstance(data, Value):
            return data
        array = np.asarray(data)
        array = array.astype(np.int64) if array.dtype.kind in "iu" else array
        self._arrays[name := next(self._names)] = array
        return Value(self, name)

    def constants(self) -> list[Any]:
        return [numpy_helper.from_array(a, k) for k, a in self._arrays.items() if k in self._used]

    def at(self, rows: Value, places: Value) -> Value:
        """From each row, the cell in its own place."""
        return self("GatherElements", rows, places.lifted(), axis=1).shaped(-1)

    def each_row(self, function: Callable[..., Value], *inputs: Value) -> Value:
        """One row at a time, so that memory does not grow with the rows times the model's size."""
        body = self._body(lambda *row: [function(*row).shaped(-1)], [None] * len(inputs))
        return self("Scan", *inputs, body=body, num_scan_inputs=len(inputs))

    def descend(self, rows: Value, step: Callable[[Value], Value]) -> Value:
        """Each row's leaf. It steps on from node 0 until it comes to a negative one, ~leaf."""

        def move(_: Value, __: Value, nodes: Value) -> list[Value]:
            moved = (nodes < 0).where(nodes, step(self("Max", nodes, 0)))
            return [(moved >= 0).to(INT).sum() > 0, moved]

        start, body = (
            self("Expand", 0, self("Shape", rows, end=1)),
            self._body(move, [INT, BOOL, None]),
        )
        return -1 - self("Loop", Value(self, ""), True, start, body=body)

    def _body(self, function: Callable[..., list[Value]], scalars: list[Any]) -> Any:
        """For each input, its type if it must be declared as a scalar, and otherwise None."""
        outer, self.nodes = self.nodes, []
        names, untyped = [next(self._names) for _ in scalars], helper.make_empty_tensor_value_info
        inputs = [
            helper.make_tensor_value_info(name, kind, []) if kind else untyped(name)
            for name, kind in zip(names, scalars, strict=True)
        ]
        results = function(*(Value(self, name) for name in names))
        outputs = [untyped(self("Identity", value).name) for value in results]
        nodes, self.nodes = self.nodes, outer
        return helper.make_graph(nodes, next(self._names), inputs, outputs)
