"""Time a peer that needs an environment of its own: `python _peer_in_env.py PEER FILE.npz N_THREADS`."""

import json
import resource
import sys
import tempfile
import time

import numpy as np
from sklearn.metrics import adjusted_rand_score


def secuer(x, k, n_threads):
    import secuer

    return lambda x: secuer.secuerconsensus(x, k=k, M=5)


def eschr(x, k, n_threads):
    import anndata
    import eschr

    def run(x):
        with tempfile.TemporaryDirectory() as folder:
            adata = eschr.tl.consensus_cluster(anndata.AnnData(x), f"{folder}/x.zarr", nprocs=n_threads)
        return adata.obs["hard_clusters"]

    return run


def cpu_seconds():
    """Count the peer's worker processes too."""
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


if __name__ == "__main__":
    peer, file, n_threads = sys.argv[1:]
    x, label = np.load(file).values()
    run = {"secuer": secuer, "eschr": eschr}[peer](x, len(np.unique(label)), int(n_threads))
    if peer == "secuer":  # ESCHR takes minutes at any size, and compiles in its workers
        run(x[:5000])
    started = cpu_seconds(), time.perf_counter()
    labels = run(x)
    cpu, wall = cpu_seconds() - started[0], time.perf_counter() - started[1]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(json.dumps({"cpu": cpu, "wall": wall, "peak": peak, "ari": adjusted_rand_score(label, labels)}))
