"""What a user's genes and tables say about the factors themselves."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from cismo.io.genes import Matched
from cismo.io.names import Lookup
from cismo.methods.controls import Comparison
from cismo.methods.job import Job
from cismo.options.shared import GeneChoice
from cismo.questions.genes import gene_table, table_of


@dataclass(frozen=True)
class GeneStates:
    """A gene has *changed* if it is in the set or at an end of the ranking. It is *expressed* if it is listed."""

    lookup: Lookup
    genes: list[str]  # of each region
    changed: set[str]
    expressed: set[str]

    @classmethod
    def of(cls, job: Job, options: GeneChoice, matched: Matched, comparison: Comparison) -> Self:
        source, ranking, universe = comparison.promoters.source, comparison.ranking, comparison.universe
        genes, rows = source.regions.gene, comparison.promoters.rows
        listed = [*genes[rows].tolist(), *matched.unmatched]
        if source.regions.has_nearest_genes:  # a peak says little of the gene beside it
            changed, expressed = list[str](), list[str]()
        elif ranking is not None:
            changed, expressed = genes[rows[ranking.high | ranking.low]].tolist(), listed
        else:
            changed, expressed = listed if options.genes is not None else [], []
            if comparison.given and universe is not None and universe.source is source:
                expressed = genes[universe.rows].tolist()
            elif options.picks_rows and (origin := table_of(job, options.genes)):
                expressed = gene_table(job, source, origin, options.gene_column).names
        return cls(source.lookup, genes.tolist(), *({name.upper() for name in own} for own in (changed, expressed)))

    def sort(self, factors: Iterable[str]) -> tuple[list[str], list[str]]:
        """Each once: the changed, the expressed, the input's other genes, the rest. Also the changed ones alone."""
        genes: dict[str, list[str]] = {}  # by each factor, spelt as the input spells it
        for factor in factors:
            own = [self.genes[row] for row in self.lookup.find(factor).rows]
            genes.setdefault(next((gene for gene in own if gene.upper() == factor.upper()), factor), own)
        places: dict[str, tuple[bool, bool, bool]] = {}
        for factor, own in genes.items():
            names = {name.upper() for name in (factor, *own)}
            if factor.upper() not in map(str.upper, places):
                places[factor] = names.isdisjoint(self.changed), names.isdisjoint(self.expressed), not own
        ordered = sorted(places, key=places.__getitem__)
        return ordered, [factor for factor in ordered if not places[factor][0]]
