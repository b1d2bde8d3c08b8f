"""Remembering the promoters that a model was fitted to, and knowing them again."""

from dataclasses import replace

import numpy as np

from cismo.engine.dna import Array, Sequences
from cismo.engine.masking import Mask
from cismo.engine.provenance import sparse_sketch, touches
from cismo.io.model_file import Training
from cismo.io.promoters import Promoters
from cismo.methods.scan import BATCH_BASES


def describe_training(promoters: Promoters, control: Promoters) -> Training:
    real = [side for side in (promoters, control) if side.shuffle_seed is None]
    sketch = np.unique(np.concatenate([sparse_sketch(*_dna_of(side)) for side in real]))
    return Training(
        set=_genes_with_copies(promoters),
        control=_genes_with_copies(control) if control.shuffle_seed is None else [],
        sketch=" ".join(f"{value:x}" for value in sketch.tolist()),
        median_length=int(np.median(promoters.source.catalog.length)),
        downstream=promoters.source.catalog.downstream,
    )


def fitted_as(training: Training | None, promoters: Promoters) -> Array:
    """For each promoter, set, control or no. It needs the name and some of the DNA, as every file has a peak_1."""
    if training is None:
        return np.full(len(promoters), "unknown")
    roles = dict.fromkeys(training.control, "control") | dict.fromkeys(training.set, "set")
    fitted = np.array([roles.get(gene, "no") for gene in _genes_of(promoters)], "U7")
    if len(named := np.flatnonzero(fitted != "no")):
        sketch = np.array([int(word, 16) for word in training.sketch.split()], np.int64)
        batches = replace(promoters, rows=promoters.rows[named]).batches(BATCH_BASES)
        is_same = np.concatenate([touches(sketch, *_dna_of(batch), n_words=1) for batch in batches])
        fitted[named[~is_same]] = "no"
    return fitted


def _genes_of(promoters: Promoters) -> list[str]:
    return promoters.source.catalog.gene[promoters.rows].tolist()


def _genes_with_copies(promoters: Promoters) -> list[str]:
    """The search counts identical regions once, but the model fits them all."""
    catalog = promoters.source.catalog
    return catalog.gene[np.isin(catalog.fingerprint, catalog.fingerprint[promoters.rows])].tolist()


def _dna_of(promoters: Promoters) -> tuple[Sequences, Array]:
    """Unmasked, with its fingerprints."""
    return replace(promoters, mask=Mask("none")).load(), promoters.source.catalog.fingerprint[promoters.rows]
