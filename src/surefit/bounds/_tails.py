"""Inverses of tail probabilities. They take ln(delta), since delta itself may underflow."""

import math
from collections.abc import Callable

import numpy as np
import scipy

from surefit.numerics.arrays import Floats


def last_true(holds: Callable[[float], bool], low: float, high: float) -> float:
    """Where `holds` turns false between low and high. Returns the bracket's upper end."""
    while high - low > 1e-14 * high:
        middle = (low + high) / 2
        if not low < middle < high:
            break
        low, high = (middle, high) if holds(middle) else (low, middle)
    return high


def kl(rate: float, p: float) -> float:
    """The divergence between two coins."""
    if p >= 1 or p <= 0:
        return 0.0 if rate == p else math.inf
    heads = rate * math.log(rate / p) if rate > 0 else 0.0
    tails = (1 - rate) * (math.log1p(-rate) - math.log1p(-p)) if rate < 1 else 0.0
    return heads + tails


def invert_kl(rate: float, budget: float) -> float:
    """The largest p with kl(rate, p) <= budget."""
    return last_true(lambda p: kl(rate, p) <= budget, rate, 1.0)


def least_whole(holds: Callable[[int], bool], low: int) -> int:
    """The least whole number from `low` on that holds, given that all later ones do too."""
    high = max(low, 1)
    while not holds(high):
        low, high = high + 1, 2 * high
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if holds(middle) else (middle + 1, high)
    return high


def log_choose(n: float, k: float) -> float:
    return -math.log1p(n) - float(scipy.special.betaln(n - k + 1, k + 1))


def log_binomial_pmf(k: int, n: int, p: float) -> float:
    return log_choose(n, k) + float(scipy.special.xlogy(k, p) + scipy.special.xlog1py(n - k, -p))


def binomial_cdf(k: int, n: int, p: float) -> float:
    return 0.0 if k < 0 else 1.0 if k >= n else float(scipy.special.betaincc(k + 1, n - k, p))


def _log_tail_over_top(top: int, bottom: int, ratio: Callable[[Floats], Floats]) -> float:
    """ln of (t[top] + ... + t[bottom]) / t[top], where ratio(j) = t[j - 1] / t[j]."""
    total, term, size = 1.0, 1.0, 64
    while top > bottom and term > 1e-20 * total:
        terms = term * np.cumprod(ratio(np.arange(top, max(top - size, bottom), -1.0)))
        total, term, top, size = total + terms.sum(), terms[-1], top - len(terms), 2 * size
    return math.log(total)


def log_binomial_cdf(k: int, n: int, p: float) -> float:
    if (cdf := binomial_cdf(k, n, p)) > 1e-250:
        return math.log(cdf)
    odds = (1 - p) / p
    return log_binomial_pmf(k, n, p) + _log_tail_over_top(k, 0, lambda j: odds * j / (n - j + 1))


def invert_binomial(errors: int, n: int, log_delta: float) -> float:
    """The largest p at which `errors` mistakes or fewer in n rows have a chance of delta."""
    if errors >= n:
        return 1.0
    if errors == 0:
        return -math.expm1(log_delta / n)
    chernoff = invert_kl(errors / n, -log_delta / n)
    return last_true(lambda p: log_binomial_cdf(errors, n, p) >= log_delta, 0.0, chernoff)


def log_sauer_shelah(n: int, vc_dim: float) -> float:
    if 2 * vc_dim >= n:  # at most ln 2 too large, and any bound that uses it is vacuous by now
        return n * math.log(2)
    return log_choose(n, vc_dim) + _log_tail_over_top(int(vc_dim), 0, lambda j: j / (n - j + 1))


def most_hidden_errors(errors: int, n: int, n_hidden: int, log_delta: float) -> int:
    """The most mistakes on the hidden rows that leave `errors` on the others a chance above delta.

    All n + n_hidden rows are split at random, so the chance is hypergeometric.
    """
    rows = n + n_hidden

    def too_unlikely(total: int) -> bool:
        if total > n_hidden + errors:
            return True
        if errors > total * n / rows + 1:  # above the median
            return False
        log_top = log_choose(total, errors) + log_choose(rows - total, n - errors)
        log_rest = _log_tail_over_top(
            errors,
            max(0, total - n_hidden),
            lambda j: j * (n_hidden - total + j) / ((total - j + 1) * (n - j + 1)),
        )
        return log_top + log_rest - log_choose(rows, n) <= log_delta

    return least_whole(too_unlikely, errors + 1) - 1 - errors
