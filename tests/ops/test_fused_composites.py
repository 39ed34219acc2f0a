"""A large call of a composite runs its steps as one pass, and gives the same bits as they do."""

import math

import pytest
import torch
import wick
import wick.nn.functional as F
from single_calls.draws import LAYOUTS, draw, read_operators
from single_calls.inputs import namespace

FUSED = [operator for operator in read_operators() if operator.op.row.fused]


def bits(result):
    results = result if isinstance(result, tuple) else [result]
    return [(x.dtype, x.shape, x.flatten().view(wick.uint8).numpy().tobytes()) for x in results]


@pytest.mark.filterwarnings("ignore:kl_div")
@pytest.mark.parametrize("operator", FUSED, ids=lambda operator: operator.path)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["f32", "bf16"])
def test_a_fused_row_gives_the_bits_of_its_steps(operator, layout, dtype):
    if operator.path == "polar" and dtype == "bf16":
        dtype = "f64"  # there is no complex bfloat16
    workload = draw(operator, 70_000, dtype, layout, False, f"{operator.path} {layout}")
    names = namespace(wick, "cpu")
    exec(workload.setup, names)

    def call():
        result = eval(workload.call, names)
        return wick.tensor(result) if isinstance(result, bool) else result

    # The first call of a captured function is traced, and runs each step by itself.
    assert bits(call()) == bits(wick.capture(call)())


@pytest.mark.parametrize("name", ["tanh", "sigmoid", "asin", "erf", "rsqrt", "logit", "sinc"])
def test_a_large_gradient_has_the_bits_of_small_ones(name):
    wick.manual_seed(0)
    x, seed = wick.rand(2, 50_000).unbind()

    def gradient(x, seed):
        x = x.detach().requires_grad_()
        return wick.autograd.grad(getattr(wick, name)(x), x, seed)[0]

    parts = [gradient(*pair) for pair in zip(x.split(1000), seed.split(1000))]
    assert bits(gradient(x, seed)) == bits(wick.cat(parts))


@pytest.mark.parametrize("shape", [(300_001,), (7, 9001), (9001, 7), (40, 30, 50)])
@pytest.mark.parametrize("reduce", ["sum", "amax", "mean", "argmin"])
@pytest.mark.parametrize("dim", [None, 0, -1])
def test_a_reduction_reads_its_pointwise_input_as_that_is_made(shape, reduce, dim):
    def function(x, y):
        values = (x - y).abs().sqrt() * y
        return getattr(values, reduce)(*[] if dim is None else [dim])

    wick.manual_seed(0)
    captured = wick.capture(function)
    for _ in range(3):
        x, y = wick.randn(shape), wick.randn(shape[-1])
        assert bits(captured(x, y)) == bits(function(x, y))


@pytest.mark.parametrize("special", [math.inf, math.nan, 3e38])
def test_a_fused_mean_that_overflows_or_is_not_finite(special):
    x = torch.ones(100_000)
    x[[5, 77_777]] = special
    got = F.l1_loss(wick.from_dlpack(x), wick.zeros(100_000))
    assert got.item() == pytest.approx(x.double().mean().item(), nan_ok=True)


def test_an_error_in_a_fused_call_leaves_nothing_put_off():
    x = wick.full((100_000,), 2.0)
    with pytest.raises(RuntimeError):
        F.binary_cross_entropy(x, x)
    assert F.mse_loss(x, x * 2).item() == 4
