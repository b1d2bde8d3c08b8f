"""The result of `motifs`."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cismo.api.result import Result, frame, site_table
from cismo.engine.dna import Array, Sequences
from cismo.engine.matrix import Matrix, Sites
from cismo.engine.oligomers.search import Oligomer
from cismo.io.catalog import Catalog
from cismo.io.motifs import meme
from cismo.io.output import Table, columns_of

if TYPE_CHECKING:
    import pandas as pd

MOTIF_COLUMNS = ("motif", "consensus", "score", "p_value", "mask", "n_genes", "n_sites", "best_match")
OLIGOMER_COLUMNS = ("width", "mismatches", "rank", "oligomer", "score", "n_sequences", "reported")


@dataclass(frozen=True)
class Motif:
    matrix: Matrix
    sites: Sites
    consensus: str
    seed: str
    score: float
    mask: str
    p_value: float = math.nan


@dataclass(repr=False)
class MotifResult(Result):
    found: list[Motif]
    rankings: dict[int, list[Oligomer]]
    catalog: Catalog
    rows: Array
    sequences: Sequences
    run: dict[str, Any]

    @property
    def motifs(self) -> "pd.DataFrame":
        return frame(self.motif_table())

    @property
    def oligomers(self) -> "pd.DataFrame":
        return frame(self.tables()["oligomers"])

    @property
    def sites(self) -> "pd.DataFrame":
        return frame(self.tables()["sites"])

    def motif_table(self) -> Table:
        rows = [
            {
                "motif": motif.matrix.id,
                "consensus": motif.consensus,
                "score": motif.score,
                "p_value": motif.p_value,
                "mask": motif.mask,
                "n_genes": len(np.unique(motif.sites.sequence)),
                "n_sites": len(motif.sites),
                "best_match": "",
            }
            for motif in self.found
        ]
        return columns_of(rows, MOTIF_COLUMNS)

    def tables(self) -> dict[str, Table]:
        seeds = {motif.seed for motif in self.found}
        oligomers = [
            dict(
                zip(
                    OLIGOMER_COLUMNS,
                    (width, o.mismatches, rank, o.word, o.score, o.n_sequences, o.word in seeds),
                    strict=True,
                )
            )
            for width, ranking in self.rankings.items()
            for rank, o in enumerate(ranking, 1)
        ]
        return {
            "motifs": self.motif_table(),
            "oligomers": columns_of(oligomers, OLIGOMER_COLUMNS),
            "sites": site_table(self.catalog, self.rows, self.sequences, ((m.matrix, m.sites) for m in self.found)),
        }

    def write_others(self, folder: Path) -> None:
        text = meme.write([motif.matrix for motif in self.found], self.sequences.letter_frequencies())
        (folder / "motifs.meme").write_text(text, encoding="utf-8")
