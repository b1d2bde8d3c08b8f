"""The library of an analysis that was given none: JASPAR's matrices for the input's kind of organism."""

import logging
import re
from collections import Counter
from dataclasses import replace
from functools import cache
from typing import Any, TypeVar

from cismo.cluster import progress
from cismo.io.motifs import GROUPS, bundled_matrices
from cismo.io.region_table import RegionTable
from cismo.io.source import Source
from cismo.methods.job import Job
from cismo.options.analyses import BY_ORGANISM
from cismo.options.declare import Options

log = logging.getLogger(__name__)
Given = TypeVar("Given", bound=Options)
_GENE_IDS = re.compile(
    r"(?P<vertebrates>ENS([A-Z]{3})?[GT]\d)|(?P<fungi>Y[A-P][LR]\d{3}[WC]|SP[ABC]C\d|NCU\d{5})|"
    r"(?P<plants>AT[1-5]G\d{5}|(LOC_)?OS\d\d[GT]\d|ZM0000\d|SOLYC\d|GLYMA)|(?P<insects>FB(GN|TR)\d|CG\d{4})|"
    r"(?P<nematodes>WBGENE\d)"
)


def with_library(job: Job, source: Source, options: Given) -> Given:
    if options.settings().get("library") != BY_ORGANISM:
        return options
    with progress.speaking_of(""):  # it is the same for every set
        chosen: Any = {"library": job.once(("library", source.identity), lambda: _library_for(source.regions))}
    return replace(options, **chosen)


def _library_for(regions: RegionTable) -> str:
    if group := _group_of_names(regions):
        log.info("Using jaspar:%s, to suit the genes' names. --library chooses another.", group)
        return f"jaspar:{group}"
    if _is_like_mammals(regions):
        log.info("Using jaspar:vertebrates, since this DNA lacks CpG as theirs does. --library chooses another.")
        return "jaspar:vertebrates"
    log.info("Using all of JASPAR, since the organism is unclear. For its factors alone, add --library jaspar:GROUP.")
    return "jaspar"


def _group_of_names(regions: RegionTable) -> str | None:
    """Each name that is a group's factor or gene id votes for it. A few symbols are the same in several groups."""
    names = {name.upper() for column in (regions.name, regions.gene, regions.alias) for name in column.tolist()}
    votes = Counter(str(id.lastgroup) for id in map(_GENE_IDS.match, names) if id)
    for group in GROUPS:
        votes[group] += len(names & _factors_of(group))
    (group, most), (_, second) = votes.most_common(2)
    return group if most > 2 * (second + 1) else None


@cache
def _factors_of(group: str) -> set[str]:
    return {row.name.upper() for row in bundled_matrices() if row.group == group}


def _is_like_mammals(regions: RegionTable) -> bool:
    """Some plants lack CpG too, but their DNA is richer in A and T."""
    n_bases = max(int(regions.n_acgt.sum()), 1)
    gc, cpg = regions.n_gc.sum() / n_bases, regions.n_cpg.sum() / n_bases
    return bool(gc > 0.4 and cpg < 0.6 * (gc / 2) ** 2)
