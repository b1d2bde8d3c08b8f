"""Damage to a file of any format gives our own error."""

import contextlib
import random

import pytest

import cismo
from cismo.io.motifs import WRITERS, read_matrices
from tests.support.data import fasta, random_alignment, upstream_maf
from tests.support.random_files import ANNOTATIONS, GENOME, annotation, library


def damage(rng, text):
    data = bytearray(text.encode())
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(data) + 1)
        data[at : at + rng.choice([0, 1, 1, 5, 10**6])] = rng.choice(
            [b"", b"\n", b"\t", b" ", b"-", b"0", b"9" * 30, b"\xff", b">", b'"', b"x"]
        )
    return bytes(data)


@pytest.mark.parametrize(
    "kind", [*ANNOTATIONS, *WRITERS, "upstream", "chromosome", "fasta", "repeats", "table", "names", "aliases"]
)
def test_damage_gives_our_own_error(tmp_path, write, kind):
    rng, genome = random.Random(kind), write("g.fa", fasta(GENOME))
    genes, bad = write("g.bed", annotation("bed", rng)), tmp_path / "bad"

    def build(**options):
        return lambda: cismo.build(tmp_path / "s", force=True, threads=1, **options)

    table = "gene,p,note\nchr1,0.01,a\nchr2,0.5,b\n"
    letters = GENOME["chr1"][:80]
    cases = {name: (annotation(name, rng), build(genome=genome, annotation=bad)) for name in ANNOTATIONS}
    cases |= {name: (WRITERS[name](library(rng)), lambda: read_matrices(bad)) for name in WRITERS}
    cases |= {
        "upstream": (upstream_maf({f"g{n}": random_alignment(rng, 20, "mr") for n in range(3)}), build(maf=bad)),
        "chromosome": (
            f"a\ns h.chr1 0 80 + 400 {letters}\ns m.c 0 80 - 99 {letters}\n\n" * 2,
            build(maf=bad, annotation=genes),
        ),
        "fasta": (fasta(GENOME), lambda: cismo.load(bad)),
        "repeats": (
            "2 1.0 0 0 chr1 11 13 (4) + A B 1 3 (0) 1\nchr2 5 9\n",
            build(genome=genome, annotation=genes, repeats=bad),
        ),
        "table": (table, lambda: cismo.export(genome, tmp_path / "o.fa", genes=bad, where="p < 1", top=1, force=True)),
        "names": (table, lambda: cismo.load(genome, names=bad)),
        "aliases": ("chr1\tone\nchr2\ttwo\n", build(genome=genome, annotation=genes, chrom_aliases=bad)),
    }
    text, read = cases[kind]
    write("bad", text)
    assert read()
    for _ in range(40):
        write("bad", damage(rng, text))
        with contextlib.suppress(cismo.CismoError):
            read()
