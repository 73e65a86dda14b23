"""What numpy's own functions do with nodes, as in `np.sum(np.exp(node))`: they call ours."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

import graphbuilder as gb

_MODULES = {"numpy": gb, "numpy.linalg": gb.linalg, "numpy.fft": gb.fft}
_SYNONYMS = {"amax": "max", "amin": "min", "around": "round", "degrees": "rad2deg", "fabs": "abs"}
_SYNONYMS |= {"radians": "deg2rad", "rint": "round"}
_METHODS: dict[tuple[str, str], Callable[..., gb.Node]] = {
    ("add", "reduce"): gb.sum,
    ("multiply", "reduce"): gb.prod,
    ("maximum", "reduce"): gb.max,
    ("minimum", "reduce"): gb.min,
    ("logical_and", "reduce"): gb.all,
    ("logical_or", "reduce"): gb.any,
    ("add", "accumulate"): gb.cumsum,
    ("multiply", "accumulate"): gb.cumprod,
    ("maximum", "accumulate"): gb.cummax,
    ("minimum", "accumulate"): gb.cummin,
}
_COMPARISONS = (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal)


def _ours(module: Any, name: str) -> Any:
    name = _SYNONYMS.get(name, name)
    return getattr(module, name) if module and name in module.__all__ else None


def _without_out(name: str, kwargs: Mapping[str, Any]) -> dict[str, Any]:
    if kwargs.get("out") is not None:
        raise gb.GraphError(
            f"{name}: nothing can be written in place; use x = x + y, not x += y or out="
        )
    return {key: value for key, value in kwargs.items() if key != "out"}


def function(func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """One that we lack runs as it would for any object, which is enough for such as `np.shape`."""
    if (ours := _ours(_MODULES.get(func.__module__), func.__name__)) is None:
        return func.__wrapped__(*args, **kwargs)
    named = _without_out(func.__name__, kwargs)
    if not args:  # we may have another name for it
        args = [named.pop(next(iter(inspect.signature(func).parameters)))]
    return ours(*args, **named)


def ufunc(func: np.ufunc, method: str, inputs: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """This also serves `array + node`."""
    name, named = func.__name__, _without_out(func.__name__, kwargs)
    ours = _ours(gb, name) if getattr(np, name, None) is func else None
    if func in _COMPARISONS and type(inputs[0]) is np.ndarray and not inputs[0].ndim:
        inputs = [inputs[0][()], *inputs[1:]]  # numpy makes that of a scalar to the left of `<`
    if (name, method) in _METHODS:
        return _METHODS[name, method](*inputs, **{"axis": 0, **named})
    if ours and method == "outer":
        first, second = map(gb.asarray, inputs)
        return ours(first.reshape(first.shape + (1,) * second.ndim), second, **named)
    if ours and method == "__call__":
        if (dtype := named.pop("dtype", None)) is not None:
            inputs = [gb.asarray(x, dtype) for x in inputs]
        return ours(*inputs, **named)
    called = name if method == "__call__" else f"{name}.{method}"
    raise gb.GraphError(f"a node has no data until its graph runs, and there is no op for {called}")
