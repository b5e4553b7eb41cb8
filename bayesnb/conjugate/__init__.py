"""Conjugate priors and their sufficient statistics: update, mode, draws, normaliser and NumPyro sites."""
