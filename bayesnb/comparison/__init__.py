"""The methods side by side, on rows that they were not fitted on."""

from bayesnb.comparison.cross_validation import compare
from bayesnb.comparison.curves import learning_curves
from bayesnb.comparison.evaluation import Evaluation, evaluate
from bayesnb.comparison.result import Comparison

__all__ = ["Comparison", "Evaluation", "compare", "evaluate", "learning_curves"]
