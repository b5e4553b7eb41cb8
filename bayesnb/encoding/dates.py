"""Dates as their month, weekday and hour."""

import calendar
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from bayesnb.backend.arrays import Array, Values
from bayesnb.encoding.base import Encoder
from bayesnb.encoding.channels import Channelled
from bayesnb.encoding.source import Column, Reader, Source

_DAY, _HOUR = 86_400, 3600
# 1 January 1970 was a Thursday.
_FIRST_WEEKDAY = 3


class Cycle(NamedTuple):
    levels: tuple[str | int, ...]
    # The first and the last day must lie this far apart for the data to have met each level twice.
    least_span: int


CYCLES = {
    "month": Cycle(tuple(calendar.Month(month).name.title() for month in range(1, 13)), 699),
    "weekday": Cycle(tuple(day.name.title() for day in calendar.Day), 13),
    "hour": Cycle(tuple(range(24)), 1),
}


def level_of(cycle: str, day: Array, hour: Array) -> Array:
    """From whole days since 1970, and hours of the day."""
    if cycle == "month":
        return day.astype("M8[D]").astype("M8[M]").astype(int) % 12
    return (day + _FIRST_WEEKDAY) % 7 if cycle == "weekday" else hour


@dataclass(frozen=True, eq=False)
class DaysAndHours(Encoder):
    """Each column as two of numbers: its day since 1970, and its hour."""

    # Whether each column's strings put the day before the month, where training showed that.
    day_first: tuple[bool | None, ...]

    @property
    def overhead(self) -> int:
        return 2**13 * self.width

    def read(self, source: Source) -> Reader:
        seconds = [source.dates(column, order) for column, order in zip(self.columns, self.day_first, strict=True)]
        return lambda rows: (
            np.array([part for x in seconds for part in (np.floor(x[rows] / _DAY), np.floor(x[rows] / _HOUR) % 24)]).T
        )

    def extended(self, source: Source) -> tuple[Encoder, Reader]:
        by_column = zip(self.columns, self.day_first, strict=True)
        encoder = replace(
            self,
            day_first=tuple(source.is_day_first(column) if order is None else order for column, order in by_column),
        )
        return encoder, encoder.read(source)


@dataclass(frozen=True, eq=False)
class Calendar(Channelled):
    day_first: tuple[bool | None, ...]
    # Each column's last day in training, near which dates are made up.
    last_day: tuple[int, ...]

    @classmethod
    def of(
        cls,
        columns: Sequence[Column],
        channels: Sequence[tuple[int, str]],
        day_first: Sequence[bool | None],
        last_day: Sequence[int],
    ) -> Self:
        return cls(
            columns,
            tuple(CYCLES[cycle].levels for _, cycle in channels),
            tuple(channels),
            tuple(day_first),
            tuple(last_day),
        )

    def read(self, source: Source) -> Reader:
        moments = DaysAndHours(self.columns, self.day_first).read(source)

        def cells(rows: slice) -> Values:
            x, result = moments(rows), np.empty((len(self.channels), rows.stop - rows.start), np.intp)
            gaps, whole = np.isnan(x), np.nan_to_num(x).astype(int)
            for own, start, (j, cycle) in zip(result, self.tables.starts, self.channels, strict=True):
                own[:] = np.where(gaps[:, 2 * j], -1, start + level_of(cycle, whole[:, 2 * j], whole[:, 2 * j + 1]))
            return result.T

        return cells

    def decode(self, rng: np.random.Generator, drawn: Mapping[int, Array], n_rows: int) -> dict[Column, Array]:
        dates = {}
        for j, column in enumerate(self.columns):
            levels = {cycle: drawn[table] for table, (owner, cycle) in enumerate(self.channels) if owner == j}
            # Made-up dates go back far enough to span their cycles twice, as the real ones did.
            day = self.last_day[j] - (
                6 + 7 * rng.integers(3, size=n_rows) if "weekday" in levels else rng.integers(3, size=n_rows)
            )
            if "month" in levels:
                year = day.astype("M8[D]").astype("M8[Y]") - rng.integers(3, size=n_rows).astype("m8[Y]")
                day = (year.astype("M8[M]") + levels["month"].astype("m8[M]")).astype("M8[D]").astype(int)
            if "weekday" in levels:
                day += (levels["weekday"] - level_of("weekday", day, day)) % 7
            dates[column] = (day * _DAY + levels.get("hour", 0) * _HOUR).astype("M8[s]")
        return dates

    def notes(self) -> dict[Column, str]:
        used = [[cycle for owner, cycle in self.channels if owner == j] for j in range(len(self.columns))]
        return {
            column: f"read as its {', '.join(cycles)}"
            if cycles
            else "spans no month, weekday or hour twice, so it carries no evidence"
            for column, cycles in zip(self.columns, used, strict=True)
        }
