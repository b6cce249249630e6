"""Build the manual, offline: ``sphinx-build -W --keep-going docs docs/_build``."""

import os
from importlib.metadata import version as installed_version
from pathlib import Path

HERE = Path(__file__).parent

project = "coquorum"
author = project_copyright = "The coquorum developers"
release = installed_version(project)

extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon", "sphinx_click"]
exclude_patterns = ["_build"]
myst_heading_anchors = 3

html_theme = "furo"
html_title = project

# In a docstring, `name` links to that object if there is one.
default_role = "py:obj"
autodoc_typehints = "none"
autodoc_member_order = "bysource"
autodoc_default_options = {"members": True}
napoleon_use_rtype = False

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
