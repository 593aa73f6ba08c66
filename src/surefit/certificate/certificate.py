"""The Certificate: its figures, and how it shows itself."""

import html
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from surefit.certificate import wording
from surefit.certificate.figures import Figures
from surefit.numerics.formatting import as_text
from surefit.numerics.results import Record, jsonable


@dataclass(frozen=True, repr=False)
class Certificate(Figures):
    """What can be promised about one fitted model on new rows.

    The headline, `per_class` with `balanced_error_bound`, `precision`, `subgroups`, `cost` and
    `comparison` are separate statements. Each holds as a whole at the stated confidence.

    Attributes
    ----------
    statements
        Every figure about new rows, the headline first: `name`, `relation` ("<=", ">=", or "~" for
        an estimate), `value`, `observed`, `n` and `kind` ("guarantee" or "estimate"). One about a
        class adds `label`, and one about a subgroup `column` and `level`. With `order`, the
        column "time period" gives what was seen in each quarter of the latest rows.
    goal
        None, or its `name`, `level`, `positive` class, `threshold`, and whether it was `met`. If
        not, `best_level` and `more_rows` are estimates, or None where none can be made.
    error_bound, confidence, method
        The guarantee on the error, and the name of its theorem. Without predicted classes there is
        no error, and the fields that count it are None or empty.
    errors, n, unit
        What was counted. `unit` is "rows" or "groups"; for groups, `errors` sums their error rates.
    counted
        "held-out" or "training": where those rows came from.
    baseline_error, baseline_label
        The error, on those rows, of always answering their most common class. For a number, the
        label is their median, and its errors are among the statements.
    per_class
        For each label: `errors`, `n` and `error_bound` of the rows that truly have it.
    balanced_error_bound
        A bound on the mean of the classes' miss rates, if `per_class` lists every class there is.
    precision
        For each predicted label: `errors`, `n`, `error_bound` and `precision_bound`, a floor.
    subgroups
        For each value of the first `by` column: `errors`, `n` and `error_bound`.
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
        `data_hash`, `seed`, `versions` and `models_tried`. For a number, `ranges` says whether they
        are "scaled" row by row, "even", or "given".
    """

    def to_dict(self) -> dict[str, Any]:
        """The certificate in JSON's types. Labels that are keys become text."""
        return jsonable({name: value for name, value in vars(self).items() if name != "curves"})

    def __repr__(self) -> str:
        return as_text(wording.summary(self))

    def _repr_html_(self) -> str:
        parts = []
        for block in wording.summary(self):
            if isinstance(block, str):
                parts.append(f"<p>{html.escape(block)}</p>")
            else:
                rows = ("".join(f"<td>{html.escape(cell)}</td>" for cell in row) for row in block)
                parts.append("<table><tr>" + "</tr><tr>".join(rows) + "</tr></table>")
        return '<div class="tex2jax_ignore mathjax_ignore">' + "".join(parts) + "</div>"


def warned(certificate: Certificate, warnings: Iterable[Record]) -> Certificate:
    return replace(certificate, warnings=(*warnings, *certificate.warnings))


def naming(certificate: Certificate, target: Any) -> Certificate:
    """A headline about ranges says what they hold."""
    if not (certificate.of_ranges and isinstance(target, str) and target):
        return certificate
    return replace(certificate, provenance=Record(certificate.provenance, target=target))
