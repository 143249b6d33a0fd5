import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

from manifold_scatter.learn import Study

SCRIPT = Path(__file__).parents[2] / "graphs" / "graph_classification.py"


def study():
    return Study("A study.", datasets=["one", "two"], methods=["svm"], runs=2, aliases={"2": "two"})


def test_table_json_and_cache(tmp_path, capsys):
    calls = []

    def main(run):
        for name in run.args.datasets:
            scores = run.cached(name, [1], lambda: calls.append(1) or np.array([0.5, 1.0]))
            run.report(name, "SVM", scores, published=0.7)
        run.skip("three", "svm")

    arguments = ["--datasets", "ONE,2", "--cache", f"{tmp_path}", "--json", f"{tmp_path}/out.json"]
    study().run(main, arguments)
    study().run(main, arguments)
    assert len(calls) == 2
    row = {"method": "svm", "metric": "accuracy", "mean": 0.75, "std": 0.25, "runs": 2}
    rows = [{"dataset": name} | row for name in ("one", "two")]
    assert json.loads((tmp_path / "out.json").read_text()) == {"rows": rows}
    table = capsys.readouterr().out
    assert all(text in table for text in ("75.00 ± 25.00", "70.00", "not run"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--datasets five", "one, two"),
        ("--runs 0", "--runs"),
        ("--data nowhere", "nowhere"),
        ("--device tpu", "device"),
        ("--colour", "--colour"),
    ],
)
def test_errors_take_one_line(arguments, cause):
    with pytest.raises(SystemExit, match=f"^error: .*{cause}.*$"):
        study().run(print, arguments.split())


def run_script(monkeypatch, tmp_path, *arguments):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MANIFOLD_SCATTER_CACHE", str(tmp_path))
    monkeypatch.setattr(sys, "argv", ["study", "--json", "out.json", *arguments])
    runpy.run_path(str(SCRIPT), run_name="__main__")
    return json.loads((tmp_path / "out.json").read_text())["rows"]


def test_without_data_graphs_are_generated_and_labelled_so(monkeypatch, tmp_path):
    monkeypatch.delenv("MANIFOLD_SCATTER_DATA", raising=False)
    rows = run_script(monkeypatch, tmp_path, "--methods", "best", "training-size")
    assert {row["dataset"] for row in rows} == {"synthetic"}
    assert rows[0]["mean"] > 0.8  # chance is a third
    assert (tmp_path / "output" / "training_size.png").stat().st_size > 0


@pytest.mark.usefixtures("data_dir")
def test_gs_svm_reproduces_mutag(monkeypatch, tmp_path):
    (row,) = run_script(monkeypatch, tmp_path, "--datasets", "MUTAG", "--methods", "gs-svm")
    assert row["mean"] == pytest.approx(0.8357, abs=row["std"] / np.sqrt(row["runs"]))
