"""Seeded ONNX models of one node, over opsets, dtypes, attributes and edge values."""

from single_ops import microsoft, standard  # noqa: F401  (they fill the table)
from single_ops.cases import RECIPES, Case, difference, versions

__all__ = ["RECIPES", "Case", "difference", "versions"]
