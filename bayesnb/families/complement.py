"""Complement naive Bayes (Rennie and others, 2003), for text whose classes are of very unequal size.

θ[c] is the multinomial of every class but c, and a document scores −Σ x log θ[c]: how unlike the others it is. A small
class is then judged on many rows. That is a rule for classifying and no story of how documents arise, so the family
has a posterior and intervals, but cannot generate rows and has no evidence.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, NoReturn

import numpy as np

from bayesnb.backend.arrays import Array, PerRow, Terms, log, namespace, ratio, remainder
from bayesnb.backend.sparse import Sparse, row_of_entry, row_sums
from bayesnb.conjugate.dirichlet import Counts
from bayesnb.conjugate.factor import Parameters
from bayesnb.conjugate.rules import Rule
from bayesnb.counting import Membership
from bayesnb.encoding.source import Column, Reader, Source
from bayesnb.encoding.words import Documents, Vocabulary
from bayesnb.errors import InputError, UnavailableError
from bayesnb.families.base import Context, Removal
from bayesnb.families.multinomial import Multinomial, MultinomialLikelihood
from bayesnb.families.tabular import DirichletLikelihood
from bayesnb.families.text import Text
from bayesnb.priors.shrinkage import Shrinkage
from bayesnb.scoring.words import Words

# Under MLE, a word that no other class has counts this much and not infinitely.
_LEAST_LOG = -700.0


@dataclass(frozen=True, kw_only=True)
class Complement(Text):
    """Columns of counts, or one column of raw strings with the options of `Text`.

    By default it equals scikit-learn's `ComplementNB()`, and like that ignores the classes' shares if it is alone.
    """

    name = "complement"
    uses_class_prior = False
    default_concentration = 1.0

    def groups(self, columns: Sequence[Column]) -> list[Sequence[Column]]:
        return [columns]

    def encoder(self, columns: Sequence[Column], source: Source) -> tuple[Documents, Reader]:
        is_text = source.holds_text(columns[0])
        if is_text and len(columns) > 1:
            raise InputError(
                f"'complement' takes one column of text, and {columns[0]!r} is not alone. Join them first."
            )
        return (Text if is_text else Multinomial).encoder(self, columns, source)

    def rows_at_once(self, columns: Sequence[Column], source: Source, known: Any) -> int:
        is_text = source.holds_text(columns[0])
        return super().rows_at_once(columns, source, known) if is_text else source.n_rows

    def modelled(self, encoder: Any, counts: Counts, context: Context) -> tuple[Any, Counts]:
        encoder, counts = (Text if isinstance(encoder, Vocabulary) else Multinomial).modelled(
            self, encoder, counts, context
        )
        return encoder, _of_others(counts)

    def shrinkage(self, encoder: Any, counts: Counts, context: Context) -> Shrinkage:
        """By default every method adds one to each count."""
        shrinkage = super().shrinkage(encoder, counts, context)
        return shrinkage._replace(fixed=shrinkage.fixed + context.floor) if self.concentration is None else shrinkage

    @property
    def likelihood(self) -> type["ComplementLikelihood"]:
        return ComplementLikelihood


def _of_others(counts: Counts) -> Counts:
    return counts._replace(n=remainder(counts.n.sum(axis=0), counts.n))


class ComplementKernel(NamedTuple):
    def at(self, parameters: Parameters) -> Words:
        log_prob = parameters["log_prob"]
        return Words(-namespace(log_prob).maximum(log_prob, _LEAST_LOG).T.copy())


class ComplementLikelihood(MultinomialLikelihood):
    # The score is linear in log θ, and is taken at the posterior mean.
    predictive, averaged = DirichletLikelihood.predictive, DirichletLikelihood.averaged

    def _refuse(self) -> NoReturn:
        raise UnavailableError(
            "The complement family does not say how rows arise. Use 'text' or 'multinomial' for that."
        )

    def log_constant(self) -> float:
        self._refuse()

    def simulate(self, rng: np.random.Generator, parameters: Parameters, outcome: PerRow) -> dict[Column, Array]:
        self._refuse()

    def count(self, cells: Sparse, membership: Membership) -> Counts:
        return _of_others(super().count(cells, membership))

    @property
    def kernel(self) -> ComplementKernel:  # type: ignore[override]
        return ComplementKernel()

    @cached_property
    def word_totals(self) -> Array:
        return self.statistics.n.sum(axis=0) / max(len(self.statistics.n) - 1, 1)

    def left_out(self, read: Reader, removal: Removal, rule: Rule) -> Callable[[slice], Terms]:
        weights = (self.statistics.n + rule.pseudo_counts(self.factors[""])).T.copy()

        def terms(rows: slice) -> Terms:
            cells, removed = read(rows), removal.removed.rows(rows)
            row, before, kept = row_of_entry(cells), weights[cells.indices], self.surviving(cells, removed)[:, None]
            # The row was counted in the table of every class but its own.
            taken = (cells.data * removed.copies[row])[:, None] * (
                removed.outcome[row, None] != np.arange(removed.n_classes)
            )
            after = remainder(before, taken) * kept
            total = weights.sum(axis=0) - row_sums(cells, before - after)
            scores = -np.maximum(log(ratio(after, total[row])), _LEAST_LOG)
            return row_sums(cells, cells.data[:, None] * scores * kept)[:, None]

        return terms

    @property
    def word_counts(self) -> Array:
        return remainder(self.word_totals, self.statistics.n)
