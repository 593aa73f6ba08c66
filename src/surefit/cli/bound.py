"""surefit bound"""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

from cyclopts import Group, Parameter

from surefit.cli import console
from surefit.cli.options import OptionalShare, Switch
from surefit.numerics.errors import InputError

_SECTIONS = {
    "holdout": "On held-out rows",
    "countable": "On training rows, by counting",
    "vc": "On training rows, by VC dimension",
    "margins": "By the margin",
    "sample_sizes": "Rows needed",
}


@Parameter(name="*", group=Group("Numbers"))
@dataclass(frozen=True)
class BoundInputs:
    """The numbers at hand, named as in surefit.bounds.

    Args:
        errors: Mistakes made.
        n: Rows scored.
        vc_dim: The VC dimension of the class of models.
        n_hypotheses: The number of models in the class.
        prior: The model's weight, fixed beforehand.
        n_kept: Rows from which the model can be rebuilt.
        n_support: Support vectors.
        n_nodes: A tree's splits.
        n_splits: Candidate splits, fixed beforehand.
        n_features: Columns.
        n_classes: Classes.
        radius: Of the smallest sphere around the rows.
        half_margin: From the separator to one side of the gap.
        dim: The feature space's dimension, or inf.
        n_working: Rows to be predicted, supplied in advance.
        gibbs_error: A randomised classifier's training error.
        kl_divergence: From the prior to that classifier.
        only_a_wrong: Rows that only model A gets wrong.
        only_b_wrong: Rows that only model B gets wrong.
        epsilon: The error, or the gap, that a sample size should prove.
        true_error: The error that you expect.
        power: The chance with which a proof should succeed.
    """

    errors: int | None = None
    n: Annotated[int | None, Parameter(name=("--n", "--rows"))] = None
    vc_dim: int | None = None
    n_hypotheses: int | None = None
    prior: float | None = None
    n_kept: int | None = None
    n_support: int | None = None
    n_nodes: int | None = None
    n_splits: int | None = None
    n_features: int | None = None
    n_classes: int | None = None
    radius: float | None = None
    half_margin: float | None = None
    dim: float | None = None
    n_working: int | None = None
    gibbs_error: OptionalShare = None
    kl_divergence: float | None = None
    only_a_wrong: int | None = None
    only_b_wrong: int | None = None
    epsilon: OptionalShare = None
    true_error: OptionalShare = None
    power: OptionalShare = None


_NONE_GIVEN = BoundInputs()


def bound(
    *,
    confidence: OptionalShare = None,
    delta: OptionalShare = None,
    explain: Switch = False,
    json: Switch = False,
    numbers: BoundInputs = _NONE_GIVEN,
) -> None:
    """Put every bound that applies to some numbers side by side. With none, list them all.

    For example: `surefit bound --errors 5 --n 131`.

    Args:
        confidence: The chance that a guarantee holds; 0.95 unless given.
        delta: One minus the confidence.
        explain: Add what each bound says and assumes, and its source.
        json: Print one JSON object and nothing else.
    """
    from surefit.bounds._catalogue import CATALOGUE, describe, evaluate
    from surefit.numerics.formatting import Passage, as_text
    from surefit.numerics.results import jsonable

    if confidence is not None and delta is not None:
        raise InputError("Give --confidence or --delta, but not both.")
    if delta is None:
        delta = 0.05 if confidence is None else round(1 - confidence, 15)
    given = {name: value for name, value in asdict(numbers).items() if value is not None}
    rows = evaluate(given | {"delta": delta}) if given else list(map(describe, CATALOGUE.values()))
    if json:
        console.say_json(jsonable({"inputs": given | {"delta": delta}, "bounds": rows}))
        return
    grid, notes = [["bound", "kind", "value" if given else "needs"]], list[Passage]()
    for module, title in _SECTIONS.items():
        section = [
            r for r in rows if CATALOGUE[r["name"]].function.__module__.endswith(f".{module}")
        ]
        if section:
            grid += [[title, "", ""], *([f"  {r['name']}", r["kind"], _value(r)] for r in section)]
        if explain:
            notes += [
                f"{r['name']}: {r['summary']} Assumes: {r['assumes']} ({r['source']})"
                for r in section
            ]
    notes.append(
        f"Each guarantee may fail with a chance of {delta:g}, and has its own assumptions "
        "(--explain). Picking the best after seeing them all splits that chance among them."
    )
    console.say(as_text([grid, *notes], console.width()))


def _value(row: dict[str, Any]) -> str:
    from surefit.numerics.formatting import bound_text, percent

    if "value" not in row:
        return ", ".join(row["needs"])
    if row["name"].endswith(("_upper", "_bound")):
        return bound_text(row["value"])
    if row["name"].endswith("_lower"):
        return f"{percent(row['value'])} or more"
    return f"{row['value']:,}" if isinstance(row["value"], int) else f"{row['value']:.4g}"
