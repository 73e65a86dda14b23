"""Roots, exponentials, logarithms, trigonometry and special functions."""

from __future__ import annotations

import math
from collections.abc import Callable

from graphbuilder.core.arguments import as_flag
from graphbuilder.core.dtypes import FLOAT, INEXACT, DType
from graphbuilder.core.node import Node, Operand
from graphbuilder.core.primitive import Primitive
from graphbuilder.ops.define import op
from graphbuilder.ops.elementwise import apply_binary, apply_unary, elementwise


def float_function(
    name: str, decompose: Callable[[Node], Node] | None = None, allowed: frozenset[DType] = INEXACT
) -> Primitive:
    """A function of one float that backends need only in 32 and 64 bits."""
    return elementwise(name, allowed, arity=1, decompose=decompose, widens=True)


sqrt_p = float_function("sqrt")
rsqrt_p = float_function("rsqrt", lambda x: 1 / sqrt(x))
exp_p = float_function("exp")
log_p = float_function("log")
log2_p = float_function("log2", lambda x: log(x) / math.log(2))
log10_p = float_function("log10", lambda x: log(x) / math.log(10))
sin_p = float_function("sin")
cos_p = float_function("cos")
tanh_p = float_function("tanh")
sigmoid_p = float_function("sigmoid", lambda x: 1 / (1 + exp(-x)))
erf_p = float_function("erf", allowed=FLOAT)
erfc_p = float_function("erfc", allowed=FLOAT)
erfinv_p = float_function("erfinv", allowed=FLOAT)
lgamma_p = float_function("lgamma", allowed=FLOAT)
digamma_p = float_function("digamma", allowed=FLOAT)
cbrt_p = float_function("cbrt", allowed=FLOAT)
expm1_p = float_function("expm1")
log1p_p = float_function("log1p")
tan_p = float_function("tan")
sinh_p = float_function("sinh")
cosh_p = float_function("cosh")
arcsin_p = float_function("arcsin")
arccos_p = float_function("arccos")
arctan_p = float_function("arctan")
arcsinh_p = float_function("arcsinh")
arccosh_p = float_function("arccosh")
arctanh_p = float_function("arctanh")
arctan2_p = elementwise("arctan2", FLOAT, arity=2, widens=True)


@op
def sqrt(x: Node) -> Node:
    """The square root."""
    return apply_unary(sqrt_p, x)


@op
def rsqrt(x: Node) -> Node:
    """`1 / sqrt(x)`."""
    return apply_unary(rsqrt_p, x)


@op
def exp(x: Node) -> Node:
    """`e ** x`."""
    return apply_unary(exp_p, x)


@op
def log(x: Node) -> Node:
    """The natural logarithm."""
    return apply_unary(log_p, x)


@op
def log2(x: Node) -> Node:
    """The logarithm to base 2."""
    return apply_unary(log2_p, x)


@op
def log10(x: Node) -> Node:
    """The logarithm to base 10."""
    return apply_unary(log10_p, x)


@op
def sin(x: Node) -> Node:
    """The sine."""
    return apply_unary(sin_p, x)


@op
def cos(x: Node) -> Node:
    """The cosine."""
    return apply_unary(cos_p, x)


@op
def tanh(x: Node) -> Node:
    """The hyperbolic tangent."""
    return apply_unary(tanh_p, x)


@op
def sigmoid(x: Node) -> Node:
    """`1 / (1 + exp(-x))`."""
    return apply_unary(sigmoid_p, x)


@op
def erf(x: Node) -> Node:
    """The error function."""
    return apply_unary(erf_p, x)


@op
def erfc(x: Node) -> Node:
    """`1 - erf(x)`, accurate for large `x`."""
    return apply_unary(erfc_p, x)


@op
def erfinv(x: Node) -> Node:
    """The inverse of `erf`."""
    return apply_unary(erfinv_p, x)


@op
def lgamma(x: Node) -> Node:
    """The logarithm of the gamma function's magnitude."""
    return apply_unary(lgamma_p, x)


@op
def digamma(x: Node) -> Node:
    """The derivative of `lgamma`."""
    return apply_unary(digamma_p, x)


@op
def cbrt(x: Node) -> Node:
    """The cube root."""
    return apply_unary(cbrt_p, x)


@op
def expm1(x: Node) -> Node:
    """`exp(x) - 1`, accurate near 0."""
    return apply_unary(expm1_p, x)


@op
def log1p(x: Node) -> Node:
    """`log(1 + x)`, accurate near 0."""
    return apply_unary(log1p_p, x)


@op
def tan(x: Node) -> Node:
    """The tangent."""
    return apply_unary(tan_p, x)


@op
def sinh(x: Node) -> Node:
    """The hyperbolic sine."""
    return apply_unary(sinh_p, x)


@op
def cosh(x: Node) -> Node:
    """The hyperbolic cosine."""
    return apply_unary(cosh_p, x)


@op
def arcsin(x: Node) -> Node:
    """The inverse sine."""
    return apply_unary(arcsin_p, x)


@op
def arccos(x: Node) -> Node:
    """The inverse cosine."""
    return apply_unary(arccos_p, x)


@op
def arctan(x: Node) -> Node:
    """The inverse tangent."""
    return apply_unary(arctan_p, x)


@op
def arcsinh(x: Node) -> Node:
    """The inverse hyperbolic sine."""
    return apply_unary(arcsinh_p, x)


@op
def arccosh(x: Node) -> Node:
    """The inverse hyperbolic cosine."""
    return apply_unary(arccosh_p, x)


@op
def arctanh(x: Node) -> Node:
    """The inverse hyperbolic tangent."""
    return apply_unary(arctanh_p, x)


@op
def arctan2(x: Operand, y: Operand) -> Node:
    """The angle whose tangent is `x / y`, by quadrant."""
    return apply_binary(arctan2_p, x, y)


@op
def angle(x: Node, deg: bool = False) -> Node:
    """The argument of a complex number, in radians or degrees."""
    radians = arctan2(x.imag, x.real)
    return radians * (180 / math.pi) if as_flag(deg, "deg") else radians
