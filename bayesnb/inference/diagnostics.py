"""Whether a run of NUTS can be trusted, by the rank-normalised measures of Vehtari and others (2021)."""

import functools
from typing import NamedTuple, Self

import numpy as np
from scipy import fft
from scipy.special import ndtri

from bayesnb.backend.arrays import Array
from bayesnb.backend.threads import in_threads, row_blocks

MAX_R_HAT = 1.01
MIN_ESS = 400
# Among thousands of parameters a few pass MAX_R_HAT by chance: so many are forgiven, up to this R-hat.
_CHANCE_SHARE, _CHANCE_R_HAT = 0.005, 1.03


class Diagnostics(NamedTuple):
    """The worst values over the sampler's coordinates, none of which is a constant."""

    r_hat: float
    ess: float
    divergences: int
    chains: int
    share_unmixed: float  # of the coordinates whose R-hat is above MAX_R_HAT
    seconds: float  # of warm-up and sampling, with any compilation
    ess_tail: float = np.nan  # of the 5% and 95% quantiles; NaN in a file that was saved without it

    @classmethod
    def of(cls, z: Array, diverging: Array, seconds: float) -> Self:
        """From draws (chain, draw, coordinate)."""
        chains, draws, dimension = z.shape
        if dimension == 0:
            return cls(1.0, float(chains * draws), 0, chains, 0.0, seconds, float(chains * draws))
        blocks = row_blocks(dimension, chains * draws, 2**17)
        r_hat, ess, ess_tail = map(
            np.concatenate, zip(*in_threads(lambda part: _measure(z[..., part]), blocks), strict=True)
        )
        worst, share = float(r_hat.max()) if chains > 1 else np.nan, float(np.mean(r_hat > MAX_R_HAT))
        return cls(worst, float(ess.min()), int(diverging.sum()), chains, share, seconds, float(ess_tail.min()))

    @property
    def converged(self) -> bool:
        return not self.problems()

    def problems(self) -> list[str]:
        """Each fault, with what to do about it. A NaN never passes."""
        found = []
        if self.chains == 1:
            found.append("one chain cannot show that chains agree (use chains=4)")
        elif not self.r_hat <= _CHANCE_R_HAT or self.share_unmixed > _CHANCE_SHARE:
            found.append(f"R-hat is {self.r_hat:.3f}, above {MAX_R_HAT} (raise draws= and warmup=)")
        if not self.ess >= MIN_ESS:
            found.append(f"the effective sample size is {self.ess:.0f}, below {MIN_ESS} (raise draws=)")
        elif self.ess_tail < MIN_ESS:
            found.append(f"the tail effective sample size is {self.ess_tail:.0f}, below {MIN_ESS} (raise draws=)")
        if self.divergences:
            found.append(f"{self.divergences:,} draws diverged (try target_accept=0.99, or a less vague prior)")
        return found


def _measure(z: Array) -> tuple[Array, ...]:
    """R-hat, bulk ESS and tail ESS of each coordinate."""
    half = z.shape[1] // 2
    halves = np.concatenate([z[:, :half], z[:, -half:]]).transpose(2, 0, 1)
    flat = np.ascontiguousarray(halves, dtype=np.float32).reshape(len(halves), -1)
    bulk, median = _normal_scores(flat)
    tails, _ = _normal_scores(np.abs(flat - median))
    bulk, tails = bulk.reshape(halves.shape), tails.reshape(halves.shape)
    is_stuck = (halves == halves[..., :1]).all(axis=(1, 2))
    r_hat = np.maximum(_r_hat(bulk), _r_hat(tails))
    ess_tail = np.minimum(*(_ess((bulk <= ndtri(level)).astype(np.float32)) for level in (0.05, 0.95)))
    return tuple(np.where(is_stuck, np.nan, measure) for measure in (r_hat, _ess(bulk), ess_tail))


@functools.lru_cache(maxsize=4)
def _quantiles(n: int) -> Array:
    return ndtri((np.arange(1, n + 1) - 0.375) / (n + 0.25)).astype(np.float32)


def _normal_scores(values: Array) -> tuple[Array, Array]:
    """Each row's values replaced by the normal quantiles of their ranks, and each row's median."""
    order, scores = values.argsort(axis=1), np.empty_like(values)
    np.put_along_axis(scores, order, _quantiles(values.shape[1]), axis=1)
    return scores, np.take_along_axis(values, order[:, values.shape[1] // 2, None], axis=1)


def _variances(x: Array) -> tuple[Array, Array]:
    """The mean variance within chains, and the estimate of the posterior's, from (coordinate, chain, draw)."""
    within = x.var(axis=2, ddof=1).mean(axis=1)
    return within, within * (1 - 1 / x.shape[2]) + x.mean(axis=2).var(axis=1, ddof=1)


def _r_hat(x: Array) -> Array:
    within, overall = _variances(x)
    return np.sqrt(overall / within)


def _ess(x: Array) -> Array:
    _, chains, draws = x.shape
    length = fft.next_fast_len(2 * draws, real=True)
    spectrum = fft.rfft(x - x.mean(axis=2, keepdims=True), length)
    autocovariance = fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=1), length)[:, :draws] / draws
    within, overall = _variances(x)
    correlation = 1 - (within[:, None] - autocovariance) / overall[:, None]
    correlation[:, 0] = 1
    # Geyer's rule: sum pairs of lags while they stay positive and keep falling.
    pairs = correlation[:, : draws // 2 * 2].reshape(len(x), -1, 2).sum(axis=2)
    time = 2 * np.minimum.accumulate(np.maximum(pairs, 0), axis=1).sum(axis=1) - 1
    return chains * draws / np.maximum(time, 1 / np.log10(chains * draws))
