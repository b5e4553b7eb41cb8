"""Rows and labels in the forms that users bring, and what they are told when the model cannot use them."""

from collections import Counter

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info

import bayesnb as nb

both = pytest.mark.parametrize("estimator", [nb.NaiveBayes, nb.CalibratedNaiveBayes])
Y = np.arange(300) % 2
X = pd.DataFrame(
    {
        "rate": np.random.default_rng(0).normal(12 + 3 * Y, 2),
        "arm": np.where(Y + (np.arange(300) % 5 == 0), "drug", "placebo"),
    }
)


@pytest.mark.filterwarnings("ignore:The unlabelled rows seem")
@pytest.mark.parametrize("classes", [[0, 1], [0.0, 3.0], ["well", "ill"]])
def test_minus_one_marks_an_unlabelled_row(classes):
    def model(mark):
        y = [classes[label] if row < 40 else mark for row, label in enumerate(Y)]
        fitted = nb.NaiveBayes("map", semi_supervised=True).fit(X, y)
        return fitted.predict_proba(X), fitted.score(X, y)

    for marked, missing in zip(model(-1), model(None), strict=True):
        assert_allclose(marked, missing)


@pytest.mark.filterwarnings("ignore:The unlabelled rows seem")
def test_minus_one_as_a_class():
    model, signs = nb.NaiveBayes("map", semi_supervised=True), 2.0 * Y - 1
    for y in signs, np.arange(300) % 4 - 2:
        with pytest.raises(nb.InputError, match=r"could be a class.*None or NaN"):
            model.fit(X, y)
    with pytest.warns(nb.Notice, match="-1 as a class"):
        assert model.fit(X, np.where(np.arange(300) < 40, signs, np.nan)).classes_.tolist() == [-1, 1]
    assert nb.NaiveBayes().fit(X, np.arange(300) % 3 - 1).classes_.tolist() == [-1, 0, 1]


@both
def test_partitions_whose_indexes_disagree_are_refused(estimator):
    table = dd.from_pandas(X.assign(y=Y), npartitions=3)
    shuffled = dd.from_pandas(X.sample(frac=1, random_state=0), npartitions=3, sort=False)
    for reordered in table[list(X)].map_partitions(lambda part: part.sort_values("rate")), shuffled:
        with pytest.raises(nb.InputError, match="another index"):
            estimator().fit(reordered, table.y)


def test_lazy_probabilities_can_be_written_to_parquet(tmp_path):
    model = nb.NaiveBayes().fit(X, Y)
    model.predict_proba(dd.from_pandas(X, npartitions=2)).to_parquet(tmp_path)
    assert_allclose(pd.read_parquet(tmp_path)[["0", "1"]], model.predict_proba(X))


DOCUMENTS = [text.split() for text in ["win win cash", "cash now", "agenda", "minutes of agenda", "now"] * 6]
KINDS = ["junk", "junk", "work", "work", "work"] * 6


@pytest.mark.parametrize(
    ("bag", "family"), [(lambda words: dict.fromkeys(words, True), "bernoulli"), (Counter, "multinomial")]
)
def test_a_word_that_a_row_lacks_is_absent(bag, family, tmp_path):
    rows = list(map(bag, DOCUMENTS))
    table = pd.DataFrame(rows).fillna(0).astype(float)
    expected = nb.NaiveBayes(features=family).fit(table, KINDS).predict_proba(table)
    nb.NaiveBayes().fit(rows, KINDS).save(tmp_path / "model")
    model = nb.load(tmp_path / "model")
    assert_allclose(model.predict_proba(rows), expected)
    assert_allclose(model.predict_proba(bag(["now", "unheard"])), expected[[4]])
    with pytest.warns(nb.Notice, match="Ignored 'unheard'"):
        model.partial_fit([bag(["now", "unheard"])], ["work"])


def test_flags_among_other_findings():
    rows = [{"size": len(words) + 0.5} | dict.fromkeys(words, True) for words in DOCUMENTS]
    table = pd.DataFrame(rows).notna().assign(size=[row["size"] for row in rows])
    model = nb.NaiveBayes().fit(rows, KINDS)
    assert_allclose(model.predict_proba(rows[0]), nb.NaiveBayes().fit(table, KINDS).predict_proba(table[:1]))


@both
def test_a_case_may_leave_out_what_is_unknown(estimator):
    model = estimator().fit(X.assign(fever=Y == 1), Y)
    assert_allclose(
        model.predict_proba({"arm": "drug"}), model.predict_proba({"arm": ["drug"], "rate": [None], "fever": [None]})
    )
    with pytest.raises(nb.InputError, match=r"'Rate'.*Did you mean 'rate'"):
        model.predict({"arm": "drug", "Rate": 12})
    with pytest.warns(nb.Notice, match="Ignored 'pulse'"):
        model.predict({"arm": "drug", "pulse": 12})


@both
def test_all_that_the_model_cannot_use_is_told_in_one_notice(estimator):
    model = estimator().fit(X, Y)
    with pytest.warns(nb.Notice, match=r"(?s)'arm' has 'D'.*'rate' has values such as 0\.1.*y has 2") as notices:
        model.score(X.assign(rate=X.rate / 100, arm=X.arm.replace("drug", "D")), Y * 2)
    assert len(notices) == 1
    with pytest.warns(nb.Notice, match="'plcebo'.*It knows 'drug', 'placebo'"):
        model.predict({"arm": "plcebo"})


@pytest.mark.parametrize("family", ["gaussian", "lognormal", "binned", "poisson"])
def test_other_units_are_noticed_under_every_family(family):
    table = X[["rate"]].round()
    with pytest.warns(nb.Notice, match="same units"):
        nb.NaiveBayes(features=family).fit(table, Y).predict(table * 100)


def test_ordinary_batches_stay_silent(titanic):
    X, y = titanic[0].assign(town=np.random.default_rng(0).zipf(1.3, 891).astype(str)), titanic[1]
    model = nb.NaiveBayes(features={"town": "categorical"}).fit(X[:500], y[:500])
    assert not X.town[500:].isin(X.town[:500]).all()
    for size in 30, 100, 391:
        for start in range(500, 891 - size + 1, size):
            assert len(model.predict(X[start : start + size])) == size


@both
def test_class_priors_of_zero_and_uniform(estimator, penguins):
    X, y = penguins
    thirds = estimator(class_prior=dict.fromkeys(y, 1 / 3)).fit(X, y).predict_proba(X)
    assert_allclose(estimator(class_prior="uniform").fit(X, y).predict_proba(X), thirds)
    model = estimator(class_prior={"Adelie": 0, "Chinstrap": 0.5, "Gentoo": 0.5}).fit(X, y)
    assert_allclose(model.predict_proba(X)[:, 1:], thirds[:, 1:] / thirds[:, 1:].sum(axis=1, keepdims=True), atol=1e-9)
    assert (model.predict_interval(X[:5])["Adelie"] == 0).all(axis=None)


class Lazy:
    """What Polars' LazyFrame looks like from outside."""

    def collect_schema(self): ...

    def collect(self):
        return pa.table(X)


def as_views(values):
    return pd.Series(pa.array(list(values), pa.string_view()), dtype=pd.ArrowDtype(pa.string_view()))


@pytest.mark.parametrize(
    ("table", "y"),
    [
        (Lazy(), Y),
        (X.assign(arm=as_views(X.arm)), as_views(Y.astype(str))),
        (X.astype({"rate": ">f8"}), Y.astype(">i4")),
    ],
)
def test_other_layouts_give_the_same_model(table, y):
    weight = np.arange(300) > 0
    assert_allclose(
        nb.NaiveBayes().fit(table, y, weight).predict_proba(table), nb.NaiveBayes().fit(X[1:], Y[1:]).predict_proba(X)
    )


HALF = "ab\ud83d"


@pytest.mark.parametrize(
    ("table", "y", "features", "where"),
    [
        ([HALF, "c"], [0, 1], None, "(X|Column 0)"),
        ([{HALF: 1}, {"c": 1}], [0, 1], None, "X"),
        (pd.DataFrame({"a": [HALF, "c"]}, dtype=object), [0, 1], None, "Column 'a'"),
        (pd.DataFrame({"a": [HALF, "c"]}, dtype=object), [0, 1], "text", "Column 'a'"),
        (["a", "c"], [HALF, "c"], None, "y"),
    ],
    ids=range(5),
)
def test_half_of_a_character_is_named(table, y, features, where):
    with pytest.raises(nb.InputError, match=rf"{where} holds 'ab\\ud83d'.*half of a character"):
        nb.NaiveBayes(features=features).fit(table, y)


def test_an_interrupt_leaves_the_users_blas_as_it_was(monkeypatch):
    def threads():
        return [library["num_threads"] for library in threadpool_info()]

    def interrupt(*_):
        raise KeyboardInterrupt

    before, table = threads(), np.random.default_rng(0).normal(size=(200_000, 10))
    monkeypatch.setattr("bayesnb.conjugate.normal_gamma.Moments.merge", interrupt)
    # A notebook keeps the traceback, and with it every frame that was at work.
    with pytest.raises(KeyboardInterrupt) as kept:
        nb.NaiveBayes(features="gaussian").fit(table, np.arange(200_000) % 2)
    assert threads() == before, kept
