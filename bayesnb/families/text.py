"""Raw strings: the multinomial family over the words that they hold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from bayesnb.conjugate.dirichlet import Counts
from bayesnb.conjugate.tables import Tables
from bayesnb.encoding.source import Column, Reader, Source
from bayesnb.encoding.words import Vocabulary
from bayesnb.families.base import Context
from bayesnb.families.multinomial import Multinomial
from bayesnb.priors.options import check_whole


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

    def encoder(self, columns: Sequence[Column], source: Source) -> tuple[Any, Reader]:
        no_words = pa.array([], pa.large_string())
        return Vocabulary(columns, no_words, self.ngrams, self.min_count, self.presence).extended(source)

    def modelled(self, encoder: Vocabulary, counts: Counts, context: Context) -> tuple[Vocabulary, Counts]:
        """Every word ever seen stays counted, so that a later batch can lift a rare one over `min_count`."""
        if (common := encoder.is_common(counts.n.sum(axis=0))).all():
            return encoder, counts
        return encoder.among(common), Counts(counts.n[:, common], Tables.of([common.sum()]))
