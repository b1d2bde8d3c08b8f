"""Predicted sites and masks against known sites, as in Mao & Zheng's Table 1 and Figure 1."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from cismo.engine.dna import BREAK, Array, N
from cismo.engine.masking import Mask
from cismo.engine.words import count_words, masking_percentage
from cismo.errors import CismoError, examples
from cismo.io.files import PathLike
from cismo.io.source import Source
from cismo.io.tables import read_rows
from cismo.options.values import PAPER_MISMATCHES

OVERLAP = 5
KEPT_RUN = min(PAPER_MISMATCHES)  # the shortest word that is searched
_HEADINGS = {
    "region": ("region", "gene"),
    "start": ("start",),
    "end": ("end",),
    "motif": ("motif", "factor", "name"),
    "gene": ("gene",),
}


@dataclass(frozen=True)
class NamedSite:
    motif: str
    region: str
    start: int
    end: int
    gene: str = ""


@dataclass(frozen=True)
class Accuracy:
    known: int
    known_hit: int
    predicted: int
    hits: int

    @property
    def sensitivity(self) -> float:
        return self.known_hit / self.known if self.known else 0.0

    @property
    def positive_prediction_rate(self) -> float:
        return self.hits / self.predicted if self.predicted else 0.0

    @property
    def average_performance(self) -> float:
        return (self.sensitivity + self.positive_prediction_rate) / 2

    def __add__(self, other: "Accuracy") -> "Accuracy":
        return Accuracy(*(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True)))


def accuracy(known: Sequence[NamedSite], predicted: Sequence[NamedSite]) -> Accuracy:
    by_region = defaultdict(list)
    for number, site in enumerate(known):
        by_region[site.region].append((number, site))
    touched = [
        {n for n, site in by_region[guess.region] if min(site.end, guess.end) - max(site.start, guess.start) >= OVERLAP}
        for guess in predicted
    ]
    return Accuracy(len(known), len(set().union(*touched)), len(predicted), sum(map(bool, touched)))


def by_motif(sites: Sequence[NamedSite]) -> dict[str, list[NamedSite]]:
    groups = defaultdict(list)
    for site in sites:
        groups[site.motif].append(site)
    return groups


def best_motifs(known: Sequence[NamedSite], predicted: Sequence[NamedSite]) -> dict[str, tuple[str, Accuracy]]:
    """For each known factor, the predicted motif with the best average performance; none if nothing hits."""
    motifs, best = by_motif(predicted), {}
    for factor, sites in by_motif(known).items():
        options = [("", accuracy(sites, []))] + [(name, accuracy(sites, found)) for name, found in motifs.items()]
        best[factor] = max(options, key=lambda option: option[1].average_performance)
    return best


def is_kept(codes: Array) -> bool:
    """Whether a masked site still holds a word that the search can see."""
    if len(codes) < KEPT_RUN:
        return False
    windows = np.lib.stride_tricks.sliding_window_view(codes, KEPT_RUN)
    return bool((~(windows & N).any(axis=1) & ~(windows[:, 1:] & BREAK).any(axis=1)).any())


def read_sites(path: Path) -> list[NamedSite]:
    """A table with the columns region, start, end and perhaps motif; without a header, BED's order is taken."""
    rows = read_rows(path)
    top = next((n for n, row in enumerate(rows) if {"start", "end"} <= {cell.lower() for cell in row}), -1)
    header = [cell.lower() for cell in rows[top]] if top >= 0 else list(_HEADINGS)[:4]
    places = {
        column: next((header.index(name) for name in names if name in header), -1)
        for column, names in _HEADINGS.items()
    }
    if places["region"] < 0:
        raise CismoError(f"{path} needs the columns region, start and end; it has {', '.join(header)}.")
    sites = []
    for row in rows[top + 1 :]:
        region, start, end, motif, gene = (row[place] if 0 <= place < len(row) else "" for place in places.values())
        start, end = start.removesuffix(".0"), end.removesuffix(".0")
        if not (region and start.isdecimal() and end.isdecimal() and int(start) < int(end)):
            raise CismoError(
                f"{path}: the row '{' '.join(row)[:80]}' needs a region, then a start and a greater end "
                "as plain whole numbers, counted from 0 within the region."
            )
        sites.append(NamedSite(motif or "sites", region, int(start), int(end), gene))
    return sites


def place_sites(sites: list[NamedSite], source: Source, origin: PathLike) -> list[NamedSite]:
    """The sites under the store's own names for their regions."""
    lookup, regions = source.lookup, source.regions
    found = {name: lookup.find(name).rows for name in dict.fromkeys(site.region for site in sites)}
    if unknown := [name for name, rows in found.items() if not rows]:
        raise CismoError(f"{origin} has sites in regions that {source.path} lacks: {examples(unknown)}.")
    row_of = {name: regions.once_each(np.array(rows))[0] for name, rows in found.items()}
    for site in sites:
        if site.end > (length := regions.length[row_of[site.region]]):
            raise CismoError(
                f"{origin}: a site ends at {site.end}, and {site.region} has {length} bases; count within the region."
            )
    return [replace(site, region=str(regions.name[row_of[site.region]])) for site in sites]


def accuracy_rows(label: str, known: list[NamedSite], predicted: list[NamedSite]) -> list[dict[str, Any]]:
    best = best_motifs(known, predicted)
    lines = [(factor, motif, scored) for factor, (motif, scored) in best.items()]
    lines.append(("combined", "best of each", sum((scored for _, scored in best.values()), Accuracy(0, 0, 0, 0))))
    lines.append(("all", "all", accuracy(known, predicted)))
    return [
        {"predictions": label, "factor": factor, "motif": motif, **vars(scored)}
        | {"Sn": scored.sensitivity, "PPR": scored.positive_prediction_rate, "AP": scored.average_performance}
        for factor, motif, scored in lines
    ]


def mask_rows(source: Source, rows: Array | None, known: list[NamedSite], masks: list[Mask]) -> list[dict[str, Any]]:
    """What each mask removes from the regions of `rows`, or of those with known sites, and which sites it keeps."""
    with_sites = np.flatnonzero(np.isin(source.regions.name, list({site.region for site in known})))
    rows = with_sites if rows is None else source.regions.once_each(rows)
    tracks, site_tracks = source.tracks(rows), source.tracks(with_sites)
    place = {name: index for index, name in enumerate(source.regions.name[with_sites].tolist())}
    unmasked, lines = count_words(Mask("none").apply(tracks)), []
    for mask in masks:
        sequences = mask.apply(site_tracks)
        kept = {site: is_kept(sequences[place[site.region]][site.start : site.end]) for site in known}
        groups = {"sites_kept": known} | {f"kept:{factor}": sites for factor, sites in by_motif(known).items()}
        lines.append(
            {"mask": str(mask), "masking_percentage": masking_percentage(count_words(mask.apply(tracks)), unmasked)}
            | {name: sum(kept[site] for site in sites) / len(sites) for name, sites in groups.items()}
        )
    return lines
