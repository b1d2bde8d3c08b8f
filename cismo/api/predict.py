"""`predict`: every promoter's score under a saved model."""

import logging
from dataclasses import replace
from pathlib import Path

from cismo.api.genes import find_genes
from cismo.api.inputs import open_source
from cismo.api.public import public
from cismo.api.results import Prediction
from cismo.engine.masking import Mask
from cismo.io.model_file import SavedModel, read_model
from cismo.io.promoters import Promoters
from cismo.methods.job import Job, start
from cismo.methods.modules.targets import rank_targets
from cismo.options.declare import no_effect
from cismo.options.kinds import FittedModel, PathLike
from cismo.options.modules import PredictOptions

log = logging.getLogger(__name__)


@public(PredictOptions)
def predict(options: PredictOptions) -> Prediction:
    """Rank promoters under a model of `modules`, with a q-value and the sites behind each score.

    Examples
    --------
    >>> data = cismo.simulate("sim", kind="singles", regions=200, length=300)
    >>> promoters, genes = data / "promoters.fa", (data / "genes.txt").read_text().split()
    >>> model = cismo.modules(promoters, genes, library=data / "library.jaspar", restarts=1, generations=10, folds=0)
    >>> cismo.predict(promoters, model).scores["gene"][0] in genes
    True
    """
    with start(options) as job:
        saved = _saved_model(job, options.model)
        species = options.species or (saved.species if options.mask is None and not saved.mean_conservation else ())
        source = open_source(job, options.input, options.names, species, options.downstream)
        if saved.mean_conservation and not set(saved.species) <= set(source.species):
            log.warning(
                "The model weighs sites by their conservation in %s, which this input lacks; all count alike here, so "
                "go by the q-values and not by the model's threshold.",
                ", ".join(saved.species),
            )
            saved = replace(saved, mean_conservation=None)
        elif saved.mean_conservation and options.mask is None:
            source = source.with_species(saved.species)
        mask = Mask.parse(options.mask or saved.mask, len(source.species))
        if options.species and not mask.votes:
            raise no_effect("species", f"with the mask {mask}, which counts no species")
        promoters = Promoters(source, find_genes(job, source, options.genes).rows, mask)
        targets = rank_targets(job.runner, saved, promoters, options)
        return Prediction.of(targets, job.record(options, species=source.species, **targets.facts))


def _saved_model(job: Job, model: PathLike | FittedModel) -> SavedModel:
    if not isinstance(model, str | Path):
        return model.saved
    return read_model(job.read(Path(model) / "model.json" if Path(model).is_dir() else model))
