"""`variants`, as a whole command on one core."""

import json

import numpy as np

from benchmarks.measure import cismo, promoters, save

BASES = 20_000_000


def write_vcf(path, text, n_variants):
    """Nine in ten are substitutions, and the rest insertions and deletions of two bases."""
    positions = np.sort(np.random.default_rng(0).integers(1, len(text) - 2, n_variants)).tolist()
    with path.open("w") as file:
        file.write("##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n")
        for number, position in enumerate(positions):
            base = text[position - 1]
            indels = {0: (text[position - 1 : position + 2], base), 1: (base, base + "GA")}
            ref, alt = indels.get(number % 20, (base, "ACGT".replace(base, "")[number % 3]))
            file.write(f"g0\t{position}\t.\t{ref}\t{alt}\t.\t.\t.\n")


def variants(name, folder):
    """Variants on a chromosome of 20 Mb, against all of JASPAR's vertebrates."""
    chromosome, vcf, output = promoters(1, BASES, planted=""), folder / "v.vcf", folder / "o"
    genome, (text,) = save(folder / "genome.fa", chromosome), chromosome.texts()
    options = "--library", "jaspar:vertebrates", "--device", name, "--threads", 1, "--force", "-o", output
    for n_variants in (10, 1000, 100_000, 1_000_000):
        write_vcf(vcf, text, n_variants)
        finished = cismo("variants", genome, "--vcf", vcf, *options)
        assert json.loads((output / "run.json").read_text())["alleles"]["scored"] == n_variants
        if n_variants > 10:  # the first compiles
            print(f"  {n_variants:,} variants: {finished}")


BENCHMARKS = [variants]
