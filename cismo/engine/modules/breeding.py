"""Making the first models, and children, a thread for each.

Each has a stream of random numbers of its own, so its fate depends on nothing else. An operator draws as many of
them whether or not it is `wanted`. A `module` has shape (rows, FIELDS), and a `term` or a `header` is one of its rows.
"""

from typing import NamedTuple

from cismo.engine.device import DeviceArray
from cismo.engine.dna import Array
from cismo.engine.jit import helper, kernel
from cismo.engine.modules import encoding as enc
from cismo.engine.modules.encoding import Limits, count_modules, count_terms
from cismo.engine.modules.hashing import below, between, chance, subkey
from cismo.engine.portable import threads

RARELY = 0.25  # how often a child takes its mate's window or whole module, a mutation is of the logic, and so on
AGAIN_SHARE = 1 / 3  # of mutated children are mutated twice
BEST_CUTOFF_SHARE = 2 / 3  # of drawn matrices get the cut-off at which they do best alone


class GenePool(NamedTuple):
    """What the searches draw from. The first four have a row for each."""

    limits: DeviceArray  # its `Limits`, flattened
    draws: DeviceArray  # matrices, the promising ones many times
    singles: DeviceArray  # (matrices, FIELDS): each as it does best alone
    lone_headers: DeviceArray
    matrices: DeviceArray  # (matrices, 3): the least cut-off, the greatest, and the width
    rivals: DeviceArray  # (matrices, matrices)
    unrelated: DeviceArray  # as many matrices as a module has places for singles
    tuned_fields: DeviceArray  # (2, choices): of a single and of a pair
    impacts: tuple[int, int]
    offsets: tuple[int, int]
    window_step: int
    is_sliding: bool


class Demes(NamedTuple):
    """The runs' shares of a population. The models of a run lie together, and `order` ranks them."""

    run_of: DeviceArray  # (models)
    order: DeviceArray  # (models): at each place, the model that has that rank in its run
    starts: DeviceArray  # (runs + 1)
    n_parents: DeviceArray  # (runs), as are the others
    searches: DeviceArray
    keys: DeviceArray  # of their random numbers
    generations: DeviceArray  # that of the first children
    rates: DeviceArray  # (runs, 2): the chances of recombination and of mutation


class _Genes(NamedTuple):
    """What one model is made from."""

    pool: GenePool
    limits: Limits
    search: int
    stream: Array


@kernel
def first_models(pool: GenePool, demes: Demes, streams: Array, models: Array, spares: Array) -> None:
    """Fill `models` at random. One that holds a seed already gains as little else as is allowed.

    Each also gives a spare: a random module of one term, or of as few as the limits allow.
    """
    for number in threads(len(models)):
        run, stream, model, spare = demes.run_of[number], streams[number], models[number], spares[number]
        stream[0] = subkey(demes.keys[run], number - demes.starts[run])
        genes = _Genes(pool, _limits(pool.limits[demes.searches[run]]), demes.searches[run], stream)
        n_modules = between(stream, genes.limits.modules[0], genes.limits.modules[1])
        if count_terms(model[0]):
            n_modules = genes.limits.modules[0]
        for place in range(len(model) + (len(model) > 1)):
            module = model[place] if place < len(model) else spare
            if place == len(model):
                _copy_row(pool.lone_headers[genes.search], spare[0])
                _fill_row(genes, spare, 1, True)
            _fill(genes, module)
            if 0 < place < len(model):
                module[0, enc.JOINED] = below(stream, 2)
                module[0, enc.NEGATED] = chance(stream, RARELY)
                if place >= n_modules:
                    _clear_module(module)
        _settle_logic(model)


@kernel
def breed(
    pool: GenePool,
    demes: Demes,
    places: Array,
    generation: int,
    tune_only: bool,
    models: Array,
    spares: Array,
    streams: Array,
    trials: Array,
    children: Array,
) -> None:
    """A child for each of `places`. `streams` and `trials` give each room for a key and for a module."""
    for k in threads(len(places)):
        place, run, stream, trial, child = places[k], demes.run_of[places[k]], streams[k], trials[k], children[k]
        start, n_parents = demes.starts[run], demes.n_parents[run]
        stream[0] = subkey(subkey(demes.keys[run], place - start), demes.generations[run] + generation)
        genes = _Genes(pool, _limits(pool.limits[demes.searches[run]]), demes.searches[run], stream)
        # Of two parents drawn, the better one breeds.
        parent = models[demes.order[start + min(below(stream, n_parents), below(stream, n_parents))]]
        mate = models[demes.order[start + min(below(stream, n_parents), below(stream, n_parents))]]
        spare = start + below(stream, demes.starts[run + 1] - start)
        for own in range(len(child)):
            _copy_module(parent[own], child[own])
        number = below(stream, count_modules(parent))
        module, original, given = child[number], parent[number], mate[below(stream, count_modules(mate))]
        has_logic = len(child) > 1 and not tune_only

        if not tune_only:
            recombines = chance(stream, demes.rates[run, 0])
            _recombine(genes, original, given, trial)
            if has_logic and chance(stream, RARELY) and recombines:
                _copy_module(given, module)
            elif recombines and _settle(genes, trial):
                _copy_module(trial, module)

        # A copy would waste its place.
        mutates = chance(stream, demes.rates[run, 1]) or _are_equal(module, original) or _are_equal(module, given)
        in_logic = chance(stream, RARELY) and mutates and has_logic
        is_wanted = mutates and not in_logic
        for turn in range(2):
            if turn:
                is_wanted = (chance(stream, AGAIN_SHARE) and mutates) or (not in_logic and _are_equal(module, original))
            _mutate(genes, module, trial, tune_only)
            if is_wanted and _settle(genes, trial):
                _copy_module(trial, module)
        if in_logic:
            _mutate_logic(genes, child, number, spares[spare])
        _settle_logic(child)


@helper
def _limits(row: Array) -> Limits:
    singles, pairs, modules = (row[0], row[1]), (row[2], row[3]), (row[4], row[5])
    window, distance, count = (row[6], row[7]), (row[8], row[9]), (row[10], row[11])
    return Limits(singles, pairs, modules, window, distance, count, row[12], row[13])


@helper
def _fill(genes: _Genes, module: Array) -> None:
    """Make an empty module a random one, or add to another what its limits demand."""
    pool, limits, stream, header = genes.pool, genes.limits, genes.stream, module[0]
    is_empty, n_places = count_terms(module) == 0, limits.singles[1]
    n_pairs = between(stream, limits.pairs[0], limits.pairs[1])
    n_singles = between(stream, limits.singles[0], limits.singles[1])
    n_pairs = min(n_pairs if is_empty else limits.pairs[0], (limits.matrices - limits.singles[0]) // 2)
    n_singles = min(n_singles if is_empty else limits.singles[0], limits.matrices - 2 * n_pairs)
    if not n_places:
        n_pairs = max(n_pairs, 1)
    elif is_empty and not n_pairs:
        n_singles = max(n_singles, 1)
    for place in range(limits.pairs[1]):
        _fill_row(genes, module, 1 + n_places + place, place < n_pairs)
    for _attempt in range(3):
        for place in range(n_places):
            _fill_row(genes, module, 1 + place, place < n_singles)
        _drop_rivals(genes, module)
    # In a library of few families, the singles so far may leave no room for more.
    if count_terms(module) - enc.count_pairs(module) < limits.singles[0]:
        for place in range(n_places):
            _clear_term(module[1 + place])
            if place < limits.singles[0]:
                _copy_row(pool.singles[genes.search, pool.unrelated[place]], module[1 + place])

    window = between(stream, limits.window[0], limits.window[1])
    if is_empty:
        header[enc.WINDOW] = window
    if not pool.is_sliding:
        lead = 0
        for row in range(1, len(module)):
            lead = max(lead, module[row, enc.FIRST])
        is_barred = header[enc.ANCHOR] == enc.WHOLE and not limits.may_be_whole
        _move_anchor(genes, header, lead, is_empty or is_barred or not _holds_anchor(module))
    _fit_distances(genes, module)


@helper
def _recombine(genes: _Genes, module: Array, mate: Array, child: Array) -> None:
    """Swap parts of the two chromosomes, the singles and the pairs, and now and then the window."""
    stream, n_singles = genes.stream, genes.limits.singles[1]
    for chromosome in range(2):
        start, size = 1 + chromosome * n_singles, genes.limits.pairs[1] if chromosome else n_singles
        cut, after, shift = below(stream, size + 1), below(stream, 2), below(stream, size)
        shift *= below(stream, 2)
        for place in range(size):
            row = mate[start + (place + shift) % size] if (place >= cut) == after else module[start + place]
            _copy_row(row, child[start + place])
    _copy_row(mate[0] if chance(stream, RARELY) else module[0], child[0])
    child[0, enc.JOINED], child[0, enc.NEGATED] = module[0, enc.JOINED], module[0, enc.NEGATED]


@helper
def _mutate(genes: _Genes, module: Array, child: Array, tune_only: bool) -> None:
    """A single that `pairs_up` also becomes half of a new pair. If it `merges`, it and its partner give way to that."""
    limits, stream = genes.limits, genes.stream
    kind = below(stream, 58 if tune_only else 106)
    moves_window, tunes, replaces, drops = kind < 10, 10 <= kind < 58, 58 <= kind < 76, 76 <= kind < 82
    adds, pairs_up, merges = kind >= 82, kind >= 94, kind >= 100
    row, other_row = _any_row(stream, module), _any_row(stream, module)
    term, other, is_pair = module[row], module[other_row], module[row, enc.SECOND] != enc.ABSENT
    _copy_module(module, child)

    _move_window(genes, child[0], term[enc.FIRST], moves_window)
    is_window_fixed = genes.pool.is_sliding and limits.window[0] == limits.window[1]
    _tune(genes, child[row], tunes or (moves_window and is_window_fixed))
    member = below(stream, 1 + is_pair)
    matrix, cutoff = _draw_matrix(genes)
    if replaces:
        child[row, enc.FIRST + member], child[row, enc.CUTOFF + member] = matrix, cutoff

    joins = pairs_up and not is_pair and limits.pairs[1] > 0
    has_partner = joins and other_row != row and other[enc.SECOND] == enc.ABSENT
    if has_partner and merges:
        _clear_term(child[other_row])
    if drops or (joins and merges):
        _clear_term(child[row])
    pair_row, any_row = 1 + limits.singles[1] + below(stream, limits.pairs[1]), 1 + below(stream, len(module) - 1)
    new_row = pair_row if joins else any_row
    added = child[new_row]
    _new_term(genes, added, new_row > limits.singles[1], adds)
    if joins:
        added[enc.FIRST], added[enc.CUTOFF] = term[enc.FIRST], term[enc.CUTOFF]
    if has_partner:
        added[enc.SECOND], added[enc.SECOND_CUTOFF] = other[enc.FIRST], other[enc.CUTOFF]
    if joins and merges:
        added[enc.FARTHEST] = limits.distance[1]


@helper
def _mutate_logic(genes: _Genes, model: Array, number: int, spare: Array) -> None:
    """Add a module, or drop module `number`, or change how it is joined."""
    kind, n_modules = below(genes.stream, 4), count_modules(model)
    if kind == 2 and n_modules > genes.limits.modules[0]:
        _copy_module(model[n_modules - 1], model[number])
        _clear_module(model[n_modules - 1])
        return
    if kind < 2 and n_modules < len(model):
        number = n_modules
        _copy_module(spare, model[number])
    model[number, 0, enc.JOINED] = below(genes.stream, 2)
    model[number, 0, enc.NEGATED] = below(genes.stream, 2)


@helper
def _settle(genes: _Genes, module: Array) -> bool:
    """Mend what can be mended, and say whether the module then keeps to the limits."""
    _drop_rivals(genes, module)
    _fit_distances(genes, module)
    limits, n_terms, n_pairs = genes.limits, count_terms(module), enc.count_pairs(module)
    has_enough = n_terms - n_pairs >= limits.singles[0] and n_pairs >= limits.pairs[0] and n_terms > 0
    return has_enough and n_terms + n_pairs <= limits.matrices and _holds_anchor(module)


@helper
def _settle_logic(model: Array) -> None:
    """The first group is never negated, and only a group's first module says whether it is."""
    model[0, 0, enc.JOINED] = 0
    for number in range(len(model)):
        if not number or model[number, 0, enc.JOINED]:
            model[number, 0, enc.NEGATED] = 0


@helper
def _holds_anchor(module: Array) -> bool:
    """False if the window lies on the best site of a matrix that no term begins with."""
    matrix = module[0, enc.ANCHOR] - enc.BEST_SITE
    is_held = matrix < 0
    for row in range(1, len(module)):
        is_held = is_held or module[row, enc.FIRST] == matrix
    return is_held


@helper
def _drop_rivals(genes: _Genes, module: Array) -> None:
    """Of two singles that are rivals, the later goes."""
    for row in range(genes.limits.singles[1], 1, -1):
        for earlier in range(1, row):
            matrix, rival = module[row, enc.FIRST], module[earlier, enc.FIRST]
            if matrix != enc.ABSENT and rival != enc.ABSENT and genes.pool.rivals[matrix, rival]:
                _clear_term(module[row])


@helper
def _fit_distances(genes: _Genes, module: Array) -> None:
    """Show only the distances that can occur, as far as the limits allow."""
    for row in range(1 + genes.limits.singles[1], len(module)):
        pair, matrices = module[row], genes.pool.matrices
        if pair[enc.FIRST] != enc.ABSENT:
            closest = (matrices[pair[enc.FIRST], 2] + matrices[pair[enc.SECOND], 2]) // 2 - enc.OVERLAP
            pair[enc.NEAREST] = min(max(pair[enc.NEAREST], closest), genes.limits.distance[1])
            pair[enc.FARTHEST] = max(pair[enc.NEAREST], pair[enc.FARTHEST])


@helper
def _any_row(stream: Array, module: Array) -> int:
    row, n_skipped = 0, below(stream, count_terms(module))
    while n_skipped >= 0:
        row += 1
        n_skipped -= module[row, enc.FIRST] != enc.ABSENT
    return row


@helper
def _draw_matrix(genes: _Genes) -> tuple[int, int]:
    """A matrix and its cut-off."""
    pool = genes.pool
    matrix = pool.draws[genes.search, below(genes.stream, pool.draws.shape[1])]
    cutoff = between(genes.stream, pool.matrices[matrix, 0], pool.matrices[matrix, 1])
    return matrix, pool.singles[genes.search, matrix, enc.CUTOFF] if chance(genes.stream, BEST_CUTOFF_SHARE) else cutoff


@helper
def _fill_row(genes: _Genes, module: Array, row: int, wanted: bool) -> None:
    _new_term(genes, module[row], row > genes.limits.singles[1], wanted and module[row, enc.FIRST] == enc.ABSENT)


@helper
def _new_term(genes: _Genes, term: Array, is_pair: bool, wanted: bool) -> None:
    limits, stream = genes.limits, genes.stream
    first, cutoff = _draw_matrix(genes)
    second, second_cutoff = _draw_matrix(genes)
    impact = between(stream, genes.pool.impacts[0], genes.pool.impacts[1])
    counts_more, count = chance(stream, 0.5), between(stream, limits.count[0], limits.count[1])
    farthest = between(stream, limits.distance[0], limits.distance[1])
    if not wanted:
        return
    _clear_term(term)
    term[enc.FIRST], term[enc.CUTOFF] = first, cutoff
    term[enc.IMPACT], term[enc.COUNT] = impact, count if counts_more else limits.count[0]
    if is_pair:
        term[enc.SECOND], term[enc.SECOND_CUTOFF] = second, second_cutoff
        term[enc.NEAREST], term[enc.FARTHEST] = limits.distance[0], farthest
        term[enc.FACING], term[enc.SECOND_FACING] = enc.EITHER, enc.EITHER


@helper
def _tune(genes: _Genes, term: Array, wanted: bool) -> None:
    """Change one field."""
    pool, limits = genes.pool, genes.limits
    fields = pool.tuned_fields[0 if term[enc.SECOND] == enc.ABSENT else 1]
    field = fields[below(genes.stream, len(fields))]
    low, high = enc.ALONG, enc.EITHER
    if field <= enc.SECOND_CUTOFF:
        matrix = term[field - enc.CUTOFF]
        low, high = pool.matrices[matrix, 0], pool.matrices[matrix, 1]
    elif field == enc.IMPACT:
        low, high = pool.impacts
    elif field == enc.COUNT:
        low, high = limits.count
    elif field == enc.NEAREST:
        low, high = limits.distance[0], term[enc.FARTHEST]
    elif field == enc.FARTHEST:
        low, high = term[enc.NEAREST], limits.distance[1]
    is_distance = enc.NEAREST <= field <= enc.FARTHEST
    reach = 4 + term[enc.FARTHEST] - term[enc.NEAREST] if is_distance else (high - low + 1) // 2
    nudged, drawn = _nudge(genes.stream, term[field], low, high, reach, 1), between(genes.stream, low, high)
    if wanted:
        term[field] = drawn if field == enc.COUNT or field >= enc.FACING else nudged


@helper
def _nudge(stream: Array, value: int, low: int, high: int, reach: int, step: int) -> int:
    """Mostly by few steps, never by none."""
    n_steps = 1 + below(stream, 1 + below(stream, reach // step + 1))
    return min(max((value // step + (2 * below(stream, 2) - 1) * n_steps) * step, low), high)


@helper
def _move_window(genes: _Genes, header: Array, lead: int, wanted: bool) -> None:
    pool, stream, length = genes.pool, genes.stream, header[enc.WINDOW]
    resized = _nudge(stream, length, genes.limits.window[0], genes.limits.window[1], length // 2, pool.window_step)
    if pool.is_sliding:
        header[enc.WINDOW] = resized if wanted else length
        return
    kind = below(stream, 5)
    resizes, shifts = kind < 2 and header[enc.ANCHOR] != enc.WHOLE, 2 <= kind < 4 and header[enc.ANCHOR] == enc.ORIGIN
    shifted = _nudge(stream, header[enc.OFFSET], pool.offsets[0], pool.offsets[1], length // 2, pool.window_step)
    if wanted and shifts:
        header[enc.OFFSET] = shifted
    elif wanted:
        header[enc.WINDOW] = resized
    _move_anchor(genes, header, lead, wanted and not (resizes or shifts))


@helper
def _move_anchor(genes: _Genes, header: Array, lead: int, wanted: bool) -> None:
    """Put the window anywhere, which may be on the best site of the matrix `lead`."""
    pool, step = genes.pool, genes.pool.window_step
    kind = below(genes.stream, 8)
    offset = step * between(genes.stream, int(pool.offsets[0] / step), int(pool.offsets[1] / step))
    if not wanted:
        return
    if kind < 2:
        header[enc.ANCHOR], header[enc.OFFSET] = enc.BEST_SITE + lead, 0
    elif 3 <= kind < 5 and genes.limits.may_be_whole:
        # With one length, so that equal modules have equal genes.
        header[enc.ANCHOR], header[enc.OFFSET], header[enc.WINDOW] = enc.WHOLE, 0, genes.limits.window[1]
    else:
        header[enc.ANCHOR], header[enc.OFFSET] = enc.ORIGIN, 0 if kind == 2 else offset


@helper
def _copy_row(row: Array, to: Array) -> None:
    for field in range(enc.FIELDS):
        to[field] = row[field]


@helper
def _copy_module(module: Array, to: Array) -> None:
    for row in range(len(module)):
        _copy_row(module[row], to[row])


@helper
def _clear_term(term: Array) -> None:
    for field in range(enc.FIELDS):
        term[field] = enc.ABSENT if field <= enc.SECOND else 0


@helper
def _clear_module(module: Array) -> None:
    for row in range(len(module)):
        _clear_term(module[row])
    module[0, enc.WINDOW], module[0, enc.JOINED] = 0, 0


@helper
def _are_equal(module: Array, other: Array) -> bool:
    for row in range(len(module)):
        for field in range(enc.FIELDS):
            if module[row, field] != other[row, field]:
                return False
    return True
