"""Numbers as people write them: with either decimal mark, grouped digits, units and signs for a gap."""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from bayesnb.data.files.cells import all_match, count, is_text, matches, sample

DECIMAL_MARKS = (".", ",")
_GROUP_MARKS = r" '’\x{202f}\x{2009}"
_SIGN = "[-+−]?"

USUAL_GAP = r"\?|na|n/a|nan|null|<na>|#n/a"
GAP = rf"{USUAL_GAP}|none|missing|n\.a\.|[-–—.]+|\\N|#[a-z/0]+[!?]"


def _other(mark: str) -> str:
    return "," if mark == "." else "."


def number_pattern(mark: str) -> str:
    group = f"[{_other(mark)}{_GROUP_MARKS}]"
    thousands = rf"[1-9]\d{{0,2}}(?:{group}\d{{3}})+"
    lakhs = r"[1-9]\d?(?:,\d\d)+,\d{3}" if mark == "." else thousands
    whole = rf"(?:\d+|{thousands}|{lakhs})"
    return rf"{_SIGN}(?:(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[-+]?\d+)?|inf|infinity)"


NUMBER = "|".join(map(number_pattern, DECIMAL_MARKS))
_CURRENCY = r"(?:\pL{0,2}\p{Sc}|USD|EUR|GBP|CHF)"
_UNIT = r"(?:[\pL%°‰\p{Sc}℃℉][\pL/²³.]{0,11})"
QUANTITY = rf"(?:(?P<sign>{_SIGN})(?P<before>{_CURRENCY}) ?)?(?P<number>{NUMBER})(?: ?(?P<after>{_UNIT}))?"


def parse_plain(column: pa.ChunkedArray, allow_point: bool) -> pa.ChunkedArray | None:
    """The quick way, for a column of nothing but numbers and gaps as programs write them."""
    # A failing cast is slow, so it is tried only where a sample promises success.
    some = sample(column)
    is_plain = matches(some, r"-?\d+(\.\d+)?(e[-+]?\d+)?")
    if gaps := some.filter(pc.invert(is_plain)).unique():
        if not count(is_plain) or not all_match(gaps, USUAL_GAP):
            return None
        column = pc.if_else(pc.is_in(column, gaps), None, column)
    if not allow_point and count(pc.match_substring(column, ".")):
        return None
    try:
        return column.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def parse(column: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    """Floats, with null for each cell that is not a number under this decimal mark."""
    numbers = pc.if_else(matches(column, number_pattern(mark)), column, None)
    ungrouped = pc.replace_substring_regex(numbers, f"[{_other(mark)}{_GROUP_MARKS}]", "")
    return pc.replace_substring(pc.replace_substring(ungrouped, mark, "."), "−", "-").cast(pa.float64())


def split_unit(column: pa.ChunkedArray) -> tuple[pa.ChunkedArray, str]:
    """Take off the unit, if every cell carries the same one."""
    if count(matches(sample(column), NUMBER)):
        return column, ""
    parts = pc.extract_regex(column, f"(?i)^(?:{QUANTITY})$")
    sign, before, number, after = parts.flatten()
    glue = pa.scalar("", column.type)
    units = pc.binary_join_element_wise(before, after, glue).drop_null().unique()
    if len(units) != 1 or parts.null_count > column.null_count:
        return column, ""
    return pc.binary_join_element_wise(sign, number, glue), units[0].as_py()


def has_grouped_digits(column: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    return matches(column, rf".*\d[{_other(mark)}{_GROUP_MARKS}]\d{{3}}.*")


def proven_mark(cells: pa.Array | pa.ChunkedArray) -> str | None:
    """The decimal mark that most of the telling cells use: `1,5` proves a comma, `1,500` nothing."""
    point, comma = (count(matches(cells, number_pattern(mark))) for mark in DECIMAL_MARKS)
    return "." if point > comma else "," if comma > point else None


def mark_of_file(columns: Iterable[pa.ChunkedArray]) -> str | None:
    """The decimal mark on which a file's columns of numbers agree."""
    marks = set()
    for cells in map(sample, filter(is_text, columns)):
        if count(matches(cells, r"[-+\d].*[.,].*")) and count(matches(cells, f"{NUMBER}|{GAP}")) > len(cells) / 2:
            marks.add(proven_mark(cells))
    marks.discard(None)
    return marks.pop() if len(marks) == 1 else None
