"""16-bit weights and biases beside float32 activations act as their float32 values do."""

import pytest
import wick
import wick.nn.functional as F

LAYERS = {
    "layer_norm": lambda x, w, b: F.layer_norm(x, [6], w, b),
    "rms_norm": lambda x, w, b: F.rms_norm(x, [6], w) + b,
    "group_norm": lambda x, w, b: F.group_norm(x, 2, w, b),
    "instance_norm": lambda x, w, b: F.instance_norm(x, weight=w, bias=b),
    "batch_norm": lambda x, w, b: F.batch_norm(x, None, None, w, b, training=True),
    "batch_norm, given": lambda x, w, b: F.batch_norm(x, b.detach(), w.detach().abs(), w, b),
    "linear": lambda x, w, b: F.linear(x, w.diag(), b, out_dtype=wick.float32),
}


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize("dtype", [wick.float16, wick.bfloat16])
@pytest.mark.parametrize("name", LAYERS)
def test_results_and_gradients(name, dtype, create_graph):
    wick.manual_seed(0)
    x, seed = wick.randn(3, 6, 6), wick.randn(3, 6, 6)
    weight, bias = wick.randn(2, 6).to(dtype)

    def run(*inputs):
        leaves = [tensor.clone().requires_grad_() for tensor in inputs]
        result = LAYERS[name](*leaves)
        return result, *wick.autograd.grad(result, leaves, seed, create_graph=create_graph)

    got, want = run(x, weight, bias), run(x, weight.float(), bias.float())
    assert [tensor.dtype for tensor in got] == [wick.float32, wick.float32, dtype, dtype]
    for actual, expected in zip(got, want, strict=True):
        wick.testing.assert_close(actual, expected.to(actual.dtype))


def test_other_mixtures_are_refused():
    x = wick.ones(2, 6)
    for input_dtype, weight_dtype in (wick.float64, wick.float16), (wick.float16, wick.bfloat16):
        with pytest.raises(RuntimeError, match="does not suit"):
            F.layer_norm(x.to(input_dtype), [6], x[0].to(weight_dtype))
