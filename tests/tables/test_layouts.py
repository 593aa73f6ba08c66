"""Headers, totals, dialects, workbooks, and what a file declares about itself."""

import csv
import warnings
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up import loans, saved
from pyarrow import parquet
from sklearn.pipeline import make_pipeline

from surefit import SRMTreeClassifier, TableEncoder
from surefit.data.labels import labelled_rows
from surefit.data.readers import ReadOptions, grid, read_table, totals
from surefit.data.sparse_encoder import SparseEncoder
from surefit.data.spelling import as_text
from surefit.numerics import errors
from surefit.numerics.errors import InputError

CLEAN = loans(120).to_csv(index=False)
HEADER, _, BODY = CLEAN.partition("\n")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def opened(content=None, path="data", **options):
    """The cells by column, and all warnings as one text."""
    if content is not None:
        Path(path).write_text(content, "utf-8")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        table = read_table(path, ReadOptions(**{"expected": ("outcome",)} | options))
    cells = {name: as_text(column).to_pylist() for name, column in table.columns.items()}
    return cells, " ".join(str(warning.message) for warning in caught)


def summed(frame, word, how="sum"):
    figures = frame[["income", "months"]].agg(how).round(2)
    return f"{figures['income']},{figures['months']:g},{word},\n"


@pytest.mark.parametrize(
    ("content", "mention"),
    [
        (CLEAN + summed(loans(120), "Total"), "line 122 holds totals"),
        (CLEAN + "\n" + summed(loans(120), "Gesamtergebnis"), "totals"),
        (CLEAN + summed(loans(120), "Kopā"), "totals"),
        (CLEAN + summed(loans(120), "") + "Source: the archive\n", "totals"),
        (CLEAN + summed(loans(120), "Sum") + summed(loans(120), "Average", "mean"), "1 more row"),
        (f"{HEADER}\n{summed(loans(120), 'Grand Total')}{BODY}", "line 2 holds totals"),
        (f"{HEADER}\n{summed(loans(120), 'All')}{BODY}", "line 2 holds totals"),
        (CLEAN + summed(loans(120), "Σ") + summed(loans(120), "Ø", "mean"), "1 more row"),
        (
            CLEAN + "".join(summed(loans(120), h, h) for h in ("mean", "std", "min", "count")),
            "3 more rows",
        ),
        (f"{CLEAN}{loans(120).income.mean():.1f},{loans(120).months.mean():.0f},Avg,\n", "totals"),
        (
            HEADER
            + "\n"
            + "".join(
                part.to_csv(index=False, header=False) + summed(part, "Subtotal")
                for part in (loans(120)[:2], loans(120)[2:70], loans(120)[70:])
            ),
            "2 more rows",
        ),
        (f"{HEADER}\n------,-,--,-\n{BODY}", "line 2"),
        (f"{HEADER}\nkEUR,1/month,,\n{BODY}", "line 2"),
        (
            f'{HEADER}\nIncome?,For how long?,Home?,Paid?\n{{"Id":1}},{{"Id":2}},a,b\n{BODY}',
            "line 3",
        ),
    ],
)
def test_rows_that_are_no_cases_are_skipped(content, mention):
    cells, said = opened(content)
    assert (cells, mention in said) == (opened(CLEAN)[0], True)


def test_a_long_file_loses_its_total_too(monkeypatch):
    monkeypatch.setattr(grid, "CHUNK_CELLS", 1)
    monkeypatch.setattr(totals, "_WHOLE_CELLS", 1)
    assert len(opened(CLEAN + BODY * 5 + summed(loans(120), "TOTAL"))[0]["home"]) == 720


@pytest.mark.parametrize("row", ["3.1,12,Total,late", "3.1,12,Total loss,late", "9999,12,Own,late"])
def test_rows_that_only_resemble_totals_stay(row):
    for content in (f"{CLEAN}{row}\n", f"{HEADER}\n{row}\n{BODY}"):
        cells, said = opened(content)
        assert (len(cells["home"]), said) == (121, "")


def test_a_file_without_a_header_says_so():
    for expected in ("1", "late", "outcome"):
        with pytest.raises(InputError, match="header_line=0"):
            opened(BODY, expected=(expected,))
    assert list(opened(BODY, header_line=0)[0]) == ["1", "2", "3", "4"]
    numbers = "".join(f"{i % 5},{i / 4},{i % 2}\n" for i in range(50))
    for header in ("0,1,2", "2021,2022,2023", "400,300,outcome"):
        assert list(opened(f"{header}\n{numbers}", expected=("2",))[0]) == header.split(",")


@pytest.mark.parametrize("header", [",,,outcome", ",,home,outcome", "Loans\n,months,,outcome"])
def test_blank_names(header):
    assert list(opened(f"{header}\n{BODY}")[0].values()) == list(opened(CLEAN)[0].values())


def test_blank_names_need_no_target_to_be_found():
    assert opened(f",,home,outcome\n{BODY}", expected=())[0]["home"] == opened(CLEAN)[0]["home"]


@pytest.mark.parametrize("separator", ",\t\x01")
def test_a_separator_behind_a_backslash(separator):
    frame = loans(120).assign(note=[f"a{separator}b", *"c" * 119])
    text = frame.to_csv(sep=separator, index=False, quoting=csv.QUOTE_NONE, escapechar="\\")
    assert opened(text)[0]["note"] == frame["note"].tolist()


@pytest.mark.parametrize("lines", [False, True])
def test_json_is_named(lines):
    with pytest.raises(InputError, match="holds JSON"):
        opened(loans().to_json(orient="records", lines=lines))


@pytest.mark.parametrize("separator", " \t,;")
def test_row_names_as_r_writes_them(separator):
    text = loans(120).to_csv(sep=separator, index_label=False, quoting=csv.QUOTE_NONNUMERIC)
    cells, said = opened(text)
    assert (len(cells.pop("unnamed 1")), cells) == (120, opened(CLEAN)[0])
    assert "one name short" in said


@pytest.mark.parametrize("row", [0, 50, 900])
@pytest.mark.parametrize(
    ("separator", "written", "meant"),
    [
        ("\t", '"Weird Al" Y', '"Weird Al" Y'),
        ("\t", '"never closed', '"never closed'),
        ("\t", '"two\nlines"', "two\nlines"),
        ("\t", '"a ""b"""', 'a "b"'),
        (",", r'"27\" screen"', '27" screen'),
        (",", r'"say \"a\", then \"b\""', 'say "a", then "b"'),
        (",", '"two\nlines \\"a\\" b"', 'two\nlines "a" b'),
        (",", '"C:\\"', "C:\\"),
    ],
)
def test_quotes_in_other_dialects(separator, written, meant, row):
    names = ["plain"] * row + [written, "plain", 'five"' if separator == "\t" else "plain"] * 2
    lines = [f"{name}{separator}{i}{separator}late\n" for i, name in enumerate(names + ["z"] * 9)]
    cells, _ = opened(separator.join(["name", "x", "outcome\n"]) + "".join(lines))
    assert cells["name"][:-9] == [meant if name == written else name for name in names]


def workbook(edit):
    book = openpyxl.Workbook()
    for row in [list(loans(120)), *loans(120).to_numpy().tolist()]:
        book.active.append(row)
    edit(book, book.active)
    book.save("data")


def hide_a_copy(book, sheet):
    book.copy_worksheet(sheet).sheet_state = "hidden"


@pytest.mark.parametrize(
    ("edit", "mention"),
    [
        (hide_a_copy, ""),
        (lambda _, s: setattr(s["XFD1048576"], "number_format", "0.0"), ""),
        (lambda b, _: b.create_sheet("notes").cell(10**6, 999, "x"), "ALK1000000"),
        (lambda _, s: s.cell(500, 9, "checked"), "footnote"),
        (lambda _, s: s.cell(125, 1, "Source: the archive"), "footnote"),
        (lambda _, s: (s.insert_rows(1), s.cell(1, 1, "Loans"), s.merge_cells("A1:D1")), ""),
        (lambda _, s: (s.insert_rows(2), [s.merge_cells(f"{c}1:{c}2") for c in "ABCD"]), ""),
    ],
)
def test_what_surrounds_a_sheets_table_is_ignored(edit, mention):
    workbook(lambda *_: None)
    clean, _ = opened()
    workbook(edit)
    cells, said = opened()
    assert (cells, mention in said, bool(said)) == (clean, True, bool(mention))


def test_a_far_cell_is_named():
    workbook(lambda _, sheet: sheet.cell(99_000, 1000, "x"))
    with pytest.raises(InputError, match="ALL99000"):
        opened()


def test_merged_cells_formulas_and_durations():
    def edit(_, sheet):
        sheet["C2"], sheet["A7"], sheet["B9"], sheet["A8"] = (
            "Boat",
            7,
            "=1+1",
            timedelta(hours=26.5),
        )
        sheet.merge_cells("C2:C5")
        sheet.merge_cells("A7:B7")

    workbook(edit)
    cells, said = opened()
    assert (cells["home"][:4], cells["months"][5]) == (["Boat"] * 4, "7")
    assert (cells["income"][6], "recalculate" in said) == ("26:30:00", True)


@pytest.mark.parametrize(
    ("declared", "pattern"),
    [("yy-MM-dd", "%y-%m-%d"), ("MM/dd/yyyy", "%m/%d/%Y"), ("yyyyMMdd'T'HH", "%Y%m%dT%H")],
)
def test_a_declared_date_format_holds(declared, pattern):
    days = [datetime(2010 + i, i, 13 - i, tzinfo=UTC) for i in range(1, 13)]
    rows = "".join(f"{day:{pattern}}\n" for day in days)
    Path("data").write_text(f'@relation r\n@attribute a date "{declared}"\n@data\n{rows}?\n')
    values = TableEncoder(output="coded").fit_transform(read_table("data", ReadOptions())).values
    np.testing.assert_array_equal(values[:, 0], [*map(datetime.timestamp, days), np.nan])


def test_wide_sparse_arff_stays_sparse_and_is_matched_by_name():
    def table(names, *expected):
        header = "".join(f"@attribute {n} {'{a,b}' if n == 'y' else 'real'}\n" for n in names)
        rows = [f"{{{names.index(f'w{i}')} {i}, {names.index('w9')} 1}}\n" for i in range(1, 4)]
        Path("data").write_text(f"@relation r\n{header}@data\n{''.join(rows)}")
        return read_table("data", ReadOptions(expected=expected))

    words = [f"w{i}" for i in range(1500)]
    training = labelled_rows(table(["y", *words], "y"), "y")
    assert (training.table.sparse.nnz, training.labels.tolist()) == (6, ["a"] * 3)
    encoded = SparseEncoder().fit(training.table).transform(table(words[::-1]))
    assert encoded.toarray().tolist() == [[1, 0, 0, 1], [0, 1, 0, 1], [0, 0, 1, 1]]
    dense = TableEncoder(output="coded").fit({"w2": [0, 1], "w3": [0, 1]})
    assert dense.transform(table(words)).values.tolist() == [[0, 0], [2, 0], [0, 3]]


def test_the_whole_libsvm_file_decides_the_base_and_the_groups():
    Path("data").write_text("1 qid:4 500:1\n+1 qid:4 7:2\n-1 qid:5 0:3\n")
    rows = labelled_rows(read_table("data", ReadOptions()), None)
    assert (rows.groups.tolist(), len(set(rows.labels))) == (["4", "4", "5"], 2)
    encoder = SparseEncoder().fit(rows.table.take(np.arange(2)))
    assert encoder.transform(rows.table).shape == (3, 3)


@pytest.mark.parametrize("nested", [False, True])
def test_parquet_text_is_measured_before_it_expands(nested, monkeypatch):
    monkeypatch.setattr(errors, "FREELY_UNPACKED_BYTES", 10**6)
    text = pa.array(["x" * 10**4] * 2000)
    cells = pa.StructArray.from_arrays([text], ["a"]) if nested else text
    parquet.write_table(pa.table({"note": cells}), "data")
    with pytest.raises(InputError, match=r'"note" expands past the limit'):
        opened()


CELLS = {
    "whole": st.integers(-(10**6), 10**6),
    "decimal": st.decimals(-999, 999, places=2),
    "float": st.floats(-1e6, 1e6).map(lambda value: float(f"{value:.12g}")),
    "short float": st.integers(-9999, 9999).map(lambda value: np.float32(value / 100)),
    "truth": st.booleans(),
    "day": st.dates(date(1950, 1, 1), date(2060, 1, 1)),
    "moment": st.integers(0, 10**9).map(lambda s: datetime(2000, 1, 1) + timedelta(seconds=s)),
    "duration": st.integers(0, 10**6).map(lambda s: timedelta(seconds=s)),
    "word": st.sampled_from(["Łódź", 'a "b", c', "two\nlines", "007", "x y", "-", "3 kg", "É"]),
}


@settings(max_examples=25)
@given(st.data(), st.lists(st.sampled_from(sorted(CELLS)), min_size=1, max_size=4, unique=True))
def test_csv_xlsx_and_parquet_give_the_same_predictions(data, kinds):
    random = np.random.default_rng(data.draw(st.integers(0, 999)))
    columns, score = {"noise": random.normal(size=80).round(3).tolist()}, np.zeros(80)
    for kind in kinds:
        pool = data.draw(st.lists(CELLS[kind], min_size=2, max_size=12, unique=True))
        pool = sorted(pool) + [None] * data.draw(st.booleans())
        if kind == "word":
            pool += ["north", "south", "east", "west"]
        places = random.integers(len(pool), size=80)
        columns[kind], score = [pool[p] for p in places], score + places / len(pool)
    columns["outcome"] = np.where(score > np.median(score), "yes", "no").tolist()
    rows = [list(columns), *zip(*columns.values(), strict=True)]

    with open("data.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append([float(str(c)) if isinstance(c, np.float32) else c for c in row])
    book.save("data.xlsx")
    parquet.write_table(pa.table(columns), "data.parquet")

    names = ["data.csv", "data.xlsx", "data.parquet"]
    copies = [labelled_rows(read_table(name, ReadOptions()), "outcome") for name in names]
    answers = set()
    for training in copies:
        model = make_pipeline(TableEncoder(output="coded"), SRMTreeClassifier())
        model.fit(training.table, training.labels)
        answers |= {tuple(model.predict(copy.table)) for copy in copies}
        for copy in copies:
            np.testing.assert_array_equal(
                model[0].transform(copy.table), model[0].transform(training.table)
            )
    assert len(answers) == 1


@pytest.mark.parametrize(("guess", "mention"), [(0.93, "--score"), (-1, '"-1"')])
def test_a_prediction_that_is_no_label_is_named(cli, guess, mention):
    saved(pd.DataFrame({"truth": [0, 1] * 20, "guess": [str(guess), "1", "0", "1"] * 10}))
    result = cli("certify data.csv --target truth --predicted guess")
    assert (result.status, mention in result.err) == (2 if guess > 0 else 0, True)


def test_a_long_table_is_split_without_copies_and_gives_the_same_result(cli, monkeypatch):
    fit = f"fit {saved(loans())} --target outcome --model tree --json"
    expected = cli(fit).json
    monkeypatch.setattr("surefit.data.table._MOST_COPIED", 0)
    monkeypatch.setattr("surefit.data.table._MOST_NARROW_BYTES", 1500)
    assert cli(fit).json == expected
