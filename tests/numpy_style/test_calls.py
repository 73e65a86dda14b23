"""Calls that are written for numpy, on nodes: through `gb`, and through numpy's own functions."""

import warnings

import numpy as np
import pytest

import graphbuilder as gb
from helpers import assert_close, node, normal, run

X = normal(3, 4)
CALLS = [
    "m.roll(x, (1, 1), (0, 1))",
    "m.roll(x, 1, (0, 1, 0))",
    "m.pad(x, 1, 'edge')",
    "m.pad(x, (1, 2), 'constant', constant_values=(4, 6))",
    "m.pad(x, 1, constant_values=[(1, 2)])",
    "m.pad(x, (1, 2), 'mean', stat_length=((2, 1), (3, 9)))",
    "m.pad((x * 9).astype(int), 1, 'median') + m.pad((x * 9).astype(int), 1, 'mean')",
    "m.pad(x, (3, 2), 'linear_ramp', end_values=(5, -4))",
    "m.pad((x * 9).astype(int), 3, 'linear_ramp')",
    "m.block([[x, m.eye(3, dtype=x.dtype)], [x[:2], x[:2, 1:]]])",
    "m.linalg.lstsq(m.ones_like(x) * np.float32([1, 0, 0, 0]), x[:, 0], -1)[0]",
    "m.linalg.svd(x[:, :3], compute_uv=False, hermitian=True)",
    "m.linalg.pinv(x[:, :3], hermitian=True)",
    "m.round(x, 2)",
    "m.round(x * 100, decimals=-1)",
    "m.round((x * 100).astype(int), -1)",
    "m.sum(x, dtype=np.float64)",
    "(x > 0).sum()",
    "(x > 0).mean(0)",
    "(x > 0).cumsum(1)",
    "m.sum(m.exp(x), axis=0, keepdims=True)",
    "m.std(x, 1, ddof=1, where=x > -0.5)",
    "m.var(x, correction=1)",
    "m.all(x > 0, 0, where=x > -1)",
    "m.clip(x, a_min=0, a_max=1)",
    "m.sort(x, 0, kind='stable')",
    "m.take(x, [-1, 7], 1, mode='wrap') + m.take(x, [-1, 7], 1, mode='clip')",
    "m.reshape(x, (2, 6), order='F') + x.flatten('F').reshape(2, 6)",
    "m.concatenate([x, x > 0], dtype=np.float64)",
    "m.ones_like(x, shape=(2,))",
    "m.angle(m.fft.fft(x)[:, 1], deg=True)",
    "m.einsum('ij,kj', x, x, optimize=True)",
    "m.linalg.norm(x, 1, (1, 0), True)",
    "m.fft.fftshift(m.fft.fft2(x)).real",
    "m.tensordot(x, x, axes=([0], [0])) + x.T.dot(x)",
    "m.cov(x, rowvar=False, fweights=[1, 2, 3], aweights=[1, 0.5, 2]).astype(x.dtype)",
    "m.average(x, 0, [1, 2, 3], returned=True)[1].astype(x.dtype)",
    "m.interp(x, [0, 1, 2], [5, 3, 4], left=-1, right=9).astype(x.dtype)",
    "m.interp(x, [0.5, 0.1, 0.9], [5, 3, 4], period=1).astype(x.dtype)",
    "m.histogram(x, 3)[0]",
    "m.histogram(x, 100, (0, 1))[1] == np.linspace(0, 1, 101).astype(np.float32)",
    "m.bincount((x[0] > 0).astype(int), (x[0] * 0 + 200).astype(np.uint8), 2)",
    "m.histogram(x, [-1, 0, 2], density=True)[0].astype(x.dtype)",
    "m.median((x * 9).astype(int), axis=(0, 1), keepdims=True)",
    "m.linalg.inv((x[:, :3] * 9).astype(int))",
    "m.acos(m.tanh(x)) + m.pow(2, x) + m.mod(x, 2)",
]
NUMPY_ALONE = [
    "np.add.reduce(x) + np.maximum.accumulate(x)[0]",
    "np.ma.array(X) * x",
    "np.subtract.outer(x[0], x[1])",
    "np.amax(a=x, axis=1) + np.fabs(x[:, 0])",
    "np.exp(x, dtype=np.float64)",
    "x.reshape(np.shape(x)[::-1]) * np.ndim(x) * np.iscomplexobj(x)",
    "(X + x) @ X.T + X @ x.T + (X < x).any().astype(x.dtype)",
    "(np.float64(0) < x) & (np.float32(1) >= x)",
]


@pytest.mark.parametrize(
    ("call", "module"),
    [(call, m) for call in CALLS for m in (gb, np)] + [(call, np) for call in NUMPY_ALONE],
    ids=lambda x: getattr(x, "__name__", x),
)
def test_gives_what_numpy_does(call, module):
    expected = np.asarray(eval(call, globals(), {"m": np, "x": X}))
    actual = run(
        gb.get_backend("simple"), lambda x: eval(call, globals(), {"m": module, "x": x}), X
    )
    assert actual.dtype == expected.dtype
    assert_close(actual, expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: X.copy().__iadd__(x), "in place"),
        (lambda x: np.sum(x, out=X), "in place"),
        (lambda x: np.frexp(x), "no op for frexp"),
        (lambda x: np.unwrap(x), "no data"),
        (lambda x: np.array([x, x]), r"gb\.asarray"),
        (lambda x: np.nonzero(x), "size="),
        (lambda x: gb.bincount(x[0].astype(int)), "length="),
        (lambda x: gb.quantile(x, 50), "from 0 to 1"),
        (lambda x: np.add(x, np.ones(4)), "differ in dtype"),
    ],
)
def test_what_cannot_work_says_why(call, message):
    with pytest.raises(gb.GraphBuilderError, match=message):
        call(node(3, 4))


def generated(rng):
    """A call with random arguments, on data with ties and perhaps NaN."""
    dims = tuple(rng.integers(1, 6, rng.integers(1, 4)).tolist())
    x = rng.integers(-4, 5, dims) / 2
    x[rng.random(dims) < rng.choice([0, 0.2])] = np.nan
    line, other = (rng.integers(-4, 5, rng.integers(1, 9)) / 2 for _ in range(2))
    axis, k = int(rng.integers(-len(dims), len(dims))), int(rng.integers(-5, 6))
    axes, keep = rng.choice([None, axis]), {"keepdims": bool(rng.integers(2))}
    methods = ["linear", "lower", "higher", "nearest", "midpoint", "hazen", "weibull"]
    methods += ["interpolated_inverted_cdf", "median_unbiased", "normal_unbiased"]
    methods += ["inverted_cdf", "averaged_inverted_cdf", "closest_observation"]
    paddings = ["edge", "reflect", "symmetric", "wrap", "maximum", "minimum", "mean", "median"]
    q, how = rng.integers(0, 9, 2) / 8, {"method": str(rng.choice(methods)), **keep}
    mode, edges = str(rng.choice(["full", "same", "valid"])), np.unique([*line, 3])
    return [
        *[(name, [x], (q, axes), how) for name in ("quantile", "nanquantile")],
        *[
            (name, [x], (axes,), keep)
            for name in ("median", "nanmedian", "nanstd", "nanmin", "ptp")
        ],
        *[(name, [line, other], (mode,), {}) for name in ("convolve", "correlate")],
        *[(name, [x, line], (), {}) for name in ("kron", "isin", "outer", "append")],
        *[("quantile", [line], (np.arange(9) / 8,), {"method": each}) for each in methods[-3:]],
        ("pad", [x], ((abs(k), 2), str(rng.choice([*paddings, "linear_ramp"]))), {}),
        ("diff", [x], (abs(k), axis), {}),
        ("roll", [x], (k, axes), {}),
        ("diag", [line], (k,), {}),
        ("diagonal", [np.multiply.outer(x, line)], (k, -1, 0), {}),
        ("rot90", [np.multiply.outer(x, line)], (k, (-1, 0)), {}),
        ("searchsorted", [np.sort(x.ravel()), x], (str(rng.choice(["left", "right"])),), {}),
        ("digitize", [line, edges[:: rng.choice([1, -1])]], (keep["keepdims"],), {}),
        ("interp", [x, edges, edges**2], (), {}),
        ("histogram", [other, np.append(edges, 4)], (), {}),
        ("array_split", [x], (abs(k) + 1, axis), {}),
        ("arange", [], (k, rng.integers(-9, 9) / 2, rng.choice([-1.5, 0.25, 2])), {}),
        ("linspace", [line, 2 * line], (abs(k), keep["keepdims"]), {"axis": -1}),
    ]


@pytest.mark.parametrize("seed", range(20))
def test_generated_calls(seed, backend):
    calls = generated(np.random.default_rng(seed))

    def results(m, make):
        each = [getattr(m, name)(*map(make, xs), *args, **how) for name, xs, args, how in calls]
        return [gb.tree.leaves(x) for x in each]

    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        expected = results(np, np.array)
    actual = gb.jit(lambda: results(gb, gb.asarray), backend)()
    for call, ours, theirs in zip(calls, actual, expected, strict=True):
        for a, b in zip(ours, theirs, strict=True):
            np.testing.assert_allclose(
                a.to_numpy(), b, 1e-12, 1e-12, err_msg=str(call), strict=True
            )
