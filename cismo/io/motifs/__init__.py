"""Motif libraries: files in any usual format, recognised by content, and the bundled JASPAR."""

import logging
import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from cismo.engine.compare import with_families
from cismo.engine.matrix import Matrix
from cismo.errors import CismoError
from cismo.io.files import PathLike, read_text
from cismo.io.motifs import meme, plain
from cismo.io.resident import resident

log = logging.getLogger(__name__)
DATA = Path(__file__).parents[2] / "data"
GROUPS = ("vertebrates", "plants", "insects", "fungi", "nematodes", "urochordates", "diatoms")
WRITERS: dict[str, Callable[[Sequence[Matrix]], str]] = {
    "meme": meme.write,
    "jaspar": plain.write_jaspar,
    "transfac": plain.write_transfac,
    "homer": plain.write_homer,
}
# Files that lie beside motif files, and layouts that are not read, by how they begin.
_REFUSED = {
    r"TF_ID\t": ("CIS-BP's table of factors", "give its PWM.txt, or files of its pwms folder"),
    r"Motif Name\tConsensus": ("HOMER's table of results", "give its .motif or .motifs files"),
    r"motif_id\t|Query_ID\t|(?i:rank\t(db|motif_db)\t)": ("a MEME Suite table", "give the motif file that it used"),
    r"8-mer\t": ("UniPROBE's scores of words", "give its .pwm file"),
    r'(.*\n)?[^>#;\s,]*(,[^,\s]+){3,}\n|"[^"\n]*"[ \t]+"': (
        "a table with commas or quotes",
        "save it with tabs and without quotes",
    ),
    r">.*(\n[ACGTRYSWKMBDHVN]( [\d.]+){4})*\n[RYSWKMBDHVN] \d": (
        "ENCODE's motifs.txt",
        "remove the letter that begins each row",
    ),
    r'[\[\s]*\{\s*"': ("JSON", "download or export the matrices in JASPAR or MEME format"),
    r"(\S+[ \t]+)?[ACGT]*[RYSWKMBDHV][ACGTRYSWKMBDHVN]{3,}(\n(\S+[ \t]+)?[ACGTRYSWKMBDHVN]{4,})*\Z": (
        "consensus words, not matrices",
        "convert them with the MEME Suite's iupac2meme",
    ),
}


class EmptySearchError(CismoError):
    """A MEME file that has its whole header and no motifs."""


class LibraryName(NamedTuple):
    """As in `jaspar:vertebrates:SOX2,POU5F1` or `mine.meme:SOX2`."""

    files: list[Path]
    picked: list[str]  # names or ids of matrices; none stands for all

    @classmethod
    def parse(cls, library: PathLike) -> Self:
        first, *rest = str(library).split(":")
        exists = os.path.exists  # unlike Path's, it takes a list of factors that is too long for a file's name
        if exists(library) or first.lower() != "jaspar":
            pieces = [first, *rest]
            n_pieces = next((n for n in range(len(pieces), 0, -1) if exists(":".join(pieces[:n]))), len(pieces))
            files, rest = [Path(":".join(pieces[:n_pieces]))], pieces[n_pieces:]
        else:
            group = rest.pop(0).lower() if rest and rest[0].lower() in (*GROUPS, "auto") else ""
            groups = [group] if group in GROUPS else GROUPS  # auto may come to mean any
            files = [DATA / f"jaspar-{group}.txt.xz" for group in groups]
        return cls(files, [name.strip() for name in ":".join(rest).split(",") if name.strip()])

    def pick(self, matrices: list[Matrix]) -> list[Matrix]:
        """A name in any case, or an id with or without its version."""
        chosen = []
        for name in self.picked:
            own = [m for m in matrices if name.casefold() in map(str.casefold, (m.name, m.id, m.id.rpartition(".")[0]))]
            if not own:
                names = {matrix.name.upper(): matrix.name for matrix in matrices}
                hint = "".join(f" Did you mean {names[close]}?" for close in get_close_matches(name.upper(), names, 1))
                if self.files[0].parent == DATA:
                    hint += (
                        f" The bundled groups are {', '.join(GROUPS)}, as in jaspar:fungi or jaspar:fungi:CBF1,PHO4."
                    )
                raise CismoError(f"The library has no matrix or group called {name}.{hint}")
            chosen += own
        return chosen or matrices


def library_files(library: PathLike) -> list[Path]:
    return LibraryName.parse(library).files


def distinct(found: Sequence[Matrix]) -> list[Matrix]:
    """Of matrices that share an id, copies count once and the rest become ID#2, ID#3. Each has its family."""
    matrices: dict[str, Matrix] = {}
    seen = Counter[str]()
    for matrix in found:
        earlier = matrices.get(matrix.id)
        if earlier is not None and np.array_equal(earlier.counts, matrix.counts):
            continue
        name = matrix.id
        while name in matrices:
            seen[matrix.id] += 1
            name = f"{matrix.id}#{seen[matrix.id] + 1}"
        matrices[name] = matrix if name == matrix.id else replace(matrix, id=name)
    if seen:
        log.warning("%d matrices repeat another's id and are kept as ID#2 and so on.", seen.total())
    library = tuple(matrices.values())
    if all(matrix.family for matrix in library):
        return list(library)
    return list(resident.relatives.get(library, partial(with_families, library)))


def read_written(path: Path) -> list[Matrix]:
    """A MEME file of cismo's own, which may hold no matrices."""
    return meme.read([line.strip() for line in path.read_text(encoding="utf-8").splitlines()], path)


def read_matrices(path: Path) -> list[Matrix]:
    lines = [line.strip() for line in read_text(path).splitlines()]
    for start, (kind, fix) in _REFUSED.items():
        if re.match(start, "\n".join(lines[:5]).strip()):
            raise CismoError(f"{path} looks like {kind}; {fix}.")
    if any(line.startswith(("MEME version", "letter-probability matrix")) for line in lines):
        matrices = meme.read(lines, path)
        if not matrices and any(line.startswith("Background letter") for line in lines):
            raise EmptySearchError(f"{path} holds no matrices; the search that wrote it seems to have found none.")
    elif plain.is_transfac(lines):
        matrices = plain.read_transfac(lines, path)
    else:
        matrices = plain.read_plain(lines, path)
    if not matrices:
        raise CismoError(f"{path} holds no matrices; give {plain.FORMATS}.")
    return [_mark_if_jaspars(meme.mark_if_ours(matrix)) for matrix in matrices]


def _mark_if_jaspars(matrix: Matrix) -> Matrix:
    """JASPAR's matrices have their bundled families in whatever file, release or selection they come."""
    family = _bundled_families().get((matrix.id.partition(".")[0], matrix.name.upper()))
    return replace(matrix, family=family) if family else matrix


class Bundled(NamedTuple):
    id: str
    name: str
    group: str
    family: str
    jaspar_class: str
    jaspar_family: str


@cache
def bundled_matrices() -> list[Bundled]:
    return [Bundled(*line.split("\t")) for line in read_text(DATA / "jaspar-families.tsv.xz").splitlines()[1:]]


@cache
def _bundled_families() -> dict[tuple[str, str], str]:
    return {(row.id.partition(".")[0], row.name.upper()): row.family for row in bundled_matrices()}
