"""What `numpy.linalg` has, for stacks of real or complex matrices, with gradients."""

from __future__ import annotations

from graphbuilder.linalg.decompositions import eigh, eigvalsh, lu, qr, svd, svdvals
from graphbuilder.linalg.least_squares import lstsq, matrix_rank, pinv
from graphbuilder.linalg.norms import cond, diagonal, matrix_norm, norm, trace, vector_norm
from graphbuilder.linalg.square import det, inv, matrix_power, slogdet, solve
from graphbuilder.ops.dot import matmul
from graphbuilder.ops.routines.products import cross, matrix_transpose, outer, tensordot, vecdot
from graphbuilder.ops.triangular import cholesky, triangular_solve

# fmt: off
__all__ = [
    "cholesky", "cond", "cross", "det", "diagonal", "eigh", "eigvalsh", "inv", "lstsq", "lu",
    "matmul", "matrix_norm", "matrix_power", "matrix_rank", "matrix_transpose", "norm", "outer",
    "pinv", "qr", "slogdet", "solve", "svd", "svdvals", "tensordot", "trace", "triangular_solve",
    "vecdot", "vector_norm",
]
# fmt: on
