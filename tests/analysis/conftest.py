import matplotlib.pyplot as plt
import pytest
from cases import MIXED, MIXED_FEATURES, Y
from monte_carlo import STEADY_DRAWS

import bayesnb as nb


@pytest.fixture(scope="session")
def mixed_by(seed):
    """The table of every family, with gaps, fitted once by each method."""
    fitted = {}

    def fit(method):
        if method not in fitted:
            draws = STEADY_DRAWS if method == "nuts" else 1000
            fitted[method] = nb.NaiveBayes(method, features=MIXED_FEATURES, draws=draws, random_state=seed).fit(
                MIXED, Y
            )
        return fitted[method]

    return fit


@pytest.fixture(scope="session")
def awkward():
    """Names that are special to DataTree, matplotlib or HTML, or that collide once they are made safe."""
    names = {"hue": "a/b", "flag": "a_b", "height": "$x_$", "girth": "<b>", "nests": "y", "hasa": "class", "age": 7}
    X = MIXED[list(names)].rename(columns=names)
    X["a/b"] = X["a/b"].replace({"p": "$0_$", "q": 1, "r": "1"})
    y = Y.replace({"ash": "$a^$", "birch": "<i>birch</i>", "cedar": "c/d " + "long " * 30})
    features = {names[column]: MIXED_FEATURES[column] for column in names}
    return nb.NaiveBayes(features=features, draws=100, random_state=0).fit(X, y), X, y


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")
