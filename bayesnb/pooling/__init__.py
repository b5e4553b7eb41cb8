"""Partial pooling: how each group's parameters vary around the shared ones."""
