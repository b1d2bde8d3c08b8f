"""Reads of cells x features, as AnnData, Cell Ranger and plain tables hold them. They stay sparse."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from cismo.engine.activity import Reads
from cismo.engine.dna import Array
from cismo.errors import CismoError, examples
from cismo.io import headings
from cismo.io.columns import read_table
from cismo.io.files import open_input, require_file
from cismo.io.tables import FrameTable, TableSource, column_of
from cismo.options.kinds import AnnotatedCounts, DataFrame

log = logging.getLogger(__name__)
ENTRIES_AT_ONCE = 1 << 23  # of a chunk, in counts or in the z that they give
_DESCRIPTIONS = *headings.LABELS, "width", "score", "summit", "content"  # of a feature
_BESIDE_NAME = re.compile(r".*/|\.(\w+\.)*(bam|sam|cram)$|-1$")  # in featureCounts' headings and 10x's barcodes
_FIX = "give the raw counts, and round those that a tool has estimated"


@dataclass(frozen=True)
class Chunk:
    """Some cells: a matrix in memory, or else the place of all cells' in a file."""

    start: int
    stop: int
    matrix: Any
    path: Path | None
    subject: str

    def read(self) -> Reads:
        from scipy.sparse import csr_array

        if self.path is None:
            own = csr_array(self.matrix)
            starts, columns, values = own.indptr, own.indices, own.data
        else:
            with _opened(self.path) as file:
                starts, columns, values = _slice(file[self.matrix], self.start, self.stop)
        if (strange := _first_that_is_no_count(values)) is not None:
            raise CismoError(f"{self.subject} holds {strange:g}, which is no count of reads; {_FIX}.")
        return Reads(starts.astype(np.int64), columns.astype(np.int32, copy=False), values.astype(np.int32))


@dataclass(frozen=True)
class Counts:
    subject: str  # in messages
    cells: Any  # a DataFrame, by their names
    features: Any  # likewise
    embeddings: dict[str, Array]  # those that are UMAPs, by their keys in `obsm`
    matrix: Any  # in memory, or its key in the file
    n_entries: int
    path: Path | None = None
    is_table: bool = False

    def chunks(self, n_matrices: int) -> list[Chunk]:
        n_cells = len(self.cells)
        size = max(1, ENTRIES_AT_ONCE // max(self.n_entries // n_cells, 4 * n_matrices))
        spans = [(start, min(start + size, n_cells)) for start in range(0, n_cells, size)]
        return [
            Chunk(*span, self.matrix if self.path else _view(self.matrix, *span), self.path, self.subject)
            for span in spans
        ]


def read_counts(given: Any, layer: str | None, is_feature: Callable[[str], bool]) -> Counts:
    """`is_feature` tells which way round a table lies."""
    _require_anndata()
    if isinstance(given, AnnotatedCounts):
        counts = _from_anndata(given, layer)
    elif not isinstance(given, DataFrame) and _is_hierarchy(Path(given)):
        counts = _from_hierarchy(Path(given).absolute(), layer)
    elif layer is not None:
        raise CismoError("--layer has no effect on counts that are no AnnData.")
    elif isinstance(given, DataFrame):
        counts = _from_table(FrameTable(given), is_feature)
    elif Path(given).is_dir() or ".mtx" in Path(given).suffixes:
        counts = _from_market(Path(given))
    else:
        counts = _from_table(Path(given), is_feature)
    if len(counts.cells) < 2:
        raise CismoError(f"{counts.subject} has fewer than two cells or samples, so there is nothing to compare.")
    return counts


def _require_anndata() -> None:
    try:
        import anndata  # noqa: F401
    except ImportError:
        raise CismoError('`activity` needs anndata; in cismo\'s folder, run: pip install ".[cells]"') from None


def _is_hierarchy(path: Path) -> bool:
    import h5py

    if path.is_dir():
        return (path / "zarr.json").exists() or (path / ".zgroup").exists()
    return h5py.is_hdf5(require_file(path))


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import h5py
    import zarr

    try:
        if path.is_dir():
            yield zarr.open_group(path, mode="r")
        else:
            with h5py.File(path, "r", locking="best-effort") as file:
                yield file
    except (OSError, KeyError, RuntimeError) as error:
        raise CismoError(f"{path} is cut short, damaged or being written ({error}); save it again.") from error


def _from_hierarchy(path: Path, layer: str | None) -> Counts:
    from anndata.io import read_elem

    with _opened(path) as file:
        if "mod" in file:
            raise CismoError(f"{path} is MuData; save one modality, as with mdata['atac'].write('atac.h5ad').")
        if "matrix" in file and "features" in file["matrix"]:
            if layer is not None:
                raise CismoError("--layer has no effect on counts that are no AnnData.")
            return _from_cell_ranger(path, file["matrix"])
        if "obs" not in file or "var" not in file:
            raise CismoError(f"{path} is neither AnnData nor a matrix of Cell Ranger 3 or later; save it as .h5ad.")
        keys = {"X": "X", "raw": "raw/X"} | {name: f"layers/{name}" for name in file.get("layers", ())}
        name = _layer_of_counts({name: file[key] for name, key in keys.items() if _has(file, key)}, layer, str(path))
        matrix, features = file[keys[name]], read_elem(file["raw/var" if keys[name] == "raw/X" else "var"])
        embeddings = {key: read_elem(file["obsm"][key]) for key in file.get("obsm", ()) if "umap" in key.lower()}
        described = _subject(str(path), name), read_elem(file["obs"]), features, embeddings
        if matrix.attrs.get("encoding-type") == "csc_matrix":  # by feature, so cells cannot be read a few at a time
            return _in_memory(*described, read_elem(matrix))
        return Counts(*described, keys[name], _n_entries(matrix), path)


def _has(file: Any, key: str) -> bool:
    """AnnData writes a `raw` that is absent as an array."""
    parent, _, name = key.rpartition("/")
    group = file.get(parent) if parent else file
    return hasattr(group, "keys") and name in group and group[name].attrs.get("encoding-type") != "null"


def _from_anndata(data: Any, layer: str | None) -> Counts:
    if data.isbacked and not data.is_view and layer in (None, "X") and not data.layers:
        stored = _from_hierarchy(Path(data.filename).absolute(), layer)
        described = data.obs, stored.features, _umaps(data)  # they may have changed since they were read
        return Counts(stored.subject, *described, stored.matrix, stored.n_entries, stored.path)
    data = data.to_memory() if data.isbacked else data
    matrices = {"X": data.X, "raw": None if data.raw is None else data.raw.X} | dict(data.layers)
    name = _layer_of_counts({name: own for name, own in matrices.items() if own is not None}, layer, "the AnnData")
    features = data.raw.var if name == "raw" and name not in data.layers else data.var
    return _in_memory(_subject("the AnnData", name), data.obs, features, _umaps(data), matrices[name])


def _umaps(data: Any) -> dict[str, Array]:
    return {key: data.obsm[key] for key in data.obsm if "umap" in key.lower()}


def _subject(origin: str, layer: str) -> str:
    return origin if layer == "X" else f"{origin} ({layer})"


def _layer_of_counts(matrices: dict[str, Any], wanted: str | None, origin: str) -> str:
    if wanted is not None and wanted not in matrices:
        raise CismoError(f"{origin} has no layer {wanted!r}; it has {examples(matrices, 20)}.")
    strange = {name: _first_that_is_no_count(_first_values(matrix)) for name, matrix in matrices.items()}
    fitting = [name for name, value in strange.items() if value is None]
    if (first := wanted or "X") in fitting:
        return first
    cause = f"{first} of {origin} holds {strange[first]:g}, so it is scaled or logged" if first in strange else ""
    if wanted is None and ("counts" in fitting or len(fitting) == 1):
        chosen = "counts" if "counts" in fitting else fitting[0]
        log.info("%s: using %s, which holds counts.", cause or origin, chosen)
        return chosen
    fix = f"choose with --layer among those with counts: {examples(fitting, 20)}" if fitting else _FIX
    raise CismoError(f"{cause or f'{origin} has no X'}; {fix}.")


def _first_values(matrix: Any) -> Array:
    if hasattr(matrix, "nnz"):
        return (matrix.data if matrix.format in ("csr", "csc") else matrix.tocsr().data)[: 1 << 16]
    return np.asarray(matrix[:16] if hasattr(matrix, "shape") else matrix["data"][: 1 << 16])


def _first_that_is_no_count(values: Array) -> float | None:
    is_count = (values >= 0) & (values < 1 << 31)
    if values.dtype.kind == "f":
        is_count &= values == np.rint(values)
    return None if is_count.all() else float(values.flat[is_count.argmin()])


def _n_entries(matrix: Any) -> int:
    if hasattr(matrix, "nnz"):
        return matrix.nnz
    return int(np.prod((matrix if hasattr(matrix, "shape") else matrix["data"]).shape))


def _slice(matrix: Any, start: int, stop: int) -> tuple[Array, Array, Array]:
    """Cell Ranger's columns of cells are laid out as AnnData's rows."""
    from scipy.sparse import csr_array

    if hasattr(matrix, "shape"):
        own = csr_array(matrix[start:stop])
        return own.indptr, own.indices, own.data
    starts = matrix["indptr"][start : stop + 1].astype(np.int64)
    span = slice(int(starts[0]), int(starts[-1]))
    return starts - starts[0], matrix["indices"][span], matrix["data"][span]


def _view(matrix: Any, start: int, stop: int) -> Any:
    """SciPy's own slices are copies."""
    if isinstance(matrix, np.ndarray):
        return matrix[start:stop]
    view, span = type(matrix)((stop - start, matrix.shape[1])), slice(matrix.indptr[start], matrix.indptr[stop])
    view.data, view.indices = matrix.data[span], matrix.indices[span]
    view.indptr = matrix.indptr[start : stop + 1] - span.start
    return view


def _in_memory(subject: str, cells: Any, features: Any, embeddings: dict[str, Array], matrix: Any) -> Counts:
    matrix = matrix.tocsr() if hasattr(matrix, "nnz") else np.asarray(matrix)
    if not getattr(matrix, "has_canonical_format", True):
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return Counts(subject, cells, features, embeddings, matrix, _n_entries(matrix))


def _from_cell_ranger(path: Path, matrix: Any) -> Counts:
    import pandas as pd

    def texts(key: str) -> list[str]:
        return matrix[key].asstr(errors="replace")[:].tolist()

    described = {"gene_ids": texts("features/id"), "feature_types": texts("features/feature_type")}
    cells, features = pd.DataFrame(index=texts("barcodes")), pd.DataFrame(described, texts("features/name"))
    return Counts(str(path), cells, features, {}, "matrix", _n_entries(matrix), path)


def _from_market(given: Path) -> Counts:
    """Cell Ranger's three files. In GEO their names have a sample's before them."""
    import pandas as pd
    from scipy.io import mmread

    folder, prefix = (given, "") if given.is_dir() else (given.parent, given.name.rpartition("matrix.mtx")[0])

    def file(*kinds: str) -> Path:
        paths = [path for path in sorted(folder.iterdir()) if path.name.startswith(prefix)]
        found = [path for path in paths if path.name.removesuffix(".gz").endswith(kinds)]
        if len(found) != 1:
            raise CismoError(
                f"{folder} has {len(found)} files like {' or '.join(kinds)}; give one sample's matrix.mtx, or a "
                "folder such as Cell Ranger's filtered_feature_bc_matrix."
            )
        return found[0]

    path = file("matrix.mtx") if given.is_dir() else given
    barcodes, listed = _lines(file("barcodes.tsv")), file("features.tsv", "genes.tsv", "peaks.bed")
    rows = [line.split("\t") for line in _lines(listed)]
    if ".bed" in listed.suffixes:
        features = pd.DataFrame(index=["{}:{}-{}".format(*row, "", "") for row in rows])
    else:
        described = {"gene_ids": column_of(rows, 0), "feature_types": column_of(rows, 2)}
        features = pd.DataFrame(described, [row[:2][-1] for row in rows])
    try:
        matrix = mmread(path)
    except (ValueError, OSError, EOFError) as error:
        raise CismoError(f"{path} is cut short or is no Matrix Market file ({error}); download it again.") from error
    if matrix.shape != (len(features), len(barcodes)):
        raise CismoError(
            f"{path} has {matrix.shape[0]:,} rows and {matrix.shape[1]:,} columns, beside {len(features):,} features "
            f"and {len(barcodes):,} barcodes; give the three files of one sample."
        )
    return _in_memory(str(given), pd.DataFrame(index=barcodes), features, {}, matrix.T)


def _lines(path: Path) -> list[str]:
    with open_input(path) as reader:
        lines = [line.decode(errors="replace").strip() for line in reader.lines()]
    return [line for line in lines if line and not line.startswith("#")]


def _from_table(origin: TableSource, is_feature: Callable[[str], bool]) -> Counts:
    import pandas as pd

    table = read_table(origin, is_feature)
    header, rows = table.header, table.rows
    if not table.given_header:
        raise CismoError(f"{origin} begins with counts; add a first line with the names of the cells or samples.")
    if uneven := [row for row in rows if len(row) != len(table.given_header)]:
        raise CismoError(f"{origin}: the row of {uneven[0][0]} does not have one cell for each heading.")
    numeric = [at for at, heading in enumerate(header) if heading and table.holds_numbers(at)]
    counted = [at for at in numeric if not headings.says(header[at], *_DESCRIPTIONS)]
    counted = counted[len(counted) == len(header) :]  # Entrez ids under an unknown heading
    described = {header[at]: column_of(rows, at) for at in sorted(set(range(len(header))) - set(counted))}
    key = max(
        described, key=lambda own: (header.index(own) not in numeric) * sum(map(is_feature, described[own][:1000]))
    )
    try:
        matrix = np.array([[row[place] for place in counted] for row in rows], float)
    except ValueError as error:
        raise CismoError(f"{origin} has a cell that is no count ({str(error).rpartition(': ')[2]}); {_FIX}.") from None
    down, across = pd.DataFrame(described, described[key]), pd.DataFrame(index=[header[own] for own in counted])
    if sum(map(is_feature, across.index[:1000])) > sum(map(is_feature, down.index[:1000])):
        return Counts(str(origin), down.drop(columns=key), across, {}, matrix, matrix.size, is_table=True)
    log.info("%s: the counts are in %d columns: %s.", origin, len(across), examples(across.index, 12))
    return Counts(str(origin), across, down, {}, matrix.T, matrix.size, is_table=True)


def with_annotations(counts: Counts, origin: TableSource) -> Counts:
    """With the columns of a table of cells, in place of any of the same name."""
    import pandas as pd

    cells = counts.cells
    known = {spell: set(map(spell, cells.index)) for spell in (str, _bare)}
    sheet = read_table(origin, lambda name: _bare(name) in known[_bare])
    header, rows = sheet.header, [row + [""] * (len(sheet.header) - len(row)) for row in sheet.rows]
    spellings = [(place, spell) for spell in known for place in range(len(header))]
    key, spell = max(spellings, key=lambda own: len(known[own[1]].intersection(map(own[1], column_of(rows, own[0])))))
    names, table = cells.index.map(spell), pd.DataFrame(rows, list(map(spell, column_of(rows, key))), header)
    if not (is_known := names.isin(table.index)).any():
        raise CismoError(
            f"No name in {origin} ({examples(table.index, 2)}) is that of a cell ({examples(cells.index, 2)}); "
            "spell them alike."
        )
    if table.index.has_duplicates:
        raise CismoError(f"{origin} has several rows for {table.index[table.index.duplicated()][0]}; keep one.")
    columns = table.iloc[:, np.arange(len(header)) != key].reindex(names).items()
    counts = replace(counts, cells=cells.assign(**{name: pd.Categorical(own) for name, own in columns if name}))
    if is_known.all():
        return counts
    # A table's column that is no known sample may be no sample at all.
    is_dropped = counts.is_table and is_known.sum() > 1
    lacking, fate = examples(cells.index[~is_known]), "left out" if is_dropped else "in no group"
    log.warning("%s lacks %d of the cells or samples, which are %s: %s.", origin, (~is_known).sum(), fate, lacking)
    return replace(counts, cells=counts.cells[is_known], matrix=counts.matrix[is_known]) if is_dropped else counts


def _bare(name: str) -> str:
    return _BESIDE_NAME.sub("", name)
