"""What is saved comes back the same."""

import datetime as dt
import json
import pickle
import re
import subprocess
import sys
import uuid
import zoneinfo
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from cases import MIXED, MIXED_FEATURES, Y
from model_samples import FOLDER
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import softmax

import bayesnb as nb
from bayesnb import storage
from bayesnb.storage.distributions import DISTRIBUTIONS

pytestmark = pytest.mark.filterwarnings("ignore::bayesnb.Notice", "ignore::bayesnb.ConvergenceWarning")

PARIS = zoneinfo.ZoneInfo("Europe/Paris")
PAIRS = {
    "bool": [False, True],
    "int": [2**70, -3],
    "float": [0.5, 1.5],
    "text": ["\x1b[31m=1+1", "日本"],
    "mixed": [1, "1 or more"],
    "bytes": [b"\0", b"\xff"],
    "tuple": [("a", 1), ("a", (2.5, None))],
    "frozenset": [frozenset("ab"), frozenset("abc")],
    "decimal": [Decimal("1.10"), Decimal("2.5")],
    "fraction": [Fraction(1, 3), Fraction(2, 3)],
    "uuid": [uuid.UUID(int=1), uuid.UUID(int=2)],
    "date": [dt.date(2020, 1, 1), dt.date(1999, 12, 31)],
    "time": [dt.time(1, 2, 3, 4), dt.time(23)],
    "datetime": [dt.datetime(2020, 1, 1, tzinfo=PARIS), dt.datetime(2020, 7, 1, tzinfo=dt.UTC)],
    "timedelta": [dt.timedelta(-1, 2, 3), dt.timedelta(5)],
    "Timestamp": list(pd.to_datetime(["2020-01-01 00:00:00.000000001", "2021-01-01 00:00:00.0"])),
    "Timestamp in a zone": list(pd.date_range("2020-03-28", periods=2, tz="Europe/Paris", unit="s")),
    "Timedelta": list(pd.to_timedelta([1, 2], "h")),
    "Period": list(pd.period_range("2020Q1", periods=2, freq="Q")),
    "Interval": list(pd.cut([1.0, 5.0], [0, 2.5, np.inf])),
}
HALF = dist.Categorical(np.array([0.3, 0.7]))
PRIORS = [
    *(kind(1.5) for kind in (dist.Chi2, dist.Exponential, dist.HalfCauchy, dist.HalfNormal)),
    *(kind(0.25, 3.0) for kind in (dist.Beta, dist.Cauchy, dist.Gamma, dist.Gumbel, dist.InverseGamma, dist.Laplace)),
    *(kind(0.25, 3.0) for kind in (dist.Kumaraswamy, dist.LogNormal, dist.LogUniform, dist.Logistic, dist.Normal)),
    *(kind(0.25, 3.0) for kind in (dist.Pareto, dist.SoftLaplace, dist.Uniform, dist.Weibull)),
    *(dist.TruncatedNormal(1.0, 2.0, **ends) for ends in ({"low": 0.1}, {"high": 2.0}, {"low": 0.1, "high": 2.0})),
    dist.StudentT(3.0, 1.0, 2.0),
    dist.Dirichlet(np.array([2.0, 3.0])),
    dist.Normal(1.0, 2.0).expand([2]).to_event(1),
    dist.FoldedDistribution(dist.Normal(1.0, 2.0)),
    dist.MixtureSameFamily(HALF, dist.Normal(np.array([0.0, 1.0]))),
    dist.MixtureSameFamily(dist.Categorical(logits=np.array([0.0, 1.0])), dist.Normal(np.array([0.0, 1.0]))),
]
# Pickle only carries the question and the answer between the two processes of a test.
IN_A_NEW_PROCESS = """
import pickle, sys
import bayesnb as nb
model, X = nb.load(sys.argv[1]), pickle.load(sys.stdin.buffer)
pickle.dump((model.predict_proba(X), model.classes_, model.summary()), sys.stdout.buffer)
"""


@dataclass(frozen=True)
class Cauchy(nb.CustomFamily):
    name = "saved cauchy"
    spread: float = 1.0

    def priors(self, values):
        return {"loc": dist.Normal(0.0, self.spread)}

    @staticmethod
    def distribution(loc):
        return dist.Cauchy(loc, 1.0)


@pytest.fixture
def reopened(tmp_path):
    def reopen(model):
        model.save(tmp_path / "model.bnb")
        return nb.load(tmp_path / "model.bnb")

    return reopen


def estimator(name):
    method, _, calibrated = name.partition(" ")
    kind = nb.CalibratedNaiveBayes if calibrated else nb.NaiveBayes
    return kind(method, features=MIXED_FEATURES, draws=50, chains=2, random_state=0)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mle", "map", "exact", "nuts", "map calibrated", "nuts calibrated"])
def test_every_family_and_method_in_a_new_process(tmp_path, name):
    model = estimator(name).fit(MIXED.astype({"hue": pd.CategoricalDtype([*"srqp", "rare", "unused"])}), Y)
    model.save(path := tmp_path / "model.bnb")
    command = [sys.executable, "-c", IN_A_NEW_PROCESS, path]
    answer = subprocess.run(command, input=pickle.dumps(MIXED), capture_output=True, check=True)
    proba, classes, summary = pickle.loads(answer.stdout)
    assert_array_equal(proba, model.predict_proba(MIXED))
    assert_array_equal(classes, model.classes_, strict=True)
    pd.testing.assert_frame_equal(summary, model.summary(), check_exact=True)


@pytest.mark.parametrize("name", ["mle", "map", "exact", "map calibrated"])
def test_every_family(reopened, name):
    model = estimator(name).fit(MIXED, Y)
    twin = reopened(model)
    assert (type(twin), twin.get_params()) == (type(model), model.get_params())
    assert_array_equal(twin.predict_proba(MIXED), model.predict_proba(MIXED))


def test_learning_goes_on_after_loading(reopened):
    twin = reopened(estimator("exact").fit(MIXED[:20], Y[:20])).partial_fit(MIXED[20:], Y[20:])
    assert_allclose(twin.predict_proba(MIXED), estimator("exact").fit(MIXED, Y).predict_proba(MIXED), rtol=1e-9)


@pytest.mark.parametrize("kind", PAIRS)
def test_labels_levels_and_names_keep_their_types(reopened, kind):
    first, second = PAIRS[kind]
    values = pd.Series([second, first, first, second, first], dtype=object)
    X = pd.DataFrame({"x": values.shift(1)}).set_axis(pd.Index([first], dtype=object, tupleize_cols=False), axis=1)
    model = nb.NaiveBayes(features=nb.Categorical(missing="level")).fit(X, values)
    twin = reopened(model)
    assert repr(twin.classes_) == repr(model.classes_)
    assert repr(twin.features_) == repr(model.features_)
    assert repr(twin._fit.joint.likelihoods["categorical"].encoder.levels) == repr(
        model._fit.joint.likelihoods["categorical"].encoder.levels
    )
    assert_array_equal(twin.predict_proba(X), model.predict_proba(X))


def test_sparse_counts_with_numpy_settings(reopened):
    X, y = sparse.csr_array(np.eye(6)), np.array([3, 1] * 3, dtype=np.uint8)
    model = nb.NaiveBayes(concentration=np.float32(1.5), class_prior=pd.Series({1: 0.25, 3: 0.75})).fit(X, y)
    twin = reopened(model)
    assert_array_equal(twin.predict(X), model.predict(X), strict=True)
    assert_array_equal(twin.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("make", [np.random.RandomState, np.random.default_rng])
def test_a_random_generator_keeps_its_place(reopened, playtennis, make):
    model = nb.NaiveBayes(random_state=make(3)).fit(*playtennis)
    assert reopened(model).random_state.random() == model.random_state.random()


@pytest.mark.slow
def test_each_allowed_distribution_keeps_its_density(tmp_path):
    fitted = nb.NaiveBayes().fit([["a"], ["b"]], [0, 1])._state
    storage.write(tmp_path / "priors", storage.Saved("none", {"priors": PRIORS}, fitted))
    x = np.array([0.4, 0.6])
    for before, after in zip(PRIORS, storage.read(tmp_path / "priors").settings["priors"], strict=True):
        assert type(after) is type(before)
        assert_array_equal(after.log_prob(x), before.log_prob(x))
    assert all(f'"{name}"'.encode() in (tmp_path / "priors").read_bytes() for name in DISTRIBUTIONS)


@pytest.mark.slow
def test_own_family_and_unlabelled_rows(reopened, tmp_path, monkeypatch):
    X, y = MIXED[["girth", "hue"]], Y.mask(Y.index % 5 == 0)
    model = nb.NaiveBayes("map", features={"girth": Cauchy(2.0)}, semi_supervised=True).fit(X, y)
    twin = reopened(model)
    assert twin.features_["girth"] == Cauchy(2.0)
    assert_array_equal(twin.predict_proba(X), model.predict_proba(X))
    monkeypatch.delitem(nb.Family.registry, Cauchy.name)
    with pytest.raises(nb.InputError, match=r"'saved cauchy'.*Import or define that class"):
        nb.load(tmp_path / "model.bnb")


def test_a_model_from_a_device_that_is_absent(reopened, playtennis, monkeypatch):
    def absent(device):
        raise nb.InputError("JAX finds no such device.")

    monkeypatch.setattr(nb.Device, "processors", absent)
    model = nb.NaiveBayes(device="cpu").fit(*playtennis)
    expected, fit = model.predict_proba(playtennis[0]), model._fit
    model._fitted = replace(
        model._fitted, predictor=replace(fit, sampler=replace(fit.sampler, device=nb.Device("tpu")))
    )
    with pytest.warns(nb.Notice, match="fitted on a 'tpu' device"):
        twin = reopened(model)
    assert twin._fit.sampler.device == nb.Device()
    assert_array_equal(twin.predict_proba(playtennis[0]), expected)


@pytest.mark.parametrize("name", ["exact", "map", "nuts", "calibrated"])
@pytest.mark.parametrize("version", range(1, storage.FORMAT_VERSION + 1))
def test_files_of_every_version_still_open(version, name):
    folder = FOLDER / f"version-{version}"
    expected, model = json.loads((folder / "expected.json").read_text()), nb.load(folder / f"{name}.bnb")
    assert model.classes_.tolist() == ["ash", "birch", "cedar"]
    assert_allclose(model.predict_proba(pd.DataFrame(expected["rows"])), expected["proba"][name], rtol=1e-9)
    if name == "nuts":
        assert model.diagnostics_.chains == 2


def test_a_released_calibrated_model_has_intervals_and_an_explanation(reopened):
    folder = FOLDER / "version-1"
    model, rows = (
        reopened(nb.load(folder / "calibrated.bnb")),
        pd.DataFrame(json.loads((folder / "expected.json").read_text())["rows"]),
    )
    proba, bounds = model.predict_proba(rows), model.predict_interval(rows)
    lower, upper = (bounds.xs(bound, axis=1, level=-1) for bound in ("lower", "upper"))
    assert ((lower < proba) & (proba < upper)).all(axis=None)
    assert_allclose(softmax(model.explain(rows).sum("term"), axis=1), proba, atol=1e-9)
    with pytest.raises(nb.UnavailableError, match="Fit it anew"):
        model.effect("height")


def test_the_manuals_reader_needs_no_bayesnb(tmp_path, monkeypatch, penguins):
    page = (Path(__file__).parents[2] / "docs" / "model-file.md").read_text(encoding="utf-8")
    (code,) = (block for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL) if "import zipfile" in block)
    X, y = penguins[0].dropna().drop(columns="year"), penguins[1][penguins[0].notna().all(axis=1)]
    model = nb.NaiveBayes(features=dict.fromkeys(X.select_dtypes("number"), "gaussian")).fit(X, y)
    monkeypatch.chdir(tmp_path)
    model.save("penguins.bnb")
    assert set(re.findall(r"import (\w+)", code)) == {"json", "math", "zipfile", "numpy"}
    exec(code, manual := {})
    assert_allclose([manual["probabilities"](row) for row in X.to_dict("records")], model.predict_proba(X), atol=1e-12)


def test_a_saved_model_keeps_its_priors_when_the_defaults_change(reopened, monkeypatch, tmp_path):
    model = estimator("exact").fit(MIXED, Y)
    expected = reopened(model).predict_proba(MIXED)
    monkeypatch.setattr("bayesnb.families.poisson._DEFAULT_SHAPE", 50.0)
    assert not np.allclose(model.fit(MIXED, Y).predict_proba(MIXED), expected)
    assert_array_equal(nb.load(tmp_path / "model.bnb").predict_proba(MIXED), expected)
