"""The rules of `vmap`, by the families of `graphbuilder.ops`. Importing them fills the table."""

from graphbuilder.autodiff.batching import control, indexing, layout, products  # noqa: F401
from graphbuilder.autodiff.batching.replay import RULES, Batch

__all__ = ["RULES", "Batch"]
