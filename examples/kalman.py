"""A Kalman filter for position and velocity, as one loop, for many tracks at once."""

import numpy as np

import graphbuilder as gb

STEP, NOISE = 0.1, 0.5


def track(readings):
    """The estimates of position and velocity after each noisy reading of the position."""
    moves = gb.eye(2) + STEP * gb.eye(2, k=1)
    sensor, drift = gb.eye(1, 2), 1e-4 * gb.eye(2)

    def update(belief, reading):
        mean, spread = moves @ belief[0], moves @ belief[1] @ moves.T + drift
        surprise = sensor @ spread @ sensor.T + NOISE**2
        gain = gb.linalg.solve(surprise, sensor @ spread).T
        mean += gain @ (reading - sensor @ mean)
        return (mean, spread - gain @ sensor @ spread), mean

    return gb.scan(update, (gb.zeros(2), 10 * gb.eye(2)), readings)[1]


speeds = np.float32([-1, 0.5, 2])
paths = np.outer(speeds, STEP * np.arange(200))
readings = np.random.default_rng(0).normal(paths, NOISE).astype(np.float32)

estimates = gb.jit(gb.vmap(track))(readings).to_numpy()
print("speeds:", estimates[:, -1, 1].round(2))
assert np.allclose(estimates[:, -1, 1], speeds, atol=0.1)
