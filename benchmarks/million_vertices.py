"""From 100,000 vertices to a million: 100 eigenpairs, and order-2 scattering of one signal.

Targets: each under 8 GB and at most 15x the time; the eigenpairs 5x `eigsh`.
"""

import argparse

import numpy as np
from harness import Table, in_fresh_process, median_time
from mesh_inputs import eigsh_values, surface

import manifold_scatter as ms


def eigenpairs(vertices, faces):
    return ms.Mesh(vertices, faces).laplacian().spectrum(100).values


def scattering(vertices, faces):
    return ms.Scattering()(ms.Mesh(vertices, faces).laplacian(), np.sin(20 * vertices[:, 0]))


def eigsh(vertices, faces):
    return eigsh_values(vertices, faces, 100, 1e-8)


def timed(job, n):
    job(*surface("ball:5000"))  # loads the compiled kernels
    arrays = surface(f"ball:{n}")
    return median_time(lambda: job(*arrays), repeats=3, budget=40)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-peer", action="store_true", help="skip eigsh, which takes minutes")
    jobs = [eigenpairs, scattering] + ([] if parser.parse_args().no_peer else [eigsh])
    table = Table("Job", "100,000: seconds", "1,000,000: seconds", "Growth", "Peak GB")
    seconds, results = {}, {}
    for job in jobs:
        (small, _), _ = in_fresh_process(timed, job, 100_000)
        (seconds[job], results[job]), peak = in_fresh_process(timed, job, 1_000_000)
        table.row(job.__name__, small, seconds[job], f"{seconds[job] / small:.1f}x", peak)
    if eigsh in jobs:
        error = abs(results[eigenpairs] - results[eigsh]).max() / results[eigsh][-1]
        assert error < 1e-8, f"eigenvalues are off by {error:.1e}"
        print(f"\n{seconds[eigsh] / seconds[eigenpairs]:.1f}x eigsh, agreeing to {error:.0e}")
