"""Walks a model's nodes and adds each to a builder, through its converter or its function body."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from typing import Any

from graphbuilder.core.dim import at
from graphbuilder.core.errors import (
    GraphBuilderError,
    ModelError,
    OutOfMemoryError,
    UnsupportedError,
    joined,
)
from graphbuilder.core.ir import Location, Value
from graphbuilder.core.node import Node
from graphbuilder.core.recording import located
from graphbuilder.onnx.context import Context, Subgraph
from graphbuilder.onnx.faults import Faults
from graphbuilder.onnx.functions import body_for, result_dtypes
from graphbuilder.onnx.model import Body, Call, Model, Reference
from graphbuilder.onnx.precision import Precision
from graphbuilder.onnx.statics import Statics
from graphbuilder.onnx.table import find_converter
from graphbuilder.onnx.tensors import Tensor

#: What a converter raises on a node that is not valid.
_MISTAKES = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


class Conversion:
    """One pass over a model."""

    def __init__(
        self,
        model: Model,
        statics: Statics,
        tensor: Callable[[Tensor], Node],
        keys: Callable[[], Node],
        faults: Faults,
    ) -> None:
        """`keys` gives a row of `draws.keys_of_runs`, and is called only if a node needs that."""
        self.model, self.statics, self.tensor = model, statics, tensor
        self._keys, self._faults, self._precision = keys, faults, Precision()
        self._products: dict[Value, Callable[[Node], Node]] = {}
        #: The open nodes, each in words and by its position, and the steps of their loops.
        self._place: list[tuple[str, int] | Node] = []

    def outputs(self, feeds: Mapping[str, Any], names: Sequence[str]) -> list[Any]:
        body = self.model.body
        try:
            return self._run(body, ChainMap({**body.initializers, **feeds}), {}, names)
        except RecursionError:
            raise joined(UnsupportedError, RecursionError)(
                "the model's functions and subgraphs nest too deeply; inline some with onnx.inliner"
            ) from None

    def _run(
        self,
        body: Body,
        values: ChainMap[str, Any],
        bound: Mapping[str, Any],
        wanted: Sequence[str],
    ) -> list[Any]:
        def lookup(name: str) -> Any:
            value = values.get(name)
            return self.tensor(value) if isinstance(value, Tensor) else value

        for position, call in enumerate(body.calls):
            title = f"{call.title} node {call.name!r}"
            location = Location(f"{self.model.name}: {call.op_type} node {call.name!r}", 0)
            try:
                with located(self.statics.builder, location), self._inside((title, position)):
                    inputs = [lookup(name) for name in call.inputs]
                    results = self._call(call, inputs, self._attributes(call, values, bound))
                outputs = results if isinstance(results, tuple) else (results,)
                if len(outputs) < len(call.outputs):
                    raise ModelError(f"it has {len(outputs)} outputs, not {len(call.outputs)}")
            except GraphBuilderError as error:
                error.args, error.op = (f"{title}: {error}",), None
                raise
            except MemoryError as error:
                raise OutOfMemoryError(f"{title}: {error}") from error
            except _MISTAKES as error:
                raise ModelError(f"{title} is not valid: {error}") from error
            values.update((name, x) for name, x in zip(call.outputs, outputs, strict=False) if name)
        return [lookup(name) for name in wanted]

    @contextmanager
    def _inside(self, part: tuple[str, int] | Node | None) -> Iterator[None]:
        outer, self._place = self._place, self._place if part is None else [*self._place, part]
        try:
            yield
        finally:
            self._place = outer

    def _attributes(
        self, call: Call, values: ChainMap[str, Any], bound: Mapping[str, Any]
    ) -> dict[str, Any]:
        def closure(body: Body) -> Subgraph:
            def run(*inputs: Any, step: Node | None = None) -> list[Any]:
                own = {**body.initializers, **dict(zip(body.inputs, inputs, strict=False))}
                with self._inside(step):
                    return self._run(body, values.new_child(own), bound, body.outputs)

            return Subgraph(run, body.ranks)

        attrs = {}
        for name, value in call.attrs.items():
            if not isinstance(value, Reference):
                attrs[name] = closure(value) if isinstance(value, Body) else value
            elif value.name in bound:
                attrs[name] = bound[value.name]
        return attrs

    def _call(self, call: Call, inputs: list[Any], attrs: dict[str, Any]) -> Any:
        function = self.model.functions.get(call.callee)
        if function is None and (entry := find_converter(call)):
            return self._convert(call, partial(entry.function, **attrs), inputs)
        if function is not None:
            return tuple(self._apply(function, inputs, attrs))
        wide = list(map(self._precision.widened, inputs))
        results = self._apply(body_for(call, wide, attrs), wide, attrs)
        return tuple(map(self._precision.rounded, results, result_dtypes(call, inputs)))

    def _apply(self, function: Body, inputs: list[Any], attrs: dict[str, Any]) -> list[Any]:
        values = ChainMap(dict(zip(function.inputs, inputs, strict=False)))
        return self._run(function, values, {**function.defaults, **attrs}, function.outputs)

    def _convert(self, call: Call, function: Callable[..., Any], inputs: list[Any]) -> Any:
        """A node that fails with Dims is tried with those that are 1 as ints, then with none.

        Only a literal 1 broadcasts, and not every converter takes Dims.
        """
        statics, guards = self.statics, self.statics.assumptions.guards

        def run(settle: Callable[[int], int]) -> Any:
            shared = (
                self.tensor,
                self._faults,
                self._precision,
                self._products,
                statics,
                self._place,
                self._keys,
            )
            context = Context(statics.builder, call.version, len(call.outputs), *shared, settle)
            with nullcontext() if guards is None else context.attempt():
                return function(context, *[_settled(x, settle) for x in inputs])

        if guards is None:
            return run(_as_it_is)
        tries: list[Callable[[int], int]] = [_as_it_is]
        # A second try at a subgraph would take a time that is exponential in the nesting.
        if guards.sizes and not any(isinstance(x, Body | Reference) for x in call.attrs.values()):
            tries += [lambda size: int(size) if at(size, guards.sizes) == 1 else size, int]
        for settle in tries[:-1]:
            with suppress(GraphBuilderError, *_MISTAKES):
                return run(settle)
        return run(tries[-1])


def _as_it_is(size: int) -> int:
    return size


def _settled(value: Any, settle: Callable[[int], int]) -> Any:
    if isinstance(value, list):
        return [_settled(item, settle) for item in value]
    if value is None or value.shape.is_static:
        return value
    return value.reshape([settle(size) for size in value.shape])
