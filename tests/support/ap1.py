"""What goes with the `ap1_promoters` fixture."""

AP1 = "ATGACTCATC"
QUICK_MOTIFS = {"library": "jaspar:diatoms", "n_motifs": 3, "null_sets": 8}


def genes(first, stop):
    return [f"g{n}" for n in range(first, stop)]
