import random

import pytest

import cismo
from cismo.io.genome.features import Chromosomes
from cismo.io.genome.sequence import Genome
from tests.support.ucsc import two_bit


@pytest.mark.parametrize(("order", "version"), [("<", 0), (">", 0), ("<", 1)])
def test_every_window_reads_back(write, tmp_path, order, version):
    rng = random.Random(0)
    mixed = "".join("".join(rng.choices(rng.choice(["ACGT", "acgt", "N", "n"]), k=rng.randint(1, 6))) for _ in range(9))
    sequences = {"mixed": mixed, "plain": "GATTACA", "masked": "nacgtn", "empty": ""}
    genome = Genome.open(write("g", two_bit(sequences, order, version)), tmp_path / "scratch", Chromosomes(), float)
    for name, text in sequences.items():
        for start in range(len(text) + 2):
            for end in range(start, len(text) + 2):
                assert genome.fetch(name, start, end).tobytes().decode() == text[start:end]


def test_a_truncated_file_is_refused(write, tmp_path):
    whole = two_bit({"one": "ACGTnnACGTA"})
    for size in range(4, len(whole)):
        with pytest.raises(cismo.CismoError, match="truncated"):
            Genome.open(write("g", whole[:size]), tmp_path / "scratch", Chromosomes(), float)
