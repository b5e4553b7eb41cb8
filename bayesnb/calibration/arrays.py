"""Names for arrays, and the rows that every pass reads."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pandas.util import hash_array
from scipy import sparse

from bayesnb.backend.arrays import namespace

type Floats = NDArray[np.floating]
type Ints = NDArray[np.integer]


class Rows(NamedTuple):
    """A chunk of encoded rows. Rows to be predicted have no use for `label`, `weight` and `held`."""

    cells: Ints  # (axis, row): the row's cell on each axis
    bags: tuple[sparse.csr_array, ...]  # each (row, word)
    densities: Floats  # (term, output, row): under the families that the user named
    label: Ints  # (row)
    weight: Floats  # (row): how many independent observations the row is worth
    held: Floats  # (row): the weight that leaves the counts when the row is left out
    doubts: Floats | None = None  # the posterior variance of `densities`, where intervals need it

    def take(self, rows: slice | Ints) -> "Rows":
        cells, densities = np.ascontiguousarray(self.cells[:, rows]), np.ascontiguousarray(self.densities[..., rows])
        bags = tuple(bag[rows] for bag in self.bags)
        return Rows(cells, bags, densities, self.label[rows], self.weight[rows], self.held[rows])

    def merged(self) -> "Rows":
        """Equal rows as one, in an order that their values alone decide."""
        key = np.ones(len(self.label), np.uint64)
        floats = [self.held, *self.densities.reshape(-1, len(key))]
        for values in (self.label, *self.cells, *map(fingerprints, self.bags), *map(_bits, floats)):
            key = hash_array(key + values.astype(np.uint64))
        _, first, place = np.unique(key, return_index=True, return_inverse=True)
        weight, rows = np.bincount(place, self.weight).astype(np.float32), self.take(first)
        return rows._replace(weight=weight, held=rows.held.astype(np.float32))


def fingerprints(bag: sparse.csr_array) -> Ints:
    """A number for each document, which only its copies share."""
    words = hash_array(hash_array(bag.indices.astype(np.uint64) + 1) + _bits(bag.data)) * (bag.data != 0)
    return np.diff(np.append(np.uint64(0), words.cumsum())[bag.indptr])


def _bits(values: Floats) -> Ints:
    with np.errstate(over="ignore"):
        return values.astype(np.float32).view(np.uint32)


def n_outputs(n_classes: int) -> int:
    """Two classes need one score, the log odds. More get one each, so that no class is special."""
    return 1 if n_classes == 2 else n_classes


def as_outputs(by_class: Floats) -> Floats:
    """(class, ...) to (output, ...)."""
    return by_class[1:] - by_class[:1] if len(by_class) == 2 else by_class


def as_classes(by_output: Floats, n_classes: int) -> Floats:
    """(..., output) to (..., class). Of two classes the first scores zero."""
    xp = namespace(by_output)
    return xp.concatenate([xp.zeros_like(by_output), by_output], axis=-1) if n_classes == 2 else by_output
