"""Models as arrays: `models[model, module, row, field]`, on either device.

A module's first row is its header; the others are places for terms, singles before pairs, and any may be empty.
A module without terms is absent, and absent modules come last.
"""

from typing import NamedTuple

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.jit import helper
from cismo.engine.scan.scanner import LEVELS
from cismo.options.values import LONGEST_WINDOW as LONGEST_WINDOW
from cismo.options.values import MOST_COUNT as MOST_COUNT
from cismo.options.values import MOST_MODULES as MOST_MODULES
from cismo.options.values import MOST_TERMS as MOST_TERMS

# The header. JOINED puts a module in one OR group with the one before it.
WINDOW, JOINED, NEGATED, ANCHOR, OFFSET, INTERCEPT = range(6)
FIRST, SECOND, CUTOFF, SECOND_CUTOFF, IMPACT, COUNT, NEAREST, FARTHEST, FACING, SECOND_FACING = range(10)
FIELDS = 10
ABSENT = -1  # as FIRST, no term; as SECOND, a single

# As ANCHOR, where the window lies: wherever it scores best (the paper's model), over the whole region, OFFSET bases
# before the region's origin (its gene's start or its summit), or on the best site of matrix ANCHOR - BEST_SITE.
# Models of format 2 count from the region's end or centre.
SLIDING: int = 0
WHOLE: int = 1
ORIGIN: int = 2
END: int = 3
CENTRE: int = 4
BEST_SITE: int = 5
ALONG: int = 1
AGAINST: int = 2
EITHER: int = 3
CUTOFF_UNITS, IMPACT_UNITS = 1000, 100  # in the paper's model
WEIGHT_UNITS = 1000  # of IMPACT and INTERCEPT in the affinity model, whose cut-offs are whole nats
MOST_WEIGHT = 30 * WEIGHT_UNITS  # sums of 16 terms then fit 32 bits
PER_UNIT = LEVELS // CUTOFF_UNITS
OVERLAP = 3  # the bases that a pair's sites may share
MAX_SCORE = 1 << 15  # a score of 1


class Limits(NamedTuple):
    """The least and the most of each thing in a model."""

    singles: tuple[int, int]
    pairs: tuple[int, int]
    modules: tuple[int, int]
    window: tuple[int, int]
    distance: tuple[int, int]
    count: tuple[int, int]  # type: ignore[assignment]
    matrices: int = 2 * MOST_TERMS  # the most in a module, where a pair counts as two
    may_be_whole: bool = False  # whether a module of the affinity model may do without a window

    @property
    def shape(self) -> tuple[int, int, int]:
        """Runs can share a population if they agree in this."""
        return self.modules[1], self.singles[1], self.pairs[1]


def empty_population(n_models: int, n_modules: int, n_terms: int) -> Array:
    population = np.zeros((n_models, n_modules, 1 + n_terms, FIELDS), np.int32)
    population[:, :, 1:, FIRST] = population[:, :, 1:, SECOND] = ABSENT
    return population


NO_TERM = empty_population(1, 1, 1)[0, 0, 1]


def lone_singles(cutoffs: Array, window: int, anchor: int, impact: int, counts: Array | int) -> tuple[Array, Array]:
    """A header, and a single for each of a matrix's `cutoffs`, of shape (matrices, variants, FIELDS)."""
    header, terms = np.zeros(FIELDS, np.int32), np.tile(NO_TERM, (*cutoffs.shape, 1))
    header[WINDOW], header[ANCHOR], terms[..., IMPACT] = window, anchor, impact
    terms[..., FIRST], terms[..., CUTOFF], terms[..., COUNT] = np.arange(len(cutoffs))[:, None], cutoffs, counts
    return header, terms


def has_term(modules: Array) -> Array:
    """Shape (..., places)."""
    return modules[..., 1:, FIRST] != ABSENT


def has_pair(modules: Array) -> Array:
    """Shape (..., places)."""
    return modules[..., 1:, SECOND] != ABSENT


def is_present(modules: Array) -> Array:
    return np.asarray(has_term(modules).any(axis=-1))


def n_matrices(models: Array) -> Array:
    """A pair counts as two."""
    return has_term(models).sum(axis=(-1, -2)) + has_pair(models).sum(axis=(-1, -2))


def holds_anchor(modules: Array) -> Array:
    """Whether a window on the best site of a matrix has that matrix among its terms. True for other windows."""
    matrix = modules[..., 0, ANCHOR] - BEST_SITE
    return (matrix < 0) | (modules[..., 1:, FIRST] == matrix[..., None]).any(axis=-1)


@helper
def count_terms(module: Array) -> int:
    n = 0
    for row in range(1, len(module)):
        n += module[row, FIRST] != ABSENT
    return n


@helper
def count_pairs(module: Array) -> int:
    n = 0
    for row in range(1, len(module)):
        n += module[row, SECOND] != ABSENT
    return n


@helper
def count_modules(model: Array) -> int:
    n = 0
    while n < len(model) and count_terms(model[n]):
        n += 1
    return n
