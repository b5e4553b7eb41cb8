"""The fitted calibrated model, as a `Predictor`."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayesnb.backend.arrays import PerClass, Scores, ScoresByDraw, Terms
from bayesnb.backend.device import Device
from bayesnb.backend.sparse import row_of_entry
from bayesnb.calibration.arrays import Rows, as_classes
from bayesnb.calibration.densities import WHOLE
from bayesnb.calibration.effects import Effect
from bayesnb.calibration.inputs import Inputs
from bayesnb.calibration.posterior import Draws, Posterior
from bayesnb.calibration.readings import Density, Words
from bayesnb.encoding.source import Column
from bayesnb.errors import UnavailableError
from bayesnb.families.base import Acquainted
from bayesnb.inference.nuts import Run, Sampler
from bayesnb.inference.predictor import PRIOR_TERM, GroupWork
from bayesnb.limits import check_array_size

BIAS_TERM = "(class bias)"


def joint_name(columns: Sequence[Column]) -> Hashable:
    return columns[0] if len(columns) == 1 else " × ".join(map(str, columns))


@dataclass(frozen=True, eq=False)
class Calibrated:
    inputs: Inputs
    posterior: Posterior
    log_shares: PerClass
    n_rows: int
    run: Run | None = None

    def __getstate__(self) -> dict[str, object]:
        """A pickle leaves out the caches."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def classes(self) -> tuple[Hashable, ...]:
        return self.inputs.tables.classes

    @property
    def sampler(self) -> Sampler:
        return self.inputs.tables.sampler

    @property
    def device(self) -> Device:
        return self.sampler.device

    @property
    def likelihoods(self) -> list[Acquainted]:
        return [*self.inputs.tables.likelihoods, self.inputs]

    @property
    def width(self) -> int:
        design = self.posterior.design
        return len(design.effects) + design.terms[-1].stop * design.n_outputs

    @property
    def n_draws(self) -> int:
        return self.inputs.tables.n_draws

    def draws(self, count: int) -> Draws:
        return self.posterior.draws(min(count, self.n_draws), self.sampler.seed)

    def require_run(self, what: str) -> Run:
        if self.run is None:
            raise UnavailableError(f"{what} describes a sampler, and method='map' needs none. Fit with method='nuts'.")
        return self.run

    @cached_property
    def columns(self) -> list[tuple[Column, ...]]:
        """Those of each effect. Effects of the same columns give them in one order, and make one term."""
        first: dict[frozenset[Column], tuple[Column, ...]] = {}
        return [first.setdefault(frozenset(own), own) for own in map(self._columns, self.posterior.design.effects)]

    @cached_property
    def readable(self) -> dict[tuple[Column, ...], tuple[int, ...]]:
        """The axes of each effect that has cells, by their measures' names."""
        return {tuple(self.inputs.measures[axis].name for axis in axes): axes for axes in self.posterior.on_grid}

    def _columns(self, effect: Effect) -> tuple[Column, ...]:
        if effect.grid.columns:
            return tuple(dict.fromkeys(self.inputs.measures[axis].column for axis in effect.grid.columns))
        match effect.readings:
            case [(_, Words(bag=bag)), *_]:
                return tuple(self.inputs.encoder(self.inputs.bags[bag]).terms)
            case [(_, Density(term=term))]:
                return self.inputs.terms[term].columns
        return (BIAS_TERM,)

    def by_group(self, source: Any, work: GroupWork) -> Any:
        return work(self, source, slice(None))

    def for_rows(self, source: Any) -> Self:
        return self

    def log_joint(self, source: Any) -> Callable[[slice], Scores]:
        read, posterior, executor = self.inputs.of_new_rows(source), self.posterior, source.executor

        def joint(rows: slice) -> Scores:
            scores = posterior.scores(executor.place(posterior.design.chunk(read(rows), left_out=False)))
            return as_classes(scores.T, len(self.classes)) + self.log_shares

        return joint

    def log_joint_draws(self, source: Any, count: int) -> Callable[[slice], ScoresByDraw]:
        read, posterior, draws = self.inputs.of_new_rows(source, with_doubts=True), self.posterior, self.draws(count)

        def joint(rows: slice) -> ScoresByDraw:
            scores = posterior.score_draws(read(rows), draws, source.executor)
            return as_classes(scores, len(self.classes)) + self.log_shares

        return joint

    def explain(self, source: Any) -> tuple[Sequence[Hashable], Terms]:
        """One term for each column or pair. A text is itemised by its words."""
        design, n_classes = self.posterior.design, len(self.classes)
        _check_explanation(source.n_rows, 1 + len(design.effects) + design.terms[-1].stop, n_classes)
        rows = self.inputs.of_new_rows(source)(slice(0, source.n_rows))
        parts = as_classes(self.posterior.parts(design.chunk(rows, left_out=False)).mT, n_classes)
        summed: dict[tuple[Column, ...], Any] = {(PRIOR_TERM,): np.tile(self.log_shares, (source.n_rows, 1))}
        itemised: dict[tuple[Column, ...], tuple[Sequence[Hashable], Terms]] = {}
        for effect, own, columns, part in zip(design.effects, design.terms, self.columns, parts, strict=True):
            if items := self._itemised(effect, self.posterior.weight[own], source, rows):
                itemised[columns] = items[0], items[1] + itemised.get(columns, ((), 0.0))[1]
            else:
                summed[columns] = summed.get(columns, 0.0) + part
        names = [*map(joint_name, summed), *(name for own, _ in itemised.values() for name in own)]
        return names, np.hstack([np.stack(list(summed.values()), 1), *(values for _, values in itemised.values())])

    def _itemised(
        self, effect: Effect, weight: Any, source: Any, rows: Rows
    ) -> tuple[Sequence[Hashable], Terms] | None:
        readings: list[Any] = [reading for _, reading in effect.readings]
        match readings:
            case [Density(term=term)] if self.inputs.terms[term].place[1] == WHOLE:
                names, values = self.inputs.densities.itemised(self.inputs.terms[term], source)
                return names, weight[0] * values
            case [Words(bag=bag), *_]:
                cells, encoder = rows.bags[bag], self.inputs.encoder(self.inputs.bags[bag])
                used, place = np.unique(cells.indices, return_inverse=True)
                _check_explanation(source.n_rows, len(used), len(self.classes))
                values = np.zeros((source.n_rows, len(used), len(self.classes)))
                entries = np.tensordot(weight, [reading.entries(rows) for reading in readings], 1)
                values[row_of_entry(cells), place] = as_classes(entries, len(self.classes))
                return [encoder.word_name(encoder.words[word]) for word in used], values
        return None


def _check_explanation(rows: int, terms: int, classes: int) -> None:
    check_array_size("The explanation", "Explain fewer rows at a time.", rows=rows, terms=terms, classes=classes)
