"""The names that a FASTA header holds."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_TRANSCRIPT = r"[NX][MR]_\d+|ENS[A-Z]*T\d+|uc\d{3}[a-z]{3}|FBtr\d+"
# What `bedtools getfasta` adds to a name: its place, its strand or both. A store may add #2 to that.
PLACE = re.compile(r"(?<=.)(::\S+:\d+-\d+)?(\([-+.]?\))?(#\d+)?$")
_UCSC_UPSTREAM = re.compile(r"(.+)_up_\d+_.+_\d+_[fr]")
_TABLE_BROWSER = re.compile(rf"[A-Za-z0-9]+_\w+?_((?:{_TRANSCRIPT})(?:\.\d+)?)(?:_\d+)?")
_ENSEMBL_GENE = re.compile(r"ENS[A-Z]*G\d+(\.\d+)?")
_KEYED = re.compile(r"\[?(gene|gene_id|gene_name|gene_symbol|symbol|locus_tag)[=:]([^\s\];,]+)[\];,]?", re.IGNORECASE)
_NO_TRANSCRIPT = re.compile(r".*(peak|region|site|enh|:\d+-\d+).*|seq.*", re.IGNORECASE)
# A gene's name has a capital or a digit, and is no number, place or class.
_NO_GENE = re.compile(r"[^A-Z0-9]*|[^A-Za-z]*|.*[=:].*|(?i:(chr|scaf|contig|cluster|group|class|set|module).*|up|down)")
# chr1:100-200, 1:100..200, mm9_chr1_100_200_+ and the like. UCSC's NM_1_up_1000_chr1_100_f has no such range.
_RANGE = re.compile(r"[^:]:\d+(-|\.\.)\d+|chr[^_]*[_-]\d+[_-]\d+", re.IGNORECASE)
_PEAK = re.compile(r"peak|summit", re.IGNORECASE)
_PROMOTER = re.compile(r"promoter|upstream|(?<![a-z])tss", re.IGNORECASE)
_MINUS_STRAND = re.compile(r"(\(-\)|[_:]-|:-1)$")
SAMPLED_NAMES = 200
MOST_ISOFORMS = 30  # per gene, on average over a file
MOST_UNKNOWN_ISOFORMS = 3  # likewise, where the records' names are of no known kind


class Header(NamedTuple):
    name: str
    aliases: tuple[str, ...] = ()
    gene: str = ""
    label: str = ""  # the gene if `are_genes` finds so; it may as well be a species or a class


def read_header(words: Sequence[str]) -> Header:
    name, rest = words[0], words[1:]
    if ucsc := _UCSC_UPSTREAM.fullmatch(name):
        return Header(name, (ucsc[1],), gene=ucsc[1])
    if browser := _TABLE_BROWSER.fullmatch(name):
        return Header(name, (browser[1], *rest[:1]) if len(rest) == 1 else (browser[1],))
    if "|" in name:  # BioMart and GENCODE; a description among the fields holds spaces
        text = PLACE.sub("", name if len(rest) == 1 else " ".join(words))
        fields = [field for field in re.split(r"[|;]", text) if field]
        names = tuple(field for field in (*fields, *(rest if len(rest) == 1 else ())) if " " not in field)
        genes = [*filter(_ENSEMBL_GENE.fullmatch, names), *(n for n in names[1:] if not re.match(_TRANSCRIPT, n))]
        return Header(name, names, label="".join(genes[:1]))
    if keyed := tuple(match[2] for word in rest if (match := _KEYED.fullmatch(word))):
        return Header(name, keyed, label=keyed[0])
    # Among several words, the second may begin a description. SGD and EPD show by the third that it is a name.
    is_named = len(rest) == 1 or (len(rest) > 1 and rest[1].startswith(("SGDID:", ":+", ":-")))
    return Header(name, (rest[0],), label=rest[0]) if is_named else Header(name)


def are_peaks(names: Sequence[str], has_minus_strand: bool) -> bool:
    """Whether these are the names of peaks. Promoters lie on both strands, as their genes do."""
    names = names[:: max(1, -(-len(names) // SAMPLED_NAMES))]

    def mostly(pattern: re.Pattern[str]) -> bool:
        return 2 * sum(bool(pattern.search(name)) for name in names) > len(names)

    has_both_strands = has_minus_strand or any(map(_MINUS_STRAND.search, names))
    return mostly(_PEAK) or (mostly(_RANGE) and not has_both_strands and not mostly(_PROMOTER))


def are_genes(names: Sequence[str], labels: Sequence[str]) -> bool:
    """Whether the records that share a label are the isoforms of a gene, as in `>transcript gene`."""
    distinct = set(labels)
    if all(map(_ENSEMBL_GENE.fullmatch, distinct)) and not any(map(_NO_TRANSCRIPT.fullmatch, names)):
        return True
    unlikely = sum(bool(_NO_GENE.fullmatch(label)) for label in distinct) / len(distinct)
    per_gene = len(labels) / len(distinct)
    if 2 * sum(bool(re.match(_TRANSCRIPT, name)) for name in names) > len(names):
        return unlikely < 0.5 and per_gene <= (MOST_ISOFORMS if len(distinct) > 1 else MOST_UNKNOWN_ISOFORMS)
    if unlikely > 0.25 or any(map(_NO_TRANSCRIPT.fullmatch, names)):
        return False
    return len(distinct) > 1 and per_gene <= MOST_UNKNOWN_ISOFORMS
