"""What a search for new motifs gives."""

import math
from dataclasses import dataclass
from typing import Any

from cismo.engine.dna import Array, Sequences
from cismo.engine.matrix import Matrix, Sites
from cismo.engine.naming import Match
from cismo.engine.oligomers.search import Oligomer
from cismo.io.promoters import Promoters

Rankings = dict[int, list[Oligomer]]  # the best words of each width


@dataclass(frozen=True, eq=False)
class Motif:
    matrix: Matrix
    sites: Sites
    consensus: str
    seed: str  # the word that it grew from
    score: float
    mask: str
    p_value: float = math.nan
    matches: tuple[Match, ...] = ()  # the closest known matrices
    distinct_sites: Sites | None = None  # with shared DNA counted once
    end: str = ""  # of a ranking: high or low
    z: float = math.nan  # of its association with a ranking


@dataclass(frozen=True)
class MotifSearch:
    promoters: Promoters
    sequences: Sequences
    motifs: list[Motif]  # best first
    rankings: Rankings
    null: Array  # the best score of each null set
    facts: dict[str, Any]  # for run.json
