"""A model with what inference found: the one result of all four methods."""

import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.special import logsumexp

from bayesnb.backend.arrays import Array, evenly_spaced
from bayesnb.backend.device import Device
from bayesnb.backend.randomness import Randomness
from bayesnb.backend.threads import blocks_within, core_count, in_threads, row_blocks
from bayesnb.conjugate.factor import Parameters
from bayesnb.errors import UnavailableError
from bayesnb.families.base import Block, Scorer, fold_draws
from bayesnb.families.numeric import average_over_draws, warn_of_few_draws
from bayesnb.families.source import Source
from bayesnb.inference.nuts import Run, Sampler
from bayesnb.inference.predictor import PRIOR_TERM
from bayesnb.limits import require_room
from bayesnb.model.model import CLASS, Model, block_of, by_block

# Past this many numbers, a few rows are scored under a block's draws batch by batch, without holding them all.
_HELD_CELLS = 2**24


@dataclass(frozen=True, eq=False)
class Fit:
    """It holds a `point` (MLE, MAP), a `run` (NUTS), or neither, when the posterior is the closed form."""

    model: Model
    sampler: Sampler
    point: dict[str, Parameters] | None = None
    run: Run | None = None
    # With unlabelled rows the model holds the labelled ones alone, and the posterior does not factorise.
    used_unlabelled: bool = False
    _drawn: dict[str, Parameters] = field(default_factory=dict, init=False, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle leaves out the caches, which can be far larger than the model."""
        return type(self), (self.model, self.sampler, self.point, self.run, self.used_unlabelled)

    @property
    def method(self) -> str:
        return "nuts" if self.run else self.model.rule

    @property
    def classes(self) -> tuple[Hashable, ...]:
        return self.model.classes

    @property
    def device(self) -> Device:
        return self.sampler.device

    @property
    def blocks(self) -> list[Block]:
        return list(self.model.blocks.values())

    @cached_property
    def width(self) -> int:
        return sum(block.width for block in self.model.blocks.values())

    def require_closed_form(self, what: str, instead: str) -> None:
        if self.used_unlabelled:
            raise UnavailableError(f"{what} needs a closed form, and unlabelled rows leave none. {instead}")
        self.model.require_closed_form(what, instead)

    # The posterior

    @property
    def n_draws(self) -> int:
        if self.point is not None:
            raise UnavailableError(
                f"method={self.method!r} gives one value for each parameter, and so no posterior. "
                "Fit with method='exact' or method='nuts'."
            )
        return self.sampler.chains * self.sampler.draws

    def draws(self, name: str, count: int | None = None) -> Parameters:
        """At most `count` draws (draw, class, ...) of a block's parameters, or of those named `CLASS`."""
        count = min(count or self.n_draws, self.n_draws)
        if self.run is not None:
            spaced = slice(None) if count == self.n_draws else evenly_spaced(count, self.n_draws)
            return {key: value[spaced] for key, value in by_block(self.run.draws)[name].items()}
        drawn = self._drawn.get(name, {})
        if not drawn or len(next(iter(drawn.values()))) != count:
            what = f"Draws of {self.model.describe(name)}"
            require_room(what, "Lower draws=.", draws=count, parameters=self.model.dimension(name))
            parts = list(self.draw_batches(name, count))
            drawn = self._drawn[name] = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
        return drawn

    def draw_batches(self, name: str, count: int) -> Iterator[Parameters]:
        """The same draws a few at a time, for blocks with too many parameters to hold them all."""
        batches = row_blocks(min(count, self.n_draws), self.model.dimension(name))
        if self.run is None:
            waves = itertools.batched(batches, core_count())
            return (drawn for wave in waves for drawn in in_threads(partial(self._draw, name), wave))
        drawn = self.draws(name, count)
        return ({key: value[batch] for key, value in drawn.items()} for batch in batches)

    def _draw(self, name: str, batch: slice) -> Parameters:
        drawn: Parameters = {}
        for stream, (factor_name, factor) in enumerate(self.model.factors.items(), start=1):
            if block_of(factor_name) == name:
                randomness = Randomness([self.sampler.seed, stream, batch.start], self.sampler.device)
                drawn |= factor.posterior.draw(randomness, (batch.stop - batch.start,))
        return drawn

    def log_share_draws(self, count: int | None = None) -> Array:
        """(draw, class)"""
        if self.model.fixed_log_shares is None:
            return self.model.log_shares({CLASS: self.draws(CLASS, count)})
        return np.tile(self.model.fixed_log_shares, (min(count or self.n_draws, self.n_draws), 1))

    # Prediction

    @cached_property
    def log_shares(self) -> Array:
        if self.point is not None or self.model.fixed_log_shares is not None:
            return self.model.log_shares(self.point or {})
        if self.run is not None:
            return logsumexp(self.log_share_draws(), axis=0) - np.log(self.n_draws)
        return self.model.log_shares({CLASS: self.model.factors[CLASS].posterior.mean()})

    @cached_property
    def scorers(self) -> dict[str, Scorer]:
        blocks = self.model.blocks
        if self.point is not None:
            return {name: block.likelihood(self.point[name]) for name, block in blocks.items()}
        if self.run is not None:
            # Each factor is averaged on its own, since an average of long products is ruled by a few draws.
            return {name: block.averaged(self.draws(name)) for name, block in blocks.items()}
        return {name: block.predictive() for name, block in blocks.items()}

    @property
    def _is_coupled(self) -> bool:
        return self.used_unlabelled and self.run is not None

    def log_joint(self, source: Source) -> Callable[[slice], Array]:
        if self._is_coupled:
            return self._averaged_joint(source)
        parts = [(self.scorers[name], block.read(source)) for name, block in self.model.blocks.items()]
        device = self.device.for_work(source.n_rows * self.width * len(self.classes))
        log_shares = self.log_shares

        def joint(rows: slice) -> Array:
            total = np.empty((rows.stop - rows.start, len(log_shares)), order="F")
            total[:] = log_shares
            for scorer, read in parts:
                total += scorer.bulk(read(rows), device)
            return total

        return joint

    def log_joint_draws(self, source: Source, count: int) -> Callable[[slice], Array]:
        log_shares = self.log_share_draws(count)
        device = self.device.for_work(source.n_rows * self.width * log_shares.size)
        parts = [self._scores_under_draws(name, source, len(log_shares), device) for name in self.model.blocks]

        def joint(rows: slice) -> Array:
            total = np.tile(log_shares.ravel(), (rows.stop - rows.start, 1))
            for scores in parts:
                total += scores(rows)
            return total.reshape(len(total), *log_shares.shape)

        return joint

    def _scores_under_draws(self, name: str, source: Source, count: int, device: Device) -> Callable[[slice], Array]:
        """One block's part of `log_joint_draws`, as (row, draw × class)."""
        block, dimension = self.model.blocks[name], self.model.dimension(name)
        read = block.read(source)
        if self.run or count * dimension <= _HELD_CELLS or source.n_rows * len(self.classes) > dimension:
            scorer = block.likelihood(fold_draws(self.draws(name, count)))
            return lambda rows: scorer.bulk(read(rows), device)
        # With more words than rows, the rows' scores take less room than the draws.
        shape = {"rows": source.n_rows, "draws": count, "classes": len(self.classes)}
        require_room(f"The scores of {self.model.describe(name)}", "Lower draws=, or pass fewer rows.", **shape)
        cells, batches = read(slice(0, source.n_rows)), self.draw_batches(name, count)
        return np.hstack([block.likelihood(fold_draws(batch)).bulk(cells, device) for batch in batches]).__getitem__

    def _averaged_joint(self, source: Source) -> Callable[[slice], Array]:
        under_draws = self.log_joint_draws(source, self.n_draws)

        def joint(rows: slice) -> Array:
            parts = map(under_draws, blocks_within(rows, self.n_draws * len(self.classes)))
            mean, sound = map(np.concatenate, zip(*(average_over_draws(part, 1) for part in parts), strict=True))
            # A class far behind the leader has no say, however rough its own estimate.
            is_close = mean > mean.max(axis=1, keepdims=True) - 3
            if (is_close & ~sound)[is_close.sum(axis=1) > 1].any():
                warn_of_few_draws()
            return mean

        return joint

    def explain(self, source: Source) -> tuple[Sequence[Hashable], Array]:
        rows, blocks = slice(0, source.n_rows), self.model.blocks
        shape = {"rows": source.n_rows, "terms": 1 + sum(len(block.terms) for block in blocks.values())}
        require_room("The explanation", "Explain fewer rows at a time.", **shape, classes=len(self.classes))
        names: list[Hashable] = [PRIOR_TERM]
        terms = [np.tile(self.log_shares, (source.n_rows, 1, 1))]
        for name, block in blocks.items():
            block_names, block_terms = block.itemise(self.scorers[name], block.read(source)(rows))
            names += block_names
            terms.append(block_terms)
        if self._is_coupled:
            names.append("(dependence between parameters)")
            terms.append((self.log_joint(source)(rows) - sum(term.sum(axis=1) for term in terms))[:, None])
        return names, np.concatenate(terms, axis=1)
