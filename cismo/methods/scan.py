"""The sites of known matrices: a task per batch of promoters."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from cismo.cluster.runner import Runner
from cismo.engine.device import get_device
from cismo.engine.dna import Array, Sequences
from cismo.engine.masking import Mask
from cismo.engine.matrix import Matrix
from cismo.engine.randomness import stream
from cismo.engine.scan.cutoffs import Cutoff
from cismo.engine.scan.scanner import LEVELS, POSITION_SHIFT, SECONDS_PER_WINDOW, Hits, Scanner, check_count
from cismo.errors import examples
from cismo.io.promoters import Promoters
from cismo.io.resident import resident
from cismo.io.source import Source, digest, identity_of
from cismo.methods.job import Job
from cismo.options.analyses import ScanOptions

log = logging.getLogger(__name__)
BATCH_BASES = 1 << 20
CONTROL_BASES = 300_000  # for choosing cut-offs


@dataclass(frozen=True)
class Profile:
    """Matrices with their cut-offs."""

    matrices: list[Matrix]
    levels: Array  # the least similarity of a site of each, out of LEVELS
    core_cutoff: float = 0.0
    both_strands: bool = True

    @cached_property
    def key(self) -> str:
        counts = [digest(matrix.counts) for matrix in self.matrices]
        return identity_of([counts, digest(self.levels), self.core_cutoff, self.both_strands])

    @property
    def widths(self) -> Array:
        return np.array([matrix.width for matrix in self.matrices], np.int32)

    def scan(self, device: str, sequences: Sequences) -> Hits:
        build = partial(Scanner, get_device(device), self.matrices, self.levels, self.core_cutoff, self.both_strands)
        return resident.scanners.get((device, self.key), build).scan(sequences)


@dataclass(frozen=True)
class Scanned:
    promoters: Promoters
    sequences: Sequences
    profile: Profile
    hits: Hits


def scan_sets(
    job: Job, options: ScanOptions, sets: Sequence[Promoters], matrices: list[Matrix], control: Source | None
) -> Iterator[Scanned]:
    """The cut-offs come from `control`, or else from shuffles of each set."""
    for promoters in sets:
        sequences = promoters.load_searchable()
        with job.timed("cutoffs"):
            background = partial(_background, promoters, control, options.seed)
            levels = Cutoff.parse(options.cutoff).levels(job.cpu, matrices, background)
        _warn_of_hopeless(matrices, levels, options.cutoff)
        profile = Profile(matrices, levels, options.core_cutoff, options.strand == "both")
        with job.timed("scan"):
            hits = scan_promoters(job.runner, promoters, profile)
        yield Scanned(promoters, sequences, profile, hits)


def _warn_of_hopeless(matrices: Sequence[Matrix], levels: Array, cutoff: object) -> None:
    """Even the best word of a short matrix may be likelier by chance than a p-value allows."""
    if hopeless := [matrix.id for matrix, level in zip(matrices, levels, strict=True) if level > LEVELS]:
        message = "The cut-off %s leaves %d of %d matrices no possible site (%s); a looser one would find theirs."
        log.warning(message, cutoff, len(hopeless), len(matrices), examples(hopeless))


def _background(promoters: Promoters, control: Source | None, seed: int) -> Sequences:
    rng = stream(seed, "sample")
    if control is not None:
        return Promoters(control, np.arange(len(control)), Mask("repeats")).sample(CONTROL_BASES, rng).load()
    sample = promoters.sample(CONTROL_BASES, rng)
    return sample.shuffled(math.ceil(CONTROL_BASES / sample.lengths.sum()), seed).load()


def scan_promoters(runner: Runner, promoters: Promoters, profile: Profile) -> Hits:
    """Positions count through all the promoters, end to end."""
    batches = promoters.batches(BATCH_BASES)
    starts = np.cumsum([0, *(batch.lengths.sum() for batch in batches)])
    runner.choose_device(SECONDS_PER_WINDOW * starts[-1] * len(profile.matrices))
    task = partial(_scan_batch, profile, int(starts[-1]))
    stretches = runner.compute("Scanning", task, list(zip(starts.tolist(), batches, strict=False)))
    return Hits.joined(stretches, len(profile.matrices))


def _scan_batch(profile: Profile, all_bases: int, item: tuple[int, Promoters], device: str) -> Hits:
    start, batch = item
    keys = profile.scan(device, batch.load()).keys
    check_count(len(keys) * all_bases // max(int(batch.lengths.sum()), min(BATCH_BASES, all_bases)))
    keys += start << POSITION_SHIFT
    return Hits(keys)
