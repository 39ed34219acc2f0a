"""Floats of every dtype as NumPy's float64, which holds them all, and errors in their ulps."""

import numpy as np
import wick

# Significant bits, and the exponents of the smallest normal number and of the largest.
FORMATS = {
    "float16": (11, -14, 15),
    "bfloat16": (8, -126, 127),
    "float32": (24, -126, 127),
    "float64": (53, -1022, 1023),
}


def tensor_of(values, dtype):
    return wick.from_numpy(np.array(values, np.float64)).to(getattr(wick, dtype))


def values_of(tensor):
    return np.from_dlpack(tensor.to(wick.float64))


def rounded(values, dtype):
    return values_of(tensor_of(values, dtype))


def call(name, dtype, *inputs):
    return values_of(getattr(wick, name)(*(tensor_of(x, dtype) for x in inputs)))


def magnitudes(generator, dtype, count):
    """Positive numbers, as many in each binade, the subnormal ones included."""
    bits, lowest, highest = FORMATS[dtype]
    exponents = generator.integers(lowest - bits + 1, highest + 1, count)
    return np.ldexp(generator.uniform(1, 1.99, count), exponents)


def signed(generator, values):
    return values * generator.choice([-1, 1], len(values))


def edge_values(dtype):
    bits, lowest, highest = FORMATS[dtype]
    largest = (2 - 2.0 ** (1 - bits)) * 2.0**highest
    sizes = [0, 2.0 ** (lowest - bits + 1), 2.0**lowest, 0.5, 1, 1.5, 2, 3, 2.0**bits - 1, largest]
    return np.array([*sizes, np.inf, *(-np.array(sizes)), -np.inf, np.nan])


def edge_pairs(dtype):
    return [grid.ravel() for grid in np.meshgrid(edge_values(dtype), edge_values(dtype))]


def ulp_errors(got, exact, dtype, low=0, least_size=0):
    """In the ulps of `exact`, or of `least_size` if that is more. `low` is what `exact` lacks, in
    its own float64 ulps."""
    bits, lowest, highest = FORMATS[dtype]
    size = np.clip(np.abs(exact), np.maximum(least_size, 2.0**lowest), 2.0**highest)
    ulp = np.ldexp(1.0, np.frexp(size)[1] - bits)
    errors = np.abs((got - exact) / ulp - low * np.minimum(1, np.spacing(abs(exact)) / ulp))
    alike = (np.isnan(got) & np.isnan(exact)) | (np.isinf(got) & (got == rounded(exact, dtype)))
    return np.where(alike, 0, np.where(np.isnan(errors), np.inf, errors))


def assert_identical(got, want, *inputs):
    """Equal, with the signs of zeros. All NaNs are alike."""
    same = ((got == want) & (np.signbit(got) == np.signbit(want))) | np.isnan(got) & np.isnan(want)
    assert same.all(), [column[~same][:5].tolist() for column in (*inputs, got, want)]
