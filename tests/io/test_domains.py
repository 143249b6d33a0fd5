import nibabel
import numpy as np
import pytest
import trimesh

import manifold_scatter as ms


def rows(array, form="%g"):
    return "".join(",".join(form % value for value in row) + "\n" for row in array)


RNG = np.random.default_rng(0)
POINTS = RNG.normal(size=(60, 3))
VOXELS = RNG.integers(1, 40, size=(60, 3))
RING = np.column_stack([np.arange(60), np.arange(1, 61) % 60, RNG.random(60)])
TERRAIN = np.column_stack([*np.divmod(np.arange(64), 8), RNG.random(64)])


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (rows(POINTS), "PointCloud"),
        ("X,Y,Z\n" + rows(VOXELS), "PointCloud"),
        (rows(RING), "Graph"),
        (rows(RING[:, :2]), "Graph"),
        (rows([(a, b, 1 + a % 3) for a in range(9) for b in range(a)]), "Graph"),
        ("a,b\nb,c\n", "Graph"),
        ("source,target\n1.5,2.5\n", "Graph"),
        (rows(1 - np.eye(6)), "Graph"),
    ],
    ids=range(8),
)
def test_a_table_is_known_by_its_content(tmp_path, content, kind):
    (tmp_path / "t.CSV").write_text(content)
    assert type(ms.load(tmp_path / "t.CSV")).__name__ == kind


@pytest.mark.parametrize("array", [VOXELS, TERRAIN])
def test_whole_coordinates_are_ambiguous(tmp_path, array):
    (tmp_path / "t.csv").write_text(rows(array))
    with pytest.raises(ms.InputError, match=r"ambiguous.*--as"):
        ms.load(tmp_path / "t.csv")
    np.testing.assert_allclose(ms.load(tmp_path / "t.csv", "cloud").points, array, rtol=1e-5)


def test_a_ply_is_a_mesh_or_a_cloud(tmp_path):
    trimesh.creation.icosphere(1).export(tmp_path / "mesh.ply")
    trimesh.PointCloud(POINTS).export(tmp_path / "cloud.ply")
    assert isinstance(ms.load(tmp_path / "mesh.ply"), ms.Mesh)
    assert isinstance(ms.load(tmp_path / "cloud.ply"), ms.PointCloud)
    with pytest.raises(ms.InputError, match="does not apply"):
        ms.load(tmp_path / "mesh.ply", symmetrize="max")


def test_what_cannot_be_read_is_named(tmp_path):
    (tmp_path / "t.docx").touch()
    for name, message in [("", "folder"), ("none.obj", "no such file"), ("t.docx", "extension")]:
        with pytest.raises(ms.InputError, match=message):
            ms.load(tmp_path / name)


def test_a_freesurfer_surface_may_have_any_name(tmp_path):
    sphere = ms.datasets.icosphere(1)
    nibabel.freesurfer.write_geometry(tmp_path / "lh.pial-outer", sphere.vertices, sphere.faces)
    np.testing.assert_array_equal(ms.load(tmp_path / "lh.pial-outer").faces, sphere.faces)
