"""From a problem to the blend's terms: fit each part, and mix them."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TypedDict

import numpy as np

from surefit.data.dataset import Dataset, Feature
from surefit.learners.blend.cross_fitting import cross_fitted, is_wide
from surefit.learners.blend.kernel import KernelSearch, as_part
from surefit.learners.blend.linear import linear_term
from surefit.learners.blend.mixing import Mix, mix
from surefit.learners.blend.problem import Part, Problem
from surefit.learners.blend.terms import LastColumns, Mixture
from surefit.learners.blend.trees import boosted_trees
from surefit.learners.boosting.objectives import CrossEntropy
from surefit.learners.span.texts import TextScores, score_texts
from surefit.model.terms import Constant, Term
from surefit.numerics.arrays import Floats
from surefit.numerics.threads import Mapper, side_by_side


class Ingredient(TypedDict):
    part: str
    weight: float
    size: int
    left_out_loss: float


@dataclass(frozen=True)
class Blend:
    terms: tuple[Term, ...]
    left_out: Floats  # their sum, for the probe rows
    shares: Floats  # of the columns
    ingredients: list[Ingredient]


def train(problem: Problem, run: Mapper) -> Blend:
    width, (targets, loss, _) = problem.table.shape[1], problem.least_squares
    texts, parts = None, dict[str, Part]()
    if problem.table.texts:
        own = problem.table.take(problem.rows)
        texts = score_texts(own, problem.sample.weights, problem.sample.groups, targets, loss)
    if texts:
        words, scores = texts
        problem = _with_scores(problem, own, words, scores)
        shares = problem.spread(np.ones(1), [width])
        direct = LastColumns(scores.shape[1])
        parts["words"] = as_part(
            problem, direct, scores[problem.first :], shares, len(words.weights)
        )
    fit = partial(fit_parts, run=run)
    parts |= cross_fitted(problem, fit) if is_wide(problem) else fit(problem)
    found = _simplest(problem, parts)
    terms: list[Term] = [Constant(problem.start + found.bias)]
    shares = np.zeros(problem.table.shape[1])
    for name, weight in found.weights.items():
        shares += weight * parts[name].left_out.std(axis=0).mean() * parts[name].shares
    if found.weights:
        chosen = tuple(parts[name].term for name in found.weights)
        terms.append(Mixture(chosen, np.array(list(found.weights.values()))))
    if texts:
        shares = shares[:width] + shares[width:].sum() * words.shares
        directions = np.hstack([words.directions, np.eye(scores.shape[1])])
        own_mix = np.array([0.0, 1.0])
        terms[1:] = (
            replace(words, directions=directions, kernel=t, mix=own_mix) for t in terms[1:]
        )
    ingredients = [
        Ingredient(
            part=name,
            weight=found.weights.get(name, 0.0),
            size=part.size,
            left_out_loss=float(problem.losses(part.left_out).sum() / problem.probe.weights.sum()),
        )
        for name, part in parts.items()
    ]
    shares /= shares.sum() or 1.0
    return Blend(tuple(terms), problem.start + found.left_out, shares, ingredients)


def fit_parts(problem: Problem, run: Mapper) -> dict[str, Part]:
    """Those that the columns allow."""
    [search] = side_by_side(run, lambda: KernelSearch.begun(problem, run))
    pilot = search.pilot if search else np.zeros_like(problem.probe.targets)
    weights = search.weights if search else np.zeros(problem.table.shape[1])

    def kernels() -> dict[str, Part | None]:
        if not search:
            return {}
        search.grow()
        return {"kernel": (kernel := search.best()), "smooth": search.smooth(kernel)}

    def others() -> dict[str, Part | None]:
        trees = boosted_trees(problem, weights, pilot, run)
        return {"trees": trees, "linear": linear_term(problem, weights, run)}

    first, second = side_by_side(run, kernels, others)
    return {name: part for name, part in (first | second).items() if part}


def _simplest(problem: Problem, parts: dict[str, Part]) -> Mix:
    """The linear term alone, if it loses nothing to the mix."""
    whole = mix(problem, {name: part.left_out for name, part in parts.items()})
    if "linear" not in parts or "words" in parts:
        return whole
    alone = mix(problem, {"linear": parts["linear"].left_out})
    return min(alone, whole, key=lambda each: problem.losses(each.left_out).sum())


def _with_scores(problem: Problem, table: Dataset, words: TextScores, scores: Floats) -> Problem:
    """The leading directions of the texts' left-out scores, and then the scores, as columns."""
    leading, width = scores @ words.directions, table.shape[1]
    values = np.column_stack([table.values, leading, scores])
    features = (*table.features, *[Feature("text")] * (values.shape[1] - width))
    directions = {k: d for k, d in problem.directions.items() if k not in table.texts}
    if directions or not isinstance(problem.objective, CrossEntropy):  # else the scores say it all
        directions |= dict.fromkeys(range(width, width + leading.shape[1]), 0)
    wider = Dataset(values, features)
    return replace(problem, table=wider, rows=np.arange(len(values)), directions=directions)
