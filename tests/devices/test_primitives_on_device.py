"""Each primitive of a GPU beside the CPU's, at sizes that take many blocks and ragged ends."""

import math

import pytest
import wick
from wick.nn import functional as F


def dtypes(quick, slow=""):
    later = [pytest.param(name, marks=pytest.mark.slow) for name in slow.split()]
    return pytest.mark.parametrize("dtype", [*quick.split(), *later])


EVERY_DTYPE = dtypes(
    "float32 uint8",
    "bool int8 int16 uint16 int32 uint32 int64 uint64 "
    "float16 bfloat16 float64 complex64 complex128",
)
ORDERED = dtypes("float32", "bool uint8 int16 int32 int64 uint64 float16 bfloat16 float64")
FLOATS = dtypes("float32", "float16 bfloat16 float64")
CLOSE = {"float16": 2e-3, "bfloat16": 2e-2, "float64": 1e-12, "complex128": 1e-12}


def sample(dtype, *shape, seed=0):
    """Few enough values that there are ties."""
    generator = wick.Generator().manual_seed(seed)
    values = wick.randint(-100, 100, shape, generator=generator)
    if dtype == "bool":
        return values > 0
    if "complex" in dtype:
        values = values + 1j * wick.randint(-100, 100, shape, generator=generator)
    return (values if "int" in dtype else values / 32).to(getattr(wick, dtype))


@pytest.fixture
def agrees(device):
    """Exactly; or with `near`, within a few roundings of the result's largest element."""

    def check(function, *inputs, near=None):
        want = function(*(x.clone() for x in inputs))
        got = function(*(x.to(device) for x in inputs))
        pairs = zip(got, want, strict=True) if isinstance(want, tuple) else [(got, want)]
        for actual, expected in pairs:
            assert actual.device == device
            is_inexact = expected.is_floating_point() or expected.is_complex()
            rtol = CLOSE.get(near, 2e-6) if near and is_inexact else 0
            atol = rtol and rtol * expected.abs().nan_to_num(0, 0, 0).max().item()
            wick.testing.assert_close(actual.cpu(), expected, rtol=rtol, atol=atol, equal_nan=True)

    return check


@EVERY_DTYPE
def test_copies_in_any_layout(agrees, dtype):
    def copies(x):
        flat, target = x.flatten(), wick.zeros_like(x)
        target[1::2, :, 3:] = x[0, :, :-3]
        return x.permute(2, 0, 1).contiguous(), flat[1:].clone(), flat[3::7].clone(), target

    agrees(copies, sample(dtype, 11, 37, 53))
    agrees(lambda x: x.permute(*range(13, -1, -1)).contiguous(), sample(dtype, *[2] * 14))


@pytest.mark.filterwarnings("ignore:.*imaginary")
@EVERY_DTYPE
def test_conversions(agrees, dtype):
    targets = wick.bool, wick.int8, wick.int64, wick.float16, wick.bfloat16, wick.float32
    agrees(lambda x: tuple(x.to(target) for target in targets), sample(dtype, 5003))


@EVERY_DTYPE
def test_pointwise_with_broadcasting_numbers_and_odd_offsets(agrees, dtype):
    def results(x, row):
        flat = x.flatten()
        return x + row, x.T * x.T, flat[1:] + flat[:-1], x * True, wick.where(x == row, x, row)

    agrees(results, sample(dtype, 131, 259), sample(dtype, 259, seed=1), near=dtype)


@FLOATS
def test_ranges(device, dtype):
    for make, *args in [(wick.arange, -5, 2000, 0.125), (wick.linspace, -1, 3, 70001)]:
        want = make(*args, dtype=getattr(wick, dtype))
        wick.testing.assert_close(make(*args, dtype=want.dtype, device=device).cpu(), want)


LAYOUTS = [((100003,), 0), ((20011, 2), 0), ((20011, 2), 1), ((2, 20011), 1), ((67, 301), 0)]


@dtypes("float32", "bool uint8 int32 int64 float16 bfloat16 float64 complex64")
def test_sums(agrees, dtype):
    for shape, dim in [*LAYOUTS, ((7, 13, 5, 33), (0, 2)), ((7, 13, 5, 33), (1, 3))]:
        agrees(lambda x, dim=dim: x.sum(dim), sample(dtype, *shape), near=dtype)


@ORDERED
def test_extremes_give_the_first_position(agrees, dtype):
    for shape, dim in LAYOUTS:
        x = sample(dtype, *shape)
        if x.is_floating_point() and len(shape) > 1:
            x.view(-1)[5000::9001] = math.nan
        agrees(lambda x, dim=dim: (*x.min(dim), *x.max(dim), x.amax(dim)), x)


@FLOATS
def test_statistics(agrees, dtype):
    for shape, dim in LAYOUTS:
        agrees(
            lambda x, dim=dim: (*wick.var_mean(x, dim), x.norm(dim=dim), x.logsumexp(dim)),
            sample(dtype, *shape) + 1,
            near=dtype,
        )


def test_a_large_mean_does_not_spoil_a_variance(device):
    x = sample("float32", 3, 50021) + 10000
    for dim in (0, 1, None):
        got = x.to(device).var(dim).cpu().double()
        wick.testing.assert_close(got, x.double().var(dim), rtol=1e-4, atol=1e-6)


@dtypes("float32", "int64 float16 float64")
def test_scans(agrees, dtype):
    for shape, dim in LAYOUTS:
        x = sample(dtype, *shape)
        agrees(lambda x, dim=dim: (x.cumsum(dim), *x.cummax(dim)), x, near=dtype)


@ORDERED
def test_sorting_is_stable_and_ranks_nan_last(agrees, dtype):
    def orders(x):
        ranks = x.kthvalue(x.shape[-1] // 3 + 1), x.topk(3), x.sort(descending=True, stable=True)
        return *x.sort(stable=True), *(part for pair in ranks for part in pair)

    for shape in [(20011,), (3, 2500), (300, 7)]:
        x = sample(dtype, *shape)
        if x.is_floating_point():
            x.view(-1)[::501], x.view(-1)[7::401], x.view(-1)[9::301] = math.nan, -math.nan, -0.0
        agrees(orders if dtype != "bool" else lambda x: x.sort(stable=True), x)


def test_searching(agrees):
    sequence, values = sample("float32", 3, 999).sort()[0], sample("float32", 3, 4001, seed=1)
    agrees(
        lambda s, v: (wick.searchsorted(s, v), wick.searchsorted(s, v, right=True)),
        sequence,
        values,
    )
    agrees(lambda v: (*v.unique(return_counts=True), wick.isin(v, 0.5)), values)


@EVERY_DTYPE
def test_masks_and_gathers(agrees, dtype):
    x, index = sample(dtype, 301, 67), sample("int64", 401, 67)
    agrees(lambda x, i: (x[i[:, 0]], x.gather(0, i.abs()), x.T[:, i[:9]]), x, index)
    for threshold in (-100, 0, 97, 100):
        mask = sample("int64", 301, 67, seed=1) >= threshold
        agrees(lambda x, m: (x[m], m.nonzero(), x.masked_select(m[0])), x, mask)


@dtypes("float32", "uint8 int32 int64 float16 float64")
def test_scatters_combine_in_order(agrees, dtype):
    def scatters(x, index, source):
        return (
            x.scatter(0, index, source),
            x.scatter_add(0, index, source),
            x.scatter_reduce(0, index, source, "amax"),
            x.index_add(0, index[:, 0], source),
            x.flatten().index_put((index.flatten(),), source.flatten(), accumulate=True),
        )

    source = sample(dtype, 907, 19, seed=2)
    source = source / 7 if source.is_floating_point() else source  # so that sums round
    agrees(scatters, sample(dtype, 101, 19), sample("int64", 907, 19).abs(), source)


@EVERY_DTYPE
def test_uniform_and_integer_draws_are_the_cpus(agrees, dtype):
    def draws(x):
        generator = wick.Generator().manual_seed(2**40 + 7)
        if x.is_floating_point() or x.is_complex():
            return x.clone().uniform_(generator=generator), x.T.uniform_(-3, 5, generator=generator)
        span = 2 if dtype == "bool" else 97
        return x.clone().random_(generator=generator), x.T.random_(span, generator=generator)

    agrees(draws, sample(dtype, 101, 203))


def test_draws_by_weight(agrees):
    def draws(weights):
        generator = wick.Generator().manual_seed(1)
        chosen = weights.multinomial(50, True, generator=generator)
        order = wick.randperm(5000, generator=generator, device=weights.device)
        return chosen, order, wick.bernoulli(weights / 4, generator=generator)

    agrees(draws, sample("float32", 3, 3001).relu())


@dtypes("float32 float16", "int32 int64 bfloat16 float64 complex64")
def test_products_in_each_layout(agrees, dtype):
    def products(a, b):
        vector, by_columns = b[:, 0], a.T.contiguous().T
        return (
            *(a @ b, by_columns @ b, a @ b.T.contiguous().T, a[::2, 1::2] @ b[1::2, ::3]),
            *(a @ vector, by_columns @ vector.contiguous(), vector @ b, a[0] @ vector),
            a[:66].reshape(2, 3, 11, -1) @ b[:, :39].reshape(-1, 3, 13).transpose(0, 1),
            wick.addmm(b[0], a, b, beta=2, alpha=3),
        )

    agrees(products, sample(dtype, 67, 131), sample(dtype, 131, 41, seed=1), near=dtype)


@FLOATS
def test_softmax_and_norms(agrees, dtype):
    def layers(x, weight):
        shape = weight.shape
        norms = F.layer_norm(x, shape, weight, weight), F.rms_norm(x, shape, weight)
        return x.softmax(-1), x.log_softmax(-1), x.softmax(0), *norms

    for shape in [(301, 5), (9, 777), (2, 20011)]:
        agrees(layers, sample(dtype, *shape), sample(dtype, shape[1], seed=1), near=dtype)


def test_layers_that_are_composed_of_primitives(agrees):
    def layers(x, weight):
        attended = F.scaled_dot_product_attention(x, x, x, is_causal=True)
        return F.conv2d(x, weight, padding=1), F.max_pool2d(x, 3, 2), F.avg_pool2d(x, 2), attended

    agrees(layers, sample("float32", 2, 5, 19, 16), sample("float32", 7, 5, 3, 3), near="float32")


def test_faults_are_reported_and_leave_the_device_usable(device):
    x = wick.arange(5, device=device)
    with pytest.raises((IndexError, RuntimeError), match=r"index 7 "):
        x[wick.tensor([1, 7], device=device)].cpu()
    with pytest.raises((IndexError, RuntimeError), match=r"index 9 "):
        x.clone().index_fill_(0, wick.tensor([9], device=device), 1).cpu()
    with pytest.raises(RuntimeError, match="zero"):
        (x // x).cpu()
    with pytest.raises(wick.OutOfMemoryError):
        wick.empty(1 << 48, device=device)
    assert (x + 1).tolist() == [1, 2, 3, 4, 5]
