"""From a file to a model, and from a new file to predictions."""

import decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesnb as nb
from bayesnb.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::bayesnb.errors.Notice")


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(command):
        assert main(command.split()) == 0

    return run


@pytest.fixture
def predicted(run):
    def predict(model, table):
        run(f"predict {model} {table} --out out.csv")
        return pd.read_csv("out.csv").filter(like="prob_")

    return predict


@pytest.fixture
def table():
    random, n = np.random.default_rng(0), 300
    y = random.integers(0, 2, n)
    columns = {
        "branch": (random.integers(100, 130, n) + 10 * y).astype(str),
        "version": np.where(random.random(n) < 0.3 + 0.4 * y, "1.1", "1.10"),
        "ward": pd.Categorical(random.integers(0, 30, n) + 5 * y),
        "note": [
            f"we saw that the {['cat', 'dog'][k]} ran by gate {i}" for i, k in enumerate(y ^ (np.arange(n) % 4 == 0))
        ],
        "price": [decimal.Decimal(int(cents)) / 8 for cents in random.integers(0, 900, n) + 100 * y],
        "member": np.where(np.arange(n) < 100, None, random.random(n) < 0.3 + 0.4 * y),
        "visits": (random.integers(0, 40, n) + 5 * y).astype("uint8"),
        "y": y,
    }
    return pd.DataFrame(columns)


@pytest.mark.parametrize("numbers", [[], ["branch"]])
def test_a_parquet_file_and_a_folder_give_one_model(run, predicted, table, tmp_path, numbers):
    table.to_parquet("file.parquet")
    table.to_csv("new.csv", index=False)
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder" / "README.txt").write_text("Three parts.")
    for start in (0, 100, 200):
        table[start : start + 100].to_parquet(f"folder/{start}.parquet")
    X = table.drop(columns="y").astype({"price": float})
    families = {"branch": "gaussian" if numbers else "categorical", "version": "categorical", "note": "text"}
    expected = nb.NaiveBayes(features=families).fit(X, table.y).predict_proba(X)
    for source in ("file.parquet", "folder"):
        run(
            f"fit {source} --target Y --method exact --out model.bnb" + "".join(f" --number {name}" for name in numbers)
        )
        for new in ("file.parquet", "new.csv"):
            assert_allclose(predicted("model.bnb", new), expected, atol=1e-9)


def test_a_folder_partitioned_by_its_target(run, predicted, table):
    table.to_parquet("file.parquet")
    table.to_parquet("folder", partition_cols=["y"])
    for source in ("file.parquet", "folder"):
        run(f"fit {source} --target y --method exact --out {source}.bnb")
    assert_allclose(predicted("folder.bnb", "file.parquet"), predicted("file.parquet.bnb", "file.parquet"), atol=1e-9)


def test_a_nominal_attribute_of_numbers_is_categorical(saved):
    levels = ",".join(map(str, range(20)))
    rows = "".join(f"{n % 20},{n % 2}\n" for n in range(60))
    X = nb.read_table(saved(f"@relation r\n@attribute x {{{levels}}}\n@attribute y {{0,1}}\n@data\n{rows}"), "y")
    y = X.pop("y")
    assert nb.NaiveBayes().fit(X, y).score(X, y) == 1


@pytest.mark.parametrize(("how", "is_a_level"), [("", False), ("--keep-na", True), ("--config keep.yaml", True)])
def test_a_kept_mark_is_a_level_at_prediction(run, predicted, tmp_path, how, is_a_level):
    (tmp_path / "keep.yaml").write_text("data:\n  keep_na: true\n")
    (tmp_path / "train.csv").write_text("x,region,y\n" + "1,NA,a\nNA,NA,a\n1,EU,b\nNA,AS,b\n" * 10)
    (tmp_path / "new.csv").write_text("x,region\nNA,NA\n")
    run(f"fit train.csv --target y --method exact --out model.bnb {how}")
    proba = predicted("model.bnb", "new.csv")["prob_a"][0]
    assert proba > 0.9 if is_a_level else proba == pytest.approx(0.5)
