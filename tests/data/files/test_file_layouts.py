"""However a table was saved, the same frame comes back, or a message that names the cause."""

import bz2
import gzip
import io
import lzma
import unicodedata
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal
from text_columns import as_read

from bayesnb.data.files import limits, read_table
from bayesnb.errors import InputError, Notice

ROWS = [
    ["Name", "body mass", "legs", "Kind"],
    ["Léa, the elder", 4.5, 4, "cat"],
    ["Bo", None, 2, "bird"],
    ["Max", 31.25, 4, "dog"],
    ["Kit", 3.0, 3, "cat"],
]
EXPECTED = as_read(pd.DataFrame(ROWS[1:], columns=ROWS[0]))
CSV = EXPECTED.to_csv(index=False, lineterminator="\n")
HEADER, BODY = CSV.split("\n", 1)


def separated(separator, **options):
    return EXPECTED.to_csv(index=False, sep=separator, lineterminator="\n", **options)


def zipped(**members):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


SAME = {
    "clean": CSV,
    "semicolons": separated(";"),
    "tabs": separated("\t"),
    "bars": separated("|"),
    "decimal commas": separated(";", decimal=","),
    "quoted decimal commas": separated(",", decimal=","),
    "all quoted": separated(",", quoting=1),
    "padded quotes": separated(";", quoting=1).replace(";", " ; "),
    "spaces round cells": separated(";").replace(";", " ;\N{NO-BREAK SPACE}"),
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "no last line end": CSV.rstrip(),
    "empty rows round the table": f"\n,,,\n{CSV}\n  \n,,,\n",
    "empty columns": "".join(f",{line},\n" for line in CSV.splitlines()),
    "separator after data rows only": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "target in capitals": CSV.replace("Kind", " KIND "),
    "whole numbers with a point": CSV.replace(",4,", ",4.0,"),
    "question mark": CSV.replace("Bo,", "Bo,?"),
    "NA": CSV.replace("Bo,", "Bo,NA"),
    "blank": CSV.replace("Bo,", "Bo, "),
    "separate accents": unicodedata.normalize("NFD", CSV),
    "utf-8 with a mark": CSV.encode("utf-8-sig"),
    "utf-16": CSV.encode("utf-16"),
    "gzip": gzip.compress(CSV.encode()),
    "bzip2": bz2.compress(CSV.encode()),
    "xz": lzma.compress(CSV.encode()),
    "zstandard": pa.compress(CSV.encode(), "zstd", asbytes=True),
    "zip": zipped(table=CSV),
    "parquet": EXPECTED.to_parquet(),
    "parquet with an index": EXPECTED.set_axis([5, 9, 2, 0]).to_parquet(),
    "a stray space before a quote": CSV.replace('"Léa', ' "Léa'),
    "spaces": separated(" ", na_rep="?"),
    "spaces and decimal commas": separated(" ", na_rep="?", decimal=","),
    "aligned": "".join(
        f"  {line}  \r\n" for line in separated("|", na_rep="NA", quoting=2).replace("|", " \t ").splitlines()
    ),
}
SAME_WITH_NOTICE = {
    "header is row 3.*'Pets'": f"Pets,,,\n\n{CSV}",
    "header is row 2.*'Target'": f"Target,Kind\n{CSV}",
    "header is row 2.*'sep='": "sep=;\n" + separated(";"),
    "header is row 100": "title\n" + "\n" * 98 + CSV,
    "row 3: empty": CSV.replace("Bo,", "\nBo,"),
    "row 2 as a row of units: 'kg'": f"{HEADER}\n,kg,,\n{BODY}",
    "row 2 as a row of units: '-'": f"{HEADER}\n,-,-,\n{BODY}",
    "row 6 as a totals row": f"{CSV}Total,38.75,13,\n",
    "row 6 as a note": f"{CSV}Source: the vet,,,\n",
    "row 4 as a repeat of the header": CSV.replace("Max", f"{HEADER}\nMax"),
    "Western European": CSV.encode("cp1252"),
}
REFUSED = {
    "it is empty": "",
    "no rows of data": HEADER,
    "no column 'Kind'. Did you mean 'Kinds'": CSV.replace("Kind", "Kinds"),
    "columns 3, 4 are all named 'Kind'": CSV.replace("legs", "Kind"),
    "row 2 has 5 cells where the table has 4.*'cat'": CSV.replace('"', ""),
    "row 2 has 5 cells.*Close its quotes": CSV.replace('elder"', "elder"),
    r"header=False \(--no-header\)": BODY,
    "cannot be unpacked": gzip.compress(CSV.encode())[:-12],
    "archive holds 2 files": zipped(one=CSV, two=CSV),
    "Parquet file cannot be read": EXPECTED.to_parquet()[:-20],
    "workbook cannot be read": b"\xd0\xcf\x11\xe0 and no more",
    "encoding=": CSV.encode("utf-16-le"),
}


@pytest.mark.parametrize("way", SAME)
def test_same_frame_however_saved(saved, way):
    assert_frame_equal(read_table(saved(SAME[way]), "Kind"), EXPECTED)


@pytest.mark.parametrize("notice", SAME_WITH_NOTICE)
def test_what_is_left_out_or_assumed_is_announced(saved, notice):
    with pytest.warns(Notice, match=notice):
        assert_frame_equal(read_table(saved(SAME_WITH_NOTICE[notice]), "Kind"), EXPECTED)


@pytest.mark.parametrize("cause", REFUSED)
def test_refusal_names_the_file_and_the_cause(saved, cause):
    with pytest.raises(InputError, match=f"table: .*{cause}"):
        read_table(saved(REFUSED[cause]), "Kind")


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(SAME["gzip"])))
    assert_frame_equal(read_table("-", "Kind"), EXPECTED)


def test_absent_file(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv: it cannot be opened"):
        read_table(tmp_path / "absent.csv")


def test_named_encoding(saved):
    path = saved("город\nОмск\n".encode("cp1251"))
    assert read_table(path, "Город", encoding="cp1251")["Город"].tolist() == ["Омск"]
    with pytest.raises(InputError, match="not text in the encoding 'utf-8'"):
        read_table(path, encoding="utf-8")


def test_workbook_sheet_is_the_one_with_the_target(workbook):
    path = workbook(About=[["Our pets"]], Pets=[[], *([None, *row] for row in ROWS)])
    assert_frame_equal(read_table(path, "Kind"), EXPECTED)


def test_choosing_among_sheets(workbook):
    path = workbook(All=ROWS, Some=ROWS[:2])
    with pytest.warns(Notice, match="'All' and not 'Some'"):
        assert len(read_table(path, "Kind")) == 4
    assert len(read_table(path, "Kind", sheet="Some")) == 1
    with pytest.raises(InputError, match=r"no sheet 'Few'. Choose from 'All', 'Some'"):
        read_table(path, sheet="Few")


def test_file_without_a_header(saved):
    frame = read_table(saved(BODY), "4", header=False)
    assert_frame_equal(frame, EXPECTED.set_axis(["1", "2", "3", "4"], axis=1))


def test_a_value_does_not_pass_for_a_name(saved):
    with pytest.raises(InputError, match=r"row 1 looks like data.*--no-header"):
        read_table(saved("7,1,2\n5,3,4\n6,1,2\n"), "1")
    with pytest.warns(Notice, match=r"'ham' is also a value.*--no-header"):
        read_table(saved("ham\thello\nspam\twin\nham\tbye\n"), "ham")


def test_years_are_names(saved):
    frame = read_table(saved("2023,2024,trend\n5,3,down\n1,2,up\n"), "trend")
    assert frame.to_dict("list") == {"2023": [5, 1], "2024": [3, 2], "trend": ["down", "up"]}


def test_repeated_and_absent_names(saved):
    with pytest.warns(Notice, match="Several columns are named 'a'"):
        frame = read_table(saved(",a,a,A\n1,2,3,4\n"), "A")
    assert frame.to_dict("list") == {"column 1": [1], "a": [2], "a 3": [3], "A": [4]}


def test_single_column_is_not_split(saved):
    assert read_table(saved("mass\n1,5\n2,25\n"), "mass")["mass"].tolist() == [1.5, 2.25]


def test_stray_quotes_swallow_no_row(saved):
    messages = ['"unclosed', "plain", '"Hi" she said', 'a 5" nail']
    with pytest.warns(Notice, match="kept as text, in row 1, 3"):
        frame = read_table(saved("".join(f"ham\t{text}\n" for text in messages)), "1", header=False)
    assert frame["2"].tolist() == messages


def test_quotes_that_pair_across_tabbed_rows_are_announced(saved):
    with pytest.warns(Notice, match="In row 2, a pair of quotes"):
        read_table(saved('y\ttext\nham\t"one\nspam\ttwo"\n'), "y")


def test_short_row_is_kept(saved):
    with pytest.warns(Notice, match="Row 3: fewer than 3 cells"):
        frame = read_table(saved("y,a,b\nu,1,2\nv,3\n"), "y")
    np.testing.assert_array_equal(frame[["a", "b"]], [[1, 2], [3, np.nan]])


def test_unlabelled_totals_are_kept_and_announced(saved):
    with pytest.warns(Notice, match="Row 5 holds the sums"):
        assert len(read_table(saved("a,b\n1,2.5\n4,1\n2,3\n7,6.5\n"))) == 4


@pytest.mark.parametrize("way", ["clean", "gzip", "zip", "parquet"])
@pytest.mark.parametrize(("limit", "value"), [("MAX_COLUMNS", 3), ("MAX_CELLS", 15)])
def test_shape_limits(saved, monkeypatch, way, limit, value):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match=f"over the limit of {value}"):
        read_table(saved(SAME[way]), "Kind")


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda content: zipped(table=content)])
def test_size_limit_counts_unpacked_bytes(saved, monkeypatch, pack):
    monkeypatch.setattr(limits, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="limit of 1,000 bytes"):
        read_table(saved(pack(b"a,b\n" + b"1,2\n" * 1000)))


def test_open_document_sheet(saved):
    def cell(value):
        kind = "string" if isinstance(value, str) else "float"
        return f'<table:table-cell office:value-type="{kind}" office:{"string-" * (kind == "string")}value="{value}"/>'

    rows = "".join(
        f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in [["Kind", "mass"], ["cat", 4.5]]
    )
    sheet = f'<table:table table:name="Pets">{rows}</table:table>'
    members = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest:manifest/>",
        "content.xml": f"<office:body><office:spreadsheet>{sheet}</office:spreadsheet></office:body>",
    }
    assert read_table(saved(zipped(**members)), "Kind").to_dict("list") == {"Kind": ["cat"], "mass": [4.5]}


def test_a_nameless_margin_is_left_out(saved):
    with pytest.warns(Notice, match="'column 3' has 'check this' in row 2, but no name"):
        frame = read_table(saved("x,y,\n1,a,check this\n" + "2,b,\n" * 30), "y")
    assert list(frame) == ["x", "y"]


def test_made_up_names_are_found_again(saved):
    path, kinds = saved("x,,x\n1,2,3\n4,5,6\n"), {"column 2": "number", "x 3": "number", "x": "number"}
    assert read_table(path, columns=kinds).to_dict("list") == {"column 2": [2, 5], "x 3": [3, 6], "x": [1, 4]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("word", ["Ã©¤¤¤", "£x", "€", "™", "東京", "a\x1b[2J"])
def test_unicode_is_never_taken_for_another_encoding(saved, encoding, word):
    assert read_table(saved(f"y\n{word}\n".encode(encoding)), "y")["y"].tolist() == [word]


@pytest.mark.parametrize("word", ["£x", "°C", "€", "é", "“naïve”", "ÄÖÜ"])
@pytest.mark.parametrize("rows_above", [0, 20_000])
def test_western_european_is_read_alike_in_every_file(saved, word, rows_above):
    with pytest.warns(Notice, match="Western European"):
        frame = read_table(saved(("y\n" + "a\n" * rows_above + f"{word}\n").encode("cp1252")), "y")
    assert frame["y"].iloc[-1] == word


UCI = "K11  6 1169 good\nK12 48 5951 bad\nK14 12  996 good\n"


@pytest.mark.parametrize(
    ("text", "options", "last_row"),
    [
        (UCI, {"header": False}, ["K14", 12, 996, "good"]),
        (UCI, {"header": False, "target": "4"}, ["K14", 12, 996, "good"]),
        ("code months sum risk\n" + UCI, {}, ["K14", 12, 996, "good"]),
        ("x s p\nb y e\n", {"header": False, "target": "3"}, ["b", "y", "e"]),
        ("K14 12\n", {"header": False, "columns": {"code": "string", "months": "number"}}, ["K14", 12]),
        ('18.5   8   307\t"ford torino"\n15.5   6   350\t"fiat 128"\n', {"header": False}, [15.5, 6, 350, "fiat 128"]),
        ("1.5\t2\t3\n4.5\t\t5\t6\n7.5\t8\t9\n", {"header": False}, [7.5, 8, 9]),
    ],
)
def test_columns_between_spaces(saved, text, options, last_row):
    assert read_table(saved(text), **options).iloc[-1].tolist() == last_row


@pytest.mark.parametrize(
    ("text", "options", "last_row"),
    [
        ("full name\nAnn Lee\nBo Wu\n", {}, ["Bo Wu"]),
        ("text\nwin 100 now\ncall 200 later\n", {}, ["call 200 later"]),
        ("text\nwin 100 now\ncall 200 later\n", {"target": "text"}, ["call 200 later"]),
        ("win 100 now\ncall 200 later\n", {"header": False}, ["call 200 later"]),
        ("1 2 3\n", {"header": False, "columns": {"text": "string"}}, ["1 2 3"]),
        ("spam\twin 100 now\nham\tcall 200 later\n", {"header": False, "target": "1"}, ["ham", "call 200 later"]),
        ("1, 2, 3\n4, 5, 6\n", {"header": False}, [4, 5, 6]),
        ("1\t\t3\n4\t5\t6\n", {"header": False}, [4, 5, 6]),
        ("1 10:30\n2 11:45\n", {"header": False}, [2, "11:45"]),
    ],
)
def test_words_are_not_columns(saved, text, options, last_row):
    assert read_table(saved(text), **options).iloc[-1].tolist() == last_row


@pytest.mark.parametrize(
    "text", ["+1 1:0.5 3:-1e-2 \n-1 2:1 \n", "# made by a program\n0\n1 4:1\n2 qid:1 1:1 7:2 # note\r\n", "1,3 1:1 2:1"]
)
@pytest.mark.parametrize("options", [{}, {"target": "1", "header": False}])
def test_libsvm_is_recognised(saved, text, options):
    with pytest.raises(InputError, match=r"libsvm.*load_svmlight_file"):
        read_table(saved(text), **options)


def test_a_long_quoted_cell_in_a_ragged_file(saved):
    with pytest.warns(Notice, match="Row 3: fewer"):
        assert len(read_table(saved(f'y,x\na,"{"w, " * 50_000}"\nb\n'), "y")["x"][0]) == 149_999


def test_the_header_is_found_below_a_title_of_several_lines(saved):
    with pytest.warns(Notice, match="header is row 3"):
        assert_frame_equal(read_table(saved(f'"Our\npets",,,\n\n{CSV}'), "Kind"), EXPECTED)
