"""Legacy VTK, VTP and VTU through VTK's own readers, which run in a child process.

On a damaged file they may crash, or allocate whatever a header asks for.
"""

import io
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

from ...domains.arrays import fan, unstrip, usable_signals
from ...errors import InputError
from ...memory import available_memory
from .contents import Contents, check_declared, checked_size

_BASE_BYTES, _BYTES_PER_BYTE = 300 << 20, 200
_BASE_SECONDS, _SECONDS_PER_BYTE = 60, 1e-6


def read(path: Path) -> Contents:
    size = checked_size(path)
    allowance = min(_BASE_BYTES + _BYTES_PER_BYTE * size, available_memory())
    script = Path(__file__).with_name("vtk_child.py")
    try:
        child = subprocess.run(
            [sys.executable, "-P", script, path.absolute(), str(allowance)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_BASE_SECONDS + _SECONDS_PER_BYTE * size,
        )
    except subprocess.TimeoutExpired:
        raise InputError("the file is damaged: VTK's reader did not finish") from None
    if child.returncode:
        lines = child.stderr.decode(errors="replace").strip().splitlines()
        cause = lines[-1] if lines and child.returncode == 1 else "the reader crashed"
        cause = re.sub(r"^.*\(0x\w+\): ", "", cause)
        raise InputError(f"the file is truncated or damaged: {cause[:200]}")
    arrays = np.load(io.BytesIO(child.stdout), allow_pickle=False)
    points = arrays["points"]
    check_declared(len(points))
    triangles = []
    for kind, split in ("polygons", fan), ("strips", unstrip):
        corners, sizes = arrays[kind], np.diff(arrays[f"{kind}_offsets"].astype(np.int64))
        if (sizes < 0).any() or sizes.sum() != len(corners):
            raise InputError(f"the file is damaged: the offsets of its {kind} do not add up")
        triangles.append(split(corners, sizes))
    named = {str(name): arrays[f"signal_{i}"] for i, name in enumerate(arrays["names"])}
    return Contents(points, np.vstack(triangles), usable_signals(named, len(points)))
