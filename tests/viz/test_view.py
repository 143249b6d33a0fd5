import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

import manifold_scatter as ms
from manifold_scatter.graphs import Graph
from manifold_scatter.viz.camera import choose_view
from manifold_scatter.viz.geometry import as_drawing
from manifold_scatter.viz.layout import graph_layout


@settings(max_examples=6)
@given(st.integers(0, 161))
def test_the_view_faces_the_focus(focus):
    ball = ms.datasets.icosphere(2)
    frame = choose_view(as_drawing(ball), focus)
    np.testing.assert_allclose(frame @ frame.T, np.eye(3), atol=1e-12)
    assert np.linalg.det(frame) > 0
    assert frame[2] @ ball.vertices[focus] > 0.7


def test_the_view_looks_past_an_obstacle():
    ball = ms.datasets.icosphere(3)
    focus = int(ball.vertices[:, 0].argmax())
    obstacle = 0.6 * ball.vertices + [2.2, 0, 0]
    both = ms.Mesh(np.vstack([ball.vertices, obstacle]), np.vstack([ball.faces, ball.faces + 642]))
    # The obstacle hides the focus within 30 degrees of the x axis.
    assert 0.2 < choose_view(as_drawing(both), focus)[2, 0] < np.cos(np.radians(30))


@pytest.mark.filterwarnings("ignore::manifold_scatter.RepairWarning")
def test_the_default_source_lies_on_the_largest_piece():
    ball = ms.datasets.icosphere(2)
    pieces = [0.5 * ball.vertices, ball.vertices + 2, 0.5 * ball.vertices - 2]
    mesh = ms.Mesh(np.vstack(pieces), np.vstack([ball.faces + 162 * i for i in range(3)]))
    op = mesh.laplacian()
    source = ms.viz.default_source(mesh, op)
    assert source // 162 == 1
    assert op.integrate(ms.viz.point_source(op, source)) == pytest.approx(1)


def test_the_layout_unfolds_a_lattice_and_parts_the_components():
    lattice = np.array(np.divmod(np.arange(400), 20)).T
    edges = np.argwhere(abs(lattice[:, None] - lattice).sum(axis=2) == 1)
    graph = Graph.from_edges(np.vstack([edges, [[400, 401], [401, 400]]]), n_nodes=405)
    positions = graph_layout(graph.adjacency)
    assert np.corrcoef(pdist(positions[:400]), pdist(lattice))[0, 1] > 0.98
    assert pdist(positions).min() > 0.3
