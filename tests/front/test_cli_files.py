"""The commands on files that need options to be read, or mending to be written again."""

from pathlib import Path

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from coquorum._cli import main
from coquorum._report._figures import Figure


@pytest.fixture(autouse=True)
def _quickly(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Figure, "of", lambda title, caption, draw: Figure(title, caption))


def invoke(arguments):
    command = f"cluster {arguments} -o out --method kmeans -k 3 --runs 3"
    return CliRunner().invoke(main, command.split(), catch_exceptions=False)


def cluster(arguments):
    done = invoke(arguments)
    assert done.exit_code == 0, done.output
    return ad.read_h5ad("out/result.h5ad")


@pytest.mark.parametrize("samples", ["rows", "columns"])
def test_annotation_that_an_option_names_is_no_gene(blobs, samples):
    table = blobs.to_df().assign(grade=np.arange(90) % 3, type=blobs.obs["label"].astype(int))
    (table if samples == "rows" else table.T).to_csv("data.csv")
    result = cluster(f"data.csv --samples {samples} --compare grade --known type")
    assert list(result.var_names) == list(blobs.var_names)
    assert list(result.obs["grade"]) == list(table["grade"])


def test_a_column_on_another_scale_is_asked_about_with_options(blobs):
    blobs.to_df().assign(days=np.arange(90) * 40).to_csv("data.csv")
    assert "with --metadata, or the columns to read with --columns" in invoke("data.csv --samples rows").stderr
    assert cluster("data.csv --samples rows --metadata days").n_vars == 12
    assert cluster("data.csv --samples rows --columns gene? --force").n_vars == 10


def test_a_gene_stays_one_if_the_annotation_has_its_name(blobs):
    blobs.to_df().T.to_csv("data.csv")
    pd.DataFrame({"id": blobs.obs_names, "patient": np.arange(90) // 45}).to_csv("samples.csv", index=False)
    Path("patients.csv").write_text("patient,gene0\n0,mutant\n1,normal\n")
    result = cluster("data.csv --annotation samples.csv --annotation patients.csv --join-on id --compare gene0")
    assert list(result.var_names) == list(blobs.var_names)
    assert list(result.obs["gene0"]) == ["mutant"] * 45 + ["normal"] * 45


def rename_column(group, old, new):
    """Give a stored table a column name that anndata itself would not write."""
    group.move(old, new)
    group.attrs["column-order"] = [new if name == old else name for name in group.attrs["column-order"]]


@pytest.mark.parametrize("table", ["raw/var", "var", "obs", "obsm/extra", "uns/deep/extra"])
@pytest.mark.parametrize(("name", "written"), [("_index", "index"), ("a/b", "a_b_2")])
def test_what_was_loaded_is_written(blobs, table, name, written):
    for frame in (blobs.obs, blobs.var):
        frame["odd"], frame["a_b"], frame.index.name = np.arange(len(frame)), 0, "name"
    blobs.obsm["extra"], blobs.uns["deep"], blobs.raw = blobs.obs.copy(), {"extra": blobs.obs.copy()}, blobs.copy()
    blobs.write_h5ad("data.h5ad")
    with h5py.File("data.h5ad", "r+") as file:
        rename_column(file[table], "odd", name)
    cluster("data.h5ad")
    with h5py.File("out/result.h5ad") as file:
        assert list(file[table][written][:3]) == [0, 1, 2]


def test_an_index_that_is_also_listed_as_a_column(blobs):
    blobs.raw = blobs.copy()
    blobs.write_h5ad("data.h5ad")
    with h5py.File("data.h5ad", "r+") as file:
        file["raw/var"].attrs["column-order"] = ["_index"]  # as SeuratDisk writes it
    assert list(cluster("data.h5ad").raw.var["index"]) == list(blobs.var_names)


def test_a_result_can_be_clustered_into_its_own_folder(blobs):
    blobs.raw = blobs.copy()
    blobs.write_h5ad("data.h5ad")
    first = cluster("data.h5ad")
    second = cluster("out/result.h5ad --force")
    np.testing.assert_array_equal([second.X, second.raw.X], [blobs.X, blobs.X])
    assert list(second.obs["consensus"]) == list(first.obs["consensus"])


def test_the_words_of_a_constraint_may_have_a_full_stop(blobs):
    blobs.write_h5ad("data.h5ad")
    Path("pairs.csv").write_bytes("a\tb\tlink\ncell0\tcell89\tMust.\n".encode("utf-16"))
    assert cluster("data.h5ad --constraints pairs.csv").obs.loc[["cell0", "cell89"], "consensus"].nunique() == 1
