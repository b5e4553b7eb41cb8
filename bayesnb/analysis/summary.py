"""What a fit learned, as one table."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from bayesnb.analysis.intervals import DEFAULT_PROB, affordable_draws, bounds_of, quantile_levels
from bayesnb.analysis.names import MISSING
from bayesnb.analysis.variables import Selection, class_variable
from bayesnb.conjugate.dirichlet import Dirichlet
from bayesnb.conjugate.gamma import Gamma
from bayesnb.conjugate.normal_gamma import NormalGamma
from bayesnb.data.guess import DROP
from bayesnb.data.schema import Schema
from bayesnb.encoding.source import Column
from bayesnb.families.part import Variable
from bayesnb.inference.fit import Fit
from bayesnb.inference.predictor import PRIOR_TERM
from bayesnb.model.tally import CLASS
from bayesnb.pooling.variation import Variation

_KEYS = ["column", "parameter", "level", "outcome"]


def variable_table(variables: Iterable[Variable], classes: Sequence[Hashable], prob: float | None) -> pd.DataFrame:
    """A row for each number in variables whose first axis is the draws.

    `estimate` is the median. With a `prob` there are `lower` and `upper` too. A key that does not apply is "".
    """
    keys: list[tuple[Hashable, ...]] = []
    bounds = [np.empty((0, 3))]
    for variable in variables:
        levels = [""] if variable.levels is None else [MISSING if level is None else level for level in variable.levels]
        outcomes = [""] if variable.shared else classes
        keys += product([variable.column], [variable.name], levels, outcomes)
        # The classes go side by side, since it is their differences that a reader looks for.
        values = variable.values.reshape(len(variable.values), len(outcomes), len(levels)).swapaxes(1, 2)
        bounds.append(bounds_of(values, prob or DEFAULT_PROB).reshape(-1, 3))
    lower, median, upper = np.concatenate(bounds).T
    table = pd.DataFrame(keys, columns=_KEYS, dtype=object).assign(estimate=median)
    return table if prob is None else table.assign(lower=lower, upper=upper)


def interval_prob(fit: Fit, prob: float | None) -> float | None:
    """None for a point estimate, unless an interval was asked for, which it refuses."""
    if prob is None:
        return DEFAULT_PROB if fit.has_posterior else None
    quantile_levels(prob)
    _ = fit.n_draws
    return prob


def column_notes(fit: Fit, schema: Schema) -> dict[Column, str]:
    """Why a column was left out or converted, and whatever its family has to say of it."""
    notes = {column: "left out, as features= asked" for column, family in schema.families.items() if family == DROP}
    for column, (family, reason) in schema.remarks.items():
        notes[column] = f"{'left out' if family == DROP else f'read as {family}'}: {reason}"
    groups = fit.joint.groups
    for block in fit.joint.likelihoods.values():
        shared = dict.fromkeys(block.encoder.terms if groups and not block.family.pools else (), "shared by all groups")
        for column, note in (*block.encoder.notes().items(), *shared.items()):
            note = note.replace("constant in training", "constant within each group") if groups else note
            notes[column] = f"{notes[column]}; {note}" if column in notes else note
    if schema.pool_by is not None:
        notes[schema.pool_by] = f"names the {f'{len(groups.labels):,} ' if groups else ''}groups"
    return notes


def family_names(fit: Fit, schema: Schema) -> dict[Column, str]:
    """Of each term, and each column that was left out."""
    names = {term: block.family.name for block in fit.joint.likelihoods.values() for term in block.encoder.terms}
    names |= {column: DROP for column, family in schema.families.items() if family == DROP}
    return names | ({} if schema.pool_by is None else {schema.pool_by: "groups"})


def prior_names(fit: Fit, selection: Selection) -> dict[tuple[Column, str], str]:
    """For the first parameter of each part, its prior as it was resolved."""
    joint = fit.joint
    names: dict[tuple[Column, str], str] = {}
    if CLASS in joint.factors:
        names[PRIOR_TERM, "prob"] = _in_words(joint.class_prior)
        names |= _scale_priors(joint.variation.get(CLASS), PRIOR_TERM)
    for name, terms in selection.blocks.items():
        for part in joint.likelihoods[name].parts:
            if part.column in terms:
                names[part.column, part.prefix + part.names[0]] = _in_words(part.factor.prior)
                names |= _scale_priors(joint.variation.get(name), part.column, part.index, part.prefix)
    return names


def _scale_priors(variation: Variation | None, column: Column, index: int = 0, prefix: str = "") -> dict[Any, str]:
    scales = {} if variation is None else variation.scales
    return {(column, prefix + name): f"Exponential(mean={mean[0, index]:.4g})" for name, mean in scales.items()}


def _in_words(prior: Any) -> str:
    """A number that differs between classes or levels is given as a range."""
    if not isinstance(prior, Dirichlet | NormalGamma | Gamma):
        return "as stated"
    numbers = {name: value for name, value in prior._asdict().items() if name != "tables"}
    ranges = {name: dict.fromkeys([f"{np.min(x):.4g}", f"{np.max(x):.4g}"]) for name, x in numbers.items()}
    return f"{type(prior).__name__}({', '.join(f'{name}={" to ".join(ends)}' for name, ends in ranges.items())})"


def summarise(fit: Fit, schema: Schema, columns: Any = None, prob: float | None = None) -> pd.DataFrame:
    joint, prob, selection = fit.joint, interval_prob(fit, prob), Selection.of(fit, schema, columns)
    variables = selection.variables(
        joint, lambda name: fit.draws(name, affordable_draws(joint.dimension(name), fit.n_values))
    )
    notes, families = column_notes(fit, schema), family_names(fit, schema)
    if CLASS not in joint.factors:
        fixed = class_variable(joint, fit.draws)
        variables.insert(0, fixed._replace(values=fixed.values[None]))
        notes[PRIOR_TERM] = "fixed by class_prior="
    for column, size in selection.too_large.items():
        hint = f"{size}: see ranking(), or summary(columns=[{column!r}])"
        notes[column] = f"{notes[column]}; {hint}" if column in notes else hint
    table = variable_table(variables, joint.classes, prob)
    shown = {variable.column for variable in variables}
    if columns is None and (others := [(column, "", "", "") for column in families if column not in shown]):
        table = pd.concat([table, pd.DataFrame(others, columns=_KEYS, dtype=object)], ignore_index=True)
    table.insert(1, "family", [families.get(column, "") for column in table["column"]])
    if fit.method != "mle":
        priors = prior_names(fit, selection)
        table["prior"] = [priors.pop(key, "") for key in zip(table["column"], table["parameter"], strict=True)]
    is_first = ~table["column"].duplicated()
    return table.assign(note=np.where(is_first, [notes.get(column, "") for column in table["column"]], ""))
