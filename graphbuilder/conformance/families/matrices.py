"""`linalg`, against numpy's. Vectors are compared in products, where their signs cancel."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

import graphbuilder as gb
from graphbuilder.conformance.tables import Cases, Function, as_numpy, given
from graphbuilder.conformance.values import INF, NAN, anything, between
from graphbuilder.core.dtypes import Array, DType
from graphbuilder.core.shape import Dims
from graphbuilder.linalg.composites import householder_p

_run = partial(as_numpy, kinds={gb.float32, gb.float64, gb.complex64})


def _separated(rng: np.random.Generator, dtype: DType, dims: Dims) -> Array:
    """Well conditioned, with eigenvalues and singular values that lie apart."""
    diagonal = np.eye(dims[-2], dims[-1]) * np.arange(2, 2 + dims[-1])
    return np.asarray(between(-0.3, 0.3)(rng, dtype, dims) + diagonal).astype(dtype)


def _swapped(rng: np.random.Generator, dtype: DType, dims: Dims) -> Array:
    """The same, where elimination must swap rows."""
    return np.roll(_separated(rng, dtype, dims), 1, -2)


def _weighted(columns: Any, rows: Any, count: int) -> Any:
    """A sum of products of vectors that, unlike their matrix, changes when any two mix."""
    weights = np.cumsum(np.ones_like(columns[..., :count]), -1)
    return (columns[..., :count] * weights) @ rows[..., :count, :]


def _eigh(f: Function, a: Any) -> list[Any]:
    values, vectors = f(a)
    return [values, _weighted(vectors, vectors.conj().mT, a.shape[-1])]


def _svd(full: bool, f: Function, a: Any) -> list[Any]:
    u, values, vh = f(a, full)
    return [values, _weighted(u, vh, values.shape[-1]), u @ u.conj().mT, vh.conj().mT @ vh]


def _complete_qr(f: Function, a: Any) -> list[Any]:
    q, r = f(a, "complete")
    return [q[..., : a.shape[-1]], r, q @ q.conj().mT]


def _lu(a: Array) -> list[Array]:
    (m, n), a = a.shape[-2:], a.copy()
    order = np.broadcast_to(np.eye(m), (*a.shape[:-1], m)).copy()
    for index in np.ndindex(a.shape[:-2]):
        x, rows = a[index], order[index]
        for k in range(min(m, n)):
            best = k + int(np.argmax(abs(x[k:, k].real) + abs(x[k:, k].imag)))
            x[[k, best]], rows[[k, best]] = x[[best, k]], rows[[best, k]]
            x[k + 1 :, k] /= x[k, k]
            x[k + 1 :, k + 1 :] -= np.outer(x[k + 1 :, k], x[k, k + 1 :])
    return [order.mT, np.tril(a[..., :m], -1) + np.eye(m, min(m, n)), np.triu(a[..., :n, :])]


def _householder(a: Array) -> list[Array]:
    packed, scales = np.linalg.qr(a, "raw")
    return [packed.mT, scales]


def _lstsq(a: Array, b: Array) -> list[Any]:
    x, _, rank, values = np.linalg.lstsq(a, b)
    return [x, (abs(a @ x - b) ** 2).sum(0) + 1, np.int64(rank), values]


def _factorizations() -> Cases:
    yield from _run("linalg.eigh", "abb", _eigh, _separated)
    yield from _run("linalg.eigvalsh", "abb", lambda f, a: f(a, "U"), _separated)
    yield from _run("linalg.svdvals", "abc", None, _separated)
    for form, operands in {"tall": "acb", "wide": "bc"}.items():
        run = partial(_run if form == "tall" else as_numpy, form=form)
        yield from run("linalg.lu", operands, None, _swapped, reference=_lu)
        yield from run("linalg.qr", operands, None, _separated)
        yield from run("linalg.svd", operands, partial(_svd, False), _separated)
        yield from run("linalg.pinv", operands, None, _separated)
    yield from as_numpy("linalg.qr", "cb", _complete_qr, _separated, form="complete")
    yield from as_numpy("linalg.svd", "cb", partial(_svd, True), _separated, form="complete")
    raw = lambda f, a: householder_p.many(a)  # noqa: E731
    yield from _run("linalg.qr", "acb", raw, _separated, reference=_householder, form="reflectors")


def _solvers() -> Cases:
    yield from _run("linalg.solve", "acc,cb", None, _swapped, anything)
    yield from as_numpy("linalg.solve", "cc,c", None, _swapped, anything, kinds={gb.float16})
    for op in "inv", "det", "slogdet":
        yield from _run(f"linalg.{op}", "acc", None, _swapped)
    yield from as_numpy("linalg.matrix_power", "abb", lambda f, a: (f(a, 5), f(a, -2)), _swapped)
    yield from as_numpy("linalg.matrix_rank", "abc", None, _swapped, never_empty="bc")

    def lstsq(f: Function, a: gb.Node, b: gb.Node) -> list[gb.Node]:
        x, errors, *others = f(a, b)
        return [x, errors + 1, *others]

    yield from _run("linalg.lstsq", "db,d2", lstsq, _separated, anything, reference=_lstsq)


def _norms() -> Cases:
    yield from _run("linalg.norm", "abc")
    vectors = lambda f, x: [f(x, axis=1, ord=p) for p in (0, 1, 2, 3, INF, -INF, -1)]  # noqa: E731
    yield from as_numpy("linalg.vector_norm", "ab", vectors, never_empty="b")
    orders = "fro", "nuc", 1, -1, 2, -2, INF, -INF
    matrices = lambda f, x: [f(x, ord=p) for p in orders]  # noqa: E731
    yield from as_numpy("linalg.matrix_norm", "abc", matrices, _separated, never_empty="bc")
    yield from as_numpy(
        "linalg.cond", "a33", lambda f, x: (f(x), f(x, 1)), _separated, never_empty="a"
    )
    yield given("linalg.cond", "none", gb.linalg.cond, [np.ones((0, 2, 2))], np.ones(0))


def _edges() -> Cases:
    la, eye = gb.linalg, np.eye(3)
    singular = {
        "zeros": 0 * eye,
        "equal-rows": np.ones((3, 3)),
        "rounded-pivot": np.arange(1.0, 10).reshape(3, 3),
        "tenths": np.arange(1.0, 10).reshape(3, 3) / 10,
    }
    for name, a in singular.items():
        stack = [np.stack([a, 2 * eye])]
        yield given(
            "linalg.inv", name, la.inv, stack, np.stack([NAN * eye, eye / 2]), match="scaled"
        )
        yield given("linalg.det", name, la.det, stack, np.array([0.0, 8]), match="relative")
        signs = np.array([0.0, 1]), np.array([-INF, np.log(8)])
        yield given("linalg.slogdet", name, la.slogdet, stack, signs, match="relative")
    regular = {"scaled": np.diag([1e-150, 1, 1e150]), "growing": np.eye(60) - 2 * np.eye(60, k=-1)}
    for name, a in regular.items():
        yield given(
            "linalg.inv",
            name,
            lambda a: la.inv(a)[:, 0],
            [a],
            lambda a: np.linalg.inv(a)[:, 0],
            match="relative",
        )

    def are_nan(op: str, a: gb.Node) -> gb.Node:
        results = gb.tree.leaves(getattr(la, op)(a))
        return gb.stack([gb.isnan(x).reshape(3, -1).mean(1) for x in results]).mean(0)

    spoilt = np.stack([np.where(eye[::-1], x, eye) for x in (NAN, INF, 2)])
    for op in "inv", "det", "slogdet", "lu", "qr", "eigh", "eigvalsh", "svd", "svdvals", "pinv":
        yield given(
            f"linalg.{op}", "not-finite", partial(are_nan, op), [spoilt], np.array([1.0, 1, 0])
        )
    a = singular["rounded-pivot"]
    cofactors = np.array([[-3.0, 6, -3], [6, -12, 6], [-3, 6, -3]])
    yield given("grad", "singular-det", gb.grad(la.det), [a], cofactors, match="scaled")
    weighted = gb.grad(lambda x: (la.pinv(x) * a).sum())
    yield given("grad", "pinv-of-equal-values", weighted, [eye], -a, match="scaled")


def cases() -> Cases:
    for table in _factorizations, _solvers, _norms, _edges:
        yield from table()
