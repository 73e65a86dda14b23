"""`Builder`: records ops, checking each as it is added."""

from __future__ import annotations

from graphbuilder.core import dtypes
from graphbuilder.core.computation import Computation
from graphbuilder.core.dim import Dim
from graphbuilder.core.dtypes import DTypeLike
from graphbuilder.core.errors import ArgumentError, GraphError, ShapeError
from graphbuilder.core.ir import Value, pruned
from graphbuilder.core.literal import Literal, check_shape
from graphbuilder.core.node import Node, scope_of, value_of
from graphbuilder.core.operand import Data, Int
from graphbuilder.core.primitive import Primitive
from graphbuilder.core.recording import Recorder, Scope, add_op
from graphbuilder.core.shape import Dims, Shape, as_axis, check_axes, shape_of
from graphbuilder.core.specialize import dim_size_p


def _constant_rule(*, value: Literal) -> Shape:
    """The data of `value`, which `value.to_numpy()` gives as a read-only array."""
    return value.shape


def _full_rule(*, value: Literal, dims: Dims) -> Shape:
    """The scalar `value` in every element of `dims`. The result has the dtype of `value`."""
    if value.shape.rank:
        raise ShapeError(f"the fill value must be a scalar, not {value.shape}")
    return shape_of(value.dtype, dims)


def _iota_rule(*, shape: Shape, axis: int) -> Shape:
    """A value of `shape` whose every element is its own index along `axis`. Any dtype but bool."""
    dtypes.check_dtype(shape.dtype, dtypes.NUMBER)
    check_axes((axis,), shape.rank)
    return shape


constant_p = Primitive("constant", _constant_rule)
full_p = Primitive("full", _full_rule)
iota_p = Primitive("iota", _iota_rule)


class Builder(Recorder):
    """Collects the ops of one computation. A builder belongs to one thread at a time."""

    def __init__(self, name: str = "main") -> None:
        if not isinstance(name, str):
            raise ArgumentError(f"a builder's name must be a string, not {name!r}")
        super().__init__()
        self.name = name
        self._parameters: dict[str, Value] = {}
        #: For each value of a free node that it has met, its own.
        self._copies: dict[Value, Node] = {}

    def parameter(self, name: str, shape: Shape) -> Node:
        """Declares the next input of the computation."""
        if not isinstance(name, str) or not name:
            raise ArgumentError(f"a parameter's name must be a non-empty string, not {name!r}")
        check_shape(shape)
        if name in self._parameters:
            raise GraphError(f"builder {self.name!r} already has a parameter named {name!r}")
        value = self._parameters[name] = Value(shape)
        return Node(self, self._root, value)

    def constant(self, value: Data, dtype: DTypeLike | None = None) -> Node:
        """A copy of a scalar, nested list, array or literal. For a `Dim`, its size at run time."""
        if type(value) is Dim:
            dtype = dtypes.int64 if dtype is None else dtypes.as_dtype(dtype)
            return add_op(self, dim_size_p, (), {"size": value, "dtype": dtype})[0]
        if not isinstance(value, Literal) or dtype is not None:
            value = Literal(value, dtype)
        return add_op(self, constant_p, (), {"value": value})[0]

    def iota(self, shape: Shape, axis: Int = 0) -> Node:
        """A value whose every element is its own index along `axis`."""
        check_shape(shape)
        return add_op(self, iota_p, (), {"shape": shape, "axis": as_axis(axis, shape.rank)})[0]

    def build(self, *outputs: Node) -> Computation:
        """The computation of `outputs` from all parameters so far. The builder stays usable."""
        if self._scope is not self._root:
            raise GraphError("cannot build inside the function of a loop, branch or reducer")
        if not outputs:
            raise ArgumentError("build needs at least one output")
        for position, output in enumerate(outputs):
            if not isinstance(output, Node):
                raise ArgumentError(
                    f"output {position} is a {type(output).__name__}, not a node; pass each node "
                    "as its own argument, and make data a node with Builder.constant"
                )
        values = [self._resolve(output) for output in outputs]
        graph = pruned(list(self._parameters.values()), self._root.ops, values)
        return Computation(self.name, tuple(self._parameters), graph)

    def __repr__(self) -> str:
        return f"Builder({self.name!r})"

    def _own(self, node: Node) -> Node:
        """This builder's node for one of another."""
        return node.builder._lend(node, self, self._copies)

    def _lend(self, node: Node, builder: Builder, copies: dict[Value, Node]) -> Node:
        raise GraphError(
            f"this {node.shape} belongs to another builder ({self.name!r}, not this "
            f"{builder.name!r}); make it again here, or pass it in as a parameter"
        )

    def _resolve(self, node: Node) -> Value:
        """The node's value in the open scope, captured through each region in between."""
        if node.builder is not self:
            node = self._own(node)
        between = []
        scope: Scope | None = self._scope
        while scope is not scope_of(node):
            if scope is None:
                raise GraphError(
                    f"this {node.shape} was made inside the function of a loop, branch or reducer "
                    "and is used outside it; return it from that function"
                )
            between.append(scope)
            scope = scope.parent
        value = value_of(node)
        if between and value.literal is not None and not value.literal.shape.rank:
            (copy,) = add_op(self, full_p, (), {"value": value.literal, "dims": node.shape.dims})
            return value_of(copy)
        for scope in reversed(between):
            value = scope.captures.setdefault(value, Value(value.shape))
        return value


def parameter_count(builder: Builder) -> int:
    """How many parameters have been declared."""
    return len(builder._parameters)
