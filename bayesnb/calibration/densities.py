"""Log densities under the families themselves, for the columns whose family the user named."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesnb.backend.arrays import Array
from bayesnb.backend.sparse import row_sums
from bayesnb.backend.threads import blocks_within
from bayesnb.calibration.arrays import Floats, as_outputs, n_outputs
from bayesnb.conjugate.dirichlet import Dirichlet
from bayesnb.conjugate.factor import Parameters
from bayesnb.conjugate.rules import EXACT
from bayesnb.counting import Membership
from bayesnb.encoding.channels import Channelled
from bayesnb.encoding.source import Cells, Column, Reader, Source
from bayesnb.families.base import Removal
from bayesnb.inference.fit import Fit
from bayesnb.scoring.base import Scorer, fold_draws

# In place of a column: all those of the block together.
WHOLE = -1
# No one column puts a class further behind than this many nats, so a wild value cannot outvote the rest.
COLUMN_LIMIT = 20.0
# No log density is beyond this, whose square still fits single precision.
CERTAIN = 1e12
# The draws that measure a density's posterior variance.
_DRAWS = 32

# A block of the tables, and a column in it.
type Place = tuple[int, int]


class Term(NamedTuple):
    """A log density, less some others, over the row's number of words to the power `damping`."""

    columns: tuple[Column, ...]
    place: Place
    limit: float = 2 * CERTAIN
    less: tuple[Place, ...] = ()
    damping: float = 0.0


@dataclass(frozen=True, eq=False)
class Densities:
    """Each method gives a function from a slice of rows to an array (term, output, row)."""

    tables: Fit
    terms: tuple[Term, ...]

    def scores(self, source: Source) -> Callable[[slice], Floats]:
        scorers = list(self.tables.joint.likelihoods)
        return self._read(source, lambda block, read: self._under(self.tables.scorers[scorers[block]], block, read))

    def left_out(self, source: Source, removal: Removal) -> Callable[[slice], Floats]:
        def of_block(block: int, read: Reader) -> Reader:
            likelihood = self.tables.likelihoods[block]
            terms, width = likelihood.left_out(read, removal, EXACT), len(likelihood.encoder.terms)
            if not self._is_whole(block):
                return terms
            width *= len(self.tables.classes)
            return lambda rows: np.concatenate([terms(own).sum(1, keepdims=True) for own in blocks_within(rows, width)])

        return self._read(source, of_block)

    def variances(self, source: Source) -> Callable[[slice], Floats]:
        count = min(_DRAWS, self.tables.n_draws)

        def of_block(block: int, read: Reader) -> Reader:
            return self._under(
                self.tables.likelihoods[block].kernel.at(fold_draws(self._draws(block, count))), block, read
            )

        return self._read(source, of_block, count)

    def itemised(self, term: Term, source: Source) -> tuple[Sequence[Hashable], Array]:
        """The parts (row, word or column, class) of a whole block's term."""
        name, likelihood = list(self.tables.joint.likelihoods.items())[term.place[0]]
        cells = likelihood.encoder.read(source)(slice(0, source.n_rows))
        names, values = likelihood.itemise(self.tables.scorers[name], cells)
        return names, values / _length(cells)[:, None, None] ** term.damping if term.damping else values

    def _is_whole(self, block: int) -> bool:
        return any(term.place == (block, WHOLE) for term in self.terms)

    def _under(self, scorer: Scorer, block: int, read: Reader) -> Reader:
        if self._is_whole(block):
            return lambda rows: scorer.total(read(rows))[:, None]
        if isinstance(encoder := self.tables.likelihoods[block].encoder, Channelled):
            return lambda rows: encoder.by_column(scorer.terms(read(rows)))
        return lambda rows: scorer.terms(read(rows))

    def _read(self, source: Source, of_block: Callable[[int, Reader], Reader], count: int = 0) -> Reader:
        """`of_block` gives log densities (row, column, class). With `count` draws of them, this is their variance."""
        used = {block for term in self.terms for block, _ in (term.place, *term.less)}
        readers = {block: self.tables.likelihoods[block].encoder.read(source) for block in used}
        scorers, n_classes = {block: of_block(block, readers[block]) for block in used}, len(self.tables.classes)

        def read(rows: slice) -> Floats:
            scores = {block: scorer(rows).clip(-CERTAIN, CERTAIN) for block, scorer in scorers.items()}
            result = np.empty((len(self.terms), n_outputs(n_classes), rows.stop - rows.start))
            for outputs, (_, (block, column), limit, less, damping) in zip(result, self.terms, strict=True):
                own = scores[block][:, column]
                # Where a joint table drops out, its parts must not be taken away.
                own = own - sum(scores[other][:, part] for other, part in less) * (own != 0)
                own = own / _length(readers[block](rows))[:, None] ** damping if damping else own
                own = own.reshape(len(own), count or 1, n_classes).T
                own = as_outputs(np.maximum(own - own.max(axis=0), -limit))
                outputs[:] = own.var(axis=1) if count else own[:, 0]
            return result

        return read

    def _draws(self, block: int, count: int) -> Parameters:
        """A Dirichlet's draws of an empty cell lie far below the mean that was weighed, so its rows are reweighted."""
        name, likelihood = list(self.tables.joint.likelihoods.items())[block]
        (prior, counts), *others = likelihood.factors.values()
        if others or not isinstance(prior, Dirichlet):
            return self.tables.draws(name, count)
        random = np.random.default_rng([self.tables.sampler.seed, block])
        return prior.update(counts._replace(n=random.standard_gamma(counts.n, (count, *counts.n.shape)))).mean()


def removal_of(counted: Membership, share: Floats) -> Removal:
    """Leaving a row out takes away this multiple of its own weight."""
    return Removal(counted, counted._replace(weight=counted.copies * share))


def _length(words: Cells) -> Floats:
    return np.maximum(row_sums(words, words.data), 1)
