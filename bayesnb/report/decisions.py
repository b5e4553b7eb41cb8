"""The sections that lead to a decision: likelihood ratios, the score card, the mistakes and the net benefit."""

import warnings
from collections.abc import Hashable, Iterator
from dataclasses import replace

import numpy as np

from bayesnb import plots
from bayesnb.analysis.intervals import DEFAULT_PROB
from bayesnb.analysis.ranges import in_words
from bayesnb.comparison import Comparison
from bayesnb.comparison.confusion import Decisions, formatted_classes
from bayesnb.errors import Notice
from bayesnb.estimators.base import Classifier
from bayesnb.report.parts import MAX_TABLE_ROWS, Part, Picture, Table

_PICTURED_COLUMNS = 3
_MOST_CLASSES = 25
_NOT_SCORED = "This model could not be scored with these settings."


def _outcome(classes: np.ndarray, sizes: np.ndarray) -> Hashable:
    """The rarest class that has rows, and of equally rare ones the last."""
    return classes.tolist()[::-1][int(np.argmin(np.where(sizes > 0, sizes, np.inf)[::-1]))]


def findings(model: Classifier) -> Iterator[Part]:
    outcome = _outcome(model.classes_, model._class_sizes)
    ratios = model.likelihood_ratios(outcome)
    yield (
        f"A likelihood ratio is how much a finding multiplies the odds of “{outcome}”: ×1 says nothing, ×5 speaks "
        f"strongly for it, and ×0.2 as strongly against. Bars hold {DEFAULT_PROB:.0%} of what the data allow."
    )
    with np.errstate(divide="ignore"):
        strength = ratios["rows"] * abs(np.log(ratios["ratio"])).clip(upper=10)
    by_column = (
        strength.groupby(ratios["column"], sort=False).sum() / ratios.groupby("column", sort=False)["rows"].sum()
    )
    for column in by_column.nlargest(_PICTURED_COLUMNS).index:
        yield Picture.of(plots.effect(ratios, column), f"The likelihood ratios of {column}.")
    # Where not all fit, those that move the most rows furthest are listed.
    table = ratios.loc[strength.nlargest(MAX_TABLE_ROWS).index].sort_index()
    listed = Table.of(table.assign(value=table["value"].map(in_words)).round({"rows": 0}), "The likelihood ratios")
    yield listed._replace(n_hidden=len(ratios) - len(table))


def card(model: Classifier) -> Iterator[Part]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", Notice)
        made = model.scorecard(_outcome(model.classes_, model._class_sizes))
    yield made.description
    yield from (str(warning.message) for warning in caught)
    yield Picture.of(
        plots.nomogram(made), "Read each finding's points off the top scale, and their total off the lower."
    )
    yield Table.of(made.points.assign(value=made.points["value"].map(in_words)), "The points")
    yield Table.of(made.brief_risks(30), "From total points to probability")
    yield Table.of(made.departure.round(3).reset_index(), "How far the card's probabilities depart from the model's")


def mistakes(comparison: Comparison, method: str) -> Iterator[Part]:
    if method not in comparison.predictions:
        yield _NOT_SCORED
        return
    predicted, classes = comparison.predictions[method].argmax(axis=1), comparison.classes.tolist()
    decisions = Decisions(classes, comparison.outcome, predicted, comparison.weight, comparison.observations)
    if len(classes) <= _MOST_CLASSES:
        yield "Each held-out row is given its most probable class. This table counts them by what they truly were."
        matrix = decisions.matrix().round().astype(np.int64)
        rows = [[str(label), *(f"{n:,}" for n in row)] for label, row in zip(classes, matrix.to_numpy(), strict=True)]
        yield Table(["truly", *(f"called {label}" for label in classes)], rows, 0, None)
    yield (
        "Precision is the share of the rows called a class that truly were, and recall the share of a class's rows "
        f"that were found. Each has its {DEFAULT_PROB:.0%} interval."
    )
    yield Table.of(formatted_classes(decisions.by_class(DEFAULT_PROB)).reset_index())


def benefit(comparison: Comparison, method: str) -> Iterator[Part]:
    if method not in comparison.predictions:
        yield _NOT_SCORED
        return
    outcome = _outcome(comparison.classes, np.bincount(comparison.outcome, comparison.weight, len(comparison.classes)))
    yield (
        f"Suppose that you act wherever the probability of “{outcome}” reaches a threshold. A threshold of 0.1 says "
        "that one case found is worth nine false alarms. Net benefit is the cases found for each row, less the false "
        "alarms at that rate. The model is of use where its curve lies above both acting on all and acting on none."
    )
    own = replace(comparison, predictions={method: comparison.predictions[method]})
    yield Picture.of(plots.decision_curve(own, outcome=outcome), "Net benefit on held-out rows, against the threshold.")
