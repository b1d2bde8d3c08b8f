"""How far ordinary DNA strays from its shuffles.

Real DNA that shares no regulator still holds codons, worn tandem repeats and the general motifs of promoters, which
shuffles lack. Where shuffles are the only control, a finding must go beyond these allowances. They were measured on
random intervals and promoters of yeast and human.
"""

from cismo.engine.dna import Array

MOST_REGIONS = 40  # larger sets of promoters really do share their general motifs
FREE_REGIONS = 7  # in so few, the general motifs do not repay the cost of a matrix
CORE_BASES = 250  # of a promoter hold its general motifs, which stand out less in longer regions
FREE_KB = 40  # in less DNA than this, the codons' bias does not repay the cost of a matrix
USUAL_AUC, USUAL_PAPER_AUC = 0.63, 0.6  # of a model of modules that tells ordinary DNA from its shuffles


def repetitiveness(frequencies: Array) -> float:
    """From 0 to 1: how well a matrix of shape (width, 4) matches itself when shifted by 1 to 4 bases.

    Motifs like GAAGAAGAA and CCCCGCCCC stray most.
    """
    centred = frequencies - 0.25
    overlaps = [float((centred[shift:] * centred[:-shift]).sum()) for shift in range(1, 5)]
    return round(max(0.0, *overlaps) / max(float((centred**2).sum()), 1e-9), 6)


def usual_evidence(frequencies: Array, n_regions: int, n_bases: int) -> float:
    """The score, in nats, that a new motif may owe to being in real DNA."""
    dilution = min(1.0, CORE_BASES * n_regions / max(n_bases, 1)) ** 0.5
    regions, kb = max(0.0, dilution * min(n_regions, MOST_REGIONS) - FREE_REGIONS), max(0.0, n_bases / 1000 - FREE_KB)
    repetitive = repetitiveness(frequencies)
    return regions * (0.3 + 0.6 * repetitive) + kb * (0.15 + 0.6 * repetitive)


def usual_shift(frequencies: Array, n_regions: int) -> float:
    """How far, in standard deviations, a matrix's mean affinity in real regions may lie from that in their shuffles."""
    return 0.1 + 0.6 * repetitiveness(frequencies) + 0.3 * min(1.0, MOST_REGIONS / n_regions)
