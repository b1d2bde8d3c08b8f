"""One set made ready to be searched, with all that it is set against. This is a CPU's work."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from cismo.engine.composition.features import Basis, count_bases, features
from cismo.engine.composition.shuffles import shuffled
from cismo.engine.device import Cpu
from cismo.engine.dna import Array, Sequences
from cismo.engine.motifs.dataset import exposure_of, markov_chain, prior_within_regions
from cismo.engine.motifs.likelihood import AFFINITY_STEPS
from cismo.engine.motifs.pool import Pool, Regions, is_ample
from cismo.engine.randomness import stream
from cismo.engine.ranking import Ranking
from cismo.engine.relatives import counted_once, without_simple_repeats
from cismo.engine.words import count_words

LARGE_SET = 100  # regions
SHUFFLED_BASES = 100_000


class Control(NamedTuple):
    rows: Array  # of the pool
    exposure: Array  # on the set's scale, so that a shorter region has fewer sites by chance
    n_bases: int


class Association(NamedTuple):
    """Between the affinities of some regions and their weights, beyond composition. Its large sums are exact."""

    terms: Array  # (regions, terms) of their composition, and last their weights
    to_orthonormal: Array

    @classmethod
    def of(cls, composition: Array, weights: Array) -> Self:
        basis = Basis(composition)
        terms = np.column_stack([basis.terms(composition), np.rint(weights * AFFINITY_STEPS)])
        return cls(terms.astype(np.float32), basis.to_orthonormal)

    def z(self, affinities: Array) -> Array:
        """The partial correlation of each row, in standard deviations of its chance value."""
        terms = self.terms.astype(float)
        values = np.vstack([affinities, terms[:, -1]])
        products = values @ terms
        fitted = (products[:, :-1, None] * self.to_orthonormal).sum(axis=1)
        squares = np.maximum(np.einsum("mr,mr->m", values, values) - (fitted * fitted).sum(axis=1), 1)
        with_weights = products[:-1, -1] - (fitted[:-1] * fitted[-1]).sum(axis=1)
        return with_weights / np.sqrt(squares[:-1] * squares[-1] / len(terms))


@dataclass(frozen=True)
class Search:
    sequences: Sequences  # that matrices are fitted to, with shared DNA counted once
    prior: Array | None  # by base, with a mean of 1 in each region
    exposure: Array  # by region
    chain: Array  # the background
    whole: Sequences | None = None  # with shared DNA left in, where sites are listed
    shuffles: Sequences | None = None
    control: Control | None = None
    word_factors: Array | None = None  # a chain of triplets that turns the pool's rates of words into the control's
    association: Association | None = None
    has_thin_pool: bool = False  # so that the pool's longer words are mostly the set's

    @property
    def n_windows(self) -> int:
        """About how many it scores, which is a measure of its work."""
        control = 0 if self.control is None else self.control.n_bases * (3 if self.association is None else 34)
        return 200 * len(self.sequences.codes) + control

    def listing_sites_in(self, whole: Sequences, cpu: Cpu) -> "Search":
        return replace(self, whole=without_simple_repeats(whole, cpu))


def own_chain(sequences: Sequences, rows: Array | None = None) -> Array:
    """Of words of three letters, as a shuffle keeps them. Longer ones would learn the motifs."""
    return markov_chain(count_words(sequences, 3, rows), 3)


def of_random_dna(sequences: Sequences, prior: Array | None) -> Search:
    exposure = exposure_of(count_bases(sequences)[:, 0])
    return Search(sequences, prior_within_regions(sequences, prior), exposure, own_chain(sequences))


def alone(sequences: Sequences, prior: Array | None) -> Search:
    """A set with no other DNA to compare it with. The `sequences` hold their shared DNA once."""
    n_copies = -(-SHUFFLED_BASES // max(1000, len(sequences.codes)))
    copies = shuffled(Sequences.join([sequences] * n_copies), stream(0, "shuffle"))
    return replace(of_random_dna(sequences, prior), shuffles=copies)


def is_large(size: int, pool_size: int) -> bool:
    return min(size, pool_size - size) >= LARGE_SET


def of_set(regions: Regions, pool: Pool, cpu: Cpu) -> Search:
    sequences, n_genes = counted_once(regions.sequences, regions.unmasked, cpu)
    rows, weights = pool.control_for(regions), None
    if is_large(len(sequences), len(pool)):
        weights = np.repeat([1.0, 0.0], [len(sequences), len(rows)])
    search = _against(sequences, regions.prior, pool, rows, weights)
    if weights is None:
        # A promoter that two genes of the set vouch for is likelier to have a site.
        return replace(search, exposure=search.exposure * np.minimum(n_genes, 2) ** 2)
    # In so many regions, words that merely suit the set's composition would crowd out every other seed.
    chain = own_chain(pool.regions.sequences, rows)
    return replace(search, word_factors=chain / pool.chain[: len(chain)])


def of_upper_end(ranking: Ranking, pool: Pool) -> tuple[Search, Array]:
    """Matrices are fitted to the end of a ranking of the pool, and judged by all of it. Also the end's rows."""
    rows, others = np.argsort(-ranking.values, kind="stable")[: ranking.high.sum()], np.flatnonzero(~ranking.high)
    regions, weights = pool.take(rows), ranking.scores[np.append(rows, others)]
    return _against(regions.sequences, regions.prior, pool, others, weights), rows


def _against(sequences: Sequences, prior: Array | None, pool: Pool, rows: Array, weights: Array | None) -> Search:
    """With `weights`, of the set's regions and then of those rows, a matrix is judged by association."""
    counts, sizes = count_bases(sequences), pool.sizes[rows]
    return Search(
        sequences,
        prior_within_regions(sequences, prior),
        exposure_of(counts[:, 0]),
        pool.chain,
        control=Control(rows.astype(np.int32), exposure_of(sizes, counts[:, 0].mean()), int(sizes.sum())),
        association=None
        if weights is None
        else Association.of(np.vstack([features(counts), pool.features[rows]]), weights),
        has_thin_pool=not is_ample(len(counts), len(pool)),
    )
