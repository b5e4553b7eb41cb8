"""The whole analysis as one HTML page that needs nothing else."""

from bayesnb.report.page import render

__all__ = ["render"]
