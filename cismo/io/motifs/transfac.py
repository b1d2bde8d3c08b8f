"""TRANSFAC's matrix records."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from cismo.engine.matrix import Matrix
from cismo.errors import CismoError
from cismo.io.motifs.numbers import join, numbers, one_word, to_matrix


def read(lines: list[str], path: Path) -> list[Matrix]:
    matrices: list[Matrix] = []
    for _, record in groupby(filter(None, lines), lambda line: line == "//"):
        labels: dict[str, str] = {}
        rows: list[list[float]] = []
        order = [0, 1, 2, 3]
        for key, *words in map(str.split, record):
            if key in ("P0", "PO"):
                if sorted(words[:4]) != list("ACGT") or rows:
                    raise CismoError(f"{path}: each {key} line must list A, C, G and T, and each record end with //.")
                order = [words.index(letter) for letter in "ACGT"]
            elif key.isdigit():
                row = numbers(words[:4]) or []
                rows.append([row[column] for column in order] if len(row) == 4 else row)
            elif words:
                labels.setdefault(key, words[0])
        if rows:
            id = labels.get("AC") or labels.get("ID") or labels.get("DE") or f"matrix_{len(matrices) + 1}"
            name = labels.get("ID", id) if "AC" in labels else labels.get("NA", "")
            matrices.append(to_matrix(path, id, "" if name == id else name, rows))
    return matrices


def write(matrices: Sequence[Matrix]) -> str:
    lines = []
    for matrix in matrices:
        lines += [f"AC  {one_word(matrix.id)}", "XX", f"ID  {one_word(matrix.name or matrix.id)}", "XX"]
        lines.append("P0       A      C      G      T")
        lines += [f"{place:02}  {join(row)}" for place, row in enumerate(matrix.counts, 1)]
        lines += ["XX", "//"]
    return "\n".join(lines) + "\n"
