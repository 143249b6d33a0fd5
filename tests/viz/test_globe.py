import numpy as np
import pytest
from spheres import healpy

import manifold_scatter as ms
from manifold_scatter.viz.globe import sphere_surface


@pytest.mark.parametrize(
    ("nside", "ordering"), [(1, "ring"), (2, "nested"), (5, "ring"), (16, "nested")]
)
def test_the_globe_is_closed_and_faces_outwards(nside, ordering):
    sphere = ms.Sphere(nside, ordering)
    surface = sphere_surface(sphere)
    faces = surface.regular_faces
    assert (surface.points == sphere.points).all()
    assert len(faces) == 2 * sphere.n_points - 4
    assert (np.linalg.det(sphere.points[faces]) > 0).all()
    edges = set(zip(faces.flat, np.roll(faces, 1, axis=1).flat, strict=True))
    assert edges == {(b, a) for a, b in edges}


@pytest.mark.parametrize("ordering", ["ring", "nested"])
def test_mollweide_is_healpys_geographic_view(ordering):
    sphere = ms.Sphere(4, ordering)
    values = np.arange(192.0)
    gallery = ms.viz.plot_signal(sphere, values, view="mollweide", size=200, show=False)
    drawn = gallery.figure().axes[0].images[0].get_array()
    projection = healpy.projector.MollweideProj(flipconv="geo", xsize=400)
    expected = projection.projmap(values, lambda *xyz: healpy.vec2pix(4, *xyz, nest=sphere.nested))
    inside, panel = np.isfinite(expected[::-1]), gallery.panels[0]
    colours = panel.colormap((expected[::-1][inside] + 191) / 382, bytes=True)[:, :3]
    assert (drawn[inside] == colours).all(axis=1).mean() > 0.95  # the rasters differ by a pixel


def test_mollweide_wavelets_are_saved_with_the_source_in_the_middle(tmp_path):
    sphere = ms.Sphere(8, mask=np.arange(768) > 50)
    op, source = sphere.laplacian(), healpy.ang2pix(8, np.pi / 2, np.pi)
    bands = ms.Wavelets(n_scales=2)(op, ms.viz.point_source(op, source))
    gallery = ms.viz.plot_wavelets(sphere, bands, tmp_path / "bands.png", view="mollweide")
    assert (tmp_path / "bands.png").read_bytes().startswith(b"\x89PNG")
    low_pass = gallery.figure().axes[4].images[0].get_array().astype(int)
    red, _, blue = low_pass[low_pass.shape[0] // 2, low_pass.shape[1] // 2]
    assert red > blue + 50


def test_only_spheres_have_a_mollweide_view():
    with pytest.raises(ms.InputError, match="HEALPix"):
        ms.viz.plot_signal(ms.datasets.icosphere(0), np.ones(12), view="mollweide")
