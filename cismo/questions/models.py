"""Opening a saved model, and reading an input as that model read its own."""

import logging
from dataclasses import replace
from pathlib import Path

from cismo.engine.masking import Mask
from cismo.io.model_file import SavedModel, read_model
from cismo.io.source import Source
from cismo.methods.job import Job
from cismo.options.declare import no_effect
from cismo.options.kinds import FittedModel, PathLike

log = logging.getLogger(__name__)


def open_model(job: Job, model: PathLike | FittedModel) -> SavedModel:
    if not isinstance(model, str | Path):
        return model.saved
    return read_model(job.read(Path(model) / "model.json" if Path(model).is_dir() else model))


def matched_to(
    saved: SavedModel, source: Source, given_mask: str | None, has_chosen_species: bool
) -> tuple[SavedModel, Source, Mask]:
    """The model's species and mask, unless the user chose others. The model does without what the input lacks."""
    if saved.mean_conservation and not set(saved.species) <= set(source.species):
        log.warning(
            "The model weighs sites by their conservation in %s, which this input lacks; all count alike here, so "
            "the model's threshold does not hold.",
            ", ".join(saved.species),
        )
        saved = replace(saved, mean_conservation=None)
    elif saved.species and given_mask is None and (saved.mean_conservation or not has_chosen_species):
        source = source.with_species(saved.species)
    mask = Mask.parse(given_mask or saved.mask, len(source.species))
    if has_chosen_species and not mask.votes:
        raise no_effect("species", f"with the mask {mask}, which counts no species")
    return saved, source, mask
