"""Simulated groups, each hard in one way. A function takes a generator, and returns the values and the classes."""

import numpy as np
import pandas as pd


def best_f1(truth, labels):
    """Return, per class, its best F1 with any cluster."""
    table = pd.crosstab(truth[truth >= 0], labels[truth >= 0]).to_numpy()
    return (2 * table / (table.sum(axis=1, keepdims=True) + table.sum(axis=0))).max(axis=1)


def _planted(rng, sizes, n_genes, n_markers, shift, nuisance=0.0):
    label = np.repeat(np.arange(len(sizes)), sizes)
    x = rng.normal(size=(len(label), n_genes))
    x[:, :n_markers] += shift * rng.choice([-1, 1], (len(sizes), n_markers))[label]
    programs = np.linalg.qr(rng.normal(size=(2 * n_markers, 2)))[0].T
    x[:, : 2 * n_markers] += nuisance * rng.normal(size=(len(label), 2)) @ programs
    return x, label


def few_informative_genes(rng):
    return _planted(rng, (120, 60, 40, 20), 4000, 30, 0.95)


def nuisance_programs(rng):
    return _planted(rng, (300, 150, 100, 50), 90, 45, 0.75, nuisance=7.5)


def skewed_counts(rng):
    x, label = _planted(rng, (200, 100, 60, 40), 3000, 40, 1.0, nuisance=7)
    return rng.poisson(np.exp(0.6 * x + rng.normal(1.5, 0.5, 3000) + rng.normal(0, 0.5, (len(x), 1)))), label


def uneven_arrays(rng):
    """Each array has an offset and a contrast of its own, and a few are far noisier than the rest."""
    x, label = _planted(rng, (40, 25, 15), 2000, 80, 0.6)
    x[rng.random(len(x)) < 0.08] += rng.normal(0, 2, 2000) * rng.normal(size=2000)
    return x * rng.lognormal(0, 0.3, (len(x), 1)) + rng.normal(0, 0.5, (len(x), 1)), label


def rare_types(rng):
    return _planted(rng, (30_000, 15_000, 4_880, 80, 40), 30, 15, 1.6)


def faint_rare_type(rng):
    x, label = _planted(rng, (3000, 1950, 50), 600, 30, 0.8)
    x[label == 2, -100:] += 1.0
    return x, label


def atlas(rng, n_cells, n_types, n_classes):
    """Types around the centres of their classes, with sizes as one over their rank. It returns the classes too."""
    shares, classes = 1 / np.arange(1, n_types + 1), np.arange(n_types) % n_classes
    label = rng.choice(n_types, n_cells, p=shares / shares.sum())
    centers = rng.normal(0, 3, (n_classes, 50))[classes] + rng.normal(0, 1.2, (n_types, 50))
    return (centers[label] + rng.normal(size=(n_cells, 50))).astype(np.float32), label, classes[label]


def nested_atlas(rng):
    return atlas(rng, 12_000, 60, 10)[:2]


def many_small_groups(rng):
    return _planted(rng, (8,) * 100, 80, 40, 2.0)


def stray_items(rng):
    """Items far from all groups have no class, which is -1."""
    x, label = _planted(rng, (100, 60, 20), 40, 20, 1.2)
    return np.vstack([x, rng.normal(0, 4, (8, 40))]), np.r_[label, np.full(8, -1)]


SIMULATIONS = (
    few_informative_genes,
    nuisance_programs,
    skewed_counts,
    uneven_arrays,
    rare_types,
    faint_rare_type,
    nested_atlas,
    many_small_groups,
    stray_items,
)
