"""Passes over parts of a table, wherever they lie."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

from bayesnb.backend.executor import ON_HOST, Executor
from bayesnb.backend.resident import fetched
from bayesnb.backend.threads import merge_in_threads

# Converted parts are kept between passes up to this many bytes. The others are made anew in each pass.
KEPT_BYTES, KEPT_ON_DEVICE = 2**28, 2**32


def add(left: Sequence[Any], right: Sequence[Any]) -> list[Any]:
    return [ours + theirs for ours, theirs in zip(left, right, strict=True)]


class Stream[Part](Protocol):
    def total[Result](self, summarise: Callable[[Part], Result], merge: Callable[..., Any] = add) -> Result:
        """One pass. By default the results are lists of arrays, which add up."""

    def split[New](self, convert: Callable[[Part], Iterable[New]], *, keep: bool = True) -> "Stream[New]":
        """Parts that are made once. Unless told to `keep` them, a stream that is not in memory makes them anew."""

    def map[New](self, convert: Callable[[Part], New]) -> "Stream[New]":
        """Parts that are made when a pass needs them. They have `nbytes`."""


class Local[Part](Stream[Part]):
    """Parts in memory, which a pass shares out among the cores or the devices."""

    def __init__(
        self, sources: Sequence[Any], executor: Executor = ON_HOST, convert: Callable[[Any], Part] | None = None
    ) -> None:
        self._sources, self._executor, self._convert = sources, executor, convert
        self._kept: dict[int, Part] = {}
        self._room = KEPT_ON_DEVICE if executor.on_device else KEPT_BYTES

    def _part(self, index: int) -> Any:
        if self._convert is None:
            return self._sources[index]
        if index in self._kept:
            return self._kept[index]
        part: Any = self._executor.place(self._convert(self._sources[index]))
        if self._room > 0:
            self._kept[index], self._room = part, self._room - part.nbytes
        return part

    def _each[Result](self, work: Callable[[Part], Result], merge: Callable[..., Any]) -> Result:
        def of_part(index: int) -> Result:
            with self._executor.scope(index, len(self._sources)):
                return work(self._part(index))

        return merge_in_threads(of_part, range(len(self._sources)), merge)

    def total[Result](self, summarise: Callable[[Part], Result], merge: Callable[..., Any] = add) -> Result:
        return self._each((lambda part: fetched(summarise(part))) if self._executor.on_device else summarise, merge)

    def split[New](self, convert: Callable[[Part], Iterable[New]], *, keep: bool = True) -> Stream[New]:
        return Local(self._each(lambda part: list(convert(part)), list.__iadd__), self._executor)

    def map[New](self, convert: Callable[[Part], New]) -> Stream[New]:
        return Local[New](range(len(self._sources)), self._executor, lambda index: convert(self._part(index)))
