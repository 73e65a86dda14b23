"""Arithmetic on half precision works in float32, as on ONNX Runtime's CPU provider.

As there, a result is rounded only for an op that is not such arithmetic, or as an output. So the
layers of a half-precision model are the same graphs as those of a float32 one, and find kernels.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from graphbuilder.core.dtypes import HALF, DType, float32
from graphbuilder.core.ir import Value
from graphbuilder.core.node import Node, value_of

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])


class Precision:
    """Remembers what the half-precision results of one conversion were rounded from."""

    def __init__(self) -> None:
        self._unrounded: dict[Value, Node] = {}

    def widened(self, x: T) -> T:
        if not isinstance(x, Node) or x.dtype not in HALF:
            return x
        wide = self._unrounded.get(value_of(x))
        return cast(T, x.astype(float32) if wide is None else wide)

    def rounded(self, y: T, dtype: DType) -> T:
        """A float32 result as `dtype`, if that is half precision. Anything else stays as it is."""
        if not isinstance(y, Node) or y.dtype != float32 or dtype not in HALF:
            return y
        narrow = y.astype(dtype)
        self._unrounded[value_of(narrow)] = y
        return cast(T, narrow)


def in_float32(function: F) -> F:
    """For a converter whose float results have the dtype of its first input."""

    @functools.wraps(function)
    def convert(ctx: Any, x: Node, *others: Any, **attrs: Any) -> Any:
        if x.dtype not in HALF:
            return function(ctx, x, *others, **attrs)
        results = function(ctx, *map(ctx.precision.widened, (x, *others)), **attrs)
        if isinstance(results, tuple):
            return tuple(ctx.precision.rounded(y, x.dtype) for y in results)
        return ctx.precision.rounded(results, x.dtype)

    return cast(F, convert)
