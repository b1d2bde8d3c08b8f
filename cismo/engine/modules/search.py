"""Runs of the genetic algorithm, from a random population to a pruned model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.draw import new_state
from cismo.engine.modules import genome as g
from cismo.engine.modules.breeding import breed, randomise
from cismo.engine.modules.fitness import Fitness, Target
from cismo.engine.modules.judge import Judge, Verdict, promoter_scores
from cismo.engine.modules.pruning import prune, tidy_pairs
from cismo.engine.modules.screening import Problem, screen_pairs, screen_singles
from cismo.engine.modules.selection import survivors
from cismo.engine.modules.settings import Settings
from cismo.engine.seeds import stream

PROGRESS = 2e-4  # a smaller gain over `patience` generations ends a run
TUNING_GENERATIONS = 25


@dataclass(frozen=True)
class State:
    """All that is needed to go on: random numbers follow from the generation."""

    population: Array
    history: Array  # best and mean fitness of each generation so far


@dataclass(frozen=True)
class Outcome:
    model: Array
    parts: Array
    fitness: float
    threshold: float
    scores: Array
    history: Array
    single: int  # the matrix that does best alone
    single_scores: Array


class Run:
    """`name` names its random stream. `observe` sees each generation's state, from which a later run can go on."""

    def __init__(
        self,
        problem: Problem,
        target: Target,
        settings: Settings,
        seed: int,
        name: tuple[str | int, ...],
        state: State | None = None,
        observe: Callable[[State], None] = lambda state: None,
    ) -> None:
        self.settings, self._stream, self._observe = settings, partial(stream, seed, *name), observe
        self.judge = Judge(problem.scorer, Fitness(problem.scorer.device, target, settings.weights, settings.miss_cost))
        limits = settings.limits
        self._pool, self._single = screen_singles(problem, self.judge, limits)
        if state is None:
            population = g.empty_population(settings.population, limits.modules[1], limits.singles[1] + limits.pairs[1])
            pairs = screen_pairs(self.judge, limits, self._pool)[: len(population) // 8]
            randomise(new_state(self._stream("first")), limits, self._pool, pairs, population)
            state = State(population, np.empty((0, 2)))
        self.state = state

    @property
    def is_finished(self) -> bool:
        best, patience = self.state.history[:, 0], self.settings.patience
        return len(best) >= self.settings.generations or (
            len(best) > patience and best[-1] - best[-1 - patience] < PROGRESS
        )

    def advance(self, verdict: Verdict) -> None:
        population = self._children(self.state.population, verdict, "generation", len(self.state.history))
        self.state = State(population, np.vstack([self.state.history, [verdict.fitness.max(), verdict.fitness.mean()]]))
        self._observe(self.state)

    def _children(self, population: Array, verdict: Verdict, phase: str, generation: int) -> Array:
        settings = self.settings
        n_parents = min(max(1, round(settings.survival * len(population))), len(population) - 1)
        parents = survivors(np.argsort(-verdict.fitness, kind="stable"), verdict.identity, verdict.niche, n_parents)
        children, state = np.empty_like(population), new_state(self._stream(phase, generation))
        children[: len(parents)] = population[parents]
        rates = float(settings.recombination), float(settings.mutation)
        breed(state, settings.limits, self._pool, children, len(parents), *rates, phase == "tuning")
        return children

    def conclude(self) -> Outcome:
        judge, settings, model = self.judge, self.settings, self.state.population[0]
        if settings.prune:
            pruned = prune(judge, model, settings.limits, len(self._pool.lowest))
            population = np.repeat(pruned[None], min(100, settings.population), 0)
            for generation in range(TUNING_GENERATIONS):
                population = self._children(population, judge(population), "tuning", generation)
            model = tidy_pairs(judge, population[0])
        verdict = judge(model[None])
        return Outcome(
            model,
            verdict.parts[0],
            float(verdict.fitness[0]),
            float(verdict.threshold[0] / g.FULL),
            promoter_scores(judge.scorer, model),
            self.state.history,
            int(self._single[0, 1, g.FIRST]),
            promoter_scores(judge.scorer, self._single),
        )


def evolve(runs: Sequence[Run]) -> list[Outcome]:
    """Runs of one problem go in step, so that their modules share kernel launches. Each ends as it would alone."""
    while active := [run for run in runs if not run.is_finished]:
        verdicts = runs[0].judge.together(
            [run.state.population for run in active], [run.judge.fitness for run in active]
        )
        for run, verdict in zip(active, verdicts, strict=True):
            run.advance(verdict)
    return [run.conclude() for run in runs]
