"""Times the models of examples/ on wick, and as the transformers package runs them on PyTorch.

    models.py [--threads N] [--turns N]

Each library has a process of its own, which is suspended while the other is timed. Turns alternate
and the least time counts. A ratio above 1 means that wick is ahead; one below it is a failure, and
so is a difference of more than 1e-4 between the results. Run nothing else meanwhile.
"""

import argparse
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

ROOT = Path(__file__).resolve().parents[1]
sys.path += [str(ROOT / "examples"), str(ROOT / "tests" / "support")]

ENCODER, CLASSIFIER = "sentence-transformers/all-MiniLM-L6-v2", "timm/resnet18.a1_in1k"
WORKLOADS = [
    (ENCODER, (1, 16)),
    (ENCODER, (1, 256)),
    (ENCODER, (32, 32)),
    (CLASSIFIER, (1, 3, 224, 224)),
    (CLASSIFIER, (8, 3, 224, 224)),
]
CALLS_IN_A_TURN, TOLERANCE = 3, 1e-4


def inputs_for(model: str, shape: tuple[int, ...]) -> list[np.ndarray]:
    generator = np.random.default_rng(0)
    if model == CLASSIFIER:
        return [generator.standard_normal(shape, np.float32)]
    lengths = np.linspace(shape[1], shape[1] // 2, shape[0])
    return [generator.integers(1000, 20000, shape), np.arange(shape[1]) < lengths[:, None]]


def load_models(library: str) -> dict[str, Callable[..., Any]]:
    if library == "wick":
        from classify_images import ResNet
        from embed_sentences import SentenceEncoder

        return {ENCODER: SentenceEncoder(ENCODER), CLASSIFIER: ResNet(CLASSIFIER)}

    from model_files import model_file
    from reference_models import resnet18, sentence_encoder

    return {
        model: make(model_file(model, "config.json"), model_file(model, "model.safetensors"))
        for model, make in [(ENCODER, sentence_encoder), (CLASSIFIER, resnet18)]
    }


def serve(library: str, threads: int, pipe: Connection) -> None:
    """Answers each workload with the least time of one turn, and the result."""
    module = importlib.import_module(library)
    module.set_num_threads(threads)
    models = load_models(library)
    while True:
        model, shape = pipe.recv()
        inputs = [module.from_numpy(x) for x in inputs_for(model, shape)]
        times = []
        for _ in range(CALLS_IN_A_TURN):
            start = time.perf_counter()
            result = models[model](*inputs)
            times.append(time.perf_counter() - start)
        pipe.send((min(times), np.array(result.tolist())))


class Worker:
    def __init__(self, library: str, threads: int) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, other_end = context.Pipe()
        self.process = context.Process(target=serve, args=(library, threads, other_end))
        self.process.start()
        other_end.close()

    def turn(self, workload: tuple[str, tuple[int, ...]]) -> tuple[float, np.ndarray]:
        assert self.process.pid
        os.kill(self.process.pid, signal.SIGCONT)
        self.pipe.send(workload)
        answer: tuple[float, np.ndarray] = self.pipe.recv()
        os.kill(self.process.pid, signal.SIGSTOP)
        return answer


def compare(workers: list[Worker], turns: int) -> bool:
    print(f"{'model':20}{'input':20}{'wick ms':>9}{'torch ms':>10}{'ratio':>7}{'difference':>12}")
    is_good = True
    for model, shape in WORKLOADS:
        answers = [[worker.turn((model, shape)) for worker in workers] for _ in range(turns)]
        ours, theirs = (min(seconds for seconds, _ in column) for column in zip(*answers))
        difference = np.abs(answers[0][0][1] - answers[0][1][1]).max()
        print(
            f"{model.partition('/')[2]:20}{shape!s:20}{ours * 1e3:9.2f}{theirs * 1e3:10.2f}"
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
