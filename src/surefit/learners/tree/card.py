"""A tree as the terminal, the JSON and the report tell of it."""

import math
from dataclasses import replace
from typing import Any

from surefit.learners.base import Candidates, Card
from surefit.learners.tree import export
from surefit.learners.tree.rules import Rules
from surefit.numerics.arrays import Floats
from surefit.numerics.formatting import counted

_DEEPEST_SHOWN, _MOST_DRAWN_NODES, _MOST_POINTS = 100, 130, 300


def describe(rules: Rules, selection: list[dict[str, Any]], importances: Floats) -> Card:
    depths = sorted(depth for _, depth, _ in rules.tree.walk())
    cut = depths[_MOST_DRAWN_NODES] - 1 if len(depths) > _MOST_DRAWN_NODES else None
    rules = replace(rules, brief=True)
    leaves, text = len(rules.tree.splits) + 1, export.as_text(rules, _DEEPEST_SHOWN)
    facts = {
        "leaves": leaves,
        "depth": depths[-1],
        "rules": text,
        "importances": {f.name: gain for f, gain in zip(rules.features, importances, strict=True)},
        "selection": selection,
    }
    size, tried = counted(leaves, "leaf", "leaves"), counted(len(selection), "size")
    sentence, sizes = f"decision tree with {size}, chosen from {tried}", _sizes(selection)
    return Card("tree", sentence, facts, sizes, text, export.as_svg(rules, cut))


def _sizes(selection: list[dict[str, Any]]) -> Candidates | None:
    if (last := len(selection)) < 2:
        return None
    spacing = {round(last ** (step / _MOST_POINTS)) for step in range(_MOST_POINTS + 1)}
    rows = [row for row in selection if row["n_leaves"] in spacing or row["chosen"]]
    marks = [m * 10**p for p in range(9) for m in ((1, 2, 5) if last <= 200 else (1,))]
    ticks = [(math.log(mark, last), f"{mark:,}") for mark in marks if mark <= last]
    places = [math.log(row["n_leaves"], last) for row in rows]
    return Candidates("leaves", places, [row["bound"] for row in rows], rows, ticks)
