"""A Tensor as NumPy sees it. Nothing here imports NumPy before it is needed."""

from __future__ import annotations

from wick import _C
from wick._C import Tensor
from wick._convert import as_tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from numpy.typing import DTypeLike, NDArray

# The ufuncs behind Python's operators, and what a Tensor on their right does for them.
_REFLECTED = {
    "add": "__radd__",
    "subtract": "__rsub__",
    "multiply": "__rmul__",
    "divide": "__rtruediv__",
    "floor_divide": "__rfloordiv__",
    "remainder": "__rmod__",
    "power": "__rpow__",
    "matmul": "__rmatmul__",
    "bitwise_and": "__rand__",
    "bitwise_or": "__ror__",
    "bitwise_xor": "__rxor__",
    "left_shift": "__rlshift__",
    "right_shift": "__rrshift__",
    "equal": "__eq__",
    "not_equal": "__ne__",
    "less": "__gt__",
    "less_equal": "__ge__",
    "greater": "__lt__",
    "greater_equal": "__le__",
}

# NumPy's functions that are forwarded to the Tensor member of the same name, which keeps the graph
# and the device. Members like `max`, `nonzero` and `size` differ from NumPy's, and are left out.
_SERVED_BY_MEMBERS = {
    *("all", "any", "argmax", "argmin", "mean", "prod", "sum"),
    *("around", "clip", "real", "round", "squeeze", "swapaxes"),
}
_OF_SHAPE_ALONE = ("ndim", "shape", "size")


def numpy(self: Tensor, *, force: bool = False) -> NDArray[Any]:
    """A NumPy array on the tensor's own memory. With `force`, that of `detach().cpu()`."""
    import numpy

    if force:
        self = self.detach().cpu()
    if self.requires_grad:
        if _C.is_grad_enabled():
            raise RuntimeError(
                "can't call numpy() on a Tensor that requires grad; use tensor.detach().numpy()"
            )
        self = self.detach()
    if not self.is_cpu:
        raise TypeError(f"NumPy cannot read a tensor on {self.device}; copy it with .cpu() first")
    if self.dtype is _C.bfloat16:
        raise TypeError("NumPy has no bfloat16; convert the tensor with .float() first")
    return numpy.asarray(memoryview(self))


def _as_array(
    self: Tensor, dtype: DTypeLike | None = None, copy: bool | None = None
) -> NDArray[Any]:
    array = numpy(self)
    converted = array.astype(array.dtype if dtype is None else dtype, copy=bool(copy))
    if copy is False and converted is not array:
        raise ValueError(f"converting {array.dtype} to {converted.dtype} needs a copy")
    return converted


def _to_numpy(self: Tensor) -> NDArray[Any]:
    """`numpy(force=True)`. matplotlib asks for this, and would otherwise take rows for columns."""
    return numpy(self, force=True)


def _read_only(tensor: Tensor) -> NDArray[Any]:
    array = numpy(tensor)
    array.flags.writeable = False
    return array


def _blank(tensor: Tensor) -> NDArray[Any]:
    import numpy

    return numpy.broadcast_to(0, tensor.shape)


def _unwrapped(value: Any, convert: Callable[[Tensor], NDArray[Any]] = numpy) -> Any:
    """The same structure, with an array in place of each tensor."""
    if type(value) in (tuple, list):
        return type(value)(_unwrapped(item, convert) for item in value)
    if type(value) is dict:
        return {name: _unwrapped(item, convert) for name, item in value.items()}
    return convert(value) if isinstance(value, Tensor) else value


def _wrapped(result: Any) -> Any:
    """Arrays of a subclass, or of a dtype that wick lacks, stay what they are."""
    import numpy

    is_plain = type(result) is numpy.ndarray or isinstance(result, numpy.generic)
    return as_tensor(result, device="cpu") if is_plain and result.dtype.name in vars(_C) else result


def _apply_ufunc(self: Tensor, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
    """`array + tensor` is wick's own operator. NumPy computes the rest, `array += tensor` too, and
    new results are tensors."""
    reflected = _REFLECTED.get(ufunc.__name__) if method == "__call__" and not keywords else None
    if reflected and not isinstance(inputs[0], Tensor):
        result = getattr(self, reflected)(inputs[0])
        if result is not NotImplemented:
            return result
    outs = keywords.get("out", ())
    if any(isinstance(target, Tensor) for target in (inputs[:1] if method == "at" else outs)):
        # Gradients would not notice the write, and ufunc.at writes even to read-only memory.
        raise TypeError(f"numpy.{ufunc.__name__} cannot write to a Tensor; use its .numpy()")
    result = getattr(ufunc, method)(*_unwrapped(inputs), **_unwrapped(keywords))
    results = result if isinstance(result, tuple) else (result,)
    outs = outs or (None,) * len(results)
    results = tuple(_wrapped(made) if out is None else out for made, out in zip(results, outs))
    return results if isinstance(result, tuple) else results[0]


def _apply_function(
    _self: Tensor, function: Any, types: Any, args: tuple[Any, ...], keywords: dict[str, Any]
) -> Any:
    """NumPy's other functions see each tensor as an array, and write to none."""
    import numpy

    name = function.__name__ if function.__module__ == "numpy" else None
    if {*types} <= {Tensor, numpy.ndarray}:  # otherwise another library must have its turn
        function = getattr(function, "__wrapped__", function)

    def call(convert: Callable[[Tensor], NDArray[Any]]) -> Any:
        return function(*_unwrapped(args, convert), **_unwrapped(keywords, convert))

    if name in _OF_SHAPE_ALONE:
        return call(_blank)
    if name in _SERVED_BY_MEMBERS and not hasattr(function, "__wrapped__"):
        # No axes means all of them to wick, and none to NumPy.
        if not any(type(arg) is tuple and not arg for arg in (*args, *keywords.values())):
            try:
                return function(*args, **keywords)
            except (TypeError, RuntimeError):  # an option or a dtype that only NumPy has
                pass
        return _wrapped(call(_read_only))
    result = call(_read_only)
    parts = result if isinstance(result, (tuple, list)) else (result,)
    if any(type(part) is numpy.ndarray and not part.flags.writeable for part in parts):
        return call(Tensor.numpy)  # it only makes views, and those are writable if the tensor is
    return result


class _OnTypeAlone:
    """NumPy looks for __array_function__ on the type. xarray and Dask look on the object, and would
    then use a Tensor as if it had NumPy's methods and dtypes."""

    def __get__(self, instance: Tensor | None, _owner: type) -> Callable[..., Any]:
        if instance is not None:
            raise AttributeError("__array_function__")
        return _apply_function


for _name, _value in {
    "numpy": numpy,
    "to_numpy": _to_numpy,
    "__array__": _as_array,
    "__array_function__": _OnTypeAlone(),
    "__array_ufunc__": _apply_ufunc,
}.items():
    setattr(Tensor, _name, _value)
