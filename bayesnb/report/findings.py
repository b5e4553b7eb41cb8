"""The sections that describe a model fitted to all the rows."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bayesnb import plots
from bayesnb.analysis.intervals import DEFAULT_PROB
from bayesnb.calibration.predictor import joint_name
from bayesnb.config.study import Study
from bayesnb.estimators.base import Classifier
from bayesnb.estimators.calibrated import CalibratedNaiveBayes
from bayesnb.estimators.naive_bayes import NaiveBayes
from bayesnb.report.parts import Part, Picture, Table, in_prose

_PICTURED_COLUMNS = 4
_INTERVAL_ROWS = 1000


def learned(model: NaiveBayes, study: Study) -> Iterator[Part]:
    ranking = model.ranking()
    if len(ranking):
        leaders = in_prose(f"“{term}”" for term in ranking.index[:3])
        yield f"Taken one at a time, {leaders} tell most about {study.y.name}. That need not be cause."
        yield Picture.of(plots.ranking(ranking), "What each column or word tells about the class.")
    for column in [term for term in ranking.index if term in model.features_][:_PICTURED_COLUMNS]:
        figure = plots.distributions(model, column, study.X, study.y, sample_weight=study.weight)
        yield Picture.of(figure, f"{column} within each class, in the data and as the model sees it.")
    summary = model.summary()
    columns = summary[summary["family"] != ""].drop_duplicates("column")[["column", "family", "note"]]
    yield Table.of(columns, "How each column was treated")
    yield Table.of(summary.dropna(subset="estimate").drop(columns=["family", "note"]), "The parameters")


def effects(model: CalibratedNaiveBayes, study: Study) -> Iterator[Part]:
    ranking = model.ranking()
    if len(ranking):
        leaders = in_prose(f"“{term}”" for term in ranking.index[:3])
        yield f"In this model, {leaders} tell most about {study.y.name}. That need not be cause."
        yield Picture.of(plots.ranking(ranking), "What each column, pair or word tells about the class.")
    pictured = {joint_name(columns): columns for columns in model.terms_ if len(columns) <= 2}
    for term in [term for term in ranking.index if term in pictured][:_PICTURED_COLUMNS]:
        caption = f"What {term} adds to the score, beside the other columns. Zero is the average row."
        yield Picture.of(plots.effect(model.effect(*pictured[term])), caption)
    summary = model.summary().drop_duplicates("term")[["term", "strength", "note"]]
    yield Table.of(summary, "How much each column or pair moves the scores")


def uncertainty(model: Classifier, study: Study) -> Iterator[Part]:
    n_rows = len(study.X) if study.counts is None else int(study.counts.sum())
    weight = np.ones(n_rows) if study.weight is None else study.weight.to_numpy(float)
    # Evenly spaced steps through the total weight meet each row as often as it counts.
    steps = (np.arange(size := min(n_rows, _INTERVAL_ROWS)) + 0.5) / size * weight.sum()
    X = study.X.iloc[np.searchsorted(weight.cumsum(), steps)]
    bounds = model.predict_interval(X).to_numpy().reshape(len(X), -1, 3)
    lower, _, upper = bounds[np.arange(len(X)), model.predict_proba(X).argmax(axis=1)].T
    rows = (
        f"the {len(X):,} rows"
        if size == n_rows and (study.weight is None or study.counts is not None)
        else f"a sample of {len(X):,} rows"
    )
    yield (
        f"A limited number of rows leaves each probability uncertain. Over {rows}, the {DEFAULT_PROB:.0%} credible "
        f"interval of the predicted class is typically {100 * np.median(upper - lower):.1f} percentage points wide, "
        f"and at most {100 * np.max(upper - lower):.1f}."
    )
    yield Picture.of(plots.intervals(model, X), "Each row's predicted probability, with its credible interval.")
    yield (
        "These intervals show what the data leave open if the model is right, not whether it is. More rows would "
        "narrow them, but would not cure overconfidence."
    )


def independence(model: NaiveBayes, study: Study, *, is_calibrated: bool) -> Iterator[Part]:
    yield (
        "Plain naive Bayes assumes that, within a class, one column says nothing about another. Where that fails, it "
        "counts the same evidence partly twice."
    )
    pairs = model.dependence(study.X, study.y, sample_weight=study.weight)
    if pairs.empty:
        yield "There is no pair of columns to check. The words within a text are not checked."
        return
    dependent: pd.DataFrame = pairs[pairs["dependent"]]
    if dependent.empty:
        yield f"None of the {len(pairs):,} pairs is clearly dependent. With few rows, a dependence can go unnoticed."
    else:
        names = [f"{first} with {second}" for first, second in dependent[["first", "second"]].to_numpy()]
        advice = (
            "This model allows for that, and such columns share their effect."
            if is_calibrated
            else "Try dropping one column of a strong pair, or see how the calibrated model scored above."
        )
        yield f"It fails for {len(names):,} of {len(pairs):,} pairs: {in_prose(names, 3)}. {advice}"
    yield Picture.of(plots.dependence(pairs), "How strongly pairs of columns depend on each other within the classes.")
