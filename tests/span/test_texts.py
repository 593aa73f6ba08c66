import zipfile

import numpy as np
import pandas as pd
import pytest
from made_up import saved
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from written import SCRIPTS, lexicon, reviews

import surefit
from surefit import AutoClassifier, CertifiedClassifier, SpanClassifier, SpanRegressor
from surefit.learners.span import linear, texts


def with_a_number(n=400, seed=0):
    """The amount needs both columns."""
    frame = reviews(n, seed).assign(x=np.random.default_rng(seed + 9).normal(size=n))
    return frame[["said", "x"]], 50 + 4 * (frame.y == "good") + 2 * frame.x


@pytest.mark.parametrize("hinge", [True, False])
def test_the_linear_svm_agrees_with_slow_ones(hinge, monkeypatch):
    monkeypatch.setattr(linear, "_PASSES", 300)
    monkeypatch.setattr(linear.TermRegression, "_prior", lambda *_: np.full((30, 1), 2, np.float32))
    random = np.random.default_rng(0)
    X = np.float32(random.random((100, 30)) * (random.random((100, 30)) < 0.2))
    y, folds = np.sign(X @ random.normal(size=(30, 1)) + 0.01).astype("f4"), np.arange(100) % 5
    problem = linear.TermRegression(csr_array(X), y, y * hinge, np.ones(100), folds)
    weights, scores = problem.cross_fitted(ridge=1.0)

    def slow(X, y):
        if hinge:
            return LinearSVC(C=1, fit_intercept=False, tol=1e-8).fit(X, y[:, 0]).coef_.T
        return np.linalg.solve(X.T @ X + np.eye(30) / 2, X.T @ y)

    np.testing.assert_allclose(weights, slow(X, y), atol=1e-3)
    expected = X[folds == 3] @ slow(X[folds != 3], y[folds != 3])
    np.testing.assert_allclose(scores[folds == 3], expected, atol=1e-3)


@pytest.mark.parametrize("script", SCRIPTS)
def test_any_script_is_learnt(script):
    train, new = reviews(script=script), reviews(seed=1, script=script)
    assert AutoClassifier().fit(train[["said"]], train.y).score(new[["said"]], new.y) > 0.93


@pytest.mark.parametrize("most_letters", [15_000, 10**9])
def test_text_beside_a_number(most_letters, monkeypatch, tmp_path):
    monkeypatch.setattr(texts, "_MOST_LETTERS", most_letters)
    (X, y), (new, truth) = with_a_number(), with_a_number(seed=1)
    model = SpanRegressor().fit(X, y)
    assert model.score(new, truth) > 0.85  # either column alone explains half
    assert model.left_out_rmse_ > 0.8 * np.std(model.predict(new) - truth)
    surefit.save(model, tmp_path / "m.surefit")
    assert np.array_equal(surefit.load(tmp_path / "m.surefit").predict(new), model.predict(new))


def test_empty_texts_and_unseen_words_get_the_average_answer():
    frame = reviews()
    odd = pd.DataFrame({"said": ["", None, "N/A", "...", "\u0436\u0436\u0436 123", 7]})
    chances = SpanClassifier().fit(frame[["said"]], frame.y).predict_proba(odd)[:, 1]
    assert np.all(np.abs(chances - 0.5) < 0.2)
    amounts = SpanRegressor().fit(frame[["said"]], 10.0 * (frame.y == "good")).predict(odd)
    np.testing.assert_allclose(amounts, 10 * np.mean(frame.y == "good"), atol=0.5)


def test_saying_nothing_can_be_telling():
    frame = reviews()
    frame.loc[::4, ["said", "y"]] = "", "good"
    model = SpanClassifier().fit(frame[["said"]], frame.y)
    assert model.predict_proba(pd.DataFrame({"said": [None]}))[0, 1] > 0.9


def test_the_words_effects_add_up_and_name_the_telling_ones():
    frame = reviews()
    model = SpanClassifier().fit(frame[["said"]], frame.y)
    machine, table = model.term, model.encoder_.read(frame[frame.y == "good"][:20])
    effects = machine.word_effects(table, 0)[0]
    assert np.ptp([sum(e.values()) for e in effects] - machine.scores(table)[:, 0]) < 1e-5
    assert {max(effect, key=effect.get) for effect in effects} <= set(lexicon()[5:10])


def retold():
    """The labels are coin flips, so all that a model gains on these rows comes from memory."""
    frame = reviews(150, noise=0.5)
    frame = pd.concat([frame.assign(said=frame.said + end) for end in ("", " thanks", " bye")])
    return frame.sample(frac=1, random_state=0)


@pytest.mark.parametrize(
    "model", [AutoClassifier(), SpanClassifier(), make_pipeline(TfidfVectorizer(), MultinomialNB())]
)
def test_near_identical_texts_count_as_repeats(model):
    frame = retold()
    X = frame.said.tolist() if hasattr(model, "steps") else frame[["said"]]
    certificate = CertifiedClassifier(model).fit(X, frame.y).certificate_
    assert certificate.error_bound > 0.5
    assert {"repeated_rows", "near_copies"} & {w.code for w in certificate.warnings}


@pytest.mark.parametrize("known", [5, 200])
def test_training_texts_do_not_certify(known):
    train = reviews(noise=0.3)
    model = SpanClassifier().fit(train[["said"]], train.y)
    mixed = pd.concat([train[:known], reviews(300, seed=1)], ignore_index=True)
    certificate = surefit.certify(model, mixed[["said"]], mixed.y)
    assert (certificate.n, certificate.warnings[0].code) == (300, "training_rows")


def test_near_identical_texts_do_not_flatter_the_estimate():
    frame = retold()
    assert SpanClassifier().fit(frame[["said"]], frame.y).left_out_error_ > 0.35


def test_the_command_line_reads_text_and_keeps_none(cli):
    frame = reviews()
    frame.loc[0, "said"] += " zyzzyva"
    result = cli("fit --target y --json", saved(frame))
    assert result.certificate["error_bound"] < 0.15
    assert not result.codes
    with zipfile.ZipFile("data.surefit") as archive:
        content = b"".join(map(archive.read, archive.namelist())).decode("latin-1")
    assert lexicon()[0] in content
    assert not any(text in content for text in ["zyzzyva", *frame.said])
    assert cli("monitor data.surefit", saved(reviews(seed=1)[["said"]], "same.csv")).status == 0
    foreign = cli("monitor data.surefit", saved(reviews(script="thai")[["said"]], "thai.csv"))
    assert (foreign.status, "unknown words" in foreign.out) == (1, True)


def test_text_that_says_nothing_is_left_out(cli):
    X, _ = with_a_number()
    result = cli("fit --target y --json", saved(X.assign(y=X.x > 0.3)))
    assert "free_text" in result.codes
    assert result.certificate["error_bound"] < 0.15


def test_models_that_cannot_read(cli):
    data = saved(reviews())
    cli("fit --target y --model tree", data).assert_refused("free text", "--model span")
    cli("fit --target y --text said --numeric said", data).assert_refused("Two types")
    beside = saved(reviews().assign(x=np.arange(400) % 7), "two.csv")
    assert "free_text" in cli("fit --target y --model tree --json", beside).codes
    cli("fit --target y --model tree --include said", data).assert_refused("only rare values")
    repeated = saved(reviews().iloc[np.arange(400) % 40], "three.csv")
    result = cli("fit --target y --model tree --categorical said", repeated)
    assert "is one of" in result.out
    assert len(result.out + result.err) < 2500
