"""Learned weights on naive Bayes's terms, and terms for columns that act together."""
