"""Numerical corner cases. Expected values come from exact or 300-bit arithmetic."""

import cmath
import itertools
import math
import os
from collections import Counter
from fractions import Fraction

import mpmath
import pytest

mp = mpmath.mp.clone()
mp.prec = 300

INF, NAN = math.inf, math.nan
N = 67  # covers whole SIMD blocks of any width and leaves a ragged end

# dtype name: (significand bits, exponent of the smallest normal, of the largest)
FORMATS = {
    "float16": (11, -14, 15),
    "bfloat16": (8, -126, 127),
    "float32": (24, -126, 127),
    "float64": (53, -1022, 1023),
}
PARTS = {"complex64": "float32", "complex128": "float64"}


def real(x):
    return mp.mpf(x.numerator) / x.denominator if isinstance(x, Fraction) else mp.mpf(x)


def spacing(x, name):
    bits, low, _ = FORMATS[name]
    exponent = max(mp.frexp(x)[1] - 1, low) if x else low
    return mp.ldexp(1, exponent - bits + 1)


def nearest(x, name):
    """x rounded once to the named format, as a Python float."""
    x = real(x)
    if not mp.isfinite(x):
        return float(x)
    step = spacing(x, name)
    x = mp.nint(x / step) * step
    if abs(x) >= mp.ldexp(1, FORMATS[name][2] + 1):
        return INF if x > 0 else -INF
    return float(x)


def flat(x):
    return [v for item in x for v in flat(item)] if isinstance(x, list) else [x]


def check(got, want, name, ulps=2, note=""):
    """Every number in got is within ulps of want; with ulps=0 it is want rounded once."""
    want = real(want)
    best = nearest(want, name)
    values = set(flat(got))
    assert values
    for value in values:
        ok = value == best
        if not ok and math.isfinite(best) and math.isfinite(value):
            ok = abs(value - want) <= ulps * spacing(want, name)
        assert ok, f"{note} {name}: got {value!r}, right {best!r}"


def check_complex(got, want, name, ulps=4, note=""):
    want = mp.mpc(want)
    check([z.real for z in flat(got)], want.real, PARTS[name], ulps, f"{note} real")
    check([z.imag for z in flat(got)], want.imag, PARTS[name], ulps, f"{note} imag")


def spelled(values):
    """Text form, so that comparison tells -0.0 from 0.0 and matches NaN with NaN."""
    return [repr(v) for v in flat(values)]


def run_of(T, value, name):
    return T.tensor([value] * N, dtype=getattr(T, name))


def check_unary(T, op, name, inputs, ulps=2):
    for value in inputs:
        x = run_of(T, value, name)
        want = getattr(mp, op)(x[0].item())
        check(getattr(T, op)(x).tolist(), want, name, ulps, f"{op}({value})")


def check_complex_unary(T, op, name, inputs):
    for value in inputs:
        z = run_of(T, value, name)
        want = getattr(mp, op)(mp.mpc(z[0].item()))
        check_complex(getattr(T, op)(z).tolist(), want, name, note=f"{op}({value})")


def gradient(T, function, value, name):
    x = T.tensor(value, dtype=getattr(T, name), requires_grad=True)
    function(x).sum().backward()
    return x.grad.tolist()


def seeded(T, seed):
    return T.Generator().manual_seed(seed)


def evenness(draws, cells):
    """Chi-squared p-value for draws being spread equally over the cells."""
    counts = Counter(draws)
    assert set(counts) <= set(cells)
    mean = len(draws) / len(cells)
    statistic = sum((counts[c] - mean) ** 2 / mean for c in cells)
    return float(mp.gammainc((len(cells) - 1) / 2, statistic / 2, regularized=True))


# Position in the tensor


def test_pointwise_result_does_not_depend_on_position(T):
    """An element gives the same bits alone as it does inside a long tensor."""
    x = T.tensor([0.037 * i - 4.1 for i in range(256)], dtype=T.float32)
    for op in ("sigmoid", "sinh", "cosh", "exp", "tanh", "sin", "erf"):
        together = getattr(T, op)(x).tolist()
        alone = [getattr(T, op)(x[i]).item() for i in range(256)]
        assert [(op, a, b) for a, b in zip(together, alone) if a != b] == []


# Real functions at the ends of their range


def test_sinh_is_finite_up_to_its_own_overflow(T):
    """sinh stays finite in the band where exp has overflowed but half of it has not."""
    check_unary(T, "sinh", "float32", [88.0, 89.25, -89.25, 89.5])
    check_unary(T, "sinh", "float64", [709.5, 710.25, -710.25, 710.5])


def test_trig_of_huge_arguments(T):
    """sin, cos and tan keep full accuracy however large the angle."""
    for op in ("sin", "cos", "tan"):
        check_unary(T, op, "float32", [2.0**23 + 1, 7e8, -3e10, 5e21, 3.3e38])
        check_unary(T, op, "float64", [4e15, 1e22, -7e150, 6381956970095103 * 2.0**797])


def test_float64_functions_have_float64_accuracy_and_range(T):
    """Double-precision exp, sin, cos and erf do not inherit single-precision limits."""
    check_unary(T, "exp", "float64", [0.3, 95.0, 709.78, 709.79, -300.0, -740.0])
    for op in ("sin", "cos", "erf"):
        check_unary(T, op, "float64", [1e-4, 0.7, 1.5707, -2.9])


def test_expm1_and_exp_at_both_ends(T):
    """expm1 settles at -1 and exp fades through the subnormals; both overflow to inf."""
    for op in ("expm1", "exp"):
        check_unary(T, op, "float32", [-300.0, -100.0, -88.5, 1e-9, 88.72, 88.73, 300.0])


def test_gelu_is_the_identity_for_large_inputs(T):
    """gelu returns a large positive input unchanged, infinity included."""
    for value, form in itertools.product((12.0, INF, 3e38), ("tanh", "none")):
        x = run_of(T, value, "float32")
        got = T.nn.functional.gelu(x, approximate=form).tolist()
        check(got, x[0].item(), "float32", 1, f"gelu({value}, {form})")


def test_signbit_sees_negative_zero(T):
    """The sign bit of a zero is reported, flipped by negation and cleared by abs."""
    for name in FORMATS:
        x = T.tensor([-0.0, 0.0] * N, dtype=getattr(T, name))
        assert T.signbit(x).tolist() == [True, False] * N
        assert T.signbit(-x).tolist() == [False, True] * N
        assert T.signbit(x.abs()).tolist() == [False, False] * N


# Complex numbers


def test_complex_division_across_the_whole_range(T):
    """A representable quotient is returned for operands that are tiny or near the maximum."""
    for name, scale in (
        ("complex64", 2.0**-120),
        ("complex128", 2.0**-1000),
        ("complex64", 2.0**126),
        ("complex128", 2.0**1022),
    ):
        a = run_of(T, complex(3 * scale, scale), name)
        b = run_of(T, complex(2 * scale, 2 * scale), name)
        check_complex((a / b).tolist(), 1 - 0.5j, name, note=f"scale {scale}")


def test_complex_branch_cut_follows_the_sign_of_zero(T):
    """On the negative real axis the sign of the zero picks the side for sqrt and log."""
    for name, zero in itertools.product(PARTS, (0.0, -0.0)):
        value = complex(-9.0, zero)
        z = run_of(T, value, name)
        check_complex(T.sqrt(z).tolist(), cmath.sqrt(value), name)
        check_complex(T.log(z).tolist(), cmath.log(value), name)


def test_complex_sqrt_of_large_values(T):
    """Both parts of a square root are accurate, even when one dwarfs the other."""
    check_complex_unary(T, "sqrt", "complex64", [-4e25j, 3e38 + 3e38j, -1e18 + 7j])
    check_complex_unary(T, "sqrt", "complex128", [-3e22 - 5e5j, 1.5e308 - 1.5e308j])


def test_complex_asin_and_acos_far_from_the_origin(T):
    """Inverse sine and cosine of a large complex number are finite and accurate."""
    for op, name in itertools.product(("asin", "acos"), PARTS):
        check_complex_unary(T, op, name, [-3e4 + 1j, 2 - 5e19j, 7e17 + 1j])


# Division, remainders and powers


def test_fmod_is_exact_when_the_quotient_overflows(T):
    """fmod and remainder are exact even if dividend over divisor is out of range."""
    for name, a, b in (
        ("float32", 2.0**127, 3 * 2.0**-10),
        ("float64", 2.0**1023, 0.375),
        ("bfloat16", 2.0**127, 3 * 2.0**-10),
    ):
        want = Fraction(a) % Fraction(b)
        for op in (T.fmod, T.remainder):
            check(op(run_of(T, a, name), run_of(T, b, name)).tolist(), want, name, 0)


def test_zero_remainder_has_the_sign_of_the_divisor(T):
    """An exact multiple leaves a zero signed like the divisor, as in Python."""
    for a, b in itertools.product((6.0, -6.0), (3.0, -3.0)):
        got = T.remainder(run_of(T, a, "float32"), run_of(T, b, "float32")).tolist()
        assert set(spelled(got)) == {repr(a % b)}, (a, b)


def test_half_floor_divide_is_the_true_floor(T):
    """Floor division in 16-bit floats gives the exact floor whenever it is representable."""
    for name, dividends in (("bfloat16", range(512, 764, 4)), ("float16", range(2048, 2400, 2))):
        a = T.tensor(list(dividends), dtype=getattr(T, name))
        b = T.full((len(dividends),), 3, dtype=getattr(T, name))
        got = T.floor_divide(a, b).tolist()
        assert [(name, v, q, v // 3) for v, q in zip(dividends, got) if q != v // 3] == []


def test_integer_remainders_are_exact(T):
    """Integer fmod, remainder and floor division agree with Python for big and negative values."""
    for a, b in itertools.product((2**62 + 5, -(2**62) - 5, 2**24 + 1, -7), (2, 7, -7)):
        x, y = run_of(T, a, "int64"), run_of(T, b, "int64")
        assert T.fmod(x, y).tolist() == [a - b * int(Fraction(a, b))] * N
        assert T.remainder(x, y).tolist() == [a % b] * N
        assert T.floor_divide(x, y).tolist() == [a // b] * N


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_most_negative_integer_divided_by_minus_one_does_not_crash(T):
    """The one overflowing integer quotient wraps or raises; it never kills the process."""
    for mode, bits in itertools.product(("floor", "trunc"), (32, 64)):
        low = -(2 ** (bits - 1))
        a, b = run_of(T, low, f"int{bits}"), run_of(T, -1, f"int{bits}")
        child = os.fork()
        if child == 0:
            code = 1
            try:
                code = int(T.div(a, b, rounding_mode=mode).tolist() != [low] * N)
            except (RuntimeError, OverflowError):
                code = 0
            finally:
                os._exit(code)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 0, (mode, bits)


def test_pow_one_half_follows_the_rules_of_pow(T):
    """Raising -0.0 or -inf to the power 0.5 gives +0.0 or +inf, unlike sqrt."""
    for name in ("float32", "float64"):
        x = T.tensor([-0.0, -INF], dtype=getattr(T, name))
        want = spelled([math.pow(-0.0, 0.5), math.pow(-INF, 0.5)])
        assert spelled(T.pow(x, T.full_like(x, 0.5)).tolist()) == want
        assert spelled(T.pow(x, 0.5).tolist()) == want


# Accumulation


def test_half_mean_when_the_sum_is_out_of_range(T):
    """A float16 mean is right although neither the total nor the count fits in float16."""
    x = T.full((70000, 2), 3.0, dtype=T.float16)
    assert x.mean().item() == 3.0
    assert x.mean(0).tolist() == [3.0, 3.0]


def test_half_sum_along_a_dim_accumulates_wider(T):
    """Partial sums of 16-bit floats neither overflow nor stall, along either dim."""
    rows = [[60000.0] * 3] * 40 + [[-60000.0] * 3] * 40 + [[5.0] * 3]
    x = T.tensor(rows, dtype=T.float16)
    assert x.sum(0).tolist() == x.t().contiguous().sum(1).tolist() == [5.0] * 3
    for dtype in (T.float16, T.bfloat16):
        assert T.ones((6144, 3), dtype=dtype).sum(0).tolist() == [6144.0] * 3


def test_half_softmax_over_many_classes(T):
    """A flat softmax over n classes gives 1/n in 16-bit floats, along either dim."""
    n = 5000
    for name in ("float16", "bfloat16"):
        for shape, dim in (((2, n), 1), ((n, 2), 0)):
            x = T.zeros(shape, dtype=getattr(T, name))
            check(T.softmax(x, dim).tolist(), Fraction(1, n), name, 1)
            check(T.log_softmax(x, dim).tolist(), -mp.log(n), name, 1)


def test_half_addmv_accumulates_wider(T):
    """addmv in 16-bit floats keeps small terms that sit between large cancelling ones."""
    row = [4096.0] + [1.0] * 30 + [-4096.0]
    for dtype in (T.float16, T.bfloat16):
        matrix = T.tensor([row] * 3, dtype=dtype)
        vector, bias = T.ones(32, dtype=dtype), T.full((3,), 0.5, dtype=dtype)
        for m in (matrix, matrix.t().contiguous().t()):
            assert T.addmv(bias, m, vector).tolist() == [30.5] * 3, (dtype, m.stride())


def test_mean_and_var_near_the_largest_float32(T):
    """Equal huge values have that value as mean and zero as variance."""
    x = run_of(T, 2.0**127, "float32")
    assert x.var().item() == 0.0
    check(x.mean().item(), 2.0**127, "float32")


def test_float32_mean_along_the_outer_dim_does_not_drift(T):
    """Summing millions of rows down a strided dim stays within a few ulps."""
    n = 3_000_000
    x = T.full((n, 2), 287.3, dtype=T.float32)
    value = Fraction(x[0, 0].item())
    check(x.mean(0).tolist(), value, "float32", 16)
    check(x.sum(0).tolist(), value * n, "float32", 16)


def test_norm_when_the_squares_are_out_of_range(T):
    """A representable norm, and its gradient, survive overflow or underflow of the squares."""
    for name, power in (("float32", 70), ("float32", -90), ("float64", 600), ("float64", -600)):
        values = [3 * 2.0**power, 4 * 2.0**power]
        check(T.tensor(values, dtype=getattr(T, name)).norm().item(), 5 * 2.0**power, name)
        slope = gradient(T, lambda x: x.norm(), values, name)
        check(slope[0], Fraction(3, 5), name)
        check(slope[1], Fraction(4, 5), name)


def test_variance_and_layer_norm_with_a_large_offset(T):
    """A large common offset does not disturb var or layer_norm."""
    steps = [-3.0, -1.0, 1.0, 3.0] * 16
    x = T.tensor([30000 + s for s in steps], dtype=T.float32)
    check(x.var(correction=0).item(), 5, "float32")
    got = T.nn.functional.layer_norm(x, (64,), eps=1e-5).tolist()
    assert got == pytest.approx([s / math.sqrt(5 + 1e-5) for s in steps], rel=1e-3)


# NaN in comparisons and orderings


def test_minimum_and_maximum_propagate_nan_from_either_side(T):
    """A NaN operand wins whichever argument it is."""
    for name, op in itertools.product(FORMATS, (T.min, T.max, T.minimum, T.maximum)):
        a, b = run_of(T, 2.0, name), run_of(T, NAN, name)
        assert set(spelled([op(a, b).tolist(), op(b, a).tolist()])) == {"nan"}


def test_argmax_and_argmin_point_at_the_first_nan(T):
    """With NaNs present, max and min are NaN and the index is that of the first one."""
    for name, at in itertools.product(FORMATS, (0, 9, 40, N - 1)):
        values = [float(i % 11) for i in range(N)]
        values[at] = values[-1] = NAN
        x = T.tensor(values, dtype=getattr(T, name))
        assert x.argmax().item() == x.argmin().item() == at
        assert x.max(0).indices.item() == x.min(0).indices.item() == at
        assert math.isnan(x.max().item()) and math.isnan(x.min().item())


def test_nan_of_either_sign_sorts_above_infinity(T):
    """sort and topk rank every NaN highest, whatever its sign bit."""
    for name in FORMATS:
        x = T.tensor([1.0, -NAN, INF, -INF, NAN] * 20, dtype=getattr(T, name))
        want = spelled([[v] * 20 for v in (-INF, 1.0, INF, NAN, NAN)])
        assert spelled(x.sort().values.tolist()) == want
        assert spelled(x.sort(descending=True).values.tolist()) == want[::-1]
        assert spelled(x.topk(41).values.tolist()) == want[::-1][:41]
        assert spelled(x.topk(61, largest=False).values.tolist()) == want[:61]


# Ranges


def test_int64_arange_matches_python_range(T):
    """Integer arange has exactly the length and values of range, also above 2**53."""
    step = 2**55 + 3
    for args in (
        (0, 90 * step, step),
        (0, 90 * step + 1, step),
        (2**60 + 1, 2**60 + 40, 1),
        (2**60 + 40, 2**60, -3),
    ):
        assert T.arange(*args, dtype=T.int64).tolist() == list(range(*args)), args


def test_linspace_is_exact_on_a_representable_grid(T):
    """linspace returns its end points exactly, and every point when all are representable."""
    got = T.linspace(0, 3 * 5999, 6000, dtype=T.float32).tolist()
    assert got == list(range(0, 18000, 3))
    for name in FORMATS:
        got = T.linspace(-0.3, 0.7, N, dtype=getattr(T, name)).tolist()
        assert (got[0], got[-1]) == (nearest(-0.3, name), nearest(0.7, name))


# Overlap and output layout


def test_in_place_add_of_own_transpose(T):
    """Adding a matrix's transpose to it in place reads the values from before the write."""
    for columns in (4, 3):
        x = T.arange(3 * columns).reshape(3, columns)[:, :3]
        x += x.t()
        assert x.tolist() == [[(columns + 1) * (i + j) for j in range(3)] for i in range(3)]


def test_writing_to_an_expanded_tensor_raises(T):
    """An output whose elements share one address is refused and left untouched."""
    base = T.tensor([0.5])
    for write in (lambda y: y.sin_(), lambda y: y.add_(1), lambda y: T.exp(T.ones(4), out=y)):
        with pytest.raises(RuntimeError):
            write(base.expand(4))
    assert base.tolist() == [0.5]


def test_strided_out_receives_the_result(T):
    """A non-contiguous out= gets the same values as a fresh result and its gaps are kept."""
    x = T.arange(12, dtype=T.float64).reshape(3, 4) / 4
    for op, args in ((T.exp, ()), (T.cumsum, (1,)), (T.softmax, (0,)), (T.log_softmax, (1,))):
        store = T.full((3, 8), -7.0, dtype=T.float64)
        op(x, *args, out=store[:, ::2])
        want = flat(op(x, *args).tolist())
        assert flat(store[:, ::2].tolist()) == pytest.approx(want, rel=1e-14), op
        assert flat(store[:, 1::2].tolist()) == [-7.0] * 12, op


def test_mv_ignores_what_out_held_before(T):
    """Old NaNs in out=, or in an addend scaled by beta=0, do not reach the product."""
    for name in FORMATS:
        dtype = getattr(T, name)
        matrix, vector = T.ones((6, 9), dtype=dtype).t(), T.tensor(2.0, dtype=dtype).expand(6)
        stale = T.full((9,), NAN, dtype=dtype)
        assert T.addmv(stale, matrix, vector, beta=0).tolist() == [12.0] * 9
        assert T.mv(matrix, vector, out=stale).tolist() == [12.0] * 9


# Empty and 0-d tensors


def test_matmul_over_an_empty_inner_dim_is_zero(T):
    """A product with no terms is all zeros, whatever the output memory held."""
    for dtype in (T.float32, T.bfloat16, T.int64):
        a, b = T.ones((2, 4, 0), dtype=dtype), T.ones((2, 0, 5), dtype=dtype)
        want = [[[0] * 5] * 4] * 2
        assert (a @ b).tolist() == want
        assert T.bmm(a, b, out=T.full((2, 4, 5), 9, dtype=dtype)).tolist() == want


def test_zero_dim_tensors_act_as_one_element(T):
    """Sorting and selecting on a 0-d tensor return that element; only dims 0 and -1 exist."""
    x = T.tensor(2.5)
    for values, indices in (x.kthvalue(1), x.median(0), x.sort(-1), x.topk(1), x.max(0)):
        assert (values.tolist(), indices.tolist()) == (2.5, 0)
    assert x.sum(0).tolist() == x.cumsum(-1).tolist() == 2.5
    with pytest.raises(IndexError):
        x.kthvalue(1, dim=1)


# Random numbers


def test_uniform_never_returns_its_upper_bound(T):
    """Uniform samples stay in the half-open interval after rounding to a narrow format."""
    g = seeded(T, 1)
    for dtype in (T.float16, T.bfloat16, T.float32):
        x = T.rand(200_000, dtype=dtype, generator=g)
        assert x.min().item() >= 0 and x.max().item() < 1
        for low, high in ((-2, 6), (100, 101)):
            x.uniform_(low, high, generator=g)
            assert low <= x.min().item() and x.max().item() < high, (dtype, low, high)


def test_multinomial_never_picks_zero_probability(T):
    """Categories of weight zero are never drawn, with or without replacement."""
    g = seeded(T, 3)
    live = {3, 17, 30}
    row = [0.0] * 40
    row[3], row[17], row[30] = 1.0, 2.0**-24, 0.5
    for name in FORMATS:
        weights = T.tensor(row, dtype=getattr(T, name))
        assert set(T.multinomial(weights, 50_000, True, generator=g).tolist()) <= live
        picks = T.multinomial(weights.repeat(2000, 1), 3, False, generator=g).tolist()
        assert set(flat(picks)) == live, name


def test_randint_has_no_modulo_bias(T):
    """randint is even over ranges that are a large fraction of 2**8, 2**32 or 2**64."""
    g = seeded(T, 4)
    for dtype, low, span in (
        (T.uint8, 0, 3 * 2**6),
        (T.int64, 0, 3 * 2**30),
        (T.int64, 0, 3 * 2**61),
        (T.int64, -(2**63), 3 * 2**62),
    ):
        draws = T.randint(low, low + span, (30_000,), dtype=dtype, generator=g).tolist()
        assert evenness([(v - low) * 6 // span for v in draws], range(6)) > 1e-4, span


def test_randperm_is_uniform(T):
    """All orderings are equally likely and a long shuffle mixes its two ends."""
    g = seeded(T, 6)
    draws = [tuple(T.randperm(4, generator=g).tolist()) for _ in range(12_000)]
    assert evenness(draws, list(itertools.permutations(range(4)))) > 1e-4
    order = T.randperm(200_000, generator=g).tolist()
    assert sorted(order) == list(range(200_000))
    assert evenness([v // 20_000 for v in order[:5000]], range(10)) > 1e-4


# Closeness


def test_isclose_tells_large_integers_apart(T):
    """With zero tolerance, different integers are not close, however large."""
    for value in (2**24, 2**40, 2**62):
        a, b = T.tensor([value, value]), T.tensor([value, value + 1])
        assert T.isclose(a, b, rtol=0, atol=0).tolist() == [True, False], value


# Gradients


def test_std_and_norm_gradients_at_their_minimum(T):
    """Where std or norm is zero the gradient is the zero subgradient, not NaN."""
    assert gradient(T, lambda x: x.std(), [2.5] * 4, "float32") == [0.0] * 4
    assert gradient(T, lambda x: x.norm(), [0.0] * 4, "float32") == [0.0] * 4


def test_pow_gradients_at_a_zero_base(T):
    """0**y is flat in y for positive y, and x**0 is flat in x at zero."""
    assert gradient(T, lambda y: T.zeros(2) ** y, [0.5, 3.0], "float32") == [0.0, 0.0]
    assert gradient(T, lambda x: x**0, [0.0, 5.0], "float32") == [0.0, 0.0]
    assert gradient(T, lambda x: x ** T.zeros(2), [0.0, 5.0], "float32") == [0.0, 0.0]


def test_expm1_gradient_in_the_left_tail(T):
    """The slope of expm1 is exp(x) even after the value has rounded to -1."""
    for name, x in (("float64", -50.0), ("float32", -20.0), ("float32", -10.0)):
        check(gradient(T, T.expm1, x, name), mp.exp(x), name, 4)


def test_atan2_gradient_when_the_squares_are_out_of_range(T):
    """The slope of atan2 is finite and right whenever it is representable."""
    for name, v in (("float16", 2.0**-9), ("float16", 256.0), ("float32", 2.0**-80)):
        got = gradient(T, lambda p: T.atan2(p[0], p[1]), [v, v], name)
        check(got[0], 0.5 / v, name)
        check(got[1], -0.5 / v, name)
