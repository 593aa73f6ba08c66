"""Every formula that applies to some numbers, side by side."""

from typing import Any

from surefit.bounds._catalogue import CATALOGUE, Formula
from surefit.numerics.errors import InputError

_NEED_NO_ERRORS = ("finite_realizable_upper",)
_LARGEST_COUNTED_DIMENSION = 25  # past it, a count of labellings is too long to read


def describe(formula: Formula) -> dict[str, Any]:
    keys = ("name", "kind", "summary", "assumes", "source")
    return {key: getattr(formula, key) for key in keys} | {"needs": formula.required}


def evaluate(given: dict[str, Any]) -> list[dict[str, Any]]:
    """A formula whose own conditions the numbers break is left out. Nonsense is refused."""
    results, refusals, used = [], [], {"delta"}
    for formula in CATALOGUE.values():
        arguments = {name: given[name] for name in formula.arguments if name in given}
        if not set(formula.required) <= set(arguments) or not _applies(formula, given):
            continue
        try:
            results.append(describe(formula) | {"value": formula.function(**arguments)})
            used |= set(arguments)
        except InputError as refusal:
            refusals.append(refusal)
    if idle := [name for name in given if name not in used]:
        if refusals:
            raise refusals[0]
        needs = [set(f.required) - set(given) for f in CATALOGUE.values() if idle[0] in f.arguments]
        fewest = min(needs, key=len)
        flags = " and ".join(f"--{name}" for name in sorted(fewest))
        raise InputError(f"No bound uses --{idle[0]} without {flags}.".replace("_", "-"))
    return results


def _applies(formula: Formula, given: dict[str, Any]) -> bool:
    if formula.name == "sauer_shelah":
        return given["vc_dim"] <= _LARGEST_COUNTED_DIMENSION
    return formula.name not in _NEED_NO_ERRORS or given.get("errors", 0) == 0
