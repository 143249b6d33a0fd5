"""Make the README's picture: wavelets of a point source on the built-in knot."""

import argparse
from pathlib import Path

from PIL import Image

import manifold_scatter as ms

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("-o", "--output", type=Path, default=Path(__file__).with_suffix(".png"))
output = parser.parse_args().output

knot = ms.datasets.demo_shape(100)
op = knot.laplacian()
wavelets = ms.Wavelets(scales=[2.0**octave for octave in range(-11, -4)])
source = ms.viz.default_source(knot, op, up="y")
bands = wavelets(op, ms.viz.point_source(op, source))
ms.viz.plot_wavelets(knot, bands, output, times=wavelets.times(op), up="y", columns=4, size=300)

# A palette makes the file a third of the size.
Image.open(output).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=3).save(
    output, optimize=True
)
print(f"wrote {output}")
