import gzip
import io
import tomllib
from pathlib import Path

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import pytest
from Bio import Cluster
from packaging.requirements import Requirement
from scipy import sparse
from scipy.io import mmwrite

import coquorum as cq

# anndata 0.12 announces changes to its zarr defaults on each write.
pytestmark = pytest.mark.filterwarnings("ignore:.*zarr v[23]")

GCT = "#1.2\n2\t2\nName\tDescription\ta\tb\ng1\t17\t1\t2\ng2\t18\t3\t\n"
GCT3 = "#1.3\n1\t2\t1\t2\nid\tchr\ta\tb\ndose (mg/l)\tna\t0.5\t-666\nwell\tna\t01\t02\ng1\tX\t1\t2\n"
CDT = (
    "GID\tYORF\tNAME\tLENGTH\tGWEIGHT\ta\tb\nAID\t\t\t\t\tARRY1X\tARRY0X\nsex\t\t\t\t\tf\tm\n"
    "EWEIGHT\t\t\t\t\t1\t0.5\nGENE0X\ty1\t\t99\t1\t1\t2\n"
)
GEO = (
    '!Series_title\t"Two, mice"\n\n!Sample_characteristics_ch1\t"age: 3"\t"tissue: lung"\n'
    '!Sample_characteristics_ch1\t"tissue: liver"\t""\n!series_matrix_table_begin\n'
    '"ID_REF"\t"a"\t"b"\n"1007_s_at"\t1\tnull\n"117_at"\t2\t3\n!series_matrix_table_end\n'
)


def assert_survives_saving(adata, folder):
    for name, write in [("saved.h5ad", adata.write_h5ad), ("saved.zarr", adata.write_zarr)]:
        write(folder / name)
        loaded = cq.io.read(folder / name)
        assert loaded.to_df().to_csv() == adata.to_df().to_csv()
        assert (loaded.obs.to_csv(), loaded.var.to_csv()) == (adata.obs.to_csv(), adata.var.to_csv())


def test_gct(file):
    adata = cq.io.read(file("t.gct.gz", GCT))
    np.testing.assert_array_equal(adata.X, [[1, 3], [2, np.nan]])
    assert list(adata.var["Description"]) == [17, 18]
    adata = cq.io.read(file("t.gct", GCT3))
    np.testing.assert_array_equal(adata.obs["dose (mg_l)"], [0.5, np.nan])
    assert (list(adata.obs["well"]), list(adata.var["chr"])) == (["01", "02"], ["X"])


@pytest.mark.parametrize("word", ["-666", "-666.0", "#VALUE!", "-nan"])
def test_missing_values_in_gct(file, word):
    adata = cq.io.read(file("t.gct", GCT.replace("\t1\t2", f"\t{word}\t2")))
    np.testing.assert_array_equal(adata.X, [[np.nan, 3], [2, np.nan]])


def test_minus_666_among_similar_values_is_a_measurement(file):
    assert cq.io.read(file("t.gct", GCT.replace("\t1\t2", "\t-666\t-410"))).X[:, 0].tolist() == [-666, -410]


@pytest.mark.parametrize(
    "text", ['the "wild" type', 'a dish of 6"', '"wild"', 'two\n\nlines, "so"', '6"\nwide', "a\nb"]
)
@pytest.mark.parametrize("other", ["", 'also 5"'])
def test_geo_metadata_stays_as_typed(file, text, other):
    lines = f'!Series_summary\t"{text}"\n!Sample_title\t"{text}"\t"{other}"\n'
    adata = cq.io.read(file("t.txt", lines + GEO))
    assert (adata.uns["geo"]["summary"], adata.obs.loc["a", "title"]) == (text, text)
    assert list(adata.obs["title"].dropna())[1:] == ([other] if other else [])
    assert list(adata.obs["tissue"]) == ["liver", "lung"]


def test_cdt_with_extra_annotation(file):
    adata = cq.io.read(file("t.cdt", CDT))
    assert adata.to_df().to_dict() == {"y1": {"a": 1, "b": 2}}
    assert adata.obs.loc["b"].to_dict() == {"AID": "ARRY0X", "sex": "m", "EWEIGHT": 0.5}
    assert list(adata.var) == ["GID", "NAME", "LENGTH", "GWEIGHT"]


def test_geo_characteristics_are_gathered_by_tag(file):
    adata = cq.io.read(file("t.txt.gz", GEO))
    assert list(adata.obs["tissue"]) == ["liver", "lung"]
    np.testing.assert_array_equal(adata.obs["age"], [3, np.nan])
    assert adata.uns["geo"] == {"title": "Two, mice"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GCT.partition("g2")[0], "declares 2 rows but holds 1. Is the file cut short"),
        (GCT.replace("2\t2", "2\t3", 1), "declares 3 samples"),
        (GCT.replace("2\t2", "two", 1), "line 2 must give"),
        (GCT.replace("1.2", "1.4"), "version 1.4"),
        (GCT[:9], "cut short"),
        (GCT3.replace("X\t1", "X\tlow"), "'low' is not a number"),
        (GEO.partition("!series_matrix_table_end")[0], "cut short"),
        (GEO.replace('"1007_s_at"\t1\tnull\n"117_at"\t2\t3\n', ""), "supplementary files"),
    ],
)
def test_damaged_formats(file, text, message):
    with pytest.raises(cq.InputError, match=message):
        cq.io.read(file("t.txt", text))


@pytest.mark.filterwarnings("ignore:.*names are not unique")
@pytest.mark.parametrize("text", [GCT, GCT3, CDT, GEO, "id,a/b,a/b,,_index,s,s\ng,x,y,z,w,1,2\ng,,,,,3,4\n,,,,,5,6\n"])
def test_results_can_be_saved(file, tmp_path, text):
    assert_survives_saving(cq.io.read(file("t.txt", text)), tmp_path)


@pytest.mark.parametrize("name", ["Dunham2002_first1000.pcl", "cyano_cluster3_minimal.txt"])
def test_real_cluster3_files_match_biopython(reference_data, name):
    path = reference_data / "formats" / name
    adata, record = cq.io.read(path), Cluster.read(io.StringIO(path.read_text()))
    np.testing.assert_allclose(adata.X.T, np.where(True if record.mask is None else record.mask, record.data, np.nan))
    assert list(adata.var_names) == record.geneid
    assert list(adata.obs_names) == [name.strip() for name in record.expid]


@pytest.mark.parametrize(
    ("name", "shape", "options"),
    [
        ("spellman.cdt", (60, 97), {"skiprows": [1], "index_col": 1}),
        ("Leukemia_hgu95av2_first1000.gct", (48, 1000), {"skiprows": 2, "index_col": 0}),
        ("p100_v1.3.gct", (96, 96), {"skiprows": [0, 1, *range(3, 22)], "index_col": 0}),
        ("GSE1_series_matrix_first800.txt", (38, 800), {"comment": "!", "index_col": 0}),
        ("golub_first500_write.table.tsv", (38, 500), {}),
    ],
)
def test_real_files_match_pandas(reference_data, name, shape, options):
    adata = cq.io.read(reference_data / "formats" / name)
    table = pd.read_csv(reference_data / "formats" / name, sep="\t", **options).iloc[:, -shape[0] :]
    assert adata.shape == shape
    np.testing.assert_array_equal(adata.X.T, table)
    assert list(adata.var_names) == list(table.index.astype(str))


def test_real_cls(reference_data):
    folder = reference_data / "formats"
    adata = cq.io.read(folder / "Leukemia_hgu95av2_first1000.gct", annotation=folder / "Leukemia.cls")
    assert list(adata.obs["class"]) == [name[:3] for name in adata.obs_names]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.cls", "2 2 1\n# x y\ny x\n", {"class": ["y", "x"]}),
        ("a.cls", "2 2 1\n#x y\n1 0\n", {"class": ["y", "x"]}),
        ("a.CLS", "2 2 1\n# x y\nq p\n", {"class": ["x", "y"]}),
        ("a.cls", "#numeric\n#time\n30 60\n", {"time": [30, 60]}),
        ("a.csv", "age,sample\n7,b\n9,other\n5,a\n", {"age": [5, 7]}),
        ("a.tsv", '"group"\n"b"\t"y"\n"a"\t"x"\n', {"group": ["x", "y"]}),
    ],
)
def test_annotation(file, name, text, expected):
    assert cq.io.read(file("t.gct", GCT), annotation=file(name, text)).obs.to_dict("list") == expected


def test_partial_annotation_is_reported_and_replaces_nothing(file):
    with pytest.warns(cq.CoquorumWarning, match="lacks 1 of 2 samples: 'a'"):
        obs = cq.io.read(file("t.cdt", CDT), annotation=file("a.csv", "id,sex\nb,male\n")).obs
    assert (list(obs["sex"]), list(obs["sex_2"].isna())) == (["f", "m"], [True, False])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.cls", "3 2 1\n# x y\n0 1 1\n", "describes 3 samples"),
        ("a.cls", "2 2 1\n# x y\n0\n", "has 1 labels"),
        ("a.cls", "2 2 1\n# x y\nx z\n", "do not fit"),
        ("a.cls", "", "three lines"),
        ("a.csv", "id,x\nA,1\n", "names of the samples"),
        ("a.csv", "id,x\na,1\na,2\n", "conflicting rows for 'a'"),
        ("a.csv", "a,x\nb,y\n", "Add a header"),
    ],
)
def test_bad_annotation(file, name, text, message):
    with pytest.raises(cq.InputError, match=f"{name}: .*{message}"):
        cq.io.read(file("t.gct", GCT), annotation=file(name, text))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("form", ["h5ad", "zarr"])
@pytest.mark.parametrize("backed", [False, True])
def test_stores(blobs, tmp_path, container, form, backed):
    x, blobs.X, blobs.raw = blobs.X, container(blobs.X), blobs.copy()
    getattr(blobs, f"write_{form}")(tmp_path / f"t.{form}")
    adata = cq.io.read(tmp_path / f"t.{form}", backed=backed)
    assert isinstance(adata.X, np.ndarray | sparse.csr_matrix) != backed
    assert list(adata.obs["label"]) == list(blobs.obs["label"])
    adata.write_h5ad(tmp_path / "again.h5ad")
    np.testing.assert_array_equal(ad.read_h5ad(tmp_path / "again.h5ad").to_df(), x)
    adata.file.close()


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("form", ["h5ad", "zarr"])
@pytest.mark.parametrize("subset", [False, True])
def test_backed_data_is_not_written_over(blobs, tmp_path, monkeypatch, container, form, subset):
    x, blobs.X = blobs.X, container(blobs.X)
    blobs.raw = blobs.copy()
    getattr(blobs, f"write_{form}")(tmp_path / f"t.{form}")
    adata = cq.io.read(tmp_path / f"t.{form}", backed=True)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(cq.InputError, match="Cannot write over"):
        getattr(adata[:5] if subset else adata, f"write_{form}")(f"t.{form}")
    adata.file.close()
    again = cq.io.read(f"t.{form}")
    np.testing.assert_array_equal([again.to_df(), again.raw.to_adata().to_df()], [x, x])


def test_backed_data_can_be_written_elsewhere(blobs, tmp_path):
    blobs.write_zarr(tmp_path / "t.zarr")
    cq.io.read(tmp_path / "t.zarr", backed=True).write_zarr(tmp_path / "t2.zarr")
    np.testing.assert_array_equal(cq.io.read(tmp_path / "t2.zarr").X, blobs.X)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_a_backed_h5ad_without_raw_is_updated_in_place(blobs, tmp_path, monkeypatch, container):
    x, blobs.X = blobs.X, container(blobs.X)
    blobs.write_h5ad(tmp_path / "t.h5ad")
    adata = cq.io.read(tmp_path / "t.h5ad", backed=True)
    adata.obs["new"] = 1
    monkeypatch.chdir(tmp_path)
    adata.write("t.h5ad")
    adata.file.close()
    again = cq.io.read("t.h5ad")
    np.testing.assert_array_equal(again.to_df(), x)
    assert set(again.obs["new"]) == {1}


def test_anndata_cannot_be_installed_with_a_pandas_whose_strings_it_cannot_write():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    [anndata] = [needed for needed in map(Requirement, project["dependencies"]) if needed.name == "anndata"]
    assert "0.12.6" not in anndata.specifier  # the last that allows pandas 3


def test_gzipped_and_truncated_h5ad(blobs, tmp_path):
    blobs.write_h5ad(path := tmp_path / "t.h5ad")
    (tmp_path / "t.h5ad.gz").write_bytes(gzip.compress(path.read_bytes()))
    np.testing.assert_array_equal(cq.io.read(tmp_path / "t.h5ad.gz").X, blobs.X)
    path.write_bytes(path.read_bytes()[:-999])
    with pytest.raises(cq.InputError, match="cut short"):
        cq.io.read(path)


def test_string_arrays_of_newer_files_can_be_saved_again(blobs, tmp_path):
    blobs.obs["note"] = pd.array(blobs.obs_names, dtype="string")
    blobs.obs.index = blobs.obs.index.astype("string")
    with ad.settings.override(allow_write_nullable_strings=True):
        blobs.write_h5ad(tmp_path / "t.h5ad")
    assert_survives_saving(cq.io.read(tmp_path / "t.h5ad"), tmp_path)


COUNTS = np.array([[0, 1], [2, 0], [3, 4]])


@pytest.mark.parametrize("ending", ["", ".gz"])
@pytest.mark.parametrize(("prefix", "genes", "kind"), [("", "genes", ""), ("s_", "features", "\tGene Expression")])
def test_10x_folder(file, tmp_path, ending, prefix, genes, kind):
    mmwrite(matrix := io.BytesIO(), sparse.coo_matrix(COUNTS))
    file(f"{prefix}matrix.mtx{ending}", matrix.getvalue().decode())
    file(f"{prefix}{genes}.tsv{ending}", f"E1\tA{kind}\nE2\tB{kind}\nE3\tNA{kind}\n")
    with pytest.raises(cq.InputError, match=r"no .*barcodes"):
        cq.io.read(tmp_path)
    file(f"{prefix}barcodes.tsv{ending}", "AA-1\nCC-1\n")
    adata = cq.io.read(tmp_path)
    np.testing.assert_array_equal(adata.X.toarray(), COUNTS.T)
    assert list(adata.var_names) == ["A", "B", "NA"]
    assert_survives_saving(adata, tmp_path)


def matrix_market(counts=COUNTS):
    mmwrite(matrix := io.BytesIO(), sparse.coo_matrix(counts))
    return matrix.getvalue()


@pytest.mark.parametrize(
    ("name", "text", "kept"),
    [
        ("features.tsv", "A\nB\nC\n", "ABC"),
        ("features.tsv.gz", "1\tA\n2\tB\n3\tC\n", "ABC"),
        ("features.tsv", "".join(f"{name}\t{name}\tAntibody Capture\n" for name in "ABC"), "ABC"),
        ("genes.tsv", "1\tA\tGene Expression\n2\tB\tGene Expression\n3\tC\tAntibody Capture\n", "AB"),
    ],
)
@pytest.mark.parametrize(("matrix", "prefix"), [("matrix.mtx", ""), ("counts.mtx.gz", ""), ("s_umi.mtx", "s_")])
def test_10x_as_other_programs_write_it(file, tmp_path, name, text, kept, matrix, prefix):
    file(prefix + name, text)
    file(prefix + "barcodes.tsv", "0001\n0002\n")
    for path in file(matrix, matrix_market()), tmp_path:
        adata = cq.io.read(path)
        assert (list(adata.obs_names), list(adata.var_names)) == (["0001", "0002"], list(kept))
        np.testing.assert_array_equal(adata.X.toarray(), COUNTS[: len(kept)].T)


def test_10x_with_cells_in_rows_or_lists_that_do_not_fit(file):
    file("genes.tsv", "A\nB\nC\n")
    file("barcodes.tsv", "x\ny\n")
    np.testing.assert_array_equal(cq.io.read(file("matrix.mtx", matrix_market(COUNTS.T))).X.toarray(), COUNTS.T)
    with pytest.raises(cq.InputError, match="2 rows and 2 columns, but there are 3 features and 2 barcodes"):
        cq.io.read(file("matrix.mtx", matrix_market(COUNTS[:2])))
    with pytest.raises(cq.InputError, match="cut short"):
        cq.io.read(file("matrix.mtx", matrix_market()[:-6]))


def test_10x_folders_of_two_genomes(file, tmp_path):
    for genome in ("hg19", "mm10"):
        file(f"{genome}/matrix.mtx", matrix_market())
    with pytest.raises(cq.InputError, match=r"several matrices: 'hg19.*'mm10"):
        cq.io.read(tmp_path)


def write_10x_h5(path, groups):
    x = sparse.csc_matrix(COUNTS.astype(np.int32))
    parts = {"data": x.data, "indices": x.indices, "indptr": x.indptr, "shape": x.shape, "barcodes": [b"AA", b"CC"]}
    with h5py.File(path, "w") as h5:
        for group, lists in groups.items():
            for key, value in (parts | lists).items():
                h5[f"{group}/{key}"] = np.array(value)
    return path


HUMAN = {"genes": [b"E1", b"E2", b"E3"], "gene_names": [b"A", b"A", b"B"]}


def test_10x_h5(tmp_path):
    adata = cq.io.read(write_10x_h5(tmp_path / "t.h5", {"hg19": HUMAN}))
    np.testing.assert_array_equal(adata.X.toarray(), COUNTS.T)
    assert list(adata.var_names) == ["A", "A", "B"]


def test_10x_h5_of_two_genomes(tmp_path):
    adata = cq.io.read(write_10x_h5(tmp_path / "t.h5", {"hg19": HUMAN, "mm10": HUMAN}))
    np.testing.assert_array_equal(adata.X.toarray(), np.tile(COUNTS.T, 2))
    assert list(adata.var["genome"]) == ["hg19"] * 3 + ["mm10"] * 3
    with pytest.raises(cq.InputError, match="'hg19', 'mm10' have different cells"):
        cq.io.read(write_10x_h5(tmp_path / "t.h5", {"hg19": HUMAN, "mm10": HUMAN | {"barcodes": [b"AA", b"GG"]}}))


@pytest.mark.parametrize(("first", "kept"), [(b"Antibody Capture", "ABC"), (b"Gene Expression", "A")])
def test_10x_h5_with_antibodies(tmp_path, first, kept):
    names = [b"A", b"B", b"C"]
    features = {"id": names, "name": names, "feature_type": [first, b"Antibody Capture", b"Antibody Capture"]}
    path = write_10x_h5(tmp_path / "t.h5", {"matrix": {f"features/{key}": value for key, value in features.items()}})
    assert list(cq.io.read(path).var_names) == list(kept)


def test_a_folder_of_something_else(tmp_path):
    with pytest.raises(cq.InputError, match="neither a zarr store nor 10x"):
        cq.io.read(tmp_path)
