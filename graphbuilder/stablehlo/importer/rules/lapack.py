"""The LAPACK calls that jax writes on the CPU: their options, pivots and `info` results."""

from __future__ import annotations

from collections.abc import Callable

import graphbuilder as gb
from graphbuilder.core.node import Node
from graphbuilder.linalg import factorizations
from graphbuilder.linalg.composites import householder_p, lu_p, qr_p
from graphbuilder.linalg.matrices import adjoint, diagonal, positions, tridiagonal
from graphbuilder.stablehlo.importer.site import Site, SiteRule, Table

RULES = Table()


def _routine(*names: str) -> Callable[[SiteRule], SiteRule]:
    """Registers a rule for routines in each of LAPACK's four dtypes."""
    return RULES.rule(*(f"custom_call @lapack_{t}{name}_ffi" for name in names for t in "sdcz"))


def _option(site: Site, name: str) -> str:
    """One of LAPACK's one-letter arguments."""
    return chr(site.attrs["mhlo.backend_config"][name])


def _info(failed: Node) -> Node:
    """LAPACK's `info`: 0, or the position of the first failure, counted from 1."""
    first = gb.min(gb.where(failed, positions(failed, -1) + 1, failed.shape[-1] + 1), -1)
    return gb.where(gb.any(failed, -1), first, 0)


@_routine("potrf")
def _cholesky(site: Site, a: Node) -> list[Node]:
    factor = gb.cholesky(a, upper=_option(site, "uplo") == "U")
    return [factor, _info(~(diagonal(factor).real > 0))]


@_routine("trsm")
def _triangular_solve(site: Site, a: Node, b: Node) -> Node:
    return gb.triangular_solve(
        a,
        b,
        left_side=_option(site, "side") == "L",
        lower=_option(site, "uplo") == "L",
        unit_diagonal=_option(site, "diag") == "U",
        transpose_a=_option(site, "trans_x") != "N",
        conjugate_a=_option(site, "trans_x") == "C",
    )


@_routine("getrf")
def _lu(site: Site, a: Node) -> list[Node]:
    factors, pivots, _ = lu_p.many(a)
    return [factors, pivots + 1, _info(diagonal(factors) == 0)]


@_routine("geqrf")
def _qr(site: Site, a: Node) -> list[Node]:
    return householder_p.many(a)


@_routine("orgqr", "ungqr")
def _householder_product(site: Site, reflectors: Node, scales: Node) -> Node:
    return factorizations.householder_product(reflectors, scales, reflectors.shape[-1])


@_routine("gtsv")
def _tridiagonal_solve(site: Site, below: Node, middle: Node, above: Node, b: Node) -> list[Node]:
    q, r = qr_p.many(tridiagonal(below, middle, above), complete=False)
    x = gb.triangular_solve(r, adjoint(q) @ b, lower=False)
    return [below, middle, above, x, _info(diagonal(r) == 0)]


@_routine("syevd", "heevd")
def _eigh(site: Site, a: Node) -> list[Node]:
    values, vectors = gb.linalg.eigh(a, _option(site, "uplo"))
    return [vectors, values, _info(gb.isnan(values))]


@_routine("gesdd", "gesvd")
def _svd(site: Site, a: Node) -> list[Node]:
    if _option(site, "mode") == "N":  # the vectors are never read
        values = gb.linalg.svdvals(a)
        u, vh = (gb.zeros_like(a, shape=shape.dims) for shape in site.shapes[2:4])
    else:
        is_full = site.shapes[2].dims[-1] != site.shapes[3].dims[-2]
        u, values, vh = gb.linalg.svd(a, is_full)
    return [a, values, u, vh, _info(gb.isnan(values))]
