"""Gradient cases, made from the other cases by central differences of their references.

The function that is differentiated is a fixed weighted sum of a case's float outputs, in float64.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

import graphbuilder as gb
from graphbuilder.conformance.case import Behaviour, Case
from graphbuilder.conformance.tables import Cases, Function, given, raises
from graphbuilder.core.dtypes import FLOAT, INEXACT, Array

_STEP = 1e-6
#: Each element costs two runs of the reference, so only small variants are used.
_MAX_ELEMENTS = 400

#: Ops that give no float, take none, set their own gradient, or round too coarsely for differences.
_NOT_DIFFERENCED = """all any argmax argmin argsort astype bitcast_convert compare constant
    custom_gradient equal greater greater_equal iota isfinite isinf isnan less less_equal
    logical_and logical_not logical_or logical_xor not_equal parameter random.normal random.uniform
    reduce_precision signbit stop_gradient while_loop digitize linalg.matrix_rank random.bernoulli
    random.categorical random.randint"""


def _weights(output: Any, position: int) -> Array:
    angles = np.arange(output.size).reshape(tuple(output.shape)) + position
    return np.asarray(np.cos(angles) if output.dtype in FLOAT else np.exp(1j * angles))


def _weights_of_any_size(output: Any, position: int) -> Any:
    """Also unlike each other, but computed in the graph, whose axes may be named."""
    if not output.ndim:
        return _weights(output, position)
    dims, axes = tuple(output.shape), range(output.ndim)
    m: Any = gb if isinstance(output, gb.Node) else np
    if m is gb:
        indices = [output.builder.iota(gb.Shape(gb.float64, dims), axis) for axis in axes]
    else:
        indices = list(np.indices(dims, sparse=True))
    angles: Any = sum(indices[axis] * (axis + 1.0) for axis in axes) + position
    return m.cos(angles) if output.dtype in FLOAT else m.exp(angles.astype(output.dtype) * 1j)


def _finite(x: Array) -> Array:
    return np.asarray(np.nan_to_num(x, posinf=0, neginf=0))


def _loss(outputs: Any, weights: Function) -> Any:
    """Works on nodes and on arrays, where it drops constants such as the NaN mean of nothing."""
    outputs = outputs if isinstance(outputs, tuple | list) else [outputs]
    floats = [y if isinstance(y, gb.Node) else _finite(y) for y in outputs]
    terms = [(y * weights(y, i)).real.sum() for i, y in enumerate(floats) if y.dtype in INEXACT]
    return sum(terms[1:], terms[0])


def _central_differences(loss: Function, inputs: Sequence[Array], position: int) -> Array:
    def loss_at(index: tuple[int, ...], step: float) -> float:
        moved = [x.copy() for x in inputs]
        moved[position][index] += step
        return float(loss(*moved))

    gradient = np.zeros(inputs[position].shape)
    for index in np.ndindex(gradient.shape):
        gradient[index] = (loss_at(index, _STEP) - loss_at(index, -_STEP)) / (2 * _STEP)
    return gradient


def gradient_of(case: Case, *, named: bool = False) -> Case:
    """The gradient of a case that `is_differenced`. If `named`, its function takes Dims."""
    reference, weights = case.unrounded, _weights_of_any_size if named else _weights
    assert reference

    def floats(values: Sequence[Any]) -> list[int]:
        return [i for i, x in enumerate(values) if x.dtype == gb.float64]

    def draw(rng: np.random.Generator) -> list[Array]:
        """Noise breaks the ties that some cases have on purpose, where no derivative exists."""
        return [
            np.asarray(_finite(x) + rng.uniform(0, 0.005, x.shape)) if x.dtype in FLOAT else x
            for x in case.draw(rng)
        ]

    def function(*nodes: gb.Node) -> Any:
        return gb.grad(lambda *xs: _loss(case.function(*xs), weights), floats(nodes))(*nodes)

    def loss(*inputs: Array) -> Any:
        return _loss(reference(*inputs), weights)

    def expected(*inputs: Array) -> list[Array]:
        return [_central_differences(loss, inputs, i) for i in floats(inputs)]

    form = "-".join(filter(None, (case.op, case.form)))
    return Case(
        "grad", "float64", form, case.variant, function, draw, expected, "differenced", case.empty
    )


def is_differenced(case: Case) -> bool:
    """Whether a gradient case can be made from it."""
    is_smooth = case.unrounded is not None and case.op not in _NOT_DIFFERENCED.split()
    return is_smooth and case.dtype in ("float32", "float64")


def _derived(others: Iterable[Case | Behaviour]) -> Iterator[Case]:
    chosen = {}
    for case in others:
        if not isinstance(case, Case) or not is_differenced(case):
            continue
        if case.elements is not None and case.elements <= _MAX_ELEMENTS:
            chosen[case.op, case.form, case.variant] = gradient_of(case)
    yield from chosen.values()


def _clipped(x: gb.Node) -> gb.Node:
    """Squares, with a gradient that is limited to 1."""
    square = gb.custom_gradient(gb.square, lambda ct, y, x: gb.minimum(2 * ct * x, 1))
    result: gb.Node = square(x)
    return result


def _refuses_while_loop(backend: gb.Backend) -> None:
    x = gb.Builder().parameter("x", gb.Shape(gb.float32, ()))
    with raises(gb.UnsupportedError, "while_loop"):
        gb.grad(lambda x: gb.while_loop(lambda x: x < 9, gb.exp, x))(x)


def _by_hand() -> Cases:
    table: dict[str, tuple[Function, Function]] = {
        "value_and_grad": (
            gb.value_and_grad(lambda x: (x**3).sum()),
            lambda x: [(x**3).sum(), 3 * x * x],
        ),
        "stop_gradient": (
            lambda x: (gb.stop_gradient(x), gb.grad(lambda x: (x * gb.stop_gradient(x)).sum())(x)),
            lambda x: [x, x],
        ),
        "custom_gradient": (
            lambda x: (_clipped(x), gb.grad(lambda x: _clipped(x).sum())(x)),
            lambda x: [x * x, np.minimum(2 * x, 1)],
        ),
    }
    for dtype in sorted(FLOAT, key=str):
        for x in (np.array([-1, 0.25, 2], dtype), np.zeros((2, 0), dtype)):
            variant = "x".join(map(str, x.shape))
            for op, (function, reference) in table.items():
                yield given(op, variant, function, [x], reference, match="relative")
    x = np.array([0.5, 2])
    second = gb.grad(lambda x: gb.grad(lambda x: (gb.sin(x) * x).sum())(x).sum())
    yield given(
        "grad", "second-order", second, [x], 2 * np.cos(x) - x * np.sin(x), match="relative"
    )
    rounded = gb.grad(lambda x: gb.reduce_precision(x.astype(gb.float32), 5, 2).sum())
    yield given("grad", "through-roundings", rounded, [x], np.ones(2))
    as_bits = gb.grad(lambda x: x.sum() + gb.bitcast_convert(x, gb.bfloat16).astype(x.dtype).sum())
    yield given("grad", "not-through-bits", as_bits, [x.astype(gb.float16)], np.ones(2, gb.float16))
    yield Behaviour("grad", "float32", "", "while-loop-refused", _refuses_while_loop)


def cases(others: Iterable[Case | Behaviour]) -> Cases:
    yield from _derived(others)
    yield from _by_hand()
