import warnings

import numpy as np
import pytest
import scipy.sparse
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from surfaces import finite_elements, lowest, lumpy, soup, square

import manifold_scatter as ms
from manifold_scatter.datasets.shapes import icosphere, subdivide
from manifold_scatter.domains.mesh import as_mesh

pytestmark = pytest.mark.filterwarnings(
    "error::RuntimeWarning", "ignore::manifold_scatter.RepairWarning"
)
VERTICES, FACES = lumpy()


@pytest.fixture(scope="module")
def clean():
    return lowest(ms.Mesh(VERTICES, FACES).laplacian(), 8)


def off_diagonal(op):
    return (op.stiffness - scipy.sparse.diags_array(op.stiffness.diagonal())).data


def test_matrices_are_those_of_linear_finite_elements():
    op = ms.Mesh(VERTICES, FACES).laplacian()
    stiffness, mass = finite_elements(VERTICES, FACES)
    assert_allclose(op.stiffness.toarray(), stiffness, atol=1e-12)
    assert_allclose(op.mass, mass)
    assert op.stiffness.has_canonical_format
    assert ms.Mesh(VERTICES, FACES).describe()["repairs"] == []


@pytest.mark.parametrize("kind", ["auto", "tufted"])
@pytest.mark.parametrize(("scale", "offset"), [(1e-30, 0), (1e-9, 0), (1e30, 0), (1, 5e6)])
def test_any_unit_or_offset(kind, scale, offset):
    expected = lowest(ms.Mesh(VERTICES, FACES).laplacian(kind), 8)
    op = ms.Mesh(VERTICES * scale + offset, FACES).laplacian(kind)
    assert_allclose(lowest(op, 8) * scale**2, expected, atol=1e-10)


def test_any_kind_of_array(clean):
    for vertices, faces in [
        (VERTICES.astype(">f4"), FACES.astype(np.uint8)),
        (torch.tensor(VERTICES, requires_grad=True), torch.tensor(FACES)),
        (np.asfortranarray(VERTICES), FACES[:, ::-1].astype(float)),
        (VERTICES.tolist(), FACES.tolist()),
    ]:
        assert_allclose(lowest(ms.Mesh(vertices, faces).laplacian(), 8), clean, atol=1e-10)


def test_polygons_are_fanned_and_plane_coordinates_padded():
    corners = [[0, 0], [1, 0], [1, 1], [0, 1], [2, 0]]
    mesh = ms.Mesh(corners, [[0, 1, 2, 3], [1, 4, 2]])
    assert mesh.faces.tolist() == [[0, 1, 2], [0, 2, 3], [1, 4, 2]]
    assert mesh.describe()["area"] == 1.5
    assert ms.Mesh(corners[:4], np.array([[0, 1, 2, 3]])).faces.tolist() == [[0, 1, 2], [0, 2, 3]]


def test_other_libraries_meshes(clean):
    import pyvista
    import trimesh

    height = {"height": VERTICES[:, 2]}
    polydata = pyvista.PolyData.from_regular_faces(VERTICES, FACES)
    polydata.point_data.update(height)
    for other in (
        trimesh.Trimesh(VERTICES, FACES, vertex_attributes=height, process=False),
        polydata,
        polydata.strip(),
    ):
        mesh = as_mesh(other)
        assert_array_equal(mesh.signals["height"], VERTICES[:, 2])
        assert_allclose(lowest(mesh.laplacian(), 8), clean, atol=1e-10)
    assert as_mesh(mesh) is mesh


def test_each_repair_is_reported_once_and_changes_nothing(clean):
    vertices = np.vstack([[[99, 0, 0]], VERTICES])
    faces = 1 + np.vstack([FACES, FACES[:2], FACES[5:7, ::-1], [[3, 3, 4], [5, 5, 5], [3, 3, 4]]])
    with warnings.catch_warnings(record=True, action="always") as caught:
        mesh = ms.Mesh(vertices, faces, source="scan")
        mesh.laplacian()
        op = mesh.laplacian()
    repairs = mesh.describe()["repairs"]
    assert [str(warning.message) for warning in caught] == [f"scan: {text}" for text in repairs]
    expected = ["3 degenerate faces", "4 duplicate faces", "1 unreferenced vertex"]
    assert all(words in text for words, text in zip(expected, repairs, strict=True))
    assert_array_equal(mesh.faces, FACES + 1)
    assert op.n_modes == len(VERTICES)
    assert_allclose(lowest(op, 8), clean, atol=1e-10)
    assert op.diffuse(vertices[:, 0], 5.0)[0] == pytest.approx(99)


@pytest.mark.parametrize("kind", ["cotangent", "delaunay"])
@pytest.mark.parametrize("jitter", [0, 1e-7])
def test_a_soup_is_the_surface_that_it_was_cut_from(kind, jitter, rng):
    corners, faces = soup(VERTICES, FACES)
    with pytest.warns(ms.RepairWarning, match="joined 798 duplicate boundary vertices"):
        op = ms.Mesh(corners + jitter * rng.random(corners.shape), faces).laplacian(kind)
    welded = ms.Mesh(VERTICES, FACES).laplacian(kind)
    x = rng.standard_normal(len(VERTICES))
    assert_allclose(
        op.diffuse(x[FACES.ravel()], 1.0), welded.diffuse(x, 1.0)[FACES.ravel()], atol=1e-5
    )
    assert op.mass.min() > 0
    assert_allclose(np.bincount(FACES.ravel(), op.mass), welded.mass, rtol=1e-6)


def test_each_copy_weighs_as_its_own_faces_do():
    corners, faces = soup(VERTICES, FACES)
    assert_allclose(ms.Mesh(corners, faces).laplacian().mass, finite_elements(corners, faces)[1])


def test_a_two_sided_soup_counts_once(clean):
    op = ms.Mesh(*soup(VERTICES, np.vstack([FACES, FACES[:, ::-1]]))).laplacian()
    assert_allclose(lowest(op, 8), clean, atol=1e-10)
    assert op.mass.min() > 0


def test_a_seam_and_poles_that_differ_by_rounding_are_closed():
    grid, faces = square(30)
    polar, around = np.pi * grid[:, 1], 2 * np.pi * grid[:, 0]
    points = np.c_[np.sin(polar) * np.cos(around), np.sin(polar) * np.sin(around), np.cos(polar)]
    mesh = ms.Mesh(points, faces)
    assert (mesh.describe()["boundary_edges"], mesh.describe()["genus"]) == (0, 0)
    assert_allclose(lowest(mesh.laplacian(), 4)[1:], 2, rtol=0.01)


def test_what_is_not_a_cut_stays_apart():
    ball, (sheet, faces) = icosphere(1), square(4)
    mirrored = 2 * ball.vertices[0] - ball.vertices
    touching = ms.Mesh(
        np.vstack([ball.vertices, mirrored]), np.vstack([ball.faces, ball.faces + 42])
    )
    assert touching.describe()["components"] == 2
    pair = np.vstack([faces, faces + 16])
    assert (
        ms.Mesh(np.vstack([sheet, np.add(sheet, [1.0001, 0, 0])]), pair).describe()["components"]
        == 2
    )
    abutting = ms.Mesh(np.vstack([sheet, np.add(sheet, [1, 0, 0])]), pair)
    assert lowest(abutting.laplacian(), 2)[1] > 1
    assert lowest(abutting.laplacian(join=False), 2)[1] < 1e-9


def test_a_tiny_part_is_not_collapsed_by_joining():
    sheet, faces = square(4)
    mesh = ms.Mesh(np.vstack([sheet + 1, 1e-8 * sheet]), np.vstack([faces, faces + 16]))
    assert mesh.describe()["joined_vertices"] == 0


@pytest.mark.parametrize("along", [0.5, 0.0])
def test_a_sliver_moves_the_default_to_delaunay(clean, along):
    a, b, c = FACES[0]
    vertices = np.vstack([VERTICES, (1 - along) * VERTICES[a] + along * VERTICES[b]])
    mesh = ms.Mesh(vertices, np.vstack([FACES[1:], [[a, 162, c], [162, b, c], [a, b, 162]]]))
    with pytest.warns(ms.RepairWarning, match="degenerate faces.*intrinsic Delaunay"):
        assert_allclose(lowest(mesh.laplacian(), 8), clean, atol=0.02 * clean[-1])
    with pytest.raises(ms.InputError, match="no usable cotangents"):
        mesh.laplacian("cotangent")


def test_delaunay_is_the_cotangent_laplacian_of_the_delaunay_triangulation(rng):
    from scipy.spatial import Delaunay

    points = np.vstack([rng.random((60, 2)), [[0, 0], [0, 1], [1, 0], [1, 1]]])
    faces = Delaunay(points * [1, 8]).simplices
    faces[::3] = faces[::3, ::-1]
    stiffness, mass = finite_elements(points, Delaunay(points).simplices)
    op = ms.Mesh(points, faces).laplacian("delaunay")
    assert_allclose(op.stiffness.toarray(), stiffness, atol=1e-9)
    assert_allclose(op.mass, mass)


def test_tufted_agrees_with_its_authors_library(rng):
    robust_laplacian = pytest.importorskip("robust_laplacian")
    vertices = np.vstack([VERTICES * [6, 1, 1] + 0.3 * rng.random(VERTICES.shape), [[0, 0, 30]]])
    faces = np.vstack([FACES[3:], [[*FACES[50, :2], 162]]])
    stiffness, mass = robust_laplacian.mesh_laplacian(vertices, faces)
    op = ms.Mesh(vertices, faces).laplacian("tufted")
    assert_allclose(op.stiffness.toarray(), stiffness.toarray(), atol=1e-9)
    assert_allclose(op.mass, mass.diagonal())
    assert off_diagonal(ms.Mesh(vertices, faces).laplacian("cotangent")).max() > 0.1


@given(st.integers(0, 10**6), st.integers(1, 40), st.booleans())
def test_tufted_weights_are_positive_on_any_heap_of_triangles(seed, n_faces, on_lattice):
    rng = np.random.default_rng(seed)
    vertices = rng.integers(3, size=(9, 3)) if on_lattice else rng.random((9, 3))
    vertices[:3] = 5 * np.eye(3)
    faces = np.vstack([[0, 1, 2], rng.integers(9, size=(n_faces, 3))])
    mesh = ms.Mesh(vertices, faces)
    op = mesh.laplacian("tufted")
    assert off_diagonal(op).max() < 1e-6
    assert abs(op.stiffness.sum(axis=1)).max() < 1e-9 * op.stiffness.max()
    # Mollification gives flat triangles a little area.
    assert op.mass.sum() == pytest.approx(mesh.describe()["area"], rel=0.1 if on_lattice else 1e-3)
    if not on_lattice:
        order = rng.permutation(9)
        renumbered = ms.Mesh(vertices[order], np.argsort(order)[rng.permutation(faces)])
        assert_allclose(renumbered.laplacian("tufted").mass, op.mass[order], atol=1e-7)


@pytest.mark.parametrize("kind", ["cotangent", "delaunay", "tufted"])
def test_the_square_with_either_boundary(kind):
    mesh = ms.Mesh(*square(31))
    natural, fixed = mesh.laplacian(kind), mesh.laplacian(kind, boundary="dirichlet")
    assert_allclose(lowest(natural, 4) / np.pi**2, [0, 1, 1, 2], atol=0.01)
    assert_allclose(lowest(fixed, 4) / np.pi**2, [2, 5, 5, 8], rtol=0.01)
    assert_allclose(fixed.diffuse(np.ones(31 * 31), 0.01)[:31], 0, atol=1e-12)


def test_tufted_does_not_flip_a_dirichlet_boundary():
    vertices, faces = square(9)
    vertices[:, 1] **= 3
    vertices[9:-9, 0] += 0.05 * np.sin(np.pi * vertices[9:-9, 0])
    mesh = ms.Mesh(vertices, faces)
    values = [
        lowest(mesh.laplacian(kind, boundary="dirichlet"), 3) for kind in ("tufted", "delaunay")
    ]
    assert_allclose(*values)


@pytest.mark.parametrize("boundary", ["natural", "dirichlet"])
@pytest.mark.parametrize("is_soup", [False, True])
def test_a_mask_cuts_the_mesh_down(boundary, is_soup):
    keep = VERTICES[:, 2] > -2
    cut = ms.Mesh(VERTICES, FACES[keep[FACES].all(axis=1)]).laplacian(boundary=boundary)
    rows = FACES.ravel() if is_soup else np.arange(len(VERTICES))
    mesh = ms.Mesh(*soup(VERTICES, FACES)) if is_soup else ms.Mesh(VERTICES, FACES)
    op = mesh.laplacian(mask=keep[rows], boundary=boundary)
    expected = np.where(keep, cut.diffuse(VERTICES[:, 0], 2.0), np.nan)
    x = np.where(keep, VERTICES[:, 0], np.nan)[rows]
    assert_allclose(op.diffuse(x, 2.0), expected[rows], atol=1e-5)
    assert op.time_unit == pytest.approx(cut.time_unit)


def test_a_vertex_that_the_mask_strands_is_reported():
    keep = VERTICES[:, 2] > 0
    keep[VERTICES[:, 2].argmin()] = True
    with pytest.warns(ms.RepairWarning, match="1 kept vertex without a face"):
        ms.Mesh(VERTICES, FACES).laplacian(mask=keep)


def test_describe_finds_the_topology():
    grid, faces = square(12)
    u, v = 2 * np.pi * grid[:, 0], 2 * np.pi * grid[:, 1]

    def ring(out, up):
        return np.c_[(3 + out) * np.cos(u), (3 + out) * np.sin(u), up]

    def topology(vertices, faces):
        found = ms.Mesh(vertices, faces).describe()
        return [found[key] for key in ("components", "boundary_loops", "orientable", "genus")]

    torus, width = ring(np.cos(v), np.sin(v)), grid[:, 1] - 0.5
    assert topology(torus, faces) == [1, 0, True, 1]
    assert topology(torus, np.delete(faces, [30, 80], axis=0)) == [1, 2, True, 1]
    assert topology(ring(width * np.cos(u / 2), width * np.sin(u / 2)), faces) == [
        1,
        1,
        False,
        None,
    ]
    assert topology(VERTICES, np.vstack([FACES[:99, ::-1], FACES[99:]])) == [1, 0, True, 0]
    assert topology(np.vstack([VERTICES, grid]), np.vstack([FACES, faces + 162])) == [2, 1, True, 0]
    fin = np.vstack([FACES, [[*FACES[0, :2], 162]]])
    assert topology(np.vstack([VERTICES, [[0, 0, 30]]]), fin) == [1, None, None, None]


def test_edits_to_the_arrays_take_effect(clean):
    mesh = ms.Mesh(VERTICES, FACES)
    mesh.laplacian()
    mesh.vertices *= 2
    assert_allclose(4 * lowest(mesh.laplacian(), 8), clean, atol=1e-10)
    mesh.faces[0, 0] = 10**9
    with pytest.raises(ms.InputError, match="out of range"):
        mesh.laplacian()


def test_subdivision_keeps_the_surface_and_linear_signals():
    mesh = ms.Mesh(VERTICES, FACES, {"x": VERTICES[:, 0]})
    finer = subdivide(mesh)
    assert (finer.n_points, finer.describe()["genus"]) == (642, 0)
    assert_array_equal(finer.vertices[:162], VERTICES)
    assert_allclose(finer.signals["x"], finer.vertices[:, 0])
    volumes = [np.linalg.det(each.vertices[each.faces]).sum() for each in (mesh, finer)]
    assert volumes[1] == pytest.approx(abs(volumes[0]))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: ms.Mesh(VERTICES * [1, np.nan, 1], FACES), "vertex 0 .* NaN"),
        (lambda: ms.Mesh(VERTICES * 1e200, FACES), "limit"),
        (lambda: ms.Mesh(VERTICES.T, FACES), r"\(3, 162\)"),
        (lambda: ms.Mesh(VERTICES + 0j, FACES), "real numbers"),
        (lambda: ms.Mesh(VERTICES, FACES + 1), "start at 0"),
        (lambda: ms.Mesh(VERTICES, FACES - 1), "index -1"),
        (lambda: ms.Mesh(VERTICES, FACES / 2), "not whole"),
        (lambda: ms.Mesh(VERTICES, FACES.ravel()), r"\(F, 3\)"),
        (lambda: ms.Mesh(VERTICES, FACES.T), "transpose"),
        (lambda: ms.Mesh(VERTICES, []), "no faces"),
        (lambda: ms.Mesh(VERTICES, [[0, 0, 1]]), "every face"),
        (lambda: ms.Mesh("shape.obj"), "load_mesh"),
        (lambda: ms.Mesh(VERTICES, FACES, {"x": [1, 2]}), "'x'.*162"),
        (lambda: ms.Mesh(VERTICES * [1, 0, 0], FACES).laplacian(), "no area"),
        (lambda: ms.Mesh(VERTICES, FACES).laplacian("cotan"), "kind must"),
        (lambda: ms.Mesh(VERTICES, FACES).laplacian(boundary="open"), "boundary must"),
        (lambda: ms.Mesh(VERTICES, FACES).laplacian(mask=np.arange(162)), "True .keep."),
        (lambda: ms.Mesh(VERTICES, FACES).laplacian(mask=np.zeros(162)), "no whole face"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ms.InputError, match=cause):
        call()


@pytest.mark.cuda
@pytest.mark.parametrize(
    "make", [lambda: ms.Mesh(*soup(*lumpy(1))), lambda: ms.PointCloud(VERTICES)]
)
def test_values_and_gradients_on_a_device(make, rng):
    shape, results = make(), []
    x = rng.standard_normal(shape.n_points)
    for device in ("cpu", "cuda"):
        signal = torch.tensor(x, device=device, requires_grad=True)
        smooth = shape.laplacian(device=device).diffuse(signal, 2.0)
        assert smooth.device.type == device
        smooth.square().sum().backward()
        results.append([smooth.detach().cpu().numpy(), signal.grad.cpu().numpy()])
    assert_allclose(*results, atol=1e-5)
