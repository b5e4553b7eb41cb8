import json
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import bayesnb as nb

DATA = "data: {path: pets.csv, target: kind}\n"


@pytest.mark.parametrize("name", ["playtennis", "titanic", "penguins", "spam"])
def test_bundled_configs_fit_without_a_notice(run, name):
    result = run(f"fit {name} --out m.bnb --json")
    assert (json.loads(result.out)["rows"], result.err) == (len(getattr(nb.datasets, f"load_{name}")()[1]), "")


def test_every_section_reaches_the_model_and_flags_override(run, pets):
    Path("conf").mkdir()
    Path("conf/pets.yaml").write_text("""
data: {path: ../pets.csv, target: kind}
features:
  mass: {family: gaussian, prior: {mean: {No: 2, Yes: 5}, strength: 1e-1}}
  legs: {family: binned, bins: [0, 3, 5], concentration: auto}
  region: {family: text, presence: no, ngrams: 2}
  code: drop
priors:
  concentration: 3
  class_prior: {No: 0.25, Yes: 0.75}
model: {method: mle}
sampler:
  draws: 100
  warmup:
  seed: 7
""")
    run("fit conf/pets.yaml --out m.bnb --method map --draws 50 --feature code=categorical")
    features = {
        "mass": nb.Gaussian(nb.NormalGamma(mean={"No": 2, "Yes": 5}, strength=0.1)),
        "legs": nb.Binned(bins=[0, 3, 5], concentration="auto"),
        "region": nb.Text(ngrams=2),
        "code": nb.Categorical(),
    }
    shares = {"No": 0.25, "Yes": 0.75}
    expected = nb.NaiveBayes("map", features=features, concentration=3, class_prior=shares, draws=50, random_state=7)
    assert nb.load("m.bnb").get_params() == expected.get_params()
    assert_allclose(nb.load("m.bnb").predict_proba(pets[0]), expected.fit(*pets).predict_proba(pets[0]))


def test_a_config_applies_to_another_table(run):
    X, y = nb.datasets.load_titanic()
    X.join(y)[:200].rename(columns=str.upper).to_csv("some.csv", index=False)
    fitted = json.loads(run("fit some.csv --config titanic --feature sex=drop --out m.bnb --json").out)
    assert (fitted["rows"], fitted["features"]["Fare"], fitted["features"]["sex"]) == (200, "lognormal", "drop")


@pytest.mark.slow
def test_a_distribution_as_a_prior(run, pets):
    prior = "{mean: {distribution: Normal, loc: 100, scale: 0.01}}"
    Path("c.yaml").write_text(f"{DATA}features: {{mass: {{family: gaussian, prior: {prior}}}}}")
    run("fit c.yaml --method map --out m.bnb")
    means = nb.load("m.bnb").summary().query("column == 'mass' and parameter == 'mean'")["estimate"]
    assert_allclose(means, [100, 100], atol=0.01)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{DATA}samplr: {{}}", "In c.yaml, unknown key 'samplr'. Did you mean 'sampler'?"),
        (f"{DATA}sampler: {{drows: 5}}", "sampler: unknown key 'drows'. Did you mean 'draws'?"),
        (f"{DATA}sampler: {{draws: many}}", "sampler.draws: should be a valid integer"),
        (f"{DATA}sampler: 4", "sampler: expected indented lines"),
        (f"{DATA}features: {{region: {{family: text, mincount: 2}}}}", "Did you mean 'min_count'?"),
        (f"{DATA}features: {{region: {{min_count: 2}}}}", "features.region: no family is named"),
        (f"{DATA}features: {{mass: {{family: gaussian, prior: {{meen: 2}}}}}}", "Did you mean 'mean'?"),
        (f"{DATA}features: {{mass: {{family: binned, bins: some}}}}", "features.mass: bins should be a valid integer"),
        (f"{DATA}priors: {{class_prior: {{Nope: 0.5, Yes: 0.5}}}}", "unknown class 'Nope'"),
        (f"{DATA}priors: {{concentration: {{distribution: Gama}}}}", "Did you mean 'Gamma'?"),
        (f"{DATA}features:\n  mass: drop\n  mass: gaussian", "line 4: 'mass' is given twice"),
        (f"{DATA}features:\n\tmass: drop", "line 3"),
        ("data: !!python/name:os.getcwd ''", "line 1"),
        ("data: {bundled: titanic, path: pets.csv}", "either bundled or path"),
        ("", "names no data"),
    ],
)
def test_a_mistake_is_named(run, pets, text, message):
    Path("c.yaml").write_text(text)
    assert message in run("fit c.yaml --out m.bnb", status=1).err.splitlines()[-1]
