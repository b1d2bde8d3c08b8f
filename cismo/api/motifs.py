"""`motifs`: de novo motif discovery."""

import logging
from collections.abc import Sequence
from typing import Unpack

from cismo.api.inputs import Genes, Input, find_genes, listed, load_searchable, open_source
from cismo.api.job import Compute, start
from cismo.api.motif_result import Motif, MotifResult
from cismo.cluster.backgrounds import Background, rank_oligomers, word_counts
from cismo.cluster.promoters import Promoters
from cismo.engine.masking import Mask
from cismo.engine.matrix import Matrix
from cismo.engine.motifs import paper as paper_method
from cismo.engine.oligomers.background import longest_filled
from cismo.engine.oligomers.search import PAPER_MISMATCHES, Search
from cismo.engine.words import count_words, counts_at, masking_percentage
from cismo.errors import CismoError
from cismo.io.files import PathLike

log = logging.getLogger(__name__)


def motifs(
    input: Input,
    genes: Genes | None = None,
    *,
    control: Input | None = None,
    mask: str = "repeats",
    paper: bool = False,
    widths: Sequence[int] = (6, 8, 10, 12),
    mismatches: Sequence[int] = (),
    quorum: float | None = None,
    strand: str = "both",
    where: str | None = None,
    top: int | None = None,
    column: str | None = None,
    names: PathLike | None = None,
    species: Sequence[str] = (),
    seed: int = 0,
    **compute: Unpack[Compute],
) -> MotifResult:
    """Find the motifs that the promoters of `genes` share."""
    with start("motifs", locals(), compute) as job:
        searches = plan_searches(widths, mismatches, 0.5 * paper if quorum is None else quorum, strand)
        source = open_source(job, input, names, species)
        universe = source if control is None else open_source(job, control)
        chosen = Mask.parse(mask, len(source.species))
        matched = find_genes(job, source, genes, where, top, column)
        rows = source.catalog.once_each(matched.rows)
        promoters = Promoters(source, rows, chosen)
        sequences = load_searchable(promoters)
        kept, unmasked = count_words(sequences), count_words(Promoters(source, rows, Mask("none")).load())
        with job.timed("background"):
            (counts,) = word_counts(job.runner, universe, [Mask("none") if paper or control else chosen])
        core = 8
        if control is None and 2 * len(rows) > len(source):
            core = longest_filled(counts, per_word=100)  # a full table of the set's own words would hide its motifs
            log.warning("The set is its own background; all promoters, as --control or in INPUT, make a better one.")
        elif longest_filled(counts, per_word=1) < core:
            log.warning(
                "The background has only %d bases, too few to tell common words from rare.", counts_at(counts, 1).sum()
            )
        if not any(other.width == search.width + 2 for search in searches for other in searches):
            log.warning("The paper reports a word only if a width 2 longer or shorter agrees; add such a width.")
        with job.timed("search"):
            rankings = rank_oligomers(job.runner, promoters, Background(universe, counts, core), searches)
        found = []
        for number, oligomer in enumerate(paper_method.select(rankings, strand == "both"), 1):
            letters, sites = paper_method.locate(sequences, oligomer, strand == "both")
            matrix = Matrix(f"m{number}_{oligomer.word}", "", letters)
            found.append(Motif(matrix, sites, oligomer.word, oligomer.word, oligomer.score, str(chosen)))
        run = job.record(
            genes=matched.summary(), regions=len(rows), masking_percentage=masking_percentage(kept, unmasked)
        )
    return MotifResult(found, rankings, promoters, sequences, run)


def plan_searches(widths: Sequence[int], mismatches: Sequence[int], quorum: float, strand: str) -> list[Search]:
    widths, mismatches = listed(widths), listed(mismatches)
    if strand not in ("both", "forward"):
        raise CismoError(f"--strand is both or forward, not {strand!r}.")
    if not widths or len(set(widths)) < len(widths):
        raise CismoError("--widths needs one or more different widths, such as 6,8.")
    if len(mismatches) not in (0, 1, len(widths)):
        raise CismoError(f"--mismatches needs one number, or one for each of the {len(widths)} widths.")
    allowed = (mismatches * len(widths))[: len(widths)] or [PAPER_MISMATCHES.get(width, 0) for width in widths]
    return [Search(width, most, strand == "both", quorum) for width, most in sorted(zip(widths, allowed, strict=True))]
