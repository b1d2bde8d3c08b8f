"""The one exception that stands for a mistake in the input or the request."""

import errno
from collections.abc import Iterable
from itertools import islice


class CismoError(Exception):
    """Its message names the cause and, where there is one, the fix."""


def examples(names: Iterable[object], most: int = 5) -> str:
    """The first few of `names`, for a message."""
    shown = [str(name)[:60] for name in islice(names, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")


def describe(error: Exception) -> str:
    """The cause and the fix, also for what the operating system raises."""
    if isinstance(error, MemoryError):
        return "Out of memory: use fewer --threads, a smaller input or a larger machine."
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"The disk is full ({error.strerror}); free some space or choose another output folder."
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}; check the path and its permissions."
    return str(error)
