"""A script: read the VTK file ``argv[1]`` within ``argv[2]`` bytes, and print it as NPZ."""

import io
import sys
from typing import Any

import numpy as np


def main(path: str, allowance: int) -> None:
    from vtkmodules import vtkCommonCore, vtkFiltersGeometry, vtkIOLegacy, vtkIOXML
    from vtkmodules.util.numpy_support import vtk_to_numpy

    log = vtkCommonCore.vtkStringOutputWindow()
    vtkCommonCore.vtkOutputWindow.SetInstance(log)
    vtkCommonCore.vtkLogger.SetStderrVerbosity(vtkCommonCore.vtkLogger.VERBOSITY_OFF)
    _limit_memory(allowance)
    reader: Any
    if path.lower().endswith(".vtk"):
        reader = vtkIOLegacy.vtkDataSetReader()
        for kind in ("Scalars", "Vectors", "Normals", "ColorScalars", "TCoords", "Fields"):
            getattr(reader, f"ReadAll{kind}On")()
    elif path.lower().endswith(".vtp"):
        reader = vtkIOXML.vtkXMLPolyDataReader()
    else:
        reader = vtkIOXML.vtkXMLUnstructuredGridReader()
    reader.SetFileName(path)
    reader.Update()
    # The readers carry on after a short read, and only log it.
    if complaint := log.GetOutput().strip():
        sys.exit(complaint.split("\n\n")[0].splitlines()[-1])
    data = surface = reader.GetOutput()
    if data is None or data.GetNumberOfPoints() == 0 or not data.IsA("vtkPointSet"):
        sys.exit("no list of points")
    numbering = None
    if not data.IsA("vtkPolyData"):
        skin = vtkFiltersGeometry.vtkDataSetSurfaceFilter()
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
    archive = io.BytesIO()
    np.savez(archive, **arrays)
    sys.stdout.buffer.write(archive.getbuffer())


def _limit_memory(allowance: int) -> None:
    if sys.platform == "linux":
        import resource

        import psutil

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        soft, hard = resource.getrlimit(resource.RLIMIT_AS)
        wanted = psutil.Process().memory_info().vms + allowance
        resource.setrlimit(resource.RLIMIT_AS, (wanted if soft < 0 else min(wanted, soft), hard))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
