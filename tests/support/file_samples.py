"""Files for tests, made with NumPy, safetensors and struct, never with wick; and their check."""

import io
import json
import struct

import numpy as np
import safetensors.numpy
import wick

REAL = ["bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
REAL += ["float16", "float32", "float64"]
DTYPES = [*REAL, "complex64", "complex128"]
SHAPES = [(), (0,), (3, 0, 2), (1,), (2, 1, 3, 1, 2, 1, 1, 2)]
GRID = np.arange(6, dtype="<f4").reshape(2, 3)
PAIR = {"weight": GRID, "step": np.array([7, -8], dtype="<i8")}
NAMES = ["layers.0/attn/q", "poids_é", "权重", "smile_\U0001f600", "with space", "x.npy"]
FORMATS = ["npy", "npz", "safetensors"]


def sample(dtype, shape=(2, 3, 4)):
    """Varied values that include the extremes of the type."""
    dtype = np.dtype(dtype)
    count = np.arange(int(np.prod(shape)))
    if dtype.kind == "b":
        return (count % 3 == 0).reshape(shape)
    values = (count + 1j * (count + 0.5) if dtype.kind == "c" else count).astype(dtype)
    if values.size > 4 and dtype.kind in "iu":
        values[:2] = np.iinfo(dtype).min, np.iinfo(dtype).max
    elif values.size > 4:
        values[:4] = np.nan, -np.inf, np.finfo(dtype).max, np.finfo(dtype).smallest_subnormal
    return values.reshape(shape)


def npy(array, version=None):
    out = io.BytesIO()
    np.lib.format.write_array(out, array, version=version)
    return out.getvalue()


def npy_by_hand(header, data, align=16):
    if align:
        header += " " * (-(len(header) + 11) % align) + "\n"
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header.encode() + data


def npz(arrays, writer=np.savez):
    out = io.BytesIO()
    writer(out, **arrays)
    return out.getvalue()


def entry(dtype, shape, start, end):
    return {"dtype": dtype, "shape": list(shape), "data_offsets": [start, end]}


def safetensors_by_hand(header, data, misalign=0, **json_options):
    text = header if isinstance(header, str) else json.dumps(header, **json_options)
    text = text.encode()
    text += b" " * ((misalign - len(text)) % 8)
    return struct.pack("<Q", len(text)) + text + data


def encoded(extension, array):
    """A file's content, and what loading it should give."""
    if extension == "npy":
        return npy(array), array
    arrays = {"weight": array}
    return npz(arrays) if extension == "npz" else safetensors.numpy.save(arrays), arrays


def read_back(path):
    if path.suffix == ".safetensors":
        return safetensors.numpy.load_file(path)
    if path.suffix == ".npy":
        return np.load(path)
    with np.load(path) as archive:
        assert archive.zip.testzip() is None
        return dict(archive)


def check(loaded, expected):
    if isinstance(expected, dict):
        assert isinstance(loaded, dict)
        assert sorted(loaded) == sorted(expected)
        for name in expected:
            check(loaded[name], expected[name])
        return
    assert isinstance(loaded, wick.Tensor)
    assert loaded.dtype == getattr(wick, expected.dtype.name)
    assert tuple(loaded.shape) == expected.shape
    values = np.array(loaded.tolist(), dtype=expected.dtype.name).reshape(expected.shape)
    np.testing.assert_array_equal(values, expected)
