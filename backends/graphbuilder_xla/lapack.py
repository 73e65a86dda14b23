"""Sends factorisations and solvers to the LAPACK calls that jaxlib has for the CPU."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

import graphbuilder as gb
from graphbuilder import Node, Shape
from graphbuilder.extend import Op, custom_call
from graphbuilder_xla import pjrt

#: From this much work, jaxlib shares a stack out among threads.
_SHARED_FLOPS = 200_000
#: The most that it counts for an element in one step of a factorisation: in a complex SVD.
_MOST_FLOPS = 30


def _call(
    routine: str, operands: Sequence[Node], results: Sequence[Shape], **letters: str
) -> list[Node]:
    """LAPACK reads matrices by columns. Only those have the dtype and rank of the first operand."""
    first = operands[0]

    def is_matrix(shape: Shape) -> bool:
        return shape.rank == first.ndim and shape.dtype == first.dtype

    given = [x.mT.reshape(x.shape) if is_matrix(x.shape) else x for x in operands]
    options = {name: np.uint8(ord(letter)) for name, letter in letters.items()}
    target, overwritten = pjrt.lapack_target(routine, first.dtype), int(routine == "trsm")
    call = partial(custom_call, target, attributes=options, aliases={overwritten: 0})
    made = _in_small_stacks(call, given, results)
    return [
        x.reshape(*x.shape[:-2], *x.shape[:-3:-1]).mT if is_matrix(x.shape) else x for x in made
    ]


def _in_small_stacks(
    call: Callable[..., list[Node]], operands: Sequence[Node], results: Sequence[Shape]
) -> list[Node]:
    """jaxlib 0.10 hands a large stack to XLA's threads, and waits for them on one of those.

    With as many calls at once as there are threads, it waits for ever.
    """
    *batch, m, n = operands[0].shape
    count, rank = math.prod(batch), len(batch)
    work = _MOST_FLOPS * min(m, n) * max(math.prod(x.shape[rank:]) for x in operands)
    steps = -(-count // max((_SHARED_FLOPS - 1) // work, 1))
    if steps == 1:
        return call(operands, results)
    size = -(-count // steps)

    def stacks(x: Node) -> Node:
        rows = gb.pad(x.reshape(count, -1), [(0, steps * size - count), (0, 0)])
        return rows.reshape(steps, size, *x.shape[rank:])

    shapes = [Shape(x.dtype, (size, *x[rank:])) for x in results]
    made = gb.scan(lambda _, xs: (None, call(xs, shapes)), None, list(map(stacks, operands)))[1]
    pairs = zip(made, results, strict=True)
    return [x.reshape(steps * size, -1)[:count].reshape(shape) for x, shape in pairs]


def work_of(op: Op) -> int:
    """How many multiplications a native kernel would do in the time of such a call, or 0."""
    if op.primitive.name != "custom_call" or not op.attrs["target"].startswith("lapack_"):
        return 0
    matrices = op.operands[0].shape
    return 4 * matrices.size * min(matrices[-2:])


def _like(a: Node, *dims: int, dtype: Any = None) -> Shape:
    return Shape(a.dtype if dtype is None else dtype, (*a.shape[:-2], *dims))


def _unless_failed(info: Node, results: Sequence[Node]) -> list[Node]:
    return [
        gb.where(gb.expand_dims(info, range(info.ndim, x.ndim)) == 0, x, np.nan) for x in results
    ]


def _order(swaps: Node, rows: int) -> Node:
    """The rows after all swaps."""
    count, steps = swaps.size // swaps.shape[-1], swaps.shape[-1]
    each = np.arange(count)

    def swap(order: Node, step: tuple[Node, Node]) -> tuple[Node, None]:
        k, other = step
        own = gb.dynamic_slice(order, (0, k), (count, 1))
        order = gb.dynamic_update_slice(order, order[each, other][:, None], (0, k))
        return order.at[each, other].set(own[:, 0]), None

    start = swaps.builder.iota(Shape(gb.int32, (count, rows)), 1)
    order: Node = gb.scan(swap, start, (start[0, :steps], swaps.reshape(count, steps).T))[0]
    return order.reshape(*swaps.shape[:-1], rows)


def _lu(a: Node) -> list[Node]:
    shapes = [a.shape, _like(a, min(a.shape[-2:]), dtype=gb.int32), _like(a, dtype=gb.int32)]
    packed, swaps, _ = _call("getrf", [a], shapes)
    return [packed, swaps - 1, _order(swaps - 1, a.shape[-2])]


def _triangular(a: Node, b: Node, triangle: str = "L") -> Node:
    return _call("trsm", [a, b], [b.shape], side="L", uplo=triangle, trans_x="N", diag="N")[0]


def _solve(a: Node, b: Node) -> list[Node]:
    """Eliminating in both at once swaps the rows of `b` and substitutes forward."""
    size = a.shape[-1]
    both = _lu(gb.concatenate([a.mT, b.mT], -2).mT)[0]
    return [_triangular(both[..., :size], both[..., size:], "U")]


def _cholesky(a: Node) -> list[Node]:
    factor, info = _call("potrf", [a], [a.shape, _like(a, dtype=gb.int32)], uplo="L")
    return _unless_failed(info, [factor])


def _householder(a: Node) -> list[Node]:
    return _call("geqrf", [a], [a.shape, _like(a, min(a.shape[-2:]))])


def _qr(a: Node, *, complete: bool) -> list[Node]:
    packed, scales = _householder(a)
    size = a.shape[-2] if complete else scales.shape[-1]
    room = gb.pad(packed, [(0, 0)] * (a.ndim - 1) + [(0, size - a.shape[-1])])
    (q,) = _call("ungqr" if a.dtype.kind == "c" else "orgqr", [room, scales], [room.shape])
    return [q, gb.triu(packed[..., :size, :])]


def _eigh(a: Node, *, vectors: bool) -> list[Node]:
    shapes = [a.shape, _like(a, a.shape[-1], dtype=a.real.dtype), _like(a, dtype=gb.int32)]
    routine, mode = "heevd" if a.dtype.kind == "c" else "syevd", "V" if vectors else "N"
    columns, values, info = _call(routine, [a], shapes, uplo="L", mode=mode)
    return _unless_failed(info, [values, columns] if vectors else [values])


def _svd(a: Node, *, vectors: bool, complete: bool) -> list[Node]:
    (m, n), k = a.shape[-2:], min(a.shape[-2:])
    sides = [_like(a, m, m), _like(a, n, n)] if complete else [_like(a, m, k), _like(a, k, n)]
    shapes = [a.shape, _like(a, k, dtype=a.real.dtype), *sides, _like(a, dtype=gb.int32)]
    mode = "N" if not vectors else "A" if complete else "S"
    _, *results, info = _call("gesdd", [a], shapes, mode=mode)
    return _unless_failed(info, results if vectors else results[:1])


def _in_double(routine: Callable[..., list[Node]]) -> Callable[..., list[Node]]:
    """As numpy does. Single precision would choose other pivots, and other signs for vectors."""
    narrow = {gb.float64: gb.float32, gb.complex128: gb.complex64}

    def run(a: Node, **attrs: Any) -> list[Node]:
        if a.dtype in narrow:
            return routine(a, **attrs)
        results = routine(a.astype(gb.result_type(a, gb.float64)), **attrs)
        return [x.astype(narrow.get(x.dtype, x.dtype)) for x in results]

    return run


#: By op name, what builds its results. Half precision is widened before it comes here.
CALLS: dict[str, Callable[..., list[Node]]] = {
    "cholesky": _cholesky,
    "triangular_solve": lambda a, b: [_triangular(a, b)],
    "solve": _solve,
    "lu": _in_double(_lu),
    "householder": _in_double(_householder),
    "qr": _in_double(_qr),
    "eigh": _in_double(_eigh),
    "svd": _in_double(_svd),
}
