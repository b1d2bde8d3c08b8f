"""Matrices as plain rows of numbers: every format but MEME's."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from cismo.engine.dna import Array, encode
from cismo.engine.matrix import Matrix, count_letters
from cismo.errors import CismoError

log = logging.getLogger(__name__)
UNKNOWN_SITES = 1000  # stands in where a file gives probabilities alone; large, for readers that round to counts
_NUMBERS = re.compile(r"(?:[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})? )+")
FORMATS = "a JASPAR, MEME, TRANSFAC, HOMER, HOCOMOCO, CIS-BP, UniPROBE or RSAT file"
_LABEL = re.compile(r"([ACGTU])(?![A-Za-z])\s*[:|]?(.*)", re.IGNORECASE)
_CISBP_FIELD = re.compile(r"(TF Name|TF|RBP Name|RBP|Gene|Motif|Family|Species)(?:\t(.*)| +(\S+))?")
_UNIPROBE_NAME = re.compile(r"(?:Gene|Protein):\s*(\S+)")
_SKIPPED = re.compile(r"[#;].*|[-+|]*|P[O0](\s+\d+)+")  # comments, rules and the positions' numbers
_CONSENSUS = re.compile(r"\s[ACGTRYSWKMBDHVN]$", re.IGNORECASE)  # after a position's numbers, as in TRANSFAC
_SUFFIXES = re.compile(r"(\.[A-Za-z]\w*)+$")
_NAMING = ("AC", "ID", "DE", "NA")
_HEADING = re.compile(r"P[O0]\s+[ACGT]\s", re.IGNORECASE)
_NAME = re.compile(rf"({'|'.join(_NAMING)})\s+\S", re.IGNORECASE)
_ROW = re.compile(r"\d+(\s+[-\d.eE+]+){4}(\s+[A-Za-z])?$")


def numbers(words: Sequence[str]) -> list[float] | None:
    return [float(word) for word in words] if _NUMBERS.fullmatch(" ".join(words) + " ") else None


def letter_order(headings: Sequence[str]) -> list[int] | None:
    """The places of A, C, G and T, if the headings are those letters. U stands for T."""
    letters = [heading.upper().replace("U", "T") for heading in headings]
    return [letters.index(letter) for letter in "ACGT"] if sorted(letters) == list("ACGT") else None


def to_matrix(
    path: Path, id: str, name: str, rows: Sequence[Sequence[float]] | Array, n_sites: float = 0, as_counts: bool = False
) -> Matrix:
    if not len(rows) or any(len(row) != 4 for row in rows):
        raise CismoError(f"{path}: matrix {id} needs four numbers at each position, for A, C, G and T.")
    values = np.array(rows, float)
    if (values < 0).any():
        raise CismoError(
            f"{path}: matrix {id} has negative values, so it holds log-odds; give counts or probabilities."
        )
    sums = values.sum(axis=1, keepdims=True)
    if not sums.all():
        raise CismoError(f"{path}: matrix {id} has a position with nothing but zeros; remove that position.")
    if not as_counts and (n_sites or np.abs(sums - 1).max() <= 0.03):
        values = values / sums * (n_sites or UNKNOWN_SITES)
        values = np.where(np.abs(values - values.round()) < 2e-6 * values.sum(axis=1).max(), values.round(), values)
    return Matrix(id, name, values)


def one_word(text: str) -> str:
    return "_".join(text.split())


def join(values: Iterable[float], separator: str = " ") -> str:
    return separator.join(f"{value:6.10g}" for value in values)


@dataclass
class _Numbers:
    header: str = ""
    rows: list[list[float]] = field(default_factory=list)
    letters: str = ""  # the rows' labels
    sites: list[str] = field(default_factory=list)
    order: list[int] | None = None  # the columns of A, C, G and T, if they have headings
    fields: dict[str, str] = field(default_factory=dict)  # CIS-BP's

    @property
    def is_begun(self) -> bool:
        return bool(self.rows or self.sites or self.order)

    @property
    def id_and_name(self) -> tuple[str, str]:
        if self.fields:
            name = self.fields.get("TF Name") or self.fields.get("RBP Name", "")
            return self.fields.get("Motif") or self.fields.get("Gene") or name, name
        if self.is_homer:
            return one_word(self.header.split("\t")[1]), ""
        id, name, *_ = [*self.header.split(None, 1), "", ""]
        return id, name

    @property
    def is_homer(self) -> bool:
        consensus, *rest = self.header.split("\t")
        return len(rest) > 1 and consensus.isalpha() and numbers(rest[1:2]) is not None

    @property
    def is_numbered(self) -> bool:
        """Whether each row is a position's number and four values. Four letters at five positions look alike."""
        if self.letters or {len(row) for row in self.rows} != {5} or self.rows[0][0] not in (0, 1):
            return False
        rows = np.array(self.rows)
        if len(rows) == 4 and (_are_level(rows.sum(axis=0)) or not _are_level(rows[:, 1:].sum(axis=1))):
            return False
        return bool(np.all(np.diff(rows[:, 0]) == 1))

    @property
    def has_letter_rows(self) -> bool | None:
        """Whether rows are letters rather than positions, if the block shows it."""
        if self.letters or self.order or self.is_homer or self.is_numbered:
            return bool(self.letters)
        if len(self.rows) != 4 or any(len(row) != 4 for row in self.rows):
            return len(self.rows) == 4
        by_column, by_row = (_are_level(np.sum(self.rows, axis)) for axis in (0, 1))
        return by_column if by_column != by_row else None


def _are_level(sums: Array) -> bool:
    return bool(np.ptp(sums) <= 0.02 * sums.mean())


def read_plain(lines: list[str], path: Path) -> list[Matrix]:
    """A title above a block of numbers: JASPAR, HOMER, HOCOMOCO, CIS-BP, UniPROBE and RSAT's tab."""
    blocks = _split(lines, path)
    if blocks and all(block.sites and not block.rows for block in blocks):
        return [_from_sites([site for block in blocks for site in block.sites], path)]
    if empty := [block for block in blocks if block.order and not block.rows]:  # CIS-BP may not pass on TRANSFAC's
        log.warning("%s: %d matrices have no rows and are left out.", path, len(empty))
        blocks = [block for block in blocks if block.rows or not block.order]
    # UniPROBE may give one motif as energies and enrichment scores too.
    probabilities = [replace(block, header="") for block in blocks if block.header == "Probability matrix"]
    blocks = probabilities or blocks
    layouts = {block.has_letter_rows for block in blocks} - {None}
    matrices = []
    for number, block in enumerate(blocks, 1):
        id, name = block.id_and_name
        id = id or (_file_id(path) if len(blocks) == 1 else f"matrix_{number}")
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
        elif block.order or block.is_numbered:
            if any(len(row) != len(block.rows[0]) or len(row) not in (4, 5) for row in block.rows):
                raise CismoError(f"{path}: matrix {id} needs four numbers at each position, for A, C, G and T.")
            rows = np.array(rows)[:, -4:][:, block.order or slice(4)]  # without the positions' numbers
        matrices.append(to_matrix(path, id, name, rows))
    return matrices


def _split(lines: list[str], path: Path) -> list[_Numbers]:
    blocks = [_Numbers()]
    kept = [(number, line) for number, line in enumerate(lines, 1) if not _SKIPPED.fullmatch(line)]
    for index, (number, line) in enumerate(kept):
        block, label, words = blocks[-1], _LABEL.fullmatch(line), line.split()
        if line.startswith(">") or line == "//":
            blocks.append(_Numbers(line[1:].strip() if line != "//" else ""))
        elif row := _row(label[2] if label else line):
            if label and len(block.letters) == 4 and not block.header:
                blocks.append(block := _Numbers())
            block.rows.append(row)
            block.letters += label[1].upper().replace("U", "T") if label else ""
        elif len(words) <= 5 and (order := letter_order(words[-4:])):
            if block.is_begun:
                blocks.append(block := _Numbers())
            block.order = order
        elif entry := _CISBP_FIELD.fullmatch(line):
            if block.is_begun:
                blocks.append(block := _Numbers())
            block.fields[entry[1]] = (entry[2] or entry[3] or "").strip()
        elif re.fullmatch(r"[ACGTNacgtn]+", line):
            block.sites.append(line)
        elif number == 1 and len(words) == 1 and line[0].isalnum():
            block.header = line  # older HOCOMOCO files have no '>'
        elif len(block.letters) in (0, 4) and _is_title(kept[index + 1 : index + 4]):
            if block.is_begun:
                blocks.append(block := _Numbers())
            if named := _UNIPROBE_NAME.match(line):
                block.header = named[1]
            elif not block.header or line == "Probability matrix":
                block.header = line
        else:
            raise CismoError(f"{path}, line {number}: {line[:40]!r} is no row of a matrix; give {FORMATS}.")
    return [block for number, block in enumerate(blocks) if block.is_begun or (number and block.header)]


def _row(text: str) -> list[float] | None:
    return numbers(_CONSENSUS.sub("", text).replace("[", " ").replace("]", " ").split())


def _is_title(following: list[tuple[int, str]]) -> bool:
    """Free text is a title only above rows that begin with their letters. Elsewhere it may be a damaged row."""
    for _, line in following:
        label = _LABEL.fullmatch(line)
        if _row(label[2] if label else line):
            return bool(label)
    return False


def _file_id(path: Path) -> str:
    """M00001_2.00 for M00001_2.00.txt.gz."""
    return _SUFFIXES.sub("", path.name) or path.name


def _from_sites(sequences: list[str], path: Path) -> Matrix:
    """JASPAR's sites layout: FASTA records with the site in upper case."""
    sites = [re.sub("[a-z]", "", sequence) for sequence in sequences]
    if len(set(map(len, sites))) != 1 or len(sites[0]) > 64:
        raise CismoError(f"{path} holds sequences, not matrices or aligned sites of one width; give a motif library.")
    return to_matrix(path, _file_id(path), "", count_letters(np.array([encode(site) for site in sites])))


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


@dataclass
class _TransfacRecord:
    labels: dict[str, str] = field(default_factory=dict)
    order: list[int] = field(default_factory=lambda: [0, 1, 2, 3])  # the columns of A, C, G and T
    rows: list[list[float]] = field(default_factory=list)


def is_transfac(lines: list[str]) -> bool:
    return any(map(_HEADING.match, lines)) or (any(map(_NAME.match, lines)) and any(map(_ROW.match, lines)))


def read_transfac(lines: list[str], path: Path) -> list[Matrix]:
    """Also as STAMP, RSAT and mCross vary its records."""
    matrices: list[Matrix] = []
    for record in _records(lines, path):
        labels = record.labels
        id = labels.get("AC") or labels.get("ID") or labels.get("DE") or labels.get("NA")
        id = id or f"matrix_{len(matrices) + 1}"
        name = labels.get("ID", id) if "AC" in labels else labels.get("NA", "")
        rows = [[row[column] for column in record.order] if len(row) == 4 else row for row in record.rows]
        matrices.append(to_matrix(path, id, "" if name == id else name, rows))
    return matrices


def _records(lines: list[str], path: Path) -> Iterator[_TransfacRecord]:
    """A record ends at // or, where that is left out, as the next matrix begins."""
    current, following = _TransfacRecord(), None  # `following` gathers the names that come after the current matrix
    section = ""
    for first, *words in map(str.split, filter(None, [*lines, "//"])):
        key, is_row = first.upper(), first.isdigit()
        if is_row and section not in ("P0", *_NAMING) and len(words) < 4:
            continue  # numbered rows of another kind, such as mCross's cross-links
        if current.rows and (key in ("P0", "PO") or (is_row and following)):
            yield current
            current, following = following or _TransfacRecord(), None
        if is_row:
            current.rows.append(numbers(words[:4]) or [])
            section = "P0"
        elif key == "//":
            if current.rows:
                current.labels = (following.labels if following else {}) | current.labels
                yield current
            current, following, section = _TransfacRecord(), None, ""
        elif key in ("P0", "PO"):
            if (order := letter_order(words[:4])) is None:
                raise CismoError(f"{path}: each {key} line must list A, C, G and T.")
            current.order, section = order, "P0"
        else:
            section = key
            if key in _NAMING and words:
                following = (following or _TransfacRecord()) if current.rows else None
                (following or current).labels.setdefault(key, words[0])


def write_transfac(matrices: Sequence[Matrix]) -> str:
    lines = []
    for matrix in matrices:
        lines += [f"AC  {one_word(matrix.id)}", "XX", f"ID  {one_word(matrix.name or matrix.id)}", "XX"]
        lines.append("P0       A      C      G      T")
        lines += [f"{place:02}  {join(row)}" for place, row in enumerate(matrix.counts, 1)]
        lines += ["XX", "//"]
    return "\n".join(lines) + "\n"
