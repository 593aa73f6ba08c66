"""Tables as they come: mixed columns, bare dates, footers, and the oddities of file formats."""

import zipfile
import zoneinfo
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from pyarrow.parquet import encryption

from surefit import CertifiedClassifier, SRMTreeClassifier, TableEncoder, load
from surefit.data.labels import labelled_rows
from surefit.data.readers import ReadOptions, read_table
from surefit.data.table import as_table
from surefit.numerics.errors import DataWarning, InputError

RANDOM = np.random.default_rng(0)
V = RANDOM.integers(100, 9000, 200) / 10
DAYS = pd.Timestamp("2021-01-01") + pd.to_timedelta(RANDOM.integers(0, 900, 200), "D")
SECONDS = [day.timestamp() for day in DAYS]


def coded(cells, **options):
    encoder = TableEncoder(output="coded", **options)
    return encoder, encoder.fit_transform({"x": cells}).values


def tree_of(cli, frame):
    frame.to_csv("data.csv", index=False)
    assert cli("fit data.csv --target y --model tree").status == 0


@pytest.mark.parametrize("words", [["<0.5"] * 5, ["10+"] * 9 + ["V63"] * 6, ["never"] * 400])
@pytest.mark.parametrize(
    ("cells", "meant", "kind"),
    [
        (V.astype(str), V, "number"),
        ([f"{v} kg".replace(".", ",") for v in V], V, "kg"),
        (DAYS.strftime("%Y-%m-%d"), SECONDS, "date"),
        ([f"{v // 60:.0f}m {v % 60 // 1:.0f}s" for v in V], V // 1, "duration"),
    ],
)
def test_words_among_values_are_categories_beside_them(cells, meant, kind, words):
    encoder, values = coded([*cells, *words, ""])
    np.testing.assert_array_equal(values[:, 0], [*meant, *[np.nan] * (len(words) + 1)])
    kinds = np.array(encoder.columns_[1].levels)[values[:-1, 1].astype(int)]
    assert kinds.tolist() == [kind] * len(V) + words
    assert (encoder.n_features_in_, np.isnan(values[-1, 1])) == (1, True)


@pytest.mark.parametrize("units", [("kmpl", "km/kg"), ("$", "€"), ("mW", "MW"), ("kg", "lb")])
@pytest.mark.parametrize("others", [6, 100])
def test_two_units_are_never_taken_for_one(units, others):
    given = [units[row < others] for row in range(len(V))]
    encoder, values = coded([f"{v} {unit}" for v, unit in zip(V, given, strict=True)])
    assert values[:, 0].tolist() == V.tolist()
    assert [encoder.columns_[1].levels[int(code)] for code in values[:, 1]] == given


def test_five_odd_cells_are_ordinary_wherever_the_split_puts_them(cli, same_positions):
    y, held = np.where(V > 400, "a", "b"), np.random.RandomState(0).permutation(len(V))[:40]
    for n_held in (2, 5):
        odd = [*held[:n_held], *np.setdiff1d(range(len(V)), held)[: 5 - n_held]]
        frame = pd.DataFrame({"x": np.where(np.isin(range(len(V)), odd), "<1", V), "y": y})
        tree_of(cli, frame)
        said = cli("predict data.surefit data.csv --reasons 2 --json").json
        assert np.mean(said["predictions"] == y) > 0.95
        assert list(said["columns"]) == ["score", "reason_1"]
    CertifiedClassifier(load("data.surefit").estimator).fit(frame[["x"]], y)
    frame.drop(index=odd[0]).to_csv("data.csv", index=False)
    cli("fit data.csv --target y --model tree").assert_refused("line", '"<1" is not a number')


def test_a_unit_with_no_number_is_a_gap():
    values = coded([*(f"{v} bhp" for v in V), " bhp"])[1]
    np.testing.assert_array_equal(values, np.c_[[*V, np.nan]])


def test_a_word_in_a_column_that_was_all_numbers_still_stops():
    with pytest.raises(InputError, match='row 1, column "x": "<1" is not a number'):
        coded(V.astype(str))[0].transform({"x": ["3", *["<1"] * 9]})


@pytest.mark.parametrize("form", ["%Y%m%d", "%d%m%Y", "%m%d%Y", "%Y%m%d%H%M%S"])
def test_dates_of_bare_digits(form):
    iso = coded(DAYS.strftime("%Y-%m-%d"))[0]
    for cells in (DAYS.strftime(form), DAYS.strftime(form).astype(int)):
        assert coded(cells)[1][:, 0].tolist() == SECONDS
        assert iso.transform({"x": cells}).values[:, 0].tolist() == SECONDS
    assert coded(cells, numeric=["x"])[1][:, 0].tolist() == cells.tolist()
    assert coded([*cells[:9], 20229999])[0].columns_[0].kind == "number"


@pytest.mark.parametrize("form", ["%Y-%m-%d-%H:%M:%S", "%d.%m.%Y-%H:%M", "%Y-%m-%d-%H:%M"])
def test_a_dash_before_the_time(form):
    minutes = np.arange(len(DAYS)) * 7
    cells = (DAYS + pd.to_timedelta(minutes, "m")).strftime(form)
    assert coded(cells)[1][:, 0].tolist() == (SECONDS + 60 * minutes).tolist()


def test_a_place_needs_no_zone_files_of_the_system():
    zoneinfo.reset_tzpath([])
    try:
        values = coded([f"2024-03-0{day} 14:00 Europe/Lisbon" for day in (1, 2)])[1]
    finally:
        zoneinfo.reset_tzpath()
    assert values[0, 0] == pd.Timestamp("2024-03-01 14:00Z").timestamp()


def test_milliseconds_in_place_of_dates_are_named():
    tree = SRMTreeClassifier().fit(pd.DataFrame({"signed": DAYS}), DAYS.year > 2021)
    with pytest.raises(InputError, match='column "signed"'):
        tree.predict(pd.DataFrame({"signed": (np.array(SECONDS) * 1000).astype(int)}))


def test_predict_finds_the_decimal_mark_as_fit_does(cli, tmp_path):
    frame = pd.DataFrame({"kg": (10 * V).astype(int), "rate": V[::-1] / 100, "y": V > 400})
    tree_of(cli, frame)
    for text in ("kg;rate\n8.200;1,5\n1.450;2,25\n", "kg\trate\n8.200\t1,5\n1.450\t2,25\n"):
        (tmp_path / "new.csv").write_text(text)
        assert cli("predict data.surefit new.csv --json").json["predictions"] == ["True", "False"]
    (tmp_path / "new.csv").write_text("kg;rate\n8.200;1\n")
    cli("predict data.surefit new.csv").assert_refused("8.200", "--decimal")
    (tmp_path / "new.csv").write_text("kg;rate\n8200;1.125\n")
    assert cli("predict data.surefit new.csv --json").json["predictions"] == ["True"]


@pytest.mark.parametrize(
    "footer", ["Records: 200,,", "Page 1 of 1,,", ",,\n,Made by Ann,", "Rows:,200,\n© Acme,,"]
)
def test_a_padded_footer_is_no_row(footer, tmp_path):
    body = "".join(f"{'ab'[row % 2]},{v},{row % 3}\n" for row, v in enumerate(V))
    (tmp_path / "t.csv").write_text(f"k,x,y\n{body},Page 1 of 2,\nNew York,,\n{footer}\n")
    with pytest.warns(DataWarning, match="footnote"):
        assert len(read_table(str(tmp_path / "t.csv"), ReadOptions())) == len(V) + 1


def test_no_row_repeats_an_invented_header(tmp_path):
    (tmp_path / "t.csv").write_text("3,1,2\n1,2,3\n2,2,1\n1,2,3\n")
    assert len(read_table(str(tmp_path / "t.csv"), ReadOptions(header_line=0))) == 4


def test_a_name_in_another_spelling_matches_if_only_one_can_be_meant():
    encoder = TableEncoder(output="coded").fit({"area_m2": V, "t1": -V})
    assert encoder.transform({"T 1": [2], "Area M2": [1]}).values.tolist() == [[1, 2]]
    for new in ({"area m2": [1], "AreaM2": [1], "t1": [2]}, {"area_m2": [1], "t-1": [2]}):
        with pytest.raises(InputError, match="The model needs"):
            encoder.transform(new)
    with pytest.raises(InputError, match='needs "a b"'):
        TableEncoder().fit({"a_b": V, "a b": -V}).transform({"a_b": V})


@pytest.mark.parametrize(
    ("name", "cells", "is_number"),
    [
        ("y", RANDOM.integers(20, 61, 400), True),
        ("y", RANDOM.poisson(6, 400), True),
        ("n_visits", RANDOM.poisson(1.5, 400), True),
        ("y", np.r_[np.zeros(386), V[:14] + 0.02], True),
        ("y", V[:20], True),
        ("y", [f"{v // 60:.0f}:{v % 60 // 1:02.0f}:00" for v in V], True),
        ("y", [f"{v // 60:.0f}h {v % 60:.0f}m" for v in V], True),
        ("y", pd.to_timedelta(V, "m"), True),
        ("y", np.arange(400) % 26 + 1, False),
        ("y", [0.5, 1.5, 2.5] * 50, False),
        ("product_code", np.arange(400) % 30 * 7 + 100, False),
        ("y", RANDOM.binomial(6, 0.5, 400) + 3, False),
    ],
)
def test_the_task_is_guessed_as_a_person_would(name, cells, is_number):
    assert labelled_rows(as_table({name: cells}), name, task="auto").of_amounts == is_number


def test_a_doubtful_target_is_named():
    rows = labelled_rows(as_table({"y": RANDOM.poisson(1.5, 400)}), "y", task="auto")
    assert "task='regress'" in rows.warnings[0].message
    for cells in (DAYS, DAYS.strftime("%d/%m/%Y")):
        for task in ("auto", "regress"):
            with pytest.raises(InputError, match="holds dates"):
                labelled_rows(as_table({"y": cells}), "y", task=task)


def reread(path, table=None, **options):
    if table is not None:
        parquet.write_table(table, path, **options)
    return read_table(str(path), ReadOptions())


def test_parquet_keeps_a_far_date(tmp_path):
    far = pa.table({"x": [datetime(9999, 12, 31)]})
    old = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    assert reread(tmp_path / "t", far, **old).columns["x"][0].as_py().year == 9999


def test_parquet_is_held_to_its_checksums_and_its_row_groups(tmp_path):
    plain = {"compression": None, "use_dictionary": False, "write_page_checksum": True}
    reread(path := tmp_path / "t", pa.table({"x": V}), **plain)
    whole = path.read_bytes()
    path.write_bytes(whole.replace(V[3:5].tobytes(), V[5:7].tobytes()))
    with pytest.raises(InputError, match="damaged"):
        reread(path)
    path.write_bytes(whole.replace(b"\x16\x90\x03\x19\x1c\x19", b"\x16\x80\x00\x19\x1c\x19"))
    assert (parquet.read_metadata(path).num_rows, len(reread(path))) == (0, len(V))


def test_encrypted_parquet_is_refused(tmp_path):
    class Keys(encryption.KmsClient):
        def wrap_key(self, key_bytes, master_key_identifier):
            return bytes(key_bytes).hex()

    settings = encryption.EncryptionConfiguration(
        footer_key="a", column_keys={"b": ["x"]}, plaintext_footer=True
    )
    factory = encryption.CryptoFactory(lambda _: Keys())
    locks = factory.file_encryption_properties(encryption.KmsConnectionConfig(), settings)
    with pytest.raises(InputError, match="encrypted"):
        reread(tmp_path / "t", pa.table({"w": V, "x": V}), encryption_properties=locks)


def test_a_record_may_hold_a_date_past_9999():
    days = pa.array(3_000_000 + np.arange(len(V), dtype=np.int32), pa.date32())
    table = pa.table({"x": pa.StructArray.from_arrays([days], ["until"]), "v": V})
    assert TableEncoder().fit(table).warnings_[0].code == "nested_column"


@pytest.mark.parametrize(("old", "new"), [("/", "\\"), ("xl/", "")])
def test_a_workbook_in_another_layout(old, new, tmp_path):
    pd.DataFrame({"x": V, "y": V}).to_excel(tmp_path / "a.xlsx", index=False)
    with zipfile.ZipFile(tmp_path / "a.xlsx") as book, zipfile.ZipFile(tmp_path / "b", "w") as copy:
        for name in book.namelist():
            content = book.read(name)
            copy.writestr(name.replace(old, new), content if new else content.replace(b"xl/", b""))
    assert reread(tmp_path / "b").columns["x"].cast(pa.float64()).to_pylist() == V.tolist()


def test_kept_numbers_are_numbers_in_a_workbook(cli):
    codes = {"code": [f"{row:03}" for row in range(len(V))], "long": 10**17 + np.arange(len(V))}
    tree_of(cli, pd.DataFrame({"x": V, "y": V > 400, **codes}))
    cli("predict data.surefit data.csv --keep x --keep code --keep long --out calls.xlsx")
    rows = list(openpyxl.load_workbook("calls.xlsx").active.values)
    assert rows[1][:3] == (V[0], "000", str(10**17))
