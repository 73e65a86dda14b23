"""Square systems, inverses and determinants. As in numpy, they are computed in double precision.

Whether elimination meets a pivot of exactly 0 depends on its order and its roundings. So that all
backends agree, a matrix counts as singular if a test solution may have no correct bit.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from graphbuilder.core import dtypes
from graphbuilder.core.errors import ShapeError
from graphbuilder.core.node import Node, Operand
from graphbuilder.core.operand import Int
from graphbuilder.core.requirements import agree
from graphbuilder.core.shape import as_int, broadcast_dims, shape_of
from graphbuilder.linalg.composites import lu_p, slogdet_p, solve_p, svd_p
from graphbuilder.linalg.finite import Finite, in_double, spoiled
from graphbuilder.linalg.matrices import as_square, diagonal
from graphbuilder.ops.arithmetic import quotient, square
from graphbuilder.ops.control import cond
from graphbuilder.ops.convert import conj
from graphbuilder.ops.custom import custom_gradient, stop_gradient
from graphbuilder.ops.define import check_min_rank, op
from graphbuilder.ops.layout import concatenate, matched, stretch
from graphbuilder.ops.logic import isfinite, where
from graphbuilder.ops.routines.creation import as_inexact, eye
from graphbuilder.ops.routines.products import vecdot
from graphbuilder.ops.transcendental import exp, sin, sqrt

#: While a solution grows by less than this, a matrix is far from singular.
_SUSPECT = 1e10
#: The relative error that an element of a matrix or of a residual may have.
_ROUNDING = 2**-49
#: With all rows and columns scaled to 1, a pivot above this is no rounding error.
_FIRM_PIVOT = 2**-40


def _probe(a: Node) -> Node:
    """A column of numbers from 1 to 3, which follow no pattern that a matrix is likely to have."""
    places = a.builder.iota(shape_of(dtypes.float64, (a.shape[-1], 1)))
    return stretch((2 + sin(square(places + 1))).astype(a.dtype), (*a.shape[:-1], 1))


def _equilibrated(a: Node) -> Node:
    """With 1 as the largest of each row and column. Roots come first, so that none underflows."""
    a = quotient(quotient(a, sqrt(_largest(a, -1))), sqrt(_largest(a, -2)))
    a = quotient(a, _largest(a, -1))
    return quotient(a, _largest(a, -2))


def _largest(x: Node, axis: int) -> Node:
    return abs(x).max(axis, keepdims=True).astype(x.dtype)


def _is_stable(a: Node) -> Node:
    """Whether each matrix is finite and regular, by the error bound of LAPACK's refinement.

    Where a solution is too large to compute that, the pivots decide.
    """
    a, probe = _equilibrated(a), _probe(a)
    x = solve_p(a, probe)
    # `y @ probe` is the length of `x`, and `y` says how each row's error adds to that.
    y = solve_p(a.mT, conj(quotient(x, _largest(x, -2))))
    errors = abs(probe - a @ x) + _ROUNDING * (abs(a) @ abs(x))
    bound, length = (abs(y) * errors).sum((-2, -1)), abs((y * probe).sum((-2, -1)))
    has_firm_pivots = (abs(diagonal(lu_p.many(a)[0])) > _FIRM_PIVOT).all(-1)
    return where(isfinite(bound), 2 * bound < length, has_firm_pivots)


def _solved(a: Node, b: Node) -> tuple[Node, Node]:
    """The solution, and `_is_stable`, which for most matrices one further column shows."""
    fixed = stop_gradient(a)
    both = solve_p(a, concatenate([_probe(a), b], -1))
    elements = fixed.reshape(*a.shape[:-2], a.shape[-1] ** 2)
    size = sqrt(vecdot(elements, elements).real)[..., None]
    growth = abs(stop_gradient(both[..., 0])) * size
    is_tame = ((growth < _SUSPECT) & (size > 1e-150)).all(-1)
    return both[..., 1:], cond(is_tame.all(), lambda: is_tame, lambda: is_tame | _is_stable(fixed))


@op
def solve(a: Operand, b: Operand) -> Node:
    """The `x` with `a @ x == b`, where `b` is a vector or matrices. NaN if `a` is singular."""
    a, b = as_inexact(a, b)
    check_min_rank(b.shape, 1)
    a, sides = as_square(a), b[:, None] if b.ndim == 1 else b
    if not agree(a.shape[-1], sides.shape[-2]):
        raise ShapeError(f"a matrix of {a.shape} does not fit right-hand sides of {b.shape}")
    batch = broadcast_dims(a.shape[:-2], sides.shape[:-2])
    a, sides = stretch(a, batch + a.shape[-2:]), stretch(sides, batch + sides.shape[-2:])
    sides = matched(sides, (*a.shape[:-1], sides.shape[-1]))
    x, is_regular = _solved(in_double(a), in_double(sides))
    is_valid = is_regular[..., None, None] & isfinite(sides).all(-2, keepdims=True)
    x = spoiled(x, is_valid).astype(a.dtype)
    return x[..., 0] if b.ndim == 1 else x


@op
def inv(a: Node) -> Node:
    """The inverse. NaN if `a` is singular."""
    (a,) = as_inexact(as_square(a))
    return solve(a, eye(a.shape[-1], dtype=a.dtype))


class SlogdetResult(NamedTuple):
    """The determinant is `sign * exp(logabsdet)`."""

    sign: Node
    logabsdet: Node


def _slogdet(a: Node) -> tuple[Node, Node]:
    (unit, logarithm), is_regular = slogdet_p.many(a), _solved(a, a[..., :0])[1]
    return where(is_regular, unit, 0), where(is_regular, logarithm, -math.inf)


@op
def slogdet(a: Node) -> SlogdetResult:
    """The determinant's sign and the log of its magnitude: 0 and -inf if `a` is singular."""
    given = Finite(as_square(a), double=True)
    return SlogdetResult(*map(given.result, _slogdet(given.matrices)))


def _det(a: Node) -> Node:
    unit, logarithm = _slogdet(a)
    return unit * exp(logarithm).astype(a.dtype)


def _det_gradient(cotangent: Node, determinant: Node, a: Node) -> Node:
    """The cofactors, which a singular matrix has too, as does one whose determinant overflows."""
    is_singular = ((determinant == 0) | ~isfinite(determinant))[..., None, None]

    def by_inverse() -> Node:
        unit = eye(a.shape[-1], dtype=a.dtype)
        return determinant[..., None, None] * inv(where(is_singular, unit, a)).mT

    def by_singular_values() -> Node:
        values, u, vh = svd_p.many(a, vectors=True, complete=False)
        others = where(eye(a.shape[-1], dtype=bool), 1, values[..., None]).prod(-2, keepdims=True)
        turn = slogdet_p.many(u @ vh)[0][..., None, None]
        return where(is_singular, turn * conj((u * others.astype(a.dtype)) @ vh), by_inverse())

    cofactors: Node = cond(is_singular.any(), by_singular_values, by_inverse)
    return cotangent[..., None, None] * cofactors


@op
def det(a: Node) -> Node:
    """The determinant. It is exactly 0 if `a` is singular."""
    given = Finite(as_square(a), double=True)
    return given.result(custom_gradient(_det, _det_gradient)(given.safe))


@op
def matrix_power(a: Node, n: Int) -> Node:
    """The product of `n` copies of `a`, or for a negative `n` of its inverse."""
    base, count = as_square(a), as_int(n, "n")
    if not count:
        return stretch(eye(base.shape[-1], dtype=a.dtype), base.shape.dims)
    base = inv(base) if count < 0 else base
    result = wide = base.astype(dtypes.accumulator(base.dtype))
    for bit in f"{abs(count):b}"[1:]:
        result = result @ result @ wide if bit == "1" else result @ result
    return result.astype(base.dtype)
