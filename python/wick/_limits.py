"""The ranges of the dtypes."""

from __future__ import annotations

from wick import _C


def _name(dtype: _C.dtype) -> str:
    return str(dtype).removeprefix("wick.")


def _as_dtype(kind: _C.dtype) -> _C.dtype:
    return _C.promote_types(kind, kind)  # which takes Python's float and int too


class _Limits:
    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(tuple(vars(self).values()))

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value}" for name, value in vars(self).items())
        return f"{type(self).__name__}({fields})"


class finfo(_Limits):
    """The limits of a floating-point dtype, or a complex one's parts, or the default dtype."""

    def __init__(self, type: _C.dtype | None = None) -> None:
        dtype = _C.get_default_dtype() if type is None else _as_dtype(type)
        greatest, smallest_normal, epsilon = _C._float_limits(dtype)
        if not greatest:
            raise TypeError(f"finfo needs a floating-point or complex dtype; use iinfo for {dtype}")
        self.bits = 8 * dtype.itemsize // (2 if dtype.is_complex else 1)
        self.dtype = f"float{self.bits}" if dtype.is_complex else _name(dtype)
        self.min, self.max, self.eps = -greatest, greatest, epsilon
        self.smallest_normal = self.tiny = smallest_normal
        self.resolution = 10.0 ** (1 - len(str(round(1 / epsilon))))


class iinfo(_Limits):
    """The limits of an integer dtype."""

    def __init__(self, type: _C.dtype) -> None:
        type = _as_dtype(type)
        if _C._float_limits(type)[0] or type is _C.bool:
            raise TypeError(f"iinfo needs an integer dtype, not {type}")
        self.bits = 8 * type.itemsize
        self.dtype = _name(type)
        self.min = -(1 << (self.bits - 1)) if type.is_signed else 0
        self.max = self.min + (1 << self.bits) - 1
