"""`grad` and `value_and_grad`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from graphbuilder.autodiff.traced import Choice, Traced, check_real
from graphbuilder.core.arguments import as_flag
from graphbuilder.core.dtypes import FLOAT
from graphbuilder.core.errors import ArgumentError, DTypeError, ShapeError
from graphbuilder.core.free import finds_builder
from graphbuilder.core.node import Node
from graphbuilder.core.tree import flatten
from graphbuilder.ops.layout import ones_like


def value_and_grad(
    fn: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """Turns a function of nodes that gives a float scalar into one that gives its gradient too.

    The gradient is nested as the argument is; for several `argnums`, it is a tuple of such. With
    `has_aux`, `fn` gives `(scalar, aux)`, and the new function `((scalar, aux), gradient)`.
    """
    choice, has_aux = Choice("grad", fn, argnums), as_flag(has_aux, "grad: has_aux")

    @functools.wraps(fn)
    @finds_builder
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        chosen, function = choice.split(args, kwargs)

        def checked(inner: Any) -> Any:
            check_real("grad", flatten(inner)[0])
            _check_result(result := function(inner), has_aux)
            return result

        traced = Traced("grad", checked, [chosen], (args, kwargs))
        outputs, pullback = traced.linearized()
        (gradients,) = pullback([ones_like(outputs[0])])
        return traced.like_result(outputs), gradients

    return differentiated


def grad(
    fn: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """`value_and_grad` without the value. With `has_aux`, it gives `(gradient, anything)`."""
    both = value_and_grad(fn, argnums, has_aux)

    @functools.wraps(fn)
    def gradient(*args: Any, **kwargs: Any) -> Any:
        value, gradients = both(*args, **kwargs)
        return (gradients, value[1]) if has_aux else gradients

    return gradient


def _check_result(result: Any, has_aux: bool) -> None:
    if has_aux and not (isinstance(result, tuple | list) and len(result) == 2):
        raise ArgumentError("grad: with has_aux, the function must return a pair")
    value = result[0] if has_aux else result
    if not isinstance(value, Node):
        raise ArgumentError(
            f"grad: the function must return a node, not a {type(value).__name__}; "
            "to return more, set has_aux"
        )
    if value.ndim or value.dtype not in FLOAT:
        error = ShapeError if value.ndim else DTypeError
        raise error(f"grad: the function must return a float scalar, not {value.shape}")
