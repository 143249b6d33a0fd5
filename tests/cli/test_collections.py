import json
import os
import shlex
import socket
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from shape_files import AXES, blob, write, write_classes

import manifold_scatter as ms
from manifold_scatter.cli import main
from manifold_scatter.learn import workers


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command beside the folder `shapes`, which has three classes of four."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MANIFOLD_SCATTER_CACHE", str(tmp_path / "cache"))
    write_classes(Path("shapes"))
    return lambda command: (main(shlex.split(command)), *capsys.readouterr())


def read(path):
    return pd.read_csv(path, index_col="file", dtype=str).apply(exact_numbers)


def exact_numbers(column):
    return column.map(float) if "/" in column.name else column


def test_all_formats_hold_the_table_and_a_bad_file_loses_nothing(run):
    Path("shapes/ball/a bad one.off").write_text("OFF\n3 1 0\n0 0 0\n")
    Path("shapes/ball/._s0.off").write_text("a file system's litter")
    Path("shapes/notes.txt").write_text("not a shape")
    status, out, errors = run("features shapes -o t.csv -o t.npz -o t.parquet --order 1 -j 2")
    assert (status, errors.count("error:")) == (1, 1)
    assert "a bad one.off" in errors
    assert "12 files, 0 from the cache; 1 more failed" in out
    table, stored = read("t.csv"), np.load("t.npz")
    features = ms.ScatteringFeatures(order=1)
    assert_allclose(table, features.fit_transform(list(table.index)), rtol=1e-8)
    assert list(table) == list(features.get_feature_names_out()) == list(stored["columns"])
    assert list(stored["files"]) == list(table.index)
    assert_array_equal(stored["features"], table)
    assert pd.read_parquet("t.parquet").set_index("file").equals(table)
    assert "12 from the cache" in run("features shapes -o again.csv --order 1")[1]
    assert Path("again.csv").read_bytes() == Path("t.csv").read_bytes()


def test_names_stay_text_and_tables_of_points_are_not_overwritten(run):
    for name in ("=1+1.off", "@a,b.off", os.fsdecode(b"caf\xe9.off")):
        Path("shapes/rod/s0.off").replace(name)
        write(Path("shapes/rod/s0.off"), blob("rod", 0))
        assert run(f"features {shlex.quote(name)} -o t.csv --order 0")[0] == 0
        assert read("t.csv").index[0] in ("'=1+1.off", "'@a,b.off", "caf\\xe9.off")
    Path("clouds").mkdir()
    np.savetxt("clouds/a.csv", blob("rod", 0, 2).vertices, delimiter=",")
    assert "replace an input" in run("features clouds -o clouds/a.csv")[2]
    for _ in range(2):
        assert run("features clouds -o clouds/t.csv --order 0")[::2] == (0, "")


def test_graph_files_make_a_table_too(run):
    Path("graphs").mkdir()
    for n in (3, 4, 5):
        edges = "".join(f"n{i},n{(i + 1) % n}\n" for i in range(n))
        Path(f"graphs/ring{n}.csv").write_text(f"source,target\n{edges}")
    assert run("features graphs -o t.csv --signals clustering,degree")[0] == 0
    assert_allclose(read("t.csv")[["x/clustering/q1", "x/degree/q2"]], [[1, 4], [0, 4], [0, 4]])


def test_classify_saves_what_predict_applies(run):
    write(Path("shapes/rod/deep/er/extra.stl"), blob("rod", 50))
    Path("shapes/disc").rename("shapes/=disc")
    status, out, _ = run(
        "classify shapes --runs 2 -j 1 --json r.json --save m.npz --confusion c.csv "
        "--predictions p.csv"
    )
    assert status == 0
    assert "100.0%" in out
    row = json.loads(Path("r.json").read_text())["rows"][0]
    assert list(row) == ["dataset", "method", "metric", "mean", "std", "runs"]
    assert list(row.values()) == ["shapes", "scattering", "accuracy", 1, 0, 2]
    assert_array_equal(pd.read_csv("c.csv", index_col=0), np.diag([4, 4, 5]))
    assert (read("p.csv")["label"] == read("p.csv")["run 2"]).all()
    for kind in AXES:
        write(Path(f"new/{kind}.ply"), blob(kind, 77))
    status, out, errors = run("predict m.npz new absent.obj -o labels.csv -j 1")
    assert (status, out.splitlines()[2]) == (1, "new/rod.ply\trod")
    assert "absent.obj" in errors
    assert list(read("labels.csv")["label"]) == ["ball", "'=disc", "rod"]


def test_labels_and_groups_from_tables_and_patterns(run):
    rows = [f"{kind}/s{i};{kind[0]};P{i}\n" for kind in AXES for i in range(4)]
    Path("shapes/labels.csv").write_text("File;Kind;Subject\n" + "".join(rows[1:]))
    Path("groups.csv").write_text("".join(f"{row.split(';')[0]},{row[-3:]}" for row in rows))
    quick = "classify shapes --order 0 --runs 1 -j 1"
    table = "--labels shapes/labels.csv"
    _, out, notes = run(f"{quick} {table} --label-column kind --groups subject --confusion c.png")
    assert "11 files, 0 from the cache; 3 classes; 4 groups" in out
    assert "left out 1 file without a label" in notes
    assert Path("c.png").read_bytes().startswith(b"\x89PNG")
    assert "4 groups" in run(f"{quick} --groups groups.csv")[1]
    assert "4 groups" in run(rf"{quick} --group-pattern 's(\d)\.'")[1]
    for options, cause in [
        (table, "--label-column"),
        ("--group-pattern s0", "s1.off has no group"),
        ("--group-pattern '('", "regular expression"),
        (f"{table} --label-column 2 --predictions shapes/labels.csv", "replace an input"),
        ("--signals height", "no signal 'height'"),
        ("--folds 2", "three or more"),
    ]:
        status, _, errors = run(f"{quick} {options}")
        assert (status, errors.count("\n")) == (1, 1)
        assert cause in errors
    assert "no file has a label" in run("classify shapes/rod")[2]


def test_a_column_called_group_may_be_the_label(run):
    rows = [f"{kind}/s{i},{kind},P{i}\n" for kind in AXES for i in range(4)]
    Path("t.csv").write_text("file,group,subject\n" + "".join(rows))
    quick = "classify shapes --order 0 --runs 1 -j 1 --labels t.csv"
    out = run(f"{quick} --groups subject --confusion c.csv")[1]
    assert "labels from column 'group', groups from column 'subject'" in out
    assert list(pd.read_csv("c.csv", index_col=0)) == list(AXES)
    assert "not clear which column holds the labels" in run(quick)[2]
    assert "4 classes; 3 groups" in run(f"{quick} --groups group")[1]


def test_splits_and_unlabelled_folders_are_not_classes(run):
    for place, file in enumerate(sorted(Path("shapes").glob("*/*"))):
        os.renames(file, Path("set", ("Train", "test")[place % 2], *file.parts[1:]))
    write(Path("set/unlabelled/ball/a.off"), blob("rod", 0))
    _, out, notes = run("classify set --order 0 --runs 1 -j 1 --confusion c.csv")
    assert "12 files" in out
    assert "Train, test: pooled" in notes
    assert list(pd.read_csv("c.csv", index_col=0)) == list(AXES)


def test_predict_reads_files_as_classify_did(run):
    run("classify shapes --order 0 --runs 1 -j 1 --as cloud --save m.npz")
    stored = sorted(Path("cache").rglob("*.npz"))
    assert run("predict m.npz shapes -j 1")[0] == 0
    assert sorted(Path("cache").rglob("*.npz")) == stored
    files = sorted(Path("shapes/rod").iterdir())
    for reading, kind in [(None, "cloud"), ({"kind": "mesh"}, "mesh")]:
        expected = ms.ScatteringFeatures(order=0, reading={"kind": kind}).fit_transform(files)
        loaded = ms.learn.ShapeClassifier.load("m.npz", reading=reading)
        assert_allclose(loaded.features_.transform(files), expected)


@pytest.mark.skipif(sys.platform == "win32", reason="kills a process by signal")
def test_a_cluster_that_loses_a_worker_gives_the_local_table(run, tmp_path):
    distributed = pytest.importorskip("distributed")
    write_classes(Path("shapes"), 10)
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    # Without this, the scheduler's HTTP server would take the fixed port 8787.
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, scheduler_kwargs=scheduler, **loopback
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        pids, finished, killed = client.run(os.getpid), threading.Event(), []
        sockets = [s for p in (None, *pids.values()) for s in psutil.Process(p).net_connections()]
        assert {s.laddr.ip for s in sockets if s.status == "LISTEN"} == {"127.0.0.1"}

        def kill_a_busy_worker():
            while not (killed or finished.is_set()):
                busy = [address for address, tasks in client.processing().items() if tasks]
                if busy and any(tmp_path.glob("cache/features/*/*.npz")):
                    killed.append(pids[busy[0]])
                    os.kill(killed[0], 9)
                time.sleep(0.005)

        killer = threading.Thread(target=kill_a_busy_worker)
        killer.start()
        try:
            status = run(f"features shapes -o far.csv --scheduler {cluster.scheduler_address}")[0]
        finally:
            finished.set()
            killer.join()
    assert killed
    assert status == run("features shapes -o near.csv --no-cache -j 1")[0] == 0
    assert list(read("far.csv").index) == list(read("near.csv").index)
    assert_allclose(read("far.csv"), read("near.csv"), rtol=1e-8)


def test_an_absent_scheduler_is_one_line(run, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(workers, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as ours:  # holds a port on which nothing listens
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        status, _, errors = run(f"features shapes -o t.csv --scheduler {address}")
    assert (status, errors.count("\n")) == (1, 1)
    assert "cannot reach the scheduler" in errors
    assert not Path("t.csv").exists()
