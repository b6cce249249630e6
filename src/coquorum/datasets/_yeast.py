"""The yeast experiments on which gene clustering and biclustering were first shown."""

import anndata as ad
import numpy as np
import pandas as pd
from anndata.utils import make_index_unique

from ._download import fetch

# The published matrix has no header. These are its arrays in order: class, series and time points.
_EISEN_ARRAYS = [
    ("alpha", "alpha", range(0, 120, 7)),
    ("Elu", "Elu", range(0, 391, 30)),
    ("cdc15", "cdc15", range(10, 291, 20)),
    ("spo", "spo", (0, 2, 5, 7, 9, 11)),
    ("spo", "spo5", (2, 7, 11)),
    ("spo", "spo.", ("early", "mid")),
    ("heat", "heat", (0, 10, 20, 40, 80, 160)),
    ("dtt", "dtt", (15, 30, 60, 120)),
    ("cold", "cold", (0, 20, 40, 160)),
    ("diau", "diau", tuple("abcdefg")),
]


def eisen_yeast() -> ad.AnnData:
    """Load the yeast time courses of Eisen et al. (1998): 79 arrays by 2,467 genes.

    The files are downloaded on first use, to the folder in ``COQUORUM_CACHE`` or else the user's cache.
    ``COQUORUM_MIRROR`` names another web folder that holds them.

    Returns
    -------
    Log2 ratios, with NaN for the 3,760 missing values. ``obs["label"]`` is each array's time course, and
    ``var`` has ``symbol``, ``function`` and ``description``. The files give no systematic gene names, so
    genes are named by symbol, with ``-1``, ``-2``, ... after a repeated one.
    """
    x = np.loadtxt(fetch("expression.csv"), delimiter=",", dtype=np.float32).T.copy()
    x[x == 0] = np.nan  # This copy writes a blank cell as 0.
    labels = {f"{series}_{time}": label for label, series, times in _EISEN_ARRAYS for time in times}
    obs = pd.DataFrame({"label": labels}, dtype="category")
    lines = fetch("names.txt").read_text(encoding="utf-8").splitlines()
    fields = [(line[:7].strip(), line[7:32].strip(), line.strip()) for line in lines]
    names = make_index_unique(pd.Index([symbol for symbol, _, _ in fields]))
    var = pd.DataFrame(fields, index=names, columns=["symbol", "function", "description"], dtype="category")
    return ad.AnnData(x, obs=obs, var=var)


def tavazoie_yeast() -> ad.AnnData:
    """Load the yeast cell cycle of Tavazoie et al. (1999): 17 time points by 2,884 genes.

    The files are downloaded on first use, as for :func:`eisen_yeast`.

    Returns
    -------
    Intensities as Cheng and Church (2000) scaled them, ``100 * log(1e5 * x)``, with NaN for the two genes
    that have no values. There are no published classes.
    """
    x = np.loadtxt(fetch("yeast_tavazoie.txt"), dtype=np.float32).T.copy()
    x[x == -1] = np.nan
    genes = fetch("genes_yeast_tavazoie.txt").read_text(encoding="utf-8").split()
    obs = pd.DataFrame(index=[f"cond{i}" for i in range(len(x))])
    return ad.AnnData(x, obs=obs, var=pd.DataFrame(index=genes))
