"""Unconstrained coordinates in which the posterior is nearly standard normal. Importing this module imports JAX.

NumPyro's samplers and autoguides reach a site through the bijection that its support names. A shift and a scale in
that bijection change where they start and how far they step, and leave the site, its units and its density alone.
"""

from typing import Any

from numpyro.distributions import Distribution, biject_to, constraints, transforms
from numpyro.primitives import Messenger

from bayesnb.backend.arrays import Array
from bayesnb.conjugate.factor import Coordinates


class Whitening(Messenger):
    def __init__(self, coordinates: Coordinates) -> None:
        self.coordinates = coordinates
        super().__init__()

    def process_message(self, message: dict[str, Any]) -> None:
        if message["type"] == "sample" and message["name"] in self.coordinates:
            message["fn"] = Whitened(message["fn"], *self.coordinates[message["name"]])


class Whitened(Distribution):
    pytree_data_fields = ("base_dist", "centre", "scale")

    def __init__(self, base_dist: Distribution, centre: Array, scale: Array) -> None:
        self.base_dist, self.centre, self.scale = base_dist, centre, scale
        super().__init__(base_dist.batch_shape, base_dist.event_shape, validate_args=False)

    @property
    def support(self) -> constraints.Constraint:
        return _Support(self.base_dist.support, self.centre, self.scale)

    @property
    def mean(self) -> Array:
        return self.base_dist.mean

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Array:
        return self.base_dist.sample(key, sample_shape)

    def log_prob(self, value: Array, intermediates: Any = None) -> Array:
        return self.base_dist.log_prob(value)


class _Support(constraints.Constraint):
    def __init__(self, base: constraints.Constraint, centre: Array, scale: Array) -> None:
        self.base, self.centre, self.scale = base, centre, scale

    @property
    def event_dim(self) -> int:
        return self.base.event_dim

    def __call__(self, value: Array) -> Array:
        return self.base(value)

    def feasible_like(self, prototype: Array) -> Array:
        return self.base.feasible_like(prototype)

    def tree_flatten(self) -> tuple[Any, Any]:
        return (self.base, self.centre, self.scale), (("base", "centre", "scale"), {})


@biject_to.register(_Support)
def _whitening_bijection(support: _Support) -> transforms.Transform:
    base = biject_to(support.base)
    shift = transforms.IndependentTransform(
        transforms.AffineTransform(support.centre, support.scale), base.domain.event_dim
    )
    return transforms.ComposeTransform([shift, base])
