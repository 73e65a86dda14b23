"""Derivatives of factorisations and solvers, most as the map of tangents that textbooks give.

Where eigenvalues or singular values repeat, their vectors have no derivative, and that part of one
is left out. Vectors that only complete a basis turn as little as they can.
"""

from __future__ import annotations

from graphbuilder.autodiff.table import Tangents, rule, tangent_rule
from graphbuilder.core.dim import same, smaller
from graphbuilder.core.dtypes import DType
from graphbuilder.core.node import Node
from graphbuilder.linalg.composites import eigh_p, solve_p, svd_p
from graphbuilder.linalg.factorizations import rows_at
from graphbuilder.linalg.matrices import adjoint, diagonal
from graphbuilder.ops.arranging import diagonal_offsets, tril, triu
from graphbuilder.ops.convert import conj
from graphbuilder.ops.layout import concatenate
from graphbuilder.ops.logic import where
from graphbuilder.ops.routines.creation import count_up, eye
from graphbuilder.ops.slicing import pad
from graphbuilder.ops.triangular import triangular_solve


@rule("solve")
def _solve(ct: Node, out: Node, a: Node, b: Node) -> tuple[Node, Node]:
    by_sides = solve_p(a.mT, ct)
    return -(by_sides @ out.mT), by_sides


@tangent_rule("slogdet")
def _slogdet(da: Node, a: Node, sign: Node, logarithm: Node) -> Tangents:
    growth = diagonal(solve_p(a, da)).sum(-1)
    return sign * (growth - growth.real.astype(a.dtype)), growth.real


@tangent_rule("lu")
def _lu(da: Node, a: Node, packed: Node, swaps: Node, order: Node) -> Tangents:
    (m, n), k = a.shape[-2:], swaps.shape[-1]
    whole = [(0, 0)] * (a.ndim - 2)
    lower = pad(tril(packed[..., :k], -1), [*whole, (0, 0), (0, m - k)]) + eye(m, dtype=a.dtype)
    upper = pad(triu(packed[..., :k, :]), [*whole, (0, n - k), (0, 0)])
    upper = where(eye(n, dtype=bool) & (count_up(n) >= k), 1, upper)
    half = triangular_solve(lower, rows_at(da, order), unit_diagonal=True)
    core = triangular_solve(upper, half, left_side=False, lower=False)
    return [lower @ tril(core, -1) + triu(core) @ upper]


def _completed(d_basis: Node, basis: Node) -> Node:
    """The tangent of all columns of `basis`, from that of the first."""
    k = d_basis.shape[-1]
    if same(k, basis.shape[-1]):
        return d_basis
    return concatenate([d_basis, -basis[..., :k] @ (adjoint(d_basis) @ basis[..., k:])], -1)


@tangent_rule("qr")
def _qr(da: Node, a: Node, whole_q: Node, whole_r: Node, *, complete: bool) -> Tangents:
    k = smaller(*a.shape[-2:])
    q, r = whole_q[..., :k], whole_r[..., :k, :]
    scaled = triangular_solve(r[..., :k], da[..., :k], left_side=False, lower=False)
    core = adjoint(q) @ scaled
    turn = tril(core, -1) - adjoint(tril(core, -1)) + _on_diagonal(core - adjoint(core)) / 2
    dr = triu(adjoint(q) @ da - turn @ r)
    rows = [*[(0, 0)] * (a.ndim - 2), (0, whole_r.shape[-2] - k), (0, 0)]
    return _completed(q @ (turn - core) + scaled, whole_q), pad(dr, rows)


def _on_diagonal(x: Node) -> Node:
    return where(diagonal_offsets(x) == 0, x, 0)


def _inverse(x: Node, dtype: DType) -> Node:
    """`1 / x`, and 0 for 0."""
    return where(x == 0, 0, 1 / where(x == 0, 1, x)).astype(dtype)


@tangent_rule("eigh")
def _eigh(da: Node, a: Node, *results: Node, vectors: bool) -> Tangents:
    values, basis = results if vectors else eigh_p.many(a, vectors=True)
    moved = da @ basis
    gaps = _inverse(values[..., None, :] - values[..., None], a.dtype)
    tangents = (conj(basis) * moved).sum(-2).real, basis @ (gaps * (adjoint(basis) @ moved))
    return tangents[: len(results)]


@tangent_rule("svd")
def _svd(da: Node, a: Node, *results: Node, vectors: bool, complete: bool) -> Tangents:
    values, whole_u, whole_vh = results if vectors else svd_p.many(a, vectors=True, complete=False)
    (m, n), k, whole_v = a.shape[-2:], values.shape[-1], adjoint(whole_vh)
    u, v, row, column = whole_u[..., :k], whole_v[..., :k], values[..., None, :], values[..., None]
    core, inverses = adjoint(u) @ da @ v, _inverse(row, a.dtype)
    even = (core + adjoint(core)) * _inverse(row - column, a.dtype) / 2
    odd = (core - adjoint(core)) * _inverse(row + column, a.dtype) / 2
    du, dv = u @ (even + odd), v @ (even - odd)
    if not same(m, k):
        du += (da @ v - u @ core) * inverses
    if not same(n, k):
        dv += (adjoint(da) @ u - v @ adjoint(core)) * inverses
    tangents = diagonal(core).real, _completed(du, whole_u), adjoint(_completed(dv, whole_v))
    return tangents[: len(results)]
