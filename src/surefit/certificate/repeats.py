"""Rows that occur more than once, within the certifying rows or in training too."""

import numpy as np

from surefit.certificate.counting import count
from surefit.certificate.outcomes import Outcomes
from surefit.certificate.statements import Draft
from surefit.core.data import Array, Floats, Footprint, Record, notice
from surefit.core.errors import InputError
from surefit.core.rows import first_of_each, shuffled_keys
from surefit.core.words import counted

REPEATS = ("check", "copies", "natural")


def repeat_notice(fresh: int, rows: int) -> Record:
    return notice(
        "repeated_rows",
        f"{rows - fresh:,} of {counted(rows, 'certifying row')} repeat another row, more than "
        f"chance explains, so the bound must also hold on the other {fresh:,} alone. Pass "
        "--repeats copies if they are copies, or --repeats natural if new rows repeat them too.",
    )


def allow_for_repeats(draft: Draft, outcomes: Outcomes, keys: Array, trained: Array) -> Draft:
    """Raise the bounds to those of the distinct rows that training never saw.

    Repeats may be natural, and then only the plain bound holds; so no bound is ever lowered.
    """
    fresh = ~np.isin(keys, trained)
    if outcomes.groups is None:
        fresh &= first_of_each(keys)
    if fresh.all():
        return draft
    other = count(outcomes.take(fresh), draft.terms) if fresh.any() else None
    raised = draft.loosened(other, f"{draft.method}_on_distinct_rows")
    if raised.headline == draft.headline and fresh.mean() > 0.99:
        return raised
    return raised.warned(repeat_notice(int(fresh.sum()), len(keys)))


def overlap(
    footprint: Footprint, X: Floats, keys: Array, group_keys: Array | None, repeats: str
) -> tuple[Array, list[Record]]:
    """Which of these rows must not be counted, and a warning if any might be training rows."""
    trained, found = np.isin(keys, footprint.keys), []
    if repeats == "natural":
        trained[:] = False
    elif (
        repeats == "check"
        and trained.any()
        and (2 * np.isin(shuffled_keys(X), footprint.keys).sum() >= trained.sum())
    ):
        message = (
            "So few different rows are possible that training rows cannot be told from new "
            "ones. The bound holds only if these rows are new."
        )
        found = [notice("cannot_tell_training_rows", message)] if trained.mean() > 0.5 else []
        trained[:] = False
    if group_keys is not None:
        trained |= np.isin(group_keys, footprint.group_keys)
    if trained.all() or _is_whole_table_in(footprint, keys):
        raise InputError(
            "These are the rows or groups that the model was trained on, and they prove "
            "nothing about it. Certify it on rows that it has never seen."
        )
    if trained.any():
        message = f"Set aside {counted(int(trained.sum()), 'row')} that the model was trained on."
        found.append(notice("training_rows", message))
    return trained, found


def _is_whole_table_in(footprint: Footprint, keys: Array) -> bool:
    """Where single rows prove nothing, a whole table is still known by its keys' sum."""
    tables = footprint.keys, np.concatenate([footprint.keys, footprint.held_out_keys])
    ends = ((table, part) for table in tables for part in (keys[: len(table)], keys[-len(table) :]))
    many = len(np.unique(footprint.keys)) > 3  # fewer kinds of row can match in number by chance
    return many and any(table.sum() == part.sum() for table, part in ends)
