"""Columns that mix numbers, dates or durations with words, or one unit with another.

Such a column is learnt as two: its value where it has one, and each cell's kind as a category.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from surefit.data import spelling
from surefit.data.dates import WrittenDates, read_durations
from surefit.data.numbers import WrittenNumbers, unit_key

LEAST_ODD_CELLS = 5  # fewer look like typing errors
KIND_STYLES = ("number", "date", "duration")  # of the category: what its column's values are


def kind_key(text: str) -> str:
    return unit_key(spelling.tidy(text))


def kinds_of(text: pa.Array, style: str) -> pa.Array:
    """A number's unit, `style` for any other value, and the cell itself where it is no value."""
    kinds = pa.scalar(style, text.type)
    if style == "number":
        written = WrittenNumbers.with_words(text)
        is_value, kinds = written.is_number, written.units.fill_null(style)
    elif style == "date":
        is_value = WrittenDates.of(text).is_date
    else:
        is_value = ~np.isnan(read_durations(text))
    return pc.if_else(is_value, kinds, text)
