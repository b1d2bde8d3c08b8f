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
from typing import Any
from urllib.parse import quote

from cismo import report
from cismo.engine.matrix import Matrix
from cismo.io.tsv import Table, columns_of
from cismo.report.wording import bound_in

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

    @classmethod
    def to_file(cls, text: str, path: str) -> "Link":
        return cls(text, f"./{quote(path)}")


def matrix_link(id: str) -> Link | str:
    """To its page in JASPAR, if it is one of JASPAR's."""
    return Link(id, f"https://jaspar.elixir.no/matrix/{id}/") if re.fullmatch(r"(MA|UN)[0-9]{4}\.[0-9]+", id) else id


@dataclass(frozen=True)
class Logo:
    matrix: Matrix


@dataclass
class Section:
    title: str
    blocks: list[dict[str, Any]] = field(default_factory=list)

    def text(self, text: str, kind: str = "text") -> None:
        """The kind is text, code, note or heading."""
        self.blocks.append({"kind": kind, "text": text})

    def folded(self, summary: str, names: Sequence[str], most: int = 1000) -> None:
        more = f", and {len(names) - most:,} more" if len(names) > most else ""
        self.blocks.append({"kind": "folded", "summary": summary, "text": ", ".join(names[:most]) + more})

    def figure(self, name: str, figure: "report.drawing.Figure", caption: str) -> None:
        """`name` is its file's, so it may hold no user's text."""
        self.blocks.append({"kind": "figure", "name": name, "svg": figure.svg(), "caption": caption})

    def table(self, table: Table, headings: Mapping[str, str], most: int = 5000) -> None:
        rows = [
            list(map(_cell, headings, row))
            for row in zip(*(list(table[name])[:most] for name in headings), strict=True)
        ]
        numeric = [any(row[place]["number"] is not None for row in rows) for place in range(len(headings))]
        self.blocks.append(
            {"kind": "table", "headings": list(zip(headings.values(), numeric, strict=True)), "rows": rows}
        )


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


def _cell(column: str, value: Any) -> dict[str, Any]:
    value = value.item() if hasattr(value, "item") else value
    if isinstance(value, Link):
        return {"text": value.text, "number": None, "link": value.address}
    if isinstance(value, Logo):
        return {
            "text": value.matrix.consensus,
            "number": None,
            "svg": report.drawing.logo_svg(value.matrix.frequencies),
        }
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return {"text": "", "number": None}
    if isinstance(value, bool) or not isinstance(value, int | float):
        return {"text": ("no", "yes")[value] if isinstance(value, bool) else str(value), "number": None}
    if bound := bound_in(column, value):
        return {"text": bound, "number": value}
    whole = isinstance(value, int) or (value.is_integer() and abs(value) > 1)
    return {
        "text": f"{value:,.0f}" if whole else f"{value:.2g}" if 0 < abs(value) < 0.1 else f"{value:.2f}",
        "number": value,
    }


@cache
def _templates() -> Any:
    import jinja2

    loader = jinja2.PackageLoader("cismo.report", "templates")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["base64"] = lambda text: base64.b64encode(text.encode()).decode()
    return environment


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
    versions = ", ".join(f"{name} {version(name)}" for name in ("cismo", "numpy", "numba", "zarr", "dask"))
    section.text(
        f"{versions}; Python {platform.python_version()}; device {run['device']}; seed {run['seed']}. run.json "
        "has every setting.",
        "note",
    )
    return section
