"""Fits a Gaussian process's kernel by the gradient of its likelihood, and predicts with it."""

from dataclasses import dataclass

import numpy as np

import graphbuilder as gb


@dataclass
class Logs:
    """The logarithms of the kernel's settings."""

    length: float = 0.0
    scale: float = 0.0
    noise: float = 0.0


def kernel(logs, a, b):
    distances = (a[:, None] - b) / gb.exp(logs.length)
    return gb.exp(2 * logs.scale - distances**2 / 2)


def covariance(logs, x):
    return kernel(logs, x, x) + gb.exp(2 * logs.noise) * gb.eye(len(x))


def misfit(logs, x, y):
    k = covariance(logs, x)
    return (y @ gb.linalg.solve(k, y) + gb.linalg.slogdet(k).logabsdet) / (2 * len(x))


@gb.jit(donate_argnames="logs")
def improve(logs, x, y):
    value, slopes = gb.value_and_grad(misfit)(logs, x, y)
    return gb.tree.map(lambda log, slope: log - 0.3 * slope, logs, slopes), value


@gb.jit(static_argnames="count")
def predict(logs, x, y, count):
    grid = gb.linspace(x.min(), x.max(), count)
    return grid, kernel(logs, grid, x) @ gb.linalg.solve(covariance(logs, x), y)


rng = np.random.default_rng(0)
x = rng.uniform(-4, 4, 80)
y = np.sin(x) + rng.normal(0, 0.1, 80)

logs = Logs()
for _ in range(100):
    logs, value = improve(logs, x, y)
grid, mean = predict(logs, x, y, count=50)

print(f"misfit {value:.3f}, noise {np.exp(logs.noise.item()):.3f}")
assert abs(np.asarray(mean) - np.sin(grid)).max() < 0.15
