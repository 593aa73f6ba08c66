"""How many rows each bound needs."""

import math
from functools import cache

import scipy

from surefit.bounds._catalogue import COUNT, Domain, formula
from surefit.bounds._tails import binomial_cdf, kl, least_whole
from surefit.bounds.countable import FINITE_CLASS, NO_ERRORS
from surefit.bounds.holdout import FRESH_ROWS
from surefit.bounds.vc import VC_CLASS, vc_budget
from surefit.numerics.parameters import require

_EXACT_POWER = "The exact power of the binomial test"
_MOST_ROWS = 10**11


@formula("guarantee", FRESH_ROWS, "Hoeffding 1963")
def hoeffding_sample_size(epsilon: float, delta: float) -> int:
    """The test rows that keep the error within epsilon of the observed rate."""
    return math.ceil(-math.log(delta) / (2 * epsilon**2))


@formula("guarantee", FRESH_ROWS + NO_ERRORS, "Clopper and Pearson 1934")
def zero_error_sample_size(epsilon: float, delta: float) -> int:
    """The test rows that prove an error of at most epsilon, if none of them is missed."""
    return math.ceil(math.log(delta) / math.log1p(-epsilon))


@formula("guarantee", FINITE_CLASS, "Hoeffding 1963, with a union bound")
def finite_class_sample_size(epsilon: float, delta: float, n_hypotheses: int) -> int:
    """The training rows that keep each model's error within epsilon of its training error."""
    return math.ceil((math.log(n_hypotheses) - math.log(delta)) / (2 * epsilon**2))


@formula("guarantee", FINITE_CLASS + NO_ERRORS, "Blumer et al. 1987")
def finite_realizable_sample_size(epsilon: float, delta: float, n_hypotheses: int) -> int:
    """The training rows after which any model that fits them all has an error below epsilon."""
    return math.ceil((math.log(n_hypotheses) - math.log(delta)) / epsilon)


@formula("guarantee", VC_CLASS, "Vapnik 1998", vc_dim=COUNT)
def vc_sample_size(epsilon: float, delta: float, vc_dim: int) -> int:
    """The training rows that keep each model's error within epsilon of its training error."""
    return least_whole(lambda n: vc_budget(n, delta, vc_dim) <= n * epsilon**2, vc_dim + 1)


@formula("guarantee", VC_CLASS + NO_ERRORS, "Blumer et al. 1989", vc_dim=COUNT)
def blumer_sample_size(epsilon: float, delta: float, vc_dim: int) -> int:
    """The training rows after which any model that fits them all has an error below epsilon."""
    return math.ceil((4 * (1 - math.log2(delta)) + 8 * vc_dim * math.log2(13 / epsilon)) / epsilon)


@formula(
    "guarantee",
    "The class's VC dimension is at least vc_dim. This is a lower bound: necessary, never enough.",
    "Ehrenfeucht et al. 1989",
    epsilon=Domain("above 0 and at most 1/8", lambda v: 0 < v <= 1 / 8),
    delta=Domain("above 0 and at most 1/4", lambda v: 0 < v <= 1 / 4),
    vc_dim=Domain("a whole number, 2 or more", lambda v: 2 <= v < math.inf, whole=True),
)
def ehrenfeucht_sample_size(epsilon: float, delta: float, vc_dim: int) -> int:
    """The training rows below which every learner fails on some noise-free problem."""
    return math.ceil(max((vc_dim - 1) / (32 * epsilon), -(1 - epsilon) / epsilon * math.log(delta)))


@formula(
    "heuristic",
    "That the labellings of the training rows were fixed beforehand, which they are not.",
    "Mount 2015, equation 22",
    vc_dim=COUNT,
)
def mount_sample_size(epsilon: float, delta: float, vc_dim: int) -> int:
    """The VC sample size without the symmetrisation step."""
    return least_whole(lambda n: 2 * n * epsilon**2 >= vc_dim * math.log1p(n) - math.log(delta), 1)


def most_errors(n: int, epsilon: float, delta: float) -> int:
    """The most mistakes in n rows that still prove epsilon; -1 if even none would not."""
    z = float(scipy.special.ndtri(delta))
    guess = (
        n * epsilon
        + z * math.sqrt(n * epsilon * (1 - epsilon))
        + (z * z - 1) * (1 - 2 * epsilon) / 6
    )
    errors = min(max(int(guess), -1), n)
    while binomial_cdf(errors, n, epsilon) > delta:
        errors -= 1
    while binomial_cdf(errors + 1, n, epsilon) <= delta:
        errors += 1
    return errors


def _scan(epsilon: float, delta: float, true_error: float, power: float, stable: bool) -> int:
    """The first n with the power, or one past the last n without it.

    Power is a saw-tooth in n, so bisection would be wrong. But a whole range of n can be ruled out
    at once: power rises with the mistakes allowed and, for as many, falls with n.
    """
    require(true_error < epsilon, "true_error", true_error, f"below epsilon = {epsilon}")
    if true_error == 0:
        return zero_error_sample_size(epsilon, delta)
    middle = (epsilon + true_error) / 2
    rates = kl(middle, epsilon) / -math.log(delta), kl(middle, true_error) / -math.log1p(-power)
    require(min(rates) * _MOST_ROWS > 1, "true_error", true_error, "further below epsilon")
    allowed = cache(lambda n: most_errors(n, epsilon, delta))
    ranges = [(1, math.ceil(1 / min(rates)))]  # from there on, Chernoff's bound ensures the power
    while ranges:
        low, high = ranges.pop()
        if stable and binomial_cdf(allowed(low), high, true_error) >= power:
            continue
        if not stable and binomial_cdf(allowed(high), low, true_error) < power:
            continue
        if low == high:
            return low + 1 if stable else low
        halves = [(low, (low + high) // 2), ((low + high) // 2 + 1, high)]
        ranges += halves if stable else halves[::-1]
    return 1


@formula("guarantee", FRESH_ROWS, _EXACT_POWER)
def holdout_sample_size(epsilon: float, delta: float, true_error: float, power: float) -> int:
    """The fewest test rows that prove epsilon with this chance. A few more may lose it again."""
    return _scan(epsilon, delta, true_error, power, stable=False)


@formula("guarantee", FRESH_ROWS, _EXACT_POWER)
def holdout_stable_sample_size(
    epsilon: float, delta: float, true_error: float, power: float
) -> int:
    """The test rows from which on epsilon is proved with this chance or better."""
    return _scan(epsilon, delta, true_error, power, stable=True)
