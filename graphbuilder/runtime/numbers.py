"""How a buffer acts beside Python's numbers and numpy's arrays."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any, TypeVar

from graphbuilder.core.arguments import require_items
from graphbuilder.core.dtypes import Array
from graphbuilder.core.errors import DTypeError, ShapeError, joined
from graphbuilder.core.foreign import kept_as
from graphbuilder.core.host import compared
from graphbuilder.core.shape import Shape

_T = TypeVar("_T")


class ReadsAsNumbers:
    """The part of `Buffer` that needs only its value on the host."""

    __slots__ = ()
    shape: Shape

    def to_numpy(self) -> Array:
        """A copy of the value."""
        raise NotImplementedError

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return self.shape.rank

    @property
    def size(self) -> int:
        """The number of elements."""
        return self.shape.size

    def item(self) -> Any:
        """The only element, as a Python number."""
        if self.shape.size != 1:
            raise ShapeError(f"item() needs one element, not a {self.shape} buffer; use tolist()")
        return self.to_numpy().item()

    def tolist(self) -> Any:
        """The value as nested lists of Python numbers."""
        require_items(math.prod(filter(None, self.shape)), "the list")
        return self.to_numpy().tolist()

    def __len__(self) -> int:
        """The size of the first axis."""
        if not self.shape.rank:
            raise DTypeError("a scalar buffer has no length")
        return self.shape[0]

    def __format__(self, spec: str) -> str:
        """A scalar as its Python number is formatted. Other buffers take no `spec`."""
        if spec and self.shape.rank:
            raise joined(ShapeError, TypeError)(
                f"the format {spec!r} needs a scalar, not {self.shape}"
            )
        return format(self.item(), spec) if spec else str(self)

    def __bool__(self) -> bool:
        """The value of a scalar, as a Python `bool`."""
        return self._scalar(bool)

    def __int__(self) -> int:
        """The value of a scalar, as a Python `int`."""
        return self._scalar(int)

    def __float__(self) -> float:
        """The value of a scalar, as a Python `float`."""
        return self._scalar(float)

    def __complex__(self) -> complex:
        """The value of a scalar, as a Python `complex`."""
        return self._scalar(complex)

    def __eq__(self, other: object) -> Any:
        """numpy's `==` against a number or an array."""
        return self._compared(operator.eq, other)

    def __ne__(self, other: object) -> Any:
        """numpy's `!=` against a number or an array."""
        return self._compared(operator.ne, other)

    def __lt__(self, other: object) -> Any:
        """numpy's `<` against a number or an array."""
        return self._compared(operator.lt, other)

    def __le__(self, other: object) -> Any:
        """numpy's `<=` against a number or an array."""
        return self._compared(operator.le, other)

    def __gt__(self, other: object) -> Any:
        """numpy's `>` against a number or an array."""
        return self._compared(operator.gt, other)

    def __ge__(self, other: object) -> Any:
        """numpy's `>=` against a number or an array."""
        return self._compared(operator.ge, other)

    __hash__ = object.__hash__

    def _compared(self, relation: Callable[[Any, Any], Any], other: object) -> Any:
        """Two buffers are equal only if they are one, so that lists and dicts can find them."""
        if isinstance(other, ReadsAsNumbers):
            return NotImplemented
        return compared(relation, self, other)

    def _scalar(self, kind: Callable[[Any], _T]) -> _T:
        array = self.to_numpy()
        try:
            return kind(array)
        except (TypeError, ValueError, OverflowError) as error:
            blame = ShapeError if array.ndim else DTypeError
            what = f"this {self.shape} buffer" if array.ndim else f"the {array.dtype} {array}"
            problem = f"{kind.__name__}() cannot take {what}; read it with to_numpy()"
            raise kept_as(blame, error)(problem) from None
