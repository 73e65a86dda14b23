"""The formats in which a row of weights is a row of bytes, in blocks of several weights."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from graphbuilder.core.dtypes import float16, float32, int8, int32
from graphbuilder.core.node import Node
from graphbuilder.ops.bits import bitcast_convert
from graphbuilder.ops.gather import take
from graphbuilder.ops.layout import concatenate


class Packed(NamedTuple):
    """A block holds `weights` weights in `size` bytes."""

    weights: int
    size: int
    #: From uint8 `[..., blocks, size]`, the unscaled weights `[..., blocks, weights]`.
    codes: Callable[[Node], Node]
    #: From the same, the scales `[..., blocks]`, if a block has its own.
    scales: Callable[[Node], Node] | None = None


def _halves(data: Node) -> Node:
    """The low half of each byte, and then the high half of each."""
    return concatenate([data & 15, data >> 4], -1)


def _leading_half(blocks: Node) -> Node:
    return bitcast_convert(blocks[..., :2], float16)


#: What the codes of bitsandbytes' two formats stand for.
_FP4 = [sign * x / 12 for sign in (1, -1) for x in (0.0, 0.0625, 8, 12, 4, 6, 2, 3)]
_NF4 = [-1, -0.6961928, -0.52507305, -0.3949175, -0.28444138, -0.18477343, -0.091050036, 0]
_NF4 += [0.0795803, 0.1609302, 0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684, 1]


def _levels(values: list[float]) -> Callable[[Node], Node]:
    return lambda data: take(data.builder.constant(values, float32), _halves(data).astype(int32), 0)


PACKED = {
    "uint4": Packed(2, 1, _halves),
    "fp4": Packed(2, 1, _levels(_FP4)),
    "nf4": Packed(2, 1, _levels(_NF4)),
    "q8_0": Packed(32, 34, lambda blocks: bitcast_convert(blocks[..., 2:], int8), _leading_half),
    "q4_0": Packed(32, 18, lambda blocks: _halves(blocks[..., 2:]).astype(int8) - 8, _leading_half),
}


def unpacked(w: Node, format: str) -> tuple[Node, Node | None]:
    """The codes of `[..., outputs, bytes]` as `[..., outputs, depth]`, and any scales."""
    packed = PACKED[format]
    count = w.shape[-1] // packed.size
    blocks = w.reshape(*w.shape[:-1], count, packed.size)
    codes = packed.codes(blocks).reshape(*w.shape[:-1], count * packed.weights)
    return codes, packed.scales(blocks) if packed.scales else None
