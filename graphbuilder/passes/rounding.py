"""Conversions to half precision that round once.

numpy and XLA go through float32, which can move a value that is next to a tie onto it. Rounding to
float32's odd neighbour first cannot, since no tie of a narrower float is odd.
"""

from __future__ import annotations

from collections.abc import Collection

from graphbuilder.core.dtypes import HALF, INTEGER, DType, bfloat16, float32, float64, int32
from graphbuilder.core.node import Node
from graphbuilder.ops.bits import bitcast_convert
from graphbuilder.ops.logic import where
from graphbuilder.passes.rewriter import Rules

#: A backend that lacks any of these converts in its own way.
_NEEDED = "abs add bitcast_convert bitwise_and bitwise_or equal full greater less subtract where"
#: The significant bits of a float32, and those that a bfloat16 needs in order to round.
_WIDE, _NARROW = 24, 10


def _odd_float(x: Node) -> Node:
    near = x.astype(float32)
    bits, size = bitcast_convert(near, int32), abs(near.astype(float64))
    toward = where(abs(x) > size, bits + 1, where(abs(x) < size, bits - 1, bits))
    return bitcast_convert(where(bits & 1 == 0, toward, bits), float32)


def _odd_integer(x: Node) -> Node:
    """The low bits of a large value give way to one that says whether any was set."""
    for exponent in range(_WIDE, 8 * x.dtype.itemsize, _WIDE - _NARROW):
        unit = 2 ** (exponent + 1 - _NARROW)
        low = x & (unit - 1)
        x = where(abs(x) > 2**exponent, where(low == 0, x, (x - low) | unit), x)
    return x.astype(float32)


def to_odd_float32(x: Node) -> Node:
    """A float32 that rounds to any narrower float as `x` itself does."""
    if x.dtype == float64:
        return _odd_float(x)
    return _odd_integer(x) if x.dtype in INTEGER else x.astype(float32)


def _rounded_once(x: Node, *, dtype: DType) -> Node | None:
    """Any integer that float16 can hold is exact in float32."""
    is_long = x.dtype in INTEGER and x.dtype.itemsize >= 4 and dtype == bfloat16
    twice = is_long or (x.dtype == float64 and dtype in HALF)
    return to_odd_float32(x).astype(dtype) if twice else None


def rules_for(ops: Collection[str], complete: bool) -> Rules:
    """The rule, for a backend that has these ops and, if `complete`, defaults for all others."""
    able = complete or all(name in ops for name in _NEEDED.split())
    return {"astype": [_rounded_once]} if able else {}
