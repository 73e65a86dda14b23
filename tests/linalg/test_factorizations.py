"""The factorisations and their decompositions, against LAPACK's through numpy and scipy."""

from functools import partial

import numpy as np
import pytest
import scipy.linalg

import graphbuilder as gb
from graphbuilder.linalg import eigh, qr, svd
from graphbuilder.linalg.composites import householder_p, lu_p
from graphbuilder.linalg.matrices import tridiagonal
from helpers import assert_close, assert_same, normal, run


@pytest.fixture(params=["simple", "xla", "decomposed"])
def backend(request, tiny):
    return tiny if request.param == "decomposed" else gb.get_backend(request.param)


def matrices(rows, columns, dtype):
    """A stack of two."""
    real, imag = (normal(2, rows, columns, dtype=np.float64, seed=seed) for seed in (0, 1))
    return (real + 1j * imag if np.dtype(dtype).kind == "c" else real).astype(dtype)


def adjoint(a):
    return a.conj().mT


def assert_near(actual, expected):
    assert_close(actual, expected, 100 * np.finfo(actual.dtype).eps)


def assert_orthonormal_columns(q):
    product = adjoint(q) @ q
    assert_near(product, np.broadcast_to(np.eye(q.shape[-1]), product.shape))


each_form = pytest.mark.parametrize(
    "a",
    [matrices(5, 3, np.float32), matrices(3, 5, np.complex128)],
    ids=["tall float32", "wide complex128"],
)


@each_form
def test_lu(backend, a):
    factors, pivots, _ = run(backend, lu_p.many, a)
    for i, matrix in enumerate(a):
        expected = scipy.linalg.lu_factor(matrix)
        assert_near(factors[i], expected[0])
        assert_same(pivots[i], expected[1].astype(np.int32))


def test_lu_goes_on_past_a_column_of_zeros(backend):
    a = np.float32([[0, 1, 2], [0, 2, 2], [0, 4, 2]])
    factors, pivots, _ = run(backend, lu_p.many, a)
    assert_same(factors, np.float32([[0, 1, 2], [0, 4, 2], [0, 0.5, 1]]))
    assert_same(pivots, np.int32([0, 2, 2]))


@each_form
def test_qr(backend, a):
    actual = run(backend, lambda a: [*householder_p.many(a), *qr(a), *qr(a, "complete")], a)
    packed, scales = np.linalg.qr(a, "raw")
    expected = [packed.mT, scales, *np.linalg.qr(a), *np.linalg.qr(a, "complete")]
    for ours, theirs in zip(actual, expected, strict=True):
        assert_near(ours, theirs)


@pytest.mark.parametrize(("dtype", "triangle"), [(np.float64, "L"), (np.complex64, "U")])
def test_eigh_reads_one_triangle(backend, dtype, triangle):
    a = matrices(9, 9, dtype)
    a[:, range(9), range(9)] = a.diagonal(0, 1, 2).real
    values, vectors = run(backend, partial(eigh, UPLO=triangle), a)
    assert_near(values, np.linalg.eigvalsh(a, triangle))
    assert_orthonormal_columns(vectors)
    read = np.triu if triangle == "U" else np.tril
    assert_near(read(vectors * values[:, None] @ adjoint(vectors)), read(a))


def check_svd(backend, a, full_matrices):
    u, values, vh = run(backend, partial(svd, full_matrices=full_matrices), a)
    expected = np.linalg.svd(a, full_matrices)
    assert (u.shape, vh.shape) == (expected.U.shape, expected.Vh.shape)
    assert_near(values, expected.S)
    assert_orthonormal_columns(u)
    assert_orthonormal_columns(adjoint(vh))
    rank = values.shape[-1]
    assert_near(u[..., :rank] * values[..., None, :] @ vh[..., :rank, :], a)


@each_form
def test_svd(backend, a):
    check_svd(backend, a, full_matrices=a.dtype == np.float32)


def test_svd_completes_the_vectors_that_a_low_rank_lacks(backend):
    a = matrices(6, 2, np.float64) @ matrices(2, 5, np.float64)
    a[1] = 0
    check_svd(backend, a, full_matrices=False)


def test_tridiagonal(backend):
    bands = np.float32([[9, 1, 2], [3, 4, 5], [6, 7, 9]])
    assert_same(run(backend, tridiagonal, *bands), np.float32([[3, 6, 0], [1, 4, 7], [0, 2, 5]]))


@pytest.mark.parametrize("name", ["simple", "xla"])
def test_vectors_have_numpy_s_signs(name):
    a, backend = normal(40, 40), gb.get_backend(name)
    assert_close(run(backend, eigh, a)[1], np.linalg.eigh(a)[1], 1e-4)
    assert_close(run(backend, svd, a)[0], np.linalg.svd(a)[0], 1e-4)


@pytest.mark.parametrize("size", [3, 8])
def test_products_of_a_low_rank_are_singular_on_every_backend(backend, size):
    whole = np.random.default_rng(0).integers(-4, 5, (2, 3000, size, size - 1)).astype(np.float32)
    inverses, determinants = run(
        backend, lambda a: (gb.linalg.inv(a), gb.linalg.det(a)), whole[0] @ whole[1].mT
    )
    assert np.isnan(inverses).all() and not determinants.any()


def test_sparse_matrices_are_singular_just_where_their_rank_is_low(backend):
    rng = np.random.default_rng(0)
    a = rng.integers(-3, 4, (4000, 12, 12)) * (rng.random((4000, 12, 12)) < 0.3) * 1.0
    assert_same(run(backend, gb.linalg.det, a) == 0, np.linalg.matrix_rank(a) < 12)


@pytest.mark.parametrize(
    "a",
    [
        np.eye(60) + 1e6 * np.eye(60, k=1),
        np.array([[1e160, 1e-160], [1e160, -1e-160]]),
        np.array([[2e307, 1e308], [1e307, 9e307]]),
    ],
)
def test_extreme_scales_are_not_singular(backend, a):
    assert_close(run(backend, gb.linalg.slogdet, a), np.linalg.slogdet(a))


def test_a_determinant_that_overflows_has_a_gradient(backend):
    a = np.diag([1e200, 1e200])
    assert_close(run(backend, gb.grad(gb.linalg.det), a) / 1e200, np.eye(2))


def test_an_ill_conditioned_system_is_still_solved(backend):
    a = scipy.linalg.hilbert(10)
    assert_close(run(backend, gb.linalg.solve, a, a.sum(1)), np.ones(10), 1e-2)


def test_a_side_that_is_not_finite_spoils_its_own_column(backend):
    x = run(backend, gb.linalg.solve, 2 * np.eye(2), np.array([[np.inf, 2], [0, 4]]))
    assert_same(x, np.array([[np.nan, 1], [np.nan, 2]]))
