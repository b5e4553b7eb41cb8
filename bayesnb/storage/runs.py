"""The record of a run of NUTS in a file."""

from bayesnb.inference.diagnostics import Diagnostics
from bayesnb.inference.nuts import Run
from bayesnb.storage.values import Section

_DIAGNOSTICS = ("r_hat", "ess", "divergences", "chains", "share_unmixed", "seconds", "ess_tail")


def describe(run: Run | None) -> Section | None:
    if run is None:
        return None
    return Section(
        sample_stats=Section(run.stats),
        diagnostics=Section({key: getattr(run.diagnostics, key) for key in _DIAGNOSTICS}),
    )


def restore(section: Section | None) -> Run | None:
    return None if section is None else Run(dict(section["sample_stats"]), Diagnostics(**section["diagnostics"]))
