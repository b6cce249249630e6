"""What the first calls cost, as wall seconds of a new process."""

import os
import subprocess
import sys
import tempfile
import time


def seconds(*argv, repeats=5, **environment):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        subprocess.run([sys.executable, *argv], env=os.environ | environment, check=True, capture_output=True)
        times.append(time.perf_counter() - started)
    return min(times)


if __name__ == "__main__":
    anndata = seconds("-c", "import anndata")
    with tempfile.TemporaryDirectory() as folder:
        demo = ("-m", "coquorum", "demo", "-o", f"{folder}/out", "--force")
        rows = {
            "`import coquorum`, over anndata's import": seconds("-c", "import anndata, coquorum") - anndata,
            "the first use of `cq.tl`, over anndata's import": seconds("-c", "import coquorum.tl") - anndata,
            "`coquorum --help`": seconds("-m", "coquorum", "--help"),
            "the very first demo, with compilation": seconds(*demo, repeats=1, NUMBA_CACHE_DIR=f"{folder}/cache"),
            "the demo again": seconds(*demo, repeats=1, NUMBA_CACHE_DIR=f"{folder}/cache"),
        }
    print(
        "| start | seconds |", "| --- | --- |", *(f"| {name} | {value:.2f} |" for name, value in rows.items()), sep="\n"
    )
