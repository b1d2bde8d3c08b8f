"""BED, narrowPeak, DataFrames, and the tables of intervals that peak callers and R write.

A column gets a meaning from its heading, or from a layout that all of the columns fit. Otherwise it gets none.
"""

import logging
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from cismo.errors import CismoError
from cismo.io.genome.features import (
    STRANDS,
    Feature,
    Line,
    all_lines,
    are_whole,
    has_bin,
    is_gff,
    is_record,
    is_whole,
    span,
)
from cismo.io.headings import is_p_value
from cismo.io.tables import (
    FrameTable,
    Rows,
    TableSource,
    column_of,
    index_of,
    is_missing,
    is_workbook,
    read_cells,
    to_number,
)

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
    "summit": ["abssummit", "summit|peak", "(peak)?summit(offset|pos(ition)?)?|peakoffset|pointsource"],
    "score": ["signalvalue|foldenrichment", "normalizedtagcount|peakscore|stat", "score", "fold|signal|value"],
}
# The tools that count from 1, each with a sign of it in the headings, joined by spaces.
_TOOLS = {
    "MACS 1": r"\bsummit tags\b",
    "MACS": r"\b(abssummit|pileup)\b",
    "HOMER": r"^(peakid|namecmd)",
    "GRanges": r"\bseqnames\b",
    "DiffBind": r"\bconc\b",
    "featureCounts": r"^geneid chr start end strand\b",
    "BioMart": r"\b(gene|transcript)startbp\b|\bchromosomename\b",
}
_STAND_IN = re.compile(r"(v|x|col(umn)?|unnamed)?\d*")  # what R and pandas write for no heading
_STRETCH = re.compile(r".+:(\d+)-(\d+)")  # where SEACR's signal is highest
_NUMBERED_STRANDS = STRANDS | {"1": 1, "+1": 1, "-1": -1}
_HOMER_STRANDS = STRANDS | {"0": 1, "1": -1}
SAMPLE_ROWS = 1000
FORMATS = "GTF, GFF3, genePred, BED, narrowPeak, or a table with the headings chr, start and end"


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
    tool: str = ""
    summit_is_position: bool = False  # and not the distance from the start

    @property
    def describing(self) -> set[int | None]:
        """The columns that say where an interval lies and what it is called."""
        return {self.chromosome, self.start, self.end, self.name, self.strand, self.width, self.summit}

    @property
    def strands(self) -> dict[str, int]:
        return _HOMER_STRANDS if self.tool == "HOMER" else _NUMBERED_STRANDS


@dataclass(frozen=True)
class IntervalTable:
    origin: TableSource
    header: list[str]  # empty if it has none
    rows: Rows
    line_numbers: list[int]
    layout: IntervalLayout

    @classmethod
    def find(cls, origin: TableSource) -> Self | None:
        """None for any other table."""
        header: list[str] = []
        rows: dict[int, list[str]] = {}
        for number, cells in enumerate(_cells(origin), 1):
            if not any(map(is_whole, cells[1:])) and (headings := _as_header(cells)):
                if not any(is_whole(cell) for row in rows.values() for cell in row[1:]):  # a title stood above it
                    header, rows = headings, {}
                elif header and headings != header:  # joined files repeat theirs
                    raise Line(origin, number).error("these headings differ from those above; give one table")
            elif any(cells[0 if rows else 1 :]) and is_record([*(cells[0].split() or [""]), *cells[1:4]]):
                rows[number] = cells
        if not (body := list(rows.values())):
            return None
        sample = body[:SAMPLE_ROWS]
        if header and _has_row_names(header, sample):
            header = ["", *header]
        if header and not _are_spans(sample[:1], _columns(header)["start"]) and _are_spans(sample, 1):
            header = []  # HOMER's pos2bed.pl leaves the old headings above its BED
        if (layout := _from_headings(header, sample) if header else _from_content(sample)) is None:
            return None
        scores = [] if layout.score is None else column_of(body, layout.score)
        if not _are_numbers(scores) or len(set(scores)) == 1 < len(scores):  # or a filler, such as BED's 0
            layout = replace(layout, score=None)
        return cls(origin, header, body, list(rows), layout)

    def with_columns(self, named: Sequence[str]) -> Self:
        """As the user has named them, as in summit=peak_max or score=7."""
        width, roles = max(map(len, self.rows)), dict[str, Any]()
        for role, _, column in (item.partition("=") for item in named):
            roles[role] = None if column == "none" else index_of(column, self.header, width, self.origin)
        layout = replace(self.layout, **roles)
        if roles.get("summit") and not (layout := _with_summit_checked(layout, self.rows[:SAMPLE_ROWS], True)).summit:
            raise CismoError(f"{self._column(roles['summit'])} of {self.origin} holds no places within the intervals.")
        if roles.get("score") and not _are_numbers(column_of(self.rows, roles["score"])):
            raise CismoError(f"{self._column(roles['score'])} of {self.origin} holds no plain numbers.")
        return replace(self, layout=layout)

    def features(self) -> list[Feature]:
        roles = {role: getattr(self.layout, role) for role in ("name", "strand", "score", "summit")}
        taken = (f"no {role}" if at is None else f"{role} from {self._column(at)}" for role, at in roles.items())
        log.info("%s: starts count from %d; %s.", self.origin, self.layout.first_base, ", ".join(taken))
        lines = (Line(self.origin, number) for number in self.line_numbers)
        return [_feature(line, cells, self.layout) for line, cells in zip(lines, self.rows, strict=True)]

    def _column(self, index: int) -> str:
        return "".join(self.header[index : index + 1]) or f"column {index + 1}"


def read_intervals(origin: TableSource, columns: Sequence[str] = ()) -> list[Feature]:
    if table := IntervalTable.find(origin):
        return table.with_columns(columns).features()
    if isinstance(origin, FrameTable):
        raise CismoError("A DataFrame of intervals needs one column each for chrom, start and end, counted as in BED.")
    raise CismoError(f"{origin} holds no features; give {FORMATS}.")


def _cells(origin: TableSource) -> Iterator[list[str]]:
    """BED may mix tabs with spaces and has commas within its fields, so it is not split as other tables are."""
    if isinstance(origin, FrameTable):
        yield from origin.rows()
        return
    words = () if is_workbook(origin) else (line.text.split() for line in all_lines(origin))
    if not are_whole(next(filter(is_record, words), []), 1):
        yield from read_cells(origin)
        return
    for line in all_lines(origin):
        yield [cell.strip(' "') for cell in line.text.split("\t" if line.text.count("\t") > 1 else None)]


def _plain(headings: Sequence[str]) -> list[str]:
    return [re.sub(r"[\W_]", "", heading.lower()) for heading in headings]


def _columns(headings: Sequence[str]) -> dict[str, int]:
    plain, columns = _plain(headings), dict[str, int]()
    for role, patterns in _HEADINGS.items():
        matches = (index for pattern in patterns for index, text in enumerate(plain) if re.fullmatch(pattern, text))
        if (index := next(matches, None)) is not None:
            columns[role] = index
    return columns


def _as_header(cells: list[str]) -> list[str]:
    """The headings that a row holds, if it names a chromosome, a start and an end."""
    if "start" not in "".join(cells).lower():
        return []
    headings = cells[1:] if cells[0] == "#" else cells
    columns = _columns(headings)
    is_prose = cells[0].startswith("#") and 0 not in columns.values() and _plain(headings[:1]) != ["bin"]
    return headings if {"chromosome", "start", "end"} <= columns.keys() and not is_prose else []


def _are_spans(rows: Rows, start: int) -> bool:
    """Whether this column and the next hold starts and ends."""
    return all(are_whole(row, start) and float(row[start]) <= float(row[start + 1]) for row in rows)


def _has_row_names(header: list[str], rows: Rows) -> bool:
    """R's write.table has no heading over them. Where chromosomes are numbers, the first row reads either way."""
    start = _columns(header)["start"]
    if len(rows[0]) != len(header) + 1:
        return False
    if "seqnames" in header or not are_whole(rows[0], start, 1):
        return True
    return len(set(column_of(rows, 0))) == len(rows) and _are_spans(rows, start + 1)


def _from_headings(header: list[str], rows: Rows) -> IntervalLayout:
    columns, plain = _columns(header), _plain(header)
    signs = (tool for tool, sign in _TOOLS.items() if "chromstart" not in plain and re.search(sign, " ".join(plain)))
    tool = next(signs, "")
    if not tool and (columns["chromosome"], columns["start"], columns["end"]) == (0, 1, 2):
        by_place, taken = vars(_bed(rows)), {at for role, at in columns.items() if role not in ("gene_id", "symbol")}
        for role in ("name", "strand", "score", "summit"):
            if (at := by_place[role]) not in (None, *taken) and _allows(header, at, role, rows):
                columns.setdefault(role, at)
    layout = IntervalLayout(**columns, first_base=int(bool(tool)), tool=tool, summit_is_position=False)
    if layout.name is None and layout.chromosome > 0 and _holds_names(column_of(rows, 0)):
        layout = replace(layout, name=0)
    if layout.name is None and tool == "BioMart":
        layout = replace(layout, name=layout.gene_id)
    if (shown := _base_by_width(layout, rows)) is not None:
        layout = replace(layout, first_base=shown)
    is_distance = tool == "MACS 1" or layout.summit is None or plain[layout.summit :][:1] == ["peak"]
    return _with_summit_checked(layout, rows, positions_first=not is_distance)


def _allows(header: list[str], index: int, role: str, rows: Rows) -> bool:
    """Whether a column keeps the role of its place in BED. Names and strands show what they are; numbers do not."""
    if index >= len(header) or _STAND_IN.fullmatch(_plain(header)[index]) or role == "strand":
        return True
    if role == "name":
        return None in map(to_number, column_of(rows, index))
    return len(header) == 4 and not is_p_value(header[index])  # bedGraph


def _from_content(rows: Rows) -> IntervalLayout | None:
    """For a table without headings."""
    if all(map(has_bin, rows)):
        places = vars(_bed([row[1:] for row in rows]))
        return IntervalLayout(**{role: places[role] + 1 for role in _HEADINGS if places[role] is not None})
    is_bed = are_whole(rows[0], 1)
    if all(are_whole(row, 2) and row[4:5] and row[4] in _HOMER_STRANDS for row in rows):
        # With chromosomes called 1 and 2, only the ids tell HOMER's rows from BED's.
        has_ids = len({row[0] for row in rows}) == len(rows) > 1 and _are_spans(rows, 2)
        if not is_bed or has_ids:
            return IntervalLayout(1, 2, 3, name=0, strand=4, score=5, first_base=1, tool="HOMER")
    if not is_bed:
        return None
    widths = IntervalLayout(width=3, first_base=1)  # as GRanges and MACS write them
    if _base_by_width(widths, rows) != 1:
        return _bed(rows)
    if set(column_of(rows, 4)) <= STRANDS.keys():
        return replace(widths, strand=4)
    return replace(widths, summit=4, score=7, name=9, summit_is_position=True) if len(rows[0]) == 10 else widths


def _bed(rows: Rows) -> IntervalLayout:
    """Tools put their own columns after the first three, and hand-made files leave out the score or the name."""
    width = next((at for at in range(3, len(rows[0])) if _begins_second_feature(rows, at)), max(map(len, rows)))
    rows = [row[:width] for row in rows]
    if all(len(row) == 6 and _STRETCH.fullmatch(row[5]) and None not in map(to_number, row[3:5]) for row in rows):
        return IntervalLayout(score=3, summit=5)  # SEACR
    strand = next((index for index in (5, 4, 3) if _holds_strands(column_of(rows, index))), None)
    if strand is None and any(cell.isalpha() for cell in column_of(rows, 5)) and len(set(column_of(rows, 5))) <= 2:
        strand = 5  # in a spelling that is then reported
    if _are_numbers(fourth := column_of(rows, 3)) and any("." in cell or not is_whole(cell) for cell in fourth):
        return IntervalLayout(strand=strand, score=3)  # bedGraph
    layout = IntervalLayout(
        name=3 if width > 3 and strand != 3 else None, strand=strand, score=4 if width > 4 else None
    )
    if not all(map(_has_peak_statistics, rows)):
        return layout
    varied = (index for index in (6, 7, 8) if set(column_of(rows, index)) - {"-1", "-1.0", "0", "."})
    has_summits = all(are_whole(row, 9, 1) or row[9:10] == ["-1"] for row in rows)
    return _with_summit_checked(replace(layout, score=next(varied, 4), summit=9 if has_summits else None), rows)


def _begins_second_feature(rows: Rows, at: int) -> bool:
    """As bedtools and TOBIAS join one on, as BED or GFF: on the same chromosome, or a dot where there is none."""
    joined = [row for row in rows if row[at : at + 1] != ["."]]
    is_alongside = bool(joined) and all(row[at : at + 1] == row[:1] for row in joined)
    return is_alongside and (_are_spans(joined, at + 1) or all(is_gff(row[at:]) for row in joined))


def _has_peak_statistics(row: list[str]) -> bool:
    """Whether it is a row of narrowPeak or broadPeak, whose columns 7 to 9 are not BED's thick part and colour."""
    if len(row) < 9 or row[5] not in STRANDS or any(to_number(c) is None and not is_missing(c) for c in row[6:9]):
        return False
    has_blocks = len(row) >= 12 and row[11].split(",")[0] == "0" and str(len(row[10].strip(",").split(","))) == row[9]
    is_thick = are_whole(row, 1) and are_whole(row, 6) and row[8] == "0"
    return not (has_blocks or (is_thick and float(row[1]) <= float(row[6]) <= float(row[7]) <= float(row[2])))


def _are_numbers(cells: list[str]) -> bool:
    given = [cell for cell in cells if not is_missing(cell)]
    return bool(given) and None not in map(to_number, given)


def _holds_strands(cells: list[str]) -> bool:
    return not {"+", "-", "*"}.isdisjoint(cells) or set(cells) == {"1", "-1"}


def _holds_names(cells: list[str]) -> bool:
    """Not measurements, or R's or pandas' row numbers."""
    return len(set(cells)) == len(cells) and all(cell and to_number(cell) is None for cell in cells)


def _numbers_in(rows: Rows, *columns: int) -> list[list[int]]:
    """Of the rows in which these columns are all whole."""
    picked = zip(*(column_of(rows, index) for index in columns), strict=True)
    return [[int(float(cell)) for cell in cells] for cells in picked if all(map(is_whole, cells))]


def _base_by_width(layout: IntervalLayout, rows: Rows) -> int | None:
    """A column of widths shows how the table counts: end - start + 1 where it counts from 1."""
    numbers = [] if layout.width is None else _numbers_in(rows, layout.start, layout.end, layout.width)
    excess = {width - end + start for start, end, width in numbers}
    return excess.pop() if len(numbers) == len(rows) and excess in ({0}, {1}) else None


def _with_summit_checked(layout: IntervalLayout, rows: Rows, positions_first: bool = False) -> IntervalLayout:
    """A column holds positions or distances from the start, whichever puts nine summits in ten within their peaks."""
    numbers = [] if layout.summit is None else _numbers_in(rows, layout.start, layout.end, layout.summit)
    for is_position in (positions_first, not positions_first):
        n_within = sum(start <= summit + (0 if is_position else start) <= end for start, end, summit in numbers)
        if numbers and 10 * n_within >= 9 * len(numbers):
            return replace(layout, summit_is_position=is_position)
    return replace(layout, summit=None)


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
    if not is_whole(text):
        stretch = _STRETCH.fullmatch(text)
        return (int(stretch[1]) + int(stretch[2])) // 2 if stretch else None
    origin = -layout.first_base if layout.summit_is_position else start - (layout.tool == "MACS 1")
    return summit if start <= (summit := origin + int(float(text))) <= end else None
