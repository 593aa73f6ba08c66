"""What is added through a seam needs no other edit, and cannot void a guarantee."""

import json
from dataclasses import dataclass, replace

import duckdb
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from made_up import blobs, features_and_labels, loans, saved
from sklearn.linear_model import LogisticRegression

from surefit import (
    AutoClassifier,
    CertifiedClassifier,
    Recall,
    SRMTreeClassifier,
    TableEncoder,
    bounds,
    calibrate,
    explain,
    load,
    save,
    to_onnx,
)
from surefit.cli.models import summarised
from surefit.data import blocks
from surefit.data.dataset import Feature
from surefit.export.sql import to_sql
from surefit.learners.base import Card, Classifier
from surefit.model.encoder import Encoder
from surefit.model.links import Identity
from surefit.model.model import Model
from surefit.model.terms import Term
from surefit.numerics.expression import stack
from surefit.report import page, sentences
from surefit.risk.risks import RISKS, Risk


@dataclass(frozen=True)
class Checkerboard(Term):
    """One pattern, too fine for the others to find in a few rows."""

    side: float

    def outputs(self, rows):
        return np.eye(2)[np.floor(rows.values / self.side).sum(axis=1).astype(int) % 2]

    def expression(self, x):
        odd = (x / self.side).floor().sum() % 2
        return stack([1 - odd, odd])


class CheckerboardClassifier(Classifier):
    takes = "coded"

    def fit(self, X, y, sample_weight=None):
        self.learn_columns(X)
        self.classes_, self.terms_, self.link_ = np.unique(y), (Checkerboard(1.0),), Identity()
        return self

    def card(self):
        return Card("checkerboard", "a checkerboard of unit squares", {"side": 1})


class WithCheckerboard(AutoClassifier):
    def candidates(self, all_rows):
        return super().candidates(all_rows) | {"checkerboard": CheckerboardClassifier()}


def test_a_new_learner_is_chosen_certified_and_described():
    X = np.random.default_rng(0).uniform(0, 40, (300, 2))
    y = np.where(np.floor(X).sum(axis=1) % 2, "white", "black")
    model = CertifiedClassifier(WithCheckerboard()).fit(X, y)
    assert model.certificate_.error_bound == pytest.approx(bounds.binomial_upper(0, 120, 0.05))
    summary = summarised(model, source="board.csv", target="colour")
    assert summary.to_dict()["model"].items() >= {"kind": "checkerboard", "side": 1}.items()
    assert "a checkerboard of unit squares" in sentences.overview(summary, 100)
    assert b"A checkerboard of unit squares" in page.render(summary, "surefit fit")


def test_a_model_of_another_make_is_not_called_a_constant():
    summary = summarised(CertifiedClassifier(LogisticRegression()).fit(*blobs()))
    assert "LogisticRegression" in sentences.overview(summary, 100)


@pytest.mark.parametrize("count", [1, 4])
def test_each_candidate_with_a_theorem_costs_a_share_of_delta(count):
    class Trees(AutoClassifier):
        def candidates(self, all_rows):
            trees = {f"tree {index}": SRMTreeClassifier() for index in range(count)}
            return trees | {"checkerboard": CheckerboardClassifier()}

    model = CertifiedClassifier(Trees(), 0).fit(*blobs(400))
    (own,) = model.estimator_.best_estimator_[-1].training_bounds(1 - 0.05 / count)
    assert model.certificate_.error_bound == pytest.approx(own.value)


def test_each_way_to_read_a_column_is_paid_for(monkeypatch):
    X, _ = features_and_labels(loans())
    encoder = TableEncoder(output="coded")
    assert encoder.fit_transform(X).possible_features == blocks.count_readings() * X.shape[1]
    before = blocks.count_readings()
    with pytest.raises(ValueError, match="no style"):
        replace(encoder.blocks_[0], column=replace(encoder.blocks_[0].column, style="roman"))
    monkeypatch.setitem(blocks.Numbers.styles, "roman", {"roman"})
    assert encoder.fit_transform(X).possible_features == (before + 1) * X.shape[1]


def board(n, seed):
    X = np.random.default_rng(seed).uniform(0, 40, (n, 2)).round(3)
    return pd.DataFrame(X, columns=["a", "b"]), np.where(
        np.floor(X).sum(axis=1) % 2, "white", "black"
    )


def test_a_new_term_is_certified_saved_explained_and_exported(tmp_path):
    encoder = Encoder(features=(Feature("a"), Feature("b")))
    model = Model(encoder, (Checkerboard(1.0),), Identity(), np.array(["black", "white"]))
    save(calibrate(model, *board(300, 0), Recall(0.9, "white")), tmp_path / "board")
    loaded, (X, y) = load(tmp_path / "board"), board(50, 1)
    assert loaded.certificate_.goal.met
    assert loaded.certificate_.statement("error").observed == 0
    assert loaded.predict(X).tolist() == y.tolist()

    found = explain(loaded, X)
    assert found.baseline + found.values.sum(axis=1) == pytest.approx(
        1.0 * (y == "white"), abs=1e-9
    )
    assert np.abs(found.values).mean(axis=0).min() > 0.1

    with duckdb.connect() as database:
        database.register("data", X)
        assert database.sql(to_sql(loaded, "data")).df()["prediction"].tolist() == y.tolist()
    to_onnx(loaded, tmp_path / "board.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "board.onnx")
    assert session.run(["prediction"], {k: X[k].to_numpy() for k in X})[0].tolist() == y.tolist()


@pytest.fixture
def grade_gap():
    class GradeGap(Risk):
        """How many grades an answer is off by."""

        name, worst, is_share = "grade_gap", 2.0, False

        @classmethod
        def leads(cls, o):
            return True

        def losses(self, o):
            return np.abs(o.truth - o.answers)

    yield
    del RISKS[GradeGap.name]


def graded(n, seed, noise=0.4):
    random = np.random.default_rng(seed)
    skill = random.normal(size=n)
    grade = np.digitize(skill + noise * random.normal(size=n), [-0.5, 0.5])
    return pd.DataFrame({"skill": skill, "school": random.choice(["a", "b"], n), "grade": grade})


@pytest.mark.usefixtures("grade_gap")
def test_a_new_risk_gets_a_gate_subgroups_groups_and_a_monitor(cli):
    saved(graded(1500, 0).assign(pupil=np.arange(1500) // 2))
    fit = (
        "fit data.csv --target grade --model tree --group pupil --holdout 0.2 --by school --require"
    )
    head, *others = cli(fit, "grade_gap<=0.6", "--json").certificate["statements"]
    assert (head["name"], head["kind"], head["n"]) == ("grade_gap", "guarantee", 150)
    assert head["observed"] < head["value"] < 2 * bounds.kl_upper(head["observed"] * 75, 150, 0.04)
    assert {s["level"] for s in others if s["name"] == "grade_gap"} == {"a", "b"}
    failed = cli(fit, "grade_gap<=0.1")
    assert failed.status == 1
    assert "the grade gap on new rows, averaged over groups, is at most 0." in " ".join(
        failed.out.split()
    )

    for noise, refuted in [(0.4, False), (5, True)]:
        saved(graded(1000, 1, noise).assign(pupil=np.arange(1000)), "new.csv")
        verdict = json.loads(cli("monitor data.surefit new.csv --json").out)
        assert (verdict["promise"]["name"], verdict["refuted"]) == ("grade_gap", refuted)
