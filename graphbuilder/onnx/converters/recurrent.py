"""Recurrent layers: a scan for each direction, with the inputs' product taken ahead of it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, TypedDict, Unpack

import graphbuilder as gb
from graphbuilder import Node
from graphbuilder.core.dtypes import accumulator
from graphbuilder.onnx.context import Context
from graphbuilder.onnx.table import converter

Activation = Callable[[Node], Node]
State = tuple[Node, ...]

#: By name, each activation and the defaults of the parameters that it takes: alpha, then beta.
_ACTIVATIONS: dict[str, tuple[Callable[..., Node], tuple[float, ...]]] = {
    "Affine": (lambda a, b, x: a * x + b, (1.0, 0.0)),
    "Elu": (lambda a, x: gb.where(x >= 0, x, a * gb.expm1(x)), (1.0,)),
    "HardSigmoid": (lambda a, b, x: gb.clip(a * x + b, 0, 1), (0.2, 0.5)),
    "LeakyRelu": (lambda a, x: gb.where(x >= 0, x, a * x), (0.01,)),
    "Relu": (gb.nn.relu, ()),
    "ScaledTanh": (lambda a, b, x: a * gb.tanh(b * x), (1.0, 1.0)),
    "Sigmoid": (gb.sigmoid, ()),
    "Softplus": (lambda x: gb.nn.relu(x) + gb.log1p(gb.exp(-abs(x))), ()),
    "Softsign": (lambda x: x / (1 + abs(x)), ()),
    "Tanh": (gb.tanh, ()),
    "ThresholdedRelu": (lambda a, x: gb.where(x >= a, x, 0), (1.0,)),
}
#: Exporters differ on capitals.
_SPELLINGS = {spelling: name for name in _ACTIVATIONS for spelling in (name, name.lower())}
#: Whether each of a layer's passes goes backward.
_DIRECTIONS = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}


def _activations(names: list[str], alphas: list[float], betas: list[float]) -> list[Activation]:
    """Each activation that has a parameter takes the next value from that parameter's list."""
    supplies = iter(alphas), iter(betas)
    return [
        partial(function, *[next(*pair) for pair in zip(supplies, defaults, strict=False)])
        for function, defaults in (_ACTIVATIONS[_SPELLINGS[name]] for name in names)
    ]


#: `multiply(x, outputs)` gives a slice of the outputs of one direction's weights.
Multiplier = Callable[[Node, slice], Node]
_ALL = slice(None)


class Weights(Protocol):
    @property
    def shape(self) -> gb.Shape:
        """`[direction, outputs, depth]`"""

    def multiplier(self, direction: int) -> Multiplier: ...


@dataclass(frozen=True)
class _Floats:
    node: Node

    @property
    def shape(self) -> gb.Shape:
        return self.node.shape

    def multiplier(self, direction: int) -> Multiplier:
        matrix = self.node[direction].astype(accumulator(self.node.dtype)).T
        return lambda x, outputs: x @ matrix[:, outputs]


@dataclass(frozen=True)
class _Cell:
    """One direction's step. It gets the input's share of the gates, with the input's bias."""

    multiply: Multiplier
    bias: Node
    peepholes: Node | None
    activations: Sequence[Activation]
    clip: float | None
    linear_before_reset: bool
    input_forget: bool

    def activate(self, which: int, x: Node) -> Node:
        return self.activations[which](
            x if self.clip is None else gb.clip(x, -self.clip, self.clip)
        )

    def rnn(self, x: Node, h: Node) -> State:
        return (self.activate(0, x + self.multiply(h, _ALL) + self.bias),)

    def gru(self, x: Node, h: Node) -> State:
        cut = 2 * h.shape[1]
        if self.linear_before_reset:
            own = self.multiply(h, _ALL) + self.bias
            update, reset = gb.split(self.activate(0, x[:, :cut] + own[:, :cut]), 2, 1)
            recalled = reset * own[:, cut:]
        else:
            own = self.multiply(h, slice(cut)) + self.bias[:cut]
            update, reset = gb.split(self.activate(0, x[:, :cut] + own), 2, 1)
            recalled = self.multiply(reset * h, slice(cut, None)) + self.bias[cut:]
        return ((1 - update) * self.activate(1, x[:, cut:] + recalled) + update * h,)

    def lstm(self, x: Node, h: Node, c: Node) -> State:
        def gate(total: Node, number: int, seen: Node) -> Node:
            if self.peepholes is not None:
                total = total + gb.split(self.peepholes, 3)[number] * seen
            return self.activate(0, total)

        i, o, f, candidate = gb.split(x + self.multiply(h, _ALL) + self.bias, 4, 1)
        admit = gate(i, 0, c)
        keep = 1 - admit if self.input_forget else gate(f, 2, c)
        c = keep * c + admit * self.activate(1, candidate)
        return gate(o, 1, c) * self.activations[2](c), c


def _sweep(
    cell: Callable[..., State], xs: Node, start: State, lengths: Node | None, backward: bool
) -> tuple[State, Node]:
    """Past its length, a sequence keeps its state and gives zeros."""

    def step(state: State, inputs: tuple[Node, Node | None]) -> tuple[State, Node]:
        x, live = inputs
        new = cell(x, *state)
        if live is None:
            return new, new[0]
        kept = tuple(gb.where(live, a, b) for a, b in zip(new, state, strict=True))
        return kept, gb.where(live, new[0], 0)

    if lengths is None:
        return gb.scan(step, start, (xs, None), reverse=backward)
    column = lengths[:, None]
    alive = xs.builder.iota(gb.Shape(column.dtype, (xs.shape[0], 1, 1))) < column
    last, ys = gb.scan(step, start, (xs, alive), reverse=backward)
    return tuple(gb.where(column > 0, part, 0) for part in last), ys


#: For each kind of layer: its step, how many states it has, and its usual activations.
_KINDS: dict[str, tuple[Callable[..., State], int, list[str]]] = {
    "RNN": (_Cell.rnn, 1, ["Tanh"]),
    "GRU": (_Cell.gru, 1, ["Sigmoid", "Tanh"]),
    "LSTM": (_Cell.lstm, 2, ["Sigmoid", "Tanh", "Tanh"]),
}
CHOICES: dict[str, Any] = {"direction": _DIRECTIONS, "activations": _SPELLINGS, "layout": (0, 1)}


class Attributes(TypedDict, total=False):
    activation_alpha: list[float]
    activation_beta: list[float]
    activations: list[str]
    clip: float
    direction: str
    hidden_size: int
    input_forget: int
    layout: int
    linear_before_reset: int


def layer(
    ctx: Context,
    kind: str,
    x: Node,
    w: Weights,
    r: Weights,
    bias: Node | None = None,
    lengths: Node | None = None,
    initial_h: Node | None = None,
    initial_c: Node | None = None,
    peepholes: Node | None = None,
    **attrs: Unpack[Attributes],
) -> tuple[Node, ...]:
    step, states, defaults = _KINDS[kind]
    direction, layout = attrs.get("direction", "forward"), attrs.get("layout", 0)
    passes, (count, width, hidden), wide = _DIRECTIONS[direction], r.shape, accumulator(x.dtype)
    if w.shape[0] != len(passes) or attrs.get("hidden_size", hidden) != hidden:
        size = attrs.get("hidden_size", hidden)
        raise gb.ShapeError(f"{r.shape} is not for a {direction} layer of size {size}")

    def prepared(node: Node) -> Node:
        return (node.swapaxes(0, 1) if layout else node).astype(wide)

    xs, zero = prepared(x), ctx.builder.constant(0, wide)
    if lengths is not None:
        problem = f"does not fit the sequences {x.shape}"
        ctx.check_range(lengths, 0, xs.shape[0] + 1, "the length", problem)
    initial = [
        gb.broadcast_to(zero if s is None else prepared(s), (count, xs.shape[1], hidden))
        for s in (initial_h, initial_c)[:states]
    ]
    biases = gb.broadcast_to(zero if bias is None else bias.astype(wide), (count, 2 * width))
    functions = _activations(
        attrs.get("activations") or defaults * count,
        attrs.get("activation_alpha", []),
        attrs.get("activation_beta", []),
    )
    lasts, outputs = [], []
    for i, backward in enumerate(passes):
        cell = _Cell(
            r.multiplier(i),
            biases[i, width:],
            None if peepholes is None else peepholes[i].astype(wide),
            functions[i * len(defaults) :],
            attrs.get("clip"),
            bool(attrs.get("linear_before_reset")),
            bool(attrs.get("input_forget")),
        )
        shares = w.multiplier(i)(xs, _ALL) + biases[i, :width]
        start = tuple(state[i] for state in initial)
        last, ys = _sweep(partial(step, cell), shares, start, lengths, backward)
        lasts.append(last)
        outputs.append(ys)
    y = gb.stack(outputs, 1)
    finals = [gb.stack(parts, layout) for parts in zip(*lasts, strict=True)]
    return tuple(n.astype(x.dtype) for n in [gb.moveaxis(y, 2, 0) if layout else y, *finals])


def _convert(kind: str) -> Callable[..., tuple[Node, ...]]:
    def convert(
        ctx: Context, x: Node, w: Node, r: Node, *rest: Node | None, **attrs: Unpack[Attributes]
    ) -> tuple[Node, ...]:
        return layer(ctx, kind, x, _Floats(w), _Floats(r), *rest, **attrs)

    return convert


for _kind in _KINDS:
    converter(_kind, since=7, **CHOICES)(_convert(_kind))
