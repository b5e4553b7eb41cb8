"""One parameter under the prior, the posterior and the two point estimates."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from bayesnb.analysis.intervals import affordable_draws
from bayesnb.analysis.variables import ParameterSource, Selection, class_variable, prior_draws, require_among
from bayesnb.backend.arrays import Array
from bayesnb.conjugate.factor import NoModeError
from bayesnb.conjugate.rules import MAP, MLE, PointRule
from bayesnb.data.schema import Schema
from bayesnb.encoding.source import Column
from bayesnb.errors import InputError, UnavailableError
from bayesnb.families.part import Variable, scales_of
from bayesnb.inference.fit import Fit
from bayesnb.inference.point import estimate_factor
from bayesnb.inference.predictor import PRIOR_TERM
from bayesnb.model.tally import CLASS

_PRIOR_DRAWS = 20_000


class Belief(NamedTuple):
    """The last axis of each array is the class, and has length 1 for a parameter that the classes share."""

    name: str
    level: Sequence[Hashable]  # the level, unless there is none or it is the column itself
    shared: bool
    posterior: Array
    prior: Array | None  # None if it is improper
    points: dict[str, Array]  # those of "MLE" and "MAP" that exist


def belief_about(fit: Fit, schema: Schema, column: Column | None, parameter: str | None, level: Any) -> Belief:
    """Without a column, about the class probabilities. A level of `...` is the last one."""
    joint = fit.joint
    term: Column
    if column is None or column == PRIOR_TERM:
        if CLASS not in joint.factors:
            raise InputError("class_prior= fixed the class probabilities, so they have no posterior. Name a column.")
        name, term = CLASS, PRIOR_TERM
    else:
        ((name, (term,)),) = Selection.of(fit, schema, [column]).blocks.items()

    def variables(source: ParameterSource) -> dict[str, Variable]:
        if name == CLASS:
            found = [class_variable(joint, source), *scales_of(PRIOR_TERM, source(name))]
        else:
            found = list(joint.likelihoods[name].variables(source(name)))
        return {variable.name: variable for variable in found if variable.column == term}

    size = joint.dimension(name)
    posterior = variables(lambda name: fit.draws(name, affordable_draws(size, fit.n_draws)))
    if not posterior:
        raise InputError(f"Column {column!r} carries no evidence, and so has no parameters. Choose another.")
    chosen = posterior[
        require_among("parameter", next(iter(posterior)) if parameter is None else parameter, list(posterior))
    ]
    if chosen.levels is None and level is not ...:
        raise InputError(f"The {chosen.name} of {column!r} has no levels, so leave out level={level!r}.")
    if chosen.levels is not None and level is ...:
        # Counts that share a table are its levels.
        level = column if term != column and column in chosen.levels else chosen.levels[-1]
    place = () if chosen.levels is None else (chosen.levels.index(require_among("level", level, chosen.levels)),)

    def by_class(variable: Variable) -> Array:
        values = variable.values[..., *place]
        return values[..., None] if variable.shared else values

    prior, points = None, {}
    with suppress(UnavailableError):
        count = affordable_draws(size, _PRIOR_DRAWS)
        prior = by_class(variables(lambda name: prior_draws(fit, name, count))[chosen.name])
    # The closed forms know nothing of unlabelled rows or groups, so they would be another model's estimates.
    for rule in () if fit.used_unlabelled or joint.groups else (MLE, MAP):
        with suppress(NoModeError):
            found = variables(point_estimate(fit, rule))
            if chosen.name in found:
                points[rule.name.upper()] = by_class(found[chosen.name])
    return Belief(
        chosen.name, [level] if place and level != column else [], chosen.shared, by_class(chosen), prior, points
    )


def point_estimate(fit: Fit, rule: PointRule) -> ParameterSource:
    """Under this fit's own priors."""
    return lambda name: {
        key: np.asarray(value)
        for factor in fit.joint.factors_of(name)
        for key, value in estimate_factor(factor, rule).items()
    }
