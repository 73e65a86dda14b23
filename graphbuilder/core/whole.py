"""Whether a value holds only whole numbers, and between which bounds, from its ops alone.

That decides whether a node without a dtype of its own, such as `gb.eye(3)`, fits an integer one.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from graphbuilder.core.dim import interval
from graphbuilder.core.dtypes import BITS, ORDERED, bool_
from graphbuilder.core.ir import Op

#: A bound that is not known is infinite.
Range: TypeAlias = tuple[float, float]
_ANY = (-math.inf, math.inf)

_ARITHMETIC = {"add": operator.add, "subtract": operator.sub, "multiply": operator.mul}
_SUMS = frozenset({"abs", "cumsum", "dot_general", "negative", "reduce_sum"})
#: The ops that only choose among the elements of some of their operands.
_CHOOSING = {
    **dict.fromkeys(["astype", "broadcast_in_dim", "flip", "reshape", "transpose"], slice(1)),
    **dict.fromkeys(["dynamic_slice", "gather", "slice", "take"], slice(1)),
    **dict.fromkeys(["concatenate", "dynamic_update_slice", "maximum", "minimum"], slice(None)),
    **{"pad": slice(None), "where": slice(1, None)},
}


def range_of(op: Op, operands: Sequence[Range | None]) -> Range | None:
    """That of an op's results, given those of its operands. None if they may have fractions."""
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
        if op.name in _ARITHMETIC and all(abs(x) < 2**64 for pair in known for x in pair):
            corners = [_ARITHMETIC[op.name](x, y) for x in known[0] for y in known[1]]
            return min(corners), max(corners)
        if op.name in _ARITHMETIC or op.name in _SUMS:
            return _ANY
    return _ANY if dtype in BITS else None
