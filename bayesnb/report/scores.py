"""The sections that rest on held-out rows: the comparison, calibration and the sampler's diagnostics."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from bayesnb import plots
from bayesnb.comparison import Comparison
from bayesnb.comparison.result import BASE_RATE, beats_base_rate
from bayesnb.inference.approximation import Approximation
from bayesnb.inference.diagnostics import MAX_R_HAT, MIN_ESS, Diagnostics
from bayesnb.report.parts import Part, Picture, Table

_METHODS = {
    BASE_RATE: "ignores every column and always gives the classes' overall shares. A model must beat it to be of use",
    "mle": "takes the observed frequencies as they are, so it can call something impossible that was merely not seen",
    "map": "smooths the frequencies with the prior",
    "exact": "averages over all parameter values that the data allow, by a formula",
    "svi": "averages over the parameter values that the data allow, by a normal approximation to them",
    "nuts": "averages over the parameter values that the data allow, by sampling them",
    "calibrated": "starts from naive Bayes, and learns how far to depart from it for each column and some pairs",
}
_SCORES = (
    "Accuracy is the share of rows labelled rightly. ROC AUC is how well rows are ranked: 0.5 is chance and 1 is "
    "perfect. Log loss and the Brier score judge the probabilities themselves, and calibration error is how far they "
    "are from what came true: for these three, lower is better. "
    "Where one class is rare, balanced accuracy counts each class alike, and average precision is how well the rare "
    "one is found. Methods are compared row by row, so a difference can be clear though their ± overlap."
)


def verdict(comparison: Comparison, method: str) -> str:
    """Of the model that the report describes."""
    table = comparison.table
    if method not in table.index:
        return "This model could not be scored with these settings. The notes below say why."
    ours, base = table.loc[method], table.loc[BASE_RATE]
    accuracies = (
        f"On rows that it had not seen, this model ({method}) was right {ours['accuracy']:.0%} of the "
        f"time. Always guessing the commonest class was right {base['accuracy']:.0%} of the time."
    )
    if beats_base_rate(ours):
        return f"{accuracies} Its probabilities are clearly better than that guess's."
    return f"{accuracies} Its probabilities are not clearly better than that guess's, so do not rely on them."


def methods(comparison: Comparison) -> Iterator[Part]:
    yield f"Each row was predicted by a model fitted without it: {comparison.title}."
    yield Table.of(comparison.formatted().rename_axis("method").reset_index())
    yield Picture.of(plots.comparison(comparison), "Each method's scores, with their standard errors.")
    yield from comparison.notes
    yield _SCORES
    meanings = [(method, _METHODS[method]) for method in comparison.table.index]
    yield Table.of(pd.DataFrame(meanings, columns=["method", "what it does"]), "What the methods are")


def calibration(comparison: Comparison) -> Iterator[Part]:
    scored = [method for method in comparison.predictions if method != BASE_RATE]
    # The plain methods' curves would lie on top of one another.
    shown = [method for method in ("exact", "calibrated") if method in scored] or scored
    yield "Of all the rows that are given 80%, about 80% should come true. Then the points lie on the dashed diagonal."
    for method in shown:
        accuracy, excess, error = comparison.table.loc[method, ["accuracy", "overconfidence", "overconfidence_se"]]
        judgement = "overconfident" if excess > 0 else "too cautious"
        yield (
            f"The {method} method was on average {accuracy + excess:.1%} sure of its answer, and was right "
            f"{accuracy:.1%} of the time. "
            + (f"It is {judgement}." if abs(excess) > max(2 * error, 0.01) else "That is close, or may be chance.")
        )
    if shown:
        few = replace(comparison, predictions={method: comparison.predictions[method] for method in shown})
        yield Picture.of(plots.reliability(few), "Predicted probabilities against how often they came true.")


def diagnostics(comparison: Comparison, own: Diagnostics | Approximation | None) -> Iterator[Part]:
    """`own` is of the fit to all rows, if that was sampled."""
    table, runs = comparison.table, []
    if own is not None:
        problems = own.problems()
        yield f"The fit to all rows {'has not converged: ' + '; '.join(problems) if problems else 'converged'}."
    if isinstance(own, Diagnostics):
        runs.append(["all rows", f"{own.r_hat:.3f}", f"{own.ess:,.0f}", f"{own.divergences:,}"])
    if "nuts" in table.index:
        r_hat, ess, divergences = table.loc["nuts", ["r_hat", "ess", "divergences"]]
        runs.append([f"the worst of {comparison.n_folds} folds", f"{r_hat:.3f}", f"{ess:,.0f}", f"{divergences:,.0f}"])
    if not runs:
        yield "No sampler ran, so there is no convergence to check. The notes on the methods say if NUTS was skipped."
        return
    yield (
        "NUTS explores the possible parameter values in several independent chains. R-hat is near 1 when the chains "
        "agree. The effective sample size is how many independent draws they are worth. A divergence is a step at "
        "which the sampler lost its way."
    )
    runs.append(["wanted", f"at most {MAX_R_HAT}", f"at least {MIN_ESS}", "0"])
    yield Table.of(pd.DataFrame(runs, columns=["run", "R-hat", "effective sample size", "divergences"]))
    if {"nuts", "exact"} <= comparison.predictions.keys():
        gap = abs(comparison.predictions["nuts"] - comparison.predictions["exact"]).max()
        yield f"On the held-out rows, sampling and the exact formula differ by at most {gap:.4f} in probability."
