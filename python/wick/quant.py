"""Low-bit weights: packing bits, quantising matrices, and multiplying by them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from wick import _C
from wick._C import Tensor

if TYPE_CHECKING:
    from wick.export import ExportedProgram, Module

Quantized = _C._Quantized


def pack(values: Tensor, bits: int, block: int = 128) -> Tensor:
    """Packs values of 1 to 7 bits along the last dimension, byte for byte as torchao does.

    uint8 values run from 0 and int8 values from -2 ** (bits - 1). The bytes keep that dtype, which
    tells `unpack` which they are.
    """
    return _C._pack(values, bits, block)


def unpack(packed: Tensor, bits: int, block: int = 128) -> Tensor:
    """The reverse of `pack`: unsigned values from uint8, and signed ones from int8."""
    return _C._unpack(packed, bits, block)


def quantize(
    weight: Tensor,
    bits: int,
    group_size: int = 32,
    *,
    rule: str = "search",
    transposed: bool = False,
    gram: Tensor | None = None,
    gram_rows: int = 0,
) -> Quantized:
    """Quantises a matrix to 2 to 8 bits, with a scale for each group of a row.

    By default each scale is the one with the least squared error. "symmetric" and "asymmetric" are
    torchao's rules. "rotated" loses least, and far less again with `gram`, which is x.T @ x for
    typical inputs x. Give the number of their rows too, so that a small sample is trusted less.

    `transposed` takes a layer of [inputs, outputs], as GPT-2 has them: the result stands for its
    transpose, as `linear` needs, and remembers that.
    """
    return _C._quantize(weight, bits, group_size, rule, bool(transposed), gram, gram_rows)


def from_parts(
    codes: Tensor,
    scales: Tensor,
    zeros: Tensor | None,
    bits: int,
    group_size: int = 32,
    dtype: _C.dtype = _C.float32,
    *,
    transposed: bool = False,
) -> Quantized:
    """The matrix of scale * (code - zero), where no zeros means 2 ** (bits - 1).

    Codes and zeros are uint8, and scales bfloat16 or float32. `transposed` is only recorded.
    """
    return _C._quantized_from_parts(codes, scales, zeros, bits, group_size, dtype, bool(transposed))


def linear(x: Tensor, weight: Quantized, bias: Tensor | None = None) -> Tensor:
    """x @ weight.dequantize().T + bias, with x rounded to 8 bits or more on the way."""
    return _C._quantized_linear(x, weight, bias)


def embedding(indices: Tensor, weight: Quantized) -> Tensor:
    """The rows of weight.dequantize() that the indices name."""
    return _C._quantized_embedding(indices, weight)


def calibrate_program(
    program: ExportedProgram | Module,
    path: str | os.PathLike[str],
    batches: Iterable[Tensor | tuple[object, ...] | Mapping[str, object]],
) -> None:
    """Runs the program on typical inputs, and saves statistics for `quantize_program`.

    Each batch is the only argument, a tuple of arguments, or a mapping of keyword arguments.
    """
    from wick._files import _as_open_raises_it

    module = _module_of(program, "calibrate_program")

    if not module._program.weights:
        raise ValueError("calibrate_program: the program has no weights")

    def flattened() -> Iterator[tuple[object, ...]]:
        for batch in batches:
            if isinstance(batch, Mapping):
                yield tuple(module._flatten((), batch))
            else:
                yield tuple(module._flatten(batch if isinstance(batch, tuple) else (batch,), {}))

    try:
        module._program.calibrate(os.fsencode(path), flattened())
    except OSError as error:
        raise (error if error.filename else _as_open_raises_it(error, path)) from None


def quantize_program(
    program: ExportedProgram | Module,
    path: str | os.PathLike[str],
    bits: int,
    group_size: int = 32,
    *,
    rule: str = "rotated",
    calibration: str | os.PathLike[str] | None = None,
) -> None:
    """Writes a .pt2 file whose linear layers have `bits` bits, and whose tables have more.

    `calibration` is a file from `calibrate_program`. The program stays as it is. `wick.export.load`
    reads the file, and PyTorch refuses it.
    """
    from wick._files import _as_open_raises_it

    module = _module_of(program, "quantize_program")
    statistics = [] if calibration is None else [os.fsencode(calibration)]
    if calibration is not None:
        open(calibration, "rb").close()  # so that an error names this file, and not the output
    try:
        module._program.save_quantized(os.fsencode(path), bits, group_size, rule, *statistics)
    except OSError as error:
        raise _as_open_raises_it(error, path) from None


def _module_of(program: ExportedProgram | Module, caller: str) -> Module:
    from wick.export import ExportedProgram, Module

    module = program.module() if isinstance(program, ExportedProgram) else program
    if not isinstance(module, Module):
        raise TypeError(f"{caller}: needs a program that wick loaded, not {type(program).__name__}")
    return module


def _unpickle(data: bytes | memoryview) -> Quantized:
    """Pickles name this function, so its name and arguments stay as they are."""
    image = _C._from_buffer(memoryview(data).cast("B"), "uint8")
    return _C._quantized_from_image(image)


def _reduce(image: Tensor, protocol: int) -> tuple[object, ...]:
    import pickle

    return _unpickle, (pickle.PickleBuffer(image) if protocol >= 5 else bytes(memoryview(image)),)
