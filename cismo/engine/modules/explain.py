"""The sites behind the promoters' scores."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from cismo.engine.dna import Array
from cismo.engine.modules import encoding as enc
from cismo.engine.modules.affinity.score import WEAKEST_PAIR, pair_cutoff
from cismo.engine.modules.encoding import PER_UNIT
from cismo.engine.modules.index import STRAND_BITS, SiteIndex

LEAST_LISTED = 1 << 6  # a strength. Weaker singles count in the affinity model, but are too many to list.


class Event(NamedTuple):
    """A site or a pair of sites."""

    low: int  # doubled centres
    high: int
    levels: tuple[int, ...]
    members: tuple[tuple[int, int], ...]  # matrix, and place in the index


def listed_sites(index: SiteIndex, module: Array, promoter: int) -> list[tuple[int, int, int]]:
    """Term number, matrix and place in the index of each site that matters to a module's score.

    The index is on the host.
    """
    header, terms = module[0].tolist(), module[1:][enc.has_term(module)].tolist()
    if header[enc.ANCHOR] == enc.SLIDING:
        events = _in_best_window(index, header[enc.WINDOW], terms, promoter)
    else:
        events = [(number, event) for number, term in enumerate(terms) for event in _strong(index, term, promoter)]
    return list(dict.fromkeys((number, *member) for number, event in events for member in event.members))


def _strong(index: SiteIndex, term: list[int], promoter: int) -> Iterator[Event]:
    """The events that reach a term's cut-off in the affinity model."""
    if term[enc.SECOND] == enc.ABSENT:
        singles, width = (
            list(_events(index, term, promoter, (max(1 << term[enc.CUTOFF], LEAST_LISTED), 0))),
            index.widths[term[enc.FIRST]],
        )
        return _best_of_overlapping(singles, 2 * int(width))
    least = max(1 << pair_cutoff.py_func(term[enc.CUTOFF], term[enc.SECOND_CUTOFF]), WEAKEST_PAIR)  # type: ignore[attr-defined]
    return (event for event in _events(index, term, promoter, (0, 0)) if event.levels[0] * event.levels[1] >= least)


def _best_of_overlapping(singles: list[Event], reach: int) -> Iterator[Event]:
    for event in singles:
        near = singles[bisect_left(singles, (event.low - reach + 1,)) : bisect_left(singles, (event.low + reach,))]
        if event == max(near, key=lambda other: other.levels):
            yield event


def _in_best_window(index: SiteIndex, window: int, terms: list[list[int]], promoter: int) -> list[tuple[int, Event]]:
    """The events that count in the paper's model, each with its term's number."""
    span = 2 * window
    events = [
        sorted(_events(index, term, promoter, (term[enc.CUTOFF] * PER_UNIT, term[enc.SECOND_CUTOFF] * PER_UNIT)))
        for term in terms
    ]
    best: list[tuple[int, Event]] = []
    for begin in sorted({event.low for own in events for event in own}):
        chosen = []
        for number, (term, own) in enumerate(zip(terms, events, strict=True)):
            inside = own[bisect_left(own, (begin,)) : bisect_left(own, (begin + span,))]
            inside = sorted((e for e in inside if e.high < begin + span), key=lambda event: -sum(event.levels))
            chosen += [(number, event) for event in inside[: term[enc.COUNT]]]
        best = max(best, chosen, key=lambda taken: sum(terms[k][enc.IMPACT] * sum(e.levels) for k, e in taken))
    return best


def _events(index: SiteIndex, term: list[int], promoter: int, least_levels: tuple[int, int]) -> Iterator[Event]:
    def passing(member: int) -> list[tuple[int, int, int]]:
        places, least = range(*index.spans[term[enc.FIRST + member], promoter]), least_levels[member] << STRAND_BITS
        centres, marks = (column[places.start : places.stop].tolist() for column in (index.centres, index.marks))
        return [site for site in zip(centres, marks, places, strict=True) if site[1] >= least]

    first, second = term[enc.FIRST], term[enc.SECOND]
    if second == enc.ABSENT:
        yield from (Event(x, x, (mark >> STRAND_BITS,), ((first, at),)) for x, mark, at in passing(0))
        return
    nearest = max(2 * term[enc.NEAREST], 1, int(index.widths[first] + index.widths[second]) - 2 * enc.OVERLAP)
    partners, reach, seen = passing(1), 2 * term[enc.FARTHEST], set()
    for x, a, i in passing(0):
        for y, b, j in partners[bisect_left(partners, (x - reach,)) : bisect_left(partners, (x + reach + 1,))]:
            a_strands, b_strands = (mark if y > x else (mark & 1) << 1 | mark >> 1 & 1 for mark in (a, b))
            if (
                abs(x - y) >= nearest
                and a_strands & term[enc.FACING]
                and b_strands & term[enc.SECOND_FACING]
                and (j, i) not in seen
            ):
                seen.add((i, j))
                yield Event(min(x, y), max(x, y), (a >> STRAND_BITS, b >> STRAND_BITS), ((first, i), (second, j)))
