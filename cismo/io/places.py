"""Finding regions by their place in the genome, however it is spelt."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from cismo.io.genome.features import Chromosomes
from cismo.io.names import Lookup, Named

_NUMBER = r"(\d{1,12}(?:,\d{3})*|\de\+\d\d)"
# chr1:100-400, Signac's chr1-100-400, chr1_100_400 and so on; after bedtools' name, and before a strand or our #2.
_PLACE = re.compile(rf"(?:.*::)?(\S+?)[-:_. ]{_NUMBER}(?:\.\.|[-:_. \u2013]){_NUMBER}(?:[:_(][-+*.]?\)?)?(?:#\d+)?")
ELSEWHERE = 100_000  # bases by which a place is moved, to see what it finds by chance


class Place(NamedTuple):
    chromosome: str
    start: int
    end: int


def place_of(name: str) -> Place | None:
    if not (match := _PLACE.fullmatch(name)):
        return None
    start, end = int(float(match[2].replace(",", ""))), int(float(match[3].replace(",", "")))
    return Place(match[1], min(start, end - 1), end) if start <= end else None


class _Chromosome:
    def __init__(self) -> None:
        self.regions: list[tuple[int, int, int, int]] = []  # the start, end, anchor and row of each
        self.exact: dict[tuple[int, int], set[int]] = defaultdict(set)  # rows by start and end

    @cached_property
    def _in_order(self) -> tuple[list[tuple[int, int, int, int]], list[int]]:
        """With the furthest end so far."""
        regions = sorted(self.regions)
        return regions, list(accumulate((region[1] for region in regions), max))

    def at(self, start: int, end: int) -> Iterable[int]:
        for base in (0, -1, 1):
            if rows := self.exact.get((start + base, end)):
                return rows
        regions, furthest = self._in_order
        near = regions[bisect_left(furthest, start) : bisect_left(regions, (end + 1,))]
        return [row for _, _, anchor, row in near if start <= anchor < end] or [
            row for low, high, _, row in near if 2 * (min(high, end) - max(low, start)) >= min(high - low, end - start)
        ]


class Locator(Lookup):
    """Finds regions by name, or else by place.

    A place finds the region of that very interval, counted from 0 or from 1; else those whose anchors it holds; else
    those that it overlaps by half of the shorter of the two.
    """

    def __init__(self, by_name: Lookup) -> None:
        super().__init__(by_name.regions)
        self.by_name = by_name

    def _search(self, name: str) -> Named:
        named = self.by_name.find(name)
        return named if named.rows or not (place := place_of(name)) else Named(self.at(place))

    def at(self, place: Place) -> tuple[int, ...]:
        own = self._chromosomes.get(self._key(place.chromosome))
        return tuple(sorted(own.at(place.start, place.end))) if own else ()

    def has_chromosome(self, name: str) -> bool:
        return self._key(name) in self._chromosomes

    def n_found_by_chance(self, places: Iterable[Place]) -> int:
        return sum(bool(self.at(Place(name, start + ELSEWHERE, end + ELSEWHERE))) for name, start, end in places)

    @cached_property
    def _key(self) -> Callable[[str], str]:
        return Chromosomes().keeping_apart(set(self.regions.chromosome.tolist())).key

    @cached_property
    def _chromosomes(self) -> dict[str, _Chromosome]:
        """A region without coordinates may be named by them. One that was cut anew also keeps the place of its name."""
        regions, key, chromosomes = self.regions, self._key, defaultdict[str, _Chromosome](_Chromosome)
        columns = regions.name, regions.chromosome, regions.position, regions.length, regions.anchor_positions
        by_region = zip(*(column.tolist() for column in columns), strict=True)
        for row, (name, chromosome, start, length, anchor) in enumerate(by_region):
            place, spelt = Place(chromosome, start, start + length), place_of(name)
            # sample_1_200 is a name.
            if spelt and (":" in name or name.startswith("chr") or spelt.end - spelt.start in (length, length - 1)):
                chromosomes[key(spelt.chromosome)].exact[spelt.start, spelt.end].add(row)
                if start < 0:
                    place, anchor = spelt, (spelt.start + spelt.end) // 2
            if place.start >= 0:
                chromosomes[key(place.chromosome)].exact[place.start, place.end].add(row)
                chromosomes[key(place.chromosome)].regions.append((place.start, place.end, anchor, row))
        return dict(chromosomes)
