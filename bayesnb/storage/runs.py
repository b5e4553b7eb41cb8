"""The record of a run of NUTS or SVI in a file."""

from bayesnb.inference.approximation import Approximation
from bayesnb.inference.diagnostics import Diagnostics
from bayesnb.inference.nuts import Run
from bayesnb.storage.values import Section

_DIAGNOSTICS = ("r_hat", "ess", "divergences", "chains", "share_unmixed", "seconds", "ess_tail")
_APPROXIMATION = ("guide", "steps", "settled", "misfit", "k_hat", "seconds")


def describe(run: Run | None) -> Section | None:
    if run is None:
        return None
    return Section(
        sample_stats=Section(run.stats),
        diagnostics=Section({key: getattr(run.diagnostics, key) for key in _DIAGNOSTICS}),
    )


def restore(section: Section | None) -> Run | None:
    return None if section is None else Run(dict(section["sample_stats"]), Diagnostics(**section["diagnostics"]))


def describe_approximation(found: Approximation | None) -> Section | None:
    return found and Section({key: getattr(found, key) for key in _APPROXIMATION})


def restore_approximation(section: Section | None) -> Approximation | None:
    return None if section is None else Approximation(*(section[key] for key in _APPROXIMATION))
