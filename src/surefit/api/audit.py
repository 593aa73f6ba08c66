"""Runs the whole pipeline on many samples of a known population, and counts the broken promises."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone, is_regressor

from surefit.api.certified import CertifiedClassifier, CertifiedRegressor
from surefit.api.certified_model import MIN_ROWS
from surefit.bounds._tails import binomial_cdf
from surefit.data.dataset import Dataset, take_rows
from surefit.data.frames import as_labels, number, rows_and_labels
from surefit.data.labels import read_amounts
from surefit.data.pairing import paired
from surefit.learners.auto import AutoClassifier, AutoRegressor
from surefit.numerics import parameters
from surefit.numerics.arrays import Array, Floats, Indices
from surefit.numerics.errors import InputError, quietly
from surefit.numerics.formatting import as_text, exact_percent, percent
from surefit.numerics.progress import announce, listening
from surefit.numerics.results import Result
from surefit.risk.certificate import Certificate
from surefit.risk.goals import Goal, Request
from surefit.risk.risk_bounds import count
from surefit.validation.schemes import observe

_BEYOND_CHANCE = 0.001


class AuditedBound(Result, frozen=True):
    name: str
    kind: str
    trials: int
    failures: int
    failure_rate: float
    mean_bound: float
    mean_error: float
    holds: bool


class Audit(Result, frozen=True):
    """`passed`, the settings, and in `bounds` one entry for each figure that the pipeline gave."""

    passed: bool
    n: int
    unit: str
    trials: int
    refused: int
    met: int | None
    confidence: float
    bounds: tuple[AuditedBound, ...]

    def __repr__(self) -> str:
        grid = [["figure", "kind", "false", "mean figure", "mean truth", "verdict"]]
        for e in self.bounds:
            verdict = "no promise" if e.kind != "guarantee" else "holds" if e.holds else "BROKEN"
            failed = f"{e.failures:,} of {e.trials:,} ({percent(e.failure_rate)})"
            means = percent(e.mean_bound), percent(e.mean_error)
            grid.append([e.name, e.kind, failed, *means, verdict])
        lead = "Every guarantee held as often as it claims"
        lead = lead if self.passed else "A guarantee failed too often"
        skipped = ""
        if self.refused:
            skipped = f" {self.refused:,} samples were refused, such as for having one class."
        if self.met is not None:
            skipped += f" The goal was met, and so promised, in {self.met:,}."
        allowed = exact_percent(round(1 - self.confidence, 15))
        samples = f"{self.trials:,} samples of {self.n:,} {self.unit}"
        text = f"{lead}, on {samples}. Each may fail in {allowed} of samples.{skipped}"
        return as_text([text, grid] if self.bounds else [text])


@dataclass(frozen=True)
class _Population:
    X: Any
    y: Array
    units: Indices

    def draw(self, n: int, random: np.random.Generator) -> tuple[Indices, Indices]:
        """The rows of n units drawn with replacement, and the draw that each came from.

        They keep the table's order, so that a sorted table gives sorted samples.
        """
        order, sizes = np.argsort(self.units, kind="stable"), np.bincount(self.units)
        picks = np.sort(random.integers(len(sizes), size=n))
        draws = np.repeat(np.arange(n), sizes[picks])
        within = np.arange(len(draws)) - np.searchsorted(draws, draws)
        return order[(np.cumsum(sizes) - sizes)[picks][draws] + within], draws

    def error(self, wrong: Array, among: Array | slice = slice(None)) -> float:
        sizes = np.bincount(self.units[among])
        return float(
            np.mean(np.bincount(self.units[among], wrong[among])[sizes > 0] / sizes[sizes > 0])
        )


@paired
def audit(
    X: Any = "noisy",
    y: Any = None,
    estimator: Any = None,
    *,
    groups: Any = None,
    n: int = 300,
    trials: int = 100,
    holdout: float = 0.2,
    confidence: float = 0.95,
    random_state: int = 0,
    goal: Goal | None = None,
) -> Audit:
    """Measure how often each bound fails, and how loose it is.

    Each trial draws n rows (or groups) with replacement, fits and certifies a model on them, and
    finds its true error on the whole population. A sample keeps the population's order.

    Parameters
    ----------
    X, y, groups
        The population: a table with its labels, or one of the names "noisy", "imbalanced",
        "multiclass", "grouped", "sorted" and "prices".
    estimator : a classifier or a regressor, optional
        Unless given, `AutoClassifier()`, or `AutoRegressor()` if y has fractions.
    goal : Recall, Precision, MaxError or Coverage, optional
        The goal of each fit. A regressor's is `Coverage(0.9)` unless given.

    Returns
    -------
    A record whose `bounds` each have `name`, `kind`, `trials`, `failures`, `failure_rate`,
    `mean_bound`, `mean_error` and `holds`. A bound holds unless it failed so often that chance
    would explain it less than once in 1,000 audits. `passed` says that every guarantee holds.
    With a goal, `met` counts the samples that met it, and for a floor, such as on recall,
    `mean_bound` and `mean_error` are the floor and the true value.
    """
    for name, value, least in (("n", n, MIN_ROWS), ("trials", trials, 1)):
        parameters.require(
            parameters.is_whole(value) and value >= least, name, value, f"{least} or more"
        )
    if isinstance(X, str):
        parameters.require_choice("The population", X, POPULATIONS)
        X, y, groups = POPULATIONS[X](np.random.default_rng(0))
    X, y = rows_and_labels(X, y)
    if estimator is None:
        estimator = AutoRegressor() if y.dtype.kind == "f" and np.any(y % 1) else AutoClassifier()
    amounts = isinstance(estimator, BaseEstimator) and is_regressor(estimator)
    y = read_amounts(y) if amounts else y
    units = (
        np.arange(len(y)) if groups is None else number(as_labels(groups, "groups", len(y)))[1][0]
    )
    population, random = _Population(X, y, units), np.random.default_rng(random_state)
    # Rows drawn with replacement repeat, and are independent draws all the same.
    model = (CertifiedRegressor if amounts else CertifiedClassifier)(
        estimator, holdout, confidence, independent=True, goal=goal
    )

    results, refusals, met = defaultdict(list), [], 0
    for trial in range(trials):
        announce(f"Auditing: sample {trial + 1} of {trials}")
        rows, draws = population.draw(n, random)
        try:
            with listening(lambda _: None):
                fitted = clone(model).fit(
                    take_rows(X, rows), y[rows], groups=None if groups is None else draws
                )
            judged = list(
                _judge_statements(fitted, population, grouped=groups is not None)
                if fitted.certificate_.goal
                else _judge(fitted.certificate_, population, quietly()(fitted.predict)(X) != y)
            )
        except InputError as refusal:
            refusals.append(refusal)
            continue
        met += bool(fitted.certificate_.goal and fitted.certificate_.goal.met)
        for name, kind, *outcome in judged:
            results[name, kind].append(outcome)
    if len(refusals) == trials:
        raise refusals[0]

    entries = [
        _entry(name, kind, np.array(rows), trials, 1 - confidence)
        for (name, kind), rows in results.items()
    ]
    entries.sort(key=lambda entry: (entry.kind != "guarantee", entry.name != "headline"))
    return Audit(
        passed=all(entry.holds for entry in entries if entry.kind == "guarantee"),
        n=n,
        unit="rows" if groups is None else "groups",
        trials=trials,
        refused=len(refusals),
        met=met if goal or amounts else None,
        confidence=confidence,
        bounds=tuple(entries),
    )


def _judge(
    certificate: Certificate, population: _Population, wrong: Array
) -> Iterator[tuple[str, str, bool, float, float]]:
    """Each figure's name and kind, whether it was below the truth, its value, and that truth."""
    error = population.error(wrong)
    yield "headline", "guarantee", certificate.error_bound < error, certificate.error_bound, error
    for entry in certificate.bounds:
        yield entry.name, entry.kind, entry.value < error, min(entry.value, 1.0), error
    if certificate.counted == "held-out":
        limits = np.array([entry.error_bound for entry in certificate.per_class.values()])
        misses = np.array(
            [population.error(wrong, population.y == k) for k in certificate.per_class]
        )
        yield "per_class", "guarantee", bool(np.any(limits < misses)), limits.mean(), misses.mean()


def _judge_statements(
    fitted: Any, population: _Population, grouped: bool
) -> Iterator[tuple[str, str, bool, float, float]]:
    """What the whole population shows of a statement is its truth. A family fails as a whole."""
    c, request, groups = fitted.certificate_, Request(0.5), population.units if grouped else None
    everyone = Dataset.of([], population.y, groups=groups, source=population.X)
    draft, families = count(observe(fitted.model_, everyone, request), request), defaultdict(list)
    truths = {s.key[:2]: s.observed for s in (*draft.statements, draft.headline)}
    for s in c.statements:
        if s.kind == "guarantee" and (truth := truths.get((s.name, s.label))) is not None:
            name = "per_class" if s.name == "recall" else s.name
            false = truth < s.value - 1e-12 if s.relation == ">=" else truth > s.value + 1e-12
            families["headline" if s is c.headline else name].append((false, s.value, truth))
    for name, members in families.items():
        failed, value, truth = np.mean(members, axis=0)
        yield name, "guarantee", failed > 0, value, truth


def _entry(name: str, kind: str, outcomes: Floats, all_trials: int, delta: float) -> AuditedBound:
    """A figure that only some models give may still fail in a share delta of all trials."""
    trials, failures = len(outcomes), int(outcomes[:, 0].sum())
    holds = bool(1 - binomial_cdf(failures - 1, all_trials, delta) >= _BEYOND_CHANCE)
    means = outcomes[:, 1:].mean(axis=0).tolist()
    return AuditedBound(name, kind, trials, failures, failures / trials, means[0], means[1], holds)


# Made-up populations. Each is a finite table, so a true error is a plain mean.
Population = tuple[Floats, Array, Array | None]  # rows, labels and groups
_ROWS = 20_000


def _noisy(random: np.random.Generator) -> Population:
    X = random.normal(size=(_ROWS, 3))
    return X, 1 * ((X[:, 1] > np.sin(2 * X[:, 0])) ^ (random.random(_ROWS) < 0.1)), None


def _imbalanced(random: np.random.Generator) -> Population:
    y = 1 * (random.random(_ROWS) < 0.08)
    return random.normal(size=(_ROWS, 3)) + 1.2 * y[:, None], y, None


def _multiclass(random: np.random.Generator) -> Population:
    y = random.choice(5, _ROWS, p=[0.35, 0.25, 0.2, 0.15, 0.05])
    centres = 2.5 * np.column_stack([np.cos(2 * np.pi * y / 5), np.sin(2 * np.pi * y / 5)])
    return centres + random.normal(size=(_ROWS, 2)), y, None


def _grouped(random: np.random.Generator) -> Population:
    X, y, _ = _noisy(random)
    groups = np.repeat(np.arange(_ROWS // 5), random.integers(1, 10, _ROWS // 5))
    return X[groups] + 0.05 * random.normal(size=(len(groups), 3)), y[groups], groups


def _sorted(random: np.random.Generator) -> Population:
    return random.normal(size=(_ROWS, 3)), 1 * (np.arange(_ROWS) < _ROWS // 5), None


def _prices(random: np.random.Generator) -> Population:
    """Heavy tails, noise that grows with a column, and ties."""
    X = random.normal(size=(_ROWS, 3))
    noise = np.exp(0.7 * X[:, 1]) * random.standard_t(2, _ROWS)
    return X, np.maximum(np.round(2 * (20 + 6 * X[:, 0] + noise)) / 2, 0), None


POPULATIONS: dict[str, Callable[[np.random.Generator], Population]] = {
    "noisy": _noisy,
    "imbalanced": _imbalanced,
    "multiclass": _multiclass,
    "grouped": _grouped,
    "sorted": _sorted,
    "prices": _prices,
}
