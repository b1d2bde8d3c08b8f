"""A genome and its RefSeq genes from UCSC, fetched once into the user's cache. Nothing else uses the network."""

import hashlib
import logging
import os
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from cismo.errors import CismoError
from cismo.io.cache import user_folder
from cismo.io.claims import in_turn
from cismo.io.files import BLOCK_BYTES, open_input
from cismo.io.genome.annotation import read_annotation
from cismo.io.genome.features import Feature
from cismo.io.genome.twobit import read_index

log = logging.getLogger(__name__)
UCSC = "https://hgdownload.soe.ucsc.edu/goldenPath"
# Tables with and without predicted genes, then the only form in which newer assemblies such as hs1 have theirs.
_GENES = ("database/ncbiRefSeq.txt.gz", "database/refGene.txt.gz", "bigZips/genes/{}.ncbiRefSeq.gtf.gz")
_SELECT = "database/ncbiRefSeqSelect.txt.gz"  # RefSeq's choice of one transcript for each protein-coding gene
PATIENCE = 60  # seconds for which a server may be silent


@dataclass(frozen=True)
class Assembly:
    name: str
    stage: Callable[[str], AbstractContextManager[Callable[[float], None]]]  # shows the progress of a download

    @property
    def folder(self) -> Path:
        return user_folder() / "assemblies" / self.name

    @property
    def address(self) -> str:
        return f"{(os.environ.get('CISMO_UCSC_URL') or UCSC).rstrip('/')}/{self.name}"

    def genome(self) -> Path:
        if path := self._first_of([f"bigZips/{self.name}.2bit"]):
            return path
        raise CismoError(
            f"There is no {self.address}/bigZips/{self.name}.2bit. --assembly takes UCSC's name in its letter case, "
            "such as hg38 for GRCh38, mm39, danRer11, dm6, ce11 or sacCer3; for another genome, give --genome."
        )

    def genes(self) -> list[Feature]:
        """The transcripts, if there are any. Of a gene's, RefSeq Select comes first, then curated, then coding ones."""
        path = self._first_of([file.format(self.name) for file in _GENES], beside=_SELECT)
        if path is None:
            return []
        select = self.folder / Path(_SELECT).name
        chosen = {feature.name for feature in read_annotation(select)} if select.exists() else set()
        features = [replace(own, canonical=True) if own.name in chosen else own for own in read_annotation(path)]
        return sorted(features, key=lambda own: (not own.canonical, own.name[:3] not in ("NM_", "NR_"), own.name[:2]))

    def _first_of(self, files: list[str], beside: str | None = None) -> Path | None:
        """The first that is in the cache, or else on the server. Of several commands, one fetches and the rest wait."""

        def kept() -> Path | None:
            return next(filter(Path.exists, (self.folder / Path(file).name for file in files)), None)

        if not kept():
            with in_turn(self.folder):
                if beside and not kept():
                    self._fetch(beside)
                for file in files:
                    if not kept():
                        self._fetch(file)
        return kept()

    def _fetch(self, file: str) -> None:
        """If the server has it. The file appears in the cache only once it is known to be whole."""
        url, name, draft = f"{self.address}/{file}", Path(file).name, self.folder / "unfinished"
        checksum, md5 = self._checksum(file), hashlib.md5(usedforsecurity=False)
        with _asking(url) as response:
            if response is None:
                return
            try:
                with self.stage(f"Fetching {name}") as update, draft.open("wb") as target:
                    for block in response.iter_content(BLOCK_BYTES):
                        target.write(block)
                        md5.update(block)
                        update(min(1, target.tell() / float(response.headers.get("Content-Length", "inf"))))
                if checksum not in (None, md5.hexdigest()) or not _is_whole(draft, name):
                    raise CismoError(f"{url} came damaged, and was not kept; try again, or another mirror.")
                draft.replace(self.folder / name)
            finally:
                draft.unlink(missing_ok=True)
        log.info("Fetched %s into %s%s.", url, self.folder, "; its MD5 checksum is right" if checksum else "")

    def _checksum(self, file: str) -> str | None:
        """UCSC lists none for its database, and for older assemblies not all."""
        if file.startswith("database/"):
            return None
        with _asking(f"{self.address}/{Path(file).with_name('md5sum.txt')}") as response:
            listed = re.findall(r"([0-9a-f]{32}) +(?:\*|\./)?(\S+)", "" if response is None else response.text)
        return next((checksum for checksum, name in listed if name == Path(file).name), None)


@contextmanager
def _asking(url: str) -> Iterator[Any]:
    """The server's response, or None if it has no such file. Any other failure is named."""
    import requests

    try:
        with requests.get(url, stream=True, timeout=PATIENCE) as response:
            if response.status_code != 404:
                response.raise_for_status()
            yield response if response.ok else None
    except requests.RequestException as error:
        if error.response is not None:
            cause = f"the server answers {error.response.status_code} {error.response.reason}"
        elif isinstance(error, requests.exceptions.ChunkedEncodingError):
            cause = "the download was cut short"
        elif isinstance(error, requests.exceptions.SSLError):
            cause = "the server's certificate is not trusted; REQUESTS_CA_BUNDLE can name your institute's"
        else:
            cause = "that is no web address" if isinstance(error, ValueError) else "the server does not answer"
        raise CismoError(
            f"Cannot fetch {url}: {cause}. Try again, set CISMO_UCSC_URL to a mirror of UCSC's goldenPath, "
            "or give your own files as --genome and --annotation."
        ) from error


def _is_whole(path: Path, name: str) -> bool:
    """A gzip file carries a checksum of its own, and a 2bit file the lengths of its sequences."""
    try:
        if name.endswith(".2bit"):
            return bool(read_index(path))
        with open_input(path) as reader:
            return sum(map(len, reader.blocks())) > 0
    except CismoError:
        return False
