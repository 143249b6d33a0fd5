import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from shape_files import AXES, blob
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import manifold_scatter as ms
from manifold_scatter.learn import Discriminants, ShapeClassifier, log_moments


@pytest.fixture(scope="module")
def collection():
    labels = np.repeat(list(AXES), 6)
    meshes = [blob(kind, seed) for seed, kind in enumerate(labels)]
    features = ms.ScatteringFeatures().fit(meshes)
    return features, features.transform(meshes), labels


@pytest.mark.parametrize("width", [4, 50])
def test_discriminants_solve_the_shrunk_system_on_training_samples_alone(width, rng):
    x, classes = rng.normal(size=(30, width)) * rng.uniform(1, 9, width), np.arange(30) % 4 - 1
    train, known = x[classes >= 0], classes[classes >= 0]
    z = (train - train.mean(axis=0)) / train.std(axis=0)
    means = np.array([z[known == k].mean(axis=0) for k in range(3)])
    within = np.cov((z - means[known]).T, bias=True)
    x[classes < 0] *= 1e6
    (rule,) = Discriminants(x, [0.3]).fit(classes)
    expected = np.linalg.solve(within + 0.3 * np.eye(width), means.T).T
    assert_allclose(rule.weights * train.std(axis=0), expected, atol=1e-10)


def test_without_shrinkage_they_are_fishers(rng):
    classes = np.arange(90) % 3
    x = rng.normal(size=(90, 5)) + 0.5 * classes[:, None]
    expected = LinearDiscriminantAnalysis().fit(x, classes).predict(x)
    assert_array_equal(Discriminants(x, [1e-9]).predict(classes)[0], expected)


def test_error_within_the_tolerance_is_not_blown_up(rng):
    """Paths that hold only the filters' error give away the class, and one real path is weak."""
    classes = np.arange(40) % 2
    sizes = np.ones((40, 30, 1, 1))
    sizes[:, 2:] = (1e-9 * (1 + classes))[:, None, None, None]
    sizes[:, 1] = (0.1 * (1 + 0.2 * classes))[:, None, None]
    (rule,) = Discriminants(log_moments(sizes, powers=[1]).reshape(40, -1), [1.0]).fit(classes)
    sizes[:, 2:] = (1e-8 * (1 - classes))[:, None, None, None]
    assert_array_equal(rule(log_moments(sizes, powers=[1]).reshape(40, -1)), classes)


def test_a_saved_classifier_labels_new_shapes(collection, tmp_path):
    classifier = ShapeClassifier(runs=2).fit_table(*collection)
    assert_array_equal(classifier.confusion_, 12 * np.eye(3))
    classifier.save(tmp_path / "model.npz")
    loaded = ShapeClassifier.load(tmp_path / "model.npz")
    assert loaded.predict([blob(kind, 99) for kind in AXES]).tolist() == list(AXES)
    assert_array_equal(loaded.predict_table(collection[1]), collection[2])

    stored = dict(np.load(tmp_path / "model.npz", allow_pickle=False))
    for change, cause in [
        ({"format_version": 99}, "version 99"),
        ({"features_version": 0}, "train it again"),
        ({"weights": stored["weights"][:, 1:]}, "damaged"),
        ({"record": "[]"}, "damaged"),
        ({"classes": stored["classes"].astype(object)}, "plain arrays"),
    ]:
        np.savez(tmp_path / "changed.npz", **(stored | change))
        with pytest.raises(ms.InputError, match=cause):
            ShapeClassifier.load(tmp_path / "changed.npz")


def test_copies_and_groups_cannot_flatter_random_labels(collection, rng):
    features, table, _ = collection
    table = table[0] * rng.lognormal(0, 0.1, (24, table.shape[1]))
    copies, labels = np.repeat(table, 3, axis=0), np.repeat(np.arange(24) % 4, 3)
    classifier = ShapeClassifier(runs=1)
    with pytest.warns(ms.RepairWarning, match="held out together"):
        assert classifier.fit_table(features, copies, labels).scores_[0] < 0.5
    near = copies * rng.lognormal(0, 0.001, copies.shape)
    assert classifier.fit_table(features, near, labels).scores_[0] > 0.8
    assert classifier.fit_table(features, near, labels, np.arange(72) // 3).scores_[0] < 0.5


def test_labels_that_allow_no_validation_are_refused(collection):
    features, table, labels = collection
    for y, groups, cause in [
        (labels[1:], None, "as many labels"),
        (["a"] * 18, None, "two classes"),
        ([None, *labels[1:]], None, "item 0 is missing"),
        (labels, np.arange(18) % 2, "three groups"),
        (labels, labels, "every class has only one group"),
    ]:
        with pytest.raises(ms.InputError, match=cause):
            ShapeClassifier().fit_table(features, table, y, groups)
