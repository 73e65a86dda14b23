"""The namespace, against the standard's reference library and with those that are written to it."""

import inspect
import itertools
import os
import subprocess
import sys

import array_api_strict as strict
import numpy as np
import pytest
from einops import array_api as einops

import graphbuilder as gb
from helpers import assert_close, node, normal, run

XP = node().__array_namespace__()
STANDARD = {
    prefix + name: (getattr(theirs, name), ours, own)
    for prefix, theirs, ours, own in [
        ("", strict, XP, gb),
        ("linalg.", strict.linalg, XP.linalg, gb.linalg),
        ("fft.", strict.fft, XP.fft, gb.fft),
    ]
    for name in theirs.__all__
    if inspect.isfunction(getattr(theirs, name)) and "strict" not in name and name[0] != "_"
    if name not in ("eig", "eigvals")
}


@pytest.mark.parametrize("name", STANDARD)
def test_each_function_takes_the_standard_s_arguments(name):
    theirs, namespace, module = STANDARD[name]
    last = name.split(".")[-1]
    assert last in module.__all__
    parameters = inspect.signature(theirs).parameters.values()
    named = {p.name: 0 for p in parameters if p.kind in (p.KEYWORD_ONLY, p.POSITIONAL_OR_KEYWORD)}
    leading = [0 for p in parameters if p.kind is p.POSITIONAL_ONLY]
    function = getattr(namespace, last)
    if named.keys() & {"device", "copy"}:
        assert {"device", "copy"} <= inspect.signature(
            function, follow_wrapped=False
        ).parameters.keys()
    named = {key: 0 for key in named if key not in ("device", "copy")}
    inspect.signature(function).bind(*leading, **named)


def test_dtypes_are_promoted_as_the_standard_says():
    names, b, checked = strict.__array_namespace_info__().dtypes(), gb.Builder(), 0
    calls = [
        *(
            lambda m, x, y, f=f: getattr(m, f)(x, y)
            for f in ("add", "divide", "less", "maximum", "pow", "matmul")
        ),
        *(lambda m, x, y, f=f: getattr(m, f)(x) for f in ("sum", "cumulative_prod", "mean", "abs")),
        lambda m, x, y: m.concat([x, y]),
        lambda m, x, y: m.where(x == x, x, y),
        lambda m, x, y: m.multiply(x, 2),
        lambda m, x, y: m.multiply(1j, x),
        lambda m, x, y: m.clip(x, 0, 1000 if m is XP else 1),
    ]
    for pair, call in itertools.product(itertools.product(names, repeat=2), calls):
        try:
            expected = call(strict, *[strict.ones(2, dtype=names[name]) for name in pair]).dtype
        except TypeError:
            continue
        actual = call(XP, *[node(2, dtype=name, builder=b) for name in pair]).dtype
        assert names[actual.name] == expected, pair
        checked += 1
    assert checked > 1000


def test_what_it_says_of_itself():
    info = XP.__array_namespace_info__()
    assert (
        info.dtypes(kind="integral").keys()
        == strict.__array_namespace_info__().dtypes(kind="integral").keys()
    )
    assert info.default_dtypes()["real floating"] == XP.ones(1, device=node().device).dtype
    assert not info.capabilities()["data-dependent shapes"]
    assert XP.can_cast(XP.int8, XP.int16) and not XP.can_cast(XP.int8, XP.uint64)
    assert XP.finfo(XP.complex64).bits == 32 and XP.iinfo(node(dtype="int8")).max == 127
    assert XP.broadcast_shapes((2, 1), (0,)) == (2, 0)
    with pytest.raises(ValueError, match="api_version"):
        node().__array_namespace__(api_version="1999.12")


@pytest.mark.parametrize(
    "call",
    [
        lambda x: einops.rearrange(x, "a (b c) -> c a b", c=2),
        lambda x: einops.reduce(x, "a (b 2) -> b", "mean"),
        lambda x: einops.repeat(x, "a b -> (a 2) b 3"),
        lambda x: einops.unpack(*einops.pack([x, x[:, 0]], "a *"), "a *")[1],
    ],
)
def test_einops(call):
    assert_close(run(gb.get_backend("simple"), call, normal(3, 4)), call(normal(3, 4)))


def test_assignment_changes_one_node_once_the_namespace_is_in_use():
    def program(x):
        with pytest.raises(gb.GraphError, match="immutable"):
            x[0] = 1
        xp = x.__array_namespace__()
        copy, made, doubled = xp.asarray(x, copy=True), xp.zeros(2), x * 2
        copy[0], made[1], doubled[x > 1] = 9, x[1], 7
        with pytest.raises(gb.GraphError, match="immutable"):
            gb.zeros(2)[0] = 1
        return x, copy, made, doubled

    results = run(gb.get_backend("simple"), program, np.float32([1, 2]))
    assert [y.tolist() for y in results] == [[1, 2], [9, 2], [0, 2], [2, 7]]


SCIPY = """
import numpy as np, graphbuilder as gb
from scipy import fft, integrate, special, stats

x = np.random.default_rng(0).uniform(1, 2, (3, 8))
for f in [
    lambda x: special.softmax(x, axis=1),
    lambda x: special.log_softmax(x, axis=1),
    lambda x: special.logsumexp(x, axis=0),
    lambda x: special.ndtr(x) + special.expit(x) + special.gammaln(x),
    lambda x: special.logit(x / 2) + special.entr(x),
    lambda x: fft.irfft(fft.rfft(x) * 2),
    lambda x: integrate.trapezoid(x),
    lambda x: integrate.cumulative_trapezoid(x),
    lambda x: stats.zscore(x, axis=1),
    lambda x: stats.gmean(x, axis=1),
    lambda x: stats.skew(x, axis=1),
    lambda x: stats.variation(x, axis=1),
]:
    np.testing.assert_allclose(gb.jit(f, "simple")(x), f(x), 1e-9)
"""


def test_scipy():
    subprocess.run(
        [sys.executable, "-c", SCIPY], env=os.environ | {"SCIPY_ARRAY_API": "1"}, check=True
    )
