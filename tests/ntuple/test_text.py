import contextlib
import gzip

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mvatool.errors import UserError
from mvatool.ntuple import BadFileError, Source, open_ntuple, sources_in
from tests.ntuple.support import as_lists, copy, read

CLEAN = {"n": [1, 2], "pt": [1.5, -2.25], "kind": ["s", "b"]}
FORMS = {
    "plain": "n,pt,kind\n1,1.5,s\n2,-2.25,b\n",
    "tabs": "n\tpt\tkind\n1\t1.5\ts\n2\t-2.25\tb\n",
    "aligned": "  n     pt kind\n  1  1.5E0\ts \n  2  -2.25  b\n",
    "decimal commas": "n;pt;kind\n1;1,5;s\n2;-2,25;b\n",
    "quoted decimal commas": 'n,pt,kind\n1,"1,5",s\n2,"-2,25",b\n',
    "BOM and CRLF": "\ufeffn,pt,kind\r\n1,1.5,s\r\n2,-2.25,b\r\n",
    "CR": "n,pt,kind\r1,1.5,s\r2,-2.25,b\r",
    "title": "pt and n of each kind,,\nRun 2018,,\n,,\nn,pt,kind\n1,1.5,s\n2,-2.25,b\n",
    "comments": "# n, pt, kind\nn,pt,kind\n# -,GeV,-\n1,1.5,s\n#9,9.5,s\n2,-2.25,b\n# end\n",
    "savetxt": "# my own table\n# n pt kind\n1 1.5 s\n2 -2.25 b\n",
    "empty rows": "\nn,pt,kind\n\n1,1.5,s\n,,\n  \n2,-2.25,b\n,,\r\n",
    "pandas index": ",n,pt,kind\n0,1,1.5,s\n1,2,-2.25,b\n",
    "R index": '"n" "pt" "kind"\n"1" 1 1.5 "s"\n"2" 2 -2.25 "b"\n',
    "spaces": " n , pt , kind \n 1 , 1.5 , s\n2, -2.25, b \n",
    "separator ends rows": "n,pt,kind\n1,1.5,s,\n2,-2.25,b,\n",
    "separator ends header": "n,pt,kind,\n1,1.5,s\n2,-2.25,b\n",
    "ReadFile": "n/I:pt/F:kind/C\n1 1.5 s\n2 -2.25 b\n",
    "ReadFile with commas": "n/I:pt/F:kind/C\n1,1.5,s\n2,-2.25,b\n",
}


@pytest.fixture
def table(tmp_path):
    def write(text, name="table.csv"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return write


@pytest.mark.parametrize("names", [None, list(CLEAN)], ids=["unasked", "by names"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_one(table, form, names):
    columns = read(table(FORMS[form]), names)
    assert as_lists(columns) == CLEAN
    assert columns["n"].dtype.kind == "i"


def test_gzip_and_another_letter_case(table):
    path = table(gzip.compress(b"N,PT,Kind\n1,1.5,s\n2,-2.25,b\n"), "table.csv.gz")
    assert as_lists(read(path, list(CLEAN))) == CLEAN


def test_names_that_differ_only_in_case_stay_apart(table):
    assert as_lists(read(table("e,E\n1,2\n"), ["E", "e"])) == {"E": [2], "e": [1]}


def test_readfile_types_carry_on_to_the_next_name(table):
    columns = read(table("a/F:b:c/l\n0.1 0.1 5\n"))
    assert [values.dtype.name for values in columns.values()] == ["float32", "float32", "uint64"]


def test_a_table_without_a_header(table):
    path = str(table("1;1,5;s\n2;-2,25;b\n"))
    assert as_lists(read(Source(path, columns=tuple(CLEAN)))) == CLEAN
    assert sources_in(path) == [Source(path, columns=("column1", "column2", "column3"))]
    with pytest.raises(UserError, match="`columns:"):
        read(path, ["pt"])
    with pytest.raises(UserError, match="has 2 names, but the table has 3"):
        read(Source(path, columns=("a", "b")))


def test_columns_may_repeat_a_header_but_not_contradict_it(table):
    path = str(table(FORMS["plain"]))
    assert as_lists(read(Source(path, columns=("n", "pt", "kind")))) == CLEAN
    with pytest.raises(UserError, match="has 'pt' where the table's header has 'n'"):
        read(Source(path, columns=("pt", "n", "kind")))


def test_gaps_truth_values_and_odd_text(table):
    text = 'name,x,n,ok\n#mu,NA,,true\n"a,\n""b""",1.5, ,False\n007x,inf,3,TRUE\n'
    columns = read(table(text), ["name", "x", "n", "ok"])
    assert columns["name"].tolist() == ["#mu", 'a,\n"b"', "007x"]
    np.testing.assert_array_equal(columns["x"], [np.nan, 1.5, np.inf])
    np.testing.assert_array_equal(columns["n"], [np.nan, np.nan, 3])
    assert columns["ok"].tolist() == [True, False, True]


@pytest.mark.parametrize("first", [2**53 + 1, 2**63 + 1])
def test_long_event_numbers_stay_exact(table, first):
    assert read(table(f"event\n{first}\n5\n"))["event"].tolist() == [first, 5]


@pytest.mark.parametrize(("separator", "late"), [(",", "0.4"), (";", "0,4"), (";", "0.4")])
def test_a_fraction_after_a_million_integers(table, tmp_path, separator, late):
    path = table(f"w{separator}y\n" + f"1{separator}2\n" * 10**6 + f"{late}{separator}2\n")
    values = read(path, ["w"], threads=2)["w"]
    assert (len(values), values[-1]) == (10**6 + 1, 0.4)
    copied = read(copy([path], ["*"], tmp_path / "copy.parquet"))
    assert (copied["w"][-1], copied["y"].dtype) == (0.4, np.int64)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n\n3\n", "line 4 has 1 cells, not 2"),
        ("a,b\n1,2\n3,4,5\n", "line 3 has 3 cells, not 2"),
        ("title\na,b\n1.5,2\n2.5,2\nx,2\n", "line 5: 'a' is 'x', which is not a number"),
        ("a,b\n1,2\n2,2\nx,2\n", "line 4: 'a' is 'x', which is not a number"),
        ("a,b\n1,2\n3,4\na,b\n5,6\n", "line 4.*header is repeated"),
        ("a;b\n1,5;2,5\n1.234;3,5\n", "line 3: 'a' is '1.234', which is ambiguous"),
        ("a\tb\n1,234\t2\n", "line 2: 'a' is '1,234', which is ambiguous"),
        (f"a,b\n{2**60 + 1},1\n,2\n", "gaps among integers"),
        (f"a,b\n{2**64},1\n", "would be rounded"),
        ("a/I:b\n1 2\n0.4 2\n", "line 3: 'a' is '0.4', which is no int32"),
        ("a[2]/F:b\n1 2 3\n", "declares arrays"),
        ("a,a\n1,2\n", "'a': several columns have this name"),
        ("1,2\na,b\n3,4\n", "line 2 is the header, but line 1 has values"),
        ('a,b\n1,"x\n2,y\n3,z\n', "line 2 has a quote that is never closed"),
        ("id,a\n1,2\n2,2\nTotal,4\n", "'Total' is no event"),
        ("a,b\n1,2\n".encode("utf-16"), "not UTF-8"),
        (" \n\n", "no header and no rows"),
        ("", "zero bytes"),
        ("a" * (3 << 20), "a row is longer"),
        ("a" * 200_000 + "\n1\n", "not a table"),
    ],
    ids=lambda value: repr(value)[:25],
)
def test_faults_are_named(table, text, message):
    with pytest.raises(UserError, match=f"table.csv: .*{message}"):
        read(table(text), ["a"])


def test_a_last_row_that_may_be_cut_off_is_reported(table, caplog):
    assert read(table("a,b\n1,2.5\n3,4."))["b"].tolist() == [2.5, 4]
    assert "no line end" in caplog.text


def test_truncated_gzip(table):
    with pytest.raises(BadFileError, match="truncated"):
        read(table(gzip.compress(b"a\n" + b"1\n" * 1000)[:-9], "table.csv.gz"))


def test_a_header_alone_gives_one_empty_chunk(table):
    assert as_lists(read(table("a,b\n"))) == {"a": [], "b": []}


def test_quoted_line_ends_survive_the_cuts_between_blocks(table):
    path = table("n,text\n" + "".join(f'{k},"a\n""b""\nc"\n' for k in range(100_000)))
    columns = read(path)
    assert columns["n"].tolist() == list(range(100_000))
    assert set(columns["text"]) == {'a\n"b"\nc'}


def test_the_first_chunk_of_a_wide_table_has_a_thousand_rows(table):
    path = table(
        ",".join(f"x{k}" for k in range(500)) + "\n" + ("0.123456789," * 499 + "1\n") * 1500
    )
    with open_ntuple(Source(str(path))) as ntuple:
        assert len(next(ntuple.chunks(["x7"])).entries) >= 1000


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from([*'ab1.,;\t "#\n\n\r-:/', "\ufeff", "é", "NA", "a,b\n"])))
def test_any_text_is_read_or_refused(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "fuzzed.csv"
    path.write_bytes("".join(pieces).encode())
    for attempt in (lambda: read(path, ["a"]), lambda: read(*sources_in(str(path)))):
        with contextlib.suppress(UserError):
            assert len({len(values) for values in attempt().values()}) <= 1


@pytest.mark.parametrize("cell", ["#REF!", "#NAME?", "#####"])
def test_a_spreadsheets_error_is_no_comment(table, cell):
    with pytest.raises(BadFileError, match="line 3: 'a' is"):
        read(table(f"a,b\n1.5,2\n{cell},3\n2.5,4\n"))


@pytest.mark.parametrize("between", [0, 300_000])
def test_two_decimal_marks_are_refused_however_late_they_come(table, between):
    text = "a;b\n" + "1;2\n" * 100_000 + "1,5;2\n" + "1;2\n" * between + "1.234;2\n"
    with pytest.raises(BadFileError, match="ambiguous"):
        read(table(text))


def test_a_friends_exact_name_beats_another_letter_case(table):
    friend = Source(str(table("weight,y\n2,0\n", "friend.csv")))
    joined = Source(str(table("Weight,x\n1,0\n")), friends=(friend,))
    assert as_lists(read(joined, ["weight"])) == {"weight": [2]}
