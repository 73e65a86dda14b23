"""The layers that treat each token alone: products, norms and feed-forward blocks."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial

import graphbuilder as gb
from graphbuilder.models.layers.layer import Layer
from graphbuilder.models.layers.needs import Input, Matrix, Weight, real_rows
from graphbuilder.models.settings import Settings

Activation = Callable[[gb.Node], gb.Node]

_ACTIVATIONS: dict[str, Activation] = {
    "silu": gb.nn.silu,
    "swish": gb.nn.silu,
    "relu": gb.nn.relu,
    "gelu": gb.nn.gelu,
    "gelu_fast": partial(gb.nn.gelu, approximate=True),
    "gelu_new": partial(gb.nn.gelu, approximate=True),
    "gelu_pytorch_tanh": partial(gb.nn.gelu, approximate=True),
}


def read_activation(settings: Settings, key: str) -> Activation:
    """The function that a setting names."""
    return _ACTIVATIONS[settings.choice(key, _ACTIVATIONS)]


class Linear(Layer):
    """`x @ NAME.weight.T + NAME.bias`, for each name and width in `outputs`, side by side.

    Several are fused as they load, and run as one product. `x` has a row for each of the step's
    tokens, in order, so that a backend can skip the padding.
    """

    def __init__(
        self, inputs: int, outputs: Mapping[str, int], bias: bool = False, transposed: bool = False
    ) -> None:
        parts = {f"{name}.weight": (size, inputs) for name, size in outputs.items()}
        self.matrix = Matrix(parts, transposed=transposed)
        biases = {f"{name}.bias": (size,) for name, size in outputs.items()}
        self.bias = Weight(biases) if bias else None
        self.real = Input(real_rows)

    def __call__(self, x: gb.Node) -> gb.Node:
        y = self.matrix.project(x, self.real.node)
        return y if self.bias is None else y + self.bias.node


class RmsNorm(Layer):
    """Gives the last axis a root mean square of 1, and multiplies it by `NAME.weight`."""

    def __init__(self, name: str, size: int, eps: float) -> None:
        self.weight, self.eps = Weight({f"{name}.weight": (size,)}), eps

    def __call__(self, x: gb.Node) -> gb.Node:
        return gb.nn.rms_norm(x, self.weight.node, eps=self.eps)


class LayerNorm(RmsNorm):
    """Also takes off the mean, and adds `NAME.bias`."""

    def __init__(self, name: str, size: int, eps: float) -> None:
        super().__init__(name, size, eps)
        self.bias = Weight({f"{name}.bias": (size,)})

    def __call__(self, x: gb.Node) -> gb.Node:
        return gb.nn.layer_norm(x, self.weight.node, self.bias.node, eps=self.eps)


class GatedFeedForward(Layer):
    """`down(activation(gate) * up)`, where `gate` and `up` are the halves of `gate_up(x)`."""

    def __init__(self, gate_up: Linear, activation: Activation, down: Linear) -> None:
        self.gate_up, self.activation, self.down = gate_up, activation, down

    def __call__(self, x: gb.Node) -> gb.Node:
        gate, up = halves(self.gate_up(x))
        return self.down(self.activation(gate) * up)


def halves(x: gb.Node) -> tuple[gb.Node, gb.Node]:
    """The two halves of the last axis."""
    middle = x.shape[-1] // 2
    return x[..., :middle], x[..., middle:]
