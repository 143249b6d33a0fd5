"""Loaders of node classification data: benchmarks, in their own formats, and users' tables."""

import json
import pickle

import numpy as np
import pytest
import scipy.sparse

import manifold_scatter as ms
from manifold_scatter import datasets
from manifold_scatter.datasets.plain_pickles import read_plain_pickle
from manifold_scatter.errors import RepairWarning


@pytest.mark.parametrize(
    ("name", "sizes", "split"),
    [
        ("cora", (2708, 5278, 1433, 7, 1), [140, 500, 1000]),
        ("Citeseer", (3327, 4552, 3703, 6, 1), [120, 500, 1000]),
        ("pubmed", (19717, 44324, 500, 3, 1), [60, 500, 1000]),
        ("DBLP", (17716, 52867, 1639, 4, 10), [80, 500, 17136]),
        ("texas", (183, 279, 1703, 5, 10), [87, 59, 37]),
        ("chameleon", (2277, 31371, 2325, 5, 10), [1092, 729, 456]),
        ("chameleon_filtered", (890, 8854, 2325, 5, 10), [409, 287, 194]),
    ],
)
def test_benchmarks_have_their_known_sizes(name, sizes, split, data_dir):
    data = datasets.load_nodes(name, data_dir)
    graph = data.graph
    assert (
        graph.n_nodes,
        graph.n_edges,
        data.n_features,
        data.n_classes,
        len(data.splits),
    ) == sizes
    assert np.sum(data.splits[0], axis=1).tolist() == split


@pytest.mark.filterwarnings("ignore")
def test_citeseer_equals_pygs_reading(data_dir):
    reader = pytest.importorskip("torch_geometric.io")
    theirs = reader.read_planetoid_data(str(data_dir / "planetoid"), "citeseer")
    ours = datasets.load_nodes("citeseer", data_dir)
    assert np.array_equal(ours.features.toarray(), theirs.x)
    assert np.array_equal(ours.labels.clip(min=0), theirs.y)
    assert np.array_equal(ours.splits[0], [theirs.train_mask, theirs.val_mask, theirs.test_mask])
    assert (ours.graph.adjacency != ms.graphs.Graph.from_pyg(theirs).adjacency).nnz == 0


def test_a_pickle_cannot_run_code(tmp_path):
    class MakesAFile:
        def __reduce__(self):
            return open, (str(tmp_path / "made"), "w")

    (tmp_path / "ind.cora.y").write_bytes(pickle.dumps(MakesAFile(), protocol=2))
    with pytest.raises(ms.InputError, match=r"ind\.cora\.y.*not allowed"):
        datasets.load_nodes("cora", tmp_path)
    assert not (tmp_path / "made").exists()
    (tmp_path / "cut").write_bytes(pickle.dumps({0: [1]}, protocol=2)[:-3])
    with pytest.raises(ms.InputError, match="damaged"):
        read_plain_pickle(tmp_path / "cut")


def test_corafull_is_read_without_its_pickled_arrays(tmp_path):
    links, words = scipy.sparse.csr_array(np.eye(6, k=1)), scipy.sparse.csr_array(np.eye(6, 4) / 2)
    arrays = {"labels": np.arange(6) % 2, "idx_to_node": np.array({0: "a"})}
    for prefix, matrix in (("adj", links), ("attr", words)):
        arrays |= {
            f"{prefix}_{p}": getattr(matrix, p) for p in ("data", "indices", "indptr", "shape")
        }
    np.savez(tmp_path / "cora.npz", **arrays)
    data = datasets.load_nodes("CoraFull", tmp_path)
    assert (data.graph.adjacency != links + links.T).nnz == (data.features != words).nnz == 0
    assert np.sum(data.splits[0], axis=1).tolist() == [2, 2, 2]
    np.savez(tmp_path / "cora.npz", **arrays | {"attr_indices": words.indices + 9})
    with pytest.raises(ms.InputError, match=r"cora\.npz: not in the data set's format"):
        datasets.load_nodes("corafull", tmp_path)


def test_wiki_cs_is_read(tmp_path):
    masks = np.eye(4, dtype=bool).tolist()
    content = {"features": [[0.5, -1]] * 4, "labels": [0, 1, 1, 0], "links": [[1, 0], [0], [3], []]}
    content |= {"train_masks": masks[:2], "val_masks": masks[1::-1], "test_mask": masks[3]}
    (tmp_path / "data.json").write_text(json.dumps(content | {"stopping_masks": [masks[2]] * 2}))
    data = datasets.load_nodes("wikics", tmp_path)
    assert data.graph.to_edges()[0].tolist() == [[0, 1], [2, 3]]
    assert [np.flatnonzero(mask).tolist() for mask in data.splits[1]] == [[1], [0, 2], [3]]


def test_the_karate_club_is_networkxs():
    networkx = pytest.importorskip("networkx")
    theirs, ours = networkx.karate_club_graph(), datasets.karate_club()
    assert ours.graph.to_edges()[0].tolist() == sorted(map(sorted, theirs.edges))
    assert ours.labels.tolist() == [theirs.nodes[node]["club"] == "Officer" for node in theirs]


def test_random_splits_are_stratified_and_skip_unknown_labels():
    labels = np.repeat([0, 1, -1], [100, 60, 5])
    counts = [np.bincount(labels[mask]).tolist() for mask in datasets.random_split(labels)]
    assert counts == [[20, 20], [30, 30], [50, 10]]
    counts = [
        np.bincount(labels[mask]).tolist() for mask in datasets.random_split(labels, 0.5, 0.1)
    ]
    assert counts == [[50, 30], [10, 6], [40, 24]]


EDGES = "source,target\nann,bo\nbo,cy\ncy,di\n"
FEATURES = "node,age,height\ndi,4,0.4\nann,1,0.1\ncy,3,0.3\nbo,2,0.2\n"
LABELS = "node,label\ncy,red\nann,blue\nbo,blue\n"


@pytest.fixture
def load(tmp_path):
    def write(edges=EDGES, features=FEATURES, labels=LABELS):
        paths = [tmp_path / f"{name}.csv" for name in ("edges", "features", "labels")]
        for path, text in zip(paths, (edges, features, labels), strict=True):
            path.write_text(text or "")
        return datasets.load_node_tables(*paths[:2], paths[2 if labels else 1])

    return write


@pytest.mark.filterwarnings("ignore::manifold_scatter.errors.RepairWarning")
@pytest.mark.parametrize(
    "tables",
    [
        {},
        {"labels": "cy,red\nann,blue\nbo,blue\n"},
        {"labels": "cy,red\nann,blue\nbo,ｂｌｕｅ.\n"},
        {"features": FEATURES + "Total,10,1\n"},
        {"labels": "person,class\ncy,red\nann,blue\nbo,blue\n"},
        {"labels": "person,team\ncy,red\nann,blue\nbo,blue\n"},
        {"labels": "Teams\n\nClass;ID\nred;CY\nblue; ann\n\nBlue;bo\nNA;di\n"},
        {"labels": ",node,label\n0,cy,red\n1,ann,blue\n2,bo,blue\n3,di,\n"},
        {"features": "id;age;height;label\nann;1;0,1;7\nbo;2;0,2;7\ncy;3;0,3;8\ndi;4;0,4;8\n"},
        {
            "features": "id,class,age,h\nann,blue,1,.1\nbo,blue,2,.2\ncy,red,3,.3\ndi,,4,.4\n",
            "labels": None,
        },
    ],
)
def test_tables_are_joined_by_name_however_typed(load, tables):
    data = load(**tables)
    assert data.graph.labels == ["ann", "bo", "cy", "di"]
    assert data.features.tolist() == [[1, 0.1], [2, 0.2], [3, 0.3], [4, 0.4]]
    assert data.named_labels.tolist() == ["blue", "blue", "red", ""]


def test_nodes_without_edges_and_a_given_split_are_kept(load):
    labels = "node,label,split\nann,1,Train\nbo,-1,train\ncy,1,val\ned,1.0,TEST\n"
    with pytest.warns(RepairWarning, match="added 1 node"):
        data = load(features=FEATURES + "ed,5,0.5\n", labels=labels)
    assert data.named_labels.tolist() == ["1", "-1", "1", "", "1"]
    assert [np.flatnonzero(mask).tolist() for mask in data.splits[0]] == [[0, 1], [2], [4]]


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"labels": LABELS + "zed,red\n"}, "labels.csv, line 5: node 'zed' is not in the graph"),
        ({"labels": LABELS + "cy,blue\n"}, "line 5: node 'cy' is listed twice"),
        ({"labels": "node,x,z\nann,1,2\nbo,2,1\n"}, "ambiguous which column"),
        ({"labels": "node,label,split\nann,a,train\nbo,b,trian\n"}, "line 3: 'trian' is not"),
        ({"features": FEATURES.replace("0.3", "")}, "node 'cy' has no finite value for 'height'"),
        ({"features": FEATURES.replace("cy,3,0.3\n", "")}, "have no row, such as 'cy'"),
    ],
)
def test_faulty_tables_are_named(load, tables, message):
    with pytest.raises(ms.InputError, match=message):
        load(**tables)
