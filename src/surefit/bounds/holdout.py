"""Bounds for fixed classifiers, scored on rows that played no part in building them."""

import math
from collections.abc import Sequence

import numpy as np
import scipy

from surefit.bounds._catalogue import NOT_NEGATIVE, formula
from surefit.bounds._tails import binomial_cdf, invert_binomial, invert_kl, last_true
from surefit.numerics.arrays import Floats
from surefit.numerics.errors import InputError

FRESH_ROWS = "The rows are independent draws from one source, and played no part in the model."
_FRESH_GROUPS = "The groups are independent draws from one source, and were held out whole."
_FOLDS = "The rows are independent draws, folds ignore the labels, and all tuning is inside a fold."
_CLOPPER_PEARSON = "Clopper and Pearson 1934; Langford 2005"
_HOEFFDING = "Hoeffding 1963"


def hoeffding(rate: float, log_inverse_delta: float, n: int) -> float:
    return min(rate + math.sqrt(log_inverse_delta / (2 * n)), 1.0)


def _mean_rate(errors: Sequence[int], sizes: Sequence[int]) -> float:
    return float(np.mean(np.divide(errors, sizes)))


@formula("guarantee", FRESH_ROWS, _CLOPPER_PEARSON)
def binomial_upper(errors: int, n: int, delta: float) -> float:
    """The exact bound on the error, from the mistakes on n held-out rows."""
    return invert_binomial(errors, n, math.log(delta))


@formula("guarantee", FRESH_ROWS, _CLOPPER_PEARSON)
def binomial_lower(errors: int, n: int, delta: float) -> float:
    """The exact lower bound on the error. A two-sided interval spends delta/2 on each end."""
    if errors == 0:
        return 0.0
    # 1 - binomial_upper would lose a small result's digits.
    return last_true(lambda p: scipy.special.betainc(errors, n - errors + 1, p) <= delta, 0, 1) * (
        1 - 1e-14
    )


@formula("guarantee", FRESH_ROWS, f"{_HOEFFDING}, Theorem 1", errors=NOT_NEGATIVE)
def kl_upper(errors: float, n: int, delta: float) -> float:
    """The bound on the mean of any losses between 0 and 1; `errors` is their sum."""
    return invert_kl(errors / n, -math.log(delta) / n)


@formula("guarantee", FRESH_ROWS, _HOEFFDING, errors=NOT_NEGATIVE)
def hoeffding_upper(errors: float, n: int, delta: float) -> float:
    """The textbook bound: the observed rate plus sqrt(ln(1/delta) / 2n)."""
    return hoeffding(errors / n, -math.log(delta), n)


@formula("guarantee", FRESH_ROWS, _CLOPPER_PEARSON)
def per_class_upper(class_errors: list[int], class_sizes: list[int], delta: float) -> Floats:
    """A bound on each class's miss rate, all true at once."""
    log_delta = math.log(delta) - math.log(len(class_sizes))
    counts = zip(class_errors, class_sizes, strict=True)
    return np.array([invert_binomial(errors, n, log_delta) for errors, n in counts])


def _worst_mixture(losses: Floats, largest_shares: Floats) -> float:
    """The largest mean loss over shares that sum to 1 and keep below their limits."""
    order = np.argsort(-losses)
    filled = np.minimum(np.cumsum(largest_shares[order]), 1.0)
    return float(np.diff(filled, prepend=0.0) @ losses[order] + (1 - filled[-1]) * losses.max())


@formula(
    "guarantee",
    "The rows are independent draws, split by their labels alone, and no class is absent.",
    "A union of exact binomial bounds",
)
def stratified_upper(
    class_errors: list[int], class_sizes: list[int], class_totals: list[int], delta: float
) -> float:
    """The bound on the error after a stratified split; `class_totals` counts both of its sides."""
    misses = per_class_upper(class_errors, class_sizes, delta / 2)
    shares = per_class_upper(class_totals, [sum(class_totals)] * len(class_totals), delta / 2)
    return min(_worst_mixture(misses, shares), 1.0)


@formula("guarantee", _FRESH_GROUPS, f"{_HOEFFDING}, Theorem 1")
def group_kl_upper(group_errors: list[int], group_sizes: list[int], delta: float) -> float:
    """The bound on the expected error rate of a new group, whose rows may depend on each other."""
    return invert_kl(_mean_rate(group_errors, group_sizes), -math.log(delta) / len(group_sizes))


@formula("guarantee", _FRESH_GROUPS, _HOEFFDING)
def group_hoeffding_upper(group_errors: list[int], group_sizes: list[int], delta: float) -> float:
    """A simpler and looser form of `group_kl_upper`."""
    return hoeffding(_mean_rate(group_errors, group_sizes), -math.log(delta), len(group_sizes))


@formula("guarantee", _FOLDS, "Blum, Kalai and Langford 1999")
def kfold_upper(fold_errors: list[int], fold_sizes: list[int], delta: float) -> float:
    """The bound for picking one fold's model at random at each prediction; not for a refit."""
    return hoeffding(_mean_rate(fold_errors, fold_sizes), -math.log(delta), min(fold_sizes))


@formula("guarantee", _FOLDS, "Jensen's inequality and Maurer 2004")
def kfold_kl_upper(fold_errors: list[int], fold_sizes: list[int], delta: float) -> float:
    """Like `kfold_upper`, and tighter at a low error."""
    budget = math.log(2 * math.sqrt(max(fold_sizes))) - math.log(delta)
    return invert_kl(_mean_rate(fold_errors, fold_sizes), budget / min(fold_sizes))


@formula("guarantee", FRESH_ROWS, "McNemar 1947")
def mcnemar_p_value(only_a_wrong: int, only_b_wrong: int) -> float:
    """The exact two-sided p-value for two fitted models being equally accurate."""
    return min(
        2 * binomial_cdf(min(only_a_wrong, only_b_wrong), only_a_wrong + only_b_wrong, 0.5), 1.0
    )


@formula("guarantee", FRESH_ROWS, "A union of two exact binomial bounds")
def paired_difference_upper(only_a_wrong: int, only_b_wrong: int, n: int, delta: float) -> float:
    """The bound on model A's error minus model B's. If it is negative, A is better."""
    if only_a_wrong + only_b_wrong > n:
        raise InputError("only_a_wrong and only_b_wrong must add up to at most n.")
    return binomial_upper(only_a_wrong, n, delta / 2) - binomial_lower(only_b_wrong, n, delta / 2)
