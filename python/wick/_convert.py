"""Tensors from Python's data, other libraries' arrays and pickles. NumPy is never required."""

from __future__ import annotations

import sys

from wick import _C
from wick._C import Tensor
from wick._dlpack import from_dlpack

TYPE_CHECKING = False  # importing typing would take longer than all the rest
if TYPE_CHECKING:
    from typing import Any, TypeGuard

    from numpy.typing import NDArray


_BUFFER_CODES = {  # as the struct module spells them
    "bool": ("?",),
    "int": tuple("bhilqn"),
    "uint": tuple("BHILQN"),
    "float": tuple("efd"),
    "complex": ("Zf", "Zd"),
}


def is_tensor(obj: object) -> TypeGuard[Tensor]:
    """Whether the object is a Tensor."""
    return isinstance(obj, Tensor)


def _is_numpy(data: object, *class_names: str) -> bool:
    numpy = sys.modules.get("numpy")  # if it was never imported, nothing is one of its arrays
    return numpy is not None and isinstance(data, tuple(getattr(numpy, n) for n in class_names))


def from_numpy(ndarray: NDArray[Any]) -> Tensor:
    """A tensor on the array's own memory. It is read-only if the array is."""
    made = _C._from_array(ndarray)
    if made is not None:
        return made
    if not _is_numpy(ndarray, "ndarray"):
        raise TypeError(f"from_numpy: needs a NumPy array, not {type(ndarray).__name__}")
    if not ndarray.dtype.isnative:
        raise ValueError("from_numpy: the array's byte order is not this machine's; use tensor()")
    return _C._from_buffer(ndarray, ndarray.dtype.name)


def _shared(data: Any) -> Tensor | None:
    """An array of any library as a tensor, on its own memory where the layout allows."""
    if isinstance(data, Tensor):
        return data
    if not _is_numpy(data, "ndarray", "generic"):
        if hasattr(data, "__dlpack__"):
            return from_dlpack(data)
        if not hasattr(data, "__array__"):
            return None
    import numpy

    array = numpy.asarray(data)
    try:
        return from_numpy(array)
    except ValueError:
        return from_numpy(array.astype(array.dtype.newbyteorder("="), order="C"))


def _item_of_list(item: Any, dtype: _C.dtype | None) -> Tensor:
    if not isinstance(item, Tensor):
        return as_tensor(item, dtype)
    if item.numel() != 1:
        raise ValueError(
            f"tensor: a tensor of shape {list(item.shape)} is no number; join tensors with stack"
        )
    return item.detach().reshape(()).to(dtype=dtype)


def _from_lists(data: Any, dtype: _C.dtype | None) -> Tensor:
    made = _C._from_nested(data, dtype)
    if made is not None:
        return made
    if isinstance(data, memoryview):  # which cannot be iterated over if it has several dimensions
        return _from_lists(data.tolist(), dtype).reshape(data.shape or ())
    if not isinstance(data, (list, tuple)):
        from collections.abc import Sequence

        if isinstance(data, Sequence) and not isinstance(data, (str, bytes)):
            return _from_lists(list(data), dtype)
        raise TypeError(f"tensor: needs numbers, lists or arrays, not {type(data).__name__}")
    parts = [_item_of_list(item, dtype) for item in data]
    if not all(part.device == parts[0].device for part in parts):
        parts = [part.cpu() for part in parts]
    joined = _C.stack(parts)
    if all(part.dtype is joined.dtype for part in parts):
        return joined
    return _from_lists(data, joined.dtype)  # Python's floats may have been rounded too far


def _device_for(data: Any, made: Tensor, device: _C.device | str | None) -> _C.device | str | None:
    """A tensor keeps its device, and so does another library's array on a GPU."""
    if device is None and made.is_cpu and not isinstance(data, Tensor):
        return _C.get_default_device()
    return device


def as_tensor(
    data: Any, dtype: _C.dtype | None = None, device: _C.device | str | None = None
) -> Tensor:
    """Like `tensor`, but a tensor or an array is not copied unless it has to be."""
    made = _C._convert_data(data, dtype, False) if device is None else None
    if made is not None:
        return made
    shared = _shared(data)
    made = _from_lists(data, dtype) if shared is None else shared
    return made.to(_device_for(data, made, device), dtype)


def tensor(
    data: Any,
    *,
    dtype: _C.dtype | None = None,
    device: _C.device | str | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """A new tensor with a copy of a number, nested lists of numbers or arrays, or an array."""
    made = _C._convert_data(data, dtype, True) if device is None else None
    if made is None:
        shared = _shared(data)
        made = _from_lists(data, dtype) if shared is None else shared
        made = made.detach() if made.requires_grad else made
        made = made.to(_device_for(data, made, device), dtype, copy=shared is not None)
    return made.requires_grad_() if requires_grad else made


def _on_buffer(view: memoryview, dtype: _C.dtype | None) -> Tensor:
    if dtype is not None or (view.ndim == 1 and view.format in ("B", "c")):
        return frombuffer(view, dtype=dtype or _C.get_default_dtype())
    code = view.format.lstrip("@=<")
    for kind, codes in _BUFFER_CODES.items():
        if code in codes:
            return _C._from_buffer(view, kind if kind == "bool" else f"{kind}{8 * view.itemsize}")
    raise ValueError(f"asarray: no dtype has the buffer format {view.format!r}; give a dtype")


def asarray(
    obj: Any,
    *,
    dtype: _C.dtype | None = None,
    device: _C.device | str | None = None,
    copy: bool | None = None,
    requires_grad: bool | None = None,
) -> Tensor:
    """`as_tensor`, which `copy` may force to copy or forbid to. Any other object with the buffer
    protocol is read as by `frombuffer`. With no `dtype`, one that holds numbers other than plain
    bytes keeps its own dtype and shape."""
    shared = _shared(obj)
    if shared is None and not isinstance(obj, (list, tuple, int, float, complex)):
        try:
            shared = _on_buffer(memoryview(obj), dtype)
        except TypeError:
            shared = None
    source = _from_lists(obj, dtype) if shared is None else shared
    made = source.to(_device_for(obj, source, device), dtype, copy=bool(copy))
    if copy is False and made is not shared:
        raise ValueError("asarray: this cannot be done without a copy")
    if requires_grad is None or requires_grad == made.requires_grad:
        return made
    return made.detach().requires_grad_(requires_grad)


def frombuffer(
    buffer: Any, *, dtype: _C.dtype, count: int = -1, offset: int = 0, requires_grad: bool = False
) -> Tensor:
    """A vector on a buffer's own memory, from `offset` bytes on. It is read-only if the buffer is,
    and a copy if its address does not suit the dtype."""
    view = memoryview(buffer).cast("B")
    left = len(view) - offset
    size = left if count < 0 else count * dtype.itemsize
    if offset < 0 or not 0 < size <= left or size % dtype.itemsize:
        wanted = "whole elements" if count < 0 else f"{count} elements"
        raise ValueError(
            f"frombuffer: {len(view)} bytes do not hold {wanted} of {dtype} from offset {offset} on"
        )
    raw = _C._from_buffer(view[offset : offset + size], "uint8")
    if raw.data_ptr() % dtype.itemsize:
        raw = raw.clone()
    return raw.view(dtype).detach().requires_grad_(requires_grad)


def _new_tensor(
    self: Tensor,
    data: Any,
    *,
    dtype: _C.dtype | None = None,
    device: _C.device | str | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """`tensor`, by default of this one's dtype and device."""
    dtype, device = dtype or self.dtype, device or self.device
    return tensor(data, dtype=dtype, device=device, requires_grad=requires_grad)


def _unpickle(data: Any, dtype: _C.dtype, shape: tuple[int, ...]) -> Tensor:
    """Pickles name this function, so its name and arguments stay as they are."""
    if 0 in shape:
        return _C.empty(shape, dtype=dtype, device="cpu")
    flat = frombuffer(data, dtype=dtype)
    return (flat.clone() if flat.is_read_only else flat).view(shape)


def _requiring_grad(data: Tensor) -> Tensor:
    """Pickles name this function too."""
    return data.requires_grad_()


def _reduce(self: Tensor, protocol: int) -> tuple[Any, ...]:
    """The elements in row-major order. From protocol 5 on they can travel without a copy."""
    import pickle

    if self.requires_grad:
        return _requiring_grad, (self.detach(),)
    if not self.is_cpu:
        return as_tensor, (self.cpu(), None, str(self.device))
    raw = self.reshape(-1).contiguous().view(_C.uint8)
    data = pickle.PickleBuffer(raw) if protocol >= 5 else bytes(memoryview(raw))
    return _unpickle, (data, self.dtype, tuple(self.shape))


_METHODS = {
    "new_tensor": _new_tensor,
    "__reduce_ex__": _reduce,
}
for _name, _value in _METHODS.items():
    setattr(Tensor, _name, _value)
