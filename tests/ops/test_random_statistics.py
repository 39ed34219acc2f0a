"""Each distribution against SciPy's, and the same tests against ones that are slightly wrong."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest
import wick
from scipy import stats

pytestmark = pytest.mark.usefixtures("default_device")

COUNT = 200_000
PASSES, FAILS = 1e-5, 1e-8  # p-values; the seeds are fixed, so no run differs from another
FLOATS = [wick.float16, wick.bfloat16, wick.float32, wick.float64]
INTEGERS = [getattr(wick, f"{u}int{bits}") for u in ("u", "") for bits in (8, 16, 32, 64)]

LAWS = {
    "uniform_": lambda low, high: stats.uniform(low, high - low),
    "normal_": stats.norm,
    "log_normal_": lambda mean, std: stats.lognorm(std, scale=math.exp(mean)),
    "exponential_": lambda rate: stats.expon(scale=1 / rate),
    "cauchy_": stats.cauchy,
    "geometric_": stats.geom,
    "bernoulli_": stats.bernoulli,
    "random_": stats.randint,
}
CONTINUOUS = {
    "uniform_": [(0, 1), (-3, 5), (100, 104)],
    "normal_": [(0, 1), (-2, 0.5), (5, 300)],
    "log_normal_": [(0, 1), (1, 0.25), (-1, 1.5)],
    "exponential_": [(1,), (0.01,), (40,)],
    "cauchy_": [(0, 1), (-1, 3), (2, 0.25)],
}
DISCRETE = {
    "geometric_": [(0.1,), (0.5,), (0.97,)],
    "bernoulli_": [(0.001,), (0.3,), (0.99,)],
    "random_": [(0, 2), (3, 10), (0, 96)],
}
TAILS = np.array([1e-4, 1e-3, 1e-2])
QUANTILES = np.concatenate([TAILS, np.arange(1, 40) / 40, 1 - TAILS])


def cases(table):
    return [(method, args) for method, several in table.items() for args in several]


@pytest.fixture
def g(request):
    return wick.Generator().manual_seed(sum(request.node.name.encode()))


def draw(g, method, args, dtype=wick.float32, count=COUNT):
    return (
        getattr(wick.empty(count, dtype=dtype), method)(*args, generator=g).cpu().double().numpy()
    )


def chi_squared(values, edges, below):
    """Of the counts between edges, where `below` is the chance of being at most each."""
    counts = np.bincount(np.searchsorted(edges, values), minlength=len(edges) + 1)
    expected = np.diff(below, prepend=0, append=1) * len(values)
    possible = expected > 0
    if counts[~possible].any():
        return 0
    return stats.chisquare(counts[possible], expected[possible]).pvalue


def continuous_fit(values, method, args, dtype=wick.float32):
    """The lesser p-value of chi-squared, with bins for the tails, and of Kolmogorov-Smirnov."""
    law = LAWS[method](*args)
    edges = wick.tensor(law.ppf(QUANTILES)).to(dtype)
    edges = wick.tensor(np.unique(edges.cpu().double().numpy())).to(dtype)
    following = edges.nextafter(wick.full_like(edges, math.inf)).cpu().double().numpy()
    edges = edges.cpu().double().numpy()
    # What rounds to an edge counts as it: uniforms round down, and the rest to nearest.
    reach = following if method == "uniform_" else (edges + following) / 2
    binned = chi_squared(values, edges, law.cdf(reach))
    return binned if dtype.itemsize == 2 else min(binned, stats.kstest(values, law.cdf).pvalue)


def discrete_fit(values, method, args):
    law = LAWS[method](*args)
    edges = np.unique(
        [law.support()[0] - 1, *law.ppf(np.append(QUANTILES, np.arange(1, 200) / 200))]
    )
    edges = edges[(law.sf(edges) > 5e-5) | (law.sf(edges) == 0)]
    return chi_squared(values, edges, law.cdf(edges))


def independence(first, second):
    """Of a table of eighths by rank, and of the correlation of ranks."""
    a, b = (stats.rankdata(x) / (len(x) + 1) for x in (first, second))
    table = stats.contingency.crosstab((a * 8).astype(int), (b * 8).astype(int)).count
    return min(stats.chi2_contingency(table).pvalue, stats.pearsonr(a, b).pvalue)


def far_tails(values, law):
    """Of the counts beyond the quantiles 1e-4 and 1e-5, on each side."""
    counts = [(q, (values < law.ppf(q)).sum()) for q in (1e-4, 1e-5)]
    counts += [(q, (values > law.isf(q)).sum()) for q in (1e-4, 1e-5)]
    return min(stats.binomtest(int(count), len(values), q).pvalue for q, count in counts)


def frequencies(outcomes, chances):
    counts = Counter(outcomes)
    assert set(counts) <= set(chances)
    expected = np.array(list(chances.values())) * len(outcomes)
    return stats.chisquare([counts[outcome] for outcome in chances], expected).pvalue


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("method", "args"), cases(CONTINUOUS))
def test_continuous_distributions_fit(g, method, args, dtype):
    assert continuous_fit(draw(g, method, args, dtype), method, args, dtype) > PASSES


@pytest.mark.parametrize("dtype", INTEGERS + FLOATS)
@pytest.mark.parametrize(("method", "args"), cases(DISCRETE))
def test_discrete_distributions_fit(g, method, args, dtype):
    assert discrete_fit(draw(g, method, args, dtype), method, args) > PASSES


def test_bools_and_rare_successes_fit(g):
    for method, args, dtype in (
        ("bernoulli_", (0.3,), wick.bool),
        ("random_", (0, 2), wick.bool),
        ("geometric_", (1e-5,), wick.int32),
        ("geometric_", (1e-12,), wick.int64),
    ):
        assert discrete_fit(draw(g, method, args, dtype), method, args) > PASSES


@pytest.mark.parametrize("dtype", [wick.complex64, wick.complex128])
def test_complex_parts_fit_and_are_independent(g, dtype):
    for make, *law in (wick.rand, "uniform_", (0, 1)), (wick.randn, "normal_", (0, 0.5**0.5)):
        z = make(COUNT // 2, dtype=dtype, generator=g).cpu().numpy()
        assert min(continuous_fit(z.real, *law), continuous_fit(z.imag, *law)) > PASSES
        assert independence(z.real, z.imag) > PASSES


@pytest.mark.parametrize("dtype", FLOATS[2:])
@pytest.mark.parametrize("method", CONTINUOUS)
def test_far_tails_fit(g, method, dtype):
    args = CONTINUOUS[method][0]
    assert far_tails(draw(g, method, args, dtype, 4_000_000), LAWS[method](*args)) > PASSES


@pytest.mark.parametrize("dtype", FLOATS[2:])
@pytest.mark.parametrize("method", CONTINUOUS | DISCRETE)
def test_calls_seeds_and_neighbours_are_independent(g, method, dtype):
    args, seed = (CONTINUOUS | DISCRETE)[method][1], g.initial_seed()
    first, second = (draw(g, method, args, dtype, 30_000) for _ in range(2))
    next_seed = draw(g.manual_seed(seed + 1), method, args, dtype, 30_000)
    pairs = [(first, second), (first, next_seed), (second, next_seed), (first[::2], first[1::2])]
    pairs += [(first[lag:], second[:-lag]) for lag in (2, 4)]
    assert min(independence(*pair) for pair in pairs) > PASSES


def test_calls_of_one_element_fit(g):
    values = np.array([wick.randn((), generator=g).item() for _ in range(50_000)])
    assert continuous_fit(values, "normal_", (0, 1)) > PASSES
    assert independence(values[:-1], values[1:]) > PASSES


@pytest.mark.parametrize("span", [3 * 2**22, 3 * 2**30, 3 * 2**62, 2**64 - 1])
def test_integers_favour_neither_a_third_nor_a_residue(g, span):
    values = wick.empty(COUNT, dtype=wick.uint64).random_(span, generator=g).cpu().numpy()
    cells = (values // (span // 3) * 3 + values % 3).tolist()
    assert frequencies(cells, dict.fromkeys(range(9), 1 / 9)) > PASSES


@pytest.mark.parametrize("dtype", FLOATS)
def test_tensors_of_parameters_fit(g, dtype):
    p = wick.tensor([0.01, 0.5, 0.875], dtype=dtype)
    trials = wick.bernoulli(p.expand(COUNT, 3), generator=g).cpu().double().numpy()
    normals = wick.normal(p.expand(COUNT, 3), 2 * p, generator=g).cpu().double().numpy()
    for column, value in enumerate(p.tolist()):
        assert discrete_fit(trials[:, column], "bernoulli_", (value,)) > PASSES
        assert continuous_fit(normals[:, column], "normal_", (value, 2 * value), dtype) > PASSES


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("rows", "samples"), [(1, 40_000), (5000, 1), (2000, 3)])
def test_multinomial_with_replacement_fits(g, dtype, rows, samples):
    weights = (wick.arange(900) % 5 * (1 + wick.arange(900) // 300)).to(dtype)
    got = (
        wick.multinomial(weights.expand(rows, -1), samples, True, generator=g)
        .flatten()
        .cpu()
        .numpy()
    )
    exact = weights.cpu().double().numpy()
    assert exact[got].all()
    edges = np.arange(1, 898, 11)
    assert chi_squared(got, edges, exact.cumsum()[edges] / exact.sum()) > PASSES


def chances_of_orders(weights, samples):
    def chance(order):
        left = [sum(weights) - sum(weights[j] for j in order[:i]) for i in range(samples)]
        return math.prod(weights[j] / rest for j, rest in zip(order, left))

    live = [i for i, weight in enumerate(weights) if weight]
    return {order: chance(order) for order in itertools.permutations(live, samples)}


def orders(g, weights, samples, dtype=wick.float32):
    rows = wick.tensor(weights, dtype=dtype).expand(COUNT // 2, -1)
    return list(map(tuple, wick.multinomial(rows, samples, generator=g).tolist()))


@pytest.mark.parametrize("dtype", FLOATS)
def test_multinomial_without_replacement_fits(g, dtype):
    weights = [1, 0, 2, 5, 0.5]
    assert frequencies(orders(g, weights, 3, dtype), chances_of_orders(weights, 3)) > PASSES


def test_many_categories_without_replacement_fit(g):
    weights = (wick.arange(1_000_000) % 3).float()
    got = wick.multinomial(weights, 5000, generator=g).cpu().numpy()
    assert len(set(got)) == 5000
    chances = {(half, weight): weight / 6 for half in (0, 1) for weight in (1, 2)}
    assert frequencies(list(zip(got // 500_000, got % 3)), chances) > PASSES


def test_permutations_fit(g):
    got = [tuple(wick.randperm(4, generator=g).tolist()) for _ in range(24_000)]
    assert frequencies(got, chances_of_orders([1] * 4, 4)) > PASSES
    long = wick.randperm(COUNT // 2, generator=g).cpu().numpy()
    assert independence(long, np.arange(len(long))) > PASSES
    assert independence(long[1:], long[:-1]) > PASSES


# The tests above can fail.


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("method", CONTINUOUS)
def test_a_scale_that_is_off_by_a_few_hundredths_fails(g, method, dtype):
    *location, scale = args = CONTINUOUS[method][0]
    values = draw(g, method, (*location, scale * 1.05), dtype)
    assert continuous_fit(values, method, args, dtype) < FAILS


def test_a_slightly_wrong_shape_fails(g):
    twelve_uniforms = draw(g, "uniform_", (-0.5, 0.5), count=(12, 400_000)).sum(0)
    assert continuous_fit(twelve_uniforms, "normal_", (0, 1)) < FAILS
    assert far_tails(draw(g, "normal_", (), count=4_000_000).clip(-4.2, 4.2), stats.norm) < FAILS


def test_slightly_wrong_chances_fail(g):
    assert discrete_fit(draw(g, "bernoulli_", (0.31,)), "bernoulli_", (0.3,)) < FAILS
    assert discrete_fit(draw(g, "geometric_", (0.104,)), "geometric_", (0.1,)) < FAILS
    assert discrete_fit(draw(g, "random_", (2**10,)) % 96, "random_", (0, 96)) < FAILS
    assert frequencies(orders(g, [1.1, 2, 5], 2), chances_of_orders([1, 2, 5], 2)) < FAILS


def test_a_slight_dependence_fails(g):
    first, second = (draw(g, "normal_", (), count=30_000) for _ in range(2))
    assert independence(first, second + 0.05 * first) < FAILS
    assert independence(first, second * (1 + 0.2 * abs(first))) < FAILS
