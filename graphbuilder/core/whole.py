"""Whether a value holds only whole numbers, and between which bounds, from its ops alone.

That decides whether a node without a dtype of its own, such as `gb.eye(3)`, fits an integer one.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from graphbuilder.core.dim import interval
from graphbuilder.core.dtypes import BITS, ORDERED, bool_
from graphbuilder.core.ir import Op
from graphbuilder.core.shape import Shape, pick

#: A bound that is not known is infinite.
Range: TypeAlias = tuple[float, float]
ANY = (-math.inf, math.inf)

_ARITHMETIC = {"add": operator.add, "subtract": operator.sub, "multiply": operator.mul}
#: Each with the most terms that one of its results has.
_SUMS: dict[str, Callable[[Op, Shape], int]] = {
    "cumsum": lambda op, x: x[op.attrs["axis"]],
    "dot_general": lambda op, x: math.prod(pick(x, op.attrs["contracting"][0])),
    "reduce_sum": lambda op, x: math.prod(pick(x, op.attrs["axes"])),
}
#: The ops that only choose among the elements of some of their operands.
_CHOOSING = {
    **dict.fromkeys(["astype", "broadcast_in_dim", "flip", "reshape", "transpose"], slice(1)),
    **dict.fromkeys(["dynamic_slice", "gather", "slice", "take"], slice(1)),
    **dict.fromkeys(["concatenate", "dynamic_update_slice", "maximum", "minimum"], slice(None)),
    **{"pad": slice(None), "where": slice(1, None)},
}


def range_of(op: Op, operands: Sequence[Range | None]) -> Range | None:
    """That of an op's results, given those of its operands. None if they may have fractions.

    So too for floats that are too large to hold every whole number.
    """
    found = _range_of(op, operands)
    is_rounded = op.shape.dtype not in BITS and any(2**53 <= abs(x) < math.inf for x in found or ())
    return None if is_rounded else found


def _range_of(op: Op, operands: Sequence[Range | None]) -> Range | None:
    dtype = op.shape.dtype
    if len(op.results) > 1 or dtype not in ORDERED:
        return None
    if dtype == bool_:
        return 0, 1
    if op.name in ("constant", "full"):
        data = op.attrs["value"].to_numpy()
        if dtype in BITS or (np.isfinite(data) & (data == np.floor(data))).all():
            return (int(data.min()), int(data.max())) if data.size else (0, 0)
    if op.name == "iota":
        return 0, max(interval(op.shape[op.attrs["axis"]])[1] - 1, 0)
    sources = operands[_CHOOSING.get(op.name, slice(None))]
    if sources and len(known := [x for x in sources if x]) == len(sources):
        if op.name in _CHOOSING:
            return min(low for low, _ in known), max(high for _, high in known)
        low, high = known[0]
        if op.name in ("negative", "abs"):
            return (-high, -low) if op.name == "negative" else (0, max(-low, high))
        if op.name in _ARITHMETIC:
            return _corners(_ARITHMETIC[op.name], *known)
        if op.name in _SUMS:
            term = _corners(operator.mul, *known) if len(known) == 2 else known[0]
            count = interval(_SUMS[op.name](op, op.operands[0].shape))[1]
            return _corners(operator.mul, term, (0, count))
    return ANY if dtype in BITS else None


def _corners(function: Callable[[float, float], float], x: Range, y: Range) -> Range:
    if any(abs(bound) >= 2**64 for bound in (*x, *y)):
        return ANY
    corners = [function(a, b) for a in x for b in y]
    return min(corners), max(corners)
