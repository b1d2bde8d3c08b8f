"""`simulate`, `convert` and `evaluate`: trying and checking the methods."""

from dataclasses import replace
from pathlib import Path

from cismo.api.public import public
from cismo.engine.masking import Mask, paper_masks
from cismo.errors import CismoError
from cismo.io.cache import with_room
from cismo.io.motifs import WRITERS
from cismo.io.output import staged_file, staged_folder
from cismo.io.tsv import columns_of
from cismo.methods.evaluate import NamedSite, accuracy_rows, mask_rows, place_sites, read_sites
from cismo.methods.job import start
from cismo.methods.simulate import simulated_files, write_simulation
from cismo.options.tools import ConvertOptions, EvaluateOptions, SimulateOptions
from cismo.questions.genes import find_genes
from cismo.questions.inputs import open_library, open_source
from cismo.results.sites import Evaluation


@public(SimulateOptions)
def simulate(options: SimulateOptions) -> Path:
    """Write simulated data, the genes that have planted sites, and those sites. Returns the folder.

    Examples
    --------
    >>> sorted(path.name for path in cismo.simulate("sim", regions=30, length=200).iterdir())
    ['genes.txt', 'run.json', 'truth.tsv', 'upstream.maf.gz']
    """
    with start(options) as job:

        def write() -> None:
            run = {"command": options.command}
            with staged_folder(Path(options.output), options.force, run, simulated_files(options)) as folder:
                write_simulation(folder, options)
                run |= job.record(options, simulated=True)

        with_room(Path(options.output), write)
    return Path(options.output)


@public(ConvertOptions)
def convert(options: ConvertOptions) -> Path:
    """Write a library's matrices in another format. Returns the file.

    Examples
    --------
    >>> cismo.convert("jaspar:fungi", "fungi.meme", to="meme").read_text().splitlines()[0]
    'MEME version 4'
    """
    with start(options) as job:
        text = WRITERS[options.to](open_library(job, options.library))

        def write() -> None:
            with staged_file(Path(options.output), options.force, map(Path, job.inputs)) as path:
                path.write_text(text, encoding="utf-8")

        with_room(Path(options.output), write)
    return Path(options.output)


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
