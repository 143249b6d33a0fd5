"""SHOT, the published FAUST features, and how `features` scales with workers and with files.

FAUST is used if the data folder holds it as a flat folder, and synthetic figures otherwise.
"""

import argparse
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import scipy.sparse
import trimesh
from harness import Table, data_folder, median_time
from joblib import Parallel, delayed
from scipy.sparse.linalg import eigsh

import manifold_scatter as ms

TESTS = str(Path(__file__).parents[1] / "tests")
sys.path.append(TESTS)
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [TESTS, os.environ.get("PYTHONPATH")]))
from shot_reference import reference_shot, vertex_normals  # noqa: E402

WORKERS = 2


def write_figures(folder, count, spacing):
    folder.mkdir()
    for index in range(count):
        figure = ms.datasets.posed_figure(index // 100, index % 100, spacing=spacing)
        trimesh.Trimesh(figure.vertices, figure.faces, process=False).export(
            folder / f"{index}.ply"
        )
    return sorted(folder.iterdir())


def bodies(scratch):
    files = sorted((data_folder() or scratch).glob("faust/tr_reg_*.ply"))
    return (
        files or sorted(scratch.glob("figures/*")) or write_figures(scratch / "figures", 100, 0.02)
    )


def shot(scratch, args):
    table = Table(
        "mesh", "vertices", "radius", "ours, s", "NumPy, s", "ratio", "largest difference"
    )
    body, coarse = ms.load_mesh(bodies(scratch)[1]), ms.datasets.posed_figure(spacing=0.04)
    fine = ms.datasets.posed_figure(spacing=0.008)
    for name, mesh, radius in [
        ("figure", coarse, 0.1),
        ("body", body, 0.1),
        ("figure", fine, 0.04),
    ]:
        # On a grid, ties and symmetric neighbourhoods would leave the frames to rounding.
        noise = 1e-4 * np.random.default_rng(0).normal(size=mesh.vertices.shape)
        mesh = ms.Mesh(mesh.vertices + noise, mesh.faces)
        reach = radius * mesh.laplacian().time_unit ** 0.5
        ms.descriptors.shot(coarse)
        ours, found = median_time(lambda m=mesh, r=radius: ms.descriptors.shot(m, radius=r))
        theirs, expected = median_time(
            lambda m=mesh, r=reach: reference_shot(
                m.vertices, vertex_normals(m.vertices, m.faces), r
            ),
            repeats=3,
            budget=3,
        )
        difference = float(abs(found - expected).max())
        table.row(name, mesh.n_points, radius, ours, theirs, theirs / ours, difference)


def peer_features(path):
    """The published features by trimesh, eigsh and NumPy, with the products in float32."""
    mesh = trimesh.load(path, process=False)
    vertices, faces, n = np.asarray(mesh.vertices), np.asarray(mesh.faces), len(mesh.vertices)
    ends = np.roll(faces, -1, axis=1).ravel(), np.roll(faces, 1, axis=1).ravel()
    weights = scipy.sparse.csc_array((0.5 / np.tan(mesh.face_angles).ravel(), ends), shape=(n, n))
    weights = weights + weights.T
    stiffness = scipy.sparse.diags_array(weights.sum(axis=1)) - weights
    mass = np.bincount(faces.ravel(), np.repeat(mesh.area_faces / 3, 3))
    values, vectors = eigsh(
        stiffness, 512, scipy.sparse.diags_array(mass), -1 / mesh.area, tol=1e-4
    )
    signal = reference_shot(vertices, vertex_normals(vertices, faces), 0.1 * mesh.area**0.5)
    heat = np.exp(-(2.0 ** np.arange(-11, 2))[:, None] * values.clip(0))
    gains, vectors, mass, signal = (
        array.astype(np.float32) for array in (np.sqrt(heat[:-1] - heat[1:]), vectors, mass, signal)
    )
    gains[gains < 1e-20] = 0  # denormal numbers are slow
    analysis = vectors.T * mass

    def bands(x, first):
        coefficients = analysis @ x
        return (abs(vectors @ (gain[:, None] * coefficients)) for gain in gains[first:])

    layer = list(bands(signal, 0))
    second = [mass @ band for j, parent in enumerate(layer[:-1]) for band in bands(parent, j + 1)]
    return np.concatenate([mass @ signal, *(mass @ band for band in layer), *second])


def published(scratch, args):
    table = Table("pipeline", "meshes run", "s for 100", "ratio", "relative difference")
    files = bodies(scratch)
    sample = files[: args.peer_meshes]
    with Parallel(WORKERS) as pool:
        pool(delayed(time.sleep)(0.5) for _ in range(WORKERS))  # its workers' start is not counted
        theirs, expected = median_time(lambda: pool(map(delayed(peer_features), sample)), 1)
    theirs *= len(files) / len(sample)
    table.row("eigsh and NumPy", len(sample), theirs, 1, "")
    features = ms.learn.shot_scattering(n_jobs=WORKERS)
    ours, found = median_time(lambda: features.fit_transform(files), 1)
    difference = np.linalg.norm(found[: len(sample)] - expected) / np.linalg.norm(expected)
    table.row("ours", len(files), ours, theirs / ours, float(difference))


def run_command(files, scratch, jobs, output="table.npz", watch=False):
    """Seconds of the whole command on one thread a process, and the peak memory of them all."""
    command = [sys.executable, "-m", "manifold_scatter", "features", *files, "--no-cache"]
    threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [*command, "--jobs", str(jobs), "-o", scratch / output], env=os.environ | threads, **quiet
    )
    while watch and process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children(True)]))
        time.sleep(0.02)
    if process.wait():
        raise RuntimeError("the command failed")
    return time.perf_counter() - start, peak / 1e9


def workers(scratch, args):
    import threadpoolctl
    import torch

    table = Table("100 meshes, default features", "one worker, s", "two, s", "ratio")
    files = bodies(scratch)
    one, two = (run_command(files, scratch, jobs)[0] for jobs in (1, WORKERS))
    table.row("the whole command", one, two, one / two)
    torch.set_num_threads(1)
    seconds = []
    with threadpoolctl.threadpool_limits(1):
        for jobs in (1, WORKERS):
            features = ms.ScatteringFeatures(n_jobs=jobs)
            features.fit_transform(files[:6])
            seconds.append(median_time(lambda f=features: f.transform(files), 1)[0])
    table.row("`transform`, once started", *seconds, seconds[0] / seconds[1])


def memory(scratch, args):
    table = Table("output", "GB for 100 files", "GB for 1,000")
    files = write_figures(scratch / "many", 1000, 0.04)
    for output in args.formats:
        peaks = (run_command(files[:n], scratch, WORKERS, f"t.{output}", True) for n in (100, 1000))
        table.row(output, *(peak for _, peak in peaks))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (shot, published, memory, workers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--peer-meshes", type=int, default=4, help="the peer's time is scaled up")
    parser.add_argument("--formats", nargs="+", default=["csv"], help="of the memory test")
    args = parser.parse_args()
    with TemporaryDirectory() as folder:
        for name in args.parts:
            parts[name](Path(folder), args)
