"""Time our calls and their peers side by side: each in a fresh process, with compiled code warm. Needs Linux.

A benchmark lists its `Row`s and hands them to `main`.
"""

import argparse
import json
import multiprocessing
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
# These override OpenBLAS's choice of kernels for the processor.
_UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
# A call is repeated until it has had this many turns or seconds, and its best time counts.
_MOST_TURNS, _ENOUGH_SECONDS = 7, 2.0
_COLUMNS = ("row", "tool", "CPU s, 1 thread", "ratio", "wall s, all cores", "ratio", "peak GB", "added GB", "ARI")


class Missing(Exception):
    """A peer or a data set is not installed."""


class Measurement(NamedTuple):
    """What one contender took."""

    cpu: float
    wall: float
    #: The process's peak resident memory during the call, and the part of it above the loaded input, in GB.
    peak: float
    added: float
    ari: float


class Trial(NamedTuple):
    """A call to time, with its input loaded."""

    run: Callable[[], Any]
    #: Gives the ARI of what ``run`` returned.
    score: Callable[[Any], float] | None = None
    #: Whether an untimed call comes first. A slow peer that compiles nothing needs none.
    warm: bool = True


#: Measures something on this many threads.
Contender = Callable[[int], Measurement]


@dataclass(frozen=True)
class Row:
    """One piece of work, done by us and by each peer."""

    name: str
    ours: Contender
    peers: Mapping[str, Contender] = field(default_factory=dict)


def in_python(prepare: Callable[..., Trial], *args: Any) -> Contender:
    """Measure the trial that ``prepare(*args, n_threads)`` makes. It must be a module-level function."""

    def contender(n_threads: int) -> Measurement:
        with _threads(n_threads), ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(_measure, prepare, (*args, n_threads)).result()

    return contender


def run_command(argv: Sequence[str | Path], n_threads: int) -> dict[str, Any]:
    """Run a peer in another language or environment, and return the JSON object that it prints last.

    The command exits with status 3 if its package is not installed.
    """
    if shutil.which(argv[0]) is None:
        raise Missing(argv[0])
    with _threads(n_threads):
        done = subprocess.run(argv, capture_output=True, text=True, check=False)
    if done.returncode == 3:
        raise Missing(done.stderr.strip())
    if done.returncode:
        raise RuntimeError(f"{argv[0]} failed:\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1])


def reference_file(name: str) -> Path:
    """Return a file in the folder that ``COQUORUM_DATA`` names."""
    path = Path(os.environ.get("COQUORUM_DATA", ""), name)
    if not path.is_file():
        raise Missing(f"{name} in COQUORUM_DATA")
    return path


def main(rows: Sequence[Row], description: str | None = None) -> None:
    """Measure the rows named on the command line, or all, and print a Markdown table as it fills."""
    parser = argparse.ArgumentParser(description=description, epilog="rows: " + ", ".join(row.name for row in rows))
    parser.add_argument("rows", nargs="*", help="the names of rows, or how they start")
    parser.add_argument("--no-peers", action="store_true", help="measure only coquorum")
    parser.add_argument("--one-thread", action="store_true", help="skip the measurement on all cores")
    options = parser.parse_args()
    chosen = [row for row in rows if row.name.startswith(tuple(options.rows or [""]))]
    if not chosen:
        parser.error("no row has such a name")
    _print(_COLUMNS)
    _print(["---"] * len(_COLUMNS))
    for row in chosen:
        ours = _report(row.name, "coquorum", row.ours, options.one_thread, None)
        for name, peer in {} if options.no_peers else row.peers.items():
            _report(row.name, name, peer, options.one_thread, ours)
    print("\nA ratio is the peer's time over coquorum's. Memory is that of the run on one thread.")


def _report(row: str, tool: str, contender: Contender, serial: bool, ours: Measurement | None) -> Measurement | None:
    try:
        found = contender(1)._replace(wall=np.nan if serial else contender(len(os.sched_getaffinity(0))).wall)
    except Missing as missing:
        _print([row, tool, f"missing: {missing}", *[""] * (len(_COLUMNS) - 3)])
        return None
    cpu_ratio, wall_ratio = (found.cpu / ours.cpu, found.wall / ours.wall) if ours else (np.nan, np.nan)
    times = [_cell(value, ".3g") for value in (found.cpu, cpu_ratio, found.wall, wall_ratio)]
    _print([row, tool, *times, *(_cell(value, ".2f") for value in (found.peak, found.added, found.ari))])
    return found


def _cell(value: float, style: str) -> str:
    return "" if np.isnan(value) else format(value, style)


def _print(cells: Sequence[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


@contextmanager
def _threads(n_threads: int):
    """Set the environment that a new process will inherit."""
    before = dict(os.environ)
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, str(n_threads)))
    for name in _UNSET:
        os.environ.pop(name, None)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def _measure(prepare: Callable[..., Trial], args: Sequence[Any]) -> Measurement:
    try:
        trial = prepare(*args)
    except ModuleNotFoundError as error:
        raise Missing(error.name) from None
    loaded = _gigabytes("VmRSS")
    if trial.warm:
        trial.run()
    Path("/proc/self/clear_refs").write_text("5")  # start the peak afresh
    cpu, wall = [], []
    while len(wall) < _MOST_TURNS and sum(wall) < _ENOUGH_SECONDS:
        result = None  # the last turn's must not count towards this one's peak
        started = time.process_time(), time.perf_counter()
        result = trial.run()
        cpu.append(time.process_time() - started[0])
        wall.append(time.perf_counter() - started[1])
    peak = _gigabytes("VmHWM")
    return Measurement(min(cpu), min(wall), peak, peak - loaded, trial.score(result) if trial.score else np.nan)


def _gigabytes(name: str) -> float:
    [line] = [line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(name)]
    return int(line.split()[1]) * 1024 / 1e9
