from pathlib import Path

import pytest

import manifold_scatter as ms
from manifold_scatter.io.collections import find_files
from manifold_scatter.io.labels import LABEL_WORDS, FileTable

FOLDER = Path("data")
FILES = [FOLDER / name for name in ("a/1.obj", "a/2.obj", "b/1.obj", "b/Zoë.PLY")]


@pytest.fixture
def labels(tmp_path):
    def read(text):
        (tmp_path / "labels.csv").write_text(text, encoding="utf-8")
        table = FileTable(tmp_path / "labels.csv", FOLDER, FILES)
        return table.values(table.column(None, LABEL_WORDS, "--label-column"))

    return read


@pytest.mark.parametrize(
    "text",
    [
        "file,label\na/1.obj,cat\na/2.obj,cat\nb/1.obj,dog\nb/Zoë.PLY,dog\n",
        "a/1.obj,cat\na/2.obj,cat\nb/1.obj,dog\nb/Zoë.PLY,dog",
        "Specimen\tGenus\na/1\tcat\n2\tcat\nB/1\tdog\nzoe\u0308\tdog\n",
        "\ufeffMy study\r\n\r\nCLASS;Age;FILE\r\ndog;1,5;zoë.ply\r\n;;\r\ncat ;2;a\\1.obj\r\n"
        "cat;3;./a/2.obj\r\ndog;4;C:\\scans\\b\\1.obj\r\n",
        ",path,kind\n0,data/a/1.obj,cat\n1,data/a/2.obj,cat\n2,data/b/1.obj,dog\n3,Zoë,dog\n",
    ],
)
def test_tables_as_people_type_them(labels, text):
    assert labels(text) == ["cat", "cat", "dog", "dog"]


def test_gaps_strangers_and_numbers(labels):
    with pytest.warns(ms.RepairWarning, match=r"1 row whose file is not there.*line 1"):
        found = labels("c/2.obj,7\na/1.obj,1.0\na/2,1.00E+00\nb/1.obj,1.000\nZoë,NA\n")
    assert found == ["1", "1", "1.000", None]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("1.obj,cat\n2.obj,dog", "line 2.*ambiguous.*more of its path"),
        ("a/1,cat\na/2,Cat", "line 3.*only in case"),
        ("a/1,cat\na/2,cat.", "line 3.*full stop"),
        ("a/1,cat\na/1.obj,dog", "line 3.*has both"),
        ("x,cat\ny,dog", "no column names the files"),
    ],
)
def test_what_is_open_is_refused(labels, rows, cause):
    with pytest.raises(ms.InputError, match=cause):
        labels(f"file,label\n{rows}\n")


def test_folders_are_searched_in_natural_order_through_links(tmp_path):
    for name in ("in/10.OBJ", "in/9.off", "in/.git/x.obj", "in/9.mtl", "out/1.ply"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "in/loop").symlink_to(tmp_path / "in")
    (tmp_path / "in/more").symlink_to(tmp_path / "out")
    found = find_files([tmp_path / "in", tmp_path / "in/9.off"])
    assert [file.name for file in found] == ["9.off", "10.OBJ", "1.ply"]


@pytest.mark.parametrize("mark", ["?", "Unknown", "unlabelled", "-"])
def test_marks_of_ignorance_are_no_class(labels, mark):
    assert labels(f"file,label\na/1,cat\na/2,{mark}\nb/1,none\n") == ["cat", None, "none", None]
    assert labels("file,label\na/1,+\na/2,-\n")[:2] == ["+", "-"]


def test_numbers_find_their_padded_files_and_row_numbers_do_not(tmp_path):
    files, path = [FOLDER / f"{number:02}.ply" for number in range(1, 13)], tmp_path / "t.csv"

    def read(header, row):
        rows = (row.format(line=13 - n, n=n) for n in range(12, 0, -1))
        path.write_text("\n".join([header, *rows]))
        table = FileTable(path, FOLDER, files)
        return table.values(table.column(None, LABEL_WORDS, "--label-column"))

    for layout in [
        ("id,label", "{n},c{n}"),
        ("id,label", "{n}.0,c{n}"),
        (",id,label", "{line},{n},c{n}"),
        ("id,scan,label", "{line},{n:02}.ply,c{n}"),
    ]:
        assert read(*layout) == [f"c{n}" for n in range(1, 13)]
    with pytest.raises(ms.InputError, match="columns 1 and 2 could both"):
        read("row,scan,label", "{line},{n},c{n}")
