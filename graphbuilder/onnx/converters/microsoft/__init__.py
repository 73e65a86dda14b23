"""ONNX Runtime's own ops, which its optimisers and quantisers write into models."""

from functools import partial

from graphbuilder.onnx.table import converter

DOMAIN = "com.microsoft"
contrib = partial(converter, domain=DOMAIN)
