"""Layers with packed weights, and the rewrites around them, against PyTorch."""

import numpy as np
import pytest
import wick
from exported import export, load

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional


class Block(nn.Module):
    def __init__(self, layer, after=lambda y, x: y, before=lambda x: x):
        super().__init__()
        self.layer, self.before, self.after = layer, before, after

    def forward(self, x):
        return self.after(self.layer(self.before(x)), x)


def norm(channels, dims=2):
    layer = getattr(nn, f"BatchNorm{dims}d")(channels)
    for tensor in (layer.weight, layer.bias, layer.running_mean, layer.running_var):
        nn.init.uniform_(tensor, 0.5, 1.5)
    return layer


def check(model, *shape, decomposed=False, spoil=lambda x: x):
    model = model.eval()
    module = load(export(model, torch.ones(shape), decomposed=decomposed))
    with torch.no_grad(), wick.no_grad():
        for _ in range(2):
            x = spoil(torch.randn(shape))
            got, want = module(wick.from_dlpack(x.clone())), model(x.clone())
            assert got.stride() == want.stride() or 1 in want.shape
            torch.testing.assert_close(
                torch.from_dlpack(got), want, rtol=1e-4, atol=1e-4, equal_nan=True
            )
        assert module(wick.from_dlpack(x.clone())).nan_to_num().equal(got.nan_to_num())


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    "shape, outputs, activation",
    [
        ((48,), 64, nn.Tanh()),
        ((1, 1), 1, nn.ReLU()),
        ((7, 33), 17, nn.GELU()),
        ((2, 5, 600), 100, nn.GELU("tanh")),
        ((13, 1300), 47, nn.ReLU6()),
        ((601, 9), 129, nn.SiLU(inplace=True)),
        ((300, 577), 200, nn.Hardtanh(-0.5, 0.25)),
        ((0, 8), 3, nn.Sigmoid()),
    ],
)
def test_linear(shape, outputs, activation):
    check(nn.Sequential(nn.Linear(shape[-1], outputs), activation), *shape)


@pytest.mark.parametrize("decomposed", [False, True])
@pytest.mark.parametrize(
    "after",
    [
        lambda y, x: F.gelu(x + y),
        lambda y, x: y.add_(x).relu_(),
        lambda y, x: (y + x[:1]).relu(),
        lambda y, x: (y + x.t()).tanh(),
        lambda y, x: y + x.double(),
        lambda y, x: y + y,
        lambda y, x: torch.add(y, x, alpha=2),
        lambda y, x: y.relu() + y,
        lambda y, x: x.mul_(2) + y,
    ],
)
def test_what_follows_a_linear_layer(after, decomposed):
    check(Block(nn.Linear(20, 20), after), 20, 20, decomposed=decomposed)


@pytest.mark.parametrize(
    "inputs, outputs, options",
    [
        (3, 20, {"kernel_size": 7, "stride": 2, "padding": 3}),
        (1, 1, {"kernel_size": 3, "padding": 2}),
        (1, 5, {"kernel_size": 2, "padding": "same"}),
        (70, 70, {"kernel_size": 1}),
        (24, 40, {"kernel_size": 1, "stride": 2, "bias": False}),
        (70, 33, {"kernel_size": 3, "stride": (2, 1), "padding": (0, 1), "dilation": (1, 2)}),
        (20, 20, {"kernel_size": 3, "padding": 1}),
        (20, 20, {"kernel_size": 3, "padding": 1, "groups": 20}),
        (35, 35, {"kernel_size": 5, "stride": 2, "padding": 2, "groups": 35}),
        (48, 48, {"kernel_size": (3, 7), "padding": "same", "groups": 48}),
        (17, 17, {"kernel_size": 3, "stride": 2, "padding": 4, "groups": 17}),
        (16, 16, {"kernel_size": 5, "dilation": (2, 1), "groups": 16}),
        (6, 12, {"kernel_size": 3, "groups": 6}),
        (40, 40, {"kernel_size": 3, "padding": 1, "groups": 2}),
        (48, 48, {"kernel_size": 3, "stride": 2, "padding": 1, "groups": 3}),
        (210, 225, {"kernel_size": 3, "dilation": (1, 2), "groups": 3}),
        (3, 39, {"kernel_size": 1, "groups": 3}),
    ],
)
@pytest.mark.parametrize("activation", [F.relu, F.silu])
def test_convolution(inputs, outputs, options, activation):
    def after(y, x):
        return activation(y + x.contiguous() if y.shape == x.shape else y)

    first = nn.Conv2d(2, inputs, 1)  # so that the residual is channels-last too
    layer = nn.Sequential(nn.Conv2d(inputs, outputs, **options), norm(outputs))
    check(nn.Sequential(first, Block(layer, after)), 2, 2, 11, 14)


@pytest.mark.parametrize(
    "dims, outputs, options",
    [
        (2, 40, {"kernel_size": 4, "stride": 2, "padding": 1}),
        (2, 3, {"kernel_size": 3, "stride": 2, "padding": 1, "output_padding": 1}),
        (2, 21, {"kernel_size": 2, "stride": (2, 3), "bias": False}),
        (2, 20, {"kernel_size": 4}),
        (2, 20, {"kernel_size": 3, "padding": 1}),
        (2, 20, {"kernel_size": 3, "padding": 2, "dilation": 2, "output_padding": (0, 1)}),
        (2, 7, {"kernel_size": 2, "padding": 2}),
        (2, 18, {"kernel_size": 3, "stride": 2, "dilation": 3, "output_padding": 2}),
        (2, 20, {"kernel_size": 3, "stride": 2, "groups": 2}),
        (2, 5, {"kernel_size": 7}),
        (1, 600, {"kernel_size": 16, "stride": 8, "padding": 4}),
        (3, 17, {"kernel_size": (2, 3, 4), "stride": 2, "padding": (0, 1, 1)}),
    ],
)
@pytest.mark.parametrize("decomposed", [False, True])
def test_transposed_convolution(dims, outputs, options, decomposed):
    layer = getattr(nn, f"ConvTranspose{dims}d")(20, outputs, **options)
    shape = (2, 20, *(3, 5, 6)[-dims:])
    check(nn.Sequential(layer, norm(outputs, dims), nn.ReLU()), *shape, decomposed=decomposed)
    block = Block(layer, lambda y, x: (y + layer(x * 2)).tanh(), lambda x: F.pad(x, (0, 0)))
    check(block, *shape, decomposed=decomposed)


@pytest.mark.parametrize(
    "layer, shape",
    [
        (nn.ConvTranspose2d(3, 40, 8, 2, 3), (2, 3, 150, 20)),
        (nn.ConvTranspose2d(3, 300, 2, 3, output_padding=2), (1, 3, 70, 30)),
        (nn.ConvTranspose2d(3, 150, 3, 2, 9, dilation=2), (1, 3, 90, 20)),
        (nn.ConvTranspose1d(2, 100, 16, 8, 4), (1, 2, 1500)),
        (nn.ConvTranspose2d(3, 70, 4, 2, 1), (9, 3, 12, 12)),
    ],
)
def test_a_large_transposed_convolution_goes_in_parts(layer, shape):
    check(layer, *shape)
    x = torch.randn(shape)
    eager = getattr(wick, f"conv_transpose{len(shape) - 2}d")(
        *(wick.from_dlpack(each.detach()) for each in (x, layer.weight, layer.bias)),
        *(layer.stride, layer.padding, layer.output_padding, 1, layer.dilation),
    )
    torch.testing.assert_close(torch.from_dlpack(eager), layer(x).detach())


@pytest.mark.parametrize("decomposed", [False, True])
def test_other_numbers_of_axes(decomposed):
    line = nn.Sequential(
        nn.Conv1d(5, 18, 3, 2, 1), norm(18, 1), nn.GELU(), nn.Conv1d(18, 18, 3, groups=18)
    )
    check(line, 2, 5, 40, decomposed=decomposed)
    check(nn.Sequential(nn.Conv3d(2, 5, 2, 1, 1), norm(5, 3)), 1, 2, 3, 4, 5, decomposed=decomposed)
    check(nn.Conv2d(3, 4, 3), 3, 6, 6, decomposed=decomposed)


@pytest.mark.parametrize("groups", [1, 16])
@pytest.mark.parametrize(
    "pad",
    [
        ((0, 1, 0, 1),),
        ((4, 0),),
        ((1, 1, 1, 1), "constant", 2),
        ((1, -1),),
        ((1, 1, 1, 1), "reflect"),
    ],
)
def test_padding_before_a_convolution(pad, groups):
    check(Block(nn.Conv2d(16, 16, 3, groups=groups), before=lambda x: F.pad(x, *pad)), 1, 16, 9, 9)


def test_values_that_are_not_finite():
    def with_nan(x):
        x[0, 3, 4, 4] = torch.nan
        return x

    for taps in (1, 3):
        layer = nn.Sequential(nn.Conv2d(16, 16, taps, padding=taps // 2), norm(16))
        check(Block(layer, lambda y, x: (y + 1).relu()), 1, 16, 9, 9, spoil=with_nan)
        check(nn.Sequential(layer, nn.ReLU()), 1, 16, 9, 9, spoil=with_nan)

    layer = nn.Conv2d(1, 2, 3, padding=1, bias=False)
    nn.init.ones_(layer.weight).data[:, :, 0, 0] = torch.inf
    with wick.no_grad():  # the infinite tap of the first pixel lies in the padding
        assert load(export(layer, torch.ones(1, 1, 2, 2)))(wick.ones(1, 1, 2, 2))[0, 0, 0, 0] == 4


def test_a_write_through_a_reshape_still_reaches_a_convolutions_result():
    def after(y, x):
        y.reshape(-1)[5:].zero_()
        return y * 1

    check(Block(nn.Conv2d(3, 4, 1), after), 1, 3, 5, 5)


def test_every_way_of_changing_a_packed_weight_takes_effect():
    module = load(export(nn.Linear(4, 4, bias=False), torch.ones(4))).requires_grad_(False)
    weight = module.get_parameter("weight")

    def first_result():
        return [module(wick.ones(4))[0].item() for _ in range(2)][1]

    weight.fill_(1)
    assert first_result() == 4
    weight[0, 0] = 2
    assert first_result() == 5
    weight.numpy()[0, 0] = 3
    assert first_result() == 6
    array = weight.numpy()
    assert first_result() == 6
    array[0] = [0, 0, 0, 7]
    assert first_result() == 7
    del array
    assert first_result() == 7
    weight.t_()
    assert first_result() == 3
    array = np.ones((4, 4), np.float32)
    weight.data = wick.from_numpy(array)
    assert first_result() == 4
    array *= 2
    assert first_result() == 8


def test_a_changed_weight_of_a_mapped_file_outlasts_its_packing(tmp_path):
    (tmp_path / "large.pt2").write_bytes(
        export(nn.Linear(2048, 2048, bias=False), torch.ones(2048))
    )
    module = wick.export.load(tmp_path / "large.pt2").module().requires_grad_(False)
    weight = module.get_parameter("weight")
    want = weight.sum(1)
    wick.testing.assert_close(module(wick.ones(2048)), want)
    assert weight.sum(1).equal(want)
    weight.numpy()[:] = 1
    assert module(wick.ones(2048)).unique().tolist() == [2048]
    assert weight.sum().item() == 2048 * 2048


@pytest.mark.parametrize("decomposed", [False, True])
def test_a_residual_is_read_before_a_later_write_to_it(decomposed):
    def after(y, x):
        total = y + x
        x.zero_()
        return total.relu()

    check(Block(nn.Linear(8, 8), after, before=torch.sin), 2, 8, decomposed=decomposed)


def test_an_input_is_read_before_a_write_to_another_that_shares_its_memory():
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = nn.Linear(8, 8)
            self.register_buffer("states", torch.zeros(2, 8))
            self.register_buffer("first", self.states[0])

        def forward(self, x):
            y = self.layer(self.first)
            self.states.add_(1)
            return y + x

    model = Model()
    module = load(export(model, torch.ones(8)))
    with torch.no_grad(), wick.no_grad():
        for _ in range(2):
            torch.testing.assert_close(
                torch.from_dlpack(module(wick.ones(8))), model(torch.ones(8))
            )


def test_a_weight_may_be_passed_as_an_input_that_is_written():
    model = Block(nn.Linear(2, 2, bias=False), before=lambda x: x.fill_(3))
    module = load(export(model, torch.ones(2, 2))).requires_grad_(False)
    assert module(module.get_parameter("layer.weight")).tolist() == [[18, 18], [18, 18]]


def write_to_a_copy(y, x):
    y.to(memory_format=torch.channels_last).add_(1)
    return y * 1


@pytest.mark.parametrize("after", [write_to_a_copy, lambda y, x: y.view_as(x[:, 0].flatten()) * 1])
def test_a_convolutions_layout_does_not_show(after):
    check(Block(nn.Conv2d(3, 4, 1, stride=2), after), 1, 3, 6, 6)


@pytest.mark.parametrize("draw", [F.dropout, torch.randn_like, lambda y: y.sigmoid().bernoulli()])
def test_a_seed_gives_the_same_numbers_when_optimised(draw):
    data = export(Block(nn.Conv2d(3, 4, 1), lambda y, x: draw(y)), torch.ones(1, 3, 5, 5))
    results = []
    for optimize in (False, True):
        wick.manual_seed(0)
        results.append(load(data, optimize=optimize).requires_grad_(False)(wick.ones(1, 3, 5, 5)))
    wick.testing.assert_close(*results)


class Derived(nn.Module):
    """Its filter and its bias are computed from weights."""

    def __init__(self):
        super().__init__()
        self.layer = nn.utils.parametrizations.weight_norm(nn.Conv1d(4, 6, 3, padding=1))
        self.table = nn.Parameter(torch.randn(9, 6))
        self.register_buffer("places", torch.tensor([8, 0, 3, 3, 1]))

    def forward(self, x):
        return self.layer(x) + self.table[self.places].cumsum(0).t()


def test_what_is_derived_from_weights_follows_them():
    model, x = Derived(), torch.randn(2, 4, 5)
    module = load(export(model, x))
    with torch.no_grad(), wick.no_grad():
        for name, weight in model.named_parameters():
            module(wick.from_dlpack(x))
            weight.add_(1)
            module.get_parameter(name).add_(1)
            torch.testing.assert_close(torch.from_dlpack(module(wick.from_dlpack(x))), model(x))
