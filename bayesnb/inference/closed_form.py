"""The exact posterior of conjugate priors."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from bayesnb.backend.arrays import PerClass, Scores
from bayesnb.backend.randomness import Randomness
from bayesnb.backend.sparse import on_host
from bayesnb.backend.threads import core_count, in_threads, row_blocks
from bayesnb.conjugate.factor import Parameters
from bayesnb.encoding.source import Source
from bayesnb.families.base import Likelihood
from bayesnb.inference.fit import Fit
from bayesnb.limits import check_array_size
from bayesnb.model.joint import block_of
from bayesnb.model.tally import CLASS
from bayesnb.scoring.base import Scorer, fold_draws

# Past this many numbers, a few rows are scored under a block's draws batch by batch, without holding them all.
_HELD_CELLS = 2**24


class ClosedForm(Fit):
    """It predicts without draws, and makes independent ones when they are asked for."""

    def _learned_log_shares(self) -> PerClass:
        return self.joint.log_shares({CLASS: self.joint.factors[CLASS].posterior.mean()})

    def _scorer(self, name: str, likelihood: Likelihood) -> Scorer:
        return likelihood.predictive()

    def for_rows(self, source: Source) -> Self:
        likelihoods = {name: likelihood.for_rows(source) for name, likelihood in self.joint.likelihoods.items()}
        is_same = likelihoods == self.joint.likelihoods
        return self if is_same else replace(self, joint=replace(self.joint, likelihoods=likelihoods))

    @cached_property
    def _latest(self) -> dict[str, Parameters]:
        return {}

    def draws(self, name: str, count: int | None = None) -> Parameters:
        count, drawn = min(count or self.n_draws, self.n_draws), self._latest.get(name, {})
        if not drawn or len(next(iter(drawn.values()))) != count:
            what = f"Draws of {self.joint.describe(name)}"
            check_array_size(what, "Lower draws=.", draws=count, parameters=self.joint.dimension(name))
            parts = list(self.draw_batches(name, count))
            drawn = self._latest[name] = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
        return drawn

    def draw_batches(self, name: str, count: int) -> Iterator[Parameters]:
        waves = itertools.batched(row_blocks(min(count, self.n_draws), self.joint.dimension(name)), core_count())
        return (drawn for wave in waves for drawn in in_threads(partial(self._draw, name), wave))

    def _draw(self, name: str, batch: slice) -> Parameters:
        drawn: Parameters = {}
        for stream, (factor_name, factor) in enumerate(self.joint.factors.items(), start=1):
            if block_of(factor_name) == name:
                randomness = Randomness([self.sampler.seed, stream, batch.start], self.sampler.device)
                drawn |= factor.posterior.draw(randomness, (batch.stop - batch.start,))
        return drawn

    def _scores_under_draws(self, name: str, source: Source, count: int) -> Callable[[slice], Scores]:
        likelihood, dimension = self.joint.likelihoods[name], self.joint.dimension(name)
        if count * dimension <= _HELD_CELLS or source.n_rows * len(self.classes) > dimension:
            return super()._scores_under_draws(name, source, count)
        # With more words than rows, the rows' scores take less room than the draws.
        shape = {"rows": source.n_rows, "draws": count, "classes": len(self.classes)}
        check_array_size(f"The scores of {self.joint.describe(name)}", "Lower draws=, or pass fewer rows.", **shape)
        cells, batches = (
            on_host(likelihood.encoder.read(source)(slice(0, source.n_rows))),
            self.draw_batches(name, count),
        )
        return np.hstack([likelihood.kernel.at(fold_draws(batch)).on_host(cells) for batch in batches]).__getitem__
