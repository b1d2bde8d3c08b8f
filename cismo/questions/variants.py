"""Opening the model, the matrices and the variants that `variants` is given."""

from cismo.io.genome.features import Chromosomes
from cismo.io.motifs import distinct
from cismo.io.promoters import Promoters
from cismo.methods.job import Job
from cismo.methods.variants.rows import Scoring
from cismo.methods.variants.survey import Survey, survey
from cismo.options.analyses import BY_ORGANISM
from cismo.options.declare import no_effect
from cismo.options.variants import LIBRARY_SITE_P, MODEL_SITE_P, VariantsOptions
from cismo.questions.genes import table_of
from cismo.questions.inputs import open_library
from cismo.questions.models import matched_to, open_model


def survey_variants(job: Job, options: VariantsOptions, promoters: Promoters) -> Survey:
    variants, saved = table_of(job, options.vcf), None
    assert variants is not None  # the options were checked
    if options.model is not None:
        saved = open_model(job, options.model)
        saved, source, mask = matched_to(saved, promoters.source, options.mask, bool(options.species))
        promoters = Promoters(source, promoters.rows, mask)
    elif options.mask is not None:  # a config may give the model only now
        raise no_effect("mask", "without --model; sites are sought in repeats too, and marked as in_repeat")
    if saved is not None and options.library == BY_ORGANISM:
        matrices, usual_p = distinct(saved.matrices), MODEL_SITE_P
    else:
        matrices, usual_p = open_library(job, options.library), LIBRARY_SITE_P
    scoring = Scoring(matrices, options.site_p or usual_p, options.min_change, saved, bool(promoters.source.species))
    chromosomes = Chromosomes.read(job.read(options.chrom_aliases)) if options.chrom_aliases else Chromosomes()
    return survey(job, promoters, chromosomes, variants, scoring)
