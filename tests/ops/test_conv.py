"""Convolution and pooling beside PyTorch. Small whole numbers make every method's sums exact."""

import itertools
import math

import pytest
import torch
import wick
import wick.nn.functional as F
from beside_torch import FLOATS, INTEGERS, agree, assert_equal, samples
from hypothesis import given
from hypothesis import strategies as st
from with_gradients import agree_with_gradients, normal

FORMATS = [torch.contiguous_format, torch.channels_last]


def whole(*shape, dtype=torch.float32, form=torch.contiguous_format):
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randint(-4, 5, shape, generator=generator).to(dtype).to(memory_format=form)


def ours(name, *arguments, **keywords):
    shared = [wick.from_dlpack(x) if torch.is_tensor(x) else x for x in arguments]
    return getattr(F, name)(*shared, **keywords)


def check(name, *arguments, ulps=0, **keywords):
    want = getattr(torch.nn.functional, name)(*arguments, **keywords)
    assert_equal(ours(name, *arguments, **keywords), want, ulps)


def exact_convolution(x, weight, bias=None, **keywords):
    wide = [t if t is None else t.double().contiguous() for t in (x, weight, bias)]
    return torch.nn.functional.conv2d(*wide, **keywords)


def pairs(least, most):
    return st.tuples(st.integers(least, most), st.integers(least, most))


@given(st.data(), st.sampled_from([1, 2]), st.booleans())
@pytest.mark.filterwarnings("ignore:Using padding")
def test_convolution_in_any_layout_and_dtype(data, dims, has_batch):
    dtype = [data.draw(st.sampled_from([*INTEGERS, "float32", "float64", "complex128"]))]
    groups, (inputs, outputs) = data.draw(st.integers(1, 3)), data.draw(pairs(1, 5))
    size, taps, stride, dilation = (data.draw(pairs(1, n))[:dims] for n in (19, 3, 3, 2))
    if dtype[0] in INTEGERS:
        dilation = 1  # PyTorch dilates only int64
    padding = data.draw(st.sampled_from(["valid", "same"]) | pairs(0, 3).map(lambda p: p[:dims]))
    x = data.draw(samples(dtype, (2,) * has_batch + (groups * inputs, *size)))
    weight = data.draw(samples(dtype, (groups * outputs, inputs, *taps)))
    bias = data.draw(st.none() | samples(dtype, (groups * outputs,)))

    def convolve(module, *tensors):
        return getattr(module, f"conv{dims}d")(*tensors, stride, padding, dilation, groups)

    agree(convolve, x, weight, bias, strides=False)


# batch, channels in and out, height, width, taps, stride, padding, groups
LAYERS = [
    (1, 3, 20, 37, 70, 7, 2, 3, 1),
    (3, 45, 270, 7, 7, 3, 2, 1, 1),  # several blocks of depth and of channels; panels span images
    (2, 200, 17, 9, 33, 1, 2, 0, 1),
    (1, 2, 9, 17, 40, 15, 1, 7, 1),  # more taps than a panel has rows
    (2, 12, 18, 11, 50, 3, 3, 4, 3),
    (2, 70, 70, 13, 35, 3, 1, 1, 70),
    (1, 5, 15, 40, 67, 5, 2, 2, 5),
    (1, 70, 83, 7, 7, 3, 1, 1, 1),  # Winograd's method from here on
    (2, 17, 16, 9, 37, 3, 1, 0, 1),
    (3, 65, 66, 19, 21, 3, 1, 2, 1),
]


@pytest.mark.parametrize("layer", LAYERS, ids=str)
@pytest.mark.parametrize("form", FORMATS, ids=str)
def test_convolution_rounds_once_across_every_block(layer, form):
    batch, inputs, outputs, height, width, taps, stride, padding, groups = layer
    x, weight = whole(batch, inputs, height, width), whole(outputs, inputs // groups, taps, taps)
    options = {"stride": stride, "padding": padding, "groups": groups}
    want = exact_convolution(x, weight, whole(outputs), **options)
    for dtype in (getattr(torch, name) for name in FLOATS):
        tensors = x.to(dtype, memory_format=form), weight.to(dtype), whole(outputs, dtype=dtype)
        assert_equal(ours("conv2d", *tensors, **options), want.to(dtype, memory_format=form))


@given(st.data(), st.sampled_from([torch.contiguous_format, torch.channels_last_3d]))
def test_three_spatial_axes(data, form):
    def triple(least, most):
        return data.draw(st.tuples(*[st.integers(least, most)] * 3))

    channels, outputs, groups = data.draw(st.sampled_from([(3, 7, 1), (18, 18, 18), (34, 4, 2)]))
    taps, stride, dilation = triple(1, 3), triple(1, 2), triple(1, 2)
    padding = tuple(data.draw(st.integers(0, n // 2)) for n in taps)
    x = whole(
        2, channels, 5, 6, data.draw(st.sampled_from([5, 37])), dtype=torch.float64, form=form
    )
    weight = whole(outputs, channels // groups, *taps, dtype=torch.float64)

    def layers(T, x, weight):
        F, inputs = T.nn.functional, (x.requires_grad_(), weight.requires_grad_())
        y = F.conv3d(x, weight, None, stride, padding, dilation, groups)
        back = F.conv_transpose3d(y, weight, None, stride, padding, 0, groups, dilation)
        maxima, indices = F.max_pool3d(x, taps, stride, padding, dilation, return_indices=True)
        sums = F.avg_pool3d(x, taps, stride, padding, divisor_override=2)
        results = [y, back, maxima, sums]
        return [*results, indices, *T.autograd.grad(sum(r.square().sum() for r in results), inputs)]

    got = layers(wick, wick.from_dlpack(x.clone()), wick.from_dlpack(weight.clone()))
    for mine, want in zip(got, layers(torch, x.contiguous(), weight)):
        assert torch.equal(torch.from_dlpack(mine.detach()), want)
    assert got[0].is_contiguous(memory_format=getattr(wick, str(form).removeprefix("torch.")))
    assert got[3].is_contiguous()
    assert wick.nn.functional.adaptive_avg_pool3d(wick.from_dlpack(x.detach()), 2).is_contiguous()


@pytest.mark.parametrize("name", ["conv2d", "conv_transpose2d"])
@pytest.mark.parametrize("dtype", [wick.float16, wick.bfloat16])
def test_16_bit_parameters_serve_a_float32_input(name, dtype):
    wick.manual_seed(0)
    x = wick.randn(2, 16, 6, 6, requires_grad=True)
    narrow = [wick.randn(s, dtype=dtype, requires_grad=True) for s in [(16, 16, 3, 3), (16,)]]
    widened = [p.detach().float().requires_grad_() for p in narrow]
    got, want = (getattr(F, name)(x, *parameters) for parameters in (narrow, widened))
    assert got.dtype is wick.float32 and wick.equal(got, want)
    grads = wick.autograd.grad(got.square().sum(), [x, *narrow])
    for mine, exact in zip(grads, wick.autograd.grad(want.square().sum(), [x, *widened])):
        assert wick.equal(mine, exact.to(mine.dtype))
    with pytest.raises(RuntimeError, match="but the weight is float32"):
        getattr(F, name)(x.to(dtype), *widened)


def test_a_cropped_transposed_convolution_starts_its_storage():
    y = wick.conv_transpose1d(wick.arange(9.0).view(1, 1, 9), wick.ones(1, 1, 2), padding=3)
    assert y.storage_offset() == 0
    assert y.as_strided((4,), (1,), 0).tolist() == [5, 7, 9, 11]


def test_a_channels_last_weight_decides_the_layout_too():
    check("conv2d", whole(2, 3, 5, 5), whole(4, 3, 2, 2, form=torch.channels_last))


@pytest.mark.parametrize("special", [math.inf, -math.inf, math.nan, 3e38])
@pytest.mark.parametrize("is_in_weight", [False, True])
def test_convolution_keeps_infinities_and_nans_in_their_places(special, is_in_weight):
    x, weight = whole(1, 16, 9, 10).sign() / 2, whole(16, 16, 3, 3).sign() / 2
    (weight if is_in_weight else x)[0, 1, 1, 1:3] = special
    got, want = torch.from_dlpack(ours("conv2d", x, weight)), exact_convolution(x, weight).float()
    assert torch.equal(got.isfinite(), want.isfinite())
    odd = ~want.isfinite()
    torch.testing.assert_close(got[odd], want[odd], equal_nan=True)


def test_winograd_is_as_accurate_as_the_direct_method():
    torch.manual_seed(0)
    x, weight = torch.randn(1, 128, 14, 14).relu(), torch.randn(32, 128, 3, 3)
    want = exact_convolution(x, weight)
    fast = torch.from_dlpack(ours("conv2d", x, weight))
    direct = torch.from_dlpack(ours("conv2d", x, weight, stride=2))
    assert (fast - want).std() < 1.5 * (direct - want[..., ::2, ::2]).std()


def test_threads_change_no_bit():
    torch.manual_seed(0)
    x, before = torch.randn(2, 70, 30, 30), wick.get_num_threads()
    weights = torch.randn(70, 70, 3, 3), torch.randn(70, 35, 2, 3), torch.randn(70, 1, 3, 3)
    results = []
    for threads in (1, 2, 5):
        wick.set_num_threads(threads)
        results.append([ours("conv2d", x, w, groups=70 // w.shape[1]) for w in weights])
    wick.set_num_threads(before)
    assert all(wick.equal(a, b) for other in results[1:] for a, b in zip(results[0], other))


@given(st.data(), pairs(1, 4), pairs(1, 4), st.booleans(), st.sampled_from(FORMATS))
def test_pooling(data, taps, stride, ceil_mode, form):
    padding = tuple(data.draw(st.integers(0, n // 2)) for n in taps)
    size = data.draw(st.integers(7, 9)), data.draw(st.sampled_from([7, 16, 17, 33, 70]))
    dtype = getattr(torch, data.draw(st.sampled_from([*FLOATS, "float32", "int64"])))
    x = whole(2, data.draw(st.sampled_from([2, 3, 19, 70])), *size, dtype=dtype, form=form)
    counting = data.draw(st.booleans()), data.draw(st.sampled_from([None, None, -3]))
    check("avg_pool2d", x, taps, stride, padding, ceil_mode, *counting)

    if dtype.is_floating_point:
        x[x == 4], x[x < -1] = math.nan, -math.inf
    options = taps, stride, padding, data.draw(pairs(1, 2)), ceil_mode
    want = torch.nn.functional.max_pool2d(x.contiguous(), *options, True)
    want = [part.to(memory_format=form) for part in want]
    assert_equal(ours("max_pool2d", x, *options, True), want)
    assert_equal(ours("max_pool2d", x, *options), want[0])


@pytest.mark.parametrize("shape", [(3, 41), (2, 3, 41), (0, 3, 41)])
def test_pooling_in_one_dimension(shape):
    check("max_pool1d", whole(*shape), 3, 2, 1, 2, True, True)
    check("max_pool1d", whole(*shape), 41)
    check("avg_pool1d", whole(*shape), 4, 3, 2, True, False)
    check("avg_pool1d", whole(*shape), 43, 50, 1)
    check("adaptive_avg_pool1d", whole(*shape), 6, ulps=2)


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int32", "uint64", "int64"])
def test_the_greatest_of_extreme_integers(dtype):
    low, high = wick.iinfo(getattr(wick, dtype)).min, wick.iinfo(getattr(wick, dtype)).max
    x = wick.tensor([[low, low, low, high - 1, high]], dtype=getattr(wick, dtype))
    values, indices = F.max_pool1d(x, 2, padding=1, return_indices=True)
    assert (values.tolist(), indices.tolist()) == ([[low, low, high]], [[0, 1, 4]])


@pytest.mark.parametrize("form", FORMATS, ids=str)
def test_adaptive_pooling(form):
    x = whole(2, 3, 12, 10, form=form).abs()
    for size in itertools.product([1, 4, 5, 12, 17], [1, 3, 5]):
        check("adaptive_avg_pool2d", x, size, ulps=4)


def test_huge_sizes_cost_no_more_than_the_image():
    most, x = 2**31 - 1, wick.tensor([[[1.0, 2], [3, 4]]])
    for each in (x, x.long()):
        values, indices = F.max_pool2d(each, most, 1, most // 2, return_indices=True)
        assert (values.tolist(), indices.tolist()) == ([[[4, 4], [4, 4]]], [[[3, 3], [3, 3]]])
        for channels in (1, 4):
            out = F.conv2d(each, each.new_ones(channels, 1, 1, 1), stride=most, padding=most)
            assert out[0].tolist() == [[0, 0, 0], [0, 1, 0], [0, 0, 0]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: F.conv2d(x[0, 0], x), "3 dimensions, or 4"),
        (lambda x: F.conv2d(x, x[0]), "weight must have 4"),
        (lambda x: F.conv2d(x, x[:, :2]), "has 4 channels"),
        (lambda x: F.conv2d(x, x[:1, :2], groups=2), "multiple of 2"),
        (lambda x: F.conv2d(x, x, groups=0), "groups must be positive"),
        (lambda x: F.conv2d(x, x.double()), "weight is float64"),
        (lambda x: F.conv2d(x, x, x.flatten()), r"bias must have shape \[2\]"),
        (lambda x: F.conv2d(x, x, dilation=2), "spans 9 elements"),
        (lambda x: F.conv2d(x, x, padding=2**31 - 1), "too many|overflow|large"),
        (lambda x: F.conv2d(x, x, padding="full"), '"valid" or "same"'),
        (lambda x: F.conv2d(x, x, stride=2, padding="same"), "stride of 1"),
        (lambda x: F.conv2d(x, x, stride=(1, 1, 1)), "one number or two"),
        (lambda x: F.max_pool2d(x, 0), "kernel_size must be from 1"),
        (lambda x: F.max_pool2d(x, 3, padding=2), "more than half"),
        (lambda x: F.max_pool2d(x > 0, 2), "bool"),
        (lambda x: F.avg_pool2d(x, 2, divisor_override=0), "must not be zero"),
        (lambda x: F.avg_pool2d(x[:, :0], 2), "only a batch"),
        (lambda x: F.adaptive_avg_pool2d(x, -1), "output_size must be from 0"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(RuntimeError, match=message):
        call(wick.ones(2, 4, 5, 5))


def test_an_empty_batch_of_huge_images_takes_no_memory():
    empty = wick.empty(0, 1, 2**50)
    assert wick.avg_pool1d(empty, 3, 1, 1, count_include_pad=False).shape == empty.shape


@pytest.mark.parametrize(
    "depth, taps, stride, padding",
    [
        (1, 3, 1, 1),
        (2, 5, 1, 4),
        (9, 2, 3, 0),
        (8, 3, 2, (1, 0, 2)),
        (70, 3, 1, "same"),
        (4, 2, 1, "same"),
    ],
)
@pytest.mark.filterwarnings("ignore:Using padding")
def test_volumes_with_enough_channels_to_go_by_planes(depth, taps, stride, padding):
    agree_with_gradients(
        lambda T, *given: T.nn.functional.conv3d(*given, (stride, 1, 1), padding),
        normal(2, 17, depth, 19, 18),
        normal(16, 17, taps, 3, 3),
        normal(16),
    )


@pytest.mark.parametrize("name", ["conv2d", "conv_transpose2d"])
def test_an_empty_batch_has_second_gradients(name):
    x, w = wick.ones(0, 2, 5, 5).requires_grad_(), wick.ones(2, 2, 3, 3).requires_grad_()
    (first,) = wick.autograd.grad(getattr(wick, name)(x, w).square().sum(), w, create_graph=True)
    (second,) = wick.autograd.grad(first.sum(), w)
    assert second.equal(wick.zeros_like(w))
