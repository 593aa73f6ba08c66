"""Rows that occur more than once, within the certifying rows or in training too."""

from dataclasses import dataclass, field

import numpy as np

from surefit.certificate.certificate import Certificate, extended
from surefit.certificate.counting import Terms, count, loosened
from surefit.certificate.outcomes import Outcomes
from surefit.core.data import Array, Floats, Record, notice
from surefit.core.errors import InputError
from surefit.core.rows import attributes, row_keys
from surefit.core.words import counted

REPEATS = ("check", "copies", "natural")


def _shuffled_keys(X: Floats) -> Array:
    """The keys of rows whose every attribute is drawn by itself."""
    random = np.random.default_rng(0)
    return row_keys(np.hstack([X[random.permutation(len(X)), part] for part in attributes(X)]))


def chance_explains(X: Floats, keys: Array) -> bool:
    """Whether so few rows are possible that these would repeat about as often by chance."""
    n, distinct = len(keys), len(np.unique(keys))
    if distinct == n:
        return False
    by_chance = len(np.unique(_shuffled_keys(X)))
    few_possible = 4 * by_chance <= n
    return few_possible or (by_chance <= 1.25 * distinct and n - distinct <= 2 * (n - by_chance))


def first_of_each(keys: Array) -> Array:
    first = np.zeros(len(keys), bool)
    first[np.unique(keys, return_index=True)[1]] = True
    return first


def repeat_notice(fresh: int, rows: int) -> Record:
    return notice(
        "repeated_rows",
        f"{rows - fresh:,} of {counted(rows, 'certifying row')} repeat another row, more than "
        f"chance explains, so the bound must also hold on the other {fresh:,} alone. Pass "
        "--repeats "
        "copies if they are copies, or --repeats natural if new rows will repeat them too.",
    )


def allow_for_repeats(
    certificate: Certificate, outcomes: Outcomes, terms: Terms, keys: Array, trained: Array
) -> Certificate:
    """Raise the bounds to those of the distinct rows that training never saw.

    Repeats may be natural, and then only the plain bound holds; so no bound is ever lowered.
    """
    fresh = ~np.isin(keys, trained)
    if outcomes.groups is None:
        fresh &= first_of_each(keys)
    if fresh.all():
        return certificate
    other = count(outcomes.take(fresh), terms) if fresh.any() else None
    raised = loosened(certificate, other, f"{certificate.method}_on_distinct_rows")
    if raised.error_bound == certificate.error_bound and fresh.mean() > 0.99:
        return raised
    return extended(raised, warnings=[repeat_notice(int(fresh.sum()), len(keys))])


@dataclass(frozen=True)
class Footprint:
    """Hashes of a model's training rows: enough to know them again, and no more."""

    keys: Array
    held_out_keys: Array = field(default_factory=lambda: np.empty(0, np.uint64))
    group_keys: Array = field(default_factory=lambda: np.empty(0))

    def overlap(
        self, X: Floats, keys: Array, group_keys: Array | None, repeats: str
    ) -> tuple[Array, list[Record]]:
        """Which of these rows must not be counted, and a warning if any might be training rows."""
        trained, found = np.isin(keys, self.keys), []
        if repeats == "natural":
            trained[:] = False
        elif (
            repeats == "check"
            and trained.any()
            and (2 * np.isin(_shuffled_keys(X), self.keys).sum() >= trained.sum())
        ):
            message = (
                "So few different rows are possible that training rows cannot be told from new "
                "ones. The bound holds only if these rows are new."
            )
            found = [notice("cannot_tell_training_rows", message)] if trained.mean() > 0.5 else []
            trained[:] = False
        if group_keys is not None:
            trained |= np.isin(group_keys, self.group_keys)
        if trained.all() or self._is_whole_table_in(keys):
            raise InputError(
                "These are the rows or groups that the model was trained on, and they prove "
                "nothing about it. Certify it on rows that it has never seen."
            )
        if trained.any():
            message = (
                f"Set aside {counted(int(trained.sum()), 'row')} that the model was trained on."
            )
            found.append(notice("training_rows", message))
        return trained, found

    def _is_whole_table_in(self, keys: Array) -> bool:
        """Where single rows prove nothing, a whole table is still known by its keys' sum."""
        tables = self.keys, np.concatenate([self.keys, self.held_out_keys])
        ends = (
            (table, part) for table in tables for part in (keys[: len(table)], keys[-len(table) :])
        )
        many = len(np.unique(self.keys)) > 3  # fewer kinds of row can match in number by chance
        return many and any(table.sum() == part.sum() for table, part in ends)
