"""The commands, as a user runs them."""

import importlib.metadata
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.metrics import adjusted_rand_score

import coquorum as cq
import coquorum_example
from coquorum._cli import _demo, main

QUICK = "--method kmeans -k 3 --runs 4"


def run(command, exit_code=0):
    result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result


def table(name="labels.tsv"):
    return pd.read_csv(Path("out", name), sep="\t", index_col=0)


def files(folder="out"):
    return {path.name for path in Path(folder).iterdir()}


LEVELS = ["coarse", "coarse_confidence", "fine", "fine_confidence"]


@pytest.fixture(autouse=True)
def _inputs(blobs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blobs.to_df().T.to_csv("data.csv")
    blobs.write_h5ad("data.h5ad")


@pytest.fixture
def _no_figures(monkeypatch):
    """Figures take most of a command's time, and have tests of their own."""
    from coquorum._report._figures import Figure

    monkeypatch.setattr(Figure, "of", lambda title, caption, draw: Figure(title, caption))


quick = pytest.mark.usefixtures("_no_figures")


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "coquorum", "cluster", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Usage: coquorum cluster" in done.stdout
    assert "click" in done.stderr
    assert "numpy" not in done.stderr


def test_version_and_plugins():
    assert run("--version").output == f"coquorum {importlib.metadata.version('coquorum')}\n"
    assert ["kmeans", "coquorum"] in [line.split()[:2] for line in run("plugins").output.splitlines()]


@quick
def test_every_list_of_markers_leads_with_the_same_raised_genes():
    adata = _demo.cells().raw.to_adata()
    adata.obsm = {"X_pca": _demo.cells().obsm["X_pca"]}
    cq.tl.markers(adata, "bulk_labels", n_permutations=2)
    published = cq.get.markers(adata, "bulk_labels", n_top=6).groupby("cluster", observed=True)["name"].agg(set)
    assert {"CD3D", "CD3E"} & published["CD4+/CD25 T Reg"]
    assert {"CD79A", "MS4A1"} & published["CD19+ B"]

    adata.write_h5ad("blood.h5ad")
    run(f"cluster blood.h5ad -o out {QUICK}")
    result, page = ad.read_h5ad("out/result.h5ad"), Path("out/report.html").read_text("utf-8")
    drawn = [name.get_text() for name in cq.pl.markers(result, n_top=1, show=False).get_yticklabels()]
    for cluster, rows in cq.get.markers(result, n_top=6).groupby("cluster", observed=True):
        genes, inside = rows["name"].tolist(), result.obs["consensus"] == cluster
        assert (adata.to_df()[genes][inside].mean() > adata.to_df()[genes][~inside].mean()).all()
        assert table("markers.tsv").loc[int(cluster), "name"][:6].tolist() == genes
        assert ", ".join(genes) in page
        assert drawn[int(cluster)] == genes[0]


def test_from_a_table_to_a_report(blobs):
    blobs.obs.rename(columns={"label": "CD4/CD8"}).to_csv("samples.csv")
    output = run("cluster data.csv -o out --annotation samples.csv --threads 1").output
    assert "Read 90 samples and 12 genes" in output
    assert "Used the matrix X with no transform." in output
    assert "90 samples fall into 3 clusters" in output
    assert files() == {"result.h5ad", "labels.tsv", "tree.tsv", "markers.tsv", "report.html"}
    labels, result = table(), ad.read_h5ad("out/result.h5ad")
    assert [labels.index.name, *labels] == ["name", "cluster", "confidence", "outlier", *LEVELS]
    assert labels["cluster"].astype(str).tolist() == blobs.obs["label"].tolist() == result.obs["consensus"].tolist()
    assert set(table("markers.tsv").loc[2, "name"][:4]) == set(blobs.var_names[8:])
    assert "CD4_CD8" in result.obs
    page = Path("out/report.html").read_text("utf-8")
    assert all(color in page for color in result.uns["consensus_colors"])
    assert "Not drawn" not in page


@quick
def test_the_steps_equal_the_same_calls_in_python(blobs):
    blobs.X = 2 ** (blobs.X + 5)
    blobs.X[3, 4] = np.nan
    blobs.to_df().to_csv("rows.csv")
    output = run(
        "cluster rows.csv -o out --samples rows --impute median --transform log --top-genes 8 --center median "
        "--method hierarchical --metric pearson --linkage average --linkage ward -k 2-4 --runs 6 --seed 7"
    ).output
    assert "1 value is missing" in output
    raw = blobs.X.copy()
    logged = np.log2(np.where(np.isnan(raw), np.nanmedian(raw, axis=0), raw))
    blobs.X = logged - np.median(logged, axis=0)
    kept = np.median(abs(blobs.X), axis=0).argsort().argsort() >= 4
    grid = {"metric": "pearson", "linkage": ["average", "ward"]}
    cq.tl.ensemble(blobs, "hierarchical", range(2, 5), n_runs=6, item_fraction=0.8, mask=kept, rng=7, **grid)
    cq.tl.consensus(blobs, method="monti")
    result = ad.read_h5ad("out/result.h5ad")
    np.testing.assert_allclose(result.X, raw)
    np.testing.assert_allclose(result.layers["coquorum"], blobs.X, atol=1e-6)
    np.testing.assert_array_equal(result.obsm["consensus_runs"], blobs.obsm["ensemble"])
    pd.testing.assert_frame_equal(cq.get.k_scores(result), cq.get.k_scores(blobs))
    assert "Each gene was centred on its median." in Path("out/report.html").read_text("utf-8")


@quick
def test_the_report_compares_the_columns_that_are_named(blobs):
    blobs.obs = blobs.obs.assign(grade=np.arange(90) % 3, age=np.arange(90))
    blobs.write_h5ad("data.h5ad")
    run(f"cluster data.h5ad -o out {QUICK} --compare grade --compare age")
    assert re.findall(r"Against (\w+)", Path("out/report.html").read_text("utf-8")) == ["grade"]


@quick
def test_a_single_cloud_is_explained_with_options():
    cq.datasets.blobs(40, 5, 1).write_h5ad("cloud.h5ad")
    result = run("cluster cloud.h5ad -o out --threads 1")
    assert "To force a split, give -k.\n" in result.stdout
    assert "a single cluster" in result.stdout
    assert "p-value of at most" not in result.stdout


def test_a_doubtful_decimal_mark_is_explained_with_its_option():
    Path("marks.csv").write_text("gene;a;b\ng1;1.234;5\n")
    assert "Set --decimal to" in run("cluster marks.csv -o out", 1).stderr


@quick
def test_genes(blobs):
    blobs.var["symbol"] = list("ABCDEFGHIJKL")
    blobs.write_h5ad("data.h5ad")
    assert re.search(r"module +size", run(f"cluster data.h5ad -o out --axis genes {QUICK}").output)
    assert "".join(table()["symbol"]) == "ABCDEFGHIJKL"
    assert adjusted_rand_score(table()["cluster"], np.arange(12) // 4) == 1
    assert "markers.tsv" not in files()


@quick
def test_an_embedding_alone(blobs):
    ad.AnnData(obs=blobs.obs, var=blobs.var, obsm={"X_pca": blobs.X}).write_h5ad("pca.h5ad")
    assert "Used the matrix obsm.X_pca" in run("cluster pca.h5ad -o out -k 2-3").output
    assert files() == {"result.h5ad", "labels.tsv", "tree.tsv", "report.html"}


@quick
def test_pairs_and_known_labels(blobs):
    blobs.obs_names = [*blobs.obs_names[:-1], "c\u00e9ll"]
    Path("pairs.csv").write_text("First;Second;Link\ncell0;ce\u0301ll;Must-link\ncell1;cell2;cannot\n", "utf-8")
    blobs.obs["type"] = ["T"] + ["?"] * 49 + ["B"] + ["?"] * 39
    blobs.write_h5ad("data.h5ad")
    output = run(f"cluster data.h5ad -o out {QUICK} --constraints pairs.csv --known type --unlabeled ?").output
    assert "1 must-link and 1 cannot-link" in output
    assert "2 of 90 labels, as 'T', 'B'" in output
    labels = table()
    assert labels.loc["cell0", "cluster"] == labels.loc["c\u00e9ll", "cluster"]
    assert labels.loc["cell1", "cluster"] != labels.loc["cell2", "cluster"]
    assert labels.loc[["cell10", "cell60"], "annotation"].tolist() == ["T", "B"]


@quick
@pytest.mark.parametrize("steps", ["", "--method bcc --runs 3"])
def test_cocluster_finds_the_axis_of_each_pair(steps):
    pairs = "a,b,link,soft\ncell0,cell89,must,\ngene0,gene1,cannot,no\ngene8,cell80,must,\ncell3,cell4,must,yes\n"
    Path("pairs.csv").write_text(pairs)
    run(f"cocluster data.csv -o out -k 3 -l 2 --constraints pairs.csv --threads 1 {steps}")
    assert table("blocks.tsv").shape == (3, 2)
    assert table().loc[["cell0", "cell89"], "cluster"].nunique() == 1
    assert table("gene_labels.tsv").loc[["gene0", "gene1"], "cluster"].nunique() == 2
    stored = ad.read_h5ad("out/result.h5ad").uns["cocluster"]["constraints"]
    assert set(stored[["a", "axis", "soft"]].itertuples(index=False, name=None)) == {
        ("cell0", "obs", False),
        ("gene0", "var", False),
        ("cell80", "cross", True),
        ("cell3", "obs", True),
    }


@quick
@pytest.mark.parametrize(("pair", "met"), [("cell0,cell1", "samples"), ("gene0,gene1", "genes")])
def test_only_an_axis_with_constraints_is_said_to_meet_them(pair, met):
    Path("pairs.csv").write_text(f"a,b,link\n{pair},must\n")
    output = run("cocluster data.csv -o out -k 3 --method bcc --runs 3 --constraints pairs.csv --threads 1").output
    assert re.findall(r"Every constraint among the (\w+)", output) == [met]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-k 5-2", "neither a number"),
        ("-k 500", "500 clusters of 90"),
        ("--bogus", "No such option"),
        ("--linkage ward", "--linkage needs --method"),
        ("--soft", "--soft needs --constraints or --known"),
        ("--metric pearson --metric kendall", "needs --method"),
        ("--use layers.raw", "Unknown matrix"),
        ("--known lable", "Did you mean 'label'"),
        ("--compare lable", "Did you mean 'label'"),
        ("--method kmens -k 2", "Did you mean 'kmeans'"),
        ("--method kmeans", "needs -k"),
        (f"{QUICK} --consensus monty", "Did you mean 'monti'"),
        (f"{QUICK} --param rng=1", "Unknown parameter"),
        (f"{QUICK} --param n_init", "NAME=VALUE"),
        ("--method leiden --runs 1 --param resolution=high", "resolution"),
        ("--annotation absent.csv", "does not exist"),
    ],
)
def test_a_mistake_gets_one_line(options, message):
    result = CliRunner().invoke(main, f"cluster data.h5ad -o out {options}".split(), catch_exceptions=False)
    assert result.exit_code in {1, 2}
    [line] = result.stderr.splitlines()
    assert message in line
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cell0,cell1,must\ncell2,cell3,must\n", "needs a header"),
        ("a,b,link\ncell0,cell1,maybe\n", "line 2: Unknown link 'maybe'"),
        ("a,b,link\ncell0,cell1,must\ncell0,gene1,must\n", "line 3: there is no sample named 'gene1'"),
        ("a,b,link,axis\ncell0,cell1,must,genes\n", "do not lie on the axis"),
        ("a,b,link\ncell0,cell1,must\ncell1,cell0,cannot\n", "or pass --soft"),
    ],
)
def test_a_bad_table_of_pairs(text, message):
    Path("pairs.csv").write_text(text)
    assert message in run("cluster data.h5ad -o out --constraints pairs.csv", 1).stderr


@quick
def test_a_result_is_replaced_only_by_force():
    Path("out").mkdir()
    for name in ("blocks.tsv", "notes.txt"):
        Path("out", name).write_text("old")
    refused = run(f"cluster data.csv -o out {QUICK}", 1)
    assert "--force" in refused.stderr
    assert refused.stdout == ""
    run(f"cluster data.csv -o out {QUICK} --force")
    assert files() == {"result.h5ad", "labels.tsv", "markers.tsv", "report.html", "notes.txt"}


@quick
@pytest.mark.parametrize(
    ("fault", "exit_code", "message"),
    [(KeyboardInterrupt(), 130, "Interrupted"), (OSError(28, "full"), 1, "No space"), (MemoryError(), 1, "memory")],
)
def test_a_fault_at_the_last_file_leaves_nothing(monkeypatch, fault, exit_code, message):
    def fail(*_):
        raise fault

    monkeypatch.setattr(ad.AnnData, "write_h5ad", fail)
    [line] = run(f"cluster data.csv -o out {QUICK}", exit_code).stderr.splitlines()
    assert message in line
    assert not Path("out").exists()


@quick
def test_the_demo_leaves_an_earlier_one_alone():
    Path("coquorum-demo").mkdir()
    Path("coquorum-demo/report.html").write_text("old")
    assert "Read 700 cells and 765 genes" in run("demo").output
    assert Path("coquorum-demo/report.html").read_text() == "old"
    cells = ad.read_h5ad("coquorum-demo-2/result.h5ad").obs
    assert adjusted_rand_score(cells["consensus"], cells["bulk_labels"]) > 0.3


def test_the_demo_in_a_folder_that_cannot_be_written(monkeypatch, tmp_path):
    jobs = []
    monkeypatch.setattr("coquorum._cli._run.run", jobs.append)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    # Not even root can write into a folder that has been removed.
    (gone := tmp_path / "gone").mkdir()
    monkeypatch.chdir(gone)
    gone.rmdir()
    run("demo")
    assert jobs[0].output.parent == tmp_path


@quick
def test_methods_of_the_default_recipe(blobs):
    with cq.plugin.registered(coquorum_example):
        run("cluster data.h5ad -o out --methods leiden,farthest_first --methods pam")
    assert adjusted_rand_score(blobs.obs["label"], table()["cluster"]) == 1
    assert set(cq.get.runs(ad.read_h5ad("out/result.h5ad"))["method"]) == {"leiden", "farthest_first", "pam"}
    assert "--methods changes" in run("cluster data.h5ad -o new --methods pam --method pam", 2).stderr
    assert "As one of --methods" in run("cluster data.h5ad -o new --method pam", 1).stderr


@quick
def test_a_step_on_the_genes_does_not_drop_a_correction(blobs):
    blobs.obsm["X_fixed"], blobs.uns["neighbors"] = blobs.X[:, ::2], {"params": {"use_rep": "X_fixed"}}
    blobs.write_h5ad("fixed.h5ad")
    for step in ("--top-genes 8", "--center mean", QUICK):
        assert re.search(r"obsm\.X_fixed.*--use X", run(f"cluster fixed.h5ad -o out {step}", 1).stderr)
    assert "Used the matrix obsm.X_fixed" in run("cluster fixed.h5ad -o out --transform none").stdout
