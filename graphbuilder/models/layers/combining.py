"""Layers that put others together."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import graphbuilder as gb
from graphbuilder.models.layers.layer import Layer


class Chain(Layer):
    """Applies layers or activations in turn."""

    def __init__(self, *steps: Callable[[gb.Node], gb.Node]) -> None:
        self.steps = steps

    def __call__(self, x: gb.Node) -> gb.Node:
        for step in self.steps:
            x = step(x)
        return x


class Residual(Layer):
    """Adds each branch's result to its input, in turn."""

    def __init__(self, *branches: Layer) -> None:
        self.branches = branches

    def __call__(self, x: gb.Node) -> gb.Node:
        for branch in self.branches:
            x = x + branch(x)
        return x


@dataclass(eq=False)
class Times(Layer):
    """Multiplies by a constant."""

    factor: float

    def __call__(self, x: gb.Node) -> gb.Node:
        return x * self.factor


@dataclass(eq=False)
class Cap(Layer):
    """Squeezes values between `-limit` and `limit`."""

    limit: float

    def __call__(self, x: gb.Node) -> gb.Node:
        return self.limit * gb.tanh(x / self.limit)
