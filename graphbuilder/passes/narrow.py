"""Turns values of the narrow dtypes into their codes, as uint8, and spells out their conversions.

A backend then only has to hold such values and to convert them exactly, where they enter and leave.
XLA's own ops on them crash or miscompile, and numpy's round twice.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from graphbuilder.core import dtypes
from graphbuilder.core.builder import Builder
from graphbuilder.core.dtypes import NARROW, TABLE, Array, DType, float32, int8, int32, uint8
from graphbuilder.core.ir import Graph, Op, Value, pruned
from graphbuilder.core.literal import Literal
from graphbuilder.core.nesting import within_stack
from graphbuilder.core.node import Node, value_of
from graphbuilder.core.recording import add_op, located, open_scope
from graphbuilder.core.shape import shape_of
from graphbuilder.ops import arithmetic
from graphbuilder.ops.bits import bitcast_convert
from graphbuilder.ops.gather import take
from graphbuilder.ops.logic import isnan, where
from graphbuilder.passes.rounding import to_odd_float32

_WORDS = """broadcast_in_dim concatenate cond custom_gradient dynamic_slice dynamic_update_slice
    flip gather optimization_barrier pad reduce reduce_window reshape scan scatter slice sort_by
    take transpose where while_loop with_sharding"""
#: The ops that look at no element themselves.
_MOVES = frozenset(_WORDS.split())
#: The bits of a float32's mantissa, and the bias of its exponent.
_MANTISSA, _BIAS = 23, 127


def in_codes(graph: Graph) -> Graph:
    """The graph, with narrow values only as parameters and outputs, and for a third party's ops."""
    shapes = [*graph.parameter_shapes, *[op.results[0].shape for op in graph.walk()]]
    if NARROW.isdisjoint([shape.dtype for shape in shapes]):
        return graph
    with within_stack():
        return _rewritten(graph, is_region=False)


def _rewritten(graph: Graph, is_region: bool) -> Graph:
    builder = Builder()
    parameters = [
        Value(shape_of(uint8, x.shape.dims)) if is_region and x.shape.dtype in NARROW else x
        for x in graph.parameters
    ]
    nodes = {
        old: _to_codes(Node(builder, open_scope(builder), new))
        for old, new in zip(graph.parameters, parameters, strict=True)
    }
    for op in graph.ops:
        with located(builder, op.location):
            results = _replayed(builder, op, [nodes[x] for x in op.operands])
        nodes.update(zip(op.results, results, strict=True))
    outputs = [nodes[x] if is_region else _from_codes(nodes[x], x) for x in graph.outputs]
    return pruned(parameters, open_scope(builder).ops, [value_of(x) for x in outputs])


def _replayed(builder: Builder, op: Op, operands: list[Node]) -> Sequence[Node]:
    attrs: dict[str, Any] = dict(op.attrs)
    source, target = (op.operands or op.results)[0].shape.dtype, op.shape.dtype
    if op.name in _MOVES:
        attrs |= {name: _rewritten(attrs[name], is_region=True) for name in op.primitive.regions}
    elif source in NARROW and op.name in ("constant", "full"):
        attrs["value"] = Literal(attrs["value"].to_numpy().view(uint8) & _mask(source))
    elif source in NARROW and op.name in ("equal", "not_equal"):
        operands = [_decoded(x, source) for x in operands]
    elif op.name == "astype" and not NARROW.isdisjoint((source, target)):
        x = _decoded(operands[0], source) if source in NARROW else operands[0]
        return [_encoded(x, target) if target in NARROW else x.astype(target)]
    elif op.name == "bitcast_convert" and not NARROW.isdisjoint((source, target)):
        return [bitcast_convert(operands[0], uint8 if target in NARROW else target)]
    else:
        operands = list(map(_from_codes, operands, op.operands))
        return list(map(_to_codes, add_op(builder, op.primitive, operands, attrs)))
    return add_op(builder, op.primitive, operands, attrs)


def _mask(dtype: DType) -> int:
    return (1 << TABLE[dtype].bits) - 1


def _to_codes(x: Node) -> Node:
    if x.dtype not in NARROW:
        return x
    if TABLE[x.dtype].bits == 8:
        return bitcast_convert(x, uint8)
    return _encoded(x.astype(float32 if TABLE[x.dtype].kind == "float" else int8), x.dtype)


def _from_codes(codes: Node, like: Value) -> Node:
    if (dtype := like.shape.dtype) not in NARROW:
        return codes
    if TABLE[dtype].bits == 8:
        return bitcast_convert(codes, dtype)
    return _decoded(codes, dtype).astype(dtype)


@cache
def _values(dtype: DType) -> Array:
    """What each code stands for."""
    return np.arange(_mask(dtype) + 1, dtype=uint8).view(dtype).astype(float32)


def _decoded(codes: Node, dtype: DType) -> Node:
    """As float32 or int8, either of which is exact."""
    if TABLE[dtype].kind == "float":
        return take(codes.builder.constant(_values(dtype)), codes.astype(int32), 0)
    sign = -dtypes.bounds(dtype)[0]
    signed: Node = (codes.astype(int8) ^ sign) - sign
    return signed


def _encoded(x: Node, dtype: DType) -> Node:
    if TABLE[dtype].kind != "float":
        if x.dtype in dtypes.FLOAT:
            x = arithmetic.clip(x.astype(int8), *dtypes.bounds(dtype))
        return x.astype(uint8) & _mask(dtype)
    x = to_odd_float32(x)
    return _nearest_power(x) if dtype == dtypes.float8_e8m0fnu else _nearest_float(x, dtype)


def _nearest_float(x: Node, dtype: DType) -> Node:
    info, values = dtypes.float_info(dtype), _values(dtype)
    sign, largest = len(values) // 2, int(np.flatnonzero(values == info.max)[0])
    bits, size = bitcast_convert(x, int32), arithmetic.minimum(abs(x), 2 * float(info.max))
    exponent = arithmetic.clip((bits >> _MANTISSA & 255) - _BIAS, info.minexp, info.maxexp)
    per_step = bitcast_convert((_BIAS + info.nmant - exponent) << _MANTISSA, float32)
    steps = arithmetic.round(size * per_step).astype(int32)
    # The code after the largest is an infinity or NaN, if the dtype has either.
    codes = arithmetic.minimum(
        ((exponent - info.minexp) << info.nmant) + steps, largest + int(np.isnan(values).any())
    )
    has_sign = bits < 0 if values[sign] == 0 else (bits < 0) & (codes != 0)
    nan = int(np.isnan(values).argmax())
    return where(isnan(x), nan, where(has_sign, codes | sign, codes)).astype(uint8)


def _nearest_power(x: Node) -> Node:
    """For the dtype that is only an exponent. Halves go up, and what is not above 0 is NaN."""
    bits, nan = bitcast_convert(x, int32), 255
    codes = (arithmetic.minimum(bits, nan << _MANTISSA) + (1 << _MANTISSA - 1)) >> _MANTISSA
    is_least = bits < 3 << _MANTISSA - 2  # among float32's subnormals, the middle lies elsewhere
    return where(bits <= 0, nan, where(is_least, 0, codes)).astype(uint8)
