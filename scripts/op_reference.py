"""Writes docs/ops.md from the signatures and docstrings of the public ops."""

import inspect
import re
from pathlib import Path

import graphbuilder as gb

PAGE = Path(__file__).parent.parent / "docs" / "ops.md"

#: Each section lists the ops that these files define, in their order there.
SECTIONS = {
    "Creation": "ops/routines/creation",
    "Arithmetic": "ops/arithmetic",
    "Math functions": "ops/transcendental ops/routines/mathematics",
    "Comparison and logic": "ops/logic",
    "Dtypes and complex numbers": "ops/convert ops/routines/promotion",
    "Bits": "ops/bits",
    "Layout": "ops/layout ops/arranging ops/routines/joining",
    "Slicing, gather and scatter": "ops/slicing ops/routines/padding ops/gather ops/scatter",
    "Reductions": "ops/reduction ops/cumulative ops/folding",
    "Statistics": "ops/routines/quantiles ops/routines/statistics ops/routines/nans",
    "Sorting and searching": "ops/sorting ops/routines/searching",
    "Products": "ops/dot ops/einsum ops/routines/products ops/convolution",
    "Linear algebra": "ops/triangular linalg/square linalg/decompositions linalg/least_squares "
    "linalg/norms",
    "Signals": "ops/routines/signals",
    "Fourier transforms": "ops/fourier ops/routines/spectra",
    "Control flow": "ops/control ops/loops",
    "Gradients": "ops/custom",
    "Sharding": "ops/placement",
    "Random numbers": "ops/prng ops/routines/sampling",
    "Neural networks": "nn/activation nn/normalization nn/dot_attention nn/quantized nn/spatial",
}

INTRODUCTION = """\
# Ops

An op that numpy has takes numpy's name, arguments and broadcasting; the others take StableHLO's.
An array, list or scalar beside a node becomes a constant. [Semantics](semantics.md) has the results
at the edges, and [From numpy and JAX](numpy.md) what differs.
`scripts/op_reference.py` writes this page from the code.

| On a node | Meaning |
|---|---|
| `+ - * / // % ** @`, `& \\| ^ ~ << >>`, comparisons, `abs` | the op of that name in numpy |
| `x[index]` | numpy's indexing, with integer nodes as arrays and constant bool masks |
| `x.at[index].set(v)`, `.add`, `.multiply`, `.min`, `.max` | a new node, with those updated |
| `.T`, `.mT`, `.real`, `.imag`, `.astype`, `.reshape`, `.sum` and so on | as on an array |

Reducers, comparators and scatter's combiner are functions of scalar nodes. They may use elementwise
ops and scalar constants. The functions of `cond`, `switch`, `while_loop` and `scan` may use any op
and any outer node. A Python scalar in a loop's state takes the dtype that one step gives it.
"""


def public_ops() -> dict[object, list[str]]:
    """The names of each function, with its own first."""
    found = {}
    for prefix in "", "nn.", "fft.", "random.", "linalg.":
        module = getattr(gb, prefix[:-1], gb)
        for name in module.__all__:
            value = getattr(module, name)
            if inspect.isfunction(value) and re.search(r"\.(ops|nn|linalg)\.", value.__module__):
                found.setdefault(value, []).append(prefix + name)
    return {f: sorted(names, key=lambda x: x != f.__name__) for f, names in found.items()}


def signature(name: str, function: object) -> str:
    parameters = inspect.signature(function).parameters.values()
    plain = inspect.Signature([p.replace(annotation=p.empty) for p in parameters])
    return name + re.sub(r"dtype\('(\w+)'\)", r"\1", str(plain))


def render() -> str:
    ops, parts = public_ops(), [INTRODUCTION]
    for title, files in SECTIONS.items():
        rows = [f"## {title}", "", "| Op | Result |", "|---|---|"]
        for file in files.split():
            module = "graphbuilder." + file.replace("/", ".")
            own = [function for function in ops if function.__module__ == module]
            for function in sorted(own, key=lambda f: inspect.unwrap(f).__code__.co_firstlineno):
                name, *others = ops.pop(function)
                text = " ".join(function.__doc__.split()).replace("|", "\\|")
                text += f" Also `{'`, `'.join(others)}`." if others else ""
                rows.append(f"| `{signature(name, function)}` | {text} |")
        parts.append("\n".join(rows) + "\n")
    if ops:
        raise SystemExit(f"no section lists {sorted(ops.values())}")
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(render())
