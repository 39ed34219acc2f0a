"""Tensors in .npy, .npz and .safetensors files."""

from __future__ import annotations

import os

from wick import _C
from wick._C import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any, TypeAlias

    _Path: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]


def _as_open_raises_it(error: OSError, path: _Path) -> OSError:
    if (error.strerror or "").startswith("cannot read shard "):  # the error is not about `path`
        return error
    return OSError(error.errno, os.strerror(error.errno or 0), os.fspath(path))


def load(
    f: _Path,
    map_location: str | _C.device | None = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = False,
) -> Any:
    """The tensor in a .npy file, or a dict of those in .npz, .safetensors or a model's shards.

    The content at the path `f` decides the format. `map_location` is a device for the tensors, in
    place of the CPU. With `mmap` those on the CPU are read-only and read from the disk as they are
    used, and the file must not be rewritten in place while they live. A quantised matrix comes as a
    wick.quant.Quantized, which is on the CPU and never mapped. Nothing is unpickled, whatever
    `weights_only` is.
    """
    if not isinstance(map_location, (str, _C.device, type(None))):
        given = type(map_location).__name__
        raise TypeError(f"load: map_location must be a device or its name, not {given}")
    device = _C.device("cpu" if map_location is None else map_location)
    try:
        loaded = _C._load(os.fsencode(f), bool(mmap))
    except OSError as error:
        raise _as_open_raises_it(error, f) from None
    if isinstance(loaded, Tensor):
        return loaded.to(device)
    for name, value in loaded.items():
        if isinstance(value, Tensor):
            loaded[name] = value.to(device)
    return loaded


def load_metadata(f: _Path) -> dict[str, str]:
    """The metadata of a file that `load` reads, less what describes its quantised matrices."""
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


def save(
    obj: Tensor | Mapping[str, Tensor | _C._Quantized],
    f: _Path,
    *,
    metadata: Mapping[str, str] | None = None,
) -> None:
    """Saves a tensor as .npy, or a dict of them as .npz or, with any metadata, .safetensors.

    The extension of the path `f` chooses the format. An old file is replaced only once the new one
    is whole.
    """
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
