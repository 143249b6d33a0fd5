"""Seconds from typing a command to its end, and the speed of the typed readers."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Table, data_folder, median_time

import manifold_scatter as ms
from manifold_scatter.graphs import load_graph


def time_commands(folder):
    commands = [("--help", 0.3), ("demo", None)]
    if data := data_folder():
        commands += [
            ("info {meshes}/spot.obj", None),
            ("spectrum {meshes}/spot.obj -k 200 -o out.npz", None),
            ("wavelets {meshes}/spot.obj -o out.png", 10),
            ("wavelets {meshes}/koala.obj -o out.png", None),
        ]
    table = Table("Command", "Seconds", "Target")
    for command, target in commands:
        words = [word.format(meshes=data and data.resolve() / "meshes") for word in command.split()]

        def job(words=words):
            line = [sys.executable, "-m", "manifold_scatter", *words]
            subprocess.run(line, cwd=folder, check=True, capture_output=True)

        # With three runs, the median leaves out a first one that compiles.
        seconds, _ = median_time(job, repeats=3, budget=float("inf"))
        table.row(f"`{command.replace('{meshes}/', '')}`", seconds, target or "")


def time_readers(folder):
    import networkx as nx

    rng, path = np.random.default_rng(0), folder / "table.txt"
    table = Table("File", "Rows", "Seconds", "Peer", "Its seconds")
    for rows in (100_000, 1_000_000):
        pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abc")).to_csv(path, index=False)
        ours, _ = median_time(lambda: ms.load_signal(path), repeats=3, budget=2)
        peer, _ = median_time(lambda: pd.read_csv(path), 3, 2)
        table.row("three signals", f"{rows:,}", ours, "pandas.read_csv", peer)

        nodes = rows // 5
        sources = np.arange(rows) % nodes
        targets = (sources + 1 + 977 * (np.arange(rows) // nodes)) % nodes
        edges = rng.permutation(np.column_stack([sources, targets]))
        path.write_text("".join(f"n{a} n{b} {1 + a % 7 / 4}\n" for a, b in edges.tolist()))
        ours, _ = median_time(lambda: load_graph(path), repeats=3, budget=2)
        peer, _ = median_time(
            lambda: nx.to_scipy_sparse_array(nx.read_weighted_edgelist(path)), 3, 2
        )
        table.row("named, weighted edges", f"{rows:,}", ours, "NetworkX", peer)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or ("commands", "readers"):
            {"commands": time_commands, "readers": time_readers}[part](Path(scratch))
