"""What marks a gap among a file's numbers marks one in its text too."""

import pandas as pd
import pytest

from bayesnb.data.files import column_kinds, read_table
from bayesnb.errors import Notice


def gaps(frame):
    return frame.isna().sum().to_dict()


@pytest.mark.parametrize("mark", ["NA", "n/a", "?", "NULL"])
@pytest.mark.parametrize("proof", ["120", "TRUE"])
def test_the_mark_holds_in_text_and_in_the_target(saved, mark, proof):
    path = saved(f"x,home,y\n{proof},rent,a\n{mark},own,b\n{proof},{mark},a\n{proof},rent,{mark}\n")
    with pytest.warns(Notice, match="read as missing.*keep_na") as said:
        assert gaps(read_table(path, "y")) == {"x": 1, "home": 1, "y": 1}
    assert [str(notice.message).split(" has ")[0] for notice in said] == ["Column 'home'", "Column 'y'"]


@pytest.mark.parametrize("options", [{"keep_na": True}, {"columns": {"region": "string"}}])
def test_the_mark_can_be_kept(saved, options):
    frame = read_table(saved("x,region,y\n1,NA,a\nNA,EU,b\n"), "y", **options)
    assert frame["region"].tolist() == ["NA", "EU"]
    assert gaps(frame)["x"] == 1


@pytest.mark.parametrize("among_numbers", ["", "?", "na"])
def test_only_the_files_own_mark_is_a_gap(saved, among_numbers):
    assert read_table(saved(f"x,region\n1,NA\n{among_numbers},EU\n"))["region"].tolist() == ["NA", "EU"]


def test_a_workbook_proves_its_mark_too(workbook):
    with pytest.warns(Notice, match="'home' has 'NA' in row 2"):
        assert gaps(read_table(workbook(Sheet=[["x", "home"], [1.5, "NA"], ["NA", "own"]]))) == {"x": 1, "home": 1}


@pytest.mark.parametrize("x", ["1", "NA"])
def test_new_rows_follow_the_fitted_ones_whatever_they_prove(saved, x):
    kinds = column_kinds(pd.DataFrame({"x": [1, 2], "region": ["NA", "EU"], "home": ["own", None]}))
    with pytest.warns(Notice, match="'home' has 'NA'"):
        frame = read_table(saved(f"x,region,home\n{x},NA,NA\n"), columns=kinds)
    assert gaps(frame[["region", "home"]]) == {"region": 0, "home": 1}
