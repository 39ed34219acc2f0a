#!/usr/bin/env python3
"""Times saving and loading each format beside its own library, and the command on those files.

    files.py [--folder FOLDER]

The files stay in the system's cache. A load includes a sum of each tensor, since some loaders only
map the file. A ratio is the peer's time over wick's. Run nothing else meanwhile.
"""

import argparse
import importlib
import os
import subprocess
import tempfile
import timeit
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from worker import Worker

CONTENTS = {"8 x 16 MB": (8, 1 << 22), "2000 x 4 KB": (2000, 1 << 10)}
FORMATS = {".npy": "numpy", ".npz": "numpy", ".safetensors": "safetensors", ".pt": "torch"}
COMMANDS = [
    "inspect {}.safetensors",
    "eval sum(w) w={}.safetensors:t0",
    "eval sinh(sin(w))*0.5 w={}.safetensors:t0 -o out.npy",
    "eval sinh(sin(w))*0.5 w={}.pt:t0 -o out.npy",
]


def least(function: Any) -> float:
    return min(timeit.repeat(function, number=1, repeat=7)) * 1e3


def save(library: str, tensors: dict[str, Any], path: Path) -> None:
    module = importlib.import_module(library)
    if library == "safetensors":
        importlib.import_module("safetensors.torch").save_file(tensors, path)
    elif library != "numpy":
        module.save(tensors["t0"] if path.suffix == ".npy" else tensors, path)
    elif path.suffix == ".npy":
        np.save(path, tensors["t0"])
    else:
        np.savez(path, **tensors)


def load(library: str, path: Path) -> list[Any]:
    if library == "safetensors":
        loaded = importlib.import_module("safetensors.torch").load_file(path)
    else:
        loaded = importlib.import_module(library).load(path)
    return [x.sum() for x in ([loaded] if path.suffix == ".npy" else loaded.values())]


def time_library(library: str, path: Path, count: int, length: int) -> tuple[float, float]:
    random = np.random.default_rng(0)
    tensors: dict[str, Any] = {f"t{i}": random.random(length, np.float32) for i in range(count)}
    if library != "numpy":
        module = importlib.import_module("wick" if library == "wick" else "torch")
        tensors = {name: module.from_numpy(x) for name, x in tensors.items()}
    return least(partial(save, library, tensors, path)), least(partial(load, library, path))


def compare(folder: Path) -> None:
    print(f"{'ms':28}{'save':>8}{'wick':>8}{'ratio':>7}{'load':>9}{'wick':>8}{'ratio':>7}")
    for name, (count, length) in CONTENTS.items():
        for suffix, peer in FORMATS.items():
            times = []
            for library in peer, "wick":
                with Worker() as worker:
                    path = folder / f"{count}{suffix}"
                    times.append(worker.call(time_library, library, path, count, length))
            cells = (
                f"{theirs:8.2f}{ours:8.2f}{theirs / ours:7.2f}" for theirs, ours in zip(*times)
            )
            what = name.partition("x ")[2] if suffix == ".npy" else name
            print(f"{suffix:14}{what:14}{' '.join(cells)}", flush=True)
        for command in COMMANDS:
            words = ["wick", *command.format(count).split()]
            run = partial(subprocess.run, words, cwd=folder, check=True, capture_output=True)
            print(f"{least(run):8.2f}  {' '.join(words)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--folder", type=Path, default=os.getcwd(), help="on the disk to time")
    with tempfile.TemporaryDirectory(dir=parser.parse_args().folder) as temporary:
        compare(Path(temporary))
