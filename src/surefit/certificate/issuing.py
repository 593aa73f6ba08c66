"""The one place where statements, findings and provenance become a certificate."""

import platform
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import scipy

import surefit
from surefit.certificate.certificate import Certificate
from surefit.certificate.statements import Draft, Statement
from surefit.core.data import Record, bound_entry, notice
from surefit.core.words import counted, listed, percent, quoted

_FEW_ROWS = 10


def issue(draft: Draft, figures: Iterable[Record] = (), **provenance: Any) -> Certificate:
    """`figures` are shown beside the headline, unless they are its own theorem's."""
    head, recalls = draft.headline, draft.named("recall")
    own = (*draft.superseded, bound_entry(draft.method, "guarantee", head.limit))
    versions = {"surefit": surefit.__version__, "python": platform.python_version()}
    versions |= {"numpy": np.__version__, "scipy": scipy.__version__}
    versions |= provenance.pop("versions", {})
    basics = {"data_hash": draft.data_hash, "seed": None, "versions": versions}
    certificate = Certificate(
        **_entry(head),
        **draft.facts,
        confidence=draft.terms.confidence,
        method=draft.method,
        per_class={s.about: _entry(s) for s in recalls},
        balanced_error_bound=float(np.mean([s.limit for s in recalls])),
        precision={
            s.about: _entry(s, precision_bound=1 - s.limit) for s in draft.named("precision")
        },
        subgroups={s.about: _entry(s) for s in draft.named("error")[1:]},
        cost=next(map(_cost, draft.named("cost")), None),
        comparison=_comparison(draft) if draft.named("excess") else None,
        bounds=(*own, *(e for e in figures if e.name not in {entry.name for entry in own})),
        warnings=draft.warnings,
        provenance=Record(basics, models_tried=draft.terms.models_tried, **provenance),
    )
    return _with_findings(certificate)


def _entry(statement: Statement, **more: float) -> Record:
    return Record(errors=statement.errors, n=statement.n, error_bound=statement.limit, **more)


def _cost(cost: Statement) -> Record:
    return Record(mean=cost.errors / cost.n, bound=cost.limit, largest=cost.worst)


def _comparison(draft: Draft) -> Record:
    (ours, theirs), tests = draft.named("excess"), draft.named("p_value")
    least = min(tests, key=lambda test: test.limit)
    return Record(
        only_model_wrong=ours.errors,
        only_rival_wrong=theirs.errors,
        p_value=min(least.limit * draft.terms.models_tried, 1.0),
        difference_lower=-theirs.limit,
        difference_upper=ours.limit,
        verdict="undecided" if least.limit > draft.terms.delta else least.about,
    )


def _with_findings(certificate: Certificate) -> Certificate:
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
                "Balanced class weights (--class-weight balanced) may help; count both runs with "
                "--models-tried 2."
            )
            found.append(notice("class_mostly_missed", message))
    return replace(c, warnings=(*c.warnings, *found))
