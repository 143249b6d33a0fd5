"""A script: read the VTK file ``argv[1]`` within ``argv[2]`` bytes, and print it as NPZ."""

import io
import sys
from pathlib import Path
from typing import Any

import numpy as np

_SENTINEL = "end_of_the_file"


def main(path: Path, allowance: int) -> None:
    from vtkmodules import vtkCommonCore, vtkIOLegacy, vtkIOXML

    vtkCommonCore.vtkLogger.SetStderrVerbosity(vtkCommonCore.vtkLogger.VERBOSITY_OFF)
    _limit_memory(allowance)
    reader: Any
    if path.suffix.lower() == ".vtk":
        reader = vtkIOLegacy.vtkDataSetReader()
        for kind in ("Scalars", "Vectors", "Normals", "ColorScalars", "TCoords", "Fields"):
            getattr(reader, f"ReadAll{kind}On")()
    elif path.suffix.lower() == ".vtp":
        reader = vtkIOXML.vtkXMLPolyDataReader()
    else:
        reader = vtkIOXML.vtkXMLUnstructuredGridReader()
    reader.SetFileName(str(path))
    if complaint := _update(reader):
        sys.exit(complaint)
    data = reader.GetOutput()
    if data is None or data.GetNumberOfPoints() == 0 or not data.IsA("vtkPointSet"):
        sys.exit("no list of points")
    if (
        path.suffix.lower() == ".vtk"
        and (text := path.read_bytes()).split(b"\n", 3)[2].strip().upper() == b"ASCII"
    ):
        # A short list of floats is filled up in silence, and swallows the word that follows it.
        probe = vtkIOLegacy.vtkDataSetReader()
        probe.ReadFromInputStringOn()
        probe.SetInputString(f"{text.decode('ascii', 'ignore')}\n\n{_SENTINEL}\n")
        if _SENTINEL not in _update(probe):
            sys.exit("an array ends early")
    archive = io.BytesIO()
    np.savez(archive, **_arrays(data))
    sys.stdout.buffer.write(archive.getbuffer())


def _update(reader: Any) -> str:
    """Run a reader and return its first complaint: it logs errors, and raises none."""
    from vtkmodules.vtkCommonCore import vtkOutputWindow, vtkStringOutputWindow

    log = vtkStringOutputWindow()
    vtkOutputWindow.SetInstance(log)
    reader.Update()
    return log.GetOutput().strip().split("\n\n")[0].split("\n")[-1]


def _arrays(data: Any) -> dict[str, Any]:
    from vtkmodules.util.numpy_support import vtk_to_numpy

    surface = data
    numbering = None
    if not data.IsA("vtkPolyData"):
        from vtkmodules.vtkFiltersGeometry import vtkDataSetSurfaceFilter

        skin = vtkDataSetSurfaceFilter()
        skin.SetInputData(data)
        skin.PassThroughPointIdsOn()
        skin.SetNonlinearSubdivisionLevel(0)
        skin.Update()
        surface = skin.GetOutput()
        numbering = surface.GetPointData().GetArray(skin.GetOriginalPointIdsName())

    arrays = {"points": vtk_to_numpy(data.GetPoints().GetData())}
    for kind, cells in ("polygons", surface.GetPolys()), ("strips", surface.GetStrips()):
        corners = vtk_to_numpy(cells.GetConnectivityArray())
        arrays[kind] = corners if numbering is None else vtk_to_numpy(numbering)[corners]
        arrays[f"{kind}_offsets"] = vtk_to_numpy(cells.GetOffsetsArray())
    properties = map(data.GetPointData().GetArray, range(data.GetPointData().GetNumberOfArrays()))
    signals = [array for array in properties if array is not None and not array.IsA("vtkBitArray")]
    arrays["names"] = np.array([array.GetName() or "signal" for array in signals], str)
    arrays |= {f"signal_{i}": vtk_to_numpy(array) for i, array in enumerate(signals)}
    return arrays


def _limit_memory(allowance: int) -> None:
    if sys.platform == "linux":
        import resource

        import psutil

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        soft, hard = resource.getrlimit(resource.RLIMIT_AS)
        wanted = psutil.Process().memory_info().vms + allowance
        resource.setrlimit(resource.RLIMIT_AS, (wanted if soft < 0 else min(wanted, soft), hard))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
