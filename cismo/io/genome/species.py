"""What an alignment's rows are: the reference, other species or inferred ancestors; transcripts or chromosomes."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from cismo.errors import CismoError, examples
from cismo.io import maf
from cismo.io.files import open_input
from cismo.io.genome.features import Chromosomes
from cismo.io.maf import MafPiece

log = logging.getLogger(__name__)
PAIR = ("reference", "query")  # stand in for the species of a pairwise alignment that names none
MOST_DISPLACED = 0.05  # of the reference's blocks, the share in which another row may come first
SEQUENCE_NAME = re.compile(
    r"(?![A-Za-z_]{5,}\.)"  # a species with a numbered chromosome, such as tiger.1
    r"((?i:chr|scaf|contig|ctg|super|tig|ptg|lg)[\w-]*|\d+[A-Za-z]?|[IVX]+|[YZWM]|MT|\S+#\S+"
    r"|(N[CTWZ]|AC)_\w+|(?!ENS)[A-Z]{1,6}\d{6,})(\.\d+)?"
)
_NAME_THEM = "write each row's name as species.chromosome"


@dataclass(frozen=True)
class Naming:
    reference: str
    wanted: tuple[str, ...] = ()  # empty for all living species
    ancestors: frozenset[str] = frozenset()  # beside those known by their names
    is_unnamed_pair: bool = False

    def sources(self, block: maf.Block, complain: maf.Complaint) -> list[tuple[str, str]]:
        """The species and the chromosome of each row."""
        if not self.is_unnamed_pair:
            return [maf.split_source(row.source, (self.reference, *self.wanted)) for row in block.rows]
        if len(block.rows) > len(PAIR):
            raise complain(
                block.line, f"the rows have no species names, which only a pair can do without; {_NAME_THEM}"
            )
        return [(species, row.source) for species, row in zip(PAIR, block.rows, strict=False)]

    def is_left_out(self, species: str, chromosome: str) -> bool:
        """Cactus calls the sequences of any ancestor NAMErefChr0 and so on."""
        is_ancestor = species in self.ancestors or maf.is_ancestor(species) or chromosome.startswith(f"{species}refChr")
        return is_ancestor and species not in self.wanted


@dataclass
class Leaders:
    """By species, the blocks that it comes first in and those that it is in at all."""

    first: Counter[str] = field(default_factory=Counter)
    present: Counter[str] = field(default_factory=Counter)

    def add(self, species: Sequence[str]) -> None:
        self.first[species[0]] += 1
        self.present.update(set(species))

    def clear_reference(self, ancestors: Collection[str]) -> str:
        species, n_first = self.first.most_common(1)[0]
        is_displaced = n_first < (1 - MOST_DISPLACED) * self.present[species]
        if is_displaced or 2 * n_first <= self.first.total() or species in ancestors or maf.is_ancestor(species):
            counts = examples(f"{name} in {count}" for name, count in self.first.most_common())
            living = sorted(name for name in self.present if name not in ancestors and not maf.is_ancestor(name))
            raise CismoError(
                f"It is unclear which species the annotation describes: of the alignment's blocks, the first row is "
                f"{counts}. Name it with --reference, one of {examples(living, 30)}."
            )
        return species


def first_blocks(paths: Sequence[Path], count: int = 300) -> Iterator[maf.Block]:
    for path in sorted(paths)[:20]:
        yield from islice(MafPiece(path).blocks(lambda share: None, same_rows=False), count)


def find_naming(
    paths: Sequence[Path], reference: str | None, wanted: Sequence[str], keys: Collection[str], chromosomes: Chromosomes
) -> Naming:
    """`keys` are the annotation's chromosomes."""
    samples = [list(first_blocks([path])) for path in sorted(paths)[:20]]
    blocks = [block for sample in samples for block in sample]
    if not blocks:
        raise CismoError(f"{examples(paths)} holds no alignment blocks; check that it is the right file, and whole.")
    if _lacks_species(blocks, keys, chromosomes):
        if reference not in (None, PAIR[0]):
            raise CismoError(
                f"The alignment's rows have no species names for --reference to choose from; {_NAME_THEM}."
            )
        aligned = Counter(name for sample in samples for name in {block.rows[0].source for block in sample})
        if max(aligned.values()) > 1:
            raise CismoError(
                f"Several files align {aligned.most_common(1)[0][0]} and their rows have no species names, so they "
                f"may be of one species or of several; {_NAME_THEM}, or join the files of one species."
            )
        return Naming(PAIR[0], tuple(wanted), is_unnamed_pair=True)

    ancestors = {name for path in sorted(paths)[:20] for name in _inner_nodes(path)}
    leaders = Leaders()
    for block in blocks:
        sources = [maf.split_source(row.source, tuple(wanted)) for row in block.rows]
        leaders.add([species for species, _ in sources])
        ancestors.update(species for species, chromosome in sources if chromosome.startswith(f"{species}refChr"))
    return Naming(reference or leaders.clear_reference(ancestors), tuple(wanted), frozenset(ancestors))


def _lacks_species(blocks: Sequence[maf.Block], keys: Collection[str], chromosomes: Chromosomes) -> bool:
    """AnchorWave, LAST and lastz name rows by their sequences alone."""
    leading = {block.rows[0].source for block in blocks}
    if any(map(SEQUENCE_NAME.fullmatch, leading)):
        return True
    # Rows called human and mouse, with an annotation of `human`, are species with one sequence each.
    is_repeated = any(row.source in leading for block in blocks for row in block.rows[1:])
    return any(chromosomes.key(name) in keys for name in leading) and (len(leading) > 1 or is_repeated)


def _inner_nodes(path: Path) -> list[str]:
    """Of the tree that hal2maf writes at the top of its file."""
    with open_input(path) as reader:
        trees = [line for line in islice(reader.lines(), 5) if line.startswith(b"# hal ")]
    return re.findall(r"\)([^\s(),:;]+)", b"".join(trees).decode(errors="replace"))
