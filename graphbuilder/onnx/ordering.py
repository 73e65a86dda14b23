"""Puts nodes after those that they need. ONNX asks for that order, but some tools write another."""

from __future__ import annotations

import graphlib
from collections.abc import Iterator, Sequence

from graphbuilder.core.errors import FormatError
from graphbuilder.onnx.model import Body, Call


def in_order(calls: Sequence[Call]) -> list[Call]:
    makers = {name: i for i, call in enumerate(calls) for name in call.outputs if name}
    needs = {i: [makers[x] for x in _uses(call) if x in makers] for i, call in enumerate(calls)}
    if all(maker < i for i, each in needs.items() for maker in each):
        return list(calls)
    try:
        return [calls[i] for i in graphlib.TopologicalSorter(needs).static_order()]
    except graphlib.CycleError as error:
        call = calls[error.args[1][0]]
        raise FormatError(f"{call.title} node {call.name!r} depends on its own output") from None


def _uses(call: Call) -> Iterator[str]:
    yield from call.inputs
    for body in call.attrs.values():
        if isinstance(body, Body):
            own = {*body.inputs, *body.initializers, *(x for c in body.calls for x in c.outputs)}
            used = [*(name for inner in body.calls for name in _uses(inner)), *body.outputs]
            yield from (name for name in used if name not in own)
