"""The gradient rules, by the families of `graphbuilder.ops`. Importing them fills the tables.

A composite that has no rule is differentiated through its decomposition.
"""

from graphbuilder.autodiff.rules import (
    control,
    elementwise,
    factorizations,
    forward_control,
    indexing,
    layout,
    linalg,
    reduction,
)

__all__ = [
    "control",
    "elementwise",
    "factorizations",
    "forward_control",
    "indexing",
    "layout",
    "linalg",
    "reduction",
]
