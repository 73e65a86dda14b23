"""`graphbuilder run`."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import Any, TextIO

import graphbuilder as gb
from graphbuilder.cli import programs
from graphbuilder.cli.arrays import read_arrays, write_arrays
from graphbuilder.cli.terminal import is_stdout, printable


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", type=Path, help=programs.HELP)
    add("--inputs", metavar="IN.npz", type=Path, help="an array for each input, by name")
    add("--output", metavar="OUT.npz", type=Path, help="where to write the outputs")
    add("--backend", metavar="B", help="default: $GRAPHBUILDER_BACKEND, else xla")
    add("--profile", action="store_true", help="also print the time of each op and source line")


def run(arguments: argparse.Namespace) -> None:
    inputs = read_arrays(arguments.inputs) if arguments.inputs else {}
    if computation := programs.read_computation(arguments.model):
        outputs = _run_computation(computation, inputs, arguments.backend)
    else:
        outputs = _run_onnx(arguments.model, inputs, arguments.backend)
    report = sys.stderr if arguments.output and is_stdout(arguments.output) else sys.stdout
    if arguments.output:
        write_arrays(arguments.output, outputs)
    for name, array in outputs.items():
        print(f"{printable(name)}: {gb.Shape(array.dtype, array.shape)}", file=report)
        if not arguments.output:
            print(array)
    if arguments.profile:
        _print_profile(
            computation or _onnx_computation(arguments.model, inputs),
            inputs,
            arguments.backend,
            report,
        )


def _print_profile(
    computation: gb.Computation, inputs: dict[str, Any], backend: str | None, report: TextIO
) -> None:
    given = {"random_key": gb.random.key(0), **inputs}
    executable = gb.get_backend(backend).compile(computation)
    profile = executable.profile(*[given[name] for name, _ in computation.parameters])
    print(*map(printable, f"\n{profile}".split("\n")), sep="\n", file=report)


def _onnx_computation(path: Path, inputs: dict[str, Any]) -> gb.Computation:
    """The model at the sizes of these inputs. If their values decide a size, integers are fixed."""
    from graphbuilder.onnx import InferenceSession

    session = InferenceSession(path, "simple")
    try:
        return session.computation({name: x.shape for name, x in inputs.items()})
    except gb.GraphBuilderError:
        return session.computation(
            {name: x.shape if x.dtype.kind == "f" and x.ndim else x for name, x in inputs.items()}
        )


def _run_computation(
    computation: gb.Computation, inputs: dict[str, Any], backend: str | None
) -> dict[str, Any]:
    results = gb.get_backend(backend).compile(computation)(**inputs)
    buffers = results if isinstance(results, tuple) else (results,)
    names = programs.output_names(computation)
    return {name: buffer.to_numpy() for name, buffer in zip(names, buffers, strict=True)}


def _run_onnx(path: Path, inputs: dict[str, Any], backend: str | None) -> dict[str, Any]:
    from graphbuilder.onnx import InferenceSession

    session, outputs = InferenceSession(path, backend), {}
    for arg, value in zip(session.get_outputs(), session.run(None, inputs), strict=True):
        if isinstance(value, list):
            outputs.update({f"{arg.name}.{i}": item for i, item in enumerate(value)})
        elif value is not None:
            outputs[arg.name] = value
    return outputs
