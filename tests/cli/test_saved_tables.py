"""However Titanic and the penguins are saved, `fit` and `predict` give what the clean table gives."""

import gzip
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesnb as nb

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::bayesnb.Notice")]


def csv(table, **options):
    return table.to_csv(index=False, **options)


def with_amount(table, pattern):
    """The last column of floats, typed in another way."""
    name = table.select_dtypes(float).columns[-1]
    return csv(table.assign(**{name: table[name].map(pattern.format, na_action="ignore")}))


def with_row(table, place, cells):
    row = pd.DataFrame([cells], columns=table.columns, dtype=object)
    return csv(pd.concat([table[:place].astype(object), row, table[place:].astype(object)]))


def with_gaps_as(table, sign):
    return csv(table.astype(object).fillna(dict.fromkeys(table.select_dtypes(float), sign)))


def workbook(table):
    table.to_excel("table.xlsx", index=False, startrow=2, startcol=1)
    return Path("table.xlsx").read_bytes()


WAYS = {
    "semicolons and decimal commas": lambda table: csv(table, sep=";", decimal=","),
    "tabs in UTF-16": lambda table: csv(table, sep="\t", lineterminator="\r\n").encode("utf-16"),
    "old line ends": lambda table: csv(table, lineterminator="\r"),
    "a title": lambda table: "Survey of 1912,,,\n\n" + csv(table),
    "empty rows and columns": lambda table: csv(table, lineterminator="\n").replace("\n", ",,\n\n"),
    "spaces": lambda table: csv(table.map(" {} ".format, na_action="ignore").add_prefix(" ")),
    "other case and order": lambda table: csv(table.iloc[:, ::-1].rename(columns=str.upper)),
    "whole numbers as floats": lambda table: csv(table.astype(dict.fromkeys(table.select_dtypes(int), float))),
    "question marks": lambda table: with_gaps_as(table, "?"),
    "NA": lambda table: with_gaps_as(table, "NA"),
    "thousands": lambda table: with_amount(table, "{:,}"),
    "units": lambda table: with_amount(table, "{} g"),
    "a row of units": lambda table: with_row(table, 0, ["mm" if kind.kind == "f" else "" for kind in table.dtypes]),
    "totals": lambda table: with_row(
        table,
        len(table),
        ["Total", *(table[name].sum() if table[name].dtype == float else "" for name in table.columns[1:])],
    ),
    "gzip": lambda table: gzip.compress(csv(table).encode()),
    "Parquet": lambda table: table.to_parquet(),
    "Excel": workbook,
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("load", [nb.datasets.load_titanic, nb.datasets.load_penguins])
def test_same_probabilities(run, load, way):
    X, y = load()
    clean = nb.NaiveBayes().fit(X, y)
    clean.save("clean.bnb")
    content = WAYS[way](X.join(y))
    Path("table").write_bytes(content.encode() if isinstance(content, str) else content)
    run(f"fit table --target {y.name} --plain --out fitted.bnb")
    for model in ("fitted.bnb", "clean.bnb"):
        assert_allclose(run(f"predict {model} table").table.filter(like="prob_"), clean.predict_proba(X), rtol=1e-9)
