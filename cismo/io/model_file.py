"""model.json."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec

from cismo.engine.matrix import Matrix
from cismo.engine.modules.model import Group, Model
from cismo.engine.scan.scanner import check_library
from cismo.errors import CismoError
from cismo.io.files import read_text
from cismo.io.motifs.plain import to_matrix
from cismo.io.output import write_json

FORMAT, VERSION = "cismo-model", 3


class Training(msgspec.Struct, frozen=True):
    """The promoters that a model was fitted to."""

    set: list[str]  # genes
    control: list[str]
    sketch: Annotated[str, msgspec.Meta(pattern="^[0-9a-f ]*$")]  # hashes of their DNA, as a name may be reused
    median_length: int  # of all regions of the input, as some sets have longer ones than others
    downstream: int = 0  # how far they ran past their anchors


@dataclass(frozen=True)
class SavedModel:
    """All that `predict` needs."""

    model: Model
    library: list[Matrix]
    threshold: float
    mask: str
    species: list[str]
    core_cutoff: float
    gc: float | None  # of the background, in the affinity model
    mean_conservation: float | None  # what divides the weights of conservation; None without them
    unconserved: float  # the least weight of conservation
    training: Training | None  # format 1 has none
    p_value: float | None  # on unseen promoters; None without validation


class _SavedMatrix(msgspec.Struct):
    id: str
    name: str
    counts: list[list[float]]


class _File(msgspec.Struct):
    groups: tuple[Group, ...]
    library: list[_SavedMatrix]
    threshold: float
    mask: str
    species: list[str]
    core_cutoff: float
    gc: Annotated[float, msgspec.Meta(gt=0, lt=1)] | None = None
    mean_conservation: Annotated[float, msgspec.Meta(gt=0)] | None = None
    unconserved: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.02  # which format 2 implies
    training: Training | None = None
    p_value: float | None = None


def write_model(path: Path, saved: SavedModel, findings: Mapping[str, Any]) -> None:
    library = [_SavedMatrix(matrix.id, matrix.name, matrix.counts.tolist()) for matrix in saved.library]
    content = _File(saved.model.groups, library, **_same_fields(saved))
    head = {"format": FORMAT, "version": VERSION, "matrices": saved.model.matrices, "notation": str(saved.model)}
    write_json(path, {**head, **findings, **msgspec.to_builtins(content)})


def read_model(path: Path) -> SavedModel:
    try:
        content = json.loads(read_text(path))
        if not isinstance(content, dict) or content.get("format") != FORMAT:
            raise CismoError(f"{path} is not a model; give the model.json that `cismo modules` writes.")
        if content.get("version") not in range(1, VERSION + 1):
            raise CismoError(
                f"{path} has model format {content.get('version')} and this cismo reads up to {VERSION}; upgrade cismo."
            )
        file = msgspec.convert(content, _File)
    except (ValueError, msgspec.ValidationError) as error:
        raise CismoError(
            f"{path} is not a whole model ({error}); give the model.json that `cismo modules` writes."
        ) from None
    library = [to_matrix(path, matrix.id, matrix.name, matrix.counts, as_counts=True) for matrix in file.library]
    check_library(library)
    model = Model(file.groups)
    model.check(library)
    if model.is_paper != (file.gc is None):
        raise CismoError(f"{path} needs a `gc` if its modules have a `placement`, and else none; make it again.")
    return SavedModel(model, library, **_same_fields(file))


def _same_fields(source: SavedModel | _File) -> dict[str, Any]:
    """All but the model and its library, which a file holds in another form."""
    return {name: getattr(source, name) for name in _File.__struct_fields__ if name not in ("groups", "library")}
