"""Times published models on wick, as exported programs, and on PyTorch.

    models.py [--threads N] [--turns N]

Each library has a process of its own, which is suspended while the other is timed. Turns alternate
and the least time counts. A ratio above 1 means that wick is ahead; one below it is a failure, and
so is a difference of more than 1e-4 of the largest element. Run nothing else meanwhile.
"""

import argparse
import functools
import importlib
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
import torch
import wick

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests" / "support"))

from exported import export, load
from model_zoo import PUBLISHED

CALLS_IN_A_TURN, TOLERANCE = 3, 1e-4


@functools.lru_cache(1)
def prepare(library: str, name: str) -> Callable[[], Any]:
    torch.manual_seed(0)
    model, inputs = PUBLISHED[name]()
    if library == "wick":
        model = load(export(model, **inputs))
        inputs = {key: wick.from_dlpack(x) for key, x in inputs.items()}
    return lambda: model(**inputs)[0]


def serve(library: str, threads: int, pipe: Connection) -> None:
    """Answers each model's name with the least time of one turn, and the result."""
    module = importlib.import_module(library)
    module.set_num_threads(threads)
    module.set_grad_enabled(False)
    while True:
        call, times = prepare(library, pipe.recv()), []
        for _ in range(CALLS_IN_A_TURN):
            start = time.perf_counter()
            result = call()
            times.append(time.perf_counter() - start)
        pipe.send((min(times), result.numpy()))


class Worker:
    def __init__(self, library: str, threads: int) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, other_end = context.Pipe()
        self.process = context.Process(target=serve, args=(library, threads, other_end))
        self.process.start()
        other_end.close()

    def turn(self, model: str) -> tuple[float, np.ndarray]:
        assert self.process.pid
        os.kill(self.process.pid, signal.SIGCONT)
        self.pipe.send(model)
        answer: tuple[float, np.ndarray] = self.pipe.recv()
        os.kill(self.process.pid, signal.SIGSTOP)
        return answer


def compare(workers: list[Worker], turns: int) -> bool:
    print(f"{'model':20}{'wick ms':>9}{'torch ms':>10}{'ratio':>7}{'difference':>12}")
    is_good = True
    for model in PUBLISHED:
        answers = [[worker.turn(model) for worker in workers] for _ in range(turns)]
        ours, theirs = (min(seconds for seconds, _ in column) for column in zip(*answers))
        difference = (
            np.abs(answers[0][0][1] - answers[0][1][1]).max() / np.abs(answers[0][1][1]).max()
        )
        print(
            f"{model:20}{ours * 1e3:9.2f}{theirs * 1e3:10.2f}"
            f"{theirs / ours:7.2f}{difference:12.1e}",
            flush=True,
        )
        is_good &= ours <= theirs and difference <= TOLERANCE
    return is_good


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--turns", type=int, default=10)
    options = parser.parse_args()
    workers = [Worker(library, options.threads) for library in ("wick", "torch")]
    try:
        return int(not compare(workers, options.turns))
    finally:
        for worker in workers:
            worker.process.kill()


if __name__ == "__main__":
    sys.exit(main())
