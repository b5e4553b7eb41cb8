"""Matplotlib figures of models, predictions and comparisons.

A plot of one panel takes `ax=` and returns the axes. A plot of several takes `figure=` and returns the figure.
"""

from bayesnb.plots.columns import dependence, ranking
from bayesnb.plots.decisions import decision_curve, nomogram
from bayesnb.plots.effects import effect
from bayesnb.plots.groups import shrinkage
from bayesnb.plots.learned import distributions, parameter
from bayesnb.plots.predictions import explanation, intervals
from bayesnb.plots.scores import comparison, learning_curves, reliability

__all__ = [
    "comparison",
    "decision_curve",
    "dependence",
    "distributions",
    "effect",
    "explanation",
    "intervals",
    "learning_curves",
    "nomogram",
    "parameter",
    "ranking",
    "reliability",
    "shrinkage",
]
