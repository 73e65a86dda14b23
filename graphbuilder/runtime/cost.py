"""What a call of an executable takes, as far as that is known before it runs."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from graphbuilder.core.ir import Graph, Op
from graphbuilder.core.shape import Shape, pick
from graphbuilder.linalg.composites import FACTORIZATIONS
from graphbuilder.ops.cumulative import CUMULATIVE
from graphbuilder.ops.reduction import REDUCTIONS


class Cost(NamedTuple):
    """The operations and the memory of one call."""

    #: How often the computation holds each op, those inside its loops and branches included.
    ops: Mapping[str, int]
    #: An estimate, in which a `while_loop` counts one step, and a `cond` its dearer branch.
    flops: int
    argument_bytes: int
    output_bytes: int
    #: The most host memory that a call holds besides its arguments. It is 0 on an accelerator.
    peak_bytes: int

    def __str__(self) -> str:
        ops = ", ".join(f"{count} {name}" for name, count in Counter(self.ops).most_common())
        return (
            f"{self.flops:,} flops in {ops or 'no ops'}\n"
            f"{self.argument_bytes:,} bytes of arguments, "
            f"{self.output_bytes:,} of outputs, and {self.peak_bytes:,} at the peak"
        )


def _cubic(op: Op, a: Shape, *_: Shape) -> int:
    return a.size * min(a[-2:])


def _on_operand(op: Op, x: Shape, *_: Shape) -> int:
    return x.size


#: By op name, from the op and its operands' shapes. An elementwise op has one for each element.
_FLOPS: dict[str, Any] = {
    "dot_general": lambda op, x, y: (
        2 * op.shape.size * math.prod(pick(x, op.attrs["contracting"][0]))
    ),
    "convolution": lambda op, x, w: 2 * op.shape.size * math.prod(w[:-1]),
    "quantized_matmul": lambda op, x, *_: 2 * op.shape.size * x[-1],
    "reduce_window": lambda op, *_: op.shape.size * math.prod(op.attrs["sizes"]),
    "scatter": lambda op, *shapes: shapes[-1].size,
    "fft": lambda op, x: 5 * x.size * op.attrs["n"].bit_length(),
    "triangular_solve": lambda op, a, b: a.size * b[-1],
    "solve": lambda op, a, b: _cubic(op, a) + 2 * a.size * b[-1],
    "cond": lambda op, *_: max(map(flops_of, op.regions)),
    "scan": lambda op, *_: op.attrs["length"] * flops_of(op.attrs["body"]),
    "while_loop": lambda op, *_: sum(map(flops_of, op.regions)),
    "custom_gradient": lambda op, *_: flops_of(op.attrs["forward"]),
    **dict.fromkeys(
        ["attention", "attend"], lambda op, q, k, *_: 2 * (q.size + op.shape.size) * k[-2]
    ),
    **dict.fromkeys(["cholesky", *FACTORIZATIONS], _cubic),
    **dict.fromkeys(
        ["softmax", "log_softmax", "layer_norm", "rms_norm"], lambda op, x, *_: 5 * x.size
    ),
    **dict.fromkeys(["argmax", "argmin", "reduce"], _on_operand),
    **{x.name: _on_operand for x in (*REDUCTIONS.values(), *CUMULATIVE.values())},
}


def flops_of(graph: Graph) -> int:
    total = 0
    for op in graph.ops:
        if op.primitive.elementwise:
            total += op.results[0].shape.size
        elif count := _FLOPS.get(op.primitive.name):
            total += count(op, *[value.shape for value in op.operands])
    return total


def cost_of(graph: Graph, peak_bytes: int) -> Cost:
    sizes = (
        sum(x.nbytes for x in shapes) for shapes in (graph.parameter_shapes, graph.output_shapes)
    )
    ops = Counter([op.primitive.name for op in graph.walk()])
    return Cost(dict(ops), flops_of(graph), next(sizes), next(sizes), peak_bytes)
