import mesh_files as files
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from surfaces import lumpy

import manifold_scatter as ms

pytestmark = pytest.mark.filterwarnings("ignore::manifold_scatter.RepairWarning")
VERTICES, FACES = lumpy(1)


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("gltf") / "a.glb"

    def write_and_load(document, buffer):
        path.write_bytes(files.glb(document, buffer))
        return ms.load_mesh(path)

    return write_and_load


def test_nested_transforms_and_instances(load):
    document, buffer = files.gltf_parts(VERTICES, FACES)
    document["nodes"] = [
        {
            "children": [1, 2],
            "rotation": [0, 0, 0.5**0.5, 0.5**0.5],
            "scale": [2, 1, 1],
            "translation": [0, 0, 5],
        },
        {"mesh": 0},
        {"mesh": 0, "matrix": [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, -1, 0, 100, 0, 0, 1]},
        {"mesh": 0, "name": "not in the scene"},
    ]
    mesh, (x, y, z) = load(document, buffer), VERTICES.T
    expected = np.r_[np.c_[-y, 2 * x, z + 5], np.c_[-y, 2 * x + 200, 5 - z]]
    assert_allclose(mesh.vertices, expected, atol=1e-12)
    assert_array_equal(mesh.faces, np.r_[FACES, FACES[:, ::-1] + 42])


def test_primitives_are_welded(load):
    document, buffer = files.gltf_parts(VERTICES, FACES)
    primitives, accessors = document["meshes"][0]["primitives"], document["accessors"]
    accessors.append(accessors[2] | {"count": 150, "byteOffset": 360})
    accessors[2]["count"] = 90
    primitives += [primitives[0] | {"indices": 3}, primitives[0] | {"mode": 1}]
    mesh = load(document, buffer)
    assert_array_equal(mesh.faces, FACES)
    assert_array_equal(mesh.stored_index, np.tile(np.arange(42), 2))


@pytest.mark.parametrize(
    ("mode", "faces"), [(5, [[0, 1, 2], [2, 1, 3]]), (6, [[0, 1, 2], [0, 2, 3]])]
)
def test_strips_and_fans(mode, faces, load):
    document, buffer = files.gltf_parts(VERTICES[:4], np.arange(4))
    document["meshes"][0]["primitives"][0]["mode"] = mode
    assert load(document, buffer).faces.tolist() == faces


def test_a_sparse_morph_target(load):
    document, buffer = files.gltf_parts(VERTICES, FACES)
    sparse = {
        "count": 1,
        "indices": {"bufferView": 1, "componentType": 5125},
        "values": {"bufferView": 0},
    }
    document["accessors"].append(
        {"componentType": 5126, "count": 42, "type": "VEC3", "sparse": sparse}
    )
    document["meshes"][0]["weights"] = [0.5]
    document["meshes"][0]["primitives"][0]["targets"] = [{"POSITION": 3}]
    expected = VERTICES.copy()
    expected[FACES[0, 0]] += VERTICES[0] / 2
    assert_array_equal(load(document, buffer).vertices, expected)


def test_sidecars_are_read_only_under_the_files_own_folder(tmp_path):
    document, buffer = files.gltf_parts(VERTICES, FACES)
    path, outside = tmp_path / "model" / "a.gltf", tmp_path / "outside.bin"
    (path.parent / "my data").mkdir(parents=True)
    (path.parent / "my data" / "a.bin").write_bytes(buffer)
    outside.write_bytes(buffer)
    (path.parent / "link.bin").symlink_to(outside)
    path.write_bytes(files.gltf(document, buffer, "my%20data/a.bin"))
    assert_array_equal(ms.load_mesh(path).vertices, VERTICES)
    for uri in ("../outside.bin", "%2E%2E/outside.bin", "link.bin", str(outside), outside.as_uri()):
        path.write_bytes(files.gltf(document, buffer, uri))
        with pytest.raises(ms.InputError, match="own folder"):
            ms.load_mesh(path)
    path.write_bytes(files.gltf(document, buffer, "absent.bin"))
    with pytest.raises(ms.InputError, match=r"absent\.bin.*no such file"):
        ms.load_mesh(path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"nodes": [{"mesh": 0, "children": [0]}]}, "own ancestor"),
        ({"nodes": [{"mesh": -1}]}, "damaged"),
        ({"nodes": [{"mesh": 3}]}, "missing"),
        ({"scenes": [{}]}, "empty"),
        ({"extensionsRequired": ["KHR_draco_mesh_compression"]}, "draco"),
    ],
)
def test_what_cannot_be_read_is_named(change, cause, load):
    document, buffer = files.gltf_parts(VERTICES, FACES)
    with pytest.raises(ms.InputError, match=cause):
        load(document | change, buffer)


@given(st.randoms(use_true_random=True))
def test_any_value_anywhere_gives_a_mesh_or_an_input_error(load, random):
    for _ in range(20):
        document, buffer = files.gltf_parts(VERTICES, FACES)
        parent, key = None, None
        while parent is None or (isinstance(parent[key], dict | list) and random.random() < 0.9):
            parent = document if parent is None else parent[key]
            key = random.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        parent[key] = random.choice(
            [None, -1, 0, 1, 2.5, 10**7, 10**30, float("nan"), "x", [], {}, [[0]]]
        )
        try:
            mesh = load(document, buffer)
        except ms.InputError:
            continue
        assert np.isfinite(mesh.vertices[mesh.faces]).all()
