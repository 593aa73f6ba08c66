"""The whole ONNX file: an input for each raw column, the model's outputs, and metadata."""

import json
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from importlib.metadata import version
from itertools import pairwise
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from surefit.data import numbers, spelling
from surefit.data.columns import (
    CATEGORY_KEYS,
    DURATIONS,
    Column,
    header_of,
    is_mixed,
    require_plain_mix,
    source_of,
)
from surefit.data.dataset import UNSEEN, Feature
from surefit.export.files import certificate_json, output_names
from surefit.export.onnx_graph import DOMAINS, Graph, Tensors
from surefit.model.external import as_model
from surefit.numerics.errors import InputError
from surefit.numerics.expression import Expression, in_order
from surefit.numerics.formatting import listed
from surefit.numerics.results import jsonable

_IR_VERSION = 9
_LARGEST = 2**31 - 2**24  # bytes
_LARGE_MATRIX, _VALUES_AT_ONCE = 64, 2**18
_SPACES = "".join(chr(code) for code in range(0x3001) if chr(code).isspace())
_EDGE = f"[{_SPACES}{''.join(map(chr, spelling.INVISIBLE))}]*"
_NUMBER = r"[+-]?[0-9]*\.?[0-9]+"
_LETTERS_AT_ONCE = 3000  # RE2 gives up its fast search on much longer patterns


def as_onnx(estimator: Any) -> bytes:
    model, certificate = as_model(estimator), getattr(estimator, "certificate_", None)
    cells = model.cells()
    results, (features, missing) = model.expression(cells), cells.detail
    # A text that proved idle stays among the encoder's columns, but nothing reads it.
    inputs = [_input(f) for f in features if f.kind != "text" and source_of(f) == f.name]
    given = [each.name for each in inputs]
    if not all(given) or len(set(given)) < len(given):
        raise InputError("ONNX needs a name of its own for each column. Name them, and fit again.")
    graph = Graph(set(given))
    size = graph("Shape", given[0])
    columns = (graph("Unsqueeze", _read(graph, f, missing, size), [0]) for f in features)
    padding = graph("Where", graph("Equal", size, 0), [0, 0, 0, 1], 0)  # Scan cannot take no rows
    rows = graph("Pad", graph("Concat", *columns, axis=0), padding)

    outputs, tensors = [], _in_blocks(graph, cells, rows, list(results.values()))
    names = output_names(results, given)
    for name, result, tensor in zip(names, results.values(), tensors, strict=True):
        kind = helper.np_dtype_to_tensor_dtype(result.values.dtype)
        outputs.append(helper.make_tensor_value_info(name, kind, ["rows", *result.shape]))
        kept = graph("Slice", graph("Transpose", tensor) if result.shape else tensor, [0], size)
        graph.nodes.append(helper.make_node("Identity", [kept], [name]))
    constants = graph.constants()
    if sum(len(constant.raw_data) for constant in constants) > _LARGEST:
        raise InputError("This model is over ONNX's limit of 2 GB. Predict with surefit itself.")
    file = helper.make_model(
        helper.make_graph(graph.nodes, "surefit", inputs, outputs, constants),
        opset_imports=[helper.make_opsetid(*entry) for entry in DOMAINS.items()],
        ir_version=_IR_VERSION,
        producer_name="surefit",
        producer_version=version("surefit"),
        doc_string=repr(certificate) if certificate else "",
    )
    facts = {"certificate": certificate_json(certificate)} if certificate else {}
    if not model.predicts_number:
        facts["classes"] = json.dumps(jsonable(model.classes_))
        facts["score_class"] = json.dumps(jsonable(model.scored_class))
    helper.set_model_props(file, facts)
    model.warn_if_it_holds_rows("ONNX file")
    return file.SerializeToString()


def _in_blocks(graph: Graph, cells: Expression, rows: str, results: list[Expression]) -> list[str]:
    """Rows take turns if each needs a large matrix, as the pairs of many classes do."""

    def compute(block: str) -> list[str]:
        return Tensors(graph, {cells: block}).compute(results)

    nodes = in_order(results, lambda node: node.arguments)
    largest = max((n.values[..., 0].size for n in nodes if n.shape[1:] and n.arguments), default=0)
    if largest <= _LARGE_MATRIX:
        return compute(rows)
    body = graph.body(compute, [(TensorProto.DOUBLE, [*cells.shape, None])])
    blocks = graph("SplitToSequence", rows, 1 + _VALUES_AT_ONCE // largest, axis=1)
    parts = graph.several(len(results), "SequenceMap", blocks, body=body)
    return [graph("ConcatFromSequence", each, axis=-1) for each in parts]


def _input(feature: Feature) -> Any:
    declare = partial(helper.make_tensor_value_info, header_of(feature))
    if is_mixed(feature):
        require_plain_mix(feature)
        return declare(TensorProto.STRING, ["rows"], "A number, perhaps with a unit, or a word.")
    if feature.kind == "category":
        note = f"One of {listed(feature.levels)}. An empty text is a gap."
        return declare(TensorProto.STRING, ["rows"], note)
    unit = {"": "A number", "%": "A share, as 0.12 for 12%"}.get(feature.unit, f"In {feature.unit}")
    if feature.kind == "date":
        unit = "Seconds since 1970-01-01 or, for a time of day, since midnight"
    elif isinstance(feature, Column) and feature.style in DURATIONS:
        unit = "Seconds"
    return declare(TensorProto.DOUBLE, ["rows"], f"{unit}. NaN is a gap.")


def _read(graph: Graph, feature: Feature, missing: Sequence[str], size: str) -> str:
    if feature.kind == "text":
        return graph("Expand", 0.0, size)
    if feature.kind == "category":
        return _codes(graph, feature, missing)
    cells = header_of(feature)
    if is_mixed(feature):  # onnxruntime's cast reads the number that a text starts with
        is_number = graph("RegexFullMatch", cells, pattern=rf" *{_NUMBER}[\pL /]*")
        cells = graph("Where", is_number, cells, np.array(["nan"], object))
        cells = graph("Cast", cells, to=TensorProto.DOUBLE)
    for code in numbers.missing_codes(missing) if feature.kind == "number" else ():
        cells = graph("Where", graph("Equal", cells, float(code)), np.nan, cells)
    return cells


def _codes(graph: Graph, feature: Feature, missing: Sequence[str]) -> str:
    """ONNX cannot tidy a text, so each bit of a code gets a pattern for the levels with it."""

    def matches(patterns: Iterable[str]) -> str:
        pattern = f"{_EDGE}(?:{'|'.join(patterns)}){_EDGE}"
        return graph("RegexFullMatch", header_of(feature), pattern=pattern)

    column = feature if isinstance(feature, Column) else Column(feature.name, style="exact")
    to_key, add = CATEGORY_KEYS[column.style], partial(graph, "Add")
    known = {to_key(str(level)): code for code, level in enumerate(feature.levels)}
    levels = [(c + 1, _pattern(str(feature.levels[c]), to_key)) for c in known.values()]
    if column.part_of:  # a level is a word, or a number's unit
        bare = known.get("number", -1) + 1
        levels = [(c, _NUMBER if c == bare else f"(?:{_NUMBER} *)?(?:{p})") for c, p in levels]
    ends, values = (
        np.cumsum([len(key) + 4 for key in known]) // _LETTERS_AT_ONCE,
        graph.name(UNSEEN),
    )
    for start, stop in pairwise([0, *np.flatnonzero(np.diff(ends, append=-1)) + 1]):
        numbered, patterns = zip(*levels[start:stop], strict=True)
        bits = [
            graph("Where", matches(p for k, p in enumerate(patterns, 1) if k & bit), bit, 0)
            for bit in (2**power for power in range(len(patterns).bit_length()))
        ]
        values = add(values, graph("Gather", np.array([0, *numbered], float), reduce(add, bits)))
    blanks = [""] if column.style == "declared" else sorted(spelling.MISSING)
    is_blank = matches(_pattern(blank, spelling.fold) for blank in blanks)
    values = graph("Where", graph("And", graph("Equal", values, UNSEEN), is_blank), np.nan, values)
    declared = [_pattern(word, spelling.fold) for word in missing]
    if column.edition:
        codes = numbers.missing_codes(missing)
        declared += [_pattern(repr(float(code)), spelling.fold_code) for code in codes]
    return graph("Where", matches(declared), np.nan, values) if declared else values


def _pattern(level: str, to_key: Callable[[str], str]) -> str:
    """The spellings that share this level's key."""
    key, folded = to_key(level), to_key is not spelling.tidy
    words = {key, spelling.tidy(level), *(word for word in spelling.TRUTH if to_key(word) == key)}
    escaped = ["".join(map(_letter, word)) for word in sorted(words)]
    if to_key(f"+{key}") == key:  # a whole number
        escaped.append(rf"\+?{'-' * (key[0] == '-')}0*{key.lstrip('-')}(?:[.,]00?)?")
    either = "|".join(escaped)
    return f"(?i:{either.replace('ss', '(?:ss|ß)')})" if folded else either


def _letter(letter: str) -> str:
    if letter == " ":
        return f"[{_SPACES}]+"
    if letter in "\\.^$*+?()[]{}|":
        return f"\\{letter}"
    apart = unicodedata.normalize("NFD", letter)
    return letter if apart == letter else f"(?:{letter}|{apart})"
