"""The scikit-learn estimators: the only objects that change, and thin over the layers beneath."""
