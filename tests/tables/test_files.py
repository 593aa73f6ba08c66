"""Every ordinary way to save a table gives the clean file's numbers, or a message."""

import gzip
import io
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from made_up import loans, saved
from sklearn.datasets import dump_svmlight_file

from surefit import TableEncoder
from surefit.data.labels import labelled_rows
from surefit.data.readers import ReadOptions, delimited, grid, read_table
from surefit.numerics import errors

FIT = "fit data.csv --target outcome --json --model tree"


def book():
    frame = loans(60).replace({"Family": "Famille, élargie"})
    frame["amount"] = (frame["income"] * 1234.5).round(2)
    frame["day"] = pd.date_range("2024-01-05", periods=60, freq="5D")
    frame.loc[::7, "income"] = frame.loc[::11, "home"] = None
    return frame


def written(column, style):
    return lambda f: f.assign(**{column: f[column].map(style)}).to_csv(index=False)


def arff(frame, sparse=False):
    header = (
        "% a comment\n@RELATION 'loan book'\n@attribute income REAL [0, 10]\n@attribute months "
        "integer % whole\n"
        "@attribute home {Own, Rent,\n 'Famille, élargie'}\n@attribute outcome {repaid, late}\n"
        '@attribute amount numeric\n@attribute day date "yyyy-MM-dd"\n@data\n'
    )
    rows = [["?" if pd.isna(v) else repr(str(v)) for v in row] for row in frame.to_numpy()]
    if sparse:
        cells = (
            [f"{i} {v}" for i, v in enumerate(row) if v not in ("'Own'", "'repaid'")]
            for row in rows
        )
        return header + "".join(f"{{{', '.join(row)}}}\n" for row in cells)
    return header + "".join(", ".join(row) + "\n" for row in rows)


def binary(method, **options):
    def write(frame):
        stream = io.BytesIO()
        getattr(frame, method)(stream, index=False, **options)
        return stream.getvalue()

    return write


def plain(frame, **options):
    return frame.to_csv(index=False, **options)


FORMS = {
    "semicolons": lambda f: plain(f, sep=";", decimal=",").encode("utf-8-sig"),
    "tabs in utf-16": lambda f: plain(f, sep="\t", lineterminator="\r\n").encode("utf-16"),
    "utf-16 without a mark": lambda f: plain(f).encode("utf-16-le"),
    "windows-1252": lambda f: plain(f).encode("cp1252"),
    "pipes and old line ends": lambda f: plain(f, sep="|", lineterminator="\r"),
    "spaces": lambda f: plain(f, sep=" ", na_rep="NA"),
    "sep line": lambda f: "sep=;\n" + plain(f, sep=";"),
    "title rows": lambda f: "Loan book, third quarter\nDraft,,,,,\n\n" + plain(f),
    "blank rows": lambda f: plain(f).replace("\n", "\n\n,,,,,\n", 5) + ",,,,,\n",
    "trailing separator": lambda f: plain(f, lineterminator=",\n"),
    "footnote": lambda f: plain(f) + "\nSource: the archive\n",
    "repeated header": lambda f: plain(f[:30]) + plain(f[30:]),
    "all quoted": lambda f: plain(f, quoting=1),
    "row numbers": lambda f: f.to_csv(),
    "missing as #N/A": lambda f: plain(f, na_rep="#N/A"),
    "missing as ?": lambda f: plain(f, na_rep="?"),
    "thousands": written("amount", "{:,.2f}".format),
    "currency": written(
        "amount", lambda v: f"{v:,.2f} €".translate(str.maketrans(",.", "\u00a0,"))
    ),
    "day first": written("day", lambda d: d.strftime("%d.%m.%Y")),
    "month first": written("day", lambda d: d.strftime("%m/%d/%y %I:%M %p")),
    "month names": written("day", lambda d: d.strftime("%a, %B %d, %Y")),
    "time zone": written("day", lambda d: d.strftime("%Y-%m-%dT01:30:00+01:30")),
    "gzip": lambda f: gzip.compress(plain(f).encode()),
    "xlsx": binary("to_excel", startrow=2),
    "parquet": binary("to_parquet"),
    "arff": arff,
    "sparse arff": lambda f: arff(f, sparse=True),
}


def write(content, name="data.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def numbers(content, folder):
    table = read_table(write(content, str(folder / "data")), ReadOptions(expected=("outcome",)))
    rows = labelled_rows(table, "outcome")
    return np.asarray(TableEncoder(output="coded").fit_transform(rows.table)), rows.labels.tolist()


@pytest.mark.filterwarnings("ignore::surefit.numerics.errors.DataWarning")
@pytest.mark.parametrize("form", FORMS)
def test_each_form_reads_as_the_clean_file(form, tmp_path, monkeypatch):
    monkeypatch.setattr(grid, "CHUNK_CELLS", 1)
    values, labels = numbers(FORMS[form](book()), tmp_path)
    np.testing.assert_array_equal(
        values, TableEncoder(output="coded").fit_transform(book().drop(columns="outcome"))
    )
    assert labels == book()["outcome"].tolist()


@pytest.mark.filterwarnings("ignore::surefit.numerics.errors.DataWarning")
@pytest.mark.parametrize("form", ["semicolons", "all quoted", "pipes and old line ends"])
def test_the_fast_path_reads_as_the_slow_one(form, tmp_path, monkeypatch):
    monkeypatch.setattr(grid, "CHUNK_CELLS", 1)
    content = FORMS[form](pd.concat([book()] * 12))
    content = content if isinstance(content, bytes) else content.encode()
    lines, random = content.splitlines(keepends=True), np.random.default_rng(0)
    blocks, fast = [], delimited._Cursor.block

    def outcome(path, block):
        monkeypatch.setattr(delimited._Cursor, "block", block)
        try:
            table = read_table(path, ReadOptions())
        except ValueError as refusal:
            return str(refusal)
        return table.lines.tolist(), [cells.to_pylist() for cells in table.columns.values()]

    for _ in range(30):
        odd = [mutated(lines[9], random), lines[0], b"\n", b";;;;;\n", b'"a\nb"' + lines[9][5:]]
        place = random.integers(300, len(lines))
        path = write(
            b"".join([*lines[:place], odd[random.choice([0, 0, 0, 1, 2, 3, 4])], *lines[place:]]),
            str(tmp_path / "data"),
        )
        assert outcome(path, lambda *a: blocks.append(fast(*a)) or blocks[-1]) == outcome(
            path, lambda *_: None
        )
    assert any(blocks) == (form != "pipes and old line ends")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["12%", "-0.7 %", "0.25"], [0.12, -0.007, 0.25]),
        (["$1,250.50", "($3.10)", "-$4"], [1250.5, -3.1, -4]),
        (["1.234.567", "\u22122,5", "1.000"], [1234567, -2.5, 1000]),
        (["1'234.5", "1e-3", "12,34,567"], [1234.5, 0.001, 1234567]),
    ],
)
def test_written_numbers(cells, expected):
    assert (
        TableEncoder(output="coded").fit_transform({"x": cells}).values[:, 0].tolist() == expected
    )


def test_standard_input(cli, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(plain(loans()).encode())))
    assert (
        cli("fit - --target Outcome --json").certificate
        == cli("fit --target outcome --json", saved(loans())).certificate
    )


@pytest.mark.parametrize(
    ("column", "flag"),
    [
        ([f"{d % 12 + 1:02}/{d % 5 + 1:02}/2024" for d in range(200)], "--dates dmy"),
        ([f"{v % 9 + 1},{v + 100}" for v in range(200)], "--decimal comma"),
    ],
)
def test_a_doubt_names_the_flag_that_settles_it(cli, column, flag):
    saved(loans().drop(columns="income").assign(x=column))
    cli(FIT).assert_refused(flag, '"x"', "line")
    assert cli(f"{FIT} {flag}").json["data"]["schema"][-1]["kind"] in ("date", "number")


@pytest.mark.parametrize("row", [0, 18])  # one trains, and the other is held out
def test_stray_text_among_numbers(cli, row):
    frame = loans().astype({"income": object})
    frame.loc[row, "income"] = "3.1O"
    saved(frame)
    cli(FIT).assert_refused(f"line {row + 2}", '"income"', '"3.1O"')
    assert cli(FIT, "--missing", "3.1O").json["data"]["schema"][0]["kind"] == "number"


def test_codes_stay_categories(cli):
    frame = loans().assign(children=["1", "2", "3", "4+"] * 50)
    saved(frame.assign(outcome=np.where(frame["children"] == "2", "late", "repaid")))
    assert cli(FIT).json["data"]["schema"][-1]["kind"] == "category"
    result = cli(
        "predict data.surefit", saved(frame[:3].assign(children=[1.0, 2.0, 3.0]), "new.csv")
    )
    assert (result.out.split(), result.err) == (["prediction", "repaid", "late", "repaid"], "")


def test_na_can_be_a_label_and_a_category(cli):
    saved(
        loans().replace({"late": "NA", "repaid": "EU", "Own": "NA", "Rent": "AS", "Family": "EU"})
    )
    data = cli(FIT).json["data"]
    assert (data["rows"], data["labels"], data["schema"][2]["levels"]) == (
        200,
        ["EU", "NA"],
        ["AS", "EU", "NA"],
    )


def test_text_and_very_many_categories_stay_small(cli):
    random = np.random.default_rng(0)
    saved(
        loans(3000).assign(
            note=[f"called on day {i} about it" for i in range(3000)],
            town=[f"T{t}" for t in random.integers(0, 200, 3000)],
        )
    )
    result = cli(FIT)
    assert result.codes & {"free_text", "many_categories"} == {"free_text"}
    note, town = (len(column["levels"]) for column in result.json["data"]["schema"][-2:])
    assert (note, town > 150) == (0, True)
    towns = {"town": [f"T{t}" for t in range(300)] * 5 + [f"T{t}" for t in range(200, 300)]}
    encoder = TableEncoder().fit(towns)
    assert encoder.get_feature_names_out().tolist() == [f"town = T{t}" for t in range(200, 300)]
    assert encoder.warnings_[0]["code"] == "many_categories"


def test_sheets(cli):
    with pd.ExcelWriter("book.xlsx") as writer:
        for name, rows in (
            ("Notes", pd.DataFrame({"a": [1]})),
            ("Q1", loans(50)),
            ("Q2", loans(70)),
        ):
            rows.to_excel(writer, sheet_name=name, index=False)
    cli("fit book.xlsx --target outcome").assert_refused("--sheet", "Q1", "Q2")
    cli("fit book.xlsx --target outcome --sheet Q3").assert_refused("Notes")
    assert cli("fit book.xlsx --target outcome --sheet q2 --json").json["data"]["rows"] == 70


@pytest.mark.parametrize("width", [6, 3000])
def test_libsvm_remembers_its_width_and_base(cli, width):
    random = np.random.default_rng(0)
    X = 1.0 * (random.random((300, width)) < 2 / width)
    X[:, 0] = random.normal(size=300)
    y = np.where(X[:, 0] > 0, 1, -1)
    dump_svmlight_file(X, y, "train.svm", zero_based=False)
    assert cli("fit train.svm --json").certificate["error_bound"] < 0.4
    assert cli("predict train.surefit", write("1:3\n0 1:-3 # narrow\n", "new")).out.split()[1:] == [
        "1",
        "-1",
    ]
    assert (
        "Ignored indices above"
        in cli("predict train.surefit", write("1:3 99999999:1\n", "new")).err
    )
    cli("predict train.surefit", write("1 0:3\n", "new")).assert_refused("from 0")
    cli("predict train.surefit", saved(loans())).assert_refused()


def far_cell():
    workbook, stream = openpyxl.Workbook(), io.BytesIO()
    workbook.active["A1"] = workbook.active["XFD1048576"] = "outcome"
    workbook.save(stream)
    return stream.getvalue()


def zipped(content):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("xl/workbook.xml", content)
    return stream.getvalue()


REFUSED = {
    "empty": (lambda: "", "empty"),
    "ragged": (lambda: plain(loans()) + "1,2,3,4,5\n", "line 202"),
    "cut short": (lambda: plain(loans()) + "1,2", "line 202"),
    "open quote": (lambda: plain(loans()).replace("Rent", '"Rent', 1), "quote"),
    "twin columns": (lambda: plain(loans()).replace("months", "income"), '"income"'),
    "infinity": (lambda: plain(loans()) + "inf,2,Own,late\n", "finite"),
    "two currencies": (
        lambda: written("income", lambda v: f"{'$' if v < max(loans()['income']) else '€'}{v}")(
            loans()
        ),
        "one unit",
    ),
    "binary": (lambda: bytes(range(256)) * 9, "text"),
    "cut gzip": (lambda: gzip.compress(plain(loans()).encode())[:-30], "gzip"),
    "columns": (lambda: ",".join(map(str, range(30_000))), "limit of 20,000"),
    "classes": (
        lambda: "a,outcome\n" + "".join(f"{i},c{i % 300}\n" for i in range(3000)),
        "limit is 200",
    ),
    "cell": (lambda: "a,outcome\n" + "x" * 1_000_001 + ",b\n", "limit of 1,000,000"),
    "gzip bomb": (lambda: gzip.compress(b"a" * 10**7), "unpacks"),
    "zip bomb": (lambda: zipped("a" * 10**7), "unpacks"),
    "far cell": (far_cell, "spans"),
    "arff value": (lambda: arff(book()).replace("'Rent'", "Boat"), '"Boat"'),
    "libsvm pair": (lambda: "1 1:2\n" * 5 + "1 2:x\n", '"2:x"'),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals_name_their_cause(cli, name, monkeypatch):
    monkeypatch.setattr(errors, "FREELY_UNPACKED_BYTES", 10**6)
    make, mention = REFUSED[name]
    write(make())
    cli(FIT).assert_refused(mention)


def mutated(content, random):
    data = bytearray(content)
    pieces = [
        b"",
        b'"',
        b",",
        b"\n",
        b";",
        b"\xff",
        b"{",
        b"'",
        b"%",
        b"-",
        b"1e999",
        b":",
        b"\0",
        b" ",
        b"99/",
    ]
    for _ in range(random.integers(1, 4)):
        start = random.integers(len(data) if random.random() < 0.7 else min(len(data), 300))
        piece = pieces[random.integers(len(pieces))] if random.random() < 0.7 else random.bytes(1)
        data[start : start + random.choice([0, 1, 1, 1, 20])] = piece
    return bytes(data)


@pytest.mark.parametrize(
    "form",
    [
        "semicolons",
        "currency",
        "month first",
        "gzip",
        "xlsx",
        "parquet",
        "arff",
        "sparse arff",
        "libsvm",
    ],
)
def test_fuzzed_files_end_in_a_result_or_a_message(cli, form):
    content = FORMS.get(form, lambda f: "".join(f"{m % 2} 1:{m} 3:0.5\n" for m in f["months"]))(
        book()
    )
    content, random = Path(write(content)).read_bytes(), np.random.default_rng(0)
    cli(f"{FIT} --out model")
    statuses = set()
    for _ in range(16):
        write(mutated(content, random))
        statuses |= {cli(FIT).status, cli("predict model data.csv").status}
    assert 2 in statuses <= {0, 2}
