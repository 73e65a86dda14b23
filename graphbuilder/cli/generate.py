"""`graphbuilder generate`."""

from __future__ import annotations

import argparse
import sys
from itertools import pairwise
from statistics import median
from time import perf_counter

from graphbuilder.cli import language
from graphbuilder.models.generation.request import MAX_NEW_TOKENS


def configure(parser: argparse.ArgumentParser) -> None:
    language.configure(parser, MAX_NEW_TOKENS)
    add = parser.add_argument
    add("prompt", metavar="PROMPT", help="a question, or text to continue")
    add("--no-chat", action="store_true", help="continue the text, without the chat template")


def run(arguments: argparse.Namespace) -> None:
    stream = language.load(arguments).stream(
        arguments.prompt,
        arguments.max_new_tokens,
        chat=False if arguments.no_chat else None,
        **language.options(arguments),
    )
    start = perf_counter()
    marks = []
    for piece in stream:
        print(piece, end="", flush=True)
        marks.append((len(stream.ids), perf_counter() - start))
    print(flush=True)

    total = len(stream.ids)
    report = f"{total} token{'s' * (total != 1)} in {perf_counter() - start:.2f} s"
    if len(marks) > 1:
        # The median leaves out the few steps that compile.
        rate = median((n - m) / (t - s) for (m, s), (n, t) in pairwise(marks))
        report += f": the first after {marks[0][1]:.2f} s, then a median of {rate:.1f} tokens/s"
    if total == arguments.max_new_tokens:
        report += " (reached --max-new-tokens)"
    print(report, file=sys.stderr)
