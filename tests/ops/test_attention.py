"""Attention beside PyTorch's in float64."""

import math
import subprocess
import sys

import pytest
import torch
import wick
from beside_torch import FLOATS, telling_strides
from hypothesis import given
from hypothesis import strategies as st
from wick.nn.functional import scaled_dot_product_attention as attention

reference = torch.nn.functional.scaled_dot_product_attention


def ours(*tensors, **keywords):
    shared = [x if x is None else wick.from_dlpack(x) for x in tensors]
    return torch.from_dlpack(attention(*shared, **keywords))


def check(*tensors, **keywords):
    wide = [x if x is None or x.dtype == torch.bool else x.double() for x in tensors]
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        want = reference(*wide, **keywords)
    got = ours(*tensors, **keywords)
    assert got.dtype == tensors[0].dtype
    slack = 1e-13 if got.dtype == torch.float64 else 2e-5
    rounding = torch.finfo(got.dtype).eps / 2
    torch.testing.assert_close(got.double(), want, rtol=rounding, atol=slack, equal_nan=True)


def scattered(data, shape, dtype):
    """Normal numbers, with the dimensions in any order in memory."""
    order = data.draw(st.permutations(range(len(shape))))
    x = torch.randn([shape[d] for d in order]).to(dtype)
    return x.permute([order.index(d) for d in range(len(shape))])


@given(
    st.data(),
    st.sampled_from([1, 1, 2, 4, 8, 9, 17, 64, 65, 150]),
    st.sampled_from([1, 5, 16, 96, 97, 257, 600]),
    st.sampled_from(["none", "causal", "bool", "float"]),
    st.sampled_from([(1, 1), (3, 3), (4, 2), (6, 1), (20, 2)]),
)
def test_every_block_edge_mask_and_layout(data, queries, keys, masking, heads):
    torch.manual_seed(queries + keys)
    dtype = getattr(torch, data.draw(st.sampled_from(FLOATS)))
    features, values = (data.draw(st.sampled_from([1, 7, 32, 64, 70])) for _ in range(2))
    query = scattered(data, (2, heads[0], queries, features), dtype)
    key = scattered(data, (heads[1], keys, features), dtype)
    value = scattered(data, (data.draw(st.integers(1, 2)), heads[1], keys, values), dtype)
    mask = None
    if masking in ("bool", "float"):
        shape = [data.draw(st.sampled_from([n, 1])) for n in (2, heads[0], queries, keys)]
        mask = scattered(data, shape, dtype)
        mask = mask > 0 if masking == "bool" else mask.masked_fill(mask < 0, -math.inf)
    scale = data.draw(st.sampled_from([None, -0.25]))
    check(query, key, value, mask, is_causal=masking == "causal", scale=scale, enable_gqa=True)


@pytest.mark.parametrize("queries", [3, 40])
def test_extreme_scores(queries):
    torch.manual_seed(0)
    query, key, value = torch.randn(queries, 8), torch.randn(300, 8), torch.randn(300, 8)
    mask = torch.zeros(queries, 300)
    mask[0], mask[1, :280], mask[2, 290] = -math.inf, -math.inf, 1e30
    check(query, key, value, mask)
    assert not ours(query, key, value, mask)[0].any()

    mask[0], mask[1, 5], mask[2, 100] = torch.finfo().min, math.nan, math.inf
    check(query, key, value, mask)


@pytest.mark.parametrize("keys", [127, 128, 513, 2049, 17000])
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64])
def test_the_parts_of_one_heads_keys_are_merged(keys, dtype):
    torch.manual_seed(0)
    query, key, value = (torch.randn(1, n, 32, dtype=dtype) for n in (3, keys, keys))
    mask = torch.ones(3, keys, dtype=torch.bool)
    mask[0, :-1], mask[1, 1:] = False, False
    value[0, keys // 2] = math.nan
    mask[2, keys // 2] = False
    got = ours(query, key, value, mask)
    assert torch.equal(got[0, :2], value[0, [-1, 0]]) and got.isfinite().all()
    check(query * 4, key, value.nan_to_num(), mask)


def test_empty_dimensions():
    for shapes in [
        [(2, 3), (0, 3), (0, 4)],
        [(2, 0), (3, 0), (3, 4)],
        [(0, 3), (2, 3), (2, 4)],
        [(0, 2, 3), (2, 3), (2, 4)],
    ]:
        tensors = [torch.randn(shape) for shape in shapes]
        torch.testing.assert_close(ours(*tensors), reference(*tensors))


def test_heads_come_back_side_by_side():
    x = torch.randn(2, 5, 3, 8).transpose(1, 2)
    assert telling_strides(ours(x, x, x)) == telling_strides(reference(x, x, x))


def test_dropout_zeroes_weights_at_its_rate_and_scales_the_rest():
    wick.manual_seed(0)
    query, key, identity = torch.randn(2, 300, 8), torch.randn(100, 8), torch.eye(100)
    weights, kept = (ours(query, key, identity, dropout_p=p) for p in (0, 0.25))
    assert (kept == 0).float().mean() == pytest.approx(0.25, abs=0.01)
    torch.testing.assert_close(kept, (weights / 0.75) * (kept != 0))
    assert not ours(query, key, identity, dropout_p=1).any()


@pytest.mark.parametrize("queries", [1, 200])
def test_threads_change_no_bit(queries):
    query, key, before = (
        torch.randn(5, queries, 40),
        torch.randn(5, 700, 40),
        wick.get_num_threads(),
    )
    results = []
    for threads in (1, 2, 5):
        wick.set_num_threads(threads)
        results.append(ours(query, key, key))
    wick.set_num_threads(before)
    assert all(torch.equal(results[0], other) for other in results[1:])


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_does_not_grow_with_the_scores():
    program = """if True:
        import wick
        x = wick.ones(8192, 4)
        wick.nn.functional.scaled_dot_product_attention(x, x, x, (x[:, 0] > 0).expand(8192, -1))
        print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])"""
    kibibytes = int(subprocess.check_output([sys.executable, "-c", program]))
    assert kibibytes * 1024 < 8192 * 8192  # a quarter of what the scores would take


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: attention(x, x, x.double()), "one floating-point dtype"),
        (lambda x: attention(x, x[..., :2], x), "must have shapes"),
        (lambda x: attention(x, x, x[:, :2]), "must have shapes"),
        (lambda x: attention(x, x[:2], x[:2]), "do not broadcast"),
        (lambda x: attention(x, x[:3], x[:3], enable_gqa=True), "cannot share 3"),
        (lambda x: attention(x, x, x, x), r"the scores' \[4, 3, 3\]"),
        (lambda x: attention(x, x, x, x.int()), "attn_mask must be bool"),
        (lambda x: attention(x, x, x, x, is_causal=True), "not both"),
        (lambda x: attention(x, x, x, dropout_p=math.nan), "dropout_p must be"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(RuntimeError, match=message):
        call(wick.ones(4, 3, 5))
