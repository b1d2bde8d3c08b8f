"""Choosing what a set of promoters is compared with."""

import logging
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cismo.engine.composition.controls import matched_sample
from cismo.engine.composition.features import count_bases, features
from cismo.engine.dna import REPEAT, Array, N, Sequences
from cismo.engine.masking import Mask
from cismo.engine.randomness import stream
from cismo.engine.ranking import Ranking
from cismo.engine.relatives import RELATED_SHARE, copied_stretches
from cismo.errors import CismoError, examples
from cismo.io.promoters import Promoters
from cismo.io.resident import resident
from cismo.io.source import Pieces, Source, digest

log = logging.getLogger(__name__)
FEWEST_CONTROLS, PLENTY_OF_CONTROLS = 10, 100
MOST_PIECES, MOST_PIECE_BASES = 20_000, 20_000_000  # of a control that is cut to the set's lengths
SAMPLED_PARTS = 4  # of a source, to see how it marks repeats
SHUFFLES = "shuffled copies that keep local composition and the counts of 3-letter words"


@dataclass(frozen=True)
class Comparison:
    """A set, and the real DNA to compare it with. Without any, `universe` is None and shuffles stand in."""

    promoters: Promoters
    universe: Promoters | None
    given: bool = False  # the user named the universe
    kind: str = "regions"  # what the universe holds, for a description
    ranking: Ranking | None = None  # its values are for each of the promoters, then for each region of any universe
    pool: Promoters | None = None  # the universe before the set was taken out, if both are of one source

    @property
    def has_only_shuffles(self) -> bool:
        return self.universe is None and self.ranking is None

    def control(self, size: int, seed: int, always_match: bool = True) -> tuple[Promoters, str]:
        """About `size` control regions, and a description. A small control that was given may stay whole."""
        promoters, universe = self.promoters, self.universe
        per_region = max(1, -(-size // len(promoters)))
        if universe is None:
            return promoters.shuffled(per_region, seed), SHUFFLES
        if self.given and len(universe) <= (1 if always_match else 2 * per_region) * len(promoters):
            return universe, "the control as given"
        sample = matched_control(promoters, universe, per_region, seed)
        return sample, f"{self.kind} matched in length, GC and CpG content"


class GivenControl(NamedTuple):
    source: Source
    rows: Array
    is_other_input: bool  # --control, not --control-genes


def find_comparison(
    promoters: Promoters, control: GivenControl | None, fewest_given: int = 1, disjoint: bool = False
) -> Comparison:
    """The control that was given, else the rest of the input, else the store's control windows.

    A given control of under `fewest_given` regions is set aside. With `disjoint`, it may hold all of the set or none.
    """
    source = promoters.source
    if control is not None:
        other = _with_species_of(promoters, control.source) if control.is_other_input else source
        universe = _cut_to_length(promoters, _others(promoters, other, control.rows, True, disjoint))
        if len(universe) >= fewest_given:
            mask = _shared_mask(promoters, other) if control.is_other_input else promoters.mask
            universe = _joined_to_length(promoters, replace(universe, mask=mask))
            pool = _pool(promoters, control.rows) if universe.source is source else None
            return Comparison(replace(promoters, mask=mask), replace(universe, mask=mask), given=True, pool=pool)
        comparison = find_comparison(promoters, None)
        instead = "shuffled copies" if comparison.universe is None else f"the input's other {comparison.kind}"
        log.warning("The control has under %d regions, so %s stand in for it.", fewest_given, instead)
        return comparison

    rest = _others(promoters, source, np.arange(len(source)), False, False)
    is_ample = len(rest) >= max(FEWEST_CONTROLS, min(len(promoters) // 2, PLENTY_OF_CONTROLS))
    if not is_ample and (windows := source.control_windows()) is not None:
        others = _others(promoters, windows, np.arange(len(windows)), False, False)
        if len(others) >= max(FEWEST_CONTROLS, len(rest)):
            return Comparison(promoters, others, kind="windows of the genome")
    if len(rest) < FEWEST_CONTROLS:
        return Comparison(promoters, None)
    universe = _cut_to_length(promoters, rest)
    return Comparison(promoters, universe, pool=_pool(promoters, np.arange(len(source))) if universe is rest else None)


def _once_each(source: Source, rows: Array) -> Array:
    """Every set of a batch is taken out of the same regions."""
    return resident.universes.get(
        (id(source.regions), digest(rows)), lambda: (source.regions, source.regions.once_each(rows))
    )[1]


def _pool(promoters: Promoters, rows: Array) -> Promoters:
    return replace(promoters, rows=_once_each(promoters.source, rows))


def _with_species_of(promoters: Promoters, control: Source) -> Source:
    if not promoters.mask.votes:
        return control
    if not set(promoters.source.species) <= set(control.species):
        raise CismoError(f"{control.path} lacks the aligned species that {promoters.mask} needs; use --mask repeats.")
    return control.with_species(promoters.source.species)


def _others(promoters: Promoters, source: Source, rows: Array, given: bool, disjoint: bool) -> Promoters:
    """Those regions of `source`, each gene once, less the set's own."""
    own, regions, all_rows, rows = promoters.source.regions, source.regions, rows, _once_each(source, rows)
    if source is promoters.source:
        same_gene, same_dna = (
            _shares_number(numbers, rows, promoters.rows) for numbers in (own.gene_number, own.sequence_number)
        )
        shared = same_gene | same_dna
    else:  # two files may well both begin with a peak_1, so only the DNA counts
        genes = set(own.gene[promoters.rows].tolist())
        same_gene = np.array([gene in genes for gene in regions.gene[rows].tolist()], bool)
        shared = np.isin(regions.fingerprint[rows], own.fingerprint[promoters.rows])
    if given:
        if shared.all():
            raise CismoError("The set and its control overlap completely; give a control with other genes.")
        overlap = rows[shared & same_gene]
        if np.isin(own.fingerprint[promoters.rows], regions.fingerprint[all_rows]).all():
            # The control is a universe, which may go by other isoforms of the set's genes.
            own_rows = all_rows[np.isin(regions.fingerprint[all_rows], own.fingerprint[promoters.rows])]
            shared |= _shares_number(regions.gene_number, rows, own_rows)
        elif disjoint and 0 < len(overlap) < len(promoters):
            raise CismoError(
                f"The set and its control overlap in {len(overlap)} genes ({examples(source.regions.gene[overlap])}); "
                "remove them from one of the two."
            )
        if shared.any():
            log.info("%d regions of the control are in the set, and are left out of the control.", shared.sum())
    return Promoters(source, rows[~shared], promoters.mask)


def _shares_number(numbers: Array, rows: Array, other_rows: Array) -> Array:
    is_taken = np.zeros(len(numbers), bool)
    is_taken[numbers[other_rows]] = True
    return is_taken[numbers[rows]]


def _cut_to_length(promoters: Promoters, universe: Promoters) -> Promoters:
    """Longer regions, such as whole chromosomes, are cut into pieces with the set's lengths."""
    wanted, available = promoters.lengths, universe.lengths
    n_short_enough = np.count_nonzero(available <= wanted.max())
    if available.mean() <= 1.25 * wanted.mean() or n_short_enough >= 3 * len(promoters):
        return universe
    return recut(universe, wanted)


def _joined_to_length(promoters: Promoters, control: Promoters) -> Promoters:
    if not is_too_short(control, promoters):
        return control
    if not can_be_joined(control, promoters) or control.mask.votes:
        raise CismoError(
            f"The control's regions have about {control.lengths.mean():,.0f} bp and the set's "
            f"{promoters.lengths.mean():,.0f}, so length alone tells them apart; give one that is cut like the set."
        )
    return recut(control.sample(MOST_PIECE_BASES, stream(0, "joined")), promoters.lengths, may_join=True)


def is_too_short(control: Promoters, promoters: Promoters) -> bool:
    """Whether length alone would tell a set from its control."""
    return bool(np.mean(1.5 * control.lengths > promoters.lengths.mean()) < 0.05)


def can_be_joined(control: Promoters, promoters: Promoters) -> bool:
    """Whether a control has the DNA for enough regions as long as the set's."""
    return bool(control.lengths.sum() > FEWEST_CONTROLS * promoters.lengths.mean())


def recut(regions: Promoters, wanted: Array, may_join: bool = False) -> Promoters:
    """The regions end to end, cut anew to the `wanted` lengths.

    A piece that runs from one region into the next is dropped. If they `may_join` it is kept, which loses alignments.
    """
    rng, available = stream(0, "pieces"), regions.lengths
    lengths = np.resize(rng.permutation(wanted), int(available.sum() // wanted.mean()) + len(wanted))
    edges, ends = np.cumsum(lengths), np.cumsum(available)
    if may_join:
        if len(offsets := np.append(0, edges[edges <= ends[-1]])) < 3:
            raise CismoError("The control has too little DNA for two regions as long as the set's; give a larger one.")
        sequences = regions.load()
        by_gc = np.argsort(features(count_bases(sequences))[:, 1], kind="stable")  # so that each piece is of one kind
        return regions.with_sequences(Sequences(sequences.take(by_gc).codes[: offsets[-1]], offsets))
    owner = np.searchsorted(ends, edges - lengths, side="right")
    (whole,) = np.nonzero(edges <= np.append(ends, 0)[owner])
    if len(whole) < len(regions):
        return regions
    most = max(4 * len(wanted), min(MOST_PIECES, int(MOST_PIECE_BASES // wanted.mean())))
    kept = np.sort(rng.permutation(whole)[:most])
    starts = (edges - lengths)[kept] - (ends - available)[owner[kept]]
    pieces = Pieces(regions.source, regions.rows[owner[kept]], starts, lengths[kept])
    return Promoters(pieces, np.arange(len(pieces)), regions.mask)


def _shared_mask(promoters: Promoters, control: Source) -> Mask:
    """Repeats that only one side masks would pass for motifs of the other, so both sides mask them or neither does."""
    sources, mask = (promoters.source, control), promoters.mask
    marks = [_repeat_marks(source) for source in sources]
    if marks.count("N") == 1:
        hard_masked, other = sources if marks[0] == "N" else sources[::-1]
        if "none" in marks or mask.kind == "none":
            raise CismoError(
                f"{hard_masked.path} has its repeats replaced by N and {other.path} keeps them, so they "
                "would pass for motifs; give both unmasked, or both masked."
            )
        return mask
    if marks.count("none") != 1 or mask.kind == "none":
        return mask
    unmarked = sources[marks.index("none")].path
    if mask.votes:
        raise CismoError(f"Only {unmarked} marks no repeats; build the input and the control with the same --repeats.")
    log.info("%s marks no repeats, so they are masked on neither side.", unmarked)
    return Mask("none")


def _repeat_marks(source: Source) -> str:
    """How a source marks repeats: by lower `case`, by `N`, or by `none`."""
    parts = np.unique(np.linspace(0, source.n_parts - 1, SAMPLED_PARTS).astype(int)).tolist()
    bases = np.concatenate([source.read_array(part, "bases") for part in parts])
    if source.manifest["repeats"] != "none" and (bases & REPEAT).any():
        return "case"
    is_unknown = bases & N != 0
    n_runs = np.count_nonzero(is_unknown[1:] & ~is_unknown[:-1])
    # Gaps in an assembly are few and long.
    return "N" if is_unknown.mean() > 0.03 and n_runs >= max(10, len(bases) / 5000) else "none"


def composition(source: Source, rows: Array) -> Array:
    regions = source.regions
    return features(np.column_stack([regions.n_acgt[rows], regions.n_gc[rows], regions.n_cpg[rows]]))


def matched_control(promoters: Promoters, universe: Promoters, per_region: int, seed: int) -> Promoters:
    """The regions of the universe most like the set's in length, GC and CpG content."""
    wanted, candidates = composition(promoters.source, promoters.rows), composition(universe.source, universe.rows)
    sample = replace(
        universe, rows=universe.rows[matched_sample(wanted, candidates, per_region, stream(seed, "control"))]
    )
    # The other gene of a shared promoter resembles the set best of all, and is no control.
    stretches = copied_stretches(Sequences.join([promoters.load(), sample.load()]))
    stretches = stretches[(stretches[:, 0] >= len(promoters)) & (stretches[:, 1] < len(promoters))]
    shared = np.bincount(stretches[:, 0] - len(promoters), stretches[:, 3] - stretches[:, 2], len(sample))
    unrelated = shared < RELATED_SHARE * sample.lengths
    return replace(sample, rows=sample.rows[unrelated]) if unrelated.mean() > 0.5 else sample
