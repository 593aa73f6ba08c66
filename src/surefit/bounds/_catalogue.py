"""Registers each formula, checks its arguments, and evaluates all that fit some numbers."""

import functools
import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surefit.numerics.arguments import argument
from surefit.numerics.errors import InputError
from surefit.numerics.parameters import is_number, require


@dataclass(frozen=True)
class Formula:
    name: str
    kind: str
    summary: str
    assumes: str
    source: str
    arguments: dict[str, "Domain"]
    required: tuple[str, ...]
    function: Callable[..., Any]


CATALOGUE: dict[str, Formula] = {}


@dataclass(frozen=True)
class Domain:
    """The values that an argument may take."""

    expected: str
    holds: Callable[[Any], bool]
    whole: bool = False
    many: bool = False  # the argument is a sequence of such values

    def check(self, name: str, value: Any) -> Any:
        if not self.many:
            return self._check_one(name, value)
        require(np.ndim(value) == 1 and len(value) > 0, name, value, "a list of numbers")
        return [self._check_one(name, entry) for entry in value]

    def _check_one(self, name: str, value: Any) -> Any:
        value = value.item() if isinstance(value, np.generic | np.ndarray) else value
        is_integer = isinstance(value, int) and not isinstance(value, bool)
        require((is_integer or is_number(value)) and self.holds(value), name, value, self.expected)
        if not self.whole or is_integer or value == math.inf:
            return value
        require(value == int(value), name, value, self.expected)
        return int(value)


COUNT = Domain("a whole number, 0 or more", lambda v: 0 <= v < math.inf, whole=True)
POSITIVE_COUNT = Domain("a whole number, 1 or more", lambda v: 1 <= v < math.inf, whole=True)
DIMENSION = Domain("a whole number, 0 or more, or infinity", lambda v: v >= 0, whole=True)
SHARE = Domain("between 0 and 1", lambda v: 0 < v < 1)
NOT_NEGATIVE = Domain("a finite number, 0 or more", lambda v: 0 <= v < math.inf)
POSITIVE = Domain("a positive number", lambda v: v > 0)
RATE = Domain("from 0 to 1", lambda v: 0 <= v <= 1)


class _MatrixDomain(Domain):
    def check(self, name: str, value: Any) -> Any:
        matrix = np.asarray(value)
        valid = matrix.ndim == 2 and matrix.size and matrix.dtype.kind in "fiu"
        if not (valid and np.isfinite(matrix).all()):
            raise InputError(f"{name} must be {self.expected}.")
        return matrix.astype(np.float64)


MATRIX = _MatrixDomain("a matrix of finite numbers", math.isfinite, many=True)


def each(domain: Domain) -> Domain:
    return replace(domain, many=True)


def _same(domain: Domain, names: str) -> dict[str, Domain]:
    return dict.fromkeys(names.split(), domain)


_DOMAINS = {
    **_same(COUNT, "errors n_kept n_nodes n_support only_a_wrong only_b_wrong"),
    **_same(POSITIVE_COUNT, "n n_hypotheses n_ghost n_working n_splits n_classes n_features"),
    **_same(SHARE, "delta epsilon power"),
    **_same(DIMENSION, "vc_dim dim"),
    **_same(NOT_NEGATIVE, "radius kl_divergence kernel_range"),
    **_same(POSITIVE, "half_margin C"),
    **_same(RATE, "gibbs_error true_error"),
    **_same(each(COUNT), "group_errors fold_errors class_errors class_sizes class_totals"),
    **_same(each(POSITIVE_COUNT), "group_sizes fold_sizes"),
    **_same(each(NOT_NEGATIVE), "slacks alphas"),
}
_AT_MOST = (
    *((part, "n") for part in ("errors", "n_kept", "n_support")),
    *((f"{part}_errors", f"{part}_sizes") for part in ("group", "fold", "class")),
    ("class_sizes", "class_totals"),
)


def _check_together(given: dict[str, Any]) -> None:
    lists = {name: len(value) for name, value in given.items() if isinstance(value, list)}
    if len(set(lists.values())) > 1:
        raise InputError(f"{' and '.join(lists)} must have the same length.")
    for part, whole in _AT_MOST:
        if part in given and whole in given:
            pairs = zip(np.atleast_1d(given[part]), np.atleast_1d(given[whole]), strict=True)
            for count, limit in pairs:
                if count > limit:
                    raise InputError(f"{part} must be at most {whole}, but {count} > {limit}.")


def formula(
    kind: str, assumes: str, source: str, **special: Domain
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Turn a function of plain numbers into a public one that checks them and takes arrays."""

    def register(plain: Callable[..., Any]) -> Callable[..., Any]:
        signature = inspect.signature(plain)
        domains = {name: special.get(name) or _DOMAINS[name] for name in signature.parameters}

        def checked(**given: Any) -> Any:
            given = {name: domains[name].check(name, value) for name, value in given.items()}
            _check_together(given)
            return plain(**given)

        @functools.wraps(plain)
        def public(*args: Any, **kwargs: Any) -> Any:
            bound = signature.bind(*args, **kwargs).arguments
            given = {
                name: value
                for name, value in bound.items()
                if value is not signature.parameters[name].default
            }
            arrays = {k: v for k, v in given.items() if not domains[k].many and np.ndim(v) > 0}
            if not arrays:
                return checked(**given)
            try:
                grids = np.broadcast_arrays(*map(np.asarray, arrays.values()))
            except ValueError:
                raise InputError(f"The shapes of {' and '.join(arrays)} do not match.") from None
            cells = zip(*(grid.flat for grid in grids), strict=True)
            results = [checked(**given | dict(zip(arrays, cell, strict=True))) for cell in cells]
            values = np.array(results)
            return values.reshape(grids[0].shape + values.shape[1:])

        text = inspect.cleandoc(plain.__doc__ or "")
        public.__doc__ = f"{text}\n\nKind: {kind}.\n\nAssumes: {assumes}\n\nSource: {source}"
        required = tuple(k for k, p in signature.parameters.items() if p.default is p.empty)
        summary = " ".join(text.split("\n\n")[0].split())
        CATALOGUE[plain.__name__] = Formula(
            plain.__name__, kind, summary, assumes, source, domains, required, public
        )
        return public

    return register


_NEED_NO_ERRORS = ("finite_realizable_upper",)
_LARGEST_COUNTED_DIMENSION = 25  # past it, a count of labellings is too long to read


def describe(formula: Formula) -> dict[str, Any]:
    keys = ("name", "kind", "summary", "assumes", "source")
    return {key: getattr(formula, key) for key in keys} | {"needs": formula.required}


def evaluate(given: dict[str, Any]) -> list[dict[str, Any]]:
    """Every formula's value at these numbers, unless they break its conditions.

    A number that no formula can use is refused.
    """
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
        absent = " and ".join(map(argument, sorted(fewest)))
        raise InputError(f"No bound uses {argument(idle[0])} without {absent}.")
    return results


def _applies(formula: Formula, given: dict[str, Any]) -> bool:
    if formula.name == "sauer_shelah":
        return given["vc_dim"] <= _LARGEST_COUNTED_DIMENSION
    return formula.name not in _NEED_NO_ERRORS or given.get("errors", 0) == 0
