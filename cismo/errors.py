"""The one exception that stands for a mistake in the input or the request.

Messages are written with the command line's flags, and Python's users read them with keywords.
"""

import errno
import re
from collections.abc import Iterable
from itertools import islice

_COMMAND = re.compile(r"`cismo ([a-z]+)((?: --[a-z-]+(?: [^`\s-]\S*?)?)+)`")
_VALUE = r'"[^"]*"|\d+(?:\.\d+)?\b(?!\.\.)|(?:none|repeats|auto|cpu|gpu|alignment|singles|pair)\b|[a-z]+:\w+'
_FLAG = re.compile(rf"(?<![\w/'\"-])(?:--([a-z][a-z-]*[a-z])(?: ({_VALUE}))?|-o)(?![\w/-]|\.\w)")


class CismoError(Exception):
    """Its message names the cause and, where there is one, the fix."""

    @property
    def with_flags(self) -> str:
        return super().__str__()

    def __str__(self) -> str:
        return with_keywords(self.with_flags)


def with_keywords(message: str) -> str:
    """`--n-motifs` becomes `n_motifs`, and `--mask none` becomes mask="none"."""
    return _FLAG.sub(_keyword, _COMMAND.sub(_call, message))


def _call(command: re.Match[str]) -> str:
    keywords = [f"{flag.replace('-', '_')}=..." for flag in re.findall(r"--([a-z-]+)", command[2])]
    return f"`cismo.{command[1]}({', '.join(keywords)})`"


def _keyword(flag: re.Match[str]) -> str:
    name, value = (flag[1] or "output").replace("-", "_"), flag[2]
    if name == "force":
        return "force=True"
    if name.startswith("no_"):
        return f"{name.removeprefix('no_')}=False"
    if value is None:
        return f"`{name}`"
    return f"{name}={value}" if value[0] == '"' or value[0].isdigit() else f'{name}="{value}"'


def examples(names: Iterable[object], most: int = 5) -> str:
    """The first few of `names`, for a message."""
    shown = [str(name)[:60] for name in islice(names, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")


def is_disk_full(error: BaseException | None) -> bool:
    """Or the quota. NumPy tells of a short write in words alone."""
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT) or " requested and " in str(error)
    return error is not None and is_disk_full(error.__cause__)


def describe(error: Exception) -> str:
    """The cause and the fix for the command line, also for what the operating system raises."""
    if isinstance(error, CismoError):
        return error.with_flags
    if isinstance(error, MemoryError):
        return "Out of memory: use fewer --threads, a smaller input or a larger machine."
    if isinstance(error, OSError) and (is_disk_full(error) or error.errno == errno.EFBIG):
        return f"The disk is full ({error.strerror or error}); free some space or choose another output folder."
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}; check the path and its permissions."
    return str(error)
