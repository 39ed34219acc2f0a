"""Checking derivatives against central differences.

A complex number counts as two real ones. By the conjugate convention, the gradient of a real
number for x + iy is its derivative for x, plus i times that for y."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from wick import _C
from wick._backward import grad
from wick._C import Tensor
from wick._grad_modes import enable_grad


class GradcheckError(RuntimeError):
    """A derivative does not agree with the differences."""


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, (tuple, list)) else (value,)


def _is_inexact(value: object) -> bool:
    return isinstance(value, Tensor) and (value.is_floating_point() or value.is_complex())


def _variables(values: Sequence[Any]) -> list[Tensor]:
    return [value for value in values if isinstance(value, Tensor) and value.requires_grad]


def _reals(tensor: Tensor) -> Tensor:
    """A real view of the same memory, detached from the graph."""
    return _C.view_as_real(tensor.detach()) if tensor.is_complex() else tensor.detach()


def _flat(tensor: Tensor) -> Tensor:
    return _reals(tensor).to("cpu", _C.float64, copy=True).reshape(-1)


def _shaped_like(reals: Tensor, like: Tensor) -> Tensor:
    if like.is_complex():
        reals = _C.view_as_complex(reals.reshape(*like.shape, 2).clone())
    return reals.reshape(like.shape).to(like)


def _directions(like: Tensor, generator: _C.Generator | None) -> Iterator[Tensor]:
    """One along each real coordinate, or with a generator one at random; each of length 1."""
    count = _reals(like).numel()
    if generator is not None and count:
        drawn = _C.randn(count, dtype=_C.float64, device="cpu", generator=generator)
        yield drawn / drawn.norm()
        return
    for i in range(count):
        unit = _C.zeros(count, dtype=_C.float64, device="cpu")
        unit[i] = 1
        yield unit


def _rows(rows: list[Tensor], width: int) -> Tensor:
    return _C.stack(rows) if rows else _C.zeros(0, width, dtype=_C.float64, device="cpu")


def _pulled_back(output: Tensor, inputs: list[Tensor], seeds: list[Tensor]) -> list[Tensor]:
    """For each input, its gradient under each seed, as a row."""
    rows: list[list[Tensor]] = [[] for _ in inputs]
    for seed in seeds:
        if output.requires_grad:
            given = _shaped_like(seed, output)
            grads = grad(output, inputs, given, retain_graph=True, materialize_grads=True)
        else:
            grads = tuple(_C.zeros_like(x) for x in inputs)
        for own, gradient in zip(rows, grads):
            own.append(_flat(gradient))
    return [_rows(own, _reals(x).numel()) for own, x in zip(rows, inputs)]


def _differences(
    call: Callable[[], list[Tensor]], x: Tensor, step: Tensor, eps: float
) -> list[Tensor]:
    """Perturbs `x` in place, since the function may reach it other than as an argument."""
    memory, start = x.detach(), x.detach().clone()
    try:
        ends = []
        for sign in (eps, -eps):
            memory.copy_(start + sign * _shaped_like(step, x))
            ends.append([_flat(output) for output in call()])
    finally:
        memory.copy_(start)
    return [(after - before) / (2 * eps) for after, before in zip(*ends)]


def _mismatch(
    func: Callable[..., Any],
    args: tuple[Any, ...],
    eps: float,
    atol: float,
    rtol: float,
    fast: bool,
) -> str | None:
    def call() -> list[Tensor]:
        return [value for value in _as_tuple(func(*args)) if _is_inexact(value)]

    generator = _C.Generator().manual_seed(0) if fast else None
    inputs, outputs = _variables(args), call()
    # As in PyTorch, a result that was declared to have no gradient is passed over, unless all were.
    checked = [j for j, y in enumerate(outputs) if y.requires_grad] or list(range(len(outputs)))
    seeds = {j: list(_directions(outputs[j], generator)) for j in checked}
    pulled = {j: _pulled_back(outputs[j], inputs, seeds[j]) for j in checked}
    for i, x in enumerate(inputs):
        for column, step in enumerate(_directions(x, generator)):
            slopes = _differences(call, x, step, eps)
            for j in checked:
                if fast and seeds[j]:
                    analytical, numerical = pulled[j][i] @ step, (seeds[j][0] @ slopes[j])[None]
                else:
                    analytical, numerical = pulled[j][i][:, column], slopes[j]
                if not _C.allclose(analytical, numerical, rtol, atol):
                    where = "a random direction" if fast else f"real coordinate {column}"
                    return (
                        f"Jacobian mismatch for output {j} with respect to input {i}, along {where}"
                        f"\nnumerical: {numerical}\nanalytical: {analytical}"
                    )
    return None


def gradcheck(
    func: Callable[..., Any],
    inputs: Tensor | Sequence[Any],
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    fast_mode: bool = False,
) -> bool:
    """Whether the gradients of `func(*inputs)` agree with central differences, for the inputs that
    require them. `fast_mode` tries one random direction for each input and output, and not all."""
    args = _as_tuple(inputs)
    if not _variables(args):
        raise ValueError("gradcheck: at least one input must be a Tensor that requires grad")
    if any(x.dtype not in (_C.float64, _C.complex128) for x in _variables(args)):
        warnings.warn("gradcheck: its defaults suit only float64 and complex128", stacklevel=2)
    with enable_grad():
        mismatch = _mismatch(func, args, eps, atol, rtol, fast_mode)
    if mismatch and raise_exception:
        raise GradcheckError(mismatch)
    return not mismatch


def gradgradcheck(
    func: Callable[..., Any],
    inputs: Tensor | Sequence[Any],
    grad_outputs: Tensor | Sequence[Tensor] | None = None,
    **options: Any,
) -> bool:
    """`gradcheck`, with the same options, of the gradients of `func`: as functions of the inputs
    and of `grad_outputs`, which are random unless given."""
    args = _as_tuple(inputs)
    if grad_outputs is None:
        generator = _C.Generator().manual_seed(0)
        with enable_grad():
            grad_outputs = [
                _C.randn_like(y, generator=generator, requires_grad=True)
                for y in _variables(_as_tuple(func(*args)))
            ]

    def gradients(*values: Any) -> tuple[Tensor, ...]:
        own, seeds = values[: len(args)], values[len(args) :]
        outputs = _variables(_as_tuple(func(*own)))
        found = grad(outputs, _variables(own), seeds, create_graph=True, allow_unused=True)
        # A gradient with no history claims to be constant, and that must be checked too.
        return tuple(
            g if g.requires_grad else g.detach().requires_grad_() for g in found if g is not None
        )

    return gradcheck(gradients, args + _as_tuple(grad_outputs), **options)
