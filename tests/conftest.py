import os
from pathlib import Path

import anndata as ad
import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest

mpl.use("Agg")


@pytest.fixture(scope="session")
def reference_data():
    """The folder of public data sets, which the repository does not hold."""
    folder = os.environ.get("COQUORUM_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs the reference data: set COQUORUM_DATA to its folder")
    return Path(folder)


@pytest.fixture
def blobs():
    """Ninety cells in three plain groups of 40, 30 and 20, on 12 genes."""
    rng = np.random.default_rng(0)
    label = np.repeat([0, 1, 2], [40, 30, 20])
    x = 6 * np.eye(3).repeat(4, axis=1)[label] + rng.normal(size=(90, 12))
    obs = pd.DataFrame({"label": pd.Categorical(label.astype(str))}, index=[f"cell{i}" for i in range(90)])
    return ad.AnnData(x, obs=obs, var=pd.DataFrame(index=[f"gene{j}" for j in range(12)]))
