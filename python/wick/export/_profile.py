"""Where a program's time goes."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from wick._grad_modes import no_grad
from wick.export._module import Module


class Step(NamedTuple):
    """A step of a replayed plan, or an interpreted node. The fields are wk_profile_step's."""

    node: str
    target: str
    kernel: str
    shapes: str
    is_replayed: bool
    start: float
    nanoseconds: float
    flops: float
    bytes: float
    weight_bytes: float
    compute_nanoseconds: float
    memory_nanoseconds: float


class Profile(NamedTuple):
    """The steps of a run, each with its least time. The other fields are wk_profile_summary's."""

    steps: list[Step]
    run_count: int
    nanoseconds: float
    gap_nanoseconds: float
    plain_nanoseconds: float
    peak_gflops: float
    weight_bandwidth: float


def profile(
    module: Module,
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    seconds: float = 1.0,
    trace: str | os.PathLike[str] | None = None,
) -> Profile:
    """Times each step of `module(*args, **kwargs)`, without gradients, for about `seconds`.

    Neither the module's buffers nor the arguments change. `trace` is a file to save the steps in,
    as JSON that Perfetto opens.
    """
    if not isinstance(module, Module):
        raise TypeError(f"profile: needs a module that wick loaded, not {type(module).__name__}")
    if not isinstance(args, (tuple, list)):
        raise TypeError(f"profile: args must be a tuple, not {type(args).__name__}")
    inputs = module._flatten(tuple(args), kwargs or {})
    path = None if trace is None else os.fsencode(trace)
    with no_grad():
        summary, steps = module._program.profile(seconds, path, *inputs)
    return Profile([Step(*step) for step in steps], *summary)
