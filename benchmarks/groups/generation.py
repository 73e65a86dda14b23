"""Greedy generation from one prompt, against transformers and ONNX Runtime in float32."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from harness import Task, check_agreement, in_fresh_process, measure
from peers import generate_with_onnxruntime, generate_with_transformers
from results import Comparison
from settings import Settings
from workloads import perplexity, prompt_ids, prose

PROMPT = prompt_ids(32)
NEW_TOKENS = 64


def generate_with_graphbuilder(name: str, backend: str, **options: str) -> Task:
    from graphbuilder.models import LanguageModel

    model = LanguageModel.from_pretrained(name, backend, **options)
    return partial(model.generate_ids, PROMPT, NEW_TOKENS, stop_ids=())


def prose_perplexity(name: str, quantize: str | None) -> float:
    from graphbuilder.models import LanguageModel

    model = LanguageModel.from_pretrained(name, "xla", quantize=quantize)
    paragraphs = [model.encode(each, chat=False)[: model.context_length] for each in prose()]
    return perplexity(model.logits, paragraphs)


def run(settings: Settings) -> Iterator[Comparison]:
    name, export = settings.model, settings.decoder_export()
    engines = {
        "transformers": partial(generate_with_transformers, name, [PROMPT], NEW_TOKENS),
        "xla": partial(generate_with_graphbuilder, name, "xla"),
        "ONNX Runtime": partial(generate_with_onnxruntime, export, PROMPT, NEW_TOKENS),
        "int8": partial(generate_with_graphbuilder, name, "xla", quantize="int8"),
        "simple": partial(generate_with_graphbuilder, name, "simple"),
    }
    transformers, xla, onnxruntime, int8, simple = measure(engines, settings.runs)
    check_agreement(transformers, xla, onnxruntime, simple)
    exact, lossy = (
        in_fresh_process(prose_perplexity, name, quantize) for quantize in (None, "int8")
    )
    loss = f"perplexity goes from {exact:.2f} to {lossy:.2f} ({lossy / exact - 1:+.1%})."

    work, row = f"Generate {len(PROMPT)} + {NEW_TOKENS}", partial(Comparison, tokens=NEW_TOKENS)
    yield row(f"{work}, xla", xla, transformers, 3.0)
    yield row(f"{work}, xla", xla, onnxruntime, 1.8)
    yield row(f"{work}, xla, int8", int8, transformers, 4.5, note=loss)
    yield row(f"{work}, simple", simple, transformers, 1.4)
