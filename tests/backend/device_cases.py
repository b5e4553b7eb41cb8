"""Tables on which the device path is held to NumPy's."""

import numpy as np

NAMES = (
    "gaussian kernel categorical ordinal poisson lognormal binned bernoulli negative_binomial multinomial multinomial"
)
FAMILIES = dict(enumerate(NAMES.split()))


def every_family(n_rows, n_classes=3, seed=0):
    """Values that float32 holds exactly, with gaps."""
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=n_rows)
    columns = [
        rng.normal(100 + y),
        rng.lognormal(y / 2) * (rng.random(n_rows) < 0.8),
        rng.binomial(1, 0.3 + 0.1 * y) * 7,
        rng.binomial(4, 0.3 + 0.1 * y),
        rng.poisson(2 + y),
        rng.lognormal(y / 2) * (rng.random(n_rows) < 0.8),
        rng.normal(y),
        rng.binomial(1, 0.3 + 0.1 * y),
        rng.negative_binomial(2, 0.5 - 0.1 * y),
        rng.poisson(1 + 3 * y),
        rng.poisson(2, n_rows),
    ]
    X = np.column_stack(columns).astype(np.float32)
    X[rng.random(X.shape) < 0.05] = np.nan
    return X, 10 * y
