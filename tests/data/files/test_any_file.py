"""Whatever a file holds, the outcome is a frame or an InputError."""

import contextlib
import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from text_columns import dtype_name

from bayesnb.data.files import read_table
from bayesnb.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::bayesnb.errors.Notice")
seeded = settings(
    derandomize=True,
    max_examples=40,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)

SIGNATURES = [
    b"",
    b"y\n",
    b"\x1f\x8b",
    b"PK\x03\x04",
    b"PAR1\x15",
    b"\xd0\xcf\x11\xe0",
    b"\xff\xfe",
    b"\xfd7zXZ",
]
AWKWARD = ["", " ", "y", "1", "007", "1,5", "1,500", "1.500", "-", "NA", "inf", "1e999", "3 kg", "$2", "true"]
AWKWARD += ["Total", '"', '"a"', "\n", "\r", "\0", "é", "9" * 20, "# note", "−1", "+.5", "1.", "K", "ſ"]
tables = st.lists(st.lists(st.sampled_from(AWKWARD), max_size=4), max_size=6)
kinds = st.sampled_from([None, {"x": "number"}, {"x": "boolean"}, {"x": "string"}, {"x": None}])


def check_outcome(path, target, **options):
    with contextlib.suppress(InputError):
        frame = read_table(path, target, **options)
        assert len(frame) > 0
        assert frame.columns.is_unique
        assert target is None or target in frame
        assert set(map(dtype_name, frame.dtypes)) <= {"int64", "float64", "str", "bool", "boolean"}


@seeded
@given(st.sampled_from(SIGNATURES), st.binary(max_size=60), st.booleans())
def test_any_bytes(saved, signature, rest, header):
    check_outcome(saved(signature + rest), None, header=header)


@seeded
@given(tables, st.sampled_from(",;\t"), kinds)
def test_any_awkward_table(saved, rows, separator, columns):
    text = "\n".join(separator.join(row) for row in [["x", "y", "z", ""], *rows])
    check_outcome(saved(text), "y", columns=columns)


@seeded
@given(st.lists(st.text('ab ,;\t"\n', max_size=8), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_properly_quoted_text_comes_back(saved, texts, separator):
    csv.writer(file := io.StringIO(), delimiter=separator).writerows([("n", "text"), *enumerate(texts)])
    frame = read_table(saved(file.getvalue()), columns={"n": "number", "text": "string"})
    assert frame["text"].fillna("").tolist() == [text.strip() for text in texts]
