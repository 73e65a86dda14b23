"""whisper-tiny and flan-t5-small, exported with a cache, on a second input of another length."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness import Task, check_agreement, difference, in_fresh_process, measure
from peers import onnxruntime_session
from results import Bound, Comparison, Result
from settings import Settings, hub_export
from workloads import prompt_ids

WHISPER = "Xenova/whisper-tiny"
#: Start, English, transcribe, no timestamps.
WHISPER_PROMPT = [50258, 50259, 50359, 50363]
#: The length of the first input and of its answer, and of the second.
FIRST, SECOND = 36, 41


def outputs(session: Any, feeds: dict[str, Any]) -> dict[str, Any]:
    """By the names that they have as inputs. They stay in the engine's own memory."""
    names = [arg.name for arg in session.get_outputs() if "attentions" not in arg.name]
    if hasattr(session, "run_buffers"):
        values = session.run_buffers(names, feeds)
    else:
        from onnxruntime import OrtValue

        wrap = OrtValue.ortvalue_from_numpy
        feeds = {name: wrap(x) if isinstance(x, np.ndarray) else x for name, x in feeds.items()}
        values = session.run_with_ort_values(names, feeds)
    renamed = [name.replace("present.", "past_key_values.") for name in names]
    return dict(zip(renamed, values, strict=True))


def greedy(decoder: Any, ids: list[int], feeds: dict[str, Any], steps: int) -> NDArray[np.float32]:
    """The logits of each step."""
    pasts = [arg for arg in decoder.get_inputs() if arg.name.startswith("past_key_values.")]
    empty = {x.name: np.zeros((1, x.shape[1], 0, x.shape[3]), np.float32) for x in pasts}
    feeds, rows = empty | feeds, []
    for step in range(steps):
        if "use_cache_branch" in feeds:
            feeds["use_cache_branch"] = np.array([step > 0])
        results = outputs(decoder, feeds | {"input_ids": np.array([ids])})
        logits = results.pop("logits")
        rows.append((logits.numpy() if hasattr(logits, "numpy") else logits.to_numpy())[0, -1])
        ids = [int(rows[-1].argmax())]
        # Only a first step gives the keys and values of the encoder's states.
        feeds |= {name: x for name, x in results.items() if ".decoder." in name or not step}
    return np.stack(rows)


def transcribe(encoder: Any, decoder: Any, length: int) -> NDArray[np.float32]:
    """Speed does not depend on the sound, which always fills 30 seconds."""
    features = np.random.default_rng(length).uniform(-1, 1, (1, 80, 3000)).astype(np.float32)
    states = outputs(encoder, {"input_features": features})["last_hidden_state"]
    feeds = {"encoder_hidden_states": states, "use_cache_branch": None}
    return greedy(decoder, WHISPER_PROMPT, feeds, length)


def answer(encoder: Any, decoder: Any, length: int) -> NDArray[np.float32]:
    mask = {"attention_mask": np.ones((1, length), np.int64)}
    cache = outputs(encoder, {"input_ids": np.array([prompt_ids(length)]), **mask})
    return greedy(decoder, [0], cache | mask, length)


class Model(NamedTuple):
    name: str
    #: The encoder and the decoder.
    paths: Sequence[Path]
    work: Callable[[Any, Any, int], NDArray[np.float32]]


def warm_sessions(model: Model) -> list[Any]:
    from graphbuilder.onnx import InferenceSession

    encoder, decoder = (InferenceSession(path, "xla") for path in model.paths)
    model.work(encoder, decoder, FIRST)
    return [encoder, decoder]


def with_xla(model: Model) -> Task:
    return partial(model.work, *warm_sessions(model), SECOND)


def with_onnxruntime(model: Model) -> Task:
    return partial(model.work, *map(onnxruntime_session, model.paths), SECOND)


def compilations(model: Model) -> tuple[int, int]:
    """Those of the first input, and of the second."""
    encoder, decoder = warm_sessions(model)
    first = encoder.compilations + decoder.compilations
    model.work(encoder, decoder, SECOND)
    return first, encoder.compilations + decoder.compilations - first


def run(settings: Settings) -> Iterator[Result]:
    whisper = [hub_export(WHISPER, name) for name in ("encoder_model", "decoder_model_merged")]
    t5 = settings.flan_t5_export()
    for model in [
        Model("whisper-tiny", whisper, transcribe),
        Model("flan-t5-small", [t5.with_name("encoder.onnx"), t5], answer),
    ]:
        engines = {
            "ONNX Runtime": partial(with_onnxruntime, model),
            "xla": partial(with_xla, model),
        }
        peer, ours = measure(engines, settings.runs)
        check_agreement(peer, ours, tolerance=1e-4)
        gap = difference(ours.result, peer.result)
        yield Comparison(f"{model.name}, {SECOND} tokens", ours, peer, 0.8, SECOND, gap=gap)
        first, second = in_fresh_process(compilations, model)
        detail = f"{SECOND} tokens, after {first} compilations for {FIRST}"
        yield Bound(f"Compilations for a second input to {model.name}", second, 0, "", detail)
