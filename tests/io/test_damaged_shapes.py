import gzip
import io
import re
import struct
import tracemalloc

import mesh_files as files
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from surfaces import lumpy

import manifold_scatter as ms
from manifold_scatter.io.formats.contents import MAX_FILE_BYTES
from manifold_scatter.io.shapes import load_shape

pytestmark = pytest.mark.filterwarnings(
    "error::RuntimeWarning", "ignore::manifold_scatter.RepairWarning"
)
VERTICES, FACES = lumpy(1)
SAMPLES = files.samples(VERTICES, FACES)
SAMPLES["mixed.ply"] = files.ply(VERTICES, [[0, 1, 2, 3], *FACES], "binary_little_endian")
SAMPLES["a.gii.gz"] = gzip.compress(SAMPLES["a.gii"], mtime=0)
np.save(_npy := io.BytesIO(), VERTICES)
SAMPLES["a.npy"] = _npy.getvalue()
VTK = files.legacy_vtk(VERTICES, FACES)


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("damaged")

    def write_and_load(name, data):
        (folder / name).write_bytes(data)
        return load_shape(folder / name)

    return write_and_load


@pytest.mark.parametrize("name", [name for name in SAMPLES if name != "a.obj"])
def test_a_file_cut_anywhere_is_refused(name, load):
    data = SAMPLES[name]
    # A text's last number may lose digits unnoticed, and OBJ declares no counts at all.
    for length in [0, 1, 5, 12, 30, *range(50, len(data) - 25, 97)]:
        with pytest.raises(ms.InputError, match=re.escape(name)):
            load(name, data[:length])


def test_an_obj_cut_before_its_faces_is_not_taken_for_a_cloud_in_silence(load):
    with pytest.warns(ms.RepairWarning, match="may be truncated"):
        load("a.obj", files.obj(VERTICES, [])[:-2])


def lying(count):
    """Each format with another count of vertices, or of triangles in STL."""
    for name, data in SAMPLES.items():
        if name == "binary.stl":
            yield name, data[:80] + struct.pack("<I", count) + data[84:]
        elif name == "lh.pial":
            yield name, data.replace(struct.pack(">ii", 42, 80), struct.pack(">ii", count, 80))
        elif name.endswith((".off", ".ply", ".pcd", ".gltf", ".gii")):
            yield (
                name,
                re.sub(rb'(OFF\n|vertex |POINTS |"count": |Dim0=")42', rb"\g<1>%d" % count, data),
            )


@pytest.mark.parametrize("count", [40, 43, 40_000_000, 2**31 - 1])
def test_a_header_that_lies_is_refused_before_anything_is_allocated(count, load):
    for name, data in lying(count):
        load(name, SAMPLES[name])  # compiles
        tracemalloc.start()
        with pytest.raises(ms.InputError, match=re.escape(name)):
            load(name, data)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 60e6


@pytest.mark.parametrize(
    "data",
    [
        VTK[:600],
        VTK[:-40],
        VTK[: VTK.index(b"POINT_DATA") - 100],
        VTK.replace(b"POINTS 42", b"POINTS 2000000000"),
        VTK.replace(b"POLYGONS 80 320\n3", b"POLYGONS 80 320\n2000000000"),
        VTK.replace(b"POLYGONS 80 320\n3 ", b"POLYGONS 80 320\n3 999999"),
    ],
    ids=["cut in points", "cut in a signal", "cut in faces", "count", "polygon size", "index"],
)
def test_damaged_vtk_files_are_refused(data, load):
    with pytest.raises(ms.InputError, match=r"a\.vtk"):
        load("a.vtk", data)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.obj", b"", "empty"),
        ("a.obj", b"# nothing\n", "empty"),
        ("a.obj", files.obj(VERTICES, FACES - 1), "line 43: face index 0.*start at 1"),
        ("a.obj", SAMPLES["a.obj"] + b"f 1 2 43", "line 123: face index 43 is out of range"),
        ("a.obj", SAMPLES["a.obj"] + b"f 1 2 -43", "index -43 is out of range"),
        ("a.obj", SAMPLES["a.obj"] + b"f 1 2", "line 123: the face is incomplete"),
        ("a.obj", SAMPLES["a.obj"] + b"f 1 2 3.5", "whole number"),
        ("a.obj", files.obj(VERTICES, FACES[:20])[:-2], "looks truncated"),
        ("a.gii", SAMPLES["a.gii"].replace(b'ality="2"', b'ality="2000000000"'), "Dimensionality"),
        ("a.gltf", dict(lying(40_000_000))["a.gltf"], "truncated"),
        ("a.obj", b"v 1 2\n" + SAMPLES["a.obj"], "line 1: the vertex is incomplete"),
        ("a.obj", b"v1 2 3\n" + SAMPLES["a.obj"], "line 1: expected a keyword"),
        ("a.obj", SAMPLES["a.obj"].decode().encode("utf-16"), "UTF-8"),
        ("a.off", files.off(VERTICES, FACES + 1), "index 42.*start at 0"),
        ("a.ply", files.ply(VERTICES * [1, np.nan, 1], FACES), "vertex 0 .*NaN"),
        ("a.ply", files.ply(VERTICES, FACES + 1, "binary_big_endian"), "index 42, out of range"),
        ("a.ply", SAMPLES["text.ply"].replace(b"property float height\n", b""), "more values"),
        ("a.ply", SAMPLES["text.ply"].replace(b"short flag", b"word flag"), "line 10"),
        ("a.ply", SAMPLES["little.ply"].replace(b"face 80", b"face 70"), "more data"),
        ("a.stl", SAMPLES["binary.stl"][:1000], "truncated: it declares 80 triangles and holds 18"),
        ("a.gii", SAMPLES["a.gii"].replace(b"GZipBase64Binary", b"ExternalFileBinary"), "External"),
        ("a.gii.gz", 80 * gzip.compress(bytes(1 << 20)), "unpacks"),
        ("a.pts", b"50\n" + files.rows(VERTICES).encode(), "50"),
        ("a.xyz", files.rows(VERTICES).encode() + b"1 nan 2\n", "line 43"),
        ("a.fbx", b"shape", "unknown extension"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else value,
)
def test_the_message_names_file_place_and_cause(name, data, cause, load):
    with pytest.raises(ms.InputError, match=f"{re.escape(name)}.*{cause}"):
        load(name, data)


def test_missing_files_folders_and_huge_files(tmp_path):
    (tmp_path / "folder.obj").mkdir()
    with (tmp_path / "huge.ply").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    for name, cause in [("a.obj", "no such"), ("folder.obj", "regular"), ("huge.ply", "limit")]:
        with pytest.raises(ms.InputError, match=cause):
            ms.load_mesh(tmp_path / name)


SPLINTERS = [
    b"",
    b"\n",
    b" ",
    b"-",
    b"0",
    b"-1",
    b"\0",
    b"\xff\xff\xff\x7f",
    b"\xff",
    b"#",
    b"/",
    b"\\\n",
]
SPLINTERS += [b"nan", b"1e999", b"99999999999999999999", b"list ", b"\xc2\xb2"]


@pytest.mark.parametrize("name", SAMPLES)
@given(random=st.randoms(use_true_random=True))
def test_a_mutated_file_gives_a_shape_or_a_one_line_error(name, load, random):
    for _ in range(5):
        data = bytearray(SAMPLES[name])
        for _ in range(random.randint(1, 3)):
            at = random.randrange(random.choice([300, len(data)]))
            splinter = random.choice([*SPLINTERS, random.randbytes(1)])
            data[at : at + random.choice([0, 1, len(splinter), len(splinter), 9])] = splinter
        try:
            shape = load(name, data)
            if isinstance(shape, ms.Mesh):
                shape.describe()
                assert np.isfinite(shape.laplacian().stiffness.data).all()
            assert np.isfinite(shape.fingerprint_arrays()[0]).all()
        except ms.InputError as error:
            message = str(error)
            assert (name in message, "\n" in message) == (True, False)
