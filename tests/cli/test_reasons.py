import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_up import features_and_labels, loans, reviews, saved

import surefit
from surefit.cli import predicting as job
from surefit.data.readers import read_parts

SAVED = Path(__file__).parents[1] / "store" / "saved"
REASON = re.compile(r"(\w+) (?:= (.+)|is missing) \(([+-][\d.,]+)\)")


def table(result):
    assert result.status == 0, result.err
    return pd.read_csv(io.StringIO(result.out))


@pytest.fixture
def frame(cli):
    frame = loans(300).assign(id=[f"c{k}" for k in range(300)])
    frame.loc[::9, "income"] = np.nan
    saved(frame)
    return frame


def test_a_call_list_is_ranked_and_worded(cli, frame):
    assert cli("fit data.csv --target outcome --model span --positive repaid").status == 0
    assert list(table(cli("predict data.surefit data.csv"))) == ["prediction"]
    result = cli("predict data.surefit data.csv --keep id --top 150 --reasons 2")
    calls, found = table(result), surefit.explain(surefit.load("data.surefit"), frame)
    assert list(calls) == ["id", "prediction", "score", "reason_1", "reason_2"]
    assert "rescaled" in result.err
    assert set(found.labels) == {"repaid"}
    best = np.argsort(-found.output, kind="stable")[:150]
    assert calls.id.tolist() == frame.id[best].tolist()
    assert calls.score.to_numpy() == pytest.approx(found.output[best])
    for row, *reasons in zip(best, calls.reason_1, calls.reason_2, strict=True):
        for column, reason in zip(np.argsort(-abs(found.values[row])), reasons, strict=False):
            name, cell, value = REASON.fullmatch(reason).groups("nan")
            assert (name, cell) == (found.columns[column], str(frame[name][row]))
            assert float(value) == pytest.approx(found.values[row, column], abs=0.005)
            assert float(value) * found.values[row, column] > 0


def test_the_list_is_the_same_however_the_file_is_parted(cli, frame, monkeypatch):
    cli("fit data.csv --target outcome --model tree")
    command = "predict data.surefit data.csv --keep id --top 170 --reasons 9 --proba"
    whole = table(cli(command))
    assert list(whole)[-3:] == ["reason_1", "reason_2", "reason_3"]
    assert whole.score.nunique() < 20  # so ties are many

    def in_small_parts(*arguments):
        (part,) = read_parts(*arguments)
        return (part.take(rows) for rows in np.split(np.arange(300), [0, 7, 100, 299]))

    monkeypatch.setattr(job, "read_parts", in_small_parts)
    pd.testing.assert_frame_equal(table(cli(command)), whole)


@pytest.mark.parametrize(
    ("goal", "columns"),
    [("--recall 80%", []), ("--max-error 10%", []), ("--coverage 90%", ["set"])],
)
def test_reasons_are_about_the_score_that_a_goal_cuts(cli, frame, goal, columns):
    cli(f"fit data.csv --target outcome --model tree {goal}")
    plain = table(cli("predict data.surefit data.csv"))
    rows = table(cli("predict data.surefit data.csv --reasons 3"))
    assert list(plain) == ["prediction", "score", *columns]
    pd.testing.assert_frame_equal(rows[list(plain)], plain)
    reasons = rows.filter(like="reason").fillna("x = 0 (+0)")
    totals = reasons.map(lambda reason: float(REASON.fullmatch(reason)[3])).sum(axis=1)
    assert np.all(abs(rows.score - totals - 0.5) < 0.15)  # either class has about half the rows


def test_a_number_comes_with_its_range_and_reasons_in_its_unit(cli):
    X = loans(300).drop(columns="outcome")
    cli("fit", saved(X.assign(price=(9000 * X.income + X.months).round())), "--target", "price")
    model, plain = surefit.load("data.surefit"), table(cli("predict data.surefit data.csv"))
    assert list(plain) == ["prediction", "low", "high"]
    assert plain[["low", "high"]].to_numpy() == pytest.approx(model.predict_interval(X))
    dearest = table(cli("predict data.surefit data.csv --top 4 --reasons 1"))
    assert dearest.prediction.tolist() == plain.prediction.nlargest(4).tolist()
    name, cell, value = REASON.fullmatch(dearest.reason_1[0]).groups()
    expected = 9000 * (float(cell) - X.income.mean())
    assert (name, float(value.replace(",", ""))) == ("income", pytest.approx(expected, rel=0.05))
    cli("predict data.surefit data.csv --proba").assert_refused("--proba")


def test_a_text_is_shown_by_its_words(cli):
    X, y = reviews()
    cli("fit", saved(X.assign(outcome=y)), "--target", "outcome", "--model", "span")
    calls = table(cli("predict data.surefit data.csv --top 5 --reasons 1"))
    assert all(reason.startswith('review says "rude"') for reason in calls.reason_1)


@pytest.mark.parametrize("path", sorted(SAVED.glob("*.surefit")), ids=lambda path: path.stem)
def test_files_of_the_first_format_give_reasons(cli, path):
    rows = SAVED / ("rows.svm" if "sparse" in path.stem else "rows.csv")
    plain, explained = (table(cli(f"predict {flag}", path, rows)) for flag in ("", "--reasons 2"))
    assert explained.prediction.tolist() == plain.prediction.tolist()
    if "constant" not in path.stem:
        assert all(map(REASON.fullmatch, explained.reason_1))


def test_a_model_of_arrays_names_its_columns_by_place(cli):
    X, y = features_and_labels(loans().drop(columns="home"))
    surefit.save(surefit.SRMTreeClassifier().fit(X.to_numpy(), y), "m.surefit")
    rows = table(cli("predict m.surefit --reasons 2", saved(X[:1])))
    cells = {REASON.fullmatch(reason).group(1, 2) for reason in rows.iloc[0, 2:]}
    assert cells == {("x0", str(X.income[0])), ("x1", str(X.months[0]))}


def test_odd_requests(cli, frame):
    cli("fit data.csv --target outcome --model tree")
    cli("predict data.surefit data.csv --top 0").assert_refused("--top")
    cli("predict data.surefit data.csv --reasons -1").assert_refused("--reasons")
    everything = cli("predict data.surefit data.csv --top 1000 --out calls.xlsx")
    assert "300 predictions" in everything.out
    assert "--keep" in everything.err
    empty = cli("predict data.surefit --top 3 --reasons 1", saved(frame[:0], "none.csv"))
    assert empty.out == "prediction,score,reason_1\n"
