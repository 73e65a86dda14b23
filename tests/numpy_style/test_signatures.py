"""Where we use numpy's name, we take its arguments, apart from those that the manual lists."""

import inspect
import re
from pathlib import Path

import numpy as np
import pytest

import graphbuilder as gb

MANUAL = (Path(__file__).parents[2] / "docs" / "numpy.md").read_text()
ARRAYS = {"a", "A", "ar", "args", "arr", "array", "ary", "int_type", "m", "object", "tup", "v"}
ARRAYS |= {"val", "z"}
PAIRS = {
    prefix + name: (getattr(ours, name), getattr(theirs, name))
    for prefix, ours, theirs in [
        ("", gb, np),
        ("linalg.", gb.linalg, np.linalg),
        ("fft.", gb.fft, np.fft),
    ]
    for name in ours.__all__
    if inspect.isfunction(getattr(ours, name)) and hasattr(theirs, name) and name != "load"
}


def listed(heading, function):
    """The parameters that the table with this heading has for a function."""
    rows = re.search(rf"\| {heading} \|.*?\n\n", MANUAL, re.DOTALL)[0].splitlines()[2:-1]
    is_ufunc = isinstance(PAIRS[function][1], np.ufunc)
    cells = [row.split(" | ")[:2] for row in rows]
    return {
        name
        for names, where in cells
        if where == "any" or (where == "ufuncs" and is_ufunc) or f"`{function}`" in where
        for name in re.findall(r"`(\w+)`", names)
    }


def numpy_parameters(function):
    """Before version 2.4, numpy does not describe the functions that it has in C."""
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:
        count = getattr(function, "nin", 1)
        return [inspect.Parameter(f"x{i}", inspect.Parameter.POSITIONAL_ONLY) for i in range(count)]


@pytest.mark.parametrize("name", PAIRS)
def test_signature(name):
    ours, theirs = inspect.signature(PAIRS[name][0]).parameters, numpy_parameters(PAIRS[name][1])
    positional = [p.name for p in ours.values() if p.kind is not p.KEYWORD_ONLY]
    if name == "pad":  # see test_calls
        positional[2] = "mode"
    if name == "clip":  # each bound has two names
        positional[1:] = "a_min", "a_max"
    is_in_step = True
    for place, p in enumerate(theirs):
        if p.kind is p.VAR_KEYWORD:
            continue
        if p.name not in ours and (
            p.kind is p.POSITIONAL_ONLY or (place == 0 and p.name in ARRAYS)
        ):
            assert place < len(positional), p.name
        elif p.name not in ours:
            assert p.name in listed("Missing", name)
            is_in_step = False
        else:
            if is_in_step and p.kind is p.POSITIONAL_OR_KEYWORD:
                assert positional[place : place + 1] == [p.name]
            if p.default not in (np._NoValue, p.empty) and p.default != ours[p.name].default:
                assert p.name in listed("Other default", name)
