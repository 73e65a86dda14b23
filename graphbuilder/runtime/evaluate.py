"""Runs a graph once, for work that is done while another graph is being built."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from graphbuilder.core.dtypes import Array
from graphbuilder.core.ir import Graph
from graphbuilder.core.memory import require_memory
from graphbuilder.runtime.backend import Backend, Job
from graphbuilder.runtime.program import Program
from graphbuilder.runtime.support import target_of


def evaluate(
    host: Backend, graph: Graph, arguments: Sequence[Array], *, plainly: bool = False
) -> list[Array]:
    """The outputs, from a backend that runs everything and has next to no cost of compiling."""
    lowered, device = replace(target_of(host), plainly=plainly).lower(graph), host.devices[0]
    program = host.prepare(Job("evaluate", lowered, frozenset(), device, {}))
    if isinstance(program, Program):
        require_memory(program.peak_bytes, "a value that is computed while building")
        program = program.run
    return [host.read(result) for result in program([host.borrow(x, device) for x in arguments])]
