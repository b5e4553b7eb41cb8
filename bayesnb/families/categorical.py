"""Levels: x | y=c ~ Categorical(θ[c]), with a Dirichlet prior on θ."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from bayesnb.backend.arrays import Array, ratio
from bayesnb.backend.deferred import jnp
from bayesnb.conjugate.dirichlet import Counts, Dirichlet
from bayesnb.conjugate.factor import Factor, Parameters
from bayesnb.encoding.base import Encoder
from bayesnb.encoding.levels import Levels
from bayesnb.encoding.source import Column, Reader, Source
from bayesnb.errors import InputError
from bayesnb.families.base import KnownLevels, Likelihood
from bayesnb.families.domain import GAP, NO_EDGES, UNSEEN, Domain
from bayesnb.families.part import Part
from bayesnb.families.tabular import TableFamily, TableLikelihood
from bayesnb.priors.options import check_choice
from bayesnb.priors.stated import Stated, check_stated


@dataclass(frozen=True, kw_only=True)
class Categorical(TableFamily):
    """A table of level probabilities for each class.

    `concentration` is a number, "auto" or a NumPyro distribution, and `base` ("uniform", "pooled" or
    "learned") says what the tables shrink towards. `missing="level"` makes a gap a level of its own.
    `prior={"prob": ...}` replaces the Dirichlet by any distribution on the simplex, in level order.
    """

    name = "categorical"
    numeric = False
    concentration: Any = field(default=None, kw_only=False)
    missing: str = "skip"
    prior: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("missing", self.missing, ("skip", "level"))
        if self.prior is not None:
            if not isinstance(self.prior, Mapping) or not self.prior or self.concentration is not None:
                raise InputError("Give Categorical either concentration= or prior={'prob': distribution}.")
            check_stated(self.prior, ["prob"])

    def groups(self, columns: Sequence[Column]) -> list[Sequence[Column]]:
        return [columns] if self.prior is None else [(column,) for column in columns]

    def under(self, concentration: object) -> Self:
        return super().under(concentration) if self.prior is None else self

    def encoder(self, columns: Sequence[Column], source: Source) -> tuple[Encoder, Reader]:
        return Levels.of(columns, source, counts_gaps=self.missing == "level")

    @property
    def likelihood(self) -> type[Likelihood]:
        return CategoricalLikelihood

    @property
    def borrows_rows(self) -> bool:
        return self.prior is None and super().borrows_rows

    @property
    def pools(self) -> bool:
        return self.prior is None and super().pools


class LevelsLikelihood[E: Levels](TableLikelihood[E]):
    def known_levels(self) -> dict[Column, KnownLevels]:
        # Good and Turing: new levels come about as often as those that were seen once.
        encoder, seen = self.encoder, self.statistics.n.sum(axis=0)
        novelty = ratio(encoder.tables.sum(seen * (seen < 2)), encoder.tables.sum(seen))

        def knows(j: int, value: Hashable) -> bool:
            return encoder.cell(j, value) >= 0

        return {c: KnownLevels(encoder.levels[j], partial(knows, j), novelty[j]) for j, c in enumerate(encoder.columns)}

    @cached_property
    def domains(self) -> list[Domain]:
        encoder = self.encoder

        def locate(j: int, source: Source) -> Array:
            coded = source.levels([encoder.columns[j]])
            cell_of = np.full(max(coded.values[0]) + 1, GAP)
            for code, value in coded.values[0].items():
                cell = encoder.cell(j, value)
                cell_of[code] = cell - self.starts[j] if cell >= 0 else GAP if value is None else UNSEEN
            return cell_of[coded.codes(slice(0, source.n_rows))[0]]

        return [
            Domain(column, encoder.levels[j], NO_EDGES, partial(locate, j), self.counts_in(j))
            for j, column in enumerate(encoder.columns)
        ]


class CategoricalLikelihood(LevelsLikelihood[Levels]):
    def factor(self, prior: Dirichlet, counts: Counts) -> Factor:
        if self.family.prior is None:
            return super().factor(prior, counts)
        start = {"prob": counts.tables.normalise(counts.n + 1)}
        return Factor(Stated.of(self.family.prior, start, self.context.classes, _log_prob), counts)

    def join(self, draws: Mapping[Part, Parameters], n_draws: int) -> Parameters:
        """A column with a stated prior is a block by itself."""
        return super().join(draws, n_draws) if self.family.prior is None else next(iter(draws.values()))


def _log_prob(values: Parameters) -> Parameters:
    return {"log_prob": jnp.log(values["prob"])}
