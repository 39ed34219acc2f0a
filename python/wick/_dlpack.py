"""Taking another library's array by DLPack, under the array API's rules for copies and devices."""

from __future__ import annotations

from wick import _C
from wick._C import Tensor

TYPE_CHECKING = False  # importing typing would take longer than all the rest
if TYPE_CHECKING:
    from typing import Any

_CPU = 1
_HOST_DEVICE_TYPES = (_CPU, 3)  # the second is CUDA's pinned memory
_CUDA_DEVICE_TYPES = (2, 13)  # its own memory, and managed memory
_LEGACY_STREAM = 1


class CopyNeededError(BufferError, ValueError):
    """The array API names each of these classes for a copy that `copy=False` forbids."""


def _export(array: Any, device: _C.device | None, copy: bool | None) -> Any:
    """A capsule, on the CPU if it is wanted there or wick cannot read the array's own device."""
    kind = array.__dlpack_device__()[0] if hasattr(array, "__dlpack_device__") else _CPU
    is_on_cuda = kind in _CUDA_DEVICE_TYPES
    # The producer makes wick's stream wait for its work.
    stream = {"stream": _LEGACY_STREAM} if is_on_cuda else {}
    options: dict[str, Any] = {"max_version": (1, 0)} | ({} if copy is None else {"copy": copy})
    is_readable = kind in _HOST_DEVICE_TYPES or (is_on_cuda and device != _C.device("cpu"))
    if device is not None and not is_readable:
        try:
            return array.__dlpack__(dl_device=(_CPU, 0), **options)
        except (TypeError, BufferError, ValueError):
            if not is_on_cuda:  # wick can copy from CUDA by itself
                raise
    try:
        return array.__dlpack__(**options, **stream)
    except TypeError:  # a producer from before DLPack 1.0
        return array.__dlpack__(**stream)


def _take(source: Any, device: _C.device | None, copy: bool | None) -> tuple[Tensor, bool]:
    """A tensor, and whether it is already a copy."""
    if isinstance(source, Tensor) and source.is_vulkan and not source.requires_grad:
        return source.detach(), False  # no capsule can describe its memory
    is_array = hasattr(source, "__dlpack__")
    capsule = _export(source, device, copy) if is_array else source
    is_copy = is_array and _C._holds_copy(capsule)
    try:
        return _C._from_capsule(capsule), is_copy
    except ValueError as error:  # a layout that no tensor has, such as a negative stride
        if copy is False:
            raise CopyNeededError(f"{error}; that needs a copy, but copy is False") from None
        if copy or not is_array:
            raise
    return _take(source, device, True)


def from_dlpack(
    ext_tensor: Any, *, device: _C.device | str | None = None, copy: bool | None = None
) -> Tensor:
    """A tensor on the memory of any object with __dlpack__, or of a DLPack capsule. It is copied
    if its device or layout requires that; `copy` may force a copy, or forbid one."""
    copy = None if copy is None else bool(copy)
    device = None if device is None else _C.device(device)
    taken, is_copy = _take(ext_tensor, device, copy)
    moves = device is not None and _C.empty(0, device=device).device != taken.device
    if copy is False and (moves or is_copy):
        raise CopyNeededError(
            f"from_dlpack: a tensor on {device or taken.device} needs a copy, but copy is False"
        )
    needs_copy = bool(copy) and (taken.is_read_only or not is_copy)
    return taken.to(device, copy=needs_copy)
