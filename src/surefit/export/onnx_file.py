"""The whole ONNX file: inputs, learner, rule, outputs and metadata."""

import json
from importlib.metadata import version
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from surefit.certificate.views import Anatomy
from surefit.data.columns import DURATIONS, Column
from surefit.data.dataset import Feature
from surefit.export import onnx_span, onnx_svm, onnx_tree
from surefit.export.graph import BOOL, DOMAINS, DOUBLE, Graph, Value
from surefit.export.onnx_cells import learner_rows
from surefit.export.parts import Parts, name_of, unlike
from surefit.learners.span.machine import Amounts, Chances
from surefit.learners.svm.predictor import Duels
from surefit.learners.tree.term import DecisionTree
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import listed
from surefit.numerics.results import jsonable
from surefit.workflow.answering import rule_of, scored_class

Outputs = dict[str, tuple[Value, int]]  # each with its type

_CHANCES: dict[type, Any] = {
    Chances: onnx_span.chances,
    Duels: onnx_svm.chances,
    DecisionTree: onnx_tree.chances,
}
_IR_VERSION = 9
_LARGEST = 2**31 - 2**24  # bytes


def as_onnx(model: Any) -> bytes:
    parts = Parts.of(model)
    # A text that proved idle stays among the encoder's columns, but no axis lies on it.
    names = [None if feature.kind == "text" else name_of(feature) for feature in parts.features]
    given = [name for name in names if name is not None]
    if not all(given) or len(set(given)) < len(given):
        raise InputError("ONNX needs a name of its own for each column. Name them, and fit again.")
    graph = Graph(given)
    rows = learner_rows(graph, parts, [Value(graph, name) if name else None for name in names])
    size = graph("Shape", rows, end=1)
    rows = graph("Pad", rows, size.equals(0).where([0, 0, 1, 0], 0))  # Scan cannot take no rows
    numeric = isinstance(parts.predictor, Amounts)
    results = (_amounts if numeric else _classes)(graph, model, parts, rows)

    inputs = [_input(feature) for feature in parts.features if feature.kind != "text"]
    outputs = []
    for name, (value, kind) in results.items():
        shape: list[Any] = ["rows", len(model.classes_)] if name == "set" else ["rows"]
        outputs.append(helper.make_tensor_value_info(unlike(name, given), kind, shape))
        kept = graph("Slice", value, [0], size)
        graph.nodes.append(helper.make_node("Identity", [kept.name], [outputs[-1].name]))
    constants = graph.constants()
    if sum(len(constant.raw_data) for constant in constants) > _LARGEST:
        raise InputError("This model is over ONNX's limit of 2 GB. Use surefit predict.")
    file = helper.make_model(
        helper.make_graph(graph.nodes, "surefit", inputs, outputs, constants),
        opset_imports=[helper.make_opsetid(*entry) for entry in DOMAINS.items()],
        ir_version=_IR_VERSION,
        producer_name="surefit",
        producer_version=version("surefit"),
        doc_string=repr(parts.certificate) if parts.certificate else "",
    )
    facts = {"certificate": parts.record()} if parts.certificate else {}
    if not numeric:
        facts["classes"] = json.dumps(jsonable(model.classes_))
        facts["score_class"] = json.dumps(jsonable(scored_class(model)))
    helper.set_model_props(file, facts)
    return file.SerializeToString()


def _input(feature: Feature) -> Any:
    if feature.kind == "category":
        note = f"One of {listed(feature.levels)}. An empty text is a gap."
        return helper.make_tensor_value_info(name_of(feature), TensorProto.STRING, ["rows"], note)
    unit = {"": "A number", "%": "A share, as 0.12 for 12%"}.get(feature.unit, f"In {feature.unit}")
    if feature.kind == "date":
        unit = "Seconds since 1970-01-01 or, for a time of day, since midnight"
    elif isinstance(feature, Column) and feature.style in DURATIONS:
        unit = "Seconds"
    return helper.make_tensor_value_info(
        name_of(feature), DOUBLE, ["rows"], f"{unit}. NaN is a gap."
    )


def _amounts(graph: Graph, model: Any, parts: Parts, rows: Value) -> Outputs:
    predicted, raw = onnx_span.amounts(graph, parts.predictor, rows)
    if (rule := Anatomy.of(model).ranges) is None:
        return {"prediction": (predicted, DOUBLE)}
    assert rule.own_scales
    predicted = predicted.clip(rule.floor)
    reach = float(rule.threshold) * onnx_span.scales(graph, parts.predictor, rows, raw)
    ends = {"low": (predicted - reach).clip(rule.floor), "high": predicted + reach}
    return {name: (value, DOUBLE) for name, value in {"prediction": predicted, **ends}.items()}


def _classes(graph: Graph, model: Any, parts: Parts, rows: Value) -> Outputs:
    """As `Rule`."""
    rule, labels = rule_of(model), model.classes_.tolist()
    if parts.predictor is None:
        learnt = graph("Expand", 1.0, graph("Shape", rows.take([0], axis=1)))
    else:
        learnt = _CHANCES[type(parts.predictor)](graph, parts.predictor, rows)
    spread = np.array([[a == b for b in labels] for a in parts.learnt], np.float64)
    chances, never = learnt @ spread, np.where(spread.any(axis=0), 0.0, -np.inf)
    scores, threshold = chances + never, float(rule.threshold)
    if isinstance(parts.predictor, Chances):
        threshold -= onnx_span.rounding(parts.predictor, threshold)
    if rule.costs is not None:
        answers = (never - chances @ rule.costs.astype(np.float64)).argmax()
    elif rule.flags:
        positive = labels.index(rule.positive)
        others = np.delete(np.arange(len(labels)), positive)
        likeliest = scores.take(others, axis=1).argmax().look_up(others)
        answers = (scores.take(positive, axis=1) >= threshold).where(positive, likeliest)
    else:
        answers = scores.argmax()
    label = scored_class(model)
    score = graph.at(chances, answers) if label is None else chances.take(labels.index(label), 1)
    results: Outputs = {"score": (score, DOUBLE)}
    if rule.name == "coverage":
        chosen = answers.lifted().equals(np.arange(len(labels)))
        results["set"] = chosen | (scores >= threshold), BOOL
    words = np.array(labels)
    if rule.name == "max_error":
        answers, words = (
            (score >= threshold).where(answers, len(labels)),
            np.array([*labels, ""], object),
        )
    if words.dtype.kind not in "bif":
        words = np.array(list(map(str, words)), object)
    kind = helper.np_dtype_to_tensor_dtype(words.dtype)
    return {"prediction": (answers.look_up(words), kind), **results}
