"""The Normal and Student-t densities of many cells at once."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import poch

from bayesnb.backend.arrays import Array, ClassByColumn, PerColumn, Real, Scores, Terms, Values, namespace, ratio
from bayesnb.backend.deferred import is_of_jax
from bayesnb.backend.executor import Executor
from bayesnb.backend.kernels import compiled
from bayesnb.backend.threads import CACHE_CELLS, in_cache, in_threads, row_blocks
from bayesnb.conjugate.factor import Parameters
from bayesnb.conjugate.normal_gamma import NormalGamma
from bayesnb.scoring.averaged import average_over_draws
from bayesnb.scoring.base import Scorer

# Expanding a square loses about 1e-16 times this, in the log density.
_SAFE_TO_EXPAND = 1e5
_COLUMNS_AT_ONCE = 128


@dataclass(frozen=True)
class LocationScale(Scorer):
    """log p(x) = log_peak − fall(u²), where u = (x − location) · sharpness.

    A Normal falls by u², and a Student-t by power · log(1 + u²).
    """

    location: ClassByColumn
    sharpness: ClassByColumn
    log_peak: ClassByColumn
    power: ClassByColumn | None = None

    @classmethod
    def normal(cls, varies: Real, parameters: Parameters) -> Self:
        precision = parameters["precision"]
        xp = namespace(precision)
        log_peak = 0.5 * xp.log(precision / (2 * math.pi))
        return cls(parameters["mean"], varies * xp.sqrt(precision / 2), varies * log_peak)

    @classmethod
    def student(cls, varies: Array, belief: NormalGamma) -> Self:
        """A Normal with its mean and precision integrated over `belief`."""
        xp = namespace(belief.shape)
        sharpness = xp.sqrt(belief.strength / (2 * belief.rate * (belief.strength + 1)))
        log_peak = xp.log(_half_rising(belief.shape) * sharpness / math.sqrt(math.pi))
        return cls(belief.mean, varies * sharpness, varies * log_peak, belief.shape + 0.5)

    def log_density(self, x: Array) -> Array:
        """Element by element, for an x that broadcasts against the fields."""
        xp = namespace(x, self.location)
        present = ~xp.isnan(x)
        with np.errstate(over="ignore"):
            squares = ((xp.where(present, x, 0.0) - self.location) * self.sharpness) ** 2
        fall = squares if self.power is None else self.power * xp.log1p(squares)
        return xp.where(present, self.log_peak - fall, 0.0)

    def terms(self, cells: Values) -> Terms:
        # Rows go last, where loops are long.
        power = None if self.power is None else self.power[..., None]
        upright = LocationScale(self.location[..., None], self.sharpness[..., None], self.log_peak[..., None], power)
        return upright.log_density(cells.T.copy()).T

    def total(self, cells: Values) -> Scores:
        with np.errstate(over="ignore"):
            return summed_densities(cells, self.location, self.sharpness, self.log_peak, self.power)

    @cached_property
    def _centre(self) -> Array:
        return np.sort(self.location, axis=0)[len(self.location) // 2]

    def on_device(self, cells: Values, executor: Executor) -> Scores:
        # Centring and scaling the host's rows in float64 is what lets a device work in float32.
        scale, height = self.sharpness.max(axis=0), self.log_peak.max(axis=0)
        location, sharpness = (self.location - self._centre) * scale, ratio(self.sharpness, scale)
        standard = LocationScale(location, sharpness, self.log_peak - height, self.power)
        if is_of_jax(cells):
            return compiled(_of_raw, cells, self._centre, scale, standard, height)
        return compiled(_of_standard, (cells - self._centre) * scale, standard, height)

    @cached_property
    def _expanded(self) -> Array | None:
        """u² as a polynomial (x² or x or 1, class, column) of the centred cell, unless that would lose too much."""
        precision, location = self.sharpness**2, self.location - self._centre
        constant = precision * location**2
        if (constant if self.power is None else constant * self.power).max(initial=0) >= _SAFE_TO_EXPAND:
            return None
        return np.array([precision, -2 * precision * location, constant])

    def on_host(self, cells: Values) -> Scores:
        if self.power is None and self._expanded is not None:
            squared, linear, constant = self._expanded
            expanded = squared, -linear, self.log_peak - constant
            width = cells.shape[1] if cells.shape[1] <= _COLUMNS_AT_ONCE else cells.shape[1] // 16
            return in_cache(lambda part: _expanded_normal(part - self._centre, *expanded), cells, width)
        # A few columns at a time leave room in the cache for long runs of rows.
        total = np.zeros((len(cells), len(self.location)), order="F")
        most = min(max(CACHE_CELLS // (len(self.location) * min(len(cells), 512)), 10), _COLUMNS_AT_ONCE)
        with np.errstate(over="ignore", invalid="ignore"):
            for columns in row_blocks(cells.shape[1], 1, most):
                total += self._of_columns(cells[:, columns], columns)
        return total

    def _of_columns(self, cells: Values, columns: slice) -> Scores:
        centre, power = self._centre[columns], None if self.power is None else self.power[:, columns]
        location, log_peak = self.location[:, columns] - centre, self.log_peak[:, columns]
        # Columns that share their degrees of freedom need one logarithm between them.
        if power is not None and self._expanded is not None and (power == power[:, :1]).all():
            logs = _log_products(cells, centre, self._expanded[..., columns])
            if logs is not None:
                return (log_peak.sum(axis=1, keepdims=True) - power[:, :1] * logs).T
        fields = location, self.sharpness[:, columns], log_peak, power
        return in_cache(
            lambda part: summed_densities(np.subtract(part, centre, order="F"), *fields), cells, location.size
        )


def _log_products(cells: Values, centre: Array, expanded: Array) -> Array | None:
    """log Π (1 + u²) as (class, row), or None if a cell is a gap or the product overflows."""
    blocks = row_blocks(len(cells), expanded[0].size, CACHE_CELLS)
    polynomial, length = np.add(expanded.T, [0, 0, 1], order="C"), max(rows.stop - rows.start for rows in blocks)
    powers, factors = np.ones((3, len(centre), length)), np.empty((*polynomial.shape[:2], length))
    products = np.empty((polynomial.shape[1], len(cells)))
    for rows in blocks:
        powers[1, :, : rows.stop - rows.start] = cells[rows].T
        powers[1] -= centre[:, None]
        np.square(powers[1], out=powers[0])
        np.matmul(polynomial, powers.swapaxes(0, 1), out=factors)
        if not np.isfinite(factors[..., : rows.stop - rows.start].prod(axis=0, out=products[:, rows]).sum()):
            return None
    return np.log(products, out=products)


def _half_rising(a: Array) -> Array:
    """Γ(a + ½) / Γ(a). JAX's own overflows, so there eight steps of the recurrence lead to Stirling's series."""
    if (xp := namespace(a)) is np:
        return poch(a, 0.5)
    far, steps = a + 8, math.prod((a + step) / (a + step + 0.5) for step in range(8))
    return (
        steps * xp.sqrt(far) * xp.exp(-1 / (8 * far) + 1 / (192 * far**3) - 1 / (640 * far**5) + 17 / (14336 * far**7))
    )


def _of_raw(cells: Values, centre: Array, scale: Array, standard: LocationScale, height: Array) -> Scores:
    return _of_standard((cells - centre) * scale, standard, height)


def _of_standard(cells: Values, standard: LocationScale, height: Array) -> Scores:
    return standard.total(cells) + ((cells == cells) @ height)[:, None]


class NormalKernel(NamedTuple):
    varies: PerColumn

    def at(self, parameters: Parameters) -> LocationScale:
        return LocationScale.normal(self.varies, parameters)


def _gaps_as_zero(x: Array, per_cell: Array) -> tuple[Array, Array | None, Array]:
    """x (column, row) with zero in its gaps; where it is present, if not everywhere; and Σ per_cell there."""
    xp = namespace(x)
    gaps = xp.isnan(x)
    if xp is np and not gaps.any():
        return x, None, per_cell.sum(axis=1, keepdims=True)
    present = (~gaps).astype(x.dtype)
    return xp.fmax(x, 0) + xp.fmin(x, 0), present, per_cell @ present


def _expanded_normal(cells: Array, precision: Array, linear: Array, constant: Array) -> Array:
    x, _, total = _gaps_as_zero(cells.T, constant)
    with np.errstate(over="ignore"):
        return (total + linear @ x - precision @ (x * x)).T


def summed_densities(cells: Array, location: Array, sharpness: Array, log_peak: Array, power: Array | None) -> Array:
    """The sum of `LocationScale.terms` over columns, with as few passes over (class, column, row) as will do."""
    xp = namespace(cells)
    x, present, peaks = _gaps_as_zero(cells.T, log_peak)
    squares = x - location[..., None]
    squares *= sharpness[..., None]
    if present is not None:
        squares *= present
    squares *= squares
    if power is None:
        return (peaks - squares.sum(axis=1)).T
    if xp is not np:
        return (peaks - (power[..., None] * xp.log1p(squares)).sum(axis=1)).T
    squares += 1
    return (peaks - (power[:, None] @ np.log(squares, out=squares))[:, 0]).T


# Where the average over draws is tabulated, in scales of the matched Student-t.
_NODES = np.linspace(-6, 6, 49)


@dataclass(frozen=True)
class AveragedNormal(Scorer):
    """The Normal likelihood averaged over draws, at a cost for each cell that does not grow with the draws.

    The average is tabulated as its small, smooth difference from a Student-t with the draws' moments.
    Far out, where it would rest on a few draws, the difference is taken as zero.
    """

    student: LocationScale
    inverse_scale: Array  # (class, column)
    difference: Array  # (class, column, node)

    @classmethod
    def of(cls, varies: Array, draws: Parameters) -> Self:
        belief = NormalGamma.matching(draws)
        student = LocationScale.student(np.ones_like(varies), belief)
        inverse_scale = student.sharpness * np.sqrt(2 * belief.shape)
        x = student.location + _NODES[:, None, None] / inverse_scale
        # Every (class, column) has nodes of its own, so each becomes one row of draws.
        normals = {name: draws[name].reshape(len(draws[name]), -1).T.copy() for name in ("mean", "precision")}
        nodes = x.reshape(len(_NODES), -1, 1)

        def average(rows: slice) -> tuple[Array, Array]:
            normal = LocationScale.normal(1.0, {name: value[rows] for name, value in normals.items()})
            return average_over_draws(
                normal.log_peak - ((nodes[:, rows] - normal.location) * normal.sharpness) ** 2, -1
            )

        blocks = row_blocks(student.location.size, len(_NODES) * len(draws["mean"]), CACHE_CELLS)
        mean, sound = (np.hstack(part).reshape(x.shape) for part in zip(*in_threads(average, blocks), strict=True))
        difference = np.where(sound, mean - student.log_density(x), 0.0) * varies
        difference[[0, -1]] = 0
        return cls(LocationScale.student(varies, belief), inverse_scale, np.moveaxis(difference, 0, -1).copy())

    def _differences(self, cells: Array) -> Array:
        step, last = _NODES[1] - _NODES[0], len(_NODES) - 1
        place = (cells.T - self.student.location[..., None]) * (self.inverse_scale[..., None] / step)
        # fmax sends a gap to the first node, where the difference is zero.
        xp = namespace(place)
        place = xp.fmin(xp.fmax(place + last / 2, 0), last)
        node = xp.minimum(place.astype(int), last - 1)
        place -= node
        node += np.arange(0, self.difference.size, len(_NODES)).reshape(*self.inverse_scale.shape, 1)
        below = self.difference.take(node)
        return (below + place * (self.difference.take(node + 1) - below)).T

    def terms(self, cells: Values) -> Terms:
        return self.student.terms(cells) + self._differences(cells)

    def _summed_differences(self, cells: Values) -> Scores:
        return self._differences(cells).sum(axis=1)

    def on_host(self, cells: Values) -> Scores:
        width = 2 * self.inverse_scale.size
        differences = in_cache(lambda part: self._summed_differences(np.asfortranarray(part)), cells, width)
        return self.student.on_host(cells) + differences

    def on_device(self, cells: Values, executor: Executor) -> Scores:
        # Centred on the host, for the sake of float32.
        centre = self.student.location[0]
        centred = replace(self, student=replace(self.student, location=self.student.location - centre))
        differences = compiled(AveragedNormal._summed_differences, centred, cells - centre)
        return self.student.on_device(cells, executor) + differences
