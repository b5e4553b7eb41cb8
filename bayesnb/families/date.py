"""Dates: a table each for the month, the weekday and the hour, wherever the data span that cycle twice."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from bayesnb.backend.arrays import Array, Values, sum_at
from bayesnb.conjugate.dirichlet import Counts
from bayesnb.conjugate.histograms import Histograms
from bayesnb.counting import Membership
from bayesnb.encoding.base import Encoder
from bayesnb.encoding.dates import CYCLES, Calendar, DaysAndHours, level_of
from bayesnb.encoding.source import Column, Reader, Source
from bayesnb.families.base import Context, Likelihood
from bayesnb.families.channelled import ChannelledLikelihood
from bayesnb.families.domain import GAP, NO_EDGES, Domain
from bayesnb.families.histograms import histograms_of
from bayesnb.families.tabular import TableFamily


@dataclass(frozen=True, kw_only=True)
class Date(TableFamily):
    """Dates and times, typed or as strings. The year is never used, since it will not come again.

    Within a single year, a month could not be told from a trend. So each cycle must be spanned twice.
    """

    name = "date"
    numeric = False

    def encoder(self, columns: Sequence[Column], source: Source) -> tuple[Encoder, Reader]:
        return DaysAndHours(columns, (None,) * len(columns)).extended(source)

    def count(self, encoder: DaysAndHours, cells: Values, membership: Membership) -> Histograms:  # type: ignore[override]
        return histograms_of(cells, membership, np.inf)

    def modelled(self, encoder: DaysAndHours, histograms: Histograms, context: Context) -> tuple[Calendar, Counts]:
        channels, tables, last_day = [], [np.zeros((len(context.classes), 0))], []
        for j, (days, hours) in enumerate(zip(histograms.columns[::2], histograms.columns[1::2], strict=True)):
            day, hour = days.values.astype(int), hours.values.astype(int)
            last_day.append(int(day[-1]) if len(day) else 0)
            for cycle, (levels, least_span) in CYCLES.items():
                level, n = level_of(cycle, day, hour), hours.n if cycle == "hour" else days.n
                if len(day) and _span(day, least_span) >= least_span and level.min() < level.max():
                    channels.append((j, cycle))
                    tables.append(np.array([sum_at(level, own, len(levels)) for own in n]))
        calendar = Calendar.of(encoder.columns, channels, encoder.day_first, last_day)
        return calendar, Counts(np.hstack(tables), calendar.tables)

    @property
    def likelihood(self) -> type[Likelihood]:
        return DateLikelihood

    @property
    def pools(self) -> bool:
        return False


class DateLikelihood(ChannelledLikelihood[Calendar]):
    @cached_property
    def domains(self) -> list[Domain]:
        calendar = self.encoder

        def locate(j: int, cycle: str, source: Source) -> Array:
            moments = DaysAndHours([calendar.columns[j]], (calendar.day_first[j],)).read(source)
            x = moments(slice(0, source.n_rows)).T
            return np.where(np.isnan(x[0]), GAP, level_of(cycle, *np.nan_to_num(x).astype(int)))

        return [
            Domain(calendar.columns[j], levels, NO_EDGES, partial(locate, j, cycle), self.counts_in(table), None, cycle)
            for table, (levels, (j, cycle)) in enumerate(zip(calendar.levels, calendar.channels, strict=True))
        ]


def _span(days: Array, two_cycles: float) -> float:
    """A gap counts as half a cycle at most, so that a placeholder such as 1900-01-01 spans nothing."""
    return np.minimum(np.diff(days), np.ceil(two_cycles / 4)).sum()
