"""How alike matrices are, their families, and the names of both."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from os.path import commonprefix

import numpy as np

from cismo.engine.dna import Array
from cismo.engine.matrix import Matrix
from cismo.engine.randomness import stream
from cismo.engine.statistics import q_values

TWINS = 0.8  # matrices this alike are never two singles of one module
RELATIVES = 0.7  # and those this alike are listed as one family
PRODUCTS_AT_ONCE, MATRICES_AT_ONCE = 1 << 19, 96
KEPT, N_DECOYS = 3, 2000
FEW = 3  # members that make a class or a stem, letters of a stem, and words of a family's name
_UNIT = 50_000


@dataclass(frozen=True)
class Alignments:
    """For each pair, at its best shift and strand. The second's first column faces the first's column `shift`."""

    similarity: Array
    shift: Array
    reverse: Array


def align(first: Sequence[Matrix], second: Sequence[Matrix]) -> Alignments:
    """The cosine between frequencies less a quarter, so that informative overhangs count against a match."""
    return Alignments(*_align(*(_stack([matrix.frequencies for matrix in own]) for own in (first, second))))


def similarities(first: Sequence[Array], second: Sequence[Array]) -> Array:
    """As `align` gives them, between matrices of frequencies."""
    return _similarities(_stack(first), _stack(second))


class StackedMatrices:
    """Matrices of frequencies, made ready for many others to be compared with them."""

    def __init__(self, frequencies: Sequence[Array]) -> None:
        # In classes of width, or the widest matrix would set the cost of all.
        classes = np.array([len(matrix) for matrix in frequencies]) // 4
        groups = [np.flatnonzero(classes == value) for value in np.unique(classes)]
        self._order = np.argsort(np.concatenate(groups))
        self._stacks = [_stack([frequencies[k] for k in group.tolist()]) for group in groups]

    def similarities(self, frequencies: Sequence[Array]) -> Array:
        first = _stack(frequencies)
        return np.hstack([_similarities(first, stack) for stack in self._stacks])[:, self._order]


def _similarities(first: Array, second: Array) -> Array:
    return np.vstack([products.max(axis=1) for products in _products(first, second)]) / _norms(first, second)


def _align(first: Array, second: Array) -> tuple[Array, Array, Array]:
    """The similarity, shift and strand of each two matrices of two stacks."""
    n_shifts, parts = first.shape[2] + second.shape[2] - 1, []
    for products in _products(first, second):
        by_strand = products.reshape(len(products), n_shifts, 2, -1).swapaxes(1, 2)
        parts.append((products.max(axis=1), by_strand.reshape(products.shape).argmax(axis=1)))
    best, how = (np.vstack(arrays) for arrays in zip(*parts, strict=True))
    return best / _norms(first, second), how % n_shifts + 1 - second.shape[2], how >= n_shifts


def _products(first: Array, second: Array) -> Iterator[Array]:
    """For a few of the first stack at a time; shape (those, shifts x strands, matrices of the second)."""
    _, n_second, width, _ = second.shape
    margin = np.zeros((first.shape[1], 4 * (width - 1)), np.float32)
    padded = np.hstack([margin, first[0].reshape(len(margin), -1), margin])
    windows = np.lib.stride_tricks.sliding_window_view(padded, 4 * width, axis=1)[:, ::4]  # by matrix and shift
    step = max(1, PRODUCTS_AT_ONCE // (2 * windows.shape[1] * n_second))
    for start in range(0, len(windows), step):
        own = windows[start : start + step]
        products = own.reshape(-1, 4 * width) @ second.reshape(2 * n_second, -1).T
        yield products.reshape(len(own), -1, n_second)


def _norms(first: Array, second: Array) -> Array:
    squares = [np.einsum("mcl,mcl->m", stack[0], stack[0]).astype(float) for stack in (first, second)]
    return np.outer(*(np.sqrt(np.maximum(own, 1)) for own in squares))


def twins(matrices: Sequence[Matrix]) -> Array:
    """Whether each two are near-identical."""
    return _all_similarities(matrices) >= TWINS * _UNIT


def _all_similarities(matrices: Sequence[Matrix]) -> Array:
    """In fixed point. Each pair is compared once, among matrices of about the same widths."""
    order = np.argsort([matrix.width for matrix in matrices], kind="stable")
    batches = [order[at : at + MATRICES_AT_ONCE] for at in range(0, len(order), MATRICES_AT_ONCE)]
    stacks = [_stack([matrices[number].frequencies for number in batch]) for batch in batches]
    similarity = np.zeros((len(matrices), len(matrices)), np.uint16)
    for first, second in combinations_with_replacement(range(len(batches)), 2):
        block = _similarities(stacks[first], stacks[second]).clip(0, 1) * _UNIT
        similarity[np.ix_(batches[first], batches[second])] = block
        similarity[np.ix_(batches[second], batches[first])] = block.T
    np.fill_diagonal(similarity, _UNIT)
    return similarity


def with_families(matrices: Sequence[Matrix], classes: Mapping[str, str] = {}) -> list[Matrix]:
    """A matrix that has no family joins that of a twin which has. The rest are grouped among themselves.

    `classes` gives the class of proteins that a curator has put a matrix in, by its id.
    """
    known, new = [matrix for matrix in matrices if matrix.family], [matrix for matrix in matrices if not matrix.family]
    names = {}
    if known and new:
        alike = StackedMatrices([m.frequencies for m in known]).similarities([m.frequencies for m in new])
        names = {m: known[row.argmax()].family for m, row in zip(new, alike, strict=True) if row.max() >= TWINS}
        new = [matrix for matrix in new if matrix not in names]
    all_classes, all_stems = Counter(classes.values()), Counter(map(_stem, _factors(new)))
    for members in _group(new):
        name = _shared_class(Counter(classes.get(matrix.id, "") for matrix in members), all_classes)
        names |= dict.fromkeys(members, name or _members_name(members, all_stems))
    return [replace(matrix, family=names[matrix]) if matrix in names else matrix for matrix in matrices]


def _group(matrices: Sequence[Matrix]) -> list[list[Matrix]]:
    """By average linkage: the closest two groups join while their members are relatives on average."""
    if not matrices:
        return []
    similarity, groups = _all_similarities(matrices), {number: [number] for number in range(len(matrices))}
    np.fill_diagonal(similarity, 0)
    closest = similarity.max(axis=1)  # never too low, since joining only averages
    while closest[first := int(closest.argmax())] >= RELATIVES * _UNIT:
        second = int(similarity[first].argmax())
        if similarity[first, second] == closest[first]:
            share = len(groups[first]) / (len(groups[first]) + len(groups[second]))
            similarity[first] = similarity[:, first] = share * similarity[first] + (1 - share) * similarity[second]
            similarity[second] = similarity[:, second] = similarity[first, first] = closest[second] = 0
            groups[first] += groups.pop(second)
        closest[first] = similarity[first].max()
    return [[matrices[number] for number in sorted(group)] for group in groups.values()]


def _shared_class(own: Counter[str], everywhere: Counter[str]) -> str:
    """The class that holds most of these matrices, if most of it is here too."""
    name, count = own.most_common(1)[0]
    return name if count >= FEW and 2 * count > max(own.total(), everywhere[name]) else ""


def _members_name(members: Sequence[Matrix], all_stems: Counter[str]) -> str:
    """Such as KLF/SP or MSN2/MSN4. A stem stands for its factors if most of them are here, which ZNF never does."""
    by_stem = defaultdict(list)
    for factor in _factors(members):
        by_stem[_stem(factor)].append(factor)
    words = Counter[str]()
    for stem, own in by_stem.items():
        if len(own) >= FEW and 2 * len(own) >= all_stems[stem] and stem:
            words[commonprefix([factor.upper() for factor in own]).rstrip("-_.")] = len(own)  # noqa: RUF071
        else:
            words.update(own)
    leading = dict(words.most_common(FEW))
    stems = {word: count for word, count in leading.items() if count > 1}
    return "/".join(stems if 2 * sum(stems.values()) > words.total() else leading)


def _factors(matrices: Sequence[Matrix]) -> list[str]:
    """Each once, whatever its case, and those with most matrices first. Dimers count only if there is nothing else."""
    names = [matrix.name or matrix.id for matrix in matrices]
    names = [name for name in names if "::" not in name] or names
    spelling = {name.upper(): name for name in sorted(names, reverse=True)}
    return [spelling[name] for name, _ in Counter(map(str.upper, names)).most_common()]


def _stem(factor: str) -> str:
    """Empty for an accession, whose first letters say nothing."""
    return "" if re.search(r"\d{4}|^m\d+_", factor) else re.split(r"[^A-Z]", factor.upper()[:FEW])[0]


def first_of_each(families: Sequence[str] | Array) -> Array:
    """The places at which each first appears, rising."""
    return np.sort(np.unique(families, return_index=True)[1])


def _stack(frequencies: Sequence[Array]) -> Array:
    """Shape (strands, matrices, greatest width, 4). Whole numbers, so that the products are exact in any BLAS."""
    widths = np.array(list(map(len, frequencies)))
    stack = np.zeros((2, len(frequencies), widths.max(), 4), np.float32)
    is_own, columns = np.arange(widths.max()) < widths[:, None], np.rint((np.concatenate(frequencies) - 0.25) * 128)
    stack[0][is_own] = columns
    stack[1, ::-1][is_own[::-1]] = columns[::-1, ::-1]
    return stack


def gives_name(similarity: float, q_value: float) -> bool:
    """Whether a match is close, and chance would give fewer than half of the library's matches that are as close."""
    return similarity >= RELATIVES and q_value < 0.5


@dataclass(frozen=True)
class Match:
    matrix: Matrix
    similarity: float
    p_value: float
    q_value: float


class Names:
    """A library made ready to name motifs, with decoys: its matrices with their columns and letters shuffled."""

    def __init__(self, library: Sequence[Matrix]) -> None:
        rng, frequencies = stream(0, "decoys"), [matrix.frequencies for matrix in library]
        originals = (frequencies[number] for number in rng.integers(0, len(library), N_DECOYS))
        self.library, self.known = library, StackedMatrices(frequencies)
        self.decoys = StackedMatrices([rng.permuted(rng.permutation(matrix), axis=1) for matrix in originals])


def best_matches(motifs: Sequence[Matrix], names: Names) -> list[list[Match]]:
    """A p-value is the chance of so good a match to a decoy."""
    if not motifs:
        return []
    library, frequencies = names.library, [motif.frequencies for motif in motifs]
    null, matches = np.sort(_stretched(names.decoys.similarities(frequencies)), axis=1), []
    for number, similarity in enumerate(names.known.similarities(frequencies)):
        # The decoys' own share in the bulk, and an exponential through their best twentieth beyond it.
        z, edge = _stretched(similarity), null[number, -N_DECOYS // 20]
        tail = 0.05 * np.exp(-np.maximum(z - edge, 0) / max((null[number, -N_DECOYS // 20 :] - edge).mean(), 1e-3))
        p = np.where(z > edge, tail, 1 - np.searchsorted(null[number], z) / N_DECOYS)
        q, best = q_values(p), np.argsort(-similarity, kind="stable")[:KEPT]
        figures = zip(best, similarity[best].tolist(), p[best].tolist(), q[best].tolist(), strict=True)
        matches.append([Match(library[k], *own) for k, *own in figures])
    return matches


def _stretched(similarity: Array) -> Array:
    return np.arctanh(np.clip(similarity, -0.999, 0.999))
