"""Tensor computations as explicit graphs, run on XLA or on pure numpy."""

from importlib import import_module as _import_module
from math import e, inf, nan, pi
from typing import TYPE_CHECKING

from graphbuilder import fft, linalg, nn
from graphbuilder.core.builder import Builder
from graphbuilder.core.computation import Computation
from graphbuilder.core.dim import Dim
from graphbuilder.core.dtypes import (
    bfloat16,
    complex64,
    complex128,
    float4_e2m1fn,
    float8_e4m3fn,
    float8_e4m3fnuz,
    float8_e5m2,
    float8_e5m2fnuz,
    float8_e8m0fnu,
    float16,
    float32,
    float64,
    int2,
    int4,
    int8,
    int16,
    int32,
    int64,
    uint2,
    uint4,
    uint8,
    uint16,
    uint32,
    uint64,
)
from graphbuilder.core.dtypes import bool_ as bool
from graphbuilder.core.errors import (
    ArgumentError,
    BackendError,
    DTypeError,
    FileError,
    FormatError,
    GraphBuilderError,
    GraphError,
    IndexingError,
    InvalidBufferError,
    ModelError,
    OutOfMemoryError,
    ShapeError,
    UnsupportedError,
)
from graphbuilder.core.literal import Literal
from graphbuilder.core.node import Node
from graphbuilder.core.saved.reader import load
from graphbuilder.core.shape import Shape
from graphbuilder.core.sharding import Mesh, Sharding
from graphbuilder.ops.arithmetic import (
    abs,
    add,
    ceil,
    clip,
    divide,
    floor,
    floor_divide,
    fmod,
    maximum,
    minimum,
    multiply,
    negative,
    power,
    reciprocal,
    remainder,
    round,
    sign,
    square,
    subtract,
    trunc,
    trunc_divide,
)
from graphbuilder.ops.arranging import one_hot, repeat, roll, split, tile, tril, triu
from graphbuilder.ops.bits import (
    bitcast_convert,
    compare,
    copysign,
    count_leading_zeros,
    left_shift,
    nextafter,
    popcnt,
    reduce_precision,
    right_shift,
    shift_right_arithmetic,
    shift_right_logical,
    signbit,
)
from graphbuilder.ops.control import call, cond, optimization_barrier, switch
from graphbuilder.ops.convert import astype, complex, conj, imag, real
from graphbuilder.ops.convolution import convolution
from graphbuilder.ops.cumulative import (
    cummax,
    cummin,
    cumprod,
    cumsum,
    cumulative_prod,
    cumulative_sum,
)
from graphbuilder.ops.custom import custom_gradient, stop_gradient
from graphbuilder.ops.dot import dot_general, matmul
from graphbuilder.ops.einsum import einsum
from graphbuilder.ops.folding import reduce, reduce_window, select_and_scatter
from graphbuilder.ops.gather import gather, take, take_along_axis
from graphbuilder.ops.layout import (
    broadcast_in_dim,
    broadcast_to,
    concatenate,
    expand_dims,
    flip,
    full_like,
    moveaxis,
    ones_like,
    ravel,
    reshape,
    squeeze,
    stack,
    swapaxes,
    transpose,
    zeros_like,
)
from graphbuilder.ops.logic import (
    bitwise_and,
    bitwise_not,
    bitwise_or,
    bitwise_xor,
    equal,
    greater,
    greater_equal,
    isfinite,
    isinf,
    isnan,
    less,
    less_equal,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
    not_equal,
    where,
)
from graphbuilder.ops.loops import scan, while_loop
from graphbuilder.ops.placement import with_sharding
from graphbuilder.ops.reduction import (
    all,
    any,
    argmax,
    argmin,
    max,
    mean,
    min,
    prod,
    reduce_and,
    reduce_or,
    reduce_xor,
    std,
    sum,
    var,
)
from graphbuilder.ops.routines.creation import (
    arange,
    asarray,
    empty,
    empty_like,
    eye,
    from_dlpack,
    full,
    identity,
    linspace,
    logspace,
    ones,
    tri,
    zeros,
)
from graphbuilder.ops.routines.products import (
    cross,
    diag,
    diagonal,
    dot,
    inner,
    kron,
    matrix_transpose,
    outer,
    tensordot,
    trace,
    vdot,
    vecdot,
)
from graphbuilder.ops.scatter import scatter
from graphbuilder.ops.slicing import dynamic_slice, dynamic_update_slice, slice
from graphbuilder.ops.sorting import argsort, sort, sort_by, top_k
from graphbuilder.ops.transcendental import (
    angle,
    arccos,
    arccosh,
    arcsin,
    arcsinh,
    arctan,
    arctan2,
    arctanh,
    cbrt,
    cos,
    cosh,
    digamma,
    erf,
    erfc,
    erfinv,
    exp,
    expm1,
    lgamma,
    log,
    log1p,
    log2,
    log10,
    rsqrt,
    sigmoid,
    sin,
    sinh,
    sqrt,
    tan,
    tanh,
)
from graphbuilder.ops.triangular import cholesky, triangular_solve
from graphbuilder.runtime.backend import Backend
from graphbuilder.runtime.buffer import Buffer
from graphbuilder.runtime.cost import Cost
from graphbuilder.runtime.device import Device
from graphbuilder.runtime.executable import Executable
from graphbuilder.runtime.installed import available_backends
from graphbuilder.runtime.profile import Profile
from graphbuilder.runtime.registry import get_backend

if TYPE_CHECKING:
    from graphbuilder import random, tree
    from graphbuilder.autodiff.api import grad, value_and_grad
    from graphbuilder.autodiff.jacobians import hessian, jacfwd, jacobian, jacrev
    from graphbuilder.autodiff.products import jvp, vjp
    from graphbuilder.autodiff.vmap import vmap
    from graphbuilder.ops.routines.joining import (
        append,
        array_split,
        atleast_1d,
        atleast_2d,
        atleast_3d,
        block,
        broadcast_arrays,
        broadcast_shapes,
        column_stack,
        dsplit,
        dstack,
        fliplr,
        flipud,
        hsplit,
        hstack,
        meshgrid,
        rot90,
        unstack,
        vsplit,
        vstack,
    )
    from graphbuilder.ops.routines.mathematics import (
        allclose,
        array_equal,
        deg2rad,
        exp2,
        fmax,
        fmin,
        hypot,
        isclose,
        logaddexp,
        positive,
        rad2deg,
        select,
        sinc,
    )
    from graphbuilder.ops.routines.nans import (
        nan_to_num,
        nanargmax,
        nanargmin,
        nancumprod,
        nancumsum,
        nanmax,
        nanmean,
        nanmin,
        nanprod,
        nanstd,
        nansum,
        nanvar,
    )
    from graphbuilder.ops.routines.padding import pad
    from graphbuilder.ops.routines.promotion import can_cast, finfo, iinfo, isdtype, result_type
    from graphbuilder.ops.routines.quantiles import (
        median,
        nanmedian,
        nanpercentile,
        nanquantile,
        percentile,
        quantile,
    )
    from graphbuilder.ops.routines.searching import (
        argwhere,
        count_nonzero,
        digitize,
        flatnonzero,
        isin,
        nonzero,
        searchsorted,
        unique,
        unique_all,
        unique_counts,
        unique_inverse,
        unique_values,
    )
    from graphbuilder.ops.routines.signals import (
        convolve,
        correlate,
        diff,
        interp,
        polyval,
        trapezoid,
    )
    from graphbuilder.ops.routines.statistics import (
        average,
        bincount,
        corrcoef,
        cov,
        histogram,
        ptp,
    )
    from graphbuilder.runtime.jit import jit
else:

    def __getattr__(name: str) -> object:
        """Imports those when one is first used, as they would make every start a third slower."""
        if name in ("random", "tree"):
            return _import_module(f"graphbuilder.{name}")
        for file in _LATER.split() if name in __all__ else ():
            module = _import_module(f"graphbuilder.{file}")
            if getattr(value := vars(module).get(name), "__module__", None) == module.__name__:
                return globals().setdefault(name, value)
        raise AttributeError(f"module 'graphbuilder' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


_LATER = """runtime.jit autodiff.api autodiff.jacobians autodiff.products autodiff.vmap
    ops.routines.joining ops.routines.mathematics ops.routines.nans ops.routines.padding
    ops.routines.promotion ops.routines.quantiles ops.routines.searching ops.routines.signals
    ops.routines.statistics"""

__version__ = "0.2.0"

newaxis = None

# Other names that numpy, the array API standard or JAX have.
absolute = abs
acos = arccos
acosh = arccosh
array = asarray
asin = arcsin
asinh = arcsinh
atan = arctan
atan2 = arctan2
atanh = arctanh
bitwise_invert = bitwise_not
bitwise_left_shift = left_shift
bitwise_right_shift = right_shift
concat = concatenate
conjugate = conj
invert = bitwise_not
mod = remainder
permute_dims = transpose
pow = power

# fmt: off
__all__ = [
    "ArgumentError", "Backend", "BackendError", "Buffer", "Builder", "Computation", "Cost",
    "DTypeError", "Device", "Dim", "Executable", "FileError", "FormatError", "GraphBuilderError",
    "GraphError", "IndexingError", "InvalidBufferError", "Literal", "Mesh", "ModelError", "Node",
    "OutOfMemoryError", "Profile", "Shape", "ShapeError", "Sharding", "UnsupportedError", "abs",
    "absolute", "acos", "acosh", "add", "all", "allclose", "angle", "any", "append", "arange",
    "arccos", "arccosh", "arcsin", "arcsinh", "arctan", "arctan2", "arctanh", "argmax", "argmin",
    "argsort", "argwhere", "array", "array_equal", "array_split", "asarray", "asin", "asinh",
    "astype", "atan", "atan2", "atanh", "atleast_1d", "atleast_2d", "atleast_3d",
    "available_backends", "average", "bfloat16", "bincount", "bitcast_convert", "bitwise_and",
    "bitwise_invert", "bitwise_left_shift", "bitwise_not", "bitwise_or", "bitwise_right_shift",
    "bitwise_xor", "block", "bool", "broadcast_arrays", "broadcast_in_dim", "broadcast_shapes",
    "broadcast_to", "call", "can_cast", "cbrt", "ceil", "cholesky", "clip", "column_stack",
    "compare", "complex", "complex64", "complex128", "concat", "concatenate", "cond", "conj",
    "conjugate", "convolution", "convolve", "copysign", "corrcoef", "correlate", "cos", "cosh",
    "count_leading_zeros", "count_nonzero", "cov", "cross", "cummax", "cummin", "cumprod", "cumsum",
    "cumulative_prod", "cumulative_sum", "custom_gradient", "deg2rad", "diag", "diagonal", "diff",
    "digamma", "digitize", "divide", "dot", "dot_general", "dsplit", "dstack", "dynamic_slice",
    "dynamic_update_slice", "e", "einsum", "empty", "empty_like", "equal", "erf", "erfc", "erfinv",
    "exp", "exp2", "expand_dims", "expm1", "eye", "fft", "finfo", "flatnonzero", "flip", "fliplr",
    "flipud", "float4_e2m1fn", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz",
    "float8_e8m0fnu", "float16", "float32", "float64", "floor", "floor_divide", "fmax", "fmin",
    "fmod", "from_dlpack", "full", "full_like", "gather", "get_backend", "grad", "greater",
    "greater_equal", "hessian", "histogram", "hsplit", "hstack", "hypot", "identity", "iinfo",
    "imag", "inf", "inner", "int2", "int4", "int8", "int16", "int32", "int64", "interp", "invert",
    "isclose", "isdtype", "isfinite", "isin", "isinf", "isnan", "jacfwd", "jacobian", "jacrev",
    "jit", "jvp", "kron", "left_shift", "less", "less_equal", "lgamma", "linalg", "linspace",
    "load", "log", "log1p", "log2", "log10", "logaddexp", "logical_and", "logical_not",
    "logical_or", "logical_xor", "logspace", "matmul", "matrix_transpose", "max", "maximum", "mean",
    "median", "meshgrid", "min", "minimum", "mod", "moveaxis", "multiply", "nan", "nan_to_num",
    "nanargmax", "nanargmin", "nancumprod", "nancumsum", "nanmax", "nanmean", "nanmedian", "nanmin",
    "nanpercentile", "nanprod", "nanquantile", "nanstd", "nansum", "nanvar", "negative", "newaxis",
    "nextafter", "nn", "nonzero", "not_equal", "one_hot", "ones", "ones_like",
    "optimization_barrier", "outer", "pad", "percentile", "permute_dims", "pi", "polyval", "popcnt",
    "positive", "pow", "power", "prod", "ptp", "quantile", "rad2deg", "random", "ravel", "real",
    "reciprocal", "reduce", "reduce_and", "reduce_or", "reduce_precision", "reduce_window",
    "reduce_xor", "remainder", "repeat", "reshape", "result_type", "right_shift", "roll", "rot90",
    "round", "rsqrt", "scan", "scatter", "searchsorted", "select", "select_and_scatter",
    "shift_right_arithmetic", "shift_right_logical", "sigmoid", "sign", "signbit", "sin", "sinc",
    "sinh", "slice", "sort", "sort_by", "split", "sqrt", "square", "squeeze", "stack", "std",
    "stop_gradient", "subtract", "sum", "swapaxes", "switch", "take", "take_along_axis", "tan",
    "tanh", "tensordot", "tile", "top_k", "trace", "transpose", "trapezoid", "tree", "tri",
    "triangular_solve", "tril", "triu", "trunc", "trunc_divide", "uint2", "uint4", "uint8",
    "uint16", "uint32", "uint64", "unique", "unique_all", "unique_counts", "unique_inverse",
    "unique_values", "unstack", "value_and_grad", "var", "vdot", "vecdot", "vjp", "vmap", "vsplit",
    "vstack", "where", "while_loop", "with_sharding", "zeros", "zeros_like",
]
# fmt: on
