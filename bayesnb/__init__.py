"""Naive Bayes that says how sure it is."""

import lazy_loader

# The public names stand in __init__.pyi and load on first use, so that `bayesnb --help` waits for none.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
