"""A certificate in a model file."""

from surefit.certificate import Certificate, wording
from surefit.core.data import Record, freeze
from surefit.store import checks
from surefit.store.parts import State


def decode(state: State) -> Certificate:
    certificate = Certificate(**state)
    checks.fields(state, "certificate", method=str, unit=str, counted=str, n=int, provenance=dict)
    for name in ("error_bound", "confidence", "baseline_error"):
        checks.number(state[name], "certificate", 0, 1)
    for family in ("per_class", "precision", "subgroups"):
        for entry in state[family].values():
            checks.number(entry["errors"], "certificate", 0, checks.typed(entry["n"], int, family))
            checks.number(entry["error_bound"], "certificate", 0, 1)
    for entry in checks.typed(state["bounds"], list, "certificate"):
        checks.fields(entry, "certificate", name=str, value=float)
        checks.expect(entry["kind"] in wording.KINDS and entry["value"] >= 0, "certificate")
    checks.typed(state["provenance"]["seed"], int | None, "certificate")
    checks.expect(repr(certificate), "certificate")  # the rest is sound if it can be put in words
    return certificate


def decode_origin(state: State) -> Record:
    """What the command line knew of the data. A fit in Python knows only the rows."""
    checks.fields(state, "origin", rows=int)
    if "target" in state:
        checks.fields(state, "origin", target=str, source=str, group=str | None)
        checks.texts(state["missing"], "origin")
    return freeze(state)
