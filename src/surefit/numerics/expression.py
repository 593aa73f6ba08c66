"""What a model computes for one row, as a graph that the SQL and ONNX back ends translate.

An Expression acts like a small NumPy array of doubles or booleans, with NaN for a gap. Work on
constants is done at once. So is work on lookups that share an index, which reduces a tree's link
and rule to one table by leaf.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, NamedTuple, NoReturn, TypeVar

import numpy as np

from surefit.numerics.arrays import Array, Floats, Indices
from surefit.numerics.errors import InputError

_Node = TypeVar("_Node")


def _unary(name: str) -> Callable[["Expression"], "Expression"]:
    return lambda a: _elementwise(name, a)


def _binary(name: str, swapped: bool = False) -> Callable[["Expression", Any], "Expression"]:
    return lambda a, b: _elementwise(name, b, a) if swapped else _elementwise(name, a, b)


@dataclass(frozen=True, eq=False, repr=False)
class Expression:
    operation: str
    # Its own axes, and one more. A "table" has its entries along that one: a single entry for a
    # constant, or those that its argument picks from. Otherwise only the shape and type matter.
    values: Array
    arguments: tuple["Expression", ...] = ()
    detail: Any = None

    __array_ufunc__ = None  # so that an array on the left leaves the work to these methods
    __hash__ = object.__hash__
    __add__, __radd__ = _binary("add"), _binary("add", True)
    __sub__, __rsub__ = _binary("subtract"), _binary("subtract", True)
    __mul__, __rmul__ = _binary("multiply"), _binary("multiply", True)
    __truediv__, __rtruediv__ = _binary("divide"), _binary("divide", True)
    __mod__, __pow__ = _binary("mod"), _binary("power")
    __lt__, __gt__ = _binary("less"), _binary("less", True)
    __le__, __ge__ = _binary("less_equal"), _binary("less_equal", True)
    __and__, __or__ = _binary("logical_and"), _binary("logical_or")
    __neg__, __abs__, __invert__ = _unary("negative"), _unary("abs"), _unary("logical_not")
    exp, log, floor, isnan = _unary("exp"), _unary("log"), _unary("floor"), _unary("isnan")

    def __eq__(self, other: Any) -> "Expression":  # type: ignore[override]
        return _elementwise("equal", self, other)

    def __ne__(self, other: Any) -> "Expression":  # type: ignore[override]
        return ~(self == other)

    def __bool__(self) -> NoReturn:
        raise TypeError("An expression has no value yet. Use where, & and |.")

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[:-1]

    @property
    def is_constant(self) -> bool:
        return self.operation == "table" and not self.arguments

    def __iter__(self) -> Iterator["Expression"]:
        return (self[place] for place in range(self.shape[0]))

    def __getitem__(self, key: Any) -> "Expression":
        """Any NumPy index. A vector also takes an expression, whose value is one place."""
        if isinstance(key, Expression):
            return _apply("pick", _picked, [self, _number(key)])
        places = np.asarray(np.arange(self.values[..., 0].size).reshape(self.shape)[key])
        return _apply("take", lambda a: a.reshape(-1, a.shape[-1])[places], [self], places)

    def __matmul__(self, other: Any) -> "Expression":
        """Of a vector, with a vector or a matrix."""
        return _apply("dot", _dot, [_number(other).transpose(), _number(self)])

    def transpose(self) -> "Expression":
        return self[tuple(each.T for each in np.indices(self.shape))] if self.shape[1:] else self

    def sum(self, axis: int = -1) -> "Expression":
        axis %= len(self.shape)
        return _apply("sum", lambda a: a.sum(axis), [_number(self)], axis)

    def argmax(self) -> "Expression":
        """The place of the first of a vector's largest entries."""
        return _apply("argmax", lambda a: a.argmax(axis=0).astype(float), [_number(self)])

    def max(self) -> "Expression":
        return self[self.argmax()]

    def clip(self, low: Any = -np.inf, high: Any = np.inf) -> "Expression":
        return _elementwise("clip", self, low, high)

    def fill_gaps(self, value: Any) -> "Expression":
        return _apply("fill_gaps", _filled, [_number(self), _number(value)])

    def single(self) -> "Expression":
        """Rounded to single precision."""
        return _apply("single", lambda a: a.astype(np.float32).astype(float), [_number(self)])


class Splits(NamedTuple):
    """A binary tree whose root is split 0. Each asks if an input is at most its threshold."""

    inputs: Indices
    thresholds: Floats  # NaN where it asks instead if the input is a listed code
    children: Indices  # for yes and for no; a negative child c is the leaf ~c
    missing_yes: Array
    listed: Sequence[Floats]


class Trees(NamedTuple):
    """Each tree is a list of splits (leaf, input, low, high), which a `low` of 0 ends.

    An input's bin is 1 plus the number of its cuts below it. Split s moves the rows of `leaf` whose
    bin lies from `low` to `high` into the leaf s + 1. A gap never moves. The range starts at 1, or
    ends at 255, or is one bin of an input that equals its bin. Tree t adds to output t % n_outputs.
    """

    cuts: Sequence[Floats]
    splits: Array
    values: Array  # trees by leaves, in whole numbers
    n_outputs: int

    def branches(self, tree: int) -> tuple[list[list[int]], list[list[int]]]:
        """A tree's splits, and each one's children, for moved and not. A negative c is leaf ~c."""
        splits = list(takewhile(lambda split: split[2], self.splits[tree].tolist()))
        children: list[list[int]] = []
        holders = {0: ([0], 0)}
        for s, (leaf, *_) in enumerate(splits):
            holder, side = holders[leaf]
            holder[side] = s
            children.append([~(s + 1), ~leaf])
            holders[s + 1], holders[leaf] = (children[s], 0), (children[s], 1)
        return splits, children


class WeightedSum(NamedTuple):
    vector: Expression  # stands for any of the vectors
    body: Expression
    vectors: Array
    members: Indices
    weights: Array
    starts: Indices


def constant(values: Any) -> Expression:
    return values if isinstance(values, Expression) else _table(np.asarray(values)[..., None])


def raw_cells(features: Sequence[Any], missing: Sequence[str]) -> Expression:
    """A row of the user's table: numbers, seconds and categories' codes. A free text is 0."""
    return Expression("cells", np.zeros((len(features), 1)), (), (features, missing))


def where(test: Any, yes: Any, no: Any) -> Expression:
    return _apply("where", np.where, [constant(test), _number(yes), _number(no)])


def concatenate(parts: Iterable[Any]) -> Expression:
    def joined(*arrays: Array) -> Array:
        entries = max(a.shape[-1] for a in arrays)
        return np.concatenate([np.broadcast_to(a, (*a.shape[:-1], entries)) for a in arrays])

    return _apply("concatenate", joined, list(map(_number, parts)))


def stack(parts: Iterable[Any]) -> Expression:
    return concatenate(constant(part)[None] for part in parts)


def lookup(table: Any, place: Any) -> Expression:
    """table[place], for constants of any type and one place."""
    entries, place = np.moveaxis(np.asarray(table), 0, -1), _number(place)
    if place.operation == "table":
        return _table(entries[..., place.values.astype(np.intp)], *place.arguments)
    return _table(entries, place)


def descend(x: Expression, splits: Splits) -> Expression:
    """The number of the leaf that the vector x reaches."""
    return Expression("descend", np.zeros(1), (x,), splits) if len(splits.inputs) else constant(0.0)


def sum_of_trees(x: Expression, trees: Trees) -> Expression:
    """The outputs of these trees for the vector x."""
    return Expression("trees", np.zeros((trees.n_outputs, 1)), (x,), trees)


def interpolate(x: Expression, knots: Sequence[Floats], heights: Sequence[Floats]) -> Expression:
    """np.interp of each entry of a vector with no gaps, by its own knots and heights."""
    return Expression("interpolate", np.zeros((*x.shape, 1)), (x,), (knots, heights))


def weighted_sum(
    function: Callable[[Expression], Expression],
    vectors: Array,
    weights: Array,
    starts: Indices | None = None,
    group: Any = 0,
    members: Indices | None = None,
) -> Expression:
    """The sum of function(vectors[members[i]]) * weights[i], a number times a vector.

    i runs from starts[group] up to starts[group + 1], or by default over all of the vectors.
    """
    vector = Expression("vector", np.zeros((vectors.shape[1], 1)))
    body, inside, outside = _number(function(vector)), {vector}, dict[Expression, None]()
    for node in in_order([body], lambda node: node.arguments):
        if inside.intersection(node.arguments):
            inside.add(node)
            outside |= {a: None for a in node.arguments if a not in inside and not a.is_constant}
    members = np.arange(len(vectors)) if members is None else members
    starts = np.array([0, len(members)]) if starts is None else starts
    detail = WeightedSum(vector, body, vectors, members, weights, starts)
    # What does not depend on the vector is an argument, to be computed once for each row.
    arguments = _number(group), *outside
    return Expression("weighted_sum", np.zeros((weights.shape[1], 1)), arguments, detail)


def refuse_export(part: Any) -> NoReturn:
    raise InputError(
        f"This model holds a {type(part).__name__}, which an export cannot follow. It takes "
        "surefit's own models, behind a TableEncoder or a StandardScaler."
    )


def in_order(roots: Iterable[_Node], children: Callable[[_Node], Iterable[_Node]]) -> list[_Node]:
    """Each node once, after its children. A graph may be too deep for recursion."""
    done, pending = dict[_Node, None](), [(root, False) for root in roots][::-1]
    while pending:
        node, is_ready = pending.pop()
        if is_ready:
            done[node] = None
        elif node not in done:
            pending += [(node, True), *[(child, False) for child in children(node)][::-1]]
    return list(done)


def _table(entries: Array, *place: Expression) -> Expression:
    return Expression("table", entries, place)


def _apply(
    operation: str, twin: Callable[..., Array], arguments: list[Expression], detail: Any = None
) -> Expression:
    """`twin` does the operation on `values`, which gives its result or at least its shape."""
    places = {place for argument in arguments for place in argument.arguments}
    with np.errstate(all="ignore"):
        if len(places) <= 1 and all(argument.operation == "table" for argument in arguments):
            return _table(twin(*(argument.values for argument in arguments)), *places)
        blank = np.zeros_like(twin(*(argument.values[..., :1] for argument in arguments)))
    return Expression(operation, blank, tuple(arguments), detail)


def _number(value: Any) -> Expression:
    value = constant(value)
    is_double = value.values.dtype == np.float64
    return value if is_double else _apply("number", lambda a: a.astype(float), [value])


def _elementwise(name: str, *arguments: Any) -> Expression:
    typed = constant if name.startswith("logical") else _number
    return _apply(name, getattr(np, name), list(map(typed, arguments)))


def _filled(values: Array, others: Array) -> Array:
    return np.where(np.isnan(values), others, values)


def _picked(vectors: Array, places: Array) -> Array:
    return np.take_along_axis(vectors, places.astype(np.intp)[None], axis=0)[0]


def _dot(weights: Array, vectors: Array) -> Array:
    if weights.shape[-1] > 1:
        return (weights * vectors).sum(axis=-2)
    return (vectors.T @ weights[..., 0].T).T  # as `predict` has it, so that ties fall alike
