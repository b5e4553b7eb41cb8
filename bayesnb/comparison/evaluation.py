"""A fitted model's scores on labelled rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesnb.analysis.intervals import DEFAULT_PROB
from bayesnb.backend.arrays import log
from bayesnb.comparison.confusion import Decisions, formatted_classes
from bayesnb.comparison.folds import Part
from bayesnb.comparison.guests import require_probabilities
from bayesnb.comparison.paired import Scored, infinite_losses
from bayesnb.comparison.result import BASE_RATE, Comparison, against_base_rate, plain_numbers, with_error
from bayesnb.comparison.scores import HeldOut, values_by_row
from bayesnb.counting import Membership
from bayesnb.data.costs import read_costs
from bayesnb.data.inputs import as_table
from bayesnb.data.labels import Conventions, Labelled, require_comparable
from bayesnb.data.weights import Weighting
from bayesnb.encoding.order import places
from bayesnb.errors import InputError, announce, listed
from bayesnb.estimators.base import Classifier

MODEL = "model"


@dataclass(frozen=True, repr=False)
class Evaluation(Comparison):
    """A `Comparison` of the model with the base rate of these rows.

    `confusion` has a row for each true class and a column for each prediction. `by_class` has each class's precision
    and recall, with intervals that hold `prob`.
    """

    confusion: pd.DataFrame
    by_class: pd.DataFrame
    prob: float

    @property
    def scores(self) -> pd.Series:
        """The model's row of `table`."""
        return self.table.loc[MODEL]

    @property
    def title(self) -> str:
        return f"{self.observations.sum():,.0f} labelled rows, ± one standard error"

    def _tables(self) -> dict[str, pd.DataFrame]:
        return super()._tables() | {
            "The confusion matrix": self.confusion.round(1),
            f"Each class, with {100 * self.prob:g}% intervals": formatted_classes(self.by_class),
        }

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in super().to_dict().items() if key != "folds"} | {
            "confusion": {str(label): plain_numbers(row) for label, row in self.confusion.iterrows()},
            "classes": {str(label): plain_numbers(row) for label, row in self.by_class.iterrows()},
        }


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    weights: Weighting | None = None,
    costs: Any = None,
    prob: float = DEFAULT_PROB,
) -> Evaluation:
    """Score a fitted classifier on labelled rows that it was not fitted on.

    With `costs`, as for `predict`, the confusion matrix and the accuracies are those of the cheapest decisions, and the
    table has their mean `cost`. Rows whose label is missing, or unknown to the model, are left out with a notice.
    """
    require_probabilities("model", model)
    is_ours = isinstance(model, Classifier)
    table = model._read(X)[1] if is_ours else as_table(X)
    proba = np.asarray(model.predict_proba(table if is_ours else X), float)
    classes = list(model._state.predictor.classes) if is_ours else model.classes_.tolist()
    rows = Labelled.of(table, y, sample_weight, Conventions(weights), keep_weightless=True)
    kept, membership = _scorable(rows, classes)
    tested = Part(kept, membership.copies[kept])
    held_out = HeldOut.of(membership, tested, np.zeros(len(kept), np.intp), None)
    shares = np.bincount(held_out.outcome, held_out.weight, len(classes)) / held_out.weight.sum()
    predictions = {BASE_RATE: np.tile(shares, (len(kept), 1)), MODEL: proba[kept]}
    given = None if costs is None else read_costs(costs, classes, table.index).of_rows(kept)
    further = [] if given is None else [action for action in given.actions if action not in classes]
    values = {}
    for name, own in predictions.items():
        chosen = own.argmax(axis=1) if given is None else given.expected(own).argmin(axis=1)
        predicted = chosen if given is None else places(given.actions, [*classes, *further])[chosen]
        values[name] = values_by_row(log(own), held_out, predicted)
        if given is not None:
            values[name]["cost"] = given.values[np.arange(len(kept)) % len(given.values), held_out.outcome, chosen]
    scored = Scored(values, held_out)
    scores = scored.rows()
    notes = [*infinite_losses(scores), f"The model {against_base_rate(scores[MODEL])}."]
    if given is not None:
        ours, base = (with_error(scores[name]["cost"], scores[name]["cost_se"]) for name in (MODEL, BASE_RATE))
        notes.append(f"Its decisions cost {ours} a row, and those of the base rate {base}.")
    decisions = Decisions(classes, held_out.outcome, predicted, held_out.weight, held_out.observations, further)
    return Evaluation(
        table=pd.DataFrame(scores).T.rename_axis("method"),
        differences=scored.differences(),
        predictions=predictions,
        outcome=held_out.outcome,
        classes=model.classes_,
        weight=held_out.weight,
        observations=held_out.observations,
        n_folds=1,
        notes=notes,
        confusion=decisions.matrix(),
        by_class=decisions.by_class(prob),
        prob=prob,
    )


def _scorable(rows: Labelled, classes: list[Any]) -> tuple[np.ndarray, Membership]:
    """The rows that have one of the model's labels, and every row's place among those."""
    rows.require_labels()
    require_comparable(classes, rows.labels.classes)
    outcome, lines = rows.outcome_among(classes), list(rows.assumed)
    membership = Membership(outcome, rows.table.weight, len(classes), rows.table.is_sampled)
    if unknown := [label for label in rows.labels.classes if label not in classes]:
        problem = f"y has {listed(unknown, 4)}, which the model never saw. It knows {listed(classes)}."
        if (outcome < 0).all():
            raise InputError(f"{problem} Code the labels as in training.")
        lines.append(f"{problem} Left out those {((outcome < 0) & (rows.labels.outcome >= 0)).sum():,} rows.")
    announce(lines, int(np.count_nonzero((rows.labels.outcome < 0) & (membership.copies > 0))))
    return np.flatnonzero(outcome >= 0), membership
