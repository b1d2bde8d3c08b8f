"""BED, narrowPeak, DataFrames, and the tables of intervals that peak callers and R write."""

import logging
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cismo.errors import CismoError, examples
from cismo.io.genome.features import (
    STRANDS,
    Feature,
    Line,
    all_lines,
    are_whole,
    has_bin,
    is_record,
    is_whole,
    lines_of,
    span,
)
from cismo.io.headings import is_p_value
from cismo.io.tables import Rows, column_of, is_missing, is_workbook, read_cells, to_number

log = logging.getLogger(__name__)
# Headings are compared in lower case and without punctuation. In each list, the earlier heading wins.
_HEADINGS = {
    "chromosome": ["seqnames?", "chr|chrom|chromosome", "chromosome(scaffold)?name", "seqid|contig|scaffold"],
    "start": ["(chrom|chr|peak)?start(pos|bp)?", "transcriptstart(bp)?", "startposition|genestartbp"],
    "end": ["(chrom|chr|peak)?(end|stop)(pos|bp)?", "transcriptend(bp)?", "(end|stop)position|geneendbp"],
    "name": ["(peakid|name)(cmd.*)?", "peakname|id", "transcriptstableid|ensembltranscriptid|txname"],
    "gene_id": ["genestableid|(ensembl)?geneid"],
    "symbol": ["(external)?genename|(hgnc|mgi|gene)?symbol"],
    "strand": ["strand"],
    "width": ["width|length"],
    "summit": ["abssummit", "summit|peak"],
    "score": ["signalvalue|foldenrichment", "normalizedtagcount|peakscore|stat", "score", "fold"],
}
# Each tool, the number that it gives to a chromosome's first base, and a sign of it in the headings, joined by spaces.
_TOOLS = [
    ("BED", 0, r"\bchromstart\b"),
    ("MACS 1", 1, r"\bsummit tags\b"),
    ("MACS", 1, r"\b(abssummit|pileup)\b"),
    ("HOMER", 1, r"^(peakid|namecmd)"),
    ("GRanges", 1, r"\bseqnames\b"),
    ("DiffBind", 1, r"\bconc\b"),
    ("featureCounts", 1, r"^geneid chr start end strand\b"),
    ("BioMart", 1, r"\b(gene|transcript)startbp\b|\bchromosomename\b"),
]
# Headings over a tenth column that may be narrowPeak's summit: R's and pandas' stand-ins, or words for one.
_MAY_BE_SUMMIT = re.compile(r"(v|x|col(umn)?|unnamed)?\d*|.*(summit|peak|point|offset).*")
_STRETCH = re.compile(r".+:(\d+)-(\d+)")  # where SEACR's signal is highest
_NUMBERED_STRANDS = STRANDS | {"1": 1, "+1": 1, "-1": -1}
_HOMER_STRANDS = STRANDS | {"0": 1, "1": -1}
SAMPLE_ROWS = 1000
FORMATS = "GTF, GFF3, genePred, BED, narrowPeak, or a table with the headings chr, start and end"
# The columns that a DataFrame needs, each with the headings that it has in bioframe and PyRanges.
_FRAME_COLUMNS = {"chrom": ("chrom", "chromosome", "chr"), "start": ("start", "chromstart"), "end": ("end", "chromend")}


@dataclass(frozen=True)
class IntervalLayout:
    """The index of each column, if the table has it."""

    chromosome: int = 0
    start: int = 1
    end: int = 2
    name: int | None = None
    gene_id: int | None = None
    symbol: int | None = None
    strand: int | None = None
    width: int | None = None
    summit: int | None = None
    score: int | None = None
    first_base: int = 0
    tool: str = "BED"
    summit_is_position: bool = False  # and not the distance from the start

    @property
    def strands(self) -> dict[str, int]:
        return _HOMER_STRANDS if self.tool == "HOMER" else _NUMBERED_STRANDS


def _plain(headings: Sequence[str]) -> list[str]:
    return [re.sub(r"[\W_]", "", heading.lower()) for heading in headings]


def _columns(headings: Sequence[str]) -> dict[str, int]:
    plain, columns = _plain(headings), dict[str, int]()
    for role, patterns in _HEADINGS.items():
        matches = (index for pattern in patterns for index, text in enumerate(plain) if re.fullmatch(pattern, text))
        if (index := next(matches, None)) is not None:
            columns[role] = index
    return columns


def as_header(cells: list[str]) -> list[str]:
    """The headings that a row holds, if it names a chromosome, a start and an end."""
    is_comment = bool(cells) and cells[0].startswith("#")
    headings = cells[1:] if cells[:1] == ["#"] else cells
    columns = _columns(headings)
    is_prose = is_comment and 0 not in columns.values() and _plain(headings[:1]) != ["bin"]
    return headings if {"chromosome", "start", "end"} <= columns.keys() and not is_prose else []


def _are_spans(rows: Rows, start: int, end: int) -> bool:
    pairs = zip(column_of(rows, start), column_of(rows, end), strict=True)
    return all(are_whole(pair, 0) and float(pair[0]) <= float(pair[1]) for pair in pairs)


def _has_row_names(header: list[str], rows: Rows) -> bool:
    """R's write.table has no heading over them. Where chromosomes are numbers, the first row reads either way."""
    start, end = (_columns(header)[role] for role in ("start", "end"))
    if len(rows[0]) != len(header) + 1:
        return False
    if "seqnames" in header or not are_whole(rows[0], start, 1):
        return True
    return len(set(column_of(rows, 0))) == len(rows) and _are_spans(rows, start + 1, end + 1)


def from_headings(header: list[str], rows: Rows, path: Path) -> IntervalLayout:
    if _has_row_names(header, rows):
        header = ["", *header]
    columns = _columns(header)
    if not _are_spans(rows[:1], columns["start"], columns["end"]) and _are_spans(rows, 1, 2):
        return _bed(rows)  # HOMER's pos2bed.pl leaves the old headings above its BED
    known = [(tool, base) for tool, base, sign in _TOOLS if re.search(sign, " ".join(_plain(header)))]
    tool, first_base = known[0] if known else ("BED", 0)
    layout = IntervalLayout(**columns, first_base=first_base, tool=tool, summit_is_position=False)

    if tool == "BED" and (layout.chromosome, layout.start, layout.end) == (0, 1, 2):
        by_place = vars(_bed(rows))
        taken = {index for role, index in columns.items() if role not in ("gene_id", "symbol")}
        unnamed = (role for role in _HEADINGS if role not in columns and by_place[role] not in taken)
        layout = replace(layout, **{role: by_place[role] for role in unnamed if _allows(header, by_place[role], role)})
    if layout.summit is not None and tool != "MACS 1" and _plain(header)[layout.summit :][:1] != ["peak"]:
        layout = replace(layout, summit_is_position=_summits_lie_within(layout, rows))
    if layout.name is None and layout.chromosome > 0 and _holds_names(column_of(rows, 0)):
        layout = replace(layout, name=0)
    if layout.name is None and tool == "BioMart":
        layout = replace(layout, name=layout.gene_id)
    if (shown := _base_by_width(layout, rows)) is not None:
        return replace(layout, first_base=shown)
    if not known:
        log.info("%s: the headings name no known tool, so starts count from 0, as in BED.", path)
    return layout


def _allows(header: list[str], index: int | None, role: str) -> bool:
    """Whether a column's heading leaves it the role that its place has in BED."""
    heading = header[index] if index is not None and index < len(header) else ""
    if role == "summit":
        return bool(_MAY_BE_SUMMIT.fullmatch(_plain([heading])[0]))
    return not is_p_value(heading)


def _summits_lie_within(layout: IntervalLayout, rows: Rows) -> bool:
    columns = [column_of(rows, index) for index in (layout.start, layout.summit, layout.end) if index is not None]
    places = [list(map(float, cells)) for cells in zip(*columns, strict=True) if are_whole(cells, 0, 3)]
    return all(start <= summit <= end for start, summit, end in places)


def from_content(rows: Rows, path: Path) -> IntervalLayout | None:
    """For a table without headings."""
    if all(map(has_bin, rows)):
        places = vars(_bed([row[1:] for row in rows]))
        return IntervalLayout(**{role: places[role] + 1 for role in _HEADINGS if places[role] is not None})
    is_bed = are_whole(rows[0], 1)
    if all(are_whole(row, 2) and row[4:5] and row[4] in _HOMER_STRANDS for row in rows):
        # With chromosomes called 1 and 2, only the ids tell HOMER's rows from BED's.
        has_ids = len({row[0] for row in rows}) == len(rows) > 1 and all(float(r[2]) <= float(r[3]) for r in rows)
        if not is_bed or has_ids:
            return IntervalLayout(1, 2, 3, name=0, strand=4, score=5, first_base=1, tool="HOMER")
    if not is_bed:
        return None
    widths = IntervalLayout(width=3, first_base=1)
    if _base_by_width(widths, rows) == 1:
        log.warning("%s: column 4 is end - start + 1, so starts count from 1, as GRanges and MACS count.", path)
        if set(column_of(rows, 4)) <= STRANDS.keys():
            return replace(widths, strand=4, tool="GRanges")
        if len(rows[0]) == 10:
            return replace(widths, summit=4, score=7, name=9, tool="MACS", summit_is_position=True)
        return widths
    return _bed(rows)


def _bed(rows: Rows) -> IntervalLayout:
    """Tools put their own columns after the first three, and hand-made files leave out the score or the name."""
    if all(len(row) == 6 and _STRETCH.fullmatch(row[5]) and None not in map(to_number, row[3:5]) for row in rows):
        return IntervalLayout(score=3, summit=5)  # SEACR
    strand = next((index for index in (5, 4, 3) if _holds_strands(column_of(rows, index))), None)
    if strand is None and any(cell.isalpha() for cell in column_of(rows, 5)) and len(set(column_of(rows, 5))) <= 2:
        strand = 5  # in a spelling that is then reported
    fourth = column_of(rows, 3)
    is_measured = None not in map(to_number, fourth) and any("." in cell or not is_whole(cell) for cell in fourth)
    layout = IntervalLayout(
        name=None if strand == 3 or is_measured else 3, strand=strand, score=3 if is_measured else 4
    )
    if all(map(_has_peak_statistics, rows)):
        varied = (index for index in (6, 7, 8) if set(column_of(rows, index)) - {"-1", "-1.0", "0", "."})
        has_summits = all(are_whole(row, 9, 1) or row[9:10] == ["-1"] for row in rows)
        return replace(layout, score=next(varied, 4), summit=9 if has_summits else None)
    return layout


def _has_peak_statistics(row: list[str]) -> bool:
    """Whether columns 7 to 9 are those of narrowPeak and broadPeak, and not BED's thick part and colour."""
    if len(row) < 9 or any(to_number(cell) is None and not is_missing(cell) for cell in row[6:9]):
        return False
    has_blocks = len(row) >= 12 and row[11].split(",")[0] == "0" and str(len(row[10].strip(",").split(","))) == row[9]
    is_thick = are_whole(row, 1) and are_whole(row, 6) and row[8] == "0"
    return not (has_blocks or (is_thick and float(row[1]) <= float(row[6]) <= float(row[7]) <= float(row[2])))


def _holds_strands(cells: list[str]) -> bool:
    return not {"+", "-", "*"}.isdisjoint(cells) or set(cells) == {"1", "-1"}


def _holds_names(cells: list[str]) -> bool:
    """Not measurements, or R's or pandas' row numbers."""
    return len(set(cells)) == len(cells) and all(cell and to_number(cell) is None for cell in cells)


def _base_by_width(layout: IntervalLayout, rows: Rows) -> int | None:
    """A column of widths shows how the table counts: end - start + 1 where it counts from 1."""
    if layout.width is None:
        return None
    columns = [column_of(rows, index) for index in (layout.start, layout.end, layout.width)]
    if not all(is_whole(cell) for column in columns for cell in column):
        return None
    excess = {float(width) - float(end) + float(start) for start, end, width in zip(*columns, strict=True)}
    return int(excess.pop()) if excess in ({0}, {1}) else None


def read_intervals(path: Path) -> list[Feature]:
    header: list[str] = []
    rows: list[tuple[Line, list[str]]] = []
    for line, cells in _rows(path):
        if not any(map(is_whole, cells[1:])) and (headings := as_header(cells)):
            if not any(is_whole(cell) for _, row in rows for cell in row[1:]):  # what stood above it was a title
                header, rows = headings, []
            elif header and headings != header:  # joined files repeat theirs
                raise line.error("these headings differ from those above; give one table")
        elif any(cells) and is_record([*(cells[0].split() or [""]), *cells[1:4]]):
            rows.append((line, cells))
    if not rows:
        raise CismoError(f"{path} holds no features; give {FORMATS}.")
    sample = [cells for _, cells in rows[:SAMPLE_ROWS]]
    layout = from_headings(header, sample, path) if header else from_content(sample, path)
    if layout is None:
        raise rows[0][0].error(f"this is not {FORMATS}")
    if layout.score is not None and len(rows) > 1 and len(set(column_of([row for _, row in rows], layout.score))) == 1:
        layout = replace(layout, score=None)  # a filler, such as BED's 0
    return [_feature(line, cells, layout) for line, cells in rows]


def _rows(path: Path) -> Iterator[tuple[Line, list[str]]]:
    """BED may mix tabs with spaces and has commas within its fields, so it is not split as other tables are."""
    first = None if is_workbook(path) else next(lines_of(path), None)
    if first is not None and are_whole(first.text.split(), 1):
        for line in all_lines(path):
            cells = line.text.split("\t") if line.text.count("\t") > 1 else line.text.split()
            yield line, [cell.strip(' "') for cell in cells]
    else:
        for number, cells in enumerate(read_cells(path), 1):
            yield Line(path, number, ""), cells


def _feature(line: Line, cells: list[str], layout: IntervalLayout) -> Feature:
    def cell(index: int | None) -> str:
        return cells[index] if index is not None and index < len(cells) else ""

    chromosome = cell(layout.chromosome)
    start, end = span(line, cell(layout.start), cell(layout.end), layout.first_base)
    if (strand := layout.strands.get(cell(layout.strand))) is None:
        raise line.error(f"the strand is +, - or a dot, not {cell(layout.strand)!r}")
    name, score = cell(layout.name), to_number(cell(layout.score))
    return Feature(
        f"{chromosome}:{start}-{end}" if name in ("", ".") else name,
        chromosome,
        start,
        end,
        strand,
        symbol="" if is_missing(cell(layout.symbol)) else cell(layout.symbol),
        gene_id="" if is_missing(cell(layout.gene_id)) else cell(layout.gene_id),
        summit=_summit(cell(layout.summit), start, end, layout),
        score=math.nan if score is None else score,
    )


def _summit(text: str, start: int, end: int, layout: IntervalLayout) -> int | None:
    """MACS's table gives a position, and narrowPeak the distance from the start. Other tables do either."""
    if not is_whole(text):
        stretch = _STRETCH.fullmatch(text)
        return (int(stretch[1]) + int(stretch[2])) // 2 if stretch else None
    position, offset = int(float(text)) - layout.first_base, start + int(float(text))
    if layout.tool == "MACS 1":  # its distances count from 1
        offset -= 1
    readings = (position, offset) if layout.summit_is_position else (offset, position)
    return next((summit for summit in readings if start <= summit <= end), None)


def as_bed(frame: Any, folder: Path) -> Path:
    """Through a file, so that a DataFrame is checked and read exactly as its BED file would be."""
    bed = frame.rename(columns=lambda heading: str(heading).lower())
    bed = bed.rename(columns={heading: column for column, headings in _FRAME_COLUMNS.items() for heading in headings})
    if bed.columns.has_duplicates or not set(_FRAME_COLUMNS) <= set(bed.columns):
        raise CismoError(
            "A DataFrame for --regions needs one column each for chrom, start and end, counted from 0 as in BED; "
            f"it has {examples(frame.columns, 10)}."
        )
    bed = bed.reindex(columns=[*_FRAME_COLUMNS, "name", "score", "strand"]).convert_dtypes()
    bed.to_csv(path := folder / "DataFrame", sep="\t", na_rep=".", header=False, index=False)
    return path
