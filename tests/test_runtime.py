"""Behaviour of the package as a whole."""

import os
import subprocess
import sys

import pytest
import torch

import manifold_scatter as ms
from manifold_scatter import jit
from manifold_scatter.io.atomic import atomic_path


def run(code, **variables):
    environment = {**os.environ, **variables}
    return subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).strip()


def test_the_numerical_core_needs_no_vtk_and_keeps_torchs_thread_count():
    code = """
import sys, torch, manifold_scatter as ms
torch.set_num_threads(2)
mesh = ms.datasets.icosphere(1)
ms.Scattering()(mesh.laplacian(), mesh.vertices)
print(torch.get_num_threads(), "vtkmodules" in sys.modules)
"""
    assert run(code, NUMBA_NUM_THREADS="3") == "2 False"


def test_every_public_name_resolves():
    for name in ms.__all__:
        value = getattr(ms, name)
        for inner in getattr(value, "__all__", []):
            assert getattr(value, inner) is not None


def test_a_failed_write_leaves_the_old_file(tmp_path):
    target = tmp_path / "out.txt"
    target.write_text("old")

    def fail_halfway():
        with atomic_path(target) as scratch:
            scratch.write_text("half")
            raise OSError(28, "No space left on device")

    with pytest.raises(ms.InputError, match="No space left"):
        fail_halfway()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_crowded_machine_gives_the_same_result_and_keeps_the_thread_count(monkeypatch):
    mesh, threads = ms.datasets.demo_shape(), torch.get_num_threads()
    monkeypatch.setattr(jit, "_is_crowded", lambda: False)
    expected = mesh.laplacian().spectrum(8).values
    monkeypatch.setattr(jit, "_is_crowded", lambda: True)
    assert mesh.laplacian().spectrum(8).values == pytest.approx(expected, rel=1e-10)
    assert torch.get_num_threads() == threads
