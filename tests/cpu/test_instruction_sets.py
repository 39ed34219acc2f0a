"""Every pointwise function, softmax, norm and FFT gives the same bits on each instruction set.

The set is chosen once for a process, so this file runs itself as a script for each.
"""

import hashlib
import json
import os
import subprocess
import sys

import numpy as np
import wick
import wick.nn.functional as F
from operator_table import functions

DTYPES = "bool uint8 int16 int32 int64 uint64 float16 bfloat16 float32 float64 complex64 complex128"
ACTIVATIONS = "elu gelu hardsigmoid hardswish leaky_relu logsigmoid mish silu softplus"
SPECIALS = """i0e i1 i1e bessel_j0 bessel_j1 bessel_y0 bessel_y1 modified_bessel_k0
    modified_bessel_k1 entr erfcx ndtr log_ndtr ndtri"""
COUNT = 1003


def sample(rng, dtype):
    """Ordinary numbers in the first half, and any bits in the second."""
    raw = rng.integers(0, 2 if dtype is wick.bool else 256, COUNT * dtype.itemsize, np.uint8)
    x = wick.tensor(raw).view(dtype)
    ordinary = rng.standard_normal((2, COUNT // 2)) * 5
    values = ordinary[0] + 1j * ordinary[1] if dtype.is_complex else ordinary[0]
    x[: COUNT // 2] = wick.tensor(values).to(dtype)
    if not dtype.is_floating_point and not dtype.is_complex:
        x.masked_fill_(x == 0, 1)  # a divisor
    return x


def digest(result):
    parts = wick.view_as_real(result) if result.is_complex() else result
    without_nan = parts.masked_fill(parts.isnan(), 1)  # its sign and payload may differ
    return hashlib.sha256(without_nan.reshape(-1).view(wick.uint8)).hexdigest()


def layers(x):
    """Functions that are not found by their signatures, on lines of ragged lengths."""
    for name in ACTIVATIONS.split():
        yield name, getattr(F, name)(x)
    yield "gelu tanh", F.gelu(x, approximate="tanh")
    yield "gelu tail", F.gelu(x * 3)
    yield "logistic", F.binary_cross_entropy_with_logits(x, x.sigmoid(), reduction="none")
    ordinary = x[: COUNT // 2]
    for name in SPECIALS.split():
        yield name, getattr(wick.special, name)(x)
    yield "zeta", wick.special.zeta(x.abs(), x.flip(0))
    yield "polygamma", x.polygamma(2)
    for shape in ((19, 26), (7, 67), (480,), (501,), (268,)):
        spectra = wick.fft.rfft(ordinary[: int(np.prod(shape))].view(shape))
        yield f"rfft {shape}", spectra
        yield f"irfft {shape}", wick.fft.irfftn(spectra, shape)
    for length in (3, 17, 45, 167, 2505):
        lines = wick.cat([ordinary.repeat(5), ordinary.repeat(5) + 99, x])
        lines = lines[: len(lines) // length * length].view(-1, length)
        line = lines[0]
        for dim in (0, 1):
            yield f"softmax {length} {dim}", lines[:99].softmax(dim)
            yield f"log_softmax {length} {dim}", lines.log_softmax(dim)
        yield f"layer_norm {length}", F.layer_norm(lines, [length], line, line)
        yield f"rms_norm {length}", F.rms_norm(lines, [length], line)
        channels = lines[:, 0]
        yield f"batch_norm {length}", F.batch_norm(lines[None], channels, channels.abs())


def count_inputs(parameters):
    """The tensors of a function that needs nothing else and has `out=`; 0 for any other function,
    and for one that draws random numbers or reduces a dimension."""
    required = [p for p in parameters if p.is_required]
    suits = (
        all(p.is_input for p in required)
        and any(p.name == "out" and p.type == "Tensor" for p in parameters)
        and not any(p.type == "Generator" or p.name == "dim" for p in parameters)
    )
    return len(required) if suits else 0


def digests():
    found = {}
    for dtype in (getattr(wick, name) for name in DTYPES.split()):
        rng = np.random.default_rng(0)
        inputs = [sample(rng, dtype) for _ in range(3)]
        for name, parameters in functions().items():
            if count := count_inputs(parameters):
                try:
                    found[f"{name} {dtype}"] = digest(getattr(wick._C, name)(*inputs[:count]))
                except (RuntimeError, IndexError) as error:
                    found[f"{name} {dtype}"] = str(error)
        if dtype.is_floating_point:
            found |= {f"{name} {dtype}": digest(result) for name, result in layers(inputs[0])}
    return found


def digests_on(isa):
    env = os.environ | {"WICK_ISA": isa, "PYTHONPATH": os.pathsep.join(sys.path)}
    output = subprocess.check_output([sys.executable, __file__], env=env)
    return json.loads(output)


def test_every_instruction_set_gives_the_same_bits():
    expected = digests_on("portable")
    assert sum(len(value) == 64 for value in expected.values()) > 800
    for isa in ("avx512", "avx2", "neon"):  # one that is missing gives way to the best there is
        assert digests_on(isa) == expected, isa


if __name__ == "__main__":
    print(json.dumps(digests()))
