"""NumPyro distributions as a class name and arguments, which is how files state a prior."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesnb.backend.deferred import dist
from bayesnb.errors import InputError

# Each keeps the arguments of its constructor as attributes of the same names.
DISTRIBUTIONS = (
    *("Beta", "Cauchy", "Chi2", "Dirichlet", "Exponential", "Gamma", "Gumbel", "HalfCauchy", "HalfNormal"),
    *("InverseGamma", "Kumaraswamy", "Laplace", "LogNormal", "LogUniform", "Logistic", "Normal", "Pareto"),
    *("SoftLaplace", "StudentT", "Uniform", "Weibull"),
    *("LeftTruncatedDistribution", "RightTruncatedDistribution", "TwoSidedTruncatedDistribution"),
    *("ExpandedDistribution", "FoldedDistribution", "Independent"),
    *("MixtureSameFamily", "CategoricalLogits", "CategoricalProbs"),
)


def describe_distribution(distribution: Any) -> tuple[str, dict[str, Any]]:
    name = type(distribution).__name__
    if name not in DISTRIBUTIONS or type(distribution) is not getattr(dist, name):
        raise InputError(f"a prior is a {name}, which a file cannot state. Use one of {', '.join(DISTRIBUTIONS)}.")
    arguments = {argument: getattr(distribution, argument) for argument in _arguments(name)}
    return name, {key: np.asarray(value) if hasattr(value, "dtype") else value for key, value in arguments.items()}


def build_distribution(name: str, arguments: Mapping[str, Any]) -> Any:
    if name not in DISTRIBUTIONS:
        raise InputError(f"it names the distribution {name!r:.60}, which is not among those allowed.")
    given = {key: np.array(value) if isinstance(value, list) else value for key, value in arguments.items()}
    try:
        return getattr(dist, name)(**given)
    except (TypeError, ValueError, AssertionError) as error:
        raise InputError(f"{name} takes {', '.join(_arguments(name))}, and refused these: {error}") from None


def _arguments(name: str) -> list[str]:
    parameters = inspect.signature(getattr(dist, name).__init__).parameters
    return [argument for argument in parameters if argument not in ("self", "validate_args")]
