"""The families of factors that go with a set or a ranking, as a page's table and as a figure for a paper."""

from collections.abc import Sequence
from dataclasses import dataclass

from cismo.engine.matrix import Matrix
from cismo.engine.statistics import SIGNIFICANT
from cismo.io.tsv import columns_of
from cismo.report.drawing import COLOURS, CONTROL, FAINT, SET, Drawing, short, text_width
from cismo.report.page import Bars, Logo, Names, Noted, Section, matrix_link
from cismo.report.wording import CLOSEST, bound_of, percent

MOST_DRAWN, MOST_LISTED, NAMED = 20, 60, 4  # rows of the figure and of the table; candidates that show in a row


@dataclass(frozen=True)
class Factor:
    family: str
    matrix: Matrix
    direction: str  # enriched or depleted; for a ranking, up or down
    q_value: float
    share: float  # of the set, or of its end of the ranking, that has a site
    control_share: float
    candidates: Sequence[str]
    targets: Sequence[str]
    new_motif: Matrix | None = None  # that was found without the library; it may be `matrix` itself
    remark: str = ""

    @property
    def colour(self) -> str:
        return COLOURS[1] if self.direction == "up" else SET


def add_factors(section: Section, factors: Sequence[Factor], figure: str = "factors") -> None:
    """They come best first. Those that are not significant are folded away, or all but the closest if none is."""
    significant = _significant(factors)
    listed = [*significant, *(factor for factor in factors if not factor.q_value <= SIGNIFICANT)]
    listed = listed[: max(MOST_LISTED, len(significant))]
    if not listed:
        return
    largest = _largest_share(listed)
    rows = [
        {
            "family": Noted(factor.family, factor.remark),
            "logo": _logo(factor),
            "direction": factor.direction,
            "q_value": factor.q_value,
            "share": Bars(factor.share, factor.control_share, largest, factor.colour),
            "candidates": Names(factor.candidates, NAMED),
            "targets": Names(factor.targets),
        }
        for factor in listed
    ]
    headings = {"family": "Family", "logo": "Motif", "direction": "Direction", "q_value": "q-value"}
    headings |= {"share": "With a site", "candidates": "Candidate factors", "targets": "Targets"}
    if all(factor.direction == "enriched" for factor in listed):
        del headings["direction"]
    if not significant:
        section.text("None is significant. These are the closest.")
    section.table(columns_of(rows, headings), headings, n_open=len(significant) or CLOSEST)
    whose = "that end of the ranking" if listed[0].direction in ("up", "down") else "the set"
    shares = f"The coloured bar is the share of {whose} with a site, and the grey bar that of the control."
    notes = [shares, "Related factors bind alike, so any candidate may be the one at work."]
    if any(factor.new_motif for factor in listed):
        notes.append("A motif marked de novo was found without the library. It lies under any that it matches.")
    section.text(" ".join([*notes, "Click a heading to sort, or a number of targets to list them."]), "note")
    caption = f"Letter height is information, up to 2 bits. {shares} The file is figures/{figure}.svg."
    section.figure(figure, factor_figure(factors), caption, folded_as="This table as a figure, for a paper")


def _significant(factors: Sequence[Factor], most: int | None = None) -> list[Factor]:
    """Up comes before down."""
    best = [factor for factor in factors if factor.q_value <= SIGNIFICANT][:most]
    return sorted(best, key=lambda factor: factor.direction in ("down", "depleted"))


def _logo(factor: Factor) -> Logo:
    if factor.new_motif is None:
        return Logo(factor.matrix, (matrix_link(factor.matrix.id),))
    if factor.new_motif.id == factor.matrix.id:
        return Logo(factor.matrix, ("de novo",))
    return Logo(factor.matrix, (matrix_link(factor.matrix.id), "and de novo"), factor.new_motif)


def _largest_share(factors: Sequence[Factor]) -> float:
    return max([0.01, *(share for factor in factors for share in (factor.share, factor.control_share) if share > 0)])


def factor_figure(factors: Sequence[Factor]) -> Drawing:
    """The significant ones, or else the closest."""
    shown = _significant(factors, MOST_DRAWN) or factors[:CLOSEST]
    families = [short(factor.family) for factor in shown]
    candidates = [short(", ".join(factor.candidates[:NAMED])) for factor in shown]
    has_directions, largest = any(factor.direction != "enriched" for factor in shown), _largest_share(shown)
    widest = max((factor.matrix.width for factor in shown), default=1)
    step, height = min(12, 240 / widest), 44
    logos = max(1.1 * text_width("Family", *families), text_width(*candidates, size=10)) + 12
    directions = logos + max(step * widest, 50) + 18
    q_values = directions + 75 * has_directions
    bars = q_values + 85
    drawing = Drawing(bars + 190, 30 + height * len(shown))
    for heading, x in (("Family", 0), ("Motif", logos), ("q-value", q_values), ("With a site: set, control", bars)):
        drawing.text(heading, x, 11, bold=True)
    drawing.text("Direction" * has_directions, directions, 11, bold=True)
    drawing.lines((0, drawing.width), [[24], [drawing.height - 1]])
    for row, factor in enumerate(shown):
        y = 26 + height * (row + 0.5)
        drawing.text(families[row], 0, y - 7 * bool(candidates[row]), bold=True)
        drawing.text(candidates[row], 0, y + 9, size=10, colour=FAINT)
        drawing.logo(factor.matrix.frequencies, logos, y - 17, step, 34)
        drawing.text(factor.direction * has_directions, directions, y)
        drawing.text(bound_of(factor.q_value) or f"{factor.q_value:.2g}", q_values, y)
        for share, middle, colour in ((factor.share, y - 7, factor.colour), (factor.control_share, y + 7, CONTROL)):
            if share >= 0:
                drawing.boxes(bars, middle - 5, 150 * share / largest, 10, colour)
                drawing.text(percent(share), bars + 150 * share / largest + 4, middle, size=10)
    return drawing
