"""Every conserved motif of a store. Reading and counting are a task per batch of regions; the search is one loop."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from cismo.cluster import progress
from cismo.cluster.runner import Runner
from cismo.engine.compare import Match, Names, best_matches, gives_name
from cismo.engine.conservation import MAX_IDENTITY, conservation_bar, tally_least_identities
from cismo.engine.dna import Array, Sequences, offsets_of
from cismo.engine.footprints.conserved_motifs import Footprint, find_footprints
from cismo.engine.footprints.conserved_words import CONSERVED, UNCOUNTED, count_shapes, mark_copies
from cismo.engine.masking import Mask
from cismo.engine.matrix import Matrix
from cismo.engine.relatives import without_simple_repeats
from cismo.engine.statistics import q_values
from cismo.errors import CismoError
from cismo.io.promoters import Promoters
from cismo.io.region_table import anchors_of
from cismo.io.resident import resident
from cismo.io.source import Source
from cismo.methods.conservation import conservation
from cismo.methods.job import Job

BATCH_BASES = 1 << 21


@dataclass(frozen=True)
class ConservedMotif:
    matrix: Matrix
    footprint: Footprint
    q_value: float
    match: Match | None  # the closest known matrix, if it is close enough to name the motif


@dataclass(frozen=True)
class ConservedMotifs:
    promoters: Promoters
    marked: Sequences
    motifs: list[ConservedMotif]  # best first
    facts: dict[str, Any]


def find_conserved_motifs(job: Job, source: Source, most: int, known: list[Matrix]) -> ConservedMotifs:
    if not source.species:
        raise CismoError(
            f"{source.path} has no aligned species, and a catalog is made from conservation; build a store with --maf."
        )
    promoters = Promoters(source, source.regions.once_each(np.arange(len(source))), Mask("repeats"))
    with job.timed("conservation"):
        marked, bar = _mark(job.runner, promoters)
    is_counted = marked.codes & UNCOUNTED == 0
    facts = {
        "species": source.species,
        "regions": len(promoters),
        "bases": len(marked.codes),
        "counted_bases": int(np.count_nonzero(is_counted)),
        "conserved_bases": int(np.count_nonzero(marked.codes[is_counted] & CONSERVED)),
        "least_conservation": round(bar / MAX_IDENTITY, 3),
    }
    with job.timed("counting"):
        counts = job.runner.sum("Counting words", count_shapes, marked.split(BATCH_BASES))
    with job.timed("search"), progress.stage("Making motifs") as update:
        found = find_footprints(marked, anchors_of(source.regions, promoters.rows).bases, counts, most, update)
    with job.timed("naming"):
        return ConservedMotifs(promoters, marked, _named(found, known), facts)


def _mark(runner: Runner, promoters: Promoters) -> tuple[Sequences, int]:
    """The marked bases, and the identity from which on a base counts as conserved."""
    batches = promoters.batches(BATCH_BASES)
    tally = runner.sum("Measuring conservation", _tally, batches)
    if not tally.any():
        raise CismoError(f"{promoters.source.path} aligns no word outside repeats; check the store with `cismo info`.")
    bar = conservation_bar(tally)
    codes = np.concatenate(runner.map("Marking conserved bases", partial(_mark_conserved, bar), batches))
    marked = Sequences(codes, offsets_of(promoters.lengths))
    mark_copies(marked)
    return marked, bar


def _tally(batch: Promoters) -> Array:
    return tally_least_identities(without_simple_repeats(batch.load()), conservation(batch.source, batch.rows))


def _mark_conserved(bar: int, batch: Promoters) -> Array:
    is_conserved = conservation(batch.source, batch.rows) >= bar
    return without_simple_repeats(batch.load()).codes | is_conserved * np.uint8(CONSERVED)


def _named(found: list[Footprint], known: list[Matrix]) -> list[ConservedMotif]:
    """Ids begin with c. Those with m are for motifs that were found in a set of genes, and cannot be tested on it."""
    if not found:
        return []
    unnamed = [Matrix("", "", one.frequencies * max(one.sites.n_distinct, 1)) for one in found]
    closest = [matches[0] for matches in best_matches(unnamed, resident.names.get(tuple(known), partial(Names, known)))]
    motifs, q = [], q_values(10.0 ** -np.array([one.score for one in found]), n_tests=1)  # scores allow for the tests
    for rank, (footprint, q_value) in enumerate(zip(found, q.tolist(), strict=True)):
        match = closest[rank] if gives_name(closest[rank].similarity, closest[rank].q_value) else None
        id = f"c{rank + 1}_{unnamed[rank].consensus.strip('N')}"
        name = f"{match.matrix.name or match.matrix.id}-like" if match else ""
        motifs.append(ConservedMotif(Matrix(id, name, unnamed[rank].counts), footprint, q_value, match))
    return motifs
