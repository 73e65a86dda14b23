"""Rank, pseudo-inverses and least squares, by singular values."""

from __future__ import annotations

from graphbuilder.core import dtypes
from graphbuilder.core.arguments import as_flag
from graphbuilder.core.dim import larger
from graphbuilder.core.errors import ArgumentError
from graphbuilder.core.free import FREE
from graphbuilder.core.node import Node, Operand
from graphbuilder.linalg.composites import svd_p
from graphbuilder.linalg.decompositions import mirrored, svdvals
from graphbuilder.linalg.finite import Finite
from graphbuilder.linalg.matrices import adjoint, squared
from graphbuilder.ops.convert import conj
from graphbuilder.ops.custom import custom_gradient
from graphbuilder.ops.define import check_min_rank, op
from graphbuilder.ops.layout import stretch
from graphbuilder.ops.logic import where
from graphbuilder.ops.routines.creation import as_inexact, asarray


def _cutoff(a: Node, **given: Operand | None) -> Node:
    """The share of the largest singular value at or below which the others count as 0."""
    chosen = [value for value in given.values() if value is not None]
    if len(chosen) > 1:
        raise ArgumentError(f"give only one of {' and '.join(given)}")
    check_min_rank(a.shape, 2)
    dtype = dtypes.real_dtype(dtypes.accumulator(a.dtype))
    if chosen:
        return asarray(chosen[0], dtype)
    return FREE.constant(larger(*a.shape[-2:]), dtype) * float(dtypes.float_info(dtype).eps)


def _counts(values: Node, cutoff: Node) -> Node:
    return values > values.max(-1, keepdims=True) * cutoff[..., None]


@op
def matrix_rank(
    A: Node, tol: Operand | None = None, hermitian: bool = False, *, rtol: Operand | None = None
) -> Node:
    """How many singular values are above `tol`, or `rtol` times the largest, as int64."""
    if A.ndim < 2:
        return A.any().astype(dtypes.int64)
    (a,) = as_inexact(mirrored(A) if as_flag(hermitian, "hermitian") else A)
    values, cutoff = svdvals(a.astype(dtypes.accumulator(a.dtype))), _cutoff(a, tol=tol, rtol=rtol)
    return (_counts(values, cutoff) if tol is None else values > cutoff[..., None]).sum(-1)


def _pinv(a: Node, cutoff: Node) -> Node:
    values, u, vh = svd_p.many(a, vectors=True, complete=False)
    inverses = where(_counts(values, cutoff), 1 / values, 0).astype(a.dtype)
    return adjoint(vh) @ (inverses[..., None] * adjoint(u))


def _pinv_gradient(cotangent: Node, p: Node, a: Node, cutoff: Node) -> tuple[Node, None]:
    """Golub and Pereyra's, which unlike that of the vectors holds where singular values repeat."""
    g, h = cotangent.mT, adjoint(p)
    left, right = g @ (p @ h), h @ (p @ g)
    rest = left - a @ (p @ left) + right - right @ (p @ a)
    return conj(rest - h @ (conj(cotangent) @ h)), None


@op
def pinv(
    a: Node, rcond: Operand | None = None, hermitian: bool = False, *, rtol: Operand | None = None
) -> Node:
    """The pseudo-inverse, without singular values of up to `rtol` or `rcond` times the largest."""
    given = Finite(mirrored(a) if as_flag(hermitian, "hermitian") else a)
    cutoff = stretch(_cutoff(given.matrices, rcond=rcond, rtol=rtol), a.shape[:-2])
    return given.result(custom_gradient(_pinv, _pinv_gradient)(given.safe, cutoff))


@op
def lstsq(a: Operand, b: Operand, rcond: Operand | None = None) -> tuple[Node, Node, Node, Node]:
    """The shortest `x` that brings `a @ x` nearest to `b`, where `b` is one vector or has matrices.

    Also the squared error of each column, and the rank and singular values of `a`.
    """
    a, b = as_inexact(a, b)
    check_min_rank(b.shape, 1)
    dtype = a.dtype
    a, b = (x.astype(dtypes.accumulator(dtype)) for x in (a, b))
    sides = b[:, None] if b.ndim == 1 else b
    if rcond is not None:  # to numpy, a negative one means the dtype's precision
        rcond = asarray(rcond, dtypes.real_dtype(a.dtype))
        rcond = where(rcond < 0, float(dtypes.float_info(rcond.dtype).eps), rcond)
    x = pinv(a, rcond) @ sides
    errors, parts = squared(a @ x - sides).sum(-2), dtypes.real_dtype(dtype)
    x = (x[..., 0] if b.ndim == 1 else x).astype(dtype)
    return x, errors.astype(parts), matrix_rank(a, rtol=rcond), svdvals(a).astype(parts)
