"""Families × methods × estimators × kinds of input × calls × files: each works, or says clearly why not."""

import functools

import numpy as np
import pandas as pd
import pytest
from cases import CASES, MIXED, MIXED_FEATURES, N_ROWS, OTHER_CASES, Y
from monte_carlo import STEADY_DRAWS
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import sparse, stats
from scipy.special import logsumexp, softmax
from sklearn import metrics

import bayesnb as nb

pytestmark = pytest.mark.filterwarnings("ignore::bayesnb.Notice")

TABLES = CASES | {"mixed": (MIXED_FEATURES, MIXED)}
ESTIMATORS = {
    **{method: (nb.NaiveBayes, method) for method in ("mle", "map", "exact", "nuts")},
    "calibrated": (nb.CalibratedNaiveBayes, "map"),
    "calibrated-nuts": (nb.CalibratedNaiveBayes, "nuts"),
}
FORMS = {
    "frame": lambda X: X,
    "array": lambda X: X.to_numpy(),
    "list": lambda X: X.to_numpy().tolist(),
    "sparse": lambda X: sparse.csr_array(X.to_numpy(float)),
}
# What has no posterior refuses these calls, and names a method that has one.
NEEDS_A_POSTERIOR = {"sample_proba", "predict_interval", "uncertainty", "to_arviz"}


def combinations():
    for table, (family, _) in TABLES.items():
        for estimator in ESTIMATORS:
            forms = ["frame"] if table == "mixed" else [f for f in FORMS if f != "sparse" or family.numeric]
            # A sampler sees the same statistics whatever form the table had.
            for form in forms[:1] if "nuts" in estimator else forms:
                is_slow = "nuts" in estimator or form != "frame"
                marks = [pytest.mark.slow] * is_slow + [pytest.mark.xdist_group(f"combinations-{table}")]
                yield pytest.param(table, estimator, form, marks=marks)


def assert_probabilities(values):
    values = np.asarray(values)
    assert (values >= 0).all()
    assert_allclose(values.sum(axis=-1), 1, atol=1e-6)


def check_dependence(model, table, form):
    """Two columns take two values each, in a known table for each class. SciPy's χ² gives their strength."""
    frame = TABLES[table][1]
    if table in ("multinomial", "text", "date"):
        assert model.dependence(FORMS[form](frame), Y).empty
        return
    counts = np.array([[[20, 5], [8, 17]], [[6, 14], [15, 9]], [[10, 10], [10, 10]]])
    outcome, *codes = np.unravel_index(np.repeat(np.arange(counts.size), counts.ravel()), counts.shape)
    planted = {column: frame[column].dropna().unique()[code] for column, code in zip(frame, codes, strict=False)}
    X = pd.DataFrame(planted).reindex(columns=frame.columns)
    pairs = model.dependence(FORMS[form](X), model.classes_[outcome])

    n = counts.sum(axis=(1, 2))
    statistic = sum(stats.chi2_contingency(each, correction=False).statistic for each in counts)
    by_chance = sum(n / (n - 1))
    assert pairs["strength"][0] == pytest.approx(np.sqrt((statistic - by_chance) / (n.sum() - by_chance)))
    assert not pairs["strength"][1:].any()


@pytest.mark.parametrize(("table", "estimator", "form"), list(combinations()))
def test_every_call(table, estimator, form, tmp_path, seed):
    (features, frame), (kind, method) = TABLES[table], ESTIMATORS[estimator]
    X = FORMS[form](frame)
    model = kind(method, features=features, draws=STEADY_DRAWS if method == "nuts" else 25, random_state=seed).fit(X, Y)
    model.save(tmp_path / "model.bnb")
    proba, loaded = model.predict_proba(X), nb.load(tmp_path / "model.bnb")
    assert_probabilities(proba)
    assert (loaded.predict_proba(X) == proba).all()
    assert_allclose(model.predict_proba(frame), proba, atol=1e-12)

    def check_explanation(terms):
        assert_allclose(softmax(terms.to_numpy().sum(axis=1), axis=1), proba, atol=1e-9)

    def check_intervals(bounds):
        lower, upper = (bounds.xs(bound, axis=1, level=-1) for bound in ("lower", "upper"))
        assert ((lower >= 0) & (lower <= upper) & (upper <= 1)).all(axis=None)

    def check_finite(result):
        assert np.isfinite(result).all(axis=None)

    def check_filled(result):
        assert len(result) > 0

    calls = {
        "explain": ((X,), check_explanation),
        "sample_proba": ((X,), assert_probabilities),
        "predict_interval": ((X,), check_intervals),
        "uncertainty": ((X,), check_finite),
        "summary": ((), check_filled),
        "to_arviz": ((), lambda tree: check_filled(tree["posterior"].data_vars)),
    }
    if kind is nb.NaiveBayes:
        calls |= {
            "loo_proba": ((X, Y), assert_probabilities),
            "ranking": ((None, 5 if method in ("exact", "nuts") else None), check_filled),
            "sample": ((30,), lambda rows: assert_probabilities(model.predict_proba(rows[0]))),
        }
        check_dependence(loaded, table, form)
    else:
        calls |= {"ranking": ((), check_filled), "encode": ((X, Y), lambda rows: check_finite(rows["terms"]))}
    for name, (arguments, check) in calls.items():
        if estimator in ("mle", "map") and name in NEEDS_A_POSTERIOR:
            with pytest.raises(nb.UnavailableError, match="method='nuts'"):
                getattr(loaded, name)(*arguments)
        else:
            check(getattr(loaded, name)(*arguments))


# The calls on the way to a decision, whichever way the model came by its rows.

EVERY_TABLE = TABLES | OTHER_CASES
NOT_FOR_ALL = {"scorecard", "score_samples", "value_of_information"}
# By the tables that hold words.
LACKING = {
    "multinomial": {"scorecard", "value_of_information"},
    "text": {"scorecard", "value_of_information"},
    "complement": NOT_FOR_ALL,
    "mixed": {"scorecard"},
}
COPIES = np.random.default_rng(2).integers(0, 4, N_ROWS)
WRITTEN_OUT = np.repeat(np.arange(N_ROWS), COPIES)
ELSEWHERE = {"ash": 0.1, "birch": 0.2, "cedar": 0.7}


def naive_bayes(table, **options):
    method = "map" if table in OTHER_CASES else "exact"
    return nb.NaiveBayes(method, features=EVERY_TABLE[table][0], draws=25, random_state=0, **options)


def reloaded(model, folder):
    model.save(folder / "model.bnb")
    return nb.load(folder / "model.bnb")


def answers(model, X, y, *, more):
    outcome = model.classes_[0]
    moved = model.with_class_prior("uniform")
    found = {
        "predict_proba": model.predict_proba(X),
        "with_class_prior": moved.predict_proba(X),
        "likelihood_ratios": model.likelihood_ratios(outcome).astype({"value": str}),
        "check": model.check(X),
        "evaluate": nb.evaluate(model, X, y).table.drop(columns="seconds", errors="ignore"),
    }
    if "scorecard" in more:
        points, risks = model.scorecard(outcome, tolerance=0.1)
        found |= {"points": points.astype({"value": str}), "risks": risks}
    found |= {name: getattr(model, name)(X) for name in more - {"scorecard"}}
    return {name: pd.DataFrame(answer) for name, answer in found.items()}


def assert_same_answers(ours, theirs, tolerance):
    for name, expected in theirs.items():
        assert_frame_equal(ours[name], expected, check_dtype=False, rtol=tolerance, atol=tolerance, obj=name)


def answers_of_table(model, table):
    return answers(model, EVERY_TABLE[table][1], Y, more=NOT_FOR_ALL - LACKING.get(table, set()))


@pytest.mark.parametrize(("table", "call"), [(table, call) for table in LACKING for call in sorted(LACKING[table])])
def test_what_words_cannot_give_is_refused(table, call):
    X = EVERY_TABLE[table][1]
    model = naive_bayes(table).fit(X, Y)
    with pytest.raises(nb.UnavailableError):
        getattr(model, call)("ash" if call == "scorecard" else X)


@functools.cache
def answers_of_rows_written_out(table):
    X = EVERY_TABLE[table][1]
    return answers_of_table(naive_bayes(table).fit(X.iloc[WRITTEN_OUT], Y.iloc[WRITTEN_OUT]), table)


def by_counts(make, X, folder):
    return make().fit(X, Y, COPIES)


def by_file(make, X, folder):
    return reloaded(by_counts(make, X, folder), folder)


def by_batches_with_a_file_between(make, X, folder):
    first = reloaded(make().fit(X[30:], Y[30:], COPIES[30:]), folder)
    return first.partial_fit(X[:30], Y[:30], sample_weight=COPIES[:30])


def by_merging(make, X, folder):
    return make().fit(X[30:], Y[30:], COPIES[30:]).merge(make().fit(X[:30], Y[:30], COPIES[:30]))


def by_forgetting_after_a_file(make, X, folder):
    extra = np.arange(N_ROWS) % 3
    return reloaded(make().fit(X, Y, COPIES + extra), folder).forget(X, Y, extra)


def by_forgetting_whole_rows(make, X, folder):
    extra = X[:9], Y[:9], np.full(9, 2)
    return by_counts(make, X, folder).partial_fit(*extra[:2], sample_weight=extra[2]).forget(*extra)


ROUTES = [by_counts, by_file, by_batches_with_a_file_between, by_merging, by_forgetting_after_a_file]


@pytest.mark.slow
@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("table", EVERY_TABLE)
def test_every_route_gives_the_answers_of_the_rows_written_out(table, route, tmp_path):
    make, X = functools.partial(naive_bayes, table, weights="counts"), EVERY_TABLE[table][1]
    assert_same_answers(answers_of_table(route(make, X, tmp_path), table), answers_of_rows_written_out(table), 1e-7)


@pytest.mark.slow
@pytest.mark.parametrize("route", [by_file, by_batches_with_a_file_between, by_merging, by_forgetting_whole_rows])
@pytest.mark.parametrize("table", EVERY_TABLE)
def test_every_route_gives_the_answers_of_one_fit_to_a_survey(table, route, tmp_path):
    """The scale of sampling weights means nothing, so the one fit has another."""
    make, X = functools.partial(naive_bayes, table, weights="sampling"), EVERY_TABLE[table][1]
    ours, theirs = route(make, X, tmp_path), make().fit(X, Y, 8 * COPIES)
    assert_same_answers(answers_of_table(ours, table), answers_of_table(theirs, table), 1e-7)


@pytest.mark.slow
@pytest.mark.parametrize("table", EVERY_TABLE)
def test_a_saved_calibrated_model_of_counts_gives_the_answers_of_the_rows_written_out(table, tmp_path):
    features, X = EVERY_TABLE[table]
    make = functools.partial(nb.CalibratedNaiveBayes, features=features, weights="counts", draws=25, random_state=0)
    ask = functools.partial(answers, X=X, y=Y, more={"scorecard"} - LACKING.get(table, set()))
    written_out = make().fit(X.iloc[WRITTEN_OUT], Y.iloc[WRITTEN_OUT])
    assert_same_answers(ask(by_file(make, X, tmp_path)), ask(written_out), 1e-6)


@pytest.mark.parametrize("weights", ["counts", "sampling"])
@pytest.mark.parametrize("kind", ["plain", pytest.param("calibrated", marks=pytest.mark.slow)])
@pytest.mark.parametrize("table", EVERY_TABLE)
def test_weighted_rows_with_gaps_get_the_answers_by_hand(table, kind, weights):
    features, X = EVERY_TABLE[table]
    estimator = naive_bayes(table) if kind == "plain" else nb.CalibratedNaiveBayes(features=features)
    model = estimator.set_params(weights=weights).fit(X, Y, COPIES)
    proba = model.predict_proba(X)

    result = nb.evaluate(model, X, Y, sample_weight=COPIES, weights=weights)
    assert result.scores["log_loss"] == pytest.approx(metrics.log_loss(Y, proba, sample_weight=COPIES))
    confusion = metrics.confusion_matrix(Y, model.predict(X), sample_weight=COPIES, normalize="all")
    assert_allclose(result.confusion / result.confusion.to_numpy().sum(), confusion, atol=1e-12)

    # Bayes' rule: of two priors, the ratio is all that tells the posteriors apart.
    even, moved = (model.with_class_prior(prior).predict_proba(X) for prior in ("uniform", ELSEWHERE))
    assert_allclose(moved, softmax(np.log(even * list(ELSEWHERE.values())), axis=1), atol=1e-9)

    if table not in LACKING:
        gaps = model.check(X, sample_weight=COPIES).loc[X.columns, ["gaps", "training_gaps"]]
        assert_allclose(gaps["gaps"], np.average(X.isna(), axis=0, weights=COPIES))
        # The calibrated model knows its training rows only as it weighed them, with repeats counting for less.
        if kind == "plain":
            assert_allclose(gaps["training_gaps"], gaps["gaps"])


@pytest.mark.parametrize("table", [table for table in EVERY_TABLE if table not in LACKING])
def test_a_gap_has_a_value_and_no_density(table):
    X = EVERY_TABLE[table][1]
    model = naive_bayes(table, weights="counts").fit(X, Y, COPIES + 1)
    empty = X[:1].mask(np.ones((1, X.shape[1]), bool))
    assert model.score_samples(empty).item() == pytest.approx(0, abs=1e-12)
    assert_allclose(model.score_samples(X), logsumexp(model.predict_joint_log_proba(X), axis=1), atol=1e-12)

    gains = model.value_of_information(X)
    assert_frame_equal(gains.notna(), X.isna())
    # No finding can remove more doubt than there is.
    doubt = stats.entropy(model.predict_proba(X), axis=1)
    assert ((gains > 0) & gains.le(doubt, axis=0)).equals(X.isna())


@pytest.mark.parametrize("table", ["kernel", "ordinal", "categorical", "date"])
def test_a_moved_model_goes_on_learning_and_forgetting(table, tmp_path):
    X = EVERY_TABLE[table][1]
    moved = reloaded(naive_bayes(table).fit(X[:30], Y[:30]).with_class_prior(ELSEWHERE), tmp_path)
    moved.partial_fit(X[30:], Y[30:]).forget(X[:10], Y[:10])
    refit = naive_bayes(table, class_prior=ELSEWHERE).fit(X[10:], Y[10:])
    assert_allclose(moved.predict_proba(X), refit.predict_proba(X), atol=1e-9)


# The calibrated model's options.

OPTIONS = {
    "defaults": {},
    "additive": {"pairs": 0},
    "named pair": {"pairs": [("dose", "ward")]},
    "monotone": {"monotone": {"dose": -1}},
    "families": {"features": {"dose": "lognormal", "grade": "ordinal"}},
    "class prior": {"class_prior": {"fit": 0.9, "ill": 0.1}},
    "all": {"pairs": [("grade", "ward")], "monotone": {"dose": -1}, "class_prior": "uniform"},
}


@functools.cache
def visits(n_rows=300):
    """The risk is highest at a middling dose, so that `monotone` has something to prevent."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"dose": rng.lognormal(size=n_rows), "grade": rng.integers(0, 4, n_rows)})
    X["ward"] = rng.choice(list("abc"), n_rows)
    log_odds = 1 - 1.5 * np.log(X["dose"]) ** 2 + (X["ward"] == "a") * (X["grade"] - 1.5)
    y = pd.Series(np.where(rng.logistic(size=n_rows) < log_odds, "ill", "fit"))
    return X.mask(rng.random(X.shape) < 0.1), y, rng.integers(0, 3, n_rows), np.arange(n_rows) // 3


@pytest.mark.slow
@pytest.mark.parametrize("is_grouped", [False, True])
@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
def test_calibrated_options_with_counts_gaps_and_files(options, is_grouped, tmp_path):
    X, y, copies, patient = visits()

    def fit(rows, sample_weight=None):
        model = nb.CalibratedNaiveBayes(weights="counts", draws=25, random_state=0, **options)
        return model.fit(X.iloc[rows], y.iloc[rows], sample_weight, groups=patient[rows] if is_grouped else None)

    counted, written_out = fit(np.arange(len(X)), copies), fit(np.repeat(np.arange(len(X)), copies))
    ask = functools.partial(answers, X=X, y=y, more={"scorecard"})
    expected, loaded = ask(counted), reloaded(counted, tmp_path)
    assert_same_answers(ask(loaded), expected, 1e-12)
    assert_same_answers(ask(written_out), expected, 1e-6)

    risk = loaded.predict_proba(X.dropna().iloc[[0] * 50].assign(dose=np.geomspace(0.05, 20, 50)))[:, 1]
    assert (np.diff(risk) <= 1e-12).all() == ("monotone" in options)
    if "pairs" in options:
        assert [set(term) for term in loaded.terms_ if len(term) > 1] == list(map(set, options["pairs"] or []))
