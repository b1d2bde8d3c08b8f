"""Matching names to regions, and files of gene sets."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from cismo.engine.dna import Array
from cismo.errors import CismoError, examples
from cismo.io.files import read_text
from cismo.io.places import Locator, place_of
from cismo.io.tsv import as_text, unguarded

log = logging.getLogger(__name__)
_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_DATE = re.compile(
    rf"\d\d?[-./ ]+({_MONTH})\w*([-/ ]\d+)?|({_MONTH})-\d\d|\d{{4}}-\d\d-\d\d( .*)?|\d\d?[/.]\d\d?[/.]\d{{2,4}}",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Matched:
    """The regions that a list of names finds, in the store's order, and the names that found none."""

    rows: Array
    n_names: int
    unmatched: list[str]
    ambiguous: list[str]

    @property
    def n_matched(self) -> int:
        return self.n_names - len(self.unmatched) - len(self.ambiguous)

    def summary(self) -> dict[str, Any]:
        return {
            "names": self.n_names,
            "matched": self.n_matched,
            "unmatched": self.unmatched,
            "ambiguous": self.ambiguous,
        }


def match_names(names: Iterable[str], locator: Locator, origin: object) -> Matched:
    distinct, regions = dict.fromkeys(names), locator.regions
    if not distinct:
        raise CismoError(f"{origin} names no genes; give at least one.")
    found = locator.find_all(distinct)
    missed = {name: hit for name, hit in zip(distinct, found, strict=True) if not hit.rows}
    unmatched = [name for name, hit in missed.items() if not hit.ambiguous]
    ambiguous = [name for name, hit in missed.items() if hit.ambiguous]
    rows = np.unique(np.array([row for hit in found for row in hit.rows], np.int64))
    matched = Matched(rows, len(found), unmatched, ambiguous)
    dates = [name for name in unmatched if _DATE.fullmatch(name)]
    spoilt = (
        f" A spreadsheet turned gene names into dates ({examples(dates)}); type them again as text." if dates else ""
    )
    # Most genes have no peak, and most intervals may lie elsewhere.
    are_places = bool(unmatched) and 2 * len(list(filter(place_of, unmatched))) > len(unmatched)
    may_lack_regions = are_places or regions.has_nearest_genes
    if 2 * matched.n_matched < matched.n_names:
        by_chance = locator.n_found_by_chance(filter(None, map(place_of, distinct))) if are_places else 0
        if not may_lack_regions or matched.n_matched <= 2 * by_chance:
            few = f"Only {matched.n_matched}" if matched.n_matched else "None"
            fix = "Check the spelling and species, or give --names a table that links the two kinds of id."
            if are_places:
                fix = "Places need regions with coordinates, on the same assembly."
            raise CismoError(
                f"{few} of the {matched.n_names} names in {origin} match a region. Not found: "
                f"{examples(unmatched + ambiguous)}. Regions are named like {examples(regions.name, 3)}. {fix}{spoilt}"
            )
    log.info("%s: %d of %d names matched.", origin, matched.n_matched, matched.n_names)
    if unmatched:
        lack = "have no region there" if are_places else "are no region's nearest gene" if may_lack_regions else ""
        log.warning("%s: %d %s: %s.%s", origin, len(unmatched), lack or "not found", examples(unmatched, 10), spoilt)
    if ambiguous:
        log.warning("%s: %d fit several genes and are left out: %s.", origin, len(ambiguous), examples(ambiguous, 10))
    return matched


def read_gmt(path: Path) -> dict[str, list[str]]:
    """A line per set: its name, a description, then its genes, separated by tabs."""
    sets: dict[str, list[str]] = {}
    # Cached, so that a gene's name is in memory once.
    cleaned = cache(lambda cell: unguarded(re.sub(r'^"(.*)"$', r"\1", cell.strip())))
    for number, line in enumerate(read_text(path).splitlines(), 1):
        name, *rest = map(cleaned, line.split("\t"))
        genes = list(filter(None, rest[1:]))
        if line.strip() and not line.startswith("#"):
            if not name or not rest:
                raise CismoError(
                    f"{path}, line {number}: a set needs a name, a description and genes, separated by tabs."
                )
            if sets.setdefault(name, genes) != genes:
                raise CismoError(f"{path}, line {number}: a second, different set is named {name}; rename one.")
    if not sets:
        raise CismoError(f"{path} holds no sets; check that it is the right file.")
    return sets


def write_gmt(path: Path, sets: Mapping[str, Sequence[str]], descriptions: Mapping[str, str]) -> None:
    lines = ("\t".join(map(as_text, [name, descriptions[name] or "na", *genes])) for name, genes in sets.items())
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
