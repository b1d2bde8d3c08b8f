"""Testing pairs of matrices for preferred spacings: a task per share of the pairs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from cismo.cluster.runner import TASKS_PER_WORKER, Load
from cismo.engine.device import get_device
from cismo.engine.dna import Array
from cismo.engine.matrix import Matrix
from cismo.engine.placement.pairs import SiteMap
from cismo.engine.placement.spacings import (
    Histogram,
    Spacing,
    SpacingTest,
    best_fits_first,
    group_spacings,
    n_cells,
    spanning_matrix,
)
from cismo.engine.scan.scanner import SECONDS_PER_WINDOW
from cismo.engine.scan.sites import SITE_P, Core, find_sites
from cismo.engine.statistics import SIGNIFICANT, q_values
from cismo.errors import CismoError, examples
from cismo.io.promoters import Promoters
from cismo.io.resident import resident
from cismo.io.source import digest, identity_of
from cismo.methods.job import Job
from cismo.options.analyses import MAX_GAP, SpacingOptions

MOST_GROUPS = 2000  # only spacings that would be significant among this many groups are looked at
FEWEST_LISTED = 20
MOST_HISTOGRAMS = 12
MOST_SITES = 100_000_000  # by chance, of all matrices


@dataclass(frozen=True)
class Spaced:
    promoters: Promoters
    cores: list[Core]  # spacings name their matrices by their places here
    n_tests: int
    spacings: list[Spacing]  # best first, but each group begins with its best fit
    q_values: Array
    groups: Array  # for each spacing, the place of its group's first
    histograms: dict[tuple[int, int], Histogram]  # of the pairs of matrices that lead the best groups
    spanning: dict[int, int | None]  # by significant group: the matrix of which its pairs are one site, if any


def space_sets(
    job: Job, options: SpacingOptions, sets: Sequence[Promoters], matrices: Sequence[Matrix]
) -> Iterator[Spaced]:
    primary = _named(matrices, options.primary) if options.primary else list(matrices)
    others = [matrix for matrix in matrices if matrix not in primary] if options.primary else []
    for promoters in sets:
        if 2 * SITE_P * len(matrices) * (n_bases := int(promoters.lengths.sum())) > MOST_SITES:
            raise CismoError(
                f"{len(matrices):,} matrices have too many sites in {n_bases:,} bases; use a smaller library, or "
                "choose the best regions with --genes."
            )
        promoters.load_searchable()
        yield find_spacings(job, promoters, primary, others, options.max_gap)


def _named(matrices: Sequence[Matrix], names: Sequence[str]) -> list[Matrix]:
    labels = [{matrix.id.casefold(), matrix.name.casefold()} for matrix in matrices]
    if unknown := [name for name in names if not any(name.casefold() in own for own in labels)]:
        known = examples(matrix.label for matrix in matrices)
        raise CismoError(f"--primary names {examples(unknown)}, which the library lacks; it has {known}.")
    wanted = {name.casefold() for name in names}
    return [matrix for matrix, own in zip(matrices, labels, strict=True) if own & wanted]


def find_spacings(
    job: Job, promoters: Promoters, primary: Sequence[Matrix], others: Sequence[Matrix] = (), max_gap: int = MAX_GAP
) -> Spaced:
    """Of the `primary` matrices with themselves, with one another and with the `others`."""
    runner, cores = job.runner, [Core.of(matrix) for matrix in (*primary, *others)]
    max_gap = min(max_gap, max(0, int(promoters.lengths.max()) - 2 * min(core.width for core in cores)))
    key = identity_of([promoters.key, [digest(core.matrix.counts) for core in cores], max_gap])
    search, n_tests = _SpacingTask(key, promoters, cores, max_gap), n_cells(cores, len(primary), max_gap)
    n_tasks = min(TASKS_PER_WORKER * runner.width, len(primary), 1 + len(cores) // 16)
    runner.choose_device(SECONDS_PER_WINDOW * promoters.lengths.sum() * len(cores))
    compute = partial(runner.compute, load=Load.MIXED)
    with job.timed("spacing"):
        task = partial(search.spacings, SIGNIFICANT * min(1, MOST_GROUPS / n_tests))
        shares = compute("Testing spacings", task, [range(k, len(primary), n_tasks) for k in range(n_tasks)])
        spacings = sorted((spacing for share in shares for spacing in share), key=Spacing.order)
        groups = group_spacings(spacings, cores, promoters.load(), SIGNIFICANT / n_tests)
        # A group is one discovery, or a spacing that a thousand pairs of matrices find would let fifty false ones pass.
        q = q_values(np.array([spacing.p_value for spacing in spacings]), n_tests, groups == np.arange(len(groups)))
        n_significant = int(np.count_nonzero(q <= SIGNIFICANT))
        order, groups = best_fits_first(spacings, groups[: max(FEWEST_LISTED, n_significant)], n_significant)
        spacings, q = [spacings[place] for place in order.tolist()], q[order]
        leaders = [spacings[place] for place in np.unique(groups).tolist()]
        pairs = list(dict.fromkeys((leader.first, leader.second) for leader in leaders))[:MOST_HISTOGRAMS]
        histograms = compute("Counting distances", search.histograms, [pairs])[0] if pairs else []
        significant = {group: spacings[group] for group in groups[q <= SIGNIFICANT].tolist()}
        spanning = compute("Looking for long sites", search.spanning, [significant])[0] if significant else {}
    return Spaced(promoters, cores, n_tests, spacings, q, groups, dict(zip(pairs, histograms, strict=True)), spanning)


@dataclass(frozen=True)
class _SpacingTask:
    """What a task carries. Its worker finds the sites once, and keeps them under `key`."""

    key: str
    promoters: Promoters
    cores: list[Core]
    max_gap: int

    def spacings(self, loosest_p: float, firsts: range, device: str) -> list[Spacing]:
        test = self._test(device)
        return [spacing for first in firsts for spacing in test.spacings_of(first, loosest_p)]

    def histograms(self, pairs: list[tuple[int, int]], device: str) -> list[Histogram]:
        return [self._test(device).histogram(*pair) for pair in pairs]

    def spanning(self, by_group: dict[int, Spacing], device: str) -> dict[int, int | None]:
        return {group: spanning_matrix(self._test(device).sites, spacing) for group, spacing in by_group.items()}

    def _test(self, device: str) -> SpacingTest:
        def build() -> SpacingTest:
            sequences = self.promoters.load_once_each()
            sites = SiteMap(find_sites(get_device(device), self.cores, sequences), self.cores, sequences)
            return SpacingTest(sites, self.promoters.load_unmasked(), self.max_gap)

        return resident.spacing_tests.get((device, self.key), build)
