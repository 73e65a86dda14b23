"""Weights of 2, 4 or 8 bits, in blocks that each have a scale. They stay packed in memory."""

from __future__ import annotations

from typing import Literal

import graphbuilder as gb
from graphbuilder import Node
from graphbuilder.core.dtypes import FLOAT, bounds
from graphbuilder.core.shape import as_axis
from graphbuilder.nn.packed import unpacked
from graphbuilder.onnx.context import Context
from graphbuilder.onnx.converters.microsoft import contrib
from graphbuilder.onnx.converters.quantization import packed_pairs

_BITS = (2, 4, 8)
_LEVELS: tuple[Literal["fp4", "nf4"], ...] = ("fp4", "nf4")


def _unpacked(data: Node, bits: int) -> Node:
    """The codes in the bytes along the last axis, the lowest bits first."""
    if bits == 8:
        return data
    codes = data[..., None] >> data.builder.constant(range(0, 8, bits), gb.uint8) & (1 << bits) - 1
    return codes.reshape(*data.shape[:-1], data.shape[-1] * 8 // bits)


@contrib("MatMulNBits", bits=_BITS, weight_prepacked=(0,))
def matmul_n_bits(
    ctx: Context,
    a: Node,
    b: Node,
    scales: Node,
    zeros: Node | None = None,
    groups: Node | None = None,
    bias: Node | None = None,
    *,
    K: int,
    N: int,
    block_size: int,
    accuracy_level: int = 0,
    bits: int = 4,
    weight_prepacked: int = 0,
) -> Node:
    """`accuracy_level` allows rounding `a`, which we never do."""
    blocks, x = -(-K // block_size), ctx.precision.widened(a)
    if x.shape[-1] != K:
        raise gb.ShapeError(f"the rows of {a.shape} do not have K={K} elements")
    if not b.size:  # a projection that is left out
        y = gb.broadcast_to(ctx.builder.constant(0, x.dtype), (*x.shape[:-1], N))
    else:
        w, scales = b.reshape(N, blocks * block_size * bits // 8), scales.reshape(N, blocks)
        if zeros is None:
            zeros = ctx.builder.constant(1 << bits - 1, gb.uint8)
        elif zeros.dtype in FLOAT:
            zeros = zeros.reshape(N, blocks)
        else:
            zeros = _unpacked(zeros.reshape(N, -(-blocks * bits // 8)), bits)[:, :blocks]
        if groups is None:
            y = _in_blocks(x, w, scales, zeros, bits)
        else:
            ctx.check_range(groups[:K], 0, blocks, "group", f"is not among {blocks} blocks")
            scale, zero = (
                gb.broadcast_to(t, (N, blocks)).astype(x.dtype)[:, groups[:K]]
                for t in (scales, zeros)
            )
            y = x @ ((_unpacked(w, bits)[:, :K].astype(x.dtype) - zero) * scale).T
    return ctx.precision.rounded(y if bias is None else y + bias.astype(y.dtype), a.dtype)


def _in_blocks(x: Node, w: Node, scales: Node, zeros: Node, bits: int) -> Node:
    depth, blocks = w.shape[1] * 8 // bits, scales.shape[1]
    x = gb.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, depth - x.shape[-1])])
    codes = w if bits == 4 else _unpacked(w, bits)
    format: Literal["uint4", "rows"] = "uint4" if bits == 4 else "rows"
    if zeros.dtype not in FLOAT:
        return gb.nn.quantized_matmul(x, codes, scales, zeros, format=format)
    # The nearest code is the zero point, and what is left of it needs only each block's sum.
    nearest = gb.clip(gb.round(zeros), 0, (1 << bits) - 1)
    sums = x.reshape(*x.shape[:-1], blocks, depth // blocks).sum(-1)
    rest = sums @ ((zeros - nearest).astype(x.dtype) * scales.astype(x.dtype)).T
    return gb.nn.quantized_matmul(x, codes, scales, nearest.astype(gb.uint8), format=format) - rest


@contrib("MatMulBnb4", quant_type=(0, 1))
def matmul_bnb4(
    ctx: Context,
    a: Node,
    b: Node,
    scales: Node,
    *,
    K: int,
    N: int,
    block_size: int,
    quant_type: int,
    training_mode: int = 0,
    transB: int = 1,
) -> Node:
    """The blocks run on from row to row, and the first code of a byte is in its high half."""
    x, pairs, format = (
        ctx.precision.widened(a),
        b.ravel() << 4 | b.ravel() >> 4,
        _LEVELS[quant_type],
    )
    if transB and K % block_size == 0:
        w, each = pairs.reshape(N, K // 2), scales.reshape(N, K // block_size)
        y = gb.nn.quantized_matmul(x, w, each, format=format)
    else:
        levels = unpacked(pairs, format)[: N * K].astype(x.dtype)
        w = (levels * gb.repeat(scales.astype(x.dtype), block_size)[: N * K]).reshape(N, K)
        y = x @ (w.T if transB else w)
    return ctx.precision.rounded(y, a.dtype)


@contrib("GatherBlockQuantized", bits=_BITS)
def gather_block_quantized(
    ctx: Context,
    data: Node,
    indices: Node,
    scales: Node,
    zeros: Node | None = None,
    *,
    bits: int = 4,
    block_size: int = 128,
    gather_axis: int = 0,
    quantize_axis: int = 1,
) -> Node:
    axis, along = as_axis(gather_axis, data.ndim), as_axis(quantize_axis, data.ndim)
    ctx.check_indices(indices, data, axis)
    rows = gb.take(_packed(data, axis), indices.ravel(), axis)
    if data.dtype == gb.uint8:
        codes = _unpacked(rows, bits)
        zeros = None if zeros is None else _unpacked(zeros, bits)[..., : scales.shape[-1]]
    elif rows.dtype == gb.uint8:
        codes = _unpacked(rows, 4).astype(gb.int8) + bounds(data.dtype)[0]
    else:
        codes = rows
    picked = gb.where(indices < 0, indices + data.shape[axis], indices).ravel()

    def spread(table: Node) -> Node:
        """An entry for each of the codes."""
        size = block_size or data.shape[along]
        if axis == along:
            return gb.take(table, picked // size, axis).astype(gb.float32)
        table = gb.take(table, picked, axis).astype(gb.float32)
        return gb.repeat(table, size, along)[(*[slice(None)] * along, slice(codes.shape[along]))]

    y = codes.astype(gb.float32)
    if zeros is not None:
        y = y - spread(zeros)
    elif data.dtype == gb.uint8:
        y = y - (1 << bits - 1)
    dims = (*y.shape[:axis], *indices.shape, *y.shape[axis + 1 :])
    return (y * spread(scales)).reshape(dims).astype(scales.dtype)


def _packed(data: Node, axis: int) -> Node:
    """4-bit integers in pairs, unless that would join elements that are gathered apart."""
    is_whole = data.shape[-1] % 2 == 0 and axis < data.ndim - 1
    return packed_pairs(data) if data.dtype in (gb.int4, gb.uint4) and is_whole else data
