"""A record is read directly, and must come out as a table of one row would."""

import warnings
from datetime import date

import numpy as np
import pandas as pd
import pytest

from surefit import TableEncoder
from surefit.data import table_reader

TRAINED = {
    "size": [1.5, 20, 300],
    "flag": [0, 1],
    "share": ["12%", "7%"],
    "price": ["$1,250.50", "$3"],
    "comma": ["1,5", "2.000,25"],
    "span": ["2h", "1d"],
    "town": ["Rome", "Oslo", "7", "true"],
    "mixed": ["3 kg", "4.5 kg", "7 kg", "light"],
    "day": ["28/5/2011", "1/3/2012"],
    "moment": ["2013-09-15T12:00:00Z", "2014-01-01T03:00:00Z"],
}
CELLS = [
    *(
        0,
        1,
        7,
        7.0,
        -999,
        0.12,
        12,
        2**70,
        np.float32(0.1),
        np.int64(7),
        True,
        None,
        np.nan,
        np.inf,
    ),
    *("", "NA", "7", "1,250", "1.250", "1,5", "12%", "$4", "4 kg", "4 lb", "3h", " ROME", "Bonn"),
    *("yes", "light", "2/3/2020", "2020-02-03", "2020-02-30", "2020-02-03 04:05:06", "20200203"),
    *("2020-02-03T04:05:06Z", "2020-02-03T04:05:06+01:00", date(2020, 2, 3)),
]


def outcome(encoder, X):
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            values = encoder.transform(X).values
        except ValueError as error:
            return str(error)
    return repr(values.tolist()), [str(each.message) for each in caught]


@pytest.mark.parametrize("name", TRAINED)
def test_a_record_reads_as_a_table_does(name):
    X = pd.DataFrame({name: np.resize(np.array(TRAINED[name], object), 40).tolist()})
    for missing in ((), ("-999", "Oslo")):
        encoder = TableEncoder(output="coded", missing=missing).fit(X)
        for cell in CELLS:
            assert outcome(encoder, {name: cell}) == outcome(encoder, [{name: cell}]), cell


def test_an_ordinary_record_needs_no_table(monkeypatch):
    X = pd.DataFrame({k: np.resize(np.array(v, object), 60).tolist() for k, v in TRAINED.items()})
    encoder = TableEncoder(output="coded").fit(X)
    expected, record = encoder.transform(X[1:2]).values, X.to_dict("records")[1]
    monkeypatch.delattr(table_reader, "as_table")
    assert encoder.transform(record | {"comma": "1,5"}).values[0, :4].tolist() == [*expected[0, :4]]
