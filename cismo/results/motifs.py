"""The result of `motifs`."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from cismo.engine.matrix import Matrix
from cismo.engine.motifs.locating import position_preference
from cismo.engine.naming import gives_name
from cismo.io.motifs import meme, read_written
from cismo.io.sites import Regions, SiteGroup
from cismo.io.tsv import Table, columns_of, rows_of
from cismo.methods.centring import Centring
from cismo.methods.motifs.motif import Motif, MotifSearch
from cismo.methods.spacing import Spaced
from cismo.results.base import SIGNIFICANT, Finding
from cismo.results.sites import regions_of, site_group
from cismo.results.spacing import SpacingTables, spacing_tables
from cismo.results.wording import chance

if TYPE_CHECKING:
    import pandas as pd

MOTIF_COLUMNS = "motif consensus score p_value mask n_genes n_sites best_match"
MOTIF_COLUMNS += " match_q_value position position_p_value conservation genes"
OLIGOMER_COLUMNS = "width mismatches rank oligomer score n_sequences reported"
MATCH_COLUMNS = "motif match name similarity p_value q_value"


@dataclass(repr=False)
class MotifTables(Finding):
    TABLES = ("motifs", "oligomers", "matches", "null", *SpacingTables.TABLES)
    OTHER_FILES = ("motifs.meme", "matches.meme")

    found: list[Matrix]  # best first, as the rows of the table of motifs
    known: list[Matrix]  # those that the table of matches names

    @classmethod
    def of(cls, search: MotifSearch, centring: Centring, spaced: Spaced | None, run: dict[str, Any]) -> Self:
        """`spaced` are the significant motifs, if there are any."""
        regions = replace(regions_of(search.promoters), summit=centring.summits)
        groups = [site_group(motif.matrix, motif.sites, search.sequences, regions) for motif in search.motifs]
        rows = [_motif_row(motif, group, search, regions) for motif, group in zip(search.motifs, groups, strict=True)]
        tables = {
            "motifs": {**columns_of(rows, MOTIF_COLUMNS.split()), **centring.column()},
            "oligomers": _oligomer_table(search),
            "matches": _match_table(search.motifs),
        }
        if "ends" in search.facts:
            tables["motifs"] = {
                **tables["motifs"],
                "end": [motif.end for motif in search.motifs],
                "z": [motif.z for motif in search.motifs],
            }
        if len(search.null):
            tables["null"] = {"score": search.null}
        if spaced is not None:
            tables |= spacing_tables(spaced)
        known = list(dict.fromkeys(match.matrix for motif in search.motifs for match in motif.matches))
        run = run | {"letter_frequencies": search.sequences.letter_frequencies().tolist()}
        run |= {"centres_tested": centring.p_values is not None, "spacings_tested": spaced is not None}
        return cls(tables, run, regions, groups, [motif.matrix for motif in search.motifs], known)

    @property
    def motifs(self) -> "pd.DataFrame":
        """A row for each motif, best first, as in motifs.tsv."""
        return self.frame("motifs")

    @property
    def oligomers(self) -> "pd.DataFrame":
        """The best words of each width."""
        return self.frame("oligomers")

    @property
    def matches(self) -> "pd.DataFrame":
        """The known matrices closest to each motif."""
        return self.frame("matches")

    @property
    def spacing(self) -> "pd.DataFrame":
        """The spacings of the significant motifs, as in spacing.tsv; empty if no motif is significant."""
        return self.frame("spacing")

    def as_library(self) -> list[Matrix]:
        return self.found

    @property
    def was_tested(self) -> bool:
        return self.run.get("is_tested", False)

    @property
    def significant(self) -> list[Matrix]:
        p_values = self.tables["motifs"]["p_value"]
        return [matrix for matrix, p in zip(self.found, p_values, strict=True) if p <= SIGNIFICANT]

    @property
    def is_significant(self) -> bool:
        return bool(self.significant)

    def resembled_by(self, motif: Matrix) -> list[tuple[Matrix, float]]:
        """The known matrices that are close enough to name it, each with its similarity."""
        known = {matrix.id: matrix for matrix in self.known}
        return [
            (known[row["match"]], row["similarity"])
            for row in rows_of(self.tables["matches"])
            if row["motif"] == motif.id and gives_name(row["similarity"], row["q_value"]) and row["match"] in known
        ]

    def regions_searched(self, row: dict[str, Any]) -> str:
        """Where the sites of a row of the table of motifs were sought, in words."""
        if "end" in row:
            return f"the {self.run['ends'][row['end']]:,} {row['end']}est regions"
        return f"{len(self.regions):,} regions"

    @property
    def verdict(self) -> str:
        if not self.found:
            if quorum := self.run["parameters"]["quorum"]:
                return f"No motif was found in more than {quorum:.0%} of the regions (--quorum)."
            return "No motif was found."
        best, n_significant = rows_of(self.tables["motifs"])[0], len(self.significant)
        described = best["consensus"]
        if alike := self.resembled_by(self.found[0]):
            labels = " or ".join(matrix.label for matrix, _ in alike[:2])
            described += f", which resembles {labels} (similarity {alike[0][1]:.2f})"
        described += f", in {best['n_genes']} of {self.regions_searched(best)}"
        if not self.was_tested:
            return f"The best motif is {described}. It was not tested against chance."
        p = chance("p", best["p_value"])
        if not n_significant:
            nulls = "shuffled rankings" if "ends" in self.run else "random sets"
            return f"No motif is significant: {nulls} give ones as good too often (best {p})."
        if n_significant == 1:
            return f"One motif is significant: {described} ({p})."
        return f"{n_significant} motifs are significant. The best is {described} ({p})."

    def headline(self) -> dict[str, Any]:
        best = rows_of(self.tables["motifs"])[0] if self.found else {}
        shown = {name: best.get(name) for name in ("consensus", "p_value", "best_match", "score")}
        tested = {"significant": len(self.significant)} if self.was_tested else {"p_value": None}
        if "ends" in self.run:
            shown |= {name: best.get(name) for name in ("end", "z")}
        return {"regions": self.run["set"]["regions"], **shown, **tested}

    def write(self, folder: Path) -> None:
        super().write(folder)
        background = np.array(self.run["letter_frequencies"])
        (folder / "motifs.meme").write_text(meme.write(self.found, background), encoding="utf-8")
        (folder / "matches.meme").write_text(meme.write(self.known), encoding="utf-8")

    @classmethod
    def _read_fields(cls, folder: Path, run: dict[str, Any]) -> dict[str, Any]:
        matrices = {"found": read_written(folder / "motifs.meme"), "known": read_written(folder / "matches.meme")}
        return super()._read_fields(folder, run) | matrices


def _motif_row(motif: Motif, group: SiteGroup, search: MotifSearch, regions: Regions) -> dict[str, Any]:
    alike = [match for match in motif.matches if gives_name(match.similarity, match.q_value)]
    genes = regions.gene[np.unique(motif.sites.sequence)].tolist()
    distinct = motif.distinct_sites or motif.sites
    position, position_p = position_preference(distinct, group.width, search.sequences, regions.anchors.bases)
    conservation = group.extra.get("conservation", np.empty(0))
    return {
        "motif": motif.matrix.id,
        "consensus": motif.consensus,
        "score": motif.score,
        "p_value": motif.p_value,
        "mask": motif.mask,
        "n_genes": len(genes),
        "n_sites": len(motif.sites),
        "best_match": "; ".join(match.matrix.label for match in alike),
        "match_q_value": alike[0].q_value if alike else math.nan,
        "position": position,
        "position_p_value": position_p,
        "conservation": float(conservation.mean()) if len(conservation) else math.nan,
        "genes": ",".join(genes),
    }


def _oligomer_table(search: MotifSearch) -> Table:
    seeds = {motif.seed for motif in search.motifs}
    rows = [
        (width, oligomer.mismatches, rank, oligomer.word, oligomer.score, oligomer.n_sequences, oligomer.word in seeds)
        for width, ranking in search.rankings.items()
        for rank, oligomer in enumerate(ranking, 1)
    ]
    return _table(OLIGOMER_COLUMNS, rows)


def _match_table(motifs: list[Motif]) -> Table:
    rows = [
        (motif.matrix.id, match.matrix.id, match.matrix.name, match.similarity, match.p_value, match.q_value)
        for motif in motifs
        for match in motif.matches
    ]
    return _table(MATCH_COLUMNS, rows)


def _table(names: str, rows: list[Any]) -> Table:
    return {name: [row[place] for row in rows] for place, name in enumerate(names.split())}
