"""FAUST: ten people in ten poses (Bogo, Romero, Loper and Black 2014)."""

import os
import re
import zipfile
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import numpy as np

from ..domains.mesh import Mesh
from ..errors import InputError
from ..io.meshes import MESH_SUFFIXES, load_mesh
from .download import DATA_VARIABLE, DataNotFoundError, find_data
from .figures import posed_figure

REGISTRATION = "https://faust-leaderboard.is.tuebingen.mpg.de/"
REMESHED_SOURCE = "https://github.com/llorz/SGA18_orientation_BCICP_dataset"

_NAME = re.compile(r"tr_reg_(0\d\d)(\.\w+)")
_INSIDE = ("", "registrations", "training/registrations", "MPI-FAUST/training/registrations")
_ARCHIVE = "MPI-FAUST.zip"
# A registration takes 0.3 MB, and 1 MB as text.
_MAX_MEMBER_BYTES = 50_000_000


@dataclass(frozen=True)
class PosedShapes:
    """Meshes, each with the number of its person and of its pose."""

    meshes: list[Mesh]
    people: np.ndarray
    poses: np.ndarray


def load_faust(
    data: str | os.PathLike[str] | None = None, *, remeshed: bool = False
) -> PosedShapes:
    """The 100 training registrations. Mesh ``i`` is person ``i // 10`` in pose ``i % 10``.

    FAUST may not be redistributed, so it is never downloaded.

    Parameters
    ----------
    data : optional
        ``MPI-FAUST.zip``, its unpacked folder, a flat folder of ``tr_reg_NNN`` meshes, or a data
        folder that has one of those in or as ``faust/``. By default ``MANIFOLD_SCATTER_DATA``.
    remeshed : bool
        Read ``faust_remeshed/`` of the data folder: the version of Ren et al. (2018), in which
        no two meshes share a triangulation.
    """
    source = _locate(data, remeshed)
    if source.is_dir():
        names = _numbered(source, (file.name for file in source.iterdir()))
        meshes = [load_mesh(source / name) for name in names]
    else:
        meshes = _from_archive(source)
    return PosedShapes(meshes, *np.divmod(np.arange(100), 10))


def load_figures(n_people: int = 10, n_poses: int = 10, *, spacing: float = 0.025) -> PosedShapes:
    """Every :func:`posed_figure` of so many people and poses: a synthetic stand-in for FAUST."""
    people, poses = np.divmod(np.arange(n_people * n_poses), n_poses)
    meshes = [posed_figure(*pair, spacing=spacing) for pair in zip(people, poses, strict=True)]
    return PosedShapes(meshes, people, poses)


def _locate(data: str | os.PathLike[str] | None, remeshed: bool) -> Path:
    """The archive, or the folder that holds the meshes themselves."""
    if data and Path(data).expanduser().is_file():
        return Path(data).expanduser()
    places = []
    for name in ["faust_remeshed"] if remeshed else ["faust", "FAUST", "."]:
        with suppress(DataNotFoundError):
            places.append(find_data(name, data))
    for place in filter(Path.is_dir, places):
        for folder in (place / inside for inside in _INSIDE):
            if any(folder.glob("tr_reg_0*")):
                return folder
        if (place / _ARCHIVE).is_file():
            return place / _ARCHIVE
    where = f"under the data folder (--data or {DATA_VARIABLE})"
    raise DataNotFoundError(
        f"the remeshed FAUST is not at hand; copy Dataset/FAUST/vtx_5k of {REMESHED_SOURCE} to "
        f"faust_remeshed/ {where}"
        if remeshed
        else f"FAUST is not at hand; register at {REGISTRATION}, and put {_ARCHIVE} or its "
        f"tr_reg_NNN meshes in faust/ {where}"
    )


def _numbered(source: Path, names: Iterable[str]) -> list[str]:
    """The name of each mesh in turn. Where one is there in two formats, PLY is taken."""
    found: dict[int, str] = {}
    for name in sorted(names, key=lambda name: (not name.lower().endswith(".ply"), name)):
        match = _NAME.fullmatch(PurePosixPath(name).name.lower())
        if match and match[2] in MESH_SUFFIXES:
            found.setdefault(int(match[1]), name)
    if missing := sorted(set(range(100)) - set(found)):
        raise InputError(
            f"{source}: {len(missing)} of FAUST's 100 registrations are missing, the first being "
            f"tr_reg_{missing[0]:03}"
        )
    return [found[number] for number in range(100)]


def _from_archive(path: Path) -> list[Mesh]:
    meshes = []
    try:
        with zipfile.ZipFile(path) as archive, TemporaryDirectory() as folder:
            for name in _numbered(path, archive.namelist()):
                if archive.getinfo(name).file_size > _MAX_MEMBER_BYTES:
                    raise InputError(f"{path}: {name} is too large to be a registration")
                file = Path(folder, PurePosixPath(name).name)
                file.write_bytes(archive.read(name))
                try:
                    meshes.append(load_mesh(file))
                except InputError as error:
                    raise InputError(str(error).replace(str(file), f"{path}: {name}")) from None
                meshes[-1].repairs.source = file.name
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: cannot read the archive: {error}") from None
    return meshes
