"""Quantised GGUF files, against llama.cpp on the same file: speed, memory and perplexity."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import llama
from groups.llama_cpp import against_llama_cpp, load, logits
from groups.memory import cache_bytes, generation_peak, idle_peak
from harness import check_close, in_fresh_process
from report import megabytes
from results import Bound, Result
from settings import SMOLLM2, SMOLLM2_360M, Settings
from workloads import perplexity, prose

#: For each kind of file, our `quantize` that is nearest to it.
KINDS = {"q8_0": "int8", "q4_0": "int4", "q4_k_m": None}
#: How far llama.cpp's rounding of activations may move the logits.
TOLERANCE = 0.1


def perplexities(name: str, path: Path, quantize: str | None) -> str:
    model = load(str(path), None)
    paragraphs = [model.encode(paragraph, chat=False) for paragraph in prose()]
    ours, theirs = (perplexity(x, paragraphs) for x in (model.logits, llama.every_position(path)))
    text = f"perplexity is {ours:.2f}, and {theirs:.2f} in llama.cpp."
    if quantize:
        own = perplexity(load(name, quantize).logits, paragraphs)
        text += f' From safetensors with `quantize="{quantize}"`, it is {own:.2f}.'
    return text


def compare(settings: Settings, kind: str, idle: int) -> Iterator[Result]:
    path = settings.gguf(kind)
    label = f"{Path(settings.model).name.removesuffix('-Instruct')}, {kind.upper()} file"
    check_close("xla and llama.cpp", *in_fresh_process(logits, str(path), None, path), TOLERANCE)
    read, decode = against_llama_cpp(settings, kind, str(path), None, label, (0.8, 1.0))
    yield read
    yield replace(decode, note=in_fresh_process(perplexities, settings.model, path, KINDS[kind]))

    size, cache = path.stat().st_size, cache_bytes(settings)
    used, limit = in_fresh_process(generation_peak, str(path)), 1.1 * size + 1e8 + cache + idle
    detail = f"1.1 x {megabytes(size)} + 100 MB + {megabytes(cache)} cache + {megabytes(idle)} idle"
    yield Bound(f"Peak while generating, {label}", used / 1e6, limit / 1e6, "MB", detail)


def run(settings: Settings) -> Iterator[Result]:
    idle = in_fresh_process(idle_peak)
    for model in [settings.model, *([SMOLLM2_360M] if settings.model == SMOLLM2 else [])]:
        for kind in KINDS:
            yield from compare(replace(settings, model=model), kind, idle)
