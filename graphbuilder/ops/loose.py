"""Nodes that were made without a dtype. They are computed in 64 bits until they meet one."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

from graphbuilder.core import dtypes
from graphbuilder.core.dim import Dim
from graphbuilder.core.dtypes import DType
from graphbuilder.core.errors import DTypeError
from graphbuilder.core.free import whole_range
from graphbuilder.core.host import as_array
from graphbuilder.core.node import LooseNode, Node, WeakNode, scope_of
from graphbuilder.core.whole import ANY

#: The dtypes that Python's own numbers get.
DEFAULTS = frozenset({dtypes.int64, dtypes.float64, dtypes.complex128})
_PYTHONS = (bool, int, float, complex, Dim, str, type(None))


def loosened(result: Any, arguments: Iterable[Any]) -> Any:
    """An op's result, which is loose if no argument but a loose one can have given its dtype."""
    leaves = [x for item in arguments for x in (item if type(item) in (list, tuple) else [item])]
    loose = [x.dtype for x in leaves if type(x) is LooseNode]
    if all(type(x) in _PYTHONS for x in leaves):
        loose = [dtypes.int64]
    if not loose:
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
    bounds = known or ANY
    if dtype == dtypes.bool_ and not 0 <= bounds[0] <= bounds[1] <= 1:
        raise DTypeError(f"{x.shape} may not fit bool; compare it, or convert one side with astype")
    # A loop's draft only finds dtypes, and its start is checked later.
    is_narrow = dtype in dtypes.INTEGER and dtype.itemsize < 4 and not scope_of(x).draft
    if is_narrow and not all(map(math.isfinite, bounds)):
        raise DTypeError(f"{x.shape} may not fit {dtype}; convert one side with astype")
    return converted(x, dtype)


def converted(x: Node, dtype: DType) -> Node:
    """`astype`, for a dtype that the known bounds of `x` must fit."""
    for bound in filter(math.isfinite, whole_range(x) or ()):
        as_array(bound, dtype)
    wraps = dtype in dtypes.INTEGER and dtype.itemsize < 8
    return (x.astype(dtypes.int64) if wraps else x).astype(dtype)


def fractional(x: Any) -> Any:
    """Loose integers as floats, for an op that takes only those. Anything else as it is."""
    is_whole = type(x) is LooseNode and x.dtype == dtypes.int64
    return LooseNode(x.astype(dtypes.float64)) if is_whole else x


def loose_like(x: Node, original: object) -> Node:
    """`x`, which stands for `original` or a part of it, and is loose if that is."""
    return LooseNode(x) if type(original) is LooseNode else x
