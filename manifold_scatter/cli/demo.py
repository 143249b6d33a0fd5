"""``manifold-scatter demo``."""

import warnings
from argparse import Namespace

import trimesh

import manifold_scatter as ms

from ..errors import InputError
from ..io.atomic import atomic_path
from ..io.results import save_coefficients, save_spectrum
from ..io.spreadsheet import write_csv
from ..operators.signals import resolve_device
from ..progress import task
from ..viz import opengl
from .outputs import check_folder
from .printing import format_facts

_EIGENPAIRS = 100


def run(options: Namespace) -> list[str]:
    folder = options.output
    check_folder(folder)
    opengl.start_probe()
    if options.show and not opengl.has_screen():
        raise InputError("there is no screen for --show to open a window on")
    resolve_device(options.device)
    shape = ms.datasets.demo_shape(options.resolution)
    with atomic_path(folder / "knot.ply") as scratch:
        model = trimesh.Trimesh(
            shape.vertices, shape.faces, vertex_attributes={**shape.signals}, process=False
        )
        model.export(scratch)

    mesh = ms.load_mesh(folder / "knot.ply")
    op, wavelets = mesh.laplacian(device=options.device), ms.Wavelets()
    spectrum = op.spectrum(_EIGENPAIRS)
    source, times = ms.viz.default_source(mesh, op, up="y"), wavelets.times(op)
    with task("Filtering"):
        bands = wavelets(op, ms.viz.point_source(op, source))
    scattering = ms.Scattering(wavelets, order=2)
    features = scattering(op, mesh.signals["height"])

    save_spectrum(folder / "spectrum.npz", spectrum, mesh)
    save_coefficients(
        folder / "wavelets.npz", {"bands": bands, "times": times, "source": source}, mesh
    )
    write_csv(
        folder / "features.csv",
        ["feature", "value"],
        scattering.feature_names("height"),
        features.reshape(-1, 1),
    )
    ms.viz.plot_response(wavelets, op, folder / "response.png", eigenvalues=spectrum.values)
    galleries = {
        "wavelets": ms.viz.plot_wavelets(mesh, bands, times=times, up="y", show=False),
        "eigenfunctions": ms.viz.plot_eigenfunctions(
            mesh, spectrum, indices=[1, 3, 7, 15, 31, 99], view="z", up="y", show=False
        ),
    }
    suffix = ".png" if opengl.has_opengl() else ".vtp"
    if suffix == ".vtp":
        warnings.warn(
            f"pictures need OpenGL, so their data went to .vtp files; {opengl.REMEDY}", stacklevel=1
        )
    for name, gallery in galleries.items():
        gallery.save(folder / f"{name}{suffix}")
    if options.show:
        galleries["wavelets"].show()
    lines = {
        "knot.ply": f"a trefoil knot of {mesh.n_points:,} vertices",
        "spectrum.npz": f"{_EIGENPAIRS} eigenpairs, up to {float(spectrum.values[-1]):.4g}",
        "wavelets.npz": f"{len(bands)} bands of a source at vertex {source}",
        "features.csv": f"{features.size} scattering features of the height",
        "response.png": "the filters' gains",
        f"eigenfunctions{suffix}": "six eigenfunctions",
        f"wavelets{suffix}": "the wavelets, which follow the strand and do not jump across",
    }
    return format_facts({str(folder / name): text for name, text in lines.items()})
