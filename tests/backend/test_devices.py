"""The code that accelerators run, exercised on the CPU and lowered for CUDA and TPU."""

import functools
import os
import subprocess
import sys

import jax
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from cases import MIXED, MIXED_FEATURES, Y
from monte_carlo import STEADY_DRAWS, assert_mean, assert_predictions, assert_same_posterior
from numpy.testing import assert_allclose

import bayesnb as nb
from bayesnb.backend import device, executor
from bayesnb.inference import nuts
from bayesnb.inference.target import plan

FLOAT32 = nb.Device("cpu", "float32")


@pytest.mark.parametrize(("kind", "extra"), [("gpu", "cuda13"), ("tpu", "tpu")])
def test_an_absent_device_names_the_extra(playtennis, kind, extra):
    if jax.default_backend() == kind:
        pytest.skip(f"this machine has a {kind}")
    with pytest.raises(nb.InputError, match=f"its {extra} extra"):
        nb.NaiveBayes(device=kind).fit(*playtennis)


@pytest.mark.parametrize("method", ["mle", "exact"])
@pytest.mark.filterwarnings("ignore:.*probability zero under every class")
def test_every_family_predicts_alike_in_float32(method):
    ours, theirs = (nb.NaiveBayes(method, features=MIXED_FEATURES, device=d).fit(MIXED, Y) for d in (FLOAT32, "cpu"))
    assert 0 < abs(ours.predict_proba(MIXED) - theirs.predict_proba(MIXED)).max() < 1e-5


@pytest.mark.parametrize("unit", [1e-40, 1e40])
def test_float32_does_not_mind_the_units(penguins, unit):
    X, y = penguins[0].select_dtypes(float) * unit, penguins[1]
    assert_allclose(*(nb.NaiveBayes(device=d).fit(X, y).predict_proba(X) for d in (FLOAT32, "cpu")), atol=1e-5)


def test_posterior_draws_on_a_device(playtennis, seed):
    model = nb.NaiveBayes(device=FLOAT32, draws=STEADY_DRAWS, random_state=seed).fit(*playtennis)
    assert_mean(model.to_arviz().posterior["class_prob"].values[..., 1], 11 / 18)


@pytest.mark.slow
def test_float32_with_a_million_rows_near_a_billion(seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(3, size=1_000_000)
    X = pd.DataFrame(rng.normal(1e9 + y[:, None], 1 + y[:, None] / 2, (len(y), 4))).assign(
        c=rng.binomial(4, 0.2 + y / 5)
    )
    exact = nb.NaiveBayes(draws=10_000, random_state=seed).fit(X, y)
    expected = exact.predict_proba(X)
    assert abs(nb.NaiveBayes(device=FLOAT32).fit(X, y).predict_proba(X) - expected).max() < 1e-4
    sampled = nb.NaiveBayes("nuts", device=FLOAT32, draws=STEADY_DRAWS, random_state=seed).fit(X, y)
    tree = sampled.to_arviz()
    assert tree.sample_stats["energy"].dtype == np.float32
    assert sampled.diagnostics_.r_hat <= 1.01
    assert sampled.diagnostics_.divergences == 0
    # The bias allows for rounding in float32.
    assert_predictions(sampled, X[:200], expected[:200], bias=1e-5)
    for name, draws in exact.to_arviz().posterior.items():
        assert_same_posterior(tree.posterior[name], draws)


@pytest.mark.slow
@pytest.mark.parametrize(("backend", "dtype"), [("cuda", "float64"), ("tpu", "float32")])
def test_the_samplers_lower(backend, dtype):
    target = plan(nb.NaiveBayes(features=MIXED_FEATURES).fit(MIXED, Y)._fit.joint.factors, {}).target
    z, table = np.zeros((4, target.dimension), dtype), np.ones((3, 5), dtype)
    chains = nuts._Chain(z, np.ones(4, dtype), z + 1, np.zeros((4, 2), np.uint32))
    advance = functools.partial(nuts.advance_chains, shape=nuts._Shape(200, 250, learn_mass=False, vectorised=True))
    for kernel, *arguments in [
        (advance, target, chains, 0, 200, 0.8),
        (jax.random.loggamma, jax.random.key(0), table),
    ]:
        with jax.enable_x64(dtype == "float64"):
            exported = jax.export.export(jax.jit(kernel), platforms=[backend])(*arguments)
        assert exported.platforms == (backend,)
        assert ("f64" in exported.mlir_module()) == (dtype == "float64")


@pytest.fixture
def pretend_gpu(monkeypatch):
    """JAX with a GPU and no CPU, played by the CPU. The list gains each question that would start the GPU."""
    asked, (cpu, *_) = [], jax.devices("cpu")

    def local_devices(backend=None):
        asked.append(backend)
        if backend not in (None, "gpu"):
            raise RuntimeError(f"Unknown backend {backend}")
        return [cpu]

    monkeypatch.setattr(device, "_has_plugin", lambda: True)
    monkeypatch.setattr(jax, "local_devices", local_devices)
    monkeypatch.setattr(jax, "default_backend", lambda: asked.append("default") or "gpu")
    return asked


def test_only_large_work_asks_for_the_gpu(pretend_gpu, penguins, monkeypatch):
    X, y = penguins
    for model in nb.NaiveBayes(device=nb.Device()), nb.CalibratedNaiveBayes(device=nb.Device()):
        expected = model.fit(X, y).predict_proba(X)
        model.predict_interval(X)
    assert not pretend_gpu
    monkeypatch.setattr(executor, "WORTH_A_DEVICE", 1000)
    assert_allclose(model.predict_proba(X), expected)
    assert "gpu" in pretend_gpu


def test_work_that_needs_jax_runs_without_its_cpu(pretend_gpu):
    stated = nb.Gaussian({"mean": dist.Normal(0, 10)})
    model = nb.NaiveBayes("map", features=stated, device=nb.Device()).fit([[0.0], [1], [5], [6]], list("aabb"))
    assert model.predict([[0.5], [5.5]]).tolist() == ["a", "b"]
    assert "cpu" in pretend_gpu


@pytest.mark.slow
def test_an_accelerator_makes_each_chain_of_short_runs(pretend_gpu, playtennis, seed):
    model = nb.NaiveBayes("nuts", device="gpu", draws=4000, random_state=seed).fit(*playtennis)
    tree = model.to_arviz()
    assert tree.sample_stats["step_size"].shape == (4, 4000)
    assert len(np.unique(tree.sample_stats["step_size"])) == 32
    assert_mean(tree.posterior["class_prob"].values[..., 1], 11 / 18)


def test_jaxs_default_device_is_honoured():
    with jax.default_device("gpu"):
        assert nb.Device().for_work(is_large=True) == nb.Device("gpu")
        assert nb.Device().for_work(is_large=False, needs_jax=True) == nb.Device("gpu")
        assert nb.Device("cpu").for_work(is_large=True) == nb.Device("cpu")


@pytest.mark.slow
def test_platforms_that_cannot_start_are_named():
    code = "import bayesnb as nb; nb.NaiveBayes('nuts').fit(*nb.datasets.load_playtennis())"
    environment = os.environ | {"JAX_PLATFORMS": "nowhere"}
    run = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=False)
    assert "InputError: JAX cannot start any of the platforms 'nowhere'. Add cpu to JAX_PLATFORMS" in run.stderr


SEVERAL_DEVICES = """
import sys, jax, numpy as np, bayesnb as nb
from bayesnb.inference import nuts

jax.numpy.ones(3).sum()
used, compiled = set(), nuts._compiled

def spy(*key):
    def advance(target, chain, *rest):
        used.add((chain.z.device.id, len(chain.z)))
        return compiled(*key)(target, chain, *rest)
    return advance

nuts._compiled = spy
for device in ("cpu", nb.Device("cpu", "float32")):
    used.clear()
    model = nb.NaiveBayes("nuts", device=device, draws=int(sys.argv[1]), random_state=int(sys.argv[2]))
    model.fit(*nb.datasets.load_playtennis())
    print(sorted(used), model.diagnostics_.converged, model.summary().estimate.iloc[0])
"""


@pytest.mark.slow
def test_chains_spread_over_several_devices_with_the_same_draws(playtennis, seed):
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu"}
    command = [sys.executable, "-c", SEVERAL_DEVICES, str(STEADY_DRAWS), str(seed)]
    run = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    one_each, vectorised = run.stdout.splitlines()
    here = nb.NaiveBayes("nuts", device="cpu", draws=STEADY_DRAWS, random_state=seed).fit(*playtennis)
    assert one_each == f"[(0, 1), (1, 1)] True {here.summary().estimate.iloc[0]}"
    assert vectorised.startswith("[(0, 2), (1, 2)] True")
