"""Backward passes, and Tensor's autograd members."""

from __future__ import annotations

from wick import _C
from wick._C import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any, TypeAlias

    Tensors: TypeAlias = Tensor | Iterable[Tensor]
    Gradients: TypeAlias = Tensor | Iterable[Tensor | None] | None


def _as_tuple(items: Any) -> tuple[Any, ...]:
    return (items,) if isinstance(items, Tensor) else tuple(items)


def _run(
    outputs: Tensors,
    seeds: Gradients,
    inputs: tuple[Tensor, ...],
    retain_graph: bool | None,
    create_graph: bool,
    *,
    returns: bool = False,
    allow_unused: bool = False,
) -> Any:
    outputs = _as_tuple(outputs)
    seeds = (None,) * len(outputs) if seeds is None else _as_tuple(seeds)
    retains = create_graph if retain_graph is None else retain_graph
    return _C._backward(outputs, seeds, inputs, retains, create_graph, returns, allow_unused)


def backward(
    tensors: Tensors,
    grad_tensors: Gradients = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    inputs: Tensors | None = None,
) -> None:
    """Adds the gradient of the tensors to the `grad` of each leaf, or of `inputs` alone."""
    chosen = () if inputs is None else _as_tuple(inputs)
    if inputs is not None and not chosen:
        raise RuntimeError("backward: inputs cannot be empty")
    _run(tensors, grad_tensors, chosen, retain_graph, create_graph)


def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Gradients = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    allow_unused: bool | None = None,
    materialize_grads: bool = False,
) -> tuple[Any, ...]:
    """The gradient of the outputs for each input. One that they do not depend on is an error, or
    with `allow_unused` gets None, or with `materialize_grads` zeros."""
    if materialize_grads and allow_unused is False:
        raise ValueError("grad: materialize_grads needs allow_unused to be true, or left out")
    inputs = _as_tuple(inputs)
    found: tuple[Any, ...] = _run(
        outputs,
        grad_outputs,
        inputs,
        retain_graph,
        create_graph,
        returns=True,
        allow_unused=allow_unused or materialize_grads,
    )
    if not materialize_grads:
        return found
    return tuple(
        _C.zeros_like(x, requires_grad=create_graph) if g is None else g
        for g, x in zip(found, inputs)
    )


class Node:
    """What a tensor's `grad_fn` is: the step of a backward pass that its gradient goes to."""

    def __init__(self, name: str) -> None:
        self._name = name

    def name(self) -> str:
        """Such as "MulBackward0"."""
        return self._name

    def __repr__(self) -> str:
        return f"<{self._name}>"


class RemovableHandle:
    """What `register_hook` returns. As a context, it removes the hook at the end."""

    def __init__(self, tensor: Tensor, hook: Callable[[Tensor], Tensor | None]) -> None:
        import weakref

        self._tensor = weakref.ref(tensor)
        self._hook: Callable[[Tensor], Tensor | None] | None = hook

    def __call__(self, gradient: Tensor) -> Tensor | None:
        return None if self._hook is None else self._hook(gradient)

    def remove(self) -> None:
        """Removes the hook."""
        self._hook = None  # disables it even in a graph that the tensor has left
        if (tensor := self._tensor()) is not None:
            _C._remove_hook(tensor, self)

    def __enter__(self) -> RemovableHandle:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


def _tensor_backward(
    self: Tensor,
    gradient: Tensor | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Tensors | None = None,
) -> None:
    """Adds this tensor's gradient to the `grad` of each leaf, or of `inputs` alone."""
    backward(self, (gradient,), retain_graph, create_graph, inputs=inputs)


def _grad_fn(self: Tensor) -> Node | None:
    """The step of a backward pass that the tensor's gradient goes to; None for a leaf."""
    name = self._grad_fn_name
    return None if name is None else Node(name)


def _register_hook(self: Tensor, hook: Callable[[Tensor], Tensor | None]) -> RemovableHandle:
    """Calls `hook` on the tensor's gradient in each backward pass. It may return another."""
    if not callable(hook):
        raise TypeError(f"register_hook: a {type(hook).__name__} cannot be called")
    handle = RemovableHandle(self, hook)
    _C._add_hook(self, handle)
    return handle


_MEMBERS = {
    "backward": _tensor_backward,
    "grad_fn": property(_grad_fn),
    "register_hook": _register_hook,
}
for _name, _value in _MEMBERS.items():
    setattr(Tensor, _name, _value)
