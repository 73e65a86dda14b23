"""Factorisations against numpy's, and per-example gradients against `jax.jit`'s."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from harness import Task, check_agreement, measure
from results import Comparison
from settings import Settings
from workloads import normal

SIZE, EXAMPLES, WIDTHS = 300, 256, (64, 128, 10)


class Magnitudes:
    """Results, which the harness reads after the last run. The signs of vectors are free."""

    def __init__(self, results: Any) -> None:
        self.results = list(results) if isinstance(results, tuple | list) else [results]

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        parts = [abs(np.asarray(x)).ravel() for x in self.results]
        return np.concatenate([x / x.max() for x in parts])


def matrices(name: str, dtype: str) -> list[Any]:
    a, b = (x.astype(dtype) for x in normal((SIZE, SIZE), (SIZE,)))
    return [a, b] if name == "solve" else [a + a.T if name == "eigh" else a]


def waiting(function: Callable[..., Any], arguments: list[Any]) -> Task:
    def call() -> Magnitudes:
        found = Magnitudes(function(*arguments))
        for result in found.results:
            result.block_until_ready()
        return found

    return call


def with_graphbuilder(spec: str, make: Callable[..., Any], inputs: Callable[[], Any]) -> Task:
    import graphbuilder as gb

    backend = gb.get_backend(spec)
    return waiting(gb.jit(make(gb, gb), backend), gb.tree.map(backend.buffer_from_host, inputs()))


def with_jax(make: Callable[..., Any], inputs: Callable[[], Any]) -> Task:
    import jax

    return waiting(jax.jit(make(jax.numpy, jax)), jax.device_put(inputs()))


def with_numpy(name: str, inputs: Callable[[], Any]) -> Task:
    function, arrays = getattr(np.linalg, name), inputs()
    return lambda: Magnitudes(function(*arrays))


def factorization(name: str, xp: Any, transforms: Any) -> Any:
    return getattr(xp.linalg, name)


def per_example_gradients(xp: Any, transforms: Any) -> Any:
    def loss(weights: list[Any], x: Any, label: Any) -> Any:
        w1, b1, w2, b2 = weights
        logits = xp.tanh(x @ w1 + b1) @ w2 + b2
        return -transforms.nn.log_softmax(logits)[label]

    return transforms.vmap(transforms.grad(loss), (None, 0, 0))


def network() -> list[Any]:
    a, b, c = WIDTHS
    *weights, x = normal((a, b), (b,), (b, c), (c,), (EXAMPLES, a))
    return [[w / 8 for w in weights], x, np.arange(EXAMPLES, dtype=np.int32) % c]


def run(settings: Settings) -> Iterator[Comparison]:
    for name in "solve", "qr", "eigh", "svd":
        for dtype in "float32", "float64":
            inputs, make = partial(matrices, name, dtype), partial(factorization, name)
            engines = {x: partial(with_graphbuilder, x, make, inputs) for x in ("xla", "simple")}
            *ours, peer = measure(
                {**engines, "numpy": partial(with_numpy, name, inputs)}, settings.runs
            )
            check_agreement(peer, *ours, tolerance=1e-5)
            for each in ours:
                yield Comparison(f"`{name}`, {SIZE} x {SIZE} {dtype}, {each.name}", each, peer, 0.7)
    engines = {
        "xla": partial(with_graphbuilder, "xla", per_example_gradients, network),
        "jax.jit": partial(with_jax, per_example_gradients, network),
    }
    ours, peer = measure(engines, settings.runs)
    check_agreement(peer, ours, tolerance=1e-4)
    yield Comparison("Per-example gradients, xla", ours, peer, 0.9)
