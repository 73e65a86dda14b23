"""The tables of gradient rules.

Complex values may occur on the way from real inputs to a real result. A cotangent `ct` of `z` then
means that the result changes by `real(ct * dz)`, so holomorphic ops need no conjugates.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

from graphbuilder.core.node import Node

F = TypeVar("F", bound=Callable[..., Any])

#: One for each operand or result; None where it is zero.
Cotangents: TypeAlias = Sequence[Node | None]
Tangents: TypeAlias = Cotangents
Pullback: TypeAlias = Callable[[Cotangents], Cotangents]

#: For ops of one result: `rule(ct, result, *operands, **attrs)` gives the cotangent of the first
#: operand, or those of the leading ones. What no input needs is pruned with the rest of dead code.
RULES: dict[str, Callable[..., Any]] = {}

#: Rules that replace those of `RULES` for the ops that a composite expands to.
IN_COMPOSITES: dict[str, Callable[..., Any]] = {}

#: For the others: `rule(operands, active, **attrs)` adds the op, and gives its results and their
#: pullback. `active` says which operands need a cotangent.
JOINT_RULES: dict[str, Callable[..., tuple[Sequence[Node], Pullback]]] = {}

#: For ops of one operand, in place of either: `rule(tangent, operand, *results, **attrs)` gives
#: the tangents of the leading results. The pullback is its transpose.
TANGENTS: dict[str, Callable[..., Tangents]] = {}

#: For ops with regions: `rule(operands, tangents, **attrs)` adds the op, and gives its results and
#: their tangents. Those of any other op follow from its pullback.
FORWARD_RULES: dict[str, Callable[..., tuple[Sequence[Node], Tangents]]] = {}

#: Ops whose results do not change, or only jump, as their operands do.
CONSTANT = frozenset({"bitcast_convert", "ceil", "floor", "floor_divide", "round", "stop_gradient"})


def _adding(table: dict[str, Any], name: str) -> Callable[[F], F]:
    def add(function: F) -> F:
        table[name] = function
        return function

    return add


def rule(name: str) -> Callable[[F], F]:
    return _adding(RULES, name)


def joint_rule(name: str) -> Callable[[F], F]:
    return _adding(JOINT_RULES, name)


def tangent_rule(name: str) -> Callable[[F], F]:
    return _adding(TANGENTS, name)


def forward_rule(name: str) -> Callable[[F], F]:
    return _adding(FORWARD_RULES, name)
