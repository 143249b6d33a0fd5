"""Choose the settings of GCN, Sc-GCN and GSAN on validation nodes, for node_classification.py.

The spaces and budgets are in node_recipes.toml. A run never reads its own split's test labels, but
one recipe serves all splits, whose validation and test nodes overlap. Use --cache to resume.
"""

import json
import tomllib
from functools import partial
from pathlib import Path

import numpy as np

from manifold_scatter import datasets, graphs
from manifold_scatter.io.atomic import atomic_path
from manifold_scatter.learn import Study

HERE = Path(__file__).parent
RECIPES = tomllib.loads((HERE / "node_recipes.toml").read_text(encoding="utf-8"))
MODELS = {"sc-gcn": "sc-gcn", "gsan": "gsan", "gcn-tuned": "gcn"}
# Far from the seeds of the reported runs, so that their luck is not what was selected.
FIRST_SEED = 1000


def space_of(model, names):
    tables = ["all", model] if model == "gcn" else ["all", "hybrids", model]
    space = {}
    for name in names:
        for table in tables:
            space |= RECIPES["spaces"][name].get(table, {})
    return space


def validation_score(study, data, recipe, run):
    split, seed = data.splits[run % len(data.splits)], FIRST_SEED + study.args.seed + run
    labels = np.where(split.test, -1, data.labels)

    def compute():
        problem = data.graph, data.features, labels, split.train, split.validation
        history = graphs.train_recipe(recipe, *problem, seed=seed, device=study.args.device)[2]
        study.note(f"{data.name}, run {run}: {history.score:.3f} {json.dumps(recipe)}")
        return np.array(history.score)

    return float(study.cached(f"search {data.name}", [recipe, run, seed], compute))


def choose(study, data, model):
    budget, factor = RECIPES["budget"][data.name], 2 if model == "gcn" else 1
    space = space_of(model, budget["spaces"])
    return graphs.search(
        partial(validation_score, study, data),
        [{"model": model} | {name: choices[0] for name, choices in space.items()}],
        {name: choices for name, choices in space.items() if len(choices) > 1},
        n_trials=factor * budget["trials"],
        n_runs=budget["runs"],
        n_finalists=factor * budget["finalists"],
        n_final_runs=budget["final_runs"],
        seed=study.args.seed,
    )[0]


def record(path, dataset, method, trial):
    """Replace one table of the settings file."""
    settings = tomllib.loads(path.read_text(encoding="utf-8")) if path.is_file() else {}
    settings.setdefault(dataset, {})[method] = trial.recipe | {"validation": round(trial.score, 4)}
    lines = ["# Written by node_search.py. `validation` is the accuracy that chose the recipe."]
    for name, methods in settings.items():
        for key, recipe in methods.items():
            lines += ["", f"[{name}.{key}]", *(f"{k} = {json.dumps(v)}" for k, v in recipe.items())]
    with atomic_path(path) as scratch:
        scratch.write_text("\n".join(lines) + "\n", encoding="utf-8")


def main(study):
    args = study.args
    for name in args.datasets or ["communities"]:
        if name == "communities":
            data = datasets.generate_communities()
        else:
            data = datasets.load_nodes(name, args.data, download=args.download)
        for method in args.methods:
            best = choose(study, data, MODELS[method])
            study.report(name, method, best.scores, metric="validation-accuracy")
            study.note(f"chosen: {json.dumps(best.recipe)}")
            if args.settings:
                record(args.settings, name, method, best)


if __name__ == "__main__":
    search = Study(__doc__, datasets=list(RECIPES["budget"]), methods=list(MODELS))
    search.parser.add_argument(
        "--settings", type=Path, metavar="FILE", help="record the choices in this TOML file"
    )
    search.run(main)
