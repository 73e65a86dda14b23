"""What every op's function shares: naming errors, and making nodes of its arguments."""

from __future__ import annotations

import functools
import inspect
import math
import sys
from collections.abc import Callable, Collection, Iterable
from typing import Any, TypeVar, cast

import numpy as np

from graphbuilder.core import dtypes
from graphbuilder.core.builder import Builder, full_p
from graphbuilder.core.dim import Dim
from graphbuilder.core.dtypes import Array, DType
from graphbuilder.core.errors import (
    ArgumentError,
    DTypeError,
    GraphBuilderError,
    ShapeError,
    joined,
)
from graphbuilder.core.free import FREE, finds_builder, is_free
from graphbuilder.core.host import as_array, has_dtype
from graphbuilder.core.literal import Literal
from graphbuilder.core.node import LooseNode, Node, Operand, WeakNode, value_of
from graphbuilder.core.primitive import PRIMITIVES
from graphbuilder.core.recording import TRACING, add_op, is_ours, user_line
from graphbuilder.core.requirements import all_agree
from graphbuilder.core.scalars import UNKNOWN, Known, Use, require_fit
from graphbuilder.core.shape import STATIC_HINT, Dims, Shape
from graphbuilder.ops.loose import DEFAULTS, adopted, loosened

F = TypeVar("F", bound=Callable[..., Any])

SCALARS = (bool, int, float, complex, np.generic, Dim)

_NEEDS_NODE = "needs a node; call it inside gb.jit, or make one with gb.asarray or a Builder"


def op(function: F) -> F:
    """Marks a public op. Errors then name it, and not the ops that it is built from."""
    return _named(function, renames=True)


def op_with_functions(function: F) -> F:
    """`op` for one that traces a user's function. An op that fails in there keeps its own name."""
    return _named(finds_builder(function), renames=False)


def _node_parameter(function: Callable[..., Any]) -> str | None:
    """The name of the first parameter, if the signature allows only a `Node` there."""
    first = inspect.unwrap(function).__code__.co_varnames[0]
    return first if function.__annotations__.get(first) in ("Node", Node) else None


def _named(function: F, *, renames: bool) -> F:
    name, node_parameter = function.__name__, _node_parameter(function)
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    typed_at = names.index("dtype") if "dtype" in names else sys.maxsize

    @functools.wraps(function)
    def named(*args: Any, **kwargs: Any) -> Any:
        try:
            if node_parameter:
                if args:
                    if not isinstance(args[0], Node):
                        args = _lifted(args[0], ArgumentError), *args[1:]
                elif node_parameter in kwargs and not isinstance(kwargs[node_parameter], Node):
                    kind = joined(ArgumentError, AttributeError)
                    kwargs[node_parameter] = _lifted(kwargs[node_parameter], kind)
            result = function(*args, **kwargs)
        except GraphBuilderError as error:
            if renames or not error.op:
                error.op = name
            raise
        if (type(result) is Node and result.shape.dtype not in DEFAULTS) or not renames:
            return result
        dtype = args[typed_at] if typed_at < len(args) else kwargs.get("dtype")
        return loosened(result, (*args, *kwargs.values())) if dtype is None else result

    return cast(F, named)


def _lifted(value: Any, error: type[Exception]) -> Node:
    """Data in place of a node, which outside a traced function is a mistake: nothing would run."""
    if TRACING.get() is None:
        raise error(_NEEDS_NODE)
    node = FREE.constant(value)
    is_loose = node.dtype in DEFAULTS and (is_weak(value) or not has_dtype(value))
    return LooseNode(node) if is_loose else node


def _use() -> Use:
    """The op that the user is calling, and where. It reads the stack, so that ops pay nothing."""
    name, frame = None, sys._getframe()
    while is_ours(frame.f_code.co_filename) and frame.f_back:
        if frame.f_code.co_name == "named" and frame.f_globals is globals():
            name = frame.f_locals["name"]
        frame = frame.f_back
    return Use(name, user_line(frame))


def builder_of(values: Iterable[object]) -> Builder:
    """The builder of the first node among the values, where free ones come last."""
    has_free = False
    for value in values:
        if isinstance(value, Node):
            if not is_free(value):
                return value.builder
            has_free = True
    if has_free or TRACING.get():
        return FREE
    raise ArgumentError(_NEEDS_NODE)


@functools.lru_cache(maxsize=1024, typed=True)
def _scalar(value: Any, dtype: DType, negative: bool) -> Literal:
    return Literal(value, dtype)


def full(builder: Builder, value: Any, dtype: DType, dims: Dims = ()) -> Node:
    """A constant with one value everywhere."""
    if type(value) in (float, int, bool):  # the sign is in the key, as 0.0 == -0.0
        literal = _scalar(value, dtype, value == 0 and math.copysign(1, value) < 0)
    elif type(value) is Dim:
        size = builder.constant(value, dtype)
        return PRIMITIVES["broadcast_in_dim"](size, dims=dims, axes=()) if dims else size
    else:
        literal = Literal(value, dtype)
    return add_op(builder, full_p, (), {"value": literal, "dims": dims})[0]


def as_node(builder: Builder, value: Operand, dtype: DType | None = None) -> Node:
    """A node for `value`. Scalars and lists take `dtype`; nodes and arrays keep their own."""
    if isinstance(value, Node):
        if type(value) is LooseNode and dtype is not None:
            return adopted(value, dtype)
        if type(value) is WeakNode and dtype is not None and _can_adopt(value.dtype, dtype):
            require_fit(value.known, value.dtype, dtype, _use)
            return value.astype(dtype)
        return value
    if dtype is not None and isinstance(value, SCALARS):
        return full(builder, value, dtype)
    return builder.constant(value, None if has_dtype(value) else dtype)


def is_weak(value: object) -> bool:
    """Whether a value is a Python scalar, or a node that acts as one."""
    return type(value) in (WeakNode, LooseNode, bool, int, float, complex, Dim)


def known_of(value: Operand) -> Known:
    """What Python would have for a weak value. None for any other."""
    if type(value) is Dim:
        return UNKNOWN
    return value.known if isinstance(value, WeakNode) else value if is_weak(value) else None


def weak_like(result: Node, original: Operand) -> Node:
    """`result`, which has the value of `original`, acting as a Python scalar if that does."""
    return type(original)(result, original.known) if isinstance(original, WeakNode) else result


def scalar_of(node: Node) -> Array | None:
    """The one value that fills `node`, as a 0-d array, if it is such a constant."""
    literal = value_of(node).literal
    return literal.to_numpy().reshape(()) if literal and literal.shape.size == 1 else None


def _can_adopt(weak: DType, dtype: DType) -> bool:
    if weak in dtypes.INEXACT:
        return dtype in (dtypes.INEXACT if weak in dtypes.FLOAT else dtypes.COMPLEX)
    return dtype in dtypes.NUMBER


def common_dtype(values: Collection[Operand]) -> DType:
    """The dtype that the Python scalars among `values` must take."""
    weak = []
    for value in values:
        if type(value) is Node:
            return value.shape.dtype
        if isinstance(value, WeakNode):
            weak.append(value.dtype)
        elif type(value) is Dim:
            weak.append(dtypes.int64)
        elif not isinstance(value, SCALARS) and has_dtype(value):
            return dtypes.as_dtype(as_array(value).dtype)
    plain = [
        (np.asarray(value) if isinstance(value, SCALARS) else as_array(value)).dtype
        for value in values
        if not isinstance(value, Node | Dim)
    ]
    return dtypes.as_dtype(np.result_type(*weak, *plain))


def as_nodes(*values: Operand, builder: Builder | None = None) -> list[Node]:
    """Nodes of one dtype for the operands of an op."""
    nodes: list[Any] = list(values)
    if set(map(type, values)) != {Node}:
        builder, dtype = builder or builder_of(values), common_dtype(values)
        nodes = [as_node(builder, value, dtype) for value in values]
    check_same_dtype(*[node.shape for node in nodes])
    return nodes


def check_same_dtype(first: Shape, *others: Shape) -> None:
    for other in others:
        if other.dtype != first.dtype:
            raise DTypeError(f"{first} and {other} differ in dtype; convert one with astype")


def check_same_dims(first: Shape, *others: Shape) -> None:
    for other in others:
        if not all_agree(first.dims, other.dims):
            raise ShapeError(f"{first} and {other} differ in dimensions")


def check_choice(what: str, value: object, choices: Collection[object]) -> None:
    if (isinstance(value, np.ndarray) and value.size != 1) or value not in list(choices):
        raise ArgumentError(f"{what} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_min_rank(x: Shape, rank: int) -> None:
    if x.rank < rank:
        raise ShapeError(f"needs at least {rank} {'axis' if rank == 1 else 'axes'}, but got {x}")


def as_float(value: Any, what: str) -> float:
    """A number that is fixed when the graph is built."""
    if not isinstance(value, int | float | np.integer | np.floating):
        hint = STATIC_HINT if isinstance(value, Node) else ""
        raise ArgumentError(f"{what} must be a Python number, not {value!r}{hint}")
    try:
        return float(value)
    except OverflowError:
        raise joined(ArgumentError, OverflowError)(f"{what} is too large for a float") from None
