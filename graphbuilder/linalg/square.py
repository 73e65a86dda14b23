"""Square systems, inverses and determinants. As in numpy, they are computed in double precision.

Whether elimination meets a pivot of exactly 0 depends on its order and its roundings. So that all
backends agree, a matrix counts as singular if its last few bits decide a solution.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from graphbuilder.core import dtypes
from graphbuilder.core.errors import ShapeError
from graphbuilder.core.node import Node, Operand
from graphbuilder.core.operand import Int
from graphbuilder.core.requirements import agree
from graphbuilder.core.shape import as_int, broadcast_dims
from graphbuilder.linalg.composites import slogdet_p, solve_p, svd_p
from graphbuilder.linalg.finite import Finite, spoiled
from graphbuilder.linalg.matrices import as_square
from graphbuilder.ops.arithmetic import square
from graphbuilder.ops.control import cond
from graphbuilder.ops.convert import conj
from graphbuilder.ops.custom import custom_gradient, stop_gradient
from graphbuilder.ops.define import check_min_rank, op
from graphbuilder.ops.layout import concatenate, matched, stretch
from graphbuilder.ops.logic import bitwise_or, isfinite, where
from graphbuilder.ops.routines.creation import as_inexact, count_up, eye
from graphbuilder.ops.transcendental import exp, sin

#: Below this growth of a solution, a matrix is far from singular.
_SUSPECT = 1e13
#: The relative change of each element, which must not halve a solution or add half to it.
_NUDGE = 2**-47


def _noise(places: Node, like: Node) -> Node:
    """Fixed numbers from -1 to 1, which follow no pattern that a matrix is likely to have."""
    return sin(square(places.astype(dtypes.float64) + 1)).astype(like.dtype)


def _solved(a: Node, b: Node) -> tuple[Node, Node]:
    """The solution, and whether each matrix is regular, which one further column shows."""
    n, fixed = a.shape[-1], stop_gradient(a)
    sizes, places = abs(fixed), count_up(n)[:, None]
    scales = sizes.sum(-1, keepdims=True)
    probe = (scales * (2 + _noise(places, scales))).astype(a.dtype)
    both = solve_p(a, concatenate([probe, b], -1))
    response = stop_gradient(both[..., :1])
    is_tame = (sizes @ abs(response) < _SUSPECT * scales).all((-2, -1))

    def is_stable() -> Node:
        nudged = fixed + fixed * (_NUDGE * _noise(places * n + places.T, a))
        change = abs(solve_p(nudged, probe) - response).max((-2, -1))
        return bitwise_or(is_tame, 2 * change < abs(response).max((-2, -1)))

    return both[..., 1:], cond(is_tame.all(), lambda: is_tame, is_stable)


@op
def solve(a: Operand, b: Operand) -> Node:
    """The `x` with `a @ x == b`, where `b` is a vector or matrices. NaN if `a` is singular."""
    a, b = as_inexact(a, b)
    check_min_rank(b.shape, 1)
    a, sides = as_square(a), b[:, None] if b.ndim == 1 else b
    if not agree(a.shape[-1], sides.shape[-2]):
        raise ShapeError(f"a matrix of {a.shape} does not fit right-hand sides of {b.shape}")
    batch = broadcast_dims(a.shape[:-2], sides.shape[:-2])
    given = Finite(stretch(a, batch + a.shape[-2:]), double=True)
    sides = matched(
        stretch(sides, batch + sides.shape[-2:]), (*batch, a.shape[-1], sides.shape[-1])
    )
    finite = where(isfinite(sides), sides, 0).astype(given.matrices.dtype)
    x, is_regular = _solved(given.matrices, finite)
    is_valid = is_regular[..., None, None] & isfinite(sides).all(-2, keepdims=True)
    x = given.result(spoiled(x, is_valid))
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
    """The cofactors, which a singular matrix has too."""
    is_singular = (determinant == 0)[..., None, None]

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
    return given.result(custom_gradient(_det, _det_gradient)(given.matrices))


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
