"""Inputs and programs that several groups share."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from harness import Task

if TYPE_CHECKING:
    import graphbuilder as gb

#: Takes `graphbuilder`, `numpy` or `jax.numpy` and then its inputs, so all run the same lines.
Function = Callable[..., Any]
Arrays = Sequence[NDArray[Any]]


def prose() -> list[str]:
    """Paragraphs of varied English. A model wrote them for this suite."""
    return Path(__file__).with_name("prose.txt").read_text().strip().split("\n\n")


def prompt_ids(length: int) -> list[int]:
    """Speed does not depend on what the tokens are, and every vocabulary has these."""
    return random.Random(length).choices(range(100, 256), k=length)


def normal(*shapes: tuple[int, ...]) -> list[NDArray[np.float32]]:
    generator = np.random.default_rng(0)
    return [generator.standard_normal(shape, np.float32) for shape in shapes]


def residual_network(xp: ModuleType, x: Any, w: Any, b: Any, *, ops: int) -> Any:
    for _ in range(ops // 5):
        x = x + 0.001 * xp.tanh(x @ w + b)
    return x


def residual_inputs() -> Arrays:
    return normal((8, 16), (16, 16), (16,))


def build(program: Function, inputs: Arrays) -> gb.Computation:
    import graphbuilder as gb

    builder = gb.Builder("benchmark")
    nodes = [builder.parameter(f"x{i}", gb.Shape(x.dtype, x.shape)) for i, x in enumerate(inputs)]
    return builder.build(program(gb, *nodes))


def call_with_graphbuilder(spec: str, program: Function, inputs: Callable[[], Arrays]) -> Task:
    import graphbuilder as gb

    backend, arrays = gb.get_backend(spec), inputs()
    executable = backend.compile(build(program, arrays))
    buffers = [backend.buffer_from_host(array) for array in arrays]
    return _waiting(executable, buffers)


def call_with_jax(program: Function, inputs: Callable[[], Arrays]) -> Task:
    import jax

    return _waiting(jax.jit(partial(program, jax.numpy)), jax.device_put(inputs()))


def call_with_numpy(program: Function, inputs: Callable[[], Arrays]) -> Task:
    return partial(program, np, *inputs())


def _waiting(function: Callable[..., Any], arguments: Sequence[Any]) -> Task:
    def call() -> Any:
        result = function(*arguments)
        result.block_until_ready()
        return result

    return call


def perplexity(scores: Callable[[list[int]], Any], paragraphs: list[list[int]]) -> float:
    """Over every token but each paragraph's first, by the logits that `scores` gives."""
    losses = []
    for ids in paragraphs:
        rows = scores(ids[:-1]).astype(np.float64)
        losses.extend(np.logaddexp.reduce(rows, axis=1) - rows[range(len(rows)), ids[1:]])
    return float(np.exp(np.mean(losses)))
