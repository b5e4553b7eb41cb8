"""The types that Parquet, workbooks and ARFF declare are final."""

import datetime
import decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from text_columns import as_read, dtype_name

from bayesnb.data.files import column_kinds, read_table
from bayesnb.errors import InputError, Notice

DAY = datetime.date(2024, 1, 2)
NOON = datetime.datetime(2024, 1, 2, 12, tzinfo=datetime.UTC)


@pytest.mark.parametrize(
    ("cells", "dtype", "first"),
    [
        (pa.array(["1.10", "1.1"]), "category", "1.10"),
        (pa.array(["007", None], pa.string_view()), "category", "007"),
        (pa.array(["3 kg", "4 kg"]), "category", "3 kg"),
        (pa.array(["true", "false"]), "str", "true"),
        (pa.array(["NA", "EU"]), "str", "NA"),
        (pa.array([b"a", b"b"]), "str", "a"),
        (pa.array(["a", "b"]).dictionary_encode(), "category", "a"),
        (pa.array([True, False]), "bool", True),
        (pa.array([True, None]), "boolean", True),
        (pa.array([2**64 - 1, 1], pa.uint64()), "uint64", 2**64 - 1),
        (pa.array([2**53 + 1, None]), "Int64", 2**53 + 1),
        (pa.array([1.0, 2.0]), "float64", 1),
        (pa.array([decimal.Decimal("1.125"), None]), "float64", 1.125),
        (pa.array([DAY, None]), "datetime64[ms]", pd.Timestamp(DAY)),
        (pa.array([NOON, None]), "datetime64[us, UTC]", NOON),
    ],
)
def test_parquet_column(tmp_path, cells, dtype, first):
    pq.write_table(pa.table({"x": cells, "comma": ["1,5", "2,5"]}), tmp_path / "t")
    column = read_table(tmp_path / "t")["x"]
    assert (dtype_name(column.dtype), column[0], column.isna().sum()) == (dtype, first, cells.null_count)


def test_parquet_keeps_pandas_categoricals_of_numbers_and_every_row(saved):
    frame = pd.DataFrame({"name": ["a", None, "c", "Total"], "branch": pd.Categorical([101, 102, 101, 304])})
    assert_frame_equal(read_table(saved(frame.to_parquet())), as_read(frame))


def test_tickets_among_which_are_many_words_stay_strings(saved):
    tickets = [f"{'PC ' * (n % 3 == 0)}{n}" for n in range(100)]
    assert dtype_name(read_table(saved(pd.DataFrame({"x": tickets}).to_parquet()))["x"].dtype) == "str"


def test_many_numerals_are_announced_and_can_be_read_as_numbers(saved):
    path = saved(pd.DataFrame({"x": [f"{n}.5" for n in range(20)], "y": "a"}).to_parquet())
    with pytest.warns(Notice, match="'x' is stored as text.*--number"):
        assert read_table(path, "y")["x"].dtype == "category"
    assert_array_equal(read_table(path, "y", columns={"x": "number"})["x"], np.arange(20) + 0.5)


def test_new_dates_are_read_as_the_fitted_ones(saved):
    kinds = column_kinds(read_table(saved(pd.DataFrame({"day": [DAY]}).to_parquet())))
    assert read_table(saved("day\n2024-01-02\nNA\n"), columns=kinds)["day"].tolist() == [pd.Timestamp(DAY), pd.NaT]
    with pytest.raises(InputError, match="'01/02/2024' in row 2 where a date"):
        read_table(saved("day\n01/02/2024\n"), columns=kinds)


@pytest.mark.parametrize("options", [{}, {"decimal": ","}, {"columns": {"dose": "number"}}])
def test_a_workbooks_numbers_are_never_parsed(workbook, options):
    rows = [["dose", "note"], [1.125, "1,5"], [2.375, "2,5"], ["?", "3,25"], ["0,5", "0,5"], [1e-7, "1,5"]]
    assert_array_equal(read_table(workbook(Sheet=rows), **options)["dose"], [1.125, 2.375, np.nan, 0.5, 1e-7])


def test_a_workbooks_other_types(workbook):
    rows = [["version", "code", "day", "member"], ["1.1", "12", DAY, True], ["1.10", "7", "n/a", False]]
    frame = read_table(workbook(Sheet=rows))
    assert [dtype.kind for dtype in frame.dtypes] == ["O", "O", "M", "b"]
    assert frame.iloc[0].tolist() == ["1.1", "12", pd.Timestamp(DAY), True]
    assert frame["version"].cat.categories.tolist() == ["1.1", "1.10"]


def test_a_sheet_that_is_all_text_has_declared_nothing(workbook):
    rows = [[f"{n}.25"] for n in range(20)]
    with pytest.warns(Notice, match="all its numbers as text"):
        assert_array_equal(read_table(workbook(Sheet=[["x"], *rows]))["x"], np.arange(20) + 0.25)
    with pytest.warns(Notice, match="'x' is stored as text"):
        assert read_table(workbook(Sheet=[["n", "x"], *([1, *row] for row in rows)]))["x"].dtype == "category"


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read_only_if_named(workbook, state):
    book = openpyxl.load_workbook(path := workbook(Old=[["y", "z"], ["old", 1]], New=[["y"], ["new"]]))
    book["Old"].sheet_state, book.active = state, 1
    book.save(path)
    assert read_table(path, "y")["y"].tolist() == ["new"]
    assert read_table(path, "y", sheet="Old")["y"].tolist() == ["old"]
    with pytest.raises(InputError, match="hidden one, 'Old'"):
        read_table(path, "z")


def test_formulas_without_values_are_named(workbook):
    path = workbook(Notes=[["=1+1"]], Data=[["x", "y", "twice"], [1, "a", "=A2*2"], [2, "b", "=IF(A3<3,4,0)"]])
    with pytest.warns(Notice, match="Cell 'C2', 'C3': a formula without a stored value.*column 'twice'"):
        assert read_table(path, "y")["twice"].isna().all()


ARFF = """% Walks
@RELATION long walks
@attribute 'sky at noon' {clear, 'dark, grey', unseen}
@attribute\twarmth\tINTEGER [0, 40]
@attribute code {1.1,1.10}
@attribute note string % free text
@attribute day date "yyyy/MM/dd HH:mm"
@attribute seen date
@data
% a comment
clear, 21.5, 1.10, 'Léa\\'s 5%', "2024/01/02 12:00", 2024-01-02T00:00:00
'dark, grey',?,1.1,?,?,?
"""


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_arff(saved, line_end):
    expected = {
        "sky at noon": pd.Categorical(["clear", "dark, grey"], ["clear", "dark, grey", "unseen"]),
        "warmth": [21.5, np.nan],
        "Code": pd.Categorical(["1.10", "1.1"]),
        "note": ["Léa's 5%", None],
        "day": pd.to_datetime(["2024-01-02 12:00", None]),
        "seen": pd.to_datetime(["2024-01-02", None]),
    }
    assert_frame_equal(read_table(saved(ARFF.replace("\n", line_end)), "Code"), as_read(pd.DataFrame(expected)))


def test_sparse_arff_leaves_out_zeros_and_first_levels(saved):
    path = saved("@relation r\n@attribute n numeric\n@attribute y {no,yes}\n@data\n{0 3}\n{1 yes}\n{}\n")
    assert read_table(path).to_dict("list") == {"n": [3, 0, 0], "y": ["no", "yes", "no"]}


@pytest.mark.parametrize(
    ("sound", "broken", "cause"),
    [
        ("\nclear,", "\n5%d,", "5%d not found in nominal declaration, at line 11"),
        ("21.5", "warm", "numerical value, at line 11"),
        (",?,?,?", "", "line 12"),
        ("note string", "note relational", "type, at line 6"),
        ("2024/01/02", "2 January", "attribute 'day'"),
        ("@data", "", "not valid ARFF"),
    ],
)
def test_broken_arff(saved, sound, broken, cause):
    with pytest.raises(InputError, match=cause):
        read_table(saved(ARFF.replace(sound, broken)))
