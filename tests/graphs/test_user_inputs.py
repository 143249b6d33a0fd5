"""Labels, tables and objects as users bring them to the networks."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
import trimesh
from numpy.testing import assert_allclose, assert_array_equal

import manifold_scatter as ms
from manifold_scatter import graphs
from manifold_scatter.graphs import Graph

N = 12
RING = Graph.from_networkx(nx.cycle_graph(N))
SIDES = np.arange(N) % 2
X = np.eye(2, dtype=np.float32)[SIDES]


def trained(domain, *arguments):
    with graphs.seeded(0):
        model = graphs.MLP(2, 2, dropout=0.0)
    return model, graphs.train_nodes(model, domain, *arguments, epochs=40, learning_rate=0.1)


@pytest.mark.parametrize(("given", "predicted"), [((-1, 1), (-1, 1)), ((7, "b"), ("7", "b"))])
def test_signed_and_mixed_labels_are_all_classes(given, predicted, tmp_path):
    model, _ = trained(RING, X, [given[side] for side in SIDES])
    graphs.save_model(tmp_path / "model.npz", model)
    found = graphs.predict_nodes(graphs.load_model(tmp_path / "model.npz"), RING, X)
    assert found.tolist() == [predicted[side] for side in SIDES]


def test_test_nodes_stay_out_of_a_default_training_set():
    pytest.importorskip("torch_geometric")
    losses, is_test = [], np.arange(N) >= 8
    for labels in (SIDES, np.where(is_test, 1 - SIDES, SIDES)):
        data = RING.to_pyg()
        data.x, data.y, data.test_mask = map(torch.tensor, (X, labels, is_test))
        losses.append(trained(data)[1].training_loss)
    assert losses[0] == losses[1]


def test_other_libraries_objects_and_edited_meshes():
    model = graphs.ScGCN(2, 2).eval()
    assert torch.equal(model(nx.cycle_graph(N), torch.tensor(X)), model(RING, torch.tensor(X)))
    mesh = ms.datasets.icosphere(0)
    before = model(mesh, torch.tensor(X))
    mesh.vertices[:, 0] *= 3
    after, twin = (
        model(mesh, torch.tensor(X)),
        trimesh.Trimesh(mesh.vertices, mesh.faces, process=False),
    )
    assert not torch.allclose(before, after)
    assert torch.allclose(model(twin, torch.tensor(X)), after)


def test_the_wrong_kind_of_model_is_refused():
    with pytest.raises(ms.InputError, match="per graph"):
        graphs.predict_graphs(graphs.GCN(2, 2), [RING, RING], [X, X])
    with pytest.raises(ms.InputError, match="per node"):
        graphs.train_nodes(graphs.GraphClassifier(graphs.GCN(2, 4), 2), RING, X, SIDES)


def test_a_batch_is_predicted_graph_by_graph_and_legs_reloads(tmp_path):
    members = [Graph(RING.adjacency, signals={"x": X * size}) for size in (1, 2, 3)]
    model = graphs.LEGS(2, 2, "rbf", hidden=5)
    expected = graphs.predict_graphs(model, members, [X, 2 * X, 3 * X], probabilities=True)
    graphs.save_model(tmp_path / "legs.npz", model)
    loaded = graphs.load_model(tmp_path / "legs.npz")
    assert_allclose(
        graphs.predict_graphs(loaded, Graph.batch(members), probabilities=True), expected
    )


def test_weights_do_not_load_into_other_settings(tmp_path):
    graphs.save_model(tmp_path / "model.npz", graphs.ScGCN(3, 2, alpha=3.0))
    graphs.load_model(tmp_path / "model.npz", into=graphs.ScGCN(3, n_outputs=2, alpha=3))
    with pytest.raises(ms.InputError, match="other settings"):
        graphs.load_model(tmp_path / "model.npz", into=graphs.ScGCN(3, 2))


def load(folder, features, labels, **options):
    pd.DataFrame({"source": range(N - 1), "target": range(1, N)}).to_csv(
        folder / "e.csv", index=False
    )
    for name, columns in (("f.csv", features), ("l.csv", labels)):
        pd.DataFrame(columns).to_csv(folder / name, **options)
    return ms.datasets.load_node_tables(*(folder / name for name in ("e.csv", "f.csv", "l.csv")))


def test_a_pandas_index_is_not_mistaken_for_the_nodes(tmp_path):
    ids = np.arange(N)
    data = load(tmp_path, {"paper": ids, "a": ids / 5}, {"paper": ids, "label": SIDES})
    assert_allclose(data.features, ids[:, None] / 5, rtol=1e-6)
    with pytest.raises(ms.InputError, match=r"ambiguous.*paper"):
        load(tmp_path, {"paper": ids[::-1], "a": ids / 5}, {"node": ids, "label": SIDES})
    with pytest.raises(ms.InputError, match=r"ambiguous.*paper"):
        load(tmp_path, {"node": ids, "a": ids / 5}, {"paper": ids[::-1], "label": SIDES})


@pytest.mark.parametrize("name", ["y", "target"])
def test_a_copy_of_the_classes_is_no_feature_but_a_measurement_is(tmp_path, name):
    ids, labels = np.arange(N), {"label": SIDES[::-1], "paper": np.arange(N)[::-1]}
    features = {"node": ids, "a": ids / 5, "train_mask": ids // 6, name: 3 * SIDES}
    with pytest.warns(ms.RepairWarning, match="left the column"):
        data = load(tmp_path, features, labels, index=False)
    assert data.features.shape == (N, 1)
    assert_array_equal(data.labels, SIDES)
    measured = {"node": ids, "a": ids / 5, name: np.sin(ids)}
    assert load(tmp_path, measured, labels, index=False).features.shape == (N, 2)
