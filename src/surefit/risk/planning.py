"""How many rows a certificate needs, and what a given number of rows can prove."""

import math
from typing import Any

from msgspec import UNSET

from surefit import bounds
from surefit.bounds._tails import binomial_cdf, least_whole
from surefit.bounds.sample_sizes import most_errors
from surefit.numerics import parameters
from surefit.numerics.arguments import argument
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import counted, exact_percent, percent, percent_down, percent_up
from surefit.numerics.results import Result
from surefit.risk.goals import Coverage, Goal, MaxError
from surefit.risk.thresholds import complement, risk_supported, rows_needed


class Plan(Result, frozen=True):
    """The answer's figures, as keys or attributes. `answer` says it in words."""

    n: int | None
    answer: str
    first_n: Any = UNSET
    max_errors: Any = UNSET
    power: Any = UNSET
    best_bound: Any = UNSET
    likely_bound: Any = UNSET
    n_lower: Any = UNSET
    method: Any = UNSET
    counted_rows: Any = UNSET
    least: Any = UNSET
    best_level: Any = UNSET

    def __repr__(self) -> str:
        return self.answer


def plan(
    error: float | None = None,
    bound: float | None = None,
    confidence: float = 0.95,
    power: float = 0.8,
    *,
    n: int | None = None,
    vc_dim: int | None = None,
    n_hypotheses: int | None = None,
    goal: Goal | None = None,
    expected: float | None = None,
    share: float | None = None,
) -> Plan:
    """Answer one of four questions, by what is given.

    - `error` and `bound`: how many test rows prove the bound, if that is the true error? The plan
      has `n`, from which on the chance of success is at least `power`; `first_n`, where it first
      is; and, at `n`, the exact `power` and `max_errors`.
    - `n`: what can so many test rows prove? The plan has `best_bound`, for no mistakes. With
      `error` it has `likely_bound`; with `bound`, `max_errors`; with both, the exact `power`.
    - `bound` and `vc_dim` or `n_hypotheses`: how many training rows does such a class need, if the
      training error will be `error` (0 unless given)? The plan has `n`, which is enough, and
      `n_lower`, below which no learner can be sure to succeed; None where no theorem says.
    - `goal`: how many labelled rows does it need, if the rule's true level is `expected` and a
      `share` of rows count (the positive ones for recall; the flagged or answered ones for
      precision or error)? The plan has `n`, `counted_rows`, and the `least` that could ever do.
      Given `n`, it has the `best_level` that so many would prove. These are estimates.
    """
    parameters.require_share("confidence", confidence, 0.95)
    parameters.require_share("power", power, 0.8)
    if goal is not None and (error, bound, vc_dim, n_hypotheses) == (None,) * 4:
        return _goal_rows(goal, expected, share, n, confidence, power)
    if (goal, expected, share) != (None,) * 3:
        raise InputError("Plan either a goal, with expected, share and n, or a bound on the error.")
    if bound is not None:
        parameters.require_share("bound", bound, 0.08)
    if error is not None:
        valid = parameters.is_number(error) and 0 <= error < (bound or 1)
        parameters.require(valid, "error", error, "0 or more, and below the bound to be proved")
    has_class = vc_dim is not None or n_hypotheses is not None
    if has_class and bound and n is None and None in (vc_dim, n_hypotheses):
        return _training_rows(error or 0.0, bound, confidence, vc_dim, n_hypotheses)
    if n is not None and not has_class:
        return _what_rows_prove(n, error, bound, confidence, power)
    if error is not None and bound and not has_class:
        return _test_rows(error, bound, confidence, power)
    raise InputError(
        "Give error and bound (test rows needed), or n (what it can prove), or bound with one of "
        "vc_dim and n_hypotheses (training rows needed)."
    )


def _test_rows(error: float, bound: float, confidence: float, power: float) -> Plan:
    arguments = bound, 1 - confidence, error, power
    n, first = bounds.holdout_stable_sample_size(*arguments), bounds.holdout_sample_size(*arguments)
    allowed = most_errors(n, bound, 1 - confidence)
    exact = binomial_cdf(allowed, n, error)
    answer = (
        f"Use {counted(n, 'test row')}. If the true error is {exact_percent(error)}, they prove at "
        f"most {exact_percent(bound)} with {exact_percent(confidence)} confidence, with a chance "
        f"of {percent(exact)}. The proof allows {counted(allowed, 'mistake')}."
    )
    if first < n:
        answer += f" {first:,} rows would also do, but some sizes between the two fall short."
    return Plan(n=n, first_n=first, max_errors=allowed, power=exact, answer=answer)


def _what_rows_prove(
    n: int, error: float | None, bound: float | None, confidence: float, power: float
) -> Plan:
    delta = 1 - confidence
    figures: dict[str, Any] = {"n": n, "best_bound": bounds.binomial_upper(0, n, delta)}
    answer = (
        f"With {exact_percent(confidence)} confidence, {counted(n, 'test row')} prove at most "
        f"{percent_up(figures['best_bound'])} if none is missed."
    )
    if error is not None:
        mistakes = least_whole(lambda k: binomial_cdf(k, n, error) >= power, 0)
        figures["likely_bound"] = bounds.binomial_upper(mistakes, n, delta)
        answer += (
            f" If the true error is {exact_percent(error)}, they prove "
            f"{percent_up(figures['likely_bound'])} "
            f"or better with a chance of at least {exact_percent(power)}."
        )
    if bound is not None:
        allowed = most_errors(n, bound, delta)
        figures["max_errors"] = allowed if allowed >= 0 else None
        limit = f"allows {counted(allowed, 'mistake')}" if allowed >= 0 else "needs more rows"
        answer += f" Proving {exact_percent(bound)} {limit}."
        if error is not None:
            figures["power"] = binomial_cdf(allowed, n, error)
            answer += f" The chance of that proof is {percent(figures['power'])}."
    return Plan(**figures, answer=answer)


def _training_rows(
    error: float, bound: float, confidence: float, vc_dim: int | None, size: int | None
) -> Plan:
    delta = 1 - confidence
    if size is not None:
        formula = bounds.finite_class_sample_size if error else bounds.finite_realizable_sample_size
        subject, capacity = f"A class of {counted(size, 'model')}", size
    else:
        formula = bounds.vc_sample_size if error else bounds.blumer_sample_size
        subject, capacity = f"A class of VC dimension {vc_dim}", vc_dim or 0
    n = formula(bound - error, delta, capacity)
    dimension = capacity if size is None else math.floor(math.log2(size))
    lower = None
    if dimension >= 2 and bound <= 1 / 8 and delta <= 1 / 4:
        lower = bounds.ehrenfeucht_sample_size(bound, delta, dimension)
    answer = (
        f"{subject} needs at most {counted(n, 'training row')} for a training error of "
        f"{exact_percent(error)} to prove at most {exact_percent(bound)} with "
        f"{exact_percent(confidence)} confidence. "
    )
    if lower is None:
        answer += "The lower bound needs a VC dimension of 2 or more, and a bound of at most 12.5%."
    else:
        hardest = "" if size is None else " from the hardest class of this size"
        answer += f"With fewer than {lower:,}, every learner fails on some problem{hardest}."
    return Plan(n=n, n_lower=lower, method=formula.__name__, answer=answer)


def _goal_rows(
    goal: Goal,
    expected: float | None,
    share: float | None,
    n: int | None,
    confidence: float,
    power: float,
) -> Plan:
    """`share` is that of the rows which the goal counts, and `expected` the rule's true level."""
    searched, delta = goal.searches, complement(confidence)
    if share is not None:
        parameters.require(0 < share <= 1, "share", share, "above 0 and at most 1, such as 0.1")
    if expected is not None:
        parameters.require(0 <= expected <= 1, "expected", expected, "from 0 to 1, such as 0.9")
    risk, kind = 0.0 if expected is None else goal.turned(expected), goal.counted_rows
    share = 1.0 if isinstance(goal, Coverage) else share
    least = rows_needed(goal.risk, delta, 0.0, power, searched=searched)
    needed = rows_needed(goal.risk, delta, risk, power, searched=searched)
    if needed is None or least is None:
        raise InputError(
            f"No number of rows proves a goal as strict as {argument('expected')}. Relax it."
        )
    noun = f"{kind} row".strip()
    name = f"{goal.name.replace('_', ' ')} of {exact_percent(goal.level)}"
    answer = f"With {exact_percent(confidence)} confidence, a {name} needs at least "
    answer += counted(least, noun)
    if expected is None:
        answer += ", and then leaves no room for a single miss."
        if not searched:
            answer += " More rows allow a tighter rule."
    else:
        answer += (
            f", and about {needed:,} for a rule whose true level is {exact_percent(expected)}."
        )
    total = share and math.ceil(needed / share)
    if share is None:
        answer += f" Give {argument('share')}, the share of {kind} rows, for the number to label."
    elif share < 1:
        answer += f" If {exact_percent(share)} of rows are {kind}, label about {total:,}."
    figures: dict[str, Any] = {"n": total, "counted_rows": needed, "least": least}
    if n is not None:
        parameters.require(parameters.is_whole(n) and n > 0, "n", n, "a whole number, 1 or more")
        supported = risk_supported(int(n * (share or 1)), delta, risk, power, searched=searched)
        figures["best_level"] = best = goal.turned(supported)
        level = percent_up(best) if isinstance(goal, MaxError) else percent_down(best)
        answer += f" With {counted(n, 'row' if share else noun)}, expect to prove about {level}."
    return Plan(**figures, answer=answer)
