"""The types beyond JSON's own that a label, a level, a column's name or a setting may have."""

import datetime as dt
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

_BIT_GENERATORS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (np.random.MT19937, np.random.PCG64, np.random.PCG64DXSM, np.random.Philox, np.random.SFC64)
}


class Scalar(NamedTuple):
    """How a type is taken apart into simpler values, and put together from them."""

    kind: type
    parts: Callable[[Any], list[Any]]
    build: Callable[..., Any]


def _as_text(value: object) -> list[Any]:
    return [str(value)]


def _moment(value: dt.datetime) -> list[Any]:
    """ISO 8601 keeps the offset but not the name of a time zone. pandas 2 has pytz's zones, which say `zone`."""
    return [value.isoformat(), getattr(value.tzinfo, "key", None) or getattr(value.tzinfo, "zone", None)]


def _in_zone[Moment: dt.datetime](moment: Moment, zone: str | None) -> Moment:
    return moment if zone is None else moment.astimezone(ZoneInfo(zone))


def _bit_generator(state: dict[str, Any]) -> Any:
    generator = _BIT_GENERATORS[state["bit_generator"]]()
    generator.state = state
    return generator


def _random_state(state: dict[str, Any]) -> np.random.RandomState:
    random_state = np.random.RandomState(_bit_generator(state))
    random_state.set_state(state)
    return random_state


SCALARS = {
    "float": Scalar(float, _as_text, float),  # infinite or NaN
    "bytes": Scalar(bytes, lambda value: [value.hex()], bytes.fromhex),
    "decimal": Scalar(Decimal, _as_text, Decimal),
    "fraction": Scalar(Fraction, lambda value: [value.numerator, value.denominator], lambda a, b: Fraction(a, b)),
    "uuid": Scalar(UUID, _as_text, UUID),
    "range": Scalar(range, lambda value: [value.start, value.stop, value.step], range),
    "tuple": Scalar(tuple, list, lambda *items: items),
    "frozenset": Scalar(frozenset, lambda value: sorted(value, key=repr), lambda *items: frozenset(items)),
    "date": Scalar(dt.date, _as_text, dt.date.fromisoformat),
    "time": Scalar(dt.time, _as_text, dt.time.fromisoformat),
    "datetime": Scalar(dt.datetime, _moment, lambda text, zone: _in_zone(dt.datetime.fromisoformat(text), zone)),
    "timedelta": Scalar(dt.timedelta, lambda value: [value.days, value.seconds, value.microseconds], dt.timedelta),
    "pandas.Timestamp": Scalar(
        pd.Timestamp,
        lambda value: [*_moment(value), value.unit],
        lambda text, zone, unit: _in_zone(pd.Timestamp(text).as_unit(unit), zone),
    ),
    "pandas.Timedelta": Scalar(pd.Timedelta, lambda value: [value.to_timedelta64()], pd.Timedelta),
    "pandas.Period": Scalar(
        pd.Period,
        lambda value: [value.ordinal, value.freqstr],
        lambda ordinal, frequency: pd.Period(ordinal=ordinal, freq=frequency),
    ),
    "pandas.Interval": Scalar(pd.Interval, lambda value: [value.left, value.right, value.closed], pd.Interval),
    "numpy.str": Scalar(np.str_, _as_text, np.str_),
    "numpy.RandomState": Scalar(np.random.RandomState, lambda value: [value.get_state(legacy=False)], _random_state),
    "numpy.Generator": Scalar(
        np.random.Generator,
        lambda value: [value.bit_generator.state],
        lambda state: np.random.Generator(_bit_generator(state)),
    ),
}
TAGS = {scalar.kind: tag for tag, scalar in SCALARS.items()}
