"""The factorisations as ops. They take single or double precision."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphbuilder.core import dtypes
from graphbuilder.core.dim import smaller
from graphbuilder.core.dtypes import check_dtype
from graphbuilder.core.errors import ShapeError
from graphbuilder.core.node import Node
from graphbuilder.core.primitive import Primitive
from graphbuilder.core.requirements import agree, all_agree
from graphbuilder.core.shape import Dims, Shape, shape_of
from graphbuilder.linalg import factorizations, spectral
from graphbuilder.linalg.matrices import diagonal, positions
from graphbuilder.ops.arithmetic import sign
from graphbuilder.ops.define import check_min_rank, check_same_dtype
from graphbuilder.ops.logic import where
from graphbuilder.ops.transcendental import log
from graphbuilder.ops.triangular import triangular_solve

_KINDS = dtypes.INEXACT - dtypes.HALF


def _matrices(a: Shape, *, square: bool = False) -> tuple[Dims, int, int]:
    check_dtype(a.dtype, _KINDS)
    check_min_rank(a, 2)
    if square and not agree(a[-1], a[-2]):
        raise ShapeError(f"the last two axes of {a} must have one size")
    return a[:-2], a[-2], a[-1]


def _lu_rule(a: Shape) -> list[Shape]:
    """Gaussian elimination of each matrix of `a`, `[..., m, n]`, as in LAPACK's `getrf`.

    The first result has `U`, and below its diagonal `L`, whose own diagonal is ones. The second is
    int32 `[..., min(m, n)]`: step `k` swapped row `k` with that row, counted from 0. The third is
    int32 `[..., m]`: row `i` of `L @ U` is that row of `a`. This and the other factorisations take
    `float32`, `float64` or complex numbers. `eigh` and `svd` are given only finite ones, and the
    others may give anything for a matrix that is not.
    """
    batch, m, n = _matrices(a)
    return [a, *(shape_of(dtypes.int32, (*batch, size)) for size in (smaller(m, n), m))]


def _solve_rule(a: Shape, b: Shape) -> Shape:
    """The `x` with `a @ x == b`, for `a` of `[..., n, n]` and `b` of `[..., n, m]`.

    Both have the same leading dimensions. If `lu` meets a pivot of 0, that `x` must not be finite.
    """
    _matrices(a, square=True)
    check_same_dtype(a, b)
    if not all_agree(a.dims[:-1], b.dims[:-1]):
        raise ShapeError(f"a matrix of {a} does not fit right-hand sides of {b}")
    return b


def _solve(a: Node, b: Node) -> Node:
    packed, _, order = lu_p.many(a)
    half = triangular_solve(packed, factorizations.rows_at(b, order), unit_diagonal=True)
    return triangular_solve(packed, half, lower=False)


def _slogdet_rule(a: Shape) -> list[Shape]:
    """The sign of the determinant of each matrix of `a`, and the real log of its magnitude.

    Both may be anything for a singular matrix.
    """
    batch, _, _ = _matrices(a, square=True)
    return [shape_of(dtype, batch) for dtype in (a.dtype, dtypes.real_dtype(a.dtype))]


def _slogdet(a: Node) -> list[Node]:
    packed, swaps, _ = lu_p.many(a)
    pivots = diagonal(packed)
    signs = where(swaps == positions(swaps, -1), sign(pivots), -sign(pivots))
    return [signs.prod(-1), log(abs(pivots)).sum(-1)]


def _householder_rule(a: Shape) -> list[Shape]:
    """LAPACK's `geqrf` of `a`: `R` with the reflectors below it, and the scale of each of those."""
    batch, m, n = _matrices(a)
    return [a, shape_of(a.dtype, (*batch, smaller(m, n)))]


def _qr_rule(a: Shape, *, complete: bool) -> list[Shape]:
    """`Q` and `R` of each matrix of `a`, `[..., m, n]`, with the signs that `householder` gives.

    `Q` has `m` columns if it is `complete`, or else `min(m, n)`. `R` is zero below its diagonal.
    """
    batch, m, n = _matrices(a)
    k = m if complete else smaller(m, n)
    return [shape_of(a.dtype, (*batch, m, k)), shape_of(a.dtype, (*batch, k, n))]


def _qr(a: Node, *, complete: bool) -> list[Node]:
    return list(factorizations.unpacked_qr(*householder_p.many(a), complete=complete))


def _eigh_rule(a: Shape, *, vectors: bool) -> list[Shape]:
    """The real, rising eigenvalues of each Hermitian `a`; and with `vectors`, their columns."""
    batch, n, _ = _matrices(a, square=True)
    return [shape_of(dtypes.real_dtype(a.dtype), (*batch, n)), *[a] * vectors]


def _svd_rule(a: Shape, *, vectors: bool, complete: bool) -> list[Shape]:
    """The real, falling singular values of each matrix of `a`; and with `vectors`, `U` and `Vh`.

    Those two are square if they are `complete`, or else have a vector for each value.
    """
    batch, m, n = _matrices(a)
    k = smaller(m, n)
    sides = [(m, m), (n, n)] if complete else [(m, k), (k, n)]
    values = shape_of(dtypes.real_dtype(a.dtype), (*batch, k))
    return [values, *(shape_of(a.dtype, (*batch, *dims)) for dims in sides if vectors)]


def _svd(a: Node, *, vectors: bool, complete: bool) -> list[Node]:
    u, values, vh = spectral.svd(a, full_matrices=complete)
    return [values, u, vh] if vectors else [values]


def _several(name: str, rule: Callable[..., Any], decompose: Callable[..., Any]) -> Primitive:
    return Primitive(name, rule, decompose=decompose, several_results=True)


lu_p = _several("lu", _lu_rule, factorizations.lu)
solve_p = Primitive("solve", _solve_rule, decompose=_solve)
slogdet_p = _several("slogdet", _slogdet_rule, _slogdet)
householder_p = _several("householder", _householder_rule, factorizations.householder)
qr_p = _several("qr", _qr_rule, _qr)
eigh_p = _several("eigh", _eigh_rule, lambda a, vectors: spectral.eigh(a)[: 1 + vectors])
svd_p = _several("svd", _svd_rule, _svd)

#: Those that take one stack of matrices.
FACTORIZATIONS = ("lu", "slogdet", "householder", "qr", "eigh", "svd")
