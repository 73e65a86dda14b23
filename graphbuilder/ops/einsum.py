"""Einstein summation, as a sequence of `dot_general` in a good order."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from graphbuilder.core import dtypes
from graphbuilder.core.dim import Dim, same
from graphbuilder.core.errors import ArgumentError, ShapeError
from graphbuilder.core.node import Node, Operand
from graphbuilder.core.requirements import agree
from graphbuilder.core.shape import broadcast_dims, shape_of
from graphbuilder.ops.define import as_nodes, op
from graphbuilder.ops.dot import dot_general
from graphbuilder.ops.layout import squeeze, stretch, zeros_like
from graphbuilder.ops.logic import where

#: A value, and a letter for each of its axes.
Term = tuple[Node, str]

_LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
_TERM = r"[a-zA-Z]*(?:\.\.\.)?[a-zA-Z]*"
#: Up to this many operands, every order of contraction is tried.
_EXHAUSTIVE = 5
#: The size that a named axis counts as, in choosing that order.
_TYPICAL = 32


@op
def einsum(
    subscripts: str, *operands: Operand, optimize: object = True, precision: str = "highest"
) -> Node:
    """numpy's `einsum`, which always contracts in the order that needs the least arithmetic."""
    nodes = as_nodes(*operands)
    dtype = nodes[0].dtype
    dtypes.check_dtype(dtype, dtypes.NUMBER)
    inputs, output = _parse(subscripts, nodes)
    sizes = _sizes(inputs, nodes)
    wide = [x.astype(dtypes.accumulator(dtype)) for x in nodes]
    terms = [_plain(term, sizes) for term in zip(wide, inputs, strict=True)]
    for pair in _order(terms, output):
        chosen = [terms.pop(position) for position in sorted(pair, reverse=True)]
        needed = output + "".join(letters for _, letters in terms)
        terms.append(_contract(chosen[1], chosen[0], needed, precision))
    x, letters = _summed(terms[0], output)
    return x.transpose([letters.index(letter) for letter in output]).astype(dtype)


def _parse(subscripts: str, nodes: Sequence[Node]) -> tuple[list[str], str]:
    """The letters of each input and of the output, with unused letters in place of `...`."""
    text = subscripts.replace(" ", "") if isinstance(subscripts, str) else "?"
    if not re.fullmatch(rf"{_TERM}(,{_TERM})*(->{_TERM})?", text):
        raise ArgumentError(f"{subscripts!r} is not of the form 'ij,jk->ik'")
    left, arrow, output = text.partition("->")
    inputs = left.split(",")
    if len(inputs) != len(nodes):
        raise ArgumentError(f"{text!r} names {len(inputs)} operands, but got {len(nodes)}")
    spare = "".join(letter for letter in _LETTERS if letter not in text)
    widest = 0
    for position, (letters, x) in enumerate(zip(inputs, nodes, strict=True)):
        hidden = x.ndim - len(letters.replace("...", ""))
        if hidden < 0 or hidden > (len(spare) if "..." in letters else 0):
            raise ShapeError(f"{letters!r} does not name the axes of {x.shape}")
        inputs[position], widest = letters.replace("...", spare[:hidden][::-1]), max(widest, hidden)
    if not arrow:
        output = "..." + "".join(sorted(c for c in left if c.isalpha() and left.count(c) == 1))
    if widest and "..." not in output:
        raise ShapeError(f"the output of {text!r} needs ... too")
    output = output.replace("...", spare[:widest][::-1])
    if len(set(output)) != len(output) or not set(output) <= set("".join(inputs)):
        raise ArgumentError(
            f"the output of {text!r} repeats a letter, or has one that no input has"
        )
    return inputs, output


def _sizes(inputs: Sequence[str], nodes: Sequence[Node]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for letters, x in zip(inputs, nodes, strict=True):
        own = _own_sizes(x, letters)
        for letter, size in zip(letters, x.shape, strict=True):
            known = sizes.get(letter, 1)
            broadcasts = same(known, 1) or same(size, 1) or agree(known, size)
            if not (broadcasts and agree(size, own[letter])):
                raise ShapeError(f"the axes named {letter!r} have sizes {known} and {size}")
            (sizes[letter],) = broadcast_dims((known,), (own[letter],))
    return sizes


def _own_sizes(x: Node, letters: str) -> dict[str, int]:
    """The size of each letter in one operand: that of its first axis, but an int before a Dim."""
    sizes: dict[str, int] = {}
    for letter, size in zip(letters, x.shape, strict=True):
        if letter not in sizes or (type(sizes[letter]) is Dim and type(size) is int):
            sizes[letter] = size
    return sizes


def _plain(term: Term, sizes: dict[str, int]) -> Term:
    """Drops the axes that broadcast, and takes the diagonal where a letter repeats."""
    x, letters = term
    own = _own_sizes(x, letters)
    stretched = [i for i, c in enumerate(letters) if same(own[c], 1) and not same(sizes[c], 1)]
    letters = "".join(c for i, c in enumerate(letters) if i not in stretched)
    x = stretch(squeeze(x, stretched), tuple(sizes[letter] for letter in letters))
    for axis in reversed(range(len(letters))):
        if (first := letters.index(letters[axis])) != axis:
            grid = shape_of(dtypes.int64, x.shape.dims)
            on_diagonal = x.builder.iota(grid, first) == x.builder.iota(grid, axis)
            x = where(on_diagonal, x, zeros_like(x)).sum(axis)
            letters = letters[:axis] + letters[axis + 1 :]
    return x, letters


def _order(terms: Sequence[Term], output: str) -> list[tuple[int, int]]:
    """Pairs of positions in a list from which both are taken, and to which their product goes."""
    if len(terms) < 3:
        return [(0, 1)] * (len(terms) - 1)
    dims = [[_TYPICAL if type(n) is Dim else max(n, 1) for n in x.shape] for x, _ in terms]
    dummies = [np.broadcast_to(False, sizes) for sizes in dims]
    search = ("optimal" if len(terms) <= _EXHAUSTIVE else "greedy", 2**62)
    text = f"{','.join(letters for _, letters in terms)}->{output}"
    pairs: list[tuple[int, int]] = []
    for step in np.einsum_path(text, *dummies, optimize=search)[0][1:]:
        # A step of more than two means that the order among all that remain is of no matter.
        pairs += [(step[0], step[1])] if len(step) == 2 else [(0, 1)] * (len(step) - 1)
    return pairs


def _summed(term: Term, needed: str) -> Term:
    x, letters = term
    axes = [axis for axis, letter in enumerate(letters) if letter not in needed]
    return x.sum(axes) if axes else x, "".join(letter for letter in letters if letter in needed)


def _contract(left: Term, right: Term, needed: str, precision: str) -> Term:
    (x, a), (y, b) = _summed(left, needed + right[1]), _summed(right, needed + left[1])
    batch = [letter for letter in a if letter in b and letter in needed]
    summed = [letter for letter in a if letter in b and letter not in needed]
    numbers = [[[term.index(c) for c in group] for term in (a, b)] for group in (summed, batch)]
    free = [letter for letter in a + b if (letter in a) != (letter in b)]
    return dot_general(x, y, numbers, precision=precision), "".join(batch + free)
