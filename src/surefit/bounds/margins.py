"""Bounds from the margin, and from the radius of the smallest sphere around the rows."""

import math
from collections.abc import Sequence

import numpy as np

from surefit.bounds._catalogue import MATRIX, NOT_NEGATIVE, Domain, each, formula
from surefit.bounds._tails import invert_kl, log_sauer_shelah, most_hidden_errors
from surefit.bounds.vc import vc_relative_upper
from surefit.numerics.arrays import Floats
from surefit.numerics.errors import InputError
from surefit.numerics.parameters import require

_FIXED_RULE = "The kernel, C and any scaling were fixed beforehand, and the solution is unique."
_FIXED_KERNEL = "The rows are independent draws. The kernel and any scaling were fixed beforehand."
_RANKS_ONLY = "Nothing that would make it a theorem: it only ranks models."


def _squared_ratio(radius: float, half_margin: float) -> float:
    return (radius / half_margin) * (radius / half_margin)  # may be infinite, unlike ** 2


@formula(
    "transductive",
    "The points lie in a ball of this radius.",
    "Hush and Scovel 2001",
    n_points=Domain("a whole number, 2 or more", lambda v: 2 <= v < math.inf, whole=True),
)
def simplex_half_margin(n_points: int, radius: float) -> float:
    """The widest half-margin with which so many points can be shattered: a regular simplex's."""
    if n_points % 2 == 0:
        return radius / math.sqrt(n_points - 1)
    return radius * n_points / ((n_points - 1) * math.sqrt(n_points + 1))


@formula(
    "transductive",
    "The sphere and the margin hold on the training rows and on every row to be predicted.",
    "Vapnik 1998, Theorem 8.4",
)
def margin_vc_dim(radius: float, half_margin: float, dim: float) -> float:
    """The most points in a sphere that hyperplanes can shatter while keeping a margin."""
    ratio = min(_squared_ratio(radius, half_margin), dim)
    return math.ceil(ratio) + 1 if ratio < math.inf else math.inf


@formula(
    "transductive",
    "The rows were split at random. The radius and the half-margin hold on both parts.",
    "Vapnik 1998, with a hypergeometric tail",
)
def transductive_margin_upper(
    errors: int, n: int, n_working: int, delta: float, radius: float, half_margin: float, dim: float
) -> float:
    """The bound on the error rate among `n_working` rows that were supplied in advance."""
    h = min(margin_vc_dim(radius, half_margin, dim), n + n_working)
    log_delta = math.log(delta / (h * (h + 1))) - log_sauer_shelah(n + n_working, h)
    return most_hidden_errors(errors, n, n_working, log_delta) / n_working


@formula("heuristic", "That the training rows' margin holds on new rows.", "Mount 2015, Appendix A")
def margin_vc_score(
    errors: int, n: int, delta: float, radius: float, half_margin: float, dim: float
) -> float:
    """The textbook margin bound; `errors` counts the rows inside the margin. It is no theorem."""
    return vc_relative_upper(errors, n, delta, margin_vc_dim(radius, half_margin, dim))


@formula("expectation", _FIXED_RULE, "Cortes and Vapnik 1995")
def support_vector_bound(n_support: int, n: int) -> float:
    """The share of support vectors, whose mean bounds the mean error with one row fewer."""
    return n_support / n


@formula("expectation", _FIXED_RULE + " The margin is hard.", "Vapnik and Chapelle 2000")
def radius_margin_bound(radius: float, half_margin: float, n: int) -> float:
    """4 R^2 |w|^2 / n, for an SVM with a bias. Without a bias, a quarter of it will do."""
    return 4 * _squared_ratio(radius, half_margin) / n


@formula("heuristic", _RANKS_ONLY, "Miao and Liao, Theorem 3.1")
def radius_margin_score(radius: float, half_margin: float, n: int) -> float:
    """R^2 |w|^2 / n, on any SVM."""
    return _squared_ratio(radius, half_margin) / n


@formula("heuristic", _RANKS_ONLY, "Miao and Liao")
def soft_margin_score(radius: float, half_margin: float, slacks: Sequence[float]) -> float:
    """(D^2 + (sum of slacks)^2) / (M^2 n), for the diameter D and the full margin M."""
    return _squared_ratio(math.hypot(radius, sum(slacks) / 2), half_margin) / len(slacks)


@formula("heuristic", _RANKS_ONLY, "After Shawe-Taylor and Cristianini")
def slack_margin_score(radius: float, half_margin: float, slacks: Sequence[float]) -> float:
    """(R^2 |w|^2 + sum of squared slacks) / n."""
    return (_squared_ratio(radius, half_margin) + float(np.square(slacks).sum())) / len(slacks)


@formula("expectation", _FIXED_RULE + " Some alpha lies strictly inside its box.", "Joachims 2000")
def xi_alpha_bound(alphas: Sequence[float], slacks: Sequence[float], kernel_range: float) -> float:
    """The share of rows with 2 alpha (max K - min K) + slack >= 1."""
    return float(np.mean(2 * kernel_range * np.array(alphas) + slacks >= 1))


@formula(
    "guarantee",
    _FIXED_KERNEL,
    "Koltchinskii and Panchenko 2002; Bartlett and Mendelson 2002",
    margins=each(Domain("from -1 to 1", lambda v: abs(v) <= 1 + 1e-9)),
)
def rademacher_margin_upper(margins: Sequence[float], delta: float) -> float:
    """The bound for any SVM, from its margins y f(x) / sqrt((|w|^2 + b^2)(K(x, x) + 1))."""
    n, best, j = len(margins), 1.0, 0
    while 2 * (scale := 2 ** (j / 4)) < math.sqrt(n):
        ramp = float(np.clip(1 - scale * np.array(margins), 0, 1).mean())
        confidence = math.sqrt((math.log((j + 1) * (j + 2)) - math.log(delta)) / (2 * n))
        best, j = min(best, ramp + 2 * scale / math.sqrt(n) + confidence), j + 1
    return best


@formula(
    "guarantee",
    "The rows are independent draws, and played no part in the prior.",
    "Seeger 2002; Maurer 2004",
)
def pac_bayes_upper(gibbs_error: float, kl_divergence: float, n: int, delta: float) -> float:
    """The bound for a randomised classifier. Its majority vote gets twice the value."""
    return invert_kl(
        gibbs_error, (kl_divergence + math.log(2 * math.sqrt(n)) - math.log(delta)) / n
    )


@formula(
    "heuristic", "x is uniform on [-1, 1] and y = sign x.", "Mount 2015, Appendix A", C=NOT_NEGATIVE
)
def mount_soft_margin_score(n: int, C: float) -> float:
    """1/w + (1 + w^2)/n at the soft-margin optimum w = (C n / 2)^(1/3)."""
    require(C * n >= 2, "C", C, "at least 2/n")
    w = (C * n / 2) ** (1 / 3)
    return 1 / w + (1 + w * w) / n


@formula(
    "transductive",
    "The sphere is around these points, and says nothing of others.",
    "Miao and Liao, section 3.2",
    kernel_matrix=MATRIX,
)
def enclosing_sphere(kernel_matrix: Floats) -> float:
    """The radius of the smallest sphere around the points in feature space. It never errs low."""
    from scipy.optimize import nnls  # slow to import, and seldom needed

    K, n = kernel_matrix, len(kernel_matrix)
    if (
        K.shape != (n, n)
        or not np.allclose(K, K.T)
        or np.linalg.eigvalsh(K)[0] < -1e-8 * np.abs(K).sum()
    ):
        raise InputError("kernel_matrix must be square, symmetric and positive semi-definite.")
    K = K - K.mean(axis=0) - K.mean(axis=1)[:, None] + K.mean()
    scale = float(K.diagonal().max())
    if scale <= 0:
        return 0.0
    # A heavy penalty stands in for sum(mix) = 1, which makes this a non-negative least squares.
    penalty = 1e4
    lower = np.linalg.cholesky(K / scale + penalty + 1e-7 * np.eye(n))
    target = np.linalg.solve(lower, K.diagonal() / (2 * scale) + penalty)
    mix = nnls(lower.T, target, maxiter=100 * n)[0]
    mix /= mix.sum()
    return math.sqrt(float((K.diagonal() - 2 * K @ mix).max() + mix @ K @ mix))
