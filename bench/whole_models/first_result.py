"""The time from a model's file to its first result, and the peak memory, in a fresh process."""

import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from worker import Worker, memory

from whole_models import runtimes
from whole_models.table import Table

NOTE = """
ORT is ONNX Runtime. A time is for loading the file and one run, with the library imported and the
file in the system's cache. Memory is the peak of the whole Python process, mapped files included.
wick must be lower in both."""


class Start(NamedTuple):
    importing: float  # in milliseconds
    first_result: float
    peak: float  # in MiB


def start(library: str, folder: Path) -> Start:
    inputs = runtimes.sample_inputs(folder)
    began = time.perf_counter()
    runtimes.library(library)
    imported = time.perf_counter()
    result = runtimes.open_model(library, folder, inputs)()
    ended, peak = time.perf_counter(), memory("VmHWM")
    runtimes.check(result, np.load(folder / "output.npy"))
    return Start((imported - began) * 1e3, (ended - imported) * 1e3, peak)


def start_afresh(library: str, folder: Path) -> Start:
    with Worker() as worker:
        return worker.call(start, library, folder)


def compare(folders: list[Path], turns: int) -> bool:
    table = Table("ORT, ms", "wick, ms", "ORT, MiB", "wick, MiB", "Import ORT, ms", "Import wick")
    is_good = True
    for folder in folders:
        pairs = [
            [start_afresh(name, folder) for name in ("onnxruntime", "wick")] for _ in range(turns)
        ]
        theirs, ours = (Start(*map(min, zip(*starts))) for starts in zip(*pairs))
        fields = ("first_result", "peak", "importing")
        cells = (f"{getattr(each, field):.1f}" for field in fields for each in (theirs, ours))
        table.add(folder.name, *cells)
        is_good &= ours.first_result < theirs.first_result and ours.peak < theirs.peak
    print(NOTE)
    return is_good
