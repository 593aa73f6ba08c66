"""One value in many spellings, and spellings that must stay apart."""

import dataclasses
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from babel.dates import format_date

from surefit import TableEncoder, load, save
from surefit.data.labels import labelled_rows, respelled
from surefit.data.table import as_table
from surefit.numerics.errors import InputError

RANDOM = np.random.default_rng(0)
AMOUNTS = (RANDOM.integers(20, 9000, 60) / 10).tolist()
SECONDS = RANDOM.integers(1, 9000, 60).tolist()
MOMENTS = [datetime(2021, 1, 1, tzinfo=UTC) + timedelta(seconds=s * 7919) for s in SECONDS]


def table(cells):
    return pa.table({"x": cells, "other": np.arange(len(cells)) % 7 / 2})


def fitted(cells, **options):
    return TableEncoder(output="coded", **options).fit(table(cells))


def read(encoder, cells):
    return encoder.transform(table(cells)).values[:, 0].tolist()


def learnt(cells, **options):
    encoder = fitted(cells, **options)
    assert encoder.columns_[0].kind in ("number", "date"), encoder.warnings_
    return read(encoder, cells)


@pytest.mark.parametrize(
    ("pattern", "hours_east"),
    [
        ("%Y-%m-%d %H:%M:%S CEST", 2),
        ("%Y-%m-%d %H:%M:%S.000 UTC", 0),
        ("%Y-%m-%dT%H:%M:%S-05:00[America/Lima]", -5),
        ("%Y-%m-%d %H:%M:%S +0530 IST", 5.5),
        ("%Y-%m-%d %H:%M:%S+02", 2),
        ("%a %b %d %H:%M:%S PDT %Y", -7),
        ("%a %b %d %H:%M:%S +0100 %Y", 1),
        ("%a, %d %b %Y %H:%M:%S GMT", 0),
        ("%a %b %d %Y %H:%M:%S GMT+0200 (Central European Summer Time)", 2),
        ("%d/%b/%Y:%H:%M:%S -0700", -7),
        ("%d%b%Y:%H:%M:%S", 0),
        ("%Y%m%dT%H%M%SZ", 0),
        ("%Y/%m/%d %I:%M:%S %p GMT+2", 2),
        ("%B %d, %Y at %I:%M:%S\u202f%p", 0),
        ("%m/%d/%Y, %I:%M:%S %p EST", -5),
        ("%d-%b-%y %H:%M:%S", 0),
        ("%d.%m.%Y %H:%M:%S Uhr", 0),
        ("%A, %d/%m/%Y %H:%M:%S", 0),
        ("%H:%M:%S %d/%m/%Y", 0),
        ("%Y年%m月%d日 %H:%M:%S", 0),
        ("%Y. %m. %d. %H:%M:%S", 0),
        ("%d.%m.%Y klo %H.%M.%S", 0),
        ("%Y-%m-%d-%H.%M.%S.000000", 0),
        ("%Y-%m-%d_%H-%M-%S", 0),
        ("%Y:%m:%d %H:%M:%S", 0),
        ("%Y%m%d %H:%M:%S", 0),
        ("%Y年%m月%d日 %H時%M分%S秒", 0),
        ("%d-%b-%y %I.%M.%S.000000 %p", 0),
        ("%b %d %Y %I:%M:%S:000%p", 0),
        ("%Y%m%d_%H%M%S", 0),
        ("%Y_%m_%d %H:%M:%S", 0),
        ("#%Y-%m-%d %H:%M:%S#", 0),
        ("%I:%M:%S %p - %d %b %Y", 0),
        ("%Y-%m-%d %H:%M:%S Pacific Daylight Time", -7),
        ("%Y-%m-%d %H:%M:%S MYT", 8),
    ],
)
def test_exported_moments(pattern, hours_east):
    cells = [(moment + timedelta(hours=hours_east)).strftime(pattern) for moment in MOMENTS]
    assert learnt(cells) == [moment.timestamp() for moment in MOMENTS]


def test_a_named_place_has_its_summer_time():
    cells = [f"2024-03-31 {clock} Europe/Berlin" for clock in ("01:30:00", "03:30:00")]
    assert learnt(cells) == [pd.Timestamp(f"2024-03-31 0{h}:30Z").timestamp() for h in (0, 1)]


@pytest.mark.parametrize(
    ("cell", "meant"),
    [
        ("2023Q4", "2023-10-01"),
        ("Q2 2023", "2023-04-01"),
        ("2023-W02", "2023-01-09"),
        ("2023W02", "2023-01-09"),
        ("2023M02", "2023-02-01"),
        ("Feb-23", "2023-02-01"),
        ("2023-01-09+01:00", "2023-01-08 23:00"),
        ("2023-01-09 7:16 PM ET", "2023-01-10 00:16"),
        ("2023-07-09 7:16 PM ET", "2023-07-09 23:16"),
        ("2023/1/9 下午 7:16", "2023-01-09 19:16"),
        ("2023. 1. 9. 오전 12:16", "2023-01-09 00:16"),
    ],
)
def test_periods_and_halves_of_the_day(cell, meant):
    assert learnt([cell, "2020-01-01"])[0] == pd.Timestamp(meant).timestamp()


@pytest.mark.parametrize("zero", [0xFF10, 0x660, 0x966])
def test_digits_of_other_scripts(zero):
    digits = {ord("0") + digit: zero + digit for digit in range(10)}
    assert learnt([str(amount).translate(digits) for amount in AMOUNTS]) == AMOUNTS


@pytest.mark.parametrize("form", ["medium", "long", "full"])
@pytest.mark.parametrize("language", ["en", "de", "fr", "es", "it", "pt", "nl", "sv", "ru", "tr"])
def test_days_in_many_languages(language, form):
    cells = [format_date(moment, form, language) for moment in MOMENTS]
    assert learnt(cells) == [moment.timestamp() // 86400 * 86400 for moment in MOMENTS]


@pytest.mark.parametrize("pattern", ["%Y-%m", "%m/%Y", "%b %Y"])
def test_months(pattern):
    starts = [datetime(m.year, m.month, 1, tzinfo=UTC).timestamp() for m in MOMENTS]
    assert learnt([moment.strftime(pattern) for moment in MOMENTS]) == starts


@pytest.mark.parametrize(
    "cells",
    [
        ["May", "June", "April"],
        ["May 5", "June 12", "April 30"],
        ["2010-11", "2011-12", "2012-13"],
        ["3G", "4G", "5G"],
        ["1st", "2nd", "3rd"],
        ["Room 12", "Room 14", "Room 7"],
        ["10.0.0.1", "10.0.0.2", "10.1.1.12"],
        ["6 months", "1 year", "2 years"],
        ["P1", "P2", "P3"],
        ["R1", "R2", "R30"],
        ["INV 1", "INV 2", "INV 30"],
        ["3M", "6M", "12M"],
        [f"{row}{seat}" for row in range(1, 5) for seat in "ABCDEF"],
    ],
)
def test_codes_that_resemble_values_stay_categories(cells):
    encoder = fitted(cells * 20)
    assert (set(encoder.columns_[0].levels), encoder.warnings_) == (set(cells), ())


@pytest.mark.parametrize(
    "pattern",
    [
        "{} kg",
        "{}kg",
        "{} °C",
        "{} km/h",
        "{} m²",
        "{} sq ft",
        "{} zł",
        "SEK {}",
        "Rs. {}",
        "{} €/m2",
        "{} l/100km",
        "{} m3/h",
        "{}℃",
        '{}"',
        "{}/100",
        "{} miles per hour",
        "{} dB(A)",
        "{} (kg)",
        "{} W/m²K",
        "{} 10^9/L",
        "{} x10^3/uL",
        "QAR {}",
        "R {}",
        "S/ {}",
    ],
)
def test_a_unit_word(pattern):
    assert learnt([pattern.format(amount) for amount in AMOUNTS]) == AMOUNTS
    assert learnt([pattern.format(str(a).replace(".", ",")) for a in AMOUNTS]) == AMOUNTS


def test_one_unit_to_a_column():
    encoder = fitted([f"{amount} days" for amount in AMOUNTS])
    assert read(encoder, ["1 day", "2 Days", "3"]) == [1, 2, 3]
    with pytest.raises(InputError, match='"2 weeks" is not in days'):
        read(encoder, ["3 days", "2 weeks"])
    with pytest.raises(InputError, match='"9 lb" is not in kg'):
        fitted([f"{amount} kg" for amount in AMOUNTS] + ["9 lb"])
    with pytest.raises(InputError, match='"950" is not in k'):
        fitted([f"{amount}k" for amount in AMOUNTS] + ["950"])


@pytest.mark.parametrize(
    "write",
    [
        lambda s: f"{s // 60:02}:{s % 60:02}",
        lambda s: str(timedelta(seconds=s)).removeprefix("0:"),
        lambda s: str(pd.Timedelta(seconds=s)),
        lambda s: pd.Timedelta(seconds=s).isoformat(),
        lambda s: f"{s // 3600}h {s // 60 % 60}m {s % 60}s".removeprefix("0h "),
        lambda s: f"{s // 60} min {s % 60} sec",
        lambda s: timedelta(seconds=s),
        lambda s: f"{s // 60}:{s % 60:02} min",
        lambda s: f"{s // 60}分{s % 60}秒",
        lambda s: f"0-{timedelta(seconds=s)}",
        lambda s: f"+00 {timedelta(seconds=s)}",
        lambda s: f"{s // 3600}:{s // 60 % 60}:{s % 60}",
        lambda s: f"{s // 60} minute(s) and {s % 60} second(s)",
        lambda s: f"{s // 60}m:{s % 60}s",
        lambda s: f"{s // 60}'{s % 60:02}\"",
        lambda s: f"P0Y0M0DT{s // 60}M{s % 60}S",
    ],
)
def test_durations(write):
    assert learnt([write(seconds) for seconds in SECONDS]) == SECONDS


def test_long_and_negative_durations():
    seconds = [s * 97 - 200_000 for s in SECONDS]
    for kind in (timedelta, pd.Timedelta):
        assert learnt([str(kind(seconds=s)) for s in seconds]) == seconds


def test_hours_and_whole_prices():
    assert learnt(["1h05", "27h30", "40:15 h"]) == [3900, 99_000, 144_900]
    assert learnt([f"kr {seconds},-" for seconds in SECONDS]) == SECONDS


def test_one_colon_does_not_say_hours_or_minutes():
    encoder = fitted([f"{s // 60}:{s % 60:02}" for s in SECONDS])
    with pytest.raises(InputError, match="hours or minutes"):
        read(encoder, ["40:55:00"])


@pytest.mark.parametrize(
    "spelling", ["-999", "-999.0", "-999,00", "-9.99E+02", "\u2212999", -999.0]
)
def test_a_missing_code_matches_in_any_spelling(spelling):
    for cells in (
        AMOUNTS,
        ["a", "b"] * 9,
        [f"{a} kg" for a in AMOUNTS],
        [f"{a}%" for a in AMOUNTS],
    ):
        assert np.isnan(read(fitted(cells, missing=["-999"]), [spelling])).all()
    data = as_table({"y": ["a", "b", str(spelling)], "x": [1, 2, 3]})
    assert labelled_rows(data, "y", ["-999.0"]).labels.tolist() == ["a", "b"]


@pytest.mark.filterwarnings("error")
def test_truth_values_match_in_any_spelling():
    forms = [[False, True], [0, 1], [0.0, 1.0], ["0", "1"], ["FALSE", "TRUE"], ["no", "yes"]]
    for training in forms:
        encoder = fitted(training * 9)
        for new in [*forms, ["FALSCH", "WAHR"], ["off", "on"], ["否", "是"]]:
            assert read(encoder, new) == read(encoder, training)
    assert read(fitted([True, None] * 9), [1]) == [0]  # the code of its only category
    with pytest.raises(InputError, match="not a number"):
        read(fitted(AMOUNTS), ["True"])
    assert respelled(np.array(["1", "0.0"]), ["False", "True"]).tolist() == ["True", "False"]


def test_decimals_and_short_floats_are_their_digits():
    exact = [Decimal(str(amount)) for amount in AMOUNTS]
    assert learnt(exact) == learnt(np.float32(AMOUNTS)) == AMOUNTS


@pytest.mark.parametrize(
    "codes",
    [
        ["042", "0042", "7"],
        ["3.1", "3.10", "3.9"],
        ["0", "00", "X"],
        [10**18 + i for i in range(3)],
    ],
)
def test_codes_that_both_occur_stay_apart(codes):
    assert len(set(read(fitted(codes * 9), codes))) == 3


@pytest.mark.parametrize("levels", [["AA", "Aa", "aa"], ["NA", "null", "?"], ["1", "01", "1.0"]])
def test_declared_categories_hold(levels):
    cells = pa.array([*levels, None] * 9).dictionary_encode()
    codes = read(fitted(cells), [*levels, None])
    assert (sorted(codes[:3]), np.isnan(codes[3])) == ([0, 1, 2], True)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("unnamed 1", RANDOM.integers(0, 2000, 300)),
        ("Unnamed: 0", np.r_[:150, :150]),
        ("order_id", RANDOM.integers(0, 5000, 300)),
        ("X", RANDOM.permutation(2000)[:300]),
        ("CUSTOMERID", RANDOM.integers(0, 10**6, 300)),
        ("Kundennummer", RANDOM.integers(0, 10**6, 300)),
        ("订单编号", RANDOM.integers(0, 10**6, 300)),
        ("Order No.", RANDOM.integers(0, 10**6, 300)),
        ("parcel", [str(17 * 10**17 + 3 * i) for i in range(300)]),
    ],
)
def test_row_numbers_with_gaps_or_repeats_are_left_out(name, values):
    encoder = TableEncoder().fit({name: values, "x": np.arange(300) % 7})
    assert [warning["code"] for warning in encoder.warnings_] == ["identifier_column"]


@pytest.mark.parametrize("start", [0, 44_000])
def test_whole_measurements_and_days_are_no_identifiers(start):
    values = start + RANDOM.choice(2000, 300, replace=not start)
    assert TableEncoder().fit({"v": values, "x": np.arange(300) % 7}).warnings_ == ()


def test_a_change_of_meaning_is_named():
    zoned = pd.Series(MOMENTS).dt.tz_convert("Asia/Tokyo")
    local, percent = zoned.dt.tz_localize(None), [f"{a / 10:.2f}%" for a in AMOUNTS]
    tiny = [f"{a / 1000:.4f}%" for a in AMOUNTS]
    for training, new in [
        (zoned, local),
        (local, zoned),
        (zoned.astype(str), local.astype(str)),
        (percent, [a / 10 for a in AMOUNTS]),
        (tiny, [a / 1000 for a in AMOUNTS]),
        ([a / 10 for a in AMOUNTS], percent),
    ]:
        with pytest.raises(InputError, match=r'column "x".*(time zone|% sign)'):
            read(fitted(training), new)
    assert read(fitted(zoned), zoned.dt.tz_convert("UTC").astype(str)) == learnt(zoned)
    assert read(fitted(percent), [0.125]) == read(fitted([0.1, 0.2]), ["12.5%"]) == [0.125]


def test_labels_that_look_the_same_are_one_class():
    labels = [
        "refusé",
        "refuse\u0301",
        "refusé",
        "1",
        "1.0",
        "+1",
        "1",
        "1e0",
        "01",
        "-0",
        "0",
        "0",
    ]
    rows = labelled_rows(as_table({"y": labels}), "y")
    assert rows.labels.tolist() == ["refusé"] * 3 + ["1"] * 5 + ["01"] + ["0"] * 3


@pytest.mark.parametrize("wild", [[9999.0], [-1e300], [999.0] * 9, [-999.0, 9999.0, 1e7]])
def test_a_few_wild_cells_do_not_flatten_the_rest(wild, tmp_path):
    values = np.random.default_rng(0).normal(size=500)
    save(TableEncoder().fit({"x": [*values, *wild]}), tmp_path / "encoder")
    scaled = load(tmp_path / "encoder").transform({"x": [*values, *wild]})
    np.testing.assert_allclose(scaled[:500], TableEncoder().fit_transform({"x": values}))
    assert np.abs(scaled[:500]).max() < np.abs(scaled[500:]).min() < 6


@pytest.mark.parametrize("values", [RANDOM.lognormal(size=999), np.r_[np.zeros(990), 1:10]])
def test_long_tails_are_not_wild(values):
    scaled = TableEncoder().fit_transform({"x": values})[:, 0]
    np.testing.assert_allclose(scaled, (values - values.mean()) / values.std())


def test_nested_and_viewed_columns():
    assert "nested" in fitted([[a, 1.0] for a in AMOUNTS]).warnings_[0]["message"]
    assert "nested" in fitted([{"a": a} for a in AMOUNTS]).warnings_[0]["message"]
    viewed = as_table(table(pa.array(["a", "b"] * 9, pa.string_view()))).take(np.arange(10))
    assert TableEncoder().fit(viewed).columns_[0].levels == ("a", "b")


def test_a_column_of_format_1_is_read_as_it_was():
    encoder = fitted(AMOUNTS, missing=["-999"])
    encoder.blocks_ = tuple(
        dataclasses.replace(b, column=dataclasses.replace(b.column, edition=None, extent=None))
        for b in encoder.blocks_
    )
    assert read(encoder, ["-999.0"]) == [-999]
    assert read(encoder, np.float32([0.1])) == [float(np.float32(0.1))]
