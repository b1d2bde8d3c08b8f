import random

import numpy as np

from cismo.engine.compare import twins
from cismo.engine.dna import Sequences
from cismo.engine.modules import encoding as enc
from cismo.engine.modules.affinity.fitness import affinity_space
from cismo.engine.modules.affinity.strengths import Strengths
from cismo.engine.modules.encoding import Limits
from cismo.engine.modules.index import SiteIndex
from cismo.engine.modules.objective import EvolutionSettings
from cismo.engine.modules.paper.fitness import paper_space
from cismo.engine.scan.scanner import Scanner
from tests.support.data import dna, matrix_for

WORDS = {"ap1": "TGACTCAG", "mef": "CTATAAATAG", **{f"x{n}": dna(random.Random(n), 8) for n in range(12)}}
LIBRARY = [matrix_for(name, word) for name, word in WORDS.items()]


def promoters_with_a_pair(n_with, n_without):
    """The first have ap1 10 to 14 bases before mef; the others have both far apart."""
    rng = random.Random(0)
    gaps = [rng.randint(10, 14) if n < n_with else rng.randint(60, 90) for n in range(n_with + n_without)]
    return [(dna(rng, 40) + WORDS["ap1"] + dna(rng, gap) + WORDS["mef"] + dna(rng, 200))[:200] for gap in gaps]


def settings_with(**changes):
    limits = Limits((0, 3), (0, 1), (1, 1), (50, 100), (1, 30), (1, 2))
    limits = limits._replace(**{name: changes.pop(name) for name in Limits._fields if name in changes})
    usual = {"weights": (1, 1, 1, 0.1, 0.3), "miss_cost": 0.5, "population": 20, "generations": 8, "patience": 8}
    return EvolutionSettings(
        limits, **usual | {"survival": 0.4, "recombination": 0.6, "mutation": 0.3, "prune": True} | changes
    )


def odds_index(device, library, gc, sequences, weights=None):
    strengths = Strengths(device, library, gc)
    return strengths.of(strengths.scan(sequences), weights)


def space_of(device, kind, texts, library=LIBRARY):
    sequences, levels = Sequences.of(texts), np.full(len(library), 6400)
    if kind == "affinity":
        index = odds_index(device, library, 0.5, sequences)
        return affinity_space(device, index, twins(library), sequences.lengths, 100)
    return paper_space(device, SiteIndex.of(Scanner(device, library, levels), sequences), twins(library), levels, 100)


def stacked(models, library):
    arrays = [model.to_array(library) for model in models]
    population = enc.empty_population(len(arrays), max(map(len, arrays)), max(own.shape[1] for own in arrays) - 1)
    for place, own in zip(population, arrays, strict=True):
        place[: len(own), : own.shape[1]] = own
    return population
