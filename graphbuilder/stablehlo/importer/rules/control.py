"""Loops, branches and barriers."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import graphbuilder as gb
from graphbuilder.core import tree
from graphbuilder.core.builder import Builder
from graphbuilder.core.node import Node, value_of
from graphbuilder.core.recording import inline, trace
from graphbuilder.stablehlo.importer.site import Site, Table
from graphbuilder.stablehlo.workarounds.loops import counts_by_one

RULES = Table()
Step: TypeAlias = Callable[..., list[Node]]


@RULES.rule("while")
def _while(site: Site, *operands: Any) -> list[Any]:
    """What the body hands on untouched is used as an outer node, and is not state."""
    cond, body = site.regions
    arguments, returned = body.block.arguments, body.block.returned
    changing = [i for i in range(len(operands)) if returned[i] is not arguments[i]]

    def everything(state: list[Any]) -> list[Any]:
        current = dict(zip(changing, state, strict=True))
        return [current.get(i, operand) for i, operand in enumerate(operands)]

    def test(*nodes: Node) -> list[Node]:
        return cond.run(everything(tree.unflatten(structure, nodes)))

    def step(*nodes: Node) -> list[Node]:
        results = body.run(everything(tree.unflatten(structure, nodes)))
        return tree.flatten([results[i] for i in changing])[0]

    state, structure = tree.flatten([operands[i] for i in changing])
    if state:
        state = _loop(site.builder, test, step, state)
    return everything(tree.unflatten(structure, state))


def _loop(builder: Builder, test: Step, step: Step, state: list[Node]) -> Any:
    """A loop that counts between constants, as `lax.scan` does, is a scan and so has a gradient."""
    (cond, seen), (body, used) = (trace(builder, f, [x.shape for x in state]) for f in (test, step))

    def goes_on(state: list[Node]) -> Node:
        return inline(builder, cond, state + seen)[0]

    def advance(state: list[Node]) -> list[Node]:
        return inline(builder, body, state + used)

    if cond.ops and counts_by_one(cond, body):
        counter, limit = cond.ops[-1].operands
        first, end = value_of(state[cond.parameters.index(counter)]).literal, limit.literal
        if first is not None and end is not None:
            steps = int(end.to_numpy()) - int(first.to_numpy())
            if steps < 2**63:
                return gb.scan(lambda now, _: (advance(now), None), state, length=max(steps, 0))[0]
    return gb.while_loop(goes_on, advance, state)


@RULES.rule("if")
def _if(site: Site, predicate: Node) -> Any:
    if_true, if_false = (partial(region.run, ()) for region in site.regions)
    return gb.cond(predicate, if_true, if_false)


@RULES.rule("case")
def _case(site: Site, index: Node) -> Any:
    """An index that is out of range on either side picks the last branch."""
    branches = [partial(region.run, ()) for region in site.regions]
    return gb.switch(gb.where(index < 0, len(branches) - 1, index), branches)


@RULES.rule("create_token", "after_all")
def _token(site: Site, *tokens: Any) -> list[Node]:
    """A token only orders effects, and no op that has a rule has one."""
    return []


@RULES.rule("optimization_barrier")
def _optimization_barrier(site: Site, *operands: Any) -> Any:
    return gb.optimization_barrier(tree.flatten(operands)[0])
