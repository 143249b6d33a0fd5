"""The trainer, its three tasks, saved models, the baselines and the search."""

import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import manifold_scatter as ms
from manifold_scatter import datasets, graphs
from manifold_scatter.graphs import Graph
from manifold_scatter.graphs.recipes import MODELS

DATA = datasets.generate_communities(300, 3)
TRAIN, VALIDATION, TEST = DATA.splits[0]
SCRIPTS = Path(__file__).parents[2] / "graphs"


def trained(model="gcn", labels=DATA.labels, seed=0, **recipe):
    problem = DATA.graph, DATA.features, labels, TRAIN, VALIDATION
    device = recipe.pop("device", None)
    recipe = {"model": model, "epochs": 30} | recipe
    return graphs.train_recipe(recipe, *problem, seed=seed, device=device)


def accuracy(guesses, where=TEST):
    return np.mean((guesses == DATA.labels)[where])


@pytest.mark.parametrize("name", MODELS)
def test_every_model_learns_and_survives_saving(name, tmp_path):
    names = np.array(["ant", "bee", "cat"])
    model, x, _ = trained(name, names[DATA.labels], learning_rate=0.03, weight_decay=0.0)
    graphs.save_model(tmp_path / "model.npz", model)
    loaded = graphs.load_model(tmp_path / "model.npz")
    torch.testing.assert_close(loaded(DATA.graph, x), model(DATA.graph, x), rtol=0, atol=0)
    new = datasets.generate_communities(300, 3, seed=1)
    guesses = graphs.predict_nodes(loaded, new.graph, new.features)
    assert np.mean(guesses == names[new.labels]) > 0.42  # three standard errors above chance


@pytest.mark.parametrize("keep", ["score", "loss"])
def test_training_stops_early_and_restores_the_best_epoch(keep):
    model, x, history = trained(epochs=500, patience=5, keep=keep, learning_rate=0.1)
    assert history.best_epoch < len(history.training_loss) - 1 < 200
    assert accuracy(graphs.predict_nodes(model, DATA.graph, x), VALIDATION) == history.score
    if keep == "score":
        assert history.score == max(history.validation_score)
    else:
        assert history.best_epoch == np.argmin(history.validation_loss)


def test_the_seed_alone_decides_and_test_labels_are_never_read():
    state = torch.get_rng_state()
    first = trained(consistency=1.0)[2]
    assert torch.equal(state, torch.get_rng_state())
    assert trained(labels=np.where(TEST, 7, DATA.labels), consistency=1.0)[2] == first
    assert trained(seed=1, consistency=1.0)[2] != first
    assert trained()[2] != first


def test_pyg_data_supplies_labels_and_masks():
    pytest.importorskip("torch_geometric")
    data = DATA.graph.to_pyg()
    data.x, data.y = torch.tensor(DATA.features.toarray()), torch.tensor(DATA.labels)
    data.train_mask, data.val_mask = torch.tensor(TRAIN), torch.tensor(VALIDATION)
    with graphs.seeded(1):
        model = graphs.GCN(DATA.n_features, 3)
    assert graphs.train_nodes(model, data, epochs=30) == trained()[2]


def with_nan(features):
    spoiled = features.toarray()
    spoiled[5, 7] = np.nan
    return spoiled


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": DATA.labels[1:]}, "300 nodes need 300 labels"),
        ({"labels": DATA.labels + 1}, "need 4 outputs"),
        ({"labels": DATA.labels / 2}, "no class number"),
        ({"labels": np.where(TRAIN, np.nan, DATA.labels)}, "has no label"),
        ({"train": TRAIN[1:]}, r"training mask must have shape \(300,\)"),
        ({"train": TRAIN.astype(int)}, "make it boolean"),
        ({"train": np.zeros(300, bool)}, "training set is empty"),
        ({"train": []}, "training set is empty"),
        ({"train": [-1]}, "outside 0 to 299"),
        ({"validation": TRAIN}, "both the training and the validation"),
        ({"x": with_nan(DATA.features)}, "node 5, column 7"),
        ({"x": with_nan(DATA.features) + 1}, "node 5, column 7"),
        ({"x": DATA.features * 1e38}, "training loss is"),
        ({"lr": 0.1}, "learning_rate"),
    ],
)
def test_bad_problems_are_named(change, message):
    problem = {"x": DATA.features, "labels": DATA.labels, "train": TRAIN, "validation": VALIDATION}
    with pytest.raises(ms.InputError, match=message):
        graphs.train_nodes(graphs.GCN(DATA.n_features, 3), DATA.graph, **problem | change)


@pytest.mark.cuda
@pytest.mark.parametrize("name", ["gat", "gsan"])
def test_training_on_a_device(name):
    model, x, _ = trained(name, epochs=8, consistency=0.5, learning_rate=0.05, device="cuda")
    assert accuracy(graphs.predict_nodes(model, DATA.graph, x)) > 0.5


def test_graphs_are_classified_with_pooling(tmp_path):
    sizes = range(4, 24)
    paths = [Graph.from_edges([(i, i + 1) for i in range(n)]) for n in sizes]
    stars = [Graph.from_edges([(0, i + 1) for i in range(n)]) for n in sizes]
    members, labels = paths + stars, ["path"] * 20 + ["star"] * 20
    signals, numbers = [np.ones(member.n_nodes) for member in members], np.arange(40)
    with graphs.seeded(0):
        model = graphs.GraphClassifier(graphs.GIN(1, 16, batch_norm=True), 2, pooling="max")
    subsets = numbers % 4 < 2, numbers % 4 == 2
    graphs.train_graphs(model, members, signals, labels, *subsets, batch_size=10, epochs=25)
    graphs.save_model(tmp_path / "model.npz", model)
    loaded = graphs.load_model(tmp_path / "model.npz")
    assert graphs.predict_graphs(loaded, members[3::4], signals[3::4]).tolist() == labels[3::4]


def test_saved_models_are_checked(tmp_path):
    path, custom = tmp_path / "model.npz", graphs.ScGCN(3, 2, wavelets=ms.Wavelets([1, 2, 3, 5]))
    graphs.save_model(path, custom)
    with pytest.raises(ms.InputError, match="into="):
        graphs.load_model(path)
    twin = graphs.load_model(path, into=graphs.ScGCN(3, 2, wavelets=ms.Wavelets([1, 2, 3, 5])))
    torch.testing.assert_close(twin.state_dict(), custom.state_dict())
    with pytest.raises(ms.InputError, match="has shape"):
        graphs.load_model(path, into=graphs.ScGCN(4, 2))
    stored, foreign = dict(np.load(path)), {"recipe": {"kind": "print", "arguments": [[], {}]}}
    for change, message in [
        ({"format_version": 2}, "format version 2"),
        ({"model": json.dumps(foreign)}, "damaged"),
        ({"model": np.array([print], object)}, "plain arrays"),
    ]:
        np.savez(path, **stored | change)
        with pytest.raises(ms.InputError, match=message):
            graphs.load_model(path)


@given(st.integers(8, 30), st.floats(0.3, 0.6), st.integers(0, 99))
def test_edge_splits_leak_nothing(n, density, seed):
    upper = np.triu(np.random.default_rng(seed).random((n, n)) < density, 2) + np.eye(n, k=1)
    graph = Graph(upper + upper.T)
    split = graphs.split_edges(graph, seed=seed)
    held = split.validation, split.test
    edges = np.concatenate([split.graph.to_edges()[0], *(links.edges for links in held)])
    assert sorted(edges.tolist()) == graph.to_edges()[0].tolist()
    absent = np.concatenate([links.non_edges for links in held])
    assert len(np.unique(absent, axis=0)) == len(absent) == graph.n_edges - split.graph.n_edges
    assert (absent[:, 0] < absent[:, 1]).all()
    assert not upper[*absent.T].any()


def test_links_are_predicted_on_a_ring():
    ring = Graph.from_edges([(i, (i + step) % 100) for i in range(100) for step in (1, 2, 3)])
    split, x = graphs.split_edges(ring), np.eye(100)
    with graphs.seeded(0):
        model = graphs.GraphAutoencoder(graphs.GCN(100, 16, n_layers=1, dropout=0.0))
    graphs.train_links(model, split, x, epochs=40)
    pairs = np.concatenate([split.test.edges, split.test.non_edges])
    auc = roc_auc_score(np.arange(60) < 30, graphs.predict_links(model, split.graph, x, pairs))
    assert graphs.score_links(model, split, x)["auc"] == pytest.approx(auc)
    assert auc > 0.9


def test_walk_baselines_equal_dense_solves():
    adjacency = DATA.graph.adjacency.toarray()
    laplacian, sources = np.diag(adjacency.sum(0)) - adjacency, np.eye(3)[DATA.labels[TRAIN]]
    free = ~TRAIN & (DATA.graph.degrees > 0)
    harmonic = np.linalg.solve(laplacian[free][:, free], adjacency[free][:, TRAIN] @ sources)
    guesses = graphs.label_propagation(DATA.graph, DATA.labels, TRAIN)
    assert (guesses[free] == (harmonic / harmonic.sum(axis=0)).argmax(axis=1)).all()
    absorbed = np.linalg.inv(laplacian + 0.1 * np.eye(300))[free][:, TRAIN] @ sources
    guesses = graphs.absorbing_walks(DATA.graph, DATA.labels, TRAIN, absorption=0.1)
    assert (guesses[free] == absorbed.argmax(axis=1)).all()


def test_a_labelled_hub_does_not_win_every_node():
    truth, hub = DATA.labels, int(DATA.graph.degrees.argmax())
    leaves = np.flatnonzero(DATA.graph.degrees == 3)
    train = [hub, *(leaves[truth[leaves] == c][0] for c in range(3) if c != truth[hub])]
    assert np.mean(graphs.label_propagation(DATA.graph, truth, train) == truth[hub]) < 0.6


def test_a_component_without_labels_takes_the_commonest_class():
    graph = Graph.from_edges([(0, 1), (1, 2), (2, 3), (4, 5)])
    for method in (graphs.label_propagation, graphs.absorbing_walks):
        assert "".join(method(graph, ["a", "b", "b", None, "", np.nan])) == "abbbbb"


def test_scattering_features_help_an_svm():
    plain, scattered = (
        accuracy(graphs.node_svm(x, DATA.labels, TRAIN, VALIDATION))
        for x in (DATA.features, graphs.node_scattering(DATA.graph, DATA.features))
    )
    assert 0.4 < plain < scattered


def test_homophily_of_a_path():
    path, labels = Graph.from_edges([(0, 1), (1, 2), (2, 3), (3, 4)]), [0, 0, 1, 1, -1]
    values = [graphs.homophily(path, labels, kind) for kind in ("edge", "node", "adjusted")]
    assert values == pytest.approx([2 / 3, 3 / 4, 1 / 3])


def test_the_search_prefers_a_steady_recipe_to_a_lucky_one():
    def score(recipe, run):
        return 9.0 * (run == 0) if recipe["a"] == 1 else recipe["a"]

    trials = graphs.search(score, [{"a": 0}], {"a": [0, 1, 2, 3]}, n_trials=10)
    assert (len(trials), trials[0].recipe, trials[0].scores) == (4, {"a": 3}, [3] * 4)


@pytest.mark.parametrize(
    ("script", "methods", "floor"),
    [
        ("node_classification.py", "gcn,absorbing-walks,scattering-svm,hybrid-low-pass", 0.55),
        ("link_prediction.py", "gae", 0.5),
    ],
)
def test_studies_run_without_data(script, methods, floor, tmp_path, monkeypatch):
    monkeypatch.delenv("MANIFOLD_SCATTER_DATA", raising=False)
    monkeypatch.setenv("MANIFOLD_SCATTER_CACHE", str(tmp_path))
    options = ["--methods", methods, "--runs", "1", "--json", str(tmp_path / "rows.json")]
    monkeypatch.setattr(sys, "argv", [script, *options])
    runpy.run_path(str(SCRIPTS / script), run_name="__main__")
    rows = json.loads((tmp_path / "rows.json").read_text())["rows"]
    assert {row["method"] for row in rows} == set(methods.split(","))
    assert all(row["dataset"] == "communities" and floor < row["mean"] <= 1 for row in rows)


def test_the_study_keeps_the_scale_of_measured_features(tmp_path, monkeypatch):
    """The class is in the size of the one feature, which normalised rows would lose."""
    tables = {
        "edges.csv": "source,target\n" + "".join(f"n{i},n{i + 1}\n" for i in range(59)),
        "nodes.csv": "node,age,label\n"
        + "".join(f"n{i},{20 + i % 7 + 40 * (i % 2)},{'ab'[i % 2]}\n" for i in range(60)),
    }
    monkeypatch.chdir(tmp_path)
    for name, text in tables.items():
        Path(name).write_text(text)
    options = "--tables edges.csv nodes.csv nodes.csv --methods mlp svm --runs 1 --json rows.json"
    monkeypatch.setattr(sys, "argv", ["study", *options.split()])
    runpy.run_path(str(SCRIPTS / "node_classification.py"), run_name="__main__")
    assert [row["mean"] for row in json.loads(Path("rows.json").read_text())["rows"]] == [1, 1]


def test_gcn_reaches_its_published_accuracy_on_cora(data_dir):
    cora, scores = datasets.load_nodes("cora", data_dir), []
    train, validation, test = cora.splits[0]
    for seed in range(3):
        problem = cora.graph, cora.features, cora.labels, train, validation
        recipe = {"model": "gcn", "normalize": 1, "decay": "first", "keep": "loss"}
        model, x, _ = graphs.train_recipe(recipe, *problem, seed=seed)
        scores.append(np.mean((graphs.predict_nodes(model, cora.graph, x) == cora.labels)[test]))
    assert np.mean(scores) == pytest.approx(0.815, abs=0.015)  # one run varies by 0.007
