"""Testing a library for enrichment: a task per batch of matrices."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from cismo.cluster.promoters import Promoters, load_once_each
from cismo.cluster.resident import Resident
from cismo.cluster.runner import Runner
from cismo.engine.device import get_device
from cismo.engine.dna import N, Sequences
from cismo.engine.matrix import Matrix, Sites
from cismo.engine.scan.enrichment import best_test, log_odds_losses, tried_levels
from cismo.engine.scan.scanner import Scanner
from cismo.engine.scan.similarity import LEVELS
from cismo.io.source import identity_of

BATCH = 256
_sequences: Resident[Sequences] = Resident(2)


@dataclass(frozen=True)
class Test:
    p_value: float
    cutoff: float
    in_set: int
    share: float
    control_share: float
    sites: Sites


def test_matrices(
    runner: Runner, promoters: Promoters, control: Promoters, matrices: list[Matrix], both_strands: bool
) -> list[Test]:
    batches = [matrices[at : at + BATCH] for at in range(0, len(matrices), BATCH)]
    runner.choose_device(2e-10 * (promoters.lengths.sum() + control.lengths.sum()) * len(matrices))
    task = partial(_test, promoters, control, both_strands)
    return [test for batch in runner.compute("Testing matrices", task, batches) for test in batch]


def _test(
    promoters: Promoters, control: Promoters, both_strands: bool, matrices: list[Matrix], device: str
) -> list[Test]:
    def load() -> Sequences:
        return Sequences.join([load_once_each([part])[0] for part in (promoters, control)])

    sequences = _sequences.get(identity_of([promoters.key, control.key]), load)
    sizes = np.diff(np.concatenate([[0], (sequences.codes & N == 0).cumsum()])[sequences.offsets])
    in_set, letters = np.arange(len(sequences)) < len(promoters), sequences.letter_frequencies()
    counted = sizes >= 0.2 * sequences.lengths  # the rest is masked, or a copy of another region
    counted = counted if counted[in_set].mean() > 0.5 else sizes > 0
    losses = [log_odds_losses(matrix, letters) for matrix in matrices]
    levels = np.array([tried_levels(lost, letters, max(sizes.mean(), 20)) for lost in losses])
    hits = Scanner(get_device(device), matrices, levels[:, 0], 0.0, both_strands, losses).scan(sequences)
    tests = []
    for number in range(len(matrices)):
        own, best = hits.of(number), np.full(len(sequences), -1)
        sites = own.sites(sequences)
        np.maximum.at(best, sites.sequence, own.level)
        level, ours, theirs, p = best_test(best[counted], in_set[counted], levels[number])
        shares = ours / max(1, (counted & in_set).sum()), theirs / max(1, (counted & ~in_set).sum())
        tests.append(
            Test(
                p,
                level / LEVELS,
                ours,
                float(shares[0]),
                float(shares[1]),
                sites.take(in_set[sites.sequence] & (own.level >= level)),
            )
        )
    return tests
