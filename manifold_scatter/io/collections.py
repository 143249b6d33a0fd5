"""The files of a collection: those that are named, and those in folders at any depth."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ..domains.repairs import counted
from ..errors import InputError, report_repair
from .clouds import CLOUD_SUFFIXES
from .graphs import GRAPH_SUFFIXES
from .healpix import HEALPIX_SUFFIXES
from .meshes import MESH_SUFFIXES
from .tables import TEXT_SUFFIXES

_SUFFIXES = (*MESH_SUFFIXES, *CLOUD_SUFFIXES, *GRAPH_SUFFIXES, *HEALPIX_SUFFIXES)
# These may as well hold notes, labels or results.
_DOUBTFUL_SUFFIXES = (*TEXT_SUFFIXES, ".npy")
_OWN_TABLES = (b'"file","', b'"true class","')


def find_files(paths: Sequence[Path], ignore: Collection[Path] = ()) -> list[Path]:
    """The named files, and the readable kinds of file under each folder in natural order.

    Hidden files are passed over. So are tables and NPY files in a folder where most files are
    meshes or other sure kinds. A path that does not exist is kept, for its reader to refuse.
    """
    ignored, files = set(map(os.path.realpath, ignore)), []
    for path in paths:
        if not path.is_dir():
            files.append(path)
            continue
        found = [
            file
            for file in _walk(path, ())
            if file.name.lower().endswith(_SUFFIXES)
            and not (_is_doubtful(file) and (os.path.realpath(file) in ignored or _is_ours(file)))
        ]
        sure = [file for file in found if not _is_doubtful(file)]
        if len(found) > len(sure) >= len(found) / 2:
            first = next(filter(_is_doubtful, found))
            tables = counted(len(found) - len(sure), "table or array", "tables or arrays")
            report_repair(f"passed over {tables}, such as {first}; name any that hold shapes")
            found = sure
        if not found:
            raise InputError(f"{path}: the folder holds no mesh, cloud, graph or HEALPix map")
        files += found
    return list(dict.fromkeys(files))


def as_text(path: str | os.PathLike[str]) -> str:
    """A path with forward slashes, in which bytes that are not UTF-8 are spelt out."""
    return os.fsencode(Path(path).as_posix()).decode(errors="backslashreplace")


def _walk(folder: Path, above: tuple[str, ...]) -> Iterator[Path]:
    real = os.path.realpath(folder)
    if real in above:  # a link back up the tree
        return
    try:
        entries = sorted(folder.iterdir(), key=_natural_order)
    except OSError as error:
        raise InputError(f"{folder}: cannot read: {error.strerror}") from None
    for entry in entries:
        if not entry.name.startswith(".") and entry.name != "__MACOSX":
            yield from _walk(entry, (*above, real)) if entry.is_dir() else [entry]


def _natural_order(path: Path) -> tuple[list[int | str], str]:
    parts = re.split(r"([0-9]+)", path.name.casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], path.name


def _is_doubtful(file: Path) -> bool:
    return file.name.lower().endswith(_DOUBTFUL_SUFFIXES)


def _is_ours(file: Path) -> bool:
    """Whether an earlier run wrote this table."""
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as opened:
                return opened.read(16).startswith(_OWN_TABLES)
    return False
