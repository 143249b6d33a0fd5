import shutil
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose
from shape_files import write

import manifold_scatter as ms
from manifold_scatter.datasets import DataNotFoundError, load_faust, load_figures, posed_figure


@pytest.fixture(scope="module")
def official(tmp_path_factory):
    """The official layout, in which mesh i is a ball of radius i + 1."""
    root, ball = tmp_path_factory.mktemp("unpacked"), ms.datasets.icosphere(0)
    for i in range(100):
        name = f"MPI-FAUST/training/registrations/tr_reg_{i:03}.ply"
        file = write(root / name, ms.Mesh(ball.vertices * (i + 1), ball.faces))
        file.with_suffix(".png").touch()
    return root


def test_every_layout_gives_the_meshes_in_order(official, tmp_path):
    archive = shutil.make_archive(tmp_path / "data/faust/MPI-FAUST", "zip", official)
    flat = official / "MPI-FAUST/training/registrations"
    for source in (archive, tmp_path / "data", official, official / "MPI-FAUST", flat):
        faust = load_faust(source)
        radii = [np.linalg.norm(mesh.vertices[0]) for mesh in faust.meshes]
        assert_allclose(radii, 10 * faust.people + faust.poses + 1, rtol=1e-6)
        assert (faust.people[37], faust.poses[37]) == (3, 7)


def test_absent_and_damaged_data_say_what_to_do(tmp_path, monkeypatch):
    monkeypatch.delenv("MANIFOLD_SCATTER_DATA", raising=False)
    monkeypatch.setenv("MANIFOLD_SCATTER_CACHE", str(tmp_path))
    for data in (None, tmp_path):
        with pytest.raises(DataNotFoundError, match="register at https://faust"):
            load_faust(data)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for i in range(100):
            archive.writestr(f"tr_reg_{i:03}.ply", "nonsense")
    with pytest.raises(ms.InputError, match=r"a\.zip: tr_reg_000\.ply"):
        load_faust(tmp_path / "a.zip")
    (tmp_path / "tr_reg_000.ply").write_text("nonsense")
    with pytest.raises(ms.InputError, match=r"99 of .* tr_reg_001"):
        load_faust(tmp_path)
    with pytest.raises(ms.InputError, match="cannot read the archive"):
        load_faust(tmp_path / "tr_reg_000.ply")


def test_figures_are_closed_and_poses_nearly_isometric():
    facts = posed_figure(1, 2).describe()
    assert (facts["components"], facts["boundary_edges"], facts["genus"]) == (1, 0, 0)
    figures = load_figures(4, 3, spacing=0.04)
    spectra = np.log([ms.descriptors.shape_dna(mesh, 20) for mesh in figures.meshes])
    gaps = np.linalg.norm(spectra[:, None] - spectra, axis=-1) + 99 * np.eye(12)
    assert (figures.people[gaps.argmin(axis=1)] == figures.people).all()
