"""The table of converters. A converter builds one ONNX op from ours.

`converter(ctx, *inputs, **attributes)` gives a value, or a tuple with one for each output. A value
is a node, a list of nodes (a sequence) or None (an absent input, or an empty optional). Where an
attribute became an input in a later opset, one parameter takes both.

An op that ONNX itself does not define has no schema, so nodes are checked against the signature:
the positional parameters are its inputs, and the keyword-only ones its attributes. Attributes that
several ops share can be taken as `**attrs: Unpack[SomeTypedDict]`.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar, get_args, get_type_hints

from graphbuilder.onnx.model import Call, canonical

F = TypeVar("F", bound=Callable[..., Any])

#: The last opset of the standard domain whose changes the converters know.
NEWEST_OPSET = 29


@dataclass(frozen=True)
class Converter:
    function: Callable[..., Any]
    signature: inspect.Signature
    since: int
    #: For some attributes, the only values that are implemented.
    only: Mapping[str, Collection[Any]]
    #: Whether it may call `Context.key`.
    draws: bool


#: By domain and op, the converters from the newest to the oldest.
CONVERTERS: dict[tuple[str, str], list[Converter]] = {}


def converter(
    *op_types: str, domain: str = "", since: int = 1, draws: bool = False, **only: Collection[Any]
) -> Callable[[F], F]:
    """Registers a converter for the domain's opsets from `since` up to that of the op's next."""

    def register(function: F) -> F:
        for op_type in op_types:
            versions = CONVERTERS.setdefault((canonical(domain), op_type), [])
            versions.append(Converter(function, _signature(function), since, only, draws))
            versions.sort(key=lambda entry: -entry.since)
        return function

    return register


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    """With the keys of any unpacked dict as parameters."""
    signature = inspect.signature(function)
    *first, last = signature.parameters.values()
    if last.kind != last.VAR_KEYWORD:
        return signature
    (shared,) = get_args(get_type_hints(function)[last.name])
    defaults = {
        name: last.empty if name in shared.__required_keys__ else None
        for name in shared.__annotations__
    }
    named = [inspect.Parameter(name, last.KEYWORD_ONLY, default=x) for name, x in defaults.items()]
    return signature.replace(parameters=[*first, *named])


def find_converter(call: Call) -> Converter | None:
    versions = CONVERTERS.get((call.domain, call.op_type), ())
    return next((entry for entry in versions if entry.since <= call.version), None)
