"""Turns the contents of a file of format 1 or 2 into those of format 3. Format 2 only added to 1.

Nothing here is trusted: the result is checked as any other file is.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from surefit.data.spelling import as_text
from surefit.data.table import cells_of
from surefit.learners.base import ConstantClassifier
from surefit.numerics.arrays import Array
from surefit.numerics.saved import SAVED_TYPES, saved_hints
from surefit.risk.fixed_goals import GOALS
from surefit.risk.thresholds import complement
from surefit.store.codec import encode
from surefit.store.decoding import TYPE, decode

State = dict[str, Any]
_RULES = {
    "recall": "Flag",
    "precision": "PreciseFlag",
    "max_error": "Abstain",
    "coverage": "PredictionSet",
}
_BLOCKS = {"number": "Numbers", "date": "Dates", "category": "Categories", "text": "Prose"}
_FLOORS = ("recall", "precision", "answered_share", "coverage", "auc")


def from_format_2(old: State) -> State:
    return _with_own_encoder(_step(old))


def _step(old: State) -> State:
    return _MODELS[old["type"]](old)


def _new(name: str, fields: State | None = None, /, **more: Any) -> State:
    return {TYPE: name, **(fields or {}), **more}


def _maybe(name: str, fields: State | None) -> State | None:
    return None if fields is None else _new(name, fields)


def _only(old: State, *names: str) -> State:
    return {name: old[name] for name in names}


def _parameters(old: State) -> State:
    return old["parameters"] | old.get("more_parameters", {})


def _estimator(name: str, old: State, **more: Any) -> State:
    new = _new(name, parameters=_parameters(old), n_features_in_=old["n_features"], **more)
    if old["feature_names"] is not None:
        new["feature_names_in_"] = _new("labels", values=old["feature_names"], as_objects=True)
    if "classes" in old:
        new["classes_"] = _new("labels", old["classes"])
    if "footprint" in old:
        new |= {"row_hashes_": _new("RowHashes", old["footprint"]), "selection_": old["selection"]}
        new["non_text_names_"] = old.get("untexted_names")
    return new


def _encoder(old: State) -> State:
    columns, blocks = [_new("Column", column) for column in old["columns"]], []
    for column, scale in zip(
        (c for c in columns if c["kind"] != "unused"), old["scales"], strict=True
    ):
        vocabulary = _maybe("Vocabulary", scale.get("vocabulary"))
        blocks.append(_new(_BLOCKS[column["kind"]], scale, column=column, vocabulary=vocabulary))
    fitted = {
        "columns_": columns,
        "blocks_": blocks,
        "notices_": [_new("Finding", entry) for entry in old["warnings"]],
    }
    return _new("TableEncoder", parameters=_parameters(old), **fitted)


def _tree(old: State) -> State:
    features, columns = (
        old["features"],
        {name: cells.tolist() for name, cells in old["selection"].items()},
    )
    new = _estimator("SRMTreeClassifier", old, link_=_new("Identity"))
    new["selection_"] = [
        dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
    ]
    new["training_counts_"] = _new("TrainingCounts", old["evidence"])
    new["features_"] = features = [_new("Feature", feature) for feature in features]
    parts = {"tree": _new("Tree", old["nodes"]), "features": features, "classes": new["classes_"]}
    return new | {
        "terms_": [_new("DecisionTree", _only(old, "class_factors", "has_gaps"), **parts)]
    }


def _with_own_encoder(tree: State) -> State:
    """A tree with no encoder in front read a frame's cells itself. Now a TableEncoder does."""
    features = tree.get("features_", ()) if tree[TYPE] == "SRMTreeClassifier" else ()
    if all(feature["kind"] == "number" and not feature["unit"] for feature in features):
        return tree
    columns = []
    for feature in features:
        feature["levels"] = [as_text(cells_of([level]))[0].as_py() for level in feature["levels"]]
        style = (
            "declared"
            if feature["kind"] == "category"
            else "duration"
            if feature["unit"] == "s"
            else ""
        )
        columns.append(
            {key: feature[key] for key in ("name", "kind", "levels", "unit")} | {"style": style}
        )
    for column, name in zip(columns, tree["non_text_names_"] or (), strict=False):
        column["name"] = name
    for feature, column in zip(features, columns, strict=True):
        feature["name"] = column["name"]
    scales = [{"centre": 0.0, "spread": 1.0, "missing": 0}] * len(columns)
    encoder = {
        "parameters": {"output": "coded"},
        "columns": columns,
        "scales": scales,
        "warnings": [],
    }
    return tree | {"encoder_": _encoder(encoder), "hashes_cells_": True}


def _pipeline(old: State) -> State:
    steps = [[name, _step(step)] for name, step in old["steps"]]
    if not any(
        step[TYPE] == "TableEncoder" and step["parameters"]["output"] != "scaled"
        for _, step in steps
    ):
        steps[-1][1] = _with_own_encoder(steps[-1][1])
    return _new("Pipeline", steps=steps)


def _svm(old: State) -> State:
    kernel, machine = _new("Kernel", old["kernel"]), old["machine"]
    if old["method"] == "cells":
        machine = _cells(machine, kernel, old)
    else:
        if isinstance(vectors := machine["vectors"], dict):
            vectors = _new("sparse", vectors, width=old["n_features"])
        machine = _new("SupportVectors", machine, kernel=kernel, vectors=vectors)
    fitted = {
        f"{name}_": old[name] for name in ("C", "support", "untuned", "n_iter") if name in old
    }
    fitted |= {"calibration_": _new("Calibration", old["calibration"]), "machine_": machine}
    return _estimator(
        "SRMSVC",
        old,
        kernel_=kernel,
        diagnostics_=_new("Diagnostics", old["diagnostics"]),
        **fitted,
    )


def _cells(rest: State, kernel: State, old: State) -> State:
    """The cells' machines were laid end to end, array by array."""
    cells, width = [], len(rest["columns"])

    def take(name: str, *shape: int) -> Array:
        taken, rest[name] = np.split(rest[name], [math.prod(shape)])
        return taken.reshape(shape)

    def next_machine(size: int) -> State:
        sizes, n_pairs = take("class_sizes", size), math.comb(size, 2)
        return _new(
            "SupportVectors",
            kernel=kernel | {"gamma": float(take("gammas"))},
            vectors=take("vectors", int(sizes.sum()), width),
            class_sizes=sizes,
            coefficients=take("coefficients", size - 1, int(sizes.sum())),
            biases=take("biases", n_pairs),
            normals=take("normals", n_pairs, width) if kernel["name"] == "linear" else None,
        )

    for classes in map(np.flatnonzero, rest["present"]):
        cells.append(
            _new(
                "Cell",
                classes=classes,
                machine=next_machine(len(classes)) if len(classes) > 1 else None,
            )
        )
    link = {
        "slopes": old["calibration"]["slopes"],
        "first_wins_ties": old["parameters"]["loss"] == "hinge",
    }
    return _new(
        "LocalSVMs",
        _only(rest, "columns", "centres"),
        cells=cells,
        n_classes=len(old["classes"]["values"]),
        **link,
    )


def _span_term(old: State) -> State:
    if old["type"] == "text":
        parts = _only(old, "ridge", "directions", "mix", "shares")
        kernel = old["kernel"] and _span_term(old["kernel"])
        return _new("TextScores", parts, weights=old["weights"].astype(np.float32), kernel=kernel)
    nominal, layers = np.array([axis["nominal"] for axis in old["axes"]]), []
    for layer in old["layers"]:
        thresholds = layer["walls"]["thresholds"].astype(np.float32)
        parts = {"cells": _new("PartitionTree", layer["walls"], thresholds=thresholds)}
        parts["kernel"] = _new(
            "SpanKernel", _only(layer, "linear", "quadratic", "detail"), nominal=nominal
        )
        coefficients = layer["coefficients"].astype(np.float32)
        layers.append(
            _new("Layer", _only(layer, "starts", "members"), coefficients=coefficients, **parts)
        )
    axes, vectors = [_new("Axis", axis) for axis in old["axes"]], old["vectors"].astype(np.float32)
    return _new(
        "KernelExpansion",
        n_columns=len(old["features"]),
        axes=axes,
        vectors=vectors,
        layers=layers,
        ridge=old["ridge"],
    )


def _span(old: State) -> State:
    fitted = {
        "terms_": [_span_term(old["machine"])],
        "encoder_": old["encoder"] and _encoder(old["encoder"]),
    }
    fitted["features_"] = [_new("Feature", feature) for feature in old["machine"]["features"]]
    if old["type"] == "span":
        fitted |= {
            "link_": _new("SoftplusLink", old["link"]),
            "left_out_error_": old["left_out_error"],
        }
        return _estimator("SpanClassifier", old, **fitted)
    fitted["link_"] = _new("Affine", _only(old, "centre", "unit", "lowest"))
    fitted["scale_"] = _new("KernelScale", term=_span_term(old["doubt"]), typical=old["typical"])
    fitted["left_out_rmse_"], fitted["left_out_mae_"] = old["left_out_errors"]
    return _estimator("SpanRegressor", old, **fitted)


def _auto(old: State) -> State:
    for row, score in zip(old["comparison"], old.get("brier_scores", ()), strict=False):
        row["brier_score"] = score
    fitted = {"best_estimator_": from_format_2(old["estimator"]), "comparison_": old["comparison"]}
    return _new("AutoClassifier", parameters=_parameters(old), **fitted)


def _certified(old: State) -> State:
    goal, rule = old["certificate"].get("goal"), old.get("rule")
    parameters = _parameters(old) | {"estimator": None}
    if goal:
        kind = GOALS[goal["name"]]
        parameters["goal"] = _new(kind.__name__, {name: goal[name] for name in saved_hints(kind)})
    new = {
        "parameters": parameters,
        "estimator_": from_format_2(old["estimator"]),
        "certificate_": _certificate(old["certificate"]),
        "origin_": _new("Origin", old["origin"]),
        "row_hashes_": _new("RowHashes", old["footprint"], chose_rule=bool(goal)),
        "profile_": _maybe("DriftProfile", old["profile"]),
        "score_profile_": _maybe("DriftProfile", old.get("score_profile")),
    }
    if old["type"] == "certified_regressor":
        floor = 0.0 if old["rule"]["never_negative"] else -math.inf
        return _new(
            "CertifiedRegressor",
            new,
            rule_=_new("Interval", threshold=old["rule"]["threshold"], floor=floor),
        )
    name = "Rule" if rule is None else _RULES.get(rule["name"], "LeastCost")
    fields = {key: old["rule"][key] for key in saved_hints(SAVED_TYPES[name])}
    return _new(
        "CertifiedClassifier",
        new,
        rule_=_new(name, fields),
        classes_=_new("labels", old["classes"]),
    )


def _certificate(old: State) -> State:
    """The counts by class were kept beside the statements, which format 1 did not have."""
    results: dict[Any, State] = {}

    def state(
        name: str, counts: State, label: Any = None, column: Any = None, level: Any = None
    ) -> None:
        about = {"label": label, "column": column, "level": level, "is_floor": name in _FLOORS}
        figures = {"errors": counts["errors"], "n": counts["n"], "limit": counts["error_bound"]}
        results[name, label, column, level] = _new("Statement", figures, name=name, **about)

    if old["error_bound"] is not None:
        state("error", old)
    for name, family in (("recall", old["per_class"]), ("precision", old["precision"])):
        for label, counts in family.items():
            state(name, counts, label)
    if not (published := [_statement(s) for s in old.get("statements", ())]):
        for level, counts in old["subgroups"].items():
            state("error", counts, None, "subgroup", level)
    for place, new in enumerate(published):
        key = new["name"], new["label"], new["column"], new["level"]
        counts = results.get(key) or (key[0] == "error" and old["subgroups"].get(key[3]))
        if counts and counts["n"] == new["n"] and math.isclose(counts["errors"], new["errors"]):
            new["errors"] = counts["errors"]
        if key not in results:
            results[key] = new
        elif place:
            results[key] = results[key] | {"proved": new["proved"]}
    if cost := old["cost"]:
        counts = {
            "errors": _total(cost["mean"], old["n"], float),
            "n": old["n"],
            "error_bound": cost["bound"],
        }
        state("cost", counts)
        results["cost", None, None, None]["worst"] = cost["largest"]
    bounds = [_new("Bound", entry) for entry in old["bounds"]]
    own = next((k for k, entry in enumerate(bounds) if entry["name"] == old["method"]), 0)
    return _new(
        "Certificate",
        _only(
            old,
            "confidence",
            "method",
            "unit",
            "counted",
            "baseline_error",
            "baseline_label",
            "confusion",
        ),
        headline=(published or list(results.values()))[0],
        results=list(results.values()),
        warnings=[_new("Finding", entry) for entry in old["warnings"]],
        provenance=_new("Provenance", old["provenance"]),
        goal=_maybe("GoalResult", old.get("goal")),
        comparison=_maybe("Comparison", old["comparison"]),
        superseded=bounds[:own],
        figures=bounds[own + (old["error_bound"] is not None) :],
    )


def _statement(old: State) -> State:
    is_floor, proved = old["name"] in _FLOORS, old["kind"] == "guarantee"
    turn = complement if is_floor else float
    about = {key: old.get(key) for key in ("name", "n", "label", "column", "level")}
    errors = _total(old["observed"], old["n"], turn) if old["n"] else 0
    return _new(
        "Statement",
        about,
        errors=errors,
        limit=turn(old["value"]) if proved else 1.0,
        is_floor=is_floor,
        proved=proved,
    )


def _total(observed: float, n: int, turn: Callable[[float], float]) -> float:
    """The summed loss whose mean gives this figure to the last bit."""
    near = turn(observed) * n
    tried = round(near), near, math.nextafter(near, 0), math.nextafter(near, math.inf)
    return next((total for total in tried if turn(total / n) == observed), near)


_MODELS: dict[str, Callable[[State], State]] = {
    **dict.fromkeys(("certified", "certified_regressor"), _certified),
    **dict.fromkeys(("span", "span_regressor"), _span),
    "auto": _auto,
    "pipeline": _pipeline,
    "svm": _svm,
    "tree": _tree,
    "encoder": _encoder,
    "blank": lambda old: _new("HideColumns", parameters=_only(old, "columns")),
    "scaler": lambda old: _estimator(
        "StandardScaler", old, **{f"{k}_": old[k] for k in ("mean", "scale", "var")}
    ),
    "sparse_encoder": lambda old: _new(
        "SparseEncoder",
        parameters={},
        indices_=old["indices"],
        scales_=old["scales"],
        names_=old.get("names"),
    ),
    "constant": lambda old: encode(
        ConstantClassifier().fit([[0]], decode(_new("labels", old["classes"])))
    ),
}
