"""Draw the wavelets of a point source across scales on a body.

With FAUST at hand the body is one of its meshes, and the picture may not be passed on. Otherwise
it is a built-in synthetic figure.
"""

import argparse
import sys
from pathlib import Path

import manifold_scatter as ms

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", metavar="DIR", help="default: $MANIFOLD_SCATTER_DATA")
parser.add_argument("--mesh", type=int, choices=range(100), default=7, metavar="0..99")
parser.add_argument("--synthetic", action="store_true", help="even if FAUST is at hand")
parser.add_argument("-o", "--output", type=Path, default=Path("output/faust_wavelets.png"))
args = parser.parse_args()

try:
    body, name = None, f"FAUST mesh {args.mesh}"
    try:
        body = None if args.synthetic else ms.datasets.load_faust(args.data).meshes[args.mesh]
    except ms.datasets.DataNotFoundError as error:
        print(error, file=sys.stderr)
    if body is None:
        body = ms.datasets.posed_figure(*divmod(args.mesh, 10), spacing=0.012)
        name = "a synthetic figure"

    op = body.laplacian()
    # The source is the point nearest to the front of the upper chest.
    low, high = body.vertices.min(axis=0), body.vertices.max(axis=0)
    chest = op.integrate(body.vertices) / op.time_unit + [0, 0.15 * (high - low)[1], 0.2]
    source = int(((body.vertices - chest) ** 2).sum(axis=1).argmin())
    wavelets = ms.Wavelets(scales=[2.0**octave for octave in range(-10, -3)])
    bands = wavelets(op, ms.viz.point_source(op, source))
    ms.viz.plot_wavelets(
        body, bands, args.output, times=wavelets.times(op), up="y", view="z", columns=4, size=360
    )
except ms.InputError as error:
    sys.exit(f"error: {error}")
print(f"wrote {args.output}: wavelets on {name}")
