"""If, Loop and Scan.

Each becomes our own control flow when its shapes allow. Where they vary with the branch or the
step, the path is worked out while building, and the graph is specialised on what decides it.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any

import graphbuilder as gb
from graphbuilder import Node
from graphbuilder.onnx.context import Context, Subgraph
from graphbuilder.onnx.table import converter

#: A loop whose shapes change from step to step is unrolled, up to this many steps.
MAX_UNROLLED = 10_000


@converter("If")
def if_(
    ctx: Context, condition: Node, *, then_branch: Subgraph, else_branch: Subgraph
) -> tuple[Any, ...]:
    def checked(branch: Subgraph) -> Callable[[], Any]:
        return lambda: ctx.faults.apart(branch.run, ctx.faults.clear())

    if not ctx.follows_sizes(condition):
        try:
            with ctx.attempt():
                branches = checked(then_branch), checked(else_branch)
                results, code = gb.cond(condition.reshape(()), *branches)
                ctx.faults.merge(code)
                return tuple(results)
        except gb.GraphBuilderError:
            pass  # the branches differ in shape, or one does not fit these inputs
    return tuple((then_branch if ctx.item(condition) else else_branch).run())


def _rolled_or_not(ctx: Context, steps: _Loop | _Scan) -> list[Any]:
    try:
        with ctx.attempt():
            return steps.rolled()
    except gb.GraphBuilderError:
        return steps.unrolled()


def _check_unrolled(steps: int) -> None:
    if steps > MAX_UNROLLED:
        raise gb.UnsupportedError(f"its shapes change, and it runs past {MAX_UNROLLED} steps")


class _Loop:
    def __init__(
        self, ctx: Context, limit: Node | None, go: Node | None, state: list[Any], body: Subgraph
    ) -> None:
        self.ctx, self.state, self.body = ctx, state, body
        self.limit = None if limit is None else limit.reshape(())
        self.go = None if go is None else go.reshape(())
        self.stops_early = False

    def step(self, index: Node, state: list[Any]) -> tuple[Node, list[Any], list[Node]]:
        """Whether to go on, the new state, and the step's outputs."""
        true = self.ctx.builder.constant(True)
        pairs = zip((index, true), self.body.ranks, strict=False)
        declared = [x.reshape([1] * (rank or 0)) for x, rank in pairs]
        go, *results = self.body.run(*declared, *state, step=index)
        if self.go is None:  # without an initial condition, the body's is ignored
            go = true
        known = self.ctx.known(go)
        self.stops_early |= known is None or not known.all()
        return go.reshape(()), results[: len(state)], results[len(state) :]

    def rolled(self) -> list[Any]:
        builder, faults, limit = self.ctx.builder, self.ctx.faults, self.limit

        def goes_on(loop: Any) -> Node:
            index, go, _, code = loop
            go = go if code is None else go & (code <= 0)  # a clamped index could keep it going
            return gb.logical_and(go, limit is None or index < limit)

        def advance(loop: Any) -> Any:
            index, _, state, code = loop
            (go, state, _), code = faults.apart(partial(self.step, index, state), code)
            return index + 1, go, state, code

        go = builder.constant(True) if self.go is None else self.go
        start = builder.constant(0), go, self.state, faults.clear()
        steps, _, state, code = gb.while_loop(goes_on, advance, start)
        if self.ctx.outputs <= len(state):
            faults.merge(code)
            return list(state)
        if limit is not None and not self.stops_early:
            steps = gb.where(go, gb.maximum(limit, 0), 0)
        length = self.ctx.size(steps)
        return _scanned(self.ctx, lambda i, state: self.step(i, state)[1:], self.state, [], length)

    def unrolled(self) -> list[Any]:
        limit = None if self.limit is None else self.ctx.item(self.limit)
        go, state, rows = self.go, self.state, []
        for index in count():
            if (limit is not None and index >= limit) or (go is not None and not self.ctx.item(go)):
                break
            _check_unrolled(index + 1)
            go, state, row = self.step(self.ctx.builder.constant(index), state)
            rows.append(row)
        if not rows and self.ctx.outputs > len(state):
            untaken = partial(self.step, self.ctx.builder.constant(0), state)
            examples = self.ctx.faults.apart(untaken, None)[0][2]
            return [*state, *(example[None][:0] for example in examples)]
        return [*state, *(gb.stack(column) for column in zip(*rows, strict=True))]


def _scanned(
    ctx: Context, step: Callable[..., Any], state: list[Any], xs: list[Node], length: int
) -> list[Any]:
    """The last state and the stacked outputs of `step(index, state, *rows)`."""

    def checked(carried: Any, inputs: list[Node]) -> Any:
        (state, code), (index, *rows) = carried, inputs
        (state, outputs), code = ctx.faults.apart(partial(step, index, state, *rows), code)
        return (state, code), outputs

    indices = ctx.builder.iota(gb.Shape(gb.int64, (length,)))
    (state, code), outputs = gb.scan(checked, (state, ctx.faults.clear()), [indices, *xs])
    ctx.faults.merge(code)
    return [*state, *outputs]


@converter("Loop")
def loop(
    ctx: Context, limit: Node | None = None, go: Node | None = None, *state: Any, body: Subgraph
) -> tuple[Any, ...]:
    if limit is None and go is None:
        raise gb.ModelError("with neither a trip count nor a condition, it would never end")
    return tuple(_rolled_or_not(ctx, _Loop(ctx, limit, go, list(state), body)))


class _Scan:
    """Along the first axis of each of `xs`. `first` is the number of the first step."""

    def __init__(
        self, ctx: Context, state: list[Node], xs: list[Node], body: Subgraph, first: int = 0
    ) -> None:
        self.ctx, self.state, self.xs, self.body, self.first = ctx, state, xs, body, first

    def step(self, index: Node, state: list[Node], *rows: Node) -> tuple[list[Node], list[Node]]:
        results = self.body.run(*state, *rows, step=index + self.first)
        return results[: len(state)], results[len(state) :]

    def rolled(self) -> list[Node]:
        return _scanned(self.ctx, self.step, self.state, self.xs, self.xs[0].shape[0])

    def unrolled(self) -> list[Node]:
        lengths, state, rows = {int(x.shape[0]) for x in self.xs}, self.state, []
        if len(lengths) > 1 or 0 in lengths:
            return self.rolled()  # for its error
        _check_unrolled(length := lengths.pop())
        for i in range(length):
            state, row = self.step(self.ctx.builder.constant(i), state, *[x[i] for x in self.xs])
            rows.append(row)
        return [*state, *(gb.stack(column) for column in zip(*rows, strict=True))]


@converter("Scan", since=9)
def scan(
    ctx: Context,
    *inputs: Node,
    body: Subgraph,
    num_scan_inputs: int,
    scan_input_axes: list[int] | None = None,
    scan_input_directions: list[int] | None = None,
    scan_output_axes: list[int] | None = None,
    scan_output_directions: list[int] | None = None,
) -> tuple[Node, ...]:
    def each(values: list[Node], axes: Any, directions: Any) -> Any:
        return zip(values, axes or [0] * len(values), directions or [0] * len(values), strict=True)

    carried = len(inputs) - num_scan_inputs
    given = each(list(inputs[carried:]), scan_input_axes, scan_input_directions)
    xs = [gb.flip(gb.moveaxis(x, axis, 0), (0,) * backward) for x, axis, backward in given]
    results = _rolled_or_not(ctx, _Scan(ctx, list(inputs[:carried]), xs, body))
    outputs = each(results[carried:], scan_output_axes, scan_output_directions)
    return *results[:carried], *(
        gb.moveaxis(gb.flip(y, (0,) * backward), 0, axis) for y, axis, backward in outputs
    )


@converter("Scan", since=8)
def scan_of_a_batch(
    ctx: Context,
    lengths: Node | None,
    *inputs: Node,
    body: Subgraph,
    num_scan_inputs: int,
    directions: list[int] | None = None,
) -> tuple[Node, ...]:
    """Each item of the batch is scanned by itself. Past its length, its outputs are zeros."""
    carried, (batch, longest) = len(inputs) - num_scan_inputs, map(int, inputs[-1].shape[:2])
    scanned = list(zip(inputs[carried:], directions or [0] * num_scan_inputs, strict=True))
    items = []
    for i, length in enumerate([longest] * batch if lengths is None else ctx.ints(lengths)):
        if not 0 <= length <= longest:
            raise gb.IndexingError(f"the length {length} does not fit a sequence of {longest}")
        xs = [gb.flip(x[i, :length], (0,) * backward) for x, backward in scanned]
        steps = _Scan(ctx, [x[i] for x in inputs[:carried]], xs, body, i * longest)
        results = _rolled_or_not(ctx, steps)
        widths = [[(0, longest - length)] + [(0, 0)] * (y.ndim - 1) for y in results[carried:]]
        items.append([*results[:carried], *map(gb.pad, results[carried:], widths)])
    return tuple(gb.stack(column) for column in zip(*items, strict=True))
