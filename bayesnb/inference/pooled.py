"""Fits whose groups have parameters of their own. As a plain `Fit` each is that of a typical group."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import logsumexp

from bayesnb.backend.arrays import Array, PerClass, Scores, ScoresByDraw, Terms
from bayesnb.backend.randomness import Randomness
from bayesnb.conjugate.factor import Parameters
from bayesnb.encoding.source import Source
from bayesnb.families.base import Likelihood
from bayesnb.inference.draws import Draws, thinned
from bayesnb.inference.fit import Fit
from bayesnb.inference.point import Point
from bayesnb.inference.predictor import GroupWork, in_blocks
from bayesnb.model.groups import Groups
from bayesnb.model.tally import CLASS
from bayesnb.pooling.variation import NEW
from bayesnb.scoring.base import Scorer

# A group's predictive is averaged over so many draws. Each is an average already, over the group's own parameters.
_AVERAGED = 1000


class Pooled(Fit):
    parameters: dict[str, Parameters]

    @property
    def groups(self) -> Groups:
        assert self.joint.groups is not None
        return self.joint.groups

    @cached_property
    def _members(self) -> dict[int, "Member"]:
        return {}

    def member(self, index: int) -> "Member":
        if index not in self._members:
            self._members[index] = Member(self.joint, self.sampler, self, index, rule=self.rule)
        return self._members[index]

    def by_group(self, source: Source, work: GroupWork) -> Array:
        group = self.groups.of_rows(source)
        order, result = np.argsort(group, kind="stable"), None
        for rows in np.split(order, np.flatnonzero(np.diff(group[order])) + 1):
            own = work(self.member(int(group[rows[0]]) if len(rows) else NEW), source.take(rows), rows)
            result = np.empty((source.n_rows, *own.shape[1:]), own.dtype) if result is None else result
            result[rows] = own
        assert result is not None
        return result

    def log_joint(self, source: Source) -> Callable[[slice], Scores]:
        scores = self.by_group(source, lambda fit, own, _: np.asarray(in_blocks(fit, own, fit.log_joint(own))))
        return lambda rows: scores[rows].copy()

    def log_joint_draws(self, source: Source, count: int) -> Callable[[slice], ScoresByDraw]:
        def of_group(fit: Fit, own: Source, _: Any) -> ScoresByDraw:
            shape = (own.n_rows, count, len(self.classes))
            return np.asarray(own.executor.fill_under_draws(shape, fit.log_joint_draws(own, count), count * shape[2]))

        return self.by_group(source, of_group).__getitem__

    def itemised(self, name: str, source: Source) -> tuple[Sequence[Hashable], Terms]:
        if name not in self.joint.variation:
            return super().itemised(name, source)
        names, _ = self.member(NEW).itemised(name, source.take(slice(0, 1)))
        return names, self.by_group(source, lambda fit, own, _: fit.itemised(name, own)[1])


class PooledPoint(Pooled, Point):
    pass


class PooledDraws(Pooled, Draws):
    pass


@dataclass(frozen=True, eq=False)
class Member(Fit):
    """One group, or any new one. Its parameters are made from the population's when they are asked for."""

    population: Pooled
    index: int

    @property
    def has_posterior(self) -> bool:  # type: ignore[override]
        return self.population.has_posterior

    @property
    def n_values(self) -> int:
        return self.population.n_values

    @property
    def n_draws(self) -> int:
        return self.population.n_draws

    def draws(self, name: str, count: int | None = None) -> Parameters:
        if name not in self.joint.variation:
            return self.population.draws(name, count)
        if not self.has_posterior:
            return self._averaged(name)
        randomness = Randomness([self.sampler.seed, self.index - NEW, *b"group ", *name.encode()])
        return self.joint.variation[name].draw_group(*self._given(name, count), randomness)

    def _averaged(self, name: str) -> Parameters:
        return self.joint.variation[name].average_group(*self._given(name, _AVERAGED))

    def _given(self, name: str, count: int | None) -> tuple[Parameters, Any, int]:
        """The population's draws, with this group's alone among the groups', and its statistics."""
        parameters, statistics = self.population.parameters[name], self.population.groups.statistics[name]
        own = {key: x[..., self.index, None, :] if key == "group_z" else x for key, x in parameters.items()}
        draws = thinned(own, count, self.n_values) if self.has_posterior else {key: x[None] for key, x in own.items()}
        return draws, statistics, self.index

    def _learned_log_shares(self) -> PerClass:
        log_shares = self.joint.log_shares({CLASS: self._averaged(CLASS)})
        return logsumexp(log_shares, axis=0) - np.log(len(log_shares))

    def _scorer(self, name: str, likelihood: Likelihood) -> Scorer:
        if name not in self.joint.variation:
            return self.population.scorers[name]
        averaged = self._averaged(name)
        if self.has_posterior:
            return likelihood.matched(averaged)
        return likelihood.kernel.at({key: value[0] for key, value in averaged.items()})
