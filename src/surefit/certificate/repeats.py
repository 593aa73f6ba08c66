"""Rows that occur more than once, within the certifying rows or in training too."""

import numpy as np

from surefit import bounds
from surefit.certificate.counting import count
from surefit.certificate.forecasts import Observed
from surefit.certificate.statements import Draft
from surefit.data.duplicates import RowHashes, shuffled_keys
from surefit.numerics.arrays import Array, Floats, first_of_each
from surefit.numerics.errors import InputError
from surefit.numerics.formatting import counted
from surefit.numerics.results import Record, notice

REPEATS = ("check", "copies", "natural")


def repeat_notice(fresh: int, rows: int, near: bool = False) -> Record:
    verb = "are near-copies of" if near else "repeat"
    cause = "as noise or a join makes them" if near else "more than chance explains"
    result = f"the bound must also hold on the other {fresh:,} alone" if fresh else "none counts"
    return notice(
        "near_copies" if near else "repeated_rows",
        f"{rows - fresh:,} of {counted(rows, 'certifying row')} {verb} another row, {cause}, so "
        f"{result}. If they are copies, pass --repeats copies, and count both runs with "
        "--models-tried 2. If new rows will repeat them, pass --repeats natural.",
    )


def matter(plain: Draft, raised: Draft, fresh: Array) -> bool:
    """Whether repeats are worth a word: most rows are, or they cost a point, or a class five."""
    rises = [b.limit - a.limit for a, b in zip(plain.statements, raised.statements, strict=True)]
    classes = [rise for rise, s in zip(rises, plain.statements, strict=True) if s.name == "recall"]
    most = 0.97 if len(classes) <= 10 else 0.9  # of many small classes, one always loses a row
    by_class = max(classes, default=0.0) >= 0.05 and fresh.mean() < most
    several = np.count_nonzero(~fresh) > max(0.01 * len(fresh), 2)
    return bool(fresh.mean() < 0.5 or (several and (rises[0] >= 0.01 or by_class)))


def allow_for_repeats(
    draft: Draft, outcomes: Observed, keys: Array, trained: Array, near: bool = False
) -> Draft:
    """Raise the bounds to those of the distinct rows that training never saw.

    Repeats may be natural, and then only the plain bound holds; so no bound is ever lowered.
    """
    fresh = ~np.isin(keys, trained)
    if outcomes.groups is None:
        fresh &= first_of_each(keys)
    if fresh.all() and not near:
        return draft
    other = count(outcomes.take(fresh), draft.terms) if fresh.any() else None
    raised = draft.loosened(other, f"{draft.method}_on_distinct_rows")
    if not near and not matter(draft, raised, fresh):
        return raised
    return raised.warned(repeat_notice(int(fresh.sum()), len(keys), near))


def overlap(
    footprint: RowHashes, X: Floats, keys: Array, group_keys: Array | None, repeats: str
) -> tuple[Array, list[Record]]:
    """Which of these rows must not be counted, and a warning if any might be training rows."""
    trained, found = np.isin(keys, footprint.keys), []
    if repeats == "natural" and not _more_than_usual(trained, footprint):
        trained[:] = False
    elif (
        repeats != "copies"
        and trained.any()
        and (2 * np.isin(shuffled_keys(X), footprint.keys).sum() >= trained.sum())
        # Shuffling rebuilds the rows of a lone column, so training must show the repeats too.
        and not _more_than_usual(trained, footprint)
        and 2 * _repeated(footprint) >= trained.mean() * len(footprint.keys)
    ):
        message = (
            "So few different rows are possible that training rows cannot be told from new "
            "ones. The bound holds only if these rows are new."
        )
        found = [notice("cannot_tell_training_rows", message)] if trained.mean() > 0.5 else []
        trained[:] = False
    if group_keys is not None:
        trained |= np.isin(group_keys, footprint.group_keys)
        if not len(footprint.group_keys):
            message = (
                "The model was fitted without groups, so it cannot be checked whether these groups "
                "were in training. The bound holds only if they were not."
            )
            found.append(notice("cannot_tell_training_groups", message))
    if trained.all() or _is_whole_table_in(footprint, keys):
        raise InputError(
            "These are the rows or groups that the model was trained on, and they prove "
            "nothing about it. Certify it on rows that it has never seen."
        )
    if trained.any():
        message = f"Set aside {counted(int(trained.sum()), 'row')} that the model was trained on."
        found.append(notice("training_rows", message))
    return trained, found


def _more_than_usual(trained: Array, footprint: RowHashes) -> bool:
    """Whether these rows match training rows far more often than those match each other."""
    usual = bounds.binomial_upper(_repeated(footprint), len(footprint.keys), 1e-4)
    return bool(bounds.binomial_lower(int(trained.sum()), len(trained), 1e-4) > usual)


def _repeated(footprint: RowHashes) -> int:
    _, sizes = np.unique(footprint.keys, return_counts=True)
    return int(sizes[sizes > 1].sum())


def _is_whole_table_in(footprint: RowHashes, keys: Array) -> bool:
    """Where single rows prove nothing, a whole table is still known by its keys' sum."""
    tables = footprint.keys, np.concatenate([footprint.keys, footprint.held_out_keys])
    ends = ((table, part) for table in tables for part in (keys[: len(table)], keys[-len(table) :]))
    many = len(np.unique(footprint.keys)) > 3  # fewer kinds of row can match in number by chance
    return many and any(table.sum() == part.sum() for table, part in ends)
