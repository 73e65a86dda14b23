"""Running totals along an axis."""

from __future__ import annotations

from graphbuilder.core.arguments import as_flag
from graphbuilder.core.dim import Dim, smaller
from graphbuilder.core.dtypes import NUMBER, ORDERED, DType, DTypeLike, check_dtype, int64
from graphbuilder.core.errors import ArgumentError
from graphbuilder.core.node import Node
from graphbuilder.core.operand import Int
from graphbuilder.core.primitive import Primitive
from graphbuilder.core.shape import Shape, as_axis, check_axes, shape_of
from graphbuilder.ops.arithmetic import add_p, maximum_p, minimum, minimum_p, multiply_p
from graphbuilder.ops.define import op
from graphbuilder.ops.gather import take
from graphbuilder.ops.layout import concatenate, flip, ravel, stack
from graphbuilder.ops.logic import where
from graphbuilder.ops.loops import scan
from graphbuilder.ops.reduction import counted
from graphbuilder.ops.slicing import pad, slice_axis

#: For each elementwise op that has a cumulative form, that form.
CUMULATIVE: dict[str, Primitive] = {}


def _cumulative(name: str, combiner: Primitive, allowed: frozenset[DType]) -> Primitive:
    def rule(x: Shape, *, axis: int) -> Shape:
        """Element `i` along `axis` combines the elements of `x` from 0 to `i`, inclusive.

        Sums and products take numbers. Maxima and minima take any dtype but complex, and NaN
        propagates.
        """
        check_dtype(x.dtype, allowed)
        check_axes((axis,), x.rank)
        return x

    def decompose(x: Node, *, axis: int) -> Node:
        length, reach = x.shape[axis], 1
        if type(length) is Dim:
            return _doubling_in_a_loop(CUMULATIVE[combiner.name], x, axis)
        while reach < length:
            earlier, later = (
                slice_axis(x, axis, 0, length - reach),
                slice_axis(x, axis, reach, length),
            )
            x = concatenate([slice_axis(x, axis, 0, reach), combiner(earlier, later)], axis)
            reach *= 2
        return x

    CUMULATIVE[combiner.name] = Primitive(name, rule, decompose=decompose, widens=True)
    return CUMULATIVE[combiner.name]


def _doubling_in_a_loop(primitive: Primitive, x: Node, axis: int) -> Node:
    """The decomposition along a named axis, for gradients. It combines the very same pairs."""
    length = x.shape[axis]
    places = x.builder.iota(shape_of(int64, (length,)))

    def step(x: Node, power: Node) -> tuple[Node, None]:
        earlier = places - (1 << minimum(power, 62))
        reached = (earlier >= 0).reshape(length, *(1,) * (x.ndim - 1 - axis))
        pairs = where(reached, stack([take(x, earlier, axis), x]), 0)
        return where(reached, primitive(pairs, axis=0)[1], x), None

    # Each of these is at least log2(length), which no Dim can say. A spare step changes nothing.
    few, some, many = (bits + length // 2**bits for bits in (10, 20, 30))
    powers = x.builder.iota(shape_of(int64, (smaller(few, smaller(some, many)),)))
    result: Node = scan(step, x, powers)[0]
    return result


cumsum_p = _cumulative("cumsum", add_p, NUMBER)
cumprod_p = _cumulative("cumprod", multiply_p, NUMBER)
cummax_p = _cumulative("cummax", maximum_p, ORDERED)
cummin_p = _cumulative("cummin", minimum_p, ORDERED)


def _accumulate(primitive: Primitive, x: Node, axis: Int | None, reverse: bool) -> Node:
    x, axis = (ravel(x), 0) if axis is None else (x, as_axis(axis, x.ndim))
    flipped = (axis,) if as_flag(reverse, "reverse") else ()
    return flip(primitive(flip(x, flipped), axis=axis), flipped)


@op
def cumsum(
    x: Node, axis: Int | None = None, dtype: DTypeLike | None = None, *, reverse: bool = False
) -> Node:
    """The running sum, in the dtype that `sum` has."""
    return _accumulate(cumsum_p, counted(x, dtype), axis, reverse)


@op
def cumprod(
    x: Node, axis: Int | None = None, dtype: DTypeLike | None = None, *, reverse: bool = False
) -> Node:
    """The running product, in the dtype that `sum` has."""
    return _accumulate(cumprod_p, counted(x, dtype), axis, reverse)


@op
def cummax(x: Node, axis: Int | None = None, *, reverse: bool = False) -> Node:
    """The running maximum. NaN propagates."""
    return _accumulate(cummax_p, x, axis, reverse)


@op
def cummin(x: Node, axis: Int | None = None, *, reverse: bool = False) -> Node:
    """The running minimum. NaN propagates."""
    return _accumulate(cummin_p, x, axis, reverse)


def _from_start(primitive: Primitive, x: Node, axis: Int | None, start: int | None) -> Node:
    if axis is None and x.ndim > 1:
        raise ArgumentError(f"needs an axis, as {x.shape} has several")
    totals = _accumulate(primitive, x, axis, False)
    if start is None:
        return totals
    along = as_axis(0 if axis is None else axis, totals.ndim)
    return pad(totals, [(int(i == along), 0) for i in range(totals.ndim)], start)


@op
def cumulative_sum(
    x: Node,
    *,
    axis: Int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Node:
    """`cumsum`, which may begin with the sum of nothing."""
    start = 0 if as_flag(include_initial, "include_initial") else None
    return _from_start(cumsum_p, counted(x, dtype), axis, start)


@op
def cumulative_prod(
    x: Node,
    *,
    axis: Int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Node:
    """`cumprod`, which may begin with the product of nothing."""
    start = 1 if as_flag(include_initial, "include_initial") else None
    return _from_start(cumprod_p, counted(x, dtype), axis, start)
