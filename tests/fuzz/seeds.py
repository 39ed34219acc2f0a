"""Writes a first corpus for each parser, and the shards that an index may name, into a folder."""

import collections
import io
import json
import sys
import zipfile
from pathlib import Path

import numpy as np
import torch
import wick

sys.path.append(str(Path(__file__).parents[1] / "support"))

from gguf_samples import BLOCK_TYPES, gguf_by_hand, random_blocks, value

EXPRESSIONS = [
    "sinh(sin(x))[1:, ::2] * 0.5 - 1e-3j ** ~2",
    "x.sum(dim=(0, -1), keepdim=True).to(float16) @ ones(1, 2, dtype=half)",
    "where((x > 0) & (i != 1), x, -inf)[i, None, ...].sort(0).values",
    "einsum('ij,jk', [x, x.T]) // tensor([[1, 2.5, True]]) % 0x1_f",
    "F.relu(gcd(4, 6) + pow(2, -1)) * torch.tensordot(x, x, dims=([0], [0]))",
]


def archive(method, zip64):
    out, array = io.BytesIO(), io.BytesIO()
    np.save(array, np.arange(6.0).reshape(2, 3))
    zipfile.ZIP64_LIMIT = 10 if zip64 else 2**31
    with zipfile.ZipFile(out, "w", method) as zipped:
        zipped.writestr("a.npy", array.getvalue())
        zipped.writestr("__MACOSX/._a.npy", b"")
        zipped.writestr("b", array.getvalue())
    return out.getvalue()


def write_checkpoints(corpus):
    """Without checksums, which would stop nearly every change before it reached the pickle."""
    corpus.mkdir(parents=True, exist_ok=True)
    torch.serialization.set_crc32_options(False)
    table, shared = torch.arange(6.0).view(2, 3), [1]
    noted = torch.ones(1, dtype=torch.bool)
    noted.note = 1
    states = [
        torch.nn.Linear(1, 1).state_dict(keep_vars=True),
        {"a": table, 1: (table.t(), table[1:, ::2]), "1": [shared, shared, noted]},
        [torch.tensor([1j]).conj(), torch.ones(2).to(torch.float8_e5m2), torch.empty(0, 2)],
        [None, True, -1, 2**70, 0.5, 1j, "é", b"\xff", bytearray(1), {1}, frozenset([()])],
        [collections.Counter("a"), table.shape, table.dtype, table.device, np.float16(1)],
    ]
    for number, state in enumerate(states):
        for protocol, is_zip in (2, True), (2, False), (5, False):
            path = corpus / f"{number}-{protocol}-{is_zip}"
            torch.save(state, path, pickle_protocol=protocol, _use_new_zipfile_serialization=is_zip)


def write_gguf(corpus):
    corpus.mkdir(parents=True, exist_ok=True)
    for kind in BLOCK_TYPES:
        data, _ = random_blocks(kind, (2, 256))
        tensors = [("w", kind, (2, 256), data), ("v", "F16", (1, 2, 1), bytes(4))]
        (corpus / kind).write_bytes(gguf_by_hand(tensors))
    metadata = [(kind, value(kind, 1)) for kind in "BbHhIif?Qqd"] + [
        ("general.alignment", value("I", 8)),
        ("split.count", value("H", 1)),
        ("split.no", value("H", 0)),
        ("wick.quantized:v", value("s", "version=1 rows=1")),
        ("tokens", value("aas", [['"é\0'], []])),
    ]
    tensors = [("v", "I8", (3,), bytes(3)), ("odd", "IQ1_S", (256,), bytes(50))]
    (corpus / "metadata").write_bytes(gguf_by_hand(tensors, metadata, alignment=8))


def main(folder):
    write_gguf(folder / "gguf")
    write_checkpoints(folder / "checkpoint")
    npy, npz, safetensors, index, expression = (
        folder / name for name in ("npy", "npz", "safetensors", "index", "expression")
    )
    for corpus in (npy, npz, safetensors, index, expression):
        corpus.mkdir(parents=True, exist_ok=True)
    for dtype in ("?", ">i2", "<c8"):
        np.save(npy / dtype[-1].replace("?", "b"), np.ones((2, 3), dtype).T)
    np.save(npy / "record", np.zeros(2, [("a]\\", "U2"), ("b", [("c", "f4")])]))
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        for zip64 in (False, True):
            (npz / f"{method}{zip64}").write_bytes(archive(method, zip64))
    plain = {"a": wick.ones(2, 3), "é": wick.ones(2).bool()}
    packed = {"q": wick.quant.quantize(wick.ones(2, 40), 3, rule="asymmetric", transposed=True)}
    for place in (safetensors, folder):
        wick.save(plain, place / "1.safetensors", metadata={"k": '"\n'})
        wick.save(packed, place / "2.safetensors", metadata={"k": ""})
    shards = dict.fromkeys(plain, "1.safetensors") | dict.fromkeys(
        ["q", "q:scales"], "2.safetensors"
    )
    (index / "1").write_text(json.dumps({"metadata": {"n": [1.5e3, None]}, "weight_map": shards}))
    names = [
        name for name in dir(wick.Tensor) if name[0] != "_" and callable(getattr(wick.Tensor, name))
    ]
    calls = [f"x.{name}({arguments})" for name in names for arguments in ("", "x", "1", "0, i")]
    for number, text in enumerate(EXPRESSIONS + calls):
        (expression / str(number)).write_text(text)


main(Path(sys.argv[1]))
