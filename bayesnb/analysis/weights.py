"""What the calibrated model learned, as one table."""

import numpy as np
import pandas as pd

from bayesnb.analysis.intervals import DEFAULT_DRAWS, bounds_of
from bayesnb.analysis.summary import column_notes
from bayesnb.calibration.predictor import Calibrated
from bayesnb.data.schema import Schema

_NO_EVIDENCE = "adds nothing that the rows can confirm"


def summarise_weights(fit: Calibrated, schema: Schema, prob: float) -> pd.DataFrame:
    """Single columns in the user's order, then pairs from the heaviest, then the columns without any weight."""
    terms, weight, notes = fit.layout.terms, fit.point["weight"], column_notes(fit.tables, schema)
    # The normal approximation around a mode reaches below zero, where no weight can lie.
    lower, _, upper = bounds_of(fit.draws(DEFAULT_DRAWS)["weight"], prob).clip(min=0).T
    order = {column: place for place, column in enumerate(schema.columns)}

    def rank(index: int) -> tuple[int, int, float]:
        columns = terms[index].columns
        return len(columns), order.get(columns[0], -1) if len(columns) == 1 else 0, -weight[index]

    rows = [
        (terms[i].name, terms[i].view, weight[i], lower[i], upper[i], notes.pop(terms[i].name, ""))
        for i in sorted(range(len(terms)), key=rank)
    ]
    notes |= {copy: f"a copy of {original!r}" for copy, original in fit.copies.items()}
    used = {column for term in terms for column in (term.reading.key if term.reading.whole else term.columns)}
    idle = [column for column in schema.columns if column not in used]
    rows += [(column, "", 0.0, np.nan, np.nan, notes.get(column, _NO_EVIDENCE)) for column in idle]
    return pd.DataFrame(rows, columns=["term", "view", "weight", "lower", "upper", "note"])
