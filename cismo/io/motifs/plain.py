"""Formats with a '>' line above a block of numbers: JASPAR's layouts, HOMER and HOCOMOCO."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from cismo.engine.dna import Array, encode
from cismo.engine.matrix import Matrix, count_letters
from cismo.errors import CismoError
from cismo.io.motifs.numbers import join, numbers, one_word, to_matrix

_LABEL = re.compile(r"([ACGT])(?![A-Za-z])\s*[:|]?(.*)", re.IGNORECASE)


@dataclass
class _Block:
    header: str
    rows: list[list[float]] = field(default_factory=list)
    letters: str = ""  # the rows' labels
    sites: list[str] = field(default_factory=list)

    @property
    def is_homer(self) -> bool:
        consensus, *rest = self.header.split("\t")
        return len(rest) > 1 and consensus.isalpha() and numbers(rest[1:2]) is not None

    @property
    def has_letter_rows(self) -> bool | None:
        """Whether rows are letters rather than positions, if the block shows it."""
        if self.letters or self.is_homer:
            return bool(self.letters)
        if len(self.rows) != 4 or any(len(row) != 4 for row in self.rows):
            return len(self.rows) == 4
        by_column, by_row = (np.ptp(np.sum(self.rows, axis)) <= 0.02 * np.sum(self.rows) / 4 for axis in (0, 1))
        return bool(by_column) if by_column != by_row else None


def read(lines: list[str], path: Path) -> list[Matrix]:
    blocks = _split(lines, path)
    if blocks and all(block.sites and not block.rows for block in blocks):
        return [_from_sites([site for block in blocks for site in block.sites], path)]
    layouts = {block.has_letter_rows for block in blocks} - {None}
    matrices = []
    for number, block in enumerate(blocks, 1):
        id, name, *_ = [*block.header.split(None, 1), "", ""]
        if block.is_homer:
            id, name = one_word(block.header.split("\t")[1]), ""
        id = id or (path.name.split(".")[0] if len(blocks) == 1 else f"matrix_{number}")
        if (letter_rows := block.has_letter_rows) is None:
            if len(layouts) != 1:
                raise CismoError(
                    f"{path}: matrix {id} is 4 by 4; begin its rows with A, C, G and T to show its layout."
                )
            (letter_rows,) = layouts
        rows: list[list[float]] | Array = block.rows
        if letter_rows:
            letters = block.letters or "ACGT"
            if sorted(letters) != list("ACGT") or len(rows) != 4 or len({len(row) for row in rows}) != 1:
                raise CismoError(f"{path}: matrix {id} needs one row each for A, C, G and T, all of one length.")
            rows = np.array(rows)[[letters.index(letter) for letter in "ACGT"]].T
        matrices.append(to_matrix(path, id, name, rows))
    return matrices


def _split(lines: list[str], path: Path) -> list[_Block]:
    blocks = [_Block("")]
    for number, line in enumerate(lines, 1):
        block, label = blocks[-1], _LABEL.fullmatch(line)
        if line.startswith(">"):
            blocks.append(_Block(line[1:].strip()))
        elif row := numbers((label[2] if label else line).replace("[", " ").replace("]", " ").split()):
            block.rows.append(row)
            block.letters += label[1].upper() if label else ""
        elif re.fullmatch(r"[ACGTNacgtn]+", line):
            block.sites.append(line)
        elif number == 1 and len(line.split()) == 1 and line[0].isalnum():
            block.header = line  # older HOCOMOCO files have no '>'
        elif line and not line.startswith("#") and line.split() != list("ACGT"):
            raise CismoError(
                f"{path}, line {number}: {line[:40]!r} is no row of a matrix; "
                "give a JASPAR, MEME, TRANSFAC, HOMER or HOCOMOCO file."
            )
    return blocks if blocks[0].rows or blocks[0].sites else blocks[1:]


def _from_sites(sequences: list[str], path: Path) -> Matrix:
    """JASPAR's sites layout: FASTA records with the site in upper case."""
    sites = [re.sub("[a-z]", "", sequence) for sequence in sequences]
    if len(set(map(len, sites))) != 1 or len(sites[0]) > 64:
        raise CismoError(f"{path} holds sequences, not matrices or aligned sites of one width; give a motif library.")
    return to_matrix(path, path.name.split(".")[0], "", count_letters(np.array([encode(site) for site in sites])))


def write_jaspar(matrices: Sequence[Matrix]) -> str:
    lines = []
    for matrix in matrices:
        lines.append(f">{one_word(matrix.id)}\t{matrix.name}".rstrip())
        lines += [f"{letter}  [{join(row)} ]" for letter, row in zip("ACGT", matrix.counts.T, strict=True)]
    return "\n".join(lines) + "\n"


def write_homer(matrices: Sequence[Matrix]) -> str:
    """HOMER needs a detection threshold: here 70% of the best log-odds score."""
    lines = []
    for matrix in matrices:
        threshold = 0.7 * np.log(4 * matrix.frequencies.max(axis=1)).sum()
        name = f"{matrix.id}/{matrix.name}" if matrix.name else matrix.id
        lines.append(f">{matrix.consensus}\t{one_word(name)}\t{threshold:.6f}")
        lines += ["\t".join(f"{p:.6f}" for p in row) for row in matrix.frequencies]
    return "\n".join(lines) + "\n"
