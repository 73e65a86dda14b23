"""`Shape`, and the checks on dimensions and axes that every op shares."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NoReturn, SupportsIndex, TypeAlias, overload

import numpy as np

from graphbuilder.core.arguments import check_listable
from graphbuilder.core.dim import Dim, interval, same
from graphbuilder.core.dtypes import NAMES, DType, DTypeLike, as_dtype
from graphbuilder.core.errors import ShapeError
from graphbuilder.core.requirements import agree

#: Half of numpy's limit, since a window over each axis doubles the rank.
MAX_RANK = 32
#: Counted without the dimensions of 0, as numpy and XLA need strides even for empty arrays.
MAX_BYTES = 2**56

Dims: TypeAlias = tuple[int, ...]
Ints: TypeAlias = SupportsIndex | Iterable[SupportsIndex]


class Shape(Sequence[int]):
    """A dtype and dimensions. Immutable and hashable; it also reads as the tuple of its dims.

    A dimension is an int, or a `Dim`.
    """

    __slots__ = ("_hash", "dims", "dtype", "is_static", "nbytes", "rank", "size")
    dtype: DType
    dims: Dims
    rank: int
    size: int
    nbytes: int
    #: No dimension is a `Dim`.
    is_static: bool
    _hash: int

    def __new__(cls, dtype: DTypeLike, dims: Ints = ()) -> Shape:
        return shape_of(as_dtype(dtype), as_dims(dims))

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("a Shape is immutable")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError("a Shape is immutable")

    def __reduce__(self) -> tuple[Any, ...]:
        return Shape, (NAMES[self.dtype], self.dims)

    def __eq__(self, other: object) -> bool:
        """Whether a shape has the same dtype and dims, or a tuple the same dims."""
        if isinstance(other, Shape):
            return self is other or (self.dtype == other.dtype and self == other.dims)
        if isinstance(other, tuple):
            return len(other) == self.rank and self.dims == other
        return NotImplemented

    def __hash__(self) -> int:
        return self._hash

    def __len__(self) -> int:
        return self.rank

    def __iter__(self) -> Iterator[int]:
        return iter(self.dims)

    @overload
    def __getitem__(self, index: int) -> int: ...
    @overload
    def __getitem__(self, index: slice) -> Dims: ...
    def __getitem__(self, index: int | slice) -> int | Dims:
        """The size of an axis, or the sizes of a slice of the axes."""
        return self.dims[index]

    def __add__(self, other: Iterable[int]) -> Dims:
        """The dims, followed by more sizes."""
        return (*self.dims, *other)

    def __radd__(self, other: Iterable[int]) -> Dims:
        """Some sizes, followed by the dims."""
        return (*other, *self.dims)

    def __str__(self) -> str:
        return NAMES[self.dtype] + show(self.dims)

    def __repr__(self) -> str:
        return f"Shape({NAMES[self.dtype]}, {self.dims})"


@lru_cache(maxsize=8192)
def shape_of(dtype: DType, dims: Dims) -> Shape:
    """`Shape(dtype, dims)` for a supported dtype and a tuple of plain ints and Dims."""
    if len(dims) > MAX_RANK:
        raise ShapeError(f"rank {len(dims)} is above the limit of {MAX_RANK}")
    _check_signs(dims)
    known = [size for size in dims if type(size) is not Dim]
    if math.prod(filter(None, known)) * dtype.itemsize > MAX_BYTES:
        raise ShapeError(f"{dtype}{show(dims)} is above the limit of 2**56 bytes for one value")
    shape, size = object.__new__(Shape), math.prod(dims)
    fields = {"dtype": dtype, "dims": dims, "rank": len(dims), "size": size}
    fields["is_static"] = len(known) == len(dims)
    for name, value in {**fields, "nbytes": size * dtype.itemsize, "_hash": hash(dims)}.items():
        object.__setattr__(shape, name, value)
    return shape


def show(dims: Iterable[int]) -> str:
    """Dimensions as messages write them: `[2,0]`."""
    return f"[{','.join(map(str, dims))}]"


#: For a node where a Python number is needed.
STATIC_HINT = "; if it is an argument of jit, name that in static_argnames"


def as_int(value: Any, what: str) -> int:
    """`value` as a plain int. Floats and bools are refused, even when whole."""
    if type(value) is int:
        return value
    if not isinstance(value, bool | np.bool_):
        try:
            return operator.index(value)
        except TypeError:
            pass
    if type(value) is Dim:
        raise ShapeError(f"{what} must be known while building, so it cannot be {value}")
    hint = STATIC_HINT if hasattr(value, "builder") else ""
    raise ShapeError(f"{what} must be an integer, not {value!r}{hint}")


def as_size(value: Any, what: str) -> int:
    """`as_int`, where a `Dim` will do too."""
    return value if type(value) is Dim else as_int(value, what)


def as_ints(values: Any, what: str, each: Callable[[Any, str], int] = as_int) -> Dims:
    """One integer or several as a tuple. `what` may hold `{}` for the position."""
    if type(values) not in (tuple, list, Shape):
        several = isinstance(values, Iterable) and not isinstance(values, str | bytes)
        if several and getattr(values, "ndim", None) != 0:
            check_listable(values, "a list of integers")
        else:
            values = (values,)
    return tuple(v if type(v) is int else each(v, what.format(i)) for i, v in enumerate(values))


def as_sizes(values: Any, what: str) -> Dims:
    """`as_ints`, where Dims will do too."""
    return as_ints(values, what, as_size)


def as_dims(values: Ints) -> Dims:
    """Validated dimensions."""
    dims = as_sizes(values, "the size of axis {}")
    _check_signs(dims)
    return dims


def _check_signs(dims: Dims) -> None:
    for axis, size in enumerate(dims):
        if interval(size)[1] < 0:
            raise ShapeError(f"axis {axis} of {show(dims)} has the negative size {size}")


def as_axis(axis: SupportsIndex, rank: int) -> int:
    """An axis counted from the front; a negative one counts from the end."""
    number = as_int(axis, "an axis")
    if not -rank <= number < rank:
        raise ShapeError(f"axis {number} is out of range for rank {rank}")
    return number % rank


def as_axes(axes: Ints | None, rank: int) -> Dims:
    """Distinct axes counted from the front, in the order given. None means all."""
    if axes is None:
        return tuple(range(rank))
    result = tuple(as_axis(axis, rank) for axis in as_ints(axes, "an axis"))
    check_axes(result, rank)
    return result


def check_axes(axes: Dims, rank: int) -> None:
    """Raises unless the axes are distinct and within `0..rank-1`."""
    for axis in axes:
        if not 0 <= axis < rank:
            raise ShapeError(f"axis {axis} is out of range for rank {rank}")
    if len(set(axes)) != len(axes):
        raise ShapeError(f"axes {axes} name an axis twice")


def check_lengths(count: int, **lists: Sequence[object]) -> None:
    """Raises unless each named list has one entry for each of `count` axes."""
    for name, entries in lists.items():
        if len(entries) != count:
            raise ShapeError(f"{name} needs {count} entries, one per axis, but has {len(entries)}")


def check_static(shape: Shape, what: str) -> None:
    """Raises for a shape with a Dim, where there must be data or text of one size."""
    if not shape.is_static:
        raise ShapeError(f"{what} needs a shape without Dims, not {shape}")


def other_axes(rank: int, axes: Sequence[int]) -> Dims:
    """The axes of a value that are not among `axes`, in order."""
    return tuple(axis for axis in range(rank) if axis not in axes)


def pick(dims: Sequence[int], axes: Iterable[int]) -> Dims:
    """The sizes of the given axes."""
    return tuple(dims[axis] for axis in axes)


def replaced(dims: Sequence[int], axis: int, *sizes: int) -> Dims:
    """`dims` with one axis replaced by any number of others."""
    return (*dims[:axis], *sizes, *dims[axis + 1 :])


def inverse(permutation: Sequence[int]) -> Dims:
    """The permutation that undoes `permutation`."""
    return tuple(sorted(range(len(permutation)), key=permutation.__getitem__))


@lru_cache(maxsize=1024)
def broadcast_dims(*all_dims: Dims) -> Dims:
    """numpy's broadcasting rule: 1 stretches to any size, 0 included.

    Only a literal 1 stretches. A Dim must equal what it meets, which `stretch` then requires.
    """
    rank = max(map(len, all_dims))
    result = [1] * rank
    for dims in all_dims:
        for axis, size in enumerate(dims, rank - len(dims)):
            if same(size, 1):
                continue
            if not (same(result[axis], 1) or agree(size, result[axis])):
                raise ShapeError(
                    f"cannot broadcast {' with '.join(map(show, all_dims))}: "
                    f"axis {axis - rank} has sizes {result[axis]} and {size}"
                )
            if same(result[axis], 1) or type(size) is int:
                result[axis] = size
    return tuple(result)
