import numpy as np
import pandas as pd
import pytest
from monte_carlo import FALSE_ALARM
from numpy.testing import assert_allclose
from scipy import sparse, stats
from scipy.special import gammaln
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB

import bayesnb as nb
from bayesnb.data.inputs import as_table


def words(text, **options):
    block = nb.NaiveBayes(features=nb.Text(**options)).fit([text], ["A"])._fit.joint.likelihoods["text"]
    return dict(zip(block.encoder.words, block.factors[""].statistics.n[0], strict=True))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Win, WIN\tnow!", {"win": 2, "now": 1, "!": 1}),
        ("$5 e-mail", {"$": 1, "5": 1, "e": 1, "mail": 1}),
        ("Привет,\u00a0МИР", {"привет": 1, "мир": 1}),
        ("नमस्ते दुनिया", {"नमस्ते": 1, "दुनिया": 1}),
        ("안녕 세상", {"안녕": 1, "세상": 1}),
        ("café cafe\u0301 ＦＲＥＥ", {"café": 2, "free": 1}),
        ("你好吗ok", {"你": 1, "好": 1, "吗": 1, "你 好": 1, "好 吗": 1, "ok": 1}),
        ("ok🙂🙂", {"ok": 1, "🙂": 2}),
        ("Don't", {"dont": 1}),
        (" ... ", {}),
    ],
)
def test_words_in_any_script(text, expected):
    assert words(text) == expected


def test_options():
    assert words("a b a b", ngrams=3, min_count=2) == {"a": 2, "b": 2, "a b": 2}
    assert words("a b a", presence=True) == {"a": 1, "b": 1}


@pytest.mark.parametrize(("ngrams", "presence"), [(1, False), (3, False), (2, True)])
def test_map_equals_count_vectorizer_with_multinomial_nb(ngrams, presence):
    X, y = nb.datasets.load_spam()
    # Repeated, the subjects are long enough to be tokenised in several chunks.
    text = (X.subject.str.replace("[^A-Za-z]+", " ", regex=True) + " ").str.repeat(4)
    counts = CountVectorizer(token_pattern=r"\w+", ngram_range=(1, ngrams), binary=presence).fit(text[:3000])
    theirs = MultinomialNB(alpha=0.1).fit(counts.transform(text[:3000]), y[:3000])
    shares = y[:3000].value_counts(normalize=True)
    ours = nb.NaiveBayes("map", features=nb.Text(ngrams=ngrams, presence=presence), class_prior=shares).fit(
        text[:3000], y[:3000]
    )
    assert_allclose(
        ours.predict_joint_log_proba(text), theirs.predict_joint_log_proba(counts.transform(text)), atol=1e-8
    )
    assert_allclose(ours.predict_proba(text[-1:]), ours.predict_proba(text)[-1:])


def test_the_exact_predictive_is_scipys_dirichlet_multinomial():
    rng = np.random.default_rng(0)
    X, y = rng.poisson(rng.gamma(0.5, 8, 6), (300, 6)), np.arange(300) % 2
    model = nb.NaiveBayes(class_prior={0: 0.5, 1: 0.5}).fit(sparse.csr_array(X), y)
    orderings = gammaln(X.sum(axis=1) + 1) - gammaln(X + 1).sum(axis=1)
    for label in (0, 1):
        expected = stats.dirichlet_multinomial.logpmf(X, X[y == label].sum(axis=0) + 1.1, X.sum(axis=1)) - orderings
        assert_allclose(model.predict_joint_log_proba(sparse.csr_array(X))[:, label] - np.log(0.5), expected, atol=1e-9)


@pytest.mark.parametrize("method", ["map", "exact"])
@pytest.mark.parametrize("options", [{"min_count": 3}, {"ngrams": 2, "presence": True}])
def test_leaving_out_a_message_can_take_words_out_of_the_vocabulary(method, options):
    X, y = (part[:40] for part in nb.datasets.load_spam())
    model, weight = nb.NaiveBayes(method, features=nb.Text(**options), weights="counts"), 1 + np.arange(40) % 2
    loo = model.fit(X, y, weight).loo_proba(X, y, weight)
    refits = [model.fit(X, y, weight - (X.index == row)).predict_proba(X.loc[[row]])[0] for row in X.index]
    assert_allclose(loo, refits, atol=1e-9)


def test_a_later_batch_lifts_a_word_over_the_minimum_count():
    model = nb.NaiveBayes(features=nb.Text(min_count=2)).fit(["cheap pills", "meeting meeting"], ["spam", "ham"])
    assert model._fit.joint.likelihoods["text"].encoder.words == ["meeting"]
    assert model.partial_fit(["cheap watches"], ["spam"])._fit.joint.likelihoods["text"].encoder.words == [
        "cheap",
        "meeting",
    ]


@pytest.mark.parametrize("form", [list, pd.Series, np.array, lambda texts: pd.DataFrame({"body": texts})])
def test_bare_strings_are_recognised_as_text(form):
    X, y = nb.datasets.load_spam()
    model = nb.NaiveBayes().fit(form(X.subject.tolist()), y)
    assert model.predict(["Lowest mortgage rates, free quote!", "Re: rpm build error"]).tolist() == ["spam", "ham"]


def test_text_mixes_with_other_columns():
    X, y = nb.datasets.load_titanic()
    mixed = nb.NaiveBayes(features={"Name": "text"}).fit(X[["Name", "Age"]], y)
    assert mixed.score(X, y) > nb.NaiveBayes().fit(X[["Age"]], y).score(X, y) + 0.2


def test_a_fractional_count_lies_between_the_whole_ones():
    rng = np.random.default_rng(0)
    counts, y = rng.poisson(2.0, (40, 3000)), np.arange(40) % 2
    model = nb.NaiveBayes(features="multinomial", concentration=0.5).fit(counts, y)
    x = rng.choice([0, 0.3, 1, 1.5, 2, 3, 4.25, 30], (4, 3000))
    alpha = np.array([counts[y == label].sum(axis=0) + 0.5 for label in (0, 1)])

    def rising(a, x):
        return gammaln(a + x // 1) - gammaln(a) + x % 1 * np.log(a + x // 1)

    expected = rising(alpha, x[:, None]).sum(axis=2) - rising(alpha.sum(axis=1), x.sum(axis=1, keepdims=True))
    assert_allclose(model.predict_joint_log_proba(x), expected + np.log(0.5), rtol=1e-10)
    assert_allclose(model.predict_joint_log_proba(x[:1] * (np.arange(3000) < 0)), np.log([[0.5, 0.5]]))


def test_one_document_draws_only_its_words_from_the_same_posterior(seed):
    X, y = nb.datasets.load_spam()
    model, table = nb.NaiveBayes(random_state=seed).fit(X, y), as_table(X[:1])
    fit = model._fit
    assert fit.for_rows(table).joint.dimension() < 100 < fit.joint.dimension()
    few, every = (one.log_joint_draws(table, 2000)(slice(0, 1))[0] @ [-1, 1] for one in (fit.for_rows(table), fit))
    assert stats.ks_2samp(few, every).pvalue > FALSE_ALARM


def test_text_in_pieces_is_counted_as_it_is_whole(monkeypatch):
    X, y = nb.datasets.load_spam()
    whole = nb.NaiveBayes(features=nb.Text(ngrams=2, min_count=2)).fit(X, y)
    monkeypatch.setattr(nb.Text, "rows_at_once", lambda *_: 700)
    assert_allclose(clone(whole).fit(X, y).predict_proba(X), whole.predict_proba(X), rtol=1e-12)
