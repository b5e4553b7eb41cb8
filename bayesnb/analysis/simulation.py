"""Rows made up by the model, from its posterior or its prior."""

from functools import partial

import numpy as np
import pandas as pd

from bayesnb.analysis.groups import in_groups
from bayesnb.analysis.intervals import DEFAULT_DRAWS, affordable_draws
from bayesnb.analysis.names import flat_index
from bayesnb.analysis.variables import ParameterSource, class_variable, prior_draws
from bayesnb.backend.arrays import Array
from bayesnb.data.schema import Schema
from bayesnb.encoding.order import as_objects
from bayesnb.encoding.source import Column
from bayesnb.families.base import Likelihood
from bayesnb.families.variates import draw_levels
from bayesnb.inference.fit import Fit
from bayesnb.limits import check_array_size
from bayesnb.model.joint import Joint
from bayesnb.priors.options import check_whole
from bayesnb.scoring.base import fold_draws


def share_draws(joint: Joint, parameters: ParameterSource, count: int) -> Array:
    """The class probabilities (draw, class), learned or fixed."""
    return np.broadcast_to(class_variable(joint, parameters).values, (count, len(joint.classes)))


def simulate_columns(
    block: Likelihood, rng: np.random.Generator, draws: dict[str, Array], draw: Array, outcome: Array
) -> dict[Column, Array]:
    """Cells of the given classes, each under the given one of the draws, which wrap around as `in_groups` needs."""
    draw = draw % len(next(iter(draws.values())))
    return block.simulate(rng, fold_draws(draws), draw * len(block.context.classes) + outcome)


def simulate(fit: Fit, schema: Schema, n_rows: int, seed: int, *, prior: bool) -> tuple[pd.DataFrame, Array]:
    """Rows and the indices of their classes. They come from many draws, and so carry the parameters' uncertainty."""
    check_whole("n", n_rows, 1)
    check_array_size("The simulated rows", "Ask for fewer rows.", rows=n_rows, columns=len(schema.columns))
    joint, rng = fit.joint, np.random.default_rng(seed)
    count = affordable_draws(sum(map(joint.dimension, joint.likelihoods)), DEFAULT_DRAWS, least=1)
    parameters: ParameterSource
    if prior:
        parameters = partial(prior_draws, fit, count=count, seed=seed)
    else:
        count = min(count, fit.n_values)
        parameters = partial(fit.draws, count=count)
    draw, cells = rng.integers(count, size=n_rows), dict[Column, Array]()
    if groups := joint.groups:
        group = rng.choice(len(groups.labels), n_rows, p=groups.shares)
        cells[groups.column], (present, place) = as_objects(groups.labels)[group], np.unique(group, return_inverse=True)
        parameters = in_groups(fit, parameters, count, present, prior_seed=seed if prior else None)
        draw, count = draw + count * place, count * len(present)
    outcome = draw_levels(rng, share_draws(joint, parameters, count), draw)
    for name, block in joint.likelihoods.items():
        cells |= simulate_columns(block, rng, parameters(name), draw, outcome)
    # Columns without names are matched by position, so one that was left out keeps its place, empty.
    columns = [column for column in schema.columns if column in cells or not schema.named]
    frame = pd.DataFrame(dict(enumerate(cells.get(column, np.nan) for column in columns)), pd.RangeIndex(n_rows))
    return frame.infer_objects().set_axis(flat_index(columns), axis=1), outcome
