import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from written import SCRIPTS, lexicon, reviews

from surefit import TableEncoder
from surefit.data import vocabulary
from surefit.data.spelling import text_array
from surefit.data.vocabulary import Vocabulary
from surefit.data.words import Words


def words_of(*texts):
    return Words.of(text_array(texts))


def kind_of(cells, name="c", **options):
    encoder = TableEncoder(output="worded", **options)
    return encoder.fit({name: cells, "x": np.sqrt(np.arange(len(cells)))}).columns_[0].kind


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Don\u2019t  GO,\nthere!", ["don't", "go", "there", "!"]),
        ("cafe\u0301 CAFÉ \uff21\uff22", ["café", "café", "ab"]),
        ("很好ok😀", ["很", "好", "ok", "😀"]),
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("... ", []),
    ],
)
def test_words_in_any_script(text, expected):
    found = words_of("", text).take(np.array([1]))
    assert [found.spellings[code] for code in found.codes] == expected


def test_the_terms_are_scikit_learns_tf_idf():
    texts = reviews(200).said.tolist()
    known = Vocabulary.of(words_of(*texts))
    ours = known.encode(words_of(*texts))
    halves = [
        TfidfVectorizer(analyzer=analyzer, ngram_range=lengths, sublinear_tf=True, min_df=5)
        .fit_transform(texts)
        .toarray()
        for analyzer, lengths in (("word", (1, 2)), ("char_wb", (2, 4)))
    ]
    assert ours.shape[1] == sum(half.shape[1] for half in halves) + 1
    cosines = sum(half @ half.T for half in halves) / 2
    np.testing.assert_allclose((ours @ ours.T).toarray(), cosines, atol=1e-5)


def test_the_vocabulary_is_capped_and_holds_no_word_of_one_text(monkeypatch):
    monkeypatch.setattr(vocabulary, "MOST_TERMS", 50)
    texts = [*reviews(200).said, *["zyzzyva zyzzyva"] * 30]
    known = Vocabulary.of(words_of(*texts))
    assert len(known.words) == len(known.groups) == 50 >= len(known.pairs)
    assert set(lexicon()[:10]) < set(known.words)
    assert "zyzzyva" not in known.words


def test_near_identical_texts_share_a_key():
    texts = reviews(300).said
    retold = ("RT " + texts.str.upper() + "!!", texts.str[6:], texts.str[:-5] + "thanks")
    keys = words_of(*texts, *pd.concat(retold)).near_keys().reshape(4, -1)
    assert len(set(keys[0])) == 300
    assert (keys == keys[0]).mean(axis=1).min() > 0.98


@pytest.mark.parametrize("script", SCRIPTS)
def test_text_is_found_in_any_script(script):
    assert kind_of(reviews(100, script=script).said.tolist()) == "text"


def test_text_is_found_among_stock_answers_and_gaps():
    assert kind_of([*reviews(40).said, *["fine", "no comment", None, ""] * 100]) == "text"


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("c", "{A} {B}"),
        ("c", "{B}, Mrs. {A} ({C} {B})"),
        ("full_name", "{a} {c} {b}"),
        ("c", "{a}.{b}@example.org"),
        ("c", "{A} {B} <{a}@example.org>"),
        ("c", "https://example.org/{a}/{b}?q={n}"),
        ("c", "{n} {A} Street, {B} {n}"),
        ("c", "INV-{n}-{a}"),
        ("review_id", "{a}{n}"),
        ("reviewer", "{A} {B}"),
        ("reviewerName", "{A} {B}"),
        ("comment_author", "{A} {B}"),
    ],
)
def test_names_addresses_and_identifiers_stay_out_unless_named(name, pattern):
    rows = np.random.default_rng(0).choice(lexicon(), (200, 3))
    cells = [
        pattern.format(a=a, b=b, c=c, A=a.title(), B=b.title(), C=c.title(), n=1000 + 7 * n)
        for n, (a, b, c) in enumerate(rows)
    ]
    assert kind_of(cells, name) == "unused"
    assert kind_of(cells, name, text=[name]) == "text"


def test_long_labels_stay_categories():
    assert kind_of(reviews(12).said.tolist() * 30) == "category"


def test_titles_that_mostly_repeat_stay_categories():
    titles = reviews(100).said.str[:17].str.title().tolist()
    assert kind_of(titles, "job_title") == "text"
    assert kind_of(titles + titles[:30] * 8, "job_title") == "category"
