"""LU, QR, eigenvalues and singular values, with the arguments of `numpy.linalg`."""

from __future__ import annotations

from typing import Any, NamedTuple

from graphbuilder.core import dtypes
from graphbuilder.core.arguments import as_flag
from graphbuilder.core.dim import smaller
from graphbuilder.core.node import Node
from graphbuilder.linalg.composites import eigh_p, lu_p, qr_p, svd_p
from graphbuilder.linalg.finite import Finite
from graphbuilder.linalg.matrices import adjoint, as_square
from graphbuilder.ops.arranging import diagonal_offsets, one_hot, tril, triu
from graphbuilder.ops.define import check_choice, op
from graphbuilder.ops.logic import where
from graphbuilder.ops.routines.creation import eye


class LUResult(NamedTuple):
    """`P @ L @ U` is the matrix."""

    P: Node
    L: Node
    U: Node


class QRResult(NamedTuple):
    """`Q @ R` is the matrix."""

    Q: Node
    R: Node


class EighResult(NamedTuple):
    """Each column of `eigenvectors` belongs to one of `eigenvalues`."""

    eigenvalues: Node
    eigenvectors: Node


class SVDResult(NamedTuple):
    """The first vectors of `U` and `Vh`, scaled by `S`, make up the matrix."""

    U: Node
    S: Node
    Vh: Node


@op
def lu(a: Node) -> LUResult:
    """A permutation, a lower triangle with a diagonal of ones, and an upper one, as in scipy."""
    given = Finite(a)
    packed, _, order = lu_p.many(given.matrices)
    m, k = a.shape[-2], smaller(*a.shape[-2:])
    lower = tril(packed[..., :k], -1) + eye(m, k, dtype=packed.dtype)
    permutation = one_hot(order, m, dtype=dtypes.real_dtype(packed.dtype), axis=-2)
    return LUResult(*map(given.result, (permutation, lower, triu(packed[..., :k, :]))))


@op
def qr(a: Node, mode: str = "reduced") -> Any:
    """Orthonormal columns and an upper triangle: "reduced", "complete", or "r" for that alone."""
    check_choice("mode", mode, ("reduced", "complete", "r"))
    given = Finite(a)
    q, r = map(given.result, qr_p.many(given.matrices, complete=mode == "complete"))
    return r if mode == "r" else QRResult(q, r)


def mirrored(a: Node, triangle: str = "L") -> Node:
    """The Hermitian matrices that have this triangle."""
    offsets = diagonal_offsets(a := as_square(a))
    whole = where(offsets < 0 if triangle in "Ll" else offsets > 0, a, adjoint(a))
    return where(offsets == 0, a.real.astype(a.dtype), whole)


def _eigh(a: Node, triangle: str, vectors: bool) -> list[Node]:
    check_choice("UPLO", triangle, ("L", "U", "l", "u"))
    given = Finite(mirrored(a, triangle))
    return list(map(given.result, eigh_p.many(given.safe, vectors=vectors)))


@op
def eigh(a: Node, UPLO: str = "L") -> EighResult:
    """The rising eigenvalues and the eigenvectors of a Hermitian matrix, from one triangle."""
    return EighResult(*_eigh(a, UPLO, vectors=True))


@op
def eigvalsh(a: Node, UPLO: str = "L") -> Node:
    """The eigenvalues of `eigh`."""
    return _eigh(a, UPLO, vectors=False)[0]


@op
def svd(
    a: Node, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    """The singular vectors and the falling singular values, or without `compute_uv` those alone."""
    given = Finite(mirrored(a) if as_flag(hermitian, "hermitian") else a)
    vectors = as_flag(compute_uv, "compute_uv")
    complete = as_flag(full_matrices, "full_matrices") and vectors
    results = svd_p.many(given.safe, vectors=vectors, complete=complete)
    values, *sides = map(given.result, results)
    return SVDResult(sides[0], values, sides[1]) if vectors else values


@op
def svdvals(x: Node) -> Node:
    """The singular values, largest first."""
    values: Node = svd(x, compute_uv=False)
    return values
