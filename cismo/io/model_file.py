"""model.json."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from cismo.engine.matrix import Matrix
from cismo.engine.modules.model import Group, Model
from cismo.engine.scan.scanner import check_library
from cismo.errors import CismoError
from cismo.io.files import read_text
from cismo.io.motifs.numbers import to_matrix
from cismo.io.output import write_json

FORMAT, VERSION = "cismo-model", 1


@dataclass(frozen=True)
class SavedModel:
    """All that `predict` needs."""

    model: Model
    library: list[Matrix]
    threshold: float
    mask: str
    species: list[str]
    core_cutoff: float


class _Matrix(msgspec.Struct):
    id: str
    name: str
    counts: list[list[float]]


class _File(msgspec.Struct):
    groups: tuple[Group, ...]
    library: list[_Matrix]
    threshold: float
    mask: str
    species: list[str]
    core_cutoff: float


def write_model(path: Path, saved: SavedModel, findings: Mapping[str, Any]) -> None:
    library = [_Matrix(matrix.id, matrix.name, matrix.counts.tolist()) for matrix in saved.library]
    content = _File(saved.model.groups, library, saved.threshold, saved.mask, saved.species, saved.core_cutoff)
    head = {"format": FORMAT, "version": VERSION, "matrices": saved.model.matrices, "notation": str(saved.model)}
    write_json(path, {**head, **findings, **msgspec.to_builtins(content)})


def read_model(path: Path) -> SavedModel:
    try:
        content = json.loads(read_text(path))
        if not isinstance(content, dict) or content.get("format") != FORMAT:
            raise CismoError(f"{path} is not a model; give the model.json that `cismo modules` writes.")
        if content.get("version") != VERSION:
            raise CismoError(
                f"{path} has model format {content.get('version')} and this cismo reads {VERSION}; upgrade cismo."
            )
        file = msgspec.convert(content, _File)
    except (ValueError, msgspec.ValidationError) as error:
        raise CismoError(
            f"{path} is not a whole model ({error}); give the model.json that `cismo modules` writes."
        ) from None
    library = [to_matrix(path, matrix.id, matrix.name, matrix.counts, as_counts=True) for matrix in file.library]
    check_library(library)
    return SavedModel(Model(file.groups), library, file.threshold, file.mask, file.species, file.core_cutoff)
