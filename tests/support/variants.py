"""Alleles of every kind, and files of them."""

import pandas as pd

from tests.support.data import dna

VCF_HEADER = "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"


def every_kind(rng, text, position):
    """Position, ref and alt of a substitution, a longer one, an insertion, a deletion and a mixed one."""
    ref = text[position - 1 : position + 5].upper()
    other = ref.translate(str.maketrans("ACGT", "CGTA"))
    pairs = [(ref[0], other[0]), (ref, other), (ref[0], ref[0] + dna(rng, 3)), (ref, ref[0]), (ref, other[:2])]
    pairs += [(ref[0], other[0] + ref[0]), (ref, ref[-1])]  # with the padding after them, as at a chromosome's start
    return [(position, ref, alt) for ref, alt in dict.fromkeys(pairs) if ref != alt and "N" not in ref]


def frame(alleles):
    """Of chromosome, position, ref and alt. Each is named by its number."""
    table = pd.DataFrame(alleles, columns=["chromosome", "position", "ref", "alt"])
    return table.assign(id=[f"v{number}" for number in range(len(table))])


def vcf(*records):
    """Each is chromosome, position, id, ref and alt."""
    return VCF_HEADER + "".join("\t".join([*map(str, record), ".", ".", "."]) + "\n" for record in records)
