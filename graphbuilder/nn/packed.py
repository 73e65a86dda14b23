"""The formats in which a row of weights is a row of bytes, in blocks of several weights."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from graphbuilder.core.dtypes import float16, float32, int8, int32
from graphbuilder.core.node import Node
from graphbuilder.ops.bits import bitcast_convert
from graphbuilder.ops.define import check_choice
from graphbuilder.ops.gather import take
from graphbuilder.ops.layout import concatenate


class Packed(NamedTuple):
    """A block holds `weights` weights in `size` bytes."""

    weights: int
    size: int
    #: From uint8 `[blocks, size]`, the weights of each block in order.
    values: Callable[[Node], Node]
    #: Whether a block holds its own scales.
    is_scaled: bool = True


def _fields(data: Node, bits: int) -> Node:
    """The lowest `bits` of each byte along the last axis, then the next ones, and so on."""
    return concatenate([(data >> shift) & (2**bits - 1) for shift in range(0, 8, bits)], -1)


def _in_runs(data: Node, bits: int, run: int) -> Node:
    """`_fields` of each `run` bytes of the blocks in turn."""
    count, size = data.shape.dims
    return _fields(data.reshape(count, size // run, run), bits).reshape(count, size * 8 // bits)


def _half(blocks: Node, at: int = 0) -> Node:
    return bitcast_convert(blocks[:, at : at + 2], float16).astype(float32)[:, None]


#: What the codes of bitsandbytes' two formats stand for.
_FP4 = [sign * x / 12 for sign in (1, -1) for x in (0.0, 0.0625, 8, 12, 4, 6, 2, 3)]
_NF4 = [-1, -0.6961928, -0.52507305, -0.3949175, -0.28444138, -0.18477343, -0.091050036, 0]
_NF4 += [0.0795803, 0.1609302, 0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684, 1]


def _levels(values: list[float], data: Node) -> Node:
    return take(data.builder.constant(values, float32), _fields(data, 4).astype(int32), 0)


def _q8_0(blocks: Node) -> Node:
    return bitcast_convert(blocks[:, 2:], int8).astype(float32) * _half(blocks)


def _q4_0(blocks: Node) -> Node:
    return (_fields(blocks[:, 2:], 4).astype(float32) - 8) * _half(blocks)


def _q5_0(blocks: Node) -> Node:
    codes = _fields(blocks[:, 6:], 4) | _in_runs(blocks[:, 2:6], 1, 1) << 4
    return (codes.astype(float32) - 16) * _half(blocks)


def _with_minima(blocks: Node, codes: Node) -> Node:
    """Each 32 codes have a scale and a minimum of 6 bits, in units that the block gives."""
    scales, minima, later = blocks[:, 4:8], blocks[:, 8:12], blocks[:, 12:16]

    def factors(first: Node, low: Node, at: int) -> Node:
        numbers = concatenate([first & 63, low | (first >> 6) << 4], -1)
        return (numbers.astype(float32) * _half(blocks, at))[..., None]

    groups = codes.astype(float32).reshape(codes.shape[0], 8, 32)
    return groups * factors(scales, later & 15, 0) - factors(minima, later >> 4, 2)


def _q4_k(blocks: Node) -> Node:
    return _with_minima(blocks, _in_runs(blocks[:, 16:], 4, 32))


def _q5_k(blocks: Node) -> Node:
    return _with_minima(blocks, _in_runs(blocks[:, 48:], 4, 32) | _fields(blocks[:, 16:48], 1) << 4)


def _q6_k(blocks: Node) -> Node:
    codes = _in_runs(blocks[:, :128], 4, 64) | _in_runs(blocks[:, 128:192], 2, 32) << 4
    scales = bitcast_convert(blocks[:, 192:208], int8).astype(float32) * _half(blocks, 208)
    return (codes.astype(float32) - 32).reshape(codes.shape[0], 16, 16) * scales[..., None]


PACKED = {
    "uint4": Packed(2, 1, partial(_fields, bits=4), is_scaled=False),
    "fp4": Packed(2, 1, partial(_levels, _FP4), is_scaled=False),
    "nf4": Packed(2, 1, partial(_levels, _NF4), is_scaled=False),
    "q8_0": Packed(32, 34, _q8_0),
    "q4_0": Packed(32, 18, _q4_0),
    "q5_0": Packed(32, 22, _q5_0),
    "q4_k": Packed(256, 144, _q4_k),
    "q5_k": Packed(256, 176, _q5_k),
    "q6_k": Packed(256, 210, _q6_k),
}


def unpacked(w: Node, format: str) -> Node:
    """The weights that rows of bytes hold, in one of `quantized_matmul`'s packed formats.

    They are `[..., outputs, depth]`: uint8 codes for "uint4", and otherwise float32.
    """
    check_choice("format", format, tuple(PACKED))
    packed = PACKED[format]
    count = w.shape[-1] // packed.size
    values = packed.values(w.reshape(math.prod(w.shape[:-1]) * count, packed.size))
    return values.reshape(*w.shape[:-1], count * packed.weights)
