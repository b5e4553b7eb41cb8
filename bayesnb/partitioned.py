"""Passes over Dask partitions, whose results merge in a tree."""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import dask

from bayesnb.backend.streams import Stream, add
from bayesnb.backend.threads import one_thread

_FAN_IN = 8


class Partitioned[Part](Stream[Part]):
    """A `Stream` in Dask. `parts_of` gives the parts in each partition, of which there may be none."""

    def __init__(self, partitions: Sequence[Any], parts_of: Callable[[Any], Iterable[Part]] = iter) -> None:
        self._partitions, self._parts_of = partitions, parts_of

    def _on_each(self, work: Callable[[Iterable[Part]], Any]) -> list[Any]:
        parts_of = self._parts_of
        # Wrapped so, the work enters the graph once, and Dask does not take it apart.
        wrapped = dask.delayed(_Work(lambda partition: work(parts_of(partition))), traverse=False)
        return [dask.delayed(_run)(wrapped, partition) for partition in self._partitions]

    def total[Result](self, summarise: Callable[[Part], Result], merge: Callable[..., Any] = add) -> Result:
        level = self._on_each(lambda parts: _reduced(merge, map(summarise, parts)))
        while len(level) > 1:
            groups = (level[i : i + _FAN_IN] for i in range(0, len(level), _FAN_IN))
            level = [dask.delayed(_reduced)(merge, group) for group in groups]
        return level[0].compute()

    def split[New](self, convert: Callable[[Part], Iterable[New]], *, keep: bool = True) -> Stream[New]:
        if not keep:
            parts_of = self._parts_of
            return Partitioned(self._partitions, lambda own: (new for part in parts_of(own) for new in convert(part)))
        made = self._on_each(lambda parts: _Kept([new for part in parts for new in convert(part)]))
        return Partitioned(dask.persist(*made), lambda kept: kept.parts)

    def map[New](self, convert: Callable[[Part], New]) -> Stream[New]:
        parts_of = self._parts_of
        return Partitioned(self._partitions, lambda partition: map(convert, parts_of(partition)))


@dataclass(frozen=True, eq=False)
class _Work:
    run: Callable[[Any], Any]


class _Kept:
    """Dask would search a bare list for tasks at every pass."""

    def __init__(self, parts: list[Any]) -> None:
        self.parts = parts


def _run(work: _Work, partition: Any) -> Any:
    with one_thread():
        return work.run(partition)


def _reduced(merge: Callable[..., Any], results: Iterable[Any]) -> Any:
    """None stands for no parts."""
    present = (result for result in results if result is not None)
    return functools.reduce(merge, present, next(present, None))
