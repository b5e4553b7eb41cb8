"""Documents as sparse counts (row, word), from columns of counts or from raw strings."""

import functools
import operator
from abc import abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from bayesnb.backend.arrays import ROUNDING, Array, namespace
from bayesnb.backend.sparse import Sparse, row_range, with_values
from bayesnb.backend.threads import core_count, in_threads, row_blocks
from bayesnb.conjugate.dirichlet import Counts
from bayesnb.conjugate.tables import Tables
from bayesnb.encoding.base import Encoder
from bayesnb.encoding.source import Column, Reader, Source, Strings, Support
from bayesnb.encoding.tokens import Splitting, Tokens, tokenise
from bayesnb.limits import check_array_size

_COUNTS = Support(lambda x: x < 0, "A count cannot be negative. For numbers of either sign use 'gaussian'.")
# Bytes of text that a thread tokenises at once: enough to repay the thread, and few enough to bound memory.
_LEAST_BYTES, _MOST_BYTES = 2**18, 2**23


class Documents(Encoder):
    """All the words make one term. What is drawn for it is a sparse array with an entry for each word in turn."""

    @property
    @abstractmethod
    def words(self) -> Sequence[Hashable]: ...

    @property
    def width(self) -> int:
        return 32

    def word_name(self, word: Hashable) -> Hashable:
        return word

    def is_common(self, count: Array) -> Array:
        """Whether a word that training had so often is part of the model."""
        return np.ones(len(count), dtype=bool)


@dataclass(frozen=True, eq=False)
class WordCounts(Documents):
    name: str = "counts"

    @property
    def words(self) -> Sequence[Hashable]:
        return self.columns

    @property
    def terms(self) -> Sequence[Column]:
        return (self.name,)

    @property
    def overhead(self) -> int:
        return len(self.columns) // 2

    def read(self, source: Source) -> Reader:
        counts = source.counts(self.columns, _COUNTS)

        def without_gaps(rows: slice) -> Sparse:
            cells = counts(rows)
            # A stored zero would meet log 0 under MLE.
            return (
                cells
                if cells.data.min(initial=1) > 0
                else with_values(cells, namespace(cells.data).nan_to_num(cells.data))
            )

        return without_gaps

    def decode(self, rng: np.random.Generator, drawn: Mapping[int, Sparse], n_rows: int) -> dict[Column, Array]:
        check_array_size("The simulated counts", "Ask for fewer rows.", rows=n_rows, columns=len(self.columns))
        return dict(zip(self.columns, drawn[0].toarray().T, strict=True))


@dataclass(frozen=True, eq=False)
class ReadAlready(Documents):
    """The documents of one table."""

    cells: Sparse

    @property
    def words(self) -> Sequence[Hashable]:
        return range(self.cells.shape[1])

    def read(self, source: Source) -> Reader:
        return functools.partial(row_range, self.cells)


@dataclass(frozen=True, eq=False)
class Vocabulary(Documents):
    """One column of raw strings."""

    sorted_words: Strings
    splitting: Splitting
    min_count: int = 1
    presence: bool = False
    # How many words were left out for being rare.
    n_rare: int = 0

    @cached_property
    def words(self) -> Sequence[Hashable]:
        return self.sorted_words.to_pylist()

    @property
    def overhead(self) -> int:
        return len(self.sorted_words)

    def read(self, source: Source) -> Reader:
        return self._reader(self._tokenise(source))

    def extended(self, source: Source) -> tuple[Encoder, Reader]:
        chunks = self._tokenise(source)
        encoder = replace(self, sorted_words=_union([tokens.words for chunk in chunks for tokens in chunk]))
        return encoder, encoder._reader(chunks)

    def _tokenise(self, source: Source) -> list[list[Tokens]]:
        strings = source.strings(self.columns[0])
        size = min(max(strings.nbytes // core_count() + 1, _LEAST_BYTES), _MOST_BYTES)
        blocks = row_blocks(len(strings), strings.nbytes / max(len(strings), 1), size + size // 16)
        return in_threads(lambda rows: tokenise(strings[rows], self.splitting), blocks)

    @cached_property
    def _place_of(self) -> dict[Hashable, int]:
        return {word: place for place, word in enumerate(self.words)}

    def _find(self, words: Strings) -> Array:
        # Arrow would hash the whole vocabulary anew, even for one short message.
        if len(words) < min(len(self.sorted_words) / 50, 200):
            return np.array([self._place_of.get(word, -1) for word in words.to_pylist()], dtype=np.int32)
        return _places(words, self.sorted_words)

    def _reader(self, chunks: list[list[Tokens]]) -> Reader:
        every = [tokens for chunk in chunks for tokens in chunk]
        found = self._find(pa.concat_arrays([tokens.words for tokens in every]))
        places = iter(np.split(found, np.cumsum([len(tokens.words) for tokens in every])))
        work = [[(tokens, next(places)) for tokens in chunk] for chunk in chunks]

        def count(chunk: list[tuple[Tokens, Array]]) -> Sparse:
            parts = (tokens.matrix(place, len(self.sorted_words)) for tokens, place in chunk)
            return functools.reduce(operator.add, parts)

        parts = in_threads(count, work)
        counts = parts[0] if len(parts) == 1 else sparse.vstack(parts, format="csr")
        if self.presence:
            counts.data[:] = 1
        return lambda rows: row_range(counts, rows)

    def merge(self, ours: Any, other: Self, theirs: Any) -> tuple[Self, Any]:
        union = _union([self.sorted_words, other.sorted_words])
        tables = Tables.of([len(union)])
        ours, theirs = (
            ours.moved(_places(self.sorted_words, union), tables),
            theirs.moved(_places(other.sorted_words, union), tables),
        )
        return replace(self, sorted_words=union), ours.merge(theirs)

    def pruned(self, statistics: Any) -> tuple[Self, Any]:
        kept = statistics.n.any(axis=0)
        return replace(self, sorted_words=self.sorted_words.filter(kept)), Counts(
            statistics.n[:, kept], Tables.of([kept.sum()])
        )

    def is_common(self, count: Array) -> Array:
        # With fractional weights a word can have been seen less than once.
        return count > 0 if self.min_count == 1 else count >= self.min_count * (1 - ROUNDING)

    def of_words(self, kept: Array) -> Self:
        return replace(self, sorted_words=self.sorted_words.filter(kept), n_rare=int((~kept).sum()))

    def decode(self, rng: np.random.Generator, drawn: Mapping[int, Sparse], n_rows: int) -> dict[Column, Array]:
        counts = drawn.get(0, sparse.csr_array((n_rows, 0)))
        documents = pa.LargeListArray.from_arrays(
            counts.indptr, self.sorted_words.cast(pa.string()).take(counts.indices)
        )
        return {self.columns[0]: pc.binary_join(documents, " ").to_numpy(zero_copy_only=False)}

    def word_name(self, word: Hashable) -> Hashable:
        return f"{self.columns[0]}: {word}"

    def notes(self) -> dict[Column, str]:
        seen = self.n_rare + len(self.sorted_words)
        note = f"{self.n_rare:,} of {seen:,} words are left out, as seen under {self.min_count} times"
        return {self.columns[0]: note} if self.n_rare else {}


def _union(vocabularies: Sequence[Strings]) -> Strings:
    return pc.unique(pa.chunked_array(vocabularies, pa.large_string())).sort()


def _places(words: Strings, vocabulary: Strings) -> Array:
    return pc.index_in(words, value_set=vocabulary).fill_null(-1).to_numpy()
