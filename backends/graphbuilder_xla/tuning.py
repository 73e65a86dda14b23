"""Chooses, for each graph, the lowering and the compile options that XLA's CPU runs fastest."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from graphbuilder.extend import Graph, Op, rewrite
from graphbuilder_xla import lapack, native, products

#: Without this, fused half-precision ops skip their roundings.
EXACT = {"xla_allow_excess_precision": False}

#: Longer sums need XLA's tree reduction to stay accurate.
_MAX_PLAIN_SUM = 2**15
#: A product is thin if its result has at most this many rows, or this many columns.
_MAX_THIN_SIDE = 256
#: A kernel does this many multiplications in several times what XLA takes for one element.
_WORK_PER_ELEMENT = 16


def for_cpu(graph: Graph, rewrite_products: bool) -> tuple[Graph, dict[str, Any]]:
    """The graph to emit, and the options to compile it with."""
    written = _products(graph)
    if written and rewrite_products:
        graph = rewrite(graph, products.FAST)
    elif any(op.name == "quantized_matmul" for op in written):
        graph = rewrite(graph, products.PLAIN)
    dots = _products(graph)
    options: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}
    if _suits_ynn(dots):
        options["xla_cpu_experimental_ynn_fusion_type"] = "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT"
    if _widens_a_factor(graph, dots):
        # Otherwise all weights are widened at the start, and held at once.
        options["xla_cpu_scheduler_type"] = "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED"
    some_became_reductions = len(dots) < len(written)
    disabled = []
    if some_became_reductions and _longest_sum(graph) <= _MAX_PLAIN_SUM:
        disabled.append("tree_reduction_rewriter")
    if _is_mostly_native(graph):  # XLA's threads would compete with the kernels' spinning ones
        disabled.append("cpu-parallel-task-assigner")
    if disabled:
        options["xla_disable_hlo_passes"] = ",".join(disabled)
    return graph, options


def _is_mostly_native(graph: Graph) -> bool:
    """Whether kernels and LAPACK take much longer than the rest, which then needs one thread."""
    work = sum(native.work_of(x) if native.is_call(x) else lapack.work_of(x) for x in graph.walk())
    if not work:
        return False
    others = (op for op in graph.walk() if not native.is_call(op))
    return work > _WORK_PER_ELEMENT * sum(op.shape.size for op in others)


def _products(graph: Graph) -> list[Op]:
    return [op for op in graph.walk() if op.primitive.name in ("dot_general", "quantized_matmul")]


class _Sizes(NamedTuple):
    """A product as a stack of `[rows, depth] @ [depth, columns]`."""

    stack: int
    rows: int
    depth: int
    columns: int

    @property
    def multiplications(self) -> int:
        return self.stack * self.rows * self.depth * self.columns


def _sizes(dot: Op) -> _Sizes:
    x, y = (value.shape for value in dot.operands)
    stack = math.prod(x[axis] for axis in dot.attrs["batch"][0])
    depth = math.prod(x[axis] for axis in dot.attrs["contracting"][0])
    return _Sizes(stack, x.size // (stack * depth), depth, y.size // (stack * depth))


def _suits_ynn(dots: list[Op]) -> bool:
    """YNN is faster on thin products, and Eigen, which runs them otherwise, on thick ones.

    The choice holds for the whole graph, so its dearest product decides.
    """
    if not dots:
        return False
    dearest = max(map(_sizes, dots), key=lambda sizes: sizes.multiplications)
    return min(dearest.rows, dearest.columns) <= _MAX_THIN_SIDE


def _widens_a_factor(graph: Graph, dots: list[Op]) -> bool:
    factors = {value for op in dots for value in op.operands}
    return any(op.name == "astype" and op.results[0] in factors for op in graph.ops)


def _longest_sum(graph: Graph) -> int:
    """The most terms that any sum in the graph adds into one element."""
    sums = (op for op in graph.walk() if op.name == "reduce_sum")
    return max((op.operands[0].shape.size // op.shape.size for op in sums), default=0)
