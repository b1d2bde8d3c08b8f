"""Annotations, recognised by content: GFF3, GTF, genePred and its refGene and refFlat forms, BED and narrowPeak."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

from cismo.errors import CismoError
from cismo.io.catalog import is_secondary
from cismo.io.genome import gff
from cismo.io.genome.features import WHOLE_NUMBER, Feature, Line, lines_of, span

log = logging.getLogger(__name__)


def read_annotation(path: Path) -> list[Feature]:
    """In the file's order, but for a gene's canonical transcript, which comes first."""
    lines = lines_of(path)
    if (first := next(lines, None)) is None:
        raise CismoError(f"{path} holds no features; check that it is the right file.")
    words, columns = first.text.split(), first.text.split("\t")
    strand_at = next((at for at in (2, 3) if words[at : at + 1] in (["+"], ["-"])), 0)
    lines = chain([first], lines)
    if len(columns) >= 8 and columns[6] in ("+", "-", ".", "?") and not (columns[1] + columns[2]).isdecimal():
        features = gff.read(lines)
    elif strand_at and len(words) >= strand_at + 8:
        features = list(_gene_predictions(lines, strand_at))
    elif len(words) >= 3 and all(map(WHOLE_NUMBER.fullmatch, words[1:3])):
        features = list(_intervals(lines))
    else:
        raise first.error("this is not GTF, GFF3, genePred, BED or narrowPeak")
    if not features:
        raise CismoError(f"{path} holds no genes or transcripts; check that it is the right file.")
    return _with_genes(features)


def _gene_predictions(lines: Iterable[Line], strand_at: int) -> Iterator[Feature]:
    for line in lines:
        fields = line.text.split("\t") if "\t" in line.text else line.text.split()
        if len(fields) < strand_at + 8 or fields[strand_at] not in ("+", "-"):
            raise line.error("a genePred row needs 10 or more fields, as the first has; the file may be cut short")
        name, chromosome, strand, start, end, *rest = fields[strand_at - 2 :]
        is_flat = strand_at == 3 and not fields[0].isdecimal()
        symbol = fields[0] if is_flat else "".join(rest[6:7])
        yield Feature(
            name, chromosome, *span(line, start, end), 1 if strand == "+" else -1, symbol=symbol, gene_id=symbol
        )


def _intervals(lines: Iterable[Line]) -> Iterator[Feature]:
    for line in lines:
        fields = [
            field.strip() for field in (line.text.split("\t") if line.text.count("\t") > 1 else line.text.split())
        ]
        chromosome, first, last, name, _, strand, *rest = [*fields, *[""] * 6][: max(6, len(fields))]
        start, end = span(line, first, last)
        if len(fields) in (4, 5) and fields[-1] in ("+", "-"):  # hand-made files leave out the score
            name, strand = name if len(fields) == 5 else "", fields[-1]
        if strand not in ("+", "-", ".", ""):
            raise line.error(f"the sixth field is the strand, not {strand!r}")
        is_peak = len(rest) == 4 and re.fullmatch(r"\d{1,9}", rest[3]) and start + int(rest[3]) <= end
        name = f"{chromosome}:{start}-{end}" if name in ("", ".") else name
        yield Feature(
            name,
            chromosome,
            start,
            end,
            {"+": 1, "-": -1}.get(strand, 0),
            summit=start + int(rest[3]) if is_peak else None,
        )


def _with_genes(features: list[Feature]) -> list[Feature]:
    """A gene goes by its symbol, unless different genes share that."""
    holders = defaultdict(set)
    for feature in features:
        if not is_secondary(feature.chromosome):
            holders[feature.symbol].add(feature.gene_id.removesuffix("_PAR_Y"))
    first_seen: dict[str, int] = {}
    named = []
    for feature in features:
        gene = (feature.symbol if len(holders[feature.symbol]) <= 1 else "") or feature.gene_id or feature.name
        aliases = dict.fromkeys((feature.symbol, feature.gene_id, *feature.aliases))
        named.append(
            replace(feature, gene=gene, aliases=tuple(a for a in aliases if a not in ("", gene, feature.name)))
        )
        first_seen.setdefault(gene, len(named))
    if any(feature.canonical for feature in named):
        named.sort(key=lambda feature: (first_seen[feature.gene], not feature.canonical))
    return named
