"""Rows that write straight to `out` give what they give without it."""

import pytest
import wick

CALLS = {
    "matmul": lambda x, **out: wick.matmul(x, x, **out),
    "linear": lambda x, **out: wick.nn.functional.linear(x, x, x[0], **out),
    "mv": lambda x, **out: wick.mv(x, x[0], **out),
    "dot": lambda x, **out: wick.dot(x[0], x[1], **out),
    "addmv": lambda x, **out: wick.addmv(x[1], x, x[0], alpha=2, **out),
    "addmm": lambda x, **out: wick.addmm(x, x, x, beta=3, alpha=0, **out),
    "addr": lambda x, **out: wick.addr(x, x[0], x[1], **out),
    "outer": lambda x, **out: wick.outer(x[0], x[1], **out),
    "prod": lambda x, **out: wick.prod(x, 0, **out),
    "any": lambda x, **out: wick.any(x, 1, **out),
    "argmax": lambda x, **out: wick.argmax(x.real, 1, **out),
    "max": lambda x, **out: wick.max(x.real, x.real.T, **out),
    "std": lambda x, **out: wick.std(x * 1.0, 1, **out),
    "norm": lambda x, **out: wick.linalg.norm(x * 1.0, dim=1, **out),
    "cumprod": lambda x, **out: wick.cumprod(x.T, 1, **out),
    "log_softmax": lambda x, **out: wick.log_softmax(x.real * 1.0, 0, **out),
    "column_stack": lambda x, **out: wick.column_stack([x, x[0]], **out),
    "tril": wick.tril,
    "polar": lambda x, **out: wick.polar(x.real.float(), x.real.T.float(), **out),
    "gather": lambda x, **out: wick.gather(x, 1, x.real.argsort(), **out),
    "take": lambda x, **out: wick.take(x, x.real.argsort(), **out),
    "bucketize": lambda x, **out: wick.bucketize(x.real, x.real[0].msort(), **out),
    "scatter": lambda x, **out: wick.scatter(x.T, 0, x.real.argsort()[:4, :5], x, **out),
    "scatter_value": lambda x, **out: wick.scatter(x, 1, x.real.argsort()[:, :2], 7, **out),
    "scatter_reduce": lambda x, **out: wick.scatter_reduce(
        x, 1, x.real.long() + 2, x, "mean", include_self=False, **out
    ),
    "index_add": lambda x, **out: wick.index_add(x.T, 1, x.real[0].long() + 2, x, alpha=2, **out),
    "index_copy": lambda x, **out: wick.index_copy(x, 0, x.real[0].argsort(), x, **out),
    "argsort": lambda x, **out: wick.argsort(x.real, **out),
    "msort": lambda x, **out: wick.msort(x.real, **out),
    "diff": lambda x, **out: wick.diff(x, 2, **out),
    "kron": lambda x, **out: wick.kron(x.T, x[0], **out),
    "cross": lambda x, **out: wick.cross(x[:3], x[3:], 0, **out),
    "inner": lambda x, **out: wick.inner(x.view(2, 1, 3, 6), x.T, **out),
    "eye": lambda x, **out: wick.eye(3, 4, dtype=x.dtype, device=x.device, **out),
    "linspace": lambda x, **out: wick.linspace(0, 8, 5, dtype=x.dtype, device=x.device, **out),
    "conv1d": lambda x, **out: wick.conv1d(x, x[:3, :, None], padding="same", **out),
    "conv2d_channels_last": lambda x, **out: wick.conv2d(
        x.view(1, 2, 3, 6).permute(0, 3, 1, 2), x.view(3, 6, 1, 2), **out
    ),
}
PAIRS = {
    "max": wick.max,
    "aminmax": lambda x, dim, **out: wick.aminmax(x, dim=dim, keepdim=True, **out),
    "cummin": wick.cummin,
    "sort": wick.sort,
    "sort_transposed": lambda x, dim, **out: wick.sort(x.T, dim, **out),
    "topk": lambda x, dim, **out: wick.topk(x, 6, dim, **out),
    "kthvalue": lambda x, dim, **out: wick.kthvalue(x, 2, dim, True, **out),
    "median": wick.median,
}
DESTINATIONS = {
    "fitting": lambda x, like: dirty(like.shape, like),
    "strided": lambda x, like: dirty((*like.shape, 2), like)[..., 1],
    "wider": lambda x, like: dirty(like.shape, like.double()),
    "empty": lambda x, like: like.new_empty(0),
    "in_the_input": lambda x, like: x.flatten()[: like.numel()].view(like.shape),
}
DTYPES = [wick.int8, wick.int64, wick.bfloat16, wick.float32, wick.complex64]


def dirty(shape, like):
    return like.new_full(shape, float("nan") if like.is_floating_point() else 99)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("name", CALLS)
def test_out_in_the_middle_of_other_memory(name, dtype):
    x = (wick.arange(36) * 7 % 5 - 2).view(6, 6).to(dtype)
    expected = CALLS[name](x)
    memory = wick.ones(expected.numel() + 2, dtype=expected.dtype)
    out = memory.as_strided(expected.shape, expected.stride(), 1)
    writes = out._version
    assert CALLS[name](x, out=out) is out
    assert out._version == writes + 1
    assert wick.equal(out, expected)
    assert memory[0] == 1
    assert memory[-1] == 1


@pytest.mark.parametrize("name", CALLS)
def test_out_on_a_device(name, device):
    x = (wick.arange(36.0) * 7 % 5 - 2).view(6, 6).to(device)
    expected = CALLS[name](x)
    out = dirty(expected.shape, expected)
    assert CALLS[name](x, out=out) is out
    assert wick.equal(out, expected)


@pytest.mark.parametrize("dim", [0, 1])
@pytest.mark.parametrize("destination", DESTINATIONS)
@pytest.mark.parametrize("name", PAIRS)
def test_two_outs(name, destination, dim, device):
    if destination == "wider" and wick.device(device).type != "cpu":
        pytest.skip("not every GPU has float64")
    x = (wick.arange(36.0) * 7 % 11).view(6, 6).to(device)
    first, second = PAIRS[name](x, dim)
    outs = DESTINATIONS[destination](x, first), dirty(second.shape, second)
    PAIRS[name](x, dim, out=outs)
    assert outs[0].tolist() == first.tolist()
    assert outs[1].tolist() == second.tolist()


@pytest.mark.parametrize("name", PAIRS)
def test_the_second_of_two_overlapping_outs_wins(name):
    x = (wick.arange(36) * 7 % 11).view(6, 6)
    _, second = PAIRS[name](x, 1)
    out = dirty(second.shape, second)
    PAIRS[name](x, 1, out=(out, out))
    assert wick.equal(out, second)


@pytest.mark.parametrize("name", PAIRS)
def test_a_refused_second_out_leaves_the_first_as_it_was(name):
    x = (wick.arange(36.0) * 7 % 11).view(6, 6)
    first, second = PAIRS[name](x, 1)
    out = dirty(first.shape, first)
    with pytest.raises(RuntimeError, match="can't be cast"):
        PAIRS[name](x, 1, out=(out, second.bool()))
    assert out.isnan().all()


def test_a_backward_pass_notices_the_write():
    saved = wick.ones(2, 2)
    loss = (wick.ones(2, 2, requires_grad=True) * saved).sum()
    wick.matmul(wick.ones(2, 2), wick.ones(2, 2), out=saved)
    with pytest.raises(RuntimeError, match="modified"):
        loss.backward()
