"""Faults in loops."""

from __future__ import annotations

from typing import Any

from graphbuilder.core.dtypes import SIGNED
from graphbuilder.core.ir import Graph
from graphbuilder.core.node import Node
from graphbuilder.core.recording import inline
from graphbuilder.ops.control import optimization_barrier
from graphbuilder.ops.loops import while_loop
from graphbuilder.stablehlo.workarounds.table import JAX_0_10, workaround

#: Up to this size, computing a value twice costs less than a barrier does.
_SMALL_BYTES = 2**10


def counts_by_one(cond: Graph, body: Graph) -> bool:
    """Whether a loop runs while `k < n` and does `k + 1`, as a scan does."""
    test = cond.ops[-1]
    if test.name != "less" or test.operands[0] not in cond.parameters[: len(body.outputs)]:
        return False
    position = cond.parameters.index(test.operands[0])
    for op in body.ops:
        if op.name == "add" and op.results[0] is body.outputs[position]:
            counter, step = op.operands[0], op.operands[1].literal
            if counter is body.parameters[position] and counter.shape.dtype in SIGNED:
                return step is not None and step.to_numpy() == 1
    return False


@workaround(JAX_0_10, "while_loop")
def miscounted_steps(*operands: Node, cond: Graph, body: Graph) -> list[Node] | None:
    """XLA works out a loop's steps from constant bounds, and is wrong unless it counts by one.

    It does not try when the condition is a flag in the state.
    """
    if not cond.ops or counts_by_one(cond, body):
        return None
    builder, count = operands[0].builder, len(body.outputs)
    outer = list(operands[count:])
    read = {value for op in cond.ops for value in op.operands}
    # Without a barrier, XLA would compute these twice: for the state, and for the flag.
    stored = {
        i for i, x in enumerate(cond.parameters) if x in read and x.shape.nbytes > _SMALL_BYTES
    }

    def flagged(state: list[Node]) -> Any:
        return inline(builder, cond, state + outer)[0], state

    def step(loop: Any) -> Any:
        state = inline(builder, body, loop[1] + outer)
        return flagged([optimization_barrier(x) if i in stored else x for i, x in enumerate(state)])

    results: list[Node] = while_loop(lambda loop: loop[0], step, flagged(list(operands[:count])))[1]
    return results
