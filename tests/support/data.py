"""Small inputs that several tests share."""

import csv
import random

import numpy as np

from cismo.engine.compare import align
from cismo.engine.dna import reverse_complement
from cismo.engine.matrix import Matrix


def dna(rng, length, letters="ACGT"):
    return "".join(rng.choices(letters, k=length))


def awkward_sequences(seed=0):
    rng = random.Random(seed)
    return [
        "A" * 40,
        "ACGT" * 9,  # palindromes at every even width
        "N" * 30,
        "ACG",
        "",
        "AT" * 15 + "N" + "T" * 13,
        dna(rng, 60, "ACGTACGTACGTACGTN"),
        dna(rng, 12),
        dna(rng, 50),
    ]


def random_alignment(rng, n_columns, species):
    """Rows with repeats, Ns, gaps on either side and unaligned stretches."""

    def runs(chance):
        return [flag for _ in range(n_columns) for flag in [rng.random() < chance] * rng.randint(1, 8)]

    bases, lower, gap = dna(rng, n_columns, "ACGT" * 20 + "N"), runs(0.1), runs(0.08)
    rows = {"": "".join("-" if g else b.lower() if r else b for b, r, g in zip(bases, lower, gap, strict=False))}
    if not rows[""].strip("-"):
        rows[""] = "A" + rows[""][1:]
    for name in species:
        letters = (rng.choice("ACGTacgtN-") if rng.random() < 0.12 else base for base in bases)
        rows[name] = "".join(
            "." if lost else "-" if g and empty else letter
            for letter, lost, g, empty in zip(letters, runs(0.1), gap, runs(0.5), strict=False)
        )
    return rows


def upstream_maf(alignments):
    """Layout A, from rows by species, where the reference's name is empty."""
    lines = ["##maf version=1"]
    for name, rows in alignments.items():
        lines.append("a score=0")
        for species, row in rows.items():
            size = sum(map(str.isalpha, row))
            lines.append(f"s {species or name} 0 {size} + {size} {row}")
        lines.append("")
    return "\n".join(lines) + "\n"


def fasta(records):
    return "".join(f">{name}\n{letters}\n" for name, letters in dict(records).items())


def read_fasta(path):
    records = (record.split("\n", 1) for record in path.read_text().split(">")[1:])
    return {header.split()[0]: body.replace("\n", "") for header, body in records}


def read_tsv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def planted(rng, pattern, length=300):
    site, at = "".join(rng.choice("ACGT") if letter == "N" else letter for letter in pattern), rng.randrange(length)
    return dna(rng, at) + rng.choice([site, reverse_complement(site)]) + dna(rng, length - at)


def matrix_for(name, consensus, strength=17):
    return Matrix(
        name, "", np.array([[strength if base == letter else 1.0 for base in "ACGT"] for letter in consensus])
    )


def resembles(motif, pattern):
    return align([motif], [matrix_for("", pattern)]).similarity[0, 0] > 0.85


def random_matrix(rng, name, width):
    return Matrix(
        name,
        "",
        np.array([[rng.choice([0, 1, 2, 5, 20]) + (b == j % 4) for b in range(4)] for j in range(width)], float),
    )
