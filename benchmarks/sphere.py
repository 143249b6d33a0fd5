"""Order-2 scattering of HEALPix maps in float32, against the same cascade on healpy and ducc0."""

import argparse
import itertools
import time

import ducc0
import healpy
import numpy as np
import threadpoolctl
import torch
from harness import Table, in_fresh_process, median_time

import manifold_scatter as ms

TOLERANCE = 1e-4
# nside and the number of maps
CASES = [(16, 672), (32, 160), (48, 64), (64, 32), (128, 8), (256, 8), (256, 1)]


class Healpy:
    """One map at a time, as its interface has it."""

    chunk = 1

    def __init__(self, nside):
        self.nside, self.lmax = nside, 2 * nside

    def analyse(self, maps, iterations):
        return healpy.map2alm(maps[0], self.lmax, iter=iterations, pol=False)[None]

    def synthesise(self, alm, degree):
        return healpy.alm2map(alm[0].astype(complex), self.nside, degree, pol=False)[None]


class Ducc:
    """Batches in single precision on all cores, small enough to stay in the cache."""

    def __init__(self, nside):
        self.lmax, self.area = 2 * nside, np.float32(np.pi / (3 * nside**2))
        self.chunk = max(2, 2**16 // nside**2 // 2)
        geometry = ducc0.healpix.Healpix_Base(nside, "RING").sht_info()
        self.options = {**geometry, "spin": 0, "nthreads": torch.get_num_threads()}

    def analyse(self, maps, iterations):
        def adjoint(values):
            alm = ducc0.sht.adjoint_synthesis(map=values[:, None], lmax=self.lmax, **self.options)
            return self.area * alm[:, 0]

        alm = adjoint(maps)
        for _ in range(iterations):
            alm += adjoint(maps - self.synthesise(alm, self.lmax))
        return alm

    def synthesise(self, alm, degree):
        return ducc0.sht.synthesis(alm=alm[:, None], lmax=degree, **self.options)[:, 0]


class PeerCascade:
    """With `prune`, each band is synthesised only up to the degree where it fades, as ours is."""

    def __init__(self, transform, op, wavelets, prune):
        self.transform, self.iterations, self.filters = transform, 0, []
        self.weights = (op.measure.weights.numpy() / (4 * np.pi)).astype(np.float32)
        degrees = healpy.Alm.getlm(op.lmax)[0]
        gains = wavelets.response(op, degrees * (degrees + 1.0))[:-1]
        gains[0] -= 1  # the finest band is the map less its first diffusion
        for row in gains:
            top = int(degrees[abs(row) > TOLERANCE / 100].max()) if prune else op.lmax
            kept = np.flatnonzero(degrees <= top)
            self.filters.append((top, kept, row[kept].astype(np.float32)))

    def bands(self, maps, first=0):
        alm = self.transform.analyse(maps, self.iterations)
        for band, (top, kept, gains) in enumerate(self.filters[first:], first):
            values = self.transform.synthesise(alm.take(kept, axis=1) * gains, top)
            yield values + maps if band == 0 else values

    def take_fewest_iterations(self, x, exact):
        for self.iterations in range(12):
            errors = [
                np.linalg.norm(a - b) for a, b in zip(self.bands(x[None]), exact, strict=False)
            ]
            if max(errors) < TOLERANCE * np.linalg.norm(x):
                return
        raise RuntimeError("the peer does not reach the tolerance")

    def best_time(self, maps):
        """healpy's threads can cost more than they save, and BLAS's would compete with them."""
        runs = []
        for threads in {1, torch.get_num_threads()} if isinstance(self.transform, Healpy) else [1]:
            with threadpoolctl.threadpool_limits({"blas": 1, "openmp": threads}):
                runs.append(median_time(lambda: self.scatter(maps), repeats=3, budget=0.7))
        return min(runs, key=lambda run: run[0])

    def moments(self, modulus):
        square = modulus * modulus
        weighted = square * self.weights
        low = [np.vecdot(modulus, self.weights), np.vecdot(square, self.weights)]
        return np.stack([*low, np.vecdot(weighted, modulus), np.vecdot(weighted, square)], axis=-1)

    def scatter(self, maps):
        rows = []
        for chunk in np.split(maps, range(self.transform.chunk, len(maps), self.transform.chunk)):
            first = [abs(band) for band in self.bands(chunk)]
            second = (abs(b) for j, u in enumerate(first[:-1]) for b in self.bands(u, j + 1))
            paths = itertools.chain([abs(chunk)], first, second)
            rows.append(np.stack([self.moments(path) for path in paths], axis=1))
        return np.concatenate(rows)


def random_maps(nside, count):
    """Band-limited, with a flat spectrum."""
    lmax, rng = 2 * nside, np.random.default_rng(0)
    alm = [1, 1j] @ rng.standard_normal((count, 2, healpy.Alm.getsize(lmax)))
    alm[:, : lmax + 1].imag = 0
    return Ducc(nside).synthesise(alm, lmax).astype(np.float32)


def bank(name, nside):
    if name == "default":
        return ms.Wavelets()
    return ms.Wavelets(np.geomspace(1 / (2 * nside) ** 2, 0.4, 8))


def compare(name, nside, count):
    maps, wavelets, sphere = random_maps(nside, count), bank(name, nside), ms.Sphere(nside)
    scattering = ms.Scattering(wavelets)

    def job():
        return scattering(sphere.laplacian(dtype="float32"), maps[..., None])[:, :, 0]

    first, _ = median_time(job, repeats=1)
    seconds, features = median_time(job, repeats=3)
    op = sphere.laplacian()
    exact = wavelets(op, maps[0].astype(np.float64))
    cells = [name, nside, count, first, 1e3 * seconds / count]
    for transform, prune in itertools.product([Healpy(nside), Ducc(nside)], [False, True]):
        peer = PeerCascade(transform, op, wavelets, prune)
        peer.take_fewest_iterations(maps[0], exact)
        # The peers' time per map does not fall past one of their chunks.
        some = maps[: max(transform.chunk, count // 40)]
        theirs, result = peer.best_time(some)
        # Moduli are not band-limited; there, agreement is relative to the signal.
        gap = abs(result ** (1 / np.arange(1, 5)) - features[: len(some)] ** (1 / np.arange(1, 5)))
        assert gap.max() < 5 * TOLERANCE * maps.std(), gap.max() / maps.std()
        cells.append(f"{theirs / len(some) / (seconds / count):.1f} ({peer.iterations})")
    return cells


def one_large_map(nside, name, dtype):
    x = random_maps(nside, 1)[0].astype(dtype)
    start = time.perf_counter()
    ms.Scattering(bank(name, nside))(ms.Sphere(nside).laplacian(dtype=dtype), x)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nsides", type=int, nargs="*", default=[nside for nside, _ in CASES])
    parser.add_argument(
        "--banks", nargs="+", choices=["default", "fine"], default=["default", "fine"]
    )
    parser.add_argument("--large", type=int, nargs="*", default=[512], help="nsides for memory")
    options = parser.parse_args()
    ms.Scattering()(ms.Sphere(2).laplacian(), np.ones(48, np.float32))  # loads the kernels
    peers = [f"{name}{way}" for name in ("healpy", "ducc0") for way in ("", ", pruned")]
    print("Under each peer: its time over ours, and its iterations.")
    table = Table("Bank", "nside", "Maps", "First call, s", "ms per map", *peers)
    for name, (nside, count) in itertools.product(options.banks, CASES):
        if nside in options.nsides:
            table.row(*compare(name, nside, count))
    table = Table("Bank", "nside", "Precision", "One map with set-up, s", "Peak memory, GB")
    for nside, name, dtype in itertools.product(
        options.large, options.banks, ["float32", "float64"]
    ):
        table.row(name, nside, dtype, *in_fresh_process(one_large_map, nside, name, dtype))


if __name__ == "__main__":
    main()
