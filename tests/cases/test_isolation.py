"""A result depends only on the inputs that its definition names, and its error is small beside the
sum of its own terms' sizes. Expected values come from definitions, in NumPy's float64."""

import itertools
import math

import numpy as np
import pytest

INF, NAN = math.inf, math.nan
GARBAGE = [NAN, INF, -INF, 3e38]


@pytest.fixture
def F(T):
    return T.nn.functional


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)


def got(x):
    return x.detach().cpu().double().numpy()


def close(x, want, rtol=1e-5, atol=1e-5):
    assert tuple(x.shape) == np.shape(want)
    np.testing.assert_allclose(got(x), want, rtol=rtol, atol=atol)


def in_both_formats(T, x):
    x = T.tensor(x)
    return x, x.contiguous(memory_format=T.channels_last)


def taps_inside(x, w, padding):
    """For each tap: the outputs for which it lies inside the image, and the pixels it reads."""
    sizes = [x.shape[d] + 2 * padding - w.shape[d] + 1 for d in (2, 3)]
    for tap in np.ndindex(w.shape[2:]):
        spans = [
            (max(padding - t, 0), min(n, length + padding - t))
            for t, n, length in zip(tap, sizes, x.shape[2:])
        ]
        outputs = [slice(a, b) for a, b in spans]
        pixels = [slice(a + t - padding, b + t - padding) for (a, b), t in zip(spans, tap)]
        yield (..., *tap), (..., *outputs), (..., *pixels)


def convolve(x, w, padding):
    sizes = [x.shape[d] + 2 * padding - w.shape[d] + 1 for d in (2, 3)]
    y = np.zeros((len(x), len(w), *sizes))
    with np.errstate(invalid="ignore"):
        for tap, outputs, pixels in taps_inside(x, w, padding):
            y[outputs] += np.einsum("nchw,oc->nohw", x[pixels], w[tap], dtype="float64")
    return y


# Convolution


@pytest.mark.parametrize("channels", [16, 80])
@pytest.mark.parametrize("masked", [slice(None), slice(3, 4), slice(1, None, 2)])
def test_a_pixel_under_a_zero_weight_changes_no_bit(T, F, channels, masked):
    x, w = noise(1, channels, 13, 15), noise(channels, channels, 3, 3, seed=1)
    w[masked, :, 2] = 0
    louder = x.copy()
    louder[:, :, 7:] *= 1e6
    for pair in zip(in_both_formats(T, x), in_both_formats(T, louder)):
        a, b = (F.conv2d(images, T.tensor(w), padding=1) for images in pair)
        assert T.equal(a[:, masked, :7], b[:, masked, :7])
        close(a, convolve(x, w, 1), atol=1e-4)


def test_an_identity_filter_is_exact(T, F):
    x, w = noise(1, 32, 12, 12), np.zeros((32, 32, 3, 3), "float32")
    x[:, :, 5, 5], w[:, :, 1, 1] = 1e20, np.eye(32)
    assert (got(F.conv2d(T.tensor(x), T.tensor(w), padding=1)) == x).all()


@pytest.mark.parametrize("seed", range(8))
def test_error_is_small_beside_a_results_own_terms(T, F, seed):
    random = np.random.default_rng(seed)
    channels, padding = random.integers(16, 100), int(random.integers(3))
    x, w = noise(2, channels, 9, 21, seed=seed), noise(24, channels, 3, 3, seed=seed + 100)
    w[random.random(w.shape) < [0, 0.01, 0.3, 0.9][seed % 4]] *= 1e-7
    if seed < 4:
        x[random.random(x.shape) < 0.001] *= 1e12
    else:
        x *= 10 ** random.uniform(-6, 6, (2, 1, 9, 21)).astype("float32")
    for images in in_both_formats(T, x):
        error = got(F.conv2d(images, T.tensor(w), padding=padding)) - convolve(x, w, padding)
        assert (abs(error) <= 2e-5 * convolve(abs(x), abs(w), padding)).all()


@pytest.mark.parametrize("garbage", [*GARBAGE, 1e20])
def test_a_pixel_changes_no_bit_outside_its_windows(T, F, garbage):
    x, w = noise(2, 32, 10, 11), T.tensor(noise(32, 32, 3, 3, seed=1))
    spoilt = x.copy()
    spoilt[1, 0, 4, 5] = garbage
    for pair in zip(in_both_formats(T, x), in_both_formats(T, spoilt)):
        a, b = (F.conv2d(images, w, padding=1) for images in pair)
        assert not (a[1, :, 3:6, 4:7] == b[1, :, 3:6, 4:7]).any()
        b[1, :, 3:6, 4:7] = a[1, :, 3:6, 4:7]
        assert T.equal(a, b)


@pytest.mark.parametrize("value", [0, NAN, 1e20])
@pytest.mark.parametrize("is_causal", [False, True])
def test_a_filter_changes_no_bit_of_other_channels(T, F, value, is_causal):
    x, w = T.tensor(noise(1, 40, 7, 7)), T.tensor(noise(20, 40, 3, 3, seed=1))
    if is_causal:
        w[:, :, 2] = 0
    before = F.conv2d(x, w, padding=1)
    w[0] = 1
    w[0, 0, 0, 0] = value
    assert T.equal(F.conv2d(x, w, padding=1)[:, 1:], before[:, 1:])


@pytest.mark.parametrize("inputs, outputs, groups", [(3, 5, 1), (16, 16, 1), (4, 4, 4)])
@pytest.mark.parametrize("value", [INF, NAN])
def test_a_weight_over_the_padding_is_left_out(T, F, inputs, outputs, groups, value):
    x, w = abs(noise(2, inputs, 6, 19)), noise(outputs, inputs // groups, 3, 3, seed=1)
    w[1, 0, 0, 0] = w[2, 0, 1, 2] = value
    parts = zip(np.split(x, groups, 1), np.split(w, groups))
    want = np.concatenate([convolve(*part, 1) for part in parts], 1)
    for images in in_both_formats(T, x):
        close(F.conv2d(images, T.tensor(w), padding=1, groups=groups), want)


def test_an_odd_padding_is_left_out_when_it_is_recorded(T, F):
    w = T.tensor([[[1.0, INF]]], requires_grad=True)
    assert F.conv1d(T.ones(1, 1, 3), w, padding="same").tolist() == [[[INF, INF, 1]]]


@pytest.mark.parametrize("garbage", [NAN, INF])
@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("shape", [(1, 3), (1, 1, 3), (1, 1, 1, 3), (1, 1, 3, 1)])
def test_an_odd_padding_adds_no_term_to_a_gradient(T, F, garbage, dtype, shape):
    def check(x, w, want):
        x, w, bias = (T.tensor(v, dtype=getattr(T, dtype), requires_grad=True) for v in (x, w, [1]))
        taps = w.view(1, 1, *[min(n, 2) for n in shape[2:] or shape[1:]])
        y = (F.conv2d if len(shape) == 4 else F.conv1d)(x.view(shape), taps, bias, padding="same")
        assert y.shape == shape and y.dtype == x.dtype
        close(T.cat([y.flatten(), *T.autograd.grad(y.sum(), (x, w, bias))]), want)

    check([garbage, 2, 3], [1, 10], [garbage, 33, 4, 1, 11, 11, garbage, 5, 3])
    check([1, 2, 3], [1, garbage], [garbage, garbage, 4, 1, garbage, garbage, 6, 5, 3])


def test_an_input_that_no_tap_reaches_has_a_gradient_of_zero(T, F):
    x, w = T.full((1, 1), NAN, requires_grad=True), T.ones(1, 1, 2, requires_grad=True)
    F.conv1d(x, w, padding="same", dilation=3).backward()
    assert not x.grad.any() and not w.grad.any()


@pytest.mark.parametrize("channels, stride", [(1, 1), (1, 2), (16, 1), (16, 2)])
def test_transposed_convolution_spreads_an_infinite_weight_alone(T, F, channels, stride):
    w = np.ones((channels, channels, 3, 3), "float32")
    w[0, 0, 0, 0] = INF
    want = np.zeros((1, channels, 4 * stride + 3, 4 * stride + 3))
    for i, j in itertools.product(range(0, 5 * stride, stride), repeat=2):
        want[0, :, i : i + 3, j : j + 3] += w.sum(0)
    close(F.conv_transpose2d(T.ones(1, channels, 5, 5), T.tensor(w), stride=stride), want)


@pytest.mark.parametrize("garbage", [NAN, INF])
@pytest.mark.parametrize("again", [False, True])
def test_an_input_that_the_padding_cuts_off_reaches_no_gradient(T, F, garbage, again):
    x = T.tensor([[[garbage, 1, 2, 3, garbage]]], requires_grad=True)
    w = T.tensor([[[1.0, 10]]], requires_grad=True)
    y = F.conv_transpose1d(x, w, stride=2, padding=2)
    assert y.tolist() == [[[1, 10, 2, 20, 3, 30]]]
    grads = T.autograd.grad(y.sum(), (x, w), create_graph=again)
    assert [g.flatten().tolist() for g in grads] == [[0, 11, 11, 11, 0], [6, 6]]


@pytest.mark.parametrize("groups", [1, 2])
def test_a_gradient_reaches_only_the_taps_inside_the_image(T, F, groups):
    x, seed = abs(noise(2, 4, 5, 6)), noise(2, 6, 5, 6, seed=1)
    seed[0, 1, 0, 0], seed[1, 4, 4, 2] = INF, NAN
    w = T.ones(6, 4 // groups, 3, 3, requires_grad=True)
    F.conv2d(T.tensor(x), w, padding=1, groups=groups).backward(T.tensor(seed))
    want = np.zeros(w.shape)
    for part, pixels, seeds in zip(
        np.split(want, groups), np.split(x, groups, 1), np.split(seed, groups, 1)
    ):
        for tap, outputs, inside in taps_inside(x, want, 1):
            part[tap] = np.einsum("nohw,nchw->oc", seeds[outputs], pixels[inside])
    close(w.grad, want)


# Long sums. A constant is the worst case for drift.

TENTH = float(np.float32(0.1))


@pytest.mark.parametrize("inputs, outputs, groups", [(1, 1, 1), (17, 17, 17), (2, 7, 1)])
@pytest.mark.parametrize("results", [1, 18])
def test_a_long_filter_does_not_drift(T, F, device, inputs, outputs, groups, results):
    side = 512 if device.type == "cpu" else 24  # a GPU takes a few launches for each tap
    x = np.full((1, inputs, side, side + results - 1), TENTH, "float32")
    w = T.ones(outputs, inputs // groups, side, side)
    want = np.full((1, outputs, 1, results), TENTH * w[0].numel())
    for images in in_both_formats(T, x):
        close(F.conv2d(images, w, groups=groups), want, rtol=3e-6)


def test_a_large_pool_does_not_drift(T, F, device):
    side = 200 if device.type == "cpu" else 24
    for x in in_both_formats(T, np.full((1, 2, side + 1, side + 1), TENTH, "float32")):
        close(F.avg_pool2d(x, side, 1), np.full((1, 2, 2, 2), TENTH), 3e-6, 0)
    x = T.ones(1, 1, 2 * side**2 // 16, requires_grad=True)
    F.avg_pool1d(x, side**2 // 16, 1).sum().backward()
    close(x.grad.max(), 1.0, 3e-6, 0)


def test_an_infinity_survives_a_long_sum(T, F, device):
    x = T.ones(1, 2, 7000 if device.type == "cpu" else 100)
    x[0, 0, 3] = INF
    assert F.conv1d(x, T.ones_like(x)).item() == INF
    assert F.conv1d(x[:, :1], T.ones_like(x[:, :1])).item() == INF


def test_a_weights_gradient_does_not_drift_over_a_large_batch(T, F, device):
    batch = 3000 if device.type == "cpu" else 70
    x = T.tensor(TENTH).expand(1, 32, 256 + 31)
    w = T.ones(1, 32, 32, requires_grad=True)
    F.conv1d(x.expand(batch, -1, -1), w).sum().backward()
    close(w.grad, np.full(w.shape, TENTH * 256 * batch), 5e-6)


@pytest.mark.parametrize("is_recorded", [False, True])
def test_a_wide_antialiasing_filter_does_not_drift(T, F, is_recorded):
    x = T.full((1, 1, 2, 200_000), TENTH, requires_grad=is_recorded)
    y = F.interpolate(x, (2, 2), mode="bilinear", antialias=True)
    close(y, np.full((1, 1, 2, 2), TENTH), 1e-6, 0)


@pytest.mark.parametrize("count", [1, 3, 5000, 300_000])
def test_the_mean_beside_a_variance_is_the_mean(T, count):
    x = T.ones(6, count)
    x[0, 0], x[1, count // 2], x[2, -1], x[3, -1] = INF, -INF, INF, NAN
    x[4, 0] = INF
    x[4, -1] -= INF
    for rows, dim in [(x, 1), (x.t().contiguous(), 0)]:
        for function in (T.var_mean, T.std_mean):
            spread, mean = function(rows, dim, correction=0)
            close(mean, [INF, -INF, INF, NAN, NAN, 1], 0, 0)
            close(spread, [NAN] * 5 + [0], 0, 0)
    assert T.var_mean(x[0], correction=0)[1].item() == INF


@pytest.mark.parametrize("name", ["var_mean", "std_mean"])
def test_an_unused_variance_leaves_the_gradient_of_the_mean(T, name):
    x = T.tensor([1, INF, 2, 3], requires_grad=True)
    getattr(T, name)(x)[1].backward()
    assert x.grad.tolist() == [0.25] * 4


@pytest.mark.parametrize("scale, offset", [(1, 0), (1, 1000), (1e-25, 0), (1e25, 0)])
def test_distances_by_a_product_keep_their_digits(T, scale, offset):
    a, b = (np.float32(scale) * noise(2, n, 5, seed=n) + np.float32(offset) for n in (30, 40))
    b[:, :10] = a[:, :10] * np.float32(1.0001)
    b[:, 10] = a[:, 10]
    differences = a[:, :, None].astype("float64") - b[:, None]
    want, seed = np.linalg.norm(differences, axis=-1), noise(2, 30, 40)
    x1, x2 = T.tensor(a, requires_grad=True), T.tensor(b, requires_grad=True)
    distances = T.cdist(x1, x2)
    close(distances, want, 1e-5, 0)
    distances.backward(T.tensor(seed))
    terms = differences * (seed / np.where(want == 0, 1, want))[..., None]
    close(x1.grad, terms.sum(2), 1e-4, 1e-4)
    close(x2.grad, -terms.sum(1), 1e-4, 1e-4)


# Attention


def attend(q, k, v, allowed):
    scores = np.where(allowed, q.astype("float64") @ k.swapaxes(-1, -2), -INF)
    weights = np.exp(scores / math.sqrt(q.shape[-1]))
    return weights @ v / weights.sum(-1, keepdims=True)


def attention_and_gradients(T, F, arrays, rows, again, **options):
    """Of a loss that counts only the first rows of the result."""
    inputs = [T.tensor(a, requires_grad=True) for a in arrays]
    T.manual_seed(0)
    y = F.scaled_dot_product_attention(*inputs, **options)[..., :rows, :]
    grads = T.autograd.grad(y.square().sum(), inputs, create_graph=again)
    if again:
        grads += T.autograd.grad(sum(g.square().sum() for g in grads), inputs)
    return [y, *grads]


@pytest.mark.parametrize("garbage", GARBAGE)
@pytest.mark.parametrize("queries", [1, 70])
@pytest.mark.parametrize("kind", ["bool", "float", "by key", "dropout"])
def test_masked_keys_and_values_reach_nothing(T, F, garbage, queries, kind):
    q, k, v = (noise(2, h, n, 8, seed=n + h) for h, n in [(4, queries), (2, 110), (1, 110)])
    allowed = noise(1 if kind == "by key" else queries, 110) < 1
    hidden = [0, 1, 50, 109]
    allowed[:, hidden] = False
    mask = T.tensor(np.where(allowed, 0, -INF).astype("float32") if kind == "float" else allowed)
    options = {"attn_mask": mask, "enable_gqa": True, "dropout_p": 0.25 * (kind == "dropout")}
    again = kind == "bool"
    want = attention_and_gradients(T, F, (q, k, v), queries, again, **options)
    if kind != "dropout":
        close(want[0], attend(q, k.repeat(2, 1), v, allowed))
    k[..., hidden, ::3] = v[..., hidden, 1::3] = garbage
    found = attention_and_gradients(T, F, (q, k, v), queries, again, **options)
    assert T.equal(found[0], want[0])
    for a, b in zip(found[1:], want[1:]):
        close(a, got(b), 1e-4, 1e-5 * b.abs().max().item())


@pytest.mark.parametrize("garbage", GARBAGE[:3])
@pytest.mark.parametrize("length, first", [(4, 2), (150, 71)])
@pytest.mark.parametrize("spoilt", ["k", "v", "qkv"])
def test_later_positions_reach_nothing(T, F, garbage, length, first, spoilt):
    arrays = [noise(1, 2, length, 8, seed=s) for s in range(3)]
    want = attention_and_gradients(T, F, arrays, first, True, is_causal=True)
    for name in spoilt:
        arrays["qkv".index(name)][..., first:, :] = garbage
    found = attention_and_gradients(T, F, arrays, first, True, is_causal=True)
    assert T.equal(found[0], want[0])
    for a, b in zip(found[1:4], want[1:4]):
        close(a, got(b), 1e-4)


@pytest.mark.parametrize("length", [4, 40])
def test_a_visible_value_that_is_not_finite_still_shows(T, F, length):
    q, v = T.zeros(length, 2, requires_grad=True), T.ones(length, 4)
    v[1] = T.tensor([INF, -INF, NAN, 1])
    v[2, 0] = -INF
    y = F.scaled_dot_product_attention(q, q, v.requires_grad_(), is_causal=True)
    close(y[:3], [[1, 1, 1, 1], [INF, -INF, NAN, 1], [NAN, -INF, NAN, 1]])
    seed = T.zeros_like(y)
    seed[1] = T.tensor([INF, 1, 0, 0])
    y.backward(seed)
    close(v.grad[:3], [[INF, 0.5, 0, 0], [INF, 0.5, 0, 0], [0, 0, 0, 0]])
    assert q.grad[:2].isnan().all() and not q.grad[2:].any()


# Losses


@pytest.mark.parametrize("garbage", GARBAGE[:3])
@pytest.mark.parametrize("smoothing", [0, 0.2])
@pytest.mark.parametrize("shape", [(3, 4), (3, 4, 1)])
def test_an_ignored_row_reaches_nothing(T, F, garbage, smoothing, shape):
    def loss_and_gradients(rows, classes):
        x = T.tensor(rows, requires_grad=True)
        weight = T.tensor([1.0, 2, 3, 4], requires_grad=True)
        target = T.tensor(classes).view(-1, *shape[2:])
        loss = F.cross_entropy(x, target, weight, label_smoothing=smoothing)
        loss = loss + F.nll_loss(x.log_softmax(1), target)
        grads = T.autograd.grad(loss, (x, weight), create_graph=True)
        return loss, *grads, T.autograd.grad(grads[0].square().sum(), x)[0]

    rows = noise(*shape)
    want = loss_and_gradients(rows[:2], [1, 3])
    rows[2] = garbage
    for a, b in zip(loss_and_gradients(rows, [1, 3, -100]), want):
        close(a, got(T.cat([b, T.zeros_like(b[:1])]) if a.shape == shape else b))


def test_a_class_of_probability_or_weight_zero_may_be_impossible(T, F):
    x = T.tensor([[0, 0, -INF]], requires_grad=True)
    for loss in [
        F.cross_entropy(x, T.tensor([[0.5, 0.5, 0]])),
        F.cross_entropy(x, T.tensor([[0.5, 0.5, 9]]), T.tensor([1.0, 1, 0])),
        F.cross_entropy(
            x, T.tensor([0]), T.tensor([1.5, 1.5, 0]), reduction="sum", label_smoothing=1
        ),
    ]:
        close(loss, math.log(2))
        close(T.autograd.grad(loss, x)[0], [[0, 0, 0]])
    loss = F.cross_entropy(x.expand(2, 3), T.tensor([0, 2]), T.tensor([1.0, 1, 0]))
    close(loss, math.log(2))
    close(T.autograd.grad(loss, x)[0], [[-0.5, 0.5, 0]])


def test_a_teacher_that_learns_may_rule_a_class_out(T, F):
    def gradients(*rest):
        x, y = (T.tensor([*v, *rest], requires_grad=True) for v in ([1.0, 2], [2.0, 1]))
        return T.stack(T.autograd.grad(F.cross_entropy(x, y.softmax(0)), (x, y)))

    close(gradients(-INF), got(F.pad(gradients(), (0, 1))))


@pytest.mark.parametrize("garbage", GARBAGE[:3])
@pytest.mark.parametrize("log_target", [False, True])
def test_divergence_leaves_out_a_target_of_zero(T, F, garbage, log_target):
    x = T.tensor([-1.0, garbage], requires_grad=True)
    target = T.tensor([0, -INF] if log_target else [1.0, 0], requires_grad=True)
    loss = F.kl_div(x, target, reduction="sum", log_target=log_target)
    loss.backward()
    assert (loss.item(), x.grad.tolist(), target.grad.tolist()) == (1, [-1, 0], [2, 0])


@pytest.mark.parametrize("garbage", GARBAGE[:3])
@pytest.mark.parametrize(
    "name", ["mse_loss", "l1_loss", "huber_loss", "binary_cross_entropy_with_logits"]
)
def test_an_element_of_weight_zero_reaches_nothing(T, F, garbage, name):
    def loss_and_gradients(x, target):
        inputs = [T.tensor(v, requires_grad=True) for v in ([2.0, x], [0.25, target])]
        loss = getattr(F, name)(*inputs, weight=T.tensor([3.0, 0]), reduction="sum")
        return [v.tolist() for v in (loss, *T.autograd.grad(loss, inputs))]

    want = loss_and_gradients(0, 0)
    assert want[0] > 0 and want[1][1] == want[2][1] == 0
    assert loss_and_gradients(garbage, 0) == loss_and_gradients(0, garbage) == want
