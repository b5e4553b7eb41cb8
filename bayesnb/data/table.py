"""A user's X behind the one interface that the families read. Every error about a cell is raised here."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import compress
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from bayesnb.backend.arrays import Array, namespace
from bayesnb.backend.deferred import is_of_jax
from bayesnb.backend.device import Device
from bayesnb.backend.executor import ON_HOST, Executor
from bayesnb.backend.kernels import kernel
from bayesnb.backend.threads import blocks_within, in_threads, workers_for
from bayesnb.data import dates
from bayesnb.data.foreign import STR, encode_strings, whole_characters
from bayesnb.encoding.source import Coded, Column, Reader, Support
from bayesnb.errors import InputError
from bayesnb.limits import MAX_MAGNITUDE

_EITHER_WAY = (
    "Nothing shows whether the day or the month comes first. Convert it with pandas.to_datetime(dayfirst=...)."
)
_OTHER_WAY = "The column's other dates have the day and the month the other way round. Write it as in 2024-01-31."
_NO_DATE = "The column is read as dates. Write it as in 2024-01-31, or make it NaN if it is unknown."


class Table(ABC):
    """Columns are found by name, and a table without names has the names 0, 1, 2, …"""

    weight: Array | None = None
    executor: Executor = ON_HOST
    # Whether the weights are sampling weights, as opposed to counts.
    is_sampled = False
    # The column that is y itself, if the user left it in.
    target: Column | None = None
    # The columns in which a key that a row lacked meant zero.
    implied: frozenset[Column] = frozenset()

    def __init__(self, data: Any, columns: Sequence[Column], index: pd.Index, *, named: bool) -> None:
        self.data, self.columns, self.index, self.named = data, columns, index, named
        self.n_rows = len(index)
        self._factorised: dict[int, tuple[Array, pd.Index]] = {}
        # The columns whose extremes are known to be within the limit.
        self._bounded: set[int] = set()

    @abstractmethod
    def series(self, position: int) -> pd.Series: ...

    @abstractmethod
    def floats(self, positions: Sequence[int]) -> Reader:
        """Unchecked float64 arrays (row, column)."""

    @abstractmethod
    def _rows(self, rows: Array | slice) -> Any: ...

    def take(self, rows: Array | slice) -> Self:
        """Some of the rows, which keep their labels."""
        table = type(self)(self._rows(rows), self.columns, self.index[rows], named=self.named)
        table.weight, table.target = None if self.weight is None else self.weight[rows], self.target
        table.is_sampled, table.implied, table.executor = self.is_sampled, self.implied, self._executor_of(table)
        return table

    def _executor_of(self, part: Self) -> Executor:
        return self.executor

    def sample(self, rows: Array) -> "Table":
        """A few of the rows, in rising order, for a look on the host."""
        return self.take(rows).on(ON_HOST)

    def on_host(self) -> "Table":
        """For work that has no kernel."""
        return self if self.executor.home is None else self.sample(np.arange(self.n_rows))

    def on(self, executor: Executor) -> Self:
        table = copy.copy(self)
        table.executor = executor
        return table

    def as_given(self, result: Array) -> Array:
        """A result for each row, in the type that a user who gave this table expects."""
        return result

    def placed(self, device: Device, operations: float) -> Self:
        """With the executor that suits so many operations for each row."""
        executor = Executor.for_work(device, operations * self.n_rows)
        return self if executor == self.executor else self.on(executor)

    def weighted(self, weight: Array | None, *, is_sampled: bool = False) -> Self:
        table = copy.copy(self)
        table.weight, table.is_sampled = weight, is_sampled
        return table

    @property
    def copies(self) -> Array | None:
        """How many rows each stands for, if the weights are counts."""
        return None if self.weight is None or self.is_sampled else np.ceil(self.weight)

    def extremes(self, positions: Sequence[int]) -> Array:
        """Each column's lowest value, and each one's highest."""
        floats = self.floats(positions)
        executor, width = ON_HOST if self.executor.home is None else self.executor, len(positions)
        found: Array = executor.reduce(
            lambda rows, _: _extremes(floats(rows)), np.minimum, self.n_rows, width, 32 * width
        )
        self._bounded.update(compress(positions, (found >= -MAX_MAGNITUDE).all(axis=0)))
        return found * [[1], [-1]]

    def renamed(self, columns: Sequence[Column]) -> Self:
        table = type(self)(self.data, columns, self.index, named=self.named)
        return table.weighted(self.weight, is_sampled=self.is_sampled).on(self.executor)

    @cached_property
    def position_of(self) -> dict[Column, int]:
        return {column: position for position, column in enumerate(self.columns)}

    def positions(self, columns: Sequence[Column]) -> Sequence[int]:
        if columns == self.columns:
            return range(len(columns))
        return [self.position_of[column] for column in columns]

    def refuse(self, column: Column, row: int, value: Any, explanation: str) -> NoReturn:
        shown = repr(value.item() if isinstance(value, np.generic) else value)
        label = self.index[row : row + 1].tolist()[0]
        raise InputError(f"Column {column!r} holds {shown[:80]} in row {label!r}. {explanation}")

    def _check(self, values: Array, support: Support | None, locate: Callable[[int], tuple[Column, int]]) -> None:
        for excludes, explanation in [_TOO_LARGE] if support is None else [_TOO_LARGE, support]:
            bad = excludes(values)
            if bad.any():
                first = int(np.argmax(bad))
                self.refuse(*locate(first), np.asarray(values).flat[first], explanation)

    def numbers(self, columns: Sequence[Column], support: Support | None = None) -> Reader:
        floats = self.floats(positions := self.positions(columns))
        if support is None and self._bounded.issuperset(positions):
            return floats

        def read(rows: slice) -> Array:
            x = floats(rows)
            self._check(x, support, lambda cell: (columns[cell % len(columns)], rows.start + cell // len(columns)))
            return x

        return read

    def counts(self, columns: Sequence[Column], support: Support) -> Reader:
        numbers = self.numbers(columns, support)

        def read(rows: slice) -> Any:
            dense = map(numbers, blocks_within(rows, len(columns)))
            return sparse.vstack([sparse.csr_array(x) for x in dense], format="csr")

        return read

    def factorised(self, position: int) -> tuple[Array, pd.Index]:
        """Compact codes and what they stand for. Code 0 is a gap, and code k is value k − 1."""
        if position not in self._factorised:
            with whole_characters(f"Column {self.columns[position]!r}"):
                self._factorised[position] = factorise(self.series(position))
        return self._factorised[position]

    def factorise_all(self, positions: Sequence[int]) -> list[tuple[Array, pd.Index]]:
        workers = workers_for(self.n_rows * min(len(positions), 8))
        return in_threads(self.factorised, positions, workers=workers)

    def is_declared(self, position: int) -> bool:
        return False

    def levels(self, columns: Sequence[Column]) -> Coded:
        positions = self.positions(columns)
        found = self.factorise_all(positions)
        values = [
            dict(enumerate(as_levels(distinct), start=1)) | ({} if codes.all() else {0: None})
            for codes, distinct in found
        ]
        return Coded(self._stacked([codes for codes, _ in found]), values, [self.is_declared(p) for p in positions])

    def _stacked(self, codes: Sequence[Array]) -> Reader:
        stacked = np.stack(codes)
        return lambda rows: stacked[:, rows]

    def is_ordered(self, position: int) -> bool:
        return False

    def holds_text(self, column: Column) -> bool:
        position = self.position_of[column]
        if self.series(position).dtype.kind in "biuf":
            return False
        return bool(pd.to_numeric(self.factorised(position)[1][:100].astype(object), errors="coerce").isna().any())

    def _date_texts(self, column: Column) -> tuple[Array, pd.Index]:
        codes, distinct = self.factorised(self.position_of[column])
        return codes, distinct.astype(STR).str.strip()

    def is_day_first(self, column: Column) -> bool | None:
        if self.series(self.position_of[column]).dtype.kind == "M":
            return None
        return dates.day_and_month(self._date_texts(column)[1])[0]

    def dates(self, column: Column, day_first: bool | None = None) -> Array:
        if (seconds := dates.as_seconds(self.series(self.position_of[column]))) is not None:
            return seconds
        codes, texts = self._date_texts(column)
        if (seconds := dates.as_seconds(self.factorised(self.position_of[column])[1])) is None:
            shown, is_ambiguous, shows = dates.day_and_month(texts)
            day_first = shown if day_first is None else day_first
            seconds = dates.parse(texts, bool(day_first))
            faults = (
                (is_ambiguous & (day_first is None), _EITHER_WAY),
                (shows[not day_first], _OTHER_WAY),
                (np.isnan(seconds), _NO_DATE),
            )
            for is_bad, explanation in faults:
                if len(rows := np.flatnonzero(np.append(False, is_bad)[codes])):
                    self.refuse(column, int(rows[0]), texts[codes[rows[0]] - 1], explanation)
        return np.append(np.nan, seconds)[codes]

    def strings(self, column: Column) -> Any:
        with whole_characters(f"Column {column!r}"):
            strings = pa.array(self.series(self.position_of[column]).astype(STR), pa.large_string())
        return strings.combine_chunks() if isinstance(strings, pa.ChunkedArray) else strings


@kernel
def _extremes(x: Array) -> Array:
    """The lowest values, and minus the highest."""
    if is_of_jax(x):
        return namespace(x).where(x == x, namespace(x).stack([x, -x]), np.inf).min(axis=1)
    return np.array([_down_columns(np.fmin, x), -_down_columns(np.fmax, x)])


def _down_columns(extreme: np.ufunc, x: Array) -> Array:
    """NumPy is slow over short rows, so several are laid end to end first."""
    at_once = min(1024 // x.shape[1], len(x) // 64)
    if at_once > 1 and x.flags.c_contiguous:
        whole = len(x) // at_once * at_once
        x = np.vstack([extreme.reduce(x[:whole].reshape(-1, at_once * x.shape[1])).reshape(at_once, -1), x[whole:]])
    return extreme.reduce(x)


def _too_large(values: Array) -> Array | np.bool_:
    if is_of_jax(values):
        return abs(values) > min(MAX_MAGNITUDE, float(np.finfo(values.dtype).max))
    # Two passes that allocate nothing clear nearly every table.
    extremes = np.fmin.reduce(values, axis=None, initial=0), np.fmax.reduce(values, axis=None, initial=0)
    return np.False_ if max(map(abs, extremes)) <= MAX_MAGNITUDE else np.abs(values) > MAX_MAGNITUDE


_TOO_LARGE = Support(
    _too_large,
    f"Numbers must be finite and at most {MAX_MAGNITUDE:g} in size. Replace it, with NaN if it is unknown.",
)


def factorise(series: pd.Series) -> tuple[Array, pd.Index]:
    """Compact codes and what they stand for. A blank string is a gap."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        codes, distinct = series.array.codes, series.dtype.categories
    elif isinstance(series.dtype, np.dtype) and series.dtype.kind in "iu":
        # Without a hint pandas sizes its hash table for a distinct value in every row.
        codes, found = pd.factorize(series.to_numpy(), size_hint=64)
        distinct = pd.Index(found, copy=False)
    else:
        try:
            codes, distinct = series.factorize()
        except (TypeError, pa.ArrowNotImplementedError):
            # Lists and dicts cannot be hashed, so they count as their text.
            codes, distinct = series.map(str, na_action="ignore").factorize()
    if distinct.dtype == object:
        encode_strings(distinct.tolist())
    codes = np.add(codes, 1, dtype=np.min_scalar_type(len(distinct)), casting="unsafe")
    is_blank = _blanks(distinct)
    if is_blank.any():
        renumber = np.concatenate([[0], np.where(is_blank, 0, (~is_blank).cumsum())]).astype(codes.dtype)
        return renumber[codes], distinct[~is_blank]
    return codes, distinct


def _blanks(distinct: pd.Index) -> Array:
    if distinct.dtype.kind in "biufmM":
        return np.zeros(0, dtype=bool)
    if isinstance(distinct.dtype, pd.StringDtype) and len(distinct) > 20:
        return pc.binary_length(pc.utf8_trim_whitespace(pa.array(distinct.array))).to_numpy() == 0
    return np.array([isinstance(value, str) and not value.strip() for value in distinct.tolist()], dtype=bool)


def plain_values(distinct: pd.Index) -> list[Any]:
    values = distinct.tolist()
    if distinct.dtype != object:
        return values
    return [value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value for value in values]


def as_levels(distinct: pd.Index) -> list[Any]:
    """A whole float is an integer, which a gap in its column had made a float."""
    values = plain_values(distinct)
    if distinct.dtype.kind in "biu" or isinstance(distinct.dtype, pd.StringDtype):
        return values
    return [int(value) if isinstance(value, float) and value.is_integer() else value for value in values]
