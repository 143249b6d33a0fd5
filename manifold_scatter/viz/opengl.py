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
