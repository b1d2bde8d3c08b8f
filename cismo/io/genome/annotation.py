"""Annotations, recognised by content: GFF3, GTF, genePred and its refGene and refFlat forms, and intervals."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from urllib.parse import unquote

from msgspec.structs import replace

from cismo.errors import CismoError
from cismo.io.genome.features import STRANDS, Feature, Line, are_whole, is_gff, lines_of, span
from cismo.io.genome.intervals import read_intervals
from cismo.io.region_table import is_secondary
from cismo.io.tables import FrameTable, TableSource, is_workbook

_TRANSCRIPT = re.compile(r"\w*RNA|\w*transcript|\w_gene_segment")
_PARTS = ("exon", "CDS", "start_codon", "stop_codon", "UTR", "5UTR", "3UTR", "five_prime_utr", "three_prime_utr")
_GTF_ATTRIBUTE = re.compile(r'(\w+)\s+(?:"([^"]*)"|([^;\s]+))')
_PREFIX = re.compile(r"^(rna-|gene-|cds-|transcript:|gene:)")
_CANONICAL = re.compile(r"MANE.Select|RefSeq.Select|Ensembl_canonical")
_ALIASES = (
    *("Name", "Alias", "gene_id", "gene_synonym", "transcript_id", "transcript_name"),
    *("locus_tag", "old_locus_tag", "standard_name"),
)
_CIRCULAR = re.compile(r'is_circular[= ]"?true', re.IGNORECASE)

Key = tuple[str, str, int]  # id, chromosome and strand: an id may stand at several loci


def read_annotation(path: TableSource) -> list[Feature]:
    """In the file's order, but for a gene's canonical transcript, which comes first."""
    if isinstance(path, FrameTable) or is_workbook(path):
        return _with_genes(read_intervals(path))
    first = next(lines_of(path), None)
    text = first.text if first else ""
    if is_gff(text.split("\t")):
        features = _read_gff(lines_of(path))
    elif strand_at := _gene_prediction_strand(text.split("\t") if "\t" in text else text.split()):
        features = list(_gene_predictions(lines_of(path), strand_at))
    else:
        features = read_intervals(path)
    if not features:
        raise CismoError(f"{path} holds no genes or transcripts; check that it is the right file.")
    return _with_genes(features)


def _gene_prediction_strand(fields: list[str]) -> int | None:
    """The index of the strand, if this is a genePred row. refGene and refFlat have one more field before it."""
    for index in (2, 3):
        if len(fields) >= index + 8 and fields[index] in ("+", "-") and are_whole(fields, index + 1, 5):
            return index if "," in fields[index + 6] or not are_whole(fields, 1) else None
    return None


def _gene_predictions(lines: Iterable[Line], strand_at: int) -> Iterator[Feature]:
    for line in lines:
        fields = line.text.split("\t") if "\t" in line.text else line.text.split()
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
    for line in lines:
        columns = line.text.split("\t")
        if len(columns) < 8:
            raise line.error("a GFF or GTF row needs 9 fields separated by tabs; the file may be cut short")
        chromosome, _, kind, start, end, _, sign, _, text, *_ = [*columns, ""]
        if start == "1" and _CIRCULAR.search(text):
            circumferences[chromosome] = span(line, start, end, 1)[1]
        is_gene, is_gff3 = kind.endswith("gene"), bool(re.match(r"\s*[\w.-]+=", text))
        # GFF3 spells out its transcripts; an older file may leave them to be pieced together.
        is_part = kind in _PARTS and (not is_gff3 or (kind == "CDS" and "Parent=" not in text))
        is_bare = not is_gff3 and len(text.split()) == 1  # AUGUSTUS's gene lines; their parts say it all
        if is_bare or not (is_gene or is_part or _TRANSCRIPT.fullmatch(kind)):
            continue
        place = Feature("", chromosome, *span(line, start, end, 1), STRANDS.get(sign, 0))
        feature = _from_gff3(place, text, is_gene) if is_gff3 else _from_gtf(place, text, is_gene)
        if not feature.name:
            raise line.error(f"this {kind} has no ID, transcript_id or name")
        found, key = genes if is_gene else transcripts, (feature.name, chromosome, place.strand)
        if (earlier := found.get(key)) is None:
            found[key] = feature
        elif is_gff3 and not is_part:  # a whole gene or transcript whose id is taken
            found[f"{feature.name} {line.number}", chromosome, place.strand] = feature
        elif earlier.gene_id != feature.gene_id:
            raise line.error(
                f"transcript {feature.name} is in two genes, {earlier.gene_id} and {feature.gene_id}; rename one"
            )
        elif feature.start < earlier.start or feature.end > earlier.end:
            found[key] = replace(earlier, start=min(earlier.start, feature.start), end=max(earlier.end, feature.end))
    return [
        replace(feature, circumference=circumferences[feature.chromosome])
        if feature.chromosome in circumferences
        else feature
        for feature in _joined(genes, transcripts)
    ]


def _aliases(values: Mapping[str, Sequence[str]]) -> tuple[str, ...]:
    names = [name for key in _ALIASES for value in values.get(key, ()) for name in _listed(key, value)]
    for reference in (*values.get("Dbxref", ()), *values.get("db_xref", ())):
        database, _, id = reference.partition(":")
        # A bare number is taken for an Entrez id, so other databases' numbers keep their prefix.
        names += [id, reference] if database == "GeneID" else [reference if id.isdecimal() else id]
    return tuple(names)


def _listed(key: str, value: str) -> list[str]:
    """NCBI joins old locus tags with escaped commas. Other names, such as ADE5,7, may hold one."""
    return value.split(",") if key == "old_locus_tag" else [value]


def _from_gff3(place: Feature, text: str, is_gene: bool) -> Feature:
    pairs = (item.strip().partition("=") for item in text.split(";"))
    values = {key: [unquote(value) for value in listed.split(",") if value] for key, _, listed in pairs}
    first = {key: own[0] for key, own in values.items() if own}
    name = _PREFIX.sub("", first.get("ID") or first.get("locus_tag") or first.get("Name", ""))
    return replace(
        place,
        name=name,
        symbol=first.get("gene") or first.get("gene_name") or (first.get("Name", "") if is_gene else ""),
        gene_id=name if is_gene else _PREFIX.sub("", first.get("Parent", "")),
        aliases=_aliases(values),
        canonical=bool(_CANONICAL.search(text)),
    )


def _from_gtf(place: Feature, text: str, is_gene: bool) -> Feature:
    repeated: dict[str, list[str]] = {}
    for key, quoted, bare in _GTF_ATTRIBUTE.findall(text):
        repeated.setdefault(key, []).append(quoted or bare)
    values = {key: own[-1] for key, own in repeated.items()}

    def versioned(kind: str) -> str:
        return ".".join(values[key] for key in (f"{kind}_id", f"{kind}_version") if values.get(key))

    gene = versioned("gene") or values.get("name", "")
    transcript = versioned("transcript")
    return replace(
        place,
        name=gene if is_gene or not transcript or transcript.startswith("unknown_transcript") else transcript,
        symbol=values.get("gene_name") or values.get("gene", ""),
        gene_id=gene,
        aliases=_aliases(repeated),
        canonical=bool(_CANONICAL.search(text)),
    )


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
