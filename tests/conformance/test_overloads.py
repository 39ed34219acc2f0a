"""Programs that call the ATen overloads which PyTorch's operator samples do not reach."""

import math

import pytest
import torch
import wick
from conformance import ExportingCandidate, copy_with_strides, invoke, leaves, walk


def floats(*shape):
    generator = torch.Generator().manual_seed(math.prod(shape))
    return torch.randn(shape, generator=generator).requires_grad_()


def fixed(*shape):
    return floats(*shape).detach().abs() + 0.5


ints = torch.tensor
X, IMAGES, CHANNELS = floats(3, 4), floats(2, 4, 5, 3), floats(4)
NORM = IMAGES, CHANNELS, CHANNELS, fixed(4), fixed(4)
CONVOLUTION = [2, 1], [1, 0], [1, 2], False, [0, 0], 2
PLACES = torch.ops.aten.max_pool2d_with_indices(IMAGES, [2, 2], [1, 1])[1]
HIDDEN = ints([[0.0], [-math.inf], [0.0]])
ALL, STATISTICS = [True] * 3, (fixed(2, 2), fixed(2, 2))

# fmt: off
CALLS = [
    ("index.Tensor", IMAGES, [None, ints([3, 0]), None, ints([[1], [2]])]),
    ("index.Tensor", IMAGES, [None, ints(1), None, ints([2, 0])]),
    ("index_put", IMAGES, [None, ints(1), None, ints([2, 2])], floats(2, 2, 1), True),
    ("index_put", X, [None, ints([True, False, True, False])], floats(2)),
    ("_unsafe_index_put", X, [ints(1)], floats(4)),
    ("slice.Tensor", X, -1, None, -1, 2),
    ("alias", X), ("copy", fixed(3, 4), fixed(4)), ("zero", fixed(3)), ("_neg_view", X),
    ("resize", fixed(3, 4), [2, 5]), ("resize_as", fixed(3, 4), fixed(2, 2)),
    ("convolution", floats(2, 4, 5), floats(4, 3, 2), floats(6), [2], [1], [1], True, [1], 2),
    ("_convolution", IMAGES, floats(6, 2, 2, 2), None, *CONVOLUTION, False, False, True, True),
    ("elu", X, 0.5, 1.5, 2), ("elu", X, -0.5, 1, -2), ("elu_", fixed(3) - 1, 0.5, 1.5, 2),
    ("_softmax", X, 0, False), ("_log_softmax", X, -1, False),
    ("_safe_softmax", (X + HIDDEN).detach().requires_grad_(), 1),
    ("native_dropout", X, 0.5, False), ("native_dropout", X, 0.0, True),
    ("embedding", X, ints([[2, 0], [2, 1]]), -1), ("embedding", X, ints([2, 0, 0]), 2, True),
    ("embedding_renorm", fixed(3, 4), ints([2, 0]), 1.0, 2.0),
    ("upsample_nearest1d", floats(1, 2, 5), [8], 1.7),
    ("upsample_bilinear2d", IMAGES, [8, 4], False, 1.7),
    ("_upsample_nearest_exact3d", floats(1, 2, 3, 2, 3), [4, 5, 2], 1.5, None, 0.7),
    ("_upsample_bicubic2d_aa", IMAGES, [3, 2], False),
    ("col2im", floats(2, 12, 4), [4, 3], [2, 3], [2, 1], [0, 1], [1, 2]),
    ("col2im", floats(4, 12), [3, 2], [2, 2], [1, 1], [1, 1], [1, 1]),
    ("native_layer_norm", IMAGES, [5, 3], floats(5, 3), None, 1e-3),
    ("native_group_norm", IMAGES, CHANNELS, CHANNELS, 2, 4, 15, 2, 1e-3),
    ("native_batch_norm", *NORM, True, 0.2, 1e-3),
    ("_native_batch_norm_legit.no_stats", IMAGES, None, None, True, 0.2, 1e-3),
    ("_native_batch_norm_legit_no_training", *NORM, 0.2, 1e-3),
    ("_native_batch_norm_legit_functional", *NORM, True, 0.2, 1e-3),
    ("_batch_norm_with_update", *NORM, 0.2, 1e-3),
    ("_weight_norm", IMAGES, floats(1, 1, 5, 1), 2), ("_weight_norm", X, floats(), -1),
    ("_cdist_forward", X, floats(2, 4), 2.0, 1),
    ("as_strided_copy", X, [2, 2], [1, 4], 1), ("diagonal_copy", X, 1), ("t_copy", X),
    ("expand_copy", X, [2, 3, 4]), ("permute_copy", X, [1, 0]), ("view_copy", X, [2, -1]),
    ("select_copy.int", X, 1, -1), ("slice_copy.Tensor", X, 1, 1), ("unbind_copy.int", X, 1),
    ("squeeze_copy.dim", floats(1, 2, 1), 2), ("transpose_copy.int", IMAGES, 1, 3),
    ("unfold_copy", X, 1, 2, 1), ("unsqueeze_copy", X, 1),
    ("view_copy.dtype", fixed(3), torch.int32),
    ("split_copy.Tensor", X, 3, 1), ("split_with_sizes_copy", X, [1, 2]),
    ("as_strided_", fixed(3, 4), [2, 2], [1, 4], 1),
    ("_adaptive_avg_pool2d_backward", floats(2, 4, 2, 2), IMAGES.detach()),
    ("avg_pool2d_backward", floats(2, 4, 3, 2), IMAGES.detach(), [2, 2], [], [1, 1],
     False, False, None),
    ("max_pool2d_with_indices_backward", floats(2, 4, 4, 2), IMAGES.detach(), [2, 2], [1, 1],
     [0, 0], [1, 1], False, PLACES),
    ("embedding_dense_backward", X, ints([2, 0, 2]), 5, 0, False),
    ("convolution_backward", floats(2, 6, 3, 1), IMAGES, floats(6, 2, 2, 2), [6], *CONVOLUTION,
     ALL),
    ("convolution_backward", floats(2, 6, 3, 1), IMAGES, floats(6, 2, 2, 2), None, *CONVOLUTION,
     [False, True, False]),
    ("native_layer_norm_backward", fixed(3, 4), X.detach(), [4], fixed(3, 1), fixed(3, 1), fixed(4),
     fixed(4), ALL),
    ("native_group_norm_backward", fixed(2, 4, 5, 3), IMAGES.detach(), *STATISTICS, fixed(4), 2, 4,
     15, 2, ALL),
    ("fft_fftn", IMAGES), ("fft_fftn", IMAGES, [7, 2], [1, -1], "ortho"),
    ("_fft_c2c", torch.complex(X, X.flip(0)).detach(), [0], 2, False),
]
RANDOM = [
    ("uniform", (2, 3), 2.5), ("normal_functional", (4, 0.1), 4), ("exponential", (4,), 0.25),
    ("log_normal", (0, 0.1), 1), ("geometric", (0.5,), 2), ("random.to", (5,), 2),
    ("bernoulli.Tensor", (ints(0.25),), 0.25),
]
# fmt: on


class Candidate(ExportingCandidate):
    def check_in_pytorch(self, name, got, want):
        pass  # each of these calls must be checked


def present(results):
    return [result for result in leaves(results) if result is not None]


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call[0])
def test_results_and_gradients_are_pytorchs(call, device):
    name, args = f"ops.aten.{call[0]}", walk(call[1:], copy_with_strides)
    candidate = Candidate("wick", str(device), decomposes=False)
    (ours, _), results = candidate.call(name, (args, {}))
    found = []
    for T, given, returned in (wick, ours, results), (torch, args, invoke(torch, name, args, {})):
        tensors, made = [v for v in leaves(given) if isinstance(v, T.Tensor)], present(returned)
        if inputs := [tensor for tensor in tensors if tensor.requires_grad]:
            loss = (made[0] * made[0].flatten().cumsum(0).view(made[0].shape).detach()).sum()
            made += T.autograd.grad(loss.real, inputs, materialize_grads=True)
        found.append(made + tensors)  # the inputs too, which some overloads write to
    got = walk(found[0], candidate.export)
    torch.testing.assert_close(got, found[1], rtol=1e-4, atol=2e-4)


@pytest.mark.parametrize("name, args, mean", RANDOM)
def test_random_overloads_fill_a_new_tensor(name, args, mean, device):
    candidate = Candidate("wick", str(device), decomposes=False)
    wick.manual_seed(0)
    ((given, *_), _), drawn = candidate.call(f"ops.aten.{name}", ((torch.zeros(4000), *args), {}))
    assert not given.any() and drawn.mean().item() == pytest.approx(mean, rel=0.1)
