"""Raw strings: the multinomial family over the words that they hold."""

import functools
import operator
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from bayesnb.backend.arrays import ROUNDING, Array, remainder
from bayesnb.backend.threads import core_count, in_threads, row_blocks
from bayesnb.conjugate.dirichlet import Counts
from bayesnb.conjugate.factor import Parameters
from bayesnb.conjugate.tables import Tables
from bayesnb.families.base import Block
from bayesnb.families.entries import row_range
from bayesnb.families.multinomial import Multinomial, MultinomialBlock
from bayesnb.families.source import Column, Reader, Source
from bayesnb.families.tokens import Tokens, tokenise
from bayesnb.priors.options import check_whole

# Bytes of text that a thread tokenises at once: enough to repay the thread, and few enough to bound memory.
_LEAST_BYTES, _MOST_BYTES = 2**18, 2**23


@dataclass(frozen=True, kw_only=True)
class Text(Multinomial):
    """A column of raw strings, in any script.

    `ngrams` is the longest run of words that counts as a word too. Words seen under `min_count` times are
    left out. With `presence=True` a word counts once in a document, however often it occurs there.
    """

    name = "text"
    numeric = False
    ngrams: int = 1
    min_count: int = 1
    presence: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_whole("ngrams", self.ngrams, 1, 8)
        check_whole("min_count", self.min_count, 1)

    def groups(self, columns: Sequence[Column]) -> list[Sequence[Column]]:
        return [(column,) for column in columns]

    def start(self, columns: Sequence[Column], source: Source) -> tuple[Block, Reader]:
        chunks = self.tokenise(source.strings(columns[0]))
        block = TextBlock(self, columns, _union([tokens.words for chunk in chunks for tokens in chunk]))
        return block, block.reader(chunks)

    def tokenise(self, strings: Any) -> list[list[Tokens]]:
        size = min(max(strings.nbytes // core_count() + 1, _LEAST_BYTES), _MOST_BYTES)
        blocks = row_blocks(len(strings), strings.nbytes / max(len(strings), 1), size + size // 16)
        return in_threads(lambda rows: tokenise(strings[rows], self.ngrams), blocks)


def _union(vocabularies: Sequence[Any]) -> Any:
    return pc.unique(pa.chunked_array(vocabularies, pa.large_string())).sort()


def _places(words: Any, vocabulary: Any) -> Array:
    return pc.index_in(words, value_set=vocabulary).fill_null(-1).to_numpy()


@dataclass(frozen=True, eq=False)
class TextBlock(MultinomialBlock):
    """Every word ever seen is counted, so that a later batch can lift a rare one over `min_count`."""

    vocabulary: Any  # a sorted Arrow array

    @property
    def overhead(self) -> int:
        return len(self.vocabulary)

    @property
    def terms(self) -> Sequence[Column]:
        return self.columns

    def read(self, source: Source) -> Reader:
        return self.reader(self.family.tokenise(source.strings(self.columns[0])))

    @cached_property
    def _place_of(self) -> dict[str, int]:
        return {word: place for place, word in enumerate(self.vocabulary.to_pylist())}

    def _find(self, words: Any) -> Array:
        # Arrow would hash the whole vocabulary anew, even for one short message.
        if len(words) < min(len(self.vocabulary) / 50, 200):
            return np.array([self._place_of.get(word, -1) for word in words.to_pylist()], dtype=np.int32)
        return _places(words, self.vocabulary)

    def reader(self, chunks: list[list[Tokens]]) -> Reader:
        every = [tokens for chunk in chunks for tokens in chunk]
        found = self._find(pa.concat_arrays([tokens.words for tokens in every]))
        places = iter(np.split(found, np.cumsum([len(tokens.words) for tokens in every])))
        work = [[(tokens, next(places)) for tokens in chunk] for chunk in chunks]

        def count(chunk: list[tuple[Tokens, Array]]) -> Any:
            parts = (tokens.matrix(place, len(self.vocabulary)) for tokens, place in chunk)
            return functools.reduce(operator.add, parts)

        parts = in_threads(count, work)
        counts = parts[0] if len(parts) == 1 else sparse.vstack(parts, format="csr")
        if self.family.presence:
            counts.data[:] = 1
        return lambda rows: row_range(counts, rows)

    def merge(self, other: Self) -> Self:
        vocabulary = _union([self.vocabulary, other.vocabulary])
        tables = Tables.of([len(vocabulary)])
        ours, theirs = (b.statistics.moved(_places(b.vocabulary, vocabulary), tables) for b in (self, other))
        return replace(self, vocabulary=vocabulary, statistics=ours.merge(theirs))

    def _is_common(self, count: Array) -> Array:
        # With fractional weights a word can have been seen less than once.
        least = self.family.min_count
        return count > 0 if least == 1 else count >= least * (1 - ROUNDING)

    @cached_property
    def position(self) -> Array | None:
        common = self._is_common(self.scaling.n.sum(axis=0))
        return None if common.all() else np.where(common, common.cumsum() - 1, -1)

    @cached_property
    def words(self) -> Sequence[Hashable]:
        return (self.vocabulary if self.position is None else self.vocabulary.filter(self.position >= 0)).to_pylist()

    def modelled(self, counts: Counts) -> Counts:
        if self.position is None:
            return counts
        n = counts.n[:, self.position >= 0]
        return Counts(n, Tables.of([n.shape[1]]))

    def survives(self, word: Array, removed: Array) -> Array:
        return self._is_common(remainder(self.factors[""].statistics.n.sum(axis=0)[word], removed))

    def simulate(self, rng: np.random.Generator, parameters: Parameters, outcome: Array) -> dict[Column, Array]:
        lengths, words = self.draw_documents(rng, parameters, outcome)
        offsets = np.concatenate([[0], lengths.cumsum()])
        documents = pa.LargeListArray.from_arrays(offsets, pa.array(self.words, pa.string()).take(words))
        return {self.columns[0]: pc.binary_join(documents, " ").to_numpy(zero_copy_only=False)}

    def word_name(self, word: Hashable) -> Hashable:
        return f"{self.columns[0]}: {word}"

    def notes(self) -> dict[Column, str]:
        if self.position is None:
            return {}
        rare, least = int((self.position < 0).sum()), self.family.min_count
        return {self.columns[0]: f"{rare:,} of {len(self.position):,} words are left out, as seen under {least} times"}
