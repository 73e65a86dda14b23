"""Factorisations and solvers, which but for `lu` are numpy's."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from graphbuilder.extend import Op
from graphbuilder_simple.strides import Strides
from graphbuilder_simple.sums import wide
from graphbuilder_simple.table import Array, Function, kernel


def _scratch(op: Op, *strides: Strides) -> int:
    """numpy's copies in double precision, and LAPACK's room for one matrix."""
    shapes = [value.shape for value in op.operands * (1 + (op.name == "qr")) + op.results]
    one = sum(math.prod(shape[-2:]) for shape in shapes)
    return (sum(shape.size for shape in shapes) + 4 * one) * wide(shapes[0].dtype).itemsize


def _add(name: str, function: Function) -> None:
    """Adds a kernel whose results are NaN for each matrix that numpy raises for."""

    def make(op: Op) -> Function:
        dtypes = [value.shape.dtype for value in op.results]

        def results(operands: Sequence[Array], depth: int) -> Sequence[Any]:
            try:
                values: Sequence[Array] = function(*operands, **op.attrs)
                return values
            except np.linalg.LinAlgError:  # numpy does not say which matrix of a stack failed
                if operands[0].ndim == 2:
                    return [np.full(value.shape[depth:], np.nan) for value in op.results]
            parts = [results(each, depth + 1) for each in zip(*operands, strict=True)]
            return list(zip(*parts, strict=True))

        def run(*operands: Array) -> Array | list[Array]:
            made = list(map(partial(np.asarray, order="C"), results(operands, 0), dtypes))
            return made if op.primitive.several_results else made[0]

        return run

    kernel(name, scratch=_scratch)(make)


def _lu(a: Array) -> list[Array]:
    """Crout's order, in which each step is two products and changes one column and one row."""
    *batch, m, n = a.shape
    a = a.reshape(-1, m, n).astype(wide(a.dtype))
    each = np.arange(len(a))
    swaps, order = np.empty((len(a), min(m, n)), np.int32), np.tile(np.arange(m), (len(a), 1))
    for k in range(min(m, n)):
        column, row = a[:, k:, k : k + 1], a[:, k : k + 1, k + 1 :]
        column -= a[:, k:, :k] @ a[:, :k, k : k + 1]
        swaps[:, k] = best = k + (abs(column.real) + abs(column.imag)).argmax(1)[:, 0]
        for x in a, order:
            x[each, k], x[each, best] = x[each, best], x[each, k]
        column[:, 1:] /= np.where(column[:, :1] == 0, 1, column[:, :1])
        row -= a[:, k : k + 1, :k] @ a[:, :k, k + 1 :]
    return [x.reshape(*batch, *x.shape[1:]) for x in (a, swaps, order)]


def _householder(a: Array) -> list[Array]:
    packed, scales = np.linalg.qr(a, "raw")
    return [packed.mT, scales]


def _svd(a: Array, vectors: bool, complete: bool) -> list[Array]:
    if not vectors:
        return [np.linalg.svdvals(a)]
    u, values, vh = np.linalg.svd(a, complete)
    return [values, u, vh]


_add("lu", _lu)
_add("solve", lambda a, b: [np.linalg.solve(a, b)])
_add("slogdet", np.linalg.slogdet)
_add("householder", _householder)
_add("qr", lambda a, complete: np.linalg.qr(a, "complete" if complete else "reduced"))
_add("eigh", lambda a, vectors: np.linalg.eigh(a) if vectors else [np.linalg.eigvalsh(a)])
_add("svd", _svd)
