"""Nodes that were made without a dtype. They are computed in 64 bits until they meet one."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

from graphbuilder.core import dtypes
from graphbuilder.core.dtypes import DType
from graphbuilder.core.errors import DTypeError
from graphbuilder.core.free import whole_range
from graphbuilder.core.host import as_array
from graphbuilder.core.node import LooseNode, Node, WeakNode

#: The dtypes that Python's own numbers get.
DEFAULTS = frozenset({dtypes.int64, dtypes.float64, dtypes.complex128})


def loosened(result: Any, arguments: Iterable[Any]) -> Any:
    """An op's result, which is loose if no argument but a loose one can have given its dtype."""
    leaves = [x for item in arguments for x in (item if type(item) in (list, tuple) else [item])]
    if not (loose := [x.dtype for x in leaves if type(x) is LooseNode]):
        return result
    typed = [x for x in leaves if hasattr(x, "__array__") and not isinstance(x, WeakNode)]
    firm = {
        getattr(x, "dtype", None) for x in typed if getattr(x, "shape", 0) != () or type(x) is Node
    }

    def settled(x: Any) -> Any:
        if isinstance(x, tuple | list):
            items = map(settled, x)
            return x._make(items) if hasattr(x, "_make") else type(x)(items)
        if not isinstance(x, Node) or x.dtype not in DEFAULTS:
            return x
        if x.dtype == dtypes.int64:
            return LooseNode(x) if x.dtype in loose and x.dtype not in firm else x
        return LooseNode(x) if firm.isdisjoint(dtypes.INEXACT) else x

    return settled(result)


def adopted(x: LooseNode, dtype: DType) -> Node:
    """`x` in a dtype that it meets, or as it is if that is of too narrow a kind."""
    known = whole_range(x)
    if dtype in dtypes.INEXACT:
        fits = x.dtype not in dtypes.COMPLEX or dtype in dtypes.COMPLEX
    else:
        fits = dtype in dtypes.BITS and (known is not None or x.dtype in dtypes.INTEGER)
    if not fits:
        return x
    if dtype == dtypes.bool_ and (not known or known[0] < 0 or known[1] > 1):
        raise DTypeError(f"{x.shape} may not fit bool; compare it, or convert one side with astype")
    for bound in filter(math.isfinite, known or ()):
        as_array(bound, dtype)
    return (x.astype(dtypes.int64) if dtype in dtypes.INTEGER else x).astype(dtype)


def fractional(x: Any) -> Any:
    """Loose integers as floats, for an op that takes only those. Anything else as it is."""
    is_whole = type(x) is LooseNode and x.dtype == dtypes.int64
    return LooseNode(x.astype(dtypes.float64)) if is_whole else x


def loose_like(x: Node, original: object) -> Node:
    """`x`, which stands for `original` or a part of it, and is loose if that is."""
    return LooseNode(x) if type(original) is LooseNode else x
