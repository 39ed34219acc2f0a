"""The nesting of a program's arguments and results, which the library takes as flat lists."""

from __future__ import annotations

import functools
from collections import OrderedDict, namedtuple
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple


class Node(NamedTuple):
    """A container, or a leaf if it has no type."""

    type: str | None
    children: tuple[Node, ...]
    key: Any
    position: int  # of a leaf in the flat list, or -1 if the export fixed its value
    fixed: Any

    @property
    def keys(self) -> list[Any] | None:
        keys = [child.key for child in self.children]
        return None if None in keys else keys


def read_tree(nodes: Iterator[tuple[str | None, int, Any, int, Any]]) -> Node:
    kind, count, key, position, fixed = next(nodes)
    return Node(kind, tuple(read_tree(nodes) for _ in range(count)), key, position, fixed)


# Results


class Record(dict[Any, Any]):
    """Stands for an object of a class that PyTorch knew, such as a ModelOutput or a dataclass.

    Its fields can be read as attributes, by name, or by position.
    """

    def __getattr__(self, name: str) -> Any:
        if name in self:
            return self[name]
        raise AttributeError(f"the result has no field {name!r}; it has {list(self)}")

    def __getitem__(self, key: Any) -> Any:
        is_position = isinstance(key, slice) or (isinstance(key, int) and key not in self)
        return self.to_tuple()[key] if is_position else super().__getitem__(key)

    def to_tuple(self) -> tuple[Any, ...]:
        return tuple(self.values())


@functools.cache
def _named_tuple_type(fields: tuple[str, ...]) -> Any:
    def reduce(self: tuple[Any, ...]) -> tuple[Any, ...]:
        return named_tuple, (fields, tuple(self))

    base = namedtuple("Result", fields, rename=True)  # type: ignore[misc]
    return type("Result", (base,), {"__slots__": (), "__reduce__": reduce})


def named_tuple(fields: tuple[str, ...], values: Iterable[Any]) -> Any:
    return _named_tuple_type(fields)(*values)


def build(node: Node, leaves: Sequence[Any]) -> Any:
    if node.type is None:
        return leaves[node.position] if node.position >= 0 else node.fixed
    values = [build(child, leaves) for child in node.children]
    if node.type == "builtins.tuple":
        return tuple(values)
    if node.type in ("builtins.list", "collections.deque"):
        return values
    keys = node.keys
    if keys is None:
        return tuple(values)
    if node.type == "collections.namedtuple":
        return named_tuple(tuple(map(str, keys)), values)
    kinds: dict[str, type] = {"builtins.dict": dict, "collections.OrderedDict": OrderedDict}
    return kinds.get(node.type, Record)(zip(keys, values))


# Arguments


def _children(node: Node, value: Any, path: str) -> Sequence[Any]:
    keys, count = node.keys, len(node.children)
    if keys is not None and isinstance(value, Mapping):
        if value.keys() != set(keys):
            raise TypeError(f"{path} must have the keys {keys}, not {list(value)}")
        return [value[key] for key in keys]
    if isinstance(value, (list, tuple)):
        if len(value) != count:
            raise TypeError(f"{path} must have {count} items, not {len(value)}")
        return value
    if keys and all(isinstance(key, str) and hasattr(value, key) for key in keys):
        return [getattr(value, key) for key in keys]
    wanted = f"a mapping with the keys {keys}" if keys else f"a sequence of {count} items"
    raise TypeError(f"{path} must be {wanted}, not {type(value).__name__}")


def _is_same_constant(given: Any, fixed: Any) -> bool:
    if not isinstance(given, (bool, int, float, str, type(None))):
        return False
    return given == fixed or (given != given and fixed != fixed)


def _flatten(node: Node, value: Any, path: str, leaves: list[Any]) -> None:
    if node.position >= 0:
        leaves.append(value)
    elif node.type is not None:
        for i, (child, item) in enumerate(zip(node.children, _children(node, value, path))):
            _flatten(child, item, f"{path}[{i if child.key is None else child.key!r}]", leaves)
    elif not _is_same_constant(value, node.fixed):
        raise ValueError(f"{path} must be {node.fixed!r}, as it was in the export, not {value!r}")


def flatten_call(
    parameters: Sequence[Node], ordered: int, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> list[Any]:
    """Any argument may come by name, and the first `ordered` of them by position."""
    names = [parameter.key for parameter in parameters]
    rest = names[len(args) :]
    if ordered < len(args) <= len(names):
        raise TypeError(
            f"the arguments {names[ordered:]} must be given by name, as they were in the export, "
            "which does not record their order in the model's signature"
        )
    if len(args) > len(names) or kwargs.keys() != set(rest):
        raise TypeError(
            f"the program takes the {len(names)} arguments {names}, and is given "
            f"{len(args)} by position and {list(kwargs)} by name"
        )
    leaves: list[Any] = []
    for parameter, value in zip(parameters, [*args, *(kwargs[name] for name in rest)]):
        _flatten(parameter, value, parameter.key or "an argument", leaves)
    return leaves
