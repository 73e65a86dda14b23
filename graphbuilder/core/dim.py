"""`Dim`: a size that has a name, and is known only when a computation is called."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import numpy as np

from graphbuilder.core import polynomial as poly
from graphbuilder.core.bounds import Interval, Ranges, bounds
from graphbuilder.core.errors import ArgumentError, ShapeError, joined
from graphbuilder.core.polynomial import Polynomial

# A Dim stands wherever a size does, so checkers take it for an int. At run time it must not be one,
# or numpy and `range` would read some value from it.
if TYPE_CHECKING:
    _Size = int
else:
    _Size = object


class Dim(_Size):
    """A size with a name, at least 0. Dims of one name are equal.

    `+`, `-`, `*`, `//`, `%` and `**` with ints and Dims give further sizes. A comparison whose
    answer depends on the size raises `ShapeError`. Beside a node, it acts as a Python int.
    """

    __slots__ = ("_hash", "_terms")
    __array_ufunc__ = None  # makes `np.int64(2) * n` call `n.__rmul__`
    _hash: int
    _terms: Polynomial

    def __new__(cls, name: str) -> Dim:
        if not (isinstance(name, str) and name.isidentifier()):
            raise ArgumentError(f"a Dim's name must be an identifier, such as 'n', not {name!r}")
        return _dim(poly.alone(poly.Factor(poly.NAME, str(name))))

    def min(self: int, other: int) -> int:
        """The smaller of two sizes. As `Dim.min(a, b)`, it takes an int on either side."""
        return smaller(self, other)

    def max(self: int, other: int) -> int:
        """The larger of two sizes. As `Dim.max(a, b)`, it takes an int on either side."""
        return larger(self, other)

    def __hash__(self) -> int:
        return self._hash

    def __repr__(self) -> str:
        return poly.text(self._terms)

    def __reduce__(self) -> tuple[Any, ...]:
        return _dim, (self._terms,)

    if not TYPE_CHECKING:  # checkers have int's own

        def __add__(self, other: Any) -> int:
            """`self + other`."""
            return _combined(poly.add, self, other)

        def __radd__(self, other: Any) -> int:
            """`other + self`."""
            return _combined(poly.add, other, self)

        def __sub__(self, other: Any) -> int:
            """`self - other`."""
            return _combined(poly.subtract, self, other)

        def __rsub__(self, other: Any) -> int:
            """`other - self`."""
            return _combined(poly.subtract, other, self)

        def __mul__(self, other: Any) -> int:
            """`self * other`."""
            return _combined(poly.multiply, self, other)

        def __rmul__(self, other: Any) -> int:
            """`other * self`."""
            return _combined(poly.multiply, other, self)

        def __floordiv__(self, other: Any) -> int:
            """`self // other`, rounded down."""
            return _combined(_quotient, self, other)

        def __rfloordiv__(self, other: Any) -> int:
            """`other // self`, rounded down."""
            return _combined(_quotient, other, self)

        def __mod__(self, other: Any) -> int:
            """`self % other`."""
            return _combined(_remainder, self, other)

        def __rmod__(self, other: Any) -> int:
            """`other % self`."""
            return _combined(_remainder, other, self)

        def __divmod__(self, other: Any) -> tuple[int, int]:
            """`self // other` and `self % other`."""
            return self // other, self % other

        def __truediv__(self, other: Any) -> Any:
            """Raises, unless the other side is a node."""
            return _fraction(self, other)

        def __rtruediv__(self, other: Any) -> Any:
            """Raises, as a quotient is no size."""
            return _fraction(self, other)

        def __pow__(self, other: Any) -> int:
            """`self ** other`, for a small whole exponent."""
            if isinstance(other, int | np.integer) and 0 <= other <= _MAX_POWER:
                return math.prod([self] * other)
            return _fraction(self, other)

        def __neg__(self) -> int:
            """`-self`."""
            return self * -1

        def __pos__(self) -> int:
            """`+self`."""
            return self

        def __abs__(self) -> int:
            """The magnitude."""
            return larger(self, -self)

        def __eq__(self, other: Any) -> bool:
            """Whether two sizes are equal, if that holds for all values or for none."""
            return _compared(self, "==", other)

        def __ne__(self, other: Any) -> bool:
            """Whether two sizes differ, if that holds for all values or for none."""
            return _compared(self, "!=", other)

        def __lt__(self, other: Any) -> bool:
            """`self < other`, if that holds for all values or for none."""
            return _compared(self, "<", other)

        def __le__(self, other: Any) -> bool:
            """`self <= other`, if that holds for all values or for none."""
            return _compared(self, "<=", other)

        def __gt__(self, other: Any) -> bool:
            """`self > other`, if that holds for all values or for none."""
            return _compared(self, ">", other)

        def __ge__(self, other: Any) -> bool:
            """`self >= other`, if that holds for all values or for none."""
            return _compared(self, ">=", other)

        def __bool__(self) -> bool:
            """`self != 0`."""
            return self != 0

        def __index__(self) -> int:
            """Raises, as the size has no value yet."""
            if guards := GUARDS.get():
                return guards.value_of(self)
            raise joined(ShapeError, TypeError)(
                f"the size {self} is not known until the computation is called, so it cannot be a "
                "Python number; loop with gb.scan, or make a node of it with gb.asarray or "
                "Builder.constant"
            )


_MAX_POWER = 32
_MAX_COEFFICIENT = 2**200
#: Factors nest and get copied, so each op could double the length of a size.
_MAX_SPELLING = 200_000
RELATIONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class Condition(NamedTuple):
    """A comparison of two sizes, by one of `RELATIONS`."""

    left: int
    relation: str
    right: int

    def holds(self, sizes: Mapping[str, int]) -> bool:
        return RELATIONS[self.relation](at(self.left, sizes), at(self.right, sizes))

    def decided(self) -> bool | None:
        """The answer, if all sizes give the same."""
        low, high = bounds(poly.subtract(terms_of(self.left), terms_of(self.right)))
        answers = {RELATIONS[self.relation](x, 0) for x in (low, high, min(max(0, low), high))}
        return answers.pop() if len(answers) == 1 else None

    def __str__(self) -> str:
        return f"{self.left} {self.relation} {self.right}"


class Guards:
    """Answers what Dims cannot from the sizes of one call, and keeps what other calls must meet."""

    def __init__(self, sizes: dict[str, int]) -> None:
        self.sizes = sizes
        #: Each condition that was asked, with its answer.
        self.answers: dict[Condition, bool] = {}

    def answer(self, condition: Condition) -> bool:
        return self.answers.setdefault(condition, condition.holds(self.sizes))

    def value_of(self, size: int) -> int:
        value = at(size, self.sizes)
        self.answer(Condition(size, "==", value))
        return value


#: While it is set, Dims ask it instead of raising.
GUARDS: ContextVar[Guards | None] = ContextVar("guards", default=None)


def terms_of(size: int) -> Polynomial:
    """The polynomial of a Dim or an int."""
    return size._terms if isinstance(size, Dim) else poly.constant(operator.index(size))


def size_of(terms: Polynomial) -> int:
    """The Dim of a polynomial, or its int if it has no factors."""
    value = poly.as_constant(terms)
    return _dim(terms) if value is None else value


def names_of(sizes: Iterable[int]) -> frozenset[str]:
    """The names that some sizes depend on."""
    return frozenset().union(*[poly.names_in(x._terms) for x in sizes if isinstance(x, Dim)])


def divisors_of(size: int) -> list[int]:
    """What a size is divided by."""
    return [size_of(factor.right) for factor in poly.factors_in(terms_of(size)) if factor.right]


def at(size: int, sizes: Mapping[str, int]) -> int:
    """A size with values in place of names. A name that has none stays."""
    if not isinstance(size, Dim):
        return size
    try:
        value: int = poly.evaluate(
            size._terms, lambda x: sizes[x] if x in sizes else Dim(x), larger
        )
    except ZeroDivisionError:
        given = ", ".join(f"{x} = {sizes[x]}" for x in sorted(names_of([size])) if x in sizes)
        raise ShapeError(f"the size {size} divides by 0 at {given}") from None
    return value


def interval(size: int, ranges: Ranges = ()) -> Interval:
    """The least and the most that a size can be."""
    return bounds(size._terms, ranges) if isinstance(size, Dim) else (size, size)


def larger(a: int, b: int) -> int:
    """`max(a, b)`, which Python's own could not decide."""
    if type(a) is int and type(b) is int:
        return a if a > b else b
    low, high = interval(excess := a - b)
    return a if low >= 0 else b if high <= 0 else b + size_of(poly.ramp(terms_of(excess)))


def smaller(a: int, b: int) -> int:
    """`min(a, b)`, which Python's own could not decide."""
    return a + b - larger(a, b)


def same(a: object, b: object) -> bool:
    """Whether sizes, tuples of them or shapes are written alike. It never raises or guesses."""
    return a is b or (hash(a) == hash(b) and a == b)


def _dim(terms: Polynomial) -> Dim:
    if any(abs(coefficient) >= _MAX_COEFFICIENT for _, coefficient in terms):
        raise ShapeError("a size holds a number of more than 200 bits")
    if len(spelled := repr(terms)) > _MAX_SPELLING:
        raise ShapeError("a size has grown too intricate; give some of its Dims values")
    dim: Dim = object.__new__(Dim)
    dim._terms, dim._hash = terms, hash(spelled)  # Python hashes -1 and -2 alike
    return dim


def _is_size(value: object) -> bool:
    return isinstance(value, Dim | int | np.integer)


def _combined(operation: Callable[[Polynomial, Polynomial], Polynomial], a: Any, b: Any) -> Any:
    if _is_size(a) and _is_size(b):
        return size_of(operation(terms_of(a), terms_of(b)))
    return _fraction(a, b) if _is_size(a) else _fraction(b, a)


def _quotient(p: Polynomial, q: Polynomial) -> Polynomial:
    if not q:
        raise joined(ShapeError, ZeroDivisionError)(f"the size {poly.text(p)} is divided by 0")
    return poly.floor_divide(p, q)


def _remainder(p: Polynomial, q: Polynomial) -> Polynomial:
    return poly.subtract(p, poly.multiply(q, _quotient(p, q)))


def _fraction(size: Dim, other: object) -> Any:
    """Leaves an operator to the other side, or refuses a number that would make no size."""
    if _is_size(other) or isinstance(other, float | complex | np.number):
        _refuse_fraction(size, other)
    return NotImplemented


def _refuse_fraction(size: Dim, other: object) -> NoReturn:
    raise joined(ShapeError, TypeError)(
        f"this arithmetic on {size} and {other!r} gives no whole size; use //, or make a node of "
        f"it with gb.asarray({size}) or Builder.constant"
    )


def _compared(a: Dim, relation: str, b: Any) -> Any:
    if isinstance(b, float | np.floating):  # as the comparison with a whole number next to it
        if not math.isfinite(b) or (b % 1 and relation in ("==", "!=")):
            return RELATIONS[relation](0, float(b))
        b = math.ceil(b) if relation in ("<", ">=") else math.floor(b)
    if not _is_size(b):
        return NotImplemented
    condition = Condition(a, relation, b)
    if (answer := condition.decided()) is not None:
        return answer
    if guards := GUARDS.get():
        return guards.answer(condition)
    raise ShapeError(
        f"cannot tell whether {condition} until the computation is called; choose with gb.where "
        "or gb.cond on gb.asarray of the size, or use Dim.min or Dim.max"
    )
