"""activity.h5ad: cells x matrices of z. It is written and read a piece at a time, since it may not fit in memory."""

import shutil
import tempfile
import warnings
import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import numpy as np

from cismo.engine.dna import Array
from cismo.errors import CismoError
from cismo.io.table_file import naming_full_scratch

NAME = "activity.h5ad"
COLUMNS_AT_ONCE = 8


class ActivityFile:
    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    @naming_full_scratch()
    def temporary(cls, cells: Any, matrices: Any, embeddings: dict[str, Array]) -> Self:
        """Without z, and removed with this object. `cells` and `matrices` are DataFrames."""
        import anndata

        folder = tempfile.mkdtemp(prefix="cismo-")
        file = cls(Path(folder, NAME))
        weakref.finalize(file, shutil.rmtree, folder, ignore_errors=True)
        try:
            with anndata.settings.override(allow_write_nullable_strings=True), warnings.catch_warnings():
                warnings.simplefilter("ignore")  # of names that repeat, which they may
                anndata.AnnData(obs=cells.copy(), var=matrices, obsm=embeddings).write_h5ad(file.path)
        except (TypeError, ValueError) as error:
            cause = " ".join([str(error), *getattr(error, "__notes__", ())])
            raise CismoError(
                f"What is known of the cells cannot be saved as .h5ad ({cause}); mend that column."
            ) from None
        return file

    @naming_full_scratch()
    def fill(self, shape: tuple[int, int], chunks: Iterable[Array]) -> None:
        """With the z of all cells, in their order."""
        import h5py

        with h5py.File(self.path, "r+", locking=False) as file:
            start = 0
            for z in chunks:
                if not start:
                    pieces = len(z), min(COLUMNS_AT_ONCE, shape[1])
                    values = file.create_dataset("X", shape, np.float32, chunks=pieces)
                    values.attrs.update({"encoding-type": "array", "encoding-version": "0.2.0"})
                values[start : start + len(z)] = z
                start += len(z)

    def columns(self, start: int, stop: int) -> Array:
        import h5py

        with h5py.File(self.path, "r", locking=False) as file:
            return file["X"][:, start:stop]

    def embedding(self) -> Array | None:
        """Shape (cells, 2): the input's UMAP, if it had one."""
        import h5py
        from anndata.io import read_elem

        with h5py.File(self.path, "r", locking=False) as file:
            keys = sorted(file.get("obsm", ()), key=lambda key: key != "X_umap")
            points = np.asarray(read_elem(file["obsm"][keys[0]]), float) if keys else None
        return points[:, :2] if points is not None and points.ndim == 2 and points.shape[1] > 1 else None

    def to_anndata(self) -> Any:
        import anndata

        return anndata.read_h5ad(self.path)
