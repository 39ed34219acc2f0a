"""The back end of torch.compile(model, backend="wick"). Only PyTorch imports this.

Dynamo hands over graphs whose inputs include the weights. Each is exported in its first call, and
then runs as a program on PyTorch's own memory.
"""

from __future__ import annotations

import copy
import functools
import importlib
import io
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import wick
from wick.export._files import load
from wick.export._module import Module

torch: Any = importlib.import_module("torch")  # which need not be installed to check the types


def _obstacle(graph: Any) -> str | None:
    """Why a graph of Dynamo's must stay in PyTorch, if it must."""
    if torch.is_autocast_enabled("cpu"):
        return "it is under autocast"
    records = torch.is_grad_enabled()
    for node in graph.nodes:
        if node.target is torch._C._set_grad_enabled:
            records = node.args[0]
        for value in torch.utils._pytree.tree_leaves(node.meta.get("example_value")):
            if not torch.is_tensor(value):
                continue
            if records and value.requires_grad:
                return "it needs gradients; call it under torch.no_grad()"
            if value.device.type != "cpu":
                return f"it has tensors on {value.device.type}"
    return None if records == torch.is_grad_enabled() else "it changes the grad mode"


def _draws_random_numbers(node: Any) -> bool:
    if torch.Tag.nondeterministic_seeded not in getattr(node.target, "tags", ()):
        return False
    parameters = node.target._schema.arguments
    given = {each.name: each.default_value for each in parameters}
    given |= dict(zip((each.name for each in parameters), node.args)) | node.kwargs
    switches = ("train", "training", "dropout", "dropout_p")
    return all(given[name] not in (False, 0) for name in switches if name in given)


def _free_sizes(example: Any) -> Any:
    free = torch.export.Dim.AUTO
    if torch.is_tensor(example):
        return {d: free for d, size in enumerate(example.shape) if isinstance(size, torch.SymInt)}
    return free if isinstance(example, torch.SymInt) else None


def _program(module: Any, free_sizes: Sequence[Any], args: tuple[Any, ...]) -> Module:
    module = torch.fx.GraphModule(module, copy.deepcopy(module.graph))  # Dynamo's takes *args
    exported = torch.export.export(module, args, dynamic_shapes=tuple(free_sizes))
    graphs = (each.graph for each in exported.graph_module.modules() if hasattr(each, "graph"))
    if any(_draws_random_numbers(node) for graph in graphs for node in graph.nodes):
        raise NotImplementedError("it draws random numbers, which must follow PyTorch's seed")
    exported.example_inputs = None  # or the weights would be saved
    file = io.BytesIO()
    torch.export.save(exported, file)
    return load(file).module()


def _to_wick(value: Any) -> Any:
    if not torch.is_tensor(value):
        return value
    if value.is_conj() or value.is_neg():
        raise NotImplementedError("an input is a conjugate or negative view")
    return wick.from_dlpack(value.detach())


def _run(program: Module, *args: Any) -> list[Any]:
    inputs = [_to_wick(each) for each in args]
    with wick.no_grad():
        results = program(*inputs)
    for ours, theirs in zip(inputs, args):
        if isinstance(ours, wick.Tensor) and ours._version:  # so that autograd sees the write
            torch.autograd.graph.increment_version(theirs)
    return [torch.from_dlpack(each) if isinstance(each, wick.Tensor) else each for each in results]


def _in_pytorch(module: Any, reason: str) -> Callable[..., Any]:
    warnings.warn(f"wick leaves a graph to PyTorch: {reason}", stacklevel=2)
    forward: Callable[..., Any] = module.forward
    return forward


def backend(module: Any, _: Sequence[Any]) -> Callable[..., Any]:
    if reason := _obstacle(module.graph):
        return _in_pytorch(module, reason)
    inputs = module.graph.find_nodes(op="placeholder")
    free_sizes = [_free_sizes(node.meta["example_value"]) for node in inputs]
    chosen: Callable[..., Any] | None = None

    def call(*args: Any) -> Any:
        nonlocal chosen
        if chosen is None:  # PyTorch cannot export while Dynamo is still compiling
            try:
                for each in args:
                    _to_wick(each)
                chosen = functools.partial(_run, _program(module, free_sizes, args))
            except Exception as error:  # PyTorch's exporter has no one class of errors
                chosen = _in_pytorch(module, str(error).partition("\n")[0])
        return chosen(*args)

    return call
