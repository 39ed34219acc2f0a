"""Programs' 3 x 3 convolutions, which Winograd's method computes in tiles of either size."""

import pytest
import wick
from exported import export, load

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)
    with torch.no_grad(), wick.no_grad():
        yield


def run(module, x):
    return torch.from_dlpack(module(wick.from_dlpack(x.clone())))


def errors(layer, module, x):
    """Of each result, over the sum of the sizes of its own terms."""
    convolve, bias = layer._conv_forward, layer.bias
    bias = torch.zeros(layer.out_channels) if bias is None else bias
    x, weight, bias = x.double(), layer.weight.double(), bias.double()
    sizes = convolve(x.abs(), weight.abs(), bias.abs())
    return (run(module, x.float()) - convolve(x, weight, bias)).abs() / sizes.clamp(min=1e-300)


@pytest.mark.parametrize(
    "shape, outputs, padding",
    [
        ((1, 16, 40, 40), 16, 1),
        ((2, 17, 23, 30), 3, 1),
        ((1, 40, 33, 18), 40, 0),
        ((3, 33, 17, 21), 70, (2, 0)),
        ((1, 130, 7, 7), 150, 1),
        ((1, 130, 29, 27), 65, 1),
        ((9, 24, 1, 50), 24, 1),
        ((1, 32, 3, 3), 32, 1),
        ((2, 20, 5, 13, 14), 33, 1),
        ((1, 16, 3, 16, 16), 16, (2, 1, 1)),
    ],
)
def test_errors_are_those_of_rounding_and_threads_change_no_bit(shape, outputs, padding):
    layer = (nn.Conv2d if len(shape) == 4 else nn.Conv3d)(shape[1], outputs, 3, padding=padding)
    x = torch.randn(shape).relu()
    module = load(export(layer, x))
    assert errors(layer, module, x).max() < 3e-6
    before, results = wick.get_num_threads(), []
    for threads in (1, 1, 2, 5):
        wick.set_num_threads(threads)
        results.append(run(module, x))
    wick.set_num_threads(before)
    assert all(result.equal(results[0]) for result in results)


def test_a_deep_filter_with_a_stride_and_a_dilation():
    layer = nn.Conv3d(16, 20, (2, 3, 3), stride=(2, 1, 1), dilation=(3, 1, 1), padding=1)
    x = torch.randn(2, 16, 7, 12, 12)
    assert errors(layer, load(export(layer, x)), x).max() < 3e-6


@pytest.mark.parametrize("size", [7, 24])
@pytest.mark.parametrize("scale", [1, 1e-25, 1e18])
def test_a_large_pixel_does_not_spoil_its_neighbours(size, scale):
    layer = nn.Conv2d(64, 64, 3, padding=1, bias=False)
    layer.weight[:8, :, 0, 0] *= 1e-6
    layer.weight[8:16, 5] *= 1e-6
    layer.weight[16] = 0
    module = load(export(layer, torch.ones(1, 64, size, size)))
    for loudness in 10.0 ** torch.arange(0, 12, 0.5):
        for channels in (5, slice(None)):
            x = torch.randn(1, 64, size, size) * scale
            x[0, channels, ::5, ::5] *= loudness
            assert errors(layer, module, x).max() < 1e-4, loudness


@pytest.mark.parametrize("channels", [256, 1024, 2048])
def test_the_bound_holds_for_many_channels(channels):
    layer = nn.Conv2d(channels, 64, 3, padding=1, bias=False)
    module = load(export(layer, torch.ones(1, channels, 28, 28)))
    for loudness in 1e4, 1e5, 3e5, 1e6, 3e6:
        x = torch.randn(1, channels, 28, 28)
        x[0, 1, 2::7, 2::7] = loudness
        assert errors(layer, module, x).max() < 1e-4, loudness


@pytest.mark.parametrize("special", [torch.inf, -torch.inf, torch.nan, 3e38])
def test_infinities_and_nans_keep_their_places(special):
    layer, x = nn.Conv2d(32, 32, 3, padding=1), torch.randn(2, 32, 24, 24)
    module = load(export(layer, x))
    before = run(module, x)
    x[1, 3, 9, 10] = x[1, 0, 0, 0] = special
    got, want = run(module, x), layer.double()(x.double()).float()
    torch.testing.assert_close(got, want, equal_nan=True, atol=1e-4, rtol=1e-4)
    assert got[0].equal(before[0])


def test_a_masked_filter_hides_its_pixels_to_the_last_bit():
    layer, x = nn.Conv2d(32, 32, 3, padding=1), torch.randn(1, 32, 24, 24)
    layer.weight[:, :, 2] = 0
    module = load(export(layer, x))
    before = run(module, x)
    x[:, :, 13:] *= 3
    assert run(module, x)[:, :, :13].equal(before[:, :, :13])


class Residual(nn.Module):
    def __init__(self, activation):
        super().__init__()
        self.first, self.second = (nn.Conv2d(40, 40, 3, padding=1) for _ in range(2))
        self.activation = activation

    def forward(self, x):
        x = self.activation(self.first(x))
        return self.activation(self.second(x) + x)


@pytest.mark.parametrize("activation", [F.relu, F.silu])
def test_each_size_of_image_gets_its_own_packing(activation):
    model, free = Residual(activation), torch.export.Dim.DYNAMIC
    module = load(export(model, torch.ones(1, 40, 9, 9), free=[{2: free, 3: free}]))
    for size in (2, 7, 30, 2, 7, 30):
        x = torch.randn(1, 40, size, size + 1)
        torch.testing.assert_close(run(module, x), model(x), atol=2e-5, rtol=1e-4)
