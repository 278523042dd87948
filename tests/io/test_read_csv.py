"""A table gives one result however it was saved, or an error that names the cause."""

import csv
import io
import re

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import pyml
from pyml.io.csv import sheet

CLEAN = """\
Status,Home,Age,Income
good,rent,30,129.5
bad,NA,58,1310.25
good,café,46,200.0
bad,owner,24,
good,rent,26,107.75
good,owner,36,214.0
"""
EXPECTED = pd.DataFrame(
    {
        "Status": ["good", "bad", "good", "bad", "good", "good"],
        "Home": ["rent", "NA", "café", "owner", "rent", "owner"],
        "Age": [30, 58, 46, 24, 26, 36],
        "Income": [129.5, 1310.25, 200, np.nan, 107.75, 214],
    }
)


def quoted(text):
    out = io.StringIO()
    csv.writer(out, quoting=csv.QUOTE_ALL).writerows(csv.reader(text.splitlines()))
    return out.getvalue()


SAME = {
    "as it is": CLEAN,
    "byte order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r", 2),
    "no last line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "bars": CLEAN.replace(",", "|"),
    "decimal comma": CLEAN.replace(",", ";").replace(".", ","),
    "quotes": quoted(CLEAN),
    "spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": quoted(CLEAN).replace(",", ", "),
    "title": "Report; 2024,,,\n,,,\n" + CLEAN,
    "comments": "# Exported today\n# by hand, twice\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "blank rows": CLEAN.replace("\nbad", "\n\n  \n,,,\nbad") + ",,,\n,,,\n",
    "totals": CLEAN + "Total,,220,1961.5\n,,,\n",
    "totals in Chinese": CLEAN + ',,合计,"1,961.50"\n',
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in the header": CLEAN.replace("\n", ",\n", 1),
    "trailing separator in the data": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "n/a": CLEAN.replace("24,", "24,n/a"),
    "accent apart": CLEAN.replace("é", "e\u0301"),
}
# The text, a part of the message, and the options that then give the clean result.
AMBIGUOUS = {
    "error cell": (
        CLEAN.replace("24,", "24,#DIV/0!"),
        "column 'Income' holds numbers, but line 5 has '#DIV/0!'",
        {"missing": "#DIV/0!"},
    ),
    "thousands": (CLEAN.replace("1310.25", '"1,310.25"'), "thousands=", {"thousands": ","}),
    "thousands points": (
        SAME["decimal comma"].replace("1310", "1.310"),
        "line 3 has '1.310,25'",
        {"thousands": "."},
    ),
    "quoted decimal comma": (quoted(CLEAN).replace(".", ","), "decimal=", {"decimal": ","}),
    "units": (CLEAN.replace("\n", "\n,,years,$\n", 1), "skip_lines=[2]", {"skip_lines": [2]}),
    "details": ("Exported,today\n" + CLEAN, "skip_lines=[1]", {"skip_lines": [1]}),
    "padded details": ("Exported,today,,\n" + CLEAN, "skip_lines=[1]", {"skip_lines": [1]}),
    "note": (CLEAN + "Source: a bank,,,\n", "skip_lines=[8]", {"skip_lines": [8]}),
    "averages": (CLEAN + "Average,,36.7,392.3\n", "skip_lines=[8]", {"skip_lines": [8]}),
    "unlabelled totals": (CLEAN + ",,220,1961.5\n", "skip_lines=[8]", {"skip_lines": [8]}),
    "wrong totals": (CLEAN + "Total,,1,2\n", "skip_lines=[8]", {"skip_lines": [8]}),
    "totals twice": (
        CLEAN + "Total,,220,1961.5\n" * 2,
        "line 8 may be totals",
        {"skip_lines": range(8, 10)},
    ),
    "extra field": (CLEAN + "\nbad,a,b,1,2\n", "line 9 has 5 fields", {"skip_lines": [9]}),
    "extra field first": (
        CLEAN.replace("\n", "\nbad,a,b,1,2\n", 1),
        "line 2 has 5 fields",
        {"skip_lines": [2]},
    ),
    "lost field": (CLEAN + 'bad,"a,b",1\n', "line 8 has 3 fields", {"skip_lines": [8]}),
    "open quote": (CLEAN + 'bad,"a,1,2\n', "line 8", {"skip_lines": [8]}),
    "row numbers": (EXPECTED.to_csv(), "drop=[0]", {"drop": 0}),
    "GB18030": (CLEAN.encode("gb18030"), "not utf-8 text", {"encoding": "gb18030"}),
    "UTF-16": (CLEAN.encode("utf-16"), "encoding=", {"encoding": "utf-16"}),
}


@pytest.fixture
def read(tmp_path):
    def read(content, /, *arguments, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return pyml.read_csv(path, *arguments, **options)

    return read


@pytest.mark.parametrize("form", SAME)
def test_ordinary_forms_give_the_same_table(read, form):
    assert_frame_equal(read(SAME[form]), EXPECTED, check_exact=True)


@pytest.mark.parametrize("form", AMBIGUOUS)
def test_the_error_names_the_cause_and_the_option_cures_it(read, form):
    text, message, options = AMBIGUOUS[form]
    with pytest.raises(ValueError, match=re.escape(message)):
        read(text)
    assert_frame_equal(read(text, **options), EXPECTED, check_exact=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no data rows"),
        ("a,b\n\n", "no data rows"),
        ("a,a\n1,2\n", "several columns are named 'a'"),
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", "header=True or header=False"),
        ("0,1,2\n4,5,6\n", "header=True or header=False"),
        ("a;b\n1,234;5\n2,500;6\n", "decimal=',' or thousands=','"),
        ("a;b\n1.234;5\n2.500;6\n", "decimal='.' or thousands='.'"),
        ("a;b\n" + "999;5\n" * 150 + "1.000;6\n", "decimal='.' or thousands='.'"),
        ("a,b|c\n1,2|3\n", "sep="),
        ("size\n1,5\n2,5\n", "sep=';'"),
        ("a,b\nr1,1,2\nr2,3,4\n", "line 1 has 2 fields, but line 2 has 3"),
        ("a,b\n5%,1\n7%,2\n", "line 2 has '5%'"),
        ('a,b\n"two\nlines",1\nx,2\ny,oops\n', "line 5 has 'oops'"),
        ("a,b\n1,x\0y\n", "NUL"),
    ],
    ids=lambda text: text[:30],
)
def test_refusals(read, text, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        read(text)


@pytest.mark.parametrize("target", ["Status", "STATUS", 0, -4])
def test_target_and_drop(read, target):
    X, y = read(SAME["trailing separator"], target, drop=["home"])
    assert_frame_equal(X, EXPECTED[["Age", "Income"]])
    assert y.equals(EXPECTED["Status"])
    assert y.name == "Status"


def test_unknown_columns_are_named(read):
    with pytest.raises(ValueError, match=r"'Price' does not name .*'Income'"):
        read(CLEAN, "Price")
    with pytest.raises(ValueError, match="no column 4"):
        read(CLEAN, drop=4)


def test_a_first_row_of_numbers_is_data(read):
    X, y = read("167,75.4,56.81\n173.8,93.4,50.94\n", -1)
    assert X.to_numpy().tolist() == [[167, 75.4], [173.8, 93.4]]
    assert y.tolist() == [56.81, 50.94]
    assert list(read("2019,2020\n1,2\n", header=True)) == ["2019", "2020"]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["007", "120"], ["007", "120"]),
        (["10001"] * 150 + ["00501"], ["10001"] * 150 + ["00501"]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
        (["9007199254740993", ""], ["9007199254740993", None]),
        (["123456789012345678901234", "1"], ["123456789012345678901234", "1"]),
        (["0.000000000000000000123", "0.30000000000000004"], [1.23e-19, 0.1 + 0.2]),
        (["TRUE", "false", ""], [True, False, None]),
        (["NA", "None", "DE"], ["NA", "None", "DE"]),
        (["01.02.2024", "03.04.2024"], ["01.02.2024", "03.04.2024"]),
        (["NA"] * 150 + ["2,5"], [None] * 150 + [2.5]),
        (["1"] * 150 + ["2,5"], [1] * 150 + [2.5]),
        (["", ""], [None, None]),
        (["partial", '"a;\n\n""b"""', '5" disk'], ["partial", 'a;\n\n"b"', '5" disk']),
    ],
)
def test_no_cell_changes_its_meaning(read, cells, values):
    column = read("id;value\n" + "".join(f"x;{cell}\n" for cell in cells))["value"]
    assert [None if pd.isna(value) else value for value in column.tolist()] == values


def test_options_override_the_rules(read):
    assert read(CLEAN, text="Age")["Age"].tolist()[:2] == ["30", "58"]
    assert read(CLEAN, missing=["NA", "58"]).iloc[1].isna().tolist() == [False, True, True, False]
    assert len(read(CLEAN + "Total,x,220,1961.5\n", totals=False)) == 7
    assert list(read("a b\n1  2\n", sep=" ")) == ["a", "b"]
    assert list(read("a,b\n1,x;y\n2,x;z\n")) == ["a", "b"]


@pytest.mark.parametrize("form", SAME)
def test_pieces_of_a_large_file_join_up(read, monkeypatch, form):
    monkeypatch.setattr(sheet, "PIECE_BYTES", 1)
    monkeypatch.setattr(sheet, "PIECE_BYTES_PER_COLUMN", 1)
    assert_frame_equal(read(SAME[form]), EXPECTED, check_exact=True)
    assert read('a,b\n"x\n1,2\n",3\n7,4\ny,5\n')["a"].tolist() == ["x\n1,2", "7", "y"]


def test_random_tables_are_read_exactly_or_refused_at_the_uneven_row(read, rng, monkeypatch):
    monkeypatch.setattr(sheet, "PIECE_BYTES", 200)
    monkeypatch.setattr(sheet, "PIECE_BYTES_PER_COLUMN", 1)
    words = ["x", "NA", "a,b", "a;b", "a\tb", 'say "hi"', "two\n\nlines", "é", ""]
    for _ in range(60):
        sep, quoting = rng.choice(list(",;\t|")), rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        rows = [
            [f"{rng.normal()!r}", *rng.choice(words, 2).tolist(), rng.choice(["7", "", "12"])]
            for _ in range(20)
        ]
        uneven = rng.integers(40)
        for row in rows[uneven : uneven + 1]:
            row[3:] = rng.choice(["", "1"], rng.choice([0, 2])).tolist()
        out = io.StringIO()
        csv.writer(out, delimiter=sep, quoting=int(quoting)).writerows([list("abcd"), *rows])
        if uneven < len(rows):
            line = 2 + uneven + sum("".join(row).count("\n") for row in rows[:uneven])
            with pytest.raises(ValueError, match=f"line {line} has [35] fields"):
                read(out.getvalue())
        else:
            expected = pd.DataFrame(rows, columns=list("abcd"))
            expected = expected.mask(expected == "").astype({"a": float, "d": float})
            assert_frame_equal(read(out.getvalue()), expected, check_dtype=False, check_exact=True)
