"""Answers worked out by hand, and by scikit-learn."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB

import bayesnb as nb

QUERY = pd.DataFrame({"Outlook": ["Sunny"], "Temp": ["Cool"], "Humidity": ["High"], "Wind": ["Strong"]})


@pytest.mark.parametrize(
    ("method", "concentration", "no", "yes", "p_no"),
    [
        ("mle", None, "18/875", "1/189", 0.79541735),
        ("map", 2, "15/784", "5/726", 0.73531398),
        ("exact", 1, "15/784", "5/726", 0.73531398),
        ("exact", 2, "175/9801", "110/13689", 0.68963507),
    ],
)
def test_the_textbook_query(playtennis, method, concentration, no, yes, p_no):
    model = nb.NaiveBayes(method, concentration=concentration).fit(*playtennis)
    assert_allclose(np.exp(model.predict_joint_log_proba(QUERY))[0], [float(Fraction(no)), float(Fraction(yes))])
    assert model.predict_proba(QUERY)[0, 0] == pytest.approx(p_no, abs=1e-8)


def test_mle_is_certain_of_an_overcast_day(playtennis):
    model = nb.NaiveBayes("mle").fit(*playtennis)
    assert model.predict_proba(QUERY.assign(Outlook="Overcast")).tolist() == [[0.0, 1.0]]


def test_playtennis_evidence_and_leave_one_out(playtennis):
    X, y = playtennis
    model = nb.NaiveBayes(concentration=1).fit(X, y)
    assert model.log_evidence_ == pytest.approx(-65.35752561, abs=1e-8)
    own = model.loo_proba(X, y)[np.arange(14), (y == "Yes").astype(int)]
    assert np.log(own).sum() == pytest.approx(-10.29925453, abs=1e-8)


@pytest.mark.parametrize(("method", "survives"), [("mle", 0.38859915), ("exact", 0.38801075)])
def test_a_man_in_first_class(titanic, method, survives):
    X, y = titanic
    model = nb.NaiveBayes(method, concentration=1).fit(X[["Sex", "Pclass"]], y)
    assert model.predict_proba({"Sex": ["male"], "Pclass": [1]})[0, 1] == pytest.approx(survives, abs=1e-8)


def normal_gamma(method):
    family = nb.Gaussian(prior=nb.NormalGamma(mean=0, strength=1, shape=2, rate=2))
    return nb.NaiveBayes(method, features=family, concentration=1).fit([[1], [2], [3], [4], [6]], list("AAABB"))


def test_the_normal_gamma_update_and_predictive():
    model = normal_gamma("exact")
    posterior = model._fit.joint.factors["gaussian"].posterior
    assert_allclose(np.hstack(posterior), [[1.5, 4, 3.5, 4.5], [10 / 3, 3, 3, 34 / 3]])
    assert_allclose(
        np.exp(model.predict_joint_log_proba([[3.5]]))[0] / [4 / 7, 3 / 7], [0.08994035, 0.16998540], atol=1e-8
    )


@pytest.mark.parametrize(("method", "p_a"), [("mle", 0.51142243), ("map", 0.40810414), ("exact", 0.41365311)])
def test_the_normal_gamma_prediction(method, p_a):
    assert normal_gamma(method).predict_proba([[3.5]])[0, 0] == pytest.approx(p_a, abs=1e-8)


@pytest.mark.parametrize("alpha", [0.1, 1, 3])
@pytest.mark.parametrize(
    ("family", "oracle", "form"),
    [
        ("categorical", CategoricalNB, np.asarray),
        ("multinomial", MultinomialNB, np.asarray),
        (None, MultinomialNB, sparse.csr_matrix),
        (None, MultinomialNB, lambda X: sparse.coo_array(X * 0.37)),
        ("bernoulli", BernoulliNB, lambda X: X % 2),
        (nb.Bernoulli(threshold=0), BernoulliNB, sparse.csc_array),
    ],
)
def test_map_is_scikit_learns_smoothing(family, oracle, form, alpha):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=200)
    X = form(rng.binomial(3, 0.2 + 0.2 * (y[:, None] == np.arange(8) % 3) + 0.1))
    shares = dict(enumerate(np.bincount(y) / len(y)))
    model = nb.NaiveBayes("map", features=family, concentration=alpha + 1, class_prior=shares).fit(X, y)
    assert_allclose(
        model.predict_joint_log_proba(X), oracle(alpha=alpha).fit(X, y).predict_joint_log_proba(X), atol=1e-10
    )


@pytest.mark.parametrize("n_classes", [3, 40])
@pytest.mark.parametrize("order", "CF")
def test_mle_is_gaussian_nb(order, n_classes):
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=60_000)
    X = np.asarray(rng.normal(0.01 * y[:, None], 1 + 0.01 * y[:, None], (len(y), 40)), order=order)
    theirs = GaussianNB(var_smoothing=0).fit(X, y).predict_proba(X[:500])
    assert_allclose(nb.NaiveBayes("mle").fit(X, y).predict_proba(X)[:500], theirs, atol=1e-10)
