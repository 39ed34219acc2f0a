"""Layers that a plan runs together, a few rows at a time."""

from itertools import pairwise

import pytest
import wick
from exported import export, load

torch = pytest.importorskip("torch")
nn = torch.nn


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)
    threads = wick.get_num_threads()
    with torch.no_grad(), wick.no_grad():
        yield
    wick.set_num_threads(threads)


def check(model, *shape, is_chained=True):
    """The first run of each module takes the layers one by one, and the later ones replay."""
    x = torch.randn(shape)
    data, want, given = export(model, x), model(x), wick.from_dlpack(x)
    for threads in (1, 2, 5):
        wick.set_num_threads(threads)
        module = load(data)
        first = module(given)
        module(given * 2)
        assert module(given).equal(first)
        torch.testing.assert_close(torch.from_dlpack(first), want, rtol=1e-4, atol=1e-4)
    kernels = [step.kernel for step in wick.export.profile(module, (given,), seconds=0).steps]
    assert ("chain of layers" in kernels) == is_chained, kernels


class Wired(nn.Module):
    def __init__(self, wiring, *layers):
        super().__init__()
        self.wiring, self.layers = wiring, nn.ModuleList(layers)

    def forward(self, x):
        return self.wiring(x, *self.layers)


@pytest.mark.parametrize(
    "widths", [(8, 64, 64, 4), (3, 50, 71, 1), (700, 90, 13), (5, *[48] * 11, 2)]
)
def test_a_perceptron(widths):
    layers = [part for pair in pairwise(widths) for part in (nn.Linear(*pair), nn.SiLU())]
    check(nn.Sequential(*layers), 7, 701, widths[0])


@pytest.mark.parametrize(
    "wiring, is_chained",
    [
        (lambda x, a, b: (b(a(x).relu()) + x).tanh(), True),
        (lambda x, a, b: b(a(x) + x), True),
        (lambda x, a, b: b(a(y := x.sin())) + y, True),
        (lambda x, a, b: b(y := a(x)) + y, False),
        (lambda x, a, b: torch.stack([b(y := a(x)), y]), False),
        (lambda x, a, b: b(a(x)[1:]), False),
        (lambda x, a, b: b(a(x)[:-1]), False),
        (lambda x, a, b: b(a(x)[::2]), False),
        (lambda x, a, b: b(a(x)[:1].expand(5000, -1)), False),
        (lambda x, a, b: b(a(x).as_strided((5000, 48), (24, 1))), False),
    ],
)
def test_only_a_whole_result_with_one_reader_is_passed_along(wiring, is_chained):
    check(Wired(wiring, nn.Linear(48, 48), nn.Linear(48, 48)), 5000, 48, is_chained=is_chained)


@pytest.mark.parametrize(
    "window",
    [
        {"kernel_size": 3, "padding": 1},
        {"kernel_size": 3, "stride": 2},
        {"kernel_size": 5, "stride": 2, "padding": 2},
        {"kernel_size": 7, "padding": 3},
        {"kernel_size": 3, "padding": 4},
        {"kernel_size": 3, "dilation": (3, 1), "padding": (2, 1)},
        {"kernel_size": (1, 3), "stride": (4, 1)},
    ],
)
@pytest.mark.parametrize("shape", [(1, 5, 75, 61), (3, 5, 29, 55)])
def test_an_inverted_bottleneck(window, shape):
    widen = nn.Sequential(nn.Conv2d(5, 56, 1), nn.ReLU6())
    depthwise = nn.Sequential(nn.Conv2d(56, 56, groups=56, **window), nn.ReLU6())
    check(nn.Sequential(widen, depthwise, nn.Conv2d(56, 9, 1)), *shape)


def test_where_a_depthwise_layer_may_stand():
    def depthwise():
        return nn.Conv2d(40, 40, 3, padding=1, groups=40)

    stem, narrow = nn.Conv2d(3, 40, 3, 2, 1), nn.Conv2d(40, 8, 1)
    check(nn.Sequential(stem, depthwise()), 1, 3, 150, 170)
    check(nn.Sequential(stem, depthwise(), depthwise(), narrow), 1, 3, 150, 170)
    check(nn.Sequential(depthwise(), nn.Conv2d(40, 24, 1), nn.GELU()), 2, 40, 50, 60)
    check(Wired(lambda x, a, b: b(a(x)) + x, depthwise(), nn.Conv2d(40, 40, 1)), 2, 40, 50, 60)


@pytest.mark.parametrize(
    "between", [lambda y: y[..., 1:, :], lambda y: y[..., :-1, :], lambda y: y.mT]
)
def test_a_depthwise_layer_on_a_view(between):
    layers = nn.Conv2d(3, 40, 1), nn.Conv2d(40, 40, 3, groups=40)
    check(Wired(lambda x, a, b: b(between(a(x))), *layers), 1, 3, 80, 80, is_chained=False)
