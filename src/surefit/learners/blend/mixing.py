"""Weights of at least 0 for the blend's parts, from their left-out outputs."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from surefit.learners.blend.problem import Problem
from surefit.numerics.arrays import Array, Floats

# The prior: each part's share, how far it may stray from that, and how far their sum may from 1.
_SHARES = {"kernel": 1.0, "trees": 1.0, "words": 0.5, "linear": 0.0, "smooth": 0.0}
_STRAY, _SUM_STRAY, _BIAS_STRAY = 0.1, 0.1, 1.0
_LEAST_WEIGHT = 0.03


class Mix(NamedTuple):
    weights: dict[str, float]  # of the parts that earned one
    bias: Floats
    left_out: Floats  # with the bias


def mix(problem: Problem, parts: Mapping[str, Array]) -> Mix:
    """Newton's method. The part with the least weight is dropped until all have enough."""
    names, probe, objective = list(parts), problem.probe, problem.objective
    # The kernel is blind to monotone columns, so there it has to earn all of its weight.
    blind = {"kernel": 0.0} if any(problem.directions.values()) else {}
    shares = np.array([(_SHARES | blind)[name] for name in names])
    weights = prior = (
        shares / shares.sum() if shares.any() else np.full(len(names), 1 / max(len(names), 1))
    )
    outputs = np.array([parts[name] for name in names], float).reshape(-1, *probe.targets.shape)
    precision = np.eye(len(names)) / _STRAY**2 + 1 / _SUM_STRAY**2
    kept, bias = np.ones(len(names), bool), np.zeros(len(problem.start))
    guesses = (problem.start + each for each in (*outputs, np.tensordot(prior, outputs, 1)))
    noise = min(objective.dispersion(each, probe.targets, probe.weights) for each in guesses)
    counts = probe.weights / noise

    def mixed(weights: Floats) -> Floats:
        return np.tensordot(weights, outputs, 1) + bias

    def cost(weights: Floats) -> float:
        straying = (weights - prior) @ precision @ (weights - prior) / 2
        return float(problem.losses(mixed(weights)).sum() / noise + straying)

    for _ in range(30):
        g, h = objective.derivatives(problem.start + mixed(weights), probe.targets)
        own = outputs[kept]
        if len(bias) > 1:  # adding to every logit changes nothing, so only contrasts have curvature
            h = np.maximum(g + probe.targets, 0)
            own = own - (own * h).sum(axis=2, keepdims=True)
        flat = own.reshape(len(own), g.size)
        gradient = flat @ (g * counts[:, None]).ravel() + (precision @ (weights - prior))[kept]
        curvature = flat * (h * counts[:, None]).ravel() @ flat.T + precision[np.ix_(kept, kept)]
        step, before = np.zeros(len(names)), cost(weights)
        step[kept] = -np.linalg.lstsq(curvature, gradient)[0] if kept.any() else 0
        while np.abs(step).max(initial=0) > 1e-4 and cost(weights + step) > before:
            step /= 2
        weights = weights + step
        if len(bias) == 1:
            g, h = objective.derivatives(problem.start + mixed(weights), probe.targets)
            bias = bias - np.clip(
                (counts @ g + bias / _BIAS_STRAY**2) / (counts @ h + 1 / _BIAS_STRAY**2), -1, 1
            )
        if np.abs(step).max(initial=0) < 3e-3:
            if not kept.any() or weights[kept].min() >= _LEAST_WEIGHT:
                break
            weakest = np.where(kept, weights, np.inf).argmin()
            kept[weakest], weights[weakest] = False, 0.0
    weights = np.maximum(weights, 0)
    earned = {name: weight for name, weight in zip(names, weights.tolist(), strict=True) if weight}
    return Mix(earned, bias, mixed(weights))
