"""Gradients in float32 on a GPU beside the CPU's, over the operator table."""

import pytest
import wick
from gradient_samples import CPU_ONLY, FACTORISATIONS, OPS, SAMPLES, Inputs
from wick.nn import functional as F

# An in-place form has its row's formulas, and each new kernel takes a while to compile.
FORMS = {op.key for op in OPS if op.is_in_place_form or op.is_flag_form}
KEYS = [pytest.param(key, marks=[pytest.mark.slow] * (key in FORMS)) for key in SAMPLES]


def gradients(sample, dtype, device):
    x = Inputs(dtype, device)
    results = x.run(sample)
    seeds = [wick.linspace(0.5, 1, y.numel()).view(y.shape).to(y) for y in results]
    return wick.autograd.grad(results, x.tensors, seeds, materialize_grads=True)


def check(sample, dtype, device):
    for got, want in zip(gradients(sample, dtype, device), gradients(sample, dtype, "cpu")):
        assert got.device == device
        scale = want.abs().max().item() if want.numel() else 0
        wick.testing.assert_close(got.cpu(), want, rtol=0, atol=2e-5 * scale + 1e-6)


@pytest.mark.parametrize("key", KEYS)
def test_every_operator(device, key):
    if key == "float_power_":
        pytest.skip("it works in place only on float64")
    if key in FACTORISATIONS and device.type != "cpu":
        with pytest.raises(NotImplementedError, match=f"{device.type}.* no matrix factorisations"):
            gradients(SAMPLES[key], wick.float32, device)
    elif key in CPU_ONLY and device.type != "cpu":
        with pytest.raises(NotImplementedError, match=f"not implemented on {device.type}"):
            gradients(SAMPLES[key], wick.float32, device)
    else:
        check(SAMPLES[key], wick.float32, device)


def test_writes_to_views_and_second_derivatives(device):
    def sample(x):
        z, w = x.own(3, 4), x(4, real=True)
        z.imag[1].mul_(w)
        (slope,) = wick.autograd.grad(F.gelu(z.abs()).sum(), w, create_graph=True)
        return slope * z[:, ::2].sum()

    check(sample, wick.complex64, device)


def test_a_0d_tensor_on_the_cpu_gets_its_gradient_there(device):
    scale = wick.tensor(3.0, requires_grad=True)
    x = wick.tensor([1.0, 2.0], device=device, requires_grad=True)
    filled = x.index_fill(0, wick.tensor([0], device=device), scale)
    ((x * scale).sum() + (x / scale).sum() + filled.sum() + (scale**x).sum()).backward()
    assert scale.grad.is_cpu and x.grad.device == device
    assert scale.grad.item() == pytest.approx(3 - 3 / 9 + 1 + 7)


def test_a_gradient_crosses_devices_with_its_tensor(device):
    x = wick.tensor([1.0, 2.0], requires_grad=True)
    (x.to(device).square().cpu() * x).sum().backward()
    assert x.grad.is_cpu and x.grad.tolist() == [3, 12]
