"""Everything on a CUDA device, checked against the CPU and timed against its peers.

Inputs are generated. Times include set-up and transfers. A peer that is not installed (CuPy,
PyTorch Geometric) is reported as absent, and so is the sphere without healpy.
"""

import argparse
import importlib.util
import warnings
from functools import partial

import numpy as np
import scipy.sparse
import scipy.sparse.linalg
import torch
from harness import Table, data_folder, median_time
from mesh_inputs import lumpy_ball
from networks import Peer

import manifold_scatter as ms
from manifold_scatter import graphs

DEVICE = "cuda"
ACCURACY = 1e-6


def has(package):
    return importlib.util.find_spec(package) is not None


def timed(job, warm=True):
    def finished():
        result = job()
        torch.cuda.synchronize()
        return result

    if warm:
        finished()
    return median_time(finished, repeats=3, budget=5)


def symmetric_form(op):
    scale = scipy.sparse.diags_array(op.mass**-0.5)
    return scipy.sparse.csr_matrix(scale @ op.stiffness @ scale)


def by_eigsh(op, k):
    matrix = symmetric_form(op).tocsc()
    return np.sort(scipy.sparse.linalg.eigsh(matrix, k, sigma=-1 / op.time_unit, tol=ACCURACY)[0])


def by_cupy(op, k):
    """CuPy has no shift-invert, so it gets the spectrum reversed."""
    import cupyx.scipy.sparse.linalg

    top = op.spectral_bound
    matrix = cupyx.scipy.sparse.csr_matrix(top * scipy.sparse.eye(op.n_points) - symmetric_form(op))
    return np.sort(top - cupyx.scipy.sparse.linalg.eigsh(matrix, k, which="LA", tol=1e-6)[0].get())


def by_torch(op, k):
    matrix = symmetric_form(op).tocoo()
    tensor = torch.sparse_coo_tensor(
        np.vstack([matrix.row, matrix.col]), matrix.data, device=DEVICE
    )
    return torch.lobpcg(tensor.coalesce(), k, largest=False, niter=300)[0].cpu().numpy()


def eigenpairs(table, name, domain, k, peers, checked=True):
    """`domain()` builds the mesh or graph. float32 output is the setting for 1e-6."""
    seconds, spectrum = timed(
        lambda: domain().laplacian(device=DEVICE, dtype="float32").spectrum(k)
    )
    values, residual = spectrum.values.cpu().numpy(), float(spectrum.residuals.max())
    del spectrum
    note = f"residual {residual:.0e}"
    if checked:
        host_time, exact = median_time(lambda: domain().laplacian().spectrum(k).values, 1)
        error = abs(values - exact).max() / exact[-1]
        assert error < ACCURACY, f"{name}: eigenvalues are off by {error:.1e}"
        note = f"error {error:.0e}"
        table.row(name, seconds, "our CPU path", f"{host_time / seconds:.1f}x", note)
    else:
        table.row(name, seconds, "", "", note)
    for peer in peers:
        if peer is by_cupy and not has("cupy"):
            table.row(name, seconds, "cupy", "absent", "")
            continue
        peer_time, found = timed(partial(peer, domain().laplacian(), k), warm=False)
        off = f"peer's error {abs(found - values).max() / values[-1]:.0e}"
        table.row(name, seconds, peer.__name__[3:], f"{peer_time / seconds:.1f}x", off)


def meshes(table, size, sizes=(40_000, 200_000), peers=(by_cupy, by_torch), checked=True):
    for n in map(size, sizes):
        mesh = partial(ms.Mesh, *lumpy_ball(n, 3 if n > 50_000 else 0))
        eigenpairs(table, f"mesh of {n:,}", mesh, min(200, n // 40), peers, checked)


def random_graph(n, degree, rng):
    """A tree, so that it is connected, plus random edges."""
    tree = np.column_stack([np.arange(1, n), rng.integers(np.arange(1, n))])
    extra = rng.integers(n, size=(int(n * (degree / 2 - 1)), 2))
    return graphs.Graph.from_edges(np.vstack([tree, extra]), n_nodes=n)


def large_graph(table, size):
    graph = random_graph(size(1_000_000), 10, np.random.default_rng(0))
    k = min(64, graph.n_points // 100)
    eigenpairs(table, f"graph of {graph.n_points:,}", lambda: graph, k, [by_cupy])


def scattering(table, size):
    rng, transform = np.random.default_rng(0), ms.Scattering(ms.Wavelets(n_scales=5))
    body = ms.Mesh(*lumpy_ball(size(6890)))
    threads = graphs.Graph.batch([random_graph(430, 2.3, rng) for _ in range(size(2000, 2))])
    jobs = {
        "mesh, 352 channels": (body.laplacian, (body.n_points, size(352, 2))),
        "batch like REDDIT-BINARY": (threads.random_walk, (threads.n_points, 4)),
    }
    if has("healpy"):
        jobs["70,000 maps at nside 16"] = ms.Sphere(16).laplacian, (size(70_000, 2), 3072, 1)
    else:
        table.row("scattering, sphere", "", "", "healpy is absent", "")
    for name, (operator, shape) in jobs.items():
        x = rng.random(shape, np.float32)
        host_time, expected = timed(lambda o=operator, x=x: transform(o(), x))
        seconds, features = timed(lambda o=operator, x=x: transform(o(device=DEVICE), x))
        error = abs(features - expected).max() / expected.max()
        assert error < 1e-4, f"{name}: features are off by {error:.1e}"
        ratio = f"{host_time / seconds:.1f}x"
        table.row(f"scattering, {name}", seconds, "our CPU path", ratio, f"error {error:.0e}")


def step_time(model, inputs, labels, train, steps):
    model = model.to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), 0.01, fused=True)

    def run():
        for _ in range(steps):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(*inputs)[train], labels[train]).backward()
            optimizer.step()

    return timed(run)[0] / steps


def networks(table, size):
    for name, n_nodes in (("cora", 2708), ("pubmed", 19_717)):
        if data_folder() and size(n_nodes) == n_nodes:
            data = ms.datasets.load_nodes(name)
        else:
            data, name = ms.datasets.generate_communities(size(n_nodes)), f"generated like {name}"
        rows, sizes = graphs.normalize_rows(data.features), (data.n_features, data.n_classes)
        labels = torch.tensor(data.labels, device=DEVICE)
        train = torch.tensor(np.flatnonzero(data.splits[0].train), device=DEVICE)
        time_of = partial(step_time, labels=labels, train=train, steps=size(100, 1))
        for kind, model in (("gcn", graphs.GCN), ("gat", graphs.GAT)):
            seconds = time_of(model(*sizes), (data.graph, graphs.as_features(rows)))
            ratio = "absent"
            if has("torch_geometric"):
                x, edges = torch.tensor(rows.toarray()), data.graph.to_pyg().edge_index
                peer = Peer(kind, *sizes, drops_input=True, is_cached=kind == "gcn")
                ratio = f"{time_of(peer, (x.to(DEVICE), edges.to(DEVICE))) / seconds:.1f}x"
            table.row(f"{kind} step, {name}", seconds, "PyTorch Geometric", ratio, "")


PARTS = {
    "meshes": meshes,
    "700k": partial(meshes, sizes=[700_000], peers=[by_eigsh]),
    "5m": partial(meshes, sizes=[5_000_000], peers=[], checked=False),
    "graph": large_graph,
    "scattering": scattering,
    "networks": networks,
}


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--scale", type=float, default=1, help="shrink every input, for a trial")
    options = parser.parse_args(arguments)
    table = Table("Work", "Seconds", "Peer", "Ratio", "Check")
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        for part in options.parts:
            PARTS[part](table, lambda n, least=500: max(int(n * options.scale), min(least, n)))


if __name__ == "__main__":
    main()
