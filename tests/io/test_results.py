import csv

import numpy as np
import pytest
import torch

import manifold_scatter as ms
from manifold_scatter.graphs import Graph
from manifold_scatter.io import results
from manifold_scatter.io.spreadsheet import write_csv


@pytest.fixture
def mesh():
    return ms.datasets.icosphere(1)


@pytest.fixture
def stored(tmp_path, mesh):
    spectrum = mesh.laplacian().spectrum(4)
    results.save_spectrum(tmp_path / "s.npz", spectrum, mesh, settings={"boundary": "natural"})
    return tmp_path / "s.npz"


def test_a_spectrum_comes_back_and_is_plain_numpy(stored, mesh):
    loaded = results.load_spectrum(stored, ms.Mesh(mesh.vertices, mesh.faces.astype(np.int32)))
    np.testing.assert_allclose(loaded.values, mesh.laplacian().spectrum(4).values, atol=1e-12)
    with np.load(stored, allow_pickle=False) as plain:
        np.testing.assert_array_equal(dict(plain)["vectors"], loaded.vectors)


def test_another_geometry_content_or_setting_is_refused(stored, mesh):
    moved = mesh.vertices.copy()
    moved[5, 0] += 1e-9
    for other in (ms.Mesh(moved, mesh.faces), ms.Mesh(mesh.vertices, mesh.faces[1:])):
        with pytest.raises(ms.InputError, match="different geometry"):
            results.load_spectrum(stored, other)
    with pytest.raises(ms.InputError, match="settings"):
        results.load_spectrum(stored, mesh, settings={"boundary": "dirichlet"})
    with pytest.raises(ms.InputError, match="holds 'spectrum'"):
        results.load_coefficients(stored, mesh)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "version 2"),
        ({"values": np.array([{}], dtype=object)}, "plain arrays"),
        ({"values": np.zeros(9)}, "damaged"),
    ],
)
def test_a_changed_file_is_refused(stored, mesh, change, message):
    with np.load(stored) as archive:
        arrays = dict(archive)
    np.savez(stored, **arrays | change)
    with pytest.raises(ms.InputError, match=message):
        results.load_spectrum(stored, mesh)


def test_a_failed_write_leaves_the_old_file(stored, mesh):
    before = stored.read_bytes()
    with pytest.raises(ms.InputError, match="numbers or of text"):
        results.save_coefficients(stored, {"fine": [1.0], "bad": [{}]}, mesh)
    assert stored.read_bytes() == before
    assert list(stored.parent.iterdir()) == [stored]


def test_coefficients_keep_tensors_and_node_names(tmp_path):
    graph = Graph.from_edges([("a", "b")])
    results.save_coefficients(tmp_path / "c.npz", {"x": torch.ones(2, requires_grad=True)}, graph)
    loaded = results.load_coefficients(tmp_path / "c.npz", graph)
    assert {k: v.tolist() for k, v in loaded.items()} == {"labels": ["a", "b"], "x": [1, 1]}


def test_names_do_not_become_formulas(tmp_path):
    write_csv(tmp_path / "t.csv", ["node", "@v"], ["=1+1", "-3"], np.array([[-0.1], [1 / 3]]))
    rows = list(csv.reader((tmp_path / "t.csv").read_text().splitlines()))
    assert rows == [["node", "'@v"], ["'=1+1", "-0.1"], ["-3", repr(1 / 3)]]
    write_csv(tmp_path / "t.csv", ["file", "class"], ["a"], np.array([["=b"]]))
    assert (tmp_path / "t.csv").read_text().splitlines()[1] == '"a","\'=b"'
