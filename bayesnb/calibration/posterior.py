"""The fitted model: scores, their parts, and draws of them. None of these holds log π."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from bayesnb.backend.arrays import evenly_spaced, namespace
from bayesnb.backend.executor import Executor
from bayesnb.backend.kernels import kernel
from bayesnb.calibration import laplace, passes
from bayesnb.calibration.arrays import Floats, Rows
from bayesnb.calibration.design import Design
from bayesnb.calibration.layout import Chunk, Layout, Tables
from bayesnb.calibration.margins import margins, without_margins
from bayesnb.calibration.mode import State
from bayesnb.calibration.readings import Density, Fixed
from bayesnb.conjugate.factor import Parameters
from bayesnb.limits import check_array_size


class Own(NamedTuple):
    """An effect's parameters."""

    table: Floats  # (cell, output): what its δ adds
    terms: slice
    weight: Floats


def by_effect(design: Design, delta: Floats, weight: Floats) -> list[Own]:
    own = zip(design.effects, design.coefficients, design.terms, strict=True)
    return [Own(effect.basis @ delta[coefficients], terms, weight[terms]) for effect, coefficients, terms in own]


def parts(chunk: Chunk, layout: Layout, parameters: Sequence[Own], *, left_out: bool) -> Floats:
    """What each effect adds to the scores (effect, output, row)."""
    xp, terms = namespace(chunk.cells), layout.terms(chunk, left_out=left_out).transpose(1, 2, 0).copy()
    return xp.stack(
        [
            own.table.T.take(chunk.cells[:, grid], axis=1) + xp.einsum("t,tkr->kr", own.weight, terms[own.terms])
            for own, grid in zip(parameters, layout.grids, strict=True)
        ]
    )


@kernel
def part_moments(chunk: Chunk, layout: Layout, parameters: Sequence[Own]) -> list[Floats]:
    """The rows' weight, and the sums of each effect's part and of its square (effect, output)."""
    part, mass = parts(chunk, layout, parameters, left_out=True), chunk.weight
    if part.shape[1] > 1:
        part -= part.mean(axis=1, keepdims=True)
    return [mass.sum(dtype=float), (part @ mass).astype(float), (part**2 @ mass).astype(float)]


class Draws(NamedTuple):
    delta: Floats  # (draw, coefficient, output)
    weight: Floats  # (draw, term), positive
    # What multiplies the terms. Under Laplace it is `weight` to first order, which keeps the scores normal.
    factor: Floats
    noise: Floats  # (draw, output), standard normal, for the doubt that δ and w do not carry

    def scores(self, terms: Floats, features: Floats) -> Floats:
        """(row, draw, output), from terms (term, output, row) and features (row, coefficient)."""
        of_terms = (terms.transpose(1, 2, 0) @ self.factor.T).transpose(1, 2, 0)
        return namespace(features).tensordot(features, self.delta, (1, 1)) + of_terms


@kernel
def _under_draws(chunk: Chunk, layout: Layout, draws: Draws, doubts: Tables) -> Floats:
    """The second half of `chunk.free` holds the variances of the first."""
    xp, n_free = namespace(chunk.cells), len(doubts.free)
    terms = layout.terms(chunk._replace(free=chunk.free[:, :n_free]), left_out=False)
    scores = draws.scores(terms.transpose(1, 2, 0), xp.hstack(layout.features(chunk.cells)))
    variance = passes.scores(chunk._replace(free=chunk.free[:, n_free:]), doubts)
    scores += xp.sqrt(xp.maximum(variance, 0)).T[:, None] * draws.noise
    return scores


@dataclass(frozen=True, eq=False)
class Posterior:
    design: Design
    state: State
    mean: tuple[Floats, Floats]  # δ and log w, about which the normal approximation draws
    spread: Floats  # (effect): the variance of its part over the training rows, or NaN if a file lacked it
    masses: tuple[Floats, ...]  # for each effect, the observations in each of its cells
    sampled: Parameters | None = None  # by NUTS

    def __getstate__(self) -> dict[str, object]:
        """A pickle leaves out the caches."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def weight(self) -> Floats:
        return np.exp(self.state.log_weight)

    @cached_property
    def tables(self) -> Tables:
        return self.design.tables(self.state.delta, self.weight)

    def scores(self, chunk: Chunk) -> Floats:
        """(output, row), at the mode. Averaging over normal draws would blur classes that separate."""
        return passes.scores(chunk, self.tables)

    @cached_property
    def point(self) -> Draws:
        """The parameters that predict, as one draw."""
        return Draws(self.state.delta[None], self.weight[None], self.weight[None], np.zeros(0))

    @cached_property
    def on_grid(self) -> dict[tuple[int, ...], list[int]]:
        """The effects that have cells, by their axes. A column's jumps follow its curve."""
        indices: dict[tuple[int, ...], list[int]] = {}
        for index, effect in enumerate(self.design.effects):
            if effect.grid.columns:
                indices.setdefault(effect.grid.columns, []).append(index)
        return indices

    @cached_property
    def _margins(self) -> dict[int, list[Floats]]:
        crosses = (index for axes, (index, *_) in self.on_grid.items() if len(axes) > 1)
        return {index: margins(self.design.effects[index].grid, self.masses[index]) for index in crosses}

    def parts(self, chunk: Chunk) -> Floats:
        """What each effect adds (effect, output, row), where a cross keeps only what its columns do together."""
        result = parts(chunk, self.design.layout, by_effect(self.design, self.state.delta, self.weight), left_out=False)
        for index, matrices in self._margins.items():
            grid, table = self.design.effects[index].grid, self.table(index, self.point)[0]
            for axis, merge, matrix in zip(grid.columns, grid.merges, matrices, strict=True):
                alone = (matrix @ table)[merge[chunk.cells[:, self.design.place_of[axis,]]]].T
                result[index] -= alone
                result[self.on_grid[axis,][0]] += alone
        return result

    def readable(self, axes: tuple[int, ...], draws: Draws) -> Floats:
        """The same by cell (draw, cell, output), beside the average row and the average class."""
        first, *others = self.on_grid[axes]
        table = sum((self.table(index, draws) for index in others), self.table(first, draws))
        for index, matrices in self._margins.items():
            grid = self.design.effects[index].grid
            if index == first:
                table = without_margins(table, grid, matrices)
            elif len(axes) == 1 and axes[0] in grid.columns:
                position = grid.columns.index(axes[0])
                table += self.table(index, draws, matrices[position])[:, grid.merges[position]]
        table -= (self.masses[first] @ table / self.masses[first].sum())[:, None]
        return table - table.mean(axis=-1, keepdims=True) if self.design.n_outputs > 1 else table

    def table(self, index: int, draws: Draws, matrix: Floats | None = None) -> Floats:
        """What an effect adds in each cell (draw, cell, output), or a matrix times that."""
        effect, design = self.design.effects[index], self.design
        basis, scores = effect.basis, [reading.scores.T for _, reading in effect.readings]
        if matrix is not None:
            basis, scores = matrix @ basis, [matrix @ own for own in scores]
        shape = {"draws": len(draws.delta), "cells": len(basis), "classes": design.n_outputs}
        check_array_size("The effect's draws", "Lower draws=.", **shape)
        table = (basis @ draws.delta[:, design.coefficients[index]]).astype(float)
        for weight, own in zip(draws.factor[:, design.terms[index]].T, scores, strict=True):
            table += weight[:, None, None] * own
        return table

    def draws(self, count: int, seed: int) -> Draws:
        check_array_size("The draws", "Lower draws=.", draws=count, parameters=self.state.delta.size)
        random = np.random.default_rng([seed, 0])
        # All rows share these, so they are the normal's own quantiles, whose errors cannot add up.
        quantiles = ndtri((np.arange(count) + 0.5) / count)
        noise = random.permuted(np.tile(quantiles[:, None], self.design.n_outputs), axis=0)
        if self.sampled is not None:
            spaced = evenly_spaced(count, len(self.sampled["delta"]))
            delta, weight = self.sampled["delta"][spaced], self.sampled["weight"][spaced]
        else:
            delta, change = laplace.deviations(self.state.blocks, count, random)
            delta = delta + self.mean[0].astype(delta.dtype)
            change = np.exp(self.mean[1]) / self.weight - 1 + change
            # The likelihood, which is straight in a weight, bounds it from above, and the prior from below.
            weight = self.weight * (np.exp(np.minimum(change, 0)) + np.maximum(change, 0))
        # A monotone curve must be so in every draw, and a density that no δ offsets must not be turned around.
        stays_positive = [
            isinstance(reading, Fixed) or (isinstance(reading, Density) and not effect.groups)
            for effect in self.design.effects
            for _, reading in effect.readings
        ]
        factor = weight if self.sampled is not None else np.where(stays_positive, weight, self.weight * (1 + change))
        # With the coefficients first in memory, no product with the features copies the draws.
        return Draws(np.ascontiguousarray(delta.swapaxes(0, 1)).swapaxes(0, 1), weight, factor, noise)

    def score_draws(self, rows: Rows, draws: Draws, executor: Executor) -> Floats:
        """(row, draw, output)"""
        design, chunk = self.design, self.design.chunk(rows, left_out=False)
        variances = [
            (reading.variance(rows) * design.effects[effect].grid.known[chunk.cells[:, design.layout.grids[effect]]]).T
            for reading, _, effect in design.free
        ]
        if variances:
            chunk = chunk._replace(free=np.concatenate([chunk.free, np.stack(variances, axis=1)], axis=1))
        doubts = self.tables._replace(shared=self.variances, free=self.tables.free**2)
        return _under_draws(executor.place(chunk), design.layout, draws, doubts)

    @cached_property
    def variances(self) -> Floats:
        """(cell, output): what δ and w do not carry, which is the readings' doubt and that of unknown values.

        An unknown value is a new draw of its effect, which varies as the known ones do, or as the prior allows.
        """
        design, prior = self.design, self.state.prior
        table, allowed = np.zeros((design.n_cells, design.n_outputs)), prior.variance[prior.group]
        for reading, term, index in design.tabled:
            variances = reading.variances * design.effects[index].grid.known
            table[design.cells[index]] += self.weight[term] ** 2 * variances.T
        for effect, cells, own, spread in zip(
            design.effects, design.cells, design.coefficients, self.spread, strict=True
        ):
            table[cells][effect.unknown] += np.fmax(spread, effect.grid.share @ effect.basis**2 @ allowed[own])
        return table
