"""A fit at a glance, for a notebook."""

import html

import numpy as np
import pandas as pd

from bayesnb.analysis.intervals import DEFAULT_PROB, bounds_of
from bayesnb.analysis.names import flat_index
from bayesnb.analysis.ranking import rank
from bayesnb.analysis.summary import column_notes, family_names
from bayesnb.analysis.variables import Selection, class_variable
from bayesnb.data.schema import Schema
from bayesnb.inference.fit import Fit
from bayesnb.model.tally import CLASS

_MOST_ROWS = 20
# A notebook shows this after every fit, so it makes do with few draws, and passes over larger blocks.
_DRAWS, _MOST_PARAMETERS = 40, 20_000
_METHODS = {
    "mle": "maximum likelihood",
    "map": "the posterior's mode",
    "exact": "the exact posterior",
    "nuts": "NUTS",
    "svi": "variational inference",
    "draws": "the draws that it was given",
}


def overview_html(fit: Fit, schema: Schema) -> str:
    n_rows = _sizes(fit).sum()
    kind = "labelled rows, and unlabelled ones" if fit.used_unlabelled else "rows"
    rows = f"{n_rows:,.10g} {'effective ' * fit.joint.tally.is_sampled}{kind}"
    rows += f" in {len(fit.joint.groups.labels):,} groups" if fit.joint.groups else ""
    parts = [
        f"<p><strong>Naive Bayes</strong> by {_METHODS[fit.method]}, on {rows}.{html.escape(_verdict(fit))}</p>",
        _table(_classes(fit), "classes"),
        _table(_columns(fit, schema), "columns, which summary() lists"),
    ]
    # The classes keep Jupyter from reading a name such as $x$ as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _sizes(fit: Fit) -> np.ndarray:
    tally = fit.joint.tally
    return (tally.class_counts * tally.scale).round(1)


def _verdict(fit: Fit) -> str:
    if fit.verdict and (problems := fit.verdict.problems()):
        return f" It has not converged: {'; '.join(problems)}."
    if fit.run is None:
        return ""
    found = fit.run.diagnostics
    return f" It converged: R-hat ≤ {found.r_hat:.3f}, bulk ESS ≥ {found.ess:,.0f}, no divergences."


def _classes(fit: Fit) -> pd.DataFrame:
    table = pd.DataFrame({"rows": [f"{n:,.10g}" for n in _sizes(fit)]}, flat_index(fit.classes, "class"))
    has_interval = fit.has_posterior and CLASS in fit.joint.factors
    shares = class_variable(fit.joint, fit.draws).values
    lower, median, upper = bounds_of(np.atleast_2d(shares), DEFAULT_PROB).T
    table["probability"] = [f"{share:.3f}" for share in median]
    if has_interval:
        table[f"{DEFAULT_PROB:.0%} interval"] = [f"{a:.3f} to {b:.3f}" for a, b in zip(lower, upper, strict=True)]
    return table


def _columns(fit: Fit, schema: Schema) -> pd.DataFrame:
    """The most informative first."""
    joint, selection = fit.joint, Selection.of(fit, schema, None)
    quick = [
        name
        for name in selection.blocks
        if not joint.likelihoods[name].family.bag_of_words and joint.dimension(name) <= _MOST_PARAMETERS
    ]
    draws = min(_DRAWS, fit.n_draws) if fit.has_posterior else None
    information = rank(fit, draws=draws, blocks=quick)["information"].to_dict()
    families, notes = family_names(fit, schema), selection.too_large | column_notes(fit, schema)
    columns = list(dict.fromkeys([*information, *families]))
    table = {
        "family": [families[column] for column in columns],
        "information (nats)": [f"{information[column]:.3f}" if column in information else "" for column in columns],
        "note": [notes.get(column, "") for column in columns],
    }
    return pd.DataFrame(table, flat_index(columns, "column")).drop(columns=[] if notes else ["note"])


def _table(table: pd.DataFrame, rest: str) -> str:
    more = f"<p>… and {len(table) - _MOST_ROWS:,} more {rest}.</p>" if len(table) > _MOST_ROWS else ""
    return table.head(_MOST_ROWS).reset_index().to_html(index=False, border=0) + more
