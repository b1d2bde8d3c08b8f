"""Annotations, recognised by content: GFF3, GTF, genePred and its refGene and refFlat forms, and intervals."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from urllib.parse import unquote

from msgspec.structs import replace

from cismo.errors import CismoError
from cismo.io.genome.features import ID_PREFIX, STRANDS, Feature, Line, are_whole, is_gff, lines_of, span
from cismo.io.genome.intervals import FORMATS, read_intervals
from cismo.io.region_table import is_secondary
from cismo.io.tables import FrameTable, TableSource, is_workbook

_TRANSCRIPT = re.compile(r"\w*RNA|\w*transcript|\w_gene_segment")
_PARTS = ("exon", "CDS", "start_codon", "stop_codon", "UTR", "5UTR", "3UTR", "five_prime_utr", "three_prime_utr")
_GTF_ATTRIBUTE = re.compile(r'(\w+)\s+(?:"([^"]*)"|([^;\s]+))')
_CANONICAL = re.compile(r"MANE.Select|RefSeq.Select|Ensembl_canonical")
# The attributes that name a gene or its products, and not an exon, a start site, a species or a program.
_NAMING = re.compile(
    r"(?!logic|exon|tss|tax|p_id|id$|.*parent)\w*(name|alias|synonym|symbol|gene|locus|locus_tag|id|accession|curie)s?",
    re.IGNORECASE,
)
_GFF3 = re.compile(r"\s*[\w.-]+=")
_GTF_IDS = re.compile(r'_id(?:(?<=gene_id)|(?<=transcript_id)) "[^"]*"')  # a plain start is found far quicker
_CIRCULAR = re.compile(r'is_circular[= ]"?true', re.IGNORECASE)

Key = tuple[str, str, int]  # id, chromosome and strand: an id may stand at several loci


def read_annotation(origin: TableSource, columns: Sequence[str] = ()) -> list[Feature]:
    """In the file's order, but for a gene's canonical transcript, which comes first. `columns` are for intervals."""
    is_table = isinstance(origin, FrameTable) or is_workbook(origin) or bool(columns)
    lines = iter(()) if isinstance(origin, FrameTable) or is_table else lines_of(origin)
    first = next(lines, Line(origin, 0))
    if is_gff(first.text.split("\t")):
        features = _read_gff(chain([first], lines))
    elif strand_at := _gene_prediction_strand(_fields(first)):
        features = list(_gene_predictions(chain([first], lines), strand_at))
    else:
        features = read_intervals(origin, columns) if is_table or first.number else []
    if not features:
        raise CismoError(f"{origin} holds no features such as genes or peaks; give {FORMATS}.")
    return _with_genes(features)


def _fields(line: Line) -> list[str]:
    return line.text.split("\t" if "\t" in line.text else None)


def _gene_prediction_strand(fields: list[str]) -> int | None:
    """The index of the strand, if this is a genePred row. refGene and refFlat have one more field before it."""
    for index in (2, 3):
        if len(fields) >= index + 8 and fields[index] in ("+", "-") and are_whole(fields, index + 1, 5):
            return index if "," in fields[index + 6] or not are_whole(fields, 1) else None
    return None


def _gene_predictions(lines: Iterable[Line], strand_at: int) -> Iterator[Feature]:
    for line in lines:
        fields = _fields(line)
        if len(fields) < strand_at + 8 or fields[strand_at] not in ("+", "-"):
            raise line.error("a genePred row needs 10 or more fields, as the first has; the file may be cut short")
        name, chromosome, strand, start, end, *rest = fields[strand_at - 2 :]
        is_flat = strand_at == 3 and not fields[0].isdecimal()
        symbol = fields[0] if is_flat else "".join(rest[6:7]) if are_whole(rest, 5, 1) else ""  # knownGene has none
        yield Feature(
            name, chromosome, *span(line, start, end), 1 if strand == "+" else -1, symbol=symbol, gene_id=symbol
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


def _read_gff(lines: Iterable[Line]) -> list[Feature]:
    """Each transcript, and each gene that has none."""
    genes: dict[Key, Feature] = {}
    transcripts: dict[Key, Feature] = {}
    circumferences: dict[str, int] = {}
    by_ids: dict[tuple[str, ...], Feature] = {}  # each exon of a GTF repeats its transcript's attributes
    for line in lines:
        columns = line.text.split("\t")
        if len(columns) < 8:
            raise line.error("a GFF or GTF row needs 9 fields separated by tabs; the file may be cut short")
        chromosome, _, kind, start, end, _, sign, _, text, *_ = [*columns, ""]
        text = text[1:-1].replace('""', '"') if text.startswith('"') else text  # as a spreadsheet saves it
        if start == "1" and _CIRCULAR.search(text):
            circumferences[chromosome] = span(line, start, end, 1)[1]
        is_gene, is_gff3 = kind.endswith("gene"), bool(_GFF3.match(text))
        # GFF3 spells out its transcripts; an older file may leave them to be pieced together.
        is_part = kind in _PARTS and (not is_gff3 or (kind == "CDS" and "Parent=" not in text))
        is_bare = not is_gff3 and len(text.split(None, 1)) == 1  # AUGUSTUS's gene lines; their parts say it all
        if is_bare or not (is_gene or is_part or _TRANSCRIPT.fullmatch(kind)):
            continue
        ids = () if is_gene else tuple(_GTF_IDS.findall(text))
        named = by_ids[ids] = (len(ids) > 1 and by_ids.get(ids)) or _named(text, is_gene, is_gff3)
        if not named.name:
            raise line.error(f"this {kind} has no ID, transcript_id or name")
        (low, high), strand = span(line, start, end, 1), STRANDS.get(sign, 0)
        found, key = genes if is_gene else transcripts, (named.name, chromosome, strand)
        if key in found and is_gff3 and not is_part:  # a whole gene or transcript whose id is taken
            key = f"{named.name} {line.number}", chromosome, strand
        if (earlier := found.get(key)) is None:
            found[key] = replace(named, chromosome=chromosome, start=low, end=high, strand=strand)
        elif earlier.gene_id != named.gene_id:
            raise line.error(f"{named.name} is in two genes, {earlier.gene_id} and {named.gene_id}; rename one")
        elif low < earlier.start or high > earlier.end:
            found[key] = replace(earlier, start=min(earlier.start, low), end=max(earlier.end, high))
    return [replace(own, circumference=circumferences.get(own.chromosome, 0)) for own in _joined(genes, transcripts)]


def _named(text: str, is_gene: bool, is_gff3: bool) -> Feature:
    """What the attributes say, as a feature without a place."""
    values: dict[str, list[str]] = defaultdict(list)
    if is_gff3:
        for key, _, listed in (item.strip().partition("=") for item in text.split(";")):
            values[key] += map(unquote, filter(None, listed.split(",")))
    else:
        for key, quoted, bare in _GTF_ATTRIBUTE.findall(text):
            values[key].append(quoted or bare)

    def first(*keys: str) -> str:
        return next((value for key in keys for value in values.get(key, ()) if value), "")

    def versioned(kind: str) -> str:
        return ".".join(filter(None, [first(f"{kind}_id"), first(f"{kind}_version")]))

    if is_gff3:
        name = ID_PREFIX.sub("", first("ID", "locus_tag", "Name"))
        gene = name if is_gene else ID_PREFIX.sub("", first("Parent", "geneID", "gene_id"))
        symbol = first("gene", "gene_name", "Name" if is_gene else "")
    else:
        gene, name = versioned("gene") or first("name"), versioned("transcript")
        symbol = first("gene_name", "gene", "gene_symbol")
        name = gene if is_gene or not name or name.startswith("unknown_transcript") else name
    return Feature(name, "", 0, 0, 0, symbol, gene, tuple(_aliases(values)), bool(_CANONICAL.search(text)))


def _aliases(values: Mapping[str, Sequence[str]]) -> Iterator[str]:
    for key in filter(_NAMING.fullmatch, values):
        for value in values[key]:
            # NCBI joins old locus tags with escaped commas. Other names, such as ADE5,7, may hold one.
            yield from value.split(",") if key == "old_locus_tag" else [value]
    for reference in (*values.get("Dbxref", ()), *values.get("db_xref", ())):
        database, _, id = reference.partition(":")
        # A bare number is taken for an Entrez id, so other databases' numbers keep their prefix.
        yield from [id, reference] if database == "GeneID" else [reference if id.isdecimal() else id]


def _joined(genes: dict[Key, Feature], transcripts: dict[Key, Feature]) -> list[Feature]:
    features, parents = [], set()
    for transcript in transcripts.values():
        key = transcript.gene_id or transcript.name, transcript.chromosome, transcript.strand
        parents.add(key)
        if gene := genes.get(key):
            transcript = replace(
                transcript, symbol=gene.symbol or transcript.symbol, aliases=transcript.aliases + gene.aliases
            )
        elif key in transcripts and key[0] != transcript.name:
            continue  # cut from a longer transcript, as a miRNA is
        features.append(transcript)
    return features + [gene for key, gene in genes.items() if key not in parents]
