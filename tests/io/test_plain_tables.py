import csv
import gzip
import io
import subprocess
import sys
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import coquorum as cq

CLEAN = "gene,a,b,c\ng1,1.5,-2,3\ng2,4,5.25,6\ng3,7,8,0.009\n"
TABS = CLEAN.replace(",", "\t")
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
VALUES = [[1.5, 4, 7], [-2, 5.25, 8], [3, 6, 0.009]]


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.txt", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return cq.io.read(tmp_path / name, **options)

    return read


def workbook(**sheets):
    book, saved = openpyxl.Workbook(write_only=True), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(saved)
    return saved.getvalue()


SAME = {
    "clean": CLEAN,
    "tabs": TABS,
    "semicolons": CLEAN.replace(",", ";"),
    "spaces": CLEAN.replace(",", "   "),
    "decimal commas": EUROPEAN,
    "decimal commas between tabs": TABS.replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("5.25", '"5,25"').replace("0.009", "9e-3"),
    "BOM": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "blank lines": "\n" + CLEAN.replace("\n", "\n  \n,,,\n"),
    "title": "Liver study, March\n\n" + CLEAN,
    "title with commas": "Liver, lung\nMarch, 2020\n" + EUROPEAN,
    "padded title": "Liver study,,,\nYear,2020,,\n" + CLEAN,
    "comments": "# by a, b, c, d, e\n" + CLEAN + "# the end\n",
    "sep line": "sep=;\n" + EUROPEAN,
    "R header": TABS.removeprefix("gene\t"),
    "R header below a title": "Liver study\n" + TABS.removeprefix("gene\t"),
    "R defaults": '"a" "b" "c"\n"g1" 1.5 -2 3\n"g2" 4 5.25 6\n"g3" 7 8 0.009\n',
    "empty corner": CLEAN.removeprefix("gene"),
    "commented header": "#" + CLEAN,
    "space after commas": CLEAN.replace(",", ", "),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "trailing commas below the header": CLEAN.replace("\n", ",\n").replace("c,", "c"),
    "empty first column": "".join("," + line for line in CLEAN.splitlines(keepends=True)),
    "typeset minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "total row": CLEAN + "Total,12.5,11.25,9.009\n",
    "names last": "a,b,c,gene\n1.5,-2,3,g1\n4,5.25,6,g2\n7,8,0.009,g3\n",
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_untidy_forms_give_the_same_matrix(read, text):
    adata = read(text)
    np.testing.assert_allclose(adata.X, VALUES)
    assert (list(adata.obs_names), list(adata.var_names)) == (["a", "b", "c"], ["g1", "g2", "g3"])
    assert adata.var.columns.empty


REFUSED = {
    "empty": ("", "it is empty"),
    "header only": ("gene,a,b\n", "no rows of data"),
    "cut short": (CLEAN[:-9], "line 4 has 2 cells where 4.*cut short"),
    "short row": (CLEAN.replace("5.25,", ""), "line 3 has 3 cells"),
    "long row": (CLEAN.replace("5.25", "5,25"), "line 3 has 5 cells"),
    "long first row": (CLEAN.replace("1.5", "1,5"), "line 2 has 5 cells"),
    "header lacks a sample": (CLEAN.replace(",c", ""), "header has 3 cells"),
    "R header or trailing comma": ("a,b\ng1,1,\ng2,2,\n", "end in an empty cell"),
    "stray word": (CLEAN.replace("5.25", "oops"), r"line 3 \(row 'g2'\), column 'b': 'oops'"),
    "stray word first": ("\n" + CLEAN.replace("-2", "TRUE"), "line 3 .*column 'b': 'TRUE'"),
    "mostly stray words": ("gene,a,b\ng1,1,n.d.\ng2,2,n.d.\ng3,3,4\n", "'n.d.' is not a number"),
    "percentages": ("gene,a,b\ng1,1,5%\ng2,2,6%\n", "'5%' is not a number"),
    "spreadsheet errors": ("gene,a,b\ng1,1,#REF!\ng2,2,#REF!\n", "'#REF!' is not a number"),
    "mixed decimal marks": (TABS.replace("1.5", "1,5"), "'1,5' is not a number.*decimal"),
    "lone thousands": (TABS.replace("1.5", "1,500"), "'1,500' is not a number.*decimal"),
    "comma in doubt": ("gene\ta\tb\ng1\t1,234\t5\n", "decimal or a thousands mark"),
    "point in doubt": ("gene;a;b\ng1;1.234;5\n", "decimal or a thousands mark"),
    "no header": (CLEAN.partition("\n")[2], "numbers, not names"),
    "names or counts": ("a,b\n0,1\n0,2\n", "names or values"),
    "open quote": (CLEAN.replace("g1", '"g1').replace("g3", '"g3'), "line 2 opens a quote"),
    "no numbers": ("gene,a\ng1,x\n", "no column of numbers"),
    "another encoding": (CLEAN.encode("utf-32"), "not UTF-8, UTF-16 or Windows-1252"),
    "binary": (CLEAN + "\0\0", "binary data"),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_a_doubtful_table_is_refused_in_one_line(read, content, message):
    with pytest.raises(cq.InputError, match=rf"^Cannot read .*table\.txt: .*{message}.*\Z"):
        read(content)


def test_missing_values(read):
    words = ["NA", "NaN", "null", "#N/A", "", " Null ", "-nan"]
    adata = read("gene,a,b\n" + "".join(f"g,{word},1\n" for word in [*words, 2]))
    np.testing.assert_array_equal(adata.X, [[np.nan] * 7 + [2], [1] * 8])


def test_an_empty_sample_is_kept_and_reported(read):
    with pytest.warns(cq.CoquorumWarning, match="missing values: 'a'"):
        assert list(read("gene,a,b\ng1,,1\ng2,,2\n").obs_names) == ["a", "b"]


@pytest.mark.parametrize("names", [["NA", "001", "1e5", "SEPT2"], ["001", "002"], ["A", "A", "", "", "=B"]])
@pytest.mark.parametrize("samples", ["columns", "rows"])
def test_names_stay_as_typed_on_both_axes(read, names, samples):
    text = pd.DataFrame(1.5, index=names, columns=names).to_csv()
    adata = read(text, samples=samples)
    assert list(adata.obs_names) == list(adata.var_names) == names


def test_text_columns_become_annotation(read):
    text = 'id\tsymbol\ta\tEntrezID\tb\tnote\np1\tNA\t1\t7157\t2\t"two\nlines"\np2\t001\t3\t672\t4\t5" end\n'
    adata = read(text)
    assert adata.X.tolist() == [[1, 3], [2, 4]]
    expected = {"symbol": ["NA", "001"], "EntrezID": ["7157", "672"], "note": ["two\nlines", '5" end']}
    assert adata.var.to_dict("list") == expected
    assert read(text, samples="rows").obs.to_dict("list") == expected


def test_gene_coordinates_are_not_samples(read):
    adata = read("# Program:featureCounts\nGeneid\tChr\tStart\tEnd\tLength\ta.bam\ng\t1\t10\t30\t21\t5\n")
    assert list(adata.obs_names) == ["a.bam"]
    assert adata.var.loc["g", "Length"] == 21


def test_a_table_without_names_keeps_its_first_column(read):
    assert read("x,y\n5.1,3.5\n4.9,3\n", samples="rows").X.tolist() == [[5.1, 3.5], [4.9, 3]]


@pytest.mark.parametrize(
    ("cells", "decimal", "values"),
    [
        ("1,234;5", ",", [1.234, 5]),
        ("1,234;5", ".", [1234, 5]),
        ("1.234;5", ",", [1234, 5]),
        ("1.234,5;0,5", None, [1234.5, 0.5]),
        ("1,234.5;1,234,567", None, [1234.5, 1234567]),
    ],
)
def test_thousands_marks(read, cells, decimal, values):
    assert read(f"gene;a;b\ng;{cells}\n", decimal=decimal).X.ravel().tolist() == values


def test_a_stray_word_far_down_a_large_table_is_found(read):
    rows = ["gene" + ",s" * 300, *["g" + ",1" * 300] * 4000, "last" + ",1" * 299 + ",oops"]
    with pytest.raises(cq.InputError, match=r"line 4002 .*'oops'"):
        read("\n".join(rows))


def test_gzip(read):
    packed = gzip.compress(CLEAN.encode())
    np.testing.assert_allclose(read(packed, "t.CSV.GZ").X, VALUES)
    with pytest.raises(cq.InputError, match="cut short"):
        read(packed[:-12], "t.csv.gz")


def test_workbook(read):
    table = [
        ["Title"],
        [],
        [None, "gene", "a", "b"],
        [None, "001", 1.234, "2"],
        [None, datetime(2019, 9, 2), 3],
    ]
    content = workbook(notes=[["Read me"]], data=table, more=[["gene", "z"], ["g", 9]])
    with pytest.warns(cq.CoquorumWarning, match="into dates: '2019-09-02'"):
        adata = read(content, "t.xlsx")
    np.testing.assert_array_equal(adata.X, [[1.234, 3], [2, np.nan]])
    assert list(adata.var_names) == ["001", "2019-09-02"]
    assert read(gzip.compress(content), "t.xlsx.gz", sheet="more").X.tolist() == [[9]]
    with pytest.raises(cq.InputError, match="Did you mean 'more'"):
        read(content, "t.xlsx", sheet="mor")
    with pytest.raises(cq.InputError, match="cut short"):
        read(content[:-99], "t.xlsx")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"samples": "row"}, "'rows'"),
        ({"decimal": ";"}, "decimal mark"),
        ({"name": "t.xls"}, "not supported"),
    ],
)
def test_bad_arguments(read, options, message):
    with pytest.raises(cq.InputError, match=message):
        read(CLEAN, **options)


def test_a_missing_file(tmp_path):
    with pytest.raises(cq.InputError, match="No such file"):
        cq.io.read(tmp_path / "absent.h5ad")


def test_importing_is_cheap():
    code = "import sys, coquorum.io; print({'anndata', 'pandas', 'scanpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


PROPERTY = settings(
    max_examples=250,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
EMPTY_COLUMNS = pytest.mark.filterwarnings("ignore:These columns hold nothing but missing values")
NAMES = st.text("ab1 ,;.\t\n\"'#é-", min_size=1, max_size=5).map(str.strip)
NUMBERS = st.integers(-2000, 2000) | st.floats(-1e6, 1e6).map(lambda x: round(x, 3)) | st.just(np.nan)


@st.composite
def written_tables(draw):
    genes, samples = (draw(st.lists(NAMES.filter(bool), min_size=1, max_size=4)) for _ in range(2))
    values = [[draw(NUMBERS) for _ in samples] for _ in genes]
    mark, gap = draw(st.sampled_from(".,")), draw(st.sampled_from(["", "NA"]))
    cells = [[gap if np.isnan(x) else str(x).replace(".", mark) for x in row] for row in values]
    rows = [[gene, *row] for gene, row in zip(genes, cells, strict=True)]
    form = draw(st.sampled_from(["plain", "gct", "pcl", "geo"]))
    rows = [["gene", *samples], *rows]
    if form == "gct":
        rows = [["#1.3"], [len(genes), len(samples), 0, 0], *rows]
    elif form == "pcl":
        rows = [[row[0], "GWEIGHT" if row is rows[0] else 1, *row[1:]] for row in rows]
    elif form == "geo":
        rows = [["!Series_title", "x"], ["!series_matrix_table_begin"], *rows, ["!series_matrix_table_end"]]
    text = io.StringIO()
    separator = draw(st.sampled_from("\t,;")) if form == "plain" else "\t"
    csv.writer(text, delimiter=separator, quoting=draw(st.sampled_from([0, 1]))).writerows(rows)
    return text.getvalue(), genes, samples, np.array(values, dtype=float)


@EMPTY_COLUMNS
@PROPERTY
@given(written_tables())
@example(('gene\t1\r\n"""\n1"\t0\r\n', ['"\n1'], ["1"], np.array([[0.0]])))
def test_readers_give_what_was_written_or_refuse(read, table):
    text, genes, samples, values = table
    try:
        adata = read(text)
    except cq.InputError:
        return
    np.testing.assert_allclose(adata.X.T, values, rtol=1e-14)
    assert (list(adata.var_names), list(adata.obs_names)) == (genes, samples)


@EMPTY_COLUMNS
@PROPERTY
@given(written_tables(), st.integers(0, 80), st.integers(0, 9), st.text('\t\n ,;"#1.a', max_size=3))
def test_damage_raises_no_other_error(read, table, at, lost, added):
    try:
        adata = read(table[0][:at] + added + table[0][at + lost :])
    except cq.InputError:
        return
    assert not np.isnan(adata.X).all()
