"""`Node`: a value in a graph under construction, with numpy's operators and methods."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from types import ModuleType
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

from graphbuilder.core.dtypes import DType, DTypeLike
from graphbuilder.core.errors import DTypeError, GraphError
from graphbuilder.core.interop import ASSIGNING, SeenAsArray
from graphbuilder.core.ir import Value
from graphbuilder.core.operand import Data, Int, Real
from graphbuilder.core.shape import Ints, Shape

if TYPE_CHECKING:
    from graphbuilder.core.builder import Builder
    from graphbuilder.core.recording import Scope
    from graphbuilder.core.scalars import Known
    from graphbuilder.ops import methods as ops


def provide_ops(methods: ModuleType) -> None:
    """Binds `ops` at run time. The ops import this module, so it cannot import them."""
    globals()["ops"] = methods


class Node(SeenAsArray):
    """A value in a graph. It has a shape but no data; ops on it add to its builder."""

    __slots__ = ("_scope", "_value", "builder", "shape")

    def __init__(self, builder: Builder, scope: Scope, value: Value) -> None:
        self.builder = builder
        self.shape: Shape = value.shape
        self._scope = scope
        self._value = value

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return self.shape.dtype

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return self.shape.rank

    @property
    def size(self) -> int:
        """The number of elements."""
        return self.shape.size

    @property
    def T(self) -> Node:
        """The node with its axes reversed."""
        return ops.transpose(self)

    @property
    def mT(self) -> Node:
        """The node with its last two axes swapped."""
        return ops.swapaxes(self, -1, -2)

    @property
    def real(self) -> Node:
        """The real part."""
        return ops.real(self)

    @property
    def imag(self) -> Node:
        """The imaginary part."""
        return ops.imag(self)

    @property
    def at(self) -> ops.Updater:
        """`x.at[index].set(values)` is a new node with those elements replaced."""
        return ops.Updater(self, ())

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> Node:
        """Converts to a dtype. Floats go to integers toward zero and saturating, with NaN as 0."""
        return ops.astype(self, dtype)

    def reshape(self, *dims: Ints, order: str = "C") -> Node:
        """The same elements in new dimensions. One of them may be -1, to be worked out."""
        return ops.reshape(self, _gathered(dims), order)

    def transpose(self, *axes: Ints | None) -> Node:
        """Permutes the axes; by default, reverses them."""
        return ops.transpose(self, _gathered(axes) if axes else None)

    def ravel(self, order: str = "C") -> Node:
        """The elements as one axis."""
        return ops.ravel(self, order)

    def flatten(self, order: str = "C") -> Node:
        """`ravel`."""
        return ops.ravel(self, order)

    def copy(self) -> Node:
        """Another node for the same value."""
        return copy.copy(self)

    def squeeze(self, axis: Ints | None = None) -> Node:
        """Removes the given axes of size 1, or all of them."""
        return ops.squeeze(self, axis)

    def swapaxes(self, axis1: Int, axis2: Int) -> Node:
        """Exchanges two axes."""
        return ops.swapaxes(self, axis1, axis2)

    def conj(self) -> Node:
        """The complex conjugate."""
        return ops.conj(self)

    def round(self, decimals: Int = 0) -> Node:
        """Rounds to so many decimals, halves to even."""
        return ops.round(self, decimals)

    def clip(
        self,
        min: Operand | None = None,
        max: Operand | None = None,
        *,
        a_min: Operand | None = None,
        a_max: Operand | None = None,
    ) -> Node:
        """Limits to a range. NaN propagates, and `max` wins if the bounds cross."""
        return ops.clip(self, min, max, a_min=a_min, a_max=a_max)

    def sum(
        self,
        axis: Ints | None = None,
        dtype: DTypeLike | None = None,
        *,
        keepdims: bool = False,
        initial: Operand | None = None,
        where: Operand | None = None,
    ) -> Node:
        """The sum, by default in this node's dtype; 0 over nothing. Bools are counted in int64."""
        return ops.sum(self, axis, dtype, keepdims=keepdims, initial=initial, where=where)

    def prod(
        self,
        axis: Ints | None = None,
        dtype: DTypeLike | None = None,
        *,
        keepdims: bool = False,
        initial: Operand | None = None,
        where: Operand | None = None,
    ) -> Node:
        """The product, in the dtype that `sum` has; 1 over nothing."""
        return ops.prod(self, axis, dtype, keepdims=keepdims, initial=initial, where=where)

    def mean(
        self,
        axis: Ints | None = None,
        dtype: DTypeLike | None = None,
        *,
        keepdims: bool = False,
        where: Operand | None = None,
    ) -> Node:
        """The average; NaN over nothing."""
        return ops.mean(self, axis, dtype, keepdims=keepdims, where=where)

    def max(
        self,
        axis: Ints | None = None,
        *,
        keepdims: bool = False,
        initial: Operand | None = None,
        where: Operand | None = None,
    ) -> Node:
        """The largest element; the dtype's lowest value over nothing. NaN propagates."""
        return ops.max(self, axis, keepdims=keepdims, initial=initial, where=where)

    def min(
        self,
        axis: Ints | None = None,
        *,
        keepdims: bool = False,
        initial: Operand | None = None,
        where: Operand | None = None,
    ) -> Node:
        """The smallest element; the dtype's highest value over nothing. NaN propagates."""
        return ops.min(self, axis, keepdims=keepdims, initial=initial, where=where)

    def all(
        self, axis: Ints | None = None, *, keepdims: bool = False, where: Operand | None = None
    ) -> Node:
        """Whether every element is non-zero; true over nothing."""
        return ops.all(self, axis, keepdims=keepdims, where=where)

    def any(
        self, axis: Ints | None = None, *, keepdims: bool = False, where: Operand | None = None
    ) -> Node:
        """Whether some element is non-zero; false over nothing."""
        return ops.any(self, axis, keepdims=keepdims, where=where)

    def var(
        self,
        axis: Ints | None = None,
        dtype: DTypeLike | None = None,
        *,
        ddof: Real = 0,
        keepdims: bool = False,
        where: Operand | None = None,
        correction: Real | None = None,
    ) -> Node:
        """The variance, over the count less `ddof`; NaN over nothing."""
        return ops.var(
            self, axis, dtype, ddof=ddof, keepdims=keepdims, where=where, correction=correction
        )

    def std(
        self,
        axis: Ints | None = None,
        dtype: DTypeLike | None = None,
        *,
        ddof: Real = 0,
        keepdims: bool = False,
        where: Operand | None = None,
        correction: Real | None = None,
    ) -> Node:
        """The square root of `var`."""
        return ops.std(
            self, axis, dtype, ddof=ddof, keepdims=keepdims, where=where, correction=correction
        )

    def cumsum(
        self, axis: Int | None = None, dtype: DTypeLike | None = None, *, reverse: bool = False
    ) -> Node:
        """The running sum."""
        return ops.cumsum(self, axis, dtype, reverse=reverse)

    def cumprod(
        self, axis: Int | None = None, dtype: DTypeLike | None = None, *, reverse: bool = False
    ) -> Node:
        """The running product."""
        return ops.cumprod(self, axis, dtype, reverse=reverse)

    def dot(self, b: Operand) -> Node:
        """The product that `gb.dot` gives."""
        return ops.dot(self, b)

    def diagonal(self, offset: Int = 0, axis1: Int = 0, axis2: Int = 1) -> Node:
        """A diagonal of the matrices that two axes span, as a new last axis."""
        return ops.diagonal(self, offset, axis1, axis2)

    def trace(
        self, offset: Int = 0, axis1: Int = 0, axis2: Int = 1, dtype: DTypeLike | None = None
    ) -> Node:
        """The sum of `diagonal`."""
        return ops.trace(self, offset, axis1, axis2, dtype)

    def repeat(self, repeats: Ints, axis: Int | None = None) -> Node:
        """Repeats each element, all by one count or each by its own."""
        return ops.repeat(self, repeats, axis)

    def take(self, indices: Operand, axis: Int | None = None, *, mode: str | None = None) -> Node:
        """The entries at `indices` along an axis."""
        return ops.take(self, indices, axis, mode=mode)

    def argsort(
        self,
        axis: Int | None = -1,
        kind: str | None = None,
        *,
        stable: bool | None = None,
        descending: bool = False,
    ) -> Node:
        """The int64 indices that would sort an axis."""
        return ops.argsort(self, axis, kind, stable=stable, descending=descending)

    def argmax(self, axis: Int | None = None, *, keepdims: bool = False) -> Node:
        """The int64 index of the first largest element, or of the first NaN."""
        return ops.argmax(self, axis, keepdims=keepdims)

    def argmin(self, axis: Int | None = None, *, keepdims: bool = False) -> Node:
        """The int64 index of the first smallest element, or of the first NaN."""
        return ops.argmin(self, axis, keepdims=keepdims)

    def __add__(self, other: Operand) -> Node:
        """`self + other`, as `gb.add` gives it."""
        return ops.add(self, other)

    def __radd__(self, other: Operand) -> Node:
        """`other + self`, as `gb.add` gives it."""
        return ops.add(other, self)

    def __sub__(self, other: Operand) -> Node:
        """`self - other`, as `gb.subtract` gives it."""
        return ops.subtract(self, other)

    def __rsub__(self, other: Operand) -> Node:
        """`other - self`, as `gb.subtract` gives it."""
        return ops.subtract(other, self)

    def __mul__(self, other: Operand) -> Node:
        """`self * other`, as `gb.multiply` gives it."""
        return ops.multiply(self, other)

    def __rmul__(self, other: Operand) -> Node:
        """`other * self`, as `gb.multiply` gives it."""
        return ops.multiply(other, self)

    def __truediv__(self, other: Operand) -> Node:
        """`self / other`, as `gb.divide` gives it."""
        return ops.divide(self, other)

    def __rtruediv__(self, other: Operand) -> Node:
        """`other / self`, as `gb.divide` gives it."""
        return ops.divide(other, self)

    def __floordiv__(self, other: Operand) -> Node:
        """`self // other`, as `gb.floor_divide` gives it."""
        return ops.floor_divide(self, other)

    def __rfloordiv__(self, other: Operand) -> Node:
        """`other // self`, as `gb.floor_divide` gives it."""
        return ops.floor_divide(other, self)

    def __mod__(self, other: Operand) -> Node:
        """`self % other`, as `gb.remainder` gives it."""
        return ops.remainder(self, other)

    def __rmod__(self, other: Operand) -> Node:
        """`other % self`, as `gb.remainder` gives it."""
        return ops.remainder(other, self)

    def __pow__(self, other: Operand) -> Node:
        """`self ** other`, as `gb.power` gives it."""
        return ops.power(self, other)

    def __rpow__(self, other: Operand) -> Node:
        """`other ** self`, as `gb.power` gives it."""
        return ops.power(other, self)

    def __matmul__(self, other: Operand) -> Node:
        """`self @ other`, as `gb.matmul` gives it."""
        return ops.matmul(self, other)

    def __rmatmul__(self, other: Operand) -> Node:
        """`other @ self`, as `gb.matmul` gives it."""
        return ops.matmul(other, self)

    def __and__(self, other: Operand) -> Node:
        """`self & other`, as `gb.bitwise_and` gives it."""
        return ops.bitwise_and(self, other)

    def __rand__(self, other: Operand) -> Node:
        """`other & self`, as `gb.bitwise_and` gives it."""
        return ops.bitwise_and(other, self)

    def __or__(self, other: Operand) -> Node:
        """`self | other`, as `gb.bitwise_or` gives it."""
        return ops.bitwise_or(self, other)

    def __ror__(self, other: Operand) -> Node:
        """`other | self`, as `gb.bitwise_or` gives it."""
        return ops.bitwise_or(other, self)

    def __xor__(self, other: Operand) -> Node:
        """`self ^ other`, as `gb.bitwise_xor` gives it."""
        return ops.bitwise_xor(self, other)

    def __rxor__(self, other: Operand) -> Node:
        """`other ^ self`, as `gb.bitwise_xor` gives it."""
        return ops.bitwise_xor(other, self)

    def __lshift__(self, other: Operand) -> Node:
        """`self << other`, as `gb.left_shift` gives it."""
        return ops.left_shift(self, other)

    def __rlshift__(self, other: Operand) -> Node:
        """`other << self`, as `gb.left_shift` gives it."""
        return ops.left_shift(other, self)

    def __rshift__(self, other: Operand) -> Node:
        """`self >> other`, as `gb.right_shift` gives it."""
        return ops.right_shift(self, other)

    def __rrshift__(self, other: Operand) -> Node:
        """`other >> self`, as `gb.right_shift` gives it."""
        return ops.right_shift(other, self)

    def __lt__(self, other: Operand) -> Node:
        """`self < other`, for each element."""
        return ops.less(self, other)

    def __le__(self, other: Operand) -> Node:
        """`self <= other`, for each element."""
        return ops.less_equal(self, other)

    def __gt__(self, other: Operand) -> Node:
        """`self > other`, for each element."""
        return ops.greater(self, other)

    def __ge__(self, other: Operand) -> Node:
        """`self >= other`, for each element."""
        return ops.greater_equal(self, other)

    def __eq__(self, other: Operand) -> Node:  # type: ignore[override]
        """`self == other`, for each element."""
        return ops.equal(self, other)

    def __ne__(self, other: Operand) -> Node:  # type: ignore[override]
        """`self != other`, for each element."""
        return ops.not_equal(self, other)

    __hash__ = object.__hash__

    def __neg__(self) -> Node:
        """`-self`."""
        return ops.negative(self)

    def __pos__(self) -> Node:
        """`+self`, which is the node itself."""
        return self

    def __abs__(self) -> Node:
        """The magnitude, which is real."""
        return ops.abs(self)

    def __invert__(self) -> Node:
        """`~self`: every bit flipped."""
        return ops.bitwise_not(self)

    def __getitem__(self, index: Any) -> Node:
        """numpy's indexing, with integer nodes as arrays and constant bool masks."""
        return ops.index(self, index)

    def __len__(self) -> int:
        """The size of the first axis."""
        if not self.ndim:
            raise DTypeError("a scalar node has no length")
        return self.shape.dims[0]

    def __iter__(self) -> Iterator[Node]:
        """The entries along the first axis."""
        return (self[i] for i in range(len(self)))

    def __setitem__(self, index: Any, value: Operand) -> None:
        """Raises, unless a library that follows the array API standard is at work on the graph."""
        if self.builder not in ASSIGNING:
            raise GraphError("a node is immutable; use x = x.at[index].set(value)")
        new = ops.assigned(self, index, value)
        self.builder, self._scope, self._value = new.builder, new._scope, new._value

    def __bool__(self) -> NoReturn:
        """Raises, as a node has no data."""
        raise GraphError(
            "a node has no truth value until its graph runs; choose between values with gb.where, "
            "or between computations with gb.cond, or name jit's argument in static_argnames"
        )

    def __repr__(self) -> str:
        return f"Node({self.shape})"


#: A node, or an array, list or scalar that becomes a constant beside one.
Operand: TypeAlias = Node | Data


class WeakNode(Node):
    """A node made of Python scalars alone. Like them, it takes the dtype of the node it meets."""

    __slots__ = ("known",)

    def __init__(self, node: Node, known: Known) -> None:
        super().__init__(node.builder, node._scope, node._value)
        #: What Python would have in its place.
        self.known = known


class LooseNode(WeakNode):
    """One from `gb.zeros` or its kin, with no dtype given. What any op makes of it is loose too."""

    __slots__ = ()

    def __init__(self, node: Node, known: Known = frozenset()) -> None:
        super().__init__(node, known)


def value_of(node: Node) -> Value:
    """The value of the IR that a node stands for."""
    return node._value


def scope_of(node: Node) -> Scope:
    """The scope that a node's value belongs to."""
    return node._scope


def value_in(scope: Scope, node: Node) -> Value | None:
    """The node's value, if it belongs to this scope."""
    return node._value if node._scope is scope else None


def _gathered(arguments: tuple[Any, ...]) -> Any:
    """What `f(2, 3)` and `f((2, 3))` both mean."""
    return arguments[0] if len(arguments) == 1 else arguments
