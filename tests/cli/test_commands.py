import io
import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bayesnb as nb

FIT = "fit pets.csv --target kind --out pets.bnb"


def proba(result):
    return result.table.filter(like="prob_").to_numpy()


def test_the_textbook_query(run):
    result = json.loads(run("compare playtennis --method mle --json").out)
    no, yes = 5 / 14 * 3 / 5 * 1 / 5 * 4 / 5 * 3 / 5, 9 / 14 * 2 / 9 * 3 / 9 * 3 / 9 * 3 / 9
    worked = result["query"]["mle"]["No"]
    assert list(worked.values()) == pytest.approx([5 / 14, 3 / 5, 1 / 5, 4 / 5, 3 / 5, no, no / (no + yes)])
    assert result["scores"]["mle"]["log_loss"] is None
    shown = run("compare playtennis --method mle").out
    assert "P(Outlook = Sunny | class)" in shown
    assert "0.7954" in shown


def test_compare_gives_the_library_s_scores(run, pets):
    scores = json.loads(run("compare pets.csv --target kind --method exact --folds 3 --seed 4 --json").out)["scores"]
    expected = nb.compare(*pets, methods=["exact"], cv=3, random_state=4).table
    assert scores["exact"]["log_loss"] == pytest.approx(expected.loc["exact", "log_loss"])


@pytest.mark.slow
@pytest.mark.parametrize(("name", "accuracy"), [("titanic", 0.72), ("penguins", 0.95), ("spam", 0.8)])
def test_bundled_comparisons(run, name, accuracy, seed):
    result = run(f"compare {name} --seed {seed} --json")
    found = json.loads(result.out)
    assert found["scores"]["nuts"]["accuracy"] > accuracy
    assert found["scores"]["nuts"]["divergences"] == 0
    assert any("words are left out" in note for note in found["notes"]) == (name == "spam")
    assert "Note:" not in result.err


@pytest.mark.parametrize(("flag", "estimator"), [("--plain", nb.NaiveBayes), ("--calibrated", nb.CalibratedNaiveBayes)])
def test_fit_and_predict_equal_the_library(run, pets, flag, estimator):
    X, y = pets
    fitted = json.loads(run(f"{FIT} {flag} --json").out)
    assert (fitted["rows"], fitted["classes"], fitted["features"]["mass"]) == (24, {"No": 12, "Yes": 12}, "gaussian")
    model, result = estimator(random_state=0).fit(X, y), run("predict pets.bnb pets.csv --interval 0.8")
    assert_allclose(proba(result), model.predict_proba(X), rtol=1e-9)
    assert result.table["predicted"].tolist() == model.predict(X).tolist()
    assert_allclose(result.table["upper_Yes"], model.predict_interval(X, prob=0.8)["Yes", "upper"], rtol=1e-6)


@pytest.mark.parametrize(
    ("flags", "estimator"),
    [
        ("", "CalibratedNaiveBayes"),
        ("--feature mass=lognormal --seed 3", "CalibratedNaiveBayes"),
        ("--calibrated --method map", "CalibratedNaiveBayes"),
        ("--plain", "NaiveBayes"),
        ("--method map", "NaiveBayes"),
        ("--concentration 1", "NaiveBayes"),
    ],
)
def test_the_calibrated_model_is_fitted_unless_the_textbook_one_is_asked_for(run, pets, flags, estimator):
    assert json.loads(run(f"{FIT} {flags} --json").out)["estimator"] == estimator


def test_one_row_is_read_as_the_training_rows_were(run, pets):
    X, y = pets
    model = nb.NaiveBayes().fit(X, y)
    model.save("pets.bnb")
    Path("new.csv").write_text("ID;MASS;tame;legs;code;region\n0042;1,5;TRUE;4,00;007;NA\n")
    result = run("predict pets.bnb new.csv --id id")
    assert_array_equal(proba(result), model.predict_proba(X[:1]))
    assert (result.out.splitlines()[1].split(",")[0], result.err) == ('"0042"', "")


def test_true_and_false_under_a_family_of_numbers(run, pets):
    run(f"{FIT} --feature tame=bernoulli")
    expected = nb.CalibratedNaiveBayes(features={"tame": "bernoulli"}).fit(*pets).predict_proba(pets[0])
    assert_allclose(proba(run("predict pets.bnb pets.csv")), expected)


def test_an_unseen_level_is_announced(run, pets):
    run(FIT)
    pets[0].replace("EU", "Europe").to_csv("new.csv", index=False)
    assert "'region' has 'Europe', which the model never saw, so the column was ignored in row 3, 7" in (
        run("predict pets.bnb new.csv").err
    )


def test_without_a_header_with_or_without_the_target(run, pets):
    X, y = pets
    pd.concat([y, X], axis=1).to_csv("bare.csv", index=False, header=False)
    X.to_csv("new.csv", index=False, header=False)
    assert "pass --no-header" in run("fit bare.csv --target 1 --out m.bnb", status=1).err
    run("fit bare.csv --no-header --target 1 --out m.bnb")
    X = X.set_axis(nb.load("m.bnb").feature_names_in_, axis=1)
    for name in ("bare.csv", "new.csv"):
        assert_allclose(
            proba(run(f"predict m.bnb {name} --no-header")), nb.CalibratedNaiveBayes().fit(X, y).predict_proba(X)
        )


@pytest.mark.filterwarnings("ignore:Read the weights as")
def test_weights_and_costs(run, pets):
    X, y = pets
    X.assign(kind=y, n=[1, 2, 3] * 8).to_csv("weighted.csv", index=False)
    run("fit weighted.csv --target kind --weight N --out m.bnb")
    model, result = nb.CalibratedNaiveBayes().fit(X, y, [1, 2, 3] * 8), run("predict m.bnb pets.csv --cost No=1e6")
    assert_allclose(proba(result), model.predict_proba(X))
    assert result.table["predicted"].tolist() == model.predict(X, {"No": 1e6}).tolist() != model.predict(X).tolist()


def test_standard_input_and_a_file_as_output(run, pets, monkeypatch):
    run(FIT)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("pets.csv").read_bytes())))
    assert run("predict pets.bnb - --out labels.csv").out == ""
    assert Path("labels.csv").read_text() == run("predict pets.bnb pets.csv").out


def test_the_notice_gives_flags_to_paste(run):
    X, y = nb.datasets.load_titanic()
    X.join(y).to_csv("train.csv", index=False)
    flags = run("fit train.csv --target Survived --out m.bnb").err.rpartition(": ")[2]
    assert flags == "--drop PassengerId --drop Name --drop Ticket --drop Cabin\n"
    assert run(f"fit train.csv --target Survived --out m.bnb {flags}").err == ""


def test_cells_stay_text(run):
    ids = ["=1+1", "@SUM(A1)", "-5", "\x1b[2J[red]"] * 2
    pd.DataFrame({"=id": ids, "[b]x\x07": list("ab") * 4, "y": ["=2+2", "[red]\x9b"] * 4}).to_csv("t.csv", index=False)
    fitted = run("fit t.csv --target y --drop =id --out m.bnb").out
    assert r"=2+2 (4), [red]\x9b (4)" in fitted
    assert r"[b]x\x07" in fitted
    table = run("predict m.bnb t.csv --id =id").table
    assert table["'=id"][:4].tolist() == ["'=1+1", "'@SUM(A1)", "-5", r"\x1b[2J[red]"]
    assert table["predicted"][:2].tolist() == ["'=2+2", r"[red]\x9b"]
    as_json = run("predict m.bnb t.csv --id =id --json").out
    assert as_json.replace("\n", "").isprintable()
    assert [row["=id"] for row in json.loads(as_json)] == ids


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("compare titanik", "no file 'titanik'. Check the path, or try penguins, playtennis, spam, titanic"),
        ("compare pets.csv", "with --target"),
        ("compare pets.csv --target knd", "Did you mean 'kind'?"),
        ("compare pets.csv --target kind --folds 1", "folds: should be greater than or equal to 2, not 1"),
        ("compare pets.csv --target kind --method best", "'best'"),
        ("compare titanic --config penguins", "brings its own config"),
        (f"{FIT} --feature mass", "as in --feature Fare=lognormal"),
        (f"{FIT} --feature mass=gausian", "Did you mean 'gaussian'?"),
        (f"{FIT} --feature mass=poisson", "holds 1.5 in row 2"),
        (f"{FIT} --drop mas", "Did you mean 'mass'?"),
        (f"{FIT} --weight region", "'region' has 'EU' in row 3"),
        (f"{FIT} --concentration much", "not 'much'"),
        (f"{FIT} --scheduler here", "serves a folder"),
        ("fit pets.csv --target kind --out ./pets.csv", "would overwrite an input"),
        ("fit pets.csv --target kind --out absent/m.bnb", "not a file in a folder that exists"),
        ("report pets.csv --target kind --out pets.csv", "would overwrite an input"),
        ("predict pets.bnb pets.csv --out pets.bnb", "would overwrite an input"),
        ("predict pets.csv pets.csv", "not a bayesnb model"),
        ("predict pets.bnb titanic", "no column 'region'"),
        ("predict pets.bnb pets.csv --interval 90", "such as 0.9, not 90"),
        ("predict pets.bnb pets.csv --cost Noo=2", "Did you mean 'No'?"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(run, pets, command, message):
    nb.NaiveBayes().fit(*pets).save("pets.bnb")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run(command, status=1)
    [error] = [line for line in result.err.splitlines() if not line.startswith("Note: ")]
    assert message in error
    assert result.out == ""
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_misspelt_flag(run):
    [line] = run("compare titanic --fold 3", status=2).err.splitlines()
    assert "--folds" in line


@pytest.mark.parametrize(
    ("commands", "spared"),
    [
        (["--help", "fit --help"], {"pandas", "numpy", "sklearn"}),
        (["fit titanic --out m.bnb", "predict m.bnb titanic"], {"jax", "arviz", "matplotlib", "xarray", "dask"}),
    ],
)
def test_only_what_is_needed_is_imported(tmp_path, commands, spared):
    script = (
        "import sys; from bayesnb.cli import main\n"
        "assert not any(main(command.split()) for command in sys.argv[1:]); print(*sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script, *commands], cwd=tmp_path, capture_output=True, check=True)
    modules = set(done.stdout.decode().splitlines()[-1].split())
    assert "typer" in modules
    assert not spared & modules


def test_evaluate_scores_a_saved_model(run, pets):
    run("fit pets.csv --target kind --plain --out m.bnb")
    expected = nb.evaluate(nb.load("m.bnb"), *pets)
    for flags in "", "--target KIND":
        result = json.loads(run(f"evaluate m.bnb pets.csv --json {flags}").out)
        assert result["scores"]["model"]["log_loss"] == pytest.approx(expected.scores["log_loss"])
        assert result["confusion"] == expected.confusion.to_dict("index")
    assert "24 labelled rows" in run("evaluate m.bnb pets.csv").out
    pets[0].to_csv("bare.csv", index=False)
    assert "--target" in run("evaluate m.bnb bare.csv", status=1).err


def test_predict_tells_of_a_strange_batch_and_takes_further_actions(run, pets):
    run("fit pets.csv --target kind --plain --out m.bnb")
    assert "unlike" not in run("predict m.bnb pets.csv").err
    pets[0].assign(mass=None).to_csv("new.csv", index=False)
    result = run("predict m.bnb new.csv --action refer=0")
    assert "Column 'mass' is unlike the training rows. 100% of its cells are empty" in result.err
    assert set(result.table["predicted"]) == {"refer"}
