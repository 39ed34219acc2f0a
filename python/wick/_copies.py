"""`copy.copy` and `copy.deepcopy` of tensors.

Tensors that share elements share them in a deep copy too. For that PyTorch copies the whole
storage, even for one row of it. Here a tensor is first copied alone, and copies move to a common
buffer only once their originals turn out to overlap.
"""

from __future__ import annotations

from wick import _C
from wick._C import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_ALIGNMENT = 16  # of the widest dtype
_MAX_MOVES = 8  # after this many copies have had to move, the whole storage is taken at once


def _on_storage_of(tensor: Tensor, dtype: _C.dtype) -> Tensor:
    """Its storage's first element in another dtype, to take strided views from."""
    count = max(dtype.itemsize // tensor.itemsize, 1)
    return tensor.as_strided((count,), (1,), 0).view(dtype)


class _Copy:
    """A copy that may still have to move."""

    def __init__(self, original: Tensor, tensor: Tensor) -> None:
        self.original, self.tensor, self.version = original, tensor, tensor._version

    def move_to(self, view: Tensor) -> None:
        if self.tensor._version != self.version:  # by its owner's __setstate__, say
            view.copy_(self.tensor.detach())
        self.tensor.data = view
        self.version = view._version


class _Span:
    """Bytes of a storage, and the copies of the tensors that lie in them."""

    def __init__(self, start: int, stop: int) -> None:
        self.start, self.stop = start, stop
        self.buffer: Tensor | None = None  # None while its one copy is a plain clone
        self.copies: list[_Copy] = []

    def view_like(self, original: Tensor) -> Tensor:
        origin = self.start // _ALIGNMENT * _ALIGNMENT
        if self.buffer is None:
            whole = _on_storage_of(original, _C.uint8)
            self.buffer = whole.as_strided((self.stop - origin,), (1,), origin).clone()
        offset = original.storage_offset() - origin // original.itemsize
        first = _on_storage_of(self.buffer, original.dtype)
        return first.as_strided(original.shape, original.stride(), offset).detach()


def _merged(spans: list[_Span], start: int, stop: int) -> _Span:
    span = _Span(min(start, spans[0].start), max(stop, spans[-1].stop))
    span.copies = [copy for old in spans for copy in old.copies]
    for copy in span.copies:
        copy.move_to(span.view_like(copy.original))
    return span


def _copy_among(spans: list[_Span], original: Tensor) -> Tensor:
    """`spans` are those of the tensor's storage so far, disjoint and in order."""
    import bisect

    extent = 1 + sum((size - 1) * step for size, step in zip(original.shape, original.stride()))
    start = original.storage_offset() * original.itemsize
    stop = start + extent * original.itemsize
    first = bisect.bisect_right(spans, start, key=lambda span: span.stop)
    end = bisect.bisect_left(spans, stop, key=lambda span: span.start)
    met = spans[first:end]
    if len(met) == 1 and met[0].buffer is not None and met[0].start <= start < stop <= met[0].stop:
        span = met[0]
    elif sum(len(span.copies) for span in met) >= _MAX_MOVES:
        span = _merged(spans, 0, original._storage_bytes)
        spans[:] = [span]
    else:
        span = _merged(met, start, stop) if met else _Span(start, stop)
        spans[first:end] = [span]
    made = span.view_like(original) if met or extent < original.numel() else original.clone()
    span.copies.append(_Copy(original, made))
    return made


def _deepcopy(self: Tensor, memo: dict[Any, Any]) -> Tensor:
    import copy

    if not self.is_leaf:
        raise RuntimeError("only a leaf tensor can be deep-copied; detach or clone this one")
    original = self.detach()
    if original.numel():
        address = original.data_ptr() - original.storage_offset() * original.itemsize
        spans = memo.setdefault((_Span, original.device, address, original._storage_bytes), [])
        made = _copy_among(spans, original)
    else:
        made = original.clone()
    memo[id(self)] = made.requires_grad_(self.requires_grad)
    if self.grad is not None:
        made.grad = copy.deepcopy(self.grad, memo)
    return made


def _copy(self: Tensor) -> Tensor:
    return self.detach().requires_grad_(self.requires_grad)


for _name, _value in {"__copy__": _copy, "__deepcopy__": _deepcopy}.items():
    setattr(Tensor, _name, _value)
