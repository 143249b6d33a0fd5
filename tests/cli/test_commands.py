import json
import subprocess
import sys

import healpy
import matplotlib.image
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import pyvista
import scipy.linalg
import trimesh

import manifold_scatter as ms
from manifold_scatter import memory
from manifold_scatter.cli import main
from manifold_scatter.io.results import load_coefficients, load_spectrum
from manifold_scatter.viz import opengl


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder of small files, and returns its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    ball = ms.datasets.icosphere(2)
    vertices = "".join(f"v {x} {y} {z}\n" for x, y, z in ball.vertices)
    faces = "".join(f"f {a} {b} {c}\n" for a, b, c in ball.faces + 1)
    files = {
        "ball.obj": vertices + faces,
        "untidy.obj": vertices + "v 9 9 9\n" + faces + faces.splitlines(True)[0],
        "empty.obj": "",
        "nan.obj": "v nan 0 0\n" + vertices + faces,
        "range.obj": vertices + faces + "f 1 2 999\n",
        "ball.xyz": vertices.replace("v ", ""),
        "edges.csv": "from,to\nAna,Bo\nBo,Cy\nCy,Ana\nCy,=Di\n",
        "short.csv": "1\n2\n3\n",
    }
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    np.savetxt("z.csv", ball.vertices[:, 2])
    np.save("north.npy", np.where(ball.vertices[:, 2] > -0.1, 1, np.nan))

    def run(command):
        try:
            status = main(command.split())
        except SystemExit as exit:
            status = exit.code
        return status, *capsys.readouterr()

    return run


def heat_bands(generator, signal, times):
    levels = [scipy.linalg.expm(-time * generator) @ signal for time in (0, *times)]
    return np.array([*-np.diff(levels, axis=0), levels[-1]])


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "manifold_scatter", "wavelets", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--signal" in result.stdout
    assert "numpy" not in result.stderr


def test_info_lists_each_repair_once(run):
    status, output, errors = run("info untidy.obj --json")
    facts = json.loads(output)
    assert (status, errors, facts["vertices"], facts["genus"]) == (0, "", 163, 0)
    assert len(facts["repairs"]) == 2
    assert all(repair in run("info untidy.obj")[1] for repair in facts["repairs"])


def test_spectrum_of_the_sphere_in_every_form(run):
    assert run("spectrum ball.obj -k 9 -o new/s.npz -o s.csv -o s.vtp")[0] == 0
    values = load_spectrum("new/s.npz", ms.load_mesh("ball.obj")).values
    np.testing.assert_allclose(values, [0] + [2] * 3 + [6] * 5, rtol=0.03, atol=1e-10)
    np.testing.assert_allclose(pd.read_csv("s.csv")["eigenvalue"], values, atol=1e-14)
    assert len(pyvista.read("s.vtp").point_data) == 9
    printed = run("spectrum ball.obj -k 9")[1].split()
    np.testing.assert_allclose(np.array(printed, float), values, atol=1e-8)


def test_spectrum_of_a_graph_and_of_a_cloud(run):
    expected = nx.normalized_laplacian_spectrum(nx.lollipop_graph(3, 1))
    np.testing.assert_allclose(
        np.array(run("spectrum edges.csv")[1].split(), float), expected, atol=1e-9
    )
    assert float(run("spectrum ball.xyz -k 2")[1].split()[1]) == pytest.approx(2, rel=0.1)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-6), ("float32", 1e-4)])
def test_wavelets_of_a_signal_agree_with_the_matrix_exponential(run, dtype, tolerance):
    command = f"wavelets ball.obj --signal z.csv --times 0.01,0.1 0.5 --dtype {dtype}"
    assert run(f"{command} -o w.npz -o w.npy -o w.csv")[0] == 0
    mesh = ms.load_mesh("ball.obj")
    op = mesh.laplacian()
    expected = heat_bands(
        op.stiffness.toarray() / op.mass[:, None], mesh.vertices[:, 2:], [0.01, 0.1, 0.5]
    )
    bands = load_coefficients("w.npz", mesh)["bands"]
    assert bands.dtype == dtype
    np.testing.assert_allclose(bands, expected, atol=tolerance)
    np.testing.assert_array_equal(np.load("w.npy"), bands)
    np.testing.assert_allclose(pd.read_csv("w.csv")["psi1/z"], bands[1, :, 0], atol=1e-14)


def test_kind_truncation_and_mask_take_effect(run):
    mesh = ms.load_mesh("ball.obj")
    op, z = mesh.laplacian(), mesh.vertices[:, 2:]
    run("wavelets ball.obj --signal z.csv --kind spectral --n-scales 3 -o w.npy")
    bands = np.load("w.npy")
    assert len(bands) == 4
    assert op.inner(bands, bands).sum() == pytest.approx(op.inner(z, z)[0], rel=1e-5)
    run("wavelets ball.obj --source 5 --truncate 1 -o w.npy")
    np.testing.assert_allclose(np.load("w.npy")[-1], 1 / op.mass.sum())
    run("wavelets ball.obj --signal north.npy --mask north.npy -o w.npy")
    assert np.isnan(np.load("w.npy")[:, z < -0.1]).all()
    np.testing.assert_allclose(np.load("w.npy")[-1, z > 0.2], 1, rtol=1e-5)


def test_a_graphs_wavelets_follow_the_walk_from_a_named_node(run):
    assert run("wavelets edges.csv --source Bo --times 1 -o w.csv")[0] == 0
    table = pd.read_csv("w.csv", index_col="node")
    assert table["phi/source"].to_dict() == {"Ana": 0.25, "Bo": 0.5, "Cy": 0.25, "'=Di": 0}


def test_a_healpix_file_brings_its_own_map(run):
    z = healpy.pix2vec(4, np.arange(192), nest=True)[2]
    healpy.write_map("map.fits", z, nest=True, dtype=np.float64)
    assert run("wavelets map.fits --times 0.5 -o w.npy -o w.vtp")[0] == 0
    np.testing.assert_allclose(np.load("w.npy")[-1, :, 0], np.exp(-1) * z, atol=1e-5)


def test_a_mollweide_picture_has_north_at_the_top(run):
    healpy.write_map("map.fits", healpy.pix2vec(4, np.arange(192))[2], dtype=np.float64)
    assert run("wavelets map.fits --n-scales 1 -o w.png")[0] == 0
    image = matplotlib.image.imread("w.png")
    redness = (image[..., 0] - image[..., 2]).mean(axis=1)
    assert redness.argmax() < redness.argmin()


@pytest.mark.cuda
@pytest.mark.parametrize("name", ["ball.obj", "edges.csv"])
def test_a_device_gives_the_same_files(run, name):
    for device in ("cpu", "cuda"):
        assert run(f"wavelets {name} --device {device} -o w-{device}.npz")[0] == 0
        assert run(f"spectrum {name} -k 4 --device {device} -o s-{device}.npz -o s.vtp")[0] == 0
    for prefix, key in (("w", "bands"), ("s", "values")):
        with np.load(f"{prefix}-cpu.npz") as host, np.load(f"{prefix}-cuda.npz") as device:
            np.testing.assert_allclose(device[key], host[key], atol=1e-5)


def test_repairs_are_one_line_each(run):
    status, _, errors = run("wavelets untidy.obj -o w.npz")
    assert status == 0
    assert [line[:6] for line in errors.splitlines()] == ["note: "] * 2


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("wavelets none.obj", "no such file"),
        ("wavelets empty.obj", "empty"),
        ("wavelets nan.obj", "finite"),
        ("wavelets range.obj", "999"),
        ("wavelets untidy.obj --signal short.csv", "3 rows"),
        ("wavelets ball.obj --signal north.npy", "--mask"),
        ("wavelets ball.obj --times 2,1", "increasing"),
        ("wavelets ball.obj --times soon", "numbers"),
        ("wavelets edges.csv --times 0.5", "whole"),
        ("wavelets ball.obj --source 162", "0 to 161"),
        ("wavelets untidy.obj --source 162", "unused"),
        ("wavelets edges.csv --source Zed", "no node"),
        ("wavelets edges.csv --boundary dirichlet", "does not apply"),
        ("wavelets ball.obj --laplacian fancy", "fancy"),
        ("wavelets ball.obj --view mollweide", "HEALPix"),
        ("spectrum ball.obj -k 0", "positive"),
        ("spectrum untidy.obj -k 163", "1 to 162"),
        # These name a missing input, so they show that the check comes before any work.
        ("spectrum none.obj -o out.docx", "must end in"),
        ("spectrum none.obj -o z.csv/out.npz", "not a folder"),
        ("wavelets none.csv -o none.csv", "replace an input"),
        ("wavelets none.obj --view north", "--view"),
    ],
)
def test_an_error_is_one_line_and_leaves_the_output_alone(run, tmp_path, command, cause):
    (tmp_path / "old.npz").write_text("old")
    before = set(tmp_path.iterdir())
    status, output, errors = run(f"{command} -o old.npz")
    assert status in (1, 2)
    assert (output, errors.count("\n")) == ("", 1)
    assert cause in errors
    assert (tmp_path / "old.npz").read_text() == "old"
    assert set(tmp_path.iterdir()) == before


def test_a_job_too_large_for_memory_is_refused(run, monkeypatch):
    trimesh.creation.icosphere(6).export("large.ply")
    monkeypatch.setattr(memory, "available_memory", lambda: 200e6)
    status, _, errors = run("spectrum large.ply -k 2000 -o s.npz")
    assert (status, errors.count("\n")) == (1, 1)
    assert "not enough memory" in errors


def test_without_a_screen_nothing_waits_for_a_window(run, monkeypatch):
    monkeypatch.setattr(opengl, "has_screen", lambda: False)
    assert "no screen" in run("wavelets ball.obj")[2]
    assert "no screen" in run("demo --show")[2]


@pytest.mark.parametrize("renders", [True, pytest.param(False, marks=pytest.mark.cuda)])
def test_the_demo_goes_from_a_file_to_features_and_pictures(run, tmp_path, monkeypatch, renders):
    if renders and not opengl.has_opengl():
        pytest.skip("no OpenGL")
    monkeypatch.setattr(opengl, "has_opengl", lambda: renders)
    status, _, errors = run(f"demo --resolution 10 --device {'cpu' if renders else 'cuda'}")
    folder = tmp_path / "output"
    mesh = ms.load_mesh(folder / "knot.ply")
    assert status == 0
    assert load_spectrum(folder / "spectrum.npz", mesh).vectors.shape == (700, 100)
    expected = ms.Scattering()(mesh.laplacian(), mesh.signals["height"])
    np.testing.assert_allclose(
        pd.read_csv(folder / "features.csv")["value"], expected.ravel(), rtol=1e-4, atol=1e-12
    )
    if renders:
        image = matplotlib.image.imread(folder / "wavelets.png")
        assert (image[..., 0] - image[..., 2] > 0.25).mean() > 0.02
    else:
        assert len(pyvista.read(folder / "wavelets.vtp").point_data) == 9
        assert opengl.REMEDY in errors
