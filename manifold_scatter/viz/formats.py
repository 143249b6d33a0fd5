"""The kinds of file that a gallery can be saved as."""

import os
from importlib.util import find_spec
from pathlib import Path

from ..errors import InputError

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".pdf", ".svg")
GALLERY_SUFFIXES = (*IMAGE_SUFFIXES, ".html", ".gltf", ".glb", ".vtp")


def gallery_suffix(path: str | os.PathLike[str]) -> str:
    """The extension in lower case, if a gallery can be saved under it."""
    suffix = Path(path).suffix.lower()
    if suffix not in GALLERY_SUFFIXES:
        raise InputError(
            f"{path}: a picture's name must end in one of {', '.join(GALLERY_SUFFIXES)}"
        )
    if suffix == ".html" and not find_spec("trame_pyvista"):
        raise InputError(f"{path}: HTML needs an extra: pip install 'manifold-scatter[html]'")
    return suffix
