"""Smooths 44 years of weekly carbon dioxide at Mauna Loa, for many settings of the noise at once.

The model is a level, a slope and two harmonics of the year. 59 of the 2,284 weeks have no sample.
The series is statsmodels' `co2`: Keeling and Whorf (2004), in the public domain.
"""

from typing import Any

import numpy as np
from scipy.linalg import block_diag
from statsmodels.datasets import co2
from statsmodels.tsa.statespace.kalman_smoother import KalmanSmoother

import lanewise as lw

TURNS = 2 * np.pi * np.array([1, 2]) * 7 / 365.25
MOTION = block_diag(
    [[1, 1], [0, 1]], *([[np.cos(a), np.sin(a)], [-np.sin(a), np.cos(a)]] for a in TURNS)
)
SENSOR = np.array([1.0, 0, 1, 0, 1, 0])
#: Each state's share of the drift's variance, and what is known before the first week.
SHARES = np.diag([1, 1e-5, 1e-3, 1e-3, 1e-3, 1e-3])
MEAN, SPREAD = np.array([315.0, 0, 0, 0, 0, 0]), np.diag([100, 0.01, 10, 10, 10, 10])


@lw.fuse(ndim=(1, 0, 0))
def smooth(samples: Any, drift: Any, noise: Any) -> tuple[Any, Any]:
    """The log-likelihood, and the state in each week given all the samples."""

    def forward(prior: Any, sample: Any) -> Any:
        x, p = prior

        def corrected() -> Any:
            miss, variance = sample - SENSOR @ x, SENSOR @ p @ SENSOR + noise
            gain = p @ SENSOR / variance
            score = -(miss**2 / variance + np.log(2 * np.pi * variance)) / 2
            return x + gain * miss, p - np.outer(gain, gain) * variance, score

        x, p, score = lw.cond(np.isnan(sample), lambda: (x, p, 0), corrected)
        following = MOTION @ x, MOTION @ p @ MOTION.T + drift * SHARES
        return following, ((x, p, *following), score)

    def backward(later: Any, week: Any) -> Any:
        x, p, next_x, next_p = week
        x = x + p @ MOTION.T @ lw.solve(next_p, later - next_x, assume="positive_definite")
        return x, x

    (last, _), (weeks, scores) = lw.scan(forward, (MEAN, SPREAD), samples)
    return scores.sum(), lw.scan(backward, last, weeks, reverse=True)[1]


def by_statsmodels(samples: Any, drift: Any, noise: Any) -> tuple[float, Any]:
    model = KalmanSmoother(1, 6, tolerance=0, transition=MOTION, design=SENSOR[None])
    model["selection"], model["state_cov"], model["obs_cov"] = np.eye(6), drift * SHARES, [[noise]]
    model.bind(samples.copy())
    model.initialize_known(MEAN, SPREAD)
    found = model.smooth()
    return found.llf_obs.sum(), found.smoothed_state.T


def main() -> None:
    samples = co2.load_pandas().data["co2"].to_numpy()
    drifts, noises = np.meshgrid(np.geomspace(0.003, 0.3, 16), np.geomspace(0.01, 1, 16))
    likelihoods, states = smooth(samples, drifts, noises)
    best = np.unravel_index(likelihoods.argmax(), likelihoods.shape)
    likelihood, state = by_statsmodels(samples, drifts[best], noises[best])

    print(
        f"best of {likelihoods.size} settings: drift {drifts[best]:.3f}, noise {noises[best]:.3f}"
    )
    print(f"rise in ppm a year: {states[best][:, 1].mean() * 365.25 / 7:.2f}")
    difference = max(abs(likelihoods[best] - likelihood), np.abs(states[best] - state).max())
    print(f"largest difference: {difference:.1e}")


if __name__ == "__main__":
    main()
