"""Loading and saving .pt2 files."""

from __future__ import annotations

import os
from collections import OrderedDict
from collections.abc import Callable
from typing import IO, Any

from wick._C import Tensor
from wick._files import _as_open_raises_it
from wick.export import _pytree
from wick.export._module import Module, Operators, Options, load_module

File = str | os.PathLike[str] | IO[bytes]

_registered: dict[str, Callable[..., Any]] = {}


class ExportedProgram:
    """What `load` returns."""

    def __init__(self, module: Module) -> None:
        self._module = module

    def module(self) -> Module:
        """The same module each time. Its `clone` makes one with buffers of its own."""
        return self._module

    @property
    def state_dict(self) -> OrderedDict[str, Tensor]:
        return self._module.state_dict(keep_vars=True)

    @property
    def example_inputs(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The positional arguments and the keywords that the model was exported with."""
        leaves = self._module._program.sample_inputs()
        args, kwargs = _pytree.build(self._module._arguments, leaves)
        return args, kwargs


def _dotted(name: str) -> str:
    return name.removeprefix("torch.ops.").replace("::", ".")


def register_operator(name: str, function: Callable[..., Any]) -> None:
    """Has the programs that are loaded from now on call a function for an operator.

    `name` is such as "library.operator" or "library::operator", and may end in an overload. The
    function gets wick's tensors, and no argument that was left at its default.
    """
    if not callable(function):
        raise TypeError(f"register_operator: {function!r} is not callable")
    _registered[_dotted(name)] = function


def load(
    f: File,
    *,
    model: str | None = None,
    mmap: bool = True,
    operators: Operators | None = None,
    optimize: bool = True,
    bfloat16_products: bool = False,
) -> ExportedProgram:
    """Reads what torch.export.save wrote, from a path or a file object. Nothing in it is executed.

    `model` chooses among several in one archive. With `mmap` a large file's weights are mapped, and
    the file must not be rewritten in place while they live. `operators` gives functions by name for
    this program alone, as `register_operator` does for all. Without `optimize`, the file's
    operators run one by one, with no rewrites, packed weights or plans. `bfloat16_products` lets
    float32 layers round their factors to bfloat16, where the processor multiplies those faster.
    """
    known = _registered | {_dotted(name): each for name, each in (operators or {}).items()}
    options = Options(known, optimize, bfloat16_products)
    if isinstance(f, (str, bytes, os.PathLike)):
        try:
            return ExportedProgram(load_module(os.fsencode(f), b"", model, not mmap, options))
        except OSError as error:
            raise _as_open_raises_it(error, f) from None
    if not hasattr(f, "read"):
        raise TypeError(f"load: needs a path or a binary file, not {type(f).__name__}")
    if hasattr(f, "seekable") and f.seekable():
        f.seek(0)  # as PyTorch does, so that a buffer can be loaded right after it is saved to
    if not (data := f.read()):
        raise ValueError("load: the file object is empty")
    return ExportedProgram(load_module(b"", data, model, True, options))


def save(ep: ExportedProgram | Module, f: File) -> None:
    """Writes a program with its weights as they are now, in a form that PyTorch loads too."""
    module = ep.module() if isinstance(ep, ExportedProgram) else ep
    if not isinstance(module, Module):
        raise TypeError(f"save: needs a program that wick loaded, not {type(ep).__name__}")
    if not isinstance(f, (str, bytes, os.PathLike)):
        f.write(module._program.to_bytes())
        return
    try:
        module._program.save(os.fsencode(f))
    except OSError as error:
        raise _as_open_raises_it(error, f) from None
