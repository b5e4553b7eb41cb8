"""Naive Bayes that says how sure it is."""
