"""Whether VTK can draw here. Without OpenGL it crashes, so another process tries first."""

import os
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache

from ..errors import InputError

REMEDY = (
    "install it with `apt-get install libegl1 libegl-mesa0 libgl1-mesa-dri` (or libosmesa6)"
    if sys.platform == "linux"
    else "install a graphics driver with OpenGL 3.2, or Mesa"
)
_BYTES_PER_CELL = 500
# Mesa maps its compiler, and a stack and a heap for each of its threads.
_DRIVER_ADDRESS_SPACE = 500e6 + 100e6 * min(os.cpu_count() or 1, 16)
_PROBE_SECONDS = 120
_PROBE = """
import os, sys
if sys.platform != "win32":
    import resource
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
import vtkmodules.vtkRenderingOpenGL2
from vtkmodules.vtkRenderingCore import vtkRenderer, vtkRenderWindow
window, renderer = vtkRenderWindow(), vtkRenderer()
window.SetOffScreenRendering(True)
window.SetSize(4, 4)
window.AddRenderer(renderer)
window.Render()
print(window.GetClassName(), flush=True)
os._exit(0 if window.SupportsOpenGL() else 1)
"""


class NoOpenGLError(InputError):
    """A picture needs OpenGL, which this machine lacks. The message says where the data went."""


@cache
def start_probe() -> Future[str | None]:
    """Begin the trial render, so that it overlaps other work. It yields VTK's class of window."""
    return ThreadPoolExecutor(1).submit(_probe)


def has_opengl() -> bool:
    """Whether pictures can be rendered, on screen or off."""
    return start_probe().result() is not None


def has_screen() -> bool:
    """Whether a window can be opened."""
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        return False
    window = start_probe().result()
    return window is not None and window not in ("vtkEGLRenderWindow", "vtkOSOpenGLRenderWindow")


def require_room(n_cells: int) -> None:
    """Refuse a render that would run out of memory, since OpenGL then crashes."""
    import psutil

    from ..memory import require_memory

    needed = _BYTES_PER_CELL * n_cells
    require_memory(needed, "rendering", "save the data as .vtp")
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        limit = process.rlimit(psutil.RLIMIT_AS)[0]
        needed += process.memory_info().vms + _DRIVER_ADDRESS_SPACE
        if limit != psutil.RLIM_INFINITY and needed > limit:
            raise InputError(
                f"not enough memory for rendering: it needs {needed / 1e9:.2g} GB of address space "
                f"and the limit is {limit / 1e9:.2g} GB; raise it, or save as .glb or .vtp"
            )


def _probe() -> str | None:
    try:
        # -P keeps a module in the working folder from standing in for VTK.
        result = subprocess.run(
            [sys.executable, "-P", "-c", _PROBE],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=_PROBE_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return result.stdout.strip() if result.returncode == 0 else None
