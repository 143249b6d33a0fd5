"""Finding a data set's file: in a local folder, in the cache, or by a checksummed download."""

import os
import zipfile
from collections.abc import Sequence
from pathlib import Path

from ..errors import InputError
from ..io.atomic import atomic_path

DATA_VARIABLE = "MANIFOLD_SCATTER_DATA"
CACHE_VARIABLE = "MANIFOLD_SCATTER_CACHE"


class DataNotFoundError(InputError):
    """A data set is neither in the data folder nor in the cache, and was not to be downloaded."""


def cache_folder() -> Path:
    """Where the library keeps what it can fetch or compute again."""
    import pooch

    return Path(os.environ.get(CACHE_VARIABLE) or pooch.os_cache("manifold-scatter")).expanduser()


def find_data(
    name: str,
    data: str | os.PathLike[str] | None = None,
    *,
    url: str | None = None,
    checksum: str | None = None,
    download: bool = False,
    alternatives: Sequence[str] = (),
) -> Path:
    """The path of a data set's file. The network is used only if ``download`` is true.

    Parameters
    ----------
    name : str
        Its place under the data folder, such as ``"tu/MUTAG.zip"``.
    data : optional
        The data folder, or the sub-folder that holds the file; by default that of
        ``MANIFOLD_SCATTER_DATA``. It is only read, and its files are taken as they are.
    url : optional
        Where to get the file. It is kept under ``MANIFOLD_SCATTER_CACHE``, by default in the
        user's cache folder, and checked on every use.
    checksum : optional
        The publisher's, as ``"md5:..."`` or ``"sha256:..."``. Without one, the SHA-256 of the
        first download is recorded, which guards against later damage only.
    alternatives : optional
        Other local names that will do, such as that of the unpacked folder.
    """
    folder = data or os.environ.get(DATA_VARIABLE)
    if folder:
        root = Path(folder).expanduser()
        if not root.is_dir():
            raise InputError(f"{folder}: the data folder does not exist")
        for option in map(Path, (name, *alternatives)):
            for candidate in (root / option, root / option.name):
                if candidate.exists():
                    return candidate

    import pooch

    cached = cache_folder() / name
    record = cached.with_name(f"{cached.name}.sha256")
    if cached.is_file() and (checksum or record.is_file()):
        algorithm, _, digest = (checksum or f"sha256:{record.read_text().strip()}").partition(":")
        if pooch.file_hash(cached, algorithm) == digest:
            return cached
        if not download:
            raise InputError(f"{cached}: the cached file fails its checksum; download it again")
    if not (download and url):
        places = f"under {folder} or in the cache" if folder else "in the cache"
        remedy = f"name its folder with data= (--data) or {DATA_VARIABLE}"
        remedy += f", or fetch {url} with download=True (--download)" if url else ""
        raise DataNotFoundError(f"{name} is not {places}; {remedy}")
    with atomic_path(cached) as scratch:
        try:
            pooch.HTTPDownloader(timeout=60)(url, str(scratch), None)
        except OSError as error:  # the errors of requests are among them
            raise InputError(f"{url}: the download failed: {error}") from error
        if checksum:
            algorithm, _, digest = checksum.partition(":")
            if pooch.file_hash(scratch, algorithm) != digest:
                raise InputError(f"{url}: the download does not have the checksum {checksum}")
        elif scratch.suffix in (".zip", ".npz") and not zipfile.is_zipfile(scratch):
            raise InputError(f"{url}: the download is not a zip archive; try again later")
        else:
            with atomic_path(record) as note:
                note.write_text(pooch.file_hash(scratch))
    return cached
