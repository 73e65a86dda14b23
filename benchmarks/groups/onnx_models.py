"""MiniLM and ResNet-50 from arrays to arrays, against ONNX Runtime on the same files."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness import Task, check_agreement, difference, measure
from peers import onnxruntime_session
from results import Comparison
from settings import MINILM, Settings, hub_export
from workloads import normal

Feeds = dict[str, NDArray[Any]]

#: A last bit can move a value to the next code, and later layers spread that step.
_CODES = 0.1


def with_graphbuilder(backend: str, path: Path, feeds: Feeds) -> Task:
    from graphbuilder.onnx import InferenceSession

    return partial(InferenceSession(path, backend).run, None, feeds)


def with_onnxruntime(path: Path, feeds: Feeds) -> Task:
    return partial(onnxruntime_session(path).run, None, feeds)


def sentences(batch: int, length: int) -> Feeds:
    ids = np.random.default_rng(0).integers(1000, 30000, (batch, length))
    return {
        "input_ids": ids,
        "attention_mask": np.ones_like(ids),
        "token_type_ids": np.zeros_like(ids),
    }


def run(settings: Settings) -> Iterator[Comparison]:
    minilm = hub_export(MINILM)
    resnet50, (image,) = settings.resnet50_export(), normal((1, 3, 224, 224))
    batch, pixels = sentences(8, 128), {"pixel_values": image}
    cases = [
        ("MiniLM 8 x 128", minilm, batch, {"xla": 1.15, "simple": 0.45}),
        ("MiniLM 1 x 32", minilm, sentences(1, 32), {"xla": 1.15, "simple": 0.45}),
        ("MiniLM 8 x 128, quantised", hub_export(MINILM, "model_quantized"), batch, {"xla": 1.0}),
        ("ResNet-50", resnet50, pixels, {"xla": 1.0, "simple": 0.3}),
        ("ResNet-50, quantised", settings.resnet50_qdq_export(), pixels, {"xla": 1.0}),
    ]
    for work, path, feeds, targets in cases:
        engines = {"ONNX Runtime": partial(with_onnxruntime, path, feeds)}
        engines |= {name: partial(with_graphbuilder, name, path, feeds) for name in targets}
        peer, *backends = measure(engines, settings.runs)
        check_agreement(peer, *backends, tolerance=_CODES if "quantised" in work else 1e-4)
        for ours in backends:
            yield Comparison(f"{work}, {ours.name}", ours, peer, targets[ours.name])
    for work, path in ("fused", settings.fused_minilm()), ("4-bit", settings.four_bit_minilm()):
        for size in (8, 128), (1, 32):
            engines = {"ONNX Runtime": with_onnxruntime, "xla": partial(with_graphbuilder, "xla")}
            given = path, sentences(*size)
            peer, ours = measure({k: partial(x, *given) for k, x in engines.items()}, settings.runs)
            check_agreement(peer, ours, tolerance=1e-4)
            gap = difference(ours.result, peer.result)
            yield Comparison(f"MiniLM, {work}, {size[0]} x {size[1]}", ours, peer, 1.0, gap=gap)
