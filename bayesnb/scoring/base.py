"""What every scorer provides."""

from abc import ABC, abstractmethod
from typing import Protocol

import numpy as np

from bayesnb.backend.arrays import Array, Scores, Terms
from bayesnb.backend.deferred import is_of_jax, jnp
from bayesnb.backend.executor import Executor
from bayesnb.backend.kernels import compiled
from bayesnb.backend.sparse import on_host
from bayesnb.conjugate.factor import Parameters
from bayesnb.encoding.source import Cells


class Scorer(ABC):
    """Log densities of cells under each class. Whatever drops out scores zero."""

    @abstractmethod
    def terms(self, cells: Cells) -> Terms: ...

    def total(self, cells: Cells) -> Scores:
        """At given parameters JAX can trace this."""
        return self.terms(cells).sum(axis=1)

    def bulk(self, cells: Cells, executor: Executor) -> Scores:
        """`total` by the quickest route, for many rows."""
        return self.on_device(cells, executor) if executor.on_device else self.on_host(cells)

    def on_host(self, cells: Cells) -> Scores:
        return self.total(cells)

    def on_device(self, cells: Cells, executor: Executor) -> Scores:
        return compiled(type(self).total, self, executor.place(cells))


class OfGammas(Scorer):
    """It subtracts log Gamma functions of counts, which single precision cannot resolve."""

    def on_device(self, cells: Cells, executor: Executor) -> Scores:
        if executor.device.precision == "float32":
            return self.on_host(on_host(cells))
        return super().on_device(cells, executor)


class Kernel(Protocol):
    """The way from parameters to their scorer. It is a tuple of arrays, which JAX can take as an argument."""

    def at(self, parameters: Parameters) -> Scorer:
        """The class axis may have any length, so draws can be folded into it."""


def fold_draws(draws: Parameters) -> Parameters:
    """Parameters in which each (draw, class) is a class of its own."""
    return {name: value.reshape(len(value) * value.shape[1], *value.shape[2:]) for name, value in draws.items()}


def with_own_class(terms: Terms, outcome: Array, own: Array) -> Terms:
    """The terms, with each row's entries for its own class replaced."""
    if is_of_jax(terms):
        return jnp.where((outcome[:, None] == np.arange(terms.shape[2]))[:, None], own[..., None], terms)
    terms[np.arange(len(outcome)), :, outcome] = own
    return terms
