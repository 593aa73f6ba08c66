"""Bounds from training rows, for a class of known VC dimension."""

import math

from surefit.bounds._catalogue import COUNT, formula
from surefit.bounds._tails import log_sauer_shelah, most_hidden_errors

VC_CLASS = (
    "Two classes and independent rows. The class of models was fixed beforehand, and its VC "
    "dimension is at most vc_dim."
)


def vc_budget(n: int, delta: float, vc_dim: float) -> float:
    """ln(4 growth(2n) / delta), with the growth function bounded by (2en/h)^h."""
    return (
        (vc_dim * (math.log(2 * n / vc_dim) + 1) if vc_dim else 0.0) + math.log(4) - math.log(delta)
    )


@formula("guarantee", "Nothing: it is a fact of combinatorics.", "Sauer 1972; Shelah 1972", n=COUNT)
def sauer_shelah(n: int, vc_dim: int) -> int:
    """The most ways in which a class of this VC dimension can label n points."""
    if vc_dim >= n:
        return 2**n
    total = term = 1
    for size in range(1, vc_dim + 1):
        term = term * (n - size + 1) // size
        total += term
    return total


@formula("guarantee", VC_CLASS, "Vapnik 1998, in the form of Burges 1998")
def vc_upper(errors: int, n: int, delta: float, vc_dim: int) -> float:
    """The classic VC bound: the training error plus the VC confidence."""
    if vc_dim >= n:
        return 1.0
    return min(errors / n + math.sqrt(vc_budget(n, delta, vc_dim) / n), 1.0)


@formula("guarantee", VC_CLASS, "Vapnik 1998; Anthony and Shawe-Taylor 1993")
def vc_relative_upper(errors: int, n: int, delta: float, vc_dim: int) -> float:
    """The VC bound on relative deviation, which is the tighter one at a small training error."""
    if vc_dim >= n:
        return 1.0
    rate, width = errors / n, 4 * vc_budget(n, delta, vc_dim) / n
    return min(rate + width / 2 * (1 + math.sqrt(1 + 4 * rate / width)), 1.0)


@formula(
    "guarantee",
    VC_CLASS + " n_ghost does not depend on the errors.",
    "Leboeuf, LeBlanc and Marchand 2021, Theorem 5",
)
def vc_hypergeometric_upper(
    errors: int, n: int, delta: float, vc_dim: int, n_ghost: int | None = None
) -> float:
    """The tightest VC bound here. The ghost sample has 4n rows unless `n_ghost` says otherwise."""
    if errors == n:
        return 1.0
    ghost = n_ghost or 4 * n
    log_delta = math.log(delta) - math.log(4) - log_sauer_shelah(n + ghost, vc_dim)
    return max(1, most_hidden_errors(errors, n, ghost, log_delta)) / ghost


@formula(
    "heuristic",
    "That a tree's number of splits is its VC dimension, which it does not bound.",
    "Miao and Liao, section 3.1",
)
def tree_vc_score(errors: int, n: int, delta: float, n_nodes: int) -> float:
    """The classic score for a tree's size: the VC bound with the splits as the dimension."""
    return vc_upper(errors, n, delta, n_nodes)
