"""Families × methods × estimators × kinds of input × calls × files: each works, or says clearly why not."""

import numpy as np
import pandas as pd
import pytest
from cases import CASES, MIXED, MIXED_FEATURES, Y
from monte_carlo import STEADY_DRAWS
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import softmax

import bayesnb as nb

pytestmark = pytest.mark.filterwarnings("ignore::bayesnb.Notice")

TABLES = CASES | {"mixed": (MIXED_FEATURES, MIXED)}
ESTIMATORS = {
    **{method: (nb.NaiveBayes, method) for method in ("mle", "map", "exact", "nuts")},
    "calibrated": (nb.CalibratedNaiveBayes, "map"),
    "calibrated-nuts": (nb.CalibratedNaiveBayes, "nuts"),
}
FORMS = {
    "frame": lambda X: X,
    "array": lambda X: X.to_numpy(),
    "list": lambda X: X.to_numpy().tolist(),
    "sparse": lambda X: sparse.csr_array(X.to_numpy(float)),
}
# What has no posterior refuses these calls, and names a method that has one.
NEEDS_A_POSTERIOR = {"sample_proba", "predict_interval", "uncertainty", "to_arviz"}


def combinations():
    for table, (family, _) in TABLES.items():
        for estimator in ESTIMATORS:
            forms = ["frame"] if table == "mixed" else [f for f in FORMS if f != "sparse" or family.numeric]
            # A sampler sees the same statistics whatever form the table had.
            for form in forms[:1] if "nuts" in estimator else forms:
                is_slow = "nuts" in estimator or form != "frame"
                marks = [pytest.mark.slow] * is_slow + [pytest.mark.xdist_group(f"combinations-{table}")]
                yield pytest.param(table, estimator, form, marks=marks)


def assert_probabilities(values):
    values = np.asarray(values)
    assert (values >= 0).all()
    assert_allclose(values.sum(axis=-1), 1, atol=1e-6)


@pytest.mark.parametrize(("table", "estimator", "form"), list(combinations()))
def test_every_call(table, estimator, form, tmp_path, seed):
    (features, frame), (kind, method) = TABLES[table], ESTIMATORS[estimator]
    X = FORMS[form](frame)
    model = kind(method, features=features, draws=STEADY_DRAWS if method == "nuts" else 25, random_state=seed).fit(X, Y)
    model.save(tmp_path / "model.bnb")
    proba, loaded = model.predict_proba(X), nb.load(tmp_path / "model.bnb")
    assert_probabilities(proba)
    assert (loaded.predict_proba(X) == proba).all()
    assert_allclose(model.predict_proba(frame), proba, atol=1e-12)

    def check_explanation(terms):
        assert_allclose(softmax(terms.to_numpy().sum(axis=1), axis=1), proba, atol=1e-9)

    def check_intervals(bounds):
        lower, upper = (bounds.xs(bound, axis=1, level=-1) for bound in ("lower", "upper"))
        assert ((lower >= 0) & (lower <= upper) & (upper <= 1)).all(axis=None)

    def check_finite(result):
        assert np.isfinite(result).all(axis=None)

    def check_filled(result):
        assert len(result) > 0

    calls = {
        "explain": ((X,), check_explanation),
        "sample_proba": ((X,), assert_probabilities),
        "predict_interval": ((X,), check_intervals),
        "uncertainty": ((X,), check_finite),
        "summary": ((), check_filled),
        "to_arviz": ((), lambda tree: check_filled(tree["posterior"].data_vars)),
    }
    if kind is nb.NaiveBayes:
        calls |= {
            "loo_proba": ((X, Y), assert_probabilities),
            "ranking": ((None, 5 if method in ("exact", "nuts") else None), check_filled),
            "sample": ((30,), lambda rows: assert_probabilities(model.predict_proba(rows[0]))),
            "dependence": ((X, Y), lambda pairs: pd.testing.assert_frame_equal(pairs, model.dependence(X, Y))),
        }
    else:
        calls |= {"ranking": ((), check_filled), "encode": ((X, Y), lambda rows: check_finite(rows["terms"]))}
    for name, (arguments, check) in calls.items():
        if estimator in ("mle", "map") and name in NEEDS_A_POSTERIOR:
            with pytest.raises(nb.UnavailableError, match="method='nuts'"):
                getattr(loaded, name)(*arguments)
        else:
            check(getattr(loaded, name)(*arguments))
