"""A tree as a graph. ONNX's own trees would round thresholds or lack sets of categories."""

import numpy as np

from surefit.export.graph import INT, Graph, Value
from surefit.learners.tree.structure import LEAF
from surefit.learners.tree.term import DecisionTree


def chances(graph: Graph, rules: DecisionTree, rows: Value) -> Value:
    tree, nodes = rules.tree, np.arange(len(rules.tree.feature))
    children = np.column_stack([tree.no_child, nodes + 1])
    children[tree.feature == LEAF] = ~nodes[tree.feature == LEAF, None]
    room = float(tree.listed.max(initial=0)) + 3
    keys = (np.repeat(nodes, np.diff(tree.listed_starts)) * room + tree.listed).astype(np.int64)

    def answered(at: Value) -> Value:
        cells = graph.at(rows, at.look_up(np.maximum(tree.feature, 0)))
        gaps, yes = graph("IsNaN", cells), (cells <= at.look_up(tree.threshold)).to(INT)
        if len(keys):  # a node and a code make one key
            key = at * int(room) + gaps.where(-1.0, cells).clip(-1.0, room - 2).to(INT)
            table = {"keys_int64s": keys.tolist(), "values_int64s": [1] * len(keys)}
            yes = yes + graph("LabelEncoder", key, **table, default_int64=0)
        return graph.at(at.look_up(children), gaps.where(at.look_up(1 * tree.missing_yes), yes))

    return graph.descend(rows, answered).look_up(tree.weights / tree.sizes[:, None])
