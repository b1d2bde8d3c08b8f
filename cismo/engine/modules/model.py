"""A promoter model as people read it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

from cismo.engine.dna import Array
from cismo.engine.matrix import Matrix
from cismo.engine.modules import encoding as enc
from cismo.errors import CismoError

Origin = Literal["start", "summit"]
Anchor = Literal["whole", "start", "summit", "best_site", "end", "centre"]  # the last two in format 2 alone
_ANCHORS: dict[Anchor, int] = {
    "whole": enc.WHOLE,
    "start": enc.ORIGIN,
    "summit": enc.ORIGIN,
    "end": enc.END,
    "centre": enc.CENTRE,
    "best_site": enc.BEST_SITE,
}
_SIGNS = {enc.ALONG: ">", enc.AGAINST: "<", enc.EITHER: "*"}
_FACINGS = {sign: code for code, sign in _SIGNS.items()}


@dataclass(frozen=True)
class Single:
    """In the paper's model, `cutoff` is a similarity. In the affinity model it is a log odds, and `count` is None."""

    matrix: str
    cutoff: float
    impact: float = 1.0
    count: int | None = 1

    def __str__(self) -> str:
        if self.count is None:
            return f"({self.matrix}@{self.cutoff:g})"
        return f"({self.matrix}@{self.cutoff:.3f},{self.count})"


@dataclass(frozen=True)
class Pair:
    matrices: tuple[str, str]
    cutoffs: tuple[float, float]
    orientations: str  # one of > < * for each member
    distance: tuple[int, int]  # between centres
    impact: float = 1.0
    count: int | None = 1

    def __str__(self) -> str:
        style, count = ("g", "") if self.count is None else (".3f", f"{self.count},")
        first, second = (f"{name}@{cutoff:{style}}" for name, cutoff in zip(self.matrices, self.cutoffs, strict=True))
        return f"({first}{self.orientations}{second},{count}{self.distance[0]}..{self.distance[1]})"


@dataclass(frozen=True)
class Placement:
    """What the middle of a window lies on, in the affinity model."""

    anchor: Anchor
    offset: int = 0  # bases before the anchor; negative after it
    matrix: str | None = None  # whose best site is the anchor


@dataclass(frozen=True)
class Module:
    """A module of the paper's model has no `placement`: its window slides."""

    window: int
    singles: tuple[Single, ...] = ()
    pairs: tuple[Pair, ...] = ()
    placement: Placement | None = None
    intercept: float = 0.0

    @property
    def terms(self) -> tuple[Single | Pair, ...]:
        return *self.singles, *self.pairs

    @property
    def matrices(self) -> list[str]:
        return [single.matrix for single in self.singles] + [name for pair in self.pairs for name in pair.matrices]

    def ending_by(self, last: int, shortest: int) -> "Module":
        """With a window that ends at most `last` bases after its anchor, as far as it then stays so long."""
        if self.placement is None or self.placement.anchor != "start":
            return self
        half_cut = max(0, min(self.window // 2 - self.placement.offset - last, self.window - shortest)) // 2
        placement = replace(self.placement, offset=self.placement.offset + half_cut)
        return replace(self, window=self.window - 2 * half_cut, placement=placement)

    @property
    def whereabouts(self) -> str:
        if self.placement is None:
            return f"in {self.window} bp"
        anchor, offset = self.placement.anchor, self.placement.offset
        if anchor == "whole":
            return "anywhere"
        if anchor in ("start", "summit"):
            return f"mostly {stretch_in_words(-offset - self.window // 2, self.window, anchor)}"
        middle = f"best site of {self.placement.matrix}" if anchor == "best_site" else anchor
        return f"mostly in {self.window} bp around the {f'point {offset} bp before the ' * bool(offset)}{middle}"

    def __str__(self) -> str:
        if self.placement is None:
            return " + ".join(f"{term.impact:.2f} {term}" for term in self.terms) + f" {self.whereabouts}"
        terms = "".join(f" {'-' if term.impact < 0 else '+'} {abs(term.impact):.3f} {term}" for term in self.terms)
        return f"{self.intercept:.3f}{terms} {self.whereabouts}"


@dataclass(frozen=True)
class Group:
    modules: tuple[Module, ...]
    negated: bool = False


@dataclass(frozen=True)
class Model:
    """An AND of groups, each an OR of modules."""

    groups: tuple[Group, ...]

    @property
    def modules(self) -> list[Module]:
        return [module for group in self.groups for module in group.modules]

    @property
    def matrices(self) -> list[str]:
        return list(dict.fromkeys(name for module in self.modules for name in module.matrices))

    @property
    def predicate(self) -> str:
        numbers, parts = iter(range(1, len(self.modules) + 1)), []
        for group in self.groups:
            text = " | ".join(f"K{next(numbers)}" for _ in group.modules)
            parts.append("!" * group.negated + (f"({text})" if len(group.modules) > 1 else text))
        return " & ".join(parts)

    def __str__(self) -> str:
        lines = [f"K{number} = {module}" for number, module in enumerate(self.modules, 1)]
        return "\n".join([f"Predicate = {self.predicate}", *lines])

    @property
    def is_paper(self) -> bool:
        return self.modules[0].placement is None

    @property
    def anchors(self) -> set[Anchor]:
        return {module.placement.anchor for module in self.modules if module.placement}

    @classmethod
    def from_array(cls, model: Array, library: Sequence[Matrix], origin: Origin = "start") -> Self:
        groups: list[Group] = []
        for rows in model[enc.is_present(model)].tolist():
            module = _module(rows, library, origin)
            if groups and rows[0][enc.JOINED]:
                groups[-1] = Group((*groups[-1].modules, module), groups[-1].negated)
            else:
                groups.append(Group((module,), bool(rows[0][enc.NEGATED])))
        return cls(tuple(groups))

    def to_array(self, library: Sequence[Matrix]) -> Array:
        self.check(library)
        number = {matrix.id: number for number, matrix in enumerate(library)}
        cutoff_units, impact_units = _units(self.is_paper)
        (model,) = enc.empty_population(1, len(self.modules), max(len(module.terms) for module in self.modules))
        members = [(group, place, module) for group in self.groups for place, module in enumerate(group.modules)]
        for rows, (group, place, module) in zip(model, members, strict=True):
            rows[0, [enc.WINDOW, enc.JOINED, enc.NEGATED]] = module.window, place > 0, group.negated
            if where := module.placement:
                rows[0, enc.ANCHOR] = _ANCHORS[where.anchor] + (number[where.matrix] if where.matrix else 0)
                rows[0, [enc.OFFSET, enc.INTERCEPT]] = where.offset, round(module.intercept * impact_units)
            for row, term in zip(rows[1:], module.terms, strict=False):
                row[enc.IMPACT], row[enc.COUNT] = round(term.impact * impact_units), term.count or 1
                if isinstance(term, Single):
                    row[enc.FIRST], row[enc.CUTOFF] = number[term.matrix], round(term.cutoff * cutoff_units)
                    continue
                row[[enc.FIRST, enc.SECOND]] = [number[name] for name in term.matrices]
                row[[enc.CUTOFF, enc.SECOND_CUTOFF]] = [round(cutoff * cutoff_units) for cutoff in term.cutoffs]
                row[[enc.NEAREST, enc.FARTHEST]] = term.distance
                row[[enc.FACING, enc.SECOND_FACING]] = [_FACINGS[sign] for sign in term.orientations]
        return model

    def check(self, library: Sequence[Matrix]) -> None:
        """A model may come from a file that someone edited."""
        known = {matrix.id for matrix in library}
        terms = [term for module in self.modules for term in module.terms]
        pairs = [term for term in terms if isinstance(term, Pair)]
        cutoffs = [c for term in terms for c in (term.cutoffs if isinstance(term, Pair) else [term.cutoff])]
        placements = [module.placement for module in self.modules if module.placement]
        rules = {
            f"1 to {enc.MOST_MODULES} modules, and no empty group": 0 < len(self.modules) <= enc.MOST_MODULES
            and all(group.modules for group in self.groups),
            f"1 to {enc.MOST_TERMS} terms in a module": all(0 < len(m.terms) <= enc.MOST_TERMS for m in self.modules),
            f"windows of 1 to {enc.LONGEST_WINDOW}": all(0 < m.window <= enc.LONGEST_WINDOW for m in self.modules),
            "the counts of all its matrices": set(self.matrices) <= known,
            "distances in rising order": all(0 <= p.distance[0] <= p.distance[1] <= enc.LONGEST_WINDOW for p in pairs),
            "two of > < * as orientations": all(
                len(p.orientations) == 2 and {*p.orientations} <= {*"><*"} for p in pairs
            ),
        }
        if placements:
            most = enc.MOST_WEIGHT // enc.WEIGHT_UNITS
            rules |= {
                "a placement in all modules or in none": len(placements) == len(self.modules),
                "one of its matrices for a window on a best site, and for no other": all(
                    p.matrix in known if p.anchor == "best_site" else p.matrix is None for p in placements
                ),
                "offsets of at most 100000000, and only from a start, summit or end": all(
                    abs(p.offset) <= (100_000_000 if p.anchor in ("start", "summit", "end") else 0) for p in placements
                ),
                "windows that count from the start or from the summit, not both": not {"start", "summit"}
                <= self.anchors,
                "whole cut-offs from 1 to 20": all(cutoff in range(1, 21) for cutoff in cutoffs),
                f"impacts from -{most} to {most}": all(abs(term.impact) <= most for term in terms),
                "intercepts from -20000 to 20000": all(abs(module.intercept) <= 20_000 for module in self.modules),
                "null as the count of each term": all(term.count is None for term in terms),
            }
        else:
            rules |= {
                "cut-offs from 0.001 to 1": all(0.001 <= cutoff <= 1 for cutoff in cutoffs),
                "impacts from 0.01 to 1": all(0.01 <= term.impact <= 1 for term in terms),
                f"counts from 1 to {enc.MOST_COUNT}": all(1 <= (term.count or 0) <= enc.MOST_COUNT for term in terms),
            }
        for rule, holds in rules.items():
            if not holds:
                raise CismoError(f"A model needs {rule}; correct it, or make it again with `cismo modules`.")


def stretch_in_words(first: int, length: int, origin: str) -> str:
    """In words. `first` is negative before the origin."""
    last = first + length
    if first >= 0:
        return f"{first} to {last} bp after the {origin}" if first else f"in the {last} bp after the {origin}"
    if last <= 0:
        return f"{-first} to {-last} bp before the {origin}" if last else f"in the {-first} bp before the {origin}"
    return f"from {-first} bp before the {origin} to {last} bp after it"


def _units(is_paper: bool) -> tuple[int, int]:
    """Of cut-offs and of impacts."""
    return (enc.CUTOFF_UNITS, enc.IMPACT_UNITS) if is_paper else (1, enc.WEIGHT_UNITS)


def _module(rows: list[list[int]], library: Sequence[Matrix], origin: Origin) -> Module:
    header, anchor = rows[0], rows[0][enc.ANCHOR]
    terms = [_term(row, library, anchor == enc.SLIDING) for row in rows[1:] if row[enc.FIRST] != enc.ABSENT]
    terms.sort(key=lambda term: -term.impact)
    singles, pairs = tuple(t for t in terms if isinstance(t, Single)), tuple(t for t in terms if isinstance(t, Pair))
    if anchor == enc.SLIDING:
        return Module(header[enc.WINDOW], singles, pairs)
    if anchor >= enc.BEST_SITE:
        placement = Placement("best_site", matrix=library[anchor - enc.BEST_SITE].id)
    else:
        placement = Placement("whole") if anchor == enc.WHOLE else Placement(origin, header[enc.OFFSET])
    return Module(header[enc.WINDOW], singles, pairs, placement, header[enc.INTERCEPT] / enc.WEIGHT_UNITS)


def _term(row: list[int], library: Sequence[Matrix], is_paper: bool) -> Single | Pair:
    cutoff_units, impact_units = _units(is_paper)
    first, cutoff = library[row[enc.FIRST]].id, row[enc.CUTOFF] / cutoff_units
    impact, count = row[enc.IMPACT] / impact_units, row[enc.COUNT] if is_paper else None
    if row[enc.SECOND] == enc.ABSENT:
        return Single(first, cutoff, impact, count)
    return Pair(
        (first, library[row[enc.SECOND]].id),
        (cutoff, row[enc.SECOND_CUTOFF] / cutoff_units),
        _SIGNS[row[enc.FACING]] + _SIGNS[row[enc.SECOND_FACING]],
        (row[enc.NEAREST], row[enc.FARTHEST]),
        impact,
        count,
    )
