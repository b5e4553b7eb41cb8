"""Tables and labels as they come, and the families inferred for them."""

import datetime
import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import bayesnb as nb

N = 120
RNG = np.random.default_rng(0)
ROW = np.arange(N)


@pytest.mark.parametrize(
    ("values", "family"),
    [
        (np.array(list("abc"))[ROW % 3], "categorical"),
        (ROW % 2 == 0, "categorical"),
        (pd.array([True, False, None] * 40), "categorical"),
        ([True, False, None] * 40, "categorical"),
        (pd.Categorical(ROW), "categorical"),
        (ROW % 10, "ordinal"),
        (pd.Categorical(ROW % 3, ordered=True), "ordinal"),
        (ROW % 2, "categorical"),
        (ROW % 4 / 2, "ordinal"),
        (np.where(ROW % 7, ROW % 3, np.nan), "ordinal"),
        (["Neither agree nor disagree at all", "Agree"] * 60, "categorical"),
        ([f"0{row % 30}1" for row in ROW], "categorical"),
        (ROW % 11, "gaussian"),
        (ROW * 7, "gaussian"),
        (ROW.astype(float), "gaussian"),
        (RNG.poisson(20, N), "gaussian"),
        ([" ", *(f"{value:.2f}" for value in RNG.normal(size=N - 1))], "gaussian"),
        ([decimal.Decimal(int(row)) / 8 for row in ROW], "gaussian"),
        ([f"please call me back about order {row}" for row in ROW], "text"),
        ([f"今日は天気がとても良いです{row}" for row in ROW], "text"),
        (RNG.permutation(ROW) + 500, "drop"),
        (RNG.permutation(150)[:N], "drop"),
        ([f"Smith{row}, Mr. John Henry" for row in ROW], "drop"),
        ([f"A-{row}" for row in ROW], "drop"),
        (pd.date_range("2020", periods=N), "date"),
        (["2020-01-02", "2021-03-04 10:00"] * 60, "date"),
        (["31/01/2020", "02/03/2021"] * 60, "date"),
        (["Jan 31, 2020", "2 March 2021"] * 60, "date"),
        (["01/02/2020", "02/03/2021"] * 60, "drop"),
        (pd.to_timedelta(ROW, "D"), "drop"),
        ([datetime.date(2020, 1, 2)] * N, "date"),
        (np.exp(ROW / 20), "kernel"),
        (np.where(ROW % 4, ROW / 7, 8.5), "kernel"),
        (np.where(ROW, ROW / 7, -999), "kernel"),
        (1_000_000 + np.cumsum(ROW % 14 * 37), "drop"),
        (10_001 + ROW % 30 * 2_917, "categorical"),
        (30_000 + ROW % 30 * 1_000, "gaussian"),
        ([f"{['GLOSS WHITE', 'CLAW HAMMER'][row % 2]} {row}" for row in ROW], "text"),
        ([1.5, 2.5] + [np.nan] * (N - 2), "drop"),
        ([None] * N, "drop"),
    ],
)
def test_inferred_families(values, family):
    assert nb.infer_features(pd.DataFrame({"x": values, "other": 0.5}))["x"] == family


def test_a_stray_word_among_numbers_is_not_a_level():
    with pytest.raises(nb.InputError, match=r"'x' holds '\?' in row 5.*features=\{'x': 'categorical'\}"):
        nb.infer_features({"x": ["?" if row == 5 else str(row % 70) for row in ROW]})


def test_a_few_letters_among_a_few_whole_numbers_are_levels():
    with pytest.warns(nb.Notice, match="Read 'x' as categorical .numbers, but also 'X'"):
        nb.NaiveBayes().fit({"x": ["X" if row == 5 else str(row % 22) for row in ROW]}, ROW % 2)


def test_weights_are_copies_when_families_are_inferred():
    X = pd.DataFrame({"age": ROW, "city": [f"c{row}" for row in ROW]})
    assert nb.NaiveBayes(weights="counts").fit(X, ROW % 2, np.full(N, 50)).features_ == {
        "age": nb.Gaussian(),
        "city": nb.Categorical(),
    }


def test_a_weighted_summary_table_is_read_as_its_rows_would_be():
    model = nb.NaiveBayes(weights="counts").fit([[1], [2], [3]], list("ABA"), sample_weight=[10, 20, 30])
    assert model.features_ == {0: nb.Ordinal()}


def test_titanic_as_it_ships_gives_one_notice_whose_advice_silences_it():
    X, y = nb.datasets.load_titanic()
    with pytest.warns(nb.Notice) as notices:
        model = nb.NaiveBayes().fit(X, y)
    (notice,) = notices
    assert notice.filename == __file__
    features = eval(str(notice.message).split("features=")[1])
    assert features == dict.fromkeys(["PassengerId", "Name", "Ticket", "Cabin"], "drop")
    assert (nb.NaiveBayes(features=features).fit(X, y).predict_proba(X) == model.predict_proba(X)).all()
    assert model.score(X, y) > 0.75


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.convert_dtypes(),
        lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
        lambda X: X.astype(object),
        lambda X: X.astype({"Sex": "category", "Embarked": "category", "Pclass": float, "SibSp": str}),
        lambda X: X.assign(Sex=X.Sex.astype(pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string())))),
        lambda X: X.fillna({"Embarked": " "}),
        lambda X: X.to_numpy(),
        lambda X: X.to_numpy().tolist(),
        lambda X: X.to_dict("list"),
        lambda X: X.to_dict("records"),
        pa.Table.from_pandas,
    ],
)
def test_every_form_of_a_table_gives_the_same_model(titanic, convert):
    X, y = titanic
    plain, converted = nb.NaiveBayes().fit(X, y), nb.NaiveBayes().fit(convert(X), y)
    for model in (plain, converted):
        assert_allclose(model.predict_proba(convert(X)), plain.predict_proba(X), atol=1e-12)
    assert_allclose(converted.predict_proba(X), plain.predict_proba(X), atol=1e-12)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int64", "uint64", "float32", "float16"])
@pytest.mark.parametrize("values", [[0, 1, 5], [-128, 0, 127], [3, 200, 10**12]])
def test_codes_in_arrays_are_levels_not_indices(dtype, values):
    codes, y = np.random.default_rng(0).integers(3, size=(60, 2)), np.arange(60) % 2
    if dtype.startswith("float"):
        values = [0, 1, 5]
    X = np.array(values).astype(dtype)[codes]
    as_strings = np.array(list("abc"))[codes] if len(np.unique(X)) == 3 else X.astype(str)
    ours, theirs = (
        nb.NaiveBayes(features="categorical").fit(table, y).predict_proba(table) for table in (X, as_strings)
    )
    assert_allclose(ours, theirs, atol=1e-12)


@pytest.mark.parametrize(
    "y",
    [
        [True, False],
        [7, -3],
        [1.0, 0.0],
        [0.5, 1.5],
        ["b", "a"],
        [("a", 1), ("b", 2)],
        ["1", 1],
        [2**70, 3],
        [datetime.date(2020, 1, 1), datetime.date(2019, 1, 1)],
        list(pd.to_datetime(["2020", "2019"])),
        list(pd.cut([1, 2], 2)),
    ],
    ids=repr,
)
@pytest.mark.parametrize("container", [list, pd.Series, lambda y: pd.Series(y).astype("category")])
def test_labels_come_back_unchanged(y, container):
    X, labels = [["u"], ["v"]] * 3, container(y * 3)
    predicted = nb.NaiveBayes().fit(X, labels).predict(X)
    assert pd.Series(predicted).tolist() == y * 3
    assert [type(label) for label in pd.Series(predicted).tolist()] == [type(label) for label in y * 3]


@pytest.mark.parametrize("dtype", ["int8", "float32", "bool"])
def test_label_arrays_keep_their_dtype(dtype):
    assert nb.NaiveBayes().fit([["u"], ["v"]], np.array([0, 1], dtype)).predict([["u"]]).dtype == dtype


def test_declared_levels_count_as_seen_and_keep_their_order():
    X = pd.DataFrame({"size": pd.Categorical(["S", "S", "M", "M", "M"], ["S", "M", "L"])})
    model = nb.NaiveBayes(concentration=1).fit(X, list("AABBB"))
    assert model._fit.joint.likelihoods["categorical"].encoder.levels == (("S", "M", "L"),)
    assert_allclose(np.exp(model.predict_joint_log_proba({"size": ["L"]})), [[3 / 7 / 5, 4 / 7 / 6]])


def test_a_gap_can_be_a_level():
    model = nb.NaiveBayes("mle", features=nb.Categorical(missing="level")).fit(
        [["u"], [None], [None], [None]], list("AABB")
    )
    assert_allclose(model.predict_proba([[np.nan]]), [[1 / 3, 2 / 3]])


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "bsr"])
@pytest.mark.parametrize("family", ["multinomial", nb.Bernoulli(threshold=0), "gaussian"])
def test_sparse_matrices_equal_dense_ones(form, family):
    X, y = np.random.default_rng(0).poisson(0.6, (50, 8)) * 0.75, np.arange(50) % 3
    ours, theirs = (
        nb.NaiveBayes(features=family).fit(table, y).predict_proba(table)
        for table in (sparse.coo_array(X).asformat(form), X)
    )
    assert_allclose(ours, theirs, atol=1e-12)


def test_repeated_sparse_entries_add_up_and_the_users_matrix_is_untouched():
    X = sparse.csr_array(([1, 2, 0, 4], [0, 0, 1, 1], [0, 3, 4]), (2, 2))
    proba = nb.NaiveBayes().fit(X, [0, 1]).predict_proba(X)
    assert X.data.tolist() == [1, 2, 0, 4]
    assert_allclose(proba, nb.NaiveBayes(features="multinomial").fit(X.toarray(), [0, 1]).predict_proba(X.toarray()))


def test_a_bad_sparse_entry_is_refused_by_column_and_row():
    X = sparse.coo_array(([1, -2], ([0, 70_000], [5, 900_000])), (80_000, 1_000_000))
    with pytest.raises(nb.InputError, match=r"Column 900000 holds -2\.0 in row 70000"):
        nb.NaiveBayes().fit(X, np.arange(80_000) % 2)


@pytest.mark.filterwarnings("ignore:Column .* has")
def test_bins_set_spikes_apart_and_take_values_beyond_their_range():
    amounts = np.concatenate([np.zeros(900), np.linspace(100, 5000, 80), np.full(20, 99999)])
    model = nb.NaiveBayes(features="binned").fit(amounts[:, None], amounts > 3000)
    (edges,) = model._fit.joint.likelihoods["binned"].encoder.edges
    filled = np.histogram(amounts, edges)[0]
    assert filled.tolist() == [900, *[10] * 8, 20]
    assert (model.predict_proba([[-1e9], [1e9]]) == model.predict_proba([[0], [99999]])).all()


def test_a_binned_column_that_starts_empty_gets_its_edges_later():
    X, y = np.array([[np.nan], [np.nan], [1], [2], [8], [9]]), list("ABAABB")
    stream = nb.NaiveBayes(features="binned").fit(X[:2], y[:2]).partial_fit(X[2:], y[2:])
    assert_allclose(stream.predict_proba(X), nb.NaiveBayes(features="binned").fit(X, y).predict_proba(X))
