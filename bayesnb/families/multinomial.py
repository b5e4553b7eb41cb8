"""Counts of words: each is drawn from θ[c], with a Dirichlet prior on θ.

A row is scored as a sequence of given length, so no density here holds a multinomial coefficient.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bayesnb.backend.arrays import Array, log, ratio, remainder
from bayesnb.backend.deferred import dist, jnp, numpyro
from bayesnb.conjugate.dirichlet import Counts, Dirichlet
from bayesnb.conjugate.factor import Parameters
from bayesnb.conjugate.tables import Tables
from bayesnb.families.base import Block, Scorer, Variable
from bayesnb.families.entries import Entries, class_totals, row_of_entry, row_sums, with_values
from bayesnb.families.source import Column, Membership, Reader, Source, Support
from bayesnb.families.tabular import (
    TableBlock,
    TableFamily,
    cell_information,
    draw_levels,
    require_table_room,
)
from bayesnb.families.words import CompoundWords, Words, log_rising
from bayesnb.limits import require_room

_COUNTS = Support(lambda x: x < 0, "A count cannot be negative. For numbers of either sign use 'gaussian'.")


@dataclass(frozen=True, kw_only=True)
class Multinomial(TableFamily):
    """Columns that together count the words of a document. Counts may be fractional, as TF-IDF is."""

    name = "multinomial"
    bag_of_words = True
    # Smoothing as heavy as for categories would swamp the few counts that most words have.
    default_concentration = 1.1

    def start(self, columns: Sequence[Column], source: Source) -> tuple[Block, Reader]:
        block = MultinomialBlock(self, columns)
        return block, block.read(source)


@dataclass(frozen=True, eq=False)
class MultinomialBlock(TableBlock):
    """Cells are a sparse array (row, word). All the columns make one term."""

    @property
    def width(self) -> int:
        return 32

    @property
    def overhead(self) -> int:
        return len(self.columns) // 2

    @property
    def terms(self) -> Sequence[Column]:
        return (f"counts{self.setting.suffix}",)

    @property
    def words(self) -> Sequence[Hashable]:
        """The names of the modelled words."""
        return self.columns

    @property
    def position(self) -> Array | None:
        """Each word's place among the modelled ones, or −1. None if all are modelled."""
        return None

    def read(self, source: Source) -> Reader:
        counts = source.counts(self.columns, _COUNTS)

        def without_gaps(rows: slice) -> Any:
            cells = counts(rows)
            # A stored zero would meet log 0 under MLE.
            return cells if cells.data.min(initial=1) > 0 else with_values(cells, np.nan_to_num(cells.data))

        return without_gaps

    def tally(self, cells: Any, membership: Membership) -> Counts:
        require_table_room(self, membership.n_classes, cells.shape[1])
        return Counts(class_totals(cells, membership), Tables.of([cells.shape[1]]))

    def _mean_lengths(self) -> Array:
        return ratio(self.factors[""].statistics.n.sum(axis=1), self.setting.class_counts)

    def observe(self, parameters: Parameters, outcome: Array, cells: Any | None) -> None:
        site = f"x[{self.terms[0]}]"
        if cells is None:
            length = max(1, round(np.average(self._mean_lengths(), weights=self.setting.class_counts)))
            numpyro.sample(site, dist.Multinomial(length, logits=parameters["log_prob"][outcome]))
        else:
            by_class = self.likelihood(parameters).total(Entries.of(cells))
            numpyro.factor(site, by_class[jnp.arange(len(outcome)), outcome])

    @property
    def likelihood(self) -> partial[Any]:
        return partial(Words.of, self.position)

    def predictive(self) -> Scorer:
        return CompoundWords(self.position, self.factors[""].posterior)

    def averaged(self, draws: Parameters) -> Scorer:
        """A long document's likelihood, averaged directly, would rest on a few draws."""
        return CompoundWords(self.position, Dirichlet.matching(draws["log_prob"], self.factors[""].statistics.tables))

    def survives(self, word: Array, removed: Array) -> Array:
        """Whether each word would still be in the model with so much of its count removed."""
        return np.ones(len(word), dtype=bool)

    def left_out(self, cells: Any, membership: Membership) -> Array:
        weights = self.smoothed_counts()
        totals, n_words = weights.sum(axis=1), weights.shape[1]
        if self.position is not None:
            cells = cells[:, self.position >= 0]
        row, word, x = row_of_entry(cells), cells.indices, cells.data
        removed = x * membership.copies[row]
        kept = self.survives(word, removed)
        before = weights.T[word]
        own = (np.arange(len(row)), membership.outcome[row])
        after = before * kept[:, None]
        # The prior's share stays, however small beside the count that goes.
        counts = self.factors[""].statistics.n[own[1], word]
        prior = np.broadcast_to(self.factors[""].prior.pseudo_counts(self.setting.rule), weights.shape)
        after[own] = np.maximum(remainder(counts, removed) + prior[own[1], word], 0) * kept
        totals = remainder(totals, row_sums(cells, before - after))
        x, after[~kept] = x * kept, 1
        length = row_sums(cells, x)
        if self.setting.rule == "exact":
            return (row_sums(cells, log_rising(after, x)) - log_rising(totals + (totals == 0), length))[:, None]
        # A class left with no words at all is uniform.
        shares = ratio(after, totals[row], 1 / np.maximum(n_words - row_sums(cells, 1.0 - kept), 1)[row, None])
        return row_sums(cells, x[:, None] * log(shares))[:, None]

    def draw_documents(self, rng: np.random.Generator, parameters: Parameters, outcome: Array) -> tuple[Array, Array]:
        """The length of each document, and all their words in a row. Lengths follow the classes' means."""
        means = self._mean_lengths()
        lengths = rng.poisson(means[outcome % len(means)])
        require_room("The simulated documents", "Ask for fewer rows.", words=lengths.sum())
        if not lengths.any():
            return lengths, np.zeros(0, dtype=np.intp)
        return lengths, draw_levels(rng, parameters["log_prob"], np.repeat(outcome, lengths))

    def simulate(self, rng: np.random.Generator, parameters: Parameters, outcome: Array) -> dict[Column, Array]:
        require_room("The simulated counts", "Ask for fewer rows.", rows=len(outcome), columns=len(self.columns))
        lengths, words = self.draw_documents(rng, parameters, outcome)
        counts = np.zeros((len(self.columns), len(outcome)), dtype=np.int64)
        np.add.at(counts, (words, np.repeat(np.arange(len(outcome)), lengths)), 1)
        return dict(zip(self.columns, counts, strict=True))

    def word_name(self, word: Hashable) -> Hashable:
        return word

    def itemise(self, scorer: Any, cells: Any) -> tuple[Sequence[Hashable], Array]:
        """The words that occur in these rows, and then the term that depends on length alone."""
        place = cells.indices if self.position is None else self.position[cells.indices]
        entry, length = np.flatnonzero(place >= 0), scorer.length(cells)
        used, term = np.unique(place[entry], return_inverse=True)
        shape = {"rows": len(length), "words": len(used) + 1, "classes": length.shape[1]}
        require_room("The explanation", "Explain fewer rows at a time.", **shape)
        terms = np.zeros(tuple(shape.values()))
        terms[row_of_entry(cells)[entry], term] = scorer.entries(cells.indices[entry], cells.data[entry])
        terms[:, -1] = length
        return [*(self.word_name(self.words[word]) for word in used), f"{self.terms[0]} (length)"], terms

    def variables(self, parameters: Parameters) -> Iterator[Variable]:
        return self.table_variables(parameters, [self.words])

    def information(self, draws: Parameters, shares: Array) -> tuple[Sequence[Hashable], Array]:
        """Each word's part of the information in one word of a document."""
        return [self.word_name(word) for word in self.words], cell_information(draws, shares)
