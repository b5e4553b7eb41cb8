"""A small table with gaps for each family, and one that mixes them all."""

import numpy as np
import pandas as pd

import bayesnb as nb

N_ROWS = 48
LABELS = np.array(["ash", "birch", "cedar"], dtype=object)
WORDS = np.array(["red", "green", "blue", "leaf", "bark", "root"])


def _make():
    rng = np.random.default_rng(0)
    code = rng.permutation(np.repeat([0, 1, 2], [22, 16, 10]))

    def table(**columns):
        frame = pd.DataFrame(columns)
        return frame.mask(rng.random(frame.shape) < 0.12)

    def documents():
        texts = [" ".join(WORDS[(c + rng.poisson(1.2, rng.integers(5))) % 6]) for c in code]
        return [text + (f" only{row}" if row % 24 == 0 else "") for row, text in enumerate(texts)]

    hue = np.array(list("pqrs"), dtype=object)[(code + rng.poisson(0.7, N_ROWS)) % 4]
    hue[3] = "rare"
    cases = {
        "categorical": (nb.Categorical(), table(hue=hue, flag=rng.random(N_ROWS) < 0.3 + 0.2 * code)),
        "gaussian": (nb.Gaussian(), table(height=rng.normal(1e3 + code), girth=rng.normal(0, 1 + code))),
        "lognormal": (
            nb.LogNormal(),
            table(price=rng.lognormal(code) * (rng.random(N_ROWS) < 0.8), fee=rng.lognormal(0, 1 + code)),
        ),
        "binned": (nb.Binned(bins=[-3, 0, 1, 2.5, 6]), table(age=rng.normal(code), lean=rng.normal(2 - code))),
        "poisson": (nb.Poisson(), table(nests=rng.poisson(1 + 2 * code), scars=rng.poisson(3, N_ROWS))),
        "bernoulli": (
            nb.Bernoulli(),
            table(**{f"has{j}": 1.0 * (rng.random(N_ROWS) < 0.2 + 0.3 * code) for j in "ab"}),
        ),
        "multinomial": (nb.Multinomial(), table(**{f"n{j}": rng.poisson(0.4 + (code == j)) for j in range(4)})),
        "text": (nb.Text(), table(note=documents())),
        "kernel": (
            nb.Kernel(cells=5),
            table(income=rng.lognormal(code), refund=rng.gamma(1 + code) * (rng.random(N_ROWS) < 0.5)),
        ),
        "ordinal": (nb.Ordinal(), table(grade=rng.binomial(3, 0.25 + 0.25 * code), rings=rng.integers(1, 4, N_ROWS))),
        "date": (
            nb.Date(),
            table(felled=(18_687 + 7 * rng.integers(0, 9, N_ROWS) + code).astype("M8[D]").astype(str)),
        ),
    }
    return cases, pd.Series(LABELS[code], name="tree")


CASES, Y = _make()
# Families without a closed form, or without a distribution of the rows.
OTHER_CASES = {
    "negative_binomial": (nb.NegativeBinomial(), CASES["poisson"][1] ** 2),
    "complement": (nb.Complement(), CASES["multinomial"][1]),
}
MIXED = pd.concat([X for _, X in CASES.values()], axis=1)
MIXED_FEATURES = {column: family for family, X in CASES.values() for column in X}
