"""Sizes that the store and the kernels are built for, and that options must therefore keep to."""

MOST_REGION_BASES = 1 << 21
MOST_SPECIES = 1000
LONGEST_GAP = 255  # that a store counts before a base; no window of a mask is longer
PART_BASES = 1 << 19  # a store's part closes at this size

PAPER_MISMATCHES = {6: 1, 8: 2, 10: 3, 12: 4}  # by the width of the word; other widths have no kernels
NULL_ROUNDS = (12, 24, 48, 96)  # the null sets searched so far, after each round

MOST_TERMS = 16  # of a module
MOST_COUNT = 8  # of the matches that a term counts
MOST_MODULES = 8
LONGEST_WINDOW = 16_000
