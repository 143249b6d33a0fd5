"""Writing a file so that a failure leaves the previous one untouched."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ..errors import InputError


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path with the same name, moved to ``path`` if the block succeeds."""
    target = Path(path).resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".partial-", dir=target.parent) as folder:
            scratch = Path(folder) / target.name
            yield scratch
            scratch.replace(target)
    except OSError as error:
        raise InputError(f"{path}: cannot write: {error.strerror or error}") from error
