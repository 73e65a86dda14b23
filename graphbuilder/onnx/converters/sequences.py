"""Sequences and optionals. While building, they are Python's lists and None."""

from __future__ import annotations

from typing import Any

import graphbuilder as gb
from graphbuilder import Node
from graphbuilder.core.arguments import require_items
from graphbuilder.onnx.context import Context, Subgraph
from graphbuilder.onnx.converters.layout import split_into
from graphbuilder.onnx.table import converter
from graphbuilder.ops.arranging import PART_BYTES


def _position(ctx: Context, items: list[Node], position: Node | None) -> int:
    index = -1 if position is None else int(ctx.item(position))
    if not -len(items) <= index < len(items):
        raise gb.IndexingError(f"position {index} is outside a sequence of {len(items)}")
    return index


@converter("SequenceEmpty")
def empty(ctx: Context, *, dtype: int = 0) -> list[Node]:
    return []


@converter("SequenceConstruct")
def construct(ctx: Context, *items: Node) -> list[Node]:
    return list(items)


@converter("SequenceLength")
def length(ctx: Context, items: list[Node]) -> Node:
    return ctx.builder.constant(len(items))


@converter("SequenceAt")
def at(ctx: Context, items: list[Node], position: Node) -> Node:
    return items[_position(ctx, items, position)]


@converter("SequenceInsert")
def insert(ctx: Context, items: list[Node], item: Node, position: Node | None = None) -> list[Node]:
    index = len(items) if position is None else ctx.item(position)
    if abs(index) > len(items):
        raise gb.IndexingError(f"position {index} is outside a sequence of {len(items)}")
    return [*items[:index], item, *items[index:]]


@converter("SequenceErase")
def erase(ctx: Context, items: list[Node], position: Node | None = None) -> list[Node]:
    result = list(items)
    del result[_position(ctx, items, position)]
    return result


@converter("SequenceMap")
def map_(ctx: Context, items: list[Node], *others: Any, body: Subgraph) -> tuple[list[Node], ...]:
    columns = [other if isinstance(other, list) else [other] * len(items) for other in others]
    rows = [
        body.run(*row, step=ctx.builder.constant(i))
        for i, row in enumerate(zip(items, *columns, strict=True))
    ]
    return tuple([row[i] for row in rows] for i in range(ctx.outputs))


@converter("SplitToSequence")
def split(
    ctx: Context, x: Node, sizes: Node | None = None, *, axis: int = 0, keepdims: int = 1
) -> list[Node]:
    if sizes is not None and sizes.ndim:
        return split_into(x, ctx.ints(sizes), axis)
    size, total = 1 if sizes is None else ctx.item(sizes), x.shape[axis]
    require_items(total // size, "the sequence", PART_BYTES)
    parts = split_into(x, [min(size, total - start) for start in range(0, total, size)], axis)
    return parts if keepdims or sizes is not None else [gb.squeeze(part, axis) for part in parts]


@converter("ConcatFromSequence")
def concatenate(ctx: Context, items: list[Node], *, axis: int, new_axis: int = 0) -> Node:
    return gb.stack(items, axis) if new_axis else gb.concatenate(items, axis)


@converter("Optional", "OptionalGetElement")
def optional(ctx: Context, value: Any = None, *, type: Any = None) -> Any:
    return value


@converter("OptionalHasElement")
def has_element(ctx: Context, value: Any = None) -> Node:
    return ctx.builder.constant(value is not None)
