"""Activations, norms, embedding, dropout, padding and losses, beside PyTorch."""

import itertools
import math
import warnings

import pytest
import torch
import wick
import wick.nn.functional as F
from beside_torch import FLOATS, agree, samples, shapes, telling_strides
from hypothesis import given
from hypothesis import strategies as st

INF = math.inf
WITH_FLAG = [
    "relu",
    "relu6",
    "hardtanh",
    "leaky_relu",
    "elu",
    "hardsigmoid",
    "hardswish",
    "silu",
    "mish",
]


def normal(*shape, dtype=torch.float64, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(dtype)


def ours(value):
    return wick.from_dlpack(value.clone()) if isinstance(value, torch.Tensor) else value


def widened(value):
    is_float = isinstance(value, torch.Tensor) and value.is_floating_point()
    return value.to(torch.float64, copy=True) if is_float else value


def check(name, *args, strides=False, **keywords):
    """The result is PyTorch's in float64, to a few roundings of the input's dtype."""
    got = getattr(F, name)(*map(ours, args), **{key: ours(x) for key, x in keywords.items()})
    function = getattr(torch.nn.functional, name)
    want = function(*map(widened, args), **{key: widened(x) for key, x in keywords.items()})
    dtype = args[0].dtype
    tolerance = torch.finfo(dtype).eps * (1 if dtype.itemsize == 2 else 16)
    torch.testing.assert_close(
        torch.from_dlpack(got), want.to(dtype), rtol=tolerance, atol=tolerance, equal_nan=True
    )
    assert not strides or telling_strides(got) == telling_strides(want)


@pytest.fixture(params=FLOATS)
def dtype(request):
    return getattr(torch, request.param)


@pytest.mark.parametrize("name", [*WITH_FLAG, "gelu", "softplus", "logsigmoid", "sigmoid", "tanh"])
def test_activations(name, dtype):
    check(
        name, (normal(67, 301) * 6).to(dtype).T, strides=name != "logsigmoid"
    )  # PyTorch's is row-major


def test_activations_with_parameters(dtype):
    x = (normal(999) * 4).to(dtype)
    check("gelu", x, approximate="tanh")
    check("softplus", x, -2, 3)
    check("leaky_relu", x, -3.5)
    check("elu", x, 0.25)
    check("hardtanh", x, -0.5, 2)


@pytest.mark.parametrize("name", WITH_FLAG)
def test_the_inplace_flag(name):
    x = ours(normal(99))
    want = getattr(F, name)(x)
    assert not want.equal(x) and getattr(F, name)(x, inplace=True) is x and want.equal(x)


@pytest.mark.parametrize("name", FLOATS)
def test_gates_have_their_limits_at_infinity(name):
    x = wick.tensor([-INF, INF, math.nan], dtype=getattr(wick, name))
    for y in (
        F.gelu(x, approximate="tanh"),
        *(f(x) for f in (F.gelu, F.silu, F.mish, F.hardswish)),
    ):
        assert y[:2].tolist() == [0, INF] and y[2].isnan()


@given(samples(["float32", "float64"]), st.integers(-5, 4))
def test_softmax_of_any_layout(x, dim):
    agree(lambda T, x: T.softmax(x, dim), x, ulps=32)
    agree(lambda T, x: x.log_softmax(dim) - 1, x, ulps=32)


@pytest.mark.parametrize("shape", [(1, 300_001), (3, 40_000), (70_001, 3), (300, 1100), (4000, 9)])
def test_large_softmax_and_norms(shape, dtype):
    x = normal(*shape, dtype=dtype)
    for dim in (0, 1):
        check("log_softmax", x, dim)
        got, want = torch.from_dlpack(ours(x).softmax(dim)), x.double().softmax(dim)
        limits = torch.finfo(dtype)
        slack = 1 if dtype.itemsize == 2 else 500 if dtype is torch.float64 else 8
        torch.testing.assert_close(got.double(), want, rtol=slack * limits.eps, atol=limits.tiny)
    check("layer_norm", x, shape[1:], x[0] / 4, x[-1])
    check("rms_norm", x, shape, eps=0.5)


def test_softmax_reaches_the_subnormals():
    x = torch.tensor([0, -80, -90, -100, -103, -104.5, -109, -110, -111, -3e38, -INF])
    want = x.double().softmax(0).float()
    torch.testing.assert_close(torch.from_dlpack(ours(x).softmax(0)), want, rtol=1e-6, atol=2e-45)


def test_softmax_without_a_dim_warns():
    with pytest.warns(UserWarning, match="dim=1"):
        assert F.softmax(wick.ones(3, 2)).tolist() == [[0.5, 0.5]] * 3


@pytest.mark.parametrize(
    ("dtype", "size", "eps"),
    [(torch.float32, 1e-30, 1e-5), (torch.float32, 1e-36, 1e-30), (torch.float64, 1e-300, 1e-260)],
)
def test_a_tiny_line_is_divided_by_the_root_of_eps(dtype, size, eps):
    x = (normal(3, 50) + 3) * size
    want = (x - x.mean(1, keepdim=True)) / math.sqrt(eps)
    got = torch.from_dlpack(F.layer_norm(ours(x.to(dtype)), [50], eps=eps)).double()
    torch.testing.assert_close(got, want, rtol=0, atol=1e-6 * size / math.sqrt(eps))


def test_a_line_that_is_not_finite_spoils_no_other():
    x = normal(6, 40, dtype=torch.float32)
    x[0, 3], x[2, 39], x[4, 17] = INF, math.nan, -INF
    check("layer_norm", x, [40])
    check("rms_norm", x, [40], eps=1e-6)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("shape", [(3, 6, 1, 2), (2, 12, 7, 7), (2, 30, 50, 45)])
def test_norms_by_channel(shape, layout, dtype):
    x = (normal(*shape) + normal(shape[1], 1, 1)).to(dtype, memory_format=layout)
    weight, bias, mean, variance = normal(4, shape[1], dtype=dtype, seed=1)
    check("batch_norm", x, mean, variance.abs() + 1, weight, bias, strides=True)
    check("batch_norm", x, None, None, None, bias, True, strides=True)
    for groups in (1, 3):
        check("group_norm", x, groups, weight, bias, strides=True)
    check("group_norm", x[:, :, ::2], 2)


@pytest.mark.parametrize("shape", [(5, 3), (2, 3, 40), (4, 3, 9, 9)])
def test_running_statistics_follow_the_batches(shape):
    theirs = torch.tensor([[0.5, 1], [-1, 2], [3, 0.25]], dtype=torch.float64)
    mine = ours(theirs)
    for seed, momentum in enumerate([0.1, 0.5, 0, 1, 0.3]):
        x = normal(*shape, seed=seed) * 3 + seed
        torch.nn.functional.batch_norm(x, *theirs.T, training=True, momentum=momentum)
        F.batch_norm(ours(x), mine[:, 0], mine[:, 1], training=True, momentum=momentum)
        F.batch_norm(ours(x), mine[:, 0], mine[:, 1], momentum=momentum)  # only reads them
        torch.testing.assert_close(torch.from_dlpack(mine), theirs, rtol=1e-13, atol=1e-14)


def test_a_refused_batch_norm_leaves_the_running_statistics():
    x, mean, variance = wick.rand(4, 3), wick.zeros(3), wick.ones(3)
    for arguments, keywords, words in [
        ((x, mean, variance, wick.ones(2)), {}, "each of 3 channels"),
        ((x, mean, variance, None, wick.ones(3).double()), {}, "float64"),
        ((x, mean, wick.ones(1).expand(3)), {}, "memory|overlap|address"),
        ((x, mean, None), {}, "both"),
        ((x[:1], mean, variance), {}, "more than one value"),
        ((x, mean, variance), {"eps": 0}, "eps"),
    ]:
        with pytest.raises((RuntimeError, ValueError), match=words):
            F.batch_norm(*arguments, training=True, **keywords)
        assert mean.tolist() == [0] * 3 and variance.tolist() == [1] * 3


@pytest.mark.parametrize("name", FLOATS)
@pytest.mark.parametrize("p", [0.001, 0.1, 0.5, 0.9])
def test_dropout_drops_at_its_rate_and_keeps_the_mean(p, name):
    wick.manual_seed(0)
    x = wick.full((400, 1000), 3, dtype=getattr(wick, name))
    first, second = F.dropout(x, p), F.dropout(x, p)
    assert first.unique().tolist() == pytest.approx([0, 3 / (1 - p)], rel=wick.finfo(x.dtype).eps)
    dropped = first == 0
    neighbours = dropped[:, ::2] & dropped[:, 1::2]
    for events, rate in [(dropped, p), (dropped & (second == 0), p * p), (neighbours, p * p)]:
        expected = events.numel() * rate
        assert abs(events.sum().item() - expected) < 5 * math.sqrt(expected * (1 - rate)) + 1


def test_dropout_at_its_edges():
    x = wick.rand(50, 30).T
    assert F.dropout(x, 0) is x and F.dropout(x, 0.5, training=False) is x
    assert not F.dropout(x, 1).any()
    want = F.dropout(x, generator=wick.Generator().manual_seed(3))
    assert want.stride() == x.stride()
    assert F.dropout(x, inplace=True, generator=wick.Generator().manual_seed(3)) is x
    assert x.equal(want)


@given(samples(), st.data())
def test_constant_padding(x, data):
    pairs = data.draw(st.integers(0, len(x.shape)))
    pad = data.draw(st.lists(st.integers(-2, 3), min_size=2 * pairs, max_size=2 * pairs))
    agree(lambda T, x: T.nn.functional.pad(x, pad, value=1), x, strides=False)


@pytest.mark.parametrize("mode", ["reflect", "replicate", "circular"])
def test_padding_from_the_tensor_itself(mode):
    x = normal(2, 2, 4, 5)
    for pad in itertools.product([-2, 0, 1, 3], [-1, 0, 2], [-1, 3], [0, 1]):
        check("pad", x, pad, mode, strides=True)
    check("pad", x.to(memory_format=torch.channels_last), (1, 2, 3, 1), mode, strides=True)
    check("pad", x[None], (4, 4, 0, 3, 1, 1), mode)


@given(samples(shape=(64, 3)), shapes())
def test_embedding(weight, shape):
    indices = torch.arange(math.prod(shape)).reshape(shape) * 7 % 64
    agree(lambda T, w: T.nn.functional.embedding(T.from_dlpack(indices), w), weight)


def test_embedding_renormalises_the_rows_that_it_uses():
    theirs, indices = normal(9, 4), torch.tensor([[1, 7, 1], [0, 3, 7]], dtype=torch.int32)
    mine = ours(theirs)
    want = torch.nn.functional.embedding(indices, theirs, max_norm=3, norm_type=1)
    got = F.embedding(ours(indices), mine, max_norm=3, norm_type=1)
    torch.testing.assert_close([*map(torch.from_dlpack, (got, mine))], [want, theirs])


@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
def test_losses(reduction, dtype):
    x, chances = (normal(9, 5, 7) * 3).to(dtype), normal(9, 5, 7, seed=1).softmax(1).to(dtype)
    classes, weight = chances.argmax(1), normal(5).abs().to(dtype)
    for w, smoothing in itertools.product([None, weight], [0.0, 0.25]):
        options = {"weight": w, "reduction": reduction}
        check("nll_loss", x.abs(), classes, ignore_index=2, **options)
        check("cross_entropy", x, classes, ignore_index=2, label_smoothing=smoothing, **options)
        check("cross_entropy", x, chances, label_smoothing=smoothing, **options)
        check("cross_entropy", x[0, :, 0], classes[0, 0], label_smoothing=smoothing, **options)
    for w in (None, chances):
        check("mse_loss", x, chances, reduction=reduction, weight=w)
        check("l1_loss", x, chances, reduction=reduction, weight=w)
        check("binary_cross_entropy_with_logits", x, chances, w, reduction=reduction, pos_weight=w)
    check("normalize", x, 3, (0, 2))
    check("cosine_similarity", x, chances[0, :1])


def test_a_small_logistic_loss_keeps_its_digits():
    x, target = wick.tensor([-40, 40, INF, -INF]), wick.tensor([0.0, 1, 1, 0])
    got = F.binary_cross_entropy_with_logits(x, target, reduction="none").tolist()
    assert got == pytest.approx([math.exp(-40)] * 2 + [0, 0], rel=1e-6, abs=0)


def test_the_deprecated_flags_choose_the_reduction():
    x = wick.tensor([1.0, 3.0])
    with pytest.warns(UserWarning, match="deprecated"):
        got = [
            F.mse_loss(x, x * 0, *flags).tolist() for flags in [(True,), (False,), (None, False)]
        ]
    assert got == [5, 10, [1, 9]]


@pytest.mark.parametrize("bad", [-1, 3, 2**40, -(2**63)])
def test_an_index_out_of_range_is_named(bad):
    x, indices = wick.ones(3, 3), wick.tensor([0, bad, 2])
    for kind, call in [
        (IndexError, lambda: F.embedding(indices, x, max_norm=0.1)),
        (IndexError, lambda: F.nll_loss(x, indices)),
        (IndexError, lambda: F.cross_entropy(x, indices, x[0])),
        (RuntimeError, lambda: F.one_hot(indices, 3)),
    ]:
        with pytest.raises(kind, match=f" {bad} "):
            call()
    assert (x == 1).all()


@pytest.mark.parametrize(
    "call",
    [
        "F.gelu(x, approximate='erf')",
        "F.gelu(x.long())",
        "F.relu(x.bool())",
        "F.hardtanh(x, 2, 1)",
        "x.long().softmax(0)",
        "F.layer_norm(x, [2])",
        "F.layer_norm(x, [])",
        "F.layer_norm(x, [3], x)",
        "F.layer_norm(x, [3], x[0].double())",
        "F.group_norm(x, 2)",
        "F.group_norm(x[0], 1)",
        "F.batch_norm(x, None, None)",
        "F.dropout(x, 1.5)",
        "F.pad(x, [1])",
        "F.pad(x, [1] * 6)",
        "F.pad(x, [-2, -2])",
        "F.pad(x, [2**63 - 1] * 2)",
        "F.pad(x, [-(2**63)] * 2)",
        "F.pad(x, [3, 0], 'reflect')",
        "F.pad(x, [4, 0], 'circular')",
        "F.pad(x, [1, 1], 'mirror')",
        "F.pad(x, [1, 1], 'reflect', 2)",
        "F.one_hot(x)",
        "F.one_hot(x.long()[:0])",
        "F.embedding(x, x)",
        "F.embedding(x.long(), x[0])",
        "F.nll_loss(x, x[0].long())",
        "F.nll_loss(x, x[:, 0].long(), x)",
        "F.cross_entropy(x, x.long())",
        "F.cross_entropy(x, x, label_smoothing=2)",
        "F.mse_loss(x, x, reduction='max')",
        "F.binary_cross_entropy_with_logits(x, x[0])",
    ],
)
def test_mistakes_raise_what_pytorch_raises(call):
    kinds = []
    for module in (wick, torch):
        with pytest.raises(Exception) as caught, warnings.catch_warnings(action="ignore"):
            eval(call, {"F": module.nn.functional, "x": module.ones(2, 3)})
        kinds.append(caught.type)
    assert kinds[0] is kinds[1]


def test_empty_complex_lines_take_no_memory():
    empty = wick.empty(2**50, 0, dtype=wick.complex64)
    assert wick.rms_norm(empty, [0]).shape == empty.shape
