"""The calibrated model's `Account`.

That model gives only odds ratios, beside the other columns. A column's likelihoods are those of the one table that
has these odds ratios, and the training rows' totals for each value and each class.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np
from scipy.special import softmax

from bayesnb.analysis.account import Account, Bag, Profile, bag_of, draws_for, generative_account
from bayesnb.analysis.effects import require_effects
from bayesnb.backend.arrays import Array, PerClass, log
from bayesnb.calibration.arrays import as_classes
from bayesnb.calibration.densities import WHOLE
from bayesnb.calibration.posterior import Draws
from bayesnb.calibration.predictor import Calibrated, joint_name
from bayesnb.calibration.readings import Density, Words
from bayesnb.data.table import Table
from bayesnb.encoding.dates import Calendar
from bayesnb.encoding.source import Source
from bayesnb.families.domain import GAP, NO_EDGES, UNSEEN, Domain

# Proportional fitting stops once the classes' totals are this near, or after so many rounds.
_TOLERANCE, _MOST_ROUNDS = 1e-3, 100
# Neighbouring cells of a number share their counts, and so their doubt. About this many stretches are independent.
_STRETCHES = 6
# Each draw of a column needs a proportional fit of its own, and each draw of a pair has thousands of cells.
_DRAWS, _PAIR_DRAWS = 400, 100


def calibrated_account(fit: Calibrated, what: str, draws: int | None = None) -> Account:
    require_effects(fit, what)
    posterior, design, n_classes = fit.posterior, fit.posterior.design, len(fit.classes)
    size = n_classes * sum(len(axis.share) for axis in fit.inputs.axes)
    count = cache(lambda: draws_for(fit.n_draws, size, draws, _DRAWS))
    drawn = cache(lambda: fit.draws(count()))
    few_drawn = cache(lambda: fit.draws(draws_for(fit.n_draws, n_classes * design.n_cells, draws, _PAIR_DRAWS)))
    sizes = np.exp(design.log_shares) * posterior.masses[0].sum()
    # The scores of the average row, beside which `readable` measures each effect.
    average = sum(
        mass @ posterior.table(index, posterior.point)[0] / mass.sum()
        for index, mass in enumerate(posterior.masses)
        if index == 0 or design.effects[index].grid.columns
    )
    base, profiles, pairs = fit.log_shares + as_classes(np.asarray(average), n_classes), [], []
    for axes in posterior.on_grid:
        if len(axes) > 1:
            pairs.append(_pair(fit, axes, few_drawn))
        else:
            profile, offset = _column(fit, axes[0], sizes, drawn)
            base = base + offset
            profiles.append(profile)
    whole = list(_whole_blocks(fit, count, drawn))
    profiles += [one for one in whole if isinstance(one, Profile)]
    bags = [one for one in whole if isinstance(one, Bag)]
    tables = fit.inputs.tables
    return Account(
        tables.joint.tally, fit.log_shares, base, profiles, bags, pairs, lambda: tables.log_share_draws(count())
    )


def _scores(fit: Calibrated, axes: tuple[int, ...], draws: Draws) -> Array:
    """(draw, cell, class). Posterior draws get the doubt of the cells' own counts too, as those of predictions do."""
    posterior = fit.posterior
    scores, index = posterior.readable(axes, draws), posterior.on_grid[axes][0]
    if draws is not posterior.point:
        grid = posterior.design.effects[index].grid
        stretch = np.arange(grid.size)
        if len(axes) == 1 and grid.axes[0].place is not None:
            stretch[:-2] = np.unique(np.round(grid.axes[0].places * (_STRETCHES - 1)), return_inverse=True)[1]
        noise = np.random.default_rng([fit.sampler.seed, index]).standard_normal(scores.shape, np.float32)
        scores += np.sqrt(posterior.variances[posterior.design.cells[index]].clip(0)) * noise[:, stretch]
    return as_classes(scores, len(fit.classes))


def _balanced(scores: Array, mass: Array, sizes: Array) -> tuple[Array, Array]:
    """log P(cell | class) with these scores' odds ratios and these totals, and what that adds to each class's score."""
    odds, mass = softmax(scores, axis=-1) + 1e-300, mass / mass.sum(axis=-1, keepdims=True)
    factor = shares = sizes / sizes.sum(axis=-1, keepdims=True)
    for _ in range(_MOST_ROUNDS):
        by_cell = mass / (odds @ factor[..., None])[..., 0]
        totals = (by_cell[..., None, :] @ odds)[..., 0, :]
        if np.abs(totals * factor / shares - 1).max() < _TOLERANCE:
            break
        factor = shares / totals
    return log(by_cell[..., None] * odds / totals[..., None, :]), -np.log(totals)


def _column(fit: Calibrated, index: int, sizes: PerClass, drawn: Callable[[], Draws]) -> tuple[Profile, PerClass]:
    """The profile, and what the base must gain to make up for it."""
    inputs, axis, measure = fit.inputs, fit.inputs.axes[index], fit.inputs.measures[index]
    mass, gap = fit.posterior.masses[fit.posterior.on_grid[index,][0]], axis.n_values
    levels: list[Hashable] = []
    edges, cells, gaps = NO_EDGES, np.arange(gap), [gap] * bool(mass[gap])
    if measure.numbers is not None:
        # Ordered levels that no row had share the cell of a neighbour, and so do those of a very long scale.
        named: dict[int, list[Hashable]] = {}
        for cell, level in zip(axis.cells(measure.numbers).tolist(), inputs.levels(measure), strict=False):
            named.setdefault(cell, []).append(level)
        cells = cells[mass[:gap] > 0]
        levels = [own[0] if len(own := named[cell]) == 1 else tuple(own) for cell in cells.tolist()]
    else:
        assert axis.edges is not None
        assert axis.span is not None
        if gap <= 2:
            levels = np.asarray(axis.centre).tolist()
        else:
            edges = np.concatenate([axis.span[:1], axis.edges, axis.span[1:]])
    # A gap is a level, so it comes after the others and before any ranges.
    cells, levels = np.insert(cells, len(levels), gaps).astype(int), levels + [None] * len(gaps)
    place = np.full(gap + 2, UNSEEN)
    place[gap], place[cells] = GAP, np.arange(len(cells))

    def draws() -> Array:
        scores, rng = _scores(fit, (index,), drawn())[:, cells], np.random.default_rng([fit.sampler.seed, index, 1])
        totals = (rng.standard_gamma(own, (len(scores), len(own))) + 1e-12 for own in (mass[cells], sizes))
        return _balanced(scores, *totals)[0]

    log_prob, offset = _balanced(_scores(fit, (index,), fit.posterior.point)[0, cells], mass[cells], sizes)
    joint = np.exp(log_prob.T) * sizes[:, None]
    counts = joint * mass[cells] / joint.sum(axis=0)
    domain = Domain(measure.column, levels, edges, lambda table: place[_cells(fit, index, table)], counts)
    is_dated = bool(len(edges)) and isinstance(inputs.encoder(measure.block), Calendar)
    return Profile(
        domain._replace(aspect=measure.cycle), log_prob, draws, borrows_rows=True, is_adjusted=True, is_dated=is_dated
    ), -offset


def _cells(fit: Calibrated, index: int, table: Source) -> Array:
    assert isinstance(table, Table)
    read = replace(fit.inputs, measures=(fit.inputs.measures[index],)).values(table)
    return fit.inputs.axes[index].cells(read(slice(0, table.n_rows))[0])


def _pair(fit: Calibrated, axes: tuple[int, ...], draws: Callable[[], Draws]) -> Profile:
    """Its scores are what the columns do together beyond what each does alone. Its cells have no names."""
    index = fit.posterior.on_grid[axes][0]
    grid, mass = fit.posterior.design.effects[index].grid, fit.posterior.masses[index]

    def locate(table: Source) -> Array:
        merged = (merge[_cells(fit, axis, table)] for axis, merge in zip(axes, grid.merges, strict=True))
        return np.ravel_multi_index(tuple(merged), grid.shape)

    def drawn() -> Array:
        return _scores(fit, axes, draws())

    counts = np.outer(np.exp(fit.posterior.design.log_shares), mass)
    domain = Domain(joint_name(fit.columns[index]), range(grid.size), NO_EDGES, locate, counts)
    return Profile(domain, _scores(fit, axes, fit.posterior.point)[0], drawn)


def _whole_blocks(fit: Calibrated, count: Callable[[], int], drawn: Callable[[], Draws]) -> Iterator[Bag | Profile]:
    """Words and sparse columns are those of plain naive Bayes, times a weight. Words are for a text of mean length."""
    inputs, posterior, tables = fit.inputs, fit.posterior, fit.inputs.tables
    names = list(tables.joint.likelihoods)
    for effect, own in zip(posterior.design.effects, posterior.design.terms, strict=True):
        readings, weight = [reading for _, reading in effect.readings], posterior.weight[own]
        match readings:
            case [Words(bag=bag), *_]:
                block, damping = inputs.bags[bag], 0.5
            case [Density(term=term)] if inputs.terms[term].place[1] == WHOLE:
                block, damping = inputs.terms[term].place[0], inputs.terms[term].damping
            case _:
                continue

        def scaled(scores: Array, estimate: Array, plain: Array, power: float, own: slice = own) -> Array:
            """Draws of plain naive Bayes's scores, about this model's estimate."""
            change = drawn().weight[:, own].sum(axis=1) / posterior.weight[own].sum()
            return (estimate + power * (scores - plain)) * change[:, None, None]

        likelihood, power = tables.likelihoods[block], float(weight.sum())
        if not likelihood.family.bag_of_words:
            columns = set(likelihood.encoder.columns)
            for one in generative_account(tables, count()).profiles:
                if one.domain.column in columns:
                    draws = partial(_of_profile, one, partial(scaled, power=power), power * one.log_prob)
                    yield one._replace(log_prob=power * one.log_prob, draws=draws, borrows_rows=False)
        elif likelihood.parts:
            words = bag_of(tables, names[block], count)
            length = words.mean_length**damping
            smoothed = [_word_scores(one) if isinstance(one, Words) else words.log_prob for one in readings]
            estimate = np.tensordot(weight, smoothed, 1) / length
            of_words = partial(_of_words, words, partial(scaled, power=power / length), estimate)
            yield words._replace(log_prob=estimate, draws=of_words, damping=damping)


def _word_scores(reading: Words) -> Array:
    smoothed = reading.counts + reading.concentration
    return np.log(smoothed / smoothed.sum(axis=0))


def _of_profile(plain: Profile, scaled: Callable[..., Array], estimate: Array) -> Array:
    return scaled(plain.draws(), estimate, plain.log_prob)


def _of_words(plain: Bag, scaled: Callable[..., Array], estimate: Array) -> tuple[Array, Array]:
    scores, kind = plain.draws()
    first = np.unique(kind, return_index=True)[1]
    return scaled(scores, estimate[first], plain.log_prob[first]), kind
