"""From a model's answers on fresh rows to a certificate."""

import hashlib
import math
import platform
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy

import surefit
from surefit import bounds
from surefit.bounds._tails import kl
from surefit.certificate.certificate import Certificate, bound_entry, doubted
from surefit.certificate.outcomes import Outcomes
from surefit.core import parameters
from surefit.core.data import Array, Floats, Indices, Record, notice
from surefit.core.errors import InputError
from surefit.core.words import counted, listed, percent, quoted

_FEW_ROWS = 10
_NO_COMPARISON = Record(
    p_value=1.0, difference_lower=-1.0, difference_upper=1.0, verdict="undecided"
)


@dataclass(frozen=True)
class Terms:
    """What is asked of a certificate."""

    confidence: float
    models_tried: int = 1
    costs: Any = None

    def __post_init__(self) -> None:
        parameters.require_share("confidence", self.confidence, 0.95)
        valid = parameters.is_whole(self.models_tried) and self.models_tried >= 1
        parameters.require(valid, "models_tried", self.models_tried, "a whole number, 1 or more")

    @property
    def delta(self) -> float:
        return (1 - self.confidence) / self.models_tried


def certify_predictions(
    y_true: Any,
    y_pred: Any,
    confidence: float = 0.95,
    groups: Any = None,
    *,
    by: Any = None,
    costs: Any = None,
    rival: Any = None,
    models_tried: int = 1,
) -> Certificate:
    """Certify a model from its predictions on rows that played no part in building it.

    Parameters
    ----------
    y_true, y_pred : one label for each row
    confidence : float
    groups : one value for each row, optional
        Rows of one group, such as a patient's visits, may depend on each other.
    by : one value for each row, optional
        Also bound the error within each of these subgroups.
    costs : dict or square matrix, optional
        Also bound the mean cost. A dict maps (true label, predicted label) to a cost; other
        mistakes cost 1. A matrix has true labels down and predicted labels across, both sorted.
    rival : one label for each row, optional
        Another model's predictions, for an exact paired comparison.
    models_tried : int
        How many models were scored on these rows before this one was picked.
    """
    outcomes = Outcomes.of(y_true, y_pred, groups=groups, by=by, rival=rival)
    return with_findings(count(outcomes, Terms(confidence, models_tried, costs)))


def count(outcomes: Outcomes, terms: Terms) -> Certificate:
    wrong, groups, delta = outcomes.wrong, outcomes.groups, terms.delta
    overall = rate(wrong, groups, delta)
    method = "binomial_upper" if groups is None else "group_kl_upper"
    classes = np.union1d(outcomes.truth, outcomes.known)
    per_class = _rates_within(outcomes.truth, classes, outcomes.labels, outcomes, delta)
    answered = np.unique(outcomes.predicted) if groups is None else np.arange(len(outcomes.labels))
    precision = _rates_within(outcomes.predicted, answered, outcomes.labels, outcomes, delta)
    shares = np.bincount(outcomes.truth, _row_shares(groups, len(wrong)))
    subgroups = {}
    if outcomes.subgroups is not None and outcomes.subgroup_names is not None:
        names = outcomes.subgroup_names
        subgroups = _rates_within(outcomes.subgroups, np.arange(len(names)), names, outcomes, delta)

    cells = _confusion(outcomes)
    return settled(
        error_bound=overall.error_bound,
        confidence=terms.confidence,
        method=method,
        errors=overall.errors,
        n=overall.n,
        unit="rows" if groups is None else "groups",
        baseline_error=round(max(1 - shares.max(), 0.0), 14),
        baseline_label=outcomes.labels[shares.argmax()],
        per_class=per_class,
        precision=precision,
        subgroups=subgroups,
        cost=None if terms.costs is None else _cost(outcomes, terms),
        comparison=None if outcomes.rival is None else _comparison(outcomes, terms),
        confusion={
            true: dict(zip(outcomes.labels, row, strict=True))
            for true, row in zip(outcomes.labels, cells, strict=True)
        },
        bounds=[bound_entry(method, "guarantee", overall.error_bound)],
        provenance=_provenance(outcomes, terms),
    )


def settled(**values: Any) -> Certificate:
    """A certificate whose derived figures agree with its class bounds."""
    limits = [entry["error_bound"] for entry in values["per_class"].values()]
    values["balanced_error_bound"] = float(np.mean(limits))
    values["precision"] = {
        label: {**entry, "precision_bound": 1 - entry["error_bound"]}
        for label, entry in values["precision"].items()
    }
    return Certificate(**values)


def loosened(certificate: Certificate, other: Certificate | None, method: str) -> Certificate:
    """Every bound raised to the other certificate's, or to 1. The larger of the two still holds."""
    values = dict(vars(certificate))
    for family in ("per_class", "precision", "subgroups"):
        theirs = getattr(other, family, {})
        values[family] = {
            key: {
                **e,
                "error_bound": max(e.error_bound, theirs.get(key, {}).get("error_bound", 1.0)),
            }
            for key, e in values[family].items()
        }
    if cost := certificate.cost:
        limit = other.cost.bound if other and other.cost else cost.largest
        values["cost"] = {**cost, "bound": max(cost.bound, limit)}
    if versus := certificate.comparison:
        again = other.comparison if other and other.comparison else _NO_COMPARISON
        values["comparison"] = {
            **versus,
            "p_value": max(versus.p_value, again.p_value),
            "difference_lower": min(versus.difference_lower, again.difference_lower),
            "difference_upper": max(versus.difference_upper, again.difference_upper),
            "verdict": versus.verdict if versus.verdict == again.verdict else "undecided",
        }
    limit = other.error_bound if other else 1.0
    if limit > certificate.error_bound:
        values.update(error_bound=limit, method=method)
        values["bounds"] = (
            *map(doubted, certificate.bounds),
            bound_entry(method, "guarantee", limit),
        )
    return settled(**values)


def rate(losses: Array, groups: Indices | None, delta: float) -> Record:
    """A mean loss between 0 and 1, over rows or over groups, with its bound."""
    if len(losses) == 0:
        return Record(errors=0, n=0, error_bound=1.0)
    if groups is None and losses.dtype == bool:
        errors, n = int(losses.sum()), len(losses)
        return Record(errors=errors, n=n, error_bound=bounds.binomial_upper(errors, n, delta))
    if groups is not None:
        sizes = np.bincount(groups)
        losses = np.bincount(groups, losses)[sizes > 0] / sizes[sizes > 0]
    total, n = min(float(losses.sum()), len(losses)), len(losses)
    return Record(errors=total, n=n, error_bound=bounds.kl_upper(total, n, delta))


def _rates_within(
    parts: Indices, listing: Indices, names: list[Any], outcomes: Outcomes, delta: float
) -> dict[Any, Record]:
    wrong, groups = outcomes.wrong, outcomes.groups
    members = {names[part]: parts == part for part in listing}
    return {
        name: rate(wrong[rows], None if groups is None else groups[rows], delta / len(listing))
        for name, rows in members.items()
    }


def _row_shares(groups: Indices | None, n_rows: int) -> Floats:
    if groups is None:
        return np.full(n_rows, 1 / n_rows)
    sizes = np.bincount(groups)
    return 1 / (sizes[groups] * np.count_nonzero(sizes))


def _confusion(outcomes: Outcomes) -> Indices:
    size = len(outcomes.labels)
    if size > 1000:
        raise InputError(
            f"There are {size:,} different labels. Are these classes, not measurements?"
        )
    cells = np.bincount(outcomes.truth * size + outcomes.predicted, minlength=size * size)
    return cells.reshape(size, size)


def _cost(outcomes: Outcomes, terms: Terms) -> Record:
    """Costs take few values, so the chance of reaching each gets its own exact bound."""
    matrix = _cost_matrix(terms.costs, outcomes.labels)
    paid = matrix[outcomes.truth, outcomes.predicted]
    levels = np.union1d(matrix, [0.0])
    chances = [
        rate(paid >= level, outcomes.groups, terms.delta / (len(levels) - 1)).error_bound
        for level in levels[1:]
    ]
    mean = float(_row_shares(outcomes.groups, len(paid)) @ paid)
    return Record(mean=mean, bound=float(np.diff(levels) @ chances), largest=float(levels[-1]))


def _cost_matrix(costs: Any, labels: list[Any]) -> Floats:
    if isinstance(costs, Mapping):
        if not all(isinstance(pair, tuple) and len(pair) == 2 for pair in costs):
            raise InputError("costs must map (true label, predicted label) to a number.")
        if unknown := {label for pair in costs for label in pair} - set(labels):
            raise InputError(f"costs names {listed(unknown)}, but the labels are {listed(labels)}.")
        rows = [[costs.get((t, p), float(t != p)) for p in labels] for t in labels]
    else:
        rows = costs
    matrix = np.array(rows, dtype=np.float64)
    if matrix.shape != (len(labels), len(labels)):
        raise InputError(f"costs needs one row and one column for each of {listed(labels)}.")
    if not np.all(np.isfinite(matrix) & (matrix >= 0)):
        raise InputError("costs must be finite numbers, none of them negative.")
    return matrix


def _comparison(outcomes: Outcomes, terms: Terms) -> Record:
    assert outcomes.rival is not None
    ours, theirs = outcomes.wrong & ~outcomes.rival, ~outcomes.wrong & outcomes.rival
    a, b, delta = int(ours.sum()), int(theirs.sum()), terms.delta
    if outcomes.groups is None:
        p_value = bounds.mcnemar_p_value(a, b)
        high = bounds.paired_difference_upper(a, b, len(ours), delta / 2)
        low = -bounds.paired_difference_upper(b, a, len(ours), delta / 2)
        leaning = a - b
    else:  # a sign test would judge the median group; Hoeffding's inequality judges the mean
        shifted = (1 + 1.0 * ours - theirs) / 2
        up, down = (rate(side, outcomes.groups, delta / 2) for side in (shifted, 1 - shifted))
        high, low = 2 * up.error_bound - 1, 1 - 2 * down.error_bound
        leaning = up.errors - down.errors
        p_value = min(2 * math.exp(-up.n * kl(up.errors / up.n, 0.5)), 1.0)
    return Record(
        only_model_wrong=a,
        only_rival_wrong=b,
        p_value=min(p_value * terms.models_tried, 1.0),
        difference_lower=low,
        difference_upper=high,
        verdict="undecided" if p_value > delta else "better" if leaning < 0 else "worse",
    )


def digest(*arrays: Array) -> str:
    return hashlib.sha256(b"".join(np.asarray(a, "<u8").tobytes() for a in arrays)).hexdigest()


def _provenance(outcomes: Outcomes, terms: Terms) -> Record:
    versions = {"surefit": surefit.__version__, "python": platform.python_version()}
    versions |= {"numpy": np.__version__, "scipy": scipy.__version__}
    data_hash = digest(outcomes.truth, outcomes.predicted)
    return Record(
        data_hash=data_hash, seed=None, versions=versions, models_tried=terms.models_tried
    )


def with_findings(certificate: Certificate) -> Certificate:
    """Add the warnings that the figures themselves give cause for."""
    c, found = certificate, list[Record]()
    if c.error_bound >= c.baseline_error:
        message = (
            f"The bound is no better than always answering {quoted(c.baseline_label)}, which gets "
            f"{percent(c.baseline_error)} wrong. More rows or better columns may show a gain."
        )
        found.append(notice("no_better_than_baseline", message))
    if c.counted == "held-out":
        if scarce := [label for label, entry in c.per_class.items() if entry.n < _FEW_ROWS]:
            message = (
                f"Fewer than {counted(_FEW_ROWS, 'held-out ' + c.unit[:-1])} have the class "
                f"{listed(scarce)}, so the bound for such a class says little or nothing."
            )
            found.append(notice("few_rows_in_class", message))
        if missed := [
            k for k, e in c.per_class.items() if e.n >= _FEW_ROWS and e.errors > 0.4 * e.n
        ]:
            message = (
                f"Over 40% of the {listed(missed)} rows are missed. "
                "Balanced class weights (--class-weight balanced) may help."
            )
            found.append(notice("class_mostly_missed", message))
    return replace(c, warnings=(*c.warnings, *found))
