"""ArviZ works unaided on the export."""

import subprocess
import sys
import tomllib
from pathlib import Path

import arviz as az
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
import xarray as xr
from cases import MIXED, MIXED_FEATURES, Y
from monte_carlo import STEADY_DRAWS
from scipy import stats
from scipy.special import softmax

import bayesnb as nb

pytestmark = pytest.mark.xdist_group("analysis")
# In a table of 48 rows and over 100 parameters, some rows do sway the fit, and ArviZ is right to say so.
influential_rows = pytest.mark.filterwarnings("ignore:Estimated shape parameter of Pareto")


@pytest.fixture(scope="module")
def tree(mixed_by):
    return mixed_by("nuts").to_arviz(MIXED, Y)


def test_summary_and_diagnosis_of_a_sound_run(mixed_by, tree):
    table = az.summary(tree, var_names=["class_prob", "hue_prob", "height_mean", "nests_rate"], round_to="none")
    assert table.loc["class_prob[ash]", "mean"] == pytest.approx(24 / 54, abs=5 * table.mcse_mean["class_prob[ash]"])
    assert table.loc["height_mean[ash]", "mean"] == pytest.approx(MIXED["height"][Y == "ash"].mean(), abs=0.1)
    assert (table["r_hat"] < 1.01).all()
    assert not az.diagnose(tree)
    assert {"diverging", "energy", "reached_max_treedepth", "tree_depth", "lp"} <= set(tree.sample_stats)
    assert "sample_stats" not in mixed_by("exact").to_arviz()


def test_diagnosis_reads_the_divergences(tree):
    broken = tree.copy(deep=True)
    broken.sample_stats["diverging"].values[0, :200] = True
    assert az.diagnose(broken, var_names=["class_prob"])


@pytest.mark.slow
def test_the_sampler_plots(mixed_by, tree):
    some = mixed_by("nuts").to_arviz(columns=["height", "flag"])
    assert list(some.posterior) == ["class_prob", "flag_prob", "height_mean", "height_sd"]
    for plot in az.plot_energy(tree), az.plot_trace(some), az.plot_rank(some), az.plot_prior_posterior(some):
        plot.viz["figure"].item().canvas.draw()


@pytest.mark.slow
def test_predictive_checks(tree):
    plots = [
        az.plot_ppc_pava(tree, var_names=["y"], data_type="categorical"),
        az.plot_ppc_dist(tree, var_names=["height"]),
        az.plot_ppc_dist(tree, var_names=["height"], group="prior_predictive"),
        az.plot_ppc_rootogram(tree, var_names=["nests"]),
    ]
    for plot in plots:
        plot.viz["figure"].item().canvas.draw()


def test_replicates_follow_each_rows_class_and_skip_its_gaps(mixed_by, tree):
    observed, replicated = tree.observed_data, tree.posterior_predictive
    pd.testing.assert_series_equal(observed["height"].to_pandas(), MIXED["height"].dropna(), check_names=False)
    assert [observed["hue"].levels[code] for code in observed["hue"].values] == MIXED["hue"].dropna().tolist()
    is_cedar = (Y[MIXED["hue"].notna()] == "cedar").to_numpy()
    counts = MIXED["hue"][Y == "cedar"].value_counts().reindex(observed["hue"].levels, fill_value=0)
    shares = np.bincount(replicated["hue"].values[..., is_cedar].ravel()) / replicated["hue"][..., is_cedar].size
    # The variance of a share or of a coin is at most ¼ in each of the draws.
    error = 0.5 / np.sqrt(mixed_by("nuts").diagnostics_.ess)
    smoothed = (
        counts
        + mixed_by("nuts")
        .model_.factors[next(n for n in mixed_by("nuts").model_.factors if n("prob") == "hue_prob")]
        .prior.concentration[2]
    )
    assert shares == pytest.approx((smoothed / smoothed.sum()).to_numpy(), abs=5 * error)
    expected = mixed_by("nuts").sample_proba(MIXED, 4 * STEADY_DRAWS).mean("draw").sel(outcome="birch")
    assert np.abs((replicated["y"] == 1).mean(["chain", "draw"]) - expected).max() < 5 * error


def test_densities_match_scipy():
    X, y = pd.DataFrame({"x": [1, 2, 3, 4, 6.0], "c": ["u", "v", None, "u", "w"]}), np.array([0, 0, 0, 1, 1])
    model = nb.NaiveBayes(features={"x": nb.Gaussian(nb.NormalGamma(0, 1, 2, 2))}, concentration=2, random_state=0).fit(
        X, y
    )
    tree = model.to_arviz(X, y)
    at = {name: values.values[2, 5] for name, values in tree.posterior.items()}
    levels = np.append(at["c_prob"], np.ones((2, 1)), axis=1)[:, [0, 1, 3, 0, 2]]
    joint = at["class_prob"][:, None] * stats.norm.pdf(X["x"], at["x_mean"][:, None], at["x_sd"][:, None]) * levels
    assert model.to_arviz(X, y, likelihood="joint").log_likelihood["y"].values[2, 5] == pytest.approx(
        np.log(joint[y, range(5)])
    )
    assert tree.log_likelihood["y"].values[2, 5] == pytest.approx(np.log(joint[y, range(5)] / joint.sum(axis=0)))
    prior = {name: values.values[2, 5] for name, values in tree.log_prior.items()}
    normal_gamma = stats.gamma.logpdf(at["x_sd"] ** -2, 2, scale=1 / 2) + stats.norm.logpdf(at["x_mean"], 0, at["x_sd"])
    assert prior["gaussian"] == pytest.approx(normal_gamma.sum())
    assert prior["categorical"] == pytest.approx(stats.dirichlet.logpdf(at["c_prob"].T, [2, 2, 2]).sum())
    assert stats.kstest(tree.prior["x_sd"].values.ravel() ** -2, stats.gamma(2, scale=1 / 2).cdf).pvalue > 1e-6


@influential_rows
@pytest.mark.parametrize("method", ["exact", "nuts"])
def test_psis_loo_agrees_with_the_closed_form(titanic, method):
    X, y = titanic[0][["Sex", "Age", "Pclass"]][:300], titanic[1][:300]
    # Importance sampling keeps the prior fixed, and the default prior follows the rows.
    model = nb.NaiveBayes(method, concentration=2, random_state=0).fit(X, y)
    tree = model.to_arviz(X, y)
    error = az.loo(tree, pointwise=True).elpd_i.values - np.log(model.loo_proba(X, y)[range(300), y])
    # Each estimate is minus the log of a mean of 1 / p, which gives its Monte Carlo error.
    inverse = np.exp(-tree.log_likelihood["y"])
    relative = inverse / inverse.mean(["chain", "draw"])
    assert (np.abs(error) < 5.5 * az.mcse(relative).values + 1e-9).all()
    assert abs(error.sum()) < 5 * az.mcse(relative.sum("row")).item()


@influential_rows
def test_the_loo_functions_run_on_a_default_export(titanic):
    # Every draw is sure of the passengers who paid most.
    X, y = titanic[0][["Sex", "Fare"]][250:450], titanic[1][250:450]
    model = nb.NaiveBayes(features={"Fare": "gaussian"}, draws=250, random_state=0).fit(X, y)
    tree = model.to_arviz(X, y)
    accuracy = np.mean(model.loo_proba(X, y).argmax(axis=1) == y)
    assert az.loo_metrics(tree, kind="acc", var_name="y").mean == pytest.approx(accuracy, abs=0.03)
    assert az.loo_pit(tree, var_names="y")["y"].shape == (200,)
    az.plot_loo_pava(tree, var_names="y").viz["figure"].item().canvas.draw()
    assert tree.sel(chain=[1, 2]).posterior_predictive.sizes["chain"] == 2


@influential_rows
def test_compare_ranks_classifiers_of_other_columns(titanic):
    X, y = titanic[0][:200], titanic[1][:200]
    tables = {"port": X[["Embarked"]], "sex and age": X[["Sex", "Age"]]}
    trees = {
        name: nb.NaiveBayes(draws=250, random_state=0).fit(table, y).to_arviz(table, y)
        for name, table in tables.items()
    }
    assert az.compare(trees).index[0] == "sex and age"


@influential_rows
def test_compare_and_the_evidence_both_reject_an_absurd_prior(mixed_by, tree):
    absurd = nb.NaiveBayes(features=MIXED_FEATURES, concentration=500, random_state=0).fit(MIXED, Y)
    assert az.compare({"absurd": absurd.to_arviz(MIXED, Y), "default": tree}).index.tolist() == ["default", "absurd"]
    assert absurd.log_evidence_ < mixed_by("exact").log_evidence_


def test_power_scaling_finds_a_prior_at_odds_with_the_data(tree):
    features = MIXED_FEATURES | {"nests": nb.Poisson(nb.Gamma(100, 10))}
    odd = (
        nb.NaiveBayes(features=features, random_state=0)
        .fit(MIXED, Y)
        .to_arviz(MIXED, Y, columns="nests", likelihood="joint")
    )
    calm, upset = (az.psense_summary(data, var_names=["nests_rate"])["prior"] for data in (tree, odd))
    assert upset.min() > 0.2 > calm.max()


def test_each_column_has_levels_of_its_own():
    X = pd.DataFrame({"two": list("ab") * 5, "five": list("vwxyz") * 2})
    posterior = nb.NaiveBayes().fit(X, list("AAAAABBBBB")).to_arviz().posterior
    assert posterior["two_level"].values.tolist() == list("ab")
    assert posterior["five_level"].values.tolist() == list("vwxyz")
    for column in X:
        np.testing.assert_allclose(posterior[f"{column}_prob"].sum(f"{column}_level", skipna=False), 1)


@pytest.mark.skipif(sys.version_info >= (3, 15), reason="h5py has no build for it")
def test_netcdf_round_trip(tree, awkward, tmp_path):
    model, X, y = awkward
    for name, original in {"mixed": tree, "awkward": model.to_arviz(X.set_axis(["same"] * len(X)), y)}.items():
        original.to_netcdf(tmp_path / name, engine="h5netcdf")
        with xr.open_datatree(tmp_path / name, engine="h5netcdf") as read:
            xr.testing.assert_equal(read, original)


def test_awkward_names_stay_apart_and_can_be_plotted(awkward):
    model, X, y = awkward
    tree = model.to_arviz(X, y)
    assert {"a_b_prob", "a_b_prob_2", "class_prob", "class_prob_2", "7_prob", "<b>_sd"} <= set(tree.posterior)
    assert {"y", "y_2"} <= set(tree.observed_data)
    assert az.summary(tree, kind="stats").index.is_unique
    plot = az.plot_forest(model.to_arviz(columns=["a/b", "$x_$"]), combined=True, figure_kwargs={"layout": "none"})
    plot.viz["figure"].item().canvas.draw()


def test_large_tables_are_exported_only_by_name():
    X = pd.DataFrame({"many": pd.Categorical(range(60)), "x": np.arange(60) / 7})
    model = nb.NaiveBayes(features={"many": "categorical"}, draws=10).fit(X, [0, 1] * 30)
    with pytest.warns(nb.Notice, match=r"60 levels.*columns=\['many'\]"):
        assert list(model.to_arviz().posterior) == ["class_prob", "x_mean", "x_sd"]
    assert list(model.to_arviz(columns=["many"]).posterior) == ["class_prob", "many_prob"]


def test_editing_an_export_leaves_the_model_alone(mixed_by):
    model = mixed_by("nuts")
    before = model.summary()
    for values in model.to_arviz().posterior.values():
        values.values[...] = 0
    pd.testing.assert_frame_equal(model.summary(), before)


def test_refusals(mixed_by):
    with pytest.raises(nb.UnavailableError, match="no posterior"):
        mixed_by("mle").to_arviz()
    with pytest.raises(nb.InputError, match="both X and y"):
        mixed_by("exact").to_arviz(MIXED)
    with pytest.raises(nb.InputError, match=r"no column 'heigth'.*'height'"):
        mixed_by("exact").to_arviz(columns=["heigth"])
    with pytest.raises(nb.InputError, match=r"GiB \(4,000 draws × 96,000 rows\)"):
        mixed_by("exact").to_arviz(MIXED.take(np.arange(96_000) % 48), np.resize(Y, 96_000))


class Laplace(nb.CustomFamily):
    name = "analysis_laplace"

    def priors(self, values):
        return {"location": dist.Normal(0, 3), "scale": dist.LogNormal(0, 1)}

    @staticmethod
    def distribution(location, scale):
        return dist.Laplace(location, scale)


def analyse_in_every_way(features, y, **options):
    X = MIXED[list(features)]
    model = nb.NaiveBayes("nuts", features=features, draws=STEADY_DRAWS, random_state=0, **options).fit(X, y)
    tree = model.to_arviz(X, y, likelihood="joint")
    assert tree.log_likelihood.sizes["row"] == len(y)
    assert tree.observed_data["y"].size == y.count()
    assert np.isfinite(az.psense_summary(tree, var_names=["class_prob"])["prior"]).all()
    total = model.explain(X).sum("term").values
    np.testing.assert_allclose(softmax(total, axis=1), model.predict_proba(X), atol=1e-9, rtol=0)
    assert set(model.ranking().index) == set(model.sample(5)[0]) == set(model.sample(5, prior=True)[0]) == set(X)
    for column in X:
        assert column in model._repr_html_()
        nb.plots.distributions(model, column, X, y)
        nb.plots.parameter(model, column)
    return model, tree


@pytest.mark.slow
def test_learned_smoothing_is_shared_by_the_classes():
    model, tree = analyse_in_every_way({"hue": nb.Categorical(concentration=dist.Gamma(2, 1), base="learned")}, Y)
    assert tree.posterior["hue_concentration"].dims == ("chain", "draw")
    assert tree.prior["hue_base"].dims == ("chain", "draw", "hue_level")
    assert model.summary().query("parameter == 'concentration'")["outcome"].tolist() == [""]
    assert len(nb.plots.parameter(model, "hue", "concentration").axes) == 1


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Some rows are so unusual:bayesnb.Notice")
def test_a_custom_family():
    _, tree = analyse_in_every_way({"girth": Laplace()}, Y)
    assert stats.kstest(tree.prior["girth_location"].values.ravel(), stats.norm(0, 3).cdf).pvalue > 1e-6


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Some rows are so unusual:bayesnb.Notice")
def test_unlabelled_rows_are_scored_without_their_class():
    height = nb.Gaussian({"mean": dist.StudentT(4, 1000, 3), "sd": dist.HalfNormal(2)})
    _, tree = analyse_in_every_way({"height": height}, Y.mask(Y.index % 6 == 0), semi_supervised=True)
    row, at = MIXED["height"][::6].first_valid_index(), tree.posterior.isel(chain=0, draw=0)
    mixture = at["class_prob"].values @ stats.norm.pdf(MIXED["height"][row], at["height_mean"], at["height_sd"])
    assert tree.log_likelihood["y"].values[0, 0, row] == pytest.approx(np.log(mixture))


@pytest.mark.slow
def test_an_improper_prior_has_no_prior_group():
    flat = nb.Gaussian({"mean": dist.ImproperUniform(dist.constraints.real, (), ())})
    model = nb.NaiveBayes("nuts", features=flat, draws=STEADY_DRAWS, random_state=0).fit(MIXED[["girth"]], Y)
    with pytest.warns(nb.Notice, match="improper"):
        assert "prior" not in model.to_arviz(MIXED[["girth"]], Y)


@pytest.mark.slow
@pytest.mark.parametrize("imports", ["arviz", "arviz, jax.numpy, numpyro.distributions", "arviz, numpyro.infer"])
def test_nuts_works_after_arviz_has_made_numpyro_lazy(imports):
    fit = "import bayesnb as nb; nb.NaiveBayes('nuts').fit(*nb.datasets.load_playtennis())"
    subprocess.run([sys.executable, "-c", f"import {imports}; {fit}"], check=True)


@pytest.mark.skipif(sys.version_info >= (3, 13), reason="Python mended the fault in the course of 3.13")
@pytest.mark.parametrize(("subpackage", "module"), [("distributions", "distribution"), ("infer", "hmc")])
def test_the_lazy_import_still_breaks_numpyro_until_we_repair_it(subpackage, module):
    script = f"""
import arviz, numpyro.{subpackage} as theirs
print(hasattr(theirs, "{module}"))
from bayesnb.backend.deferred import numpyro
numpyro.{subpackage}.{module}
"""
    run = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True)
    assert run.stdout.strip() == "False", "ArviZ no longer breaks NumPyro. Delete deferred._repair_lazy_import."


def test_a_python_that_needs_the_repair_is_still_supported():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert project["requires-python"] in (">=3.12", ">=3.13"), "Delete deferred._repair_lazy_import and its tests."
