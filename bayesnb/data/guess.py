"""Which family suits a column, as one table of rules. None of them sees the labels."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, NoReturn

import numpy as np

from bayesnb.backend.arrays import Values
from bayesnb.data.frames import FrameTable
from bayesnb.data.matrices import SparseTable
from bayesnb.data.shapes import Shapes, sample_rows
from bayesnb.data.table import Table
from bayesnb.data.traits import FEW_VALUES, LONG_NUMBER, Traits, is_named_as_serial
from bayesnb.errors import InputError, listed

DROP = "drop"
# Columns are sampled so many at a time.
_AT_ONCE = 512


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
    except InputError:
        return Guess(DROP, "dates that are invalid or could be read two ways; convert them with pandas.to_datetime")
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
    numeric = [position for position in positions if dtypes[position].kind in "iuf"]
    guesses: dict[int, Guess] = {}
    if numeric:
        rows = sample_rows(table)
        sample = table.take(rows) if table.copies is not None or len(rows) < table.n_rows else table
        if len(numeric) == len(table.columns) and _is_term_matrix(table, sample):
            return [Guess("multinomial", "mostly zeros and fractions, like TF-IDF")] * len(positions)
        for start in range(0, len(numeric), _AT_ONCE):
            some = numeric[start : start + _AT_ONCE]
            guesses |= _plain_measurements(table, some, sample.floats(some)(slice(0, sample.n_rows)))
    rest = [position for position in positions if position not in guesses]
    table.factorise_all([position for position in rest if dtypes[position].kind not in "cm"])
    guesses |= {position: _by_the_rules(Traits(table, position, dtypes[position])) for position in rest}
    return [guesses[position] for position in positions]


def _by_the_rules(column: Traits) -> Guess:
    outcome = next(outcome for holds, outcome in _RULES if holds(column))
    return outcome if isinstance(outcome, Guess) else outcome(column)


def _plain_measurements(table: Table, positions: list[int], sample: Values) -> dict[int, Guess]:
    """A short cut past the rules, for the columns whose sample already shows that only their shape is in question."""
    # A cheap look first, since a table of flags or small counts has no shapes to measure.
    head = np.sort(sample[:: len(sample) // 64 + 1], axis=0)
    varied = np.flatnonzero(((head[1:] > head[:-1]).sum(axis=0) >= FEW_VALUES) | (head > np.floor(head)).any(axis=0))
    if not len(varied):
        return {}
    positions = [positions[j] for j in varied]
    shapes = Shapes.of(sample[:, varied], *table.extremes(positions))
    may_be_code = (shapes.median >= LONG_NUMBER) | (shapes.n_distinct >= 0.8 * shapes.n_present)
    is_plain = (shapes.n_distinct > FEW_VALUES) & ~(shapes.is_whole & may_be_code)
    return {
        positions[j]: Guess("gaussian" if shapes.is_bell[j] else "kernel")
        for j in np.flatnonzero(is_plain).tolist()
        if not (shapes.is_whole[j] and is_named_as_serial(table.columns[positions[j]]))
    }


def _is_term_matrix(table: Table, sample: Table) -> bool:
    """Many columns, no negative numbers, and rows that are nearly all zeros or have been scaled to a length of 1."""
    if len(table.columns) < 50:
        return False
    x = sample.floats(range(len(table.columns)))(slice(0, min(sample.n_rows, 64)))
    if not (((x >= 0) & (x < 1e6)).all() and (x > np.floor(x)).any() and np.mean(x == 0) > 0.5):
        return False
    lengths = np.linalg.norm(x[x.any(axis=1)], axis=1)
    is_like = np.allclose(lengths, 1, atol=1e-3) or np.mean(x == 0) >= 0.95
    return bool(is_like and (table.extremes(range(len(table.columns)))[0] >= 0).all())
