"""Raw strings: the multinomial family over the words that they hold."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from bayesnb.backend.arrays import evenly_spaced
from bayesnb.backend.threads import core_count
from bayesnb.conjugate.dirichlet import Counts
from bayesnb.conjugate.tables import Tables
from bayesnb.encoding.source import Column, Reader, Source
from bayesnb.encoding.tokens import Splitting
from bayesnb.encoding.words import Vocabulary
from bayesnb.errors import InputError
from bayesnb.families.base import Context
from bayesnb.families.multinomial import Multinomial
from bayesnb.priors.options import check_choice, check_whole

# Bytes of text for each core in one piece, and the rows that show how long a text is.
_PIECE_BYTES, _GLANCE = 2**20, 128
# Articles, pronouns, prepositions, conjunctions and auxiliaries. Negations stay, since they carry meaning.
_ENGLISH = """
a an the this that these those some any each such
i me my we us our you your he him his she her it its they them their who whom whose which what
of in on at by for with about to from into onto over under between through during up down out off
and or but if as than then so because while when where how there here also
am is are was were be been being have has had having do does did will would shall should can could may might must
""".split()  # noqa: SIM905


@dataclass(frozen=True, kw_only=True)
class Text(Multinomial):
    """A column of raw strings, in any script.

    `ngrams` is the longest run of words that counts as a word too. Words seen under `min_count` times are
    left out. With `presence=True` a word counts once in a document, however often it occurs there.

    `stop_words` are words to skip: a list, or "english". `characters=(2, 4)` counts runs of 2 to 4 characters in the
    place of words. `tokenizer` is your own function from a string to its words.
    """

    name = "text"
    numeric = False
    ngrams: int = 1
    min_count: int = 1
    presence: bool = False
    stop_words: str | Sequence[str] | None = None
    characters: tuple[int, int] | None = None
    tokenizer: Callable[[str], Iterable[str]] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_whole("ngrams", self.ngrams, 1, 8)
        check_whole("min_count", self.min_count, 1)
        if isinstance(self.stop_words, str):
            check_choice("stop_words, unless it is a list,", self.stop_words, ["english"])
        elif self.stop_words is not None:
            object.__setattr__(self, "stop_words", tuple(sorted(map(str, self.stop_words))))
        if self.tokenizer is not None and not callable(self.tokenizer):
            raise InputError(f"tokenizer must be a function from a string to its words, not {self.tokenizer!r}.")
        if self.characters is not None:
            self._check_characters()

    def _check_characters(self) -> None:
        if not isinstance(self.characters, Sequence) or len(self.characters) != 2:
            raise InputError(
                f"characters must be the shortest and longest run, such as (2, 4), not {self.characters!r}."
            )
        check_whole("The shortest run of characters", self.characters[0], 1, 8)
        check_whole("The longest run of characters", self.characters[1], self.characters[0], 8)
        if self.ngrams > 1 or self.stop_words or self.tokenizer:
            raise InputError(
                "characters takes the place of words, so ngrams, stop_words and tokenizer must be left out."
            )
        object.__setattr__(self, "characters", tuple(self.characters))

    @property
    def splitting(self) -> Splitting:
        stop_words = _ENGLISH if isinstance(self.stop_words, str) else self.stop_words or ()
        return Splitting(self.ngrams, tuple(stop_words), self.characters, self.tokenizer)

    def groups(self, columns: Sequence[Column]) -> list[Sequence[Column]]:
        return [(column,) for column in columns]

    def encoder(self, columns: Sequence[Column], source: Source) -> tuple[Any, Reader]:
        no_words = pa.array([], pa.large_string())
        return Vocabulary(columns, no_words, self.splitting, self.min_count, self.presence).extended(source)

    def rows_at_once(self, columns: Sequence[Column], source: Source, known: Any) -> int:
        """A piece outweighs the vocabulary, with which it must be merged."""
        if source.n_rows <= _GLANCE:
            return source.n_rows
        mean_bytes = source.take(evenly_spaced(_GLANCE, source.n_rows)).strings(columns[0]).nbytes / _GLANCE
        piece = max(_PIECE_BYTES * core_count(), 4 * known.sorted_words.nbytes if known else 0)
        return max(int(piece / mean_bytes), 1)

    def modelled(self, encoder: Vocabulary, counts: Counts, context: Context) -> tuple[Vocabulary, Counts]:
        """Every word ever seen stays counted, so that a later batch can lift a rare one over `min_count`."""
        if (common := encoder.is_common(counts.n.sum(axis=0))).all():
            return encoder, counts
        return encoder.of_words(common), Counts(counts.n[:, common], Tables.of([common.sum()]))
