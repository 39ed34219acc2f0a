"""A checkpoint's containers and plain values, to and from the nodes of wick/io.h's wk_state."""

from __future__ import annotations

from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from wick import _C

_VALUE, _TENSOR, _TEXT, _BYTES, _BYTEARRAY, _LONG, _DEVICE = range(1, 8)
_TUPLE, _SIZE, _LIST, _SET, _FROZENSET, _DICT, _ORDERED_DICT, _COUNTER = range(8, 16)
_MAX_DEPTH = 200

# Each class comes before those that it derives from.
_CONTAINERS: dict[int, type] = {
    _ORDERED_DICT: OrderedDict,
    _COUNTER: Counter,
    _DICT: dict,
    _SIZE: _C.Size,
    _TUPLE: tuple,
    _LIST: list,
    _SET: set,
    _FROZENSET: frozenset,
}


def _device(name: bytes) -> _C.device | str:
    try:
        return _C.device(name.decode())
    except (RuntimeError, ValueError):  # one that only PyTorch has, such as "mps"
        return name.decode()


_FROM_BYTES: dict[int, Callable[[bytes], Any]] = {
    _TEXT: lambda data: data.decode("utf-8", "surrogatepass"),
    _BYTES: bytes,
    _BYTEARRAY: bytearray,
    _LONG: lambda data: int.from_bytes(data, "little", signed=True),
    _DEVICE: _device,
}


def build(kind: int, content: Any, attributes: dict[str, Any] | None) -> Any:
    """The object for a node, from its bytes or from the objects for its items."""
    if kind in _FROM_BYTES:
        return _FROM_BYTES[kind](content)
    made = _CONTAINERS[kind](dict(zip(content[::2], content[1::2])) if kind >= _DICT else content)
    if attributes:
        vars(made).update(attributes)
    return made


def _leaf(value: Any) -> tuple[int, Any] | None:
    if isinstance(value, _C.Tensor):
        return _TENSOR, value
    if isinstance(value, str):
        return _TEXT, value.encode("utf-8", "surrogatepass")
    if isinstance(value, (bytes, bytearray)):
        return _BYTES if isinstance(value, bytes) else _BYTEARRAY, bytes(value)
    if isinstance(value, int) and value.bit_length() > 63:
        return _LONG, value.to_bytes(value.bit_length() // 8 + 1, "little", signed=True)
    if isinstance(value, _C.device):
        return _DEVICE, str(value).encode()
    if value is None or isinstance(value, (int, float, complex, _C.dtype)):
        return _VALUE, value
    if type(value).__module__ == "numpy" and getattr(value, "shape", None) == ():
        return (_VALUE, value.item()) if value.dtype.kind in "biufc" else None
    return None


class _Flattener:
    def __init__(self) -> None:
        self.nodes: list[tuple[int, Any, int | None]] = []
        # By id. Each object is kept so that its id is not reused; None marks an unfinished one.
        self.positions: dict[int, tuple[Any, int | None]] = {}
        self.keys: list[Any] = []

    def place(self) -> str:
        return "obj" + "".join(f"[{key!r}]" for key in self.keys)

    def add(self, value: Any) -> int:
        if id(value) in self.positions:
            position = self.positions[id(value)][1]
            if position is None:
                raise ValueError(f"save: {self.place()} is a cycle: a container that holds itself")
            return position
        if len(self.keys) > _MAX_DEPTH:
            raise ValueError(f"save: a checkpoint may have {_MAX_DEPTH} levels of nesting")
        self.positions[id(value)] = value, None
        leaf = _leaf(value)
        node = (*leaf, None) if leaf else self.container(value)
        self.positions[id(value)] = value, len(self.nodes)
        self.nodes.append(node)
        return len(self.nodes) - 1

    def container(self, value: Any) -> tuple[int, Any, int | None]:
        kinds = (kind for kind, cls in _CONTAINERS.items() if isinstance(value, cls))
        kind = next(kinds, _DICT if isinstance(value, Mapping) else None)
        if kind is None:
            raise TypeError(
                f"save: {self.place()} is a {type(value).__name__}, and a checkpoint holds only "
                "tensors, containers and plain values"
            )
        pairs: Iterable[tuple[Any, Any]] = value.items() if kind >= _DICT else enumerate(value)
        items = []
        for key, item in pairs:
            self.keys.append(key)
            if kind >= _DICT:
                items.append(self.add(key))
            items.append(self.add(item))
            self.keys.pop()
        has_attributes = type(value) is OrderedDict and vars(value)
        return kind, tuple(items), self.add(vars(value)) if has_attributes else None


def flatten(obj: Any) -> tuple[tuple[int, Any, int | None], ...]:
    """A (type, content, attributes) for each node, after those of its items."""
    flattener = _Flattener()
    flattener.add(obj)
    return tuple(flattener.nodes)
