"""Expression tables with the columns and rows that counters, statistics packages and R add."""

import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import coquorum as cq

GENES, SAMPLES = ["ACTB", "MYC", "KIT"], ["s1", "s2", "s3"]
COUNTS = pd.DataFrame([[40, 52, 31], [7, 0, 9], [12, 15, 11]], index=pd.Index(GENES, name="gene"), columns=SAMPLES)
CLEAN = COUNTS.to_csv()


@pytest.fixture
def read(file):
    return lambda content, name="table.txt", **options: cq.io.read(file(name, content), **options)


def assert_counts(adata, samples=SAMPLES):
    assert (list(adata.obs_names), list(adata.var_names)) == (samples, GENES)
    np.testing.assert_array_equal(adata.X.T, COUNTS)


def beside(headings, table=COUNTS):
    """Return a table with further columns before its own, on the same scale, so that only the headings tell."""
    return pd.concat([pd.DataFrame(dict.fromkeys(headings, (3, 8, 5)), index=table.index), table], axis=1)


KNOWN = {
    "GISTIC": "Locus ID,Cytoband",
    "GISTIC through R": "Locus.ID",
    "featureCounts": "Length",
    "Bioconductor": "seqnames,start,end,width",
    "BioMart": "chromosome_name,start_position,end_position,transcript_length,percentage_gene_gc_content",
    "DESeq2": "baseMean,log2FoldChange,lfcSE,stat,pvalue,padj",
    "limma": "logFC,AveExpr,t,P.Value,adj.P.Val,B",
    "edgeR": "logFC,logCPM,F,PValue,FDR",
    "contrasts": "logFC.KOvsWT,KOvsWT_padj",
    "Illumina": "s1.Detection Pval,s2.Detection Pval",
    "Excel": "Mean,SD",
}


@pytest.mark.parametrize("headings", KNOWN.values(), ids=KNOWN)
def test_numbers_about_the_genes_are_annotation(read, headings):
    adata = read(beside(headings.split(",")).to_csv(sep="\t"))
    assert_counts(adata)
    assert adata.var.astype(int).to_dict("list") == {heading: [3, 8, 5] for heading in headings.split(",")}


@pytest.mark.parametrize(
    "samples",
    [
        ["B", "t", "F"],
        ["start", "mid", "end"],
        ["GC", "SD", "pos"],
        ["logFC_a", "logFC_b", "logFC_c"],
        ["Total", "cyt", "nuc"],
    ],
)
def test_samples_with_such_names_stay_samples(read, samples):
    assert_counts(read(COUNTS.set_axis(samples, axis=1).to_csv()), samples)


def test_a_column_of_totals_is_annotation(read):
    adata = read(COUNTS.assign(Total=COUNTS.sum(axis=1)).to_csv())
    assert_counts(adata)
    assert list(adata.var["Total"]) == [123, 16, 38]


def test_features_of_samples_in_rows_keep_their_names(read):
    assert list(read("id,length,width,score\na,1,2,3\nb,2,3,4\n", samples="rows").var_names) == [
        "length",
        "width",
        "score",
    ]


@pytest.mark.parametrize("measure", ["LFQ intensity ", "LFQ.intensity."])
def test_maxquant(read, measure):
    others = ["Peptides", "Number of proteins", "Mol. weight [kDa]", "Intensity"]
    others += [f"{other} {sample}" for other in ("Intensity", "iBAQ", "MS/MS count") for sample in SAMPLES]
    text = beside(others, COUNTS.add_prefix(measure)).assign(Reverse=np.nan).to_csv(sep="\t")
    assert_counts(read(text), [measure + sample for sample in SAMPLES])
    assert read(text, columns="iBAQ *").X.tolist() == [[3, 8, 5]] * 3


def test_several_measures_are_asked_about(read):
    text = beside([f"{sample}_FPKM" for sample in SAMPLES], COUNTS.add_suffix("_count")).to_csv()
    with pytest.raises(cq.InputError, match=r"several measures.*'s1_FPKM', 's1_count'.*`columns`"):
        read(text)
    assert_counts(read(text, columns="*_count"), [f"{sample}_count" for sample in SAMPLES])
    with pytest.raises(cq.InputError, match="Did you mean 's1_count'"):
        read(text, columns="s1_counts")


def test_columns_apply_to_a_declared_format_too(read):
    adata = read("#1.2\n1\t3\nName\tDescription\ta1\ta2\tb1\ng\tna\t1\t2\t3\n", columns="a*")
    assert adata.to_df().to_dict() == {"g": {"a1": 1, "a2": 2}}


ONE_SAMPLE = {
    "GDC": "unstranded,stranded_first,stranded_second,tpm_unstranded,fpkm_uq_unstranded",
    "salmon": "Length,EffectiveLength,TPM,NumReads",
    "kallisto": "length,eff_length,est_counts,tpm",
    "RSEM": "length,effective_length,expected_count,TPM,FPKM,IsoPct",
    "StringTie": "Start,End,Coverage,FPKM,TPM",
    "miRNA": "read_count,reads_per_million_miRNA_mapped",
}


@pytest.mark.parametrize("headings", ONE_SAMPLE.values(), ids=ONE_SAMPLE)
def test_the_file_of_one_sample_is_refused(read, headings):
    text = beside(headings.split(","), COUNTS[[]]).to_csv(sep="\t")
    with pytest.raises(cq.InputError, match="file of one sample"):
        read(text)
    assert read(text, columns=headings.split(",")[-1]).X.tolist() == [[3, 8, 5]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("N_unmapped\t9\t9\t9\nN_noFeature\t1\t5\t5\nACTB\t4\t2\t2\n", "file of one sample"),
        ("gene,baseMean,padj\nACTB,20,0.1\n", "only numbers are annotation: 'baseMean', 'padj'"),
        ("s1,s2,s3\n4,5,6\n7,8,9\n", "may hold names or values"),
        (CLEAN.replace("40,52,31", "n.d.,n.d.,n.d."), "'n.d.' is not a number"),
    ],
)
def test_refused(read, text, message):
    with pytest.raises(cq.InputError, match=message):
        read(text)


def test_an_unknown_column_on_another_scale_is_asked_about(read):
    text = COUNTS.assign(span=[3400, 5200, 89000]).to_csv()
    with pytest.raises(cq.InputError, match=r"'span' are unlike.*`metadata`.*`columns`"):
        read(text)
    assert_counts(read(text, metadata="span"))
    assert_counts(read(text, columns="s?"))
    assert list(read(text, columns="*").obs_names) == [*SAMPLES, "span"]


def test_an_unknown_column_that_does_not_follow_the_samples_is_asked_about(read):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.poisson(rng.lognormal(5, 2, (300, 1)), (300, 4))).add_prefix("s").add_prefix("g", axis=0)
    with pytest.raises(cq.InputError, match="'tau' are unlike"):
        read(table.assign(tau=rng.random(300)).to_csv())
    assert read(table.assign(pool=table.sum(axis=1)).to_csv()).n_obs == 5


@pytest.mark.parametrize("samples", ["columns", "rows"])
@pytest.mark.parametrize("level", [-3, 4])
def test_counts_of_very_unequal_genes_and_depths_are_not_asked_about(read, samples, level):
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.lognormal(0, 1, (30, 1)) * rng.lognormal(level, 2.5, 400))
    table = pd.DataFrame(counts).add_prefix("g").add_prefix("s", axis=0)
    np.testing.assert_array_equal(read((table if samples == "rows" else table.T).to_csv(), samples=samples).X, counts)


def test_clinical_columns_beside_the_genes(read):
    text = COUNTS.T.assign(days=[2100, 3300, 940], dead=[1, 0, 1]).to_csv()
    with pytest.raises(cq.InputError, match="'days' are unlike those of the other genes"):
        read(text, samples="rows", metadata="dead")
    adata = read(text, samples="rows", metadata=["days", "dead"])
    assert_counts(adata)
    assert adata.obs.to_dict("list") == {"days": [2100, 3300, 940], "dead": [1, 0, 1]}
    with pytest.raises(cq.InputError, match="Did you mean 'MYC'"):
        read(CLEAN, metadata="MYCC")


@pytest.mark.parametrize("name", ["__no_feature", "X__ambiguous", "alignment_not_unique", "N_multimapping"])
def test_unassigned_reads_are_no_genes(read, name):
    table = pd.concat([COUNTS, pd.DataFrame([[90000, 80000, 70000]], index=[name], columns=SAMPLES)])
    for adata in read(table.to_csv()), read(table.T.to_csv(), samples="rows"):
        assert_counts(adata)
        assert adata.obs.to_dict("list") == {name.lstrip("_"): [90000, 80000, 70000]}


def below_header(rows):
    return CLEAN.replace("\n", f"\n{rows}\n", 1)


@pytest.mark.parametrize(
    ("text", "metadata", "expected"),
    [
        (below_header("gene_id,raw_count,raw_count,raw_count"), (), {"gene_id": ["raw_count"] * 3}),
        (below_header("type,a,b,a\nsex,f,m,m"), (), {"type": list("aba"), "sex": list("fmm")}),
        (below_header("age,51,62,47\nsex,f,m,m"), "age", {"age": [51, 62, 47], "sex": list("fmm")}),
        (CLEAN + "stage,1,2b,3\n", "stage", {"stage": ["1", "2b", "3"]}),
        ("group,ko,ko,wt\n" + CLEAN, (), {"group": ["ko", "ko", "wt"]}),
    ],
)
def test_rows_about_the_samples_are_annotation(read, text, metadata, expected):
    adata = read(text, metadata=metadata)
    assert_counts(adata)
    assert adata.obs.to_dict("list") == expected


def test_a_second_header_of_several_measures(read):
    text = "Hybridization REF,a,a,b,b\nElement REF,raw_count,scaled,raw_count,scaled\nKIT,7,0.1,9,0.2\n"
    with pytest.raises(cq.InputError, match="several measures"):
        read(text)
    assert read(text, columns="*raw_count").to_df().to_dict() == {"KIT": {"a": 7, "b": 9}}


FLAT = COUNTS.reset_index()
NAMES_ELSEWHERE = {
    "last": FLAT[[*SAMPLES, "gene"]].to_csv(index=False),
    "last, under any heading": FLAT[[*SAMPLES, "gene"]].rename(columns={"gene": "hgnc"}).to_csv(index=False),
    "in the middle": FLAT[["s1", "s2", "gene", "s3"]].to_csv(index=False),
    "after pandas' row numbers": FLAT.to_csv(),
    "after R's row numbers": FLAT.set_axis([1, 2, 3]).to_csv(quoting=2),
    "in write.table": FLAT.set_axis([1, 2, 3]).to_csv(sep="\t", quoting=2, index_label=False),
    "after those of a filtered table": FLAT.set_axis([14, 3, 9]).to_csv(),
    "after two sets of them": FLAT.reset_index(names="X").to_csv(),
}


@pytest.mark.parametrize("text", NAMES_ELSEWHERE.values(), ids=NAMES_ELSEWHERE)
def test_names_need_not_come_first(read, text):
    assert_counts(read(text))


@pytest.mark.parametrize(
    "text",
    [
        ",symbol,s1\n60,ACTB,1\n4609,MYC,2\n",
        "ncbi,s1,symbol\n60,1,ACTB\n4609,2,MYC\n",
        "ncbi,lung,role\n60,1,actin\n4609,2,oncogene\n",
        "event,CD4,Time\n60,1,0.5\n4609,2,0.7\n",
    ],
)
def test_numeric_ids_in_the_first_column_stay_the_names(read, text):
    assert list(read(text).var_names) == ["60", "4609"]


@pytest.mark.parametrize(("text", "columns"), [("x\n1.5\n2.5\n", ()), ("s1,s2\n4,5\n7,8\n", "*")])
def test_without_names_the_rows_are_numbered(read, text, columns):
    adata = read(text, columns=columns)
    assert (list(adata.var_names), ",".join(adata.obs_names)) == (["0", "1"], text.split()[0])


def test_names_last_beside_samples_of_any_name(read):
    text = FLAT[[*SAMPLES, "gene"]].set_axis(["liver", "lung", "skin", "gene"], axis=1).to_csv(index=False)
    assert_counts(read(text), ["liver", "lung", "skin"])


@pytest.mark.parametrize("n_before", [1, 100])
def test_thousands_points_are_asked_about(read, n_before):
    text = "gene\ta\tb\n" + "low\t310\t87\n" * n_before + "high\t2.650\t12.004\n"
    with pytest.raises(cq.InputError, match=r"'2\.650' may hold a decimal or a thousands mark"):
        read(text)
    assert read(text, decimal=",").X[:, -1].tolist() == [2650, 12004]
    assert read(text, decimal=".").X[:, -1].tolist() == [2.65, 12.004]


def test_three_decimals_alone_are_not_in_doubt(read):
    assert read("gene\ta\tb\ng\t2.650\t0\n").X.ravel().tolist() == [2.65, 0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["Maß", "5 µg ± 1", "café™", "é"])
def test_encodings(read, encoding, name):
    text = "gene\ta\r\n" + "g\t1\r\n" * 50000 + f"{name}\t2\r\n"
    assert read(text.encode(encoding)).var_names[-1] == name


def with_formulas(results):
    """Return a workbook whose two formulas have these stored results."""
    book, saved, changed = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    for row in [["gene", "a", "b"], ["g1", 1, "=B2*2"], ["g2", 3, "=B3*2"]]:
        book.active.append(row)
    book.save(saved)
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(changed, "w") as new:
        for name in old.namelist():
            text = old.read(name).decode().replace("<v />", "<v></v>").replace("<v/>", "<v></v>")
            for result in results:
                text = text.replace("<v></v>", f"<v>{result}</v>", 1)
            new.writestr(name, text)
    return changed.getvalue()


def test_formulas_give_their_results(read):
    assert read(with_formulas([2, 6]), "t.xlsx").X.tolist() == [[1, 3], [2, 6]]


@pytest.mark.parametrize(("results", "cell"), [([], "C2"), ([2], "C3"), ([0, 0], "C2")])
def test_a_formula_that_was_never_computed_is_refused(read, results, cell):
    with pytest.raises(cq.InputError, match=f"formula in cell {cell} was never computed"):
        read(with_formulas(results), "t.xlsx")


@settings(max_examples=60, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(
    order=st.permutations([*SAMPLES, "Length", "padj", "description"]),
    names_at=st.sampled_from([0, 6]),
    separator=st.sampled_from("\t,;"),
    quoting=st.sampled_from([0, 1, 2]),
    row_numbers=st.booleans(),
    encoding=st.sampled_from(["utf-8", "utf-16", "cp1252"]),
)
def test_any_arrangement_gives_the_samples(read, order, names_at, separator, quoting, row_numbers, encoding):
    table = FLAT.assign(Length=[1800, 4400, 5200], padj=[0.5, 0.01, 1], description=["actin", "é", "x"])
    table = table[[*order[:names_at], "gene", *order[names_at:]]]
    adata = read(table.to_csv(sep=separator, quoting=quoting, index=row_numbers).encode(encoding))
    assert sorted(adata.obs_names) == SAMPLES
    np.testing.assert_array_equal(adata[SAMPLES].X.T, COUNTS)
