"""A fit's parameters as users read them, chosen by the names of their columns."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from bayesnb.backend.randomness import Randomness
from bayesnb.conjugate.factor import Parameters
from bayesnb.data.schema import Schema
from bayesnb.encoding.source import Column
from bayesnb.errors import InputError, UnavailableError, listed
from bayesnb.families.part import Variable, scales_of
from bayesnb.inference.fit import Fit
from bayesnb.inference.predictor import PRIOR_TERM
from bayesnb.limits import check_array_size
from bayesnb.model.joint import Joint
from bayesnb.model.tally import CLASS

# Unless asked for by name, larger tables and wider blocks are left out of a summary or an export.
MAX_LEVELS, MAX_COLUMNS = 50, 500

# From the name of a block, or `CLASS`, to its parameters.
type ParameterSource = Callable[[str], Parameters]


class Selection(NamedTuple):
    """The columns to report on. Counts that share one table go by the name of their term."""

    blocks: dict[str, set[Column]]
    order: dict[Column, int]
    # What was left out for its size, and that size in words.
    too_large: dict[Column, str]

    @classmethod
    def of(cls, fit: Fit, schema: Schema, columns: Any) -> Self:
        order = {column: place for place, column in enumerate(schema.columns)}
        if columns is None:
            blocks, too_large = _within_limits(fit)
            return cls(blocks, order, too_large)
        blocks = {}
        for column in as_columns(columns, schema):
            name, term = locate(fit.joint, schema, column)
            blocks.setdefault(name, set()).add(term)
        return cls(blocks, order, {})

    def variables(self, joint: Joint, parameters: ParameterSource) -> list[Variable]:
        """The class probabilities if they were learned, and then the columns in the user's order."""
        found = [
            variable
            for name, terms in self.blocks.items()
            for variable in joint.likelihoods[name].variables(parameters(name))
            if variable.column in terms
        ]
        found.sort(key=lambda variable: self.order.get(variable.column, len(self.order)))
        if CLASS not in joint.factors:
            return found
        return [class_variable(joint, parameters), *scales_of(PRIOR_TERM, parameters(CLASS)), *found]


def class_variable(joint: Joint, parameters: ParameterSource) -> Variable:
    learned = {CLASS: parameters(CLASS)} if CLASS in joint.factors else {}
    return Variable(PRIOR_TERM, "prob", np.exp(joint.log_shares(learned)))


def as_columns(columns: Any, schema: Schema) -> list[Column]:
    """One name may stand without a list around it."""
    is_one = isinstance(columns, str) or (isinstance(columns, tuple) and columns in schema.families)
    return list(columns) if isinstance(columns, Iterable) and not is_one else [columns]


def locate(joint: Joint, schema: Schema, column: Column) -> tuple[str, Column]:
    """The block that models a column, and the name under which the block reports on it."""
    for name, block in joint.likelihoods.items():
        if column in block.encoder.terms:
            return name, column
    for name, block in joint.likelihoods.items():
        if column in block.encoder.columns:
            return name, block.encoder.terms[0]
    if column is not None and column == schema.pool_by:
        raise InputError(f"Column {column!r} names the groups, and has no parameters. See plots.shrinkage for those.")
    if isinstance(column, Hashable) and column in schema.families:
        raise InputError(f"Column {column!r} was left out of the model. To use it, give it a family in features=.")
    terms = [term for block in joint.likelihoods.values() for term in block.encoder.terms]
    raise InputError(f"The model has no column {column!r}. Choose from {listed(terms)}.")


def require_among[Choice](what: str, given: Choice, choices: Sequence[Hashable]) -> Choice:
    if given not in choices:
        raise InputError(f"There is no {what} {given!r} here. Choose from {listed(choices)}.")
    return given


def _within_limits(fit: Fit) -> tuple[dict[str, set[Column]], dict[Column, str]]:
    blocks: dict[str, set[Column]] = {}
    too_large: dict[Column, str] = {}
    for name, block in fit.joint.likelihoods.items():
        if len(block.encoder.terms) > MAX_COLUMNS:
            too_large |= dict.fromkeys(
                block.encoder.terms, f"one of {len(block.encoder.terms):,} {block.family.name} columns"
            )
            continue
        for variable in block.variables(one_value(fit, name)):
            if variable.levels is not None and len(variable.levels) > MAX_LEVELS:
                unit = "words" if block.family.bag_of_words else "levels"
                too_large[variable.column] = f"{len(variable.levels):,} {unit}"
            else:
                blocks.setdefault(name, set()).add(variable.column)
    return {name: kept for name, terms in blocks.items() if (kept := terms - too_large.keys())}, too_large


def one_value(fit: Fit, name: str) -> Parameters:
    """The point estimate or any one draw, which shows what variables a block has."""
    return {key: value[0] for key, value in next(fit.draw_batches(name, 1)).items()}


def prior_draws(fit: Fit, name: str, count: int, seed: int | None = None) -> Parameters:
    """Draws (draw, class, ...) from the prior of a block, or of `CLASS`."""
    joint, described = fit.joint, fit.joint.describe(name)
    check_array_size(f"Prior draws of {described}", "Lower draws=.", draws=count, parameters=joint.dimension(name))
    # The name keeps the blocks' streams apart, from each other and from the posterior's.
    randomness = Randomness([fit.sampler.seed if seed is None else seed, *b"prior ", *name.encode()])
    try:
        draws = [factor.prior.draw(randomness, (count,)) for factor in joint.factors_of(name)]
    except NotImplementedError:
        raise UnavailableError(
            f"The prior of {described} cannot be drawn from, as happens when it is improper. Give it a proper one."
        ) from None
    return {key: value for drawn in draws for key, value in drawn.items()}
