"""Named arrays that outlive a killed job. Each file appears whole, and none holds a pickle."""

import logging
import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cismo.io.cache import code_fingerprint, with_room

log = logging.getLogger(__name__)
CHECKPOINTS = ".cismo-checkpoints"  # within an output folder; it holds a folder for each unfinished task


@dataclass(frozen=True)
class Checkpoints:
    """One that cannot be written or read costs only time, and never stops a search."""

    folder: Path

    def load(self, key: str) -> dict[str, Any] | None:
        try:
            with self._path(key).open("rb") as raw, np.load(raw) as file:
                return {name: file[name].item() if file[name].ndim == 0 else file[name] for name in file.files}
        except Exception:  # damage surfaces as any parser's own exception
            return None

    def save(self, key: str, arrays: Mapping[str, Any]) -> None:
        temporary = self.folder / f"{uuid.uuid4().hex}.npz"

        def write() -> None:
            self.folder.mkdir(parents=True, exist_ok=True)
            np.savez(temporary, allow_pickle=False, **arrays)
            temporary.replace(self._path(key))

        try:
            with_room(self.folder, write)
        except OSError as error:
            log.debug("Could not write a checkpoint in %s: %s", self.folder, error)
            with suppress(OSError):
                temporary.unlink()

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.{code_fingerprint()}.npz"
