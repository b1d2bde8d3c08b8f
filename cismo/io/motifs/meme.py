"""MEME's minimal format, and the text that MEME and STREME write.

cismo adds comment lines that say where it found its motifs. Other tools skip them.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

import msgspec
import numpy as np

from cismo.engine.matrix import Matrix
from cismo.engine.provenance import HASH_BITS, Discovery, Origin, SearchOptions
from cismo.errors import CismoError
from cismo.io.motifs.plain import numbers, one_word, to_matrix

RECORD, SKETCH = "# cismo-found ", "# cismo-dna "
HASHES_PER_LINE = 20
_EXPLANATION = "# The lines below let cismo recognise the DNA in which it found these motifs. Keep them."
_OUR_ID = re.compile(r"m(\d+)_[ACGTMRWSYKN]{4,}\b")


def read(lines: list[str], path: Path) -> list[Matrix]:
    lines = [line for line in lines if line]
    matrices, names, n_motifs = [], None, 0
    found_in: dict[str, Origin] = {}
    for number, line in enumerate(lines):
        words = line.split()
        if line.startswith(RECORD):
            found_in |= read_origins(lines, number, path)
        elif words[0] == "MOTIF" and len(words) > 1:
            names = words[1], "".join(word for word in words[2:3] if not word.startswith("width"))
            n_motifs += 1
        elif line.startswith("letter-probability") and names:
            stated = {key: numbers([value]) or [0] for key, value in re.findall(r"(\w+)\s*=\s*(\S+)", line)}
            after = (numbers(lines[below].split()) for below in range(number + 1, len(lines)))
            rows = [row for row in takewhile(bool, after) if row]
            if "w" in stated and len(rows) != stated["w"][0]:
                raise CismoError(
                    f"{path}: matrix {names[0]} has {len(rows)} rows, not the {stated['w'][0]:g} it states."
                )
            matrix = to_matrix(path, *names, rows, max(stated.get("nsites", [0])[0], 0))
            matrices.append(replace(matrix, origin=found_in.pop(matrix.id, None)))
            names = None
    if n_motifs > len(matrices):
        raise CismoError(f"{path}: a MOTIF has no letter-probability matrix; log-odds alone are not enough.")
    return matrices


def write(matrices: Sequence[Matrix], background: Sequence[float] | None = None) -> str:
    frequencies = [0.25] * 4 if background is None else background
    lines = ["MEME version 4", "", "ALPHABET= ACGT", "", "strands: + -", "", "Background letter frequencies"]
    lines.append(" ".join(f"{letter} {frequency:.4f}" for letter, frequency in zip("ACGT", frequencies, strict=True)))
    lines += write_origins(matrices)
    for matrix in matrices:
        p_value = matrix.origin.p_value if matrix.origin and not math.isnan(matrix.origin.p_value) else 0
        size = f"w= {matrix.width} nsites= {max(1, round(matrix.n_sites))}"
        lines += ["", f"MOTIF {one_word(matrix.id)} {one_word(matrix.name)}".rstrip()]
        lines.append(f"letter-probability matrix: alength= 4 {size} E= {p_value:.3g}")
        lines += [" " + "  ".join(f"{p:.6f}" for p in row) for row in matrix.frequencies]
    return "\n".join(lines) + "\n"


class _OriginRecord(msgspec.Struct):
    input: str
    regions: int
    hashes: int
    options: SearchOptions
    p_values: dict[str, float | None]  # by motif


def write_origins(matrices: Sequence[Matrix]) -> list[str]:
    p_values: dict[Discovery, dict[str, float | None]] = {}
    for matrix in matrices:
        if matrix.origin and matrix.origin.discovery:
            p_values.setdefault(matrix.origin.discovery, {})[one_word(matrix.id)] = float(matrix.origin.p_value)
    lines = ["", _EXPLANATION] if p_values else []
    for discovery, own in p_values.items():
        record = _OriginRecord(discovery.input, discovery.n_regions, len(discovery.sketch), discovery.options, own)
        lines.append(RECORD + msgspec.json.encode(record).decode())
        hashes = [f"{value:0{HASH_BITS // 4}x}" for value in discovery.sketch.tolist()]
        lines += [SKETCH + " ".join(hashes[at : at + HASHES_PER_LINE]) for at in range(0, len(hashes), HASHES_PER_LINE)]
    return lines


def read_origins(lines: Sequence[str], first: int, path: Path) -> dict[str, Origin]:
    """The origins, by motif, in the record that begins at line `first`."""
    try:
        record = msgspec.json.decode(lines[first].removeprefix(RECORD), type=_OriginRecord)
        below = takewhile(lambda line: line.startswith(SKETCH), lines[first + 1 :])
        sketch = np.array([int(word, 16) for line in below for word in line.removeprefix(SKETCH).split()], np.int64)
        if len(sketch) != record.hashes:
            raise ValueError(f"{len(sketch)} of its {record.hashes} hashes are left")
    except (ValueError, OverflowError, msgspec.DecodeError) as error:
        raise CismoError(
            f"{path}: the note of where its motifs were found is damaged ({error}); "
            "use the file as `cismo motifs` wrote it."
        ) from None
    discovery = Discovery(record.input, record.regions, record.options, sketch)
    return {
        id: Origin(discovery, int(ours[1]) if (ours := _OUR_ID.match(id)) else 1, math.nan if p is None else p)
        for id, p in record.p_values.items()
    }


def mark_if_ours(matrix: Matrix) -> Matrix:
    """A motif that is named as `motifs` names them, but has lost its record, may come from any genes."""
    if matrix.origin is None and (ours := _OUR_ID.match(matrix.id)):
        return replace(matrix, origin=Origin(None, int(ours[1]), math.nan))
    return matrix
