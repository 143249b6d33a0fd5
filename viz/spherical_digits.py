"""Show digits on the sphere: as globes, and one digit's wavelets in Mollweide's projection."""

import argparse
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

import manifold_scatter as ms

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", metavar="DIR", help="the data folder that holds mnist/")
parser.add_argument("-o", "--output", type=Path, default="spherical_digits.png")
options = parser.parse_args()


def main():
    try:
        digits = ms.datasets.load_mnist(options.data)
    except ms.datasets.DataNotFoundError:
        print("MNIST is not at hand; showing scikit-learn's digits instead")
        digits = ms.datasets.load_small_digits()
    images = digits.test_images[np.unique(digits.test_labels, return_index=True)[1]]
    sphere = ms.Sphere(64)

    # Each digit is turned about its own centre and tipped a little, so that it stays in view.
    angles = np.random.default_rng(0).uniform(-1, 1, (len(images), 2)) * [1.0, 0.3]
    signals = ms.datasets.project_images(images, sphere, Rotation.from_euler("zx", angles), peak=1)
    on_equator = Rotation.from_matrix([[0, 0, -1], [1, 0, 0], [0, -1, 0]])
    op, wavelets = sphere.laplacian(), ms.Wavelets([0.002, 0.006, 0.018, 0.054, 0.162])
    bands = wavelets(op, ms.datasets.project_images(images[3], sphere, on_equator))

    flat = options.output.with_stem(f"{options.output.stem}_wavelets").with_suffix(".png")
    ms.viz.plot_wavelets(
        sphere, bands, flat, times=wavelets.times(op), view="mollweide", columns=3, size=400
    )
    print(f"wrote {flat}")
    titles = list("0123456789")
    ms.viz.plot_signal(
        sphere,
        signals[..., 0].T,
        options.output,
        titles=titles,
        view="-z",
        up="-y",
        columns=5,
        size=220,
    )
    print(f"wrote {options.output}")


try:
    main()
except ms.InputError as error:
    parser.exit(1, f"error: {error}\n")
