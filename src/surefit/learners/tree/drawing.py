"""A tree as text, as Graphviz DOT, as an SVG drawing, and as the card that reports show."""

import math
import textwrap
from dataclasses import replace
from html import escape
from typing import Any

import numpy as np
from rich.cells import cell_len

from surefit.learners.base import Card, SearchPath
from surefit.learners.tree.term import GAPS_NOTE, DecisionTree
from surefit.numerics.arrays import Floats
from surefit.numerics.formatting import counted

# Okabe and Ito's palette, which stays distinct under colour blindness.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#555555")
_ROW, _INDENT, _BAR, _LETTER = 26, 22, 36, 7.9
_LONGEST_LINE, _WRAPPED = 64, 17  # in letters, and the height of each further line


def as_text(rules: DecisionTree, max_depth: int | None) -> str:
    rows, rails = [], [""]
    for line in rules.lines(max_depth):
        body = f"{line.text}  ({line.counts})" if line.is_leaf or line.text == "..." else line.text
        if line.answer:
            del rails[line.depth :]
            branch, rail = ("├─ yes:", "│  ") if line.answer == "yes" else ("└─ no:", "   ")
            rows.append(f"{rails[-1]}{branch} {body}")
            rails.append(rails[-1] + rail)
        else:
            rows.append(body)
    used = rules.has_gaps[rules.tree.feature[rules.tree.splits]]
    if not used.all():
        rows += [
            "",
            GAPS_NOTE if used.any() else GAPS_NOTE.replace(" from any other column", " anywhere"),
        ]
    return "\n".join(rows) + "\n"


def as_dot(rules: DecisionTree, max_depth: int | None) -> str:
    def label(text: str) -> str:
        return text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")

    rows = ["digraph tree {", '  node [shape=box, style=rounded, fontname="sans-serif"];']
    for line in rules.lines(max_depth):
        colour = _COLOURS[rules.tree.labels[line.node] % len(_COLOURS)]
        look = f', style="rounded,filled", fillcolor="{colour}40"' if line.is_leaf else ""
        rows.append(f'  {line.node} [label="{label(line.text)}\\n{label(line.counts)}"{look}];')
        if line.answer:
            rows.append(f'  {line.parent} -> {line.node} [label="{line.answer}"];')
    return "\n".join([*rows, "}\n"])


class Drawing(str):
    """SVG text, which a notebook shows as a picture."""

    def _repr_svg_(self) -> str:
        return str(self)


def as_svg(rules: DecisionTree, max_depth: int | None) -> Drawing:
    """One row for each node, with a bar of its classes. Unlike a fan, it stays narrow."""
    shapes, heights, width, height = [], {}, 0.0, 0
    for line in rules.lines(max_depth):
        x, y = 4 + line.depth * _INDENT, height + _ROW / 2
        heights[line.node] = y
        if line.answer:
            elbow = f"M{x - _INDENT + 7} {heights[line.parent] + 7}V{y}H{x - 2}"
            shapes.append(f'<path d="{elbow}" fill="none" stroke="#aab"/>')
        shares = rules.tree.weights[line.node] / rules.tree.sizes[line.node]
        for c in np.flatnonzero(shares):
            size = f'x="{x + _BAR * shares[:c].sum():.1f}" width="{_BAR * shares[c]:.1f}"'
            shapes.append(
                f'<rect {size} y="{y - 6}" height="12" fill="{_COLOURS[c % len(_COLOURS)]}"/>'
            )
        answer = f"{line.answer}: " if line.answer else ""
        counts = f" ({line.counts})" if line.is_leaf or line.text == "..." else ""
        weight = "bold" if line.is_leaf else "normal"
        *before, last = textwrap.wrap(answer + line.text, _LONGEST_LINE) or [""]
        rows = [(text, "") for text in before] + [(last, "")]
        for text in textwrap.wrap(counts, _LONGEST_LINE, drop_whitespace=False):
            fits = cell_len("".join(rows[-1]) + text) <= _LONGEST_LINE
            rows[-1:] = [(rows[-1][0], rows[-1][1] + text)] if fits else [rows[-1], ("", text)]
        for place, (dark, pale) in enumerate(rows):
            shapes.append(
                f'<text x="{x + _BAR + 8}" y="{y + 4 + _WRAPPED * place}" fill="#556"><tspan '
                f'fill="#111" font-weight="{weight}">{escape(dark)}</tspan>{escape(pale)}</text>'
            )
            width = max(width, x + _BAR + 16 + _LETTER * cell_len(dark + pale))
        height += _ROW + _WRAPPED * (len(rows) - 1)
    size, box = f'width="{width:.0f}" height="{height}"', f"0 0 {width:.0f} {height}"
    return Drawing(
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="{box}" '
        'font-family="monospace" font-size="13" role="img" aria-label="The decision tree">'
        f'<rect {size} fill="#fff"/>{"".join(shapes)}</svg>'
    )


_DEEPEST_SHOWN, _MOST_DRAWN_NODES, _MOST_POINTS = 100, 130, 300


def describe(rules: DecisionTree, selection: list[Any], importances: Floats) -> Card:
    depths = sorted(depth for _, depth, _ in rules.tree.walk())
    cut = depths[_MOST_DRAWN_NODES] - 1 if len(depths) > _MOST_DRAWN_NODES else None
    rules = replace(rules, brief=True)
    leaves, text = len(rules.tree.splits) + 1, as_text(rules, _DEEPEST_SHOWN)
    facts = {
        "leaves": leaves,
        "depth": depths[-1],
        "rules": text,
        "importances": {f.name: gain for f, gain in zip(rules.features, importances, strict=True)},
        "selection": selection,
    }
    size, tried = counted(leaves, "leaf", "leaves"), counted(len(selection), "size")
    sentence, sizes = f"decision tree with {size}, chosen from {tried}", _sizes(selection)
    return Card("tree", sentence, facts, sizes, text, as_svg(rules, cut))


def _sizes(selection: list[Any]) -> SearchPath | None:
    if (last := len(selection)) < 2:
        return None
    spacing = {round(last ** (step / _MOST_POINTS)) for step in range(_MOST_POINTS + 1)}
    rows = [row for row in selection if row["n_leaves"] in spacing or row["chosen"]]
    marks = [m * 10**p for p in range(9) for m in ((1, 2, 5) if last <= 200 else (1,))]
    ticks = [(math.log(mark, last), f"{mark:,}") for mark in marks if mark <= last]
    places = [math.log(row["n_leaves"], last) for row in rows]
    return SearchPath("leaves", places, [row["bound"] for row in rows], rows, ticks)
