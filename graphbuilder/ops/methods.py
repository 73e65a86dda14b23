"""The ops behind the operators and methods of `Node`."""

from __future__ import annotations

from graphbuilder.ops.arithmetic import (
    abs,
    add,
    clip,
    divide,
    floor_divide,
    multiply,
    negative,
    power,
    remainder,
    round,
    subtract,
)
from graphbuilder.ops.arranging import repeat
from graphbuilder.ops.bits import left_shift, right_shift
from graphbuilder.ops.convert import astype, conj, imag, real
from graphbuilder.ops.cumulative import cumprod, cumsum
from graphbuilder.ops.dot import matmul
from graphbuilder.ops.gather import take
from graphbuilder.ops.indexing import index
from graphbuilder.ops.layout import ravel, reshape, squeeze, swapaxes, transpose
from graphbuilder.ops.logic import (
    bitwise_and,
    bitwise_not,
    bitwise_or,
    bitwise_xor,
    equal,
    greater,
    greater_equal,
    less,
    less_equal,
    not_equal,
)
from graphbuilder.ops.reduction import all, any, argmax, argmin, max, mean, min, prod, std, sum, var
from graphbuilder.ops.routines.products import diagonal, dot, trace
from graphbuilder.ops.sorting import argsort
from graphbuilder.ops.updating import Updater, assigned

# fmt: off
__all__ = [
    "Updater", "abs", "add", "all", "any", "argmax", "argmin", "argsort", "assigned", "astype",
    "bitwise_and", "bitwise_not", "bitwise_or", "bitwise_xor", "clip", "conj", "cumprod", "cumsum",
    "diagonal", "divide", "dot", "equal", "floor_divide", "greater", "greater_equal", "imag",
    "index", "left_shift", "less", "less_equal", "matmul", "max", "mean", "min", "multiply",
    "negative", "not_equal", "power", "prod", "ravel", "real", "remainder", "repeat", "reshape",
    "right_shift", "round", "squeeze", "std", "subtract", "sum", "swapaxes", "take", "trace",
    "transpose", "var",
]
# fmt: on
