"""Build the manual, offline: ``sphinx-build -W --keep-going docs docs/_build``."""

import os
from importlib.metadata import version as installed_version
from pathlib import Path

HERE = Path(__file__).parent

project = "coquorum"
author = project_copyright = "The coquorum developers"
release = installed_version(project)

extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon", "sphinx_click"]
exclude_patterns = ["_build", "_templates", "jupyter_execute"]
templates_path = ["_templates"]
myst_heading_anchors = 3

html_theme = "furo"
html_title = project
html_static_path = ["_static/manual.css"]
html_css_files = ["manual.css"]
smartquotes = False  # which would turn --option into a dash

# In a docstring, `name` links to that object if there is one.
default_role = "py:obj"
autodoc_typehints = "none"
autodoc_member_order = "bysource"
autodoc_default_options = {"members": True}
napoleon_custom_sections = ["Returns"]  # which is prose here, and no list of types

nb_execution_mode = "force"
nb_execution_in_temp = True
nb_execution_timeout = 600
nb_execution_show_tb = True
# The kernels inherit these, which keep progress bars and their call for widgets out of the pages.
os.environ |= {"TQDM_DISABLE": "1", "PYTHONWARNINGS": "ignore:IProgress not found"}

# The build downloads nothing: without the yeast files, their tutorial is shown but not run.
if (data := os.environ.get("COQUORUM_DATA")) and (downloads := Path(data, "downloads")).is_dir():
    os.environ["COQUORUM_CACHE"] = str(downloads.resolve())
else:
    nb_execution_excludepatterns = ["gene-modules.ipynb"]

# Sphinx reads only its own folder, so the notebooks are copied in, with their links to the manual redirected.
(copies := HERE / "generated" / "tutorials").mkdir(parents=True, exist_ok=True)
for notebook in (HERE.parent / "tutorials").glob("*.ipynb"):
    (copies / notebook.name).write_bytes(notebook.read_bytes().replace(b"](../docs/", b"](/"))


def _keep_first_line(app, what, name, obj, options, lines):
    """Put a comment first, or napoleon would read "Items by runs: ..." as a type and a description."""
    if what in {"attribute", "property"} and lines:
        lines[:0] = [".. no type", ""]


def setup(app):
    """Run before napoleon does."""
    app.connect("autodoc-process-docstring", _keep_first_line, priority=400)
