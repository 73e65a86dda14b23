"""Keeps the float32 form of narrow weights, which BLAS needs and numpy is slow to make.

For the fixed weights of a `quantized_matmul`, that is a layout. A program that declares nothing
fixed, or spells out `w.astype(float32)`, is served by watching each uploaded array.
"""

from __future__ import annotations

import weakref
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import graphbuilder as gb
from graphbuilder.extend import Rules, is_fixed, laid_out, unpacked
from graphbuilder_simple.table import Array

NARROW = (gb.float16, gb.bfloat16, gb.int8)

#: By `id` of an uploaded array that nothing can change: a list that holds its float32 form, once
#: a product needs it. A thread that fills the list of a forgotten array revives nothing.
_WIDE: dict[int, list[Array]] = {}


def _as_float32(array: Array) -> Array:
    return array.astype(np.float32)


def _on_fixed_weights(x: gb.Node, w: gb.Node, *optional: gb.Node, **attrs: Any) -> gb.Node | None:
    """Lowering reduces the composite to this bare product where it can."""
    bare = not optional and attrs["format"] in ("rows", "columns")
    if not bare or x.dtype != gb.float32 or w.dtype == x.dtype or not is_fixed(w):
        return None
    wide = laid_out(w, _as_float32, gb.Shape(gb.float32, w.shape.dims))
    return gb.nn.quantized_matmul(x, wide, format=attrs["format"])


@dataclass(frozen=True)
class _Unpacking:
    format: str

    def __call__(self, array: Array) -> Array:
        return np.asarray(gb.jit(partial(unpacked, format=self.format), "simple")(array))


def _on_fixed_blocks(x: gb.Node, w: gb.Node, *optional: gb.Node, **attrs: Any) -> gb.Node | None:
    if optional or attrs["format"] in ("rows", "columns", "uint4") or not is_fixed(w):
        return None
    shape = gb.Shape(gb.float32, (*w.shape[:-1], x.shape[-1]))
    return gb.nn.quantized_matmul(x, laid_out(w, _Unpacking(attrs["format"]), shape))


RULES: Rules = {"quantized_matmul": [_on_fixed_weights, _on_fixed_blocks]}


def watch(array: Array) -> Array:
    """Notes that `array` will keep its contents until it is forgotten or freed."""
    if array.dtype in NARROW and array.ndim > 1:
        _WIDE[id(array)] = []
        weakref.finalize(array, _WIDE.pop, id(array), None)
    return array


def forget(array: Array) -> None:
    _WIDE.pop(id(array), None)


def to_float32(array: Array) -> Array:
    """The array in float32. The result must not be written to."""
    kept = _WIDE.get(id(array), [])
    if not kept:
        kept[:] = [array.astype(np.float32)]
    return kept[0]
