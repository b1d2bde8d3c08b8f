"""model.json."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec
import numpy as np

from cismo.engine.matrix import Matrix
from cismo.engine.modules.curve import Curve
from cismo.engine.modules.fitted.model import FittedModel, FittedTerm
from cismo.engine.modules.fitted.network import Frame, Networks, Weights
from cismo.engine.modules.model import Anchor, Group, Model, Origin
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
    heldout_r: float | None = None
    curve: Curve | None = None  # for a default model of values
    fitted: FittedModel | None = None  # if `model` has grown; it then scores in its place

    @property
    def anchors(self) -> set[Anchor]:
        return {self.fitted.anchor} if self.fitted else self.model.anchors

    @property
    def matrices(self) -> list[Matrix]:
        """Those whose sites are listed."""
        return [own for term in self.fitted.major_terms for own in term.matrices] if self.fitted else self.library


class _SavedMatrix(msgspec.Struct, omit_defaults=True):
    id: str
    name: str
    counts: list[list[float]]
    family: str = ""

    @classmethod
    def of(cls, matrix: Matrix) -> Self:
        return cls(matrix.id, matrix.name, matrix.counts.tolist(), matrix.family)

    def read(self, path: Path) -> Matrix:
        return replace(to_matrix(path, self.id, self.name, self.counts, as_counts=True), family=self.family)


class _SavedTerm(msgspec.Struct):
    matrices: list[_SavedMatrix]
    origins: list[_SavedMatrix | None]
    network: int
    place: int
    direction: int
    loss: float
    recurrence: float
    profile: list[list[float]]


class _SavedArray(msgspec.Struct):
    """On one line, as a model has tens of thousands of numbers."""

    shape: list[int]
    numbers: str


class _SavedFit(msgspec.Struct):
    anchor: Origin
    terms: list[_SavedTerm]
    networks: dict[str, _SavedArray]

    @classmethod
    def of(cls, fitted: FittedModel) -> Self:
        terms = []
        for term in fitted.terms:
            matrices, origins = (
                [own and _SavedMatrix.of(own) for own in part] for part in (term.matrices, term.origins)
            )
            lists: dict[str, Any] = {"matrices": matrices, "origins": origins, "profile": term.profile.tolist()}
            terms.append(_SavedTerm(**vars(term) | lists))
        arrays = fitted.networks.weights._asdict() | fitted.networks.frame._asdict()
        networks = {
            name: _SavedArray(list(own.shape), " ".join(map(str, own.ravel().tolist()))) for name, own in arrays.items()
        }
        return cls(fitted.anchor, terms, networks)

    def read(self, path: Path) -> FittedModel:
        def array(name: str) -> Any:
            own = self.networks.get(name, _SavedArray([0], ""))
            return np.array(own.numbers.split(), np.int64 if name in Frame._fields[:3] else float).reshape(own.shape)

        terms = []
        for term in self.terms:
            matrices, origins = (
                tuple(own and own.read(path) for own in part) for part in (term.matrices, term.origins)
            )
            arrays: dict[str, Any] = {"matrices": matrices, "origins": origins, "profile": np.array(term.profile)}
            terms.append(FittedTerm(**msgspec.structs.asdict(term) | arrays))
        networks = Networks(Weights(*map(array, Weights._fields)), Frame(*map(array, Frame._fields)))
        if not (fitted := FittedModel(networks, self.anchor, tuple(terms))).is_whole:
            raise ValueError("the parts of `fitted` do not fit together")
        return fitted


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
    heldout_r: float | None = None
    curve: Curve | None = None
    fitted: _SavedFit | None = None


def write_model(path: Path, saved: SavedModel, findings: Mapping[str, Any]) -> None:
    library, fitted = list(map(_SavedMatrix.of, saved.library)), _SavedFit.of(saved.fitted) if saved.fitted else None
    content = _File(saved.model.groups, library, fitted=fitted, **_same_fields(saved))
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
        fitted = file.fitted.read(path) if file.fitted else None
        if file.curve and not file.curve.is_whole:
            raise ValueError("the parts of `curve` do not fit together")
    except (ValueError, OverflowError, msgspec.ValidationError) as error:
        raise CismoError(
            f"{path} is not a whole model ({error}); give the model.json that `cismo modules` writes."
        ) from None
    library = [matrix.read(path) for matrix in file.library]
    check_library(library)
    model = Model(file.groups)
    model.check(library)
    if model.is_paper != (file.gc is None):
        raise CismoError(f"{path} needs a `gc` if its modules have a `placement`, and else none; make it again.")
    return SavedModel(model, library, fitted=fitted, **_same_fields(file))


def _same_fields(source: SavedModel | _File) -> dict[str, Any]:
    """All but those that a file holds in another form."""
    return {
        name: getattr(source, name) for name in _File.__struct_fields__ if name not in ("groups", "library", "fitted")
    }
