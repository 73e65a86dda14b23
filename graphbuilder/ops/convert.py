"""Changes of dtype, and the parts of complex numbers."""

from __future__ import annotations

from graphbuilder.core import dtypes
from graphbuilder.core.dtypes import COMPLEX, DType, DTypeLike, as_dtype
from graphbuilder.core.errors import DTypeError
from graphbuilder.core.node import Node, Operand, scope_of, value_of
from graphbuilder.core.primitive import Primitive
from graphbuilder.core.shape import Shape, shape_of
from graphbuilder.ops.define import op
from graphbuilder.ops.elementwise import apply_binary, elementwise
from graphbuilder.ops.layout import zeros_like


def _astype_rule(x: Shape, *, dtype: DType) -> Shape:
    """`x` converted to `dtype`, which is complex if `x` is.

    Anything but zero becomes true. Integers wrap to other integers. Floats go to integers toward
    zero and saturating, with NaN as 0. A conversion to a float rounds once, halves to even.
    """
    if dtype not in dtypes.ALL or (x.dtype in COMPLEX and dtype not in COMPLEX):
        raise DTypeError(f"cannot convert {x} to {dtype} in one step")
    return shape_of(dtype, x.dims)


astype_p = Primitive("astype", _astype_rule, elementwise=True)


@op
def astype(x: Node, dtype: DTypeLike, *, copy: bool = True) -> Node:
    """Converts to a dtype. Floats go to integers toward zero and saturating, with NaN as 0."""
    dtype = as_dtype(dtype)
    if x.dtype == dtype:
        return x if type(x) is Node else Node(x.builder, scope_of(x), value_of(x))
    if x.dtype in COMPLEX and dtype not in COMPLEX:
        return x != 0 if dtype == dtypes.bool_ else astype(real(x), dtype)
    return astype_p(x, dtype=dtype)


real_p = elementwise("real", COMPLEX, arity=1, result=dtypes.real_dtype)
imag_p = elementwise("imag", COMPLEX, arity=1, result=dtypes.real_dtype)

complex_p = elementwise(
    "complex", frozenset({dtypes.float32, dtypes.float64}), arity=2, result=dtypes.complex_dtype
)


@op
def complex(x: Operand, y: Operand) -> Node:
    """The complex number with real part `x` and imaginary part `y`."""
    return apply_binary(complex_p, x, y)


@op
def real(x: Node) -> Node:
    """The real part."""
    return real_p(x) if x.dtype in COMPLEX else x


@op
def imag(x: Node) -> Node:
    """The imaginary part."""
    return imag_p(x) if x.dtype in COMPLEX else zeros_like(x)


@op
def conj(x: Node) -> Node:
    """The complex conjugate."""
    return complex(real(x), -imag(x)) if x.dtype in COMPLEX else x
