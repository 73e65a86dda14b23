"""Turns one line of a family's table into its cases."""

from __future__ import annotations

import math
import operator
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

import graphbuilder as gb
from graphbuilder.conformance.case import Behaviour, Case, Sweep
from graphbuilder.conformance.compare import Match
from graphbuilder.conformance.values import Draw, anything, in_order, with_nan
from graphbuilder.core import dtypes
from graphbuilder.core.dtypes import Array, DType
from graphbuilder.core.shape import Dims
from graphbuilder.core.tolerances import widened

Function: TypeAlias = Callable[..., Any]
Cases: TypeAlias = Iterator[Case | Behaviour]

#: Libraries switch to their fast paths at about this many elements.
LARGE = 4096

#: One dtype of each kind, for the further forms of an op that another form covers in every dtype.
SOME = frozenset({dtypes.int32, dtypes.float32})
SINGLE = frozenset({dtypes.float32})
#: The floats in which a backend sees the ops that widen.
WIDE = frozenset({dtypes.float32, dtypes.float64})

SMALL = {"a": 2, "b": 3, "c": 4, "d": 5, "h": 6, "w": 7, "i": 2, "j": 3, "k": 4, "n": 5}


def public(op: str) -> Function:
    """The function that `gb` has under a name such as "sum" or "nn.gelu"."""
    function: Function = operator.attrgetter(op)(gb)
    return function


def _several(values: Any) -> list[Array]:
    return [np.asarray(x) for x in (values if isinstance(values, tuple | list) else [values])]


def _in_double(reference: Function, dtype: DType) -> Function:
    """Runs a reference in double precision, and rounds its floats to the precision of `dtype`."""
    narrow = {
        dtypes.float64: dtypes.real_dtype(dtype),
        dtypes.complex128: dtypes.complex_dtype(dtype),
    }
    return lambda *inputs: [
        x.astype(narrow.get(x.dtype, x.dtype)) for x in _several(reference(*map(widened, inputs)))
    ]


def dims_of(operands: str, sizes: Mapping[str, int]) -> list[Dims]:
    """The dimensions of operands such as "ik,k2". A letter without a size has its small one."""
    sizes = {**SMALL, **sizes}
    return [tuple(int(x) if x.isdigit() else sizes[x] for x in t) for t in operands.split(",")]


def _variants(
    operands: str, sizes: Mapping[str, int], grow: str | None, never_empty: str, scalar: bool
) -> Iterator[list[Dims]]:
    terms = operands.split(",")

    def dims(**changes: int) -> list[Dims]:
        return dims_of(operands, {**sizes, **changes})

    yield dims()
    if scalar:
        yield [()] * len(terms)
    for letter in terms[0][-1:] if grow is None else grow:
        shapes = zip(terms, dims(**{letter: 1}), strict=True)
        others = next(math.prod(shape) for term, shape in shapes if letter in term)
        yield dims(**{letter: LARGE // others + 3})
    for letter in dict.fromkeys(operands):
        if letter.isalpha() and letter not in never_empty:
            yield dims(**{letter: 0})


def _drawn(
    draws: Sequence[Draw], dtype: DType, shapes: Sequence[Dims], rng: np.random.Generator
) -> list[Array]:
    return [draws[min(i, len(draws) - 1)](rng, dtype, dims) for i, dims in enumerate(shapes)]


def probes(
    op: str,
    form: str,
    kinds: Collection[DType],
    variants: Sequence[Sequence[Dims]],
    function: Function,
    reference: Function,
    *draws: Draw,
    match: Match = "exact",
    raw: bool = False,
    **flags: Any,
) -> Iterator[Case]:
    """A case for each dtype and each list of the operands' dimensions, with no gradient case."""
    for dtype in in_order(kinds):
        expect = (lambda *xs: _several(reference(*xs))) if raw else _in_double(reference, dtype)
        for shapes in variants:
            variant = ",".join("x".join(map(str, dims)) or "scalar" for dims in shapes)
            draw = partial(_drawn, draws or [anything], dtype, shapes)
            empty = any(0 in dims for dims in shapes)
            fields = {"empty": empty, "elements": sum(map(math.prod, shapes)), **flags}
            yield Case(op, dtype.name, form, variant, function, draw, expect, match, **fields)


def sweep(
    op: str,
    kinds: Collection[DType],
    operands: str,
    function: Function,
    reference: Function,
    *draws: Draw,
    form: str = "",
    match: Match = "exact",
    sizes: Mapping[str, int] | None = None,
    grow: str | None = None,
    never_empty: str = "",
    scalar: bool = False,
    raw: bool = False,
    alone: bool = False,
) -> Iterator[Case]:
    """Cases in each dtype: small, large, and with each axis empty in turn. One also runs named.

    `operands` names the axes as einsum does, "ik,kj"; a digit is a fixed size. Each letter of
    `grow`, by default the first operand's last, gives a large case. The last of `draws` makes all
    remaining operands. The reference works in double precision unless it is `raw`.
    """
    variants = list(_variants(operands, sizes or {}, grow, never_empty, scalar))
    how: dict[str, Any] = {"match": match, "raw": raw, "alone": alone}
    if with_nan not in draws:
        how["unrounded"] = reference
    cases = list(probes(op, form, kinds, variants, function, reference, *draws, **how))
    if cases and not alone:  # those are about one size
        dtype = next(x for x in (dtypes.float32, dtypes.float64, *in_order(kinds)) if x in kinds)
        first = in_order(kinds).index(dtype) * len(variants)
        draw = partial(_drawn, draws or [anything], dtype)
        cases[first] = replace(cases[first], sweep=Sweep(operands, never_empty, draw))
    return iter(cases)


def given(
    op: str,
    variant: str,
    function: Function,
    inputs: Sequence[Any],
    expected: Any,
    *,
    match: Match = "exact",
    folded: bool = False,
    alone: bool = False,
) -> Case:
    """One case on fixed inputs. `expected` is the outputs, or a reference in double precision."""
    arrays = _several(inputs)
    dtype = arrays[0].dtype
    expect = _in_double(expected, dtype) if callable(expected) else lambda *_: _several(expected)
    known = arrays if callable(expected) else arrays + _several(expected)
    empty = not all(x.size for x in known)

    def draw(rng: np.random.Generator) -> list[Array]:
        return [x.copy() for x in arrays]

    return Case(op, dtype.name, "", variant, function, draw, expect, match, empty, folded, alone)


@contextmanager
def raises(kind: type[Exception], *words: str) -> Iterator[None]:
    """Fails unless the block raises an error of this kind that says all the words."""
    try:
        yield
    except kind as error:
        for word in words:
            if word not in str(error):
                raise AssertionError(f"the error should say {word!r}: {error}") from None
    else:
        raise AssertionError(f"expected {kind.__name__}, but nothing was raised")


def refused(
    op: str,
    variant: str,
    function: Function,
    shapes: Sequence[Dims],
    kind: type[Exception] = gb.ShapeError,
    *words: str,
    dtype: DType = dtypes.float32,
) -> Behaviour:
    """A function that must raise when it is given nodes of these dimensions."""

    def verify(backend: gb.Backend) -> None:
        builder = gb.Builder(op)
        nodes = [builder.parameter(f"x{i}", gb.Shape(dtype, dims)) for i, dims in enumerate(shapes)]
        with raises(kind, *words):
            function(*nodes)

    return Behaviour(op, dtype.name, "error", variant, verify)


def as_numpy(
    op: str,
    operands: str,
    call: Function | None = None,
    *draws: Draw,
    kinds: Collection[DType] = SINGLE,
    reference: Function | None = None,
    **options: Any,
) -> Iterator[Case]:
    """A `sweep` of `call(f, *operands)`, where `f` is our function or numpy's of the same name."""

    def using(function: Function) -> Function:
        return function if call is None else partial(call, function)

    theirs = reference or using(operator.attrgetter(op)(np))

    def quietly(*inputs: Array) -> Any:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of empty slices
            return theirs(*inputs)

    how: dict[str, Any] = {"match": "scaled", "grow": "", **options}
    return sweep(op, kinds, operands, using(public(op)), quietly, *draws, **how)
