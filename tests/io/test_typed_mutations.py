"""However a valid file is damaged, it is read or refused in one line."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import manifold_scatter as ms
from manifold_scatter.graphs import Graph, load_graph
from manifold_scatter.io.results import load_coefficients, save_coefficients

pytestmark = pytest.mark.filterwarnings("ignore::manifold_scatter.RepairWarning")

GRAPH = Graph.from_edges([("a", "b"), ("b", "c")])
GRAPHML = b"""<?xml version="1.0" encoding="utf-8"?><graphml>
<key id="w" for="edge" attr.name="weight" attr.type="double"><default>2</default></key>
<key id="s" for="node" attr.name="size" attr.type="int"/><graph edgedefault="undirected">
<node id="a"><data key="s">1</data></node><node id="b"/><node id="c"/>
<edge source="a" target="b"><data key="w">0.5</data></edge><edge source="b" target="c"/>
</graph></graphml>"""
FILES = {
    "named.csv": (b'Title\nfrom;to;weight\na;"b c";1,5\n# note\n"b c";d;2\n', load_graph),
    "numbered.txt": (b"1 2 0.5\n2 3 1\n3 1 2\n", ms.load),
    "matrix.csv": (b",a,b,c\na,0,1,2\nb,1,0,0\nc,2,0,0\n", load_graph),
    "networkx.edges": (b"1 2 {'weight': 2}\n2 3 {'weight': 0.5}\n", load_graph),
    "sparse.mtx": (
        b"%%MatrixMarket matrix coordinate real symmetric\n3 3 2\n2 1 .5\n3 2 1\n",
        load_graph,
    ),
    "dense.mtx": (b"%%MatrixMarket matrix array real general\n2 2\n0\n1\n1\n0\n", load_graph),
    "graph.graphml": (GRAPHML, load_graph),
    "keyed.csv": (b"node,v\nc,1.5\na,2\nb,NA\n", lambda path: ms.load_signal(path, GRAPH)),
    "numbered.csv": (b"vertex\tv\n0\t1,5\n2\t2\n1\t3\n", ms.load_signal),
    "column.csv": (b"depth\n1,5\n2\n3,25\n", ms.load_signal),
}
PIECES = [
    *(bytes([byte]) for byte in b',;\t \n\r"#%-.0<>/e\0\xff'),
    b"",
    b"nan",
    b"1e999",
    b"99999999999",
]
EDITS = st.lists(
    st.tuples(
        st.integers(0, 2000), st.sampled_from([0, 1, 1, 2, 5, 20, 9999]), st.sampled_from(PIECES)
    ),
    min_size=1,
    max_size=4,
)


def damage(content, edits):
    for position, length, piece in edits:
        start = position % (len(content) + 1)
        content = content[:start] + piece + content[start + length :]
    return content


def outcome(read, path):
    try:
        return read(path)
    except ms.InputError as error:
        message = str(error)
    assert path.name in message
    assert "\n" not in message
    return None


@pytest.mark.parametrize("name", FILES)
@settings(max_examples=120)
@given(edits=EDITS)
def test_a_damaged_text_file(tmp_path_factory, name, edits):
    (content, read), path = FILES[name], tmp_path_factory.getbasetemp() / name
    path.write_bytes(damage(content, edits))
    result = outcome(read, path)
    if isinstance(result, Graph):
        assert (result.adjacency != result.adjacency.T).nnz == 0
        assert ((result.adjacency.data > 0) & np.isfinite(result.adjacency.data)).all()
        assert len(set(result.labels)) == result.n_points


@settings(max_examples=120)
@given(edits=EDITS)
def test_a_damaged_result_never_gives_other_numbers(tmp_path_factory, edits):
    path = tmp_path_factory.getbasetemp() / "stored.npz"
    save_coefficients(path, {"x": np.arange(3.0)}, GRAPH)
    path.write_bytes(damage(path.read_bytes(), edits))
    result = outcome(lambda path: load_coefficients(path, GRAPH), path)
    assert result is None or result["x"].tolist() == [0, 1, 2]
