"""The values that options may take: the sizes that the store and the kernels are built for, and their syntax."""

import re
from pathlib import Path
from typing import NamedTuple, TypeGuard

from cismo.errors import CismoError
from cismo.options.kinds import Range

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
_MASK = re.compile(r"(strict|window):(\d+|\d+(?:\.\d+)?%)(?::(\d+):(\d+))?")


class MaskText(NamedTuple):
    kind: str
    species: str = ""  # a number, or a share such as 50%
    window: tuple[int, int] | None = None  # its size and its threshold


def parse_mask(text: str) -> MaskText:
    if text in ("none", "repeats"):
        return MaskText(text)
    match = _MASK.fullmatch(text)
    if not match or (match[1] == "strict" and match[3]):
        raise CismoError(
            f"Unknown mask {text!r}: use none, repeats, strict:T or window:T[:SIZE:THRESHOLD], "
            "where T is a number of species (2) or a share of them (50%)."
        )
    if match[3] is None:
        return MaskText(match[1], match[2])
    size, threshold = int(match[3]), int(match[4])
    if size % 2 == 0 or not 3 <= size <= LONGEST_GAP or threshold >= size:
        raise CismoError(f"In the mask {text}, SIZE must be odd, from 3 to {LONGEST_GAP}, and above THRESHOLD.")
    return MaskText(match[1], match[2], (size, threshold))


def parse_mask_or_auto(text: str) -> MaskText:
    return MaskText(text) if text == "auto" else parse_mask(text)


class CutoffText(NamedTuple):
    rule: str  # minfn, minsum, minfp, p or fixed
    value: float = 0.0


def parse_cutoff(given: str | float) -> CutoffText:
    text = str(given).strip().lower()
    if text in ("minfn", "minsum", "minfp"):
        return CutoffText(text)
    match = re.fullmatch(r"(p\s*[=<:]\s*)?(\d*\.?\d+(e-?\d+)?)", text)
    if not match or not 0 < float(match[2]) <= 1:
        raise CismoError(f"Unknown cut-off {text!r}: use minFN, minSUM, minFP, a similarity (0.9) or p=1e-4.")
    if not match[1] and float(match[2]) < 0.1:
        raise CismoError(f"A similarity of {text} would pass nearly every window; for a p-value write p={text}.")
    return CutoffText("p" if match[1] else "fixed", float(match[2]))


def parse_range(option: str, least: int, most: int, given: Range) -> tuple[int, int]:
    """From `3`, `"2..4"` or `(2, 4)`."""
    text = str(given) if isinstance(given, int | str) else "..".join(map(str, given))
    match = re.fullmatch(r"\s*(\d{1,9})\s*(?:(?:\.\.|-)\s*(\d{1,9})\s*)?", text)
    if not match or not least <= int(match[1]) <= int(match[2] or match[1]) <= most:
        raise CismoError(f"--{option} takes N or MIN..MAX, from {least} to {most} with MIN at most MAX, not {text}.")
    return int(match[1]), int(match[2] or match[1])


def parse_shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/([1-9]\d*)", text)
    if not match or int(match[1]) > int(match[2]):
        raise CismoError(f"--shard takes I/N with I from 1 to N (or 0 to N-1), not {text!r}.")
    return int(match[1]), int(match[2])


def is_gmt(genes: object) -> TypeGuard[str | Path]:
    return isinstance(genes, str | Path) and ".gmt" in [suffix.lower() for suffix in Path(genes).suffixes[-2:]]
