"""Tell the kind of animal in the remeshed TOSCA set, with the default classifier.

The meshes are taken as they are, decimated to 250 vertices, at mixed resolutions, and as clouds.
"""

import numpy as np
import pyvista

import manifold_scatter as ms
from manifold_scatter import learn
from manifold_scatter.datasets import DataNotFoundError, find_data

ANIMALS = ("cat", "centaur", "dog", "horse", "wolf")
DATASETS = ("tosca", "tosca-250", "tosca-mixed", "tosca-clouds")
METHODS = ("descriptors", "scattering")
SOURCE = "Dataset/TOSCA_Isometric/vtx_5k of github.com/llorz/SGA18_orientation_BCICP_dataset"


def decimated(mesh, n_vertices):
    surface = pyvista.PolyData.from_regular_faces(mesh.vertices, mesh.faces)
    return ms.Mesh(surface.decimate(max(1 - n_vertices / mesh.n_points, 0)))


def variant(dataset, meshes, rng):
    if dataset == "tosca-250":
        return [decimated(mesh, 250) for mesh in meshes]
    if dataset == "tosca-mixed":
        return [decimated(mesh, 250 * 20 ** rng.random()) for mesh in meshes]
    return [ms.PointCloud(mesh) for mesh in meshes] if dataset == "tosca-clouds" else meshes


def main(study):
    args = study.args
    try:
        folder = find_data("tosca_remeshed", args.data)
    except DataNotFoundError:
        study.note(f"TOSCA is not at hand; copy {SOURCE} to tosca_remeshed/ in the data folder")
        for dataset in args.datasets or DATASETS:
            study.skip(dataset, "scattering")
        return
    files = [(kind, file) for kind in ANIMALS for file in sorted(folder.glob(f"{kind}*.off"))]
    meshes, labels = [ms.load_mesh(file) for _, file in files], [kind for kind, _ in files]
    features = ms.ScatteringFeatures(cache=args.cache, device=args.device)
    for dataset in args.datasets or DATASETS:
        classifier = learn.ShapeClassifier(features, runs=args.runs, seed=args.seed)
        classifier.fit(variant(dataset, meshes, np.random.default_rng(args.seed)), labels)
        scores = {"descriptors": classifier.descriptor_scores_, "scattering": classifier.scores_}
        for method in args.methods:
            study.report(dataset, method, scores[method])


if __name__ == "__main__":
    learn.Study(__doc__, datasets=DATASETS, methods=METHODS, runs=10).run(main)
