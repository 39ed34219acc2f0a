"""Fourier transforms against NumPy's in extended precision, at lengths and in layouts that reach
each method, and the windows against SciPy's."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.signal
import torch
import wick

KINDS = ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]
LENGTHS = [
    *range(1, 36),
    49,
    61,
    64,
    67,
    95,
    96,
    97,
    122,
    134,
    243,
    400,
    512,
    997,
    1001,
    1994,
    2048,
]
LONG = [4096, 4099, 6561, 8198, 3721 * 5, 65536, 131101, 300000]
every_kind = pytest.mark.parametrize("kind", KINDS)
every_dtype = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def signal(kind, dtype, *shape):
    parts = np.random.default_rng(sum(shape)).standard_normal((2, *shape)).astype(dtype)
    return parts[0] if kind.startswith(("rfft", "ihfft")) else parts[0] + 1j * parts[1]


def relative_error(got, exact):
    return np.linalg.norm((got - exact).ravel()) / np.linalg.norm(exact.ravel())


def check(kind, x, *args, device="cpu", slack=1, **options):
    wide = x.astype(np.clongdouble if x.dtype.kind == "c" else np.longdouble)
    exact, theirs = (getattr(np.fft, kind)(given, *args, **options) for given in (wide, x))
    got = getattr(wick.fft, kind)(wick.from_numpy(x).to(device), *args, **options).cpu().numpy()
    assert got.shape == exact.shape and got.dtype.kind == exact.dtype.kind
    assert got.real.dtype == x.real.dtype
    limit = max(2.5 * np.finfo(x.dtype).eps, 1.5 * relative_error(theirs, exact))
    assert relative_error(got, exact) <= slack * limit, (x.shape, args)


def inputs_of(kind, n):
    return n // 2 + 1 if kind in ("irfft", "hfft") else n


@every_kind
@every_dtype
def test_every_length_alone_and_in_batches(kind, dtype):
    for n in LENGTHS:
        for count in (1, 3, 19):
            check(kind, signal(kind, dtype, count, inputs_of(kind, n)), n)
            check(kind, signal(kind, dtype, inputs_of(kind, n), count), n, axis=0, norm="ortho")


@every_kind
@every_dtype
def test_long_lines(kind, dtype):
    for n in LONG:
        check(kind, signal(kind, dtype, inputs_of(kind, n)), n)
    check(kind, signal(kind, dtype, 3, 2 * inputs_of(kind, 9000))[:, ::2], 9000, norm="forward")


@pytest.mark.parametrize("kind", ["fftn", "ifftn", "rfftn", "irfftn"])
def test_several_dimensions_cut_and_padded(kind):
    x = signal(kind, np.float64, 5, 130, 3, 22)
    for view in (x, x.transpose(2, 0, 3, 1), x[::2, 1::3, :, ::2]):
        check(kind, view)
        check(kind, view, (101, 7), (1, 3))
        check(kind, view, (4, 200), (3, 0))
    check(kind, signal(kind, np.float32, 4100, 2))


@every_kind
def test_on_each_device(kind, device):
    for n in (1, 2, 7, 128, 131, 400, 262):
        x = signal(kind, np.float32, inputs_of(kind, n), 3)
        check(kind, x, n, axis=0, device=device, slack=3)


@every_kind
def test_a_nan_stays_in_its_line(kind):
    x = wick.from_numpy(signal(kind, np.float32, 20, 67))
    clean = getattr(wick.fft, kind)(x)
    x[4, 5] = float("nan")
    got = getattr(wick.fft, kind)(x)
    assert got[4].isnan().all() and got[:4].equal(clean[:4]) and got[5:].equal(clean[5:])


@pytest.mark.parametrize("shape", [(300, 400), (3, 9000), (1, 9001), (200000,)])
def test_threads_do_not_change_a_result(shape):
    x, before = wick.from_numpy(signal("rfft", np.float32, *shape)), wick.get_num_threads()
    try:
        results = [(wick.set_num_threads(n), wick.fft.rfft(x))[1] for n in (1, 2, 5)]
    finally:
        wick.set_num_threads(before)
    assert all(result.equal(results[0]) for result in results)


def test_threads_share_more_tables_than_the_cache_holds():
    def work(n):
        x = signal("fft", np.float64, 40, n)
        return relative_error(wick.fft.fft(wick.from_numpy(x)).numpy(), np.fft.fft(x))

    with ThreadPoolExecutor(4) as pool:
        assert max(pool.map(work, [*range(900, 1000)] * 2)) < 1e-14


@pytest.mark.parametrize("n_fft, hop, width", [(400, 160, 400), (31, 7, 20), (8192, 3000, 8192)])
@pytest.mark.parametrize("center", [True, False])
def test_stft_and_its_inverse(n_fft, hop, width, center):
    x = signal("rfft", np.float64, 2, 21 * hop + n_fft)
    options = {"center": center, "normalized": True, "return_complex": True}
    got, want = (
        T.stft(
            T.from_numpy(x), n_fft, hop, width, T.hamming_window(width, dtype=T.float64), **options
        )
        for T in (wick, torch)
    )
    assert got.stride() == want.stride() and relative_error(got.numpy(), want.numpy()) < 1e-14
    if center:
        window = wick.hamming_window(width, dtype=wick.float64)
        back = wick.istft(got, n_fft, hop, width, window, normalized=True, length=x.shape[1])
        assert relative_error(back.numpy()[:, :-n_fft], x[:, :-n_fft]) < 1e-14


@pytest.mark.parametrize("sym", [True, False])
@pytest.mark.parametrize("n", [0, 1, 2, 9, 400])
def test_windows_and_frequencies(n, sym):
    plain = {key: {} for key in ["bartlett", "blackman", "cosine", "hamming", "hann", "nuttall"]}
    others = {"exponential": {"tau": 3.0}, "gaussian": {"std": 2.5}, "kaiser": {"beta": 14.0}}
    others |= {"general_cosine": {"a": [1, 1.9, 1.3]}, "general_hamming": {"alpha": 0.7}}
    for name, options in (plain | others).items():
        got = getattr(wick.signal.windows, name)(n, sym=sym, dtype=wick.float64, **options)
        want = getattr(scipy.signal.windows, name)(n, sym=sym, **options)
        np.testing.assert_allclose(got.numpy(), want, atol=4e-15, rtol=0, err_msg=name)
        assert not sym or got.equal(got.flip(0))
    for name in ["bartlett", "blackman", "hamming", "hann", "kaiser"]:
        got, want = (getattr(T, f"{name}_window")(n, not sym) for T in (wick, torch))
        np.testing.assert_allclose(got.numpy(), want.numpy(), atol=2e-6, err_msg=name)
    for name in ["fftfreq", "rfftfreq"] * (n > 0):
        got = getattr(wick.fft, name)(n, 0.1, dtype=wick.float64)
        np.testing.assert_allclose(got.numpy(), getattr(np.fft, name)(n, 0.1), rtol=1e-15)


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda x: wick.fft.fft(x, 0), "0 points"),
        (lambda x: wick.fft.fft(x[:0]), "0 points"),
        (lambda x: wick.fft.fft(x[0]), "1 dimensions"),
        (lambda x: wick.fft.irfft(x[:1]), "0 points"),
        (lambda x: wick.fft.fft(x, norm="both"), "norm must"),
        (lambda x: wick.fft.rfft(x * 1j), "needs real"),
        (lambda x: wick.fft.fftn(x, (2, 2), (0,)), "2 lengths"),
        (lambda x: wick.stft(x, 8), "return_complex"),
        (lambda x: wick.stft(x, 64, center=False, return_complex=True), "shorter"),
        (lambda x: wick.stft(x, 8, window=x, return_complex=True), "window of shape"),
        (lambda x: wick.istft(x.view(5, 4) * 1j, 8, window=x[:8] * 0), "cannot be recovered"),
        (lambda x: wick.hann_window(-1), "negative"),
        (lambda x: wick.hann_window(4, dtype=wick.int32), "floating-point"),
    ],
)
def test_mistakes(call, message):
    with pytest.raises(Exception, match=message):
        call(wick.ones(20))
