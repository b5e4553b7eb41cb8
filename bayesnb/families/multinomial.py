"""Counts of words: each word is drawn from θ[c], with a Dirichlet prior on θ.

A row is scored as a sequence of given length, so no density here holds a multinomial coefficient. A document that
is generated has a Poisson length, about its class's mean.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from bayesnb.backend.arrays import Array, PerClass, PerRow, Scores, Shares, Terms, ratio, remainder
from bayesnb.backend.deferred import dist, jnp
from bayesnb.backend.sparse import Entries, Sparse, row_of_entry, row_sums
from bayesnb.conjugate.dirichlet import Counts, Dirichlet
from bayesnb.conjugate.factor import Parameters
from bayesnb.conjugate.rules import Rule, between_counts
from bayesnb.conjugate.tables import Tables
from bayesnb.counting import Membership, sums_of
from bayesnb.encoding.source import Column, Reader, Source
from bayesnb.encoding.words import Documents, ReadAlready, WordCounts
from bayesnb.families.base import Context, Removal
from bayesnb.families.domain import NO_EDGES, Domain
from bayesnb.families.part import Part
from bayesnb.families.tabular import DirichletLikelihood, TableFamily, TablePart, cell_information, check_table_size
from bayesnb.limits import check_array_size
from bayesnb.scoring.base import Scorer
from bayesnb.scoring.words import CompoundWords, WordKernel, Words

# With fewer words, drawing them all is quick, and every row gets the same draws whichever others come with it.
_MANY_WORDS = 1000


@dataclass(frozen=True, kw_only=True)
class Multinomial(TableFamily):
    """Columns that together count the words of a document. Counts may be fractional, as TF-IDF is."""

    name = "multinomial"
    bag_of_words = True
    # Smoothing as heavy as for categories would swamp the few counts that most words have.
    default_concentration = 1.1
    shrinks_by_default = False
    # A document has many words, so none can be lumped with another.
    telling_levels = np.inf

    def encoder(self, columns: Sequence[Column], source: Source) -> tuple[Documents, Reader]:
        return (encoder := WordCounts(columns)), encoder.read(source)

    def count(self, encoder: Documents, cells: Sparse, membership: Membership) -> Counts:
        check_table_size(encoder, membership.n_classes, cells.shape[1])
        return Counts(sums_of(cells, membership), Tables.of([cells.shape[1]]))

    def modelled(self, encoder: Any, counts: Counts, context: Context) -> tuple[Documents, Counts]:
        return replace(encoder, name=f"counts{context.suffix}") if context.suffix else encoder, counts

    @property
    def likelihood(self) -> type["MultinomialLikelihood"]:
        return MultinomialLikelihood


class BagPart(TablePart):
    """The family's distribution is that of one word."""

    @property
    def levels(self) -> Sequence[Hashable]:
        return self.likelihood.encoder.words

    @property
    def mean_length(self) -> PerClass:
        return ratio(self.likelihood.statistics.n.sum(axis=1), self.likelihood.context.class_sizes)

    def observed(self, cells: Sparse) -> Entries:
        return Entries.of(cells)

    def given(self, theta: Parameters, outcome: PerRow, observed: Entries | None) -> tuple["dist.Distribution", object]:
        if observed is None:
            # Words in a Poisson number are independent Poisson counts.
            return dist.Poisson(
                jnp.asarray(self.mean_length[:, None] * self.distribution(theta).probs)[outcome]
            ).to_event(1), None
        own = self.log_prob(theta, observed)[jnp.arange(len(outcome)), outcome]
        return dist.Unit(own), jnp.empty((len(outcome), 0))

    def log_prob(self, theta: Parameters, observed: Entries) -> Scores:
        return observed @ self.distribution(theta).logits.T

    def draw(self, rng: np.random.Generator, theta: Parameters, outcome: PerRow) -> Sparse:
        lengths = rng.poisson(self.mean_length[outcome % len(self.mean_length)])
        check_array_size("The simulated documents", "Ask for fewer rows.", words=lengths.sum())
        words = super().draw(rng, theta, np.repeat(outcome, lengths))
        entries = np.ones(len(words), dtype=int), words, np.append(0, lengths.cumsum())
        return sparse.csr_array(entries, (len(outcome), len(self.levels)))


class MultinomialLikelihood(DirichletLikelihood[Documents]):
    def split(self) -> Iterator[Part]:
        if self.statistics.n.size:
            yield BagPart(self, 0)

    @property
    def kernel(self) -> WordKernel:
        return WordKernel()

    def predictive(self) -> Scorer:
        return CompoundWords(self.factors[""].posterior)

    def averaged(self, draws: Parameters) -> Scorer:
        """A long document's likelihood, averaged directly, would rest on a few draws."""
        return CompoundWords(Dirichlet.matching(draws["log_prob"], self.statistics.tables))

    def for_rows(self, source: Source) -> "MultinomialLikelihood":
        """Some cells of a Dirichlet and the sum of the others are a Dirichlet again."""
        n_words = self.statistics.n.shape[1]
        if n_words < _MANY_WORDS or source.n_rows > n_words or source.executor.home is not None:
            return self
        cells = self.encoder.read(source)(slice(0, source.n_rows))
        used, place = np.unique(cells.indices, return_inverse=True)
        if 2 * len(used) > n_words:
            return self
        tables, is_other = Tables.of([len(used) + 1]), np.bincount(used, minlength=n_words) == 0

        def lumped(by_word: Array) -> Array:
            return np.column_stack([by_word[:, used], by_word @ is_other])

        read = sparse.csr_array((cells.data, place, cells.indptr), (source.n_rows, len(used) + 1))
        counts, prior = Counts(lumped(self.statistics.n), tables), Dirichlet(lumped(self.prior.concentration), tables)
        return type(self)(self.family, ReadAlready(self.encoder.terms, read), counts, prior, self.context)

    @cached_property
    def word_totals(self) -> Array:
        return self.statistics.n.sum(axis=0)

    def surviving(self, cells: Sparse, removed: Membership) -> Array:
        """For each entry, whether its word would still be in the model without the row."""
        left = remainder(self.word_totals[cells.indices], cells.data * removed.copies[row_of_entry(cells)])
        return self.encoder.is_common(left)

    def left_out(self, read: Reader, removal: Removal, rule: Rule) -> Callable[[slice], Terms]:
        counts = self.statistics.n
        pseudo_counts = np.broadcast_to(rule.pseudo_counts(self.factors[""]), counts.shape)
        weights = (counts + pseudo_counts).T.copy()
        totals, shrinkage = weights.sum(axis=0), self.shrinkage(rule)

        def terms(rows: slice) -> Terms:
            cells, removed = read(rows), removal.removed.rows(rows)
            row, word, kept = row_of_entry(cells), cells.indices, self.surviving(cells, removed)
            before, outcome = weights[word], removed.outcome[row]
            after = before * kept[:, None]
            # The prior's share stays, however small beside the count that goes.
            own = remainder(counts[outcome, word], cells.data * removed.copies[row]) + pseudo_counts[outcome, word]
            after[np.arange(len(row)), outcome] = np.maximum(own, 0) * kept
            total = remainder(totals, row_sums(cells, before - after))
            if shrinkage.evidence is not None:
                change = shrinkage.change_without_document(cells, removed.outcome, removed.copies)
                after += (change[row] * shrinkage.base[word])[:, None]
                total += (change * (len(weights) - row_sums(cells, shrinkage.base[word] * ~kept)))[:, None]
            # A class left with no words at all is uniform.
            after[(total == 0)[row] | ~kept[:, None]] = 1
            total = np.where(total > 0, total, np.maximum(len(weights) - row_sums(cells, 1.0 - kept), 1)[:, None])
            x, log_run = cells.data * kept, partial(between_counts, rule.log_run)
            return (row_sums(cells, log_run(after, x)) - log_run(total, row_sums(cells, x)))[:, None]

        return terms

    def itemise(self, scorer: Words, cells: Sparse) -> tuple[Sequence[Hashable], Terms]:
        """The words that occur in these rows, and then the term that depends on length alone."""
        encoder, length = self.encoder, scorer.length(cells)
        used, term = np.unique(cells.indices, return_inverse=True)
        shape = {"rows": len(length), "words": len(used) + 1, "classes": length.shape[1]}
        check_array_size("The explanation", "Explain fewer rows at a time.", **shape)
        terms = np.zeros(tuple(shape.values()))
        terms[row_of_entry(cells), term] = scorer.entries(cells.indices, cells.data)
        terms[:, -1] = length
        return [*(encoder.word_name(encoder.words[word]) for word in used), f"{encoder.terms[0]} (length)"], terms

    def information(self, draws: Parameters, shares: Shares) -> tuple[Sequence[Hashable], Array]:
        """Each word's part of the information in one word of a document."""
        return list(map(self.encoder.word_name, self.encoder.words)), cell_information(draws, shares)

    @cached_property
    def domains(self) -> list[Domain]:
        encoder = self.encoder

        def locate(source: Source) -> Any:
            every = slice(0, source.n_rows)
            known = encoder.read(source)(every)
            return known, np.maximum(encoder.extended(source)[1](every).sum(axis=1) - known.sum(axis=1), 0)

        return [Domain(encoder.terms[0], encoder.words, NO_EDGES, locate, self.word_counts)]

    @property
    def word_counts(self) -> Array:
        return self.statistics.n

    def tabulate(self, scorer: Scorer) -> list[Array]:
        """The scores of documents of one word."""
        return [scorer.total(sparse.eye_array(self.statistics.n.shape[1], format="csr"))]

    def word_draws(self, belief: Dirichlet, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        """Draws of the words' scores (draw, kind, class), and each word's kind.

        A word's marginal is a Beta, and most words are rare and have the same one. So those share their draws.
        """
        alpha = belief.concentration.T
        kinds, kind = np.unique(alpha, axis=0, return_inverse=True)
        check_array_size("The words' draws", "Lower draws=.", draws=count, parameters=kinds.size)
        prob = rng.beta(kinds, np.maximum(alpha.sum(axis=0) - kinds, 1e-9), (count, *kinds.shape))
        scorer = self.kernel.at({"log_prob": np.log(prob.clip(1e-300)).mT.reshape(-1, len(kinds))})
        return scorer.log_prob.reshape(len(kinds), count, -1).swapaxes(0, 1), kind
