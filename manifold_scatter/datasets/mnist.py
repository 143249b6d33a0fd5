"""The MNIST digits, and a small stand-in that needs no files."""

import gzip
import math
import os
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from .download import find_data

MNIST_URL = "https://ossci-datasets.s3.amazonaws.com/mnist/"
_MD5 = {
    "train-images-idx3-ubyte": "f68b3c2dcbeaaa9fbdd348bbdeb94873",
    "train-labels-idx1-ubyte": "d53e105ee54ea40749a09fcbcd1e9432",
    "t10k-images-idx3-ubyte": "9fb629c4189551a2d022fa330f9573f3",
    "t10k-labels-idx1-ubyte": "ec29112dd5afa0611ce80d1b7f02629c",
}


class Digits(NamedTuple):
    """Images ``(N, 28, 28)`` from 0 to 255, and their labels ``(N,)``."""

    train_images: np.ndarray
    train_labels: np.ndarray
    test_images: np.ndarray
    test_labels: np.ndarray


def load_mnist(data: str | os.PathLike[str] | None = None, *, download: bool = False) -> Digits:
    """60,000 training and 10,000 test digits, from the four IDX files, gzipped or not.

    They are looked for under ``data`` or ``MANIFOLD_SCATTER_DATA``, then in the cache. They are
    fetched only if ``download`` is true.
    """
    paths = [
        find_data(
            f"mnist/{name}.gz",
            data,
            url=f"{MNIST_URL}{name}.gz",
            checksum=f"md5:{md5}",
            download=download,
            # Unpacked by hand, by a browser, and by torchvision.
            alternatives=[f"mnist/{name}", f"mnist/{name.replace('-idx', '.idx')}"]
            + [f"MNIST/raw/{name}{suffix}" for suffix in (".gz", "")],
        )
        for name, md5 in _MD5.items()
    ]
    arrays = []
    for image_file, label_file in (paths[:2], paths[2:]):
        images, labels = _read_idx(image_file, 3), _read_idx(label_file, 1)
        if len(images) != len(labels):
            raise InputError(f"{label_file}: {len(labels)} labels for {len(images)} images")
        arrays += [images, labels.astype(np.int64)]
    return Digits(*arrays)


def load_small_digits() -> Digits:
    """scikit-learn's 1,797 digits of 8 × 8 pixels, enlarged and framed like MNIST's.

    Every fifth is a test digit.
    """
    from scipy.ndimage import zoom
    from sklearn.datasets import load_digits

    digits = load_digits()
    enlarged = zoom(digits.images * (255 / 16), (1, 2.5, 2.5), order=1).round().astype(np.uint8)
    images = np.pad(enlarged, [(0, 0), (4, 4), (4, 4)])
    is_test = np.arange(len(images)) % 5 == 0
    return Digits(
        images[~is_test], digits.target[~is_test], images[is_test], digits.target[is_test]
    )


def _read_idx(path: Path, n_axes: int) -> np.ndarray:
    try:
        content = path.read_bytes()
        if content.startswith(b"\x1f\x8b"):
            content = gzip.decompress(content)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: cannot read: {error}") from error
    start = 4 + 4 * n_axes
    if len(content) < start or content[:4] != bytes([0, 0, 8, n_axes]):
        raise InputError(f"{path}: not an IDX file of bytes with {n_axes} axes")
    shape = np.frombuffer(content, ">u4", n_axes, 4).tolist()
    if len(content) - start != math.prod(shape):
        raise InputError(
            f"{path}: the header promises {math.prod(shape)} values, but it holds "
            f"{len(content) - start}"
        )
    return np.frombuffer(content, np.uint8, offset=start).reshape(shape).copy()
