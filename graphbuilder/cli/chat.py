"""`graphbuilder chat`."""

from __future__ import annotations

import argparse
import signal
import sys
from contextlib import suppress

import graphbuilder as gb
from graphbuilder.cli import language
from graphbuilder.models.generation.stream import TextStream

_MAX_NEW_TOKENS = 2048


def configure(parser: argparse.ArgumentParser) -> None:
    language.configure(parser, _MAX_NEW_TOKENS)
    parser.add_argument("--system", metavar="TEXT", help="the system's message")


def run(arguments: argparse.Namespace) -> None:
    chat = language.load(arguments).chat(arguments.system, **language.options(arguments))
    if is_terminal := sys.stdin.isatty():
        with suppress(ImportError):  # Windows has none, and its console edits lines by itself
            import readline  # noqa: F401
        print("Ctrl-C stops an answer, and Ctrl-D leaves.", file=sys.stderr)
    while True:
        try:
            if (text := input("> " if is_terminal else "")).strip():
                _show(chat.stream(text, arguments.max_new_tokens))
        except EOFError:
            print(end="\n" if is_terminal else "")
            return
        except KeyboardInterrupt:
            print()
        except gb.GraphBuilderError as error:
            if not is_terminal:
                raise
            print(f"graphbuilder: error: {error}", file=sys.stderr)


def _show(stream: TextStream) -> None:
    """Once tokens come, a first Ctrl-C waits for the step to end, which keeps the cache."""
    stopping = False

    def stop(*_: object) -> None:
        nonlocal stopping
        if stopping or not stream.ids:
            raise KeyboardInterrupt
        stopping = True

    usual = signal.signal(signal.SIGINT, stop)
    try:
        for piece in stream:
            print(piece, end="", flush=True)
            if stopping:
                break
    finally:
        signal.signal(signal.SIGINT, usual)
    print(flush=True)
