import functools
import json
import shutil
import subprocess

import numpy as np
import pytest


@functools.cache
def _has_r(package):
    check = f"quit(status = !nzchar(system.file(package = '{package}')))"
    return shutil.which("Rscript") and not subprocess.run(["Rscript", "-e", check], check=False).returncode


@pytest.fixture(scope="session")
def run_r(tmp_path_factory):
    """Run R code on the matrix `x`. It calls `emit(name, values)` for each array that it returns."""

    def run(package, code, x):
        if not _has_r(package):
            pytest.skip(f"needs R with {package}")
        folder = tmp_path_factory.mktemp("r")
        x.astype(np.float64).tofile(folder / "x")
        (folder / "script.R").write_text(f"""
            suppressMessages(library({package}))
            pdf(NULL)
            x <- matrix(readBin("x", "double", {x.size}), nrow = {len(x)}, byrow = TRUE)
            emit <- function(name, values) {{
              writeBin(as.double(values), name)
              shape <- if (is.null(dim(values))) length(values) else dim(values)
              cat(sprintf('["%s", [%s]]\\n', name, paste(shape, collapse = ",")))
            }}
            {code}
        """)
        done = subprocess.run(["Rscript", "script.R"], cwd=folder, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        shapes = map(json.loads, done.stdout.splitlines())
        return {name: np.fromfile(folder / name).reshape(shape, order="F") for name, shape in shapes}

    return run
