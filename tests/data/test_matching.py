"""Ordinary slips that would otherwise give a believable, wrong result."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesnb as nb


@pytest.mark.parametrize("call", [nb.NaiveBayes().fit, nb.CalibratedNaiveBayes().fit, nb.compare])
def test_labels_in_another_order_are_refused(penguins, call):
    X, y = penguins
    with pytest.raises(nb.InputError, match=r"y.loc\[X.index\]"):
        call(X.sample(frac=1, random_state=0), y)


@pytest.mark.parametrize("features", [None, "categorical"])
def test_the_target_is_left_out_of_the_columns(playtennis, features):
    X, y = playtennis
    with pytest.warns(nb.Notice, match="'PlayTennis' .the target itself"):
        model = nb.NaiveBayes(features=features).fit(X.join(y), y == "Yes")
    assert_allclose(model.predict_proba(X), nb.NaiveBayes().fit(X, y).predict_proba(X))
    with pytest.warns(nb.Notice, match="the target itself"):
        leaky = nb.compare(X.join(y), y, methods=["exact", "calibrated"], features=features)
    assert_allclose(leaky.table.log_loss, nb.compare(X, y, methods=["exact", "calibrated"]).table.log_loss)


def test_an_earlier_state_of_the_target_is_kept(playtennis):
    X = playtennis[0]
    assert nb.NaiveBayes().fit(X[:-1], X.Outlook.shift(-1)[:-1]).features_["Outlook"] == nb.Categorical()


def test_levels_in_another_case_or_code(titanic):
    X, y = titanic
    model = nb.NaiveBayes().fit(X, y)
    assert (model.predict_proba(X.assign(Sex=" " + X.Sex.str.upper())) == model.predict_proba(X)).all()
    with pytest.warns(nb.Notice, match="'Sex' has 'm'.*every row"):
        model.predict(X.assign(Sex=X.Sex.str[0]))


def test_recoded_labels_are_no_new_classes(playtennis):
    X, y = playtennis
    model = nb.NaiveBayes().fit(X, y)
    for call in (model.partial_fit, model.score):
        with pytest.raises(nb.InputError, match="another type"):
            call(X, (y == "Yes").astype(int))
    with pytest.warns(nb.Notice, match="'No' and 'no' count as two classes"):
        model.fit(X, y.mask(y.index == 0, "no"))


def test_score_skips_rows_without_a_label(playtennis):
    X, y = playtennis
    model = nb.NaiveBayes().fit(X, y)
    assert model.score(X, y.mask(y.index < 4)) == np.mean(model.predict(X[4:]) == y[4:]) < 1


@pytest.mark.parametrize("pattern", ["${:,.2f}", "{:.0f},50", "{:.1f} %"])
def test_amounts_as_strings_are_no_levels(titanic, pattern):
    X, y = titanic
    with pytest.raises(nb.InputError, match="'Fare' holds numbers with a sign or commas"):
        nb.NaiveBayes().fit(X.assign(Fare=(10 * X.Fare).map(pattern.format)), y)


def test_one_row_in_any_form(titanic):
    X, y = titanic
    model = nb.NaiveBayes().fit(X, y)
    for row in (X.iloc[5], X.iloc[5].to_dict()):
        assert_allclose(model.predict_proba(row), model.predict_proba(X.iloc[[5]]))


def test_a_named_series_is_a_named_column():
    table = pd.DataFrame({"from": ["ann", "bob"], "body": ["cheap pills now", "see you at lunch"]})
    model = nb.NaiveBayes().fit(table.body, ["spam", "ham"])
    assert model.predict(table).tolist() == ["spam", "ham"]
    assert model.predict("lunch").tolist() == model.predict(table.iloc[1]).tolist() == ["ham"]
    with pytest.raises(nb.InputError, match="lacks the column 'body'"):
        model.predict(table["from"])


def test_batches_that_read_a_column_as_numbers_and_as_strings_share_its_levels():
    X, y = ["1", "1", "2", "2", "1", "2", "3+"], list("AABBABB")
    stream = nb.NaiveBayes(features="categorical").fit({"x": [1, 1, 2, 2]}, y[:4]).partial_fit({"x": X[4:]}, y[4:])
    assert_allclose(stream.predict_proba({"x": X}), nb.NaiveBayes().fit({"x": X}, y).predict_proba({"x": X}))


def test_a_small_batch_of_many_classes_is_not_continuous():
    model = nb.NaiveBayes().partial_fit(np.arange(256.0)[:, None] / 3, np.arange(256), classes=range(500))
    assert len(model.partial_fit(np.arange(256.0)[:, None] / 3, np.arange(256) + 200).classes_) == 500


def test_two_blocks_of_counts_keep_their_own_names():
    X = pd.DataFrame(np.eye(4) + 1, columns=list("abcd"))
    features = dict.fromkeys("ab", "multinomial") | dict.fromkeys("cd", nb.Multinomial(concentration=5))
    posterior = nb.NaiveBayes(features=features, draws=10).fit(X, list("AABB")).to_arviz().posterior
    assert (list(posterior.counts_level), list(posterior.counts2_level)) == (["a", "b"], ["c", "d"])
