"""The inputs and attributes that a node of each op may have here."""

from __future__ import annotations

import math
from collections.abc import Collection
from inspect import Parameter
from typing import Any, NamedTuple

import onnx

from graphbuilder.core.errors import FormatError
from graphbuilder.onnx.functions import has_body, schema_of
from graphbuilder.onnx.model import Call
from graphbuilder.onnx.table import Converter

#: ONNX Runtime had these before the standard did, and its tools write them into older opsets.
_EARLY = frozenset({"LayerNormalization", "MeanVarianceNormalization", "ThresholdedRelu"})


class Form(NamedTuple):
    min_inputs: int
    max_inputs: float
    #: The attributes that are implemented, and those that a node must have.
    attributes: Collection[str]
    required: Collection[str]

    def check(self, call: Call) -> None:
        """Raises if the node is not valid."""
        node = f"{call.title} node {call.name!r}"
        if not self.min_inputs <= len(call.inputs) <= self.max_inputs:
            raise FormatError(f"{node} cannot have {len(call.inputs)} inputs")
        for name in self.required:
            if name not in call.attrs:
                raise FormatError(f"{node} lacks the attribute {name}")


def form_of(call: Call, entry: Converter | None) -> Form | None:
    """The form of a node's op, given its converter. None if the op is not supported."""
    if not call.domain and (schema := schema_of(call.op_type, call.version)):
        return _from_schema(schema, entry) if entry or has_body(schema) else None
    came_later = not call.domain and onnx.defs.has(call.op_type) and call.op_type not in _EARLY
    return _from_signature(entry) if entry and not came_later else None


def _from_schema(schema: Any, entry: Converter | None) -> Form:
    attributes = schema.attributes
    taken = [name for name in attributes if entry is None or name in entry.signature.parameters]
    required = [name for name, attribute in attributes.items() if attribute.required]
    # ONNX counts optional inputs that have empty names, which are dropped here if they come last.
    needed = [i + x.min_arity for i, x in enumerate(schema.inputs) if _is_needed(x)]
    return Form(max(needed, default=0), schema.max_input, taken, required)


def _is_needed(formal: Any) -> bool:
    return bool(formal.option.name != "Optional" and formal.min_arity)


def _from_signature(entry: Converter) -> Form:
    _, *parameters = entry.signature.parameters.values()  # the first is the context
    inputs = [p for p in parameters if p.kind < Parameter.VAR_POSITIONAL]
    attributes = [p for p in parameters if p.kind == Parameter.KEYWORD_ONLY]
    is_variadic = any(p.kind == Parameter.VAR_POSITIONAL for p in parameters)
    return Form(
        sum(p.default is p.empty for p in inputs),
        math.inf if is_variadic else len(inputs),
        [p.name for p in attributes],
        [p.name for p in attributes if p.default is p.empty],
    )
