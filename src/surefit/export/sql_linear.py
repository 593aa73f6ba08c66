"""A linear SVM's probabilities in SQL, as `svm/machine.py` and `svm/probabilities.py` find them."""

from itertools import combinations, permutations

import numpy as np

from surefit.export.sql_steps import Steps, case, clipped, flag, largest, real, total
from surefit.learners.svm.machine import SupportVectors
from surefit.learners.svm.predictor import Duels
from surefit.numerics.arrays import Floats


def chances(
    steps: Steps, duels: Duels, machine: SupportVectors, inputs: dict[int, str]
) -> list[str]:
    """The names of the columns that hold them."""
    assert machine.normals is not None
    classes = range(len(machine.class_sizes))
    pairs, limit = list(combinations(classes, 2)), 16 if len(classes) > 2 else 700
    sums = zip(pairs, machine.normals, machine.biases, strict=True)
    values = steps.let(
        {f"v{i}_{j}": _sum(w, b, inputs) for (i, j), w, b in sums}, drop=steps.cells()
    )
    slopes = dict(zip(pairs, duels.calibration.slopes, strict=True))

    def value(i: int, j: int) -> str:
        """Positive if i beats j."""
        return f"v{j}_{i}" if j < i else f"(-v{i}_{j})"

    def wins(i: int, j: int) -> str:
        log_odds = clipped(f"{real(slopes[min(i, j), max(i, j)])} * {value(j, i)}", -limit, limit)
        return f"1 / (1 + EXP({log_odds}))"

    if len(classes) == 2:
        return steps.let({"p0": wins(0, 1), "p1": wins(1, 0)}, drop=values)
    votes = {}
    for i in classes:
        rivals = [j for j in classes if j != i]
        won = total(flag(f"{value(i, j)} {'>' if j < i else '>='} 0") for j in rivals)
        strength = total(value(i, j) for j in rivals)
        extra = "" if duels.first_wins_ties else f" + {strength} / (3 * (ABS({strength}) + 1))"
        votes[f"votes{i}"] = won + extra
    duel_chances = {f"w{i}_{j}": wins(i, j) for i, j in permutations(classes, 2)}
    steps.let(votes | duel_chances, drop=values)
    steps.let({"winner": largest(dict(enumerate(votes)))}, drop=votes)
    return _agreeing(steps, _coupled(steps, classes, list(duel_chances)))


def _sum(weights: Floats, bias: float, inputs: dict[int, str]) -> str:
    terms = (f"{real(weights[k])} * {inputs[k]}" for k in np.flatnonzero(weights).tolist())
    return total([*terms, real(bias)], "\n      + ")


def _coupled(steps: Steps, classes: range, wins: list[str]) -> list[str]:
    """Gauss and Jordan's elimination, with a step for each pivot."""
    size = len(classes)
    system = {f"a{i}_{j}": f"1 - w{i}_{j} * w{j}_{i}" for i, j in permutations(classes, 2)}
    for i in classes:
        system[f"a{i}_{i}"] = total(["1", *(f"w{j}_{i} * w{j}_{i}" for j in classes if j != i)])
        system[f"a{i}_{size}"] = "1e0"
    steps.let(system, drop=wins)
    for k in classes:
        rest = {
            f"a{i}_{j}": f"t.a{i}_{j} - " * (i != k)
            + f"t.a{i}_{k} * " * (i != k)
            + f"t.a{k}_{j} / t.a{k}_{k}"
            for i in classes
            for j in range(k + 1, size + 1)
        }
        steps.let(rest, drop=(f"a{i}_{k}" for i in classes))
    ends = [f"a{i}_{size}" for i in classes]
    return steps.let({f"p{i}": clipped(a, 1e-12, np.inf) for i, a in enumerate(ends)}, drop=ends)


def _agreeing(steps: Steps, shares: list[str]) -> list[str]:
    steps.let({"own": case(((str(k), p) for k, p in enumerate(shares)), of="winner")})
    rivals = [flag(f"{p} >= own") for p in shares]
    mean = f"{total(f'{r} * {p}' for r, p in zip(rivals, shares, strict=True))} / {total(rivals)}"
    tip = case([(f"{total(rivals)} > 1", "1.000000001e0")], 1)
    steps.let({"even": mean, "tip": tip})
    steps.let(
        {
            p: case([(f"winner = {k}", "even * tip"), (f"t.{p} >= own", "even")], f"t.{p}")
            for k, p in enumerate(shares)
        },
        drop=["own", "even", "tip", "winner"],
    )
    return steps.let({p: f"t.{p} / {total(f't.{q}' for q in shares)}" for p in shares})
