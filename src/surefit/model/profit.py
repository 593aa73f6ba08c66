"""The rule that flags a row where acting on it is expected to pay."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from surefit.data.frames import count_rows, has_names
from surefit.data.labels import filled_amounts_in
from surefit.data.table import as_table
from surefit.model.rules import Flag, Predictions, RowPrediction
from surefit.numerics.arrays import Floats
from surefit.numerics.errors import InputError
from surefit.numerics.expression import where
from surefit.numerics.formatting import quoted

_NEVER = 1e300
_EDGE = 1e-12
_TIE = 1e-9  # so that a row that just breaks even is left alone, however it is rounded


def read_stakes(amounts: tuple[float | str, float | str], *tables: Any) -> Floats:
    """Rows by 2. A column is taken from the first of these tables that has it."""
    columns = []
    for amount, role in zip(amounts, ("benefit", "spend"), strict=True):
        if not isinstance(amount, str):
            columns.append(np.full(count_rows(tables[0]), float(amount)))
            continue
        named = [as_table(table) for table in tables if has_names(table)]
        if not named:
            raise InputError(
                f"The {role} is the column {quoted(amount)}, so the rows need named columns."
            )
        table = next((table for table in named if table.match(amount)), named[0])
        values = filled_amounts_in(table, name := table.find(amount))[0]
        if (odd := ~np.isfinite(values) | (values < 0)).any():
            raise InputError(
                f"{table.where(int(odd.argmax()), name)} is no {role}. Give 0 or more."
            )
        columns.append(values)
    return np.column_stack(columns)


def log_odds(scores: Floats, probable: bool) -> Floats:
    return (
        scipy.special.logit(scores.clip(_EDGE, 1 - _EDGE))
        if probable
        else scores.clip(-_NEVER, _NEVER)
    )


@dataclass(frozen=True)
class Profitable(Flag):
    """Flags where chance * benefit > spend. `threshold` is the cut for typical amounts.

    It always flags above the benefit's cap, and never above the spend's, so that no row can lose
    more than a cap against flagging all or none.
    """

    risk = "profit"
    amounts: tuple[float | str, float | str]  # the benefit and the spend, or their columns
    caps: tuple[float, float]
    probable: bool  # whether the scores are probabilities
    line: tuple[float, float] = (1.0, 0.0)  # from their log odds to the chance's
    spreads: tuple[float, float] = (
        0.0,
        0.0,
    )  # of its gains on none and on all, as other rows showed

    def stakes(self, X: Any) -> Floats:
        return read_stakes(self.amounts, X)

    def chances(self, scores: Floats) -> Floats:
        return scipy.special.expit(self.line[0] * log_odds(scores, self.probable) + self.line[1])

    def cuts(self, said: Predictions) -> Floats:
        assert said.stakes is not None
        return self.cuts_for(*said.stakes.T)

    def cuts_for(self, benefit: Floats, spend: Floats) -> Floats:
        needed = log_odds(spend / np.maximum(benefit, _EDGE), True)
        cuts = (needed + _TIE - self.line[1]) / self.line[0]
        cuts = np.where(
            spend >= benefit, _NEVER, scipy.special.expit(cuts) if self.probable else cuts
        )
        is_rich, is_dear = benefit > self.caps[0], spend > self.caps[1]
        return np.select([is_rich & ~is_dear, is_dear & ~is_rich], [-_NEVER, _NEVER], cuts)

    def expression(self, said: RowPrediction) -> RowPrediction:
        return super().expression(said)

    def _cut_expression(self, said: RowPrediction) -> Any:
        if not any(isinstance(amount, str) for amount in self.amounts):
            return self.threshold
        zero = 0 * said.scores[0]
        benefit, spend = (said.cell(a) if isinstance(a, str) else zero + a for a in self.amounts)
        share = (spend / benefit.clip(_EDGE)).clip(_EDGE, 1 - _EDGE)
        cut = ((share / (1 - share)).log() + _TIE - self.line[1]) / self.line[0]
        cut = where(spend >= benefit, 2.0, 1 / (1 + (-cut).clip(-500, 500).exp()))
        is_rich, is_dear = benefit > self.caps[0], spend > self.caps[1]
        return where(is_rich & ~is_dear, -1.0, where(is_dear & ~is_rich, 2.0, cut))
