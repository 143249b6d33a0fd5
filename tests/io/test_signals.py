import nibabel
import numpy as np
import pytest

import manifold_scatter as ms
from manifold_scatter.graphs import Graph
from manifold_scatter.io.signals import load_mask, load_named_signal

VALUES = [2.5, 0.0, -1.25, 4.0]


@pytest.fixture
def mesh():
    faces = [[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]]
    return ms.Mesh(np.eye(4, 3), faces, {"Depth": np.array(VALUES)})


@pytest.fixture
def graph():
    return Graph.from_edges([("Bo", "NA"), ("NA", "Al"), ("Al", "Cy")])


@pytest.fixture
def write(tmp_path):
    def write(content, name="signal.csv"):
        (tmp_path / name).write_text(content)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "content",
    [
        "2.5\n0\n-1.25\n4\n",
        "2,5\n0\n-1,25\n4\n",
        "Subject 12\n\ndepth (mm)\n2,5\n\n0\n-1,25\n4\n",
        "vertex;depth\n3;4\n0;2,5\n1;0\n2;-1,25\n",
        "depth\tVertex\n4\t4\n2.5\t1\n0\t2\n-1.25\t3\n",
        ",0\n0,2.5\n1,0.0\n2,-1.25\n3,4.0\n",
        "0\n2.5\n0.0\n-1.25\n4.0\n",
        "Unnamed: 0,depth\n3,4\n0,2.5\n1,0\n2,-1.25\n",
        "vertex_number,depth\n3,4\n0,2.5\n1,0\n2,-1.25\n",
        "0 2.5\n1 0\n2 -1.25\n3 4\n",
        "region,depth\nV1,2.5\nV1,0\nV2,-1.25\nV2,4\n",
        "2.5,0,-1.25,4\n",
    ],
)
def test_every_spelling_gives_the_same_signal(write, mesh, content):
    assert ms.load_signal(write(content), mesh).tolist() == VALUES


def test_channels_are_named_and_chosen(write, mesh):
    path = write("a,b\n" + "".join(f"{value},NA\n" for value in VALUES))
    values, names = load_named_signal(path, mesh)
    assert names == ["a", "b"]
    assert np.isnan(values[:, 1]).all()
    assert ms.load_signal(path, mesh, columns="A").tolist() == VALUES


def test_ranks_do_not_reorder_the_rows(write, mesh):
    path = write("rank,depth\n3,2.5\n2,0\n1,-1.25\n4,4\n")
    assert ms.load_signal(path, mesh).T.tolist() == [[3, 2, 1, 4], VALUES]


def test_binary_formats_and_properties(tmp_path, mesh):
    values = np.array(VALUES, np.float32)
    np.save(tmp_path / "s.npy", values.astype(">f4"))
    nibabel.GiftiImage(darrays=[nibabel.gifti.GiftiDataArray(values)]).to_filename(
        tmp_path / "s.gii"
    )
    nibabel.freesurfer.write_morph_data(tmp_path / "lh.thickness", values)
    nibabel.freesurfer.write_morph_data(tmp_path / "lh.pial_lgi", values)
    for name, shape in ("lh.fwhm10.mgh", (4, 1, 1)), ("folded.mgz", (2, 1, 2)):
        nibabel.MGHImage(values.reshape(shape, order="F"), np.eye(4)).to_filename(tmp_path / name)
    for source in ("depth", "Depth", *tmp_path.iterdir()):
        assert ms.load_signal(source, mesh).tolist() == VALUES


def test_masks(write, mesh):
    assert load_mask("Depth", mesh).tolist() == [True, False, True, True]
    for content in (
        "keep\nTrue\nFalse\nTrue\nTrue\n",
        '"","x"\n"1",TRUE\n"2",FALSE\n"3",TRUE\n"4",TRUE\n',
    ):
        assert load_mask(write(content), mesh).tolist() == [True, False, True, True]
    label = write("#!ascii label\n2\n3 0.1 0.2 0.3 0.0\n1 0.5 0.5 0.5 0.0\n", "lh.cortex.label")
    assert load_mask(label, mesh).tolist() == [False, True, False, True]


@pytest.mark.parametrize("above", ["", "who,score\n"])
def test_rows_follow_node_names(write, graph, above):
    assert ms.load_signal(write(above + "CY,4\nAl,-1.25\nBo,2.5\nNA,0\n"), graph).tolist() == VALUES


def test_rows_follow_numeric_node_names(write):
    graph = Graph.from_edges([(10, 30), (30, 20), (20, 40)])
    assert ms.load_signal(write("40 4\n10 2.5\n30 -1.25\n20 0\n"), graph).tolist() == VALUES


@pytest.mark.parametrize(
    ("content", "domain", "message"),
    [
        ("1\n2\n3\n", "mesh", "3 rows, but the domain has 4"),
        ("0\n1\n2\n3\n4\n", "mesh", "5 rows, but the domain has 4"),
        ("1\n2\nthree\n4\n", "mesh", "line 3: 'three'"),
        ("vertex,v\n0,1\n1,1\n1,2\n3,1\n", "mesh", "line 4: .*every point once"),
        ("1\n2\n3\n4\n", "graph", "node names"),
        ("Bo,1\nNA,2\nAl,3\n", "graph", "no row, such as 'Cy'"),
        ("Bo,1\nNA,2\nAl,3\nCy,4\nBo,5\n", "graph", "line 5: .*twice"),
    ],
)
def test_errors_name_the_cause(request, write, content, domain, message):
    with pytest.raises(ms.InputError, match=message):
        ms.load_signal(write(content), request.getfixturevalue(domain))


def test_an_unknown_name_lists_the_known_ones(mesh):
    with pytest.raises(ms.InputError, match="'Depth'"):
        ms.load_signal("thickness", mesh)


def test_a_pickle_is_never_loaded(tmp_path):
    np.save(tmp_path / "s.npy", np.array([{}, 1], dtype=object))
    with pytest.raises(ms.InputError):
        ms.load_signal(tmp_path / "s.npy")


def test_pandas_missing_values_in_one_column(write, mesh):
    found = ms.load_signal(write('depth\n""\n1.5\n""\n2.5\n'), mesh)
    np.testing.assert_array_equal(found, [np.nan, 1.5, np.nan, 2.5])


def test_an_overlay_has_a_channel_per_frame_and_must_be_whole(tmp_path, mesh):
    frames, path = np.arange(8, dtype=np.float32).reshape(4, 2), tmp_path / "a.mgh"
    nibabel.MGHImage(frames[:, None, None], np.eye(4)).to_filename(path)
    np.testing.assert_array_equal(ms.load_signal(path, mesh), frames)
    whole = path.read_bytes()
    for damaged in (whole[:10], whole[:300], whole[:4] + b"\x7f" + whole[5:]):
        path.write_bytes(damaged)
        with pytest.raises(ms.InputError, match="truncated"):
            ms.load_signal(path, mesh)
