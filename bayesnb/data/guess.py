"""Which family suits a column, as one table of rules. None of them sees the labels."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any, NamedTuple, NoReturn

import numpy as np

from bayesnb.backend.arrays import Values
from bayesnb.data.frames import FrameTable
from bayesnb.data.matrices import SparseTable
from bayesnb.data.shapes import SAMPLE_ROWS, are_bells, sample_rows
from bayesnb.data.table import Table
from bayesnb.data.traits import FEW_VALUES, LONG_NUMBER, Traits, is_named_as_serial
from bayesnb.errors import InputError, listed

DROP = "drop"
# A table of more numeric columns than this makes do with a smaller sample.
_WIDE = 1000


class Guess(NamedTuple):
    family: str
    # Why the column was left out or converted. Without a reason there is nothing to announce.
    reason: str | None = None


NEARLY_EMPTY = Guess(DROP, "nearly empty")


def _measured(family: str) -> Callable[[Traits], Guess]:
    def guess(column: Traits) -> Guess:
        is_converted = bool(column.texts) and any(isinstance(value, str) for value in column.glance)
        return Guess(family, "strings that are all numbers" if is_converted else None)

    return guess


def _as_dates(column: Traits) -> Guess:
    try:
        column.table.dates(column.name)
    except InputError as error:
        return Guess(DROP, f"dates that cannot all be read: {str(error).rstrip('.')}")
    return Guess("date")


def _with_words(column: Traits) -> Guess:
    return Guess("categorical", f"numbers, but also {listed(column.distinct[column.stray_words].tolist())}")


def _refuse_complex(column: Traits) -> NoReturn:
    raise InputError(f"Complex data not supported, as in column {column.name!r}. Drop it.")


def _refuse_word(column: Traits) -> Guess:
    if isinstance(column.table, FrameTable):
        column.table.refuse_word(column.position, int(np.argmax(np.isin(column.codes, column.stray_words + 1))))
    return Guess("categorical")


def _refuse_amounts(column: Traits) -> NoReturn:
    raise InputError(
        f"Column {column.name!r} holds numbers with a sign or commas, such as {max(column.texts, key=len)!r}. Convert "
        f"them, as read_table does for a file, or fit with features={{{column.name!r}: 'categorical'}}."
    )


# The first rule that holds decides. `docs/families.md` has the same table in words.
_RULES: tuple[tuple[Callable[[Traits], object], Guess | Callable[[Traits], Guess]], ...] = (
    (lambda c: c.dtype.kind == "c", _refuse_complex),
    (lambda c: c.dtype.kind == "m", Guess(DROP, "durations; convert them to numbers")),
    (lambda c: c.is_nearly_empty, NEARLY_EMPTY),
    (lambda c: c.holds_dates, _as_dates),
    (lambda c: c.table.is_ordered(c.position), Guess("ordinal")),
    (lambda c: c.is_boolean or c.table.is_declared(c.position), Guess("categorical")),
    # Numbers
    (lambda c: c.has_few_values and c.is_whole and (len(c.values) <= 2 or c.is_code), Guess("categorical")),
    (lambda c: c.is_run, Guess(DROP, "a run of integers, like a row number")),
    (lambda c: c.is_serial, Guess(DROP, "mostly distinct whole numbers, like an identifier")),
    (lambda c: c.has_few_values, Guess("ordinal")),
    (lambda c: c.is_code, Guess("categorical", "whole numbers that look like codes, not measurements")),
    (lambda c: c.is_bell, _measured("gaussian")),
    (lambda c: len(c.values), _measured("kernel")),
    # Numbers with something else
    (lambda c: c.are_words_levels, _with_words),
    (lambda c: len(c.stray_words), _refuse_word),
    (lambda c: c.holds_amounts, _refuse_amounts),
    # Strings
    (lambda c: c.is_text, Guess("text")),
    (
        lambda c: c.is_mostly_distinct and c.has_many_levels,
        Guess(DROP, "mostly distinct strings, like a name or a code"),
    ),
    (lambda c: True, Guess("categorical")),
)


def guess_families(table: Table, positions: Sequence[int]) -> list[Guess]:
    if isinstance(table, SparseTable):
        return [Guess("bernoulli" if table.named and table.data.max() == 1 else "multinomial")] * len(positions)
    dtypes = table.dtypes if isinstance(table, FrameTable) else [table.data.dtype] * len(table.columns)
    numeric: Sequence[int] = [position for position in positions if dtypes[position].kind in "iuf"]
    guesses: dict[int, Guess] = {}
    if numeric:
        numeric = range(len(dtypes)) if len(numeric) == len(dtypes) else numeric
        rows = sample_rows(table, SAMPLE_ROWS if len(numeric) <= _WIDE else SAMPLE_ROWS // 8)
        if table.copies is None and len(rows) == table.n_rows and table.executor.home is None:
            sample = table.floats(numeric)(slice(0, len(rows)))
        else:
            sample = table.sample(rows).floats(numeric)(slice(0, len(rows)))
        if len(numeric) == len(table.columns) and _is_term_matrix(table, sample[:64]):
            return [Guess("multinomial", "mostly zeros and fractions, like TF-IDF")] * len(positions)
        guesses = _plain_measurements(table, numeric, sample)
    guesses |= _prose(table, [position for position in positions if dtypes[position].kind == "O"], dtypes)
    rest = [position for position in positions if position not in guesses]
    table.factorise_all([position for position in rest if dtypes[position].kind not in "cm"])
    guesses |= {position: _by_the_rules(Traits(table, position, dtypes[position])) for position in rest}
    return [guesses[position] for position in positions]


def _by_the_rules(column: Traits) -> Guess:
    outcome = next(outcome for holds, outcome in _RULES if holds(column))
    return outcome if isinstance(outcome, Guess) else outcome(column)


def _prose(table: Table, positions: Sequence[int], dtypes: Sequence[Any]) -> dict[int, Guess]:
    """A sample shows a long table's texts, whose distinct values would be a copy of them all."""
    if not positions or table.n_rows <= 4 * SAMPLE_ROWS:
        return {}
    sample = table.sample(sample_rows(table)).weighted(None)
    columns = (Traits(sample, position, dtypes[position]) for position in positions)
    texts = (c for c in columns if c.has_many_levels and c.texts and c.is_text and _by_the_rules(c).family == "text")
    return {column.position: Guess("text") for column in texts}


def _plain_measurements(table: Table, positions: Sequence[int], sample: Values) -> dict[int, Guess]:
    """A short cut past the rules, for the columns of which a few rows show that only their shape is in question."""
    head = np.sort(sample[:: len(sample) // 64 + 1], axis=0)
    n_steps, n_repeats = (head[1:] > head[:-1]).sum(axis=0), (head[1:] == head[:-1]).sum(axis=0)
    is_plain, is_whole = n_steps >= FEW_VALUES, ~(head > np.floor(head)).any(axis=0)
    for j in np.flatnonzero(is_plain & is_whole).tolist():
        is_short = n_repeats[j] > 0 and head[n_steps[j] // 2, j] < LONG_NUMBER
        is_plain[j] = is_short and not is_named_as_serial(table.columns[positions[j]])
    if not is_plain.any():
        return {}
    if not is_plain.all():
        positions, sample, n_repeats = list(compress(positions, is_plain)), sample[:, is_plain], n_repeats[is_plain]
    is_bell = are_bells(sample, *table.extremes(positions), may_repeat=n_repeats > 0)
    guesses = Guess("kernel"), Guess("gaussian")
    return dict(zip(positions, map(guesses.__getitem__, is_bell.tolist()), strict=True))


def _is_term_matrix(table: Table, x: Values) -> bool:
    """Many columns, no negative numbers, and rows that are nearly all zeros or have been scaled to a length of 1."""
    if len(table.columns) < 50 or (x[0] < 0).any():
        return False
    if not (((x >= 0) & (x < 1e6)).all() and (x > np.floor(x)).any() and np.mean(x == 0) > 0.5):
        return False
    lengths = np.linalg.norm(x[x.any(axis=1)], axis=1)
    is_like = np.allclose(lengths, 1, atol=1e-3) or np.mean(x == 0) >= 0.95
    return bool(is_like and (table.extremes(range(len(table.columns)))[0] >= 0).all())
