"""Hermitian eigenvalues and singular values by Jacobi rotations.

Each round rotates disjoint pairs of columns at once, and the rounds of a sweep meet every pair.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from graphbuilder.core.dtypes import int32
from graphbuilder.core.node import Node
from graphbuilder.core.shape import Shape
from graphbuilder.linalg.factorizations import householder, unpacked_qr
from graphbuilder.linalg.matrices import (
    adjoint,
    diagonal,
    grid,
    identity,
    norm,
    positions,
    repeat,
)
from graphbuilder.ops.arithmetic import square
from graphbuilder.ops.convert import conj
from graphbuilder.ops.gather import take, take_along_axis
from graphbuilder.ops.layout import broadcast_to, ones_like, stack
from graphbuilder.ops.logic import greater, where
from graphbuilder.ops.loops import while_loop
from graphbuilder.ops.sorting import argsort, sort
from graphbuilder.ops.transcendental import rsqrt

#: Convergence is quadratic, so only a matrix that is far from any usual one gets near this.
_MAX_SWEEPS = 30


def _partners(number: Node, size: int) -> Node:
    """For each column, its partner in a round. A column that sits the round out has itself."""
    return (number + size - number.builder.iota(Shape(int32, (size,)))) % size


def _rotation(own: Node, coupling: Node, partners: Node) -> Callable[[Node], Node]:
    """What mixes each column with its partner, so that a Hermitian matrix loses their coupling.

    `own` is the diagonal of that matrix, and `coupling[j]` its element `[partners[j], j]`.
    """
    index = positions(partners, 0)
    is_first = index < partners
    coupling = where(is_first, coupling, conj(take(coupling, partners, axis=-1)))
    is_idle = (index == partners) | (coupling == 0)
    gap, size = (take(own, partners, axis=-1) - own) / 2, abs(coupling)
    reach = abs(gap) + norm(stack([gap, size]), 0)[0]
    divisor = where((gap > 0) | ((gap == 0) & is_first), reach, -reach)
    tangent = where(is_idle, 0, coupling / divisor.astype(coupling.dtype))[..., None, :]
    cosine = rsqrt(1 + square(abs(tangent))).astype(coupling.dtype)
    return lambda x: cosine * (x - tangent * take(x, partners, axis=-1))


def _converge(
    state: list[Node], rotate: Callable[..., list[Node]], is_coupled: Callable[[Node], Node]
) -> list[Node]:
    """Sweeps until no element of `is_coupled(state[0])` is true off the diagonal."""
    size = state[0].shape[-1]

    def unfinished(loop: list[Node]) -> Node:
        coupled = is_coupled(loop[1])
        rows, columns = grid(coupled)
        return (loop[0] < _MAX_SWEEPS) & (coupled & (rows != columns)).any()

    def sweep(loop: list[Node]) -> list[Node]:
        rotated = repeat(size, lambda k, *state: rotate(_partners(k, size), *state), loop[1:])
        return [loop[0] + 1, *rotated]

    start = state[0].builder.constant(0, int32)
    return list(while_loop(unfinished, sweep, [start, *state])[1:])


def _normalized(a: Node) -> tuple[Node, Node]:
    """Matrices of norm 1 or 0, and what scales their spectra back."""
    length = norm(a, (-2, -1))
    return a / where(length > 0, length, 1).astype(a.dtype), length[..., 0]


def _reordered(a: Node, order: Node) -> Node:
    return take_along_axis(a, broadcast_to(order[..., None, :], a.shape.dims), -1)


def eigh(a: Node) -> tuple[Node, Node]:
    """The eigenvalues in ascending order, and the eigenvectors as columns."""

    def rotate(partners: Node, a: Node, vectors: Node) -> list[Node]:
        coupling = diagonal(take(a, partners, axis=-2))
        mix = _rotation(diagonal(a).real, coupling, partners)
        return [mix(adjoint(mix(a))), mix(vectors)]

    a, scale = _normalized(a)
    tolerance = float(np.finfo(a.dtype).eps)
    start = [a, identity(a, *a.shape[-2:])]
    a, vectors = _converge(start, rotate, lambda a: abs(a) > tolerance / 2)
    values = diagonal(a).real * scale
    return sort(values, -1), _reordered(vectors, argsort(values, -1))


def svd(a: Node, *, full_matrices: bool = True) -> tuple[Node, Node, Node]:
    """`u`, the singular values in descending order, and the adjoint of `v`."""
    rows, columns = a.shape[-2:]
    if rows < columns:
        u, values, vh = svd(adjoint(a), full_matrices=full_matrices)
        return adjoint(vh), values, adjoint(u)
    tolerance = float(np.finfo(a.dtype).eps)

    def rotate(partners: Node, a: Node, v: Node) -> list[Node]:
        coupling = (conj(take(a, partners, axis=-1)) * a).sum(-2)
        mix = _rotation(square(abs(a)).sum(-2), coupling, partners)
        return [mix(a), mix(v)]

    def is_coupled(a: Node) -> Node:
        lengths = norm(a, -2) + tolerance
        return greater(abs(adjoint(a) @ a), tolerance * rows**0.5 * lengths * adjoint(lengths))

    a, scale = _normalized(a)
    a, v = _converge([a, identity(a, columns, columns)], rotate, is_coupled)
    lengths = norm(a, -2)[..., 0, :]
    order = argsort(-lengths, -1)
    # The columns are orthogonal now. QR scales them, and supplies those that a low rank lacks.
    u, r = unpacked_qr(*householder(_reordered(a, order)), complete=full_matrices)
    signs = where(diagonal(r).real < 0, -1, ones_like(diagonal(r)))[..., None, :]
    return u, -sort(-lengths, -1) * scale, adjoint(_reordered(v, order) * signs)
