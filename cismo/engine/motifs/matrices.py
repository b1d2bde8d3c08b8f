"""The matrices of a batch of searches, as one array."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.jit import kernel
from cismo.engine.simd import lane_bits, load, multiply_add, splat, truncate

MIN_WIDTH, MAX_WIDTH = 6, 24
SAME_MOTIF = 0.75  # a similarity


class Matrices(NamedTuple):
    frequencies: Array  # (matrices, MAX_WIDTH, 4); 0.25 beyond each one's width
    widths: Array
    owners: Array  # the search that each belongs to

    @classmethod
    def join(cls, parts: Sequence["Matrices"]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, which: Array | slice) -> "Matrices":
        return Matrices(*(values[which] for values in self))

    def matrix(self, number: int) -> Array:
        return self.frequencies[number, : self.widths[number]]

    def reframed(self, starts: Array, stops: Array) -> "Matrices":
        """With those columns of each. Any that it lacks are spacers."""
        columns = starts[:, None] + np.arange(MAX_WIDTH)
        own = self.frequencies[np.arange(len(starts))[:, None], columns % MAX_WIDTH]
        own[(columns < 0) | (columns >= np.minimum(stops, self.widths)[:, None])] = 0.25
        return Matrices(own, stops - starts, self.owners)

    def count_alike(self) -> Array:
        """For each, the others of its search that are of the same motif, by the similarity of `engine/compare.py`."""
        order = np.argsort(self.owners, kind="stable")
        stops, counts = np.searchsorted(self.owners[order], self.owners[order], "right"), np.zeros(len(order), int)
        _count_alike(self.frequencies, self.widths, order, stops, np.zeros((2, 4, 4 * MAX_WIDTH), np.float32), counts)
        return counts


@kernel
def _count_alike(frequencies: Array, widths: Array, order: Array, stops: Array, padded: Array, counts: Array) -> None:
    """A lane is a shift. The columns are whole numbers, so that their products are exact."""
    columns, squares = np.empty(frequencies.shape, np.float32), np.zeros(len(order))
    for k in range(len(order)):
        for column in range(widths[k]):
            for letter in range(4):
                columns[k, column, letter] = np.rint((frequencies[k, column, letter] - 0.25) * 128)
                squares[k] += columns[k, column, letter] * columns[k, column, letter]
    for place in range(len(order)):
        first = order[place]
        padded[:] = 0
        for column in range(widths[first]):
            for letter in range(4):
                padded[0, letter, MAX_WIDTH + column] = columns[first, column, letter]
                padded[1, 3 - letter, MAX_WIDTH + widths[first] - 1 - column] = columns[first, column, letter]
        for later in range(place + 1, stops[place]):
            second, is_alike = order[later], False
            least = np.int32(np.ceil(SAME_MOTIF * np.sqrt(max(squares[first] * squares[second], 1.0))))
            for shift in range(MAX_WIDTH + 1 - widths[second], MAX_WIDTH + widths[first], 16):
                forward = reverse = splat(np.float32(0))
                for column in range(np.uint64(widths[second])):
                    for letter in range(4):
                        at, value = 4 * MAX_WIDTH * letter + shift + np.int64(column), columns[second, column, letter]
                        forward = multiply_add(load(padded, at), value, forward)
                        reverse = multiply_add(load(padded, at + 16 * MAX_WIDTH), value, reverse)
                is_alike |= lane_bits((truncate(forward) >= least) | (truncate(reverse) >= least)) != 0
            counts[first] += is_alike
            counts[second] += is_alike
