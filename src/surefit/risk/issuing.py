"""The one place where a draft, its findings and its provenance become a certificate."""

import hashlib
import math
import platform
from collections.abc import Iterable, Iterator
from typing import Any, cast

import numpy as np
import scipy

import surefit
from surefit.data.labels import no_positives
from surefit.model.rules import Abstain, Flag, Threshold
from surefit.numerics.arguments import argument
from surefit.numerics.arrays import Array, count_outliers, numbered, some_of
from surefit.numerics.formatting import amount, listed, percent, quoted
from surefit.numerics.results import Bound, Finding
from surefit.risk.certificate import Certificate, GoalResult, Provenance
from surefit.risk.goals import Recall, Request
from surefit.risk.outcomes import Outcomes
from surefit.risk.ranking import RangeCurves, Ranking, ScoreCurves
from surefit.risk.risk_bounds import Draft
from surefit.risk.risks import AbsoluteError, BaselineError, Miscoverage, RootMeanSquare, Width
from surefit.risk.statements import Dependence

_FEW_ROWS, _NO_GAIN = 10, 0.98
_BEYOND_CHANCE = 3.3  # standard deviations
_CHARTED_ROWS, _MOST_BINS, _LEAST_BIN_ROWS = 1000, 5, 30


def digest(*arrays: Array) -> str:
    words = (np.asarray(a, "<f8" if a.dtype.kind == "f" else "<u8") for a in arrays)
    return hashlib.sha256(b"".join(part.tobytes() for part in words)).hexdigest()


def issue(
    draft: Draft, request: Request, figures: Iterable[Bound] = (), **provenance: Any
) -> Certificate:
    """`figures` are shown beside the headline, unless they are its own theorem's."""
    o, head = draft.outcomes, draft.headline
    # A figure that is only an estimate in its family may be the very one that the goal proves.
    results = [head if s.key == head.key and not s.proved else s for s in draft.statements]
    for finding in draft.findings:
        if isinstance(finding, Dependence):
            head, *results = map(finding.weakened, [head, *results])
    superseded = draft.superseded if draft.named("error") else ()
    own = {draft.method, *(entry.name for entry in superseded)}
    return Certificate(
        headline=head,
        results=tuple(results),
        warnings=(*request.noted(), *draft.findings, *_remarks(draft, request)),
        provenance=_provenance(o, request, **provenance),
        confidence=request.confidence,
        method=draft.method,
        unit="rows" if o.groups is None else "groups",
        counted=cast(Any, draft.counted),
        goal=_goal(o, request),
        comparison=draft.comparison,
        **_baseline(o),
        confusion=_confusion(o) if o.has_classes else {},
        superseded=superseded,
        figures=tuple(entry for entry in figures if entry.name not in own),
        curves=_score_curves(o) if o.labels else _range_curves(o),
    )


def _provenance(o: Outcomes, request: Request, data_hash: str = "", **more: Any) -> Provenance:
    versions = {"surefit": surefit.__version__, "python": platform.python_version()}
    versions |= {"numpy": np.__version__, "scipy": scipy.__version__} | more.pop("versions", {})
    if not o.labels:
        more["ranges"] = (
            "given" if o.given is not None else "even" if o.scales is None else "scaled"
        )
        more["target"] = (
            request.target if isinstance(request.target, str) and request.target else None
        )
    said = (values for values in (o.answers if o.given is None else o.given,) if values is not None)
    return Provenance(
        data_hash or digest(o.truth, *said),
        request.seed,
        versions,
        request.models_tried,
        decide="cost" if request.decide == "cost" else None,
        anytime=request.anytime or None,
        **more,
    )


def _goal(o: Outcomes, request: Request) -> GoalResult | None:
    if o.cut is None or (goal := request.goal) is None:
        return None
    best, growth = o.cut.best_risk, o.cut.growth
    return GoalResult(
        goal.name,
        goal.level,
        o.cut.met,
        cast(Threshold, o.rule).threshold,
        o.positive if isinstance(o.rule, Flag) else None,
        None if best is None else goal.turned(best),
        None if growth is None else int(np.ceil(round((growth - 1) * o.n_units, 6))),
    )


def _baseline(o: Outcomes) -> dict[str, Any]:
    if not o.labels:
        return {"baseline_label": o.median(o.truth), "baseline_error": None}
    sizes = np.bincount(o.truth, o.shares)
    error = round(max(1 - float(sizes.max()), 0.0), 14)
    return {"baseline_label": o.labels[sizes.argmax()], "baseline_error": error}


def _confusion(o: Outcomes) -> dict[Any, dict[Any, int]]:
    size = len(o.labels)
    counts = np.bincount(o.truth * size + o.answers, minlength=size * size).reshape(size, size)
    rows = zip(o.labels, counts.tolist(), strict=True)
    return {true: dict(zip(o.labels, row, strict=True)) for true, row in rows}


def _score_curves(o: Outcomes) -> ScoreCurves | None:
    if o.scores is None:
        return None
    if (ranking := o.ranking) is None or isinstance(o.rule, Abstain):
        ranking = Ranking(o.scores.max(axis=1), ~o.wrong)
    return ScoreCurves(ranking.label, *ranking.curves(), ranking.bins() if o.probable else [])


def _range_curves(o: Outcomes) -> RangeCurves:
    """Rows of equal width stay in one bin."""
    widths, some = Width().losses(o), o.take(some_of(len(o), _CHARTED_ROWS))
    count = int(np.clip(len(o) // _LEAST_BIN_ROWS, 1, _MOST_BINS))
    sizes = widths.astype(np.float32) if widths.max() < 1e38 else widths  # equal but for rounding
    edges = np.quantile(sizes, np.arange(1, count) / count, method="lower")
    bins = numbered(np.unique(edges).searchsorted(sizes))
    means = (np.bincount(bins, v) / np.bincount(bins) for v in (widths, ~Miscoverage().losses(o)))
    return RangeCurves(some.truth, some.answers, some.ranges, *means)


def _remarks(draft: Draft, request: Request) -> Iterator[Finding]:
    """What the figures themselves give cause to say."""
    o, head = draft.outcomes, draft.headline
    if not o.labels:
        yield from _no_gain(o)
        return
    if o.focus >= 0 and not np.any(o.truth == o.focus):
        yield Finding("no_positives", no_positives(o.positive))
    elif o.ranking and (found := lean(o.ranking))[1] < -_BEYOND_CHANCE and found[0] < 0.45:
        yield Finding(
            "reversed_scores",
            f"The scores run the wrong way: {quoted(o.positive)} rows get the lower ones. If they "
            f"are another class's, name that one with {argument('positive')}, or negate them.",
        )
    by_likelihood, baseline = head.name == "error" and request.decide != "cost", _baseline(o)
    if by_likelihood and head.value >= baseline["baseline_error"]:
        yield Finding(
            "no_better_than_baseline",
            f"The bound is no better than always answering {quoted(baseline['baseline_label'])}, "
            f"which gets {percent(baseline['baseline_error'])} wrong. More rows or better columns "
            "may show a gain.",
        )
    classes = draft.named("recall") if draft.counted == "held-out" else []
    if scarce := [s.label for s in classes if s.n < _FEW_ROWS]:
        yield Finding(
            "few_rows_in_class",
            f"Fewer than {_FEW_ROWS} held-out {'rows' if o.groups is None else 'groups'} have the "
            f"class {listed(scarce)}, so the bound for such a class says little or nothing.",
        )
    missed = [s.label for s in classes if s.n >= _FEW_ROWS and s.errors > 0.4 * s.n]
    if missed and by_likelihood:
        yield Finding(
            "class_mostly_missed",
            f"Over 40% of the {listed(missed)} rows are missed. To catch more, state a goal, "
            f"such as {argument('goal', Recall(0.8))} {argument('positive', missed[0])}, "
            f"and count both runs with {argument('models_tried', 2)}.",
        )


def lean(ranking: Ranking) -> tuple[float, float]:
    """The AUC, and how many standard deviations it lies from that of random scores."""
    m, n = len(ranking.hits), len(ranking.others)
    if not m * n:
        return 0.5, 0.0
    below = sum(ranking.others.searchsorted(ranking.hits, s).mean() for s in ("left", "right"))
    auc = float(below) / (2 * n)
    return auc, (auc - 0.5) * math.sqrt(12 * m * n / (m + n + 1))


def _no_gain(o: Outcomes) -> Iterator[Finding]:
    """The median is the best single answer for absolute errors, and the mean for squared ones."""
    if o.answers is None or not (baseline := BaselineError().figure(o)):
        return
    spread = math.sqrt(o.shares @ (o.truth - o.shares @ o.truth) ** 2)
    if (
        AbsoluteError().figure(o) < _NO_GAIN * baseline
        or RootMeanSquare().figure(o) < _NO_GAIN * spread
    ):
        return
    if not count_outliers(o.truth):  # they would drown any gain
        yield Finding(
            "no_better_than_baseline",
            "The predictions are hardly better than always answering the median, which is off by "
            f"{amount(baseline)} on average. More rows or better columns may show a gain.",
        )
