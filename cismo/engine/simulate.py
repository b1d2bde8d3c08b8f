"""Simulated data with a known truth.

One kind is upstream regions of a human-like genome, evolved along the tree of Mao & Zheng's eight species. The others
are the three of Kel et al. (2006): random sequences with the sites of a module planted in some.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cismo.engine.dna import Array, decode, encode, reverse_complement, to_ascii
from cismo.engine.masking import GAP, UNALIGNED
from cismo.engine.matrix import Matrix
from cismo.engine.randomness import stream
from cismo.engine.scan.scanner import similarity
from cismo.options.tools import SIMULATED_WINDOW as WINDOW

# The tree, rooted at the reference: node, parent, neutral substitutions per site, and the share of the parent's
# aligned neutral sequence that still aligns. The model is reversible, so the root may lie anywhere.
TREE = (
    ("chimp", "human", 0.013, 0.98),
    ("_placental", "human", 0.12, 0.85),
    ("_rodent", "_placental", 0.27, 0.65),
    ("mouse", "_rodent", 0.08, 0.93),
    ("rat", "_rodent", 0.09, 0.9),
    ("dog", "_placental", 0.21, 0.85),
    ("_amniote", "_placental", 0.45, 0.25),
    ("chicken", "_amniote", 0.5, 0.6),
    ("_fish", "_amniote", 0.6, 0.4),
    ("fugu", "_fish", 0.6, 0.6),
    ("zebrafish", "_fish", 0.65, 0.6),
)
SPECIES = tuple(node for node, *_ in TREE if not node.startswith("_"))
FACTORS = {"Myf": "AACAGCTGTC", "Mef2": "CTAAAAATAG", "SRF": "CCATATAAGG"}
SITE_VARIATION = 0.13  # the chance that a planted base differs from the consensus
CONSERVED_RATE, SITE_RATE = 0.25, 0.04  # of the neutral rate
INDELS_PER_SUBSTITUTION = 0.06
GAPS = (5, 25)
HIGH = 0.9


@dataclass(frozen=True)
class PlantedSite:
    factor: str
    start: int
    reverse: bool
    letters: str  # along the site's strand

    @property
    def end(self) -> int:
        return self.start + len(self.letters)


def simulate_region(
    seed: int, number: int, length: int, planted: bool, n_species: int = len(SPECIES)
) -> tuple[dict[str, Array], list[PlantedSite]]:
    """Alignment rows as ASCII, the human one first. Species past the seventh are further radiations of the tree."""
    rng = stream(seed, "region", number)
    human = _human_like(rng, length)
    repeat = _add_repeats(rng, human, seed)
    rate = np.where(_stretches(rng, length, 0.07, 45) & ~repeat, CONSERVED_RATE, 1.0)
    sites = _plant(rng, human, repeat, rate) if planted else []

    nodes = {"human": (human, np.ones(length, bool), np.zeros(length, bool), np.zeros(length, np.int64))}
    extra = [
        (f"species{n + 2}", TREE[n % len(TREE)][0], 0.03 * (1 + n % 7), 0.9) for n in range(len(SPECIES), n_species)
    ]
    for node, parent, distance, share in (*TREE, *extra):
        bases, aligned, deleted, inserted = nodes[parent]
        lost = _stretches(rng, length, 1 - share, 250)
        lost &= (rate == 1) | (distance > 0.4)  # constrained sequence aligns throughout the mammals
        aligned = aligned & ~lost & ~(repeat & (distance > 0.1))
        inserted, deleted = inserted.copy(), deleted.copy()
        events = rng.integers(0, length, rng.poisson(length * distance * INDELS_PER_SUBSTITUTION))
        for at in events[rng.random(len(events)) < rate[events]].tolist():
            size = int(rng.geometric(0.3))
            if rng.random() < 0.5:
                inserted[at] += size
            else:
                deleted[at : at + size] |= rate[at : at + size] >= rate[at]
        nodes[node] = _substitute(rng, bases, distance * rate), aligned, deleted, inserted
    names = [*SPECIES, *(node for node, *_ in extra)][:n_species]
    return _lay_out(rng, human, repeat, {name: nodes[name] for name in names}), sites


def _human_like(rng: np.random.Generator, length: int) -> Array:
    """About 41% GC with few CpGs, and in most promoters a CpG island at the start site."""
    island = np.arange(length) >= length - (rng.integers(200, 900) if rng.random() < 0.6 else 0)
    gc = np.where(island, 0.65, rng.normal(0.45, 0.04))
    strong, second = rng.random(length) < gc, rng.integers(0, 2, length)
    bases = np.where(strong, 1 + second, 3 * second).astype(np.uint8)
    decayed = np.flatnonzero(
        (bases[:-1] == 1) & (bases[1:] == 2) & (rng.random(length) < np.where(island, 0.2, 0.8))[1:]
    )
    on_plus = rng.random(len(decayed)) < 0.5
    bases[decayed[on_plus]], bases[decayed[~on_plus] + 1] = 3, 0
    return bases


def _add_repeats(rng: np.random.Generator, bases: Array, seed: int) -> Array:
    """Diverged copies of a short and a long interspersed family, and microsatellites; rare near the start site."""
    families = stream(seed, "repeat families")
    short = np.append(families.choice(4, 280, p=[0.22, 0.28, 0.32, 0.18]), [0] * 20)
    long = families.choice(4, 3000, p=[0.38, 0.2, 0.2, 0.22])
    repeat, room = np.zeros(len(bases), bool), len(bases) * 9 // 10
    for _ in range(rng.poisson(room / 520)):
        kind, end = rng.random(), rng.integers(800, 3000)
        copy = short if kind < 0.55 else long[end - rng.integers(100, 800) : end]
        if kind > 0.85:
            copy = np.tile(rng.integers(0, 4, rng.integers(1, 5)), rng.integers(10, 25))
        copy = _substitute(rng, copy if rng.random() < 0.5 else 3 - copy[::-1], np.full(len(copy), 0.1))
        start = int(rng.integers(0, room))
        stop = min(start + len(copy), room)
        bases[start:stop], repeat[start:stop] = copy[: stop - start], True
    return repeat


def _stretches(rng: np.random.Generator, length: int, share: float, mean: int) -> Array:
    """Runs of about `mean` bases that cover about `share` of the sequence."""
    sizes = rng.geometric(1 / mean, 2 * length // mean + 20)
    return np.resize(np.repeat(rng.random(len(sizes)) < share, sizes), length)


def _plant(rng: np.random.Generator, bases: Array, repeat: Array, rate: Array) -> list[PlantedSite]:
    sites = []
    for factor, consensus in FACTORS.items():
        for _ in range(rng.choice(3, p=[0.1, 0.6, 0.3])):
            taken = np.convolve(repeat | (rate == SITE_RATE), np.ones(len(consensus)), "valid")
            if not len(free := np.flatnonzero(taken == 0)):
                continue
            letters = decode(_substitute(rng, encode(consensus), np.full(len(consensus), SITE_VARIATION)))
            site = PlantedSite(factor, int(rng.choice(free)), bool(rng.random() < 0.5), letters)
            around = slice(max(site.start - 8, 0), site.end + 8)
            rate[around] = np.minimum(rate[around], CONSERVED_RATE)
            rate[site.start : site.end] = SITE_RATE
            bases[site.start : site.end] = encode(reverse_complement(letters) if site.reverse else letters)
            sites.append(site)
    return sorted(sites, key=lambda site: site.start)


def _substitute(rng: np.random.Generator, bases: Array, distance: Array) -> Array:
    """Two of three changes are transitions."""
    changed = np.flatnonzero(rng.random(len(bases)) < -0.75 * np.expm1(distance * (-4 / 3)))
    bases = bases.astype(np.uint8)
    bases[changed] ^= np.array([2, 2, 2, 2, 1, 3], np.uint8)[rng.integers(0, 6, len(changed))]
    return bases


def _lay_out(
    rng: np.random.Generator, human: Array, repeat: Array, others: dict[str, tuple[Array, Array, Array, Array]]
) -> dict[str, Array]:
    insertions = {name: inserted * aligned for name, (_, aligned, _, inserted) in others.items()}
    room = np.max(list(insertions.values()), axis=0)
    room[0] = 0
    base_of = np.repeat(np.arange(len(human)), room + 1)
    columns = np.cumsum(room + 1) - 1
    depth = columns[base_of] - np.arange(len(base_of))  # 0 at a base, counting up through the gap before it
    # As at UCSC, the reference is also in lower case where nothing aligns.
    lower = repeat | ~np.any([aligned for _, aligned, _, _ in others.values()], axis=0)
    rows = {"human": np.full(len(base_of), GAP, np.uint8)}
    rows["human"][columns] = to_ascii(human) | lower * np.uint8(0x20)
    filler = to_ascii(rng.integers(0, 4, len(base_of), dtype=np.uint8))
    for name, (bases, aligned, deleted, _) in others.items():
        row = np.where(depth <= insertions[name][base_of], filler, np.uint8(GAP))
        row[columns] = np.where(deleted, np.uint8(GAP), to_ascii(bases))
        rows[name] = np.where(aligned[base_of], row, np.uint8(UNALIGNED))
    return rows


def plant_singles(
    rng: np.random.Generator, bases: Array, matrices: Sequence[Matrix], chance: float
) -> list[PlantedSite]:
    """Each matrix gets a site with the given chance, independently, all within one window."""
    chosen = [matrices[i] for i in rng.permutation(len(matrices)) if rng.random() < chance]
    start = int(rng.integers(0, len(bases) - WINDOW + 1))
    spare = np.sort(rng.integers(0, WINDOW - sum(matrix.width for matrix in chosen) + 1, len(chosen)))
    starts = start + spare + np.cumsum([0, *(matrix.width for matrix in chosen)])[:-1]
    return [_plant_site(rng, bases, matrix, int(at)) for matrix, at in zip(chosen, starts, strict=True)]


def plant_pair(rng: np.random.Generator, bases: Array, matrices: Sequence[Matrix], chance: float) -> list[PlantedSite]:
    """With the given chance, both sites, in any order and orientation, with 5 to 25 bases between them.

    As in the paper, a pair's sites pass a high cut-off.
    """
    if rng.random() >= chance:
        return []
    first, second = (matrices[i] for i in rng.permutation(2))
    step = first.width + int(rng.integers(GAPS[0], GAPS[1] + 1))
    start = int(rng.integers(0, len(bases) - step - second.width + 1))
    return [_plant_site(rng, bases, first, start, HIGH), _plant_site(rng, bases, second, start + step, HIGH)]


def _plant_site(rng: np.random.Generator, bases: Array, matrix: Matrix, start: int, cutoff: float = 0.0) -> PlantedSite:
    drawn = (rng.random((100, matrix.width, 1)) > matrix.frequencies.cumsum(axis=1)[:, :3]).sum(axis=2)
    letters = drawn[np.argmax(similarity(matrix, drawn) >= cutoff)].astype(np.uint8)
    reverse = bool(rng.random() < 0.5)
    bases[start : start + matrix.width] = 3 - letters[::-1] if reverse else letters
    return PlantedSite(matrix.id, start, reverse, decode(letters))
