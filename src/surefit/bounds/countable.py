"""Bounds from training rows, for classifiers that a short message describes."""

import math
from collections.abc import Sequence

import scipy

from surefit.bounds._catalogue import RATE, Domain, each, formula
from surefit.bounds._tails import invert_binomial, last_true, log_binomial_pmf, log_choose
from surefit.bounds.holdout import hoeffding
from surefit.numerics.parameters import require

FINITE_CLASS = "The rows are independent draws, and the list of models was fixed beforehand."
NO_ERRORS = " The model makes no mistake on them."
_WEIGHT = Domain("above 0 and at most 1", lambda v: 0 < v <= 1)


@formula("guarantee", FINITE_CLASS, "Hoeffding 1963, with a union bound")
def finite_class_upper(errors: int, n: int, delta: float, n_hypotheses: int) -> float:
    """The bound for whichever of so many models was picked."""
    return hoeffding(errors / n, math.log(n_hypotheses) - math.log(delta), n)


@formula("guarantee", FINITE_CLASS + NO_ERRORS, "Blumer et al. 1987")
def finite_realizable_upper(n: int, delta: float, n_hypotheses: int) -> float:
    """The bound for any one of so many models that fits every row."""
    return min((math.log(n_hypotheses) - math.log(delta)) / n, 1.0)


@formula(
    "guarantee",
    "The rows are independent draws. The models' priors were fixed beforehand and sum to at most "
    "1.",
    "Langford 2005",
    prior=_WEIGHT,
)
def occam_upper(errors: int, n: int, delta: float, prior: float) -> float:
    """The exact bound for a model of a given prior weight: 1/m for the best of m."""
    return invert_binomial(errors, n, math.log(delta) + math.log(prior))


@formula(
    "guarantee",
    "The rows are independent draws. A fixed rule rebuilds the model from the kept rows alone.",
    "Littlestone and Warmuth 1986; Langford 2005",
)
def compression_upper(errors: int, n: int, delta: float, n_kept: int) -> float:
    """The bound for a model rebuilt from a few rows; `errors` counts the other rows' mistakes."""
    require(errors <= n - n_kept, "errors", errors, "at most n - n_kept")
    return invert_binomial(errors, n - n_kept, math.log(delta / n) - log_choose(n, n_kept))


@formula(
    "guarantee",
    "The rows are independent draws. Dropping rows that were not kept changes nothing, and any "
    "new row that the model gets wrong would have changed which rows are kept.",
    "Campi and Garatti 2023, Theorem 4",
)
def stable_compression_upper(n_kept: int, n: int, delta: float) -> float:
    """The bound for a stable compression scheme, such as an exact SVM and its support vectors."""
    if n_kept == n:
        return 1.0

    def plausible(p: float) -> bool:  # the paper's sum, in closed form
        more_than_kept = float(scipy.special.betainc(n_kept + 1, n - n_kept, p))
        return math.log(delta * more_than_kept / (n * p)) <= log_binomial_pmf(n_kept, n, p)

    return last_true(plausible, n_kept / n, 1.0)


def tree_shape_nats(n_nodes: int, n_classes: int) -> float:
    """The length of a message with a tree's size, its shape and its leaves' classes."""
    log_catalan = log_choose(2 * n_nodes, n_nodes) - math.log(n_nodes + 1)
    return (
        math.log((n_nodes + 1) * (n_nodes + 2)) + log_catalan + (n_nodes + 1) * math.log(n_classes)
    )


@formula(
    "guarantee",
    "The rows are independent draws, and the candidate splits were fixed beforehand.",
    "Langford 2005, with a prefix code for trees",
)
def tree_occam_upper(
    errors: int, n: int, delta: float, n_nodes: int, n_splits: int, n_classes: int
) -> float:
    """The bound for a tree of `n_nodes` splits, each one of `n_splits` candidates."""
    nats = tree_shape_nats(n_nodes, n_classes) + n_nodes * math.log(n_splits)
    return invert_binomial(errors, n, math.log(delta) - nats)


@formula(
    "guarantee",
    "The rows are independent draws, and every threshold is the value of a training row.",
    "Littlestone and Warmuth 1986, with a prefix code for trees",
)
def tree_compression_upper(
    errors: int, n: int, delta: float, n_nodes: int, n_features: int, n_classes: int
) -> float:
    """The bound for a tree of `n_nodes` splits on numbers, however it was grown and pruned."""
    nats = tree_shape_nats(n_nodes, n_classes) + n_nodes * math.log(n_features * n)
    return invert_binomial(errors, n - n_nodes, math.log(delta) - nats)


@formula(
    "guarantee",
    "Each bound is a guarantee at delta times its class's weight, and the weights were fixed "
    "beforehand and sum to at most 1.",
    "Vapnik 1998",
    class_bounds=each(RATE),
)
def srm_select(class_bounds: Sequence[float]) -> int:
    """Structural risk minimisation: the index of the first class with the least bound."""
    return min(range(len(class_bounds)), key=class_bounds.__getitem__)
