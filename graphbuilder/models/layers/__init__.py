"""What architectures are made of. Each layer states the weights, cache and inputs that it needs."""

from graphbuilder.models.layers.attention import Attention, Heads, SelfAttention
from graphbuilder.models.layers.combining import Cap, Chain, Residual, Times
from graphbuilder.models.layers.dense import (
    GatedFeedForward,
    LayerNorm,
    Linear,
    RmsNorm,
    read_activation,
)
from graphbuilder.models.layers.experts import Experts
from graphbuilder.models.layers.layer import Layer
from graphbuilder.models.layers.model import Embedding, Head, Model, read_depth
from graphbuilder.models.layers.needs import Input, Matrix, State, Step, Weight
from graphbuilder.models.layers.rotation import Rotary, usual_table
from graphbuilder.models.layers.windows import read_window, read_windows, require_window

__all__ = [
    "Attention",
    "Cap",
    "Chain",
    "Embedding",
    "Experts",
    "GatedFeedForward",
    "Head",
    "Heads",
    "Input",
    "Layer",
    "LayerNorm",
    "Linear",
    "Matrix",
    "Model",
    "Residual",
    "RmsNorm",
    "Rotary",
    "SelfAttention",
    "State",
    "Step",
    "Times",
    "Weight",
    "read_activation",
    "read_depth",
    "read_window",
    "read_windows",
    "require_window",
    "usual_table",
]
