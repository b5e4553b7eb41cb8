"""A config's `query`: one new case, worked through factor by factor as a textbook would."""

import numpy as np
import pandas as pd

import bayesnb as nb
from bayesnb.config.study import Study
from bayesnb.data.inputs import as_table
from bayesnb.errors import InputError

# NUTS estimates the same numbers as "exact".
_METHODS = ("mle", "map", "exact")


def work_through(study: Study) -> dict[str, pd.DataFrame]:
    """For each method, a table (step, class): the prior, each column's factor, their product, and its share."""
    query = study.config.query
    if absent := [column for column in query if column not in study.X.columns]:
        raise InputError(f"query names {absent[0]!r}, which is not among the features. Leave it out.")
    # A gap drops out, so a row with one cell scores the prior times that cell's factor.
    rows = pd.DataFrame([{}, *({column: value} for column, value in query.items()), query], columns=study.X.columns)
    steps = ["P(class)", *(f"P({column} = {value} | class)" for column, value in query.items()), "product"]
    tables = {}
    for method in _METHODS:
        model = nb.NaiveBayes(method, **study.options).fit(study.X, study.y, study.weight)
        scores = model.predict_joint_log_proba(as_table(rows))
        scores[1:-1] -= scores[0]
        values = np.vstack([np.exp(scores), model.predict_proba(rows[-1:].set_axis(["query"]))])
        tables[method] = pd.DataFrame(values, [*steps, "P(class | case)"], model.classes_)
    return tables
