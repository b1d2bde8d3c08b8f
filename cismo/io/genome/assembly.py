"""A genome and its RefSeq genes from UCSC, fetched once into the user's cache. Nothing else uses the network."""

import logging
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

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
Update = Callable[[float], None]


@dataclass(frozen=True)
class Assembly:
    name: str
    stage: Callable[[str], AbstractContextManager[Update]]  # shows the progress of a download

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
        import pooch

        url, draft = f"{self.address}/{file}", self.folder / "unfinished"
        name = Path(file).name
        shutil.rmtree(draft, ignore_errors=True)  # what a killed command left
        pooch.get_logger().setLevel(logging.WARNING)
        try:
            checksum = self._checksum(file, draft)
            with _unless_missing(url), self.stage(f"Fetching {name}") as update:
                downloader = pooch.HTTPDownloader(_Bar(update), BLOCK_BYTES)
                try:
                    pooch.retrieve(url, checksum, name, draft, downloader=downloader)
                    _require_whole(draft / name)
                except (ValueError, CismoError) as error:
                    if isinstance(error, OSError):  # a bad address
                        raise
                    raise CismoError(f"{url} came damaged, and was not kept; try again, or another mirror.") from error
                (draft / name).chmod(draft.stat().st_mode & 0o666)  # as any new file, in a cache that a group shares
                (draft / name).replace(self.folder / name)
                log.info("Fetched %s into %s%s.", url, self.folder, "; its MD5 checksum is right" if checksum else "")
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def _checksum(self, file: str, draft: Path) -> str | None:
        """UCSC lists none for its database, and for older assemblies not all."""
        import pooch

        if file.startswith("bigZips/"):
            with _unless_missing(url := f"{self.address}/{Path(file).with_name('md5sum.txt')}"):
                listing = Path(pooch.retrieve(url, None, "md5sum.txt", draft)).read_text(errors="replace")
                for words in map(str.split, listing.splitlines()):
                    if len(words) == 2 and words[1].removeprefix("./") == Path(file).name:
                        return f"md5:{words[0]}"
        return None


@contextmanager
def _unless_missing(url: str) -> Iterator[None]:
    """Leave the block if the server has no such file, and name any other failure."""
    import requests

    try:
        yield
    except requests.RequestException as error:
        if error.response is not None and error.response.status_code == 404:
            return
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


def _require_whole(path: Path) -> None:
    """A gzip file carries a checksum of its own, and a 2bit file the lengths of its sequences."""
    if path.suffix == ".2bit":
        read_index(path)
        return
    with open_input(path) as reader:
        for _ in reader.blocks():
            pass


@dataclass
class _Bar:
    """As much of a tqdm bar as pooch uses."""

    show: Update
    total: int = 0
    done: int = 0

    def update(self, n_bytes: int) -> None:
        self.done += n_bytes
        self.show(min(1, self.done / self.total) if self.total else 0)

    def reset(self) -> None:
        self.done = 0

    def close(self) -> None:
        self.show(1)
