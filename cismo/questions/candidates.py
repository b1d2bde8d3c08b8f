"""What a user's genes and tables say about the factors themselves."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.statistics import SIGNIFICANT
from cismo.io.files import read_text
from cismo.io.gene_table import GeneTable
from cismo.io.genes import Matched
from cismo.io.motifs import DATA
from cismo.io.source import Source
from cismo.methods.controls import Comparison
from cismo.methods.job import Job
from cismo.options.shared import RankingOptions
from cismo.questions.genes import gene_table, table_of


@dataclass(frozen=True)
class GeneStates:
    """A gene is taken to be *expressed* if it is listed. Genes go by their names in upper case."""

    source: Source
    spelling: dict[str, str]  # of the expressed ones
    change: dict[str, float]  # of those that changed: above 0 for up, and 0 for a member of the set

    @classmethod
    def of(cls, job: Job, options: RankingOptions, matched: Matched, comparison: Comparison) -> Self:
        source, ranking, universe = comparison.promoters.source, comparison.ranking, comparison.universe
        if source.regions.has_nearest_genes:  # a peak says little of the gene beside it
            return cls(source, {}, {})
        genes = source.regions.gene[comparison.promoters.rows]
        listed, table = [*genes.tolist(), *matched.unmatched], _table(job, source, options)
        if ranking is None:
            change = dict.fromkeys(listed if options.genes is not None else [], 0.0)
            listed = [*change, *(table.names if table else [])]
            if comparison.given and universe is not None and universe.source is source:
                listed += source.regions.gene[universe.rows].tolist()
        elif table and (tested := _significant_changes(table)) is not None:
            change = {_gene_of(source, name): effect for name, effect in tested.items()}
        else:
            change = _chosen(genes, ranking.scores, ranking.high | ranking.low)
        return cls(source, {name.upper(): name for name in listed}, {name.upper(): own for name, own in change.items()})

    def sort(self, factors: Iterable[str], is_up: bool) -> tuple[list[str], list[str]]:
        """Each once, as the input spells it: the changed, the expressed, the input's other genes, and the rest.

        Also the changed ones alone, each with its direction. Those that changed most in the family's direction lead.
        """
        places, notes = dict[str, tuple[bool, float, bool, bool]](), dict[str, str]()
        for factor in {factor.upper(): factor for factor in factors}.values():
            known_as = factor if self.source.lookup.find(factor).rows else self._as_orf(factor)
            gene = _gene_of(self.source, known_as)
            key, is_absent = gene.upper(), not self.source.lookup.find(known_as).rows
            name = self.spelling.get(key, gene) if key == factor.upper() else factor
            change = self.change.get(key)
            places[name] = change is None, (change or 0) * (-1 if is_up else 1), key not in self.spelling, is_absent
            if change is not None:
                notes[name] = f"{name} ({'up' if change > 0 else 'down'})" if change else name
        ordered = sorted(places, key=places.__getitem__)
        return ordered, [notes[name] for name in ordered if name in notes]

    def _as_orf(self, factor: str) -> str:
        """Yeast's genes often go by their ORFs alone."""
        orf = _yeast_orfs().get(factor, factor)
        return orf if self.source.lookup.find(orf).rows else factor


@cache
def _yeast_orfs() -> dict[str, str]:
    return {symbol: orf for orf, symbol in map(str.split, read_text(DATA / "yeast-names.tsv.xz").splitlines())}


def _table(job: Job, source: Source, options: RankingOptions) -> GeneTable | None:
    """That of the ranking, or that whose rows the set was picked from."""
    origin = table_of(job, options.genes if options.ranking is None and options.picks_rows else options.ranking)
    if origin is None or (isinstance(origin, Path) and origin.is_dir()):
        return None
    return gene_table(job, source, origin, options.gene_column)


def _significant_changes(table: GeneTable) -> dict[str, float] | None:
    """None unless the table is of one comparison: an effect, with a p-value or its adjusted form or both."""
    if not (effect := table.effect_column) or not 0 < len(table.p_columns) <= 2:
        return None
    is_significant = np.max([table.loose_values(heading) for heading in table.p_columns], axis=0) <= SIGNIFICANT
    return _chosen(np.array(table.names), table.effects(effect), is_significant)


def _chosen(names: Array, values: Array, which: Array) -> dict[str, float]:
    which = which & ~np.isnan(values)
    return dict(zip(names[which].tolist(), values[which].tolist(), strict=True))


def _gene_of(source: Source, name: str) -> str:
    rows = source.lookup.find(name).rows
    return str(source.regions.gene[rows[0]]) if rows else name
