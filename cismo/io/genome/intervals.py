"""BED, narrowPeak, DataFrames, and the tables of intervals that peak callers and R write.

A column gets a meaning from its heading, or from a format that all of the columns fit. Otherwise it gets none.
"""

import logging
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count, takewhile
from statistics import fmean
from typing import Any

from cismo.errors import CismoError
from cismo.io import headings
from cismo.io.columns import FOLLOWS, Table, read_table
from cismo.io.genome.features import STRANDS, Feature, Line, are_whole, has_bin, is_gff, is_whole, span
from cismo.io.tables import FrameTable, Rows, TableSource, column_of, is_missing, to_number

log = logging.getLogger(__name__)
_PLACE = "chromosome", "start", "end"
_PRINTED = "name", "strand", "score", "summit"
_ROLES = *_PLACE, *_PRINTED, "gene_id", "symbol", "width"
# The tools that count from 1, each with a sign of it in the words of the header.
_TOOLS = {
    "MACS 1": r"\bsummit tags\b",
    "MACS": r"\b(abs summit|pileup)\b",
    "HOMER": r"^(peak id|name cmd)",
    "GRanges": r"\bseqnames\b",
    "DiffBind": r"\bconc\b",
    "methylKit": r"\bmeth diff\b",
    "featureCounts": r"^gene ?id chr start end strand\b",
    "BioMart": r"\b(gene|transcript) start bp\b|\bchromosome name\b",
}
_STAND_IN = re.compile(r"(v|x|col(umn)?|unnamed)? ?\d*")  # what R and pandas write for no heading
_OF_A_NEIGHBOUR = re.compile(r"\b(nearest|closest|dist(ance)?)\b")
_STRETCH = re.compile(r".+:(\d+)-(\d+)")  # where SEACR's signal is highest
_NUMBERED_STRANDS = STRANDS | {"1": 1, "+1": 1, "-1": -1}
_HOMER_STRANDS = STRANDS | {"0": 1, "1": -1}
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


def read_intervals(origin: TableSource, named: Sequence[str] = ()) -> list[Feature]:
    """`named` are the user's own choices, such as summit=peak_max or score=7."""
    table = read_table(origin)
    if (layout := find_layout(table)) is None:
        start, end = (next(iter(headings.find(table.header, role)), at) for role, at in (("start", 1), ("end", 2)))
        if table.holds_numbers(end) and (not table.given_header or headings.find(table.header, "start")):  # say why
            span(Line(origin, table.line_numbers[0]), column_of(table.rows, start)[0], column_of(table.rows, end)[0])
        if isinstance(origin, FrameTable):
            raise CismoError("A DataFrame of intervals needs one column each for chrom, start and end, as in BED.")
        raise CismoError(f"{origin} holds no features; give {FORMATS}. BED may not begin with row numbers.")
    roles = dict[str, Any]()
    for role, _, column in (item.partition("=") for item in named):
        roles[role] = None if column == "none" else table.index(column)
    layout = replace(layout, **roles)
    if not roles.keys() >= {"start", "end"}:
        _require_one_interval(table, layout)
    if "strand" not in roles:
        _require_own_strand(table, layout)
    if roles.get("summit") and not (layout := _with_summit_checked(layout, table.sample, True)).summit:
        raise CismoError(f"{table.title(roles['summit'])} of {origin} holds no places within the intervals.")
    if roles.get("score") and not _are_numbers(column_of(table.rows, roles["score"])):
        raise CismoError(f"{table.title(roles['score'])} of {origin} holds no plain numbers.")
    return features_of(table, layout)


def _starts(table: Table) -> dict[int, float]:
    """The columns whose headings speak of a start, each with a number that is lower for a surer spelling."""
    found = (at for at, heading in enumerate(table.given_header) if "start" in headings.words(heading).split())
    return {at: headings.meanings(table.header[at]).get("start", math.inf) for at in found}


def _require_one_interval(table: Table, layout: IntervalLayout) -> None:
    """Each peak may have its gene's place beside it. `start` then wins over `gene_start`, but not over `peak_start`."""
    starts = _starts(table)
    rivals = [at for at, spelling in starts.items() if spelling <= starts.get(layout.start, math.inf)]
    if len(rivals) > 1 and not layout.tool:
        raise CismoError(
            f"{table.origin} has several intervals in a row, at {' and '.join(map(table.title, rivals))}; keep only "
            "the columns of one, or name them: --region-columns chromosome=NAME,start=NAME,end=NAME."
        )


def _require_own_strand(table: Table, layout: IntervalLayout) -> None:
    """After a second interval it may be either's, and under another heading + and - may mean up and down."""
    if (at := layout.strand) is None or set(column_of(table.rows, at)) <= {".", "*", ""}:
        return
    is_doubtful = layout.start in table.columns("start") and not _may_head_strands(table.header[at])
    follows_another = layout.tool != "BioMart" and any(layout.start < other < at for other in _starts(table))
    if follows_another or is_doubtful:
        raise CismoError(
            f"{table.title(at)} of {table.origin} may not be the intervals' own strand. Add --region-columns "
            "strand=none if it is not; if it is, put it after their ends under the heading strand."
        )


def features_of(table: Table, layout: IntervalLayout) -> list[Feature]:
    taken = table.describe({role: getattr(layout, role) for role in _PRINTED})
    log.info("%s: starts count from %d; %s.", table.origin, layout.first_base, taken)
    lines = (Line(table.origin, number) for number in table.line_numbers)
    return [_feature(line, cells, layout) for line, cells in zip(lines, table.rows, strict=True)]


def find_layout(table: Table) -> IntervalLayout | None:
    """None for any other table."""
    columns = {role: found[0] for role in _ROLES if (found := table.columns(role))}
    layout = _by_headings(table, columns) if columns.keys() >= {*_PLACE} else _by_format(table)
    if layout and layout.strand and not _may_be_strand(table, layout.strand, layout.end):
        layout = replace(layout, strand=None)
    return replace(layout, score=None) if layout and layout.score and not _is_strength(table, layout.score) else layout


def _may_be_strand(table: Table, at: int, end_at: int) -> bool:
    """Not after the columns of the nearest gene, whose strand it is; nor other words under another heading."""
    if any(_OF_A_NEIGHBOUR.search(headings.words(heading)) for heading in table.header[end_at:at]):
        return False
    return _may_head_strands(table.header[at]) or _holds_strands(column_of(table.sample, at))


def _may_head_strands(heading: str) -> bool:
    words = headings.words(heading)
    return bool(_STAND_IN.fullmatch(words) or re.search("strand|orient", words))


def _is_strength(table: Table, at: int) -> bool:
    """A score is higher for a stronger peak, unlike a p-value, a rank, or a filler such as BED's 0."""
    cells = column_of(table.rows, at)
    if not _are_numbers(cells) or len(set(cells)) == 1 < len(cells) or table.means(at, "p_value", "rank"):
        return False
    may_fall = table.means(at, "effect", "signed")
    return may_fall or not (table.is_like_p_values(at) or table.agreement_with_p_values(at) >= FOLLOWS)


def _by_headings(table: Table, columns: dict[str, int]) -> IntervalLayout:
    words, rows = list(map(headings.words, table.header)), table.sample
    joined_on = {at for role in _PLACE for at in table.columns(role)[1:]}  # these tell of another tool
    own = " ".join(text for at, text in enumerate(words) if at not in joined_on)
    signs = (tool for tool, sign in _TOOLS.items() if "chrom start" not in words and re.search(sign, own))
    tool = next(signs, "")
    place = [columns[role] for role in _PLACE]
    numbered = [words.index(f"v{number}") for number in takewhile(lambda number: f"v{number}" in words, count(4))]
    is_bed = not tool and place == [0, 1, 2]
    if is_bed or numbered:  # R calls a file's columns V4, V5... wherever they have moved
        order = list(range(len(words))) if is_bed else place + numbered
        # BED with headings of its own. Names and strands show what they are; numbers do not, except in bedGraph.
        bed = _bed([[row[at] for at in order if at < len(row)] for row in rows])
        taken = {at for role, at in columns.items() if role in _PRINTED}
        for role in _PRINTED:
            if (in_bed := getattr(bed, role)) is not None and (at := order[in_bed]) not in taken:
                is_named = table.means(at, *headings.NAMES) or _are_distinct(column_of(rows, at))
                is_named &= not table.holds_numbers(at) and not headings.says(words[at], "content")
                is_shown = {"name": is_named, "strand": True, "score": len(words) == 4}.get(role)
                if is_shown or _STAND_IN.fullmatch(words[at]):
                    columns.setdefault(role, at)
    if columns["chromosome"] > 0 and _are_distinct(column_of(rows, 0)) and not table.holds_numbers(0):
        columns.setdefault("name", 0)
    if tool == "BioMart" and "gene_id" in columns:
        columns.setdefault("name", columns["gene_id"])
    layout = IntervalLayout(**columns, first_base=int(bool(tool)), tool=tool, summit_is_position=False)
    if (shown := _base_by_width(layout, rows)) is not None:
        layout = replace(layout, first_base=shown)
    is_distance = tool == "MACS 1" or layout.summit is None or re.search("^peak$|relative|offset", words[layout.summit])
    return _with_summit_checked(layout, rows, positions_first=not is_distance)


def _by_format(table: Table) -> IntervalLayout | None:
    rows = table.sample
    if all(map(has_bin, rows)):
        places = vars(_bed([row[1:] for row in rows]))
        return IntervalLayout(**{role: places[role] + 1 for role in _ROLES if places[role] is not None})
    is_bed = are_whole(rows[0], 1)
    # With chromosomes called 1 and 2, only the ids tell HOMER's rows from BED's.
    has_ids = len(rows) > 1 and _are_distinct(column_of(rows, 0)) and _are_spans(rows, 2)
    if (has_ids or not is_bed) and all(are_whole(row, 2) and row[4:5] and row[4] in _HOMER_STRANDS for row in rows):
        return IntervalLayout(1, 2, 3, name=0, strand=4, score=5, first_base=1, tool="HOMER")
    if not is_bed or (has_ids and len(rows) > 2 and rows[0][0].isdecimal()):  # R's row numbers are no chromosomes
        return None
    widths = IntervalLayout(width=3, first_base=1)  # as GRanges and MACS write them
    if _base_by_width(widths, rows) != 1:
        return _bed(rows, is_declared=bool(re.search(r"(?i)(narrow|broad)peak(\.gz|\.bz2|\.xz)?$", str(table.origin))))
    if set(column_of(rows, 4)) <= STRANDS.keys():
        return replace(widths, strand=4)
    macs = replace(widths, summit=4, score=7, name=9)
    return _with_summit_checked(macs, rows, positions_first=True) if len(rows[0]) == 10 else widths


def _bed(rows: Rows, is_declared: bool = False) -> IntervalLayout:
    """Tools put their own columns after the first three, and hand-made files leave out the score or the name."""
    width = next((at for at in range(3, len(rows[0])) if _begins_second_feature(rows, at)), max(map(len, rows)))
    if 3 < width < len(rows[0]) and set(column_of(rows, width - 1)) <= set("123456789"):
        width -= 1  # the number of the file that bedtools joined on
    rows = [row[:width] for row in rows]
    fourth, fifth, sixth = (column_of(rows, at) for at in (3, 4, 5))
    if width == 6 and all(map(_STRETCH.fullmatch, sixth)) and _are_numbers(fourth + fifth):
        return IntervalLayout(score=3, summit=5)  # SEACR
    strand = next((at for at in (5, 4, 3) if _holds_strands(column_of(rows, at))), None)
    if strand is None and _are_numbers(fifth) and all(map(str.isalpha, sixth)) and len(set(sixth)) <= 2:
        strand = 5  # in a spelling that is then reported
    is_bed6 = width >= 6 and (strand == 5 or set(sixth) <= STRANDS.keys())
    are_ids = all(map(str.isdecimal, fourth)) and (is_bed6 or _are_distinct(fourth))
    if _are_numbers(fourth) and not are_ids and not is_bed6:
        return IntervalLayout(strand=strand, score=3 if width - (strand == 4) == 4 else None)  # bedGraph
    is_named = width > 3 and strand != 3 and (are_ids or not _are_numbers(fourth))
    bed = IntervalLayout(name=3 if is_named else None, strand=strand, score=4 if is_bed6 or width == 5 else None)
    has_blocks = all(len(row) >= 12 and str(len(row[10].strip(",").split(","))) == row[9] for row in rows)
    at = 12 if has_blocks and all(row[11].split(",")[0] == "0" for row in rows) else 6  # gappedPeak, or the others
    if not is_bed6 or not all(len(row) >= at + 3 and _are_numbers(["0", *row[at : at + 3]]) for row in rows):
        return bed
    has_summits = at == 6 and all(are_whole(row, 9, 1) or row[9:10] == ["-1"] for row in rows)
    has_summits = has_summits and (is_declared or _are_central(_numbers_in(rows, 1, 2, 9)))
    are_counts = all(are_whole(row, at, 3) for row in rows) and not has_summits  # or BED's own thick part and colour
    if not is_declared and (are_counts or not _are_p_and_q(rows, at + 1)):
        return bed
    varied = (own for own in range(at, at + 3) if set(column_of(rows, own)) - {"-1", "-1.0", "0", ".", "NA"})
    return _with_summit_checked(replace(bed, score=next(varied, 4), summit=9 if has_summits else None), rows)


def _begins_second_feature(rows: Rows, at: int) -> bool:
    """As bedtools and TOBIAS join one on, as BED or GFF: on the same chromosome, or a dot where there is none."""
    joined = [row for row in rows if row[at : at + 1] != ["."]]
    if not joined:
        return all(row[at + 1 : at + 3] == ["-1", "-1"] for row in rows)
    is_alongside = 2 * sum(row[at : at + 1] == row[:1] for row in joined) > len(joined)
    return is_alongside and (_are_spans(joined, at + 1) or all(is_gff(row[at:]) for row in joined))


def _are_p_and_q(rows: Rows, at: int) -> bool:
    """As they are or as -log10; -1 is none. Unlike the values of two samples, one of the two is always the larger."""
    pairs = [(to_number(row[at]) or 0, to_number(row[at + 1]) or 0) for row in rows]
    is_ordered = _nearly_all([p >= q for p, q in pairs]) or _nearly_all([p <= q for p, q in pairs])
    return is_ordered and all(value >= 0 or value == -1 for pair in pairs for value in pair)


def _are_central(peaks: list[list[int]]) -> bool:
    """Summits lie about the middle on average, unlike counts. A few may stray further, by their standard error."""
    shares = [summit / max(end - start, 1) for start, end, summit in peaks]
    return not shares or abs(fmean(shares) - 0.5) <= 0.15 + 0.3 / math.sqrt(len(shares))


def _nearly_all(passed: list[bool]) -> bool:
    return 10 * sum(passed) >= 9 * len(passed) > 0


def _are_spans(rows: Rows, start: int) -> bool:
    """Whether this column and the next hold starts and ends."""
    return all(are_whole(row, start) and float(row[start]) <= float(row[start + 1]) for row in rows)


def _are_numbers(cells: list[str]) -> bool:
    given = [cell for cell in cells if not is_missing(cell)]
    return bool(given) and None not in map(to_number, given)


def _are_distinct(cells: list[str]) -> bool:
    return len(set(cells) - {""}) == len(cells)


def _holds_strands(cells: list[str]) -> bool:
    return "+" in cells or set(cells) == {"1", "-1"} or set() < set(cells) - {".", ""} <= {"-", "*"}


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
    """A column holds positions or distances from the start, whichever puts the summits within their peaks."""
    numbers = [] if layout.summit is None else _numbers_in(rows, layout.start, layout.end, layout.summit)
    for is_position in (positions_first, not positions_first):
        if _nearly_all([start <= summit + (0 if is_position else start) <= end for start, end, summit in numbers]):
            return replace(layout, summit_is_position=is_position)
    return replace(layout, summit=None)


def _feature(line: Line, cells: list[str], layout: IntervalLayout) -> Feature:
    def cell(index: int | None) -> str:
        return cells[index] if index is not None and index < len(cells) else ""

    chromosome = cell(layout.chromosome)
    start, end = span(line, cell(layout.start), cell(layout.end), layout.first_base)
    if (strand := (_HOMER_STRANDS if layout.tool == "HOMER" else _NUMBERED_STRANDS).get(cell(layout.strand))) is None:
        advice = "if this column is no strand, add --region-columns strand=none"
        raise line.error(f"the strand is +, - or a dot, not {cell(layout.strand)!r}; {advice}")
    name, score = cell(layout.name), to_number(cell(layout.score))
    return Feature(
        f"{chromosome}:{start}-{end}" if name in ("", ".", "NA") else name,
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
