"""Classify MNIST digits projected onto the sphere.

mnist-nr-nr, mnist-r-r and mnist-nr-r train and test on upright digits (nr) or on digits with an
independent rotation each (r): ten classes, invariant scattering features, one hidden layer.
mnist-published is the set-up of Perlmutter, Gao, Wolf and Hirn: nine classes on an icosphere, one
rotation for all, windowed features and an RBF SVM.
"""

import functools

import numpy as np
import torch
from scipy.spatial.transform import Rotation

import manifold_scatter as ms
from manifold_scatter.transforms import CrossSpectra, Fields, Joined, TripleProducts, Windowed

# S2CNN's accuracies, and that of the mesh scattering paper.
PUBLISHED = {"nr-nr": 0.96, "r-r": 0.95, "nr-r": 0.94, "published": 0.95}
METHODS = ("scattering", "mesh-scattering")
CHUNK = 2000
NSIDE = 16
HIDDEN, DROPOUT, EPOCHS, BATCH = 512, 0.3, 15, 256
SVM_GRID = {"C": [50, 100, 250, 650], "gamma": [1e-4, 2.5e-4, 5e-4, 0.001, 0.005, 0.01]}
SVM_TUNING_SIZE = 4000


def invariant_scattering():
    spectra = CrossSpectra(12, Fields(orientations=(0, 2, 3, 4)), normalize=True)
    triples = TripleProducts(fields=Fields(["psi2-"], orientations=(2, 3, 4)), normalize=True)
    wavelets = ms.Wavelets([0.004, 0.012, 0.036])
    return ms.Scattering(wavelets, order=1, nonlinearity="blis", readout=Joined(spectra, triples))


def windowed_scattering(mesh):
    """Seven square-root wavelets from 2^-8, and the window exp(−λ/4) at 64 Fibonacci points."""
    steps = np.arange(64)
    heights = 1 - (2 * steps + 1) / 64
    around = np.sqrt(1 - heights**2) * np.exp(1j * np.pi * (3 - 5**0.5) * steps)
    points = (mesh.vertices @ [around.real, around.imag, heights]).argmax(axis=0)
    wavelets = ms.Wavelets(2.0 ** np.arange(-8, 0), "spectral")
    return ms.Scattering(wavelets, bands=range(1, 8), readout=Windowed(points))


def features_of(images, domain, op, scattering, rotations, seed=None):
    rng = np.random.default_rng(seed)
    table = np.empty((len(images), len(scattering.feature_names())), np.float32)
    for start in range(0, len(images), CHUNK):
        signals = ms.datasets.project_images(
            images[start : start + CHUNK], domain, rotations, seed=rng
        )
        table[start : start + CHUNK] = scattering(op, signals).reshape(len(signals), -1)
    return table


def train_perceptron(features, labels, seed, device):
    """One hidden layer, trained for a fixed number of epochs: nothing looks at held-out digits."""
    torch.manual_seed(seed)
    nn, targets = torch.nn, torch.as_tensor(labels)
    model = nn.Sequential(
        nn.Linear(features.shape[1], HIDDEN),
        nn.BatchNorm1d(HIDDEN),
        nn.ReLU(),
        nn.Dropout(DROPOUT),
        nn.Linear(HIDDEN, 10),
    ).to(device)
    n_batches = len(features) // BATCH
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, 3e-3, EPOCHS * n_batches, pct_start=0.15
    )
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(features)).tensor_split(n_batches):
            scores = model(features[batch].to(device))
            loss = nn.functional.cross_entropy(
                scores, targets[batch].to(device), label_smoothing=0.1
            )
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
    return model.eval()


def ten_classes(study, digits, training, tests):
    """Accuracies ``(tests, runs)`` of the same classifiers on upright or rotated test digits."""
    args, sphere, scattering = study.args, ms.Sphere(NSIDE), invariant_scattering()
    op = sphere.laplacian(dtype="float32", device=args.device)

    def features(images, pose, stream):
        study.note(f"features of {len(images):,} {'rotated' if pose == 'r' else 'upright'} digits")
        rotations, seed = "random" if pose == "r" else None, [args.seed, stream]
        return torch.from_numpy(features_of(images, sphere, op, scattering, rotations, seed))

    train = features(digits.train_images, training, 0)
    held_out = [features(digits.test_images, pose, 1) for pose in tests]
    deviations, means = torch.std_mean(train, dim=0)
    # Coherences at degree zero are constant, and their rounding errors must stay small.
    deviations.clamp_(min=1e-3)
    for table in (train, *held_out):
        table.sub_(means).div_(deviations).clamp_(-6, 6)
    accuracies = []
    for seed in range(args.seed, args.seed + args.runs):
        study.note(f"training with seed {seed}")
        model = train_perceptron(train, digits.train_labels, seed, args.device)
        with torch.no_grad():
            guesses = [model(table.to(args.device)).argmax(dim=1).cpu() for table in held_out]
        accuracies.append([(guess.numpy() == digits.test_labels).mean() for guess in guesses])
    return np.transpose(accuracies)


def published_set_up(study, digits):
    from sklearn.decomposition import PCA
    from sklearn.model_selection import GridSearchCV, ShuffleSplit
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    args, mesh = study.args, ms.datasets.icosphere(3)
    scattering, rotation = windowed_scattering(mesh), Rotation.random(None, args.seed)
    # All 642 eigenpairs, as published, so nothing is lost.
    op = mesh.laplacian(dtype="float32", device=args.device).truncated(mesh.n_points)
    study.note("windowed features on the icosphere")
    (train, train_labels), (test, test_labels) = (
        (features_of(x[y != 6], mesh, op, scattering, rotation), y[y != 6])
        for x, y in (digits[:2], digits[2:])
    )
    # Dropping a thousandth of the variance keeps the distances, at a fraction of the cost.
    reduce = make_pipeline(StandardScaler(copy=False), PCA(0.999, svd_solver="covariance_eigh"))
    train, test = reduce.fit_transform(train), reduce.transform(test)
    search = GridSearchCV(
        SVC(), SVM_GRID, cv=ShuffleSplit(1, test_size=0.4, random_state=args.seed), refit=False
    ).fit(train[:SVM_TUNING_SIZE], train_labels[:SVM_TUNING_SIZE])
    study.note(f"SVM on {train.shape[1]} components with {search.best_params_}")
    svm = SVC(cache_size=1000, **search.best_params_).fit(train, train_labels)
    return np.array([svm.score(test, test_labels)])


def main(study):
    args = study.args
    try:
        name, digits = "mnist", ms.datasets.load_mnist(args.data, download=args.download)
    except ms.datasets.DataNotFoundError as error:
        study.note(
            f"{error}.\nRunning on scikit-learn's 1,797 bundled digits, which are not MNIST."
        )
        name, digits = "digits", ms.datasets.load_small_digits()
    if args.validate:
        images, labels, cut = *digits[:2], len(digits.train_labels) * 5 // 6
        digits = type(digits)(images[:cut], labels[:cut], images[cut:], labels[cut:])
        name += "-validation"
    chosen = [dataset.removeprefix("mnist-") for dataset in args.datasets or PUBLISHED]
    chosen = [variant for variant in chosen if METHODS[variant == "published"] in args.methods]
    if not chosen:
        raise ms.InputError(
            "mesh-scattering goes with mnist-published, and scattering with the rest"
        )

    def report(variant, method, scores):
        published = PUBLISHED[variant] if name == "mnist" else None
        study.report(f"{name}-{variant}", method, scores, published=published)

    for training in ("nr", "r"):
        if tests := [test for test in ("nr", "r") if f"{training}-{test}" in chosen]:
            job = functools.partial(ten_classes, study, digits, training, tests)
            results = study.cached(name, [training, tests, args.seed, args.runs], job)
            for test, scores in zip(tests, results, strict=True):
                report(f"{training}-{test}", "scattering", scores)
    if "published" in chosen:
        job = functools.partial(published_set_up, study, digits)
        report("published", "mesh-scattering", study.cached(name, ["published", args.seed], job))


if __name__ == "__main__":
    names = [f"mnist-{variant}" for variant in PUBLISHED]
    study = ms.learn.Study(__doc__, datasets=names, methods=METHODS, runs=3)
    study.parser.add_argument(
        "--validate", action="store_true", help="score on the last sixth of the training set"
    )
    study.run(main)
