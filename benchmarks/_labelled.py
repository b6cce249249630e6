"""The labelled data sets, split by study into a half to tune on and a half that is held out."""

import os
import re
from pathlib import Path

import anndata as ad
import pandas as pd


def data_folder():
    if "COQUORUM_DATA" not in os.environ:
        raise SystemExit("Set COQUORUM_DATA to the folder of reference data.")
    return Path(os.environ["COQUORUM_DATA"])


def labelled_sets(kind):
    """List the sets of one folder. Studies, from the largest down, go to the two halves in turn."""
    paths = sorted((data_folder() / kind).glob("*.h5ad"))
    sets = pd.DataFrame({"set": [path.stem for path in paths], "path": paths})
    sets["n"] = [ad.read_h5ad(path, backed="r").n_obs for path in paths]
    # The blood mixtures were all drawn from the cells of Zheng et al.
    sets["study"] = [re.match("zheng|[a-z]+", name.replace("pbmc68k", "zheng"))[0] for name in sets["set"]]
    studies = sets.groupby("study")["n"].max().sort_values(ascending=False, kind="stable").index
    sets["half"] = ["held out" if studies.get_loc(study) % 2 else "tuning" for study in sets["study"]]
    return sets
