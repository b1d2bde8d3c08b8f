"""A promoter as the readers hand it to the store."""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from cismo.engine.dna import Array

AnchorKind = Literal["start", "summit"]  # a gene's start, or a peak's summit or middle


class Anchor(NamedTuple):
    """The point of a region from which positions count."""

    kind: AnchorKind
    downstream: int  # the bases from it to the region's end; the point may lie outside the region


@dataclass(frozen=True)
class Locus:
    """Where a region lies in the genome: `start` is its lowest coordinate on either strand."""

    chromosome: str = ""
    start: int = -1
    strand: int = 1
    circumference: int = 0  # the chromosome's length if it is circular; the region may then run through its origin


NOWHERE = Locus()


@dataclass(frozen=True)
class Region:
    """Alignment rows in the gene's orientation, as ASCII. Lower case, in the reference only, marks repeats."""

    name: str
    reference: Array
    others: dict[str, Array] = field(default_factory=dict)
    locus: Locus = NOWHERE
    gene: str = ""  # regions of one gene count once; empty if the region stands alone
    aliases: tuple[str, ...] = ()
    label: str = ""  # from a FASTA header, and perhaps its gene
    score: float = math.nan  # of a peak; higher is stronger
    anchor: Anchor | None = None  # if the input tells


class Record(NamedTuple):
    """What is kept of a `Region` once its rows are stored."""

    name: str
    gene: str = ""
    aliases: tuple[str, ...] = ()
    label: str = ""
    locus: Locus = NOWHERE
    score: float = math.nan
    anchor: Anchor | None = None
    content: int = 0  # a hash of its rows
    stored_as: int = 0  # their number among the distinct alignments
