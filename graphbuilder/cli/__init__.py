"""The `graphbuilder` command. Each subcommand is a module with `configure` and `run`."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

import graphbuilder as gb
from graphbuilder.cli.terminal import standard_streams

__all__ = ["main"]

#: Only the module of the command that is asked for is imported.
_COMMANDS = {
    "run": "Run a saved computation, StableHLO text or an ONNX model on an .npz file's arrays.",
    "inspect": "Show a model's inputs, outputs and ops, and whether it can run here; or draw it.",
    "generate": "Stream a language model's answer to a prompt.",
    "chat": "Hold a conversation with a language model.",
    "backends": "List the installed backends and their devices.",
    "conformance": "Check a backend with the conformance kit, or against simple on random graphs.",
}


def _parser(argv: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="graphbuilder", description="Run tensor graphs and models on XLA or numpy."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {gb.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    chosen = next((word for word in argv if word in _COMMANDS), None)
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name == chosen:
            module = import_module(f"{__name__}.{name}")
            module.configure(command)
            command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command line and returns its exit status."""
    argv = sys.argv[1:] if argv is None else list(argv)
    try:
        with standard_streams():
            arguments = _parser(argv).parse_args(argv)
            arguments.run(arguments)
    except KeyboardInterrupt:
        print(file=sys.stderr)
        return 130
    except BrokenPipeError:  # the reader has left, as `head` does
        return 141
    except (gb.GraphBuilderError, OSError, MemoryError) as error:
        print(f"graphbuilder: error: {str(error) or type(error).__name__}", file=sys.stderr)
        return 1
    return 0
