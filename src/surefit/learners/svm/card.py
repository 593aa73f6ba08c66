"""An SVM as the terminal, the JSON and the report tell of it."""

import math
from typing import Any

import numpy as np

from surefit.learners.base import Candidates, Card
from surefit.learners.svm.predictor import Duels

_KERNEL_NAMES = {
    "rbf": "RBF",
    "linear": "linear",
    "poly": "polynomial",
    "precomputed": "custom-kernel",
}
_DIAGNOSTICS = {"margin": "length", "radius": "length", "margin_vc_dim": "transductive"}


def describe(duels: Duels, facts: dict[str, Any]) -> Card:
    kernel, tried = _KERNEL_NAMES[facts["kernel"]], len(facts["selection"])
    chosen = "".join(f", {key}={facts[key]:.3g}" for key in ("C", "gamma", "degree") if facts[key])
    sentence = f"{kernel} SVM{chosen}"
    if facts["method"] == "cells":
        sentence = f"local {kernel} SVMs on cells, as the table is large"
    sentence += f", chosen from {tried} candidates" * (tried > 1)
    grid = [["diagnostic", "kind", "value"]]
    grid.append(["support vectors", "count", f"{facts['support_vectors']:,}"])
    for name, kind in _DIAGNOSTICS.items():
        value = facts["diagnostics"][name]
        grid.append([name, kind, f"{value:,.6g}" if math.isfinite(value) else "infinite"])
    margins, candidates = duels.calibration.margin_shares, _candidates(facts["selection"])
    return Card("svm", sentence, facts, candidates, margins=margins, diagnostics=grid)


def _candidates(selection: list[dict[str, Any]]) -> Candidates | None:
    rows = [row for row in selection if row["score"] is not None and math.isfinite(row["score"])]
    rows.sort(key=lambda row: (-row["training_error"], row["C"]))
    title = "candidates, from the loosest fit to the closest"
    places, scores = np.linspace(0, 1, len(rows)).tolist(), [row["score"] for row in rows]
    return Candidates(title, places, scores, rows) if len(rows) > 1 else None
