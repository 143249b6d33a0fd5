import gzip

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse

import manifold_scatter as ms
from manifold_scatter import InputError, RepairWarning
from manifold_scatter.graphs import load_graph

pytestmark = pytest.mark.filterwarnings("error::manifold_scatter.RepairWarning")

EDGES = {("Ana", "Zoë"): 1.5, ("NA", "Zoë"): 2, ("Li Wei", "NA"): 0.25, ("Ana", "NA"): 4}
BODY = "".join(f"{a},{b},{weight}\n" for (a, b), weight in EDGES.items())
CLEAN = "source,target,weight\n" + BODY
BANNER = "%%MatrixMarket matrix coordinate real "


@pytest.fixture
def load(tmp_path):
    def load(content, name="graph.csv", **options):
        (tmp_path / name).write_bytes(content.encode())
        return load_graph(tmp_path / name, **options)

    return load


def edges_of(graph):
    pairs, weights = graph.to_edges()
    ends = (tuple(sorted(graph.labels[node] for node in pair)) for pair in pairs)
    return dict(zip(ends, weights, strict=True))


SPELLINGS = {
    "clean": CLEAN,
    "no header": BODY,
    "own header": "Person A,Person B,Weight (kg)\n" + BODY,
    "european": "\ufeff" + CLEAN.replace(",", ";").replace(".", ",").replace("\n", "\r\n") + ";;",
    "title": "Friends in class 4b\n\n" + CLEAN.replace(",", "\t"),
    "stray spaces": CLEAN.replace(",", " , "),
    "decomposed accent": CLEAN.replace("ë", "e\u0308", 1),
    "other order": "Weight,Type,Target,Source\n"
    + "".join(f"{w},Undirected,{a},{b}\n" for (a, b), w in EDGES.items()),
    "data frame": ",a,b,weight\n" + "".join(f"{i},{r}\n" for i, r in enumerate(BODY.splitlines())),
    "saved twice": "Unnamed: 0,a,b,weight\n"
    + "".join(f"{i},{r}\n" for i, r in enumerate(BODY.splitlines())),
    "both directions": CLEAN + "".join(f"{b},{a},{w}\n" for (a, b), w in EDGES.items()),
    "matrix": ",Ana,Zoë,NA,Li Wei\nAna,0,1.5,4,0\nZoë,1.5,0,2,0\nNA,4,2,0,.25\nLi Wei,0,0,.25,0",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_graph(load, spelling):
    assert edges_of(load(SPELLINGS[spelling])) == EDGES


@pytest.mark.parametrize("above", ["", "from,to\n", "My friends\nNode 1,Node 2\n", "user,pal\n"])
def test_a_header_among_names_is_no_edge(load, above):
    assert load(above + "a,b\nb,c\nc,a\n").labels == ["a", "b", "c"]


def test_an_unknown_header_among_names_is_ambiguous(load):
    content = "pupil,pal\na,b\nb,c\nc,a\n"
    with pytest.raises(InputError, match=r"line 1.*ambiguous"):
        load(content)
    assert load(content, header=True).n_points == 3
    assert load(content, header=False).n_points == 5


def test_a_first_row_of_names_among_numbers_stays_an_edge(load):
    assert load("hub root\nhub 1\n1 2\n2 3\n3 4\n4 5\n5 6\n").n_edges == 7


def test_numbers_are_names_in_numeric_order(load):
    graph = load("100 9.0\n9 2.000000000000000000e+01\n20 007\n9007199254740993 100\n")
    assert graph.labels == ["007", "9", "20", "100", "9007199254740993"]
    assert graph.n_edges == 4


def test_row_numbers_from_r_are_no_nodes(load):
    assert load('"from" "to"\n"1" 7 8\n"2" 8 9\n').labels == ["7", "8", "9"]


def test_repeats_and_loops_are_reported(load):
    with pytest.warns(RepairWarning, match="duplicate.*self-loop"):
        assert edges_of(load("1 2\n2 3\n2 1\n3 3\n")) == {("1", "2"): 1, ("2", "3"): 1}


def test_the_column_of_weights(load):
    rows = "\na,b,2\nb,c,3\n"
    assert set(edges_of(load("from,to,year" + rows)).values()) == {1}
    with pytest.warns(RepairWarning, match="'flow'"):
        assert set(edges_of(load("from,to,flow" + rows)).values()) == {2, 3}
    assert set(edges_of(load("from,to,distance" + rows, weight="Distance")).values()) == {2, 3}
    assert set(edges_of(load("a b 2 99\nb c 3 98", weight="3")).values()) == {2, 3}
    assert set(edges_of(load(CLEAN, weight=False)).values()) == {1}


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (CLEAN + "\nAna,Bo,-1\n", "g.csv", "line 7: .*negative"),
        (CLEAN + "Zoë,Ana,3\n", "g.csv", "lines 2 and 6: .*conflicting"),
        (CLEAN + "Ana,,1\n", "g.csv", "line 6: .*lacks"),
        ("1,2\n2,NA\n3,1\n", "g.csv", "line 2: .*lacks"),
        ("target,weight\na,1\nb,2\n", "g.csv", "two columns of nodes"),
        (CLEAN + "Ana,Bo,\n", "g.csv", "line 6: column 3 is empty"),
        ("Ana,Zoë\n" + BODY, "g.csv", "line 1: the row has 2 cells"),
        ("source,target\n", "g.csv", "no rows"),
        ("from,to,distance\na,b,2\n", "g.csv", "ambiguous"),
        ("1 2 1082040961\n2 3 1082155839\n", "g.txt", "times, or weights"),
        ("1 2\n", "g.txt.gz", "not packed with gzip"),
        ("a knows b\nb knows c\n", "g.txt", "ambiguous"),
        (BANNER + "general\n2 2 1\n1 2 1\n", "g.mtx", "line 3: .*directed"),
        (BANNER + "symmetric\n2 2 1\n0 1 1\n", "g.mtx", "line 3: indices"),
        (BANNER + "symmetric\n2 2 999999999999\n2 1 1\n", "g.mtx", "truncated"),
        (BANNER + "symmetric\n9999999999 9999999999 0\n", "g.mtx", "line 2: .*nodes"),
        (BANNER + "general\n2 3 0\n", "g.mtx", "square"),
        ("<graphml><graph>\n<node id='a'/>", "g.graphml", "line 2: .*truncated"),
        ("<g><node id='a'/>\n<edge source='a' target='b'/></g>", "g.graphml", "line 2: .*'b'"),
        ("<!DOCTYPE g [<!ENTITY a 'aa'>]><g>&a;</g>", "g.graphml", "entities"),
        *(("", name, "empty") for name in ("g.csv", "g.mtx", "g.graphml")),
    ],
)
def test_errors_name_the_line_and_the_cause(load, content, name, message):
    with pytest.raises(InputError, match=message):
        load(content, name)


@pytest.mark.parametrize("symmetry", ["general", "symmetric"])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.coo_array])
def test_matrix_market_agrees_with_scipy(tmp_path, rng, form, symmetry):
    upper = np.triu(rng.random((7, 7)) * (rng.random((7, 7)) < 0.6), 1)
    upper[:, -1] = 0
    scipy.io.mmwrite(tmp_path / "g.mtx", form(upper + upper.T), symmetry=symmetry)
    graph = load_graph(tmp_path / "g.mtx")
    np.testing.assert_allclose(graph.adjacency.toarray(), upper + upper.T, rtol=1e-15)


@pytest.mark.parametrize(
    ("write", "name"),
    [
        (nx.write_graphml, "g.graphml"),
        (nx.write_edgelist, "g.edges"),
        (nx.write_edgelist, "g.txt.gz"),
        (nx.write_weighted_edgelist, "g.txt"),
    ],
)
def test_files_from_networkx(tmp_path, write, name):
    source = nx.karate_club_graph()
    source.edges[0, 1]["weight"] = 0.5
    nx.set_edge_attributes(source, "Ana's, or Bo's", "note")
    write(source, tmp_path / name)
    adjacency = load_graph(tmp_path / name).adjacency
    np.testing.assert_array_equal(adjacency.toarray(), nx.to_numpy_array(source))


def test_graphml_keeps_isolated_nodes_and_numeric_attributes(tmp_path):
    source = nx.Graph([("b", "a")])
    source.add_nodes_from([("a", {"age": 3, "town": "Ulm"}), ("<c>", {"age": 4.5})])
    nx.write_graphml(source, tmp_path / "g.graphml")
    graph = load_graph(tmp_path / "g.graphml")
    assert graph.labels == ["b", "a", "<c>"]
    assert list(graph.signals) == ["age"]
    np.testing.assert_array_equal(graph.signals["age"], [np.nan, 3, 4.5])


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("columns", [None, list("abcdef")])
def test_a_matrix_from_pandas_or_numpy(tmp_path, rng, index, columns):
    upper = np.triu(rng.integers(1, 9, (6, 6)), 1)
    pd.DataFrame(upper + upper.T, columns=columns).to_csv(tmp_path / "g.csv", index=index)
    np.save(tmp_path / "g.npy", upper + upper.T)
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(ms.load(path).adjacency.toarray(), upper + upper.T)


def test_the_numbered_header_of_a_data_frame_is_no_edge(load):
    assert edges_of(load(",0,1\n0,0,2\n1,2,1\n2,1,3\n")).keys() == {
        ("0", "2"),
        ("1", "2"),
        ("1", "3"),
    }


def test_a_cut_gzip_file_is_refused(tmp_path):
    (tmp_path / "g.txt.gz").write_bytes(gzip.compress(CLEAN.encode())[:-9])
    with pytest.raises(InputError, match=r"g.txt.gz: the file is truncated"):
        ms.load(tmp_path / "g.txt.gz")
