"""Switch each heuristic of the default recipe off in turn, and measure what accuracy that costs.

    COQUORUM_DATA=... python benchmarks/ablation.py [--seeds N] [heuristic ...]

The loss is the fall in the adjusted Rand index, averaged over k given and not given. Its standard error comes from the
differences between seeds. The simulations take the mean F1 of the classes instead, in which a rare class counts too.
Stability is the index between the answers for two seeds.
"""

import argparse
from functools import partial

import anndata as ad
import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.metrics import roc_auc_score

import coquorum as cq
from _labelled import cluster, labelled_sets, map_sets, read_set, show
from _simulations import SIMULATIONS, best_f1
from coquorum import steps

FOLDERS = ("singlecell", "microarray", "cohorts", "many_types", "batches", "raw")
WITHOUT = {
    "nothing": {},
    "gene weights": {"embed": steps.Embed(n_ranking_components=0)},
    "the 5,000 most variable genes": {"embed": steps.Embed(max_genes=10**6)},
    "damping a common shift": {"embed": steps.Embed(shift_kept=1)},
    "norm shrinkage": {"embed": steps.Embed(shrink_norms=False)},
    "the second embedding": {"second_embedding": False},
    "landmarks for rare groups": {"landmarks": steps.Landmarks(rare_share=0)},
    "metric learning": {"learn_metric": steps.LearnMetric(shrinkage=1e6)},
    "scaling for the pilot runs": {"learn_metric": steps.LearnMetric(pilot_power=0)},
    "subtracting noise for the pilot runs": {"learn_metric": steps.LearnMetric(subtract_noise=False)},
    "L2-normalised views": {"base_runs": steps.BaseRuns(unit_length=False)},
    "views by informative components": {"base_runs": steps.BaseRuns(n_components=(6, 10, 16, 26))},
    "k-means runs": {"base_runs": steps.BaseRuns(methods={"leiden": {"n_iterations": 1}})},
    "outliers as noise in the runs": {"outliers": steps.Outliers(z_range=(1e6, 2e6))},
    "rejoin": {"consensus": steps.Consensus("agglomerative")},
    "the descent": {"descend": None},
    "the simulations": {"test": steps.SplitTest(max_simulated=0)},
    "core share": {"confidence": steps.Confidence(core_power=0)},
    "item consensus": {"confidence": steps.Confidence(consensus_power=0)},
    "doubting mixtures": {"confidence": steps.Confidence(doubt_mixtures=False)},
}


def mean_f1(truth, labels):
    return best_f1(truth, labels).mean()


def confidence_auroc(truth, labels, confidence):
    right = pd.crosstab(labels, truth).idxmax(axis=1).to_numpy()[labels] == truth
    return roc_auc_score(right, confidence) if labels.any() and not right.all() else np.nan


def score(source, names, n_seeds):
    """Return a row per seed and heuristic for a labelled set, or for a simulation."""
    rows, previous = [], {}
    for seed in range(n_seeds):
        if callable(source):
            x, truth = source(np.random.default_rng(seed))
            adata, measure = ad.AnnData(x.astype(np.float32)), mean_f1
        else:
            adata, measure = read_set(source), ari
            truth = adata.obs["label"].cat.codes.to_numpy()
        for name in names:
            run = partial(cluster, adata, recipe=cq.Recipe(**WITHOUT[name]), rng=seed, n_jobs=1)
            given, free = run(len(np.unique(truth[truth >= 0]))), run()
            auroc = confidence_auroc(truth, free, adata.obs["consensus_confidence"])
            stability = np.nan if callable(source) or not seed else ari(previous[name], free)
            previous[name] = free
            rows.append((name, seed, (measure(truth, given) + measure(truth, free)) / 2, auroc, stability))
    return pd.DataFrame(rows, columns=["without", "seed", "score", "confidence AUROC", "stability"])


def losses(scores, value):
    """Return the mean loss for each heuristic, with its standard error, over some sets."""
    table = scores.pivot_table(value, ["set", "seed"], "without", sort=False)
    lost = table.rsub(table["nothing"], axis=0).drop(columns="nothing").groupby("set")
    errors = np.sqrt(lost.var().mean() / lost.size().sum())
    return lost.mean().mean().map("{:.3f}".format) + errors.map(" ± {:.3f}".format)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("heuristics", nargs="*", help="; ".join(list(WITHOUT)[1:]))
    parser.add_argument("--seeds", type=int, default=3, help="the number of seeds")
    parser.add_argument("--jobs", type=int, help="the number of processes; by default one per core")
    args = parser.parse_args()
    simulated = pd.DataFrame({"set": [each.__name__ for each in SIMULATIONS], "path": SIMULATIONS, "n": 10_000})
    sets = pd.concat([*(labelled_sets(name).assign(kind=name) for name in FOLDERS), simulated.assign(kind="simulated")])
    names = list(dict.fromkeys(["nothing", *(args.heuristics or WITHOUT)]))
    found = map_sets(partial(score, names=names, n_seeds=args.seeds), sets, args.jobs)
    scores = pd.concat(
        each.assign(set=row.set, kind=row.kind) for each, row in zip(found, sets.itertuples(), strict=True)
    )
    real = scores.query("kind != 'simulated'")
    table = {"all": losses(real, "score"), **{kind: losses(part, "score") for kind, part in real.groupby("kind")}}
    show(
        "Loss on the labelled sets",
        pd.DataFrame(table).assign(**{name: losses(real, name) for name in ("confidence AUROC", "stability")}),
    )
    by_simulation = scores.query("kind == 'simulated'").groupby("set")
    show("Loss on the simulations", pd.DataFrame({name: losses(part, "score") for name, part in by_simulation}))
