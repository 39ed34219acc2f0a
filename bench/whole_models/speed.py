"""The time of a run: wick's from C and from Python, and each peer's from Python."""

import functools
import math
import statistics
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from worker import Failure, Worker

from whole_models import runtimes
from whole_models.table import Table

TURN_SECONDS, MIN_CALLS = 0.2, 3


@functools.lru_cache(1)
def checked_call(library: str, folder: Path) -> runtimes.Call:
    call = runtimes.open_model(library, folder, runtimes.sample_inputs(folder))
    runtimes.check(call(), np.load(folder / "output.npy"))
    return call


def turn_in_python(library: str, folder: Path) -> float:
    call = checked_call(library, folder)
    times: list[float] = []
    end = time.perf_counter() + TURN_SECONDS
    while (start := time.perf_counter()) < end or len(times) < MIN_CALLS:
        call()
        times.append(time.perf_counter() - start)
    return min(times) * 1e3


def turn_in_c(timer: Path, folder: Path) -> float:
    words = [str(timer), str(folder / "model.pt2"), "--seconds", str(TURN_SECONDS)]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    if done.returncode:
        raise Failure(done.stderr.strip() or "the process crashed")
    return float(done.stdout)


def least_times(
    columns: dict[str, Callable[[Path], float]], folder: Path, turns: int, notes: list[str]
) -> dict[str, float]:
    """In milliseconds. A column that fails is left out, with a note."""
    times = dict.fromkeys(columns, math.inf)
    for _ in range(turns):
        for column in list(times):
            try:
                times[column] = min(times[column], columns[column](folder))
            except Failure as failure:
                notes.append(f"{column} on {folder.name}: {failure}")
                del times[column]
    return times


def compare(folders: list[Path], peers: list[str], timer: Path, turns: int, worst: float) -> bool:
    if not timer.exists():
        raise Failure(f"{timer} is missing; `make checked` builds it")
    ours = "wick, Python"
    libraries = {runtimes.PEERS[peer]: peer for peer in peers}
    rivals = set(libraries)
    notes = [f"Milliseconds. The ratio is the fastest peer's time over that of {ours}."]
    if runtimes.is_held_to_avx2() and "onnxruntime" in peers:
        notes.append("ONNX Runtime cannot be held to AVX2, and so is left out of the ratio.")
        rivals.remove(runtimes.PEERS["onnxruntime"])

    with ExitStack() as stack:
        columns: dict[str, Callable[[Path], float]] = {
            column: functools.partial(stack.enter_context(Worker()).call, turn_in_python, library)
            for column, library in (libraries | {ours: "wick"}).items()
        }
        columns["wick, C"] = functools.partial(turn_in_c, timer)
        table, ratios, is_good = Table(*columns, "Ratio"), [], True
        for folder in folders:
            times = least_times(columns, folder, turns, notes)
            cells = [f"{times[column]:.2f}" if column in times else "-" for column in columns]
            is_good &= ours in times and "wick, C" in times
            theirs = [times[column] for column in rivals if column in times]
            if is_compared := ours in times and bool(theirs):
                ratios.append(min(theirs) / times[ours])
            table.add(folder.name, *cells, f"{ratios[-1]:.2f}" if is_compared else "-")
    if ratios:
        mean = statistics.geometric_mean(ratios)
        notes.append(
            f"Geometric mean {mean:.2f}; worst {min(ratios):.2f}, with a limit of {worst}."
        )
    print("", *notes, sep="\n")
    return is_good and len(ratios) == len(folders) and min(ratios) >= worst
