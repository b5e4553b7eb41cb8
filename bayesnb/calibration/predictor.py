"""Tables and weights together: the fitted calibrated model."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bayesnb.backend.arrays import Array, append_zero, evenly_spaced
from bayesnb.backend.device import HOST, Device
from bayesnb.backend.threads import row_blocks
from bayesnb.calibration.newton import Mode
from bayesnb.calibration.posterior import normal_draws, table_draws
from bayesnb.calibration.terms import Layout, length
from bayesnb.calibration.weights import WeightPrior
from bayesnb.conjugate.factor import Parameters
from bayesnb.encoding.source import Column, Reader, Source
from bayesnb.errors import UnavailableError
from bayesnb.families.base import Likelihood
from bayesnb.inference.closed_form import ClosedForm
from bayesnb.inference.fit import Fit
from bayesnb.inference.nuts import Run
from bayesnb.inference.predictor import PRIOR_TERM
from bayesnb.limits import check_array_size
from bayesnb.model.joint import Joint
from bayesnb.model.tally import Tally
from bayesnb.scoring.base import Scorer, fold_draws

BIAS_TERM = "(class bias)"
# Up to this many numbers, the tables' draws are held at once.
_HELD_CELLS = 2**24


@dataclass(frozen=True, eq=False)
class Calibrated:
    """`tables` are tallies, which merge. The weights come from a sample of `n_rows` distinct rows."""

    layout: Layout
    tables: Fit
    prior: WeightPrior
    mode: Mode
    # The classes along the bias's axis. Tables of more rows than the sample may know further ones.
    weighed_classes: tuple[Hashable, ...]
    n_rows: int
    # How many observations a unit of sample weight stands for: below 1 if rows were copied.
    scale: float
    # The columns that only repeat another, with that other.
    copies: dict[Column, Column]
    weight_draws: Parameters | None = None
    run: Run | None = None

    # Other tables under the same weights

    def with_tables(self, tally: Tally) -> Self:
        """The same terms and weights, on tables of more rows."""
        return replace(self, tables=ClosedForm(Joint.of(tally, self.tables.joint.assumptions), self.tables.sampler))

    # The weights

    def require_run(self, what: str) -> Run:
        if self.run is None:
            raise UnavailableError(
                f"{what} needs posterior draws of the weights, and method='map' finds only their mode. "
                "Fit with method='nuts', or see summary()."
            )
        return self.run

    @cached_property
    def point(self) -> Parameters:
        """The weights that predict: the mode, or the mean of the NUTS draws."""
        if self.run is None:
            return self._aligned(self.mode.parameters)
        return {name: values.mean(axis=0) for name, values in self.draws(self.n_draws).items()}

    def draws(self, count: int) -> Parameters:
        count = min(count, self.n_draws)
        if self.weight_draws is not None:
            spaced = evenly_spaced(count, self.n_draws)
            return self._aligned({name: values[spaced] for name, values in self.weight_draws.items()})
        z = np.random.default_rng([self.tables.sampler.seed, 0]).standard_normal((count, len(self.mode.curvature)))
        return self._aligned(normal_draws(self.mode, z))

    def _aligned(self, parameters: Parameters) -> Parameters:
        place = {label: index for index, label in enumerate(self.weighed_classes)}
        bias = append_zero(parameters["bias"])[..., [place.get(label, -1) for label in self.classes]]
        return parameters | {"bias": bias}

    # Prediction

    @property
    def classes(self) -> tuple[Hashable, ...]:
        return self.tables.classes

    @property
    def device(self) -> Device:
        """Weighted terms are summed on the host."""
        return HOST

    @property
    def width(self) -> int:
        return self.tables.width

    @property
    def log_shares(self) -> Array:
        return self.tables.log_shares

    @property
    def n_draws(self) -> int:
        return self.tables.n_draws

    @property
    def likelihoods(self) -> list[Likelihood]:
        return self.tables.likelihoods

    def _weighted_sum(
        self, readers: Sequence[Reader], scorers: Sequence[Scorer], weight: Array
    ) -> Callable[[slice], Array]:
        """Σ weight · term, as (row, class), for weights (term, class)."""
        blocks, n_classes = self.likelihoods, weight.shape[1]

        def total(rows: slice) -> Array:
            if not blocks:
                return np.zeros((rows.stop - rows.start, n_classes))
            parts = (
                self.layout.scored(blocks, scorers, [read(chunk) for read in readers])
                for chunk in self.layout.chunks(rows, n_classes)
            )
            return np.concatenate([np.einsum("tc,tcr->rc", weight, terms) for terms in parts])

        return total

    def log_joint(self, source: Source) -> Callable[[slice], Array]:
        weight = np.repeat(self.point["weight"][:, None], len(self.classes), axis=1)
        readers = [block.encoder.read(source) for block in self.likelihoods]
        total = self._weighted_sum(readers, list(self.tables.scorers.values()), weight)
        offset = self.log_shares + self.point["bias"]
        return lambda rows: total(rows) + offset

    def log_joint_draws(self, source: Source, count: int) -> Callable[[slice], Array]:
        drawn, joint, n_classes = self.draws(count), self.tables.joint, len(self.classes)
        offset = self.tables.log_share_draws(count) + drawn["bias"]
        readers = [block.encoder.read(source) for block in self.likelihoods]

        def under(batch: slice) -> Callable[[slice], Array]:
            scorers = [
                block.kernel.at(fold_draws(table_draws(self.tables, name, len(offset), batch)))
                for name, block in joint.likelihoods.items()
            ]
            return self._weighted_sum(readers, scorers, np.repeat(drawn["weight"][batch].T, n_classes, axis=1))

        batches = row_blocks(len(offset), sum(map(joint.dimension, joint.likelihoods)), _HELD_CELLS)
        if len(batches) == 1:
            total = under(batches[0])
        else:
            # The draws of a large vocabulary take more room than the rows' scores under them.
            shape = {"rows": source.n_rows, "draws": len(offset), "classes": n_classes}
            check_array_size("The scores under the draws", "Lower draws=, or pass fewer rows.", **shape)
            total = np.hstack([under(batch)(slice(0, source.n_rows)) for batch in batches]).__getitem__
        return lambda rows: total(rows).reshape(-1, *offset.shape) + offset

    def explain(self, source: Source) -> tuple[Sequence[Hashable], Array]:
        """A column's views make one term, and a text is itemised by its words."""
        layout, blocks, scorers = self.layout, self.likelihoods, list(self.tables.scorers.values())
        shape = {"rows": source.n_rows, "terms": 2 + len(layout.terms), "classes": len(self.classes)}
        check_array_size("The explanation", "Explain fewer rows at a time.", **shape)
        cells = [block.encoder.read(source)(slice(0, source.n_rows)) for block in blocks]
        named: dict[Hashable, Array] = {PRIOR_TERM: self.log_shares, BIAS_TERM: self.point["bias"]}
        terms = layout.scored(blocks, scorers, cells) if blocks else np.zeros(0)
        for term, weight, values in zip(layout.terms, self.point["weight"], terms, strict=True):
            if not term.reading.whole:
                named[term.name] = named.get(term.name, 0.0) + weight * values.T
        names = list(named)
        parts = [np.stack([np.broadcast_to(part, (source.n_rows, len(self.classes))) for part in named.values()], 1)]
        for index in np.flatnonzero(layout.whole):
            words, values = blocks[index].itemise(scorers[index], cells[index])
            row_length = length(blocks[index], cells[index])
            base = np.ones(source.n_rows) if row_length is None else row_length
            scale = np.zeros(source.n_rows)
            for own in layout.terms_of_bag(int(index)):
                scale += self.point["weight"][own] / base ** layout.terms[own].damping
            names += words
            parts.append(values * scale[:, None, None])
        return names, np.concatenate(parts, axis=1)
