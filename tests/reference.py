"""Scores that come from the families' declared distributions alone."""

import jax
from numpy.testing import assert_allclose


def reference_scores(estimator, X):
    """log p(x, y | θ) under every class, at a point estimate."""
    fit, model = estimator._fit, estimator.model_
    parameters = {part: fit.parameters[name] for name, one in fit.joint.likelihoods.items() for part in one.parts}
    theta = {name: part.select(parameters[part]) for name, part in model.parts.items()}
    columns = estimator.encode(X)["unlabelled"].columns
    with jax.enable_x64(True):
        return fit.log_shares + jax.device_get(jax.jit(lambda: columns.log_prob(model.parts, theta))())


def assert_quick_scores_follow_the_distribution(estimator, X):
    assert_allclose(estimator.predict_joint_log_proba(X), reference_scores(estimator, X), atol=1e-9)
