"""What each column is read as, at fitting and at prediction."""

import datetime

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal
from text_columns import as_read, dtype_name

from bayesnb.data.files import column_kinds, read_table
from bayesnb.errors import InputError, Notice

MEASUREMENTS = [index + 0.5 for index in range(30)]


@pytest.fixture
def read_column(saved):
    def read(cells, separator="\t", target="y", **options):
        rows = [("x", "y"), *((cell, "yes") for cell in cells)]
        return read_table(saved("".join(f"{x}{separator}{y}\n" for x, y in rows)), target, **options)["x"]

    return read


def assert_holds(column, values):
    assert_series_equal(column, as_read(pd.Series(values, name="x")), check_exact=True)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["12.0", "1e2", "+3"], [12, 100, 3]),
        (["0.5", "−2", ".25"], [0.5, -2, 0.25]),
        (["1.250", "2.500"], [1.25, 2.5]),
        (["1,250", "2,5"], [1.25, 2.5]),
        (["1", "?", "NA", "", "n/a"], [1, np.nan, np.nan, np.nan, np.nan]),
        (["None", "NA", "Some", ""], ["None", "NA", "Some", None]),
        (["NA", "NA"], ["NA", "NA"]),
        (["TRUE", "false"], [True, False]),
        (["TRUE", "NA"], pd.array([True, None])),
        (["A11", "A12"], ["A11", "A12"]),
        (["0x1F", "0x20"], ["0x1F", "0x20"]),
        (["2024-01-02", "2024-01-03"], ["2024-01-02", "2024-01-03"]),
    ],
)
def test_read_without_a_notice(read_column, cells, values):
    assert_holds(read_column(cells), values)


@pytest.mark.parametrize(
    ("cells", "values", "notice"),
    [
        (["1,234.5", "12"], [1234.5, 12], "'1,234.5' in row 2.*thousands"),
        (["1.234,5", "1 000"], [1234.5, 1000], "thousands"),
        (["3 kg", "4.5kg", "?"], [3, 4.5, np.nan], "without the unit 'kg'"),
        (["$3", "-$4"], [3, -4], r"without the unit '\$'"),
        (["3 kg", "400 g"], ["3 kg", "400 g"], "'3 kg' in row 2.*categories"),
        (["1", "2", "many"], ["1", "2", "many"], "'many' in row 4.*categories"),
        ([*MEASUREMENTS, "about 7"], [*MEASUREMENTS, np.nan], "'about 7' in row 32.*missing"),
        ([*MEASUREMENTS, *["low"] * 50], [*map(str, MEASUREMENTS), *["low"] * 50], "'low'.*categories"),
        (["1", "#DIV/0!"], [1, np.nan], "'#DIV/0!' in row 3.*missing"),
        (["120", "007"], ["120", "007"], "'007' in row 3.*codes"),
        (["007", "NA"], ["007", "NA"], "codes"),
        (["9007199254740993", "1"], ["9007199254740993", "1"], "codes"),
        (["male", "Male", "female"], ["male", "Male", "female"], "only in case.*'male', 'Male'"),
    ],
)
def test_read_with_a_notice(read_column, cells, values, notice):
    with pytest.warns(Notice, match=notice):
        assert_holds(read_column(cells), values)


def test_one_odd_cell_in_a_long_column_is_found(read_column):
    with pytest.warns(Notice, match="'oops' in row 5003"):
        column = read_column([*range(5001), "oops", *range(5000)])
    assert column.isna().to_numpy().nonzero()[0].tolist() == [5001]


def test_classes_stay_as_typed(read_column):
    assert_holds(read_column(["1 year", "2 year"], target="x"), ["1 year", "2 year"])
    assert_holds(read_column(["None", "1", "2"], target="x"), ["None", "1", "2"])
    with pytest.warns(Notice, match=r"'\?' in row 3, read as a class"):
        assert_holds(read_column(["cat", "?", "dog"], target="x"), ["cat", "?", "dog"])


@pytest.mark.parametrize(("cell", "separator"), [("1,250", "\t"), ("1.250", ";")])
def test_ambiguous_mark_is_not_guessed(read_column, cell, separator):
    with pytest.raises(InputError, match=f"'{cell}' in row 2.*decimal="):
        read_column([cell], separator)
    assert_holds(read_column([cell], separator, decimal=cell[1]), [1.25])


def test_another_column_settles_the_mark(saved):
    assert read_table(saved("a;b\n1,250;0,5\n")).to_dict("list") == {"a": [1.25], "b": [0.5]}
    with pytest.warns(Notice, match="thousands"):
        assert read_table(saved("a;b\n1.250;0,5\n")).to_dict("list") == {"a": [1250], "b": [0.5]}


def test_one_row_is_read_as_at_fitting(saved):
    fitted = read_table(saved("Zip code,Region,Mass,Member\nA07,NA,1.5,True\n120,EU,2,False\nB1,EU,3,True\n"))
    kinds = column_kinds(fitted)
    assert kinds == {"Zip code": "label", "Region": "string", "Mass": "number", "Member": "boolean"}
    path = saved("member;ID;mass;other;region;ZIP_CODE\n1;010;2,5;1,000;NA;007\n")
    expected = {"Zip code": "007", "Region": "NA", "Mass": 2.5, "Member": True, "id": "010"}
    assert_frame_equal(read_table(path, columns=kinds | {"id": None}), as_read(pd.DataFrame([expected])))


def test_kinds_of_a_frame_made_in_python():
    frame = pd.DataFrame({"a": pd.Categorical([1, 2]), "b": [True, None], "c": ["1", "2"], "d": np.nan})
    assert column_kinds(frame) == {"a": "number", "b": "boolean", "c": "label", "d": "number"}


def test_a_kind_overrides_what_a_column_holds(read_column):
    assert_holds(read_column(["007", "010"], columns={"x": "number"}), [7, 10])
    assert_holds(read_column(["NA"], columns={"x": "number"}), [np.nan])
    assert dtype_name(read_column([""], columns={"x": "string"}).dtype) == "str"


@pytest.mark.parametrize(("kind", "belongs"), [("number", "a number"), ("boolean", "true or false")])
def test_a_word_where_the_model_needs_another_kind(read_column, kind, belongs):
    with pytest.raises(InputError, match=f"'x' has 'maybe' in row 2 where {belongs} belongs"):
        read_column(["maybe"], columns={"x": kind})


def test_stored_types_give_way_to_the_kinds(workbook, saved):
    stored = {"code": 12.0, "mass": "1,5", "member": True, "day": datetime.date(2024, 1, 2)}
    kinds = {"code": "string", "mass": "number", "member": "boolean", "day": None}
    expected = pd.DataFrame([{"code": "12", "mass": 1.5, "member": True, "day": "2024-01-02"}])
    for path in (
        workbook(Sheet=[list(stored), list(stored.values())]),
        saved(pd.DataFrame([stored]).to_parquet()),
    ):
        assert_frame_equal(read_table(path, columns=kinds), as_read(expected))


def test_error_in_a_workbook_is_announced(workbook):
    with pytest.warns(Notice, match="'#DIV/0!' in row 3"):
        assert_holds(read_table(workbook(Sheet=[["x"], [1.5], ["#DIV/0!"]]))["x"], [1.5, np.nan])


def test_nested_parquet_column_is_left_out(saved):
    with pytest.warns(Notice, match="Left out column 'tags'"):
        frame = read_table(saved(pd.DataFrame({"tags": [[1, 2]], "x": [3]}).to_parquet()))
    assert frame.to_dict("list") == {"x": [3]}


@pytest.mark.parametrize("options", [{"decimal": ";"}, {"columns": {"x": "float"}}, {"sheet": "One"}])
def test_unusable_options(read_column, options):
    with pytest.raises(InputError, match="not"):
        read_column(["1"], **options)
