"""Comparing a call's results and gradients with PyTorch's in float64."""

import torch
import wick
from torch.utils import _pytree as pytree


def normal(*shape, dtype=torch.float32):
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randn(shape, dtype=torch.float64, generator=generator).to(dtype)


def _results_and_gradients(module, function, arguments, convert):
    arguments = pytree.tree_map_only(torch.Tensor, convert, arguments)
    tensors = [x for x in pytree.tree_leaves(arguments) if isinstance(x, module.Tensor)]
    inputs = [x.requires_grad_() for x in tensors if x.is_floating_point()]
    results = function(module, *arguments)
    results = list(results) if isinstance(results, tuple) else [results]
    reals = [y for y in results if y.requires_grad]
    seeds = [module.from_dlpack(normal(*y.shape)).to(y.dtype) for y in reals]
    gradients = module.autograd.grad(reals, inputs, seeds, materialize_grads=True)
    return [torch.from_dlpack(y.detach()) for y in [*results, *gradients]]


def agree_with_gradients(function, *arguments):
    """function(module, *arguments) is right to a share of each result's greatest size, or of 1."""
    got = _results_and_gradients(wick, function, arguments, lambda x: wick.from_dlpack(x.clone()))
    want = _results_and_gradients(
        torch, function, arguments, lambda x: x.double().clone() if x.is_floating_point() else x
    )
    for ours, theirs in zip(got, want, strict=True):
        share = 1e-4 if ours.dtype == torch.float32 else 1e-11
        scale = max(theirs.abs().max().item(), 1) if theirs.numel() else 0
        torch.testing.assert_close(ours.to(theirs.dtype), theirs, rtol=0, atol=share * scale)
