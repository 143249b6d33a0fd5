import gzip

import mesh_files as files
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from surfaces import lumpy

import manifold_scatter as ms
from manifold_scatter.io.shapes import load_shape

pytestmark = pytest.mark.filterwarnings("error")
POINTS, FACES = lumpy(1)
HEIGHT, IDS = POINTS[:, 2] + 1, np.arange(42)


def table(header, *columns, separator=","):
    cells = zip(*(np.asarray(column).tolist() for column in columns), strict=True)
    return (header + "".join(separator.join(map(str, row)) + "\n" for row in cells)).encode()


@pytest.mark.parametrize(
    ("name", "data", "signal"),
    [
        ("a.ply", files.ply(POINTS, []), "height"),
        ("a.ply", files.ply(POINTS, [], "binary_little_endian"), "height"),
        ("a.obj", files.obj(POINTS, []), None),
        ("a.xyz", table("", *POINTS.T, HEIGHT, separator=" "), "column 4"),
        ("a.pts", table("42\n", *POINTS.T, separator=" "), None),
        ("a.xyz", table("42\na molecule\n", ["C"] * 42, *POINTS.T, separator=" "), None),
        ("a.csv", table("", *POINTS.T), None),
        ("a.csv", table(",0,1,2\n", IDS, *POINTS.T), None),
        ("a.csv", table("Unnamed: 0,a,b,c\n", IDS[::-1], *POINTS.T), None),
        ("a.csv", table('"","X","x","y","z"\n', IDS + 1, IDS + 1, *POINTS.T), None),
        ("a.txt", table('"x" "y" "z"\n', [f'"{-i}"' for i in IDS], *POINTS.T, separator=" "), None),
        ("a.xyz", table("", 1001 + 2 * IDS, *POINTS.T, separator=" "), None),
        ("a.csv", table("Easting,Northing,Height\n", *POINTS.T), None),
        ("a.csv", table("t,X_m,Y_m,Z_m\n", HEIGHT, *POINTS.T), "t"),
        ("a.xyz.gz", gzip.compress(table("42\n", *POINTS.T, separator=" ")), None),
        ("a.csv", table("id,height,Z,Y,X\n", IDS, HEIGHT, *POINTS.T[::-1]), "height"),
        ("a.csv", table("Scan\n\nx;y;z\n", *POINTS.T, separator=";").replace(b".", b","), None),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else value,
)
def test_every_format_gives_the_same_cloud(name, data, signal, tmp_path):
    (tmp_path / name).write_bytes(data)
    cloud = load_shape(tmp_path / name)
    assert_array_equal(cloud.points, POINTS)
    assert list(cloud.signals) == ([signal] if signal else [])
    if signal:
        assert_array_equal(cloud.signals[signal], HEIGHT)


def test_arrays_and_tables_of_any_width(tmp_path, rng):
    points = rng.random((20, 6))
    np.save(tmp_path / "a.npy", np.asfortranarray(points))
    np.savetxt(tmp_path / "a.csv", points, delimiter=",")
    assert_array_equal(ms.load(tmp_path / "a.npy").points, points)
    with pytest.warns(ms.RepairWarning, match="all 6 columns"):
        assert_array_equal(ms.load(tmp_path / "a.csv").points, points)
    np.save(tmp_path / "a.npy", np.array([{}, {}]), allow_pickle=True)
    with pytest.raises(ms.InputError, match="no NPY array of numbers"):
        ms.load_point_cloud(tmp_path / "a.npy")


@pytest.mark.parametrize("encoding", ["ascii", "binary", "binary_compressed"])
def test_pcd_with_missing_returns_and_packed_colours(encoding, tmp_path):
    (tmp_path / "a.pcd").write_bytes(files.pcd(np.insert(POINTS, 2, np.nan, axis=0), encoding))
    with pytest.warns(ms.RepairWarning, match="dropped 1 point"):
        cloud = ms.load_point_cloud(tmp_path / "a.pcd")
    assert_array_equal(cloud.points, POINTS)
    assert cloud.stored_index[:4].tolist() == [0, 1, -1, 2]
    found = {name: values[-1].tolist() for name, values in cloud.signals.items()}
    assert found == {"red": 0x10, "green": 0x20, "blue": 0x30, "pair": [0, -1]}


def test_a_file_is_a_mesh_only_if_it_has_faces(tmp_path):
    (tmp_path / "a.stl").write_bytes(files.stl(POINTS, FACES))
    (tmp_path / "a.ply").write_bytes(files.ply(POINTS, []))
    assert isinstance(load_shape(tmp_path / "a.stl"), ms.Mesh)
    assert ms.load_point_cloud(tmp_path / "a.stl").n_points == 42
    with pytest.raises(ms.InputError, match="no faces"):
        ms.load_mesh(tmp_path / "a.ply")


NORMALS = POINTS / np.linalg.norm(POINTS, axis=1, keepdims=True)
COLOURS = np.c_[IDS, 255 - IDS, 3 * IDS]


@pytest.mark.parametrize("name", ["a.txt", "a.npy"])
@pytest.mark.parametrize(
    "extra", [COLOURS, NORMALS.round(3), np.c_[HEIGHT, COLOURS], IDS[:, None] % 3], ids=range(4)
)
def test_a_scanners_columns_are_no_coordinates(tmp_path, name, extra):
    (np.save if name == "a.npy" else np.savetxt)(tmp_path / name, np.c_[POINTS, extra])
    with pytest.warns(ms.RepairWarning, match="first three columns"):
        cloud = ms.load(tmp_path / name)
    assert_array_equal(cloud.points, POINTS)
    assert_array_equal(np.transpose([*cloud.signals.values()]), extra)
    whole = ms.load(tmp_path / name, coordinates=3 + extra.shape[1])
    assert_array_equal(whole.points, np.c_[POINTS, extra])


def test_a_fourth_measured_column_is_ambiguous_unless_all_are_numbered(tmp_path):
    path = tmp_path / "a.csv"
    path.write_bytes(table("", *POINTS.T, HEIGHT))
    with pytest.raises(ms.InputError, match=r"ambiguous.*--coordinates"):
        ms.load(path)
    assert_array_equal(ms.load(path, coordinates=3).signals["column 4"], HEIGHT)
    with pytest.raises(ms.InputError, match="from 2 to 4"):
        ms.load(path, coordinates=5)
    path.write_bytes(table("PC1,PC2,PC3,PC4\n", *POINTS.T, HEIGHT))
    assert_array_equal(ms.load(path).points, np.c_[POINTS, HEIGHT])


@pytest.mark.parametrize("word", ["-nan(ind)", "1.#QNAN0", "-1.#IND00"])
def test_nan_as_windows_prints_it(tmp_path, word):
    header = "ply\nformat ascii 1.0\nelement vertex 42\n"
    header += "".join(f"property float {name}\n" for name in ("nx", *"xyz")) + "end_header\n"
    (tmp_path / "a.ply").write_bytes(table(header, [word] * 42, *POINTS.T, separator=" "))
    cloud = ms.load(tmp_path / "a.ply")
    assert_array_equal(cloud.points, POINTS)
    assert np.isnan(cloud.signals["nx"]).all()
    (tmp_path / "a.obj").write_text(f"v 0 0 0\nv 1 0 0\nv 0 1 {word}\nf 1 2 3\n")
    with pytest.raises(ms.InputError, match=r"vertex 2 .* NaN"):
        ms.load(tmp_path / "a.obj")
