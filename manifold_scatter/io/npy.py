"""NumPy's array files."""

import os
from tokenize import TokenError

import numpy as np

from ..errors import InputError
from .formats.contents import checked_size, reading


def read_npy(path: str | os.PathLike[str]) -> np.ndarray:
    """The array in an NPY file. Pickled objects are refused, and so is a header that lies."""
    with reading(path) as file:
        checked_size(file)
        try:
            # A memory map is checked against the file's length before anything is allocated.
            return np.array(np.lib.format.open_memmap(file, mode="r"))
        except (ValueError, TypeError, SyntaxError, OverflowError, TokenError) as error:
            cause = str(error).splitlines()[0][:100]
            raise InputError(
                f"the file is truncated, or is no NPY array of numbers: {cause}"
            ) from None
