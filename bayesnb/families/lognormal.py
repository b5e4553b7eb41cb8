"""Amounts: zero with some probability, and otherwise log x | y=c ~ Normal."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from bayesnb.backend.arrays import Array, append_zero, namespace
from bayesnb.backend.deferred import jnp, numpyro
from bayesnb.backend.device import Device
from bayesnb.conjugate.dirichlet import Counts
from bayesnb.conjugate.factor import Factor, Parameters
from bayesnb.conjugate.normal_gamma import Moments, NormalGamma
from bayesnb.conjugate.tables import Tables
from bayesnb.families.base import Block, Family, Scorer, Variable
from bayesnb.families.bell import Bell
from bayesnb.families.categorical import Categorical, CategoricalBlock, Lookup
from bayesnb.families.gaussian import Gaussian, GaussianBlock, moments_of
from bayesnb.families.numeric import NumericBlock
from bayesnb.families.source import Column, Membership, Reader, Source, Support
from bayesnb.priors.options import check_concentration


@dataclass(frozen=True)
class LogNormal(Family):
    """Skewed amounts that are never negative, such as prices.

    `prior` is as for `Gaussian`, on the logarithm. `concentration` smooths the probability of a zero.
    """

    name = "lognormal"
    prior: NormalGamma | Mapping[str, Any] | None = None
    concentration: Any = None

    def __post_init__(self) -> None:
        Gaussian(self.prior)
        check_concentration(self.concentration)

    def start(self, columns: Sequence[Column], source: Source) -> tuple[Block, Reader]:
        return LogNormalBlock(self, columns).started(source)


class Amounts(NamedTuple):
    zeros: Array  # (class, column)
    logs: Moments  # of the positive amounts

    def merge(self, other: Self) -> Self:
        return type(self)(self.zeros + other.zeros, self.logs.merge(other.logs))

    def scaled(self, factor: Array) -> Self:
        return type(self)(self.zeros * factor[:, None], self.logs.scaled(factor))

    def for_classes(self, index: Array) -> Self:
        return type(self)(append_zero(self.zeros, axis=0)[index], self.logs.for_classes(index))


def _logs(x: Array) -> Array:
    xp = namespace(x)
    return xp.log(xp.where(x > 0, x, xp.nan))


class Split(NamedTuple):
    """From amounts to the cells of the two parts. Fields are (column)."""

    positive_cell: Array
    zero_cell: Array  # −1 if training had no zero, which then drops out like any unseen level
    varies: Array

    def signs(self, x: Array) -> Array:
        xp = namespace(x, self.varies)
        return xp.where(x > 0, self.positive_cell, xp.where(x == 0, self.zero_cell, -1))

    def log_jacobian(self, x: Array) -> Array:
        xp = namespace(x, self.varies)
        return -xp.log(xp.where(x > 0, x, 1.0)) * self.varies


@dataclass(frozen=True)
class Hurdle(Scorer):
    split: Split
    signs: Scorer
    logs: Scorer

    @classmethod
    def of(cls, split: Split, parameters: Parameters) -> Self:
        return cls(split, Lookup.of(0.0, parameters), Bell.normal(split.varies, parameters))

    def terms(self, cells: Array) -> Array:
        parts = self.signs.terms(self.split.signs(cells)) + self.logs.terms(_logs(cells))
        return parts + self.split.log_jacobian(cells)[..., None]

    def bulk(self, cells: Array, device: Device) -> Array:
        parts = self.signs.bulk(self.split.signs(cells), device) + self.logs.bulk(_logs(cells), device)
        return parts + self.split.log_jacobian(cells).sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class LogNormalBlock(NumericBlock):
    """A categorical block of signs and a Gaussian block of logarithms, joined by a Jacobian."""

    support = Support(lambda x: x < 0, "The lognormal family takes no negative numbers. Use 'binned' or 'gaussian'.")

    def tally(self, cells: Array, membership: Membership) -> Amounts:
        return Amounts(membership.indicator() @ (cells == 0).astype(float), moments_of(_logs(cells), membership))

    @cached_property
    def _has_zeros(self) -> Array:
        return self.scaling.zeros.any(axis=0)

    @cached_property
    def _signs(self) -> CategoricalBlock:
        levels = tuple(("positive", "zero") if has else ("positive",) for has in self._has_zeros)
        tables, kept = (
            Tables.of(1 + self._has_zeros),
            np.stack([np.ones_like(self._has_zeros), self._has_zeros], -1),
        )

        def counts(amounts: Amounts) -> Counts:
            return Counts(np.stack([amounts.logs.n, amounts.zeros], axis=-1)[:, kept], tables)

        return CategoricalBlock(
            Categorical(concentration=self.family.concentration),
            [f"{column} is zero" for column in self.columns],
            levels,
            (1,) * len(levels),
            statistics=counts(self.statistics),
            reference=counts(self.scaling),
            setting=self.setting,
        )

    @cached_property
    def _positives(self) -> GaussianBlock:
        return GaussianBlock(
            Gaussian(self.family.prior),
            [f"log {column}" for column in self.columns],
            statistics=self.statistics.logs,
            reference=self.scaling.logs,
            setting=self.setting,
        )

    @cached_property
    def _split(self) -> Split:
        starts = self._signs.tables.starts
        return Split(starts, np.where(self._has_zeros, starts + 1, -1), self._positives.varies)

    def make_factors(self) -> dict[str, Factor]:
        return {"": self._positives.factors[""], ".zero": self._signs.factors[""]}

    def log_constant(self) -> float:
        logs = self.statistics.logs
        return -float((logs.n * logs.mean * self._split.varies).sum())

    def observe(self, parameters: Parameters, outcome: Array, cells: Array | None) -> None:
        self._signs.observe(parameters, outcome, None if cells is None else self._split.signs(cells))
        self._positives.observe(parameters, outcome, None if cells is None else _logs(cells))
        if cells is not None:
            numpyro.factor(f"jacobian[{self.columns[0]}]", jnp.sum(self._split.log_jacobian(cells), axis=1))

    @property
    def likelihood(self) -> partial[Any]:
        return partial(Hurdle.of, self._split)

    def predictive(self) -> Scorer:
        return Hurdle(self._split, self._signs.predictive(), self._positives.predictive())

    def averaged(self, draws: Parameters) -> Scorer:
        return Hurdle(self._split, self._signs.averaged(draws), self._positives.averaged(draws))

    def left_out(self, cells: Array, membership: Membership) -> Array:
        signs = self._signs.left_out(self._split.signs(cells), membership)
        logs = self._positives.left_out(_logs(cells), membership)
        return signs + logs + self._split.log_jacobian(cells)[..., None]

    def _zero_prob(self, parameters: Parameters) -> Array:
        return append_zero(np.exp(parameters["log_prob"]))[..., self._split.zero_cell]

    def draw_cells(self, rng: np.random.Generator, parameters: Parameters, outcome: Array) -> Array:
        amounts = np.exp(np.clip(self._positives.draw_cells(rng, parameters, outcome), -230, 230))
        return np.where(rng.random(amounts.shape) < self._zero_prob(parameters)[outcome], 0.0, amounts)

    def usual_ranges(self) -> dict[Column, tuple[float, float]]:
        of_logs = self._positives.usual_ranges()
        return {
            column: (0.0 if has_zeros else float(np.exp(bounds[0])), float(np.exp(min(bounds[1], 700))))
            for column, name, has_zeros in zip(self.columns, self._positives.columns, self._has_zeros, strict=True)
            if (bounds := of_logs.get(name))
        }

    def variables(self, parameters: Parameters) -> Iterator[Variable]:
        zero_prob = self._zero_prob(parameters)
        for j, column in enumerate(self.columns):
            if self._split.varies[j]:
                yield Variable(column, "log_mean", parameters["mean"][..., j])
                yield Variable(column, "log_sd", parameters["precision"][..., j] ** -0.5)
            if self._has_zeros[j]:
                yield Variable(column, "zero_prob", zero_prob[..., j])
