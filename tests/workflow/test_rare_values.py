"""What few rows hold is found in nothing that is saved or shown."""

import io
import json
import re
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from written import reviews

import surefit
from surefit import TableEncoder, load
from surefit.data.columns import UnseenCategoryWarning
from surefit.data.privacy import inner_range
from surefit.report.charts import _pooled

FAR = [-876543.0, 7654321.0, 8765432.0, 9876543.0]


def saved(path):
    """The file's text, and every number in it outside the learner's own state."""

    def numbers(part):
        if isinstance(part, dict) and "$array" in part:
            return np.load(io.BytesIO(file.read(part["$array"]))).ravel().tolist()
        if isinstance(part, dict):
            part = [value for key, value in part.items() if key not in ("terms_", "scale_")]
        if isinstance(part, list):
            return [number for each in part for number in numbers(each)]
        return [part] if isinstance(part, float) else []

    with zipfile.ZipFile(path) as file:
        text = file.read("model.json").decode()
        return text, np.array(numbers(json.loads(text)), float)


@pytest.mark.parametrize("model", ["tree", "span"])
def test_planted_values_are_in_no_output(cli, model):
    frame, random = reviews(300, noise=0.2), np.random.default_rng(0)
    good = frame["y"] == "good"
    frame["income"] = (random.normal(50, 5, 300) + 9 * good).round(3)
    frame["town"] = np.where(good ^ (random.random(300) < 0.2), "Leeds", "York")
    frame["years"] = np.where(random.random(300) < 0.1, "<1", random.integers(1, 40, 300))
    frame.loc[:3, ["town", "years"]] = "Zqxton", "Zqxish"
    frame.loc[:3, "said"] += " zqxword"
    frame.loc[:3, "income"] = FAR
    Path("data.csv").write_text(frame.to_csv(index=False) + "Printed by Zqxman\n")
    fit = cli(f"fit data.csv --target y --model {model} --by town")
    text, numbers = saved("data.surefit")
    shown = [cli(f"show data.surefit {flag}").out for flag in ("", "--json")]
    everything = " ".join([text, fit.out, fit.err, Path("data.html").read_text(), *shown])
    assert "Leeds" in text
    assert ('vocabulary": {' in text) == (model == "span")
    assert not re.search("(?i)zqx", everything)
    incomes = np.sort(frame["income"])
    for value in [*incomes[:5], *incomes[-5:]]:
        assert not np.isclose(numbers, value, rtol=1e-12).any()
    assert not any(f"{abs(value):.0f}" in everything.replace(",", "") for value in FAR)


@pytest.mark.parametrize(
    "values", [np.arange(11.0), -np.arange(1e5), np.sin(np.arange(1e5)) // 0.3]
)
def test_a_range_has_five_rows_on_each_side(values):
    assert inner_range(values) == tuple(np.sort(values)[[5, -6]])
    assert inner_range(values[:10]) is None


def test_a_dot_of_a_chart_is_no_row():
    said, true = np.random.default_rng(0).normal(size=(2, 203))
    true[0], sides = 1e6, (np.arange(203) < 4).astype(int)
    x, y, outside = _pooled(said, true, sides)
    assert (0 < len(x) <= 203 / 5, outside.any(), y.max() < 3) == (True, False, True)
    assert not np.isin(x, said).any()


def test_a_pooled_level_raises_no_alarm(cli):
    levels = ["a"] * 140 + ["b"] * 147 + ["c"] * 9 + ["d"] * 4
    encoder = TableEncoder(output="coded").fit({"k": levels})
    assert encoder.columns_[0].levels == ("a", "b", "c")
    with warnings.catch_warnings(action="error"):
        assert encoder.transform({"k": levels}).values[-1, 0] == -1
    with pytest.warns(UnseenCategoryWarning, match="rarely if at all"):
        encoder.transform({"k": ["e"] * 50})
    x = np.random.default_rng(0).normal(size=300)
    pd.DataFrame({"k": levels, "x": x, "y": x > 0}).to_csv("data.csv", index=False)
    fit = cli("fit data.csv --target y --holdout 0 --model svm --kernel linear --json")
    assert "unseen_category" not in fit.codes
    assert "c" not in load("data.surefit").model_.features[0].levels


def test_two_files_share_no_hash_of_a_common_row(tmp_path):
    X = np.random.default_rng(0).normal(size=(200, 3))
    for name, rows in {"a": slice(150), "b": slice(50, 200)}.items():
        surefit.save(surefit.SRMTreeClassifier().fit(X[rows], X[rows, 0] > 0), tmp_path / name)
    first, second = (surefit.load(tmp_path / name) for name in "ab")
    assert not np.intersect1d(first.row_hashes_.keys, second.row_hashes_.keys).size
    assert surefit.certify(first, X[100:], X[100:, 0] > 0, independent=True).n == 50
