"""The Certificate: immutable plain data."""

import html
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from surefit.certificate import wording
from surefit.core.data import Record, freeze, jsonable


def bound_entry(name: str, kind: str, value: float) -> Record:
    """An entry of `Certificate.bounds`."""
    return Record(name=name, kind=kind, value=float(value))


def doubted(entry: Record) -> Record:
    """The same figure as a heuristic, for when its theorem's assumptions may not hold."""
    return Record(entry, kind="heuristic")


@dataclass(frozen=True, repr=False, kw_only=True)
class Certificate:
    """What can be promised about one fitted model's error on new rows.

    The headline, `per_class` with `balanced_error_bound`, `precision`, `subgroups`, `cost` and
    `comparison` are separate statements. Each holds as a whole at the stated confidence.

    Attributes
    ----------
    error_bound, confidence, method
        The headline guarantee, and the name of the theorem behind it.
    errors, n, unit
        What was counted. `unit` is "rows" or "groups"; for groups, `errors` sums their error rates.
    counted
        "held-out" or "training": where those rows came from.
    baseline_error, baseline_label
        The error, on those rows, of always answering their most common class.
    per_class
        For each label: `errors`, `n` and `error_bound` of the rows that truly have it.
    balanced_error_bound
        A bound on the mean of the classes' miss rates.
    precision
        For each predicted label: `errors`, `n`, `error_bound` and `precision_bound`, a floor.
    subgroups
        For each value of `by`: `errors`, `n` and `error_bound`.
    cost
        With `costs`: the `mean` cost of a row, and a `bound` on it.
    comparison
        With a rival's predictions: `only_model_wrong`, `only_rival_wrong`, `p_value`, and an
        interval from `difference_lower` to `difference_upper` for this error minus the rival's.
    confusion
        For each true label, the rows given each predicted label.
    bounds
        Every figure, as `name`, `kind` and `value`. Only the kind "guarantee" is a promise.
    warnings
        A `code` and a `message` for each assumption that the data seems to break.
    provenance
        `data_hash`, `seed`, `versions` and `models_tried`.
    """

    error_bound: float
    confidence: float
    method: str
    errors: float
    n: int
    unit: str = "rows"
    counted: str = "held-out"
    baseline_error: float
    baseline_label: Any
    per_class: Mapping[Any, Record]
    balanced_error_bound: float = 1.0
    precision: Mapping[Any, Record] = field(default_factory=Record)
    subgroups: Mapping[Any, Record] = field(default_factory=Record)
    cost: Record | None = None
    comparison: Record | None = None
    confusion: Mapping[Any, Record] = field(default_factory=Record)
    bounds: tuple[Record, ...]
    warnings: tuple[Record, ...] = ()
    provenance: Record

    def __post_init__(self) -> None:
        for entry in fields(self):
            object.__setattr__(self, entry.name, freeze(getattr(self, entry.name)))

    def to_dict(self) -> dict[str, Any]:
        """The certificate in JSON's types. Labels that are keys become text."""
        return jsonable(vars(self))

    def __repr__(self) -> str:
        return wording.as_text(wording.summary(self))

    def _repr_html_(self) -> str:
        parts = []
        for block in wording.summary(self):
            if isinstance(block, str):
                parts.append(f"<p>{html.escape(block)}</p>")
            else:
                rows = ("".join(f"<td>{html.escape(cell)}</td>" for cell in row) for row in block)
                parts.append("<table><tr>" + "</tr><tr>".join(rows) + "</tr></table>")
        return '<div class="tex2jax_ignore mathjax_ignore">' + "".join(parts) + "</div>"


def extended(
    certificate: Certificate,
    bounds: Iterable[Record] = (),
    warnings: Iterable[Record] = (),
    **provenance: Any,
) -> Certificate:
    return replace(
        certificate,
        bounds=(*certificate.bounds, *bounds),
        warnings=(*warnings, *certificate.warnings),
        provenance=Record(certificate.provenance, **provenance),
    )
