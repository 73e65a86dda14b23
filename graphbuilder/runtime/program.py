"""What a backend's `prepare` gives, and how any backend's program can be shown and timed."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeAlias

from graphbuilder.core.computation import Computation
from graphbuilder.core.errors import UnsupportedError
from graphbuilder.core.ir import Graph, Producers
from graphbuilder.runtime.profile import Timing

if TYPE_CHECKING:
    from graphbuilder.runtime.backend import Backend, Job

#: From the parameters' handles to the outputs', and the time of each op in that call.
Timed: TypeAlias = Callable[[list[Any]], tuple[Sequence[Any], Iterable[Timing]]]

#: Ops that most backends fold into the one that reads them.
_VIEWS = frozenset({"broadcast_in_dim", "constant", "full", "reshape", "slice", "transpose"})


class Program(NamedTuple):
    """A backend's compiled function, with the host memory that a call needs beyond its inputs."""

    run: Callable[[list[Any]], Sequence[Any]]
    peak_bytes: int


class Inspectable(Program):
    """A program with its own `text()`, and `timed(handles)`: a `run` that gives timings too."""

    text: Callable[[], str]
    timed: Timed

    def __new__(
        cls,
        run: Callable[[list[Any]], Sequence[Any]],
        peak_bytes: int,
        text: Callable[[], str],
        timed: Timed,
    ) -> Self:
        program = super().__new__(cls, run, peak_bytes)
        program.text, program.timed = text, timed
        return program


class OpByOp:
    """Shows a job's lowered graph, and times each op as a program of its own."""

    def __init__(self, backend: Backend, job: Job) -> None:
        self._backend, self._job = backend, job

    def text(self) -> str:
        graph = self._job.graph
        return str(
            Computation(self._job.name, [f"x{i}" for i in range(len(graph.parameters))], graph)
        )

    def timed(self, handles: list[Any]) -> tuple[Sequence[Any], list[Timing]]:
        graph, views, timings = self._job.graph, Producers(), []
        if self._job.partition:
            raise UnsupportedError(f"backend {self._backend.name!r} cannot profile on a mesh")
        known, kept = dict(zip(graph.parameters, handles, strict=True)), set(graph.outputs)
        steps = []
        for op in graph.ops:
            views.add(op)
            if op.name not in _VIEWS or op.results[0] in kept:
                part = views.graph_of(op.results[0])
                steps.append((op, Graph(part.parameters, part.ops, op.results)))
                for value in op.results:
                    del views[value]
        last = {value: op for op, part in steps for value in part.parameters if value not in kept}
        for op, part in steps:
            results, seconds = self._time(part, [known[value] for value in part.parameters])
            known.update(zip(op.results, results, strict=True))
            timings.append(Timing(op.attrs.get("target", op.name), op.location, seconds))
            for value in part.parameters:
                if last.get(value) is op:
                    del known[value]
        return [known[value] for value in graph.outputs], timings

    def _time(self, graph: Graph, handles: list[Any]) -> tuple[Sequence[Any], float]:
        program = self._backend.prepare(self._job._replace(graph=graph, donated=frozenset()))
        run = program.run if isinstance(program, Program) else program
        start = time.perf_counter()
        for result in (results := run(handles)):
            self._backend.wait(result)
        return results, time.perf_counter() - start
