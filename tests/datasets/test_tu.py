import functools
import hashlib
import http.server
import threading
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import manifold_scatter as ms
from manifold_scatter.datasets import DataNotFoundError, find_data, load_tu, tu

FILES = {
    "A": "1, 2\n2, 1\n1, 2\n2, 2\n5, 6\n6, 5\n",
    "graph_indicator": "1\n1\n1\n2\n3\n3\n",
    "graph_labels": "-1\r\n1\r\n1\r\n",
    "node_labels": "4\n4\n7\n4\n7\n7\n",
    "node_attributes": " 0.5,  1\n" * 6,
}


@pytest.fixture(autouse=True)
def _nothing_at_hand(monkeypatch, tmp_path):
    monkeypatch.delenv("MANIFOLD_SCATTER_DATA", raising=False)
    monkeypatch.setenv("MANIFOLD_SCATTER_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A folder that is served on loopback, and its address."""
    folder = tmp_path / "served"
    folder.mkdir()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield folder, f"http://127.0.0.1:{httpd.server_port}/"
        httpd.shutdown()


def write_zip(folder, name="TOY", **changes):
    with zipfile.ZipFile(folder / f"{name}.zip", "w") as archive:
        for part, text in (FILES | changes).items():
            if text is not None:
                archive.writestr(f"{name}//{name}_{part}.txt", text)
    return folder / f"{name}.zip"


@pytest.mark.parametrize("form", ["zip", "unpacked", "inside"])
def test_archives_and_folders_read_alike(tmp_path, form):
    path = write_zip(tmp_path)
    if form != "zip":
        with zipfile.ZipFile(path) as archive:
            archive.extractall(tmp_path / "tu")
        path.unlink()
    dataset = load_tu("TOY", tmp_path / "tu" / "TOY" if form == "inside" else tmp_path)
    assert [(g.n_nodes, g.n_edges) for g in dataset.graphs] == [(3, 1), (1, 0), (2, 1)]
    assert_array_equal(dataset.labels, [0, 1, 1])
    assert_array_equal(dataset.classes, [-1, 1])
    assert_array_equal(dataset.graphs[0].signals["label"], [4, 4, 7])
    assert_array_equal(dataset.graphs[1].signals["attributes"], [[0.5, 1]])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"A": None}, "TOY_A.txt is missing"),
        ({"A": "1, 2\n3, 4\n"}, "edge 2"),
        ({"A": "0, 1\n"}, "edge 1"),
        ({"A": "1, 2\n2"}, "TOY_A.txt"),
        ({"graph_labels": "1\n"}, "graph_labels.*shape"),
        ({"graph_indicator": "1\n3\n"}, "without gaps"),
    ],
)
def test_damaged_sets_name_file_and_cause(tmp_path, changes, cause):
    write_zip(tmp_path, **changes)
    with pytest.raises(ms.InputError, match=f"TOY.zip.*{cause}"):
        load_tu("TOY", tmp_path)


def test_a_download_is_asked_for_cached_and_checked(server, tmp_path, monkeypatch):
    folder, address = server
    monkeypatch.setattr(tu, "TU_URL", address)
    served = write_zip(folder, "REDDIT-MULTI-5K")
    with pytest.raises(DataNotFoundError, match="download=True"):
        load_tu("reddit-5k")
    assert len(load_tu("reddit-5k", download=True).graphs) == 3
    served.unlink()
    assert len(load_tu("REDDIT-5K").graphs) == 3
    (tmp_path / "cache/tu/REDDIT-MULTI-5K.zip").write_bytes(b"damaged")
    with pytest.raises(ms.InputError, match="checksum"):
        load_tu("reddit-5k")
    with pytest.raises(ms.InputError, match="download failed"):
        load_tu("reddit-5k", download=True)


def test_a_page_served_in_place_of_the_archive_is_not_kept(server, monkeypatch):
    folder, address = server
    monkeypatch.setattr(tu, "TU_URL", address)
    (folder / "TOY.zip").write_text("<html>Please sign in</html>")
    with pytest.raises(ms.InputError, match="not a zip"):
        load_tu("TOY", download=True)
    write_zip(folder)
    assert len(load_tu("TOY", download=True).graphs) == 3


def test_a_wrong_download_is_not_kept(server, tmp_path):
    folder, address = server
    (folder / "file").write_bytes(b"right")
    options = {"url": address + "file", "download": True}
    with pytest.raises(ms.InputError, match="checksum"):
        find_data("set/file", checksum=f"md5:{hashlib.md5(b'other').hexdigest()}", **options)
    assert not list((tmp_path / "cache/set").iterdir())
    path = find_data("set/file", checksum=f"md5:{hashlib.md5(b'right').hexdigest()}", **options)
    assert path.read_bytes() == b"right"


@pytest.mark.parametrize(
    ("name", "counts"), [("MUTAG", (188, 3371, 3721)), ("imdb-b", (1000, 19773, 96531))]
)
def test_real_sets_have_their_published_sizes(data_dir, name, counts):
    sizes = [(1, graph.n_nodes, graph.n_edges) for graph in load_tu(name, data_dir).graphs]
    assert tuple(np.sum(sizes, axis=0)) == counts
