import numpy as np

import graphbuilder as gb
from graphbuilder.models import layers
from graphbuilder.models.layers.layer import needs_of, outline, with_needs

HEADS = layers.Heads(4, 2, 8)


class Sum(layers.Layer):
    def __init__(self, *names):
        self.terms = [layers.Linear(2, {name: 1}) for name in names]

    def __call__(self, x):
        return sum(term(x) for term in self.terms)


def test_layers_share_a_graph_unless_a_setting_is_built_into_it():
    full = outline(layers.Attention(HEADS))
    assert outline(layers.Attention(HEADS, window=5)) == full
    assert outline(layers.Attention(HEADS, scale=2.0)) != full
    assert outline(Sum("a", "b")) == outline(Sum("c", "d")) != outline(Sum("a"))


def test_needs_are_met_inside_lists_and_in_a_copy():
    layer = Sum("a", "b")
    needs = needs_of(layer, layers.Matrix)
    assert list(needs) == ["terms.0.matrix", "terms.1.matrix"]

    def run(x, *matrices):
        met = {p: n.given(rows=m) for (p, n), m in zip(needs.items(), matrices, strict=True)}
        real = x.builder.constant([1, 1], gb.int64)
        met |= {p: n.given(node=real) for p, n in needs_of(layer, layers.Input).items()}
        return with_needs(layer, met)(x)

    result = gb.jit(run, "simple")(*np.float32([[[1, 2]], [[10, 20]], [[300, 400]]]))
    assert result.to_numpy().tolist() == [[1150]]
    assert not any(hasattr(need, "runs") for need in needs_of(layer, layers.Matrix).values())
