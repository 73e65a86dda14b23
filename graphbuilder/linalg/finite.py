"""Gives a matrix that is not finite the same results everywhere: all NaN."""

from __future__ import annotations

import math

from graphbuilder.core import dtypes
from graphbuilder.core.node import Node
from graphbuilder.ops.define import check_min_rank
from graphbuilder.ops.layout import expand_dims
from graphbuilder.ops.logic import isfinite, where
from graphbuilder.ops.routines.creation import as_inexact


class Finite:
    """`matrices` is a stack to factorise, and `result` takes each result back."""

    def __init__(self, a: Node, *, double: bool = False) -> None:
        (a,) = as_inexact(a)
        check_min_rank(a.shape, 2)
        self._dtype, self._batch = a.dtype, a.ndim - 2
        self.matrices = in_double(a) if double else a.astype(dtypes.accumulator(a.dtype))
        self.is_valid = isfinite(a).all((-2, -1))

    @property
    def safe(self) -> Node:
        """`matrices` for an iterative method, which might raise or never end with a NaN."""
        return where(isfinite(self.matrices), self.matrices, 0)

    def result(self, x: Node) -> Node:
        """`x` in the precision that was given, and all NaN for a matrix that is not valid."""
        dtype = self._dtype if x.dtype in dtypes.COMPLEX else dtypes.real_dtype(self._dtype)
        is_valid = expand_dims(self.is_valid, range(self._batch, x.ndim))
        return spoiled(x, is_valid).astype(dtype)


def spoiled(x: Node, is_valid: Node) -> Node:
    """`x`, or NaN. It multiplies, so that the gradient is NaN too."""
    return x * where(is_valid, 1, math.nan).astype(x.dtype)


def in_double(x: Node) -> Node:
    return x.astype(dtypes.complex128 if x.dtype in dtypes.COMPLEX else dtypes.float64)
