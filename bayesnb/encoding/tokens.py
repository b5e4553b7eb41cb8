"""From strings to words, by Arrow's kernels."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from bayesnb.backend.arrays import Array
from bayesnb.backend.sparse import Sparse
from bayesnb.encoding.source import Strings
from bayesnb.encoding.unicode import normalise
from bayesnb.errors import InputError

# Scripts that are written without spaces between words.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
# Each of these is a word by itself. Currency signs, emoji, ! and ? say much about a message.
_ALONE = rf"{UNSPACED}\p{{Sc}}\p{{So}}!?"
_BETWEEN_WORDS = rf"[^\p{{L}}\p{{N}}\p{{M}}{_ALONE}]+"


class Tokens(NamedTuple):
    """Documents as indices into their distinct words."""

    word: Array  # (token)
    offsets: Array  # (document + 1): where each starts among the tokens
    words: Strings

    def matrix(self, place: Array, n_columns: int) -> Sparse:
        """The sparse counts (document, column), given each word's column or −1."""
        known = place >= 0
        offsets = np.concatenate([[0], known.cumsum()]).astype(np.int32)
        rename = sparse.csr_array((np.ones(known.sum()), place[known], offsets), (len(place), n_columns))
        shape = (len(self.offsets) - 1, len(place))
        # A sparse product adds up repeated words without sorting them.
        return sparse.csr_array((np.ones(len(self.word)), self.word, self.offsets.astype(np.int32)), shape) @ rename


class Splitting(NamedTuple):
    ngrams: int = 1
    stop_words: tuple[str, ...] = ()
    characters: tuple[int, int] | None = None
    tokenizer: Callable[[str], Iterable[str]] | None = None


def tokenise(strings: Strings, splitting: Splitting) -> list[Tokens]:
    """The words of each string, and then its runs of two, three and more words."""
    if splitting.characters:
        single, (shortest, longest) = _characters(strings), splitting.characters
        return [_runs(single, length, glue="") for length in range(shortest, longest + 1)]
    split = _words if splitting.tokenizer is None else partial(_by_user, splitting.tokenizer)
    single = split(strings)
    if splitting.stop_words:
        stop_words = pa.array(splitting.stop_words, pa.large_string())
        single = _without(single, stop_words if splitting.tokenizer else _words(stop_words).words)
    runs = [_runs(single, length) for length in range(2, splitting.ngrams + 1)]
    if not runs and splitting.tokenizer is None:
        # One character of an unspaced script is too little, so pairs of them always count.
        unspaced = pc.match_substring_regex(single.words, f"^[{UNSPACED}]").to_numpy(zero_copy_only=False)
        runs = [_runs(single, 2, unspaced)] if unspaced.any() else []
    return [single, *runs]


def _by_user(tokenizer: Callable[[str], Iterable[str]], strings: Strings) -> Tokens:
    def words(text: str | None) -> list[str]:
        found = [] if text is None else tokenizer(text)
        if isinstance(found, str) or not isinstance(found, Iterable):
            raise InputError(f"The tokenizer must return a list of words, but gave {found!r:.60} for {text!r:.60}.")
        return list(map(str, found))

    return _encode(pa.array(map(words, strings.to_pylist()), pa.large_list(pa.large_string())))


def _characters(strings: Strings) -> Tokens:
    """In lower case, with one space for any white space."""
    plain = pc.utf8_lower(normalise(strings.fill_null(""), "NFKC"))
    plain = pc.utf8_trim_whitespace(pc.replace_substring_regex(plain, r"\s+", " "))
    encoded = pa.array(np.frombuffer("".join(plain.to_pylist()).encode("utf-32-le"), np.uint32)).dictionary_encode()
    characters = pa.array(map(chr, encoded.dictionary.to_pylist()), pa.large_string())
    return Tokens(encoded.indices.to_numpy(), np.append(0, pc.utf8_length(plain).to_numpy().cumsum()), characters)


def _without(tokens: Tokens, unwanted: Strings) -> Tokens:
    is_wanted = ~pc.is_in(tokens.words, unwanted).to_numpy(zero_copy_only=False)
    kept = is_wanted[tokens.word]
    word = (is_wanted.cumsum(dtype=np.int32) - 1)[tokens.word[kept]]
    return Tokens(word, np.append(0, kept.cumsum())[tokens.offsets], tokens.words.filter(is_wanted))


def _words(strings: Strings) -> Tokens:
    # Splitting at spaces is ten times as quick as a regular expression, which then sees each piece once.
    pieces = _encode(pc.ascii_split_whitespace(strings.fill_null("")))
    parts = _encode(_split_words(pieces.words))
    is_word = pc.binary_length(parts.words).to_numpy() > 0
    kept = is_word[parts.word]
    part_offsets = np.concatenate([[0], kept.cumsum()])[parts.offsets]
    lengths = np.diff(part_offsets)[pieces.word]
    ends = np.concatenate([[0], lengths.cumsum()])
    token = np.repeat(part_offsets[pieces.word] - ends[:-1], lengths) + np.arange(ends[-1])
    word = (is_word.cumsum(dtype=np.int32) - 1)[parts.word[kept]][token]
    return Tokens(word, ends[pieces.offsets], parts.words.filter(is_word))


def _encode(lists: pa.LargeListArray) -> Tokens:
    encoded = lists.flatten().dictionary_encode()
    return Tokens(encoded.indices.to_numpy(), lists.offsets.to_numpy(), encoded.dictionary)


def _split_words(pieces: Strings) -> pa.LargeListArray:
    pieces = pc.utf8_lower(normalise(pieces, "NFKC"))
    is_mixed = pc.invert(pc.ascii_is_alnum(pieces))
    # Split at its apostrophe, a negation would lose its meaning.
    spaced = pc.replace_substring_regex(pieces.filter(is_mixed), r"n['’]t\b", "nt")
    spaced = pc.replace_substring_regex(spaced, _BETWEEN_WORDS, " ")
    spaced = pc.replace_substring_regex(spaced, rf"[{_ALONE}]\p{{M}}*", r" \0 ")
    return pc.ascii_split_whitespace(pc.replace_with_mask(pieces, is_mixed, spaced))


def _runs(tokens: Tokens, length: int, eligible: Array | None = None, glue: str = " ") -> Tokens:
    """Runs of neighbouring words within a document, all of them eligible."""
    ends = np.repeat(tokens.offsets[1:], np.diff(tokens.offsets))
    first = np.flatnonzero(np.arange(len(tokens.word)) + length <= ends)
    for step in range(length if eligible is not None else 0):
        first = first[eligible[tokens.word[first + step]]]  # type: ignore[index]
    run, names = tokens.word[first], tokens.words
    for step in range(1, length):
        encoded = pa.array(run.astype(np.int64) * len(tokens.words) + tokens.word[first + step]).dictionary_encode()
        head, tail = np.divmod(encoded.dictionary.to_numpy(), max(len(tokens.words), 1))
        space = pa.scalar(glue, names.type)
        run, names = (
            encoded.indices.to_numpy(),
            pc.binary_join_element_wise(names.take(head), tokens.words.take(tail), space),
        )
    return Tokens(run, np.searchsorted(first, tokens.offsets), names)
