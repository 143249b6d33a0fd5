import numpy as np
import trimesh

import manifold_scatter as ms


def test_the_knot_is_a_closed_torus_that_faces_outwards():
    knot = ms.datasets.demo_shape(24)
    model = trimesh.Trimesh(knot.vertices, knot.faces, process=False)
    assert model.is_volume
    assert model.euler_number == 0
    assert np.degrees(model.face_angles.min()) > 10


def test_heat_follows_the_strand_and_does_not_jump_a_crossing():
    knot = ms.datasets.demo_shape(16)
    rings = np.arange(knot.n_points) // 16
    steps = abs(rings[:, None] - rings)
    distances = np.linalg.norm(knot.vertices[:, None] - knot.vertices, axis=2)
    across = np.where(np.minimum(steps, rings.max() + 1 - steps) > 25, distances, np.inf)
    source, opposite = np.unravel_index(across.argmin(), across.shape)
    assert 0.1 < across.min() < 0.8
    op = knot.laplacian()
    heat = op.diffuse(ms.viz.point_source(op, source), 0.5)
    assert abs(heat[opposite]) < 1e-4 * heat[source]
