"""The derivative of every operator: against differences, and in the tails against exact values."""

import math
import re
import subprocess
import sys

import mpmath
import pytest
import torch
import wick
from gradient_samples import FACTORISATIONS, OPS, POINTWISE, ROOT, SAMPLES, UNSAMPLED, Inputs
from layer_samples import REAL_LAYERS
from table import TableError, read_table
from wick.autograd import gradcheck, gradgradcheck
from wick.nn import functional as F

REAL_ONLY = """
    relu hardtanh relu6 leaky_relu elu hardsigmoid hardswish gelu mish softplus logsigmoid prelu glu
    sign deg2rad rad2deg floor_divide fmod remainder ceil floor trunc round frac frexp nextafter
    erf erfc erfinv lgamma digamma atan2 hypot xlogy logit copysign heaviside div+
    maximum minimum fmax fmin clamp clamp_min clamp_max make_complex polar view_as_complex
    min min_of_two min_dim amin max max_of_two max_dim amax aminmax cummin cummax scatter_reduce+
    sort msort topk kthvalue median median_dim nanmedian nanmedian_dim mode quantile nanquantile
    softmax log_softmax softmax_functional log_softmax_functional scaled_dot_product_attention
    layer_norm batch_norm group_norm instance_norm dropout interpolate cdist cosine_similarity
    max_pool1d max_pool2d avg_pool1d avg_pool2d adaptive_avg_pool1d adaptive_avg_pool2d
    max_pool3d avg_pool3d adaptive_avg_pool3d
    nll_loss cross_entropy mse_loss binary_cross_entropy binary_cross_entropy_with_logits kl_div
    smooth_l1_loss huber_loss selu celu threshold
    rfft rfft2 rfftn ihfft ihfft2 ihfftn i0 i0e i1 i1e bessel_j0 bessel_j1 bessel_y0 bessel_y1
    modified_bessel_k0 modified_bessel_k1 entr xlog1py erfcx ndtr log_ndtr ndtri igamma igammac zeta
    polygamma polygamma_of mvlgamma
"""


def is_real_only(key):
    stem = re.sub(r"(_by_flags?|_in_either_form|_|\+)$", "", key)
    return key in REAL_LAYERS or not {key, stem}.isdisjoint(REAL_ONLY.split())


def prepared(key):
    """The sample as a function, with its inputs: real, and complex if the operator takes those."""
    for dtype in (wick.float64, wick.complex128)[: 1 if is_real_only(key) else 2]:
        x = Inputs(dtype)
        x.run(SAMPLES[key])
        yield (lambda *inputs, x=x: x.run(SAMPLES[key], *inputs)), list(x.tensors)


@pytest.mark.parametrize("key", list(filter(is_real_only, SAMPLES)))
def test_what_has_no_complex_sample_refuses_that_dtype(key):
    with pytest.raises(RuntimeError, match="complex128"):
        Inputs(wick.complex128).run(SAMPLES[key])


def test_every_operator_with_a_derivative_has_a_sample():
    assert {op.key for op in OPS} - UNSAMPLED == {key.rstrip("+") for key in SAMPLES}


@pytest.mark.parametrize(
    "grad, message",
    [
        ("", "grad must hold formulas"),
        ('grad.self = "grad"', r"neither a formula nor \"none\" for \['other'\]"),
        ('grad = {self = "grad", other = "none", third = "grad"}', "no tensor"),
    ],
)
def test_a_row_must_state_its_derivative(tmp_path, grad, message):
    (tmp_path / "keywords.txt").write_text("")
    row = f'family = ""\n[twice]\ndoc = ""\nargs = "Tensor self, Tensor other"\n{grad}'
    (tmp_path / "new.toml").write_text(row)
    with pytest.raises(TableError, match=message):
        read_table(tmp_path)


@pytest.mark.parametrize("key", SAMPLES)
def test_first_and_second_derivatives(key):
    for function, inputs in prepared(key):
        assert all(result.requires_grad for result in function(*inputs))
        gradcheck(function, inputs, rtol=1e-5, atol=1e-6, fast_mode=key not in POINTWISE)
        gradgradcheck(function, inputs, rtol=1e-4, fast_mode=True)


@pytest.mark.slow
@pytest.mark.parametrize("key", SAMPLES)
def test_whole_jacobians(key):
    for function, inputs in prepared(key):
        gradcheck(function, inputs)
        gradgradcheck(function, inputs)


NEED_WIDER_INPUTS = {"make_complex", "polar", "view_as_complex", "float_power_", *FACTORISATIONS}


@pytest.mark.parametrize("key", [key for key in SAMPLES if key not in NEED_WIDER_INPUTS])
def test_16_bit_gradients_follow_float32(key):
    def gradients(x):
        results = x.run(SAMPLES[key], *x.tensors)
        seeds = [wick.linspace(0.5, 1, y.numel()).half().view(y.shape).to(y.dtype) for y in results]
        return wick.autograd.grad(results, x.tensors, seeds, materialize_grads=True)

    narrow, wide = Inputs(wick.float16), Inputs(wick.float32)
    narrow.run(SAMPLES[key])
    wide.tensors = [x.detach().float().requires_grad_() for x in narrow.tensors]
    for got, want in zip(gradients(narrow), gradients(wide)):
        assert got.dtype is wick.float16
        scale = want.abs().max().item() if want.numel() else 0
        wick.testing.assert_close(got.float(), want, rtol=0, atol=0.01 * scale + 1e-3)


@pytest.mark.slow
def test_conformance_with_pytorch():
    command = [sys.executable, ROOT / "tests" / "conformance" / "conformance.py", "--grad"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


# fmt: off
KINKS = [
    lambda T, F, x, y: T.maximum(x, y) + 2 * T.minimum(x, y) + 3 * T.fmax(x, y) + 5 * T.fmin(x, y),
    lambda T, F, x, y: x.clamp(min=y) + 2 * x.clamp(max=y) + 3 * x.clamp(y, y.flip(0)),
    lambda T, F, x, y: x.clamp(0, 1) + y.clamp(min=0) + 2 * y.clamp_max(1) + 3 * x.clamp_min(1),
    lambda T, F, x, y: x.amax() + y.min() + x.median() + y.norm(float("inf")) + x.max(0).values,
    lambda T, F, x, y: x.abs() + y.relu() + F.hardtanh(x) + F.leaky_relu(y) + F.elu(x) + F.relu6(y),
    lambda T, F, x, y: F.hardswish(x * 3) + F.hardsigmoid(y * 3) + x.norm(1) + y.norm(0.5),
    lambda T, F, x, y: T.atan2(x, y) + x.copysign(y) + x.abs() ** y.abs(),
    lambda T, F, x, y: F.max_pool1d(x[None], 3) + x.prod() + y.cumprod(0).sum(),
    lambda T, F, x, y: F.embedding(y.long() + 1, x.view(3, 2), 1, scale_grad_by_freq=True) * y[0],
]
# fmt: on


@pytest.mark.parametrize("function", KINKS)
def test_kinks_and_ties_go_as_in_pytorch(function):
    found = []
    for T in (wick, torch):
        x = T.tensor([0.0, 1, 1, -1, 0, 1], requires_grad=True)
        y = T.tensor([1.0, 1, 0, -1, 0, -1], requires_grad=True)
        function(T, T.nn.functional, x, y).sum().backward()
        found.append(x.grad.tolist() + y.grad.tolist())
    assert found[0] == pytest.approx(found[1], rel=1e-6)


@pytest.mark.parametrize("key", [op.key for op in OPS if op.row.piecewise_linear])
def test_a_piecewise_linear_operator_has_a_second_derivative(key):
    function, inputs = next(prepared(key))
    slopes = wick.autograd.grad([y.sum() for y in function(*inputs)], inputs, create_graph=True)
    for x, slope in zip(inputs, slopes):
        (curvature,) = wick.autograd.grad(slope.sum(), x, retain_graph=True)
        assert curvature.shape == x.shape and not curvature.any()


@pytest.mark.parametrize(
    "layer", [F.leaky_relu, F.relu6, F.hardtanh, lambda x: F.max_pool1d(x, 2).relu_()]
)
def test_a_gradient_penalty_reaches_every_parameter(layer):
    x = wick.tensor([[0.25, 0.5]], requires_grad=True)
    bias = wick.zeros(2, requires_grad=True)
    (slope,) = wick.autograd.grad(layer(x + bias).sum(), x, create_graph=True)
    slope.square().sum().backward()
    assert bias.grad.tolist() == [0, 0]


def sigmoid(x):
    return 1 / (1 + mpmath.exp(-x))


def gelu_by_tanh(x):
    return x * sigmoid(2 * mpmath.sqrt(2 / mpmath.pi) * (x + mpmath.mpf("0.044715") * x**3))


TAILS = [
    (wick.sigmoid, sigmoid, [-80, -20, 20, 80]),
    (wick.tanh, mpmath.tanh, [-40, 9, 20]),
    (wick.tan, mpmath.tan, [1.5707, 1e-20]),
    (wick.asin, mpmath.asin, [1 - 2**-20, -1 + 2**-23]),
    (wick.atanh, mpmath.atanh, [1 - 2**-20]),
    (wick.acosh, mpmath.acosh, [1 + 2**-20, 1e30]),
    (wick.asinh, mpmath.asinh, [-1e30, 1e25]),
    (wick.rsqrt, lambda x: 1 / mpmath.sqrt(x), [1e-20, 1e20]),
    (wick.sinc, mpmath.sincpi, [1e-20, 1e-4, 0.3, 0.33, 1000.25]),
    (wick.digamma, mpmath.digamma, [1e-10, -3 + 2**-12, -100.5, 0.5, 1e20]),
    (F.silu, lambda x: x * sigmoid(x), [-80, -20, 30]),
    (F.mish, lambda x: x * mpmath.tanh(mpmath.log1p(mpmath.exp(x))), [-60, 30]),
    (F.gelu, lambda x: x * mpmath.ncdf(x), [-12, -6, 6]),
    (lambda x: F.gelu(x, approximate="tanh"), gelu_by_tanh, [-3, 6]),
    (F.elu, mpmath.expm1, [-80]),
    (F.logsigmoid, lambda x: -mpmath.log1p(mpmath.exp(-x)), [-200, 80]),
    (lambda x: 1e-30 / x, lambda x: mpmath.mpf(1e-30) / x, [1e-25]),
    (lambda x: wick.hypot(x, x), lambda x: mpmath.sqrt(2) * x, [1e-30, 1e30]),
]


@pytest.mark.parametrize("dtype", [wick.float32, wick.float64])
@pytest.mark.parametrize("function, exact, points", TAILS)
def test_slopes_in_the_tails_and_beside_singular_points(function, exact, points, dtype):
    x = wick.tensor(points, dtype=dtype, requires_grad=True)
    function(x).sum().backward()
    with mpmath.workdps(150):
        for point, got in zip(x.tolist(), x.grad.tolist()):
            want = mpmath.diff(exact, point, h=abs(point) * mpmath.mpf(10) ** -40)
            assert abs(got - want) <= 16 * wick.finfo(dtype).eps * abs(want), point


@pytest.mark.parametrize("function", [F.gelu, F.silu, F.mish, F.softplus, F.elu, F.hardswish])
def test_activations_are_flat_at_the_infinities(function):
    x = wick.tensor([-math.inf, math.inf], requires_grad=True)
    function(x).backward(wick.ones(2))
    assert x.grad.tolist() == [0, 1]


def test_logsumexp_of_large_numbers_shares_the_whole_gradient():
    x = wick.tensor([1e7, 1e7, -math.inf], requires_grad=True)
    x.logsumexp(0).backward()
    assert x.grad.tolist() == [0.5, 0.5, 0]


def test_a_conversion_gives_its_gradient_the_dtype_back():
    for name in ("half", "bfloat16", "float", "double", "cfloat", "cdouble"):
        x = wick.tensor([1.5, -2], dtype=wick.bfloat16, requires_grad=True)
        y = getattr(x, name)()
        y.backward(y.detach() * (1 + 1j if y.is_complex() else 1))
        assert x.grad.dtype is wick.bfloat16 and x.grad.tolist() == [1.5, -2]


def test_unique_refuses_rather_than_drop_a_gradient():
    with pytest.raises(NotImplementedError, match="unique has no derivative"):
        wick.ones(3, requires_grad=True).unique().sum().backward()


def beside_torch(function, *shapes, channels_last=False):
    found = []
    for T in (wick, torch):
        torch.manual_seed(0)
        inputs = [torch.randn(shape, dtype=torch.float64) for shape in shapes]
        if channels_last:
            inputs[0] = inputs[0].contiguous(memory_format=torch.channels_last)
        inputs = [T.from_dlpack(x).requires_grad_() for x in inputs]
        y = function(T.nn.functional, *inputs)
        y.backward(T.from_dlpack(torch.randn(tuple(y.shape), dtype=torch.float64)))
        assert T is torch or all(x.grad.stride() == x.stride() for x in inputs)
        found.append([torch.from_dlpack(x.grad) for x in inputs])
    torch.testing.assert_close(*found, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize(
    "image, weight, options",
    [
        ((9, 32, 12, 11), (16, 32, 3, 3), (1, 1)),  # several samples to a product
        ((2, 24, 70, 40), (8, 12, 5, 3), (1, (0, 3), 1, 2)),  # some rows of one
        ((2, 3, 33, 31), (5, 3, 7, 7), (2, 3)),
        ((2, 6, 20, 21), (6, 1, 3, 4), ((4, 6), 5, (2, 4), 6)),
        ((2, 4, 9, 9), (3, 4, 2, 2), (5,)),  # positions that no window reads
    ],
)
def test_convolutions_in_pieces(image, weight, options, channels_last):
    def convolve(F, x, w, b):
        return F.max_pool2d(F.conv2d(x, w, b, *options), 2, 1)

    beside_torch(convolve, image, weight, weight[:1], channels_last=channels_last)


@pytest.mark.parametrize("channels_last", [False, True])
def test_norms_of_many_lines(channels_last):
    def norms(F, x, w, b, line_w, line_b):
        x = F.group_norm(F.batch_norm(x, None, None, w, b, True).sin(), 3, w, b)
        return F.rms_norm(F.layer_norm(x, (37,), line_w, line_b), (37,), line_w)

    beside_torch(norms, (5, 6, 43, 37), (6,), (6,), (37,), (37,), channels_last=channels_last)


@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize("queries, keys, heads", [(700, 800, 8), (333, 150, 2), (1, 70, 4)])
def test_attention_in_pieces(is_causal, queries, keys, heads):
    def attend(F, q, k, v, bias):
        mask = None if is_causal else bias
        y = F.scaled_dot_product_attention(q, k, v, mask, is_causal=is_causal, enable_gqa=True)
        plain = F.scaled_dot_product_attention(q, k, v, is_causal=is_causal, enable_gqa=True)
        return y + plain * bias[0, 0]

    beside_torch(attend, (1, heads, queries, 5), (1, 2, keys, 5), (1, 2, keys, 3), (queries, keys))


@pytest.mark.parametrize(
    "query, key, value",
    [
        ((2, 12, 3), (2, 4, 900), (2, 6, 900)),  # keys and values are shared in two ways
        ((2, 12, 70), (1, 12, 900), (2, 3, 900)),
        ((1, 6, 200), (3, 1, 3000), (1, 2, 3000)),
        ((5, 4, 1), (5, 2, 70000), (5, 2, 70000)),
    ],
)
def test_attention_with_shared_heads(query, key, value):
    def attend(F, q, k, v):
        if F is torch.nn.functional:
            k, v = (x.repeat_interleave(query[1] // x.shape[1], 1) for x in (k, v))
            return (q @ k.mT / 2).softmax(-1) @ v
        return F.scaled_dot_product_attention(q, k, v, enable_gqa=True)

    beside_torch(attend, (*query, 4), (*key, 4), (*value, 3))


ATTENTION_MEMORY = """
import wick
def peak():
    return int(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]) * 1024
n = 10000
q, k, v = (wick.randn(n, 4, requires_grad=True) for _ in range(3))
mask = wick.ones(n, n, dtype=wick.bool)
before = peak()
wick.nn.functional.scaled_dot_product_attention(q, k, v, mask).sum().backward()
print((peak() - before) / (4 * n * n))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_attention_holds_neither_all_scores_nor_a_converted_mask():
    share = subprocess.check_output([sys.executable, "-c", ATTENTION_MEMORY], text=True)
    assert float(share) < 0.3


def test_a_bool_mask_is_the_same_in_slices():
    wick.manual_seed(0)
    q, k, v = wick.randn(2, 401, 4), wick.randn(2, 3000, 4), wick.randn(2, 3000, 3)
    mask = wick.rand(2, 401, 3000) < 0.5
    whole = F.scaled_dot_product_attention(q, k, v, wick.where(mask, 0.0, -math.inf))
    wick.testing.assert_close(F.scaled_dot_product_attention(q, k, v, mask), whole)


def test_an_infinite_input_makes_the_running_mean_infinite():
    x = wick.tensor([[1, math.inf, math.inf], [3, 1, -math.inf]])
    mean, variance = wick.zeros(3), wick.ones(3)
    F.batch_norm(x, mean, variance, training=True, momentum=0.5)
    wick.testing.assert_close(mean, wick.tensor([1, math.inf, math.nan]), equal_nan=True)


@pytest.mark.parametrize("norm", [F.layer_norm, F.rms_norm])
@pytest.mark.parametrize("length", [5, 64, 4500])
def test_the_kernel_for_a_norm_agrees_with_the_composite_at_any_scale(norm, length):
    wick.manual_seed(0)
    x, seed = wick.randn(2, 40, length)
    x[0], x[1], x[2], x[3] = x[0] * 1e30, x[1] * 1e-30, x[2] + 100, 1e30
    inputs = x.clone().requires_grad_(), wick.randn(length, requires_grad=True)
    y = norm(inputs[0], (length,), inputs[1], eps=1e-5)
    composed = wick.autograd.grad(y, inputs, seed, create_graph=True)
    for got, want in zip(wick.autograd.grad(y, inputs, seed), composed):
        assert ((got - want).abs() <= 1e-4 * want.abs().amax(-1, keepdim=True)).all()
