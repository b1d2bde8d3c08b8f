"""The runs of a module search: restarts, folds and permutations, each a task."""

import time
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path

from cismo.cluster import progress
from cismo.cluster.promoters import Promoters
from cismo.cluster.resident import Resident
from cismo.cluster.runner import Runner
from cismo.cluster.scans import Profile
from cismo.engine.compare import twins
from cismo.engine.device import get_device
from cismo.engine.dna import Sequences
from cismo.engine.modules.fitness import Target
from cismo.engine.modules.genome import PER_UNIT
from cismo.engine.modules.index import SiteIndex
from cismo.engine.modules.score import Scorer
from cismo.engine.modules.screening import Problem
from cismo.engine.modules.search import Outcome, State, search
from cismo.engine.modules.settings import Settings
from cismo.io.checkpoints import Checkpoints
from cismo.io.source import digest, identity_of

CHECKPOINT_SECONDS = 10
_problems: Resident[Problem] = Resident(2)


@dataclass(frozen=True)
class Study:
    """What all runs of one search share."""

    sets: tuple[Promoters, ...]
    profile: Profile
    settings: Settings
    seed: int
    checkpoints: Path | None = None

    @cached_property
    def index_key(self) -> str:
        return identity_of([[promoters.key for promoters in self.sets], self.profile.key, self.settings.limits.window])

    def sequences(self) -> Sequences:
        return Sequences.join([promoters.load() for promoters in self.sets])

    def problem(self, device: str) -> Problem:
        def build() -> Problem:
            profile, sequences = self.profile, self.sequences()
            index = SiteIndex.of(profile.scan(device, sequences), profile.widths, sequences)
            scorer = Scorer(get_device(device), index, self.settings.limits.window[1])
            return Problem(scorer, profile.levels // PER_UNIT, twins(profile.matrices), profile.widths)

        return _problems.get((device, self.index_key), build)


def run_searches(runner: Runner, study: Study, targets: dict[str, Target], restarts: int) -> dict[str, list[Outcome]]:
    """The restarts for each named target, best first."""
    runs = [(name, restart, target) for name, target in targets.items() for restart in range(restarts)]
    outcomes = iter(runner.map("Evolving models", partial(_run, runner.device, study), runs, on_device=True))
    return {name: sorted((next(outcomes) for _ in range(restarts)), key=lambda o: -o.fitness) for name in targets}


def _run(device: str, study: Study, run: tuple[str, int, Target]) -> Outcome:
    name, restart, target = run
    saved = Checkpoints(Path(study.checkpoints)) if study.checkpoints else None
    inputs = [study.index_key, repr(study.settings), digest(target.labels), digest(target.values)]
    key = identity_of([version("cismo"), *inputs, study.seed, name, restart])
    earlier, last_saved = saved.load(key) if saved else None, time.monotonic()
    if earlier and "model" in earlier:
        return Outcome(**earlier)

    def observe(state: State) -> None:
        nonlocal last_saved
        if saved and time.monotonic() - last_saved >= CHECKPOINT_SECONDS:
            saved.save(key, vars(state))
            last_saved = time.monotonic()
        progress.report(len(state.history) / study.settings.generations)

    state = State(**earlier) if earlier else None
    outcome = search(study.problem(device), target, study.settings, study.seed, (name, restart), state, observe)
    if saved:
        saved.save(key, vars(outcome))
    return outcome
