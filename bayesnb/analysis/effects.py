"""What the calibrated model learned: its terms, how much each tells, and the effect of each."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import rel_entr, softmax

from bayesnb.analysis.intervals import DEFAULT_DRAWS, affordable_draws, bounds_of, draw_count
from bayesnb.analysis.names import flat_index
from bayesnb.analysis.ranking import rank
from bayesnb.analysis.summary import column_notes
from bayesnb.backend.arrays import Array
from bayesnb.calibration.arrays import as_classes
from bayesnb.calibration.densities import WHOLE
from bayesnb.calibration.effects import Grid
from bayesnb.calibration.predictor import Calibrated, joint_name
from bayesnb.data.schema import Schema
from bayesnb.encoding.base import CONSTANT
from bayesnb.encoding.dates import Calendar
from bayesnb.encoding.order import as_objects
from bayesnb.encoding.source import Column
from bayesnb.errors import InputError, UnavailableError, listed


def summarise(fit: Calibrated, schema: Schema, prob: float) -> pd.DataFrame:
    """Single columns in the user's order, then pairs as they were found, then the columns without a term."""
    posterior, notes = fit.posterior, column_notes(fit.inputs.tables, schema)
    design, order = posterior.design, {column: place for place, column in enumerate(schema.columns)}
    count = affordable_draws(posterior.state.delta.size, DEFAULT_DRAWS)
    lower, _, upper = bounds_of(fit.draws(count).weight, prob).T
    rows = []
    for columns, effect, own, strength in sorted(
        zip(fit.columns[1:], design.effects[1:], design.terms[1:], _strengths(fit)[1:], strict=True),
        key=lambda one: order.get(one[0][0], -1) if len(one[0]) == 1 else len(order),
    ):
        name, cycles = joint_name(columns), [fit.inputs.measures[axis].cycle for axis in effect.grid.columns]
        readings = zip(effect.readings, posterior.weight[own], lower[own], upper[own], strict=True)
        views = [("ramp" if view.startswith("ramp ") else view, *values) for (view, _), *values in readings]
        for view, *weights in views or [("jump", np.nan, np.nan, np.nan)]:
            rows.append((name, " ".join(filter(None, [*cycles, str(view)])), *weights, strength, notes.pop(name, "")))
    used = {column for columns in fit.columns for column in columns}
    used |= {column for block in _whole_blocks(fit) for column in fit.inputs.encoder(block).columns}
    unused = CONSTANT if not np.isnan(posterior.spread).any() else "has no weight"
    idle = [column for column in schema.columns if column not in used]
    rows += [(column, "", 0.0, np.nan, np.nan, 0.0, notes.get(column, unused)) for column in idle]
    return pd.DataFrame(rows, columns=["term", "view", "weight", "lower", "upper", "strength", "note"])


def ranking(fit: Calibrated, prob: float, draws: int | None) -> pd.DataFrame:
    require_effects(fit, "ranking")
    design, n_classes = fit.posterior.design, len(fit.classes)
    count = draw_count(fit.n_draws, draws, affordable_draws(design.n_cells * n_classes, 400))
    drawn, information = fit.draws(count), dict[Hashable, Array]()
    for axes, indices in fit.posterior.on_grid.items():
        share = fit.posterior.masses[indices[0]] / fit.posterior.masses[indices[0]].sum()
        given = softmax(as_classes(fit.posterior.readable(axes, drawn), n_classes) + fit.log_shares, axis=-1)
        own = rel_entr(given, (share @ given)[:, None]).sum(axis=-1, where=share[:, None] > 0) @ share
        name = joint_name(fit.columns[indices[0]])
        information[name] = information.get(name, 0.0) + own
    lower, median, upper = bounds_of(np.reshape(list(information.values()), (-1, count)).T, prob).T
    table = pd.DataFrame({"information": median, "lower": lower, "upper": upper}, flat_index(list(information), "term"))
    if blocks := _whole_blocks(fit):
        names = list(fit.inputs.tables.joint.likelihoods)
        whole = rank(fit.inputs.tables, prob, draws, [names[block] for block in blocks])
        table = (pd.concat([table, whole]) if len(table) else whole).fillna({"favours": ""})
    return table.sort_values("information", ascending=False, kind="stable")


def effect(fit: Calibrated, columns: Sequence[Column], prob: float, draws: int | None) -> pd.DataFrame:
    require_effects(fit, "effect")
    posterior = fit.posterior
    names = next((list(own) for own in fit.readable if Counter(own) == Counter(columns)), None)
    if names is None:
        known = list(map(joint_name, fit.readable))
        raise InputError(
            f"The model has no effect of {listed(columns) or 'nothing'}. It has those of {listed(known, 12)}. "
            "To add a pair, name it in pairs=."
        )
    indices = posterior.on_grid[fit.readable[tuple(names)]]
    grid = posterior.design.effects[indices[0]].grid
    count = draw_count(fit.n_draws, draws, affordable_draws(grid.size * len(fit.classes), DEFAULT_DRAWS))
    estimate, drawn = (
        posterior.readable(grid.columns, own)[:, grid.known] for own in (posterior.point, fit.draws(count))
    )
    lower, _, upper = np.moveaxis(bounds_of(drawn, prob), -1, 0)
    outcomes = fit.classes[-posterior.design.n_outputs :]
    cells = (cell for cell, is_known in zip(product(*_cell_names(fit, grid)), grid.known, strict=True) if is_known)
    index = pd.DataFrame([(*cell, outcome) for cell in cells for outcome in outcomes])
    values = {"estimate": estimate.ravel(), "lower": lower.ravel(), "upper": upper.ravel()}
    values["rows"] = posterior.masses[indices[0]][grid.known].repeat(len(outcomes))
    table = pd.DataFrame(values, pd.MultiIndex.from_frame(index, names=[*names, "outcome"]))
    return table.reorder_levels([*map(names.index, columns), len(names)])


def require_effects(fit: Calibrated, what: str) -> None:
    if np.isnan(fit.posterior.spread).any():
        raise UnavailableError(f"A model that release 0.1.0 saved holds too little for {what}(). Fit it anew.")


def _whole_blocks(fit: Calibrated) -> list[int]:
    return [*fit.inputs.bags, *(term.place[0] for term in fit.inputs.terms if term.place[1] == WHOLE)]


def _strengths(fit: Calibrated) -> Array:
    """For each effect, the standard deviation of what its whole term adds to a score."""
    posterior = fit.posterior
    variance = posterior.spread.copy()
    for axes, indices in posterior.on_grid.items():
        mass = posterior.masses[indices[0]]
        variance[indices] = (mass @ posterior.readable(axes, posterior.point)[0] ** 2).mean() / mass.sum()
    return np.sqrt(np.maximum(variance, 0))


def _cell_names(fit: Calibrated, grid: Grid) -> Iterator[list[Hashable]]:
    """For each axis, its cells' mean numbers or their levels, and then None for a gap."""
    for position, index in enumerate(grid.columns):
        axis, measure = fit.inputs.axes[index], fit.inputs.measures[index]
        merged = grid.merges[position] if grid.merges else np.arange(len(axis.share))
        size = grid.axes[position].n_values
        if measure.numbers is None:
            mass, own = axis.share[:-2], merged[:-2]
            names = list(np.bincount(own, mass * np.asarray(axis.centre)) / np.bincount(own, mass))
            if isinstance(fit.inputs.encoder(measure.block), Calendar):
                names = list(pd.to_datetime(np.round(names), unit="s"))
        else:
            levels = as_objects(fit.inputs.levels(measure))[: len(measure.numbers)]
            cell = merged[axis.cells(measure.numbers)]
            groups = np.split(levels[np.argsort(cell, kind="stable")], np.bincount(cell, minlength=size).cumsum())
            names = [own[0] if len(own) == 1 else listed(list(own), 3) for own in groups[:size]]
        yield [*names, None, None]
