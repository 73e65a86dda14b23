"""Piper and Kokoro, each time on an utterance that they have not seen."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from groups.onnx_models import Feeds
from harness import (
    Sample,
    Task,
    check_agreement,
    check_close,
    difference,
    in_fresh_process,
    measure,
)
from peers import onnxruntime_session
from results import Comparison
from settings import Settings, hub_export

PIPER = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
#: So many utterances come before those that are timed.
WARMING = 4


def phonemes(number: int, lengths: tuple[int, int], ids: tuple[int, int]) -> Any:
    random = np.random.default_rng(number)
    return random.integers(*ids, (1, random.integers(*lengths)))


def for_piper(number: int) -> Feeds:
    """With no noise, so that the engines can be compared."""
    ids = phonemes(number, (70, 120), (14, 60))
    return {"input": ids, "input_lengths": np.int64([ids.size]), "scales": np.float32([0, 1, 0])}


def for_kokoro(number: int) -> Feeds:
    style = np.random.default_rng(0).normal(0, 0.1, (1, 256)).astype(np.float32)
    ids = np.pad(phonemes(number, (23, 30), (43, 68)), [(0, 0), (1, 1)])
    return {"input_ids": ids, "style": style, "speed": np.float32([1])}


def xla_session(model: Any) -> Any:
    from graphbuilder.onnx import InferenceSession

    return InferenceSession(model, "xla")


def speaking(load: Callable[[Path], Any], path: Path, feeds_of: Callable[[int], Feeds]) -> Task:
    session, utterances = load(path), map(feeds_of, itertools.count())
    for feeds in itertools.islice(utterances, WARMING):
        session.run(None, feeds)

    def task() -> Sample:
        feeds, start = next(utterances), time.perf_counter()
        (sound,) = session.run(None, feeds)
        return Sample(time.perf_counter() - start, sound)

    return task


def kokoro_on_one_spectrum(path: Path) -> tuple[Any, Any]:
    """Our sound and ONNX Runtime's, if both get its STFT, whose rounding errors become phases."""
    import onnx
    import onnxruntime

    model, feeds = onnx.load(path), for_kokoro(0)
    (node,) = [node for node in model.graph.node if node.op_type == "STFT"]
    spectrum = onnx.helper.make_tensor_value_info(node.output[0], onnx.TensorProto.FLOAT, None)
    model.graph.output.append(spectrum)
    theirs, given = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
    model.graph.node.remove(node)
    model.graph.input.append(model.graph.output.pop())
    return xla_session(model).run(None, feeds | {spectrum.name: given})[0], theirs


def run(settings: Settings) -> Iterator[Comparison]:
    from huggingface_hub import hf_hub_download

    def measured(path: Path, feeds_of: Callable[[int], Feeds]) -> Any:
        loaders = {"ONNX Runtime": onnxruntime_session, "xla": xla_session}
        engines = {name: partial(speaking, load, path, feeds_of) for name, load in loaders.items()}
        return measure(engines, settings.runs)

    peer, ours = measured(Path(hf_hub_download(*PIPER)), for_piper)
    check_agreement(peer, ours, tolerance=1e-3)
    yield Comparison(
        "Piper, ljspeech-medium", ours, peer, 0.8, gap=difference(ours.result, peer.result)
    )

    peer, ours = measured(path := hub_export(KOKORO), for_kokoro)
    check_close(
        "The lengths of Kokoro's sound", np.int64(ours.result.size), np.int64(peer.result.size), 0
    )
    sounds = in_fresh_process(kokoro_on_one_spectrum, path)
    check_close("xla and ONNX Runtime", *sounds, tolerance=1e-4)
    yield Comparison("Kokoro-82M", ours, peer, 0.8, gap=difference(*sounds))
