"""PyTorch's aliases and small conveniences, written over the operators and Tensor's members."""

from __future__ import annotations

from wick import _C
from wick._C import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


def _checked(input: object, caller: str) -> Tensor:
    if not isinstance(input, Tensor):
        raise TypeError(f"{caller}: needs a tensor, not {type(input).__name__}")
    return input


def numel(input: Tensor) -> int:
    """The number of elements."""
    return _checked(input, "numel").numel()


def is_floating_point(input: Tensor) -> bool:
    """Whether its dtype is one of the four real floating-point ones."""
    return _checked(input, "is_floating_point").is_floating_point()


def is_complex(input: Tensor) -> bool:
    """Whether its dtype is a complex one."""
    return _checked(input, "is_complex").is_complex()


def broadcast_shapes(*shapes: int | Sequence[int]) -> _C.Size:
    """The shape that tensors of these shapes broadcast to."""
    sizes: list[int] = []  # from the last dimension on
    for shape in map(_size, shapes):
        sizes += [1] * (len(shape) - len(sizes))
        for dim, size in enumerate(reversed(shape)):
            if size < 0 or (1 not in (size, sizes[dim]) and size != sizes[dim]):
                raise RuntimeError(f"broadcast_shapes: cannot broadcast the shapes {shapes}")
            if size != 1:
                sizes[dim] = size
    return _C.Size(sizes[::-1])


def _size(shape: int | Sequence[int]) -> Sequence[int]:
    return (shape,) if isinstance(shape, int) else shape


def _type(self: Tensor, dtype: _C.dtype, non_blocking: bool = False) -> Tensor:
    """The tensor in another dtype."""
    return self.to(dtype=dtype, non_blocking=non_blocking)


def _reversed(self: Tensor) -> Tensor:
    return self.flip(0) if self.ndim else self


def _settable(name: str) -> property:
    """A view as a property, to which assigning writes."""
    view = vars(Tensor)[name]
    return property(
        view.__get__,
        lambda self, value: view.__get__(self).__setitem__(..., value),
        doc=view.__doc__,
    )


_MEMBERS = {
    "type": _type,
    "__reversed__": _reversed,
    "real": _settable("real"),
    "imag": _settable("imag"),
}
for _name, _value in _MEMBERS.items():
    setattr(Tensor, _name, _value)
