"""histogramdd, whose results nest in a way that a signature cannot state."""

from __future__ import annotations

from wick import _C
from wick._C import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any


class _Histogram(tuple[Tensor, tuple[Tensor, ...]]):
    hist = property(lambda self: self[0])
    bin_edges = property(lambda self: self[1])


def histogramdd(
    input: Tensor,
    bins: int | Sequence[int] | Sequence[Tensor],
    range: Sequence[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> _Histogram:
    """`histogram` of points whose coordinates lie along the last dimension, and each coordinate's
    edges. `bins` is a count, or for each coordinate a count or the edges."""
    each: Any = [bins] * input.shape[-1] if isinstance(bins, int) else bins
    if range is None or any(isinstance(item, Tensor) for item in each):
        hist, *edges = _C._histogramdd(input, each, weight=weight, density=density)
    else:
        hist, *edges = _C._histogramdd(input, each, range, weight, density)
    return _Histogram((hist, tuple(edges)))
