"""Making the first models, and children. It is array code, for NumPy and CuPy.

Every model draws the same count of random numbers, and masks choose what becomes of them. A model's fate therefore
depends on its own stream alone.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from cismo.engine.device import DeviceArray
from cismo.engine.modules import encoding as enc
from cismo.engine.modules.hashing import Draws
from cismo.engine.modules.objective import Objective
from cismo.engine.modules.screening import Screen, unrelated_matrices

LOGIC_SHARE = 0.25  # of mutations change the modules or their logic, where a model may have several
WHOLE_MODULE_SHARE = 0.25  # of recombinations
AGAIN_SHARE = 1 / 3  # of mutated children are mutated twice
NEGATED_SHARE = 0.25  # of new modules
BEST_CUTOFF_SHARE = 2 / 3  # of drawn matrices get the cut-off at which they do best alone
_ATTEMPTS = 3  # to fill a place with a matrix that has no rival in the module
_FIELD_CHOICES = 55 * 8  # a multiple of the length of each list of fields in `Mutations`


class Bounds(NamedTuple):
    """`Limits` on a device, with a last axis of searches or of models."""

    singles: DeviceArray
    pairs: DeviceArray
    modules: DeviceArray
    window: DeviceArray
    distance: DeviceArray
    count: DeviceArray
    matrices: DeviceArray
    may_be_whole: DeviceArray

    def take(self, searches: DeviceArray) -> Self:
        return type(self)(*(column[..., searches] for column in self))


class GenePool:
    """What the searches of an objective draw from, on its device."""

    def __init__(self, objective: Objective, screens: Sequence[Screen]) -> None:
        space, put = objective.space, objective.device.put
        limits = [search.settings.limits for search in objective.searches]
        self.xp, self.mutations = objective.xp, objective.mutations
        self.n_modules, self.n_singles, self.n_pairs = limits[0].shape
        self.is_sliding = screens[0].best_single[0, 0, enc.ANCHOR] == enc.SLIDING
        self.bounds = Bounds(*(put(np.array(column, np.int64).T) for column in zip(*limits, strict=True)))
        self.lowest, self.highest, self.rivals = put(space.lowest), put(space.highest), put(space.rivals)
        self.widths, self.offsets = space.scorer.widths, space.offsets
        self.draws = put(np.array([screen.draws for screen in screens]))  # (searches, draws)
        self.singles = put(np.array([screen.singles for screen in screens]))  # (searches, matrices, FIELDS)
        self.lone_headers = put(np.array([screen.best_single[0, 0] for screen in screens]))
        self.unrelated = put(np.resize(unrelated_matrices(space.rivals, self.n_singles), self.n_singles))
        fields = self.mutations.single_fields, self.mutations.pair_fields
        self.tuned_fields = put(np.array([np.resize(own, _FIELD_CHOICES) for own in fields]))
        self.no_term, self.no_module = put(enc.NO_TERM), put(enc.empty_population(1, 1, limits[0].n_places)[0, 0])
        self.is_earlier = put(np.tri(self.n_singles, k=-1, dtype=bool))


class Genes:
    """The operators. `modules` always has shape (models, rows, FIELDS), and `terms` (models, FIELDS)."""

    def __init__(self, pool: GenePool, search_of: DeviceArray, bounds: Bounds, draws: Draws) -> None:
        self.pool, self.xp, self.bounds, self.draws = pool, pool.xp, bounds, draws
        self._search_of, self.each = search_of, pool.xp.arange(len(search_of))

    def fill(self, modules: DeviceArray) -> DeviceArray:
        """Make empty modules random ones, and add to the others what their limits demand."""
        xp, pool, bounds, draws = self.xp, self.pool, self.bounds, self.draws
        is_empty, modules = ~enc.is_present(modules), modules.copy()
        n_pairs = xp.where(is_empty, draws.between(*bounds.pairs), bounds.pairs[0])
        n_pairs = xp.minimum(n_pairs, (bounds.matrices - bounds.singles[0]) // 2)
        n_singles = xp.where(is_empty, draws.between(*bounds.singles), bounds.singles[0])
        n_singles = xp.minimum(n_singles, bounds.matrices - 2 * n_pairs)
        if pool.n_singles:
            n_singles = xp.maximum(n_singles, is_empty & (n_pairs == 0))
        else:
            n_pairs = xp.maximum(n_pairs, 1)
        for place in range(pool.n_pairs):
            self._fill_row(modules, 1 + pool.n_singles + place, place < n_pairs)
        for _ in range(_ATTEMPTS):
            for place in range(pool.n_singles):
                self._fill_row(modules, 1 + place, place < n_singles)
            self._drop_rivals(modules)
        # In a library of few families, the singles so far may leave no room for more.
        singles = modules[:, 1 : 1 + pool.n_singles]
        is_short = (singles[..., enc.FIRST] != enc.ABSENT).sum(axis=1) < bounds.singles[0]
        is_needed = xp.arange(pool.n_singles) < bounds.singles[0][:, None]
        unrelated = xp.where(is_needed[..., None], pool.singles[self._search_of[:, None], pool.unrelated], pool.no_term)
        singles[...] = xp.where(is_short[:, None, None], unrelated, singles)

        headers, lead = modules[:, 0], modules[:, 1:, enc.FIRST].max(axis=1)
        headers[:, enc.WINDOW] = xp.where(is_empty, draws.between(*bounds.window), headers[:, enc.WINDOW])
        if not pool.is_sliding:
            is_barred = (headers[:, enc.ANCHOR] == enc.WHOLE) & (bounds.may_be_whole == 0)
            self._move_anchor(headers, lead, is_empty | is_barred | ~enc.holds_anchor(modules))
        self._fit_distances(modules)
        return modules

    def small_modules(self) -> DeviceArray:
        """Random modules of one term, or of as few as the limits allow."""
        modules = self.xp.repeat(self.pool.no_module[None], len(self.each), axis=0)
        modules[:, 0] = self.pool.lone_headers[self._search_of]
        self._fill_row(modules, 1, self.xp.ones(len(modules), bool))
        return self.fill(modules)

    def recombine(self, modules: DeviceArray, mates: DeviceArray, wanted: DeviceArray) -> DeviceArray:
        """Swap parts of the two chromosomes, the singles and the pairs, and now and then the window."""
        xp, draws, children = self.xp, self.draws, modules.copy()
        for start, size in ((1, self.pool.n_singles), (1 + self.pool.n_singles, self.pool.n_pairs)):
            cut, after, shift = draws.below(size + 1), draws.below(2), draws.below(size) * draws.below(2)
            places, own = xp.arange(size), children[:, start : start + size]
            given = mates[self.each[:, None], start + (places + shift[:, None]) % max(size, 1)]
            own[...] = xp.where(((places >= cut[:, None]) == after[:, None])[..., None], given, own)
        children[:, 0] = xp.where(draws.chance(0.25)[:, None], mates[:, 0], modules[:, 0])
        children[:, 0, enc.JOINED : enc.NEGATED + 1] = modules[:, 0, enc.JOINED : enc.NEGATED + 1]
        return self._accept(children, modules, wanted)

    def mutate(self, modules: DeviceArray, wanted: DeviceArray, tune_only: bool) -> DeviceArray:
        xp, pool, draws, each, children = self.xp, self.pool, self.draws, self.each, modules.copy()
        shares = pool.mutations[:2] + (0,) * 5 if tune_only else pool.mutations[:7]
        move_window, tune, replace_matrix, drop_term, add_term, pair_up, merge = draws.one_of(*shares)
        row, other_row = self._any_row(enc.has_term(modules)), self._any_row(enc.has_term(modules))
        terms, others = modules[each, row], modules[each, other_row]
        is_pair = terms[:, enc.SECOND] != enc.ABSENT
        if pool.is_sliding:  # a window of fixed length has nothing to move
            tune |= move_window & (self.bounds.window[0] == self.bounds.window[1])
        self._move_window(children[:, 0], terms[:, enc.FIRST], move_window)

        changed = xp.where(tune[:, None], self._tuned(terms, is_pair), terms)
        member, (matrix, cutoff) = draws.below(1 + is_pair), self._draw_matrix()
        for field, value in ((enc.FIRST + member, matrix), (enc.CUTOFF + member, cutoff)):
            changed[each, field] = xp.where(replace_matrix, value, changed[each, field])

        joins = (pair_up | merge) & ~is_pair & (pool.n_pairs > 0)
        adds = add_term | pair_up | merge
        pair_row = 1 + pool.n_singles + draws.below(pool.n_pairs)
        new_row = xp.where(joins, pair_row, 1 + draws.below(pool.n_singles + pool.n_pairs))
        new = self._new_terms(new_row > pool.n_singles)
        with_other = joins & (other_row != row) & (others[:, enc.SECOND] == enc.ABSENT)
        for field in (enc.FIRST, enc.CUTOFF):
            new[:, field] = xp.where(joins, terms[:, field], new[:, field])
            new[:, field + 1] = xp.where(with_other, others[:, field], new[:, field + 1])
        new[:, enc.FARTHEST] = xp.where(joins & merge, self.bounds.distance[1], new[:, enc.FARTHEST])

        children[each, other_row] = xp.where((with_other & merge)[:, None], pool.no_term, others)
        children[each, row] = xp.where((drop_term | joins & merge)[:, None], pool.no_term, changed)
        children[each, new_row] = xp.where(adds[:, None], new, children[each, new_row])
        return self._accept(children, modules, wanted)

    def _accept(self, children: DeviceArray, modules: DeviceArray, wanted: DeviceArray) -> DeviceArray:
        """The children where they are wanted and keep to the limits; elsewhere the modules as they were."""
        self._drop_rivals(children)
        self._fit_distances(children)
        n_terms, n_pairs = enc.has_term(children).sum(axis=1), enc.has_pair(children).sum(axis=1)
        is_valid = (n_terms - n_pairs >= self.bounds.singles[0]) & (n_pairs >= self.bounds.pairs[0]) & (n_terms > 0)
        is_valid &= (n_terms + n_pairs <= self.bounds.matrices) & enc.holds_anchor(children)
        return self.xp.where((wanted & is_valid)[:, None, None], children, modules)

    def _drop_rivals(self, modules: DeviceArray) -> None:
        singles = modules[:, 1 : 1 + self.pool.n_singles]
        matrices = singles[..., enc.FIRST]
        comes_earlier = self.pool.is_earlier & (matrices != enc.ABSENT)[:, None]
        has_rival = (self.pool.rivals[matrices[:, :, None], matrices[:, None]] & comes_earlier).any(axis=2)
        self.xp.copyto(singles, self.pool.no_term, where=has_rival[..., None])

    def _fit_distances(self, modules: DeviceArray) -> None:
        """Show only the distances that can occur, as far as the limits allow."""
        xp, widths, pairs = self.xp, self.pool.widths, modules[:, 1 + self.pool.n_singles :]
        closest = (widths[pairs[..., enc.FIRST]] + widths[pairs[..., enc.SECOND]]) // 2 - enc.OVERLAP
        nearest = xp.minimum(xp.maximum(pairs[..., enc.NEAREST], closest), self.bounds.distance[1][:, None])
        pairs[..., enc.NEAREST] = nearest * (pairs[..., enc.FIRST] != enc.ABSENT)
        pairs[..., enc.FARTHEST] = xp.maximum(pairs[..., enc.NEAREST], pairs[..., enc.FARTHEST])

    def _fill_row(self, modules: DeviceArray, row: int, wanted: DeviceArray) -> None:
        new = self._new_terms(self.xp.full(len(modules), row > self.pool.n_singles))
        is_free = modules[:, row, enc.FIRST] == enc.ABSENT
        modules[:, row] = self.xp.where((wanted & is_free)[:, None], new, modules[:, row])

    def _any_row(self, has_term: DeviceArray) -> DeviceArray:
        n_up_to = has_term.cumsum(axis=1)
        return 1 + (n_up_to <= self.draws.below(n_up_to[:, -1])[:, None]).sum(axis=1)

    def _draw_matrix(self) -> tuple[DeviceArray, DeviceArray]:
        """A matrix and its cut-off."""
        pool, draws = self.pool, self.draws
        matrix = pool.draws[self._search_of, draws.below(pool.draws.shape[1])]
        best = pool.singles[..., enc.CUTOFF][self._search_of, matrix]
        anywhere = draws.between(pool.lowest[matrix], pool.highest[matrix])
        return matrix, self.xp.where(draws.chance(BEST_CUTOFF_SHARE), best, anywhere)

    def _new_terms(self, is_pair: DeviceArray) -> DeviceArray:
        xp, bounds, draws = self.xp, self.bounds, self.draws
        terms = xp.empty((len(is_pair), enc.FIELDS), np.int32)
        terms[:, enc.FIRST], terms[:, enc.CUTOFF] = self._draw_matrix()
        second, cutoff = self._draw_matrix()
        terms[:, enc.SECOND], terms[:, enc.SECOND_CUTOFF] = xp.where(is_pair, second, enc.ABSENT), is_pair * cutoff
        terms[:, enc.IMPACT] = draws.between(*self.pool.mutations.impacts)
        terms[:, enc.COUNT] = xp.where(draws.chance(0.5), draws.between(*bounds.count), bounds.count[0])
        terms[:, enc.NEAREST] = is_pair * bounds.distance[0]
        terms[:, enc.FARTHEST] = is_pair * draws.between(*bounds.distance)
        terms[:, enc.FACING :] = (is_pair * enc.EITHER)[:, None]
        return terms

    def _tuned(self, terms: DeviceArray, is_pair: DeviceArray) -> DeviceArray:
        """The terms with one field changed."""
        xp, pool, each = self.xp, self.pool, self.each
        least, most = xp.empty_like(terms), xp.empty_like(terms)
        members, cutoffs = terms[:, : enc.SECOND + 1], slice(enc.CUTOFF, enc.SECOND_CUTOFF + 1)
        least[:, cutoffs], most[:, cutoffs] = pool.lowest[members], pool.highest[members]
        least[:, enc.IMPACT], most[:, enc.IMPACT] = pool.mutations.impacts
        least[:, enc.COUNT], most[:, enc.COUNT] = self.bounds.count
        least[:, enc.NEAREST], most[:, enc.NEAREST] = self.bounds.distance[0], terms[:, enc.FARTHEST]
        least[:, enc.FARTHEST], most[:, enc.FARTHEST] = terms[:, enc.NEAREST], self.bounds.distance[1]
        least[:, enc.FACING :], most[:, enc.FACING :] = enc.ALONG, enc.EITHER

        field = pool.tuned_fields[is_pair.astype(np.int64), self.draws.below(_FIELD_CHOICES)]
        low, high = least[each, field], most[each, field]
        is_distance = (field == enc.NEAREST) | (field == enc.FARTHEST)
        reach = xp.where(is_distance, 4 + terms[:, enc.FARTHEST] - terms[:, enc.NEAREST], (high - low + 1) // 2)
        nudged, drawn = self._nudge(terms[each, field], low, high, reach), self.draws.between(low, high)
        tuned = terms.copy()
        tuned[each, field] = xp.where((field == enc.COUNT) | (field >= enc.FACING), drawn, nudged)
        return tuned

    def _nudge(
        self, value: DeviceArray, low: DeviceArray, high: DeviceArray, reach: DeviceArray, step: int = 1
    ) -> DeviceArray:
        """Mostly by few steps, never by none."""
        n_steps = 1 + self.draws.below(1 + self.draws.below(reach // step + 1))
        moved = (value // step + (2 * self.draws.below(2) - 1) * n_steps) * step
        return self.xp.minimum(self.xp.maximum(moved, low), high)

    def _move_window(self, headers: DeviceArray, lead: DeviceArray, wanted: DeviceArray) -> None:
        xp, step, length = self.xp, self.pool.mutations.window_step, headers[:, enc.WINDOW]
        resized = self._nudge(length, self.bounds.window[0], self.bounds.window[1], length // 2, step)
        if self.pool.is_sliding:
            headers[:, enc.WINDOW] = xp.where(wanted, resized, length)
            return
        resize, shift, move = self.draws.one_of(2, 2, 1)
        anchor, offset = headers[:, enc.ANCHOR], headers[:, enc.OFFSET]
        shifted = self._nudge(offset, self.pool.offsets[0], self.pool.offsets[1], length // 2, step)
        resize &= anchor != enc.WHOLE
        shift &= anchor == enc.ORIGIN
        headers[:, enc.WINDOW] = xp.where(wanted & ~shift, resized, length)
        headers[:, enc.OFFSET] = xp.where(wanted & shift, shifted, offset)
        self._move_anchor(headers, lead, wanted & (move | ~(resize | shift)))

    def _move_anchor(self, headers: DeviceArray, lead: DeviceArray, wanted: DeviceArray) -> None:
        """Put the window anywhere, which may be on the best site of the matrix `lead`."""
        xp, step = self.xp, self.pool.mutations.window_step
        on_site, at_origin, whole, _ = self.draws.one_of(2, 1, 2, 3)
        whole &= self.bounds.may_be_whole != 0
        anchor = xp.where(on_site, enc.BEST_SITE + lead, xp.where(whole, enc.WHOLE, enc.ORIGIN))
        least, most = (int(offset / step) for offset in self.pool.offsets)
        offset = self.draws.between(least, most) * step * ((anchor == enc.ORIGIN) & ~at_origin)
        headers[:, enc.ANCHOR] = xp.where(wanted, anchor, headers[:, enc.ANCHOR])
        headers[:, enc.OFFSET] = xp.where(wanted, offset, headers[:, enc.OFFSET])
        # So that equal modules have equal genes.
        headers[:, enc.WINDOW] = xp.where(wanted & whole, self.bounds.window[1], headers[:, enc.WINDOW])


def first_models(genes: Genes, seeds: DeviceArray) -> DeviceArray:
    """Random models. One whose seed is not empty begins with that module, and with as little else as is allowed."""
    xp, draws, pool = genes.xp, genes.draws, genes.pool
    n_modules = xp.where(enc.is_present(seeds), genes.bounds.modules[0], draws.between(*genes.bounds.modules))
    modules, empty = [genes.fill(seeds)], xp.broadcast_to(pool.no_module, seeds.shape)
    for number in range(1, pool.n_modules):
        module = genes.fill(empty)
        module[:, 0, enc.JOINED], module[:, 0, enc.NEGATED] = draws.below(2), draws.chance(NEGATED_SHARE)
        modules.append(xp.where((number < n_modules)[:, None, None], module, empty))
    return _settle_logic(xp.stack(modules, axis=1))


def breed(
    genes: Genes, parents: DeviceArray, mates: DeviceArray, spares: DeviceArray, rates: DeviceArray, tune_only: bool
) -> DeviceArray:
    """A child of each parent. `spares` has a random module for each, which it may gain.

    `rates` has each child's chance of recombination, and then of mutation.
    """
    xp, draws, each, (recombination, mutation) = genes.xp, genes.draws, genes.each, rates
    n_modules = enc.is_present(parents).sum(axis=1)
    number = draws.below(n_modules)
    original, given = parents[each, number], mates[each, draws.below(enc.is_present(mates).sum(axis=1))]
    has_logic = parents.shape[1] > 1 and not tune_only

    module = original
    if not tune_only:
        recombines = draws.chance(recombination)
        module = genes.recombine(original, given, recombines)
        if has_logic:
            module = xp.where((recombines & draws.chance(WHOLE_MODULE_SHARE))[:, None, None], given, module)

    # A copy would waste its place.
    mutates = draws.chance(mutation) | _equal(module, original) | _equal(module, given)
    in_logic = mutates & draws.chance(LOGIC_SHARE if has_logic else 0)
    module = genes.mutate(module, mutates & ~in_logic, tune_only)
    again = mutates & draws.chance(AGAIN_SHARE) | _equal(module, original) & ~in_logic
    module = genes.mutate(module, again, tune_only)

    children = parents.copy()
    children[each, number] = module
    if has_logic:
        _mutate_logic(genes, children, n_modules, number, spares, in_logic)
    return _settle_logic(children)


def _mutate_logic(
    genes: Genes,
    models: DeviceArray,
    n_modules: DeviceArray,
    number: DeviceArray,
    spares: DeviceArray,
    wanted: DeviceArray,
) -> None:
    """Add a module, or drop module `number`, or change how it is joined."""
    xp, draws, each = genes.xp, genes.draws, genes.each
    add, drop, _ = draws.one_of(2, 1, 1)
    add &= wanted & (n_modules < models.shape[1])
    drop &= wanted & (n_modules > genes.bounds.modules[0])
    number, last = xp.where(add, n_modules, number), n_modules - 1
    module = xp.where(add[:, None, None], spares, models[each, xp.where(drop, last, number)])
    for field in (enc.JOINED, enc.NEGATED):
        module[:, 0, field] = xp.where(wanted & ~drop, draws.below(2), module[:, 0, field])
    models[each, number] = module
    models[each, last] = xp.where(drop[:, None, None], genes.pool.no_module, models[each, last])


def _equal(modules: DeviceArray, others: DeviceArray) -> DeviceArray:
    return (modules == others).all(axis=(1, 2))


def _settle_logic(models: DeviceArray) -> DeviceArray:
    """The first group is never negated, and only a group's first module says whether it is."""
    models[:, 0, 0, enc.JOINED : enc.NEGATED + 1] = 0
    models[:, :, 0, enc.NEGATED] *= 1 - models[:, :, 0, enc.JOINED]
    return models
