"""The one place where a draft, its findings and its provenance become a certificate."""

import hashlib
import math
import platform
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, cast

import numpy as np
import scipy
from scipy.special import ndtri

import surefit
from surefit import bounds
from surefit.bounds.betting import auc
from surefit.data.labels import no_positives
from surefit.data.privacy import LEAST_ROWS
from surefit.model.profit import Profitable
from surefit.model.rules import Abstain, Flag, Threshold
from surefit.numerics.arguments import argument
from surefit.numerics.arrays import Array, count_outliers, numbered, some_of
from surefit.numerics.formatting import amount, percent, quoted
from surefit.numerics.results import Bound, Finding, Narrowing, Repair, Withholding
from surefit.risk.certificate import Certificate, GoalResult, Provenance
from surefit.risk.gains import earnings
from surefit.risk.goals import Request
from surefit.risk.outcomes import Outcomes
from surefit.risk.ranking import RangeCurves, Ranking, ScoreCurves
from surefit.risk.risk_bounds import Draft
from surefit.risk.risks import AbsoluteError, BaselineError, Miscoverage, RootMeanSquare, Width
from surefit.risk.statements import Statement
from surefit.risk.totals import DevianceRatio

_CHANCE, _NO_GAIN = 0.05, 0.98
_BEYOND_CHANCE = 3.3  # standard deviations
_CHARTED_ROWS, _MOST_BINS, _LEAST_BIN_ROWS = 1000, 5, 30


def digest(*arrays: Array) -> str:
    words = (np.asarray(a, "<f8" if a.dtype.kind == "f" else "<u8") for a in arrays)
    return hashlib.sha256(b"".join(part.tobytes() for part in words)).hexdigest()


def issue(
    draft: Draft, request: Request, figures: Iterable[Bound] = (), **provenance: Any
) -> Certificate:
    """`figures` are shown beside the headline, unless they are its own theorem's."""
    repaired = {finding.code for finding in draft.findings if isinstance(finding, Repair)}
    noted = (f for f in request.noted() if not (isinstance(f, Narrowing) and f.code in repaired))
    findings = (*noted, *draft.findings, *_remarks(draft, request))
    if any(isinstance(finding, Withholding) for finding in findings):
        draft, figures = draft.withheld(), [entry.replace(kind="heuristic") for entry in figures]
    o, head = draft.outcomes, draft.headline
    # A figure that is only an estimate in its family may be the very one that the goal proves.
    results = [head if s.key == head.key and not s.proved else s for s in draft.statements]
    superseded = draft.superseded if draft.named("error") else ()
    own = {draft.method, *(entry.name for entry in superseded)}
    return Certificate(
        headline=head,
        results=tuple(results),
        warnings=findings,
        provenance=_provenance(o, request, **provenance),
        confidence=request.confidence,
        method=draft.method,
        unit="rows" if o.groups is None else "groups",
        counted=cast(Any, draft.counted),
        goal=_goal(o, head, request),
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
    if isinstance(o.rule, Profitable):
        more["amounts"] = o.rule.amounts
        more["caps"] = o.rule.caps if all(isinstance(a, str) for a in o.rule.amounts) else None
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
        independent=request.independent or None,
        **more,
    )


def _goal(o: Outcomes, head: Statement, request: Request) -> GoalResult | None:
    if (goal := request.goal) is None:
        return None
    if o.cut is None:  # a profit is met if it is proved, and a budget if anything is
        met = head.proved and head.limit < (0 if head.is_gain else 1)
        return GoalResult(
            goal.name, goal.level, met, cast(Threshold, o.rule).threshold, o.positive, None, None
        )
    best, growth = o.cut.best_risk, o.cut.growth
    return GoalResult(
        goal.name,
        goal.level,
        o.cut.met,
        cast(Threshold, o.rule).threshold,
        o.positive if isinstance(o.rule, Flag) else None,
        None if best is None else goal.turned(best),
        None if growth is None else int(np.ceil(round((growth - 1) * o.n_units, 6))),
        o.cut.printed if isinstance(o.rule, Flag) else None,
    )


def _baseline(o: Outcomes) -> dict[str, Any]:
    if not o.labels:
        return {"baseline_label": o.median(o.truth), "baseline_error": None}
    sizes = np.bincount(o.truth, o.shares)
    error = round(max(1 - float(sizes.max()), 0.0), 12)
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
    curves = ScoreCurves(ranking.label, *ranking.curves(), ranking.bins() if o.probable else [])
    if o.rival_scores is not None and ranking.label is not None:
        curves = replace(curves, rival=Ranking(o.rival_scores, o.hits).curves()[:2])
    if isinstance(o.rule, Profitable) and o.stakes is not None:
        expected = o.rule.chances(o.scores[:, o.focus]) * o.stakes[:, 0] - o.stakes[:, 1]
        totals = np.append(0, earnings(o)[np.argsort(-expected, kind="stable")].cumsum()) / len(o)
        places = np.linspace(0, len(o), min(len(o) // LEAST_ROWS, 100) + 1).astype(int)
        chosen = float(o.flagged.mean()), float(np.mean(earnings(o) * o.flagged))
        curves = replace(curves, profit=(places / len(o), totals[places], chosen))
    return curves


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
    o = draft.outcomes
    if not o.labels:
        yield from _no_gain(o)
    elif o.focus >= 0 and not np.any(o.truth == o.focus):
        yield Finding("no_positives", no_positives(o.positive))
    elif o.ranking and (found := lean(o.ranking))[1] < -_BEYOND_CHANCE and found[0] < 0.45:
        yield Finding(
            "reversed_scores",
            f"The scores run the wrong way: {quoted(o.positive)} rows get the lower ones. If they "
            f"are another class's, name that one with {argument('positive')}, or negate them.",
        )
    elif draft.headline.name == "error" and request.decide != "cost" and not _shows_skill(draft):
        baseline = _baseline(o)
        yield Finding(
            "no_better_than_baseline",
            f"These rows show no gain over always answering {quoted(baseline['baseline_label'])}, "
            f"which gets {percent(baseline['baseline_error'])} wrong. More rows or better columns "
            "may show one.",
        )


def _shows_skill(draft: Draft) -> bool:
    """By a paired test against the commonest class, or by ranking better than chance."""
    o, baseline = draft.outcomes, _baseline(draft.outcomes)
    if draft.counted == "training":
        return bool(draft.headline.limit < baseline["baseline_error"])
    commonest = o.truth == o.labels.index(label := baseline["baseline_label"])
    ours, theirs = int((o.wrong & commonest).sum()), int((~o.wrong & ~commonest).sum())
    if ours < theirs and bounds.mcnemar_p_value(ours, theirs) < 2 * _CHANCE:
        return True
    if o.scores is None or commonest.all():
        return False
    ranking = Ranking(o.scores[:, o.labels.index(label)], commonest, label)
    return bool(lean(ranking)[1] > -ndtri(_CHANCE))


def lean(ranking: Ranking) -> tuple[float, float]:
    """The AUC, and how many standard deviations it lies from that of random scores."""
    m, n = len(ranking.hits), len(ranking.others)
    if not m * n:
        return 0.5, 0.0
    area = auc(ranking.hits, ranking.others)
    return area, (area - 0.5) * math.sqrt(12 * m * n / (m + n + 1))


def _no_gain(o: Outcomes) -> Iterator[Finding]:
    """The median is the best single answer for absolute errors, and the mean for squared ones."""
    if DevianceRatio.applies(o) and DevianceRatio().figure(o) < _NO_GAIN:
        return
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
