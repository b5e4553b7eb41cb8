"""Rows on a device give NumPy's answers, and stay there. With several devices the rows are sharded over them all."""

import os
import pickle
import subprocess
import sys
from contextlib import contextmanager

import jax
import numpy as np
import pytest
from compilations import compilations
from device_cases import FAMILIES, every_family
from monte_carlo import STEADY_DRAWS, assert_same_posterior
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

import bayesnb as nb
from bayesnb.backend import kernels

pytestmark = pytest.mark.filterwarnings("ignore::bayesnb.Notice")
X, Y = every_family(1200)
SOME_LABELS = np.where(np.arange(len(Y)) % 3, np.nan, Y)
# Results for float32 input come in float32, whatever the precision of the work.
TOLERANCE = {"float64": 2e-7, "float32": 1e-4}
precisions = pytest.mark.parametrize("dtype", TOLERANCE)


@pytest.fixture(scope="module")
def put(platform):
    devices = jax.devices(platform)
    sharding = jax.NamedSharding(jax.make_mesh((len(devices),), ("row",), devices=devices), jax.P("row"))
    return lambda array: jax.device_put(array, sharding)


@contextmanager
def fetched_sizes():
    """The size of each JAX array that NumPy is given, by any route."""
    sizes, kind = [], type(jax.numpy.zeros(1))

    def spied(name):
        original = getattr(kind, name)
        return lambda array, *args, **options: sizes.append(array.size) or original(array, *args, **options)

    with pytest.MonkeyPatch.context() as patch:
        for name in "__array__", "__buffer__", "tolist":
            patch.setattr(kind, name, spied(name))
        yield sizes


def assert_lies_as(result, rows):
    assert isinstance(result, jax.Array)
    assert result.sharding.is_equivalent_to(rows.sharding, 1)


def test_jax_arrays_in_give_jax_arrays_out(put):
    rows, host = put(X[:, [0, 2]]), nb.NaiveBayes(device="cpu").fit(X[:, [0, 2]], Y)
    model = nb.NaiveBayes().fit(rows, put(Y))
    proba, labels = model.predict_proba(rows), model.predict(rows)
    assert_lies_as(proba, rows)
    assert_lies_as(labels, rows)
    assert proba.dtype == np.float32
    assert_allclose(proba, host.predict_proba(X[:, [0, 2]]), atol=TOLERANCE["float64"])
    assert_array_equal(labels, host.predict(X[:, [0, 2]]))
    assert not jax.config.jax_enable_x64


@pytest.mark.slow
@precisions
def test_every_family_agrees_with_the_host(put, dtype):
    options = {"features": FAMILIES, "random_state": 0}
    host = nb.NaiveBayes(device="cpu", **options).fit(X, Y)
    model = nb.NaiveBayes(device=nb.Device(dtype=dtype), **options).fit(put(X), put(Y))
    for ask in (
        lambda model, put: model.predict_proba(put(X)),
        lambda model, put: model.loo_proba(put(X), put(Y)),
        lambda model, put: model.predict_interval(put(X[:96]), draws=50),
        lambda model, put: model.uncertainty(put(X[:96]), draws=50),
    ):
        assert_allclose(ask(model, put), ask(host, np.asarray), atol=TOLERANCE[dtype])


@pytest.mark.slow
@precisions
@pytest.mark.parametrize("family", ["multinomial", "bernoulli"])
def test_sparse_counts_stream_to_the_device(platform, dtype, family):
    rng = np.random.default_rng(0)
    counts = rng.poisson(0.1 + 0.2 * (np.arange(40) % 30 == Y[:, None])) * rng.choice([1, 0.7, 9], (len(Y), 40))
    counts = sparse.csr_array(counts if family == "multinomial" else counts > 0)
    devices = nb.Device(platform, dtype, 0), "cpu"
    ours, theirs = (nb.NaiveBayes(features=family, device=device).fit(counts, Y) for device in devices)
    assert_allclose(ours.predict_proba(counts), theirs.predict_proba(counts), atol=TOLERANCE[dtype])


@pytest.mark.slow
@precisions
def test_em_agrees_with_the_host(put, dtype):
    options, rows = {"method": "map", "semi_supervised": True}, X[:, :4]
    model = nb.NaiveBayes(device=nb.Device(dtype=dtype), **options).fit(put(rows), put(SOME_LABELS))
    expected = nb.NaiveBayes(device="cpu", **options).fit(rows, SOME_LABELS).predict_proba(rows)
    # EM stops once a round moves no probability by 1e-6.
    assert_allclose(model.predict_proba(put(rows)), expected, atol=1e-5 + TOLERANCE[dtype])


@pytest.mark.slow
def test_nuts_with_unlabelled_rows_agrees_with_the_host(put, platform, seed):
    options, rows = {"method": "nuts", "semi_supervised": True, "draws": STEADY_DRAWS}, X[:240, [0, 2]]
    model = nb.NaiveBayes(device=nb.Device(platform, index=0), random_state=seed, **options)
    ours = model.fit(jax.device_put(rows, jax.devices(platform)[0]), SOME_LABELS[:240]).to_arviz().posterior
    theirs = nb.NaiveBayes(device="cpu", random_state=seed + 1, **options).fit(rows, SOME_LABELS[:240]).to_arviz()
    for name, draws in theirs.posterior.items():
        assert_same_posterior(ours[name], draws)


@pytest.mark.slow
@precisions
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_calibrated_model_agrees_with_the_host(put, dtype, n_classes):
    rows, labels = every_family(1200, n_classes)
    host = nb.CalibratedNaiveBayes(device="cpu", random_state=0).fit(rows := rows[:, :4], labels)
    model = nb.CalibratedNaiveBayes(device=nb.Device(dtype=dtype), random_state=0).fit(put(rows), put(labels))
    assert_lies_as(proba := model.predict_proba(put(rows)), put(rows))
    # Each side stops a fraction of a standard deviation from the mode.
    bounds = host.predict_interval(rows)
    widths = (bounds.xs("upper", level="bound", axis=1) - bounds.xs("lower", level="bound", axis=1)).to_numpy()
    assert (abs(np.asarray(proba) - host.predict_proba(rows)) < widths / 10).all()
    assert_allclose(model.predict_interval(put(rows)), model.predict_interval(rows), atol=1e-6 + TOLERANCE[dtype])


@pytest.mark.slow
def test_rows_never_pass_through_the_host(put):
    rows, labels = every_family(2**18)
    rows, labels = put(rows[:, :4]), put(labels)
    # The largest thing fetched is the calibrated model's curvature. Any one shard's column is larger.
    limit = len(rows) // len(rows.devices())
    with fetched_sizes() as sizes:
        for model in nb.NaiveBayes(), nb.CalibratedNaiveBayes(pairs=0):
            jax.block_until_ready(model.fit(rows, labels).predict(rows))
    assert 0 < max(sizes) < limit / 2
    with fetched_sizes() as sizes:
        nb.NaiveBayes(features="binned").fit(rows, labels)
    assert max(sizes) >= limit


@pytest.mark.slow
@pytest.mark.parametrize(("target", "dtype"), [("cuda", "float64"), ("tpu", "float32")])
def test_every_kernel_lowers(target, dtype, monkeypatch):
    jitted, lowered = kernels._jitted, {}

    def exporting(function, *static):
        def run(arrays):
            if function not in lowered and not any(isinstance(array, jax.core.Tracer) for array in arrays):
                with jax.default_device(None):
                    shapes = jax.tree.map(lambda x: jax.ShapeDtypeStruct(np.shape(x), jax.typeof(x).dtype), arrays)
                    lowered[function] = jax.export.export(jitted(function, *static), platforms=[target])(shapes)
            return jitted(function, *static)(arrays)

        return run

    monkeypatch.setattr(kernels, "_jitted", exporting)
    device, rows, labels = nb.Device(dtype=dtype), jax.numpy.asarray(X[:512]), jax.numpy.asarray(Y[:512])
    model = nb.NaiveBayes(features=FAMILIES, device=device).fit(rows, labels)
    for ask in model.predict_proba, model.predict_interval, model.uncertainty, model.sample_proba:
        ask(rows[:8])
    nb.CalibratedNaiveBayes(device=device).fit(rows[:, :4], labels).predict_interval(rows[:8, :4])
    names = {function.__name__ for function in lowered}
    assert names >= {"moments_of", "counts_of", "sums_of", "_within", "_compound", "_bounds", "gradient", "curvature"}
    if dtype == "float32":
        assert [function for function, exported in lowered.items() if "f64" in exported.mlir_module()] == []


def test_the_hosts_rows_stream_in_shapes_that_compile_once(platform):
    rows, labels = X[:, [0, 2]], Y
    model = nb.NaiveBayes(device=jax.devices(platform)[0])
    model.fit(rows[:600], labels[:600]).predict_proba(rows[:600])
    with compilations() as compiled:
        proba = model.fit(rows[:1000], labels[:1000]).predict_proba(rows[:777])
    assert not compiled
    assert_allclose(proba, nb.NaiveBayes(device="cpu").fit(rows[:1000], labels[:1000]).predict_proba(rows[:777]))


def test_a_model_on_one_of_jaxs_devices_is_cloned_pickled_and_saved(platform, tmp_path):
    model = nb.NaiveBayes(device=jax.devices(platform)[-1]).fit(X[:, [0, 2]], Y)
    model.save(tmp_path / "model.bnb")
    expected = nb.Device(platform, index=len(jax.devices(platform)) - 1)
    for twin in clone(model), pickle.loads(pickle.dumps(model)), nb.load(tmp_path / "model.bnb"):
        assert twin.device == expected
    assert model.device == jax.devices(platform)[-1]


def test_another_librarys_array_comes_in_by_dlpack(platform):
    class Foreign:
        def __init__(self, array):
            self.array = jax.device_put(array, jax.devices(platform)[0])

        def __dlpack__(self, **options):
            return self.array.__dlpack__(**options)

        def __dlpack_device__(self):
            return self.array.__dlpack_device__()

    rows = X[:, [0, 2]]
    proba = nb.NaiveBayes().fit(Foreign(rows), Foreign(Y)).predict_proba(Foreign(rows))
    assert_allclose(proba, nb.NaiveBayes().fit(rows, Y).predict_proba(rows), atol=TOLERANCE["float64"])


def test_a_bad_cell_on_the_device_is_named(put):
    rows = X[:, [0, 2]].copy()
    rows[1100, 0] = np.inf
    with pytest.raises(nb.InputError, match="Column 0 holds inf in row 1100"):
        nb.NaiveBayes().fit(put(rows), put(Y))


@pytest.mark.slow
def test_all_this_with_rows_sharded_over_two_cpus():
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu"}
    command = [sys.executable, "-m", "pytest", __file__, "-m", "", "-k", "not two_cpus and not lowers", "-q"]
    run = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout[-5000:]
