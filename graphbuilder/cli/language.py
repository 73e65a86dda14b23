"""What `generate` and `chat` share: their flags, and loading a model."""

from __future__ import annotations

import argparse
import io
import sys
from typing import get_args

import graphbuilder as gb
from graphbuilder.models import LanguageModel
from graphbuilder.models.generation.request import Options
from graphbuilder.models.loading.quantization import Quantization


def configure(parser: argparse.ArgumentParser, max_new_tokens: int) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a folder, a .gguf or .onnx file, or a name on the hub")
    add("--revision", metavar="R", help="a branch, tag or commit on the Hugging Face hub")
    add("--backend", metavar="B", help="default: $GRAPHBUILDER_BACKEND, else xla")
    add("--quantize", choices=get_args(Quantization), help="round the weights: faster, but lossy")
    add(
        "--max-new-tokens",
        type=int,
        default=max_new_tokens,
        metavar="N",
        help="stop after N tokens (default: %(default)s)",
    )
    add("--stop", action="append", metavar="TEXT", help="stop at this text; may be repeated")
    add("--repetition-penalty", type=float, metavar="R", help="above 1, repeat tokens less")
    add = parser.add_argument_group("sampling", "Without these, generation is greedy.").add_argument
    add("--temperature", type=float, metavar="T", help="sample, dividing the logits by T")
    add("--top-k", type=int, metavar="K", help="sample from the K likeliest tokens")
    add("--top-p", type=float, metavar="P", help="sample from the likeliest tokens that sum to P")
    add("--min-p", type=float, metavar="P", help="leave out tokens under P times the likeliest")
    add("--seed", type=int, metavar="S", help="make sampling repeatable")


def load(arguments: argparse.Namespace) -> LanguageModel:
    backend = gb.get_backend(arguments.backend)
    print(f"Loading {arguments.model} on {backend.name}...", file=sys.stderr)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a model can write what a console cannot show
    return LanguageModel.from_pretrained(
        arguments.model, backend, quantize=arguments.quantize, revision=arguments.revision
    )


def options(arguments: argparse.Namespace) -> Options:
    return Options(
        temperature=arguments.temperature,
        top_k=arguments.top_k,
        top_p=arguments.top_p,
        min_p=arguments.min_p,
        seed=arguments.seed,
        repetition_penalty=arguments.repetition_penalty,
        stop=arguments.stop,
    )
