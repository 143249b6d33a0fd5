"""The commands and their options. Nothing heavy is imported here, so that help is instant."""

import argparse
from pathlib import Path
from typing import Any, NoReturn

from .collection_parser import add_collection_commands
from .printing import one_line

_PICTURES = "a picture (.png, .jpg, .pdf, .svg, .html, .gltf, .glb)"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {one_line(message)}; see {self.prog} --help\n")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any) -> None:
        from importlib.metadata import version

        print(parser.prog, version("manifold-scatter"))
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    """The parser, whose ``command`` names the module of ``cli`` that runs."""
    parser = _Parser(
        prog="manifold-scatter",
        description="Wavelets and scattering on meshes, point clouds, spheres and graphs.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", title="commands")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
        )

    demo = command("demo", "eigenpairs, wavelets, scattering and pictures of a built-in shape")
    demo.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("output"),
        metavar="FOLDER",
        help="where to write (default: output)",
    )
    demo.add_argument(
        "--resolution",
        type=_count,
        default=60,
        metavar="N",
        help="the shape has 7 N^2 vertices (default: 60)",
    )
    demo.add_argument("--device", help="cpu (default) or cuda")
    demo.add_argument("--show", action="store_true", help="also open the wavelets in a window")

    info = command("info", "what a file holds, and what would be repaired")
    _add_input(info)
    info.add_argument("--json", action="store_true", help="print JSON")

    spectrum = command("spectrum", "the lowest eigenpairs of the Laplacian")
    _add_input(spectrum)
    spectrum.add_argument(
        "-k", type=_count, help="how many (default: 50, or all if there are fewer)"
    )
    _add_output(
        spectrum,
        f"eigenpairs (.npz, .vtp), eigenvalues (.csv) or {_PICTURES}; "
        "by default the eigenvalues are printed",
    )
    _add_operator(spectrum)
    _add_picture(spectrum)

    wavelets = command("wavelets", "wavelets of a point source or of a signal")
    _add_input(wavelets)
    _add_output(
        wavelets, f"{_PICTURES} or the bands (.npz, .npy, .csv, .vtp); by default a window opens"
    )
    _add_signal(wavelets)
    _add_bank(wavelets)
    _add_operator(wavelets)
    _add_picture(wavelets)

    add_collection_commands(command, _add_reading, _count)
    return parser


def _add_input(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", type=Path, metavar="FILE", help="a mesh, point cloud, graph or HEALPix map"
    )
    _add_reading(parser)


def _add_reading(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading").add_argument
    add(
        "--as",
        dest="domain",
        choices=("mesh", "cloud", "graph", "sphere"),
        help="what FILE holds, if that is ambiguous",
    )
    add(
        "--decimal",
        choices=(".", ","),
        metavar="MARK",
        help="the decimal mark of typed tables, . or ,",
    )
    add(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether an edge list begins with a header",
    )
    add("--coordinates", type=_count, metavar="N", help="how many leading columns place a point")
    add("--weight", metavar="COLUMN", help="the edges' weights, by name or by number from 1")
    add("--unweighted", dest="weight", action="store_const", const=False, help="ignore weights")
    add("--symmetrize", choices=("max", "mean", "sum"), help="how to make a graph undirected")
    add(
        "--ordering",
        choices=("ring", "nested"),
        type=str.lower,
        help="of a HEALPix map that does not state it",
    )


def _add_output(parser: argparse.ArgumentParser, kinds: str) -> None:
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        action="append",
        default=[],
        metavar="OUT",
        help=f"{kinds}. May be repeated",
    )


def _add_signal(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "signal",
        "By default a HEALPix file's first map, and otherwise a point source in plain sight.",
    )
    add = group.add_mutually_exclusive_group().add_argument
    add(
        "--signal",
        metavar="FILE|NAME",
        help="a table, NPY, GIFTI or FreeSurfer file, or a signal that FILE holds",
    )
    add("--source", "--vertex", metavar="POINT", help="a point's number from 0, or a node's name")
    group.add_argument(
        "--column",
        action="append",
        help="a column of the signal, by name or by number from 1. May be repeated",
    )


def _add_bank(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("wavelets")
    add = group.add_mutually_exclusive_group().add_argument
    listed: dict[str, Any] = {"type": _numbers, "nargs": "+", "metavar": "T"}
    add("--times", **listed, help="increasing, in the file's units squared or in steps on a graph")
    add("--scales", **listed, help="the times as fractions of the area")
    add("--n-scales", type=_count, metavar="N", help="how many dyadic default times (default: 8)")
    group.add_argument(
        "--kind",
        choices=("spatial", "spectral"),
        default="spatial",
        help="differences of heat kernels (default), or their square roots",
    )
    group.add_argument(
        "--truncate",
        type=_count,
        metavar="K",
        help="use only the lowest K modes, which is inexact at fine scales",
    )
    group.add_argument(
        "--tolerance",
        type=float,
        help="relative to the signal's norm (default: 1e-6, or 1e-4 in float32)",
    )


def _add_operator(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("operator").add_argument
    add(
        "--laplacian",
        metavar="KIND",
        type=str.lower,
        help="mesh: auto, cotangent, delaunay, tufted; cloud: auto, surface, kernel; graph: "
        "normalized (default for spectrum), walk (default for wavelets), "
        "combinatorial, random_walk",
    )
    add("--boundary", choices=("natural", "dirichlet"), help="of a mesh (default: natural)")
    add(
        "--mask", metavar="FILE|NAME", help="keep the points where this signal is neither 0 nor NaN"
    )
    add(
        "--no-join",
        dest="join",
        action="store_const",
        const=False,
        help="leave a mesh cut where boundary vertices coincide",
    )
    add(
        "--neighbors", dest="n_neighbors", type=_count, metavar="N", help="of each point of a cloud"
    )
    add("--dimension", type=_count, help="of the manifold that a cloud samples")
    add("--lmax", type=_count, help="a sphere's band limit (default: 2 nside)")
    add("--dtype", choices=("float32", "float64"), default="float64", help="(default: float64)")
    add("--device", help="cpu (default) or cuda")


def _add_picture(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("picture").add_argument
    add("--view", help="an axis as in --view=-x, a direction X,Y,Z, or mollweide on a sphere")
    add("--up", help="the upward axis (default: y for OBJ, OFF and glTF, otherwise z)")
    add("--size", type=_count, metavar="PIXELS", help="the width of each panel")


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a positive whole number, got {text!r}")
    return int(text)


def _numbers(text: str) -> list[float]:
    try:
        return list(map(float, text.replace(",", " ").split()))
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"expected numbers such as 0.01,0.02, got {text!r}"
        ) from None
