"""FASTA files."""

import math
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import TextIO

import numpy as np

from cismo.errors import CismoError
from cismo.io.catalog import Catalog
from cismo.io.fasta_names import read_header
from cismo.io.files import Reader, open_input, split_blocks
from cismo.io.region import Anchor, Region

IUPAC = b"ACGTUNRYSWKMBDHVXacgtunryswkmbdhvx"
_NOT_SEQUENCE = b" \t\r\n-.0123456789"  # layout, alignment gaps and GenBank's numbering
_BIOMART_NOTICE = re.compile(rb"\s*(Sequence unavailable|No [\w' ]+ (is|are) annotated)")  # in place of a sequence
_INTERVAL = re.compile(rb"""("?[^\s,]+"?[\t ,]+){1,2}?"?\d+"?[\t ,]+"?\d+"?([\t ,]|$)""")  # perhaps after a peak's id
_ANCHOR = re.compile(r"after_(start|summit)=(-?[0-9]{1,9})")
LINES_ABOVE_INTERVALS = 5  # a track line, or headings


def read_records(reader: Reader, most_bytes: float = math.inf) -> Iterator[tuple[list[str], bytes]]:
    """Each record's header words and letters. FASTA libraries reject byte-order marks, blank lines or empty records."""
    pieces = split_blocks((block.replace(b"\r", b"\n") for block in _blocks_within(reader, most_bytes)), b">")
    if preamble := [line for line in next(pieces).splitlines() if line.strip() and line[:1] not in b";#"]:
        if any(map(_INTERVAL.match, preamble[:LINES_ABOVE_INTERVALS])):
            raise CismoError(
                f"{reader.path} lists intervals, such as peaks, without their sequence. Make a store of them first, "
                f"with `cismo build --genome GENOME.fa --regions {shlex.quote(str(reader.path))} -o peaks.zarr`, "
                "and give that."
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
        yield words, _dna_of(body, f"{reader.path}: sequence {''.join(words[:1])!r}")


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


def header_of(catalog: Catalog, row: int) -> str:
    """The region's name and gene and, if it was cut beyond its anchor, by how many bases."""
    words = list(dict.fromkeys([catalog.name[row], catalog.gene[row]]))
    if catalog.downstream:
        words.append(f"after_{catalog.anchor_kind}={catalog.length[row] - catalog.anchor[row]}")
    return " ".join(words)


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
