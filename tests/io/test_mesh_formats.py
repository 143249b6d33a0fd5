import gzip
import sys

import mesh_files as files
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from surfaces import lumpy

import manifold_scatter as ms
from manifold_scatter.io.formats.words import Words
from manifold_scatter.io.neuro import read_vertex_data

pytestmark = pytest.mark.filterwarnings("error")
VERTICES, FACES = lumpy(1)
SAMPLES = {name: data for name, data in files.samples(VERTICES, FACES).items() if "pcd" not in name}
SAMPLES |= {
    "a.gii.gz": gzip.compress(SAMPLES["a.gii"]),
    "rh.any_name": SAMPLES["lh.pial"],
    "a.vtk": files.legacy_vtk(VERTICES, FACES),
}
# A pentagon, a quadrilateral and a triangle, at map coordinates that float32 would round.
CORNERS = np.array([[0, 0, 0], [1, 0, 0], [2, 1, 0], [1, 2, 1], [0, 2, 0], [3, 0, 1], [2, -1, 0]])
CORNERS = CORNERS / 3 + [5e5, 4e6, 0]
POLYGONS = [[0, 1, 2, 3, 4], [1, 6, 5, 2], [0, 6, 1]]
FANS = [[0, 1, 2], [0, 2, 3], [0, 3, 4], [1, 6, 5], [1, 5, 2], [0, 6, 1]]


@pytest.fixture
def load(tmp_path):
    def write_and_load(name, data):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return ms.load_mesh(tmp_path / name)

    return write_and_load


def assert_is_the_shape(mesh):
    assert mesh.n_points == len(VERTICES)
    assert_array_equal(mesh.vertices[mesh.faces], VERTICES[FACES])
    if mesh.stored_index is None:
        assert_array_equal(mesh.vertices, VERTICES)


@pytest.mark.parametrize("name", SAMPLES)
def test_every_format_gives_the_same_mesh(name, load):
    mesh = load("Forme é 形状." + name.upper(), SAMPLES[name])
    assert_is_the_shape(mesh)
    if any(word in name for word in ("ply", "gl", "gii", "vtk")):
        assert_array_equal(
            mesh.signals["_HEIGHT" if "gl" in name else "height"], mesh.vertices[:, 2] + 1
        )
    if "stl" in name:
        assert_array_equal(mesh.vertices[mesh.stored_index], VERTICES[FACES.ravel()])


@pytest.mark.parametrize("name", ["a.obj", "a.off", "text.ply", "text.stl"])
@pytest.mark.parametrize(
    "retype",
    [
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"\n", b"\r"),
        lambda text: text.replace(b" ", b"\t").replace(b"\n", b" \n\n  "),
        lambda text: text.replace(b".", b","),
        lambda text: text.upper().rstrip(),
    ],
    ids=["windows", "old mac", "tabs and blank lines", "decimal commas", "upper case"],
)
def test_text_as_it_is_really_saved(name, retype, load):
    assert_is_the_shape(load(name, retype(SAMPLES[name])))


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.obj", files.obj(CORNERS, POLYGONS)),
        ("a.off", files.off(CORNERS, POLYGONS)),
        ("a.ply", files.ply(CORNERS, POLYGONS)),
        ("a.ply", files.ply(CORNERS, POLYGONS, "binary_big_endian")),
        ("a.vtk", files.legacy_vtk(CORNERS, POLYGONS)),
    ],
    ids=["obj", "off", "text ply", "binary ply", "vtk"],
)
def test_polygons_are_fanned_and_doubles_kept(name, data, load):
    mesh = load(name, data)
    assert mesh.faces.tolist() == FANS
    assert_array_equal(mesh.vertices, CORNERS)


def test_obj_connects_by_position_whatever_else_it_holds(load):
    text = """# two materials
        mtllib missing.mtl
        v 9 9 9 0 0 0
        v 0 0 0 1 0 0 # red
        v 1 0 0 0 1 0
        v 0 1e0 0 0 0 1
        vt 0 0
        vn 0 0 1
        usemtl v
        f -3/1/1 -2/1/1 -1/1/1
        o second
        v 1 1 +.5 1 1 1
        s off
        l 1 2
        f 3//1 -1/7 \\
          4#done
    """
    with pytest.warns(ms.RepairWarning, match="a.obj: found 1 unreferenced vertex"):
        mesh = load("a.obj", text)
    assert mesh.faces.tolist() == [[1, 2, 3], [2, 4, 3]]
    assert mesh.vertices[4].tolist() == [1, 1, 0.5]
    assert mesh.signals["green"].tolist() == [0, 0, 1, 0, 1]


@pytest.mark.parametrize(
    "header", ["OFF42 80 0", "OFF 42 80 0", "# a\nOFF\n\n# b\n42 80 120", "42 80 0"]
)
def test_off_headers(header, load):
    assert_is_the_shape(load("a.off", f"{header}\n{files.rows(VERTICES)}{files.counted(FACES)}"))


def test_off_normals_and_colours(load):
    vertices = files.rows(np.c_[VERTICES, -VERTICES, np.tile([10, 20, 30, 255], (42, 1))])
    mesh = load(
        "a.off", "CNOFF\n42 80 0\n" + vertices + files.counted(FACES).replace("\n", " 1 0 0\n")
    )
    assert_is_the_shape(mesh)
    assert_array_equal(mesh.signals["ny"], -VERTICES[:, 1])
    assert set(mesh.signals["blue"]) == {30}


def test_ply_strips_and_other_elements(load):
    text = (
        "ply\nformat ascii 1.0\nelement camera 1\nproperty float x\nelement vertex 7\n"
        "property float x\nproperty float y\nproperty float z\nelement face 0\n"
        "element tristrips 1\n"
        "property list int int vertex_indices\nend_header\n"
        f"5\n{files.rows(CORNERS)}9 0 1 4 3 -1 1 6 2 5\n"
    )
    assert load("a.ply", text).faces.tolist() == [[0, 1, 4], [4, 1, 3], [1, 6, 2], [2, 6, 5]]


def test_binary_ply_with_windows_line_ends(load):
    header, _, body = SAMPLES["little.ply"].partition(b"end_header\n")
    assert_is_the_shape(load("a.ply", header.replace(b"\n", b"\r\n") + b"end_header\r\n" + body))


def test_stl_with_several_solids_or_signed_zeros(load):
    halves = (files.stl(VERTICES, half, text=True) for half in (FACES[:30], FACES[30:]))
    assert_is_the_shape(load("a.stl", next(halves).replace(b" 0.0", b" -0.0") + next(halves)))


@pytest.mark.parametrize("name", ["strips.vtk", "strips.vtp", "grid.vtu", "text grid.vtk"])
def test_files_that_vtk_writes(name, tmp_path):
    import pyvista

    data = pyvista.PolyData.from_regular_faces(VERTICES, FACES[::-1])
    data.point_data["place"] = VERTICES
    (data.strip() if "strips" in name else data.cast_to_unstructured_grid()).save(
        tmp_path / name, binary="text" not in name
    )
    mesh = ms.load_mesh(tmp_path / name)
    np.testing.assert_allclose([mesh.vertices, mesh.signals["place"]], 2 * [VERTICES], atol=1e-9)
    assert sorted(np.sort(mesh.faces).tolist()) == sorted(np.sort(FACES).tolist())


@pytest.mark.parametrize("suffix", ["obj", "off", "ply", "stl", "glb"])
def test_files_that_trimesh_writes(suffix, tmp_path):
    import trimesh

    trimesh.Trimesh(VERTICES, FACES, process=False).export(tmp_path / f"a.{suffix}")
    mesh = ms.load_mesh(tmp_path / f"a.{suffix}")
    np.testing.assert_allclose(mesh.vertices[mesh.faces], VERTICES[FACES], atol=1e-7)


def test_values_on_vertices(tmp_path):
    from nibabel.freesurfer import write_morph_data

    (tmp_path / "a.gii.gz").write_bytes(SAMPLES["a.gii.gz"])
    write_morph_data(tmp_path / "lh.thickness", VERTICES[:, 2] + 1)
    for name in ("a.gii.gz", "lh.thickness"):
        assert_array_equal(read_vertex_data(tmp_path / name), VERTICES[:, 2] + 1)
    (tmp_path / "lh.curv").write_bytes((tmp_path / "lh.thickness").read_bytes()[:-4])
    with pytest.raises(ms.InputError, match="truncated"):
        read_vertex_data(tmp_path / "lh.curv")


def test_without_nibabel_the_package_is_named(load, monkeypatch):
    monkeypatch.setitem(sys.modules, "nibabel", None)
    with pytest.raises(ms.InputError, match="pip install nibabel"):
        load("lh.pial", SAMPLES["lh.pial"])


@given(st.lists(st.floats(allow_nan=False, width=64) | st.floats(-9, 9), min_size=1))
def test_numbers_are_rounded_as_python_rounds_them(values):
    typed = [format(value, style) for value in values for style in ("", ".6g", "+.14E", ".25g")]
    parsed = Words(" ".join(typed).encode()).numbers(np.arange(len(typed)))
    assert parsed.tolist() == list(map(float, typed))


@pytest.mark.parametrize(
    "word", ["1e", "1e+", "-", ".", "1.2.3", "1,250.5", "0x10", "1-2", "e5", "1/2", "9" * 200]
)
def test_what_is_not_a_number_is_located(word):
    with pytest.raises(ms.InputError, match="line 2: expected a number"):
        Words(f"1 nan\n{word} 4\n".encode()).numbers(np.arange(4))


def test_an_obj_line_continues_straight_after_a_number(tmp_path):
    (tmp_path / "a.obj").write_bytes(b"v 0 0 0\nv 1 0\\\r\n2\nv 0 1 0\nf 1 2\\\n3\n")
    mesh = ms.load_mesh(tmp_path / "a.obj")
    assert (mesh.vertices[1].tolist(), mesh.faces.tolist()) == ([1, 0, 2], [[0, 1, 2]])
