"""Writers of mesh and cloud files, written from the formats' descriptions and not the readers."""

import base64
import json
import struct

import numpy as np


def rows(values, prefix=""):
    return "".join(prefix + " ".join(map(repr, np.asarray(row).tolist())) + "\n" for row in values)


def counted(polygons):
    return rows([[len(polygon), *polygon] for polygon in polygons])


def obj(vertices, polygons):
    return (rows(vertices, "v ") + rows([np.add(face, 1) for face in polygons], "f ")).encode()


def off(vertices, polygons):
    return f"OFF\n{len(vertices)} {len(polygons)} 0\n{rows(vertices)}{counted(polygons)}".encode()


def ply(vertices, polygons, encoding="ascii"):
    """With a `height` on each vertex, and a flag and texture coordinates on each face."""
    header = (
        f"ply\nformat {encoding} 1.0\ncomment café\nelement vertex {len(vertices)}\n"
        "property double x\nproperty double y\nproperty float height\nproperty double z\n"
        f"element face {len(polygons)}\nproperty short flag\n"
        "property list uchar int vertex_indices\n"
        "property list ushort float texcoord\nend_header\n"
    ).encode()
    points = [(x, y, z + 1, z) for x, y, z in vertices]
    faces = [[7, len(face), *face, 2 * len(face), *[1] * 2 * len(face)] for face in polygons]
    if encoding == "ascii":
        return header + (rows(points) + rows(faces)).encode()
    order = ">" if "big" in encoding else "<"
    body = [struct.pack(f"{order}ddfd", *point) for point in points]
    body += [struct.pack(f"{order}hB{face[1]}iH{2 * face[1]}f", *face) for face in faces]
    return header + b"".join(body)


def stl(vertices, faces, text=False):
    if text:
        facets = [
            f"facet normal 0 0 1\n outer loop\n{rows(corners, '  vertex ')} endloop\nendfacet\n"
            for corners in vertices[faces]
        ]
        return f"solid my part\n{''.join(facets)}endsolid my part\n".encode()
    facets = [struct.pack("<12fH", 0, 0, 1, *corners.ravel(), 0) for corners in vertices[faces]]
    return b"solid though binary".ljust(80) + struct.pack("<I", len(faces)) + b"".join(facets)


def lzf(data):
    """Literals, and for each run of one byte a reference that overlaps its own output."""
    packed, at = bytearray(), 0
    while at < len(data):
        run = len(data[at : at + 264]) - len(data[at : at + 264].lstrip(data[at - 1 : at]))
        if run >= 3:
            packed += bytes([run - 2 << 5, 0] if run < 9 else [7 << 5, run - 9, 0])
        else:
            run = len(data[at : at + 5])
            packed += bytes([run - 1]) + data[at : at + run]
        at += run
    return bytes(packed)


def pcd(points, encoding="ascii"):
    """With the colour 0x102030 packed in a float, and a field of two values."""
    table = np.zeros(len(points), [("xyz", "<f4", 3), ("rgb", "<f4"), ("pair", "<i2", 2)])
    table["xyz"], table["rgb"], table["pair"] = points, np.uint32(0x102030).view("f4"), [0, -1]
    header = (
        "# .PCD v0.7\nVERSION 0.7\nFIELDS x y z rgb pair\nSIZE 4 4 4 4 2\nTYPE F F F F I\n"
        f"COUNT 1 1 1 1 2\nWIDTH {len(points)}\nHEIGHT 1\nPOINTS {len(points)}\nDATA {encoding}\n"
    ).encode()
    if encoding == "ascii":
        return header + rows(np.c_[table["xyz"], table["rgb"], table["pair"]]).encode()
    if encoding == "binary":
        return header + table.tobytes()
    fields = table["xyz"].T.tobytes() + table["rgb"].tobytes() + table["pair"].tobytes()
    return header + struct.pack("<II", len(lzf(fields)), len(fields)) + lzf(fields)


def gltf_parts(vertices, faces):
    """A description and its buffer, with a `_HEIGHT` interleaved with the positions."""
    interleaved = np.c_[vertices, vertices[:, 2] + 1].astype("<f4").tobytes()
    buffer, floats = (
        interleaved + faces.astype("<u4").tobytes(),
        {"bufferView": 0, "componentType": 5126},
    )
    document = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0, "_HEIGHT": 1}, "indices": 2}]}],
        "accessors": [
            {**floats, "count": len(vertices), "type": "VEC3"},
            {**floats, "count": len(vertices), "type": "SCALAR", "byteOffset": 12},
            {"bufferView": 1, "componentType": 5125, "count": faces.size, "type": "SCALAR"},
        ],
        "bufferViews": [
            {"buffer": 0, "byteLength": len(interleaved), "byteStride": 16},
            {"buffer": 0, "byteOffset": len(interleaved), "byteLength": 4 * faces.size},
        ],
        "buffers": [{"byteLength": len(buffer)}],
    }
    return document, buffer


def glb(document, buffer):
    text = json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    chunks = (
        struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(buffer), b"BIN")
    )
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks) + len(buffer)) + chunks + buffer


def gltf(document, buffer, uri=None):
    uri = uri or "data:application/octet-stream;base64," + base64.b64encode(buffer).decode()
    return json.dumps(document | {"buffers": [{"byteLength": len(buffer), "uri": uri}]}).encode()


def freesurfer(vertices, faces):
    counts = struct.pack(">ii", len(vertices), len(faces))
    arrays = vertices.astype(">f4").tobytes() + faces.astype(">i4").tobytes()
    return b"\xff\xff\xfecreated by a test\n\n" + counts + arrays


def gifti(vertices, faces):
    from nibabel.gifti import GiftiDataArray, GiftiImage

    arrays = [
        GiftiDataArray(vertices.astype("f4"), "pointset"),
        GiftiDataArray(faces.astype("i4"), "triangle"),
        GiftiDataArray(vertices[:, 2].astype("f4") + 1, "shape", meta={"Name": "height"}),
    ]
    return GiftiImage(darrays=arrays).to_bytes()


def legacy_vtk(vertices, polygons):
    size = sum(len(polygon) + 1 for polygon in polygons)
    return (
        "# vtk DataFile Version 3.0\nshape\nASCII\nDATASET POLYDATA\n"
        f"POINTS {len(vertices)} double\n"
        f"{rows(vertices)}POLYGONS {len(polygons)} {size}\n{counted(polygons)}"
        f"POINT_DATA {len(vertices)}\n"
        f"SCALARS other float\nLOOKUP_TABLE default\n{rows(vertices[:, :1])}"
        f"SCALARS height float\nLOOKUP_TABLE default\n{rows(vertices[:, 2:] + 1)}"
    ).encode()


def samples(vertices, faces):
    """The same shape in every format that is read without another process, by file name."""
    return {
        "a.obj": obj(vertices, faces),
        "a.off": off(vertices, faces),
        "text.ply": ply(vertices, faces),
        "little.ply": ply(vertices, faces, "binary_little_endian"),
        "big.ply": ply(vertices, faces, "binary_big_endian"),
        "text.stl": stl(vertices, faces, text=True),
        "binary.stl": stl(vertices, faces),
        "a.glb": glb(*gltf_parts(vertices, faces)),
        "a.gltf": gltf(*gltf_parts(vertices, faces)),
        "a.gii": gifti(vertices, faces),
        "lh.pial": freesurfer(vertices, faces),
        **{f"{kind}.pcd": pcd(vertices, kind) for kind in ("ascii", "binary", "binary_compressed")},
    }
