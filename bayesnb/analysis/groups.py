"""The groups' own parameters, as users read them."""

from collections.abc import Hashable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesnb.analysis.intervals import DEFAULT_DRAWS, bounds_of
from bayesnb.analysis.variables import ParameterSource, Selection, require_among
from bayesnb.backend.arrays import Array
from bayesnb.backend.randomness import Randomness
from bayesnb.conjugate.factor import Parameters
from bayesnb.data.schema import Schema
from bayesnb.encoding.source import Column
from bayesnb.errors import InputError, UnavailableError, warn
from bayesnb.families.part import Variable
from bayesnb.inference.fit import Fit
from bayesnb.inference.pooled import Pooled
from bayesnb.inference.predictor import PRIOR_TERM
from bayesnb.limits import check_array_size
from bayesnb.model.joint import Joint
from bayesnb.model.tally import CLASS
from bayesnb.pooling.variation import NEW

# Past this many values, the groups' parameters are exported only for columns that are named.
_EXPORTED = 2**25


def varying(joint: Joint, name: str, parameters: Parameters) -> list[Variable]:
    """Of a block's variables, the one for each part in which groups differ."""
    if name == CLASS:
        return [Variable(PRIOR_TERM, "prob", np.exp(joint.log_shares({CLASS: parameters})))]
    return [next(part.variables(parameters)) for part in joint.likelihoods[name].parts]


def group_variables(fit: Pooled, selection: Selection, *, is_chosen: bool) -> list[Variable]:
    """Each with the axes (draw, group, class, ...)."""
    column, labels = fit.groups.column, fit.groups.labels
    wanted = {CLASS: {PRIOR_TERM}} | selection.blocks
    names = [name for name in wanted if name in fit.joint.variation]
    if not is_chosen and fit.n_draws * sum(fit.groups.statistics[name].n.size for name in names) > _EXPORTED:
        warn("The export has only the class probabilities of each group. To add a column's, name it in columns=.")
        names = [name for name in names if name == CLASS]
    found = []
    for name in names:
        by_group = []
        for index in range(len(labels)):
            own = varying(fit.joint, name, fit.member(index).draws(name))
            by_group.append([variable for variable in own if variable.column in wanted[name]])
            size = sum(variable.values.size for variable in by_group[0])
            check_array_size("The groups' draws", "Name fewer columns=.", groups=len(labels), values=size)
        for same in zip(*by_group, strict=True):
            stem, _, last = same[0].name.rpartition("_")
            values = np.stack([variable.values for variable in same], axis=1)
            found.append(
                same[0]._replace(name=f"{stem}_group_{last}".lstrip("_"), values=values, groups=(column, labels))
            )
    return found


def in_groups(
    fit: Fit, source: ParameterSource, count: int, groups: Array, *, prior_seed: int | None = None
) -> ParameterSource:
    """The `count` draws of a source for each of these groups, end to end. A block that is shared has them once.

    With a `prior_seed` the source is a prior's, under which every group is new.
    """
    if not isinstance(fit, Pooled):
        return source

    @cache
    def draws(name: str) -> Parameters:
        if name not in fit.joint.variation:
            return source(name)
        statistics = fit.groups.statistics[name]
        shape = {"groups": len(groups), "draws": count, "parameters": statistics.n[0].size}
        check_array_size("The groups' draws", "Pass the rows of fewer groups, or fewer columns.", **shape)
        if prior_seed is None:
            drawn = [fit.member(int(group)).draws(name, count) for group in groups]
        else:
            new = partial(fit.joint.variation[name].draw_group, source(name), statistics, NEW)
            drawn = [new(Randomness([prior_seed, place, *name.encode()])) for place in range(len(groups))]
        return {key: np.concatenate([own[key] for own in drawn]) for key in drawn[0]}

    return draws


class Shrinkage(NamedTuple):
    parameter: str
    level: Sequence[Hashable]  # empty if it has none
    # For each group: its `rows`, the estimate from those `alone`, and the `pooled` one with its `lower` and `upper`.
    table: pd.DataFrame
    typical: float


def shrinkage(fit: Fit, schema: Schema, column: Column | None, outcome: int, level: Any, prob: float) -> Shrinkage:
    """Of one class's probability, or of its first parameter in a column. A level of `...` is the last one."""
    if not isinstance(fit, Pooled):
        raise UnavailableError("This model has no groups. Fit it with pool_by= and the column that names them.")
    wanted = {CLASS: {PRIOR_TERM}} if column is None else Selection.of(fit, schema, [column]).blocks
    ((name, (term,)),) = wanted.items()
    if name not in fit.joint.variation:
        raise InputError(
            f"Column {column!r} is shared by all groups. summary() lists the columns that have a group_sd."
        )

    def variable(parameters: Parameters) -> Variable:
        own = [one for one in varying(fit.joint, name, parameters) if one.column == term]
        if not own:
            raise InputError(f"Column {column!r} carries no evidence, and so has no parameters. Choose another.")
        return own[-1]

    typical = variable(fit.draws(name, DEFAULT_DRAWS))
    if typical.levels is None and level is not ...:
        raise InputError(f"The {typical.name} of {column!r} has no levels, so leave out level={level!r}.")
    levels = list(typical.levels or ())
    places = [levels.index(levels[-1] if level is ... else require_among("level", level, levels))] if levels else []
    at: Any = (outcome, *places)
    statistics, rows = fit.groups.statistics[name], []
    for index in range(len(fit.groups.labels)):
        own = type(statistics)(*(x[index] if isinstance(x, np.ndarray) else x for x in statistics))
        alone = variable(own.mle()).values[at] if name == CLASS or own.n[outcome].any() else np.nan
        drawn = variable(fit.member(index).draws(name, DEFAULT_DRAWS)).values.T[at[::-1]]
        rows.append([fit.groups.sizes[index], alone, *bounds_of(drawn, prob)])
    table = pd.DataFrame(rows, pd.Index(fit.groups.labels, object, name=fit.groups.column, tupleize_cols=False))
    table.columns = ["rows", "alone", "lower", "pooled", "upper"]
    centre = float(np.median(typical.values.T[at[::-1]]))
    return Shrinkage(typical.name, [levels[place] for place in places], table, centre)
