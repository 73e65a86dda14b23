"""Random integers and choices, which for one key are those of `jax.random`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from graphbuilder.core import dtypes
from graphbuilder.core.arguments import as_flag
from graphbuilder.core.dim import Dim, interval
from graphbuilder.core.dtypes import DType, DTypeLike, as_dtype, check_dtype
from graphbuilder.core.errors import ShapeError
from graphbuilder.core.node import Node, Operand
from graphbuilder.core.operand import Int
from graphbuilder.core.recording import owned
from graphbuilder.core.requirements import fits
from graphbuilder.core.shape import Dims, Ints, as_axis, as_dims, replaced, shape_of, show
from graphbuilder.ops import prng
from graphbuilder.ops.arithmetic import square
from graphbuilder.ops.control import cond
from graphbuilder.ops.define import as_node, check_same_dtype, op
from graphbuilder.ops.gather import take
from graphbuilder.ops.layout import full_like, matched, stretch
from graphbuilder.ops.logic import where
from graphbuilder.ops.reduction import argmax
from graphbuilder.ops.routines.creation import count_up
from graphbuilder.ops.routines.searching import searchsorted
from graphbuilder.ops.slicing import slice_axis
from graphbuilder.ops.sorting import argsort, top_k
from graphbuilder.ops.transcendental import log

#: The lengths whose cubes pass each power of 2**32, where a shuffle needs one more sort.
_SORTED_AGAIN_FROM = (2, 1626, 2_642_246, 2**32)


@op
def randint(
    key: Node, shape: Ints, minval: Operand, maxval: Operand, dtype: DTypeLike = dtypes.int32
) -> Node:
    """Integers from `minval`, short of `maxval`; or `minval` if there are none."""
    dtype, dims = as_dtype(dtype), as_dims(shape)
    check_dtype(dtype, dtypes.INTEGER)
    unsigned = dtypes.uint64 if dtype.itemsize == 8 else dtypes.uint32
    if isinstance(maxval, int) and maxval == dtypes.bounds(dtype)[1] + 1:  # it fits no dtype
        low = as_node(key.builder, minval, dtype)
        span = full_like(low, maxval - 1).astype(unsigned) - low.astype(unsigned) + 1
    else:
        low, high = (as_node(key.builder, bound, dtype) for bound in (minval, maxval))
        span = where(high > low, high.astype(unsigned) - low.astype(unsigned), 1)
    check_same_dtype(low.shape, shape_of(dtype, ()))
    # Twice the bits of the span leave next to no bias. A span of 0 is all, and `x % 0` is `x`.
    upper, lower = (prng.bits(each, dims, unsigned) for each in prng.split(key))
    carry = square(2 ** (4 * unsigned.itemsize) % span) % span
    offset = (upper % span * carry + lower % span) % span
    return stretch(low + offset.astype(dtype), dims)


@op
def bernoulli(key: Node, p: Operand = 0.5, shape: Ints | None = None) -> Node:
    """Bools that are true with the probability `p`, by default in its dimensions."""
    p = as_node(key.builder, p, dtypes.float32)
    dims = p.shape.dims if shape is None else as_dims(shape)
    wide = p.astype(dtypes.accumulator(p.dtype))
    return prng.uniform(key, dims, wide.dtype) < stretch(wide, dims)


def _gumbel(key: Node, dims: Dims, dtype: DType) -> Node:
    return -log(-log(prng.uniform(key, dims, dtype, float(dtypes.float_info(dtype).tiny), 1)))


@op
def categorical(key: Node, logits: Operand, axis: Int = -1, shape: Ints | None = None) -> Node:
    """int64 indices along an axis, each as likely as `softmax(logits)` says.

    `shape` is by default that of the other axes, which must broadcast to it.
    """
    logits = as_node(key.builder, logits, dtypes.float32)
    check_dtype(logits.dtype, dtypes.FLOAT)
    logits, axis = logits.astype(dtypes.accumulator(logits.dtype)), as_axis(axis, logits.ndim)
    batch = replaced(logits.shape, axis)
    dims = batch if shape is None else as_dims(shape)
    if (added := len(dims) - len(batch)) < 0:
        raise ShapeError(f"the other axes of {logits.shape} do not broadcast to {show(dims)}")
    grid = (*dims[: added + axis], logits.shape[axis], *dims[added + axis :])
    return argmax(_gumbel(key, grid, logits.dtype) + stretch(logits, grid), added + axis)


def _population(key: Node, x: Any) -> Node:
    if isinstance(x, int | np.integer | Dim):
        return count_up(as_dims([x])[0])
    return as_node(key.builder, x)


def _sorted_by_chance(key: Node, order: Node) -> Node:
    return take(order, argsort(prng.bits(key, order.shape)))


def _shuffled(key: Node, count: int) -> Node:
    """A sort by 32 random bits leaves some ties, so a longer list takes several."""
    order = owned(key.builder, count_up(count))
    for least in _SORTED_AGAIN_FROM:
        if interval(count)[1] < least:
            break
        key, own = prng.split(key)
        if interval(count)[0] >= least:
            order = _sorted_by_chance(own, order)
        else:
            is_long = key.builder.constant(count) >= least
            order = cond(is_long, _sorted_by_chance, lambda _, same: same, own, order)
    return order


@op
def permutation(key: Node, x: Operand, axis: Int = 0) -> Node:
    """The entries along an axis in a random order. An integer stands for its `arange`."""
    x = _population(key, x)
    return take(x, _shuffled(key, x.shape[as_axis(axis, x.ndim)]), axis)


@op
def choice(
    key: Node,
    a: Operand,
    shape: Ints = (),
    replace: bool = True,
    p: Operand | None = None,
    axis: Int = 0,
) -> Node:
    """Random entries along an axis, equally likely or in proportion to `p`."""
    a, dims = _population(key, a), as_dims(shape)
    count, wanted = a.shape[as_axis(axis, a.ndim)], math.prod(dims)
    if not as_flag(replace, "replace") and not fits(wanted, count):
        raise ShapeError(f"cannot choose {wanted} of {count} without replacement")
    if p is None and replace:
        places = randint(
            key, dims, 0, count, dtypes.int32 if interval(count)[0] < 2**31 else dtypes.int64
        )
    elif p is None:
        places = slice_axis(_shuffled(key, count), 0, 0, wanted)
    else:
        p = as_node(key.builder, p, dtypes.float32)
        check_dtype(p.dtype, dtypes.FLOAT)
        p = matched(p.astype(dtypes.accumulator(p.dtype)), (count,))
        if replace:
            totals = p.cumsum()
            places = searchsorted(totals, totals.max() * (1 - prng.uniform(key, dims, p.dtype)))
        else:
            places = top_k(_gumbel(key, (count,), p.dtype) + log(p), wanted)[1]
    return take(a, places.reshape(dims), axis)
