"""`evaluate`: predictions and masks against known sites."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cismo.api.inputs import Genes, Input, find_genes, listed, open_source
from cismo.api.job import Job, start
from cismo.api.result import Result, frame
from cismo.engine.evaluation import Accuracy, Site, accuracy, best_motifs, by_motif, is_kept
from cismo.engine.masking import Mask, paper_masks
from cismo.engine.words import count_words, masking_percentage
from cismo.errors import CismoError, examples
from cismo.io.files import PathLike
from cismo.io.lookup import Lookup
from cismo.io.output import Table, columns_of
from cismo.io.sites import read_sites
from cismo.io.source import Source

if TYPE_CHECKING:
    import pandas as pd


@dataclass(repr=False)
class Evaluation(Result):
    accuracy_rows: list[dict[str, Any]]
    mask_rows: list[dict[str, Any]]
    run: dict[str, Any]

    @property
    def accuracy(self) -> "pd.DataFrame":
        return frame(self.tables().get("accuracy", {}))

    @property
    def masks(self) -> "pd.DataFrame":
        return frame(self.tables().get("masks", {}))

    def tables(self) -> dict[str, Table]:
        named = {"accuracy": self.accuracy_rows, "masks": self.mask_rows}
        return {name: columns_of(rows, rows[0]) for name, rows in named.items() if rows}


def evaluate(
    known: PathLike,
    predicted: PathLike | Sequence[PathLike] = (),
    *,
    store: Input | None = None,
    genes: Genes | None = None,
    masks: Sequence[str] = (),
    names: PathLike | None = None,
    species: Sequence[str] = (),
) -> Evaluation:
    """Score `predicted` sites (tables, or folders of results) against `known` ones, and the masks of a `store`."""
    with start("evaluate", locals(), {}, kernels=False) as job:
        if store is None and (masks or genes is not None or not predicted):
            raise CismoError("Give --predicted to score sites, --store to compare masks, or both.")
        if store is None and (names or species):
            raise CismoError("--names and --species go with --store.")
        truth = read_sites(job.read(known))
        if not truth:
            raise CismoError(f"{known} lists no sites.")
        mask_rows = []
        if store is not None:
            source = open_source(job, store, names, species)
            truth = _place(truth, source, known)
            chosen = [Mask.parse(mask, len(source.species)) for mask in listed(masks)]
            mask_rows = _compare_masks(job, source, genes, truth, chosen or paper_masks(len(source.species)))
        accuracy_rows = []
        for path in map(Path, listed(predicted)):
            guesses = read_sites(job.read(path / "sites.tsv" if path.is_dir() else path))
            if store is not None:
                guesses = _place(guesses, source, path)
            regions = {site.gene: site.region for site in guesses} | {site.region: site.region for site in guesses}
            truth = [replace(site, region=regions.get(site.region, site.region)) for site in truth]
            if store is None and guesses and regions.keys().isdisjoint(site.region for site in truth):
                raise CismoError(
                    f"No region of {path} ({guesses[0].region}, ...) is in {known} ({truth[0].region}, ...); "
                    "if they use different kinds of name, add --store to link them."
                )
            accuracy_rows += _accuracy_rows(str(path), truth, guesses)
        return Evaluation(accuracy_rows, mask_rows, job.record())


def _place(sites: list[Site], source: Source, origin: PathLike) -> list[Site]:
    """The sites under the store's own names for their regions."""
    lookup, catalog = Lookup(source.catalog), source.catalog
    found = {name: lookup.find(name).rows for name in dict.fromkeys(site.region for site in sites)}
    if unknown := [name for name, rows in found.items() if not rows]:
        raise CismoError(f"{origin} has sites in regions that {source.path} lacks: {examples(unknown)}.")
    row_of = {name: catalog.once_each(np.array(rows))[0] for name, rows in found.items()}
    for site in sites:
        if site.end > (length := catalog.length[row_of[site.region]]):
            raise CismoError(
                f"{origin}: a site ends at {site.end}, and {site.region} has {length} bases; count within the region."
            )
    return [replace(site, region=str(catalog.name[row_of[site.region]])) for site in sites]


def _accuracy_rows(label: str, known: list[Site], predicted: list[Site]) -> list[dict[str, Any]]:
    best = best_motifs(known, predicted)
    lines = [(factor, motif, scored) for factor, (motif, scored) in best.items()]
    lines.append(("combined", "best of each", sum((scored for _, scored in best.values()), Accuracy(0, 0, 0, 0))))
    lines.append(("all", "all", accuracy(known, predicted)))
    return [
        {"predictions": label, "factor": factor, "motif": motif, **vars(scored)}
        | {"Sn": scored.sensitivity, "PPR": scored.positive_prediction_rate, "AP": scored.average_performance}
        for factor, motif, scored in lines
    ]


def _compare_masks(
    job: Job, source: Source, genes: Genes | None, known: list[Site], masks: list[Mask]
) -> list[dict[str, Any]]:
    with_sites = np.flatnonzero(np.isin(source.catalog.name, list({site.region for site in known})))
    rows = with_sites if genes is None else source.catalog.once_each(find_genes(job, source, genes).rows)
    tracks, site_tracks = source.tracks(rows), source.tracks(with_sites)
    place = {name: index for index, name in enumerate(source.catalog.name[with_sites].tolist())}
    unmasked, lines = count_words(Mask("none").apply(tracks)), []
    for mask in masks:
        sequences = mask.apply(site_tracks)
        kept = {site: is_kept(sequences[place[site.region]][site.start : site.end]) for site in known}
        groups = {"sites_kept": known} | {f"kept:{factor}": sites for factor, sites in by_motif(known).items()}
        lines.append(
            {"mask": str(mask), "masking_percentage": masking_percentage(count_words(mask.apply(tracks)), unmasked)}
            | {name: sum(kept[site] for site in sites) / len(sites) for name, sites in groups.items()}
        )
    return lines
