"""What is done about dependent rows: a second hold-out, a narrower promise, or none.

The checks never read the random hold-out. So half of it still certifies at the full delta, beside
the second, and the worse of the two is promised. docs/theory.md has the argument.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surefit.data.dataset import Dataset, Variable, row_numbers
from surefit.data.privacy import LEAST_ROWS
from surefit.numerics.arrays import Floats, Indices, first_of_each, first_rows, numbered
from surefit.risk.risk_bounds import Subsample
from surefit.validation.checked_table import CheckedTable
from surefit.validation.checks.findings import Dependences, cases
from surefit.validation.checks.groups import (
    LEAST_GROUPS,
    Grouping,
    blocks_of,
    levels_of,
    narrowing_to,
)
from surefit.validation.checks.probe import ProbedDataset, is_measurement, one_of_each
from surefit.validation.periods import FILE_ORDER
from surefit.validation.recounts import COUNTED_ONCE, as_groups, by_rows
from surefit.validation.splits import Split, set_aside, set_latest_aside, usual_share

_LARGEST_SHARE = 0.3
_LARGEST_CASE = (
    50  # more equal rows than this are a kind of row, whose number the model should know
)


@dataclass(frozen=True)
class Repairer:
    table: CheckedTable
    data: Dataset
    found: Dependences
    random: Any

    def repaired(self, first: Split, turns: Indices, share: float | None) -> Split:
        """`first` is a random split by these turns."""
        found = self.found
        if found.interpolated or not found.needs_split:
            return self.recounted(first)
        n_kept = (turns[first.held].max() + 2) // 2
        kept, pool = np.flatnonzero(turns < n_kept), np.flatnonzero(turns >= n_kept)
        probed = self.table.take(pool).probed(self.data.target[pool])
        blocks = self._blocks(probed, pool, turns[pool])
        size = turns.max() + 1 if blocks is None or found.series else blocks.max() + 1
        share = min(share or usual_share(size), _LARGEST_SHARE)
        if found.series:
            second = set_latest_aside(self._times(probed, pool), share, blocks, self.random)
        else:
            assert blocks is not None
            second = self._blocks_aside(blocks, turns[pool], n_kept / (turns.max() + 1), share)
        second = self._counted(second, blocks, probed)
        held = np.union1d(kept, pool[second.held])
        own = Subsample(rows=held.searchsorted(pool[second.held]))
        ways = [way.within(own) for way in second.ways]
        ways[0] = replace(ways[0], share=found.share)
        ways.append(Subsample("{}_or_random_rows", held.searchsorted(kept)))
        provenance = second.provenance | {
            "split_found": True,
            "found_groups": found.cases and found.cases.name,
        }
        split = replace(
            second, train=pool[second.train], held=held, ways=tuple(ways), provenance=provenance
        )
        return self._narrowed(split.noting(*found.repairs(_HELD_OUT)))

    def recounted(self, split: Split) -> Split:
        """For a split that must stand as it is."""
        if self.found.interpolated:
            return split.noting(self.found.withholding(self.data.classes))
        if not (grouping := self.found.cases):
            return self._narrowed(split)
        keys = self._keys(grouping.name)
        ways = as_groups(blocks := blocks_of(keys[split.counted]), self.found.share)
        if (
            len(np.unique(blocks[new := ~np.isin(keys[split.counted], keys[split.train])]))
            < LEAST_GROUPS
        ):
            return self._among_known(split.noting(ways=ways), grouping)
        ways.append(Subsample("{}_on_new_groups", new, blocks[new], share=self.found.share))
        return split.noting(*self.found.repairs(COUNTED_ONCE), ways=ways)

    def _narrowed(self, split: Split) -> Split:
        grouping = self.found.grouping
        return self._among_known(split, grouping) if grouping and grouping.recurs else split

    def _among_known(self, split: Split, grouping: Grouping) -> Split:
        keys = self._keys(grouping.name)
        known, ways = np.isin(keys, levels := levels_of(keys[split.train])), []
        for way in split.ways:
            rows = known[split.held if way.rows is None else split.held[way.rows]]
            ways += (
                []
                if rows.all()
                else [Subsample("{}_on_known_levels", rows, share=way.share).within(way)]
            )
        split = replace(split, ways=(*split.ways, *ways), known_column=grouping.name)
        return split.noting(narrowing_to(grouping.name, len(levels)))

    def _keys(self, name: str) -> Floats:
        keys = self.table.keys(name)
        if keys is None:  # a sparse or coded table
            return next(column.values for column in self.table.variables if column.name == name)
        return keys

    def _blocks(self, probed: ProbedDataset, pool: Indices, turns: Indices) -> Indices | None:
        """The rows that must stay together. The user's own groups are never parted."""
        if self.found.cases:
            blocks = blocks_of(self._keys(self.found.cases.name)[pool])
            return numbered(blocks[first_rows(units := numbered(turns))][units])
        if self.found.copies:
            return numbered(cases(probed, self.found.near))
        return None if self.data.groups is None else numbered(turns)

    def _times(self, probed: ProbedDataset, pool: Indices) -> Variable:
        clock = self.found.series and self.found.series.clock
        columns = (c for c in probed.variables if clock and c.name == clock.name and c.has_order)
        return next(columns, None) or Variable.of(FILE_ORDER, "number", pool + 1)

    def _blocks_aside(self, blocks: Indices, turns: Indices, gone: float, share: float) -> Split:
        """The random hold-out took this share of the units, and so more small blocks than large.

        Passing over large ones with the right chance leaves every block as likely as any other.
        """
        sizes = np.bincount(blocks[first_of_each(turns)])
        chances = (1 - gone) * (1 - (-gone / (1 - gone)) ** sizes)
        order = np.argsort(first_rows(blocks))[self.random.permutation(len(sizes))]
        passed_over = self.random.random_sample(len(sizes)) >= chances[order]
        in_turn = order[np.argsort(passed_over, kind="stable")]
        name = self.found.cases and self.found.cases.name
        provenance = {"split": "groups" if name else "cases", "split_column": name}
        return replace(set_aside(np.argsort(in_turn)[blocks], share), provenance=provenance)

    def _counted(self, second: Split, blocks: Indices | None, probed: ProbedDataset) -> Split:
        """Each group counts as one, and each case by one of its rows. One copy of a row trains."""
        if blocks is None:
            return second
        held, train, times = numbered(blocks[second.held]), second.train, second.times
        if self.found.copies and not self.found.cases:
            rows = one_of_each(held)
            ways, times = (
                [Subsample(rows=rows), Subsample("{}_on_all_rows")],
                times and times.take(rows),
            )
            equal = row_numbers([*probed.inputs, probed.target_column], len(probed))[train]
            is_kind = np.bincount(equal)[equal] > _LARGEST_CASE
            # Categories whose levels no longer repeated would be taken for identifiers.
            varied = (c for c in probed.inputs if is_measurement(c) or c.sizes.max() < LEAST_ROWS)
            train = train[first_of_each(equal) | is_kind | (next(varied, None) is None)]
        else:
            ways = [Subsample(groups=held), *(by_rows(held) if self.found.cases else ())]
        groups = numbered(blocks[train])
        return replace(second, train=train, ways=tuple(ways), times=times, train_groups=groups)


_HELD_OUT = "{} were held out too, and the promise is the worse of two tests"
