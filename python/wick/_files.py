"""Tensors in .npy, .npz, .safetensors and GGUF files, and the checkpoints of torch.save."""

from __future__ import annotations

import os

from wick import _C
from wick._C import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import IO, Any, TypeAlias

    _Path: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]

_CHECKPOINT_SUFFIXES = (b".pt", b".pth", b".ckpt", b".bin")


def _as_open_raises_it(error: OSError, path: _Path) -> OSError:
    if (error.strerror or "").startswith("cannot read shard "):  # the error is not about `path`
        return error
    return OSError(error.errno, os.strerror(error.errno or 0), os.fspath(path))


def _build(kind: int, content: Any, attributes: Any) -> Any:
    from wick import _states  # whose own imports would slow that of wick

    return _states.build(kind, content, attributes)


def load(
    f: _Path | IO[bytes],
    map_location: str | _C.device | None = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = False,
) -> Any:
    """What a file holds: a tensor, a dict of them, or a checkpoint's nested containers.

    `f` is a path or a binary file object, whose content decides the format. `map_location` is a
    device for the tensors, in place of the CPU. With `mmap` those on the CPU are read-only and read
    from the disk as they are used, and the file must not be rewritten in place while they live. A
    quantised matrix comes as a wick.quant.Quantized, which is on the CPU and never mapped. GGUF's
    blocks widen to float32 unless they fit one exactly. Nothing in the file is ever called,
    whatever `weights_only` is.
    """
    if not isinstance(map_location, (str, _C.device, type(None))):
        given = type(map_location).__name__
        raise TypeError(f"load: map_location must be a device or its name, not {given}")
    device = _C.device("cpu" if map_location is None else map_location)
    if isinstance(f, (str, bytes, os.PathLike)):
        try:
            return _C._load(os.fsencode(f), True, bool(mmap), device, _build)
        except OSError as error:
            raise _as_open_raises_it(error, f) from None
    if not hasattr(f, "read"):
        raise TypeError(f"load: needs a path or a binary file object, not {type(f).__name__}")
    if mmap:
        raise ValueError("load: mmap needs a path, not a file object")
    data: object = f.read()
    if not isinstance(data, (bytes, bytearray, memoryview)):
        raise TypeError("load: the file object must be binary")
    return _C._load(bytes(data), False, False, device, _build)


def load_metadata(f: _Path) -> dict[str, str]:
    """The metadata of a file that `load` reads, less what describes its quantised matrices.

    GGUF's numbers, booleans and arrays come as JSON.
    """
    try:
        return _C._load_metadata(os.fsencode(f))
    except OSError as error:
        raise _as_open_raises_it(error, f) from None


def _pairs(
    mapping: Mapping[str, Any], kinds: tuple[type, ...], role: str
) -> tuple[tuple[str, Any], ...]:
    pairs = tuple((key, value) for key, value in mapping.items())
    for key, value in pairs:
        if not isinstance(key, str):
            raise TypeError(f"save: the name {key!r} must be a str, not {type(key).__name__}")
        if not isinstance(value, kinds):
            wanted, given = kinds[0].__name__, type(value).__name__
            raise TypeError(f"save: the {role} {key!r} must be a {wanted}, not {given}")
        if "\0" in key or (isinstance(value, str) and "\0" in value):
            raise ValueError(f"save: the {role} {key!r} has a NUL character")
    return pairs


def _write_all(f: IO[bytes], data: memoryview) -> None:
    while data:
        written = f.write(data)  # a raw file may take only a part; some objects return None
        data = data[len(data) if written is None else written :]


def _save_checkpoint(obj: Any, f: _Path | IO[bytes]) -> None:
    from wick import _states

    if isinstance(f, (str, bytes, os.PathLike)):
        try:
            _C._save_state(_states.flatten(obj), os.fsencode(f))
        except OSError as error:
            raise _as_open_raises_it(error, f) from None
    elif hasattr(f, "write"):
        _write_all(f, memoryview(_C._save_state(_states.flatten(obj))))
        if hasattr(f, "flush"):
            f.flush()
    else:
        raise TypeError(f"save: needs a path or a binary file object, not {type(f).__name__}")


def save(obj: Any, f: _Path | IO[bytes], *, metadata: Mapping[str, str] | None = None) -> None:
    """Saves a tensor as .npy, a dict of them as .npz or .safetensors, or nested state.

    The extension of the path `f` chooses the format. With .pt, .pth, .ckpt, .bin or a file object
    it is a checkpoint of containers, tensors and plain values, which torch.load reads. Only
    .safetensors holds `metadata`. An old file is replaced only once the new one is whole.
    """
    if not isinstance(f, (str, bytes, os.PathLike)) or (
        os.fsencode(f).lower().endswith(_CHECKPOINT_SUFFIXES)
    ):
        if metadata:
            raise ValueError("save: metadata needs a .safetensors file; put it in the checkpoint")
        _save_checkpoint(obj, f)
        return
    if not isinstance(obj, Tensor) and not hasattr(obj, "items"):
        raise TypeError(f"save: needs a Tensor or a dict of them, not {type(obj).__name__}")
    if metadata is not None and not hasattr(metadata, "items"):
        raise TypeError(f"save: metadata must be a dict, not {type(metadata).__name__}")
    if metadata and isinstance(obj, Tensor):
        raise ValueError("save: metadata needs a dict of tensors and a .safetensors file")

    try:
        if isinstance(obj, Tensor):
            _C._save(os.fsencode(f), obj)
        else:
            tensors = _pairs(obj, (Tensor, _C._Quantized), "item")
            notes = _pairs(metadata or {}, (str,), "metadata")
            _C._save_named(os.fsencode(f), tensors, notes)
    except OSError as error:
        raise _as_open_raises_it(error, f) from None
