"""Operators that are made of others: what PyTorch's own samples leave out."""

import itertools
import math

import pytest
import torch
import wick
from beside_torch import Sample, agree, samples
from hypothesis import given
from hypothesis import strategies as st

SMALL = st.integers(-4, 4)


def doubles(*shape, seed=0):
    strides = tuple(math.prod(shape[d + 1 :]) for d in range(len(shape)))
    return Sample("float64", shape, strides, seed=seed)


@given(samples(), SMALL | st.lists(SMALL, max_size=3), SMALL)
def test_tensor_split(x, where, dim):
    agree(lambda T, x: T.tensor_split(x, where, dim), x)


@given(samples(), st.sampled_from(["hsplit", "vsplit", "dsplit"]), SMALL | st.lists(SMALL))
def test_named_splits(x, name, where):
    agree(lambda T, x: getattr(x, name)(where), x)


@given(samples(), st.sampled_from(["atleast_1d", "atleast_2d", "atleast_3d", "fliplr", "flipud"]))
def test_plain_rearrangements(x, name):
    agree(lambda T, x: getattr(T, name)(x), x)


@given(samples(["int16", "float32"]))
def test_the_adjoint_of_real_numbers_is_a_view(x):
    agree(lambda T, x: x.mH, x)
    agree(lambda T, x: x.H, x)
    agree(lambda T, x: x.swapaxes(axis0=0, axis1=-1), x)


@given(samples(), SMALL, SMALL, SMALL)
def test_rot90_and_diag_embed(x, k, dim1, dim2):
    agree(lambda T, x: x.rot90(k, (dim1, dim2)), x)
    agree(lambda T, x: x[None].diag_embed(k, dim1, dim2), x)


@given(samples(["int32", "float32"]), samples(["int8", "float64"]))
def test_kron(x, y):
    def kron(T, *factors):  # PyTorch refuses some strides
        if T is torch:
            factors = [x.clone(memory_format=torch.contiguous_format) for x in factors]
        return T.kron(*factors)

    agree(kron, x, y)


@pytest.mark.parametrize("wrap", [False, True])
@pytest.mark.parametrize(
    "shape",
    [(3, 3), (2, 5), (4, 3), (5, 3), (8, 3), (14, 3), (5, 1), (0, 2), (3, 3, 3), (3, 3, 2), (3,)],
)
def test_fill_diagonal(shape, wrap):
    agree(lambda T, x: x.fill_diagonal_(-7, wrap), doubles(*shape))


def test_triangle_indices():
    for row, col, offset in itertools.product([-1, 0, 1, 4], [0, 3, 6], range(-7, 8)):
        agree(lambda T, *sizes: (T.tril_indices(*sizes), T.triu_indices(*sizes)), row, col, offset)
    assert wick.tril_indices(2**62, 5, 1 - 2**62).tolist() == [[2**62 - 1], [0]]
    assert wick.triu_indices(2**62, 2**62, 2**62 - 1).tolist() == [[0], [2**62 - 1]]


def test_the_two_norms_and_unfolds_keep_their_meanings():
    x = doubles(3, 4, 4)
    agree(lambda T, x: (T.norm(x[0], 1), x[0].norm(1), T.linalg.norm(x[0], 1)), x)
    agree(lambda T, x: x.unfold(1, 2, 1), x)
    agree(lambda T, x: T.nn.functional.unfold(x, 1, 2, 1), x)
    agree(lambda T, x: x.unfold(2, 2), x)
    for order in (2, -2, "nuc"):
        want, got = (T.linalg.norm(T.arange(4.0).view(2, 2), order).item() for T in (torch, wick))
        assert got == pytest.approx(want)


@pytest.mark.parametrize("p", [0, 0.5, 1, 2, math.inf])
@pytest.mark.parametrize("mode", ["use_mm_for_euclid_dist", "donot_use_mm_for_euclid_dist"])
def test_cdist_in_pieces_and_at_no_distance(p, mode):
    torch.manual_seed(0)
    a, b = torch.randn(2, 50, 40).double(), torch.randn(150, 40).double()
    a[1, 7] = b[3] = 1
    seed, found = torch.randn(2, 50, 150).double(), []
    for T in (wick, torch):
        x1, x2 = (T.from_dlpack(x).requires_grad_() for x in (a, b))
        y = T.cdist(x1, x2, p, mode)
        y.backward(T.from_dlpack(seed))
        found.append([torch.from_dlpack(x) for x in (y.detach(), x1.grad, x2.grad)])
    torch.testing.assert_close(*found, rtol=1e-9, atol=1e-9)


def test_instance_norm_moves_or_uses_the_running_statistics():
    for uses_own in (True, False):
        found = []
        for T in (wick, torch):
            x, mean, var = (s.make(T) for s in (doubles(3, 2, 5), doubles(2), doubles(2, seed=1)))
            y = T.nn.functional.instance_norm(x, mean, var.abs_(), use_input_stats=uses_own)
            found.append([torch.from_dlpack(t) for t in (y, mean, var)])
        torch.testing.assert_close(*found, rtol=1e-12, atol=1e-12)


def test_losses_at_their_edges():
    found = []
    for T in (wick, torch):
        F = T.nn.functional
        x, y = T.tensor([0.0, 1, 0, 1], requires_grad=True), T.tensor([0.0, 1, 1, 0])
        losses = F.binary_cross_entropy(x, y, reduction="none") + F.prelu(x, y[2] * 3)
        losses = losses + F.kl_div(x, y, reduction="none") + F.huber_loss(x, y, "none")
        losses.sum().backward()
        far = F.smooth_l1_loss(T.tensor([math.inf, 3e38, 0, 1]), y, reduction="none", beta=4)
        found.append(losses.tolist() + x.grad.tolist() + far.tolist())
    assert found[0] == pytest.approx(found[1], rel=1e-6)


def test_prelu_gets_no_gradient_from_the_side_not_taken():
    x = wick.tensor([[math.inf, -1, 2]], requires_grad=True)
    weight = wick.tensor([0.25, 0.5, math.inf], requires_grad=True)
    wick.prelu(x, weight).sum().backward()
    assert (x.grad.tolist(), weight.grad.tolist()) == ([[1, 0.5, 1]], [0, -1, 0])


def test_a_beta_too_small_for_float32_gives_the_l1_loss():
    loss = wick.nn.functional.smooth_l1_loss(wick.ones(1), wick.zeros(1), beta=1e-46)
    assert loss.item() == 1


def test_histc_on_edges_and_over_any_range():
    values = torch.arange(-110, 111) / 10
    for bins, least, greatest in [(100, 0, 0), (70, -3.3, 3.7), (30, 0.1, 9.1)]:
        got = wick.from_dlpack(values).histc(bins, least, greatest)
        assert got.tolist() == values.histc(bins, least, greatest).tolist()
    assert wick.tensor([-3e38, -1e38, 2e38, 3e38]).histc(4).tolist() == [1, 1, 0, 2]
    assert wick.full((3,), 1e10).histc(4).tolist() == [0, 0, 3, 0]
    assert wick.tensor([math.nan, math.inf, 1]).histc(2, 0, 1).tolist() == [0, 1]


# fmt: off
MISTAKES = [
    lambda T, F, x: F.binary_cross_entropy(x * 2, x),
    lambda T, F, x: F.binary_cross_entropy(x, -x),
    lambda T, F, x: F.binary_cross_entropy(x * math.nan, x),
    lambda T, F, x: F.binary_cross_entropy(x, x[0]),
    lambda T, F, x: F.binary_cross_entropy(x, x.double()),
    lambda T, F, x: F.kl_div(x, x, reduction="all"),
    lambda T, F, x: F.smooth_l1_loss(x, x, beta=-1),
    lambda T, F, x: F.huber_loss(x, x, weight=x[0]),
    lambda T, F, x: F.glu(x),
    lambda T, F, x: F.prelu(x, x[0, :2]),
    lambda T, F, x: F.instance_norm(x[..., None]),
    lambda T, F, x: T.cdist(x, x[:, :2]),
    lambda T, F, x: T.cdist(x, x, -1),
    lambda T, F, x: T.cdist(x, x, compute_mode="fast"),
    lambda T, F, x: T.cdist(x.expand(2, 2, 3), x.expand(3, 2, 3)),
    lambda T, F, x: T.cross(x[:, :2], x[:, :2]),
    lambda T, F, x: T.cross(x, x.double()),
    lambda T, F, x: T.dist(x.long(), x.long()),
    lambda T, F, x: T.linalg.norm(x, 3),
    lambda T, F, x: T.linalg.norm(x[None], 1),
    lambda T, F, x: T.linalg.norm(x[0], "fro"),
    lambda T, F, x: T.linalg.norm(x, 1, (0, -2)),
    lambda T, F, x: T.cov(x, aweights=x[0] * 0),
    lambda T, F, x: T.histc(x, 0),
    lambda T, F, x: T.histc(x, 2, 1, 0),
    lambda T, F, x: T.histc(x * math.inf),
    lambda T, F, x: T.tensor_split(x, x[0]),
    lambda T, F, x: T.column_stack([]),
]
# fmt: on


@pytest.mark.parametrize("call", MISTAKES)
def test_mistakes_raise_as_in_pytorch(call):
    with pytest.raises((RuntimeError, ValueError, IndexError)):
        call(torch, torch.nn.functional, torch.ones(2, 3))
    agree(lambda T: call(T, T.nn.functional, T.ones(2, 3)))


@pytest.mark.parametrize("length", [1, 2, 3, 64, 1001])
def test_logcumsumexp_over_a_wide_range(length):
    x = torch.linspace(-3000, 3000, length) + torch.arange(length) % 7 * 50
    x[: length // 3] = -torch.inf
    ours = wick.from_dlpack(x).requires_grad_()
    sums = ours.logcumsumexp(0)
    torch.testing.assert_close(torch.from_dlpack(sums.detach()), x.logcumsumexp(0))
    sums[-1].backward()
    torch.testing.assert_close(torch.from_dlpack(ours.grad), x.softmax(0))


def test_ldexp_needs_no_power_in_range():
    x = wick.tensor([2.0**-149, 2.0**127, 3, 0, 1])
    scaled = x.ldexp(wick.tensor([276, -276, -150, 10**15, 10**15]))
    assert scaled.tolist() == [2.0**127, 2.0**-149, 2.0**-148, 0, wick.inf]


def test_combinations_take_memory_for_their_result_alone():
    assert wick.combinations(wick.arange(40), 39).shape == (40, 39)
    with pytest.raises(RuntimeError, match="overflows"):
        wick.combinations(wick.arange(400), 200)


def test_dropout_of_channels_and_alpha_dropout_keep_their_statistics():
    functional, generator = wick.nn.functional, wick.Generator().manual_seed(0)
    kept = functional.dropout2d(wick.ones(100, 100, 2, 3), 0.2, generator=generator).flatten(2)
    assert wick.equal(kept.amin(2), kept.amax(2)) and kept.unique().tolist() == [0, 1.25]
    assert kept.mean().item() == pytest.approx(1, abs=0.02)
    x = wick.randn(100000, generator=generator)
    y = functional.alpha_dropout(x, 0.3, True, generator=generator)
    assert [y.mean().item(), y.std().item()] == pytest.approx([0, 1], abs=0.02)
    assert (y == y.mode().values).float().mean().item() == pytest.approx(0.3, abs=0.01)
    slopes = -functional.rrelu(-wick.ones(10000), 0.1, 0.3, True, generator=generator)
    assert [s.item() for s in slopes.aminmax()] == pytest.approx([0.1, 0.3], abs=1e-3)
