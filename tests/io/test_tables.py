import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from manifold_scatter import InputError
from manifold_scatter.io import table_lines, tables
from manifold_scatter.io.tables import read_table

VALUES = [[1.5, -2.0, 0.25], [3.0, 4.5, 1e-3], [1250.0, 6.0, -7.75]]
BODY = "1.5,-2,0.25\n3,4.5,1e-3\n1250,6,-7.75\n"
CLEAN = "x,y,z\n" + BODY


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def read(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return read


SPELLINGS = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "spaces": CLEAN.replace(",", "   "),
    "tabs and spaces": "x y\tz\n1.5 -2\t0.25\n3 4.5\t1e-3\n1250 6\t-7.75",
    "european": CLEAN.replace(",", ";").replace(".", ",") + ";;\n",
    "european thousands": CLEAN.replace(",", ";").replace(".", ",").replace("1250", "1.250,0"),
    "spaces and decimal commas": CLEAN.replace(",", " ").replace(".", ","),
    "quoted decimal commas": 'x,y,z\n"1,5",-2,"0,25"\n3,"4,5",1e-3\n1250,6,"-7,75"',
    "quoted thousands": CLEAN.replace("1250", '"1,250"'),
    "minus sign": CLEAN.replace("-", "−"),
    "title": "Scan of 3 May, second try\n\n" + CLEAN,
    "padded title": "Scan,,\n,,\n" + CLEAN,
    "units": "x,y,z\nmm,mm,mm\n" + BODY,
    "units in brackets": "x,y,z\n[mm],[°C],[1/s]\n" + BODY,
    "metadata": "Exported,3 May,by hand\n" + CLEAN,
    "grouped by spaces": CLEAN.replace("1250", "1\u202f250"),
    "rule": "x,y,z\n---,---,---\n" + BODY,
    "separator line": "sep=,\n" + CLEAN,
    "comments": "# made by hand\n" + CLEAN.replace("\n3", " # first\n#2,2,2\n% note\n \n3"),
    "commented header": "# x,y,z\n" + BODY,
    "glued header": "//x,y,z\n" + BODY,
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "empty column": "x,,y,z\n1.5,,-2,0.25\n3,,4.5,1e-3\n1250,,6,-7.75\n",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_table(read, spelling):
    table = read(SPELLINGS[spelling])
    assert table.names == ["x", "y", "z"]
    assert table.numbers().tolist() == VALUES


@pytest.mark.parametrize("above", ["", "3\n", "My points\n"])
def test_the_header_is_optional(read, above):
    table = read(above + BODY)
    assert table.names is None
    assert table.numbers().tolist() == VALUES


@pytest.mark.parametrize(
    ("content", "options"),
    [("depth\n2,5\n3,25", {}), ("2,5\n3,25", {"decimal": ","}), ("mean depth\n2.5\n3.25", {})],
)
def test_one_column(read, content, options):
    assert read(content, **options).numbers().tolist() == [[2.5], [3.25]]


def test_names_stay_as_typed(read):
    table = read('from,to\nNA, "Wei, Li"\n007,#tag\n#tag,NA\n', header_words={"from", "to"})
    assert [table.text(0), table.text(1)] == [["NA", "007", "#tag"], ["Wei, Li", "#tag", "NA"]]


def test_a_quoted_cell_may_span_lines(read):
    table = read('n,note\n1,"two\nlines"\n2,5" disk\n3,3" disk\n')
    assert table.text(1) == ["two lines", '5" disk', '3" disk']
    assert list(table.line_numbers) == [2, 4, 5]


def test_missing_values_are_nan_on_request(read):
    values = read("a,b\n1,\nNA,2\n3,4\n").numbers(missing=True)
    np.testing.assert_array_equal(values, [[1, np.nan], [np.nan, 2], [3, 4]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("# nothing\n", "empty"),
        (CLEAN + "\n1,2\n", "line 6: the row has 2 cells"),
        (CLEAN + "1,2,3,4\n", "line 5: the row has 4 cells"),
        ("1.5,2\n" + BODY, "line 1: the row has 2 cells"),
        ("1.5,oops,2\n" + BODY, "line 1: 'oops' is not a number"),
        ("depth\nabout 1.5\n2\n3\n4\n", "line 2: 'about 1.5' is not a number"),
        ("x,y,z\n#DIV/0!,1,2\n" + BODY, "line 2: '#DIV/0!' is not a number"),
        ("x,y,z\n1,,2\n3,,4\n", "line 2: column 2 is empty"),
        (CLEAN + "1,,3\n", "line 5: column 2 is empty"),
        (CLEAN + "1,inf,3\n", "line 5: column 2 holds 'inf'"),
        ("a\tb\n1,250\t3\n7\t2,500\n", "line 2: '1,250' is ambiguous"),
        ("a;b\n1.250;3\n7;2.500\n", "line 2: '1.250' is ambiguous"),
        ("a;b\n1,5;3\n7;2.5\n", "line 3: '2.5' does not go with"),
        ("2,5\n3,25\n", "ambiguous"),
        ("a,b\nb,c\n#c,d\nd,a\n", "line 3.*ambiguous"),
        ("a,1\né,2".encode("latin-1"), "line 2: not UTF-8"),
        (CLEAN.encode("utf-16-le"), "not UTF-8"),
        pytest.param("1" * 1_000_001, "characters at most", id="long line"),
    ],
)
def test_errors_name_the_line_and_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content).numbers()


@pytest.mark.parametrize("separator", [",", " ", "\t"])
def test_a_large_table_reads_like_a_small_one(read, rng, monkeypatch, separator):
    monkeypatch.setattr(tables, "_LARGE_BYTES", 0)
    values = rng.normal(size=(3000, 3)) * 10.0 ** rng.integers(-9, 9, (3000, 3))
    rows = "".join(separator.join(map(repr, row)) + "\r\n" for row in values.tolist())
    content = f"\ufeffScan\r\n\r\n{separator.join('xyz')}\r\n{rows}"
    assert isinstance(read(content), tables._PlainTable)
    for ending in ("", "\n# the end\n"):
        table = read(content + ending)
        assert (table.names, table.line_numbers[-1]) == (["x", "y", "z"], 3003)
        np.testing.assert_array_equal(table.numbers(), values)
    for ending in (["1", "2"], ["1", "2", "3", "4"], ["1", "2", "inf"], ["1", "2", "3x"]):
        with pytest.raises(InputError, match="line 3004"):
            read(content + separator.join(ending)).numbers()


def test_a_file_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(table_lines, "MAX_TABLE_BYTES", 10)
    with pytest.raises(InputError, match="at most"):
        read(CLEAN)


@given(
    st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 3), min_size=1),
    st.sampled_from([",", "\t", " ", ", ", ";"]),
)
def test_numbers_come_back_exactly(read, rows, separator):
    content = "\n".join(separator.join(map(repr, row)) for row in rows)
    assert read(content).numbers().tolist() == list(map(list, rows))
