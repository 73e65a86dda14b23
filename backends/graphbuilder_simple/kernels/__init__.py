"""The kernels, one file per family. Importing them fills the table."""

from graphbuilder_simple.kernels import (  # noqa: F401
    control,
    convolution,
    dot,
    elementwise,
    factorizations,
    indexing,
    layout,
    linalg,
    reduction,
    scatter,
    sorting,
    special,
)
from graphbuilder_simple.table import KERNELS

__all__ = ["KERNELS"]
