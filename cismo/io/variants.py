"""Variants from VCF or BCF, which htslib reads, or from a plain table."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from cismo.errors import CismoError
from cismo.io.files import BLOCK_BYTES, open_input
from cismo.io.genome.features import Chromosomes, is_whole
from cismo.io.tables import FrameTable, TableSource, is_missing, is_workbook, read_cells, stream_cells

log = logging.getLogger(__name__)
Record = tuple[str, int | None, str | None, Sequence[str]]  # chromosome, position from 1, id; ref, then each alt
Allele = tuple[str, int, str | None, str, str]  # the same with one alt, both in upper case and perhaps empty

_NO_CHANGE = frozenset({".", "<NON_REF>", "<*>", "<X>"})  # the last three stand for any unseen allele, as in a gVCF
_SYMBOLIC = re.compile(r"\*|<[^<>]+>|\w*[][].+[][]\w*|\.\w+|\w+\.")  # a spanning deletion, a named kind, breakends
_ALLELES = re.compile(r"(?i)([ACGTN*.-]+|[DI]|<.+>)([,/|].+)?")
_SPELT_ID = re.compile(r"(?i)(.+)[:_-](\d{1,12})[:_-]([ACGTN]+|-)[:_/>-]([ACGTN]+|-)(?:_b\d+)?")  # GTEx's end in _b38
_HEADINGS = {
    "chromosome": "chromosome chrom chr chromosomename chrname seqnames seqname contig",
    "position": "position pos bp basepairlocation start startposition",
    "ref": "ref reference refallele referenceallele",
    "alt": "alt alternative alternate altallele alternativeallele alternateallele tumorseqallele2",
    "id": "id variant variantid rsid snp name",
}
_ASSEMBLIES = {  # by the length of chromosome 1
    247_249_719: "hg18 (NCBI36)",
    249_250_621: "hg19 (GRCh37)",
    248_956_422: "hg38 (GRCh38)",
    248_387_328: "hs1 (T2T-CHM13)",
    197_195_432: "mm9 (NCBI37)",
    195_471_971: "mm10 (GRCm38)",
    195_154_279: "mm39 (GRCm39)",
}


def assembly_with(lengths: Iterable[tuple[str, int | None]]) -> str:
    """The assembly whose chromosomes have those lengths, or nothing."""
    key = Chromosomes().key
    return next((_ASSEMBLIES.get(length or 0, "") for name, length in lengths if key(name) == "1"), "")


class VariantReader:
    """Gives the alleles that are spelt out in A, C, G and T, and counts the others in `counts`."""

    def __init__(self, origin: TableSource) -> None:
        self.origin, self.counts = origin, Counter[str]()
        self.assembly = ""  # as a VCF's header tells it

    def alleles(self) -> Iterator[Allele]:
        counts = self.counts
        for chromosome, position, id, (ref, *alts) in self._records():
            ref = ref.upper()
            for alt in map(str.upper, alts or ["."]):
                if position is None:
                    counts["no_position"] += 1
                elif alt != ref and not (ref + alt).strip("ACGT"):
                    yield chromosome, position, id, ref, alt
                elif alt == ref or alt in _NO_CHANGE:
                    counts["no_change"] += 1
                elif "-" in (ref, alt) and not (ref + alt).strip("-").strip("ACGT"):
                    counts["insertions_without_ref"] += ref == "-"
                    yield chromosome, position, id, ref.strip("-"), alt.strip("-")
                else:
                    counts["symbolic" if _SYMBOLIC.fullmatch(alt) else "unknown_letters"] += 1
        if n_unchecked := counts.pop("insertions_without_ref", 0):
            log.info("Insertions with - for ref (%d) are put after their position, as in ANNOVAR.", n_unchecked)

    def _records(self) -> Iterator[Record]:
        origin = self.origin
        if isinstance(origin, FrameTable):
            return _table_records(origin.rows(), origin)
        with open_input(origin) as reader:
            head = next(reader.blocks(welcome="VCF")) if not is_workbook(origin) else b""
        if head.startswith((b"##fileformat=VCF", b"BCF\x02")):
            return self._vcf_records(origin, is_text=head.startswith(b"#"))
        return _table_records(stream_cells(origin) if len(head) > BLOCK_BYTES // 2 else read_cells(origin), origin)

    def _vcf_records(self, path: Path, is_text: bool) -> Iterator[Record]:
        """htslib stops at a blank line or a missing column, and says no more. A file that was edited by hand is
        therefore read on as a table, which takes those in its stride or else names the line."""
        import pysam

        n_read = 0
        pysam.set_verbosity(0)
        try:
            # By its descriptor, since htslib takes some names for addresses.
            with path.open("rb") as file, closing(pysam.VariantFile(file, drop_samples=True)) as vcf:
                named = (line.value for line in vcf.header.records if line.key in ("reference", "assembly"))
                self.assembly = assembly_with((own.name, own.length) for own in vcf.header.contigs.values())
                self.assembly = self.assembly or next(named, None) or ""
                for record in vcf:
                    yield record.chrom, record.pos, record.id, record.alleles
                    n_read += 1
        except (OSError, ValueError, NotImplementedError) as error:
            if not is_text or "BGZF" in str(error):
                raise CismoError(f"{path} is truncated or damaged ({error}); download or write it again.") from error
            yield from islice(_table_records(stream_cells(path, welcome="VCF"), path), n_read, None)


class _Columns(NamedTuple):
    chromosome: int
    position: int
    ref: int
    alt: int
    id: int | None = None


def _table_records(rows: Iterable[list[str]], origin: object) -> Iterator[Record]:
    lines = ((number, cells) for number, cells in enumerate(rows, 1) if any(cells) and not cells[0].startswith("##"))
    top = list(islice(lines, 50))
    try:
        columns, n_above = _find_columns([cells for _, cells in top], origin)
    except CismoError:
        spelt = [column for _, cells in top for column, cell in enumerate(cells) if _SPELT_ID.fullmatch(cell)]
        if not spelt:
            raise
        yield from _id_records((cells for _, cells in chain(top, lines) if not cells[0].startswith("#")), spelt[0])
        return
    n_needed, heading = max(columns[:4]) + 1, top[n_above - 1][1] if n_above else None
    for number, cells in chain(top[n_above:], lines):
        if cells[0].startswith("#") or cells == heading:
            continue
        if len(cells) > columns.position and is_missing(cells[columns.position]):
            yield "", None, None, [""]
            continue
        if len(cells) < n_needed or not all(own := [cells[column] for column in columns[:4]]):
            raise CismoError(
                f"{origin}, line {number}: the chromosome, position, ref or alt is missing; mend or remove that line. "
                "Write - for an allele of no bases."
            )
        chromosome, position, ref, alt = own
        if not is_whole(position):
            position = _without_thousands(position, f"{origin}, line {number}")
        id = "" if columns.id is None or columns.id >= len(cells) else cells[columns.id]
        alts = [alt] if alt.isalpha() else re.split(r"\s*[,/|]\s*", alt)
        yield chromosome, int(float(position)), None if is_missing(id) else id, (ref, *alts)


def _id_records(rows: Iterable[list[str]], column: int) -> Iterator[Record]:
    """Of ids such as chr1:100:A:G. Any other has no position, unless it is the heading."""
    for number, id in enumerate("".join(cells[column : column + 1]) for cells in rows):
        if spelt := _SPELT_ID.fullmatch(id):
            yield spelt[1], int(spelt[2]), id, spelt.group(3, 4)
        elif number or re.search(r"\d", id):
            yield "", None, None, [""]


def _without_thousands(position: str, place: str) -> str:
    if not re.fullmatch(r"\d{1,3}(\D\d{3}){1,3}", position):
        raise CismoError(f"{place}: the position must be a whole number, not {position[:40]!r}.")
    return re.sub(r"\D", "", position)


def _find_columns(rows: list[list[str]], origin: object) -> tuple[_Columns, int]:
    """By their headings, or else by their order. Also returns the number of rows above the variants."""
    lacking = needed = list(_Columns._fields[:4])
    for number, cells in enumerate(rows):
        words = [re.sub(r"[^a-z0-9]", "", cell.lower()) for cell in cells]
        found = {
            name: words.index(known[0])
            for name, headings in _HEADINGS.items()
            if (known := [word for word in headings.split() if word in words])
        }
        lacking = min(lacking, [name for name in needed if name not in found], key=len)
        if not lacking:
            shift = _row_names(cells, rows[number + 1 :])
            return _Columns(**{name: column + shift for name, column in found.items()}), number + 1
        if len(cells) >= 4 and not cells[0].startswith("#"):
            if columns := _columns_by_order(cells):
                return columns, number
            if len(found) > 1 or re.search(r"[0-9]", cells[1]):
                break
    fault = f"has no column headed {' or '.join(lacking)}"
    if lacking == needed:
        fault = "is neither VCF nor a table with the headings chromosome, position, ref and alt"
    raise CismoError(
        f"{origin} {fault}; name its columns so. ref is the allele of the genome, and positions count from 1."
    )


def _row_names(headings: list[str], below: list[list[str]]) -> int:
    """1 where R has written its row names in a first column without a heading."""
    return int(bool(below) and all(len(cells) == len(headings) + 1 and cells[-1] for cells in below))


def _columns_by_order(cells: list[str]) -> _Columns | None:
    """As in a VCF, if the fourth and fifth are alleles; but BED's start and end count from 0."""
    are_alleles = [bool(_ALLELES.fullmatch(cell)) for cell in cells[2:5]]
    if are_alleles[:2] == [True, True] and cells[2] != ".":
        return _Columns(0, 1, 2, 3, 4 if len(cells) == 5 and not cells[4][:1].isdigit() else None)
    return _Columns(0, 1, 3, 4, 2) if are_alleles[1:] == [True, True] and not is_whole(cells[2]) else None
