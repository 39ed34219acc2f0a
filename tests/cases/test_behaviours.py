"""Everyday semantics: comparison, promotion, in-place rules, reductions and sampling."""

import cmath
import itertools
import math
import operator
import pickle
import statistics
import warnings
from collections import Counter

import pytest
from scipy import stats

INF, NAN = math.inf, math.nan
P_MIN = 1e-4
BITS = {"float16": 11, "bfloat16": 8, "float32": 24, "float64": 53}


def flat(x):
    return [v for item in x for v in flat(item)] if isinstance(x, list) else [x]


def rounded(x, name):
    """x rounded to the significand width of the named dtype (normal range only)."""
    fraction, exponent = math.frexp(x)
    return math.ldexp(round(math.ldexp(fraction, BITS[name])), exponent - BITS[name])


def seeded(T, seed):
    return T.Generator().manual_seed(seed)


def accepts(T, actual, expected, **options):
    try:
        T.testing.assert_close(actual, expected, **options)
    except AssertionError:
        return False
    return True


# Comparing


def test_assert_close_needs_both_tolerances_or_neither(T):
    """One tolerance without the other is a usage error, and both are keyword-only."""
    x = T.ones(3)
    assert accepts(T, x, x) and accepts(T, x, x, rtol=0, atol=0)
    for options in ({"rtol": 0.1}, {"atol": 0.1}):
        with pytest.raises(ValueError):
            T.testing.assert_close(x, x, **options)
    with pytest.raises(TypeError):
        T.testing.assert_close(x, x, 0.1, 0.1)


def test_assert_close_default_tolerances_follow_the_dtype(T):
    """Each float dtype has its own default rtol; integers must match unless told otherwise."""
    for dtype, near, far in (
        (T.float16, 1025, 1026),
        (T.bfloat16, 1040, 1048),
        (T.float32, 1024.001, 1024.002),
        (T.float64, 1024.0001, 1024.0002),
        (T.int64, 1024, 1025),
    ):
        expected = T.tensor([1024], dtype=dtype)
        assert accepts(T, T.tensor([near], dtype=dtype), expected), dtype
        assert not accepts(T, T.tensor([far], dtype=dtype), expected), dtype
    assert accepts(T, T.tensor([1025]), T.tensor([1024]), rtol=0.01, atol=0)


def test_assert_close_message(T):
    """The default message counts and locates mismatches; msg replaces or wraps it."""

    def message(**options):
        with pytest.raises(AssertionError) as caught:
            T.testing.assert_close(T.tensor([1.0, 2.0, 7.0, 4.0]), T.arange(1.0, 5.0), **options)
        return str(caught.value)

    default = message()
    assert "1 / 4" in default and "(2,)" in default
    assert message(msg="custom text") == "custom text"
    assert message(msg=lambda text: f"<{text}>") == f"<{default}>"


def test_assert_close_nan_and_infinity(T):
    """NaN matches NaN only under equal_nan; an infinity matches only itself."""
    nan, inf, one = T.tensor([NAN]), T.tensor([INF]), T.ones(1)
    assert not accepts(T, nan, nan)
    assert accepts(T, nan, nan, equal_nan=True)
    assert not accepts(T, nan, one, equal_nan=True)
    assert accepts(T, inf, inf)
    assert not accepts(T, -inf, inf) and not accepts(T, one, inf, rtol=1, atol=1)


def test_assert_close_checks_dtype_shape_and_device(T):
    """Dtypes must agree unless check_dtype is off, shapes always; check_device is accepted."""
    x = T.tensor([1.0, 0.0])
    for other in (x.double(), x.long(), x.bool()):
        assert not accepts(T, x, other)
        assert accepts(T, x, other, check_dtype=False)
    assert not accepts(T, x, x.reshape(1, 2))
    for flag in (True, False):
        assert accepts(T, x, x.to(x.device), check_device=flag)


def test_assert_close_on_python_scalars(T):
    """Plain real and complex numbers obey the same tolerance rule as tensors."""
    assert accepts(T, 10.5, 10.0, rtol=0.06, atol=0)
    assert not accepts(T, 10.5, 10.0, rtol=0.04, atol=0)
    assert accepts(T, 2 + 1.25j, 2 + 1j, rtol=0, atol=0.25)
    assert not accepts(T, 2 + 1.5j, 2 + 1j, rtol=0, atol=0.25)


def test_isclose_on_complex_uses_the_modulus(T):
    """Complex closeness measures distance in the plane, not each part separately."""
    for dtype in (T.complex64, T.complex128):
        a = T.tensor([3 + 4j, 4 + 4j, 100 + 1j, complex(NAN, 0)], dtype=dtype)
        b = T.tensor([0, 0, 100, complex(0, NAN)], dtype=dtype)
        assert T.isclose(a, b, rtol=0, atol=5).tolist() == [True, False, True, False]
        got = T.isclose(a, b, rtol=0.02, atol=0, equal_nan=True)
        assert got.tolist() == [False, False, True, True]


def test_isclose_on_bool_and_small_integers(T):
    """Bool and 8-bit inputs compare by true distance, with rtol scaling the second argument."""
    a, b = T.tensor([True, True, False]), T.tensor([True, False, True])
    assert T.isclose(a, b).tolist() == [True, False, False]
    assert T.isclose(a, b, rtol=0, atol=1).tolist() == [True] * 3
    a, b = T.tensor([0, 255, 3, 5], dtype=T.uint8), T.tensor([255, 0, 5, 3], dtype=T.uint8)
    assert T.isclose(a, b, rtol=0, atol=2).tolist() == [False, False, True, True]
    a, b = T.tensor([50, 100], dtype=T.int8), T.tensor([100, 50], dtype=T.int8)
    assert T.isclose(a, b, rtol=0.5, atol=0).tolist() == [True, False]


# Promotion, in-place operations and out=


def test_scalar_to_a_tensor_power_promotes(T):
    """A scalar base lifts the result only when it is of a higher kind than the exponent."""
    for base, given, result in (
        (2.5, T.int32, T.float32),
        (3, T.int32, T.int32),
        (2.5, T.float16, T.float16),
        (3, T.float64, T.float64),
        (2j, T.float32, T.complex64),
    ):
        got = base ** T.tensor([0, 1, 3], dtype=given)
        assert got.dtype == result
        assert got.tolist() == pytest.approx([1, base, base**3], rel=1e-6)


def test_integers_to_negative_powers(T):
    """A negative tensor exponent truncates toward zero; a negative scalar one is refused."""
    for dtype in (T.int8, T.int32, T.int64):
        base = T.tensor([1, -1, -1, 2, -5], dtype=dtype)
        assert (base ** T.tensor([-4, -3, -2, -1, -3], dtype=dtype)).tolist() == [1, -1, 1, 0, 0]
        with pytest.raises(RuntimeError):
            base**-1


def test_in_place_result_must_fit_the_dtype(T):
    """An in-place op whose result is of a higher kind raises and changes nothing."""
    x = T.tensor([4, 9], dtype=T.int32)
    for attempt in (lambda: x.pow_(0.5), lambda: x.add_(1.5), lambda: x.div_(2), x.sin_):
        with pytest.raises(RuntimeError, match="can't be cast"):
            attempt()
    assert x.tolist() == [4, 9] and x.dtype == T.int32
    with pytest.raises(RuntimeError, match="can't be cast"):
        T.ones(2).mul_(1j)


def test_out_is_resized(T):
    """An empty out= is resized silently, a wrongly sized one with a warning."""
    x = T.zeros((2, 3))
    out = T.empty(0)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert T.cosh(x, out=out) is out
    assert out.tolist() == [[1.0] * 3] * 2
    out = T.ones(4)
    with pytest.warns(UserWarning):
        T.sinh(x, out=out)
    assert out.tolist() == [[0.0] * 3] * 2


def test_augmented_assignment_stays_in_place(T):
    """Operators such as //= and /= return the same tensor and write through to its base."""
    for op in (
        operator.ifloordiv,
        operator.itruediv,
        operator.imod,
        operator.ipow,
        operator.iadd,
        operator.isub,
        operator.imul,
    ):
        base = T.tensor([7.0, -7.0, 5.0])
        view = base[:2]
        assert op(view, 2) is view
        assert base.tolist() == [op(7.0, 2), op(-7.0, 2), 5.0], op


# Arithmetic


def test_unary_function_method_in_place_and_out_agree(T):
    """Every spelling of sin, sinh, cosh, asin, exp and erf gives the right values."""
    values = [k / 32 for k in range(-32, 33)]
    for op, name in itertools.product(("sin", "sinh", "cosh", "asin", "exp", "erf"), BITS):
        x = T.tensor(values, dtype=getattr(T, name))
        want = pytest.approx(
            [getattr(math, op)(v) for v in values], rel=2.0 ** (2 - BITS[name]), abs=0
        )
        for got in (
            getattr(T, op)(x),
            getattr(x, op)(),
            getattr(x.clone(), op + "_")(),
            getattr(T, op)(x, out=T.empty_like(x)),
        ):
            assert got.dtype == x.dtype and got.tolist() == want, (op, name)


def test_integer_division(T):
    """div on integers is true division unless a mode is given; addcdiv refuses integers."""
    a, b = T.tensor([7, -7]), T.tensor([2, 2])
    assert T.div(a, b).dtype == T.float32 and T.div(a, b).tolist() == [3.5, -3.5]
    assert T.div(a, b, rounding_mode="trunc").tolist() == [3, -3]
    assert T.div(a, b, rounding_mode="floor").tolist() == (a // b).tolist() == [3, -4]
    with pytest.raises(RuntimeError):
        T.addcdiv(a, a, b)
    with pytest.raises(RuntimeError):
        (a // T.tensor([1, 0])).tolist()  # a GPU reports it at the next wait


def test_bfloat16_div_and_addcdiv_round_once(T):
    """bfloat16 div and addcdiv give the exact answer rounded once, also for large values."""
    tops = [float(8 * (131 + k)) for k in range(67)]
    bottoms = [float(3 + 2 * (k % 9)) for k in range(67)]
    a, b = T.tensor(tops, dtype=T.bfloat16), T.tensor(bottoms, dtype=T.bfloat16)
    assert (a / b).tolist() == [rounded(p / q, "bfloat16") for p, q in zip(tops, bottoms)]
    got = T.addcdiv(T.full_like(a, -50.0), a, b, value=0.5).tolist()
    assert got == [rounded(0.5 * p / q - 50, "bfloat16") for p, q in zip(tops, bottoms)]


def test_half_fmod_and_remainder(T):
    """In 16-bit floats fmod follows the dividend's sign and remainder the divisor's."""
    pairs = list(itertools.product((5.5, -5.5, 49152.0, -49152.0), (1.75, -1.75, 0.4375))) * 6
    for dtype in (T.float16, T.bfloat16):
        a, b = (T.tensor(list(column), dtype=dtype) for column in zip(*pairs))
        assert T.fmod(a, b).tolist() == [math.fmod(p, q) for p, q in pairs]
        assert T.remainder(a, b).tolist() == [p % q for p, q in pairs]
        assert all(map(math.isnan, T.fmod(a, 0).tolist() + T.remainder(a, 0).tolist()))


def test_half_mv_in_both_layouts(T):
    """A 16-bit matrix-vector product is the same for row-major and column-major storage."""
    for name, (m, n) in itertools.product(
        ("float16", "bfloat16"), ((3, 70), (70, 3), (1, 9), (9, 1))
    ):
        rows = [[(5 * i + 3 * j) % 17 - 4 for j in range(n)] for i in range(m)]
        vector = [j % 7 + 1 for j in range(n)]
        want = [rounded(sum(map(operator.mul, row, vector)), name) for row in rows]
        a, v = (T.tensor(data, dtype=getattr(T, name)) for data in (rows, vector))
        for matrix in (a, a.t().contiguous().t()):
            assert T.mv(matrix, v).tolist() == want, (name, m, n, matrix.stride())


def test_complex_gradients_are_conjugated(T):
    """Backward through a holomorphic f multiplies by the conjugate of its derivative."""
    point, seed = 0.5 - 0.75j, 2 + 1j
    for function, slope in (
        (lambda z: z * z, 2 * point),
        (lambda z: 1 / z, -(point**-2)),
        (T.exp, cmath.exp(point)),
        (T.sin, cmath.cos(point)),
        (lambda z: z * 3j, 3j),
        (lambda z: z.reshape(1, 1).t()[0], 1),
    ):
        z = T.tensor([point], dtype=T.complex128, requires_grad=True)
        function(z).backward(T.tensor([seed], dtype=T.complex128))
        assert z.grad.item() == pytest.approx(seed * slope.conjugate(), rel=1e-14)
    z = T.tensor(3 + 4j, dtype=T.complex128, requires_grad=True)
    z.abs().backward()
    assert z.grad.item() == pytest.approx(0.6 + 0.8j, rel=1e-14)
    with pytest.raises(RuntimeError):
        (z * z).backward()


# Reductions and selection


def test_var_over_dims(T):
    """var over one or two dims of 2-d to 4-d input honours unbiased and keepdim."""
    for shape in ((3, 5), (2, 3, 4), (2, 3, 2, 4)):
        cells = list(itertools.product(*map(range, shape)))
        values = [float(i * i % 23) for i in range(len(cells))]
        x = T.tensor(values, dtype=T.float64).reshape(shape)
        axes = range(len(shape))
        for dims in [(d,) for d in axes] + list(itertools.combinations(axes, 2)):
            groups = {}
            for cell, value in zip(cells, values):
                groups.setdefault(tuple(cell[d] for d in axes if d not in dims), []).append(value)
            for unbiased, keepdim in itertools.product((True, False), repeat=2):
                got = x.var(dims, unbiased=unbiased, keepdim=keepdim)
                spread = statistics.variance if unbiased else statistics.pvariance
                assert list(got.shape) == [
                    1 if d in dims else shape[d] for d in axes if keepdim or d not in dims
                ]
                assert flat(got.tolist()) == pytest.approx(
                    [spread(group) for group in groups.values()], rel=1e-13
                )


def test_min_along_a_dim_of_a_tall_matrix(T):
    """min(dim) on 100000 x 2 returns the smallest values and the first place each occurs."""
    rows = [[(7919 * i + 11) % 40009, (104729 * i + 5) % 30011] for i in range(100_000)]
    x = T.tensor(rows, dtype=T.float32)
    for dim, lines in ((0, list(zip(*rows))), (1, rows)):
        values, indices = x.min(dim=dim)
        assert indices.dtype == T.int64
        assert values.tolist() == [min(line) for line in lines]
        assert indices.tolist() == [line.index(min(line)) for line in lines]


def test_masked_select_broadcasts(T):
    """Input and bool mask broadcast together and picks come out in row-major order."""
    x = T.arange(6).reshape(2, 3)
    assert T.masked_select(x, T.tensor([True, False, True])).tolist() == [0, 2, 3, 5]
    assert T.masked_select(x[0], T.tensor([[True], [True]])).tolist() == [0, 1, 2, 0, 1, 2]
    assert T.masked_select(x.t(), x.t() > 0).tolist() == [3, 1, 4, 2, 5]
    assert tuple(T.masked_select(x, T.tensor(False)).shape) == (0,)
    for mask in (T.ones(3), T.tensor([True, False])):
        with pytest.raises(RuntimeError):
            T.masked_select(x, mask)


def test_kthvalue_with_nan(T):
    """kthvalue ranks NaN last and its index points at an element with the value returned."""
    row = [NAN, 4.0, -NAN, -1.0, INF, NAN, 2.0]
    for name in BITS:
        x = T.tensor(row, dtype=getattr(T, name))
        for k, want in enumerate([-1.0, 2.0, 4.0, INF, NAN, NAN, NAN], start=1):
            value, index = x.kthvalue(k)
            assert repr(value.item()) == repr(row[index.item()]) == repr(want)


# Sampling


def test_continuous_distributions_pass_ks(T):
    """Uniform, normal, log-normal, exponential and Cauchy samples fit their distributions."""
    g = seeded(T, 11)
    for dtype in (T.float32, T.float64):
        for method, args, law in (
            ("uniform_", (-3, 5), stats.uniform(-3, 8)),
            ("normal_", (2, 0.5), stats.norm(2, 0.5)),
            ("log_normal_", (1, 0.75), stats.lognorm(0.75, scale=math.e)),
            ("exponential_", (4,), stats.expon(scale=0.25)),
            ("cauchy_", (-1, 3), stats.cauchy(-1, 3)),
        ):
            draws = getattr(T.empty(20_000, dtype=dtype), method)(*args, generator=g).tolist()
            assert stats.kstest(draws, law.cdf).pvalue > P_MIN, (method, dtype)


def test_geometric_passes_chi_squared(T):
    """geometric_ counts trials from one, with the right frequencies."""
    g, n = seeded(T, 12), 30_000
    for dtype, p in itertools.product((T.float32, T.int64), (0.15, 0.6)):
        draws = T.empty(n, dtype=dtype).geometric_(p, generator=g).tolist()
        counts = Counter(min(v, 8) for v in draws)
        assert set(counts) == set(range(1, 9))
        want = [n * p * (1 - p) ** k for k in range(7)] + [n * (1 - p) ** 7]
        assert stats.chisquare([counts[k] for k in range(1, 9)], want).pvalue > P_MIN


def test_random_respects_its_bounds(T):
    """random_ covers [from, to) exactly and refuses empty or unrepresentable ranges."""
    g = seeded(T, 13)
    for name in ("int8", "int64", *BITS):
        x = T.empty(3000, dtype=getattr(T, name))
        assert set(x.random_(-3, 4, generator=g).tolist()) == set(range(-3, 4))
        assert set(x.random_(5, generator=g).tolist()) == set(range(5))
        with pytest.raises(RuntimeError):
            x.random_(2, 2)
    for dtype, top in ((T.bool, 1), (T.int8, 127), (T.uint8, 255), (T.bfloat16, 256)):
        x = T.empty(20_000, dtype=dtype).random_(generator=g)
        assert set(x.tolist()) == set(range(top + 1)), dtype
    for dtype, low, high in ((T.uint8, -1, 5), (T.int8, 0, 129), (T.float16, 0, 10**6)):
        with pytest.raises(RuntimeError):
            T.empty(4, dtype=dtype).random_(low, high)


def test_multinomial_advances_the_generator(T):
    """Successive calls share no run of draws, and restoring the state replays them."""
    weights = T.ones(1000)
    for replacement in (True, False):
        g = seeded(T, 14)
        state = g.get_state()
        calls = [T.multinomial(weights, 100, replacement, generator=g).tolist() for _ in range(5)]
        runs = [tuple(call[i : i + 6]) for call in calls for i in range(95)]
        assert len(set(runs)) == len(runs)
        g.set_state(state)
        assert T.multinomial(weights, 100, replacement, generator=g).tolist() == calls[0]


# The Python surface


def test_is_tensor(T):
    """is_tensor agrees with an isinstance check against Tensor."""
    for thing, want in (
        (T.ones(2), True),
        (T.tensor(1), True),
        (T.empty(0), True),
        ([1.0], False),
        (1.0, False),
        (None, False),
        (T.Tensor, False),
    ):
        assert T.is_tensor(thing) is isinstance(thing, T.Tensor) is want


def test_functions_can_be_pickled(T):
    """Module-level functions survive a pickle round trip as the same object."""
    for function in (T.sin, T.add, T.matmul, T.tensor, T.nn.functional.relu):
        assert pickle.loads(pickle.dumps(function)) is function
