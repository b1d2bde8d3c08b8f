"""Growing the evolved models of all regions and of each fold, as far as held-out regions gain by it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cismo.cluster import progress
from cismo.engine import relatives
from cismo.engine.affinity.odds import OddsSummer
from cismo.engine.composition.features import count_bases, features
from cismo.engine.device import blocks, get_device
from cismo.engine.dna import Array, Sequences
from cismo.engine.matrix import Matrix, background_of
from cismo.engine.modules.fitted.inputs import KNOTS, Feeder, Regions
from cismo.engine.modules.fitted.model import FittedModel
from cismo.engine.modules.fitted.network import Networks
from cismo.engine.modules.fitted.seeds import Seed, choose_forward, seeds_of_model
from cismo.engine.modules.fitted.training import PASSES, STAGES, Fit, Schedule, Stage, Trainer
from cismo.engine.modules.model import Model, Origin
from cismo.engine.modules.trust import correlation
from cismo.engine.randomness import stream
from cismo.io.cache import Checkpoints
from cismo.io.promoters import Promoters
from cismo.io.source import digest, identity_of
from cismo.methods.job import Job
from cismo.methods.modules.regions import base_weights

FEWEST_REGIONS = 1000  # of a ranking, or of both a set and its control, for a model to grow
LEAST_EXPLAINED = 150  # by the evolved model, as twice a log likelihood ratio; chance does not reach it
FEWEST_MATRICES = 40  # of a network; it has one more for each 10 in the square root of the number of regions
PARTS = 16  # a network is checked on one of so many parts of its regions, or of more if a part would exceed a SAMPLE
SAMPLE = 8192  # regions in which matrices are chosen, and terms are described
FEW_BASES = 1_500_000  # under which fits are quick and differ much, so that each restart gets two
N_SHARED = 256  # regions that all networks of a model predict, to see how far they differ
SECONDS_PER_BASE = 1.5e-9  # of one core, for a matrix and a pass


@dataclass(frozen=True)
class Data:
    """The regions of a set and its control, as a recipe that a task can load."""

    sets: tuple[Promoters, Promoters]
    anchor: Origin
    origins: Array
    mean_conservation: float | None

    def load(self) -> Regions:
        sequences = Sequences.join([promoters.load() for promoters in self.sets])
        return Regions(sequences, self.origins, base_weights(self.sets, self.mean_conservation))

    @cached_property
    def span(self) -> tuple[int, int]:
        """A few regions that reach far do not stretch the profiles of all."""
        lengths = np.concatenate([promoters.lengths for promoters in self.sets])
        before, after = np.quantile([self.origins, lengths - self.origins], 0.99, axis=1, method="higher").tolist()
        return -before, max(after, 1 - before)


class Attempt(NamedTuple):
    """One search, of all regions or of a fold."""

    name: str
    models: list[Model]  # of its restarts
    library: list[Matrix]
    hidden: Array
    rival: Array  # what its best model and composition predict, or NaN where the search did not look


class Grown(NamedTuple):
    model: FittedModel
    seeds: list[list[Seed]]


def grow(
    job: Job, data: Data, regions: Regions, targets: Array, attempts: Sequence[Attempt], seed: int
) -> list[Grown | None]:
    """A network or two for each restart. None where they do not beat the rival on the regions kept from them."""
    n_matrices, runner = FEWEST_MATRICES + math.isqrt(len(targets)) // 10, job.runner
    if len(regions.sequences.codes) < FEW_BASES:
        attempts = [attempt._replace(models=attempt.models * 2) for attempt in attempts]
    n_fits = sum(len(attempt.models) for attempt in attempts)
    device = runner.choose_device(SECONDS_PER_BASE * PASSES * len(regions.sequences.codes) * n_matrices * n_fits)
    planner = _Planner(job, data, regions, targets, seed)
    fits = [planner.fits(attempt, n_matrices) for attempt in attempts]

    batches: dict[int, list[Fit]] = {}
    for fit in chain(*fits):
        batches.setdefault(len(fit.seeds), []).append(fit)
    at_once = blocks(n_fits, runner.n_gpus) if device == "gpu" else min(blocks(n_fits, runner.width), 4)
    tasks = [own[at : at + at_once] for own in batches.values() for at in range(0, len(own), at_once)]
    outcomes = runner.compute("Fitting matrices", partial(_train, data, job.checkpoints), tasks)
    stages = {fit.key: own for fit, own in zip(chain(*tasks), chain(*outcomes), strict=True)}
    return [
        _best_stage(attempt, own, [stages[fit.key] for fit in own], data.anchor)
        for attempt, own in zip(attempts, fits, strict=True)
    ]


def _train(data: Data, folder: Path | None, fits: list[Fit], device: str) -> list[Sequence[Stage]]:
    """Each fit has a checkpoint for each stage."""
    trainer = Trainer(Feeder(get_device(device), data.load()), fits, data.span, Schedule.of(len(data.origins)))
    files, stages = Checkpoints(Path(folder)) if folder else None, []
    starts = [[digest(own) for own in state.values()] for state in trainer.states()]
    names = [identity_of([fit.key, digest(fit.targets), own]) for fit, own in zip(fits, starts, strict=True)]
    for stage in range(STAGES):
        keys = [f"{name}-{stage}" for name in names]
        kept = [state for key in keys if files and (state := files.load(key))]
        if len(kept) == len(fits):
            trainer.skip(kept)
        else:
            trainer.advance(progress.report)
            if files:
                for key, state in zip(keys, trainer.states(), strict=True):
                    files.save(key, state)
        stages.append(trainer.stages())
    return list(zip(*stages, strict=True))


def _best_stage(attempt: Attempt, fits: list[Fit], stages: list[Sequence[Stage]], anchor: Origin) -> Grown | None:
    """The last stage that is within a standard error of the best, if the best beats the rival."""
    checked = np.concatenate([fit.checked[N_SHARED:] for fit in fits])
    targets, is_known = fits[0].targets[checked], ~np.isnan(attempt.rival[checked])
    # Each checked region is new to one network only.
    together = list(zip(*stages, strict=True))
    alone = np.array([correlation(np.concatenate([own.outputs[N_SHARED:] for own in s]), targets) for s in together])
    by_stage = alone * list(map(_gain_of_mean, together))
    error = (1 - alone.max() ** 2) / math.sqrt(max(len(checked), 1))
    best = np.flatnonzero(by_stage >= by_stage.max() - error)[-1]
    # The rival has seen the checked regions, where each of its matrices explains 2 ln(m) more for being the best of m.
    explained = correlation(attempt.rival[checked][is_known], targets[is_known]) ** 2
    luck = 2 * math.log(len(attempt.library)) * len(attempt.models[0].matrices) / np.isfinite(attempt.rival).sum()
    if alone.max() <= 2 * error or by_stage.max() <= math.sqrt(max(explained - luck * (1 - explained), 0)):
        return None
    networks = Networks.join([own[best].network for own in stages])
    return Grown(FittedModel(networks.map(lambda own: own.round(6)), anchor), [fit.seeds for fit in fits])


def _gain_of_mean(stage: Sequence[Stage]) -> float:
    """The factor from one network's correlation to that of their mean, which has their covariance with the targets
    and their variance less that among them."""
    shared = np.array([own.outputs[:N_SHARED] for own in stage])
    return round(math.sqrt(shared.var(axis=1).mean() / (shared.mean(axis=0).var() + 1e-12)), 9)


def sample_of(n_regions: int, seed: int) -> Array:
    return np.sort(stream(seed, "sample").permutation(n_regions)[:SAMPLE])


class _Planner:
    def __init__(self, job: Job, data: Data, regions: Regions, targets: Array, seed: int) -> None:
        self._job, self._span, self._targets, self._seed = job, data.span, targets, seed
        # Relatives stay together, unless they would fill a part, as the mutants of one element do.
        families = relatives.families(regions.sequences, len(targets) // PARTS**2)
        together = np.where(np.bincount(families)[families] > len(targets) // PARTS, np.arange(len(targets)), families)
        n_parts = max(PARTS, len(targets) // SAMPLE)
        self._parts = stream(seed, "checked").permutation(len(targets))[together] % n_parts
        self._sample = sample_of(len(targets), seed)
        self._sequences = regions.sequences.take(self._sample)
        self._composition = np.rint(16 * features(count_bases(self._sequences)))
        self._tables: dict[tuple[Matrix, ...], Array] = {}

    def fits(self, attempt: Attempt, n_matrices: int) -> list[Fit]:
        by_id = {matrix.id: matrix for matrix in attempt.library}
        evolved = [seeds_of_model(model, by_id, self._span) for model in attempt.models]
        n_matrices, fits = max(n_matrices, *map(len, evolved)), {}
        table = self._table(tuple(attempt.library))
        shared = stream(self._seed, "shared").choice(np.flatnonzero(~attempt.hidden), N_SHARED)

        def plan(number: int) -> None:
            rng, seeds, is_checked = (
                stream(self._seed, attempt.name, number),
                evolved[number],
                self._parts == number % PARTS,
            )
            is_learnt = ~attempt.hidden & ~is_checked
            held = [k for k, matrix in enumerate(attempt.library) if any(matrix is seed.matrix for seed in seeds)]
            # Each network chooses from its own half of the library: the more they differ, the better their mean.
            offered = np.setdiff1d(rng.permutation(len(by_id))[: max(len(by_id) // 2, n_matrices)], held)
            rows = np.flatnonzero(is_learnt[self._sample])
            columns = np.hstack([self._composition[rows], table[rows].take([*held, *offered], axis=1)])
            n_given, target = columns.shape[1] - len(offered), np.rint(256 * self._targets[self._sample[rows]])
            chosen = choose_forward(columns, target, range(n_given), n_matrices - len(seeds))
            seeds = seeds + [Seed(attempt.library[offered[k - n_given]], sign, seeds[0].profile) for k, sign in chosen]
            seeds += [Seed(None, (-1) ** k, np.zeros(KNOTS)) for k in range(n_matrices - len(seeds))]
            learnt, checked = np.flatnonzero(is_learnt), np.append(shared, np.flatnonzero(~attempt.hidden & is_checked))
            fits[number] = Fit(seeds, self._targets, learnt, checked, int(rng.integers(1 << 62)))

        self._job.cpu.each(plan, range(len(evolved)))
        return [fits[number] for number in range(len(evolved))]

    def _table(self, library: tuple[Matrix, ...]) -> Array:
        """For the sample, by how much each matrix's log affinity exceeds its median."""
        if library not in self._tables:
            background = background_of(self._sequences.letter_frequencies()[1:3].sum())
            parts = self._sequences.split(blocks(len(self._sequences.codes), self._job.runner.width))
            codes = np.vstack(
                self._job.runner.compute("Summing binding odds", partial(_odds, library, background), parts)
            )
            self._tables[library] = (codes - np.median(codes, axis=0)).clip(0).astype(np.int16)
        return self._tables[library]


def _odds(library: Sequence[Matrix], background: Array, sequences: Sequences, device: str) -> Array:
    own = get_device(device)
    bases = sequences.codes, sequences.offsets, np.zeros(len(sequences.codes), np.int16)
    return own.get(OddsSummer(own, library, background, both_strands=True).odds(*map(own.put, bases)).summed)
