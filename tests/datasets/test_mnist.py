import functools
import gzip
import hashlib
import http.server
import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import manifold_scatter as ms
from manifold_scatter.datasets import mnist

NAMES = list(mnist._MD5)


def idx(array):
    return bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()


@pytest.fixture
def arrays(rng):
    return [rng.integers(0, 10, shape, np.uint8) for shape in [(5, 28, 28), 5, (3, 28, 28), 3]]


@pytest.fixture
def folder(tmp_path, arrays, monkeypatch):
    monkeypatch.setenv("MANIFOLD_SCATTER_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("MANIFOLD_SCATTER_DATA", raising=False)
    (folder := tmp_path / "data" / "mnist").mkdir(parents=True)
    for name, array in zip(NAMES, arrays, strict=True):
        (folder / f"{name}.gz").write_bytes(gzip.compress(idx(array)))
    return folder


def test_reads_packed_and_unpacked_files(folder, arrays):
    (folder / f"{NAMES[0]}.gz").unlink()
    (folder / "train-images.idx3-ubyte").write_bytes(idx(arrays[0]))
    for place in (folder, folder.parent):
        for found, expected in zip(ms.datasets.load_mnist(place), arrays, strict=True):
            assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda good: gzip.compress(good)[:-10], "cannot read"),
        (lambda good: good[:-1], "promises 5 values, but it holds 4"),
        (lambda good: b"<html>", "not an IDX file"),
        (lambda good: idx(np.zeros(4, np.uint8)), "4 labels for 5 images"),
    ],
)
def test_damaged_files_are_named(folder, arrays, spoil, cause):
    (folder / f"{NAMES[1]}.gz").write_bytes(spoil(idx(arrays[1])))
    with pytest.raises(ms.InputError, match=f"{NAMES[1]}.*{cause}"):
        ms.datasets.load_mnist(folder)


def test_downloads_only_when_asked_and_checks_the_sums(folder, arrays, monkeypatch):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(mnist, "MNIST_URL", f"http://127.0.0.1:{server.server_port}/")
        try:
            with pytest.raises(ms.datasets.DataNotFoundError):
                ms.datasets.load_mnist()
            with pytest.raises(ms.InputError, match="checksum"):
                ms.datasets.load_mnist(download=True)
            sums = {n: hashlib.md5((folder / f"{n}.gz").read_bytes()).hexdigest() for n in NAMES}
            monkeypatch.setattr(mnist, "_MD5", sums)
            ms.datasets.load_mnist(download=True)
        finally:
            server.shutdown()
    assert_array_equal(ms.datasets.load_mnist().test_images, arrays[2])


def test_the_real_digits(data_dir):
    digits = ms.datasets.load_mnist(data_dir)
    assert (digits.train_images.shape, len(digits.test_images)) == ((60_000, 28, 28), 10_000)
    assert ((digits.train_labels != 6).sum(), (digits.test_labels != 6).sum()) == (54_082, 9_042)
    for name, md5 in mnist._MD5.items():
        assert hashlib.md5((data_dir / "mnist" / f"{name}.gz").read_bytes()).hexdigest() == md5
