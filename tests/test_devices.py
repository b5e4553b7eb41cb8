"""The code that accelerators run, exercised on the CPU and lowered for CUDA and TPU."""

import functools
import os
import subprocess
import sys

import jax
import numpy as np
import pandas as pd
import pytest
from cases import MIXED, MIXED_FEATURES, Y
from numpy.testing import assert_allclose

import bayesnb as nb
from bayesnb.families.bell import summed_bell
from bayesnb.families.categorical import summed_lookup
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


def test_posterior_draws_on_a_device(playtennis):
    model = nb.NaiveBayes(device=FLOAT32, random_state=0).fit(*playtennis)
    assert np.exp(model._fit.log_share_draws()[:, 1]).mean() == pytest.approx(11 / 18, abs=0.007)


@pytest.mark.slow
def test_float32_with_a_million_rows_near_a_billion():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=1_000_000)
    X = pd.DataFrame(rng.normal(1e9 + y[:, None], 1 + y[:, None] / 2, (len(y), 4))).assign(
        c=rng.binomial(4, 0.2 + y / 5)
    )
    exact = nb.NaiveBayes().fit(X, y)
    expected = exact.predict_proba(X)
    assert abs(nb.NaiveBayes(device=FLOAT32).fit(X, y).predict_proba(X) - expected).max() < 1e-4
    sampled = nb.NaiveBayes("nuts", device=FLOAT32, random_state=0).fit(X, y)
    assert sampled._fit.run.stats["energy"].dtype == np.float32
    assert sampled.diagnostics_.r_hat <= 1.01
    assert sampled.diagnostics_.divergences == 0
    assert np.quantile(abs(sampled.predict_proba(X) - expected), 0.99) < 1e-4
    assert_allclose(*(model._fit.draws("gaussian")["mean"].std(axis=0) for model in (sampled, exact)), rtol=0.1)


@pytest.mark.slow
@pytest.mark.parametrize(("platform", "dtype"), [("cuda", "float64"), ("tpu", "float32")])
def test_the_kernels_lower(platform, dtype):
    target = plan(nb.NaiveBayes(features=MIXED_FEATURES).fit(MIXED, Y).model_.factors, {}).target
    z, cells, table = np.zeros((4, target.dimension), dtype), np.zeros((1024, 5), dtype), np.ones((3, 5), dtype)
    chains = nuts._Chain(z, np.ones(4, dtype), z + 1, np.zeros((4, 2), np.uint32))
    advance = functools.partial(nuts.advance_chains, shape=nuts._Shape(200, 250, learn_mass=False, vectorised=True))
    for kernel, *arguments in [
        (advance, target, chains, 0, 200, 0.8),
        (summed_bell, cells, table, table, table, None),
        (summed_bell, cells, table, table, table, table),
        (summed_lookup, cells.astype(np.int32), table),
        (jax.random.loggamma, jax.random.key(0), table),
    ]:
        with jax.enable_x64(dtype == "float64"):
            exported = jax.export.export(jax.jit(kernel), platforms=[platform])(*arguments)
        assert exported.platforms == (platform,)
        assert ("f64" in exported.mlir_module()) == (dtype == "float64")


SEVERAL_DEVICES = """
import jax, numpy as np, bayesnb as nb
from bayesnb.inference import nuts

jax.numpy.ones(3).sum()
used, compiled = set(), nuts._compiled

def spy(**options):
    def advance(target, chain, *rest):
        used.add((chain.z.device.id, len(chain.z)))
        return compiled(**options)(target, chain, *rest)
    return advance

nuts._compiled = spy
for device in ("cpu", nb.Device("cpu", "float32")):
    used.clear()
    model = nb.NaiveBayes("nuts", device=device, random_state=0).fit(*nb.datasets.load_playtennis())
    print(sorted(used), model.diagnostics_.converged, model._fit.log_share_draws()[-1, 0])
"""


@pytest.mark.slow
def test_chains_spread_over_several_devices_with_the_same_draws(playtennis):
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu"}
    run = subprocess.run(
        [sys.executable, "-c", SEVERAL_DEVICES], env=environment, capture_output=True, text=True, check=True
    )
    one_each, vectorised = run.stdout.splitlines()
    here = nb.NaiveBayes("nuts", device="cpu", random_state=0).fit(*playtennis)._fit.log_share_draws()[-1, 0]
    assert one_each == f"[(0, 1), (1, 1)] True {here}"
    assert vectorised.startswith("[(0, 2), (1, 2)] True")
