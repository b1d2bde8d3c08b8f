"""FASTA files, and the names that their headers hold."""

import math
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np

from cismo.errors import CismoError
from cismo.io.files import Reader, open_input, split_blocks
from cismo.io.region import Anchor, Region

IUPAC = b"ACGTUNRYSWKMBDHVXacgtunryswkmbdhvx"
_NOT_SEQUENCE = b" \t\r\n-.0123456789"  # layout, alignment gaps and GenBank's numbering
_BIOMART_NOTICE = re.compile(rb"\s*(Sequence unavailable|No [\w' ]+ (is|are) annotated)")  # in place of a sequence
_INTERVAL = re.compile(rb"""("?[^\s,]+"?[\t ,]+){1,2}?"?\d+"?[\t ,]+"?\d+"?([\t ,]|$)""")  # perhaps after a peak's id
_ANCHOR = re.compile(r"after_(start|summit)=(-?[0-9]{1,9})")
LINES_ABOVE_INTERVALS = 5  # a track line, or headings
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


def read_records(reader: Reader, most_bytes: float = math.inf) -> Iterator[tuple[list[str], bytes]]:
    """Each record's header words and letters. FASTA libraries reject byte-order marks, blank lines or empty records."""
    pieces = split_blocks((block.replace(b"\r", b"\n") for block in _blocks_within(reader, most_bytes)), b">")
    if preamble := [line for line in next(pieces).splitlines() if line.strip() and line[:1] not in b";#"]:
        if any(map(_INTERVAL.match, preamble[:LINES_ABOVE_INTERVALS])):
            raise CismoError(
                f"{reader.path} lists intervals, such as peaks, without their sequence. Make a store of them first, "
                f"with `cismo build --genome GENOME.fa --regions {shlex.quote(str(reader.path))} -o peaks.zarr`, "
                "and give that. `find` takes the same options, and --assembly hg38 can stand for the genome."
            )
        raise CismoError(
            f"{reader.path} is not FASTA, which is plain text that begins with a '>name' line. "
            "For an alignment, make a store first with `cismo build --maf`."
        )
    header = b""
    for piece in chain(pieces, [None]):
        if piece is not None and b"\n" not in piece:  # a '>' within a name line
            header += piece + b">"
            continue
        if piece is None and not header:
            return
        rest, _, body = (piece or b"").partition(b"\n")
        words = (header + rest if piece else header[:-1]).decode(errors="replace").split()
        header = b""
        letters = body.translate(None, _NOT_SEQUENCE)
        if letters.translate(None, IUPAC):
            letters = _dna_of(body, f"{reader.path}: sequence {''.join(words[:1])!r}")
        yield words, letters


def _blocks_within(reader: Reader, most_bytes: float) -> Iterator[bytes]:
    """A compressed file's true size is known only as it is read."""
    n_bytes = 0
    for block in reader.blocks():
        n_bytes += len(block)
        if n_bytes > most_bytes:
            raise too_large(reader.path)
        yield block


def too_large(path: Path) -> CismoError:
    return CismoError(f"{path} is too large to hold in memory; make a store of it with `cismo build`.")


def read_fasta(path: Path, report: Callable[[float], None], most_bytes: float = math.inf) -> Iterator[Region]:
    """`report` hears the share read so far. `most_bytes` limits the uncompressed size."""
    with open_input(path) as reader:
        for number, (words, letters) in enumerate(read_records(reader, most_bytes), 1):
            anchor = _take_anchor(words)
            header, reference = read_header(words or [f"sequence_{number}"]), np.frombuffer(letters, np.uint8)
            yield Region(
                header.name, reference, gene=header.gene, aliases=header.aliases, label=header.label, anchor=anchor
            )
            if number % 256 == 0:
                report(reader.fraction_read)


def _take_anchor(words: list[str]) -> Anchor | None:
    """Remove what `header_of` adds to a header, and return what it says."""
    if len(words) < 2 or not (told := _ANCHOR.fullmatch(words[-1])):
        return None
    words.pop()
    return Anchor("start" if told[1] == "start" else "summit", int(told[2]))


def header_of(name: str, gene: str, anchor: Anchor | None) -> str:
    """`anchor` is that of a region which was cut beyond it."""
    return " ".join([*dict.fromkeys([name, gene]), *([f"after_{anchor.kind}={anchor.downstream}"] if anchor else [])])


def regions_of(sequences: Mapping[str, str]) -> Iterator[Region]:
    """Sequences that were given in memory, by name."""
    for name, text in sequences.items():
        yield Region(name, np.frombuffer(_dna_of(text.encode(), f"Sequence {name!r}"), np.uint8))


def _dna_of(text: bytes, subject: str) -> bytes:
    if _BIOMART_NOTICE.match(text):
        return b""
    letters = text.translate(None, _NOT_SEQUENCE).removesuffix(b"[success]")  # BioMart's mark of a whole download
    if strange := letters.translate(None, IUPAC):
        cause = "it looks like protein" if len(strange) * 10 > len(letters) else "remove it or write N"
        raise CismoError(f"{subject} holds {chr(strange[0])!r}, which is not DNA; {cause}.")
    return letters


def write_fasta(file: TextIO, records: Iterable[tuple[str, str]]) -> None:
    for name, letters in records:
        file.write(f">{name}\n")
        file.writelines(letters[start : start + 80] + "\n" for start in range(0, len(letters), 80))


class Header(NamedTuple):
    name: str
    aliases: tuple[str, ...] = ()
    gene: str = ""
    label: str = ""  # the gene if `are_genes` finds so; it may as well be a species or a class


def read_header(words: Sequence[str]) -> Header:
    name, rest = words[0], words[1:]
    if "_up_" in name and (ucsc := _UCSC_UPSTREAM.fullmatch(name)):
        return Header(name, (ucsc[1],), gene=ucsc[1])
    if browser := _TABLE_BROWSER.fullmatch(name):
        return Header(name, (browser[1], *rest[:1]) if len(rest) == 1 else (browser[1],))
    if "|" in name:  # BioMart and GENCODE; a description among the fields holds spaces
        text = PLACE.sub("", name if len(rest) == 1 else " ".join(words))
        fields = [field for field in re.split(r"[|;]", text) if field]
        names = tuple(field for field in (*fields, *(rest if len(rest) == 1 else ())) if " " not in field)
        genes = [*filter(_ENSEMBL_GENE.fullmatch, names), *(n for n in names[1:] if not re.match(_TRANSCRIPT, n))]
        return Header(name, names, label="".join(genes[:1]))
    if not rest:
        return Header(name)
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
