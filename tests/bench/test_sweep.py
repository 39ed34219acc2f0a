"""The sweep can call every operator, and at its sizes wick gives PyTorch's results.

Other tests use small inputs. These are large enough for threads, fusion and the blocked kernels.
"""

import warnings
from random import Random

import pytest
import torch
import wick
from single_calls.draws import LAYOUTS, draw, read_operators
from single_calls.inputs import call_in_float64, namespace
from torch.utils import _pytree as pytree

OPERATORS = read_operators()
CASES = [(each, False) for each in OPERATORS]
CASES += [(each, True) for each in OPERATORS if each.has_gradient]


def run(library, workload, in_float64=False):
    names, call = namespace(library, "cpu"), workload.call
    with warnings.catch_warnings(action="ignore"):
        exec(workload.setup, names)
        result = call_in_float64(library, call, names) if in_float64 else eval(call, names)
    results = pytree.tree_leaves(list(result) if isinstance(result, tuple) else result)
    return [torch.from_dlpack(x.detach()) if isinstance(x, wick.Tensor) else x for x in results]


def error(result, exact):
    wide = torch.complex128
    return (result.to(wide) - exact.to(wide)).abs().nan_to_num(0, 0, 0).max().item()


@pytest.mark.parametrize(
    ("operator", "grad"), CASES, ids=[each.path + "-gradient" * grad for each, grad in CASES]
)
def test_a_large_call(operator, grad):
    seed, refusals = f"{operator.path} {grad}", []
    layout = Random(seed).choice(LAYOUTS)
    for dtype in ["f32"] if grad else ["f32", "i64"]:
        workload = draw(operator, 60_000, dtype, layout, grad, seed)
        try:
            theirs = run(torch, workload)
            break
        except (RuntimeError, TypeError, ValueError, NotImplementedError) as refusal:
            refusals.append(refusal)
    else:
        assert grad, f"calls.txt lacks good arguments for {workload}: {refusals}"
        return  # PyTorch has no gradient to compare with

    ours = run(wick, workload)
    exact = run(torch, workload, in_float64=True) if workload.is_checked else theirs
    for got, want, truth in zip(ours, theirs, exact, strict=True):
        if not isinstance(want, torch.Tensor):
            assert got == want or not workload.is_checked, workload
            continue
        assert (got.shape, got.dtype) == (want.shape, want.dtype), workload
        if workload.is_checked and want.numel():
            assert torch.equal(got.isfinite(), want.isfinite()), workload
            rounding = 1e-5 * error(torch.zeros(()), truth) * (got.dtype != torch.int64)
            assert error(got, truth) <= 4 * error(want, truth) + rounding, workload
