"""The names that a workload may use. Every library is given the same numbers."""

import functools
import math
from typing import Any

import numpy as np

DTYPES = {
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
    "c64": "complex64",
    "u8": "uint8",
    "i32": "int32",
    "i64": "int64",
    "b8": "bool",
}
POOL = 1 << 23


@functools.cache
def pool(distribution: str, count: int) -> np.ndarray:
    """Drawing numbers for each workload would take longer than timing it."""
    return np.asarray(getattr(np.random.default_rng(0), distribution)(count))


def namespace(library: Any, device: str) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    dtypes = {
        short: getattr(library, name) for short, name in DTYPES.items() if hasattr(library, name)
    }

    def draw(distribution: str, shape: tuple[int, ...]) -> np.ndarray:
        count = math.prod(shape)
        numbers = pool(distribution, POOL * (count // POOL + 1))
        return numbers[rng.integers(len(numbers) - count) :][:count].reshape(shape)

    def make(values: Any, dtype: Any) -> Any:
        if library is np:
            return np.array(values, dtype)
        return library.from_numpy(np.asarray(values)).to(device, dtype, copy=True)

    def definite(dtype: Any, *shape: int) -> Any:
        """Symmetric, positive definite matrices. The last size is their side."""
        root = draw("standard_normal", (*shape, shape[-1]))
        return make(root @ root.swapaxes(-1, -2) / shape[-1] + np.eye(shape[-1]), dtype)

    def innermost(dim: int, x: Any) -> Any:
        """The same values, laid out with that dimension last."""
        moved = library.moveaxis(x, dim, -1)
        return library.moveaxis(moved.copy() if library is np else moved.contiguous(), -1, dim)

    @functools.cache
    def normal_once(dtype: Any, *shape: int) -> Any:
        # PyTorch rounds float64 to 16 bits by way of float32, and wick does so directly.
        return make(draw("standard_normal", shape).astype(np.float32), dtype)

    def grad(results: Any, *inputs: Any) -> Any:
        """Of the first result, for random weights of its elements."""
        result = results[0] if isinstance(results, (tuple, list)) else results
        weights = normal_once(result.dtype, *result.shape)
        return library.autograd.grad(result, inputs, weights, materialize_grads=True)

    return dtypes | {
        "np": np,
        "T": library,
        "F": getattr(getattr(library, "nn", None), "functional", None),
        "ramp": lambda dtype, n: make(np.arange(n), dtype),
        "normal": lambda dtype, *shape: make(draw("standard_normal", shape), dtype),
        "unit": lambda dtype, *shape: make(draw("random", shape) * 0.98 + 0.01, dtype),
        "ints": lambda dtype, top, *shape: make(
            (draw("random", shape) * (top - 1)).astype(int) + (top > 1), dtype
        ),
        "mask": lambda share, *shape: make(draw("random", shape) < share, dtypes["b8"]),
        "shuffled": lambda n: make(rng.permutation(n), dtypes["i64"]),
        "definite": definite,
        "transposed": functools.partial(innermost, -2),
        "channels_last": functools.partial(innermost, 1),
        "grad": grad,
    }


def widened(library: Any, value: Any) -> Any:
    """An input, or a list of them, with the same values in the widest dtype of its kind."""
    if isinstance(value, (tuple, list)):
        return [widened(library, each) for each in value]
    if not isinstance(value, library.Tensor):
        return value
    if not (value.is_floating_point() or value.is_complex()):
        return value
    wide = value.detach().to(library.promote_types(value.dtype, library.float64))
    return wide.requires_grad_(value.requires_grad)


def call_in_float64(library: Any, call: str, names: dict[str, Any]) -> Any:
    library.set_default_dtype(library.float64)
    try:
        return eval(call, {key: widened(library, value) for key, value in names.items()})
    finally:
        library.set_default_dtype(library.float32)
