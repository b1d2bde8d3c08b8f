"""`load_result` and `evaluate`, which read what an analysis has saved."""

from dataclasses import replace
from pathlib import Path

from cismo.api.public import public
from cismo.engine.masking import Mask, paper_masks
from cismo.errors import CismoError
from cismo.io.tsv import columns_of
from cismo.methods.evaluate import NamedSite, accuracy_rows, mask_rows, place_sites, read_sites
from cismo.methods.job import start
from cismo.options.tools import EvaluateOptions, LoadResultOptions
from cismo.questions.genes import find_genes
from cismo.questions.inputs import open_source
from cismo.results.base import Result
from cismo.results.saved import load
from cismo.results.sites import Evaluation


@public(LoadResultOptions)
def load_result(options: LoadResultOptions) -> Result:
    """Load the result that a command or `save` wrote. The store is not needed.

    Numbers have the precision of the files. A report that is written again has no shading for conservation.

    Examples
    --------
    >>> data = cismo.simulate("sim", kind="singles", regions=100, length=300)
    >>> sites = cismo.scan(data / "promoters.fa", library=data / "library.jaspar", cutoff=0.95)
    >>> folder = sites.save("sites")
    >>> len(cismo.load_result(folder).sites) == len(sites.sites)
    True
    """
    return load(Path(options.folder))


@public(EvaluateOptions)
def evaluate(options: EvaluateOptions) -> Evaluation:
    """Score predicted sites against known ones, and show which of them the masks of a store keep.

    Examples
    --------
    >>> data = cismo.simulate("sim", kind="singles", regions=100, length=300)
    >>> cismo.evaluate(data / "truth.tsv", data / "truth.tsv").accuracy["Sn"].tolist()
    [1.0, 1.0, 1.0, 1.0, 1.0]
    """
    with start(options) as job:
        known = read_sites(job.read(options.known))
        if not known:
            raise CismoError(f"{options.known} lists no sites.")
        accuracy, masks, source = [], [], None
        if options.store is not None:
            source = open_source(job, options.store, options.names, options.species)
            known = place_sites(known, source, options.known)
            chosen = [Mask.parse(mask, len(source.species)) for mask in options.masks]
            rows = None if options.genes is None else find_genes(job, source, options.genes).rows
            masks = mask_rows(source, rows, known, chosen or paper_masks(len(source.species)))
        for path in map(Path, options.predicted):
            predicted = read_sites(job.read(path / "sites.tsv" if path.is_dir() else path))
            if source is not None:
                predicted = place_sites(predicted, source, path)
            known = _named_as(predicted, known)
            if source is None and predicted and {s.region for s in predicted}.isdisjoint(s.region for s in known):
                raise CismoError(
                    f"No region of {path} ({predicted[0].region}, ...) is in {options.known} ({known[0].region}, ...); "
                    "if they use different kinds of name, add --store to link them."
                )
            accuracy += accuracy_rows(str(path), known, predicted)
        tables = {name: columns_of(own, own[0]) for name, own in (("accuracy", accuracy), ("masks", masks)) if own}
        return Evaluation(tables, job.record(options))


def _named_as(predicted: list[NamedSite], known: list[NamedSite]) -> list[NamedSite]:
    """Known sites may name a gene where the predictions name its region."""
    regions = {site.gene: site.region for site in predicted} | {site.region: site.region for site in predicted}
    return [replace(site, region=regions.get(site.region, site.region)) for site in known]
