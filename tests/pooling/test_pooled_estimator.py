import pickle
from functools import partial

import arviz as az
import dask.dataframe as dd
import jax
import matplotlib.pyplot as plt
import numpy as np
import numpyro
import pandas as pd
import pytest
from monte_carlo import assert_within_error, standard_error
from scipy.special import softmax
from sites import Sites, log_loss

import bayesnb as nb
from bayesnb.cli import main

FEATURES = {"x0": "gaussian", "k0": "categorical"}
quiet = pytest.mark.filterwarnings("ignore::bayesnb.Notice")
slow = pytest.mark.slow
pytestmark = pytest.mark.xdist_group("pooled")


def pooled(method="map", **options):
    return nb.NaiveBayes(method, **{"pool_by": "site", "features": FEATURES, "random_state": 0} | options)


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    sites = Sites.drawn(rng, 6, spread=1.5, n_numbers=1, n_tables=1)
    return sites.rows(rng, rng.permutation(np.repeat(np.arange(6), [400, 150, 60, 30, 12, 3])))[:2]


@pytest.fixture(scope="module")
def mode(rows):
    return pooled().fit(*rows)


@pytest.fixture(scope="module")
def sampled(rows, seed):
    return pooled("nuts", random_state=seed, draws=2500).fit(*rows)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "exact"}, "Use method='nuts' or method='svi', or method='map'"),
        ({"method": "mle"}, "which MLE ignores"),
        ({"pool_by": "Site"}, "Did you mean 'site'"),
        ({"pool_by": ["site"]}, "must name one column"),
        ({"pool_by": "x0", "features": None}, "nearly every row is alone"),
        ({"features": {"site": "categorical"}}, "names the groups"),
        ({"semi_supervised": True}, "needs each row's label"),
    ],
)
def test_what_cannot_be_pooled_says_what_to_do(rows, options, message):
    with pytest.raises(nb.InputError, match=message):
        pooled(**options).fit(*rows)


@slow
def test_batches_partitions_and_counts_equal_one_fit(rows, mode):
    X, y = rows
    ordered, expected = np.argsort(X["site"].to_numpy()), mode.predict_proba(X)
    first, second = ((X.iloc[part], y[part]) for part in (ordered[:450], ordered[450:]))
    table = dd.from_pandas(X.assign(y=y), npartitions=3)
    for model in (
        pooled().partial_fit(*first).partial_fit(*second),
        pooled().fit(*second).merge(pooled().fit(*first)),
        pooled().fit(table.drop(columns="y"), table["y"]),
        pooled(weights="counts").fit(X, y, 1 + (X["site"] == "s0001")).forget(*(x[X["site"] == "s0001"] for x in rows)),
    ):
        np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-5)


def test_units_and_the_names_of_levels_do_not_matter(rows, mode):
    X, y = rows
    other = X.assign(x0=1e6 + 1e3 * X["x0"], k0=X["k0"].map({"a": "z", "b": "m", "c": "n"}))
    np.testing.assert_allclose(pooled().fit(other, y).predict_proba(other), mode.predict_proba(X), atol=1e-5)


def test_a_group_that_shifts_a_measurement_shifts_the_class_that_it_never_had(rows):
    X, y = rows
    rng, far = np.random.default_rng(0), X["site"] == "s0001"
    X = X.assign(x0=rng.normal(3.0 * y + 10 * far))[~far | (y == 0)]
    model = pooled().fit(X, y[X.index])
    terms = model.explain(pd.DataFrame({"site": "s0001", "x0": [10.0, 13.0], "k0": "a"})).sel(term="x0")
    assert terms.argmax("outcome").to_numpy().tolist() == [0, 1]


def test_rows_may_come_in_any_order_and_explanations_add_up(rows, mode):
    X = rows[0].head(40)
    proba = mode.predict_proba(X)
    np.testing.assert_allclose(np.vstack([mode.predict_proba(X[i : i + 1]) for i in range(len(X))]), proba)
    np.testing.assert_allclose(softmax(mode.explain(X).sum("term"), axis=1), proba)


def test_a_new_group_is_mentioned_and_an_unknown_one_is_alike(mode):
    with pytest.warns(nb.Notice, match="'elsewhere'.*predicted for a new group"):
        new = mode.predict_proba({"site": "elsewhere", "x0": 0.2, "k0": "a"})
    np.testing.assert_array_equal(mode.predict_proba({"x0": 0.2, "k0": "a"}), new)


def test_a_saved_model_predicts_alike_and_learns_on(rows, mode, tmp_path):
    mode.save(tmp_path / "model.bnb")
    for twin in nb.load(tmp_path / "model.bnb"), pickle.loads(pickle.dumps(mode)):
        np.testing.assert_array_equal(twin.predict_proba(rows[0]), mode.predict_proba(rows[0]))
        twice = pooled(weights="counts").fit(*rows, np.full(len(rows[1]), 2))
        np.testing.assert_allclose(
            twin.partial_fit(*rows).predict_proba(rows[0]), twice.predict_proba(rows[0]), atol=1e-5
        )


def test_under_calibrated_intercepts_a_small_or_new_group_is_less_sure(rows, tmp_path):
    X, y = rows
    nb.CalibratedNaiveBayes(pool_by="site", random_state=0).fit(X, y).save(tmp_path / "model.bnb")
    model = nb.load(tmp_path / "model.bnb")
    assert [term for term in model.terms_ if "site" in term] == [("site",)]
    with pytest.warns(nb.Notice, match="predicted for a new group"):
        bounds = model.predict_interval(pd.DataFrame({"site": ["s0000", "s0005", "new"], "x0": 0.0, "k0": "a"}))[1]
    large, small, new = np.diff(np.log(bounds / (1 - bounds))[["lower", "upper"]])[:, 0]
    assert large < min(small, new)


@slow
@pytest.mark.parametrize("estimator", [pooled, lambda: nb.CalibratedNaiveBayes(pool_by="site")])
@pytest.mark.parametrize(("site", "message"), [("one", "names one group"), (None, "are predicted as a new group's")])
def test_odd_columns_of_groups_get_an_answer(rows, estimator, site, message):
    X, y = rows
    X = X.assign(site=site if site else X["site"].where(X["site"] != "s0001"))
    with pytest.warns(nb.Notice, match=message):
        model = estimator().fit(X, y)
    assert nb.evaluate(model, X, y).table.loc["model", "gain"] > 0


both = pytest.mark.parametrize(
    "estimator", [pooled, partial(nb.CalibratedNaiveBayes, pool_by="site", random_state=0)], ids=["plain", "calibrated"]
)


def only_sites(*sites):
    return pd.DataFrame({"site": sites, "x0": np.nan, "k0": None})


@slow
@quiet
@both
def test_a_row_without_a_group_is_predicted_as_a_new_groups(rows, estimator):
    X, y = rows
    model = estimator().fit(X.assign(site=X["site"].where(X["site"] != "s0001")), y)
    unknown, new = model.predict_proba(only_sites(None, "new"))
    np.testing.assert_allclose(unknown, new)
    if estimator is not pooled:
        np.testing.assert_allclose(*model.predict_interval(only_sites(None, "new")).to_numpy())


@slow
@both
def test_a_group_of_light_sampling_weights_keeps_its_evidence(rows, estimator):
    X, y = rows
    weighted = estimator(weights="sampling").fit(X, y, np.where(X["site"] == "s0000", 100.5, 1))
    sites = only_sites("s0000", "s0001", "s0002")
    np.testing.assert_allclose(weighted.predict_proba(sites), estimator().fit(X, y).predict_proba(sites), atol=0.01)


def test_a_class_prior_moves_all_groups_alike_and_check_sees_new_ones(rows, mode):
    (X, y), stated = rows, {0: 0.9, 1: 0.1}
    moved = mode.with_class_prior(stated)
    change = np.diff(moved.predict_log_proba(X)) - np.diff(mode.predict_log_proba(X))
    np.testing.assert_allclose(change, np.log(1 / 9) - np.log(y.mean() / (1 - y.mean())))
    np.testing.assert_allclose(pooled(class_prior=stated).fit(X, y).predict_proba(X), moved.predict_proba(X), atol=1e-9)
    assert not mode.check(X)["suspect"].any()
    for site in "other " + X["site"], None:
        assert mode.check(X.assign(site=site))["suspect"].to_dict() == {"site": True, "x0": False, "k0": False}


@slow
@quiet
@pytest.mark.parametrize("family", ["gaussian", "kernel", "ordinal", "categorical"])
def test_a_column_that_describes_the_group_does_not_sway_its_rows(family):
    rng, site = np.random.default_rng(0), np.repeat(np.arange(40), 50)
    X, y = pd.DataFrame({"site": site, "beds": rng.normal(30, 3, 40).round()[site]}), rng.random(2000) < 0.1
    with_it, without = (pooled(features={"beds": own}).fit(X, y).predict_proba(X) for own in (family, "drop"))
    assert np.abs(with_it - without).mean() < 0.005


@slow
@quiet
def test_a_learning_curve_may_start_with_one_row_for_each_group():
    rng = np.random.default_rng(0)
    X, y, _ = Sites.drawn(rng, 40).rows(rng, np.arange(200) % 40)
    curves = nb.learning_curves(X, y, methods=["calibrated"], sizes=[4, 100], pool_by="site")
    assert np.isfinite(curves["log_loss"]).all()
    with pytest.raises(nb.InputError, match="nearly every row is alone"):
        nb.compare(X, y, pool_by="x0")


@slow
def test_nuts_agrees_with_numpyro_on_the_rows(rows, sampled, seed):
    with jax.enable_x64(True):
        kernel = numpyro.infer.NUTS(sampled.model_, target_accept_prob=0.95)
        mcmc = numpyro.infer.MCMC(
            kernel, num_warmup=700, num_samples=1500, num_chains=2, chain_method="vectorized", progress_bar=False
        )
        mcmc.run(jax.random.key(seed), **sampled.encode(*rows))
        theirs = jax.tree.map(np.asarray, mcmc.get_samples(group_by_chain=True))
    theirs["x0_group_mean"] = theirs["x0_mean"][:, :, None] + theirs["x0_shift"][..., None]
    posterior = sampled.to_arviz().posterior
    assert sampled.diagnostics_.converged
    for name in (
        "class_group_sd",
        "class_group_prob",
        "x0_group_sd",
        "x0_group_mean",
        "x0_sd",
        "k0_group_sd",
        "k0_group_prob",
    ):
        ours, centre = posterior[name].to_numpy(), posterior[name].mean(("chain", "draw")).to_numpy()
        for measure in np.positive, np.abs:
            one, other = measure(ours - centre), measure(theirs[name] - centre)
            error = np.hypot(standard_error(one), standard_error(other))
            assert_within_error(one.mean(axis=(0, 1)), other.mean(axis=(0, 1)), error)


@slow
@quiet
def test_every_analysis_works_on_the_groups(rows, sampled, tmp_path):
    X, y = rows
    cases = pd.DataFrame({"site": ["s0000", "s0005", "new"], "x0": [0.0, 0.0, 0.0], "k0": [None, None, None]})
    bounds = sampled.predict_interval(cases)[1]
    large, small, new = np.diff(np.log(bounds / (1 - bounds))[["lower", "upper"]])[:, 0]
    assert 2 * large < min(small, new)

    gains, proba = sampled.value_of_information(cases), sampled.predict_proba(cases)
    filled = [sampled.predict_joint_log_proba(cases.assign(k0=level)) for level in "abc"]
    joint = softmax(np.stack(filled, axis=1), axis=(1, 2))
    information = (joint * np.log(joint / joint.sum(axis=2, keepdims=True) / proba[:, None])).sum(axis=(1, 2))
    np.testing.assert_allclose(gains["k0"], information, atol=1e-10)

    prior = sampled.explain(cases, prob=0.9).sel(term="(class prior)", outcome=1).to_pandas()
    assert (prior["upper"] - prior["lower"]).idxmin() == 0

    summary = sampled.summary()
    assert summary.query("parameter == 'group_sd'")["column"].tolist() == ["(class prior)", "x0", "k0"]
    assert summary.set_index("column").loc["site", "note"] == "names the 6 groups"
    assert "6 groups" in sampled._repr_html_()

    made, labels = sampled.sample(40_000, random_state=0)
    largest = X["site"] == "s0000"
    assert abs(labels[made["site"] == "s0000"].mean() - y[largest].mean()) < 0.02
    assert abs(made.loc[made["site"] == "s0000", "x0"].mean() - X.loc[largest, "x0"].mean()) < 0.05
    assert list(sampled.sample(5, prior=True)[0]) == list(X)

    tree = sampled.to_arviz(X, y)
    assert tree.posterior["k0_group_prob"].dims == ("chain", "draw", "site", "outcome", "k0_level")
    replicated = tree.posterior_predictive["x0"].mean(("chain", "draw")).to_numpy()
    assert abs(replicated[X["site"] == "s0001"].mean() - X.loc[X["site"] == "s0001", "x0"].mean()) < 0.05
    assert az.loo(tree).elpd > az.loo(nb.NaiveBayes().fit(X.drop(columns="site"), y).to_arviz(X, y)).elpd

    assert not sampled.check(X)["suspect"].any()
    assert np.isfinite(sampled.score_samples(X)).all()
    assert len(sampled.likelihood_ratios()) > 3
    assert set(sampled.ranking().index) == {"x0", "k0"}
    moved = sampled.with_class_prior("uniform")
    before, after = (np.diff(model.predict_log_proba(cases[:1])) for model in (sampled, moved))
    np.testing.assert_allclose(after - before, -np.log(y.mean() / (1 - y.mean())), atol=0.01)
    for model in sampled, moved:
        model.save(tmp_path / "model.bnb")
        pd.testing.assert_frame_equal(
            nb.load(tmp_path / "model.bnb").predict_interval(cases), model.predict_interval(cases)
        )
    with pytest.raises(nb.UnavailableError, match="pool_by leaves none"):
        sampled.loo_proba(X, y)

    ax = nb.plots.shrinkage(sampled, outcome=1)
    np.testing.assert_allclose(ax.lines[1].get_xdata(), pd.Series(y).groupby(X["site"]).mean())
    ax = nb.plots.shrinkage(sampled, "x0", 0)
    np.testing.assert_allclose(
        ax.lines[1].get_xdata(), X[y == 0].groupby("site")["x0"].mean().reindex(sorted(set(X["site"])))
    )
    nb.plots.shrinkage(sampled, "k0", level="a")
    nb.plots.parameter(sampled, "x0", "group_sd")
    plt.close("all")


@slow
@quiet
def test_each_family_pools_or_says_that_it_is_shared(rows):
    X, y = rows
    rng, amount = np.random.default_rng(0), np.exp(X["x0"])
    families = {
        "kernel": amount * (rng.random(len(y)) < 0.7),
        "binned": amount,
        "ordinal": amount.clip(0, 5).round(),
        "bernoulli": (amount > 1).astype(int),
        "lognormal": amount,
        "poisson": amount.round(),
        "text": X["k0"] * 2 + " word",
        "date": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=len(y)), "D"),
        "categorical": "constant",
        "gaussian": 1.0,
    }
    table = pd.DataFrame(families | {"site": X["site"]})
    model = pooled("svi", features={name: name for name in families}).fit(table, y)
    summary = model.summary()
    pooling = set(summary.loc[summary["parameter"].str.endswith("group_sd"), "column"])
    assert pooling == {"(class prior)", "kernel", "binned", "ordinal", "bernoulli", "categorical"}
    assert set(summary.loc[summary["note"].str.contains("shared by all"), "column"]) == {
        "lognormal",
        "poisson",
        "text",
        "date",
    }
    np.testing.assert_allclose(softmax(model.explain(table[:20]).sum("term"), axis=1), model.predict_proba(table[:20]))
    assert "kernel_group_prob" in model.to_arviz(columns=["kernel"]).posterior
    assert list(model.sample(5)[0]) == list(table)
    trace = numpyro.handlers.trace(numpyro.handlers.seed(model.model_, 0)).get_trace(rows=3)
    assert trace["bernoulli_group_prob"]["value"].shape == (6, 2, 2)


@slow
@quiet
def test_it_beats_one_model_and_one_for_each_site(seed):
    gains = []
    for run in range(12):
        rng = np.random.default_rng([seed, run])
        sites = Sites.drawn(rng, 12, n_numbers=1, n_tables=1)
        (X, y, _), (new, _, truth) = (sites.rows(rng, np.arange(n) % 12) for n in (600, 6000))
        apart = np.zeros(len(new))
        for site, own in X.groupby("site"):
            model = nb.NaiveBayes(features=FEATURES | {"site": "drop"}).fit(own, y[own.index])
            apart[new["site"] == site] = model.predict_proba(new[new["site"] == site])[:, -1].clip(1e-3, 1 - 1e-3)
        shared = nb.NaiveBayes(features=FEATURES | {"site": "drop"}).fit(X, y).predict_proba(new)[:, 1]
        ours = log_loss(truth, pooled().fit(X, y).predict_proba(new)[:, 1])
        gains.append([log_loss(truth, shared) - ours, log_loss(truth, apart) - ours])
    assert (np.mean(gains, axis=0) > 0).all()


@slow
def test_the_command_line_pools(rows, tmp_path, capsys):
    X, y = rows
    X.assign(y=y).to_csv(table := str(tmp_path / "sites.csv"), index=False)
    common, model = [table, "--target", "y", "--pool-by", "SITE"], str(tmp_path / "model.bnb")
    assert main(["fit", *common, "--plain", "--out", model]) == 1
    assert "--method nuts" in capsys.readouterr().err
    for flags in [], ["--method", "map"]:
        assert main(["fit", *common, *flags, "--out", model]) == 0
        assert main(["predict", model, table, "--out", str(tmp_path / "out.csv")]) == 0
        expected = nb.load(model).predict_proba(X.rename(columns={"site": "SITE"}))
        np.testing.assert_allclose(pd.read_csv(tmp_path / "out.csv").iloc[:, -2:], expected, atol=1e-5)
    (config := tmp_path / "sites.yaml").write_text(
        "data: {path: sites.csv, target: y}\nmodel: {method: svi, pool_by: site}\n"
        "evaluation: {folds: 2, methods: [map]}"
    )
    assert main(["report", str(config), "--out", str(tmp_path / "report.html")]) == 0
    assert "not available" not in (tmp_path / "report.html").read_text()
