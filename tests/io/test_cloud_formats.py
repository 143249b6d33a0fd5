import numpy as np
import pytest
import shape_files as files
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
    for name in ("a.npy", "a.csv"):
        assert_array_equal(ms.load_point_cloud(tmp_path / name).points, points)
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
