"""A page as a list of sections, those that every page has, and its HTML: one file that needs no network."""

import base64
import math
import platform
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from cismo.engine.matrix import Matrix
from cismo.io.tsv import Table, columns_of
from cismo.report.drawing import Drawing
from cismo.report.motif_figures import small_logo
from cismo.report.wording import bound_in, percent, two_digits

_REFERENCES = {
    "Mao & Zheng": "Mao L, Zheng WJ (2006). Combining comparative genomics with de novo motif discovery to identify "
    "human transcription factor DNA-binding motifs. BMC Bioinformatics.",
    "Kel et al.": "Kel A et al. (2006). Composite Module Analyst: a fitness-based tool for identification of "
    "transcription factor binding site combinations. Bioinformatics.",
    "Whitington et al.": "Whitington T, Frith MC, Johnson J, Bailey TL (2011). Inferring transcription factor "
    "complexes from ChIP-seq data. Nucleic Acids Research.",
    "Bailey & Machanick": "Bailey TL, Machanick P (2012). Inferring direct DNA binding from ChIP-seq. Nucleic Acids "
    "Research.",
    "JASPAR": "JASPAR 2026 CORE, jaspar.elixir.no (CC BY 4.0).",
}


@dataclass(frozen=True)
class Link:
    text: str
    address: str


def matrix_link(id: str) -> Link | str:
    """To its page in JASPAR, if it is one of JASPAR's."""
    return Link(id, f"https://jaspar.elixir.no/matrix/{id}/") if re.fullmatch(r"(MA|UN)[0-9]{4}\.[0-9]+", id) else id


@dataclass(frozen=True)
class Logo:
    matrix: Matrix
    notes: Sequence[Link | str] = ()
    below: Matrix | None = None  # a second one, lined up with it

    def svg(self) -> str:
        return small_logo(self.matrix, self.below).svg()


@dataclass(frozen=True)
class Noted:
    """A row's name, over a remark."""

    text: str
    note: str


@dataclass(frozen=True)
class Names:
    """A list of which the first few show, or else its length; a click shows the rest."""

    names: Sequence[str]
    n_open: int = 0


@dataclass(frozen=True)
class Bars:
    share: float
    control_share: float
    largest: float  # in the column
    colour: str


class Cell(NamedTuple):
    content: Any  # text, or one of the classes above
    key: float | str | None = None  # to sort by, if not its text


@dataclass
class Section:
    title: str
    blocks: list[dict[str, Any]] = field(default_factory=list)

    def text(self, text: str, kind: str = "text") -> None:
        """The kind is text, code, note or heading."""
        self.blocks.append({"kind": kind, "text": text})

    def folded(self, summary: str, names: Sequence[str]) -> None:
        self.blocks.append({"kind": "folded", "summary": summary, "names": names})

    def figure(self, name: str, figure: Drawing, caption: str, folded_as: str = "") -> None:
        """`name` is its file's, so it may hold no user's text."""
        self.blocks.append(
            {"kind": "figure", "name": name, "svg": figure.svg(), "caption": caption, "summary": folded_as}
        )

    def table(self, table: Table, headings: Mapping[str, str], n_open: int | None = None, folded_as: str = "") -> None:
        """Rows after the first `n_open` are folded away as not significant; `folded_as` folds the whole table."""
        columns = [[_cell(name, value) for value in table[name]] for name in headings]
        numeric = [
            any(isinstance(cell.content, str | Names) and isinstance(cell.key, int | float) for cell in column)
            for column in columns
        ]
        rows = list(zip(*columns, strict=True))
        parts = {"rows": rows[:n_open], "folded": rows[n_open:] if n_open is not None else [], "summary": folded_as}
        self.blocks.append({"kind": "table", "headings": list(headings.values()), "numeric": numeric, **parts})


@dataclass(frozen=True)
class Page:
    title: str
    answers: list[tuple[str, bool]]  # in plain words, and whether something was found
    sections: list[Section]

    def html(self, fragment: bool = False) -> str:
        return _templates().get_template("fragment.html" if fragment else "page.html").render(page=self)

    def write(self, folder: Path) -> None:
        (folder / "report.html").write_text(self.html(), encoding="utf-8")
        for block in (block for section in self.sections for block in section.blocks if block["kind"] == "figure"):
            (folder / "figures").mkdir(exist_ok=True)
            (folder / "figures" / f"{block['name']}.svg").write_text(block["svg"], encoding="utf-8")


def _cell(column: str, value: Any) -> Cell:
    match value.item() if hasattr(value, "item") else value:
        case Logo(matrix):
            return Cell(value, matrix.consensus)
        case Bars(share):
            return Cell(value, "" if math.isnan(share) else share)
        case Names(names, 0):
            return Cell(value, len(names))
        case Link() | Noted() | Names():
            return Cell(value)
        case bool(is_true):
            return Cell("yes" if is_true else "no")
        case int(number) | float(number):
            return Cell("") if math.isnan(number) else Cell(bound_in(column, number) or _rounded(number), number)
    return Cell("" if value is None else str(value))


def _rounded(number: float) -> str:
    if isinstance(number, int) or (number.is_integer() and abs(number) > 1):
        return f"{number:,.0f}"
    return two_digits(number)


def _listed(names: Sequence[str], most: int = 1000) -> str:
    return ", ".join(names[:most]) + (f", and {len(names) - most:,} more" if len(names) > most else "")


@cache
def _templates() -> Any:
    import jinja2

    loader = jinja2.PackageLoader("cismo.report", "templates")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"listed": _listed, "percent": percent, "kind": lambda content: type(content).__name__}
    environment.filters["address"] = lambda svg: f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
    return environment


@cache
def _versions() -> str:
    return ", ".join(f"{name} {version(name)}" for name in ("cismo", "numpy", "numba", "zarr", "dask"))


def input_section(run: dict[str, Any], title: str) -> Section:
    section, genes = Section(title), run["genes"]
    source, n_regions = Path(run["parameters"]["input"]).name, run["set"]["regions"]
    if run["parameters"].get("genes") or run["parameters"].get("expression"):
        section.text(f"{genes['matched']:,} of {genes['names']:,} names matched in {source}.")
    section.text(f"Distinct regions analysed: {n_regions:,}, from {source}.")
    for kind, label in (("unmatched", "not found"), ("ambiguous", "left out because they fit several genes")):
        if genes[kind]:
            section.folded(f"{len(genes[kind]):,} {label}", genes[kind])
    masking = f"Masking ({run['mask']}) kept {100 - run['masking_percentage']:.0f}% of the 6-mers."
    if run.get("conservation_weighted"):
        masking += f" Sites were weighted by their conservation in {len(run['species'])} other species."
    section.text(masking)
    if "control" in run:
        section.text(f"The set was compared with {run['control']['description']}.")
    rows = [
        {"": side.capitalize(), **run[side], "mean_length": round(run[side]["mean_length"])}
        | {share: 100 * run[side][share] for share in ("gc", "cpg")}
        for side in ("set", "control")
        if side in run
    ]
    headings = {"": "Regions of", "regions": "Number", "mean_length": "Mean length, bp", "gc": "GC, %", "cpg": "CpG, %"}
    section.table(columns_of(rows, headings), headings)
    return section


def methods_section(run: dict[str, Any], steps: Sequence[str]) -> Section:
    """`steps` describe the analyses."""
    section = Section("Methods")
    text = " ".join([f"Sequences were analysed with cismo {run['version']}.", *steps])
    section.text(text)
    for mention, reference in _REFERENCES.items():
        if mention in text:
            section.text(reference, "note")
    if run["command_line"]:
        section.text(run["command_line"], "code")
    section.text(
        f"{_versions()}; Python {platform.python_version()}; device {run['device']}; seed {run['seed']}. run.json "
        "has every setting.",
        "note",
    )
    return section
