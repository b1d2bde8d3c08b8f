"""The result of `motifs`."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cismo.api.result import ResultWithSites, frame
from cismo.cluster.promoters import Promoters
from cismo.engine.dna import Sequences
from cismo.engine.matrix import Matrix, Sites
from cismo.engine.oligomers.search import Oligomer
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
class MotifResult(ResultWithSites):
    found: list[Motif]
    rankings: dict[int, list[Oligomer]]
    promoters: Promoters
    sequences: Sequences
    run: dict[str, Any]

    @property
    def motifs(self) -> "pd.DataFrame":
        return frame(self.motif_table())

    @property
    def oligomers(self) -> "pd.DataFrame":
        return frame(self.tables()["oligomers"])

    def site_groups(self) -> list[tuple[Matrix, Sites, dict[str, Any]]]:
        return [(motif.matrix, motif.sites, {}) for motif in self.found]

    def headline(self) -> dict[str, Any]:
        best = {name: column[0] for name, column in self.motif_table().items() if column}
        p_value = None if math.isnan(best.get("p_value", math.nan)) else best["p_value"]
        shown = {"consensus": best.get("consensus"), "p_value": p_value, "best_match": best.get("best_match")}
        return {"regions": len(self.promoters), **shown, "score": best.get("score")}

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
        }

    def write(self, folder: Path) -> None:
        super().write(folder)
        text = meme.write([motif.matrix for motif in self.found], self.sequences.letter_frequencies())
        (folder / "motifs.meme").write_text(text, encoding="utf-8")
