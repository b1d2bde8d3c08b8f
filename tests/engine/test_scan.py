import random
from itertools import product

import numpy as np
import pytest

from cismo.engine.device import Cpu
from cismo.engine.dna import BREAK, Sequences, decode, reverse_complement
from cismo.engine.scan.cutoffs import Cutoff
from cismo.engine.scan.reading import HitReader
from cismo.engine.scan.scanner import Scanner
from tests.naive import modules as naive
from tests.support.data import awkward_sequences, dna, matrix_for, random_matrix


def scan(device, matrices, sequences, cutoff, core_cutoff=0.0):
    hits = Scanner(device, matrices, np.full(len(matrices), round(cutoff * 8000)), core_cutoff).scan(sequences)
    sites = hits.sites(sequences)
    strands = np.where(sites.reverse, "-", "+")
    return list(
        zip(*(c.tolist() for c in (hits.matrix, sites.sequence, sites.start, strands, hits.level)), strict=True)
    )


@pytest.mark.parametrize(
    ("seed", "cutoff", "core_cutoff"), [(0, 0.75, 0), (1, 0.6, 0.8123), (2, 1.0, 0), (3, 0.001, 0)]
)
def test_equals_naive(device, seed, cutoff, core_cutoff):
    rng = random.Random(seed)
    matrices = [
        random_matrix(rng, f"m{n}", width) for n, width in enumerate([1, 64, 33, *rng.choices(range(3, 14), k=32)])
    ]
    texts = [*awkward_sequences(seed), dna(rng, 70)]
    expected = [
        (number, index, *hit)
        for number, matrix in enumerate(matrices)
        for index, text in enumerate(texts)
        for hit in naive.hits(matrix, text, cutoff, core_cutoff)
    ]
    found = scan(device, matrices, Sequences.of(texts), cutoff, core_cutoff)
    assert [hit[:4] for hit in found] == [hit[:4] for hit in expected]
    assert [hit[4] for hit in found] == pytest.approx([hit[4] for hit in expected], abs=1)


def test_hits_are_read_as_the_naive_twin_reads_them():
    rng = random.Random(5)
    matrix, texts = random_matrix(rng, "m", 8), [*awkward_sequences(5), "", "A", dna(rng, 9), dna(rng, 200)]
    sequences = Sequences.of(texts)
    hits = Scanner(Cpu(), [matrix], np.array([4000])).scan(sequences)
    sites, letters, cores = HitReader(sequences).read(hits, matrix)
    expected = [(index, *hit[:2]) for index, text in enumerate(texts) for hit in naive.hits(matrix, text, 0.5)]
    assert list(zip(sites.sequence, sites.start, np.where(sites.reverse, "-", "+"), strict=True)) == expected
    words = [(texts[index][start : start + 8].upper(), strand) for index, start, strand in expected]
    words = [reverse_complement(word) if strand == "-" else word for word, strand in words]
    assert list(map(decode, letters)) == words
    assert sites.score.tolist() == pytest.approx([naive.similarity(matrix, word) for word in words])
    assert cores.tolist() == pytest.approx([naive.similarity(matrix, word, core=True) for word in words])


def test_no_site_crosses_a_break_and_none_is_lost_at_a_tile_edge(device):
    sequences = Sequences.of(["GATTAC" * 12_000])
    sequences.codes[9] |= BREAK
    starts = [hit[2] for hit in scan(device, [matrix_for("m", "GATTAC")], sequences, 1.0)]
    assert starts == [0, *range(12, 72_000, 6)]


def test_cutoffs_mean_what_they_say():
    rng = random.Random(4)
    matrix, control = random_matrix(rng, "m", 7), Sequences.of([dna(rng, 400_000)])
    words = ["".join(word) for word in product("ACGT", repeat=7)]
    scores = np.array([naive.similarity(matrix, word) for word in words])
    chance = np.array([np.prod([matrix.frequencies[j, "ACGT".index(b)] for j, b in enumerate(word)]) for word in words])
    fn, total, fp, p = (
        Cutoff.parse(rule).levels(Cpu(), [matrix], lambda: control)[0] / 8000
        for rule in ("minFN", "minSUM", "minFP", "p=0.002")
    )
    assert chance[scores >= fn].sum() >= 0.9 > chance[scores >= fn + 0.001].sum()
    assert 0.001 < (scores >= p).mean() <= 0.002
    assert fn < total < fp
    assert fp == 1 or len(scan(Cpu(), [matrix], control, fp)) <= 40
