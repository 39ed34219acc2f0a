"""Factorisations and solvers, by their residuals and against SciPy, across the edges of blocks and
of groups of lanes."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import scipy.linalg
import torch
import wick
from wick import linalg

DTYPES = [np.float32, np.float64, np.complex64, np.complex128]
# A batch size and a side. Batches of 17 and 35 leave a tail of lanes.
SQUARES = [(1, 1), (35, 2), (17, 3), (9, 8), (17, 17), (17, 32), (1, 15), (3, 33), (1, 64)]
SQUARES += [(2, 65), (1, 97), (1, 131), (1, 200)]
SHAPES = [(count, n, n) for count, n in SQUARES]
SHAPES += [
    (17, 7, 3),
    (17, 3, 7),
    (19, 40, 2),
    (1, 300, 17),
    (1, 17, 300),
    (2, 150, 70),
    (1, 70, 150),
]
every_dtype = pytest.mark.parametrize("dtype", DTYPES)


def normal(dtype, *shape):
    parts = np.random.default_rng(sum(shape)).standard_normal((2, *shape))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


def adjoint(x):
    return x.conj().swapaxes(-1, -2)


def with_values(dtype, count, m, n, values):
    """Matrices with these singular values."""
    u, _, vh = np.linalg.svd(normal(dtype, count, m, n), full_matrices=False)
    return ((u * values) @ vh).astype(dtype)


def ill_conditioned(dtype, count, m, n):
    return with_values(dtype, count, m, n, np.geomspace(1, np.finfo(dtype).eps * 100, min(m, n)))


def definite(dtype, count, n):
    root = with_values(dtype, count, n, n, np.geomspace(1, np.finfo(dtype).eps ** 0.25, n))
    product = root @ adjoint(root)
    return (product + adjoint(product)) / 2


def run(function, *args, **options):
    args = [wick.from_numpy(x) if isinstance(x, np.ndarray) else x for x in args]
    results = function(*args, **options)
    return tuple(x.numpy() for x in results) if isinstance(results, tuple) else results.numpy()


def assert_product(want, *factors, epsilons=12):
    """The error is small beside the factors, as it is for a backward stable method."""
    got, scale = np.eye(factors[0].shape[-2]), 1
    for factor in factors:
        got, scale = got @ factor, scale * np.linalg.norm(factor, 2, (-2, -1)).astype(float)
    side = max(max(factor.shape[-2:]) for factor in factors)
    limit = (epsilons + side) * np.finfo(factors[0].dtype).eps * scale
    assert got.shape[-2:] == want.shape[-2:]
    assert np.all(np.abs(got - want).max((-2, -1)) <= limit)


def assert_orthonormal(q):
    assert_product(np.eye(q.shape[-1]), adjoint(q), q)


def assert_near(got, want, digits=50):
    """Relative to the largest element."""
    assert got.shape == want.shape
    assert np.abs(got - want).max() <= digits * np.finfo(got.dtype).eps * np.abs(want).max()


def layouts(x):
    """Row-major, column-major, and with gaps."""
    return x, np.ascontiguousarray(x.swapaxes(-1, -2)).swapaxes(-1, -2), x.repeat(2, -1)[..., ::2]


@every_dtype
@pytest.mark.parametrize("count, n", SQUARES)
def test_cholesky(dtype, count, n):
    a = definite(dtype, count, n)
    for lower in layouts(np.where(np.tri(n, dtype=bool), a, np.nan).astype(dtype)):
        factor = run(linalg.cholesky, lower)
        assert np.array_equal(factor, np.tril(factor))
        assert_product(a, factor, adjoint(factor))
    upper = run(linalg.cholesky, np.triu(a), upper=True)
    assert_product(a, adjoint(upper), upper)


@every_dtype
@pytest.mark.parametrize("shape", SHAPES)
def test_lu(dtype, shape):
    for a in layouts(ill_conditioned(dtype, *shape)):
        assert_product(a, *run(linalg.lu, a))
    if np.finfo(dtype).bits == 64:
        a = normal(dtype, *shape)
        packed, pivots = run(linalg.lu_factor, a)
        want, want_pivots = scipy.linalg.lu_factor(a[-1])
        assert np.array_equal(pivots[-1], want_pivots + 1)
        assert_near(packed[-1], want, 1e4)


@every_dtype
@pytest.mark.parametrize("count, n", SQUARES)
def test_solvers(dtype, count, n):
    a = ill_conditioned(dtype, count, n, n)
    assert_product(np.eye(n), a, run(linalg.inv, a))
    for columns, matrix in zip([1, 5, 67], layouts(a)):
        b = normal(dtype, count, n, columns)
        assert_product(b, a, run(linalg.solve, matrix, b))
        assert_product(b, a[:1], run(linalg.solve, matrix[0], b))
        assert_product(adjoint(b), run(linalg.solve, matrix, adjoint(b), left=False), a)


@every_dtype
@pytest.mark.parametrize("count, n", SQUARES)
def test_triangular_solves_read_one_triangle(dtype, count, n):
    lower = run(linalg.cholesky, definite(dtype, count, n))
    for upper, triangle in enumerate([lower, adjoint(lower)]):
        given = np.where(triangle == 0, np.nan, triangle).astype(dtype)
        for columns, matrix in zip([1, 2, 3, 70], layouts(given)[:2] * 2):
            b = normal(dtype, count, n, columns)
            assert_product(b, triangle, run(linalg.solve_triangular, matrix, b, upper=bool(upper)))


@every_dtype
@pytest.mark.parametrize("count, n", SQUARES)
def test_determinants(dtype, count, n):
    a = with_values(dtype, count, n, n, np.geomspace(0.5, 2, n))
    want = scipy.linalg.det(a.astype(np.complex128))
    sign, logarithm = run(linalg.slogdet, a)
    assert_near(run(linalg.det, a), want, 20 * n)
    assert_near(sign * np.exp(logarithm), want, 20 * n)


@every_dtype
@pytest.mark.parametrize("shape", SHAPES)
def test_qr(dtype, shape):
    for mode, a in zip(["reduced", "complete"], layouts(ill_conditioned(dtype, *shape))):
        q, r = run(linalg.qr, a, mode)
        assert np.array_equal(r, np.triu(r))
        assert_orthonormal(q)
        assert_product(a, q, r)
    for columns in 2, 40:
        b = normal(dtype, *shape[:2], columns)
        assert_product(run(wick.ormqr, *run(wick.geqrf, a), b), q, b)
        assert_product(run(wick.ormqr, *run(wick.geqrf, a), b, transpose=True), adjoint(q), b)


@pytest.mark.parametrize("shape", [(17, 4, 4), (1, 90, 70)])
@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_squares_of_the_elements_need_not_be_finite(shape, scale):
    a = normal(np.float32, *shape)
    scaled = a * np.float32(scale)
    assert_near(run(linalg.qr, scaled)[1] / scale, run(linalg.qr, a)[1], 200)
    assert_near(run(linalg.svdvals, scaled) / scale, run(linalg.svdvals, a))
    n = shape[-1]
    assert_near(run(linalg.eigvalsh, scaled[:, :n]) / scale, run(linalg.eigvalsh, a[:, :n]))


def hard_matrices(dtype, count, m, n):
    """Random, ill-conditioned, of rank 1, with equal singular values, diagonal, and zero."""
    yield normal(dtype, count, m, n)
    yield ill_conditioned(dtype, count, m, n)
    yield np.ones((count, m, n), dtype)
    yield with_values(dtype, count, m, n, 1)
    yield normal(dtype, count, m, n) * np.eye(m, n, dtype=dtype)
    yield np.zeros((count, m, n), dtype)


@every_dtype
@pytest.mark.parametrize("count, n", SQUARES[:-1])
def test_eigh(dtype, count, n):
    for half, triangle in zip(hard_matrices(dtype, count, n, n), "LULULU"):
        a = half + adjoint(half)
        read = np.tri(n, dtype=bool) if triangle == "L" else np.tri(n, dtype=bool).T
        given = np.where(read, a, np.nan).astype(dtype)
        values, vectors = run(linalg.eigh, given, triangle)
        want = scipy.linalg.eigvalsh(a.astype(np.complex128))
        assert_near(values, want)
        assert_near(run(linalg.eigvalsh, given, triangle), want)
        assert_orthonormal(vectors)
        assert_product(a, vectors * values[:, None], adjoint(vectors))


@every_dtype
@pytest.mark.parametrize("shape", [shape for shape in SHAPES if shape != (1, 200, 200)])
def test_svd(dtype, shape):
    k = min(shape[1:])
    for a, is_full in zip(hard_matrices(dtype, *shape), [True, False, True] * 2):
        u, s, vh = run(linalg.svd, a, is_full)
        want = scipy.linalg.svdvals(a.astype(np.complex128))
        assert_near(s, want)
        assert_near(run(linalg.svdvals, a), want)
        assert_orthonormal(u)
        assert_orthonormal(adjoint(vh))
        # LAPACK stops iterating at 50 epsilons.
        assert_product(a, u[..., :k] * s[:, None], vh[:, :k], epsilons=50)


@every_dtype
@pytest.mark.parametrize("count, n", [(5, 2), (2, 90)])
def test_eig(dtype, count, n):
    a = normal(dtype, count, n, n)
    values, vectors = run(linalg.eig, a)
    assert_product(vectors * values[:, None], a.astype(values.dtype), vectors)
    assert_near(np.sort(abs(run(linalg.eigvals, a))), np.sort(abs(scipy.linalg.eigvals(a))), 1000)


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize("m, n", [(9, 4), (4, 9), (80, 80), (20011, 3), (3001, 30), (40, 200)])
@pytest.mark.parametrize("lacking", [0, 2])
def test_least_squares_has_the_least_norm(dtype, m, n, lacking):
    rank = min(m, n) - lacking
    a = with_values(dtype, 2, m, n, np.r_[np.geomspace(1, 1e-3, rank), [0] * lacking])
    b = normal(dtype, 2, m, 5)
    want = scipy.linalg.lstsq(a[1], b[1], 1e-10)
    for driver in ["gelsy", "gelsd", "gels"][: 2 if lacking else 3]:
        x, residuals, found, values = run(linalg.lstsq, a, b, 1e-10, driver=driver)
        assert_near(x[1], want[0], 1e6)
        assert found.tolist() == ([] if driver == "gels" else [rank, rank])
        if m > n and not lacking and driver != "gelsy":
            assert_near(residuals[1], want[1], 1e3)
        if driver == "gelsd":
            assert_near(values[1], want[3])
    assert_near((run(linalg.pinv, a, rtol=1e-10) @ b)[1], want[0], 1e6)


@every_dtype
def test_each_exponential_is_scaled_by_itself(dtype):
    a = normal(dtype, 4, 6, 6) * np.array([1e-6, 0.1, 1, 8], dtype)[:, None, None]
    for got, matrix in zip(run(linalg.matrix_exp, a), a):
        assert_near(got, scipy.linalg.expm(matrix.astype(np.complex128)), 200)


@pytest.mark.parametrize("n", [3, 70, 150])
def test_a_failure_names_its_place_in_the_batch(n):
    a = wick.eye(n).repeat(4, 5, 1, 1)
    a[3, 2, n - 2, n - 2] = a[3, 4, 0, 0] = 0
    place = r"matrix \[3, 2\] of the batch is"
    for function in linalg.inv, linalg.lu_factor, lambda a: linalg.solve(a, wick.ones(n)):
        with pytest.raises(linalg.LinAlgError, match=f"{place} singular: pivot {n - 1} "):
            function(a)
    with pytest.raises(linalg.LinAlgError, match=f"{place} not positive-definite.* {n - 1} "):
        linalg.cholesky(a)
    for function in linalg.cholesky_ex, linalg.inv_ex, linalg.lu_factor_ex:
        assert function(a).info.tolist() == [[0] * 5] * 3 + [[0, 0, n - 1, 0, 1]]
    assert linalg.det(a)[3].tolist() == [1, 1, 0, 1, 0]
    assert issubclass(linalg.LinAlgError, RuntimeError)


EVERY_METHOD = [
    *(linalg.cholesky_ex, linalg.inv_ex, linalg.lu_factor_ex, linalg.det, linalg.qr, linalg.eigh),
    *(linalg.eigvalsh, linalg.svd, linalg.svdvals, linalg.eig, linalg.pinv, linalg.matrix_exp),
]


def results_of(function, a):
    results = run(function, a)
    return results if isinstance(results, tuple) else (results,)


@pytest.mark.parametrize("function", EVERY_METHOD)
@pytest.mark.parametrize("count, n", [(19, 4), (2, 70)])
@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_nan_stays_in_its_own_matrix(function, count, n, dtype, capfd):
    a = definite(dtype, count, n)
    clean = results_of(function, a)
    for bad in np.nan, np.inf:
        a[0, 2, 1] = a[0, 1, 2] = bad
        results = results_of(function, a)
        assert bad == np.inf or np.isnan(results[0][0]).any()
        assert all(np.array_equal(got[1:], want[1:]) for got, want in zip(results, clean))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("function", EVERY_METHOD[:9])
@pytest.mark.parametrize("count, n", [(999, 3), (5, 40), (1, 280)])
def test_threads_change_no_bit(function, count, n):
    a, before, found = definite(np.float32, count, n), wick.get_num_threads(), []
    try:
        for threads in 1, 2, 3:
            wick.set_num_threads(threads)
            found.append([x.tobytes() for x in results_of(function, a)])
    finally:
        wick.set_num_threads(before)
    assert found[0] == found[1] == found[2]


def test_the_widest_panels():
    a, b = normal(np.float32, 1, 800, 800), normal(np.float32, 1, 800, 530)
    assert np.abs(a @ run(linalg.solve, a, b) - b).max() < 0.05
    a = a @ adjoint(a) / 800 + np.eye(800, dtype=np.float32)
    assert_near(run(linalg.cholesky, a), scipy.linalg.cholesky(a, lower=True))


@pytest.mark.parametrize("shape", [(300, 290), (600, 40), (40, 600)])
def test_singular_values_of_larger_matrices(shape):
    a = ill_conditioned(np.float64, 1, *shape)
    assert_near(run(linalg.svdvals, a), scipy.linalg.svdvals(a))


def test_a_singular_matrix_has_the_cofactors_as_its_gradient():
    a = wick.tensor([[1.0, 2], [3, 6]], requires_grad=True)
    linalg.det(a).backward()
    wick.testing.assert_close(a.grad, wick.tensor([[6.0, -3], [-2, 1]]))


@pytest.mark.parametrize("function", [linalg.eigh, linalg.svd, linalg.eig, linalg.eigvals])
def test_repeated_values_have_a_gradient(function):
    a = wick.eye(3, requires_grad=True)
    values = function(a)
    if isinstance(values, tuple):
        values = values[function is linalg.svd]
    values.real.sum().backward()
    wick.testing.assert_close(a.grad, wick.eye(3))


def test_bad_pivots_are_refused():
    for pivot in 0, 3:
        with pytest.raises(RuntimeError, match="from 1 to the number of its rows"):
            linalg.lu_solve(wick.eye(2), wick.tensor([1, pivot], dtype=wick.int32), wick.eye(2))


def test_the_two_spellings_of_svd_do_not_mix():
    a = wick.eye(2)
    assert hasattr(wick.svd(a), "V") and hasattr(linalg.svd(a), "Vh")
    assert type(pickle.loads(pickle.dumps(linalg.svd(a)))) is wick.return_types.linalg_svd
    with pytest.raises(TypeError):
        wick.svd(a, full_matrices=False)


def test_a_decomposed_program_keeps_its_check(tmp_path):
    class Inverse(torch.nn.Module):
        def forward(self, a):
            return torch.linalg.inv(a)

    program = torch.export.export(Inverse(), (torch.eye(2),)).run_decompositions()
    torch.export.save(program, tmp_path / "inverse.pt2")
    inverse = wick.export.load(tmp_path / "inverse.pt2").module()
    assert inverse(2 * wick.eye(2)).tolist() == [[0.5, 0], [0, 0.5]]
    with pytest.raises(linalg.LinAlgError, match="singular"):
        inverse(wick.ones(2, 2))


WITHOUT_LAPACK = """
import wick
assert wick.linalg.svd(wick.eye(3)).S.tolist() == [1, 1, 1]
wick.linalg.lstsq(wick.eye(99), wick.eye(99))
wick.linalg.eig(wick.eye(3))
"""


def test_a_missing_lapack_says_what_to_install(tmp_path):
    environment = os.environ | {"WICK_LAPACK": str(tmp_path / "absent.so")}
    command = [sys.executable, "-c", WITHOUT_LAPACK]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert "eig: needs LAPACK, and found none: install scipy-openblas32" in done.stderr
