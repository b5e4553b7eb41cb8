"""One file for each likelihood. Importing a file is what makes its family's name known."""

import importlib
import pkgutil

from bayesnb.families.base import Family

__all__ = ["Family"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
