import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import manifold_scatter as ms
from manifold_scatter import learn
from manifold_scatter.solvers.svm import decisions_along_path

GRID = {"svc__C": [0.5, 20], "svc__gamma": [0.05]}


@pytest.fixture
def task(rng):
    classes = np.arange(120) % 3
    features = (rng.standard_normal((120, 4)) + np.eye(4)[classes]) * [1, 100, 0.01, 1]
    return features, np.array(["a", "b", "c"])[classes], learn.assign_folds(classes, 4)


def machines(features):
    return learn.RbfSvms(features, *GRID.values(), relative=False)


@given(st.integers(2, 60), st.sampled_from([1e-3, 0.1, 30]), st.integers(0, 99))
def test_decisions_equal_libsvms(n, gamma, seed):
    rng, penalties = np.random.default_rng(seed), [10, 0.01, 1]
    kernel = rbf_kernel(rng.integers(4, size=(n + 5, 3)), gamma=gamma)  # with repeated points
    signs = np.concatenate([[1, -1], rng.choice([-1, 1], n - 2), np.zeros(5)])
    for penalty, ours in zip(
        penalties, decisions_along_path(kernel, signs, penalties), strict=True
    ):
        model = SVC(C=penalty, kernel="precomputed", tol=1e-6).fit(kernel[:n, :n], signs[:n])
        assert_allclose(ours, model.decision_function(kernel[:, :n]), atol=0.02)


def test_nesting_equals_scikit_learns(task):
    features, labels, folds = task
    pipeline, expected = make_pipeline(StandardScaler(), SVC()), labels.copy()
    for fold in range(4):
        search = GridSearchCV(pipeline, GRID, cv=PredefinedSplit(folds[folds != fold]))
        search.fit(features[folds != fold], labels[folds != fold])
        expected[folds == fold] = search.predict(features[folds == fold])
    for family in (machines(features), learn.Estimators(pipeline, features, GRID)):
        result = learn.nested_cross_validation(family, labels, folds)
        assert_array_equal(result.predictions, expected)
        assert result.scores.mean() == pytest.approx(np.mean(expected == labels))


def test_inner_winners_vote(task):
    features, labels, folds = task
    ballots = []
    for fold in (1, 2, 3):
        training = ~np.isin(folds, (0, fold))
        models = [make_pipeline(StandardScaler(), SVC(C=c, gamma=0.05)) for c in GRID["svc__C"]]
        for model in models:
            model.fit(features[training], labels[training])
        scores = [model.score(features[folds == fold], labels[folds == fold]) for model in models]
        ballots.append(models[np.argmax(scores)].predict(features[folds == 0]))
    expected = [max("abc", key=list(votes).count) for votes in np.transpose(ballots)]
    result = learn.nested_cross_validation(machines(features), labels, folds, vote=True)
    assert_array_equal(result.predictions[folds == 0], expected)


@pytest.mark.parametrize("vote", [False, True])
def test_a_fold_has_no_say_in_its_own_predictions(task, vote):
    features, labels, folds = task
    before = learn.nested_cross_validation(learn.RbfSvms(features), labels, folds, vote=vote)
    outlier, *others = np.flatnonzero(folds == 0)
    features[outlier], labels[folds == 0] = 1e6, "a"
    after = learn.nested_cross_validation(learn.RbfSvms(features), labels, folds, vote=vote)
    assert_array_equal(after.predictions[others], before.predictions[others])


def test_the_informative_family_is_chosen(task, rng):
    _, labels, folds = task
    families = {
        "noise": learn.RbfSvms(rng.random((120, 3))),
        "constant": learn.RbfSvms(np.ones((120, 2))),
        "oracle": learn.KernelSvms(labels == labels[:, None]),
    }
    result = learn.nested_cross_validation(families, labels, folds)
    assert {choice["family"] for choice in result.choices} == {"oracle"}
    assert (result.scores == 1).all()


def test_principal_components_come_from_the_training_samples(task):
    features, _, folds = task
    expected = make_pipeline(StandardScaler(), PCA(0.7)).fit(features[folds > 0])
    ours = learn.RbfSvms(features, variance=0.7).coordinates(folds > 0)
    assert_allclose(abs(ours), abs(expected.transform(features)), atol=1e-9)


def test_training_sizes_use_the_stated_folds(task):
    features, labels, folds = task
    family = learn.RbfSvms(features, [1], [0.05], relative=False)
    scores = learn.accuracy_by_training_size(family, labels, [1, 2], folds)
    model = make_pipeline(StandardScaler(), SVC(gamma=0.05))
    model.fit(features[folds == 1], labels[folds == 1])
    assert scores[0, 0] == model.score(features[folds > 1], labels[folds > 1])


@given(st.lists(st.integers(0, 11), min_size=40, max_size=80, unique=False), st.booleans())
def test_folds_keep_groups_together_and_none_is_empty(groups, stratify):
    groups = np.array([*range(12), *groups])
    folds = learn.assign_folds(np.arange(len(groups)) % 3, 5, groups=groups, stratify=stratify)
    assert set(folds) == set(range(5))
    assert all(len(set(folds[groups == group])) == 1 for group in range(12))


def test_bad_input_names_its_cause(task):
    features, labels, _ = task
    for call, cause in [
        (lambda: learn.nested_cross_validation(machines(features), labels[1:]), "120"),
        (lambda: learn.nested_cross_validation(machines(features), np.ones(120)), "two classes"),
        (lambda: learn.assign_folds(labels, 4, groups=labels), "3 groups"),
        (lambda: learn.RbfSvms([[1.0], [np.nan]]), "row 1"),
        (lambda: learn.KernelSvms(features), "symmetric"),
    ]:
        with pytest.raises(ms.InputError, match=cause):
            call()
