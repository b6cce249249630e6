"""Clinical tables, as the portals, R and Excel write them."""

import numpy as np
import pytest

import coquorum as cq

BARCODES = ["TCGA-ZZ-0001-01", "TCGA-ZZ-0001-11", "TCGA-ZZ-0002-01"]
PORTAL = "#Identifier\tStatus\tMonths\n#Its name\tIts status\tIts months\n#STRING\tSTRING\tNUMBER\n#1\t1\t1\n"


@pytest.fixture
def annotate(file):
    def annotate(samples, *texts, **options):
        data = file("data.csv", "gene," + ",".join(samples) + "\nKIT" + ",1" * len(samples) + "\n")
        return cq.io.read(data, annotation=[file(f"{i}.txt", text) for i, text in enumerate(texts)], **options).obs

    return annotate


MATCHED = {
    "R's dots": (["a.1", "b.2"], "id,x\nb-2,B\na-1,A\n"),
    "R's dots in the annotation": (["a 1", "b/2"], "id,x\nb.2,B\na.1,A\n"),
    "R's X": (["X1a", "X007"], "id,x\n7,B\n1a,A\n"),
    "Excel's lost zeros": (["0042", "P7"], "id,x\nP7,B\n42,A\n"),
    "exact names first": (["a.1", "a-1"], "id,x\na-1,B\na.1,A\n"),
    "R's row numbers": (["1", "2"], '"","patient","x"\n"1",2,"B"\n"2",1,"A"\n'),
    "row numbers that match more": (["1", "2"], "No,sample_id,x\n1,2,B\n2,9,C\n3,1,A\n"),
    "row names that are numbers": (["1", "2"], '"","grade","x"\n"1",2,"A"\n"2",2,"B"\n'),
    "paths": (["bam/s1.sorted.bam", "bam/s10.sorted.bam"], "sample,x\ns10,B\ns1,A\n"),
    "a measure": (["LFQ intensity a", "LFQ intensity b"], "sample,x\nb,B\na,A\n"),
    "longer names": (["s1", "s10"], "sample,x\ns10_L001,B\ns1_L001,A\n"),
    "aliquots": (
        ["TCGA-ZZ-0001-01A-11R", "TCGA-ZZ-0001-11B-01R"],
        "patient,sample,x\nTCGA-ZZ-0001,TCGA-ZZ-0001-11,B\nTCGA-ZZ-0001,TCGA-ZZ-0001-01,A\n",
    ),
    "a commented header": (["a", "b"], "#id,x\nb,B\na,A\n"),
    "a comment as wide as the table": (["a", "b"], "#made by,me\nid,x\nb,B\na,A\n"),
}


@pytest.mark.parametrize(("samples", "text"), MATCHED.values(), ids=MATCHED)
def test_each_sample_gets_its_own_row(annotate, samples, text):
    assert list(annotate(samples, text)["x"]) == ["A", "B"]


@pytest.mark.parametrize(
    ("samples", "text"),
    [
        (["a.1", "b.1"], "id,x\na-1,A\na 1,B\n"),
        (["s10", "s11"], "id,x\ns1,A\ns2,B\n"),
        (["s1", "s2"], "id,x\ns1_L1,A\ns1_L2,B\n"),
        (["X1", "X2"], "id,grade\np,1\nq,2\nr,2\n"),
    ],
)
def test_a_doubtful_match_is_not_made(annotate, samples, text):
    with pytest.raises(cq.InputError, match="none of its columns holds the names"):
        annotate(samples, text)


def test_row_numbers_beside_an_unknown_column_are_asked_about(annotate):
    text = ",mouse,x\n1,2,B\n2,1,A\n"
    with pytest.raises(cq.InputError, match=r"row numbers or by 'mouse'.*`join_on`"):
        annotate(["1", "2"], text)
    assert annotate(["1", "2"], text, join_on="mouse").to_dict("list") == {"x": ["A", "B"]}
    assert list(annotate(["1", "2"], text, join_on="")["x"]) == ["B", "A"]
    with pytest.raises(cq.InputError, match="Did you mean 'mouse'"):
        annotate(["1", "2"], text, join_on="mous")


def test_patients_are_matched_to_their_samples(annotate):
    rows = "PATIENT_ID\tOS_STATUS\tOS_MONTHS\nTCGA-ZZ-0002\t0:LIVING\t[Not Available]\nTCGA-ZZ-0001\t1:DECEASED\t7.5\n"
    obs = annotate(BARCODES, PORTAL + rows)
    assert list(obs["PATIENT_ID"]) == [barcode[:12] for barcode in BARCODES]
    assert list(obs["OS_STATUS"]) == ["1:DECEASED", "1:DECEASED", "0:LIVING"]
    assert list(obs["OS_STATUS_event"]) == [1, 1, 0]
    np.testing.assert_array_equal(obs["OS_MONTHS"], [7.5, 7.5, np.nan])


def test_patients_are_matched_through_a_table_of_samples(annotate):
    obs = annotate(list("abc"), "PATIENT_ID,SAMPLE_ID\n7,a\n9,b\n7,c\n", "PATIENT_ID,age\n9,60\n7,50\n")
    assert obs.to_dict("list") == {"PATIENT_ID": ["7", "9", "7"], "age": [50, 60, 50]}


@pytest.mark.parametrize("word", ["'--", "--", "[Not Available]", "not reported", "Unknown", "?", "n.d.", "#DIV/0!"])
def test_numbers_stay_numbers_beside_a_placeholder(annotate, word):
    np.testing.assert_array_equal(annotate(["a", "b"], f"id\tdays\na\t{word}\nb\t30\n")["days"], [np.nan, 30])


def test_among_labels_only_the_portals_placeholders_are_missing(annotate):
    stage = annotate(list("abcd"), "id,stage\na,[Not Available]\nb,not reported\nc,Unknown\nd,-\n")["stage"]
    assert stage.dropna().to_dict() == {"c": "Unknown", "d": "-"}


def test_decimal_commas_beside_data_with_points(annotate):
    obs = annotate(["a", "b"], "id;months;days;genes\na;12,5;1.200;1,2,3\nb;8;90;4\n", decimal=".")
    assert obs.to_dict("list") == {"months": [12.5, 8], "days": [1200, 90], "genes": ["1,2,3", "4"]}


def test_a_doubtful_comma_is_asked_about(annotate):
    text = "id\tdays\na\t1,200\nb\t90\n"
    with pytest.raises(cq.InputError, match="decimal or a thousands mark"):
        annotate(["a", "b"], text)
    assert list(annotate(["a", "b"], text, decimal=".")["days"]) == [1200, 90]


def test_of_several_rows_what_agrees_is_kept(annotate):
    text = "id,age,therapy,site\na,50,drug,lung\na,'--,surgery,lung\nb,60,drug,skin\nb,60,surgery,bone\n"
    with pytest.warns(cq.CoquorumWarning, match="differ in 'therapy', 'site'"):
        obs = annotate(["a", "b"], text)
    assert list(obs) == ["age", "site"]
    assert (list(obs["age"]), obs["site"].dropna().to_dict()) == ([50, 60], {"a": "lung"})


def test_excels_encoding(annotate):
    assert annotate(["a"], "id;Maß\na;süß\n".encode("cp1252")).to_dict("list") == {"Maß": ["süß"]}


def test_labels_that_look_the_same_are_one_class(annotate):
    text = "id,site\na,caf\u00e9 x\nb,cafe\u0301 x\nc,caf\u00e9\u00a0x\n"
    assert list(annotate(list("abc"), text)["site"]) == ["caf\u00e9 x"] * 3


@pytest.mark.parametrize(
    ("cells", "message"),
    [(["Basal", "BASAL"], "different classes"), (["1", "2", "3", "4", "5", "ca. 6"], "'ca. 6' among its numbers")],
)
def test_a_slip_in_typing_is_kept_and_warned_of(annotate, cells, message):
    samples = list("abcdef")[: len(cells)]
    with pytest.warns(cq.CoquorumWarning, match=message):
        obs = annotate(samples, "id,x\n" + "".join(f"{a},{b}\n" for a, b in zip(samples, cells, strict=True)))
    assert list(obs["x"]) == cells
