"""Hold every public function to the package's conventions."""

import ast
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import coquorum as cq

FUNCTIONS = {
    f"{module}.{name}": getattr(getattr(cq, module), name)
    for module in ("tl", "pp", "get", "pl", "io", "datasets", "metrics")
    for name in getattr(cq, module).__all__
} | {"report": cq.report}
SHARED_DEFAULTS = {"use": None, "mask": None, "restrict_to": None, "constraints": None, "rng": 0, "n_jobs": None}
SHARED_DEFAULTS |= {"executor": None, "key_added": None, "ax": None, "show": None}
# These read a file of the user's or download one, so an example could not run here.
NEED_OUTSIDE_DATA = {"datasets.eisen_yeast", "datasets.tavazoie_yeast"}


def section(doc, title):
    match = re.search(rf"^{title}\n-+\n(.*?)(?=^\w+\n-+\n|\Z)", doc, re.MULTILINE | re.DOTALL)
    return match[1] if match else ""


@pytest.mark.parametrize("name", FUNCTIONS)
def test_signature(name):
    signature = inspect.signature(FUNCTIONS[name])
    assert signature.return_annotation is not signature.empty
    assert sum(p.kind is p.POSITIONAL_OR_KEYWORD for p in signature.parameters.values()) <= 3
    for parameter in signature.parameters.values():
        assert parameter.annotation is not parameter.empty
        assert parameter.name not in {"random_state", "seed", "use_rep", "layer", "copy", "inplace"}
        if parameter.name in SHARED_DEFAULTS:
            assert (parameter.kind, parameter.default) == (parameter.KEYWORD_ONLY, SHARED_DEFAULTS[parameter.name])
    if name.startswith(("tl.", "pp.")) and name != "tl.validate":
        assert signature.return_annotation is None


@pytest.mark.parametrize("name", FUNCTIONS)
def test_docstring(name):
    doc, signature = inspect.getdoc(FUNCTIONS[name]), inspect.signature(FUNCTIONS[name])
    headings = re.findall(r"^\S.*$", section(doc, "Parameters"), re.MULTILINE)
    assert sorted(name.lstrip("*") for line in headings for name in line.split(", ")) == sorted(signature.parameters)
    assert section(doc, "Returns") or section(doc, "Yields") or name.startswith("io.")
    assert ">>>" in section(doc, "Examples") or name in NEED_OUTSIDE_DATA


def test_importing_the_tools_loads_nothing_heavy():
    script = "import sys, coquorum; coquorum.tl, coquorum.plugin.available(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "coquorum_plugins.clusterers" in loaded
    assert not {"scanpy", "sklearn", "matplotlib"} & set(loaded)


def test_only_the_slots_touch_uns():
    """All other code reads typed records, so that the stored layout is known in one place."""
    package = Path(cq.__file__).parent
    touching = {
        path.relative_to(package).parts[0]
        for path in package.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Attribute) and node.attr == "uns"
    }
    assert touching == {"_slots", "io"}  # the readers fill it, and read no result


def test_only_the_recipes_name_algorithms():
    """The engine reads a record's fields, so that a plugin can do all that a built-in can."""
    names = set(cq.plugin.available()["name"]) - {"nmi"}  # which is also a kind of `weights`
    files = [path for folder in ("steps", "_execution") for path in (Path(cq.__file__).parent / folder).glob("*.py")]
    assert len(files) > 10
    for path in files:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                quoted = re.findall(r"['`](\w+)['`]", node.value)
                assert not names & {node.value, *quoted}, f"{path.name}, line {node.lineno}"
