"""Rows that occur more than once, within the certifying rows or in training too."""

from functools import partial

import numpy as np
from scipy.special import chdtrc

from surefit import bounds
from surefit.data.duplicates import RowHashes, shuffled_keys
from surefit.numerics.arguments import argument
from surefit.numerics.arrays import Array, Floats, first_of_each, numbered
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import counted
from surefit.numerics.results import Finding, Repair, Withholding
from surefit.risk.risk_bounds import Draft, Subsample
from surefit.validation.checks.probe import ProbedDataset

_UNEVEN = 0.1  # the gap between classes, in the share of their rows that training saw


def distinct_rows(
    cases: Array,
    trained: Array,
    truth: Array,
    grouped: bool,
    near: bool,
    among: Array | None = None,
) -> list[Subsample]:
    """The distinct rows that training never saw, as one more way to count.

    Repeats may be natural, and then only the plain bound holds; so no bound is ever lowered.
    """
    among = np.ones(len(cases), bool) if among is None else among
    fresh = among & ~np.isin(cases, trained)
    uneven = uneven_overlap(fresh[among], truth[among])
    if not grouped:
        fresh[among] &= first_of_each(cases[among])
    if np.array_equal(fresh, among) and not near:
        return []
    finding = partial(copies_finding, fresh[among], uneven, near)
    return [Subsample("{}_on_distinct_rows", fresh, finding=finding)]


def uneven_overlap(unseen: Array, truth: Array) -> Finding | None:
    """If the chance that training saw a row depends on its label, the rest are no fair sample."""
    bands = numbered(ProbedDataset.of([], truth).bands)
    sizes, kept = np.bincount(bands), np.bincount(bands, unseen)
    share = kept.sum() / sizes.sum()
    excess = np.square(kept - share * sizes) / (sizes * share * (1 - share) + 1e-12)
    gaps = np.abs(kept / sizes - share)[excess > 1]
    if gaps.max(initial=0) < _UNEVEN or chdtrc(len(sizes) - 1, excess.sum()) > 0.001:
        return None
    return Withholding(
        "repeated_rows",
        "Training saw copies of far more rows of some labels than of others, as after "
        "oversampling, so neither all rows nor the unseen ones are a fair test. Give the "
        f"original rows, or pass {argument('repeats', 'natural')} if new rows will repeat these.",
        "rows of some labels were copied",
    )


def copies_finding(
    fresh: Array, uneven: Finding | None, near: bool, plain: Draft, raised: Draft
) -> Finding | None:
    """Repeats are worth a word if most rows are, or they cost a point, or a class five."""
    if uneven:
        return uneven
    rises = [b.limit - a.limit for a, b in zip(plain.statements, raised.statements, strict=True)]
    classes = [rise for rise, s in zip(rises, plain.statements, strict=True) if s.name == "recall"]
    most = 0.97 if len(classes) <= 10 else 0.9  # of many small classes, one always loses a row
    by_class = max(classes, default=0.0) >= 0.05 and fresh.mean() < most
    several = np.count_nonzero(~fresh) > max(0.01 * len(fresh), 2)
    if not (near or fresh.mean() < 0.5 or (several and (rises[0] >= 0.01 or by_class))):
        return None
    verb, left = "are near-copies of" if near else "repeat", int(fresh.sum())
    cause = "as noise or a join makes them" if near else "more than chance explains"
    result = f"the bound must also hold on the other {left:,} alone" if left else "none counts"
    return Repair(
        "near_copies" if near else "repeated_rows",
        f"{len(fresh) - left:,} of {counted(len(fresh), 'certifying row')} {verb} another row, "
        f"{cause}, so {result}. If they are copies, pass {argument('repeats', 'copies')}, and "
        f"count both runs with {argument('models_tried', 2)}. If new rows will repeat them, pass "
        f"{argument('repeats', 'natural')}.",
    )


def overlap(
    hashes: RowHashes, X: Floats, keys: Array, group_keys: Array | None, repeats: str
) -> tuple[Array, list[Finding]]:
    """Which of these rows must not be counted, and a warning if any might be training rows."""
    trained, found = np.isin(keys := hashes.own(keys), hashes.keys), []
    if repeats == "natural" and not _more_than_usual(trained, hashes):
        trained[:] = False
    elif (
        repeats != "copies"
        and trained.any()
        and (2 * np.isin(hashes.own(shuffled_keys(X)), hashes.keys).sum() >= trained.sum())
        # Shuffling rebuilds the rows of a lone column, so training must show the repeats too.
        and not _more_than_usual(trained, hashes)
        and 2 * _repeated(hashes) >= trained.mean() * len(hashes.keys)
    ):
        message = (
            "So few different rows are possible that training rows cannot be told from new "
            "ones. The bound holds only if these rows are new."
        )
        found = [Finding("cannot_tell_training_rows", message)] if trained.mean() > 0.5 else []
        trained[:] = False
    if group_keys is not None:
        trained |= np.isin(hashes.own(group_keys), hashes.group_keys)
    if trained.all() or _is_whole_table_in(hashes, keys):
        raise InputError(
            "These are the rows or groups that the model was trained on, and they prove "
            "nothing about it. Certify it on rows that it has never seen."
        )
    if trained.any():
        message = f"Set aside {counted(int(trained.sum()), 'row')} that the model was trained on."
        found.append(Repair("training_rows", message))
    return trained, found


def _more_than_usual(trained: Array, hashes: RowHashes) -> bool:
    """Whether these rows match training rows far more often than those match each other."""
    usual = bounds.binomial_upper(_repeated(hashes), len(hashes.keys), 1e-4)
    return bool(bounds.binomial_lower(int(trained.sum()), len(trained), 1e-4) > usual)


def _repeated(hashes: RowHashes) -> int:
    _, sizes = np.unique(hashes.keys, return_counts=True)
    return int(sizes[sizes > 1].sum())


def _is_whole_table_in(hashes: RowHashes, keys: Array) -> bool:
    """Where single rows prove nothing, a whole table is still known by its keys' sum."""
    tables = hashes.keys, np.concatenate([hashes.keys, hashes.held_out_keys])
    ends = ((table, part) for table in tables for part in (keys[: len(table)], keys[-len(table) :]))
    many = len(np.unique(hashes.keys)) > 3  # fewer kinds of row can match in number by chance
    return many and any(table.sum() == part.sum() for table, part in ends)
