"""Keys for values that Python calls equal though they compute different things."""

import dataclasses
from collections.abc import Hashable
from typing import Any

import numpy as np

#: Values of these types equal only their like.
_PLAIN = frozenset({int, str})


def exact(value: Any) -> object:
    """A key that tells 1 from 1.0 and True, and 0.0 from -0.0, also inside containers."""
    kind = type(value)
    if isinstance(value, tuple):
        return kind, value if _PLAIN.issuperset(map(type, value)) else tuple(map(exact, value))
    if isinstance(value, frozenset):
        return kind, frozenset(map(exact, value))
    if isinstance(value, float | complex | np.generic):
        return kind, value, repr(value)
    if dataclasses.is_dataclass(kind) and kind.__eq__ is not object.__eq__:
        fields = (getattr(value, x.name, None) for x in dataclasses.fields(kind) if x.compare)
        return kind, value, tuple([exact(x) for x in fields if isinstance(x, Hashable)])
    return kind, value
