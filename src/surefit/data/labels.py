"""Takes the target out of a table, as classes or as amounts, and refuses one that is neither."""

import re
import unicodedata
import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from surefit.data import spelling
from surefit.data.columns import EDITION, is_declared_missing, present
from surefit.data.dates import WrittenDates, read_durations
from surefit.data.frames import as_amounts
from surefit.data.gaps import unlabelled_finding
from surefit.data.inference import Inference
from surefit.data.numbers import any_numbers, unit_key
from surefit.data.subgroups import banded
from surefit.data.table import SPARSE_GROUP, SPARSE_LABEL, Table, as_table
from surefit.data.tasks import MANY_CLASSES, is_quantity, may_be_quantity
from surefit.numerics.arguments import argument
from surefit.numerics.arrays import Array, Floats
from surefit.numerics.errors import MAX_CLASSES, DataWarning, InputError
from surefit.numerics.formatting import counted, listed, quoted
from surefit.numerics.results import Finding

_FIRST_ROWS = 5000
_UNPADDED = re.compile(
    r"[+-]?(?:0|[1-9]\d{0,14})(?:[.,]0{0,2}|\.0{4,}|(?:\.\d+)?e[+-]?\d\d?)?", re.I
)

_ENDS = [rf"(?i)^\s*{sign}(?:inf|infinity|∞)\s*$" for sign in ("[-\u2212]", r"\+?")]

# Where these signs lead the amount, a comma parts thousands. Beside € it may be a decimal mark.
_GROUPED_MONEY = r"^[\s(+-]*(?:US)?[$£¥₹]\s?-?[1-9]\d{0,2}(?:,\d{3})+[\s)]*$"


def text_of(table: Table, name: str) -> Array:
    """A column's cells as they are spelled, trimmed, with "" where one is empty."""
    spellings, codes = spelling.distinct(table.columns[name])
    return np.array([text.strip() for text in spellings], dtype=object)[codes]


def _labels_of(table: Table, name: str, missing: Sequence[str]) -> Array:
    """Each label in its commonest spelling, with "" where there is none."""
    spellings, codes = spelling.distinct(table.columns[name])
    declared = pa.types.is_dictionary(table.columns[name].type)
    keys = [text.strip() if declared else _label_key(text) for text in spellings]
    alike: dict[str, Counter[str]] = defaultdict(Counter)
    for key, text, count in zip(keys, spellings, np.bincount(codes).tolist(), strict=True):
        alike[key][text.strip()] += count
    usual = {key: max(sorted(texts), key=texts.__getitem__) for key, texts in alike.items()}
    labels = np.array([usual[key] for key in keys], dtype=object)
    blank = [key == "" or (key == "?" and not declared) for key in keys]
    labels[np.array(blank, bool) | is_declared_missing(spellings, missing, EDITION)] = ""
    return labels[codes]


def _label_key(text: str) -> str:
    """The same for texts that look the same, and for 1, +1 and 1.0. Padded codes stay apart."""
    text = spelling.tidy(text)
    if _UNPADDED.fullmatch(number := text.replace("\u2212", "-")):
        return repr(float(number.replace(",", ".")) + 0.0)
    return text


@dataclass(frozen=True)
class Labelled:
    """The rows that have a label, with the columns that are not to be learnt from taken out."""

    table: Table
    target: str
    labels: Array
    group: str | None
    groups: Array | None
    subgroups: dict[str, Array]
    missing: Sequence[str]
    warnings: list[Finding]
    unit: str = ""  # of a number
    unlabelled: Table | None = None

    @property
    def of_amounts(self) -> bool:
        return self.labels.dtype.kind == "f"


def labelled_rows(
    table: Table,
    target: str | None,
    missing: Sequence[str] = (),
    group: str | None = None,
    by: Sequence[str] = (),
    ignore: Sequence[str] = (),
    task: str = "classify",
    decimal: str | None = None,
) -> Labelled:
    """The labels are floats if `task` is "regress", or "auto" and they are a quantity."""
    if table.is_libsvm:
        target, group = SPARSE_LABEL, group or table.match(SPARSE_GROUP)
    elif target is None:
        raise InputError(
            f"Name the column to predict with {argument('target')}. {table.list_columns()}"
        )
    target = table.find(target)
    group = group and table.find(group)
    if group == target:
        raise InputError(f"Column {quoted(target)} cannot be both the target and the group.")
    amounts = task == "regress" or (task == "auto" and _holds_amounts(table, target, missing))
    if amounts:
        labels, unit = amounts_in(table, target, missing, decimal)
    else:
        labels, unit = _labels_of(table, target, missing), ""
    unlabelled = np.isnan(labels) if amounts else labels == ""
    if unlabelled.all():
        raise InputError(f"{table.source} has no rows with a label in column {quoted(target)}.")
    notices, blank = [], None
    if unlabelled.any():
        gaps = table.take(np.flatnonzero(unlabelled))
        if (filled := np.any([text_of(gaps, name) != "" for name in gaps.columns], axis=0)).any():
            message = (
                f"Left out {counted(int(filled.sum()), 'row')} with no {quoted(target)} (the first "
                "is "
                f"{table.place} {gaps.lines[filled][0]}). The certificate covers rows that have a "
                "label."
            )
            notices.append(unlabelled_finding(message, int(filled.sum()), len(table)))
            blank = gaps.take(np.flatnonzero(filled))
        table, labels = table.take(np.flatnonzero(~unlabelled)), labels[~unlabelled]
    if task == "auto" and not amounts and may_be_quantity(target, Counter(labels.tolist())):
        message = (
            f"The numbers in {quoted(target)} were taken as classes. If they count or measure "
            f"something, pass {argument('task', 'regress')}."
        )
        notices.append(Finding("doubtful_task", message))
    return Labelled(
        table.without([target, *filter(None, [group]), *map(table.find, ignore)]),
        target,
        labels,
        group,
        _groups(table, group) if group else None,
        dict(_crossed(table, name, missing, decimal) for name in by),
        missing,
        notices + ([] if amounts else _doubtful_classes(sorted(set(labels)))),
        unit,
        blank,
    )


def unit_of(y: Any) -> str | None:
    """Of numbers that are written as text."""
    return (_any_amounts(y)[1] or None) if np.asarray(y).dtype.kind in "OU" else None


def _any_amounts(y: Any) -> tuple[Floats, str]:
    cells = np.ravel(y)
    return (cells, "") if cells.dtype.kind == "f" else amounts_in(as_table({"y": cells}), "y")


def require_unit(name: str, y: Any, unit: str, known: str, median: float) -> None:
    """Refuse numbers in another unit than the `known` one, in which `median` is typical."""
    if unit and known and unit_key(unit) != unit_key(known):
        raise InputError(
            f"Column {quoted(name)} is in {quoted(unit)}, but the target is in "
            f"{quoted(known)}. Convert the column."
        )
    if (unit == "%") == (known == "%") or not len(sizes := np.abs(present(_any_amounts(y)[0]))):
        return
    # 12 may stand for 12%, and 0.12 may too.
    if known == "%" and np.median(sizes) > (10 * abs(median) or 1):
        raise InputError(
            f"Column {quoted(name)} has no % sign, which the target had. Write "
            "percentages as 12% or as 0.12."
        )
    if unit == "%" and abs(median) > 10 * np.median(sizes):
        raise InputError(
            f"Column {quoted(name)} has a % sign, which the target did not have. Write it without."
        )


def has_labels(table: Table, target: str | None, missing: Sequence[str]) -> bool:
    name = SPARSE_LABEL if table.is_libsvm else target and table.match(target)
    return bool(name and (_labels_of(table, name, missing) != "").any())


def predictions_in(rows: Labelled, name: str, may_decline: bool = False) -> Array:
    """A column of predicted labels, spelled as the true ones are."""
    name = rows.table.find(name)
    answers = text_of(rows.table, name)
    if (empty := answers == "").any() and may_decline and not empty.all():
        given = np.full(len(answers), None)
        given[~empty] = predictions_in(
            replace(rows, table=rows.table.take(np.flatnonzero(~empty))), name
        )
        return given
    if empty.any():
        raise InputError(
            f"{rows.table.where(int(empty.argmax()), name)} is empty. Predict every row."
        )
    classes = sorted(set(rows.labels))
    answers = respelled(answers, classes)
    if not (strange := sorted(set(answers) - set(classes))):
        return answers
    is_score = any_numbers(spelling.text_array(strange)) % 1 > 0
    if is_score.any() and not np.any(any_numbers(spelling.text_array(classes)) % 1 > 0):
        example = strange[int(is_score.argmax())]
        raise InputError(
            f"{rows.table.where(int((answers == example).argmax()), name)}: {quoted(example)} "
            f"looks like a score, not like one of the labels {listed(classes)}. If the column "
            f"holds scores, pass {argument('score', name)} in place of {argument('predicted')}. "
            f"If it predicts a number, pass {argument('task', 'regress')}."
        )
    message = (
        f"Column {quoted(name)} predicts {listed(strange)}, which no row has as its label "
        f"({listed(classes)}), so {counted(int(np.isin(answers, strange).sum()), 'row')} count as "
        "wrong. If it is another way to write a label, write both columns the same."
    )
    warnings.warn(message, DataWarning, 2)
    return answers


def _groups(table: Table, name: str) -> Array:
    spellings, codes = spelling.distinct(table.columns[name])
    if (empty := np.array([not text.strip() for text in spellings])[codes]).any():
        raise InputError(
            f"{table.where(int(empty.argmax()), name)} is empty. Give each row a group."
        )
    return np.array([spelling.fold_code(text) for text in spellings], dtype=object)[codes]


def _crossed(
    table: Table, name: str, missing: Sequence[str], decimal: str | None
) -> tuple[str, Array]:
    """The subgroups of one column, or of each pair of values of two."""
    names = [
        table.find(part.strip()) for part in ([name] if table.match(name) else name.split(","))
    ]
    parts = [_subgroups(table, each, missing, decimal) for each in names]
    joined = (
        [", ".join(map(str, row)) for row in zip(*parts, strict=True)] if parts[1:] else parts[0]
    )
    return ", ".join(names), np.asarray(joined, object)


def _subgroups(table: Table, name: str, missing: Sequence[str], decimal: str | None) -> Array:
    with suppress(InputError):
        numbers = amounts_in(table, name, missing, decimal)[0]
        if (bands := banded(name, numbers)) is not numbers:
            return bands
    values = text_of(table, name)
    values = respelled(values, sorted(set(values)), merge=True)
    if len(set(values)) > MAX_CLASSES:
        raise InputError(
            f"{argument('by')} needs a column of at most {MAX_CLASSES} values; "
            f"{quoted(name)} has more."
        )
    return np.where(values == "", "(missing)", values)


def respelled(texts: Any, labels: Sequence[Any], merge: bool = False) -> Array:
    """Each text as the label that it matches: exactly, or else in another spelling."""
    is_binary = sorted(spelling.truth(str(label)) or "" for label in labels) == ["0", "1"]

    def key(text: str) -> str:
        return (spelling.fold_truth if is_binary else spelling.fold_code)(_label_key(text))

    alike = {key(str(label)): label for label in reversed(labels)}
    exact = {} if merge else {str(label): label for label in labels}
    matches = {t: exact.get(t, alike.get(key(t), t)) for t in set(texts)}
    return np.array([matches[text] for text in texts], dtype=object)


def _loose_key(label: str) -> str:
    return spelling.fold_code(unicodedata.normalize("NFKC", label).rstrip(".,;!"))


def _doubtful_classes(classes: list[str]) -> list[Finding]:
    notices = []
    for label in classes:
        if spelling.fold(label) in spelling.MISSING and not spelling.na_is_a_code(classes):
            message = (
                f"{quoted(label)} was read as a class. "
                f"If it means that the label is missing, pass {argument('missing', [label])}."
            )
            notices.append(Finding("doubtful_label", message))
    keys = Counter(map(_loose_key, classes))
    if alike := [label for label in classes if keys[_loose_key(label)] > 1]:
        message = (
            f"The labels {listed(sorted(alike, key=_loose_key))} were read as different "
            "classes. If some mean the same, spell them the same."
        )
        notices.append(Finding("doubtful_label", message))
    return notices


def _holds_amounts(table: Table, name: str, missing: Sequence[str]) -> bool:
    """Whether the column would make poor classes. The first rows often settle it."""
    for part in (table.take(np.arange(min(len(table), _FIRST_ROWS))), table):
        labels = _labels_of(part, name, missing)
        if len(set(labels) - {""}) > MAX_CLASSES:
            break
    return is_quantity(name, Counter(labels[labels != ""].tolist()))


def require_classes(labels: Array, name: str) -> None:
    """Refuse labels that a classifier cannot be trained on."""
    classes = list(dict.fromkeys(labels.tolist()))
    column = f"Column {quoted(name)}"
    if len(classes) < 2:
        raise InputError(
            f"{column} has only one class, {quoted(classes[0])}. A classifier needs two classes or "
            "more."
        )
    thin = len(classes) > MANY_CLASSES and len(labels) < 3 * len(classes)
    if thin or len(classes) > MAX_CLASSES:
        raise InputError(
            f"{column} has {len(classes):,} classes in {len(labels):,} rows. The limit is "
            f"{MAX_CLASSES}, with three rows each on average. Merge rare classes, or pick another "
            f"target. If it is a number to predict, pass {argument('task', 'regress')}."
        )


def no_positives(label: Any = None) -> str:
    named = "" if label is None else f", {quoted(label)}"
    return (
        f"No row has the positive class{named}, so these rows show nothing of how well it is "
        "found. Add rows that have it."
    )


def is_yes(label: Any) -> bool:
    return spelling.truth(str(label)) == "1"


def amounts_in(
    table: Table, name: str, missing: Sequence[str] = (), decimal: str | None = None
) -> tuple[Floats, str]:
    """A column's numbers, with NaN where a cell is empty, and their unit if they have one."""
    cells = table.columns[name]
    if not decimal and spelling.is_text(cells) and table.separator != ";":
        marked = spelling.as_text(cells).filter(pc.match_substring(spelling.as_text(cells), ","))
        decimal = (
            "."
            if pc.all(pc.match_substring_regex(marked, _GROUPED_MONEY), min_count=1).as_py()
            else None
        )
    head = spelling.blank_out(cells.slice(0, 200), missing).drop_null()
    if 2 * np.sum(WrittenDates.of(head).is_date & _is_no_amount(head)) > len(head):
        raise InputError(
            f"Column {quoted(name)} holds dates. Give it as a number, such as days since a start, "
            f"or pass {argument('task', 'classify')} if each date is a class."
        )
    if pa.types.is_time(cells.type):  # a spreadsheet's duration of under a day
        table = table.with_columns({name: spelling.as_text(cells)})
    try:
        column, values = Inference(table, (), {name}, {name}, missing, decimal, None).column(name)
    except InputError as error:  # its advice is for a column to learn from
        advice = argument("categorical", [name]), argument("task", "classify")
        raise InputError(str(error).replace(*advice)) from None
    return values, column.unit


def _is_no_amount(text: pa.Array) -> Array:
    return np.isnan(any_numbers(text)) & np.isnan(read_durations(text))


def filled_amounts_in(
    table: Table, name: str, missing: Sequence[str] = (), decimal: str | None = None
) -> tuple[Floats, str]:
    """Like `amounts_in`, where a cell may be infinite, but not empty."""
    cells = table.columns[name]
    ends = [spelling.flags(pc.match_substring_regex(spelling.as_text(cells), p)) for p in _ENDS]
    if (infinite := ends[0] | ends[1]).any():
        finite = pc.if_else(infinite, None, spelling.as_text(cells))
        table = table.with_columns({name: finite})
    values, unit = amounts_in(table, name, missing, decimal)
    values = np.select(ends, [-np.inf, np.inf], values)
    if (gaps := np.isnan(values)).any():
        raise InputError(f"{table.where(int(gaps.argmax()), name)} is empty. Give it a number.")
    return values, unit


def read_amounts(y: Array) -> Floats:
    """Numbers, which may be text such as "$1,250"."""
    return as_amounts(
        filled_amounts_in(as_table({"y": y}), "y")[0] if y.dtype.kind in "OU" else y, "y"
    )
