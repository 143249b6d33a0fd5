"""``manifold-scatter spectrum``."""

from argparse import Namespace

import numpy as np

from .. import viz
from ..errors import InputError
from ..io.results import save_spectrum
from ..io.spreadsheet import write_csv
from ..viz.formats import MAX_PANELS
from .inputs import build_operator, read_domain, report
from .outputs import check_outputs, is_gallery, picture_options

_DEFAULT_COUNT = 50


def run(options: Namespace) -> list[str]:
    check_outputs(options, (".npz", ".csv"))
    if (
        any(path.suffix.lower() == ".vtp" for path in options.output)
        and (options.k or 0) > MAX_PANELS
    ):
        raise InputError(f"a .vtp file takes {MAX_PANELS} modes at most; write an .npz")
    domain = read_domain(options)
    op, settings = build_operator(domain, options)
    k = options.k or min(_DEFAULT_COUNT, op.n_modes)
    spectrum = op.spectrum(k)
    values, residuals = (np.array(part.tolist()) for part in (spectrum.values, spectrum.residuals))
    if not options.output:
        return [f"{value:.10g}" for value in values]
    for path in sorted(options.output, key=is_gallery):
        if is_gallery(path):
            indices = range(k) if path.suffix.lower() == ".vtp" else None
            viz.plot_eigenfunctions(
                domain, spectrum, path, indices=indices, **picture_options(options)
            )
        elif path.suffix.lower() == ".npz":
            save_spectrum(path, spectrum, domain, settings=settings)
        else:
            write_csv(
                path,
                ["mode", "eigenvalue", "residual"],
                range(k),
                np.column_stack([values, residuals]),
            )
    found = f"{k} eigenvalues up to {values[-1]:.6g}, largest residual {residuals.max():.1e}"
    return report(domain, options, found)
