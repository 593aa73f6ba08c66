"""The one place where statements, findings and provenance become a certificate."""

import platform
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import scipy

import surefit
from surefit.certificate.certificate import Certificate
from surefit.certificate.statements import PERIOD, Draft, Statement
from surefit.numerics.formatting import counted, listed, percent, quoted
from surefit.numerics.results import Record, bound_entry, notice

_FEW_ROWS = 10
_PAIRED = ("excess", "p_value")  # these make up `comparison`


def issue(draft: Draft, figures: Iterable[Record] = (), **provenance: Any) -> Certificate:
    """`figures` are shown beside the headline, unless they are its own theorem's."""
    first, head = draft.statements[0], draft.headline
    # A figure that is only an estimate in its family may be the very one that the goal proves.
    draft = replace(
        draft,
        statements=tuple(
            head if s.key == head.key and not s.proved else s for s in draft.statements
        ),
    )
    if any(warning.code in ("repeated_rows", "near_copies") for warning in draft.warnings):
        draft = _without_auc_bound(draft)
    recalls, has_error = draft.named("recall"), first.name == "error"
    own = (*draft.superseded, bound_entry(draft.method, "guarantee", first.limit)) * has_error
    errors_by = [(*s.subgroup, s) for s in draft.statements if s.name == "error" and s.subgroup]
    errors_by = [entry for entry in errors_by if entry[0] != PERIOD]
    others = (s for s in draft.statements if s.key != head.key and s.name not in _PAIRED)
    versions = {"surefit": surefit.__version__, "python": platform.python_version()}
    versions |= {"numpy": np.__version__, "scipy": scipy.__version__}
    versions |= provenance.pop("versions", {})
    provenance |= {"decide": "cost"} if draft.terms.decide == "cost" else {}
    provenance |= {"anytime": True} if draft.terms.anytime else {}
    facts = dict(draft.facts)
    provenance |= facts.pop("provenance", {})
    basics = {"data_hash": draft.data_hash, "seed": None, "versions": versions}
    certificate = Certificate(
        **(_entry(first) if has_error else Record(errors=None, n=first.n, error_bound=None)),
        **facts,
        confidence=draft.terms.confidence,
        method=draft.method,
        per_class={s.label: _entry(s) for s in recalls},
        balanced_error_bound=float(np.mean([s.limit for s in recalls])) if recalls else None,
        precision={
            s.label: _entry(s, precision_bound=1 - s.limit) for s in draft.named("precision")
        },
        subgroups={level: _entry(s) for name, level, s in errors_by if name == errors_by[0][0]},
        cost=next(map(_cost, draft.named("cost")), None),
        comparison=_comparison(draft) if draft.named("excess") else None,
        bounds=(*own, *(e for e in figures if e.name not in {entry.name for entry in own})),
        statements=tuple(s.published() for s in (draft.headline, *others)),
        warnings=draft.warnings,
        provenance=Record(basics, models_tried=draft.terms.models_tried, **provenance),
    )
    return _with_findings(certificate)


def _without_auc_bound(draft: Draft) -> Draft:
    """Its proof deals rows to each other, and copies would be dealt as if they were new."""
    *statements, head = (
        s.unproved() if s.name == "auc" else s for s in (*draft.statements, draft.headline)
    )
    return replace(draft, statements=tuple(statements), headline=head)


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
        verdict="undecided" if least.limit > draft.terms.delta else least.label,
    )


def _with_findings(certificate: Certificate) -> Certificate:
    """Add the warnings that the figures themselves give cause for."""
    c, found = certificate, list[Record]()
    by_likelihood = c.statements[0].name == "error" and "decide" not in c.provenance
    if by_likelihood and c.statements[0].value >= c.baseline_error:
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
        missed = [k for k, e in c.per_class.items() if e.n >= _FEW_ROWS and e.errors > 0.4 * e.n]
        if missed and by_likelihood:
            message = (
                f"Over 40% of the {listed(missed)} rows are missed. To catch more, state a goal, "
                f"such as --recall 80% --positive {quoted(missed[0])}, "
                "and count both runs with --models-tried 2."
            )
            found.append(notice("class_mostly_missed", message))
    return replace(c, warnings=(*c.warnings, *found))
