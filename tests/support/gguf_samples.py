"""GGUF files written by hand, so that they can be wrong in any way."""

import struct

import gguf
import numpy as np

MATRIX_TYPES = {  # with their bits and group sizes
    "Q4_0": (4, 32),
    "Q5_0": (5, 32),
    "Q8_0": (8, 32),
    "Q3_K": (3, 16),
    "Q6_K": (6, 16),
    "Q8_K": (8, 256),
    "TQ1_0": (2, 256),
    "TQ2_0": (2, 256),
    "IQ4_NL": (4, 32),
    "IQ4_XS": (4, 32),
    "MXFP4": (4, 32),
}
WIDENED_TYPES = ["Q4_1", "Q5_1", "Q2_K", "Q4_K", "Q5_K"]
BLOCK_TYPES = [*MATRIX_TYPES, *WIDENED_TYPES]

# The types of metadata, in the order of their numbers: struct's codes, and s and a.
VALUE_TYPES = "BbHhIif?saQqd"


def string(text):
    encoded = text.encode() if isinstance(text, str) else text
    return struct.pack("<Q", len(encoded)) + encoded


def _body(kind, content):
    if kind[0] == "a":
        start = struct.pack("<IQ", VALUE_TYPES.index(kind[1]), len(content))
        return start + b"".join(_body(kind[1:], each) for each in content)
    return string(content) if kind == "s" else struct.pack("<" + kind, content)


def value(kind, content):
    """`kind` is a letter of VALUE_TYPES, after an "a" for each level of arrays."""
    return struct.pack("<I", VALUE_TYPES.index(kind[0])) + _body(kind, content)


def gguf_by_hand(tensors=(), metadata=(), *, version=3, alignment=32, offsets=None):
    """Tensors are (name, type, shape, data), and items of metadata are (key, value(...))."""
    header = b"GGUF" + struct.pack("<IQQ", version, len(tensors), len(metadata))
    header += b"".join(string(key) + encoded for key, encoded in metadata)
    data = b""
    for place, (name, kind, shape, content) in enumerate(tensors):
        data += bytes(-len(data) % alignment)
        number = gguf.GGMLQuantizationType[kind] if isinstance(kind, str) else kind
        offset = offsets[place] if offsets else len(data)
        header += string(name)
        header += struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape[::-1], number, offset)
        data += bytes(content)
    return header + (bytes(-len(header) % alignment) + data if data else b"")


def _dequantize(blocks, kind):
    if kind.name == "Q8_K":  # which the package does not decode
        return blocks[:, :4].copy().view(np.float32) * blocks[:, 4:260].view(np.int8)
    return gguf.dequantize(blocks, kind)


def random_blocks(name, shape):
    """Blocks of random bytes whose values are of moderate size, and those values."""
    kind = gguf.GGMLQuantizationType[name]
    length, size = gguf.GGML_QUANT_SIZES[kind]
    count = int(np.prod(shape)) // length
    blocks = np.random.default_rng(0).integers(0, 256, (3 * count + 20, size), np.uint8)
    with np.errstate(all="ignore"):
        values = _dequantize(blocks, kind)
        kept = np.flatnonzero(np.abs(values).max(axis=1) < 1e12)[:count]
    return blocks[kept].tobytes(), values[kept].reshape(shape)
