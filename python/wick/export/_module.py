"""A loaded program, with the methods of torch.nn.Module."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

from wick import _C
from wick._C import Tensor
from wick._grad_modes import no_grad
from wick.export import _pytree

Operators = Mapping[str, Callable[..., Any]]


class Options(NamedTuple):
    operators: Operators
    optimize: bool
    bfloat16_products: bool


class IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]


def _leaves(result: Any) -> Iterator[Any]:
    if isinstance(result, (list, tuple)):
        for item in result:
            yield from _leaves(item)
    else:
        yield result


def _adapted(function: Callable[..., Any]) -> Callable[..., tuple[Any, ...]]:
    return lambda args, kwargs: tuple(_leaves(function(*args, **kwargs)))


def load_module(
    path: bytes, data: Any, model: str | None, copies: bool, options: Options
) -> Module:
    functions = tuple((name, _adapted(function)) for name, function in options.operators.items())
    program = _C._load_program(
        path, data, model, copies, not options.optimize, options.bfloat16_products, functions
    )
    for (_, role, requires_grad), tensor in zip(program.describe_weights(), program.weights):
        if role == "parameter" and requires_grad:
            tensor.requires_grad_()
    return Module(program, options)


def unpickle_module(
    data: bytes, options: Options, device: str, trained: Mapping[str, bool]
) -> Module:
    module = load_module(b"", data, None, True, options).to(device)
    for name, parameter in module.named_parameters():
        parameter.requires_grad_(trained[name])
    return module


class Module(_C._Caller):
    """Call it as the model was called in the export. Threads may call it at once."""

    def __init__(self, program: _C._Program, options: Options) -> None:
        self._program, self._options = program, options
        self._roles = [(name, role) for name, role, _ in program.describe_weights()]
        self._arguments, self._result = (
            _pytree.read_tree(iter(nodes)) for nodes in program.describe_trees()
        )
        self._parameters = [child for part in self._arguments.children for child in part.children]
        by_position, by_name = (len(part.children) for part in self._arguments.children)
        self._ordered = by_position + (by_name == 1)
        is_flat = all(parameter.position >= 0 for parameter in self._parameters)
        self._names = tuple(parameter.key for parameter in self._parameters) if is_flat else None
        self._has_bare_result = self._result.position == 0

    def forward(self, /, *args: Any, **kwargs: Any) -> Any:
        return self(*args, **kwargs)

    def _flatten(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
        return _pytree.flatten_call(self._parameters, self._ordered, args, kwargs)

    def _call_nested(self, args: Sequence[Any], kwargs: Mapping[str, Any] | None) -> Any:
        return self._nest(self._program.run(*self._flatten(args, kwargs or {})))

    def _nest(self, outputs: tuple[Any, ...]) -> Any:
        return _pytree.build(self._result, outputs)

    # Weights

    def _named(self, roles: tuple[str, ...], once: bool) -> Iterator[tuple[str, Tensor]]:
        weights = zip(self._roles, self._program.weights)
        named = [(name, tensor) for (name, role), tensor in weights if role in roles]
        # An exported graph reads a tied weight by its last name, so that one has its gradient.
        return iter({id(pair[1]): pair for pair in named}.values() if once else named)

    def named_parameters(self, *, remove_duplicate: bool = True) -> Iterator[tuple[str, Tensor]]:
        return self._named(("parameter",), remove_duplicate)

    def parameters(self) -> Iterator[Tensor]:
        return (tensor for _, tensor in self.named_parameters())

    def named_buffers(self, *, remove_duplicate: bool = True) -> Iterator[tuple[str, Tensor]]:
        return self._named(("buffer", "non-persistent buffer"), remove_duplicate)

    def buffers(self) -> Iterator[Tensor]:
        return (tensor for _, tensor in self.named_buffers())

    def get_parameter(self, target: str) -> Tensor:
        return self._get(self.named_parameters(remove_duplicate=False), target, "parameter")

    def get_buffer(self, target: str) -> Tensor:
        return self._get(self.named_buffers(remove_duplicate=False), target, "buffer")

    @staticmethod
    def _get(named: Iterator[tuple[str, Tensor]], target: str, role: str) -> Tensor:
        for name, tensor in named:
            if name == target:
                return tensor
        raise AttributeError(f"the program has no {role} named {target!r}")

    def state_dict(self, *, keep_vars: bool = False) -> OrderedDict[str, Tensor]:
        """The parameters and the persistent buffers, which share the program's memory."""
        named = self._named(("parameter", "buffer"), once=False)
        return OrderedDict((name, each if keep_vars else each.detach()) for name, each in named)

    def load_state_dict(
        self, state_dict: Mapping[str, Tensor], strict: bool = True
    ) -> IncompatibleKeys:
        """Copies the values in. If any does not fit, nothing is changed."""
        own = self.state_dict(keep_vars=True)
        keys = IncompatibleKeys(
            [name for name in own if name not in state_dict],
            [name for name in state_dict if name not in own],
        )
        faults = [
            f"{kind} {names}" for kind, names in zip(("missing", "unexpected"), keys) if names
        ]
        faults = faults if strict else []
        given = {name: value for name, value in state_dict.items() if name in own}
        for name, value in given.items():
            if not isinstance(value, Tensor):
                faults.append(f"{name!r} is a {type(value).__name__}, not a wick.Tensor")
            elif value.shape != own[name].shape:
                faults.append(f"{name!r} has shape {[*value.shape]}, not {[*own[name].shape]}")
        if faults:
            raise RuntimeError(f"load_state_dict: {'; '.join(faults)}")
        with no_grad():
            for name, value in given.items():
                own[name].copy_(value)
        return keys

    def requires_grad_(self, requires_grad: bool = True) -> Module:
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        for parameter in self.parameters():
            if parameter.grad is not None:
                parameter.grad = None if set_to_none else _C.zeros_like(parameter.grad)

    # Devices and copies

    def to(self, device: str | _C.device, non_blocking: bool = False) -> Module:
        """Moves the program to a device, in place. Its dtypes are fixed by the export."""
        if not isinstance(device, (str, _C.device)):
            raise TypeError(f"a program can move only to a device, not to {device!r}")
        if _C.empty(0, device=device).device == self._program.device:
            return self
        moved = self._program.clone(str(device))
        for tensor, data in zip(self._program.weights, moved.weights):
            grad, tensor.grad = tensor.grad, None
            tensor.data = data.detach()
            tensor.grad = None if grad is None else grad.to(device)
        moved.weights = self._program.weights
        self._program = moved
        return self

    def cpu(self) -> Module:
        return self.to("cpu")

    def cuda(self) -> Module:
        return self.to("cuda")

    def clone(self) -> Module:
        """A module that shares these weights, but has its own copy of those that a call changes."""
        return Module(self._program.clone(str(self._program.device)), self._options)

    def __reduce__(self) -> tuple[Any, ...]:
        trained = {name: tensor.requires_grad for name, tensor in self.named_parameters()}
        device = str(self._program.device)
        return unpickle_module, (self._program.to_bytes(), self._options, device, trained)

    def train(self, mode: bool = True) -> NoReturn:
        raise NotImplementedError(
            "a program keeps the mode that it was exported in; call train() or eval() before the "
            "export"
        )

    def eval(self) -> NoReturn:
        self.train(False)

    def __repr__(self) -> str:
        names = ", ".join(str(parameter.key) for parameter in self._parameters)
        count = sum(parameter.numel() for parameter in self.parameters())
        return f"<wick.export.Module({names}) with {count:,} parameters on {self._program.device}>"
