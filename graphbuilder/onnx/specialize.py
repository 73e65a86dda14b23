"""Compiles a model for a call and others like it, on fixed weights that all variants share."""

from __future__ import annotations

import weakref
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, cast

import numpy as np

from graphbuilder.core.builder import Builder, parameter_count
from graphbuilder.core.computation import Computation
from graphbuilder.core.dim import GUARDS, Condition, Dim, Guards, names_of
from graphbuilder.core.dtypes import Array, bool_
from graphbuilder.core.ir import Graph, Value, pruned
from graphbuilder.core.node import Node, value_of
from graphbuilder.core.recording import open_scope
from graphbuilder.core.shape import Dims, Shape
from graphbuilder.core.specialize import names_in, specialized
from graphbuilder.core.tree import Structure, flatten
from graphbuilder.onnx.assumptions import Assumptions, Cut, solved
from graphbuilder.onnx.conversion import Conversion
from graphbuilder.onnx.draws import KEYS
from graphbuilder.onnx.faults import Faults
from graphbuilder.onnx.model import Model
from graphbuilder.onnx.stages import split
from graphbuilder.onnx.statics import Need, Statics
from graphbuilder.onnx.tensors import Tensor
from graphbuilder.onnx.variant import Request, Stage, Variant, sources
from graphbuilder.passes.hoist import Hoisted, hoist
from graphbuilder.passes.patterns import simplified
from graphbuilder.runtime.backend import Backend, fixed_from_host
from graphbuilder.runtime.buffer import Buffer, live
from graphbuilder.runtime.evaluate import evaluate
from graphbuilder.runtime.executable import bound
from graphbuilder.runtime.named import NamedExecutable
from graphbuilder.runtime.weights import fixing

#: A tensor of at most this many elements is a constant, which passes can see into, not a weight.
_CONSTANT_SIZE = 16
_LEAST_CACHE = 128


class _Converted(NamedTuple):
    #: It takes the inputs first. It gives the operands of each cut, then the model's outputs, and
    #: then the code of its faults, if there are `messages` for any.
    graph: Graph
    weights: dict[Value, Tensor]
    structure: Structure
    assumptions: Assumptions
    messages: Sequence[tuple[str, str]]


class Specializer:
    """It serves one thread at a time."""

    def __init__(
        self, model: Model, backend: Backend, host: Backend, options: Mapping[str, Any]
    ) -> None:
        self._options: dict[str, Any] = {"options": options} if options else {}
        self.model, self.backend, self.host = model, backend, host
        self._uploaded: dict[Tensor, Buffer] = {}
        #: Values computed from weights. Each lives as long as a variant uses it.
        self._derived: weakref.WeakValueDictionary[str, Buffer] = weakref.WeakValueDictionary()

    def exact(self, request: Request) -> Variant:
        """The variant for these very sizes, and the value of each input that decides a shape."""
        converted = self._converted(request, request.sizes, request.feeds, None)
        return self._compiled(converted, request, request.sizes)

    def general(self, request: Request, axes: Dims, settings: Collection[str]) -> Variant:
        """The variant for inputs with these axes. It compiles in the `settings` that it must."""
        guards = Guards({name: request.sizes[i] for name, i in sources(axes).items()})
        converted = self._converted(request, axes, settings, guards)
        if converted.assumptions.cuts and converted.assumptions.deciding.keys() - settings:
            return self.exact(request)  # it may serve only this call, so stages would not pay
        return self._compiled(converted, request, axes)

    def _converted(
        self, request: Request, axes: Dims, settings: Collection[str], guards: Guards | None
    ) -> _Converted:
        builder, sizes = Builder(self.model.name), iter(axes)
        assumptions = Assumptions(builder, guards)
        statics = Statics(builder, self.host, assumptions)
        weights: dict[Tensor, Node] = {}

        def parameter(shape: Shape) -> Node:
            return builder.parameter(f"arg{parameter_count(builder)}", shape)

        def tensor(stored: Tensor) -> Node:
            if stored.shape.size <= _CONSTANT_SIZE:
                return builder.constant(stored.read())
            if stored not in weights:
                weights[stored] = parameter(stored.shape)
                statics.add_weight(weights[stored], partial(self._read, stored))
            return weights[stored]

        def feed(name: str, leaf: Any) -> Node:
            node = parameter(Shape(leaf.dtype, tuple(islice(sizes, len(leaf.shape)))))
            need = Need.SETTING if name in settings and node.shape.is_static else Need.DATA
            statics.add_input(node, partial(np.array, leaf), need, name)
            return node

        nodes = {
            name: [feed(name, x) for x in value] if isinstance(value, list) else feed(name, value)
            for name, value in request.feeds.items()
        }
        keys, faults = nodes.pop(KEYS, None), Faults(builder, active=True)
        conversion = Conversion(self.model, statics, tensor, lambda: cast(Node, keys), faults)
        token = GUARDS.set(guards)
        try:
            outputs = conversion.outputs(nodes, request.outputs)
        finally:
            GUARDS.reset(token)
        results, structure = flatten(outputs)
        messages = [] if faults.code is None else faults.messages
        results += [faults.code] if messages else []
        scope = open_scope(builder)
        asked = [Node(builder, scope, x) for cut in assumptions.cuts.values() for x in cut.operands]
        # An output may be an empty sequence, and a graph needs some value to give.
        graph = builder.build(*asked, *results, builder.constant(0)).graph
        graph = pruned(graph.parameters, graph.ops, graph.outputs[:-1])
        stored = {value_of(node): stored for stored, node in weights.items()}
        return _Converted(graph, stored, structure, assumptions, messages)

    def _compiled(self, converted: _Converted, request: Request, axes: Dims) -> Variant:
        original, weights, structure, assumptions, messages = converted
        guards = assumptions.guards or Guards({})
        known = solved(guards)
        graph = simplified(specialized(original, known) if known else original)
        new = dict(zip(original.parameters, graph.parameters, strict=True))
        weights = {new[value]: stored for value, stored in weights.items()}
        graph, hoisted = hoist(graph, {value: str(x.serial) for value, x in weights.items()})
        fixed = graph.parameters[len(graph.parameters) - len(hoisted) :]
        buffers = {x: self._buffer(entry, weights) for x, entry in zip(fixed, hoisted, strict=True)}

        outputs = iter(graph.outputs)
        cuts = [
            cut._replace(
                operands=tuple(islice(outputs, len(cut.operands))),
                results=tuple(new[value] for value in cut.results),
            )
            for cut in assumptions.cuts.values()
        ]
        parts = split(graph, [*(cut.operands for cut in cuts), tuple(outputs)])
        names, waiting, stages = set(sources(axes)), guards.answers, []
        for part, cut in zip(parts, [*cuts, None], strict=True):
            due = {x: a for x, a in waiting.items() if names_of([x.left, x.right]) <= names}
            waiting = {x: answer for x, answer in waiting.items() if x not in due}
            stages.append(self._stage(part, buffers, due, cut))
            names.update(name for name, _ in (cut.names if cut else ()))
        digests = {name: request.digest(name) for name in assumptions.deciding}
        inputs, general = graph.parameters[: len(request.leaves)], sources(axes).keys() - known
        return Variant(axes, digests, inputs, buffers, stages, structure, messages, bool(general))

    def _stage(
        self,
        graph: Graph,
        weights: Mapping[Value, Buffer],
        guards: Mapping[Condition, bool],
        cut: Cut | None,
    ) -> Stage:
        if not graph.outputs:
            return Stage(guards, None, (), (), (), cut)
        given = sources(tuple(size for shape in graph.parameter_shapes for size in shape))
        told = sorted(names_in(graph).difference(given))
        inputs = [value for value in graph.parameters if value not in weights]
        used = [value for value in graph.parameters if value in weights]
        parameters = *(Value(Shape(bool_, (Dim(name), 0))) for name in told), *inputs, *used
        names = {value: f"arg{i}" for i, value in enumerate(parameters)}
        whole = Graph(parameters, graph.ops, graph.outputs)
        fixed = fixing(self.backend, [names[value] for value in used])
        computation = Computation(self.model.name, list(names.values()), whole)
        executable = self.backend.compile(computation, **fixed, **self._options)
        if isinstance(executable, NamedExecutable):
            executable.growing = set(_growing(graph))
            executable.buckets.update(dict.fromkeys(executable.growing, _cache_bucket))
        executable = bound(executable, [weights[x] for x in used], len(told) + len(inputs))
        return Stage(guards, executable, told, inputs, graph.outputs, cut)

    def _read(self, stored: Tensor) -> Array:
        buffer = self._uploaded.get(stored)
        return stored.read() if buffer is None else _data_of(buffer)

    def _buffer(self, entry: Hoisted, weights: Mapping[Value, Tensor]) -> Buffer:
        tensors = [weights[value] for value in entry.recipe.parameters]
        if not entry.recipe.ops:
            (stored,) = tensors
            if stored not in self._uploaded:
                buffer = self._uploaded[stored] = fixed_from_host(self.backend, stored.read())
                if stored.is_held and buffer.device.platform == "cpu":
                    stored.read = partial(_data_of, buffer)  # one copy serves both
            return self._uploaded[stored]
        if (derived := self._derived.get(entry.key)) is None:
            (array,) = evaluate(self.host, entry.recipe, [self._read(stored) for stored in tensors])
            derived = self._derived[entry.key] = fixed_from_host(self.backend, array)
        return derived


def _data_of(buffer: Buffer) -> Array:
    return buffer.device.backend.read(live(buffer))


def _growing(graph: Graph) -> Collection[str]:
    """The lengths of caches: Dims of inner axes that the graph appends to, and gives back."""
    given = {size for shape in graph.output_shapes for size in shape[1:] if type(size) is Dim}
    joins = [(op, op.attrs["axis"]) for op in graph.walk() if op.name == "concatenate"]
    lengths = [op.operands[0].shape[axis] for op, axis in joins if axis and op.shape[axis] in given]
    return sources(tuple(lengths)).keys()


def _cache_bucket(size: int) -> int:
    """A cache passes through every length, so it takes few buckets. One more fills the room."""
    return max(1 << size.bit_length(), _LEAST_CACHE) - 1
