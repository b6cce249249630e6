"""Simulations that plain principal components get wrong, so that the recipe's accuracy cannot slip unnoticed.

Few informative genes call for gene weighting, and nuisance variation within types for metric learning.
"""

from dataclasses import dataclass

import anndata as ad
import numpy as np
import pytest

import coquorum as cq
from simulated import ari

SEEDS = range(4)


@dataclass(frozen=True)
class Simulation:
    """Types in unit noise. Each is `shift` up or down in each of the first `n_markers` genes."""

    sizes: tuple[int, ...]
    n_genes: int
    n_markers: int
    shift: float
    #: A further shift, which the types share in pairs.
    class_shift: float = 0.0
    #: The standard deviation of two programs, such as the cell cycle, that vary within every type.
    nuisance: float = 0.0
    #: Whether the values set the log means of counts with uneven depth.
    counts: bool = False

    def __call__(self, seed):
        rng, label = np.random.default_rng(seed), np.repeat(np.arange(len(self.sizes)), self.sizes)
        of_type, of_class = rng.choice([-1, 1], (2, len(self.sizes), self.n_markers))
        programs = np.linalg.qr(rng.normal(size=(2 * self.n_markers, 2)))[0].T
        x = rng.normal(size=(len(label), self.n_genes))
        x[:, : self.n_markers] += self.shift * of_type[label] + self.class_shift * of_class[label // 2]
        x[:, : 2 * self.n_markers] += self.nuisance * rng.normal(size=(len(label), 2)) @ programs
        if self.counts:
            x = rng.poisson(np.exp(0.6 * x + rng.normal(1.5, 0.5, self.n_genes) + rng.normal(0, 0.5, (len(label), 1))))
        adata = ad.AnnData(x.astype(np.float32))
        adata.obs["label"] = label
        return adata


def mean_ari(simulation, seeds, recipe=None):
    """Average over the seeds, with k given and not."""
    scores = []
    for seed in seeds:
        adata = simulation(seed)
        for k in (len(simulation.sizes), None):
            cq.tl.consensus_cluster(adata, k, recipe=recipe, rng=seed, n_jobs=1)
            scores.append(ari(adata))
    return np.mean(scores)


# Each floor lies between what the recipe reaches over sets of seeds, and what it does without the step in question.
@pytest.mark.parametrize(
    ("simulation", "floor"),
    [
        (Simulation((120, 60, 40, 20), 4000, 30, 0.95), 0.7),
        (Simulation((300, 150, 100, 50), 90, 45, 0.75, class_shift=1.2, nuisance=7.5), 0.88),
        (Simulation((200, 100, 60, 40), 3000, 40, 0.8, class_shift=1.1, nuisance=6), 0.8),
        (Simulation((200, 100, 60, 40), 3000, 40, 1.0, class_shift=1.1, nuisance=7, counts=True), 0.8),
    ],
    ids=["few informative genes", "nested types under nuisance", "both", "both, in skewed counts"],
)
def test_types_of_uneven_sizes_are_found(simulation, floor):
    assert mean_ari(simulation, SEEDS) > floor


@pytest.mark.parametrize(
    "without",
    [{"embed": cq.steps.Embed(n_ranking_components=0)}, {"learn_metric": cq.steps.LearnMetric(shrinkage=1e6)}],
    ids=["gene weights", "metric learning"],
)
def test_the_floor_is_missed_without(without):
    counts = Simulation((200, 100, 60, 40), 3000, 40, 1.0, class_shift=1.1, nuisance=7, counts=True)
    assert mean_ari(counts, SEEDS, cq.Recipe(**without)) < 0.8
