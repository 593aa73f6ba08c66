"""A tree as one SQL expression.

CASE takes the first branch that holds. With the leaves in depth-first order, each needs only the
questions that it answers with yes. The result is flat, so no parser's nesting limit is reached.
"""

import math
from collections.abc import Sequence
from typing import Any

from surefit.data.encoder import TableEncoder
from surefit.learners.tree.sql_cells import Cells, literal, quote
from surefit.learners.tree.structure import LEAF
from surefit.learners.tree.term import DecisionTree, Question

_RUN = 50  # tests joined at one level, as databases limit an expression's depth


def as_sql(
    rules: DecisionTree,
    table: str | None,
    encoder: TableEncoder | None = None,
    answers: Sequence[Any] = (),
) -> str:
    """Given the `encoder` that fed the tree, it reads raw cells. A row that it cannot is NULL.

    `answers` holds one for each node, in place of its commonest class.
    """
    features = [block.column for block in encoder.blocks_] if encoder else rules.features
    used = sorted(set(rules.tree.feature[rules.tree.splits].tolist()))
    columns = {f: Cells(features[f], encoder.missing if encoder else ()) for f in used}
    branches = [(test, "NULL") for cells in columns.values() if (test := cells.unreadable())]
    pending: list[tuple[int, tuple[str, ...]]] = [(0, ())]
    while pending:
        node, tests = pending.pop()
        if rules.tree.feature[node] == LEAF:
            branches.append(
                (_all_of(tests), literal(answers[node] if answers else rules.label(node)))
            )
        else:
            test = _test(rules.question(node), columns[rules.tree.feature[node]])
            pending += [(int(rules.tree.no_child[node]), tests), (node + 1, (*tests, test))]
    *cases, (_, expression) = branches
    if cases:
        whens = "".join(f"  WHEN {tests} THEN {label}\n" for tests, label in cases)
        expression = f"CASE\n{whens}  ELSE {expression}\nEND"
    if table is None:
        return expression
    return f"SELECT *, {expression} AS prediction\nFROM {quote(table, chr(34))}"


def _all_of(tests: tuple[str, ...]) -> str:
    while len(tests) > _RUN:
        tests = tuple(f"({' AND '.join(tests[i : i + _RUN])})" for i in range(0, len(tests), _RUN))
    return " AND ".join(tests)


def _test(question: Question, cells: Cells) -> str:
    if question.threshold == math.inf:
        return f"NOT ({cells.is_missing()})"
    if math.isfinite(question.threshold):
        test = cells.at_most(question.threshold)
    elif question.levels:
        test = cells.among(question.levels)
    else:
        return cells.is_missing()
    return f"({test} OR {cells.is_missing()})" if question.missing_yes else test
