import base64
import io
import os
import re
import subprocess
import sys
import types
import zipfile

import matplotlib.image
import numpy as np
import psutil
import pytest
import pyvista
import torch
import trimesh

import manifold_scatter as ms
from manifold_scatter.graphs import Graph
from manifold_scatter.viz import opengl
from manifold_scatter.viz.colours import Panel

HOSTILE = '</script><b>"x" & $\\oops$ é'


@pytest.fixture(scope="module")
def ball():
    return ms.datasets.icosphere(3)


@pytest.fixture
def rendering():
    if not ms.viz.has_opengl():
        pytest.skip("no OpenGL")


def panel_images(gallery):
    return [axes.images[0].get_array().astype(int) for axes in gallery.figure().axes[::2]]


def redness(image):
    return image[..., 0] - image[..., 2]


@pytest.mark.parametrize(
    ("values", "limits"),
    [
        ([-1, 3, np.nan], (-3, 3)),
        ([0, 2], (-2, 2)),
        ([2, 3], (2, 3)),
        ([5, 5], (-5, 5)),
        ([np.nan], (-1, 1)),
    ],
)
def test_limits_are_symmetric_unless_values_keep_away_from_zero(values, limits):
    assert Panel("", np.array(values, float)).limits == limits


def test_each_panel_has_its_own_scale_about_zero(ball, rendering):
    x = ball.vertices[:, 0]
    gallery = ms.viz.plot_wavelets(
        ball, [1e9 * x, 1e-9 * x, 0 * x], view="z", up="y", size=100, show=False
    )
    large, small, zero = panel_images(gallery)
    assert abs(large - small).max() <= 2
    assert redness(large)[100, 170] > 60
    assert redness(large)[100, 30] < -60
    assert abs(redness(zero)).max() < 30


def test_masked_points_are_dark_grey(ball, rendering):
    signal = np.where(ball.vertices[:, 0] > 0, np.nan, 0)
    [image] = panel_images(ms.viz.plot_signal(ball, signal, view="z", up="y", size=100, show=False))
    assert image[100, 130].max() < 120 < image[100, 70].min()


def test_units_and_offsets_do_not_change_the_picture(ball, rendering):
    far = ms.Mesh(1e-2 * ball.vertices + 5e6, ball.faces)
    options = {"view": "x", "size": 100, "show": False}
    near, far = (
        panel_images(ms.viz.plot_signal(m, ball.vertices[:, 1], **options))[0] for m in (ball, far)
    )
    assert abs(near - far).mean() < 0.5


DOMAINS = {
    "mesh": lambda ball: ball,
    "trimesh": lambda ball: trimesh.Trimesh(ball.vertices, ball.faces, process=False),
    "pyvista": lambda ball: pyvista.PolyData.from_regular_faces(ball.vertices, ball.faces),
    "cloud": lambda ball: ms.PointCloud(ball.vertices),
    "cloud in six dimensions": lambda ball: ms.PointCloud(np.tile(ball.vertices, 2)),
    "graph": lambda ball: Graph.from_edges([(i, i + 1) for i in range(40)], n_nodes=44),
    "sphere": lambda ball: ms.Sphere(4),
}


@pytest.mark.parametrize("kind", DOMAINS)
def test_a_source_is_in_sight_on_every_domain(ball, rendering, tmp_path, kind):
    domain = DOMAINS[kind](ball)
    bands = torch.zeros(
        2, getattr(domain, "n_points", ball.n_points), 1, requires_grad=True
    ).clone()
    bands[:, 17] = 1
    gallery = ms.viz.plot_wavelets(domain, bands, tmp_path / "w.glb", focus=17, size=200)
    assert redness(panel_images(gallery)[0]).max() > 60
    assert {"ψ0", "low-pass"} <= set(trimesh.load(tmp_path / "w.glb").geometry)


def test_eigenfunctions_and_paths_are_the_ones_named(ball):
    op, scattering = ball.laplacian(), ms.Scattering(ms.Wavelets(n_scales=3), readout="vertex")
    spectrum, outputs = op.spectrum(6), scattering(op, ball.vertices)
    [panel] = ms.viz.plot_eigenfunctions(ball, spectrum, indices=[4], show=False).panels
    assert panel.title.startswith("mode 4, λ = 5.9")
    np.testing.assert_array_equal(panel.values, spectrum.vectors[:, 4])
    [panel] = ms.viz.plot_paths(
        ball, scattering, outputs, names=["psi0.psi2"], channel=1, show=False
    ).panels
    np.testing.assert_array_equal(panel.values, outputs[5, :, 1])


def test_the_spectral_banks_response_has_unit_energy(ball, tmp_path):
    figure = ms.viz.plot_response(
        ms.Wavelets(kind="spectral"), ball.laplacian(), tmp_path / "r.png"
    )
    *filters, energy = figure.axes[0].lines
    assert [line.get_ydata().max() > 0.4 for line in filters] == [True] * 9
    np.testing.assert_allclose(energy.get_ydata(), 1)
    assert matplotlib.image.imread(tmp_path / "r.png").std() > 0


def test_names_stay_text_in_every_format(ball, rendering, tmp_path):
    signal = ball.vertices[:, 2]
    gallery = ms.viz.plot_signal(ball, signal, tmp_path / "s.VTP", titles=HOSTILE)
    data = pyvista.XMLPolyDataReader(tmp_path / "s.VTP").read()
    np.testing.assert_array_equal(data[HOSTILE], signal)
    np.testing.assert_array_equal(data.points, ball.vertices)
    for name in ("s.svg", "s.html", "s.gltf"):
        gallery.save(tmp_path / name)
    assert "<b>" not in (tmp_path / "s.svg").read_text(encoding="utf-8")
    assert list(trimesh.load(tmp_path / "s.gltf").geometry) == [HOSTILE]
    page = (tmp_path / "s.html").read_text(encoding="utf-8")
    assert "</script><b>" not in page
    scene = zipfile.ZipFile(io.BytesIO(base64.b64decode(re.search(r'base64Str = "(.*)"', page)[1])))
    assert b"</script><b>" in scene.read("index.json")


def test_a_notebook_gets_an_image_and_a_script_never_blocks(ball, rendering, monkeypatch):
    monkeypatch.setattr(opengl, "has_screen", lambda: False)
    with pytest.warns(UserWarning, match="no screen"):
        ms.viz.plot_signal(ball, ball.vertices)
    monkeypatch.setattr(opengl, "has_screen", lambda: pytest.fail("looked for a window"))
    shell = types.SimpleNamespace(kernel=object())
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "IPython", types.SimpleNamespace(get_ipython=lambda: shell))
        gallery = ms.viz.plot_signal(ball, ball.vertices, size=100)
    assert gallery._repr_png_().startswith(b"\x89PNG")


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the address space")
def test_a_render_with_too_little_address_space_is_refused(ball, rendering, monkeypatch):
    gallery = ms.viz.plot_signal(ball, ball.vertices, show=False)
    limit = psutil.Process().memory_info().vms + 300_000_000
    monkeypatch.setattr(psutil.Process, "rlimit", lambda *_: (limit, limit))
    with pytest.raises(ms.InputError, match="address space"):
        gallery.figure()


def test_the_interactive_grid_keeps_a_scale_per_panel(ball, rendering):
    gallery = ms.viz.plot_signal(ball, ball.vertices * [1, 2, 3], titles=["same"] * 3, show=False)
    plotter = gallery.plotter(off_screen=True)
    limits = [renderer.actors["panel"].mapper.scalar_range for renderer in plotter.renderers]
    plotter.close()
    np.testing.assert_allclose(limits, [(-1, 1), (-2, 2), (-3, 3)])


@pytest.mark.skipif(sys.platform != "linux", reason="hides Linux's OpenGL drivers")
def test_without_opengl_the_data_is_written_and_the_package_named(tmp_path):
    script = """
import manifold_scatter as ms
ball = ms.datasets.icosphere(1)
gallery = ms.viz.plot_signal(ball, ball.vertices[:, 0], "s.glb")
gallery.save("s.html")
gallery.save("s.png")
"""
    hidden = {
        "VTK_DEFAULT_OPENGL_WINDOW": "vtkEGLRenderWindow",
        "__EGL_VENDOR_LIBRARY_FILENAMES": str(tmp_path / "none.json"),
        "DISPLAY": "",
    }
    for name in ("s.png", "s.vtp"):
        (tmp_path / name).write_text("old")
    result = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env=os.environ | hidden,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert re.search(r"NoOpenGLError.*libegl1.*s-2\.vtp", result.stderr)
    assert pyvista.read(tmp_path / "s-2.vtp")["signal"].shape == (42,)
    assert (tmp_path / "s.png").read_text() == (tmp_path / "s.vtp").read_text() == "old"
    assert (tmp_path / "s.html").stat().st_size > (tmp_path / "s.glb").stat().st_size > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"signal": np.zeros(5)}, r"\(642,\)"),
        ({"signal": "depth"}, "no signal"),
        ({"path": "s.docx"}, "must end in"),
        ({"view": "north"}, "view must be"),
        ({"cmap": "plaid"}, "cmap"),
        ({"titles": ["a", "b"]}, "titles"),
        ({"signal": np.zeros((642, 401))}, "panels"),
    ],
)
def test_bad_arguments_are_named(ball, options, message):
    with pytest.raises(ms.InputError, match=message):
        ms.viz.plot_signal(ball, **{"signal": np.zeros(642), "show": False} | options)
