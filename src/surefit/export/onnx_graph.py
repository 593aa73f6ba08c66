"""The ONNX back end. A tensor has its expression's axes, and then one for the rows.

With the rows last, tensors broadcast as their expressions do, and inner loops are long. A value
that is the same for all rows has 1 there.
"""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from itertools import count
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from surefit.numerics.arrays import Array, Floats
from surefit.numerics.expression import Expression, Splits, Trees, WeightedSum, in_order

DOMAINS = {"": 20, "ai.onnx.ml": 3}
_DOUBLE, _INT = TensorProto.DOUBLE, TensorProto.INT64
_NODE_FIELDS = (
    "treeids",
    "nodeids",
    "featureids",
    "modes",
    "truenodeids",
    "falsenodeids",
    "missing_value_tracks_true",
)
_LEAF_FIELDS = "treeids", "nodeids", "ids", "weights"
_OPERATORS = {
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "power": "Pow",
    "negative": "Neg",
    "abs": "Abs",
    "exp": "Exp",
    "log": "Log",
    "floor": "Floor",
    "less": "Less",
    "less_equal": "LessOrEqual",
    "equal": "Equal",
    "isnan": "IsNaN",
    "logical_and": "And",
    "logical_or": "Or",
    "logical_not": "Not",
    "where": "Where",
}


class Graph:
    """Calling it adds a node. A string is a tensor's name, and any other input is a constant."""

    def __init__(self, taken: Collection[str]) -> None:
        self._names = (name for k in count() if (name := f"_{k}") not in taken)
        self.nodes: list[Any] = []
        self._constants: dict[Any, Any] = {}
        self._used: set[str] = set()

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        return self.several(1, operator, *inputs, **attributes)[0]

    def several(self, size: int, operator: str, *inputs: Any, **attributes: Any) -> list[str]:
        outputs, names = [next(self._names) for _ in range(size)], list(map(self.name, inputs))
        self._used.update(names)
        domain = "ai.onnx.ml" if operator in ("LabelEncoder", "TreeEnsembleRegressor") else ""
        self.nodes.append(helper.make_node(operator, names, outputs, domain=domain, **attributes))
        return outputs

    def name(self, data: Any) -> str:
        if isinstance(data, str):
            return data
        array = np.asarray(data)
        array = array.astype(np.int64) if array.dtype.kind in "iu" else array
        if array.dtype == object:
            array = np.array(["" if each is None else str(each) for each in array], object)
        content = tuple(array) if array.dtype == object else array.tobytes()
        if (key := (array.dtype, array.shape, content)) not in self._constants:
            self._constants[key] = numpy_helper.from_array(array, next(self._names))
        return self._constants[key].name

    def constants(self) -> list[Any]:
        """Those in use, as onnxruntime warns of any other."""
        return [each for each in self._constants.values() if each.name in self._used]

    def body(self, function: Callable[..., list[str]], types: Sequence[Any]) -> Any:
        """A subgraph. Each input has a type and a shape, or None to have them inferred."""
        outer, self.nodes = self.nodes, []
        names, untyped = [next(self._names) for _ in types], helper.make_empty_tensor_value_info
        inputs = [
            helper.make_tensor_value_info(name, *declared) if declared else untyped(name)
            for name, declared in zip(names, types, strict=True)
        ]
        outputs = [untyped(self("Identity", result)) for result in function(*names)]
        nodes, self.nodes = self.nodes, outer
        return helper.make_graph(nodes, next(self._names), inputs, outputs)


class Tensors:
    """Writes expressions into a graph, given some of them. The first has the rows' full length."""

    def __init__(self, graph: Graph, given: dict[Expression, str], single: bool = False) -> None:
        self._graph, self._names, self._single = graph, dict(given), single
        self._first, *others = given.values()
        self._uniform = set(others)  # the same for all rows

    def compute(self, results: Iterable[Expression]) -> list[str]:
        """Each result, for every row."""
        results = list(results)
        for node in in_order(results, lambda n: () if n in self._names else n.arguments):
            if node not in self._names:
                self._names[node] = self._write(node, *(self._names[a] for a in node.arguments))
        return [self._full(self._names[result]) for result in results]

    def _write(self, node: Expression, *inputs: str) -> str:
        graph = self._graph
        match node.operation:
            case "table" if node.is_constant:
                self._uniform.add(name := graph.name(self._rounded(node.values)))
                return name
            case "table":
                return graph("Gather", node.values, graph("Cast", *inputs, to=_INT), axis=-1)
            case "take":
                return self._take(inputs[0], node.arguments[0].shape, node.detail)
            case "pick":
                return self._pick(self._full(inputs[0]), graph("Cast", inputs[1], to=_INT))
            case "concatenate":
                return graph("Concat", *map(self._full, inputs), axis=0)
            case "sum":
                return graph("ReduceSum", *inputs, [node.detail], keepdims=False)
            case "dot":
                return self._dot(inputs[0], inputs[1], swaps=not node.shape)
            case "argmax":
                return graph("Cast", graph("ArgMax", *inputs, keepdims=False), to=_DOUBLE)
            case "number":
                return graph("Cast", *inputs, to=_DOUBLE)
            case "single":
                return graph("Cast", graph("Cast", *inputs, to=TensorProto.FLOAT), to=_DOUBLE)
            case "fill_gaps":
                return graph("Where", graph("IsNaN", inputs[0]), inputs[1], inputs[0])
            case "clip":
                return self._clip(inputs, node.arguments[1:])
            case "mod":  # ONNX gives it the dividend's sign, and NumPy the divisor's
                rest = graph("Mod", *inputs, fmod=1)
                is_opposed = graph("Less", graph("Mul", rest, inputs[1]), 0.0)
                return graph("Where", is_opposed, graph("Add", rest, inputs[1]), rest)
            case "descend":
                return self._descend(self._full(*inputs), node.detail)
            case "trees":
                return self._trees(self._full(*inputs), node.detail)
            case "interpolate":
                return self._interpolate(self._full(*inputs), *node.detail)
            case "weighted_sum":
                return self._weighted_sum(node.detail, node.arguments)
        return graph(_OPERATORS[node.operation], *inputs)

    def _rounded(self, values: Array) -> Array:
        return values.astype(np.float32) if self._single else values

    def _full(self, name: str) -> str:
        if name not in self._uniform:
            return name
        return self._graph("Expand", name, self._graph("Shape", self._first, start=-1))

    def _take(self, name: str, shape: tuple[int, ...], places: Any) -> str:
        graph, size = self._graph, math.prod(shape)
        if places.size == size and np.array_equal(places.ravel(), range(size)):
            return graph("Reshape", name, [*places.shape, -1])
        return graph(
            "Gather", name if len(shape) == 1 else graph("Reshape", name, [size, -1]), places
        )

    def _pick(self, vectors: str, places: str) -> str:
        lifted = self._graph("Unsqueeze", places, [0])
        return self._graph("Squeeze", self._graph("GatherElements", vectors, lifted), [0])

    def _dot(self, weights: str, vector: str, swaps: bool) -> str:
        graph = self._graph
        if swaps and vector in self._uniform:
            weights, vector = vector, weights
        if weights in self._uniform:
            return graph("MatMul", graph("Squeeze", weights, [-1]), vector)
        return graph("ReduceSum", graph("Mul", weights, vector), [-2], keepdims=False)

    def _clip(self, inputs: Sequence[str], ends: Sequence[Expression]) -> str:
        name, low, high = inputs
        if all(end.is_constant and not end.shape for end in ends):
            return self._graph("Clip", name, *(self._rounded(end.values)[0] for end in ends))
        if not (ends[0].is_constant and np.all(ends[0].values == -np.inf)):
            name = self._graph("Max", name, low)
        return self._graph("Min", name, high)

    def _descend(self, x: str, splits: Splits) -> str:
        """All rows step down together. ONNX's own trees would round thresholds, or lack sets."""
        graph = self._graph
        room = max((int(codes.max()) for codes in splits.listed if len(codes)), default=0) + 3
        keys = [split * room + int(c) for split, codes in enumerate(splits.listed) for c in codes]

        def step(_: str, __: str, nodes: str) -> list[str]:
            at = graph("Max", nodes, 0)
            cells = self._pick(x, graph("Gather", splits.inputs, at))
            below = graph("LessOrEqual", cells, graph("Gather", splits.thresholds, at))
            gaps, yes = graph("IsNaN", cells), graph("Cast", below, to=_INT)
            if keys:  # a split and a code make one key
                codes = graph("Clip", graph("Where", gaps, -1.0, cells), -1.0, room - 2.0)
                key = graph("Add", graph("Mul", at, room), graph("Cast", codes, to=_INT))
                table = {"keys_int64s": keys, "values_int64s": [1] * len(keys)}
                yes = graph("Add", yes, graph("LabelEncoder", key, **table, default_int64=0))
            if splits.missing_yes.any():
                yes = graph("Where", gaps, graph("Gather", 1 * splits.missing_yes, at), yes)
            sides = graph("Add", graph("Add", at, at), yes)
            children = graph("Gather", splits.children[:, ::-1].ravel(), sides)
            moved = graph("Where", graph("Less", nodes, 0), nodes, children)
            return [graph("GreaterOrEqual", graph("ReduceMax", moved, keepdims=False), 0), moved]

        start = graph("Expand", 0, graph("Shape", x, start=-1))
        body = graph.body(step, [(_INT, []), (TensorProto.BOOL, []), None])
        return graph(
            "Cast", graph("Sub", -1, graph("Loop", "", True, start, body=body)), to=_DOUBLE
        )

    def _trees(self, x: str, trees: Trees) -> str:
        """Its sums are in single precision, which is exact for these whole numbers."""
        nodes: list[tuple[Any, ...]] = []
        leaves: list[tuple[Any, ...]] = []
        edges = [[-np.inf, *cuts.tolist(), *[np.inf] * (255 - len(cuts))] for cuts in trees.cuts]
        for t, values in enumerate(trees.values.tolist()):
            splits, children = trees.branches(t)
            for s, ((_, j, low, high), sides) in enumerate(zip(splits, children, strict=True)):
                moved, kept = (c if c >= 0 else len(splits) + ~c for c in sides)
                if low == 1:
                    nodes.append((t, s, j, "BRANCH_LEQ", moved, kept, 0, edges[j][high]))
                elif low == high:
                    nodes.append((t, s, j, "BRANCH_EQ", moved, kept, 0, float(low)))
                else:
                    nodes.append((t, s, j, "BRANCH_LEQ", kept, moved, 1, edges[j][low - 1]))
            for node, value in enumerate(values[: len(splits) + 1], len(splits)):
                nodes.append((t, node, 0, "LEAF", 0, 0, 0, 0.0))
                leaves.append((t, node, t % trees.n_outputs, float(value)))
        *columns, thresholds = zip(*nodes, strict=True)
        sums = self._graph(
            "TreeEnsembleRegressor",
            self._graph("Transpose", x),
            n_targets=trees.n_outputs,
            nodes_values_as_tensor=numpy_helper.from_array(np.array(thresholds)),
            **{f"nodes_{k}": v for k, v in zip(_NODE_FIELDS, columns, strict=True)},
            **{
                f"target_{k}": v
                for k, v in zip(_LEAF_FIELDS, zip(*leaves, strict=True), strict=True)
            },
        )
        return self._graph("Cast", self._graph("Transpose", sums), to=_DOUBLE)

    def _interpolate(self, x: str, knots: list[Floats], heights: list[Floats]) -> str:
        """All entries at once: a binary search among the knots, and a line between two of them."""
        graph, table, sizes = self._graph, np.concatenate(knots), np.array(list(map(len, knots)))
        first, last = (sizes.cumsum() - sizes)[:, None], sizes.cumsum()[:, None] - 1
        x = graph("Min", graph("Max", x, table[first]), table[last])
        at = graph("Expand", first, graph("Shape", x))
        for power in reversed(range(int(sizes.max() - 1).bit_length())):
            further = graph("Min", graph("Add", at, 2**power), last)
            at = graph(
                "Where", graph("LessOrEqual", graph("Gather", table, further), x), further, at
            )
        slopes = [[*np.diff(h) / np.diff(k), 0.0] for k, h in zip(knots, heights, strict=True)]
        run = graph("Sub", x, graph("Gather", table, at))
        rise = graph("Mul", graph("Gather", np.concatenate(slopes), at), run)
        return graph("Add", rise, graph("Gather", np.concatenate(heights), at))

    def _weighted_sum(self, table: WeightedSum, arguments: tuple[Expression, ...]) -> str:
        """One row at a time, so that memory does not grow with the rows times the table's size.

        Meanwhile the table's vectors take the place of the rows, on the last axis.
        """
        graph, (group, *outside) = self._graph, arguments
        vectors = graph.name(table.vectors.T)
        if not np.array_equal(table.members, np.arange(len(table.vectors))):
            vectors = graph("Gather", vectors, table.members, axis=1)
        # A kernel on rounded points is itself worked out in single precision, and twice as fast.
        single = all(each.operation == "single" for each in outside)
        cast = partial(graph, "Cast", to=TensorProto.FLOAT if single else _DOUBLE)
        whole = [cast(vectors), graph("Cast", table.weights.T, to=_DOUBLE)]
        inputs, axes = [cast(self._names[a]) for a in outside], [len(a.shape) for a in outside]
        if len(table.starts) > 2:
            places = graph("Cast", self._full(self._names[group]), to=_INT)
            for ends in (table.starts[:-1], table.starts[1:]):
                inputs, axes = [*inputs, graph("Gather", ends[:, None], places)], [*axes, 0]

        def of_row(*row: str) -> list[str]:
            given, ends = row[: len(outside)], row[len(outside) :]
            vectors, weights = (
                graph("Slice", each, *ends, [1]) if ends else each for each in whole
            )
            known = {a: graph("Unsqueeze", g, [-1]) for a, g in zip(outside, given, strict=True)}
            (values,) = Tensors(graph, {table.vector: vectors, **known}, single).compute(
                [table.body]
            )
            return [graph("MatMul", weights, graph("Cast", values, to=_DOUBLE))]

        scan = partial(graph, "Scan", num_scan_inputs=len(inputs), scan_input_axes=axes)
        return graph("Transpose", scan(*inputs, body=graph.body(of_row, [None] * len(inputs))))
