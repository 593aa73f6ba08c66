"""How many labelled rows a goal needs, before any is labelled. These are estimates."""

import math

from surefit.certificate.cuts import complement, risk_supported, rows_needed
from surefit.certificate.goals import Coverage, Goal, MaxError, Precision, Recall
from surefit.numerics import parameters
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import counted, exact_percent, percent_down, percent_up

_COUNTED = {"recall": "positive", "precision": "flagged", "max_error": "answered", "coverage": ""}


def plan_goal(
    goal: Goal,
    expected: float | None,
    share: float | None,
    n: int | None,
    confidence: float,
    power: float,
) -> dict[str, float | str | None]:
    """`share` is that of the rows which the goal counts, and `expected` the rule's true level."""
    searched, delta = isinstance(goal, Precision | MaxError), complement(confidence)
    turn = float if isinstance(goal, MaxError) else complement
    if share is not None:
        parameters.require(0 < share <= 1, "share", share, "above 0 and at most 1, such as 0.1")
    if expected is not None:
        parameters.require(0 <= expected <= 1, "expected", expected, "from 0 to 1, such as 0.9")
    risk, kind = 0.0 if expected is None else turn(expected), _COUNTED[goal.name]
    share = 1.0 if isinstance(goal, Coverage) else share
    least = rows_needed(goal.risk, delta, 0.0, power, searched=searched)
    needed = rows_needed(goal.risk, delta, risk, power, searched=searched)
    if needed is None or least is None:
        raise InputError("No number of rows proves a goal as strict as --expected. Relax it.")
    noun = f"{kind} row".strip()
    name = f"{goal.name.replace('_', ' ')} of {exact_percent(goal.level)}"
    answer = f"With {exact_percent(confidence)} confidence, a {name} needs at least "
    answer += counted(least, noun)
    if expected is None:
        answer += ", and then leaves no room for a single miss."
        if isinstance(goal, Recall | Coverage):
            answer += " More rows allow a tighter rule."
    else:
        answer += (
            f", and about {needed:,} for a rule whose true level is {exact_percent(expected)}."
        )
    total = share and math.ceil(needed / share)
    if share is None:
        answer += f" Give --share, the share of {kind} rows, for the number to label."
    elif share < 1:
        answer += f" If {exact_percent(share)} of rows are {kind}, label about {total:,}."
    figures: dict[str, float | str | None] = {"n": total, "counted_rows": needed, "least": least}
    if n is not None:
        parameters.require(parameters.is_whole(n) and n > 0, "n", n, "a whole number, 1 or more")
        supported = risk_supported(int(n * (share or 1)), delta, risk, power, searched=searched)
        figures["best_level"] = best = turn(supported)
        level = percent_up(best) if isinstance(goal, MaxError) else percent_down(best)
        answer += f" With {counted(n, 'row' if share else noun)}, expect to prove about {level}."
    return figures | {"answer": answer}
