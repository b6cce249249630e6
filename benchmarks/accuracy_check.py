"""Fail if the default answer of `consensus_cluster` has become less accurate on any kind of real data.

    COQUORUM_DATA=... python benchmarks/accuracy_check.py [folder ...]

Each score is the adjusted Rand index, averaged over the seeds and a folder's sets of up to 10,000 items.
To set the floors anew after a deliberate change, run it with `--seeds 6` or more, and copy the column "new floor".
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score as ari

from _labelled import cluster, labelled_sets, map_sets, read_set, show

N_SEEDS, MAX_ITEMS = 3, 10_000
# Another platform rounds differently, which acts like other seeds. So a floor lies this many standard errors below
# the measured mean, and at least the margin, since a few seeds can agree by chance.
STANDARD_ERRORS, MIN_MARGIN = 4, 0.015
CASES = ("k given", "k not given")
FLOORS = {
    "singlecell": (0.733, 0.710),
    "microarray": (0.436, 0.317),
    "cohorts": (0.497, 0.374),
    "many_types": (0.576, 0.495),
    "batches": (0.624, 0.464),
    "raw": (0.780, 0.434),
}


def score_set(path, n_seeds):
    """Return seeds by `CASES`."""
    adata = read_set(path)
    truth = adata.obs["label"]
    return [
        [ari(truth, cluster(adata, k, rng=seed, n_jobs=1)) for k in (truth.nunique(), None)] for seed in range(n_seeds)
    ]


def score_folder(folder, n_seeds, n_jobs):
    sets = labelled_sets(folder).query(f"n <= {MAX_ITEMS}")
    by_seed = pd.DataFrame(np.mean(map_sets(partial(score_set, n_seeds=n_seeds), sets, n_jobs), axis=0), columns=CASES)
    mean, spread = by_seed.mean(), by_seed.std()
    margin = (STANDARD_ERRORS * spread / np.sqrt(N_SEEDS)).clip(MIN_MARGIN)
    return pd.DataFrame({"ARI": mean, "floor": FLOORS[folder], "SD over seeds": spread, "new floor": mean - margin})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", help=", ".join(FLOORS))
    parser.add_argument("--seeds", type=int, default=N_SEEDS, help="the number of seeds")
    parser.add_argument("--jobs", type=int, help="the number of processes; by default one per core")
    args = parser.parse_args()
    if unknown := set(args.folders) - set(FLOORS):
        parser.error(f"there is no floor for {', '.join(sorted(unknown))}")
    scores = {folder: score_folder(folder, args.seeds, args.jobs) for folder in args.folders or FLOORS}
    table = pd.concat(scores, names=["folder", "case"])
    show("Accuracy against its floors", table.map("{:.3f}".format))
    if failed := [", ".join(row) for row in table.index[~(table["ARI"] >= table["floor"])]]:
        raise SystemExit(f"Below the floor: {'; '.join(failed)}.")
