"""A tree or a linear model, with its rule, as one query for SQLite and DuckDB."""

from dataclasses import replace
from typing import Any

import numpy as np

from surefit.certificate.scoring import Scores
from surefit.data.dataset import Feature
from surefit.data.steps import HideColumns
from surefit.export import sql_linear
from surefit.export.parts import Parts, name_of, unlike
from surefit.export.sql_inputs import learner_inputs
from surefit.export.sql_steps import TABLE, Steps, case, flag, largest, real, total
from surefit.learners.svm.machine import SupportVectors
from surefit.learners.svm.predictor import Duels
from surefit.learners.tree.sql import as_sql
from surefit.learners.tree.sql_cells import literal
from surefit.learners.tree.structure import LEAF
from surefit.learners.tree.term import DecisionTree
from surefit.model.rules import SET_MARK
from surefit.numerics.arrays import Floats
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import printable
from surefit.workflow.answering import Columns, decided, rule_of, scored_class


def as_query(model: Any) -> str:
    """Every row of the table `data`, with the columns that `predict` would give it."""
    parts, steps = Parts.of(model), Steps()
    match parts.predictor:
        case None:
            learner_inputs(steps, parts, [])
            outputs = {k: literal(v[0]) for k, v in _decided(model, parts, np.ones((1, 1))).items()}
        case DecisionTree() as rules:
            outputs = _by_leaf(steps, model, parts, rules)
        case Duels(machine=SupportVectors(normals=np.ndarray() as normals) as machine) as duels:
            inputs = learner_inputs(steps, parts, np.flatnonzero(normals.any(axis=0)).tolist())
            outputs = _by_rule(
                steps, model, parts, sql_linear.chances(steps, duels, machine, inputs)
            )
        case _:
            raise InputError(
                "Only a tree or a linear SVM fits in SQL. Use --to onnx, or fit with --model tree "
                "or --model svm --kernel linear."
            )
    steps.let({f"final_{name}": case([("unread = 0", v)]) for name, v in outputs.items()})
    columns = parts.encoder.columns_ if parts.encoder else parts.features
    taken = [name_of(column).lower() for column in columns]
    query = steps.query({f'"{unlike(name, taken)}"': f"t.final_{name}" for name in outputs})
    notes = [f"A surefit model. It reads the table or view {TABLE}, which the first step names."]
    if parts.certificate:
        notes += ["", *repr(parts.certificate).split("\n"), "", f"certificate: {parts.record()}"]
    return "".join(f"-- {printable(note)}".rstrip() + "\n" for note in notes) + query


def as_expression(model: Any) -> str:
    """A tree's prediction alone, under its rule, to paste into a query."""
    parts = Parts.of(model)
    scales = parts.encoder and parts.encoder.output == "scaled"
    if scales or not all(isinstance(step, HideColumns) for step in parts.steps):
        raise InputError("This tree takes scaled numbers. Use surefit export --to sql.")
    answers = _decided(model, parts, _chances(parts.predictor))["prediction"]
    return as_sql(parts.predictor, None, parts.encoder, answers)


def _chances(rules: DecisionTree) -> Floats:
    return rules.tree.weights / rules.tree.sizes[:, None]


def _decided(model: Any, parts: Parts, chances: Floats) -> Columns:
    return decided(model, Scores(parts.learnt, chances, True).among(model.classes_.tolist()))


def _by_leaf(steps: Steps, model: Any, parts: Parts, rules: DecisionTree) -> dict[str, str]:
    tree = rules.tree
    inputs = learner_inputs(steps, parts, set(tree.feature[tree.splits].tolist()))
    steps.let({f"x{k}": value for k, value in inputs.items()}, drop=steps.cells())
    coded = (
        Feature(f"x{k}", levels=(*range(len(f.levels)),)) for k, f in enumerate(rules.features)
    )
    nodes = range(len(tree.feature))
    steps.let({"leaf": as_sql(replace(rules, features=tuple(coded)), None, None, nodes)})
    leaves = np.flatnonzero(tree.feature == LEAF)
    return {
        name: case(
            zip(map(str, leaves), map(real if name == "score" else literal, cells), strict=True),
            of="leaf",
        )
        for name, cells in _decided(model, parts, _chances(rules)[leaves]).items()
    }


def _by_rule(steps: Steps, model: Any, parts: Parts, columns: list[str]) -> dict[str, str]:
    """As `Rule`."""
    rule, labels = rule_of(model), model.classes_.tolist()
    shares = {labels.index(label): p for label, p in zip(parts.learnt, columns, strict=True)}
    threshold = real(rule.threshold)
    if rule.costs is not None:
        costs = {k: [f"{real(-rule.costs[i, k])} * {p}" for i, p in shares.items()] for k in shares}
        answer = largest({k: total(terms) for k, terms in costs.items()})
    elif rule.flags and (positive := labels.index(rule.positive)) in shares:
        others = largest({k: p for k, p in shares.items() if k != positive})
        answer = case([(f"{shares[positive]} >= {threshold}", positive)], others)
    elif rule.flags and rule.threshold == -np.inf:
        answer = str(positive)
    else:
        answer = largest(shares)
    steps.let({"answer": answer, "unread": flag(f"unread = 1 OR {columns[0]} IS NULL")})
    prediction = case(((str(k), literal(label)) for k, label in enumerate(labels)), of="answer")
    score = case(((str(k), p) for k, p in shares.items()), of="answer")
    if (label := scored_class(model)) is not None:
        score = shares.get(labels.index(label), "0e0")
    if rule.name == "max_error":
        prediction = case([(f"{score} >= {threshold}", prediction)])
    outputs = {"prediction": prediction, "score": score}
    if rule.name == "coverage":
        members = (
            case(
                [
                    (
                        f"answer = {k} OR {shares.get(k, real(-np.inf))} >= {threshold}",
                        literal(f"{SET_MARK}{label}"),
                    )
                ],
                "''",
            )
            for k, label in enumerate(labels)
        )
        outputs["set"] = f"SUBSTR({total(members, ' || ')}, 2)"
    return outputs
