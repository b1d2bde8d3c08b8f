"""Opening users' files: plain or compressed, in any usual encoding, and typed TOML."""

import difflib
import hashlib
import lzma
import math
import re
import tomllib
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import charset_normalizer
import msgspec
import xxhash
from xopen import xopen

from cismo.errors import CismoError
from cismo.options.kinds import PathLike as PathLike

BLOCK_BYTES = 1 << 22  # read at a time
ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]
# Formats that no reader takes: how they begin, what they are, and what to give in their place.
_FOREIGN = [
    (rb"\s*<\?xml.*<(!doctype )?(meme|streme|dreme|mast)\b", "the MEME Suite's XML", "give the .txt file beside it"),
    (
        rb"\s*<(!doctype|html).*(<title>\s*(meme|streme|dreme)|homer)",
        "a motif finder's web page",
        "give the .txt or .motif file beside it",
    ),
    (rb"\s*<(!doctype|html|\?xml)", "a web page, probably a server's error message", "download it again"),
    (rb"\xeb\xf2\x89\x87", "bigBed", "convert it with UCSC's bigBedToBed"),
    (rb"\x26\xfc\x8f\x88|(track .*?\n)?(fixed|variable)Step\s", "a signal track", "give peaks called from it, as BED"),
    (rb"BAM\x01|CRAM[\x02-\x04]|@HD\tVN", "aligned reads", "give peaks called from them, as BED"),
    (rb"@\S[^\n]*\n[ACGTN]+\r?\n\+", "FASTQ reads", "give promoters or peaks as FASTA"),
    (rb"\x89HDF", "HDF5", "export text from it: MAF with hal2maf, motifs with `modisco meme`, or a table as CSV"),
    (rb"\xd0\xcf\x11\xe0", "an old Excel or Word file", "save it as .xlsx, .csv or plain text"),
    (rb"PK\x03\x04|.{257}ustar[\0 ]", "an archive", "unpack it and give the files in it"),
    (rb"(RD[XA]\d\n)?X\n\0\0\0", "R data", "write it as text, with write.csv or the package's own exporter"),
    (rb"%PDF-|\{\\rtf", "a formatted document", "save it as plain text"),
    (
        rb"LOCUS {3,}\S+ +\d+ bp|ID {3}\S+; SV ",
        "a GenBank or EMBL record",
        "give its sequence as FASTA, its genes as GFF3",
    ),
    (rb"##fileformat=VCF", "VCF", "give the intervals as BED"),
    (rb"(#[^\n]*\n)*chain \d+ \S+ \d+ [+-] ", "a chain file", "convert it with UCSC's chainToAxt and axtToMaf"),
    (rb"(#[^\n]*\n)*0 \S+ \d+ \d+ \S+ \d+ \d+ [+-] \d+\r?\n[ACGTN-]", "an axt alignment", "convert it with axtToMaf"),
    (rb"#taf ", "a TAF alignment", "convert it with `taffy view --maf`"),
]
HEAD_BYTES = 4096


def require_file(path: PathLike) -> Path:
    path = Path(path)
    if path.is_dir():
        raise CismoError(f"{path} is a folder; give a file.")
    if not path.exists():
        raise CismoError(f"{path} does not exist; check the path.")
    if not path.is_file():
        raise CismoError(f"{path} is a pipe or a device; save its content to a file and give that.")
    if path.stat().st_size == 0:
        raise CismoError(f"{path} is empty; check that it was saved or downloaded whole.")
    return path


class Reader:
    """A plain or compressed file, whose read errors name it. Errors of the code that consumes it are left alone."""

    def __init__(self, path: Path, raw: BinaryIO, stream: BinaryIO) -> None:
        self.path, self._raw, self._stream = path, raw, stream
        self._size = path.stat().st_size

    @property
    def fraction_read(self) -> float:
        return self._raw.tell() / self._size

    def blocks(self, welcome: str = "") -> Iterator[bytes]:
        """`welcome` is a format of `_FOREIGN` that the caller reads."""
        with _damage_named(self.path):
            first = self._stream.read(BLOCK_BYTES).removeprefix(b"\xef\xbb\xbf")
            for start, kind, fix in _FOREIGN:
                if kind != welcome and re.match(start, first[:HEAD_BYTES], re.IGNORECASE | re.DOTALL):
                    raise CismoError(f"{self.path} looks like {kind}; {fix}.")
            yield first
            while block := self._stream.read(BLOCK_BYTES):
                yield block

    def lines(self, welcome: str = "") -> Iterator[bytes]:
        return split_blocks(self.blocks(welcome), b"\n")


def split_blocks(blocks: Iterator[bytes], separator: bytes) -> Iterator[bytes]:
    """What lies between one-byte separators, across the blocks' edges."""
    pending: list[bytes] = []
    for block in blocks:
        *whole, rest = block.split(separator)
        if whole:
            whole[0] = b"".join([*pending, whole[0]])
            pending = []
            yield from whole
        pending.append(rest)
    yield b"".join(pending)


@contextmanager
def _damage_named(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # Each decompressor has an exception of its own.
        from_codec = type(error).__name__ in ("IsalError", "ZstdError", "error")
        if not (from_codec or isinstance(error, EOFError | OSError | lzma.LZMAError | zlib.error)):
            raise
        raise CismoError(f"{path} is truncated or damaged ({error}); download or compress it again.") from error


@contextmanager
def open_input(path: PathLike) -> Iterator[Reader]:
    path = require_file(path)
    # Through a bare descriptor, xopen goes by the content: browsers unpack downloads and keep the .gz name.
    with path.open("rb") as named, open(named.fileno(), "rb", closefd=False) as raw:
        with _damage_named(path):
            stream = xopen(raw, "rb", threads=0)
        with stream:
            yield Reader(path, raw, stream)


def read_text(path: PathLike) -> str:
    with open_input(path) as reader:
        content = b"".join(reader.blocks())
    # The library judges how tidy a sample looks, and finds valid UTF-8 untidy if it holds a Greek letter or two.
    # With a sample of one byte, the first encoding that decodes the whole file wins.
    match = charset_normalizer.from_bytes(
        content, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=ENCODINGS, preemptive_behaviour=False
    ).best()
    if match is None or "\0" in str(match):
        raise CismoError(f"{path} is not a text file; save it as plain text.")
    return str(match)


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return f"xxh128:{hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()}"


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads("\n".join(read_text(path).splitlines()))
    except tomllib.TOMLDecodeError as error:
        raise CismoError(
            f'{path} is not valid TOML: {error}. Text needs straight quotes, as in mask = "none".'
        ) from None


def check_keys(table: Mapping[str, Any], known: Collection[str], origin: object) -> None:
    for key in table:
        if key not in known:
            close = difflib.get_close_matches(key.lower(), known, 1)
            hint = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(sorted(known))}."
            raise CismoError(f"{origin}: unknown key {key}; {hint}")


def convert(value: Any, kind: Any, origin: object) -> Any:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise CismoError(f"{origin}: {str(error).replace('`', '').replace('$.', '')}.") from None
