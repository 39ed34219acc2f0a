"""Random numbers: the stream, generators, edges and mistakes."""

import copy
import math
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import random_stream as stream
import wick
from wick.testing._make_tensor import make_tensor

SEED, OFFSET = 0xFEDCBA9876543210, 0x123456789
FLOATS = [wick.float16, wick.bfloat16, wick.float32, wick.float64]
INTEGERS = [getattr(wick, f"{u}int{bits}") for u in ("u", "") for bits in (8, 16, 32, 64)]
DTYPES = [wick.bool, *INTEGERS, *FLOATS, wick.complex64, wick.complex128]
FILLS = [
    ("uniform_", (-1, 3)),
    ("normal_", (1, 2)),
    ("log_normal_", (0, 1)),
    ("exponential_", (2,)),
    ("cauchy_", (1, 2)),
    ("geometric_", (0.1,)),
    ("bernoulli_", (0.3,)),
    ("random_", (-5, 200)),
]


def seeded(offset=OFFSET):
    return wick.Generator().manual_seed(SEED).set_offset(offset)


def filled(method, *args, count=3000, dtype=wick.float32):
    return getattr(wick.empty(count, dtype=dtype), method)(*args, generator=seeded())


# The stream


def test_the_reference_gives_the_published_answers():
    ones = 2**32 - 1
    assert stream.philox([0] * 4, [0] * 2) == (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)
    assert stream.philox([ones] * 4, [ones] * 2) == (0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD)


@pytest.mark.parametrize("span", [1, 7, 200, 10**7, 10**9, 2**31 + 1, 2**32, 2**32 + 1, 2**63 + 1])
def test_integers_are_as_defined(span):
    for dtype in INTEGERS:
        limits = wick.iinfo(dtype)
        for low in {limits.min, limits.max - span} if span <= limits.max - limits.min else ():
            got = filled("random_", low, low + span, dtype=dtype, count=2100)
            assert got.tolist() == stream.integers(SEED, OFFSET, 2100, low, low + span), dtype


@pytest.mark.parametrize("dtype", [wick.bool, *INTEGERS, *FLOATS])
def test_integers_go_as_far_as_the_dtype(dtype):
    if dtype in FLOATS:
        low, top = -3, int(2 / wick.finfo(dtype).eps)
    else:
        low, top = (0, 1) if dtype is wick.bool else (wick.iinfo(dtype).min, wick.iinfo(dtype).max)
    for args, first in ((), 0), ((low, None), low):
        want = stream.integers(SEED, OFFSET, 500, first, top + 1)
        assert filled("random_", *args, dtype=dtype, count=500).tolist() == want


@pytest.mark.parametrize("bounds", [(0, 1), (-3, 5.5), (-7, -6.75), (2**24, 2**24 + 8)])
def test_uniforms_are_as_defined(bounds):
    for dtype, as_numpy in (wick.float32, np.float32), (wick.float64, np.float64):
        want = stream.uniforms(SEED, OFFSET, 3000, as_numpy, *bounds)
        assert filled("uniform_", *bounds, dtype=dtype).tolist() == want.tolist()


@pytest.mark.parametrize("dtype", FLOATS[:2])
@pytest.mark.parametrize("bounds", [(0, 1), (-3, 5.5), (-(2**-12), 2**-13)])
def test_16_bit_uniforms_are_float32_rounded_down(dtype, bounds):
    got, exact = filled("uniform_", *bounds, dtype=dtype), filled("uniform_", *bounds)
    above = got.nextafter(wick.full_like(got, math.inf))
    assert ((got.float() <= exact) & (exact < above.float())).numpy().all()


@pytest.mark.parametrize("dtype", FLOATS[:2])
@pytest.mark.parametrize(("method", "args"), FILLS[1:])
def test_other_16_bit_floats_round_once(dtype, method, args):
    assert wick.equal(filled(method, *args, dtype=dtype), filled(method, *args).to(dtype))


def test_a_permutation_sorts_64_bit_keys():
    keys = stream.integers(SEED, OFFSET, 5000, 0, 2**64)
    want = np.argsort(np.array(keys, np.uint64).view(np.int64), kind="stable").tolist()
    for dtype in wick.int64, wick.int16, wick.float32:
        assert wick.randperm(5000, dtype=dtype, generator=seeded()).tolist() == want


@pytest.mark.parametrize(("method", "args"), FILLS)
@pytest.mark.parametrize("dtype", [wick.bfloat16, wick.float32, wick.float64])
def test_only_the_logical_index_matters(method, args, dtype):
    whole = filled(method, *args, count=60_000, dtype=dtype)
    for count in 0, 1, 2, 31, 127, 128, 129, 511, 513, 1023, 1024, 1025:
        assert wick.equal(filled(method, *args, count=count, dtype=dtype), whole[:count])
    memory = wick.zeros(300, 401, dtype=dtype)
    for view in memory[:, 1::2], memory[:200, :300].t():
        getattr(view, method)(*args, generator=seeded())
        assert wick.equal(view.flatten(), whole)
    assert wick.equal(memory[200:, ::2], wick.zeros(100, 201, dtype=dtype))
    threads = wick.get_num_threads()
    try:
        for limit in 1, 5:
            wick.set_num_threads(limit)
            assert wick.equal(filled(method, *args, count=60_000, dtype=dtype), whole)
    finally:
        wick.set_num_threads(threads)


@pytest.mark.parametrize("dtype", [wick.complex64, wick.complex128])
def test_complex_numbers_are_pairs_of_draws(dtype):
    for method, args, of_parts in ("uniform_", (1, 2), (1, 2)), ("normal_", (1, 1), (1, 0.5**0.5)):
        view = wick.empty([1] * 15 + [101], dtype=dtype)[..., 1:]
        got = wick.view_as_real(getattr(view, method)(*args, generator=seeded()).flatten())
        assert wick.equal(got.flatten(), filled(method, *of_parts, count=200, dtype=got.dtype))


def test_factories_draw_as_the_methods_do():
    like, strided = wick.empty(3000), wick.empty(6000)[::2]
    for want, calls in (
        (filled("uniform_"), [(wick.rand, 3000), (wick.rand_like, like)]),
        (filled("normal_"), [(wick.randn, 3000), (wick.randn_like, like)]),
        (filled("normal_", 2), [(wick.normal, wick.full((3000,), 2.0))]),
        (filled("normal_", 2, 3), [(wick.normal, 2, 3, (3000,))]),
        (filled("normal_", 2, 3), [(wick.normal, 2, wick.full((3000,), 3.0))]),
        (filled("random_", 9), [(wick.randint, 9, (3000,)), (wick.randint_like, like, 9)]),
        (filled("random_", 2, 9), [(wick.randint, 2, 9, (3000,)), (wick.randint_like, like, 2, 9)]),
        (filled("bernoulli_", 0.3), [(wick.bernoulli, wick.full((3000,), 0.3))]),
    ):
        for function, *args in calls:
            assert function(*args, generator=seeded()).tolist() == want.tolist()
            for out in [] if "like" in function.__name__ else [wick.empty(0), like, strided]:
                assert function(*args, generator=seeded(), out=out) is out
                assert wick.equal(out, want)


@pytest.mark.parametrize("dtype", FLOATS)
def test_each_trial_has_its_own_probability(dtype):
    p = wick.tensor([0, 0.25, 1], dtype=dtype)
    got = wick.empty(1000, 3, dtype=wick.bool).bernoulli_(p, generator=seeded())
    u = filled("uniform_", dtype=wick.promote_types(dtype, wick.float32)).view(1000, 3)
    assert wick.equal(got, u < p)


def test_an_input_may_overlap_the_output():
    x = filled("uniform_", count=5001)
    want = wick.bernoulli(x[:-1], generator=seeded())
    assert wick.equal(x[1:].bernoulli_(x[:-1], generator=seeded()), want)
    x = filled("uniform_")
    want = wick.normal(x, x, generator=seeded())
    assert wick.equal(wick.normal(x, x, generator=seeded(), out=x), want)


# Generators


def test_every_call_advances_by_one():
    g, weights = seeded(0), wick.ones(5)
    calls = [(getattr(wick.empty(n), method), *args) for method, args in FILLS for n in (0, 5000)]
    calls += [(wick.multinomial, weights, n, again) for n in (1, 3) for again in (False, True)]
    calls += [(wick.multinomial, wick.ones(0, 3), 2), (wick.normal, weights, weights)]
    calls += [(wick.randperm, 0), (wick.randperm, 9), (wick.bernoulli, weights)]
    for count, (function, *args) in enumerate(calls, 1):
        function(*args, generator=g)
        assert g.get_offset() == count, function


def test_a_state_can_be_kept_in_every_way():
    g = seeded()
    assert bytes(g.get_state().tolist()) == (SEED + (OFFSET << 64)).to_bytes(16, "little")
    others = [wick.Generator("cpu").set_state(g.get_state()), g.clone_state(), copy.deepcopy(g)]
    others.append(pickle.loads(pickle.dumps(g)))
    want = wick.rand(9, generator=g)
    for other in others:
        assert (other.initial_seed(), other.device) == (SEED, wick.device("cpu"))
        assert wick.equal(wick.rand(9, generator=other), want)
    assert g.manual_seed(-1).initial_seed() == 2**64 - 1
    assert g.get_offset() == 0


def test_generators_leak_no_references():
    g = seeded()

    def counts_after(rounds):
        for _ in range(rounds):
            other = pickle.loads(pickle.dumps(g.clone_state())).manual_seed(g.seed())
            wick.rand(2, generator=other.set_state(g.get_state()).set_offset(3))
        return [sys.getrefcount(x) for x in (g, g.device, wick.Generator)]

    assert counts_after(1) == counts_after(50)


def test_the_default_generator_is_one_for_all_threads():
    assert wick.manual_seed(SEED) is wick.default_generator
    state = wick.get_rng_state()
    with ThreadPoolExecutor(4) as pool:
        got = list(pool.map(lambda _: wick.rand(40_000)[-4:].tolist(), range(200)))
    wick.set_rng_state(state)
    assert sorted(got) == sorted(wick.rand(40_000, generator=None)[-4:].tolist() for _ in got)
    assert wick.initial_seed() == SEED
    assert wick.seed() == wick.initial_seed() != SEED


def test_unseeded_generators_differ():
    assert len({wick.Generator().initial_seed() for _ in range(100)}) == 100
    command = [sys.executable, "-c", "import wick; print(wick.rand(4))"]
    assert subprocess.check_output(command) != subprocess.check_output(command)


def test_the_command_takes_a_seed():
    shown = subprocess.check_output(["wick", "eval", "rand(3)", "--seed", str(SEED)], text=True)
    assert shown.strip() == repr(wick.rand(3, generator=seeded(0)))
    for seed in "-1", "", "1.5", str(2**64):
        done = subprocess.run(
            ["wick", "eval", "1", "--seed", seed], capture_output=True, check=False
        )
        assert b"--seed takes" in done.stderr


# Edges


@pytest.mark.parametrize("dtype", FLOATS)
def test_uniforms_keep_inside_bounds_that_the_dtype_lacks(dtype):
    eps = wick.finfo(dtype).eps
    for low, high in (0.1, 0.3), (1 + eps / 4, 1 + 3.4 * eps), (-1 - 2.7 * eps, -1), (-6e4, 6e4):
        x = filled("uniform_", low, high, dtype=dtype, count=20_000)
        assert low <= x.min().item() < x.max().item() < high
        assert x.max() < wick.tensor(high, dtype=dtype)
    assert filled("uniform_", 1 - 2**-53, 1, dtype=dtype).max() < 1
    assert wick.equal(
        filled("uniform_", 0.1, 0.1, dtype=dtype), wick.full((3000,), 0.1, dtype=dtype)
    )


@pytest.mark.parametrize("dtype", FLOATS)
def test_extreme_parameters_give_neither_zero_nor_infinity(dtype):
    calls = [("exponential_", rate) for rate in (5e-324, 1e-38, 1e-5, 1e7, 1e300, math.inf)]
    calls += [("log_normal_", 0, 1000), ("geometric_", 5e-324), ("cauchy_", 0, 3e38)]
    for method, *args in calls:
        x = filled(method, *args, dtype=dtype).double().numpy()
        assert np.isfinite(x).all()
        assert method == "cauchy_" or x.min() > 0


@pytest.mark.parametrize("dtype", INTEGERS)
def test_geometric_counts_saturate(dtype):
    (count,) = set(filled("geometric_", 1e-300, dtype=dtype).tolist())
    assert 1 - 1e-7 < count / wick.iinfo(dtype).max <= 1


def test_integers_that_a_float_must_round_stay_in_bounds():
    with pytest.warns(UserWarning, match="only up to 256"):
        assert set(filled("random_", 1001, 1012, dtype=wick.bfloat16).tolist()) == {1004, 1008}
    with pytest.warns(UserWarning, match="only up to"):
        assert set(filled("random_", -(2**31) - 300, -(2**31) + 1).tolist()) == {
            -(2**31) - 256,
            -(2**31),
        }


@pytest.mark.parametrize("weight", [5e-324, 1e-310, 1, 1.7e308])
def test_weights_of_any_size_are_drawn_and_zeros_never(weight):
    weights, live = wick.zeros(300, 1100, dtype=wick.float64), {0, 511, 512, 1099}
    for position in live:
        weights[:, position] = weight
    for samples, replacement in (1, False), (3, True), (50, True), (4, False):
        got = wick.multinomial(weights, samples, replacement, generator=seeded())
        assert set(got.flatten().tolist()) == live
    assert all(set(row) == live for row in got.tolist())


def test_more_categories_than_float32_counts():
    weights = wick.ones(1, dtype=wick.float32).expand(2**24 + 2**23)
    got = wick.multinomial(weights, 3000, True, generator=seeded()).numpy()
    assert 900 < (got >= 2**24).sum() < 1100
    assert 1400 < (got % 2).sum() < 1600


MISTAKES = """
x.uniform_(2, 1, **g)                                    | greater than
x.uniform_(0, nan, **g)                                  | must be finite
x.half().uniform_(0, 1e5, **g)                           | must be finite
x.uniform_(-3e38, 3e38, **g)                             | overflows
x.int().uniform_(**g)                                    | not int32
x[:1].expand(3).uniform_(**g)                            | element
x.normal_(0, nan, **g)                                   | std must
wick.normal(x, x - 2, **g)                               | std must
wick.normal(x, x[:2], **g)                               | broadcast
wick.normal(x, x * 1j, **g)                              | must be real
x.log_normal_(0, 0, **g)                                 | std must
x.cauchy_(inf, **g)                                      | median must
x.cauchy_(sigma=-1, **g)                                 | sigma must
x.exponential_(0, **g)                                   | lambd must
x.geometric_(1, **g)                                     | between 0 and 1
x.bool().geometric_(0.5, **g)                            | not bool
x.bernoulli_(nan, **g)                                   | from 0 to 1
x.bernoulli_(x + wick.arange(3), **g)                    | not 3
x.bernoulli_(wick.tensor([0, nan, 1]), **g)              | not -?nan
x.bernoulli_(x[:2], **g)                                 | broadcast
x.bernoulli_(x.long(), **g)                              | not int64
x.random_(0, **g)                                        | must be less
x.random_(1.5, **g)                                      | must be an integer
x.char().random_(-129, 0, **g)                           | out of bounds for int8
x.long().random_(2**63 + 1, **g)                         | out of bounds for int64
x.bool().random_(3, **g)                                 | out of bounds for bool
x.bfloat16().random_(1001, 1004, **g)                    | holds no integer
wick.randint(3, (2,), dtype=wick.cfloat, **g)            | real dtype
wick.rand(3, dtype=wick.float32, out=x.long(), **g)      | can't be cast
wick.rand(4, out=wick.from_numpy(np.ones(3)), **g)       | .
wick.randperm(-1, **g)                                   | negative
wick.randperm(258, dtype=wick.bfloat16, **g)             | every integer
x.multinomial(0, **g)                                    | must be positive
x.multinomial(4, **g)                                    | 4 of 3
x[:0].multinomial(1, True, **g)                          | 1 of 0
x[0].multinomial(1, **g)                                 | 1 or 2 dim
x.long().multinomial(1, **g)                             | not int64
wick.tensor([1, nan]).multinomial(1, **g)                | is -?nan
wick.tensor([1, inf]).multinomial(2, **g)                | is inf
wick.tensor([1, -0.5]).multinomial(3, True, **g)         | is -0.5
wick.tensor([[1.0, 1], [0, 0]]).multinomial(1, **g)      | all zero
wick.tensor([[1.0, 1], [0, 1]]).multinomial(2, **g)      | only 1 positive
x.uniform_(generator=3)                                  | must be a generator
x.add(g["generator"])                                    | not Generator
g["generator"].manual_seed(2**64)                        | must be from
g["generator"].manual_seed(1.5)                          | integer
g["generator"].set_state(x)                              | uint8
g["generator"].set_state(x.byte())                       | 16 bytes
wick.Generator("abacus")                                 | abacus
"""


@pytest.mark.parametrize("line", MISTAKES.strip().splitlines(), ids=lambda s: s.split("  ")[0])
def test_a_refused_call_changes_nothing(line):
    source, cause = line.split("| ")
    g, x = seeded(), wick.ones(3)
    names = {"wick": wick, "np": np, "x": x, "nan": math.nan, "inf": math.inf}
    with pytest.raises((RuntimeError, TypeError, OverflowError), match=cause):
        eval(source, names | {"g": {"generator": g}})
    assert (g.initial_seed(), g.get_offset(), x.tolist()) == (SEED, OFFSET, [1, 1, 1])


# make_tensor


@pytest.mark.parametrize("dtype", DTYPES)
def test_make_tensor(dtype):
    def extremes(x):
        values = np.array((wick.view_as_real(x) if dtype.is_complex else x).tolist(), dtype=object)
        return values.min(), values.max()

    wick.manual_seed(0)
    x = make_tensor(40, 50, dtype=dtype, device="cpu", noncontiguous=True)
    assert (x.shape, x.dtype, x.stride()) == ((40, 50), dtype, (100, 2))
    usual = (0, 1) if dtype is wick.bool else (-9 * dtype.is_signed, 9)
    assert extremes(x) == pytest.approx(usual, abs=0.1)
    assert 0 not in make_tensor([500], dtype=dtype, low=0, high=1e-7, exclude_zero=True).tolist()
    assert make_tensor((), dtype=dtype).shape == ()
    if dtype is not wick.bool:
        limits = (wick.iinfo if dtype in INTEGERS else wick.finfo)(dtype)
        least, greatest = extremes(make_tensor(2000, dtype=dtype, low=-math.inf, high=math.inf))
        assert limits.min <= least < 0.9 * limits.min + 0.1 * limits.max
        assert 0.9 * limits.max < greatest <= limits.max


def test_make_tensor_refuses_what_it_cannot_make():
    last = {"memory_format": wick.channels_last}
    assert make_tensor(2, 3, 4, 5, dtype=wick.int8, **last).is_contiguous(**last)
    for options in (
        {"low": 3, "high": 3},
        {"low": math.nan},
        {"low": 200, "high": 300},
        {"requires_grad": True},
        {"noncontiguous": True, **last},
    ):
        with pytest.raises(ValueError, match="make_tensor"):
            make_tensor(2, dtype=wick.int8, **options)


def test_forked_children_share_a_stream_only_if_it_was_seeded():
    code = """if True:
        import os, wick
        generators = None, wick.Generator(), wick.Generator().manual_seed(1)
        for is_parent in (False, False, True):
            if is_parent or not os.fork():
                draws = (wick.randint(2**62, (), generator=g).item() for g in generators)
                print(*draws, flush=True)
                os._exit(0)
            os.wait()"""
    lines = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert [len(set(column)) for column in zip(*map(str.split, lines))] == [3, 3, 1]
