"""Which row is the header, and which column each wanted name means."""

import difflib
import re
import statistics
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import pandas as pd

from bayesnb.data.files.cells import listed, quoted
from bayesnb.errors import InputError, warn

SEARCHED_ROWS = 100
_NO_HEADER = "If the file has no header, pass header=False (--no-header) and name columns by number, from 1."

type Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class HeaderSearch:
    """Looks among the first rows of a table for the one that holds the wanted names."""

    wanted: Sequence[str]
    has_header: bool
    in_order: bool = False
    """Whether the wanted names may stand for the columns of a table without a header, from left to right."""

    def locate(self, rows: Rows) -> tuple[int, int]:
        """The index of the table's first row, and how many of the wanted names it holds."""
        extents = {index: extent for index, row in enumerate(rows) if (extent := _extent(row))}
        if not extents:
            return 0, 0
        if not self.has_header:
            return min(extents), 0
        keys = {_key(name) for name in self.wanted}
        hits = {index: len(keys and keys.intersection(map(_key, rows[index]))) for index in extents}
        # A title or an export's details may mention a name too, but stop short of the table's width.
        usual_extent = statistics.median_high(extents.values())
        start = max(extents, key=lambda index: (hits[index], extents[index] >= usual_extent))
        return start, hits[start]

    def read(self, rows: Rows) -> tuple[list[str], int]:
        """The names as the file has them, and the index of the first row of data."""
        if not any(map(_extent, rows)):
            raise InputError("it is empty. Check the export that made it.")
        start, _ = self.locate(rows)
        if not self.has_header:
            return self.stand_ins(statistics.mode(len(row) for row in rows if _extent(row))), start
        names = [_tidy(cell) for cell in rows[start]]
        _check_not_data(names, rows[start + 1 :], start + 1)
        if above := [cell for row in rows[:start] for cell in row if cell.strip()]:
            warn(f"The header is row {start + 1}. Left out what is above it: {listed(above)}.")
        return names, start + 1

    def name_columns(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Label a table whose format keeps the names apart from the rows."""
        names = list(map(_tidy, frame.columns)) if self.has_header else self.stand_ins(frame.shape[1])
        return frame.set_axis(self.respell(names), axis=1).set_axis(pd.RangeIndex(1, len(frame) + 1))

    def stand_ins(self, width: int) -> list[str]:
        """Names for the columns of a table that has none."""
        numbers = [str(position + 1) for position in range(width)]
        are_all_wanted = self.in_order and len(self.wanted) == width and set(self.wanted) != set(numbers)
        return [_tidy(name) for name in self.wanted] if are_all_wanted else numbers

    def respell(self, names: Sequence[str]) -> list[str]:
        """Distinct names for all columns, with the wanted ones spelt as they were asked for."""
        # A model may have been fitted on a column whose name was made up here.
        asked = set(self.wanted)
        names = [made if made in asked else name for name, made in zip(names, _made_distinct(names), strict=True)]
        positions = defaultdict(list)
        for position, name in enumerate(names):
            positions[_key(name)].append(position)
        spelling: dict[int, str] = {}
        # Exact spellings choose first, so that `x` cannot take the column of `X`.
        present = set(names)
        for wanted in sorted(self.wanted, key=lambda name: _tidy(name) not in present):
            alike = [position for position in positions[_key(wanted)] if position not in spelling]
            found = [position for position in alike if names[position] == _tidy(wanted)] or alike
            if len(found) > 1:
                numbers = listed(position + 1 for position in found)
                raise InputError(f"columns {numbers} are all named {quoted(wanted)}. Rename all but one.")
            if found:
                spelling[found[0]] = wanted
        self._check_all_found(set(spelling.values()), [n for i, n in enumerate(names) if i not in spelling])
        names = [spelling.get(position, name) for position, name in enumerate(names)]
        if repeated := [name for name, times in Counter(names).items() if name and times > 1]:
            warn(f"Several columns are named {listed(repeated)}. The later ones had their position added.")
        return _made_distinct(names)

    def _check_all_found(self, found: set[str], others: list[str]) -> None:
        absent = [name for name in self.wanted if name not in found]
        if not absent:
            return
        by_key = {_key(name): name for name in others}
        message = f"it has no column {listed(absent)}."
        if near := difflib.get_close_matches(_key(absent[0]), by_key, n=1):
            message += f" Did you mean {quoted(by_key[near[0]])}?"
        if others:
            message += f" Its {'other ' if found else ''}columns are {listed(others)}."
        if self.has_header and not found:
            message += f" {_NO_HEADER}"
        raise InputError(message)


def _tidy(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split())


def _key(name: str) -> str:
    """What is left of a name without its case and spacing."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split()).replace("_", "").replace("\ufeff", "")


def _extent(row: Sequence[str]) -> int:
    return next((position for position in range(len(row), 0, -1) if row[position - 1].strip()), 0)


def _check_not_data(names: list[str], below: Rows, row_number: int) -> None:
    """A row of data taken for the header would be lost, and a value such as `1` can pass for a name."""
    rows = [cells for row in below if (cells := [cell.strip() for cell in row]) != names]
    recurring = {i for row in rows for i, cell in enumerate(row[: len(names)]) if cell and cell == names[i]}
    numbers = {i: float(name) for i, name in enumerate(names) if re.fullmatch(r"-?\d+(\.\d+)?", name)}
    # Positions, years and wavelengths are real names, and come in order.
    in_order = len(numbers) > 1 and all(a < b for a, b in pairwise(numbers.values()))
    like_data = recurring - numbers.keys() if in_order else recurring | numbers.keys()
    if len(like_data) > len(names) / 2:
        raise InputError(f"row {row_number} looks like data, not names: {listed(names)}. {_NO_HEADER}")
    if doubtful := sorted(like_data & recurring):
        warn(f"The name {quoted(names[doubtful[0]])} is also a value in its own column. {_NO_HEADER}")


def _made_distinct(names: Sequence[str]) -> list[str]:
    """A name that is empty or taken has its position added."""
    made = pd.Series(names, range(1, len(names) + 1), dtype=object)
    while (clashes := made.duplicated() | (made == "")).any():
        made = made.mask(clashes, made.replace("", "column") + " " + made.index.astype(str))
    return made.tolist()
