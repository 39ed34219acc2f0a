"""Runs at lengths that a program has not met: their time beside the interpreter's, and memory."""

import random
import time
from pathlib import Path
from typing import Any

import numpy as np
from worker import Worker, memory

from whole_models import runtimes
from whole_models.table import Table

SHORTEST = 3
PLANS = 16  # that a program keeps. Until it has so many, each new length is planned.
MAX_RATIO, MAX_GROWTH = 1.2, 1.05

NOTE = f"""
The first three numbers are wick's time over its interpreter's: for the {PLANS} shortest lengths,
where planning weighs most; for all the lengths; and for the worst one. The first two must be at
most {MAX_RATIO}. The others are the resident MiB after the first run and each quarter of the rest.
The last must be at most {MAX_GROWTH} times that of the first quarter."""


def in_order(count: int) -> list[int]:
    """One longer than the rest, to pack the weights and size the buffers, and then `count` more."""
    lengths = random.Random(0).sample(range(SHORTEST, SHORTEST + count), count)
    return [SHORTEST + count, *lengths]


def load(folder: Path, optimize: bool) -> Any:
    wick = runtimes.library("wick")
    return wick.export.load(folder / "any_length.pt2", optimize=optimize).module()


def inputs_of(samples: list[np.ndarray], length: int) -> list[Any]:
    wick = runtimes.library("wick")
    return [wick.from_numpy(x.take(range(length), axis=-1, mode="wrap")) for x in samples]


def times_of(folder: Path, count: int) -> np.ndarray:
    """A row for each length, with wick's time and the interpreter's, on freshly loaded programs."""
    models, samples = [load(folder, True), load(folder, False)], runtimes.sample_inputs(folder)
    times = np.zeros((1 + count, 2))
    for row, length in enumerate(in_order(count)):
        inputs, results = inputs_of(samples, length), {}
        for column in (row % 2, 1 - row % 2):  # the second may gain from the first's allocations
            start = time.perf_counter()
            results[column] = models[column](*inputs)
            times[row, column] = time.perf_counter() - start
        runtimes.check(results[0], results[1])
    return times[1:]


def memory_by_quarters(folder: Path, count: int) -> list[float]:
    model, samples, sizes = load(folder, True), runtimes.sample_inputs(folder), []
    for length in in_order(count):
        model(*inputs_of(samples, length))
        sizes.append(memory("VmRSS"))
    return [sizes[count * quarter // 4] for quarter in range(5)]


def compare(folders: list[Path], count: int, turns: int) -> bool:
    table = Table("Shortest", f"All {count}", "Worst", "First", "1/4", "2/4", "3/4", "4/4")
    is_good = True
    for folder in folders:
        with Worker() as worker:
            short, every = (
                np.min([worker.call(times_of, folder, each) for _ in range(turns)], axis=0)
                for each in (PLANS, count)
            )
        with Worker() as worker:
            sizes = worker.call(memory_by_quarters, folder, count)
        ratios = [times[:, 0].sum() / times[:, 1].sum() for times in (short, every)]
        worst = max((times[:, 0] / times[:, 1]).max() for times in (short, every))
        cells = [f"{ratio:.2f}" for ratio in (*ratios, worst)] + [f"{size:.1f}" for size in sizes]
        table.add(folder.name, *cells)
        is_good &= bool(max(ratios) <= MAX_RATIO) and sizes[-1] <= MAX_GROWTH * sizes[1]
    print(NOTE)
    return is_good
