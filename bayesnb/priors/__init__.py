"""Priors beyond a fixed conjugate one: any NumPyro distribution, and smoothing learned from the data."""
