"""Held-out probabilities with their labels, as the plots that judge them take them."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bayesnb.analysis.outcomes import outcome_index
from bayesnb.backend.arrays import Array
from bayesnb.data.inputs import as_table
from bayesnb.data.labels import Conventions, Labelled
from bayesnb.data.weights import Weighting
from bayesnb.errors import InputError, warn
from bayesnb.plots.protocols import Comparison


class HeldOut(NamedTuple):
    named: Mapping[Any, Array]
    outcome: Array
    classes: Sequence[Hashable]
    weight: Array
    observations: Array

    def outcome_index(self, outcome: Hashable) -> int:
        return outcome_index(outcome, self.classes, np.bincount(self.outcome, self.weight, len(self.classes)))


def held_out(predictions: Any, y: Any, sample_weight: Any, weights: Weighting | None) -> HeldOut:
    if isinstance(predictions, Comparison):
        named, classes = dict(predictions.predictions.items()), predictions.classes.tolist()
        return HeldOut(named, predictions.outcome, classes, predictions.weight, predictions.observations)
    given = predictions if isinstance(predictions, Mapping) else {"model": predictions}
    named = {name: np.atleast_1d(np.asarray(proba, dtype=float)) for name, proba in given.items()}
    shortest = min(named.values(), key=len, default=np.zeros((0, 0)))
    rows = Labelled.of(
        as_table(shortest.reshape(len(shortest), -1)[:, :1]),
        y,
        sample_weight,
        Conventions(weights),
        keep_weightless=True,
    )
    (classes, outcome, _), weight = rows.labels, rows.membership().copies
    if rows.assumed:
        warn("\n".join(rows.assumed))
    for name, proba in named.items():
        if not ((proba >= 0) & (proba <= 1 + 1e-9)).all():
            raise InputError(f"The probabilities of {name!r} do not all lie from 0 to 1. Pass those of predict_proba.")
        if proba.shape != (len(outcome), len(classes)):
            raise InputError(
                f"The probabilities of {name!r} have shape {proba.shape}, but y has {len(outcome):,} rows of "
                f"{len(classes)} classes. Give a column for each class in y, in sorted order."
            )
    kept = outcome >= 0
    observations = np.ones(kept.sum()) if rows.table.is_sampled else weight[kept]
    return HeldOut(
        {name: proba[kept] for name, proba in named.items()}, outcome[kept], classes, weight[kept], observations
    )
