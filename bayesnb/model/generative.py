"""Naive Bayes as a NumPyro model.

NUTS runs this function. The closed form updates the same factors that it samples, and prediction takes quick routes
to the same distributions, so neither needs JAX. `tests/families/test_contract.py` holds both to this model.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from bayesnb.backend.arrays import Array, PerClass, PerRow, Real, Scores
from bayesnb.backend.deferred import dist, jax, jnp, numpyro
from bayesnb.conjugate.dirichlet import Beta, Dirichlet
from bayesnb.conjugate.factor import Coordinates, Factor, Name, Parameters
from bayesnb.conjugate.gamma import Gamma
from bayesnb.conjugate.normal_gamma import NormalGamma
from bayesnb.families.part import Part
from bayesnb.pooling.variation import Variation
from bayesnb.priors.smoothing import LearnedSmoothing

type Theta = dict[Name, Parameters]

CLASSES = Name("class")


@dataclass(frozen=True, eq=False)
class Model:
    """π ~ Dirichlet, y ~ Categorical(π), and each column given y from its family.

    Call it as any NumPyro model: `model(rows=10)` generates rows, and `model(**estimator.encode(X, y))`
    observes them. `model.on_statistics()` has the density of the training rows, at a cost that does not
    grow with their number. Each returns the parameters by the names of their sites.
    """

    # A prior with the training rows' statistics, for the classes and for each column. NUTS packs many into one.
    factors: Mapping[Name, Factor]
    parts: Mapping[Name, Part] = field(default_factory=dict)
    fixed_log_shares: PerClass | None = None
    log_constant: float = 0.0
    # Where the posterior lies, by site. Samplers and guides then start there, whatever the columns' units.
    coordinates: Coordinates = field(default_factory=dict)
    # Under `pool_by`, each group's share of the rows.
    group_shares: Array | None = None

    def __call__(
        self,
        rows: int = 1,
        y: PerRow | None = None,
        x: "Columns | None" = None,
        weight: Real = 1.0,
        label_weight: Real = 1.0,
        unlabelled: "Unlabelled | None" = None,
        statistics: bool = False,
        group: PerRow | None = None,
    ) -> Parameters:
        from bayesnb.model.whitening import Whitening

        with Whitening(self.coordinates):
            theta = {name: sample_prior(name, factor.prior) for name, factor in self.factors.items()}
        # Where groups have parameters of their own, each (group, class) takes the place of a class.
        of_groups = {
            name: prior.sample_groups(name, theta[name], len(self.group_shares))
            for name, (prior, _) in self.factors.items()
            if self.group_shares is not None and isinstance(prior, Variation)
        }
        local = theta | of_groups
        log_shares: Any = local[CLASSES]["log_prob"] if CLASSES in local else self.fixed_log_shares

        if rows:
            with numpyro.plate("row", rows):
                if self.group_shares is not None and group is None:
                    group = numpyro.sample("group", dist.Categorical(self.group_shares))
                with numpyro.handlers.scale(scale=label_weight):
                    logits = log_shares[group] if CLASSES in of_groups else jnp.ravel(log_shares)
                    y = numpyro.sample("y", dist.Categorical(logits=logits), obs=y)
                with numpyro.handlers.scale(scale=weight):
                    for name, part in self.parts.items():
                        kind = y + logits.shape[-1] * group if name in of_groups else y
                        distribution, cells = part.given(local[name], kind, x and x.cells[name])
                        numpyro.sample(part.site, distribution, obs=cells)
                    if x is not None:
                        numpyro.factor("units", x.log_jacobian)

        # Rows without a label are summed over the classes.
        if unlabelled is not None:
            joint = log_shares + unlabelled.columns.log_prob(self.parts, theta)
            numpyro.factor("unlabelled", unlabelled.weight @ jax.nn.logsumexp(joint, axis=1))

        # The training rows, all at once through their sufficient statistics.
        if statistics:
            terms = (factor.statistics.log_likelihood(local[name]) for name, factor in self.factors.items())
            numpyro.factor("statistics", sum(terms, self.log_constant))

        return {name(key): value for name, own in theta.items() for key, value in own.items()}

    def on_statistics(self) -> Parameters:
        return self(rows=0, statistics=True)


def sample_prior(name: Name, prior: Any) -> Parameters:
    """The sites of one prior. Each holds an independent value for every class."""
    match prior:
        case Beta(concentration):
            prob = numpyro.sample(name("prob"), dist.Beta(concentration[:, 1], concentration[:, 0]).to_event())
            return {"prob": prob, "log_prob": jnp.log(jnp.stack([1 - prob, prob], axis=-1))}
        case Dirichlet(concentration) if concentration.shape[-1] == 1:
            prob = numpyro.deterministic(name("prob"), jnp.ones(concentration.shape))
            return {"prob": prob, "log_prob": jnp.log(prob)}
        case Dirichlet(concentration):
            prob = numpyro.sample(name("prob"), dist.Dirichlet(concentration).to_event())
            return {"prob": prob, "log_prob": jnp.log(prob)}
        case NormalGamma(centre, strength, shape, rate):
            precision = numpyro.sample(name("precision"), dist.Gamma(shape, rate).to_event())
            mean = numpyro.sample(name("mean"), dist.Normal(centre, (strength * precision) ** -0.5).to_event())
            return {"mean": mean, "precision": precision, "sd": numpyro.deterministic(name("sd"), precision**-0.5)}
        case Gamma(shape, rate):
            return {"rate": numpyro.sample(name("rate"), dist.Gamma(shape, rate).to_event())}
        case LearnedSmoothing():
            shared, table = prior.sample_shared(name)
            return shared | sample_prior(name, table)
        case Variation(shared=shared):
            return sample_prior(name, shared) | prior.sample_scales(name)
    return prior.sample(name)


class Scored(Protocol):
    def log_prob(self, parts: Mapping[Name, Part], theta: Theta) -> Scores:
        """log p(x | y, θ) under every class."""


class Columns(NamedTuple):
    """Rows as each part observes them."""

    cells: dict[Name, Any]
    # From encoded values back to the columns' own units: the widths of bins, and the Jacobian of a logarithm.
    log_jacobian: PerRow

    def log_prob(self, parts: Mapping[Name, Part], theta: Theta) -> Scores:
        terms = (part.log_prob(theta[name], self.cells[name]) for name, part in parts.items())
        return sum(terms, self.log_jacobian[:, None])


class Unlabelled(NamedTuple):
    columns: Scored
    weight: PerRow
