"""The kinds of file that a gallery can be saved as, and its limits."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..errors import InputError, check_whole

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".pdf", ".svg")
GALLERY_SUFFIXES = (*IMAGE_SUFFIXES, ".html", ".gltf", ".glb", ".vtp")
MAX_PANELS = 400


def gallery_suffix(path: str | os.PathLike[str]) -> str:
    """The extension in lower case, if a gallery can be saved under it."""
    suffix = Path(path).suffix.lower()
    if suffix not in GALLERY_SUFFIXES:
        raise InputError(
            f"{path}: a picture's name must end in one of {', '.join(GALLERY_SUFFIXES)}"
        )
    if suffix == ".html" and not find_spec("trame_pyvista"):
        raise InputError(f"{path}: HTML needs trame: pip install trame-pyvista nest-asyncio2")
    return suffix


def is_mollweide(view: Any) -> bool:
    """Whether a ``view`` asks for a sphere's flat map and not for a direction."""
    return isinstance(view, str) and view.lower() == "mollweide"


def check_panel_size(size: Any) -> None:
    """Refuse a panel's width, in pixels, that is unreadable or beyond OpenGL."""
    check_whole("size", size, 100, 4000)
