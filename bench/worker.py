"""A process to measure a library in."""

import multiprocessing
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Self, TypeVar

Result = TypeVar("Result")
SECONDS_TO_END = 5

# oneDNN's variable reaches both PyTorch and OpenVINO. ONNX Runtime has none.
HELD_TO_AVX2 = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
}


class Failure(Exception):
    """Something could not be measured. The message says why."""


def serve(pipe: Connection) -> None:
    for function, args in iter(pipe.recv, None):
        try:
            pipe.send(function(*args))
        except Failure as failure:
            pipe.send(failure)
        except Exception as error:
            pipe.send(Failure(f"{type(error).__name__}: {' '.join(str(error).split())}"[:400]))


class Worker:
    """A fresh process, which is suspended between calls so that its idle threads cannot spin."""

    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, other_end = context.Pipe()
        self.process = context.Process(target=serve, args=(other_end,))
        self.process.start()
        other_end.close()

    def call(self, function: Callable[..., Result], *args: Any) -> Result:
        assert self.process.pid
        try:
            os.kill(self.process.pid, signal.SIGCONT)
            self.pipe.send((function, args))
            answer: Result | Failure = self.pipe.recv()
        except (EOFError, OSError):
            self.process.join()
            raise Failure("the process crashed") from None
        os.kill(self.process.pid, signal.SIGSTOP)
        if isinstance(answer, Failure):
            raise answer
        return answer

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        assert self.process.pid
        with suppress(OSError):  # it may have crashed
            os.kill(self.process.pid, signal.SIGCONT)
            self.pipe.send(None)
        self.process.join(SECONDS_TO_END)
        self.process.kill()
        self.process.join()


def memory(field: str) -> float:
    """This process's VmRSS, or its peak VmHWM, in MiB. getrusage's peak would include that of the
    parent. Only Linux has these."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024
