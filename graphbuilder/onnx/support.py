"""Loads a model and finds, before anything runs, all that keeps it from running."""

from __future__ import annotations

import graphlib
from collections import ChainMap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from graphbuilder.core.errors import FormatError
from graphbuilder.onnx.converters import microsoft  # its package fills the table
from graphbuilder.onnx.forms import form_of
from graphbuilder.onnx.functions import fixed_body
from graphbuilder.onnx.interface.options import SessionOptions
from graphbuilder.onnx.model import Body, Call, Model, NodeArg, Reference
from graphbuilder.onnx.reading import ModelLike, read_model
from graphbuilder.onnx.table import CONVERTERS, NEWEST_OPSET, Converter, find_converter
from graphbuilder.onnx.tensors import DTYPES, type_name

#: The attributes that name an element type.
_TYPE_ATTRIBUTES = ("to", "dtype", "output_dtype", "output_datatype", "output_type", "precision")


def load(source: ModelLike, options: SessionOptions) -> Model:
    """The model, with `unsupported` and `op_counts` filled in."""
    model = read_model(source, options)
    survey = _Survey(model)
    survey.body(model.body, ChainMap(), counted=True)
    for key, function in model.functions.items():
        survey.body(function, ChainMap(), counted=True, owner=key)
    survey.refuse_recursion()
    model.unsupported = sorted(set(model.unsupported))
    return model


@dataclass(frozen=True)
class Summary:
    """What a model takes, gives and uses."""

    inputs: list[NodeArg]
    outputs: list[NodeArg]
    #: The version of each domain; the standard one is "".
    opsets: dict[str, int]
    #: How many nodes there are of each op.
    ops: dict[str, int]
    #: The ops, attributes and types that keep it from running. Empty if it can run.
    unsupported: list[str]


def summarize(model: ModelLike) -> Summary:
    """Describes a model, also one that cannot run here."""
    loaded = load(model, SessionOptions())
    outputs = [declared.arg for declared in loaded.outputs.values()]
    ops = dict(loaded.op_counts.most_common())
    return Summary(loaded.required_inputs, outputs, loaded.opsets, ops, loaded.unsupported)


class _Survey:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.callees: dict[Any, set[Any]] = {}
        self.expanded: set[tuple[str, int]] = set()

    def body(self, body: Body, outer: ChainMap[str, Any], counted: bool, owner: Any = None) -> None:
        defined = outer.new_child(dict.fromkeys(["", *body.inputs, *body.initializers]))
        for call in body.calls:
            _check_defined(call.inputs, defined, f"node {call.name!r}")
            if counted:
                self.model.op_counts[call.title] += 1
            if call.callee in self.model.functions:
                self.callees.setdefault(owner, set()).add(call.callee)
            else:
                self.model.unsupported += self._problems(call)
            for value in call.attrs.values():
                if isinstance(value, Body):
                    self.body(value, defined, counted, owner)
            defined.update(dict.fromkeys(call.outputs))
        _check_defined(body.outputs, defined, "an output")

    def refuse_recursion(self) -> None:
        try:
            graphlib.TopologicalSorter(self.callees).prepare()
        except graphlib.CycleError as error:
            raise FormatError(f"the function {error.args[1][0][1]!r} calls itself") from None

    def _problems(self, call: Call) -> Iterator[str]:
        if not call.domain and call.version > NEWEST_OPSET:
            yield f"opset {call.version} (the newest known is {NEWEST_OPSET})"
            return
        entry = find_converter(call)
        form = form_of(call, entry)
        if form is None:
            in_others = (call.domain, call.op_type) in CONVERTERS
            yield f"op {call.title}" + (f" in opset {call.version}" if in_others else "")
            return
        if call.domain == microsoft.DOMAIN and len(call.inputs) > form.max_inputs:
            yield f"{call.title} with more than {form.max_inputs} inputs"
            return
        form.check(call)
        self.model.draws |= bool(entry and entry.draws)
        for name, value in call.attrs.items():
            if name not in form.attributes:
                yield f"attribute {name} of {call.title}"
            elif isinstance(value, Reference):
                continue
            elif name in _TYPE_ATTRIBUTES and value and value not in list(DTYPES):
                yield f"type {type_name(value)}"
            elif entry and not _is_implemented(entry, name, value):
                yield f"{call.title} with {name}={value!r}"
        if not entry and (key := (call.op_type, call.version)) not in self.expanded:
            self.expanded.add(key)
            if definition := fixed_body(*key):
                self.body(definition, ChainMap(), counted=False)


def _is_implemented(entry: Converter, name: str, value: Any) -> bool:
    items = value if isinstance(value, list) else [value]
    return name not in entry.only or all(item in list(entry.only[name]) for item in items)


def _check_defined(names: list[str], defined: Mapping[str, Any], user: str) -> None:
    for name in names:
        if name not in defined:
            raise FormatError(f"{user} needs {name!r}, which nothing defines")
