"""Simulated sites, with each row's true probability. `benchmarks/pooling.py` uses them too."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, softmax


class Sites(NamedTuple):
    prevalence: np.ndarray  # (site)
    mean: np.ndarray  # (site, class, number)
    table: np.ndarray  # (site, class, column, level)

    @classmethod
    def drawn(cls, rng, n_sites, spread=1.0, n_numbers=3, n_tables=3, n_levels=3):
        """With a `spread` of 0 all sites are alike. Tables differ by logit-normal noise, which is not the model's."""
        prevalence = expit(-0.5 + spread * rng.normal(0, 0.6, n_sites))
        mean = rng.normal(0, 0.5, (2, n_numbers)) + spread * rng.normal(0, 0.5, (n_sites, 1, n_numbers))
        shape = (n_tables, n_levels)
        noise = rng.normal(0, 0.35, (n_sites, 1, *shape)) + rng.normal(0, 0.15, (n_sites, 2, *shape))
        return cls(prevalence, mean, softmax(rng.normal(0, 0.5, (2, *shape)) + spread * noise, axis=-1))

    def rows(self, rng, site):
        """X, y, and the probability that y is 1."""
        y = (rng.random(len(site)) < self.prevalence[site]).astype(int)
        x = rng.normal(self.mean[site, y])
        level = (self.table[site, y].cumsum(axis=-1)[..., :-1] < rng.random((len(y), self.table.shape[2], 1))).sum(-1)
        of_levels = np.log(np.take_along_axis(self.table[site], level[:, None, :, None], axis=-1)).sum(axis=(2, 3))
        scores = stats.norm.logpdf(x[:, None], self.mean[site]).sum(axis=-1) + of_levels
        odds = scores[:, 1] - scores[:, 0] + np.log(self.prevalence / (1 - self.prevalence))[site]
        numbers = {f"x{j}": column for j, column in enumerate(x.T)}
        levels = {f"k{j}": np.array(list("abcdefgh"))[column] for j, column in enumerate(level.T)}
        return pd.DataFrame({"site": [f"s{s:04}" for s in site], **numbers, **levels}), y, expit(odds)


def log_loss(truth, predicted):
    """In expectation over the labels, which spares their noise."""
    return -np.mean(truth * np.log(predicted) + (1 - truth) * np.log1p(-predicted))
