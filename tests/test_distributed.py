import os
import subprocess
import sys
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from cases import MIXED, MIXED_FEATURES, Y
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

import bayesnb as nb
from bayesnb import distributed

pytestmark = pytest.mark.xdist_group("cluster")
# Sorted by class, so that each class and many levels lie in few partitions. Two partitions are empty.
TABLE = MIXED.assign(tree=Y, weight=np.arange(48) % 3).sort_values("tree")
CUTS = [0, 0, 5, 9, 14, 18, 22, 22, 30, 34, 38, 48]
PARTS = [TABLE[a:b] for a, b in zip(CUTS, CUTS[1:], strict=False)]  # noqa: RUF007
FEATURES = MIXED_FEATURES | {"age": "binned"}


@pytest.fixture(scope="module")
def cluster():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as local, Client(local):
        yield local


def lazy(parts):
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_delayed(parts, meta=TABLE[:0], verify_meta=False)


def assert_equals_the_fit_in_memory(table, weighted=False):
    ours, theirs = (
        nb.NaiveBayes(features=FEATURES).fit(rows[list(MIXED)], rows.tree, rows.weight if weighted else None)
        for rows in (table, TABLE)
    )
    assert_allclose(ours.predict_proba(MIXED), theirs.predict_proba(MIXED), atol=1e-9)
    assert ours.log_evidence_ == pytest.approx(theirs.log_evidence_, abs=1e-9)
    return ours


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.filterwarnings("ignore:Read the weights as")
def test_partitions_equal_one_table(cluster, weighted):
    table = lazy([dask.delayed(part) for part in PARTS])
    model = assert_equals_the_fit_in_memory(table, weighted)
    proba, labels = model.predict_proba(table), model.predict(table)
    assert_allclose(proba.compute(), model.predict_proba(TABLE), atol=1e-12)
    assert labels.compute().tolist() == model.predict(TABLE).tolist()


@pytest.mark.slow
def test_a_worker_killed_midway_changes_nothing(cluster, tmp_path):
    def die_on_second_reading(part, folder=str(tmp_path)):
        # The first reading is for the sample, and the second for the tally.
        readings = len(list(Path(folder).iterdir()))
        Path(folder, str(readings)).touch()
        if readings == 1:
            os._exit(1)
        return part

    parts = [dask.delayed(part) for part in PARTS]
    parts[8] = dask.delayed(die_on_second_reading)(PARTS[8])
    assert_equals_the_fit_in_memory(lazy(parts))
    assert len(list(tmp_path.iterdir())) == 3


def test_a_large_table_is_settled_on_rows_from_all_over():
    row = np.arange(240_000)
    table = pd.DataFrame(
        {"id": row, "year": row // 8000, "late": np.where(row > 150_000, row % 3, np.nan), "y": row % 2}
    )
    partitioned = dd.from_pandas(table, npartitions=20)
    with pytest.warns(nb.Notice, match="Left out 'id'"), dask.config.set(scheduler="threads"):
        model = nb.NaiveBayes().fit(partitioned.drop(columns="y"), partitioned.y)
    assert model.features_ == {"id": "drop", "year": nb.Gaussian(), "late": nb.Ordinal()}
    assert model._fit.joint.tally.class_counts.tolist() == [120_000, 120_000]


def test_the_calibrated_model_learns_from_every_row(monkeypatch, seed):
    """The sample that settles the families misses a class and a level."""
    monkeypatch.setattr(distributed, "SAMPLE_ROWS", 1600)
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=12_000)
    y[1300:1400] = 2
    X = pd.DataFrame({"x": rng.normal(y), "c": np.where(y == 2, "rare", rng.choice(["a", "b"], len(y)))})
    table = dd.from_pandas(X.assign(y=y, patient=np.arange(len(y)) // 2), npartitions=10)
    with dask.config.set(scheduler="threads"):
        model = nb.CalibratedNaiveBayes().fit(table[["x", "c"]], table.y, groups=table.patient)
    assert model.n_weighed_rows_ == len(y)
    assert (model.predict(X[y == 2]) == 2).all()
    whole = nb.CalibratedNaiveBayes().fit(X, y, groups=np.arange(len(y)) // 2).predict_proba(X)
    # Far below the error of either fit, which is near 0.01.
    assert abs(model.predict_proba(X) - whole).mean() < 0.002


@pytest.mark.filterwarnings("ignore:Read the weights as")
def test_a_folder_of_parquet_files(cluster, penguins, tmp_path):
    X, y = penguins
    dd.from_pandas(X.assign(Species=y), npartitions=5).to_parquet(tmp_path)
    with distributed.scheduler(cluster.scheduler_address):
        lazy_X, lazy_y = distributed.read_parquet_folder(tmp_path, "species")
        model = nb.NaiveBayes("map").fit(X[::2], y[::2]).partial_fit(lazy_X, lazy_y)
    expected = nb.NaiveBayes("map").fit(X, y, sample_weight=2 - np.arange(len(y)) % 2)
    assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-9)
    with pytest.raises(nb.InputError, match="no column 'kind'"):
        distributed.read_parquet_folder(tmp_path, "kind")


def test_errors_name_the_cause(penguins):
    X, y = penguins
    table = dd.from_pandas(X.assign(y=y), npartitions=3)
    model = nb.NaiveBayes().fit(X, y)
    with pytest.raises(nb.InputError, match="y must be a Dask Series"):
        model.fit(table, y)
    with pytest.raises(nb.InputError, match="Only fitting and the predict methods"):
        model.loo_proba(table, y)
    with pytest.raises(nb.InputError, match="'body_mass_g' holds inf in row 0"):
        model.predict_proba(table.assign(body_mass_g=np.inf).partitions[0]).compute()


@pytest.mark.parametrize("on_cluster", [False, True])
def test_the_command_fits_a_folder(cluster, penguins, tmp_path, on_cluster):
    X, y = penguins
    dd.from_pandas(X.assign(species=y), npartitions=3).to_parquet(tmp_path / "parts")
    where = ["--scheduler", cluster.scheduler_address] * on_cluster
    command = ["fit", "parts", "--target", "species", "--plain", "--out", "m.bnb", *where]
    subprocess.run([sys.executable, "-m", "bayesnb.cli", *command], cwd=tmp_path, check=True)
    expected = nb.NaiveBayes().fit(X, y).predict_proba(X)
    assert_allclose(nb.load(tmp_path / "m.bnb").predict_proba(X), expected, atol=1e-9)


@pytest.mark.slow
def test_the_command_fits_the_calibrated_model_on_a_cluster(cluster, titanic, tmp_path):
    X, y = titanic
    dd.from_pandas(X.assign(target=y), npartitions=3).to_parquet(tmp_path / "parts", write_index=False)
    command = ["fit", "parts", "--target", "target", "--out", "m.bnb", "--scheduler", cluster.scheduler_address]
    subprocess.run([sys.executable, "-m", "bayesnb.cli", *command], cwd=tmp_path, check=True)
    expected = nb.CalibratedNaiveBayes().fit(X, y).predict_proba(X)
    # Both stop within a fraction of a standard error of the mode, which is near 0.04 here.
    assert abs(nb.load(tmp_path / "m.bnb").predict_proba(X) - expected).mean() < 0.005
