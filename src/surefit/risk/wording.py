"""A certificate in plain words. The terminal, notebooks and the report all say the same."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from decimal import ROUND_CEILING
from typing import TYPE_CHECKING, Any

from surefit.numerics.arguments import argument
from surefit.numerics.formatting import (
    Grid,
    Passage,
    amount,
    bound_text,
    exact_percent,
    percent,
    percent_up,
    printable,
    quoted,
)
from surefit.numerics.results import Bound, Repair
from surefit.risk import claims
from surefit.risk.comparisons import gap_sentences, rival_sentence, totals
from surefit.risk.goals import Recall

if TYPE_CHECKING:
    from surefit.risk.certificate import Certificate, Rate

KINDS = {
    "guarantee": "holds at the stated confidence",
    "expectation": "bounds the mean over training sets, not this model",
    "transductive": "covers only rows supplied in advance",
    "heuristic": "an estimate or a score, which proves nothing",
}
_FEW_ROWS = 10
_SAME_SOURCE = "This holds if new {unit} come independently from the same source as these."
ASSUMPTIONS = {  # by the kind of split, where they differ
    "time": "This holds if new {unit} are independent and like the latest period's. No theorem "
    "covers the future.",
    "cases": _SAME_SOURCE.format(unit="cases"),
}


def headline(certificate: Certificate) -> str:
    c, confidence = certificate, exact_percent(certificate.confidence)
    if c.withholding:
        return f"No promise can be made: {c.withholding.cause}."
    if c.goal and not c.goal.met:
        return f"The goal is not met: these {c.unit} do not prove that {claims.claim(c)}."
    if c.headline.says_nothing:
        return (
            f"With {confidence} confidence, nothing can be promised: the bound says nothing here."
        )
    if top := claims.top_claim(c):
        return f"With {confidence} confidence, {top}. With the same confidence, {claims.claim(c)}."
    if c.headline.is_gain and c.headline.limit >= 0:
        return f"These {c.unit} do not prove that {claims.claim(c)}."
    return f"With {confidence} confidence, {claims.claim(c)}."


def _averaged(certificate: Certificate) -> str:
    return ", averaged over groups," if certificate.unit == "groups" else ""


def evidence(certificate: Certificate) -> str:
    c = certificate
    rate = percent(c.errors / c.n)
    if c.method == "disagreement_upper":
        seen = f"Before the refit on all rows, it got {rate} of {c.n:,} held-out {c.unit} wrong."
    elif c.method == "strata_upper":
        seen = f"From {c.n:,} labelled rows, it gets about {rate} of all rows wrong."
    elif c.unit == "rows":
        seen = f"It got {c.errors:,} of {c.n:,} {c.counted} rows wrong ({rate})."
    else:
        rows = sum(sum(answers.values()) for answers in c.confusion.values())
        right = sum(answers[label] for label, answers in c.confusion.items())
        seen = (
            f"On average it got {rate} wrong in each of {c.n:,} {c.counted} groups, and "
            f"{percent(1 - right / rows)} of their {rows:,} rows."
        )
    label, baseline = quoted(c.baseline_label), percent(c.baseline_error or 0)
    return f"{seen} Always answering {label} gets {baseline} wrong."


def assumption(certificate: Certificate) -> str:
    if certificate.withheld:
        return "Every figure here is an estimate, and may be too good for new rows."
    text = ASSUMPTIONS.get(certificate.split.kind, _SAME_SOURCE).format(unit=certificate.unit)
    if certificate.headline.name == "profit":
        text += " It takes your word for what acting earns and costs."
    if certificate.provenance.independent:
        text += " You stated that the rows are independent, so that was not checked."
    if certificate.provenance.anytime:
        text += (
            " It holds however often you add rows and look; the figures by class, only if there is "
            "no other class."
        )
    return text


def risk(certificate: Certificate) -> str:
    return exact_percent(round(1 - certificate.confidence, 15))


def legend(certificate: Certificate) -> str:
    kinds = {entry.kind for entry in certificate.bounds}
    return " ".join(
        f"{kind.capitalize()}: {text}." for kind, text in KINDS.items() if kind in kinds
    )


def rate_grid(title: str, unit: str, rate: str, entries: Mapping[Any, Rate]) -> Grid:
    grid = [[title, unit, rate, "at most"]]
    for key, e in entries.items():
        seen = percent(e.errors / e.n) if e.n else "-"
        grid.append([printable(key), f"{e.n:,}", seen, bound_text(e.error_bound)])
    return grid


def class_grid(certificate: Certificate) -> Grid:
    grid = rate_grid("class", certificate.unit, "missed", certificate.per_class)
    return [row[:-1] for row in grid] if certificate.withheld else grid


def class_advice(c: Certificate) -> list[str]:
    """For the rarer of two classes, if the likeliest answer mostly misses it."""
    rare = c.per_class.get(c.positive)
    if (
        c.provenance.decide
        or c.withheld
        or not rare
        or rare.n < _FEW_ROWS
        or rare.errors <= 0.4 * rare.n
    ):
        return []
    return [
        f"To catch more {quoted(c.positive)} rows, state a goal, such as "
        f"{argument('goal', Recall(0.8))}, and count both runs with {argument('models_tried', 2)}."
    ]


def precision_grid(certificate: Certificate) -> Grid:
    return rate_grid("predicted", certificate.unit, "wrong", certificate.precision)


def bounds_grid(bounds: Iterable[Bound]) -> Grid:
    def shown(entry: Bound) -> str:
        if entry.value >= 1:
            return f"{entry.value:.3g}: says nothing here"
        return percent(entry.value) if entry.kind == "heuristic" else percent_up(entry.value)

    return [["figure", "kind", "value"], *([printable(b.name), b.kind, shown(b)] for b in bounds)]


def estimates(certificate: Certificate) -> list[str]:
    """Few held-out rows give a rough error, and training rows a flattering one."""
    names = {"cross_validated_error": "cross-validated"}
    names |= {"span_estimate": "leave-one-out"} if certificate.counted == "training" else {}
    return [
        f"Its {names[entry.name]} error is about {percent(entry.value)}: an estimate, not a "
        "guarantee."
        for entry in certificate.bounds
        if entry.name in names
    ]


def extras(c: Certificate) -> list[Passage]:
    """What the user asked for beyond the error."""
    blocks: list[Passage] = []
    for column, grid in claims.subgroup_grids(c):
        blocks += [grid, *gap_sentences(c, column)]
    each = [each_alone(c)] if any(s.proved and s.column for s in c.statements) else []
    return [*cost_and_rival(c), *blocks, *each]


def each_alone(certificate: Certificate) -> str:
    confidence = exact_percent(certificate.confidence)
    return f"Each column of limits holds with {confidence} confidence by itself, not all jointly."


def cost_and_rival(certificate: Certificate) -> list[str]:
    blocks = []
    if (cost := certificate.cost) and not certificate.named("cost")[0].proved:
        blocks.append(f"The mean cost of a row was {amount(cost.mean, digits=4)}, an estimate.")
    elif cost:
        limit = amount(cost.bound, ROUND_CEILING, 4)
        blocks.append(
            f"The mean cost of a row{_averaged(certificate)} is at most {limit}; here it was "
            f"{amount(cost.mean, digits=4)}."
        )
    if sentence := rival_sentence(certificate):
        blocks.append(sentence)
    elif versus := certificate.comparison:  # files of formats 1 and 2 have no gain
        verdict = {
            "better": "This model is better than its rival",
            "worse": "This model is worse than its rival",
            "undecided": "These rows do not show which model is better",
        }[versus.verdict]
        low, high = 100 * versus.difference_lower - 0.05, 100 * versus.difference_upper + 0.05
        blocks.append(
            f"{verdict} (p = {versus.p_value:.2g}). It alone got {versus.only_model_wrong:,} rows "
            f"wrong, and the rival alone {versus.only_rival_wrong:,}. Its error minus the rival's "
            f"lies between {low:+.1f} and {high:+.1f} points."
        )
    return blocks


def findings(certificate: Certificate) -> list[Passage]:
    """What follows the headline."""
    c = certificate
    if c.goal and not c.goal.met and not c.withheld:
        fallback = "Its rule is the safest that they show, and promises no such level. "
        fallback *= c.goal.name not in ("budget", "profit")
        return [claims.shortfall(c), fallback + claims.consequences(c), *extras(c)]
    if c.headline.name == "auc":
        return [
            assumption(c),
            *claims.ranking(c),
            *cost_and_rival(c),
            f"With no cut, no error is bounded: state a goal, or a {argument('threshold')}.",
        ]
    if c.headline.name != "error":
        return [claims.consequences(c), *totals(c), assumption(c), *claims.ranking(c), *extras(c)]
    classes: list[Passage] = [class_grid(c), *class_advice(c)] if c.counted == "held-out" else []
    seen = " ".join([evidence(c), *estimates(c), *claims.ranking(c)])
    return [assumption(c), seen, *classes, *extras(c)]


def repairs(certificate: Certificate) -> list[str]:
    return [entry.message for entry in certificate.warnings if isinstance(entry, Repair)]


def summary(certificate: Certificate) -> list[Passage]:
    cautions = [f"Warning: {w.message}" for w in certificate.warnings if not isinstance(w, Repair)]
    return [headline(certificate), *findings(certificate), *repairs(certificate), *cautions]
