import os

import numpy as np
import pytest
import pyvista
import trimesh
from numpy.testing import assert_allclose, assert_array_equal
from shape_files import blob, write, write_classes

import manifold_scatter as ms
from manifold_scatter.learn import cache, log_moments, shot_scattering


def cached_flags(features, items):
    return [outcome.was_cached for outcome in features.outcomes(items)]


def test_every_form_of_a_shape_gives_its_named_row(tmp_path):
    mesh = blob("rod", 0, level=2)
    forms = [
        mesh,
        trimesh.Trimesh(mesh.vertices, mesh.faces, process=False),
        pyvista.PolyData.from_regular_faces(mesh.vertices, mesh.faces),
        str(write(tmp_path / "rod.off", mesh)),
        ms.PointCloud(mesh),
        pyvista.PolyData(mesh.vertices),
        trimesh.PointCloud(mesh.vertices),
    ]
    table = ms.ScatteringFeatures().set_output(transform="pandas").fit_transform(forms)
    assert_allclose(table.iloc[1:4], table.iloc[[0] * 3], rtol=1e-4)
    assert_allclose(table.iloc[5:], table.iloc[[4, 4]])
    op = mesh.laplacian()
    band = ms.Wavelets()(op, ms.descriptors.extrinsic_signals(mesh)["radius"])[5]
    expected = op.integrate(band**2) / op.time_unit
    assert table["psi5/extrinsic:radius/q2"][0] == pytest.approx(expected, rel=1e-4)


def test_what_is_no_item_or_no_list_is_told_the_remedy(tmp_path):
    from torch_geometric.data import Data

    mesh = blob("rod", 0)
    for items, cause in [
        ([mesh.vertices], r"item 0: .*\(42, 3\).*ms.PointCloud"),
        ([np.ones(48)], "ms.Sphere.from_map"),
        ([(mesh.vertices, mesh.faces)], r"ms.Mesh\(vertices, faces\)"),
        (tmp_path.glob("*.ply"), "sorted"),
        ({"a": mesh}, "got one dict"),
        (Data(num_nodes=3), "got one Data"),
        (trimesh.PointCloud(mesh.vertices), "got one PointCloud"),
    ]:
        with pytest.raises(ms.InputError, match=cause):
            ms.ScatteringFeatures().fit(items)


@pytest.mark.parametrize("change", [{"kind": "spectral"}, {"order": 0}, {"signals": "hks"}])
def test_settings_changed_after_fit_cannot_spoil_the_cache(tmp_path, change):
    meshes = [blob("rod", 0)]
    features = ms.ScatteringFeatures(order=1, cache=tmp_path).fit(meshes).set_params(**change)
    with pytest.raises(ms.InputError, match="changed since fit"):
        features.transform(meshes)
    expected = ms.ScatteringFeatures(order=1).set_params(**change).fit_transform(meshes)
    assert_allclose(features.fit_transform(meshes), expected)


def test_defaults_tell_shapes_apart_more_than_resolutions_and_clouds():
    shapes = [blob("rod", 0, 3), blob("rod", 0, 4), ms.PointCloud(blob("rod", 0, 4))]
    table = ms.ScatteringFeatures().fit_transform([*shapes, blob("disc", 0, 3)])
    logs = log_moments(table.reshape(4, 37, -1, 4)).reshape(4, -1)
    gaps = np.median(abs(logs[1:] - logs[0]), axis=1)
    assert gaps[:2].max() < 0.2 * gaps[2]


def test_spheres_use_their_maps(rng):
    spheres = [ms.Sphere.from_map(rng.normal(size=192)) for _ in range(2)]
    features = ms.ScatteringFeatures(n_scales=3)
    expected = ms.Scattering(ms.Wavelets(n_scales=3))(
        spheres[1].laplacian(), spheres[1].signals["map"]
    )
    assert_allclose(features.fit_transform(spheres)[1], expected.ravel())
    with pytest.raises(ms.InputError, match="item 1: shapes and spheres"):
        features.transform([spheres[0], blob("rod", 0)])


@pytest.mark.filterwarnings("ignore::manifold_scatter.RepairWarning")
def test_a_triangle_and_a_heap_of_specks_have_finite_features(rng):
    triangle = ms.Mesh(np.eye(3), [[0, 1, 2]])
    heap = ms.Mesh(rng.normal(size=(450, 3)), np.arange(450).reshape(-1, 3))
    assert np.isfinite(ms.ScatteringFeatures().fit_transform([triangle, heap])).all()


def test_the_published_features_follow_their_formula():
    mesh = blob("rod", 0, level=2)
    mesh.vertices /= mesh.laplacian().time_unit ** 0.5
    op, signal = mesh.laplacian(), ms.descriptors.shot(mesh, radius=0.3)
    modes = op.spectrum(40)

    def band(x, j):
        gains = np.sqrt(np.exp(-(2.0**j) * modes.values) - np.exp(-(2.0 ** (j + 1)) * modes.values))
        return abs(modes.vectors * gains @ modes.vectors.T @ (op.mass[:, None] * x))

    paths = [signal, *(band(signal, j) for j in range(-11, 1))]
    paths += [band(paths[j + 12], k) for j in range(-11, 1) for k in range(j + 1, 1)]
    found = shot_scattering([0.3], truncate=40).fit_transform([mesh])
    assert_allclose(found.reshape(79, 352), op.mass @ np.array(paths), atol=1e-5)


def test_the_cache_follows_content_settings_and_version(tmp_path, monkeypatch):
    files = write_classes(tmp_path, 1)
    features = ms.ScatteringFeatures(order=1, cache=tmp_path / "cache").fit(files)
    stopped = features.outcomes(files)
    next(stopped), stopped.close()
    assert cached_flags(features, files) == [True, False, False]
    assert_array_equal(
        features.transform(files), ms.ScatteringFeatures(order=1).fit_transform(files)
    )

    times = files[1].stat()
    write(files[1], blob("rod", 9))
    os.utime(files[1], ns=(times.st_atime_ns, times.st_mtime_ns))
    files[0] = files[0].rename(tmp_path / "renamed.off")
    assert cached_flags(features, files) == [True, False, True]
    for entry in (tmp_path / "cache").glob("*/*.npz"):
        entry.write_bytes(entry.read_bytes()[:-40])
    assert cached_flags(features, files[:1] * 2) == [False, True]
    assert cached_flags(features.set_params(kind="spectral").fit(files), files[:1]) == [False]
    monkeypatch.setattr(cache, "FEATURES_VERSION", -1)
    assert cached_flags(features, files[:1]) == [False]


def test_the_cache_sees_signals_and_repeats_repairs(tmp_path):
    ball = blob("ball", 0)

    def two_balls(value):
        vertices, faces = np.r_[ball.vertices, -ball.vertices], np.r_[ball.faces, ball.faces + 42]
        return ms.Mesh(vertices, faces, {"depth": np.full(84, value)})

    features = ms.ScatteringFeatures("depth", order=0, cache=tmp_path)
    with pytest.warns(ms.RepairWarning):
        assert_allclose(features.fit_transform([two_balls(1.0), two_balls(2.0)])[:, 0], [1, 2])
    with pytest.warns(ms.RepairWarning, match="2 components"):
        assert cached_flags(features, [two_balls(2.0)]) == [True]
    with pytest.raises(ms.InputError, match="can be cached"):
        ms.ScatteringFeatures(lambda mesh: mesh.vertices, cache=tmp_path).fit_transform([ball])


def test_workers_give_the_same_rows_and_outlive_an_item_that_kills_them(tmp_path):
    meshes, parent = [blob("rod", seed) for seed in range(8)], os.getpid()
    meshes[2].signals["fatal"] = np.zeros(42)

    def height(mesh):
        if "fatal" in mesh.signals and os.getpid() != parent:
            os._exit(1)
        return mesh.vertices[:, 2]

    expected = ms.ScatteringFeatures(height).fit_transform(meshes)
    features = ms.ScatteringFeatures(height, n_jobs=2).fit(meshes)
    items = [*meshes, tmp_path / "absent.obj"]
    found = sorted(features.outcomes(items, fork=True), key=lambda outcome: outcome.place)
    assert "item 2: its worker died" in str(found[2].error)
    assert "absent.obj" in str(found[8].error)
    good = [0, 1, 3, 4, 5, 6, 7]
    assert_allclose([found[place].row for place in good], expected[good], rtol=1e-10)
    assert_allclose(features.transform(meshes[3:]), expected[3:], rtol=1e-10)


@pytest.mark.cuda
def test_a_device_gives_the_same_rows():
    meshes, signals = [blob("rod", 0, 2)], ["intrinsic", "extrinsic", "curvature", "shot:0.3"]
    tables = [
        ms.ScatteringFeatures(signals, order=1, n_scales=2, device=device).fit_transform(meshes)
        for device in ("cuda", None)
    ]
    assert_allclose(*tables, rtol=1e-3, atol=1e-6)
