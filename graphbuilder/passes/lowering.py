"""The pass that runs before every backend, and leaves only the work that the backend declares."""

from __future__ import annotations

import reprlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from types import NoneType
from typing import Any, TypeAlias

import numpy as np

from graphbuilder.core.dtypes import HALF, accumulator
from graphbuilder.core.errors import BackendError
from graphbuilder.core.ir import Graph, Op, Value
from graphbuilder.core.node import Node
from graphbuilder.passes import quantized, rounding
from graphbuilder.passes.claims import BACKEND_ONLY
from graphbuilder.passes.empty import without_empty_work
from graphbuilder.passes.narrow import in_codes
from graphbuilder.passes.rewriter import Rewriter, Rule, Rules, merged
from graphbuilder.passes.simplify import simplifications

#: `claim(op, *operands)` gives False to leave an op, True to take it, or the nodes that replace it.
Claim: TypeAlias = Callable[..., bool | Node | Sequence[Node] | None]
_DECISION = (int, np.bool_, NoneType)
#: A claim's ops are offered while it builds them. Nesting this deep is taken to be endless.
_MAX_OPEN_CLAIMS = 16


@dataclass
class Target:
    """What a graph is lowered for."""

    ops: Collection[str]
    rules: Rules
    claim: Claim | None = None
    #: Whether an op that it lacks gets its default decomposition.
    with_defaults: bool = True
    #: The parameters that hold fixed weights.
    fixed: Collection[Value] = ()
    #: What `compile` was given.
    options: Mapping[str, Any] = field(default_factory=dict)
    #: Nothing is simplified or merged, for a reference that shares no fault of those rewrites.
    plainly: bool = False
    #: Filled while lowering, with the first result of each op that `claim` took as it is.
    taken: set[Value] = field(default_factory=set)

    def lower(self, graph: Graph) -> Graph:
        """Removes empty and repeated work, widens half precision, and expands what it lacks."""
        from graphbuilder.passes.defaults import CORE, DEFAULTS  # they would slow the import

        defaults = DEFAULTS if self.with_defaults else {}
        shared = {} if self.plainly else simplifications()
        complete = self.with_defaults and all(name in self.ops for name in CORE)
        own = merged(self.rules, rounding.rules_for(self.ops, complete))
        if self.fixed:  # else the graph may be for export, whose constants should stay narrow
            own = merged(own, quantized.rules_for(self.ops))
        lowering = _PlainLowering if self.plainly else _Lowering
        return lowering(self, shared, own, defaults).run(in_codes(graph))


class _Lowering(Rewriter):
    def __init__(
        self, target: Target, shared: Rules, own: Rules, defaults: Mapping[str, Rule]
    ) -> None:
        super().__init__(shared)
        self.target, self.own, self.defaults = target, own, defaults
        self.fixed, self.options = target.fixed, target.options
        self._open_claims: list[Op] = []

    def fresh(self) -> Rewriter:
        return type(self)(self.target, self.rules, self.own, self.defaults)

    def replace(self, op: Op) -> Node | Sequence[Node] | None:
        primitive, target = op.primitive, self.target
        name, offered = primitive.name, True
        for value in op.operands + op.results:
            if not value.shape.size:
                if (result := without_empty_work(self, op)) is not None:
                    return result
                # Only its decomposition knows what a composite makes of nothing.
                offered = bool(primitive.regions) or not primitive.decompose
                break
        if name in self.rules and (result := self.apply(self.rules[name], op)) is not None:
            return result
        if target.claim and offered and primitive not in BACKEND_ONLY:
            answer = self._ask(target.claim, op)
            if not isinstance(answer, _DECISION):
                return self._checked(op, answer)
            if answer:
                target.taken.add(op.results[0])
                return None
        if primitive.widens and op.operands[0].shape.dtype in HALF:
            return widened(op, self.nodes(op.operands))
        if offered:
            if name in self.own and (result := self.apply(self.own[name], op)) is not None:
                return result
            if name in target.ops:
                return None
        expand: Rule | None = primitive.decompose or self.defaults.get(name)
        return expand(*self.nodes(op.operands), **op.attrs) if expand else None

    def _ask(self, claim: Claim, op: Op) -> Any:
        if len(self._open_claims) == _MAX_OPEN_CLAIMS:
            last = self._open_claims[-1]
            raise BackendError(
                f"the claim of {last.name} ({last.location}) builds an op that it claims again, "
                "without end; return False for the ops of a replacement"
            )
        self._open_claims.append(op)
        try:
            return claim(op, *self.nodes(op.operands))
        finally:
            self._open_claims.pop()

    def _checked(self, op: Op, answer: Any) -> Sequence[Node]:
        whose = f"{op.name} ({op.location})"
        nodes = answer if isinstance(answer, list | tuple) else [answer]
        if not nodes or not all(isinstance(x, Node) and x.builder is self for x in nodes):
            raise BackendError(
                f"the claim of {whose} must give True, False, or nodes that it built from its "
                f"operands, not {reprlib.repr(answer)}"
            )
        wanted, given = (", ".join(str(x.shape) for x in each) for each in (op.results, nodes))
        if wanted != given:
            raise BackendError(f"{whose} gives {wanted}, but its claim gave {given}")
        return nodes


class _PlainLowering(_Lowering):
    def _emit(self, op: Op) -> Sequence[Value]:
        self._seen.clear()
        return super()._emit(op)


def widened(op: Op, operands: Sequence[Node]) -> list[Node]:
    """An op on half precision, computed in float32 and rounded once."""
    results = op.primitive.many(*[x.astype(accumulator(x.dtype)) for x in operands], **op.attrs)
    return [x.astype(value.shape.dtype) for x, value in zip(results, op.results, strict=True)]


def lower(graph: Graph, ops: Collection[str], rules: Rules) -> Graph:
    """The graph for a target that has only a table of ops, and rules."""
    return Target(ops, rules).lower(graph)
