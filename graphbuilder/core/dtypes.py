"""The element types, which are plain numpy dtypes, and the table that describes them."""

from typing import Any, Literal, NamedTuple, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from graphbuilder.core.errors import DTypeError

DType: TypeAlias = np.dtype[Any]
DTypeLike: TypeAlias = Any
Array: TypeAlias = NDArray[Any]
Kind: TypeAlias = Literal["bool", "signed", "unsigned", "float", "complex"]


class Row(NamedTuple):
    """What a dtype is, and what other formats call it. Saved files use numpy's name."""

    kind: Kind
    #: The width of an element in files that pack them. In an array, each takes `itemsize` bytes.
    bits: int
    stablehlo: str
    #: Its number in `TensorProto.DataType`.
    onnx: int
    safetensors: str | None
    #: Its `DLDataTypeCode`, which names it together with `bits`.
    dlpack: int


TABLE: dict[DType, Row] = {}


def _define(scalar: type, row: Row) -> DType:
    dtype: DType = np.dtype(scalar)
    TABLE[dtype] = row
    return dtype


def _narrow(name: str, *row: Any) -> DType:
    return _define(getattr(ml_dtypes, name), Row(*row))


# fmt: off
bool_      = _define(np.bool_,           Row("bool",     8,   "i1",           9,   "BOOL", 6))
int8       = _define(np.int8,            Row("signed",   8,   "i8",           3,   "I8",   0))
int16      = _define(np.int16,           Row("signed",   16,  "i16",          5,   "I16",  0))
int32      = _define(np.int32,           Row("signed",   32,  "i32",          6,   "I32",  0))
int64      = _define(np.int64,           Row("signed",   64,  "i64",          7,   "I64",  0))
uint8      = _define(np.uint8,           Row("unsigned", 8,   "ui8",          2,   "U8",   1))
uint16     = _define(np.uint16,          Row("unsigned", 16,  "ui16",         4,   "U16",  1))
uint32     = _define(np.uint32,          Row("unsigned", 32,  "ui32",         12,  "U32",  1))
uint64     = _define(np.uint64,          Row("unsigned", 64,  "ui64",         13,  "U64",  1))
float16    = _define(np.float16,         Row("float",    16,  "f16",          10,  "F16",  2))
bfloat16   = _define(ml_dtypes.bfloat16, Row("float",    16,  "bf16",         16,  "BF16", 4))
float32    = _define(np.float32,         Row("float",    32,  "f32",          1,   "F32",  2))
float64    = _define(np.float64,         Row("float",    64,  "f64",          11,  "F64",  2))
complex64  = _define(np.complex64,       Row("complex",  64,  "complex<f32>", 14,  "C64",  5))
complex128 = _define(np.complex128,      Row("complex",  128, "complex<f64>", 15,  None,   5))

float8_e4m3fn   = _narrow("float8_e4m3fn",   "float",    8, "f8E4M3FN",   17, "F8_E4M3",     10)
float8_e4m3fnuz = _narrow("float8_e4m3fnuz", "float",    8, "f8E4M3FNUZ", 18, "F8_E4M3FNUZ", 11)
float8_e5m2     = _narrow("float8_e5m2",     "float",    8, "f8E5M2",     19, "F8_E5M2",     12)
float8_e5m2fnuz = _narrow("float8_e5m2fnuz", "float",    8, "f8E5M2FNUZ", 20, "F8_E5M2FNUZ", 13)
float8_e8m0fnu  = _narrow("float8_e8m0fnu",  "float",    8, "f8E8M0FNU",  24, "F8_E8M0",     14)
float4_e2m1fn   = _narrow("float4_e2m1fn",   "float",    4, "f4E2M1FN",   23, None,          17)
int4            = _narrow("int4",            "signed",   4, "i4",         22, None,          0)
uint4           = _narrow("uint4",           "unsigned", 4, "ui4",        21, None,          1)
int2            = _narrow("int2",            "signed",   2, "i2",         26, None,          0)
uint2           = _narrow("uint2",           "unsigned", 2, "ui2",        25, None,          1)
# fmt: on


def _having(kind: Kind, *widths: int) -> frozenset[DType]:
    return frozenset(d for d, row in TABLE.items() if row.kind == kind and row.bits in widths)


# Ops compute in these widths.
BOOL = _having("bool", 8)
SIGNED = _having("signed", 8, 16, 32, 64)
UNSIGNED = _having("unsigned", 8, 16, 32, 64)
HALF = _having("float", 16)
FLOAT = _having("float", 16, 32, 64)
COMPLEX = _having("complex", 64, 128)
INTEGER = SIGNED | UNSIGNED
INEXACT = FLOAT | COMPLEX
REAL = INTEGER | FLOAT
NUMBER = REAL | COMPLEX
BITS = BOOL | INTEGER
ORDERED = BOOL | REAL
#: What a backend holds unless it declares its own dtypes.
STANDARD = BOOL | NUMBER
ALL = frozenset(TABLE)
#: For storage: their values can be moved, converted and tested for equality.
NARROW = ALL - STANDARD
#: Those whose bits fill their bytes, and so can be read as another dtype.
PLAIN_BITS = NUMBER | _having("float", 8)

_KINDS = {"bool": BOOL, "integers": INTEGER, "floats": FLOAT, "complex numbers": COMPLEX}
_CANONICAL = {dtype: dtype for dtype in ALL}

#: `dtype.name` is computed in Python on each access, which is too slow for emitting.
NAMES = {dtype: dtype.name for dtype in ALL}


def as_dtype(value: DTypeLike) -> DType:
    """The supported dtype that `value` stands for, in native byte order."""
    try:
        if value is None:  # numpy would read it as float64
            raise TypeError
        dtype = np.dtype(value)
    except (TypeError, ValueError):
        raise DTypeError(f"{value!r} is not a dtype") from None
    known = _CANONICAL.get(dtype if dtype.isnative else dtype.newbyteorder())
    if known is None:
        raise DTypeError(f"dtype {dtype} is not supported; use {describe(ALL)}")
    return known


def describe(dtypes: frozenset[DType]) -> str:
    """A set of dtypes in words, such as "integers or floats"."""
    words = []
    for word, kind in _KINDS.items():
        words += [word] if kind <= dtypes else sorted(NAMES[dtype] for dtype in kind & dtypes)
    *most, last = words + sorted(NAMES[dtype] for dtype in dtypes - STANDARD)
    return f"{', '.join(most)} or {last}" if most else last


def check_dtype(dtype: DType, allowed: frozenset[DType]) -> None:
    """Raises unless an op that takes `allowed` can take `dtype`."""
    if dtype not in allowed:
        logic = "use logical_and, logical_or or logical_not, or " if dtype == bool_ else ""
        raise DTypeError(f"takes {describe(allowed)}, not {dtype}; {logic}convert with astype")


def is_builtin(dtype: DType) -> bool:
    """Whether numpy itself defines the dtype. Only those pass through its DLPack and buffers."""
    return dtype.type.__module__ == "numpy"


def real_dtype(dtype: DType) -> DType:
    """The dtype of the parts of a complex dtype; any other dtype itself."""
    return {complex64: float32, complex128: float64}.get(dtype, dtype)


def complex_dtype(dtype: DType) -> DType:
    """The smallest complex dtype that holds a float or complex dtype."""
    return complex128 if dtype in (float64, complex128) else complex64


def accumulator(dtype: DType) -> DType:
    """The dtype in which sums of `dtype` are carried."""
    return float32 if dtype in HALF else dtype


def signed_like(dtype: DType) -> DType:
    """The signed integer dtype of the same width."""
    return np.dtype(f"i{dtype.itemsize}")


def unsigned_like(dtype: DType) -> DType:
    """The unsigned integer dtype of the same width."""
    return np.dtype(f"u{dtype.itemsize}")


def float_info(dtype: DType) -> Any:
    """`np.finfo`, which bfloat16 has too."""
    return ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]


def bounds(dtype: DType) -> tuple[Any, Any]:
    """The lowest and highest value of an ordered dtype; infinities for floats."""
    if TABLE[dtype].kind in ("signed", "unsigned"):
        info = ml_dtypes.iinfo(dtype)  # type: ignore[no-untyped-call]
        return info.min, info.max
    return (False, True) if dtype == bool_ else (-np.inf, np.inf)
