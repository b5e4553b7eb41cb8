"""Weka's ARFF, dense or sparse, whose attributes come with names and types."""

import re

import arff
import pandas as pd

from bayesnb.data.files.cells import DECLARED_TEXT, Cells, quoted, tidy
from bayesnb.data.files.header import HeaderSearch
from bayesnb.data.files.limits import check_shape
from bayesnb.data.files.numeric import narrowed
from bayesnb.errors import InputError, visible

ARFF_SIGNATURE = re.compile(rb"(?i)(?:\s++|%[^\r\n]*+)*+@relation\s")
_ATTRIBUTE = re.compile(r"""(?im)^[ \t]*@attribute\s+('.*?'|".*?"|[^\s{]+)[ \t]*(\{.*\}|\w+)(.*)""")
# The library knows no dates, and would cut the fractions off what is declared an integer, which Weka keeps.
_READ_AS = {"date": "string", "integer": "numeric"}
_JAVA_FIELDS = {"yyyy": "%Y", "yy": "%y", "MMM": "%b", "MM": "%m", "dd": "%d", "HH": "%H", "mm": "%M", "ss": "%S"}


def read_arff(text: bytes, search: HeaderSearch) -> Cells:
    source = re.sub(r"(?i)@relation\s.*", "@relation table", re.sub(r"(\r\n?|\n)\t*", "\n", text.decode()), count=1)
    declared = _ATTRIBUTE.findall(source)
    check_shape(source.count("\n") - len(declared), len(declared))
    source = _ATTRIBUTE.sub(lambda found: f"@attribute {found[1]} {_READ_AS.get(found[2].lower(), found[2])}", source)
    try:
        content = arff.loads(source)
    except (arff.ArffException, ValueError, IndexError) as error:
        cause = str(getattr(error, "message", error)).replace("line %d", f"line {getattr(error, 'line', 0)}")
        raise InputError(
            f"it is not valid ARFF: {visible(cause):.200} Correct it, or save the table as CSV."
        ) from error
    frame = pd.DataFrame(content["data"], columns=[name for name, _ in content["attributes"]], dtype=object)
    for (name, kind), (_, keyword, date_format) in zip(content["attributes"], declared, strict=True):
        if isinstance(kind, list):
            frame[name] = pd.Categorical(frame[name], pd.Index(kind).dropna().unique())
        elif kind != "STRING":
            frame[name] = narrowed(frame[name].astype(float))
        elif keyword.lower() == "date":
            frame[name] = _to_dates(frame[name], date_format.strip())
        else:
            frame[name] = tidy(frame[name]).astype(DECLARED_TEXT)
    return Cells(search.name_columns(frame))


def _to_dates(cells: pd.Series, java_format: str) -> pd.Series:
    pattern = re.sub("|".join(_JAVA_FIELDS), lambda field: _JAVA_FIELDS[field[0]], re.sub("[\"'\\\\]", "", java_format))
    try:
        return pd.to_datetime(cells, format=pattern or "ISO8601")
    except (ValueError, re.error) as error:
        raise InputError(
            f"the dates of attribute {quoted(cells.name)} cannot be read by the format {quoted(java_format)}. "
            "Write them as 2024-01-31T09:30:00 and declare no format, or declare the attribute a string."
        ) from error
