"""A mixture of experts, which reads the weights of the chosen ones alone."""

from __future__ import annotations

import graphbuilder as gb
from graphbuilder.models.layers.dense import read_activation
from graphbuilder.models.layers.layer import Layer
from graphbuilder.models.layers.needs import Input, Matrix, Weight, real_rows
from graphbuilder.models.settings import Settings

_MAX_EXPERTS = 2**16


class Experts(Layer):
    """Gated feed-forward blocks of width `inner`, among which `NAME.gate` chooses for each token.

    `matrices` names the gate, up and down projections under `NAME.experts.N`. If `normalized`, the
    shares of the chosen experts sum to 1.
    """

    def __init__(
        self,
        settings: Settings,
        name: str,
        matrices: tuple[str, str, str],
        inner: int,
        *,
        normalized: bool,
    ) -> None:
        key = "num_local_experts" if "num_local_experts" in settings else "num_experts"
        size, count = settings.count("hidden_size"), settings.count(key, most=_MAX_EXPERTS)
        self.chosen = settings.count("num_experts_per_tok", most=count)
        self.activation, self.normalized = read_activation(settings, "hidden_act"), normalized
        self.real = Input(real_rows)
        self.router = Weight({f"{name}.gate.weight": (count, size)})
        self.gate, self.up, self.down = (
            Matrix({f"{name}.experts.{i}.{matrix}.weight": dims for i in range(count)})
            for matrix, dims in zip(matrices, [(inner, size)] * 2 + [(size, inner)], strict=True)
        )

    def __call__(self, x: gb.Node) -> gb.Node:
        scores = gb.nn.softmax(gb.nn.quantized_matmul(x, self.router.stored))
        shares, choices = gb.top_k(scores, self.chosen)
        if self.normalized:
            shares = shares / shares.sum(-1, keepdims=True)
        real = self.real.node[1] * self.chosen
        is_real = x.builder.iota(gb.Shape(gb.int64, (choices.size,))) < real
        experts = gb.where(is_real, choices.ravel(), len(self.router.stored))  # padding sorts last
        order = gb.argsort(experts)
        results = self._in_turn(gb.take(x, order // self.chosen, axis=0), experts[order], real)
        results = gb.take(results, gb.argsort(order), axis=0).reshape(len(x), self.chosen, -1)
        return (results * shares[..., None]).sum(1)

    def _in_turn(self, x: gb.Node, experts: gb.Node, real: gb.Node) -> gb.Node:
        """Each of the first `real` rows through its own expert, where `experts` is sorted.

        A step takes about as many rows as an expert gets. The next one writes over the results of
        any that are another's.
        """
        rows, size = x.shape.dims
        tile = -(-rows // len(self.router.stored))
        x = gb.pad(x, [(0, tile - 1), (0, 0)])

        def step(state: tuple[gb.Node, gb.Node]) -> tuple[gb.Node, gb.Node]:
            first, results = state
            expert, some = experts[first], gb.dynamic_slice(x, (first, 0), (tile, size))
            gate, up, down = (each.part(expert) for each in (self.gate, self.up, self.down))
            y = down.project(self.activation(gate.project(some)) * up.project(some))
            end = gb.minimum(first + tile, (experts <= expert).astype(gb.int64).sum())
            return end, gb.dynamic_update_slice(results, y, (first, 0))

        start = x.builder.constant(0, gb.int64), gb.zeros_like(x)
        results: gb.Node = gb.while_loop(lambda state: state[0] < real, step, start)[1]
        return results[:rows]
