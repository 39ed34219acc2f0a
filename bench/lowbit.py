"""Times wick.quant.linear beside ggml's formats, on 4096 x 4096 Gaussian weights.

    lowbit.py FOLDER [--threads N]

FOLDER holds ggml's shared libraries; PyPI's ggml-python builds them. Turns alternate,
and the least time counts. Both libraries quantise the activations within that time.
"""

import argparse
import ctypes
import math
import os
import time
from collections.abc import Callable
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_void_p
from functools import partial
from pathlib import Path
from typing import Any

import wick

SIZE, ROW_COUNTS, TURNS, TURN_SECONDS = 4096, (1, 64), 9, 0.04
GGML_F32 = 0
GGML_FORMATS = {"Q3_K": 11, "Q4_0": 2, "Q4_K": 12, "IQ4_NL": 20, "Q8_0": 8}
REPACKED = ("Q4_0", "Q4_K", "IQ4_NL")  # into the layouts that its fastest kernels read

Product = tuple[Callable[[], object], wick.Tensor]  # a call to time, and its result


class ContextOptions(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("memory", c_void_p), ("allocates_nothing", ctypes.c_bool))


class Ggml:
    """Calls into ggml, where a plain int is a pointer, and so is a result unless it is given."""

    def __init__(self, folder: Path, threads: int) -> None:
        names = ("libggml-base", "libggml-cpu")
        self.libraries = [
            ctypes.CDLL(str(min(folder.rglob(f"{name}.*"))), ctypes.RTLD_GLOBAL) for name in names
        ]
        self.backend = self("backend_cpu_init")
        self("backend_cpu_set_n_threads", self.backend, c_int(threads))
        device = self("backend_get_device", self.backend)
        name = c_char_p(b"ggml_backend_dev_get_extra_bufts")
        address = self("backend_reg_get_proc_address", self("backend_cpu_reg"), name)
        self.repacking = ctypes.CFUNCTYPE(POINTER(c_void_p), c_void_p)(address)(device)[0]

    def __call__(self, name: str, *args: Any, result: Any = c_void_p) -> Any:
        function = next(
            getattr(x, f"ggml_{name}") for x in self.libraries if hasattr(x, f"ggml_{name}")
        )
        function.restype = result
        return function(*(c_void_p(arg) if isinstance(arg, int) else arg for arg in args))

    def context(self) -> int:
        return int(self("init", ContextOptions(1 << 20, None, True)))

    def weight(self, name: str, values: wick.Tensor) -> tuple[int, int]:
        """The tensor, and its bytes."""
        kind, size, context = c_int(GGML_FORMATS[name]), c_int64(SIZE), self.context()
        tensor = self("new_tensor_2d", context, kind, size, size)
        memory = self.repacking if name in REPACKED else self("backend_cpu_buffer_type")
        self("backend_alloc_ctx_tensors_from_buft", context, memory)
        data = wick.empty(self("nbytes", tensor), dtype=wick.uint8)
        self(
            "quantize_chunk", kind, values.data_ptr(), data.data_ptr(), c_int64(0), size, size, None
        )
        self("backend_tensor_set", tensor, data.data_ptr(), 0, data.nbytes)
        return tensor, data.nbytes

    def product(self, weight: int, x: wick.Tensor) -> Product:
        context = self.context()
        rows = self("new_tensor_2d", context, c_int(GGML_F32), c_int64(SIZE), c_int64(len(x)))
        product, graph = self("mul_mat", context, weight, rows), self("new_graph", context)
        self("build_forward_expand", graph, product)
        self("backend_alloc_ctx_tensors", context, self.backend)
        self("backend_tensor_set", rows, x.data_ptr(), 0, x.nbytes)
        run = partial(
            self.libraries[0].ggml_backend_graph_compute, c_void_p(self.backend), c_void_p(graph)
        )
        run()
        result = wick.empty_like(x)
        self("backend_tensor_get", product, result.data_ptr(), 0, result.nbytes)
        return run, result


def least_seconds(run: Callable[[], object]) -> float:
    time.sleep(0.02)  # until the other library's threads have stopped spinning
    least, end = math.inf, time.perf_counter() + TURN_SECONDS
    while (start := time.perf_counter()) < end:
        run()
        least = min(least, time.perf_counter() - start)
    return least


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    wick.set_num_threads(options.threads)
    ggml = Ggml(options.folder, options.threads)
    wick.manual_seed(0)
    matrix, inputs = wick.randn(SIZE, SIZE), [wick.randn(rows, SIZE) for rows in ROW_COUNTS]

    formats: dict[str, tuple[int, list[Product]]] = {}
    for name in GGML_FORMATS:
        tensor, size = ggml.weight(name, matrix)
        formats[f"ggml {name}"] = size, [ggml.product(tensor, x) for x in inputs]
    for bits in (3, 4, 8):
        weight = wick.quant.quantize(matrix, bits, rule="rotated")
        calls = [partial(wick.quant.linear, x, weight) for x in inputs]
        formats[f"wick, {bits} bits"] = weight.nbytes, [(call, call()) for call in calls]

    turns = [
        {
            name: [least_seconds(run) for run, _ in products]
            for name, (_, products) in formats.items()
        }
        for _ in range(TURNS)
    ]
    exact = inputs[-1] @ matrix.T
    widest = "AVX-512" if ggml("cpu_has_avx512") else "AVX2" if ggml("cpu_has_avx2") else "no AVX2"
    print(f"wick with {wick.get_isa()}, and ggml with {widest}, on {options.threads} threads\n")
    print("| Format | Bits a weight | Error of the product | 1 row, µs | 64 rows, µs |")
    print("|---|--:|--:|--:|--:|")
    for name, (size, products) in formats.items():
        error = ((products[-1][1] - exact).norm() / exact.norm()).item()
        times = " | ".join(
            f"{min(each) * 1e6:,.0f}" for each in zip(*(turn[name] for turn in turns))
        )
        print(f"| {name} | {size * 8 / SIZE**2:.2f} | {error:.3f} | {times} |")


if __name__ == "__main__":
    main()
