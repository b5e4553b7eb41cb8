"""A posterior that is known by its draws: those of our NUTS, or of a user's own sampler or guide."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from bayesnb.backend.arrays import PerClass, Scores, Terms, evenly_spaced
from bayesnb.conjugate.factor import Parameters
from bayesnb.encoding.source import Source
from bayesnb.families.base import Likelihood
from bayesnb.inference.fit import Fit
from bayesnb.inference.predictor import in_blocks
from bayesnb.scoring.averaged import average_over_draws, warn_of_few_draws
from bayesnb.scoring.base import Scorer


@dataclass(frozen=True, eq=False)
class Draws(Fit):
    # By block, with the chains end to end on the first axis.
    parameters: dict[str, Parameters]

    def __post_init__(self) -> None:
        # The layout decides how sums round, and a loaded model must give the same last digit.
        for own in self.parameters.values():
            own.update({key: np.ascontiguousarray(value) for key, value in own.items()})

    @property
    def method(self) -> str:
        return "nuts" if self.run else "svi" if self.approximation else "draws"

    @property
    def width(self) -> int:
        return super().width + self.used_unlabelled * self.n_draws * len(self.classes)

    def draws(self, name: str, count: int | None = None) -> Parameters:
        return thinned(self.parameters[name], count, self.n_draws)

    def _learned_log_shares(self) -> PerClass:
        return logsumexp(self.log_share_draws(), axis=0) - np.log(self.n_draws)

    def _scorer(self, name: str, likelihood: Likelihood) -> Scorer:
        """Each factor is averaged on its own, since an average of long products is ruled by a few draws."""
        return likelihood.averaged(self.draws(name))

    def log_joint(self, source: Source) -> Callable[[slice], Scores]:
        """Unlabelled rows tie the factors together, so their product must be averaged after all."""
        if not self.used_unlabelled:
            return super().log_joint(source)
        under_draws = self.log_joint_draws(source, self.n_draws)

        def joint(rows: slice) -> Scores:
            mean, sound = average_over_draws(under_draws(rows), 1)
            # A class far behind the leader has no say, however rough its own estimate.
            is_close = mean > mean.max(axis=1, keepdims=True) - 3
            if (is_close & ~sound & (is_close.sum(axis=1, keepdims=True) > 1)).any():
                warn_of_few_draws()
            return mean

        return joint

    def explain(self, source: Source) -> tuple[Sequence[Hashable], Terms]:
        names, terms = super().explain(source)
        if not self.used_unlabelled:
            return names, terms
        rest = in_blocks(self, source, self.log_joint(source)) - terms.sum(axis=1)
        return [*names, "(dependence between parameters)"], np.concatenate([terms, rest[:, None]], axis=1)


def thinned(draws: Parameters, count: int | None, n_draws: int) -> Parameters:
    spaced = slice(None) if not count or count >= n_draws else evenly_spaced(count, n_draws)
    return {key: value[spaced] for key, value in draws.items()}
