import json
import runpy
import sys
from pathlib import Path

import pytest

pytest.importorskip("healpy")

SCRIPT = Path(__file__).parents[2] / "datasets" / "spherical_mnist.py"


def test_without_data_the_study_runs_on_bundled_digits_and_says_so(tmp_path, monkeypatch, capsys):
    monkeypatch.delenv("MANIFOLD_SCATTER_DATA", raising=False)
    monkeypatch.setenv("MANIFOLD_SCATTER_CACHE", str(tmp_path))
    options = ["--datasets", "mnist-nr-nr,mnist-nr-r,mnist-published", "--runs", "1"]
    options += ["--methods", "scattering", "mesh-scattering"]
    monkeypatch.setattr(sys, "argv", [str(SCRIPT), *options, "--json", str(tmp_path / "rows.json")])
    runpy.run_path(str(SCRIPT), run_name="__main__")
    assert "not MNIST" in capsys.readouterr().err
    rows = json.loads((tmp_path / "rows.json").read_text())["rows"]
    scores = {row["dataset"]: row["mean"] for row in rows}
    assert list(scores) == ["digits-nr-nr", "digits-nr-r", "digits-published"]
    assert min(scores.values()) > 0.9
    assert scores["digits-nr-r"] == pytest.approx(scores["digits-nr-nr"], abs=0.02)
