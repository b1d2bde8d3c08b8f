"""What many sets share, and what tells them apart, from the z of each matrix in each."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce

import numpy as np

from cismo.engine.compare import first_of_each
from cismo.engine.dna import Array
from cismo.engine.matrix import Matrix
from cismo.engine.statistics import SIGNIFICANT, q_values, two_sided
from cismo.io.tsv import Table, named_columns
from cismo.io.wide_table import WideTable

FIRST_COLUMNS = ("motif", "name", "family")
FAMILIES_KEPT = 40
MOST_COMPARED = 500  # sets; of more, the others are much like the control
DOUBT = 100  # a library of so many matrices is half believed when it says that chance differences are small


def compare_sets(
    matrices: Sequence[Matrix], z_by_task: Mapping[str, Array], headings: Mapping[str, str], sizes: Array
) -> tuple[dict[str, Table], list[Matrix]]:
    """The tables, and the best matrix of the leading families of each. `headings` and `sizes` are by task."""
    families = np.array([matrix.family for matrix in matrices])
    tables, leaders = dict[str, Table](), list[int]()

    def add(name: str, columns: Iterable[Array], strength: Array) -> None:
        order = np.argsort(-np.nan_to_num(strength), kind="stable")
        tables[name] = table = WideTable(_named(matrices, order))
        for heading, column in zip(headings.values(), columns, strict=True):
            table[f"{heading} (set)" if heading in FIRST_COLUMNS else heading] = column[order]
        leaders.extend(order[first_of_each(families[order])][:FAMILIES_KEPT].tolist())

    def each_z() -> Iterable[Array]:
        return (z_by_task[task] for task in headings)

    add("activity", each_z(), reduce(np.fmax, map(np.abs, each_z())))
    if 1 < len(headings) <= MOST_COMPARED:
        z = np.array(list(each_z()))
        contrast = _against_the_others(z, sizes)
        add("contrast", contrast, np.fmax.reduce(contrast))  # a set is told from the others by what it has
        shared, tables["shared"] = _shared(matrices, families, z)
        leaders.extend(shared[:FAMILIES_KEPT].tolist())
    return tables, [matrices[number] for number in dict.fromkeys(leaders)]


def best_contrasts(contrast: Table) -> Table:
    """A row for each set: the matrix that it has most of, beside the others."""
    rows = []
    for name in list(contrast)[len(FIRST_COLUMNS) :]:
        z = np.nan_to_num(np.asarray(contrast[name], float))
        best = int(z.argmax())
        rows.append((name, contrast["family"][best], contrast["name"][best], z[best], q_values(two_sided(z))[best]))
    return named_columns("set family name z q_value", rows)


def shared_families(shared: Table) -> list[str]:
    return [family for family, q in zip(shared["family"], shared["q_value"], strict=True) if q <= SIGNIFICANT]


def _named(matrices: Sequence[Matrix], order: Array) -> Table:
    rows = [(matrices[number].id, matrices[number].name, matrices[number].family) for number in order.tolist()]
    return dict(zip(FIRST_COLUMNS, map(list, zip(*rows, strict=True)), strict=True))


def _against_the_others(z: Array, sizes: Array) -> Array:
    """The z of the difference in effect, which is z over the root of a set's size."""
    roots = np.sqrt(sizes, dtype=np.float32)[:, None]
    n_others = np.float32(sizes.sum()) - roots**2
    difference = z / roots - ((z * roots).sum(axis=0) - z * roots) / n_others
    contrast = difference / np.sqrt(1 / roots**2 + 1 / n_others)
    # That takes the sets to be independent. Sets that overlap differ by less, and opposite rankings by more, as the
    # bulk of the matrices shows.
    seen = (np.median(np.abs(np.nan_to_num(contrast)), axis=1, keepdims=True) / np.float32(0.6745)) ** 2
    trusted = (z.shape[1] * seen + DOUBT) / (z.shape[1] + DOUBT)
    return (contrast / np.sqrt(np.maximum(seen, trusted))).round(4)


def _shared(matrices: Sequence[Matrix], families: Array, z: Array) -> tuple[Array, Table]:
    """By the z that more than half of the sets reach. Its chance is at most twice that of one, however they overlap."""
    reached = np.sort(np.nan_to_num(z), axis=0)[(len(z) - 1) // 2].astype(float).round(4)
    q = q_values(two_sided(np.maximum(reached, 0)))
    order = np.argsort(-reached, kind="stable")
    order = order[first_of_each(families[order])]
    n_sets = np.zeros(len(matrices), int)
    for own in z:
        n_sets += (own > 0) & (q_values(two_sided(own.astype(float))) <= SIGNIFICANT)
    return order, {**_named(matrices, order), "z": reached[order], "q_value": q[order], "n_sets": n_sets[order]}
