import csv
import errno
import io
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from Bio import Cluster
from scipy import sparse

import coquorum as cq


def cells(path, **options):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file, delimiter="\t", **options))


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize("dtype", [object, "category", "string"])
def test_names_stay_text(tmp_path, dtype):
    risky, safe = ["=1+1", "+a", "@b", "-c", "'=d"], ["a\tb", 'say "x"', "two\nlines", "NA", "é"]
    names = risky + safe
    frame = pd.DataFrame({"=x": pd.array(names, dtype=dtype), "score": -0.1}, index=names)
    cq.io.write_table(frame, tmp_path / "t.tsv")
    written = ["'" + name for name in risky] + safe
    assert cells(tmp_path / "t.tsv") == [["name", "'=x", "score"], *([n, n, "-0.1"] for n in written)]
    assert cq.io.read_table(tmp_path / "t.tsv").to_dict("list") == {
        "name": names,
        "=x": names,
        "score": ["-0.1"] * 10,
    }


def test_numbers_and_gaps_are_written_plainly(tmp_path):
    frame = pd.DataFrame({"k": [2, 3], "label": pd.Categorical(["0", None]), "ok": [True, False]})
    cq.io.write_table(frame, tmp_path / "t.tsv")
    assert cells(tmp_path / "t.tsv") == [["k", "label", "ok"], ["2", "0", "True"], ["3", "", "False"]]
    cq.io.write_table(frame.set_index("k")[:0], tmp_path / "t.tsv")
    assert cells(tmp_path / "t.tsv") == [["k", "label", "ok"]]


def test_read_table_gives_line_numbers(tmp_path):
    (tmp_path / "t.csv").write_text("Pairs\nfirst,second,\n\n 01 ,,\nx,y,\n")
    table = cq.io.read_table(tmp_path / "t.csv")
    assert table.to_dict("index") == {4: {"first": "01", "second": ""}, 5: {"first": "x", "second": "y"}}
    (tmp_path / "t.csv").write_text("a,a\nx,y\n")
    with pytest.raises(cq.InputError, match="repeats 'a'"):
        cq.io.read_table(tmp_path / "t.csv")


def write_two(folder, then=lambda: None, **options):
    with cq.io.staged(folder, ["a", "b"], **options) as scratch:
        (scratch / "a").write_text("new")
        then()
        (scratch / "b").write_text("new")


def raiser(error):
    def fail(*_):
        raise error

    return fail


def test_staged_overwrites_only_by_force(tmp_path):
    (tmp_path / "b").write_text("old")
    (tmp_path / "other").write_text("old")
    with pytest.raises(cq.InputError, match="already holds 'b'"):
        write_two(tmp_path, raiser(AssertionError("the work has begun")))
    write_two(tmp_path, force=True)
    assert contents(tmp_path) == {"a": "new", "b": "new", "other": "old"}


def test_staged_spares_a_file_that_appears_meanwhile(tmp_path):
    with pytest.raises(cq.InputError, match="already holds 'a'"):
        write_two(tmp_path, lambda: (tmp_path / "a").write_text("theirs"))
    assert contents(tmp_path) == {"a": "theirs"}


def test_staged_leaves_nothing_after_ctrl_c_or_a_full_disk(tmp_path, monkeypatch):
    with pytest.raises(KeyboardInterrupt):
        write_two(tmp_path / "deep" / "out", raiser(KeyboardInterrupt()))
    monkeypatch.setattr(os, "fsync", raiser(OSError(errno.ENOSPC, "")))
    with pytest.raises(cq.InputError, match="No space left"):
        write_two(tmp_path / "out")
    assert contents(tmp_path) == {}


def test_staged_finds_a_full_disk_behind_a_later_error(tmp_path):
    error = RuntimeError("cannot close")
    with pytest.raises(RuntimeError):
        write_two(tmp_path, raiser(error))
    error.__context__ = OSError(errno.ENOSPC, "")
    with pytest.raises(cq.InputError, match="No space left"):
        write_two(tmp_path, raiser(error))


@pytest.mark.parametrize("step", range(4))
def test_staged_restores_the_old_set_if_interrupted_while_moving(tmp_path, monkeypatch, step):
    for name in "ab":
        (tmp_path / name).write_text("old")
    moves = []

    def rename(source, target):
        source.replace(target)
        moves.append(source)
        if len(moves) == step + 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "rename", rename)
    with pytest.raises(KeyboardInterrupt):
        write_two(tmp_path, force=True)
    assert contents(tmp_path) == {"a": "old", "b": "old"}


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ends a process without a signal")
@pytest.mark.parametrize(("name", "ignored"), [("SIGTERM", False), ("SIGHUP", False), ("SIGHUP", True)])
def test_staged_leaves_nothing_when_the_process_is_terminated(tmp_path, name, ignored):
    code = f"""
import signal, coquorum as cq
signal.signal(signal.{name}, signal.SIG_IGN if {ignored} else signal.SIG_DFL)
with cq.io.staged("deep/out") as scratch:
    (scratch / "a").write_text("new")
    signal.raise_signal(signal.{name})
"""
    status = subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode
    left = [path.name for path in tmp_path.rglob("*")]
    assert (status, left) == ((0, ["deep", "out", "a"]) if ignored else (-getattr(signal, name), []))


def test_staged_restores_the_signal_handlers(tmp_path):
    before = signal.getsignal(signal.SIGTERM)
    write_two(tmp_path)
    assert signal.getsignal(signal.SIGTERM) == before


def as_record(cdt):
    """Read a CDT with Biopython, which knows all of the format but the column GID and the row AID."""
    rows = [row[:1] + row[2:] if row[0] == "EWEIGHT" else row[1:] for row in cells(cdt) if row[0] != "AID"]
    return Cluster.read(io.StringIO("".join("\t".join(row) + "\n" for row in rows)))


def as_tree(path, ids):
    number = {name: i for i, name in enumerate(ids)} | {f"NODE{i}X": -i for i in range(1, len(ids))}
    return Cluster.Tree([Cluster.Node(number[a], number[b], 1 - float(s)) for _, a, b, s in cells(path)])


@pytest.mark.parametrize(("linkage", "method"), [("average", "a"), ("complete", "m"), ("centroid", "c")])
def test_treeview_matches_biopython(blobs, tmp_path, linkage, method):
    cq.io.write_treeview(blobs, tmp_path / "t.cdt", metric="pearson", linkage=linkage)
    record, table = as_record(tmp_path / "t.cdt"), cells(tmp_path / "t.cdt")
    np.testing.assert_array_equal(record.data.T, blobs[record.expid, record.geneid].X)
    for name, ids, transpose in [
        ("t.gtr", [row[0] for row in table[3:]], False),
        ("t.atr", table[1][4:], True),
    ]:
        ours, theirs = as_tree(tmp_path / name, ids), record.treecluster(transpose, method, "c")
        assert list(ours.sort(np.arange(len(ids), dtype=float))) == list(range(len(ids)))
        for k in (2, 3, 7):
            assert pd.factorize(ours.cut(k))[0].tolist() == pd.factorize(theirs.cut(k))[0].tolist()
        assert ours[len(ours) - 1].distance == pytest.approx(max(n.distance for n in theirs[:]), abs=1e-5)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_treeview_keeps_gaps_and_carries_clusters(blobs, tmp_path, container):
    blobs.X[0, 1] = np.nan
    blobs.layers["copy"] = container(blobs.X)
    blobs.var["label_var"] = list("abc") * 4
    cq.io.write_treeview(blobs, tmp_path / "t", use="layers.copy", mask=np.arange(12) < 9, key="label")
    back = cq.io.read(tmp_path / "t.cdt")[blobs.obs_names, blobs.var_names[:9]]
    np.testing.assert_allclose(back.X, blobs.X[:, :9])
    assert list(back.obs["label"].astype(str)) == list(blobs.obs["label"])
    assert list(back.var["label_var"]) == list("abc") * 3
    assert all(0 <= float(row[3]) <= 1 for row in cells(tmp_path / "t.atr"))


def test_treeview_replaces_its_files_as_a_set(blobs, tmp_path):
    blobs.var_names = ["=a\tb", *blobs.var_names[1:]]
    cq.io.write_treeview(blobs, tmp_path / "t")
    with pytest.raises(cq.InputError, match="already holds"):
        cq.io.write_treeview(blobs, tmp_path / "t")
    cq.io.write_treeview(blobs, tmp_path / "t", axis="obs", force=True)
    assert set(contents(tmp_path)) == {"t.cdt", "t.atr"}
    assert cells(tmp_path / "t.cdt")[3][0] == "'=a b"


@pytest.mark.parametrize(
    ("options", "message"),
    [({"key": "lable"}, "'label'"), ({"linkage": "x"}, "linkage"), ({"use": "obsm.e"}, "X or a layer")],
)
def test_treeview_refuses_bad_arguments(blobs, tmp_path, options, message):
    blobs.obsm["e"] = blobs.X[:, :2]
    with pytest.raises(cq.InputError, match=message):
        cq.io.write_treeview(blobs, tmp_path / "t", **options)
    assert contents(tmp_path) == {}
